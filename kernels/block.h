/* What the elementwise kernels work on: a rectangle of one output and its inputs. */
#ifndef QRT_KERNELS_BLOCK_H
#define QRT_KERNELS_BLOCK_H

#include "kernels/common.h"

enum { BLOCK_MAX_INPUTS = 3 };

/* Element (row, x) is at data + row * stride + x * step. */
struct plane {
    uint8_t *data;
    int64_t stride, step;  /* In bytes. */
    int64_t element_bytes; /* To a kernel that computes, 1 is u8 and 4 is f32. */
};

/* Unless a kernel accepts more, each step is one element. Every block is read exactly. */
struct block {
    int64_t rows, width;
    struct plane output, inputs[BLOCK_MAX_INPUTS];
};

#endif
