/* Elements of any type and layout, as the general steps read and write them. */
#ifndef QRT_RUNTIME_STEPS_ELEMENTS_H
#define QRT_RUNTIME_STEPS_ELEMENTS_H

#include "runtime/steps/step.h"

/* Elements that lie `step` bytes apart. A load or a store takes at most COMPUTE_LANES. */
struct strip {
    uint8_t *data;
    qrt_type type;
    int64_t step, count;
};

/* The strip that starts `offset` elements into a tensor, and runs along `axis`. */
static inline struct strip strip_of(const struct tensor *tensor, int64_t offset, int axis,
                                    int64_t count) {
    int64_t bytes = qrt_type_bytes(tensor->type);
    return (struct strip){(uint8_t *)tensor->data + offset * bytes, tensor->type,
                          tensor->strides[axis] * bytes, count};
}

/* The lanes are doubles if `real`, as they must be for f32. A store may change them. */
void qrt_strip_load(struct strip from, bool real, union lanes *to);
void qrt_strip_store(struct strip to, bool real, union lanes *from);

/* operands[0] = function(operands[0], operands[1]), on lanes of this strip's count and type. */
void qrt_strip_combine(struct strip like, enum compute_function function, union lanes *operands);

/* Checks that a function can fold many elements into one: a sum, product, minimum or maximum. */
bool qrt_expect_fold(uint32_t function, qrt_error *error);

/* Checks the rank, and each size that is not -1. */
bool qrt_expect_shape(const struct tensor *tensor, const char *role, qrt_type type, qrt_shape shape,
                      qrt_error *error);

#endif
