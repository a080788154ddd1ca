/* An error carries a message, and gains context on its way up. `error` may be NULL. */
#ifndef QRT_RUNTIME_ERROR_H
#define QRT_RUNTIME_ERROR_H

#include "qrt/qrt.h"

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

PRINTF_LIKE(3) void qrt_error_set(qrt_error *error, qrt_status status, const char *format, ...);

/* Puts "CONTEXT: " before the message. */
PRINTF_LIKE(2) void qrt_error_prefix(qrt_error *error, const char *format, ...);

/* Each of these is false, in a way that compilers and analysers can see: `return qrt_fail(...)`. */
#define qrt_fail(error, ...) (qrt_error_set(error, QRT_FAILED, __VA_ARGS__), false)
#define qrt_fail_as(error, status, ...) (qrt_error_set(error, status, __VA_ARGS__), false)
#define qrt_with_context(error, ...) (qrt_error_prefix(error, __VA_ARGS__), false)

#endif
