/* Builds the steps of a program, and records their dependencies. */
#include "export/program.h"

#include "base/numbers.h"
#include "design/column_formats.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static void parse_missing_codes(of_program *program)
{
    const char *const *tokens = program->model->missing_tokens;
    int64_t token_count = 0;
    while (tokens && tokens[token_count]) token_count++;
    program->missing_codes = OF_NEW(program->pool, double, token_count);
    for (int64_t k = 0; program->missing_codes && k < token_count; k++) {
        double code = 0;
        if (of_parse_number(tokens[k], (int64_t)strlen(tokens[k]), &code) && isfinite(code))
            program->missing_codes[program->missing_code_count++] = code;
    }
}

of_program of_make_program(const oddsfit_model *model, const of_language *language, of_pool *pool,
                           oddsfit_error *error)
{
    of_program program = {.language = language,
                          .model = model,
                          .pool = pool,
                          .error = error,
                          .pending.pool = pool,
                          .c_declarations = {.numeric_inputs.text.pool = pool,
                                             .text_inputs.text.pool = pool,
                                             .table_definitions.pool = pool}};
    parse_missing_codes(&program);
    return program;
}

/* A negative literal is bracketed, because two adjacent minus signs start a comment in SQL. */
void of_write_literal(of_text *out, double value)
{
    char digits[OF_NUMBER_SIZE];
    of_format_number(value, digits);
    of_append_format(out, value < 0 ? "(%s%s)" : "%s%s", digits, strchr(digits, 'e') ? "" : "e0");
}

const char *of_get_unit_comment(const of_program *program, const char *column)
{
    const char *unit = of_find_column_format(&program->model->terms, column)->unit;
    if (strcmp(unit, "date") == 0) return "/* in days since 1970-01-01 */ ";
    if (strcmp(unit, "time") == 0) return "/* as a fraction of a day */ ";
    if (strcmp(unit, "%") == 0) return "/* as a fraction: 0.12 for 12% */ ";
    return unit[0] ? "/* as a plain number, without its currency */ " : "";
}

/* Steps are named v1, v2, and so on. A constant that is not finite is a missing value. */
static void append_operand(of_program *program, of_operand operand)
{
    if (of_is_constant(operand)) {
        if (isfinite(operand.value))
            of_write_literal(&program->pending, operand.value);
        else
            of_append_code(program, program->language->templates.missing_value);
        return;
    }
    of_append_format(&program->pending, "v%" PRId64, operand.step + 1);
    program->dependencies =
        of_grow_array(program->pool, program->dependencies, &program->dependency_capacity,
                      program->dependency_count + 1, sizeof *program->dependencies);
    if (!program->pool->has_failed)
        program->dependencies[program->dependency_count++] = operand.step;
}

void of_append_code(of_program *program, const char *code)
{
    of_append_string(&program->pending, code);
}

void of_append_template(of_program *program, const char *template, const of_operand *operands)
{
    for (const char *marker = nullptr; (marker = strchr(template, '$')); template = marker + 2) {
        of_append_bytes(&program->pending, template, marker - template);
        append_operand(program, operands[marker[1] - 'a']);
    }
    of_append_code(program, template);
}

of_operand of_finish_step(of_program *program)
{
    of_step step = {.expression = of_copy_string(program->pool, of_get_string(&program->pending)),
                    .stage = 1};
    program->steps = of_grow_array(program->pool, program->steps, &program->step_capacity,
                                   program->step_count + 1, sizeof step);
    if (program->pool->has_failed) return of_make_constant(0);
    for (int64_t k = 0; k < program->dependency_count; k++)
        step.stage = of_max(step.stage, program->steps[program->dependencies[k]].stage + 1);
    for (int64_t k = 0; k < program->dependency_count; k++) {
        of_step *dependency = &program->steps[program->dependencies[k]];
        dependency->last_use_stage = of_max(dependency->last_use_stage, step.stage);
    }
    program->pending.length = program->dependency_count = 0;
    program->steps[program->step_count] = step;
    return (of_operand){.step = program->step_count++};
}

of_operand of_add_step(of_program *program, const char *template, const of_operand *operands)
{
    of_append_template(program, template, operands);
    return of_finish_step(program);
}
