/* Formats error messages. */
#include "base/base.h"
#include "base/text.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

void of_set_error_message(oddsfit_error *error, const char *format, ...)
{
    if (!error) return;
    va_list arguments;
    va_start(arguments, format);
    of_c_vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    of_make_printable(error->message);
}

void of_set_io_error_message(oddsfit_error *error, const char *action, const char *path,
                             const char *hint)
{
    char reason[128] = "";
    strerror_r(errno, reason, sizeof reason);
    of_set_error_message(error, "cannot %s %.250s: %s; %s", action, path, reason, hint);
}
