/* The links' inverses and the families' layouts and null models. */
#include "family/family.h"
#include "testing.h"

TEST(test_each_link_is_found_by_name)
{
    for (int index = 0; of_get_link(index); index++) {
        assert_int_equal(of_get_link(index)->id, index);
        assert_ptr_equal(of_find_link(of_get_link(index)->name), of_get_link(index));
    }
    assert_null(of_find_link("cauchit"));
}

/* The density's exponent, up to 690, multiplies the rounding error of eta. */
TEST(test_apply_link_inverts_evaluate_link)
{
    static const double TAILS[] = {0.5, 0.3, 1e-2, 1e-9, 1e-40, 1e-300};
    for (int index = 0; of_get_link(index); index++) {
        const of_link *link = of_get_link(index);
        for (size_t k = 0; k < sizeof TAILS / sizeof *TAILS; k++) {
            const double tail = TAILS[k];
            assert_near(of_evaluate_link(link, of_apply_link(link, tail, 1 - tail)).probability,
                        tail, 1e-11 * tail);
            assert_near(of_evaluate_link(link, of_apply_link(link, 1 - tail, tail)).complement,
                        tail, 1e-11 * tail);
        }
        assert_true(of_apply_link(link, 0, 1) == -INFINITY &&
                    of_apply_link(link, 1, 0) == INFINITY);
    }
    assert_near(of_apply_link(of_find_link("probit"), 975, 25), 1.959963984540054, 1e-14);
}

/* Returns the loss of one row for each class, weighted by `class_weights`, at these intercepts. */
static double evaluate_intercepts(const of_family *family, const double *class_weights,
                                  const double *intercepts)
{
    const of_parameter_layout layout = of_get_parameter_layout(family, 1);
    double eta[3][OF_ROW_GROUP] = {}, residual[3][OF_ROW_GROUP], scratch[3][OF_ROW_GROUP];
    for (int64_t k = 0; k < layout.predictor_count; k++)
        for (int64_t i = 0; i < family->class_count; i++)
            eta[layout.eta_count - layout.predictor_count + k][i] = intercepts[k];
    const of_outcome outcome = {.row_count = family->class_count,
                                .successes = (double[]){0, 1},
                                .weights = class_weights,
                                .classes = (int32_t[]){0, 1, 2}};
    of_derivatives derivatives = {
        .residual = residual[0], .curvature = scratch[0], .probability = scratch[0]};
    of_evaluate_block(family, of_get_supported_kernels(0), &outcome,
                      (of_vectors){eta[0], layout.eta_count, OF_ROW_GROUP}, &derivatives);
    return derivatives.loss;
}

TEST(test_null_losses_match_block_evaluation)
{
    const double class_weights[] = {7, 2, 4};
    const of_family families[] = {of_make_binomial_family(of_find_link("logit")),
                                  of_make_binomial_family(of_find_link("probit")),
                                  of_make_binomial_family(of_find_link("cloglog")),
                                  of_make_multinomial_family(3, true),
                                  of_make_multinomial_family(3, false)};
    for (size_t k = 0; k < sizeof families / sizeof *families; k++) {
        double intercepts[3] = {};
        assert_near(of_get_zero_predictor_loss(&families[k], class_weights),
                    evaluate_intercepts(&families[k], class_weights, intercepts), 1e-13);
        of_get_null_intercepts(&families[k], class_weights, intercepts);
        assert_near(of_get_null_loss(&families[k], class_weights),
                    evaluate_intercepts(&families[k], class_weights, intercepts), 1e-13);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_each_link_is_found_by_name),
                                       cmocka_unit_test(test_apply_link_inverts_evaluate_link),
                                       cmocka_unit_test(test_null_losses_match_block_evaluation)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
