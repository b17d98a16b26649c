/* R's formula algebra. A term is a set of variables, and each expression expands to a list of
 * terms. Terms are interned, so a list holds integer ids. */
#include "formula/terms.h"

#include "base/dictionary.h"
#include "base/option_citation.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* These bound the memory, the time and the stack that any formula can take. */
constexpr int64_t MAX_INTERMEDIATE_TERMS = 100'000; /* in addition to `max_term_count` */
constexpr int64_t MAX_STEP_COUNT = 20'000'000;
constexpr int MAX_RECURSION_DEPTH = 512;

typedef struct {
    int32_t *ids;
    int64_t count, capacity;
} term_list;

/* It has the capacity for the union of two valid terms. */
typedef struct {
    int64_t order;
    int32_t variables[2 * OF_MAX_TERM_ORDER]; /* ascending */
} variable_set;

/* The distinct variables, or the distinct offsets. */
typedef struct {
    of_dictionary texts; /* a text's code is its index in `items` */
    of_variable *items;
    int64_t capacity;
} variable_table;

typedef struct {
    of_pool *pool, *scratch;
    oddsfit_error *error;
    const char *const *dot_names;
    int64_t dot_count, max_term_count;
    variable_table variables, offsets;
    of_dictionary terms; /* the bytes of each variable_set; a term's id is its code */
    /* The term `id` is marked if marks[id] equals `generation`, so an increment clears all marks.
     */
    int64_t *marks, mark_capacity, generation;
    int64_t step_count;
    int depth;
    bool has_intercept;
} term_expander;

/* The intercept and offsets are valid only in the outermost sum, where their sign matters. */
typedef enum { ADDED, SUBTRACTED, INSIDE_PRODUCT } term_position;

static oddsfit_status expand_expression(term_expander *expander, of_expr *expr,
                                        term_position position, term_list *out);

static oddsfit_status reject_node(const term_expander *expander, const of_expr *node,
                                  const char *message)
{
    return OF_FAIL(expander->error, ODDSFIT_BAD_ARGUMENT,
                   "in the formula at character %" PRId64 ": %s", node->position, message);
}

static oddsfit_status reject_size(const term_expander *expander)
{
    const char *hint = expander->max_term_count < OF_MAX_TERM_COUNT
                           ? ", or add a penalty with " OF_CITE(lambda) " or " OF_CITE(cv)
                           : "";
    return OF_FAIL(expander->error, ODDSFIT_BAD_ARGUMENT,
                   "the formula expands past the limit of %" PRId64
                   " terms, or of %d variables in a term; use fewer columns or interactions%s",
                   expander->max_term_count, OF_MAX_TERM_ORDER, OF_SPELL(hint));
}

static variable_set get_term_variables(const term_expander *expander, int32_t id)
{
    const int64_t byte_count = expander->terms.entries[id].length;
    variable_set set = {.order = byte_count / (int64_t)sizeof(int32_t)};
    memcpy(set.variables, of_get_label(&expander->terms, id), (size_t)byte_count);
    return set;
}

static variable_set unite_sets(const variable_set *a, const variable_set *b)
{
    variable_set result = {};
    for (int64_t i = 0, j = 0; i < a->order || j < b->order;) {
        const bool is_from_a =
            j == b->order || (i < a->order && a->variables[i] <= b->variables[j]);
        const int32_t variable = is_from_a ? a->variables[i++] : b->variables[j++];
        if (result.order == 0 || result.variables[result.order - 1] != variable)
            result.variables[result.order++] = variable;
    }
    return result;
}

static oddsfit_status append_id(term_expander *expander, term_list *list, int32_t id)
{
    if (++expander->step_count > MAX_STEP_COUNT) return reject_size(expander);
    list->ids =
        of_grow_array(expander->scratch, list->ids, &list->capacity, list->count + 1, sizeof id);
    if (expander->scratch->has_failed) return of_fail_no_memory(expander->error);
    list->ids[list->count++] = id;
    return ODDSFIT_OK;
}

