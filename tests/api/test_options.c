/* The option table, option sets, and the spelling of options in messages. */
#include "base/option_citation.h"
#include "base/task.h"
#include "testing.h"

static oddsfit_options *set_options(oddsfit_option_set *set, const char *const (*pairs)[2],
                                    int count)
{
    for (int k = 0; k < count; k++) {
        oddsfit_error error;
        if (oddsfit_set_option(set, pairs[k][0], pairs[k][1], &error) != ODDSFIT_OK)
            fail_msg("%s", error.message);
    }
    return oddsfit_get_options(set);
}

TEST(every_option_is_found_by_its_names)
{
    int64_t count = 0;
    for (const oddsfit_option *option; (option = oddsfit_get_option(count)); count++) {
        assert_ptr_equal(oddsfit_find_option(option->keyword), option);
        if (option->flag) assert_ptr_equal(oddsfit_find_option(option->flag), option);
        assert_true(option->help && option->section && option->commands);
        assert_true((option->value_name == nullptr) == (option->type == ODDSFIT_OPTION_SWITCH));
    }
    assert_true(count > 50);
    assert_null(oddsfit_get_option(-1));
    assert_null(oddsfit_find_option("absent"));
}

TEST(scalars_are_parsed_into_their_fields)
{
    static const char *const pairs[][2] = {{"no-standardize", nullptr},
                                           {"firth", "true"},
                                           {"event_rate", "0.25"},
                                           {"cov", "HC3"},
                                           {"cv-rule", "1se"},
                                           {"skip", "0"},
                                           {"sep", "tab"},
                                           {"memory", "1.5K"},
                                           {"seed", "18446744073709551615"},
                                           {"sampling-weights", "w"},
                                           {"link", "cloglog"}};
    oddsfit_option_set *set = oddsfit_create_option_set();
    const oddsfit_options *options = set_options(set, pairs, sizeof pairs / sizeof *pairs);
    assert_true(!options->standardize && options->firth && options->event_rate == 0.25);
    assert_true(options->covariance == ODDSFIT_COV_HC3 && options->one_standard_error);
    assert_true(options->header_line == 1 && options->separator == '\t' && options->memory == 1536);
    assert_true(options->seed == UINT64_MAX && options->link == ODDSFIT_CLOGLOG);
    assert_true(options->sampling_weights && strcmp(options->weights, "w") == 0);
    assert_true(options->standard_errors && options->level == 0.95 && options->threshold == 0.5);
    oddsfit_free_option_set(set);
}

TEST(lists_grow_and_own_their_strings)
{
    constexpr int COUNT = 20;
    oddsfit_option_set *set = oddsfit_create_option_set();
    const oddsfit_options *options = set_options(set, (const char *const[][2]){{"na", nullptr}}, 1);
    assert_true(options->missing && !options->missing[0]);
    for (int k = 0; k < COUNT; k++) {
        char text[32];
        snprintf(text, sizeof text, "I(a == 1)=%d", k);
        const char *const pairs[][2] = {
            {"na", text}, {k % 2 ? "upper" : "lower", text}, {"risks", text}, {"lambdas", "1,2"}};
        set_options(set, pairs, 4);
    }
    assert_true(options->n_rules == COUNT && options->n_questions == COUNT);
    assert_true(options->n_lambdas == (int64_t)2 * COUNT && !options->missing[COUNT]);
    for (int k = 0; k < COUNT; k++) {
        assert_string_equal(options->rules[k].name, "I(a == 1)");
        assert_true(options->rules[k].value == k && options->lambdas[2 * k + 1] == 2);
        assert_int_equal(options->rules[k].kind, k % 2 ? ODDSFIT_UPPER_BOUND : ODDSFIT_LOWER_BOUND);
        assert_string_equal(options->questions[k].text, options->missing[k]);
    }
    assert_string_equal(options->missing[0], "I(a == 1)=0");
    oddsfit_free_option_set(set);
}

TEST(invalid_text_is_rejected)
{
    static const char *const cases[][3] = {{"absent", "1", "no option 'absent'"},
                                           {"cv", nullptr, "--cv needs a value"},
                                           {"cv", "1", "at least 2"},
                                           {"cv", "4294967298", "--cv must be"},
                                           {"seed", "-1", "not '-1'"},
                                           {"seed", "18446744073709551616", "--seed must be"},
                                           {"level", "nan", "not 'nan'"},
                                           {"level", "0.5,0.6", "--level must be"},
                                           {"lambda", "inf", "--lambda must be"},
                                           {"lambdas", "1,", "--lambdas must be"},
                                           {"firth", "yes", "true or false"},
                                           {"sep", "", "--sep must be"},
                                           {"memory", "4X", "--memory must be"},
                                           {"lower", "=1", "age=0"}};
    for (size_t k = 0; k < sizeof cases / sizeof *cases; k++) {
        oddsfit_option_set *set = oddsfit_create_option_set();
        oddsfit_error error;
        assert_int_equal(oddsfit_set_option(set, cases[k][0], cases[k][1], &error),
                         ODDSFIT_BAD_ARGUMENT);
        assert_error_contains(&error, cases[k][2]);
        oddsfit_free_option_set(set);
    }
}

