/* Parses a saved model's JSON, and reports a file that is not JSON. */
#include "model/file.h"

#include "model/json.h"

#include <stdio.h>

static const char MODEL_FILE_HINT[] = "give the file that 'oddsfit fit ... -o FILE' saved";

/* Releases `document`, which is nullptr if the text was not JSON. `name` is for messages. */
static oddsfit_status convert_document(json_t *document, const json_error_t *syntax_error,
                                       const char *name, oddsfit_model **out, oddsfit_error *error)
{
    oddsfit_model *model = of_create_model();
    oddsfit_status status = ODDSFIT_OK;
    /* Jansson fails without a message only when memory runs out. */
    if (!model || (!document && !syntax_error->text[0]))
        status = of_fail_no_memory(error);
    else if (document)
        status = of_model_from_json(document, name, model, error);
    else
        status = OF_FAIL(error, ODDSFIT_BAD_DATA,
                         "%.200s is not an oddsfit model, or is damaged at line %d (%s); %s", name,
                         syntax_error->line, syntax_error->text, MODEL_FILE_HINT);
    json_decref(document);
    return of_return_model(status, model, out);
}

oddsfit_status of_load_model(const char *path, oddsfit_model **out, oddsfit_error *error)
{
    FILE *file = fopen(path, "rb");
    if (!file) return OF_FAIL_IO(error, "open", path, MODEL_FILE_HINT);
    json_error_t syntax_error;
    json_t *document = json_loadf(file, JSON_REJECT_DUPLICATES, &syntax_error);
    const oddsfit_status status = !document && ferror(file)
                                      ? OF_FAIL_IO(error, "read", path, MODEL_FILE_HINT)
                                      : convert_document(document, &syntax_error, path, out, error);
    fclose(file);
    return status;
}

oddsfit_status of_parse_model(const char *bytes, size_t length, oddsfit_model **out,
                              oddsfit_error *error)
{
    json_error_t syntax_error;
    json_t *document = json_loadb(bytes, length, JSON_REJECT_DUPLICATES, &syntax_error);
    return convert_document(document, &syntax_error, "the text", out, error);
}