/* Interns `set` as a term, and appends its id. */
static oddsfit_status append_term(term_expander *expander, term_list *list, const variable_set *set)
{
    if (set->order > OF_MAX_TERM_ORDER ||
        expander->terms.count > expander->max_term_count + MAX_INTERMEDIATE_TERMS)
        return reject_size(expander);
    const int32_t id = of_intern_bytes(&expander->terms, (const char *)set->variables,
                                       set->order * (int64_t)sizeof(int32_t));
    expander->marks = of_grow_array(expander->scratch, expander->marks, &expander->mark_capacity,
                                    expander->terms.count, sizeof *expander->marks);
    expander->step_count += 4;
    return append_id(expander, list, id);
}

static oddsfit_status append_list(term_expander *expander, term_list *list, const term_list *other)
{
    for (int64_t i = 0; i < other->count; i++) OF_TRY(append_id(expander, list, other->ids[i]));
    return ODDSFIT_OK;
}

/* Removes each repeated term from `list`, and every term of `excluded`, which may be null. */
static void remove_duplicates(term_expander *expander, term_list *list, const term_list *excluded)
{
    const int64_t generation = ++expander->generation;
    int64_t count = 0;
    expander->step_count += list->count / 16;
    for (int64_t i = 0; excluded && i < excluded->count; i++)
        expander->marks[excluded->ids[i]] = generation;
    for (int64_t i = 0; i < list->count; i++) {
        if (expander->marks[list->ids[i]] != generation) list->ids[count++] = list->ids[i];
        expander->marks[list->ids[i]] = generation;
    }
    list->count = count;
}

/* Appends the interaction of each term of `left` with each term of `right`. */
static oddsfit_status append_interactions(term_expander *expander, const term_list *left,
                                          const term_list *right, term_list *out)
{
    for (int64_t i = 0; i < left->count; i++) {
        const variable_set a = get_term_variables(expander, left->ids[i]);
        for (int64_t j = 0; j < right->count; j++) {
            const variable_set b = get_term_variables(expander, right->ids[j]);
            const variable_set interaction = unite_sets(&a, &b);
            OF_TRY(append_term(expander, out, &interaction));
        }
    }
    remove_duplicates(expander, out, nullptr);
    return ODDSFIT_OK;
}

/* Sets *index to that of `expr` in `table`. Expressions with the same text are one variable. */
static oddsfit_status intern_variable(term_expander *expander, of_expr *expr, variable_table *table,
                                      int32_t *index)
{
    const char *text = of_print_expression(expr, expander->pool);
    const char *name = of_format_variable_name(expr, expander->pool);
    if (!text || !name) return of_fail_no_memory(expander->error);
    const int64_t previous_count = table->texts.count;
    *index = of_intern_string(&table->texts, text);
    table->items = of_grow_array(expander->pool, table->items, &table->capacity, table->texts.count,
                                 sizeof *table->items);
    if (expander->pool->has_failed || expander->scratch->has_failed)
        return of_fail_no_memory(expander->error);
    if (*index == previous_count)
        table->items[*index] = (of_variable){.text = text, .name = name, .expr = expr};
    return ODDSFIT_OK;
}

static oddsfit_status expand_variable(term_expander *expander, of_expr *expr, term_list *out)
{
    variable_set set = {.order = 1};
    OF_TRY(of_check_variable(expr, true, expander->error));
    OF_TRY(intern_variable(expander, expr, &expander->variables, &set.variables[0]));
    return append_term(expander, out, &set);
}

static oddsfit_status expand_dot(term_expander *expander, const of_expr *dot, term_list *out)
{
    if ((expander->step_count += 50 * expander->dot_count) > MAX_STEP_COUNT)
        return reject_size(expander);
    of_expr *names = OF_NEW(expander->pool, of_expr, expander->dot_count);
    if (!names) return of_fail_no_memory(expander->error);
    for (int64_t k = 0; k < expander->dot_count; k++) {
        names[k] = (of_expr){.operation = OF_NAME,
                             .text = expander->dot_names[k],
                             .position = dot->position,
                             .is_from_dot = true};
        OF_TRY(expand_variable(expander, &names[k], out));
    }
    return ODDSFIT_OK;
}

static term_position negate_position(term_position position)
{
    return position == INSIDE_PRODUCT ? position : position == ADDED ? SUBTRACTED : ADDED;
}

static bool is_sum(const of_expr *expr)
{
    return expr->operation == OF_ADD || expr->operation == OF_SUBTRACT;
}

