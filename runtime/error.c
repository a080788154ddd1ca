#include "runtime/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Ends a message that did not fit with "...", on a UTF-8 boundary. */
static void mark_cut(qrt_error *error) {
    size_t end = sizeof error->message - sizeof "...";
    while (end > 0 && (error->message[end] & 0xC0) == 0x80)
        end--;
    memcpy(error->message + end, "...", sizeof "...");
}

void qrt_error_set(qrt_error *error, qrt_status status, const char *format, ...) {
    if (!error)
        return;
    qrt_error made = {.status = status}; /* An argument may be the old message. */
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(made.message, sizeof made.message, format, arguments);
    va_end(arguments);
    if (length >= (int)sizeof made.message)
        mark_cut(&made);
    *error = made;
}

void qrt_error_prefix(qrt_error *error, const char *format, ...) {
    if (!error)
        return;
    char context[sizeof error->message / 2];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    qrt_error_set(error, error->status, "%s: %s", context, error->message);
}
