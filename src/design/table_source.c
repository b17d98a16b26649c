/* Computes blocks of the design matrix from a table. Transforms, bases and interactions are
 * evaluated for each block and never stored. */
#include "design/table_source.h"

#include "design/coding.h"
#include "design/evaluate.h"

/* Up to this many level combinations, dense columns are faster than a coded term. */
constexpr int64_t MAX_DENSE_LEVEL_COUNT = 2;
/* The column offset of a reference level. It stays negative when any other offsets are added to it,
 * and the sum of OF_MAX_TERM_ORDER of them does not overflow. */
constexpr int32_t NO_COLUMN = -(1 << 24);
/* The codes of a factor that has the same level in every row. */
static const int32_t ZERO_CODES[OF_BLOCK_ROWS];
/* The words at the start of the scratch, before a cached batch. The first is its index plus 1. */
constexpr int64_t CACHE_HEADER_WORDS = 8;

/* A term has one product of its numeric variables for each combination of their basis columns. Each
 * product has one column for each combination of the factors' levels. */
typedef struct {
    const of_term *term;
    int64_t product_count, level_count;
    int32_t second_level_offset; /* in the term's columns, if `level_count` is 2 */
    int64_t first_column;        /* among the dense columns, or among the coded ones */
    int32_t **level_offsets;     /* in the term's columns, by variable and code; null if numeric */
    bool has_factor;
} term_plan;

typedef struct {
    const of_table *table;
    const of_terms *terms;
    const of_factor *factors;
    const of_response *response;
    term_plan *plans;
    int64_t *batch_first_row;
    int64_t cache_words; /* of the scratch, for the last batch that was loaded from disk; or 0 */
} table_design;

typedef struct {
    const table_design *design;
    const of_batch *batch;
    int64_t first_row, row_count; /* in the batch */
    const double **values; /* of each numeric variable; basis columns are `vector_size` apart */
    double *next_vector;   /* the unused part of the scratch */
    int64_t vector_size;
    int32_t no_entry_index; /* the coded index of a row that is 0 in all columns of a term */
} block_builder;

static bool is_coded(const term_plan *plan) { return plan->level_count > MAX_DENSE_LEVEL_COUNT; }

static void *allocate_vector(block_builder *builder)
{
    builder->next_vector += builder->vector_size;
    return builder->next_vector - builder->vector_size;
}

/* A column in memory is borrowed, and needs no vector. */
static const double *evaluate_expression(block_builder *builder, const of_expr *expr)
{
    const bool is_borrowed = expr->operation == OF_NAME && !builder->batch->spill;
    return of_evaluate_expression(expr, builder->batch, builder->first_row, builder->row_count,
                                  is_borrowed ? nullptr : allocate_vector(builder));
}

static int64_t count_basis_vectors(const of_variable *variable)
{
    return variable->basis.width + 2 * (int64_t)variable->is_differentiated;
}

/* Returns the values of a numeric variable, or the columns of its basis. */
static const double *evaluate_variable(block_builder *builder, const of_variable *variable)
{
    const double *values = evaluate_expression(builder, of_get_numeric_argument(variable->expr));
    double *columns = builder->next_vector;
    if (!variable->basis.width) return values;
    builder->next_vector += count_basis_vectors(variable) * builder->vector_size;
    of_evaluate_term_basis(&variable->basis, variable->is_differentiated, values,
                           builder->row_count, columns, builder->vector_size);
    return columns;
}

/* Returns product `product_index` of the numeric variables of `term`, or null if it has none. Adds
 * the product's first column within the term to *column. */
static const double *multiply_variables(block_builder *builder, const of_term *term,
                                        int64_t product_index, int32_t *column)
{
    const double *product = nullptr;
    double *out = nullptr;
    for (int64_t k = 0, stride = 1; k < term->order; k++) {
        const double *values = builder->values[term->variables[k]];
        const int64_t width = of_get_variable_width(builder->design->terms, term, k);
        if (values && width > 1) {
            values += product_index % width * builder->vector_size;
            *column += (int32_t)(product_index % width * stride);
            product_index /= width;
        }
        stride *= width;
        if (!values) continue;
        if (product && !out) out = allocate_vector(builder);
        for (int64_t i = 0; out && i < builder->row_count; i++) out[i] = product[i] * values[i];
        product = out ? out : values;
    }
    return product;
}

/* For a coded term, returns each row's index among the coded columns, for the product that starts
 * at `column`. For a dense term, returns each row's offset from the product's first column. */