/* A long sum is a deep chain of left operands, which this follows without recursion. */
static oddsfit_status expand_sum(term_expander *expander, of_expr *expr, term_position position,
                                 term_list *out)
{
    int64_t count = 0;
    for (const of_expr *node = expr; is_sum(node); node = node->left) count++;
    of_expr **operators = OF_NEW(expander->scratch, of_expr *, count);
    if (!operators) return of_fail_no_memory(expander->error);
    for (int64_t k = count - 1; k >= 0; k--, expr = expr->left) operators[k] = expr;
    OF_TRY(expand_expression(expander, expr, position, out));
    for (int64_t k = 0; k < count; k++) {
        const bool is_added = operators[k]->operation == OF_ADD;
        term_list operand = {};
        OF_TRY(expand_expression(expander, operators[k]->right,
                                 is_added ? position : negate_position(position), &operand));
        if (is_added) OF_TRY(append_list(expander, out, &operand));
        if (!is_added || k == count - 1)
            remove_duplicates(expander, out, is_added ? nullptr : &operand);
        of_free_allocation(expander->scratch, operand.ids);
    }
    return ODDSFIT_OK;
}

/* (a + b + c)^n has all interactions of up to n of the terms. */
static oddsfit_status expand_power(term_expander *expander, of_expr *expr, term_list *out)
{
    const of_expr *power = expr->right;
    if (power->operation != OF_NUMBER || power->number < 1 || power->number != floor(power->number))
        return reject_node(
            expander, expr,
            "'^' takes a whole number, and crosses terms to that order; for a power, "
            "write I(x^0.5)");
    term_list base = {};
    OF_TRY(expand_expression(expander, expr->left, INSIDE_PRODUCT, &base));
    *out = base;
    for (int order = 1; order < power->number; order++) {
        term_list crossed = {};
        OF_TRY(append_interactions(expander, &base, out, &crossed));
        const bool has_grown = crossed.count > out->count;
        *out = crossed;
        if (!has_grown) break;
    }
    return ODDSFIT_OK;
}

/* Expands a:b; a*b, which is a + b + a:b; and the nesting a/b, which is a plus the interaction of b
 * with all variables of a together. */
static oddsfit_status expand_product(term_expander *expander, of_expr *expr, term_list *out)
{
    term_list left = {}, right = {}, outer_term = {};
    OF_TRY(expand_expression(expander, expr->left, INSIDE_PRODUCT, &left));
    OF_TRY(expand_expression(expander, expr->right, INSIDE_PRODUCT, &right));
    if (expr->operation != OF_COLON) OF_TRY(append_list(expander, out, &left));
    if (expr->operation == OF_MULTIPLY) OF_TRY(append_list(expander, out, &right));
    if (expr->operation != OF_DIVIDE || left.count == 0)
        return append_interactions(expander, &left, &right, out);
    variable_set left_variables = {};
    for (int64_t i = 0; i < left.count && left_variables.order <= OF_MAX_TERM_ORDER; i++) {
        const variable_set set = get_term_variables(expander, left.ids[i]);
        left_variables = unite_sets(&left_variables, &set);
    }
    OF_TRY(append_term(expander, &outer_term, &left_variables));
    return append_interactions(expander, &outer_term, &right, out);
}

/* Expands a node of the formula's right-hand side into its list of terms, by R's rules. */
static oddsfit_status expand_node(term_expander *expander, of_expr *expr, term_position position,
                                  term_list *out)
{
    term_list ignored_terms = {};
    int32_t offset_index = 0;
    switch (expr->operation) {
    case OF_NUMBER:
        if (position == INSIDE_PRODUCT || (expr->number != 0 && expr->number != 1))
            return reject_node(expander, expr,
                               "a number is a term only as '+ 1', '- 1' or '0 +'; put arithmetic "
                               "inside I(), as in I(2 * x)");
        expander->has_intercept = (expr->number == 1) == (position == ADDED);
        return ODDSFIT_OK;
    case OF_OFFSET:
        /* The check fails on offset() itself, with the message for a misplaced offset. */
        if (position != ADDED) return of_check_variable(expr, false, expander->error);
        OF_TRY(of_check_variable(expr->left, false, expander->error));
        return intern_variable(expander, expr->left, &expander->offsets, &offset_index);
    case OF_DOT: return expand_dot(expander, expr, out);
    case OF_PARENTHESES: return expand_expression(expander, expr->left, position, out);
    case OF_NEGATE:
        return expand_expression(expander, expr->left, negate_position(position), &ignored_terms);
    case OF_ADD:
    case OF_SUBTRACT: return expand_sum(expander, expr, position, out);
    case OF_POWER: return expand_power(expander, expr, out);
    case OF_MULTIPLY:
    case OF_DIVIDE:
    case OF_COLON: return expand_product(expander, expr, out);
    default:
        if (of_is_comparison(expr))
            return reject_node(expander, expr, "put a comparison inside I(), as in I(age > 65)");
        return expand_variable(expander, expr, out);
    }
}

