/* Compiles a model to a program, and has the requested language write that program. */
#include "export/export.h"

#include "export/c_language.h"
#include "export/compile_model.h"
#include "export/sql_language.h"

static const of_language *const LANGUAGES[] = {[ODDSFIT_TO_C] = &of_c_language,
                                               [ODDSFIT_TO_SQL] = &of_sql_language};

static oddsfit_status generate_code(of_program *program, of_text *out)
{
    OF_TRY(of_compile_model(program));
    if (program->pool->has_failed) return of_fail_no_memory(program->error);
    OF_TRY(program->language->write_program(program, out));
    if (program->deferred_error)
        return OF_FAIL(program->error, ODDSFIT_BAD_DATA, "%s", program->deferred_error);
    return ODDSFIT_OK;
}

oddsfit_status of_export_model(const oddsfit_model *model, const of_export_settings *settings,
                               oddsfit_write_fn *write, void *context, oddsfit_error *error)
{
    of_pool pool = {};
    of_text out = {.pool = &pool};
    of_program program = of_make_program(model, LANGUAGES[settings->language], &pool, error);
    program.name = settings->name;
    program.passthrough_columns = settings->passthrough_columns;
    oddsfit_status status = generate_code(&program, &out);
    if (status == ODDSFIT_OK) status = of_emit_text(&out, write, context, error);
    of_free_pool(&pool);
    return status;
}