static const int32_t *compute_column_indices(block_builder *builder, const term_plan *plan,
                                             int32_t column)
{
    int32_t *restrict index = allocate_vector(builder);
    const int64_t row_count = builder->row_count;
    int32_t scratch[OF_BLOCK_ROWS];
    int factor_count = 0;
    for (int64_t k = 0; k < plan->term->order; k++) {
        const int32_t *offsets = plan->level_offsets[k];
        if (!offsets) continue;
        const int64_t table_column = builder->design->factors[plan->term->variables[k]].column;
        const int32_t *codes = table_column < 0
                                   ? ZERO_CODES
                                   : of_get_batch_codes(builder->batch, table_column,
                                                        builder->first_row, row_count, scratch);
        if (factor_count++ == 0)
            for (int64_t i = 0; i < row_count; i++) index[i] = offsets[codes[i]];
        else
            for (int64_t i = 0; i < row_count; i++) index[i] += offsets[codes[i]];
    }
    if (!is_coded(plan)) return index;
    const int32_t first = (int32_t)plan->first_column + column, no_entry = builder->no_entry_index;
    for (int64_t i = 0; i < row_count; i++) index[i] = index[i] < 0 ? no_entry : first + index[i];
    return index;
}

/* Sets `columns` to the indicator of each level combination, times `product` unless it is null. */
static void build_dummy_columns(block_builder *builder, const term_plan *plan,
                                const double *product, const void **columns)
{
    const int32_t *index = compute_column_indices(builder, plan, 0);
    for (int32_t level = 0; level < plan->level_count; level++) {
        const int32_t column = level * plan->second_level_offset;
        double *out = allocate_vector(builder);
        for (int64_t i = 0; i < builder->row_count; i++) out[i] = index[i] == column;
        for (int64_t i = 0; product && i < builder->row_count; i++) out[i] *= product[i];
        columns[column] = out;
    }
}

/* Evaluates each term on the block, as dense columns or as coded terms. */
static void build_columns(block_builder *builder, const void **columns, of_coded_term *coded)
{
    const of_terms *terms = builder->design->terms;
    for (int64_t v = 0; v < terms->variable_count; v++) {
        const of_variable *variable = &terms->variables[v];
        builder->values[v] = variable->is_factor ? nullptr : evaluate_variable(builder, variable);
    }
    for (int64_t t = 0; t < terms->term_count; t++) {
        const term_plan *plan = &builder->design->plans[t];
        for (int64_t k = 0; k < plan->product_count; k++) {
            int32_t column = 0;
            const double *product = multiply_variables(builder, plan->term, k, &column);
            if (is_coded(plan))
                *coded++ = (of_coded_term){compute_column_indices(builder, plan, column), product};
            else if (plan->has_factor)
                build_dummy_columns(builder, plan, product, columns + plan->first_column + column);
            else
                columns[plan->first_column + column] = product;
        }
    }
}

/* Evaluates the block's offsets, weights and response. */
static void build_outcome(block_builder *builder, of_outcome *outcome)
{
    const of_terms *terms = builder->design->terms;
    const of_response *response = builder->design->response;
    const int64_t row_count = builder->row_count;
    *outcome = (of_outcome){.row_count = row_count};
    double *sum = terms->offset_count > 1 ? allocate_vector(builder) : nullptr;
    for (int64_t k = 0; k < terms->offset_count; k++) {
        const double *values = evaluate_expression(builder, terms->offsets[k].expr);
        for (int64_t i = 0; k > 0 && i < row_count; i++) sum[i] = outcome->offset[i] + values[i];
        outcome->offset = k > 0 ? sum : values;
    }
    if (!response) return;
    if (response->weights) outcome->weights = evaluate_expression(builder, response->weights);
    if (response->successes) {
        outcome->successes = evaluate_expression(builder, response->successes);
        outcome->failures = evaluate_expression(builder, response->failures);
        return;
    }
    int32_t scratch[OF_BLOCK_ROWS];
    const int32_t *codes = of_get_batch_codes(builder->batch, response->column, builder->first_row,
                                              row_count, scratch);
    if (response->class_count) {
        int32_t *classes = allocate_vector(builder);
        for (int64_t i = 0; i < row_count; i++) classes[i] = response->class_of_code[codes[i]];
        outcome->classes = classes;
        return;
    }
    double *events = allocate_vector(builder);
    for (int64_t i = 0; i < row_count; i++) events[i] = response->is_event[codes[i]];
    outcome->successes = events;
}

/* Returns the last batch that starts at or before `row`, which skips empty batches. */
static int64_t find_batch(const table_design *design, int64_t row)
{
    int64_t low = 0;
    for (int64_t high = design->table->batch_count; high - low > 1;) {
        const int64_t middle = (low + high) / 2;
        *(design->batch_first_row[middle] <= row ? &low : &high) = middle;
    }
    return low;
}

