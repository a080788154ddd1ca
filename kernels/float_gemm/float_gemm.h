/* f32 convolution and matmul. Each output is
 *
 *     t = bias[n]
 *     t = fma(input[k], weight[k][n], t)     for k in order: tap by tap, then along the depth
 *     t = t + residual                       only where there is one
 *
 * clamped as in requantize.h. No sum is ever split, so tiles and tasks do not change it. */
#ifndef QRT_KERNELS_FLOAT_GEMM_FLOAT_GEMM_H
#define QRT_KERNELS_FLOAT_GEMM_FLOAT_GEMM_H

#include "kernels/float_gemm/weights.h"

/* Blocks that are multiples of these fill every path's tiles. */
enum { FLOAT_GEMM_ROWS = 6, FLOAT_GEMM_COLUMNS = 64 };

/* An output pixel: its window's first tap, and column 0 of its output and residual. */
struct float_row {
    const float *input;
    const float *residual; /* May be NULL, or the output itself. */
    float *output;
};

struct float_gemm_block {
    const struct float_row *rows;
    int64_t row_count;
    int64_t first_column, end_column; /* The first is a multiple of 16. */
    const int64_t *taps;              /* Each one's distance from a row's input, in floats. */
    int64_t tap_count, depth;
    const float *weights, *bias; /* From column 0; both are padded to 16 columns. */
    struct clamp clamp;
};

struct float_gemm_kernels {
    void (*run)(const struct float_gemm_block *block);
};

extern const struct float_gemm_kernels qrt_float_gemm_scalar, qrt_float_gemm_avx2,
    qrt_float_gemm_avx512, qrt_float_gemm_neon;

#endif
