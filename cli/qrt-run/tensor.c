#include "qrt-run.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

void set_error(qrt_error *error, const char *format, ...) {
    qrt_error made = {.status = QRT_FAILED}; /* An argument may be the old message. */
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(made.message, sizeof made.message, format, arguments);
    va_end(arguments);
    *error = made;
}

bool has_suffix(const char *path, const char *suffix) {
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, suffix) == 0;
}

size_t element_bytes(qrt_type type) {
    return qrt_tensor_bytes(type, &(qrt_shape){0});
}

size_t element_count(const struct tensor *tensor) {
    return qrt_tensor_bytes(QRT_U8, &tensor->shape);
}

bool allocate_tensor(struct tensor *tensor, qrt_error *error) {
    size_t bytes = qrt_tensor_bytes(tensor->port->type, &tensor->shape);
    tensor->data = calloc(bytes + 1, 1);
    return tensor->data ||
           fail(error, "out of memory: '%s' needs %zu bytes", tensor->port->name, bytes);
}
