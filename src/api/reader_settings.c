/* Translation of the public options into the settings of the readers. */
#include "api/reader_settings.h"

of_reader_settings of_translate_reader_settings(const oddsfit_options *options)
{
    return (of_reader_settings){.missing_values = options->missing,
                                .separator = options->separator,
                                .decimal_mark = options->decimal_mark,
                                .date_order = options->date_order,
                                .header_line = options->header_line,
                                .years_from = options->years_from,
                                .encoding = options->encoding,
                                .catalog_path = options->catalog,
                                .uses_codes = options->codes,
                                .has_weight_column = options->weights != nullptr,
                                .memory_budget = options->memory};
}
