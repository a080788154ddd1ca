/* LayerNorm and RMSNorm, on rows of f32:
 *
 *     mean  = sum(x) / length                   0 unless `centered`
 *     d     = x - mean
 *     scale = 1 / sqrt(sum(d * d) / length + epsilon)
 *     out   = fma(d * scale, gain, shift)       or d * scale; stored as f32, or rounded to u8
 *
 * Element i joins partial sum i % NORM_PARTIALS, a square by an fma, and those are added by halves.
 * The variance has a pass of its own, so a large mean costs it no precision. Reads exactly. */
#ifndef QRT_KERNELS_NORM_NORM_H
#define QRT_KERNELS_NORM_NORM_H

#include "kernels/requantize.h"

enum { NORM_PARTIALS = 32 };

struct norm_block {
    int64_t rows, length;
    const float *input;
    void *output;
    int64_t input_stride, output_stride; /* Between rows, in elements. */
    const float *gains, *shifts;         /* [length] each, or both NULL for an f32 output. */
    float epsilon;
    bool centered, float_output;
};

struct norm_kernels {
    void (*run)(const struct norm_block *block);
};

extern const struct norm_kernels qrt_norm_scalar, qrt_norm_avx2, qrt_norm_avx512, qrt_norm_neon;

#endif
