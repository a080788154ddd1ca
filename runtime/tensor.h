/* A tensor as steps see it: a strided window on a buffer. So it can be a channel slice of a concat,
 * the inside of a bordered image, a transpose, or a broadcast (stride 0). */
#ifndef QRT_RUNTIME_TENSOR_H
#define QRT_RUNTIME_TENSOR_H

#include "kernels/common.h"
#include "qrt/qrt.h"

struct tensor {
    void *data; /* Set while running. While binding, only a constant's. */
    qrt_type type;
    int rank;
    int64_t shape[QRT_MAX_RANK];   /* Each at least 0. */
    int64_t strides[QRT_MAX_RANK]; /* In elements, each at least 0. */
    bool constant;                 /* Lies in the plan. */
};

/* 0 for a number that is no type. */
int64_t qrt_type_bytes(qrt_type type);
const char *qrt_type_name(qrt_type type);

/* One element of an array that is not f32. A store wraps, as a C cast does. */
int64_t qrt_load_integer(qrt_type type, const void *data, int64_t index);
void qrt_store_integer(qrt_type type, void *data, int64_t index, int64_t value);

int64_t qrt_tensor_elements(const struct tensor *tensor);
bool qrt_tensor_is_dense(const struct tensor *tensor);

/* A shape for a message, as in "1x3x224x224": printf("%s", qrt_shape_text(rank, dims).text). */
struct shape_text {
    char text[QRT_MAX_RANK * 21 + 1];
};
struct shape_text qrt_shape_text(int rank, const int64_t *dims);

#endif
