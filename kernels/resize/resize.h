/* Resizing, a row at a time. A linear resize stretches two input rows to the output's width, and
 * blends those into each output row that lies between them.
 *
 *     f32   between(a, b, f) = fma(f, b - a, a), across and then down
 *     u8    between(a, b, f) = a + (((b - a) * resize_weight(f) + 2^14) >> 15), on pixels held as
 *           128 * value + 64 in an int16; the output is the result >> 7
 *
 * So a u8 output is within 0.53 of a step of the exact result. */
#ifndef QRT_KERNELS_RESIZE_RESIZE_H
#define QRT_KERNELS_RESIZE_RESIZE_H

#include "kernels/common.h"

enum {
    RESIZE_FRACTION_BITS = 7,
    RESIZE_SLACK = 2 * READ_SLACK, /* A vector of bytes comes from two vectors of words. */
};

static inline int16_t resize_weight(float fraction) {
    return (int16_t)(fraction * 0x1p15F);
}

/* Where an output pixel lies in an input row. */
struct resize_column {
    int64_t before, after; /* In bytes. A nearest resize has only `before`. */
    float fraction;
    int16_t weight;
};

struct resize_row {
    const struct resize_column *columns; /* [pixels] */
    int64_t pixels;
    int64_t pixel_bytes;   /* Of the input and the output. */
    int64_t output_stride; /* In bytes. */
};

/* A stretched row is dense, of int16 or float, with RESIZE_SLACK after it to read and write. */
struct resize_blend {
    const void *top, *bottom;
    float fraction;
};

/* For one element type. */
struct resize_functions {
    void (*stretch)(const struct resize_row *row, const void *input, void *stretched);
    void (*blend)(const struct resize_row *row, struct resize_blend blend, void *output);
};

struct resize_kernels {
    void (*nearest)(const struct resize_row *row, const void *input, void *output);
    struct resize_functions bytes, floats;
};

extern const struct resize_kernels qrt_resize_scalar, qrt_resize_avx2, qrt_resize_avx512,
    qrt_resize_neon;

#endif