/* Counts the words for the pointers to the variables, the dense columns and the coded terms. */
static int64_t count_pointer_words(const of_source *source, const of_terms *terms)
{
    return of_round_up(terms->variable_count + source->dense_count + 2 * source->coded_term_count,
                       8);
}

/* Returns `copy`, set to a batch whose bytes are in `cache`. It reads them unless they are there.
 */
static const of_batch *load_batch(const table_design *design, int64_t batch_index, int64_t *cache,
                                  of_batch *copy)
{
    const of_batch *batch = &design->table->batches[batch_index];
    char *bytes = (char *)(cache + CACHE_HEADER_WORDS);
    *copy = *batch;
    copy->loaded_bytes = bytes;
    if (*cache != batch_index + 1) of_load_batch(batch, bytes, copy);
    *cache = batch_index + 1;
    return copy;
}

/* The scratch holds the cached batch, then the pointers, and then the vectors. */
static void read_block(const of_source *source, int64_t first_row, int64_t max_row_count,
                       void *scratch, of_block *block)
{
    const table_design *design = source->context;
    const int64_t batch_index = find_batch(design, first_row);
    const bool has_columns = source->dense_count + source->coded_count > 0;
    of_batch copy;
    const of_batch *batch = design->cache_words && has_columns
                                ? load_batch(design, batch_index, scratch, &copy)
                                : &design->table->batches[batch_index];
    scratch = (int64_t *)scratch + design->cache_words;
    block_builder builder = {.design = design,
                             .batch = batch,
                             .first_row = first_row - design->batch_first_row[batch_index],
                             .values = scratch,
                             .next_vector =
                                 (double *)scratch + count_pointer_words(source, design->terms),
                             .vector_size = source->max_block_rows + 8,
                             .no_entry_index = (int32_t)source->coded_count};
    builder.row_count =
        of_min(of_min(max_row_count, source->max_block_rows), batch->row_count - builder.first_row);
    const void **columns = (const void **)scratch + design->terms->variable_count;
    of_coded_term *coded = (of_coded_term *)(columns + source->dense_count);
    *block = (of_block){.dense = {.row_count = builder.row_count,
                                  .column_count = source->dense_count,
                                  .column = columns,
                                  .prefetch_offset = builder.row_count},
                        .coded = coded};
    build_outcome(&builder, &block->outcome);
    if (has_columns) build_columns(&builder, columns, coded);
}

/* Computes the term's column layout, and each factor level's offset within it. */
static void plan_term(const table_design *design, const of_term *term, term_plan *plan,
                      of_pool *pool)
{
    *plan = (term_plan){.term = term, .level_offsets = OF_NEW(pool, int32_t *, term->order)};
    if (!plan->level_offsets || of_get_term_width(design->terms, term) == 0) return;
    plan->product_count = plan->level_count = 1;
    for (int64_t k = 0; k < term->order; k++) {
        const int64_t stride = plan->product_count * plan->level_count,
                      width = of_get_variable_width(design->terms, term, k);
        const bool is_factor = design->terms->variables[term->variables[k]].is_factor;
        *(is_factor ? &plan->level_count : &plan->product_count) *= width;
        if (!is_factor) continue;
        const of_factor *factor = &design->factors[term->variables[k]];
        const int64_t code_count =
            factor->column < 0 ? 1 : design->table->columns[factor->column].labels.count;
        plan->has_factor = true;
        if (width > 1) plan->second_level_offset = (int32_t)stride;
        int32_t *offsets = plan->level_offsets[k] = OF_NEW(pool, int32_t, code_count);
        for (int64_t code = 0; offsets && code < code_count; code++) {
            const int64_t index = factor->level_of_code[code] - !term->has_all_levels[k];
            offsets[code] = index < 0 ? NO_COLUMN : (int32_t)(index * stride);
        }
    }
}

/* Returns an upper bound on the calls of allocate_vector for one block. */
static int64_t count_vectors(const table_design *design)
{
    const of_terms *terms = design->terms;
    const bool is_spilled = design->table->spill != nullptr;
    int64_t count = 4 + terms->offset_count;
    for (int64_t v = 0; v < terms->variable_count; v++) {
        const of_variable *variable = &terms->variables[v];
        count +=
            (variable->expr->operation != OF_NAME || is_spilled) + count_basis_vectors(variable);
    }
    for (int64_t t = 0; t < terms->term_count; t++) {
        const term_plan *plan = &design->plans[t];
        count += plan->product_count *
                 ((plan->term->order > 1) +
                  plan->has_factor * (1 + (is_coded(plan) ? 0 : plan->level_count)));
    }
    return count;
}

