/* Max and average pooling. The step clips the windows, so a kernel never sees padding. */
#ifndef QRT_KERNELS_POOL_POOL_H
#define QRT_KERNELS_POOL_POOL_H

#include "kernels/common.h"

enum {
    POOL_MAX_BYTE_TAPS = 1 << 23, /* So that a sum of bytes fits in an int32. */
    POOL_MAX_FACTOR = 256,        /* From here up, any sum but 0 saturates. */
};

/* Neighbouring output pixels whose windows have one shape. Strides are in elements.
 *
 *     max          best = tap > best ? tap : best, from 0 or -infinity; so it passes over a NaN
 *     f32 average  the taps added to 0 row by row, over `divisor`
 *     u8 average   fma((float)sum of (tap - input_zero), factor, output_zero), rounded to u8 */
struct pool_run {
    const void *input; /* The first tap of the first window. */
    void *output;
    int64_t pixels, channels;
    int64_t input_stride, output_stride; /* From window to window. */
    int64_t rows, columns;               /* Of taps. Either may be 0. */
    int64_t row_stride, column_stride;   /* From tap to tap. */
    float divisor, factor;
    int32_t input_zero, output_zero;
};

typedef void pool_kernel(const struct pool_run *run);

struct pool_kernels {
    pool_kernel *max_bytes, *average_bytes, *max_floats, *average_floats;
};

extern const struct pool_kernels qrt_pool_scalar, qrt_pool_avx2, qrt_pool_avx512, qrt_pool_neon;

#endif
