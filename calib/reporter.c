#include "calib/reporter.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void qrt_warn(struct reporter *reporter, const char *format, ...) {
    char message[sizeof((qrt_error *)NULL)->message];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    for (size_t i = 0; i < reporter->warning_count; i++)
        if (strcmp(reporter->warnings[i], message) == 0)
            return;
    APPEND(reporter->region, reporter->warnings, reporter->warning_count,
           qrt_format(reporter->region, "%s", message));
    if (reporter->on_warning)
        reporter->on_warning(reporter->user, message);
}

bool qrt_progress(struct reporter *reporter, const char *stage, int64_t done, int64_t total,
                  qrt_error *error) {
    if (reporter->on_progress && !reporter->on_progress(reporter->user, stage, done, total))
        return qrt_fail_as(error, QRT_CANCELLED, "cancelled while %s", stage);
    return true;
}