static bool has_only_factors(const of_terms *terms, const of_term *term)
{
    for (int64_t k = 0; k < term->order; k++)
        if (!terms->variables[term->variables[k]].is_factor) return false;
    return true;
}

/* Plans each term, and appends its columns to the dense or the coded columns of `source`. */
static void assign_columns(table_design *design, of_pool *pool, of_source *source)
{
    const of_terms *terms = design->terms;
    int64_t *dense_column = OF_NEW(pool, int64_t, of_count_columns(terms));
    int64_t *coded_column = OF_NEW(pool, int64_t, of_count_columns(terms));
    source->dense_column = dense_column;
    source->coded_column = coded_column;
    for (int64_t t = 0; t < terms->term_count && !pool->has_failed; t++) {
        term_plan *plan = &design->plans[t];
        plan_term(design, &terms->terms[t], plan, pool);
        int64_t *count = is_coded(plan) ? &source->coded_count : &source->dense_count;
        plan->first_column = *count;
        for (int64_t k = 0; k < plan->product_count * plan->level_count; k++)
            (is_coded(plan) ? coded_column : dense_column)[(*count)++] = source->column_count++;
        if (!is_coded(plan)) continue;
        if (plan->level_count > source->largest_factor.column_count &&
            has_only_factors(terms, plan->term))
            source->largest_factor =
                (of_factor_term){source->coded_term_count, plan->first_column, plan->level_count};
        source->coded_term_count += plan->product_count;
    }
}

oddsfit_status of_make_table_source(const of_table *table, const of_terms *terms,
                                    const of_factor *factors, const of_response *response,
                                    of_pool *pool, of_source *out)
{
    table_design *design = OF_NEW(pool, table_design, 1);
    term_plan *plans = OF_NEW(pool, term_plan, terms->term_count);
    int64_t *batch_first_row = OF_NEW(pool, int64_t, table->batch_count + 1);
    if (pool->has_failed) return of_fail_no_memory(table->task->error);
    for (int64_t b = 0; b < table->batch_count; b++)
        batch_first_row[b + 1] = batch_first_row[b] + table->batches[b].row_count;
    *design = (table_design){.table = table,
                             .terms = terms,
                             .factors = factors,
                             .response = response,
                             .plans = plans,
                             .batch_first_row = batch_first_row};
    /* One read of a full batch is faster than a read for each column if half of them are used. */
    if (table->spill && response && 2 * terms->variable_count >= table->column_count - 2)
        design->cache_words = CACHE_HEADER_WORDS + of_round_up(table->max_packed_size, 64) / 8;
    *out = (of_source){.context = design,
                       .row_count = table->row_count,
                       .column_count = terms->has_intercept,
                       .has_intercept = terms->has_intercept,
                       .has_offset = terms->offset_count > 0,
                       .class_count = response ? response->class_count : 0,
                       .memory_budget = of_get_copy_memory_budget(table),
                       .read_block = read_block};
    assign_columns(design, pool, out);
    if (pool->has_failed) return of_fail_no_memory(table->task->error);
    const int64_t vector_count = count_vectors(design);
    out->max_block_rows = of_choose_block_rows(table->row_count, vector_count);
    out->scratch_bytes = (design->cache_words + count_pointer_words(out, terms) +
                          vector_count * (out->max_block_rows + 8)) *
                         (int64_t)sizeof(double);
    return ODDSFIT_OK;
}

typedef struct {
    const table_design *design;
    of_factor factor;
} level_reader;

static const int64_t *read_levels(const of_row_groups *groups, int64_t first_row, int64_t row_count,
                                  int64_t *levels)
{
    const level_reader *reader = groups->context;
    const table_design *design = reader->design;
    int32_t scratch[OF_BLOCK_ROWS];
    for (int64_t read_count = 0; read_count < row_count;) {
        const int64_t row = first_row + read_count, b = find_batch(design, row);
        const int64_t count = of_min(row_count - read_count, design->batch_first_row[b + 1] - row);
        const int32_t *codes = of_get_batch_codes(&design->table->batches[b], reader->factor.column,
                                                  row - design->batch_first_row[b], count, scratch);
        for (int64_t i = 0; i < count; i++)
            levels[read_count + i] = reader->factor.level_of_code[codes[i]];
        read_count += count;
    }
    return levels;
}

of_row_groups of_group_rows_by_level(const of_source *table_source, of_factor factor,
                                     int64_t level_count, of_pool *pool)
{
    level_reader *reader = OF_NEW(pool, level_reader, 1);
    if (reader) *reader = (level_reader){table_source->context, factor};
    return (of_row_groups){.row_count = table_source->row_count,
                           .group_count = level_count,
                           .context = reader,
                           .read_ids = read_levels};
}