static oddsfit_status expand_expression(term_expander *expander, of_expr *expr,
                                        term_position position, term_list *out)
{
    if (++expander->depth > MAX_RECURSION_DEPTH) return reject_size(expander);
    OF_TRY(expand_node(expander, expr, position, out));
    expander->depth--;
    return ODDSFIT_OK;
}

/* Sorts the terms of `list` stably by order, and omits the variables that none of them contains. */
static oddsfit_status build_terms(const term_expander *expander, const term_list *list,
                                  of_terms *out)
{
    of_pool *pool = expander->pool;
    const variable_table *variables = &expander->variables;
    int64_t *index_map = OF_NEW(expander->scratch, int64_t, variables->texts.count);
    *out =
        (of_terms){.has_intercept = expander->has_intercept,
                   .variables = variables->items ? variables->items : OF_NEW(pool, of_variable, 0),
                   .terms = OF_NEW(pool, of_term, list->count),
                   .offset_count = expander->offsets.texts.count,
                   .offsets = expander->offsets.items};
    if (!index_map || !out->terms || !out->variables) return of_fail_no_memory(expander->error);
    for (int64_t i = 0; i < list->count; i++) {
        const variable_set set = get_term_variables(expander, list->ids[i]);
        for (int64_t k = 0; k < set.order; k++) index_map[set.variables[k]] = 1;
    }
    for (int64_t v = 0; v < variables->texts.count; v++) {
        if (!index_map[v]) continue;
        index_map[v] = out->variable_count;
        out->variables[out->variable_count++] = out->variables[v];
    }
    for (int64_t order = 1; out->term_count < list->count; order++) {
        for (int64_t i = 0; i < list->count; i++) {
            const variable_set set = get_term_variables(expander, list->ids[i]);
            if (set.order != order) continue;
            const of_term term = {order, OF_NEW(pool, int64_t, order), OF_NEW(pool, bool, order)};
            if (pool->has_failed) return of_fail_no_memory(expander->error);
            for (int64_t k = 0; k < order; k++) term.variables[k] = index_map[set.variables[k]];
            out->terms[out->term_count++] = term;
        }
    }
    return ODDSFIT_OK;
}

oddsfit_status of_expand_terms(of_expr *predictors, const char *const *dot_names, int64_t dot_count,
                               int64_t max_term_count, of_pool *pool, of_terms *out,
                               oddsfit_error *error)
{
    of_pool scratch = {};
    term_expander expander = {.pool = pool,
                              .scratch = &scratch,
                              .error = error,
                              .dot_names = dot_names,
                              .dot_count = dot_count,
                              .max_term_count = max_term_count,
                              .variables.texts.text.pool = &scratch,
                              .offsets.texts.text.pool = &scratch,
                              .terms.text.pool = &scratch,
                              .has_intercept = true};
    term_list list = {};
    oddsfit_status status = expand_expression(&expander, predictors, ADDED, &list);
    if (status == ODDSFIT_OK)
        status = list.count > max_term_count ? reject_size(&expander)
                                             : build_terms(&expander, &list, out);
    of_free_pool(&scratch);
    return status;
}

void of_remove_variables(of_terms *terms, int64_t *index_map)
{
    int64_t variable_count = 0, term_count = 0;
    for (int64_t v = 0; v < terms->variable_count; v++)
        if (index_map[v] >= 0)
            terms->variables[index_map[v] = variable_count++] = terms->variables[v];
    terms->variable_count = variable_count;
    for (int64_t t = 0; t < terms->term_count; t++) {
        const of_term term = terms->terms[t];
        bool is_retained = true;
        for (int64_t k = 0; k < term.order; k++)
            is_retained &= (term.variables[k] = index_map[term.variables[k]]) >= 0;
        if (is_retained) terms->terms[term_count++] = term;
    }
    terms->term_count = term_count;
}