static void assert_options_rejected(oddsfit_options options, const char *expected_message)
{
    oddsfit_error error;
    bool is_used = false;
    assert_int_equal(
        oddsfit_formula_columns("y ~ 1", &options, (const char *[]){"y"}, 1, &is_used, &error),
        ODDSFIT_BAD_ARGUMENT);
    assert_error_contains(&error, expected_message);
}

TEST(fields_are_checked_against_the_table)
{
    oddsfit_options options = get_default_options();
    options.spelling = ODDSFIT_SPELL_FIELDS;
    options.folds = 1;
    assert_options_rejected(options, "options.folds must be");
    options.folds = 0;
    options.link = (oddsfit_link)3; // NOLINT(clang-analyzer-optin.core.EnumCastOutOfRange)
    assert_options_rejected(options, "options.link must be logit, probit or cloglog, not '3'");
    options.link = ODDSFIT_LOGIT;
    options.n_rules = 2;
    assert_options_rejected(options, "n_rules is 2");
}

TEST(spelling_follows_the_options_and_then_the_thread)
{
    oddsfit_options options = get_default_options();
    options.learning_rate = 1;
    assert_options_rejected(options, "add --solver gd");
    options.spelling = ODDSFIT_SPELL_FIELDS;
    assert_options_rejected(options, "add options.solver = ODDSFIT_SOLVER_GD");
    assert_int_equal(oddsfit_set_thread_spelling(ODDSFIT_SPELL_KEYWORDS), ODDSFIT_SPELL_FLAGS);
    assert_options_rejected(options, "add options.solver");
    options.spelling = ODDSFIT_SPELL_DEFAULT;
    assert_options_rejected(options, "add solver='gd'");
    assert_int_equal(oddsfit_set_thread_spelling(ODDSFIT_SPELL_DEFAULT), ODDSFIT_SPELL_KEYWORDS);
}

TEST(citations_are_spelled_in_the_format_only)
{
    static const char *const expected[] = {
        [ODDSFIT_SPELL_FLAGS] = "?firth? --firth --cv-group --cv 5 --event 'a' --assume-nested",
        [ODDSFIT_SPELL_KEYWORDS] = "?firth? firth=True cv_group= cv=5 event='a' assume_nested=True",
        [ODDSFIT_SPELL_FIELDS] = "?firth? options.firth options.fold_group options.folds = 5 "
                                 "options.event = \"a\" assume_nested = true"};
    for (oddsfit_spelling spelling = ODDSFIT_SPELL_FLAGS; spelling <= ODDSFIT_SPELL_FIELDS;
         spelling++) {
        oddsfit_error error;
        oddsfit_set_thread_spelling(spelling);
        // clang-format off
        of_set_error_message(&error, "%s %s " OF_CITE(cv_group) " " OF_CITE_VALUE(cv, "%d") " "
                             OF_CITE_VALUE(event, "'%s'") " " OF_CITE(assume_nested),
                             OF_CITE(firth), OF_SPELL(OF_CITE(firth)), 5, "a");
        // clang-format on
        oddsfit_set_thread_spelling(ODDSFIT_SPELL_DEFAULT);
        assert_string_equal(error.message, expected[spelling]);
    }
}

static oddsfit_status fail_last_job(void *, int index, of_task *task)
{
    return index < 63 ? ODDSFIT_OK : OF_FAIL(task->error, ODDSFIT_BAD_DATA, OF_CITE(firth));
}

TEST(jobs_inherit_the_spelling)
{
    oddsfit_error error;
    const of_task task = {.thread_count = 4, .error = &error};
    oddsfit_set_thread_spelling(ODDSFIT_SPELL_KEYWORDS);
    const oddsfit_status status = of_run_jobs(&task, 64, true, fail_last_job, nullptr);
    oddsfit_set_thread_spelling(ODDSFIT_SPELL_DEFAULT);
    assert_int_equal(status, ODDSFIT_BAD_DATA);
    assert_string_equal(error.message, "firth=True");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_option_is_found_by_its_names),
        cmocka_unit_test(scalars_are_parsed_into_their_fields),
        cmocka_unit_test(lists_grow_and_own_their_strings),
        cmocka_unit_test(invalid_text_is_rejected),
        cmocka_unit_test(fields_are_checked_against_the_table),
        cmocka_unit_test(spelling_follows_the_options_and_then_the_thread),
        cmocka_unit_test(citations_are_spelled_in_the_format_only),
        cmocka_unit_test(jobs_inherit_the_spelling)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
