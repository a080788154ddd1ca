/* out = clamp(fma(in, scale, offset)): quantize, dequantize, requantize, BatchNorm with ReLU. */
#ifndef QRT_KERNELS_AFFINE_AFFINE_H
#define QRT_KERNELS_AFFINE_AFFINE_H

#include "kernels/block.h"
#include "kernels/requantize.h"

struct affine_kernels {
    /* The inputs are the values, u8 or f32, then the scales and the offsets. Each may have a step
     * of 0. */
    void (*run)(const struct block *block, struct clamp clamp);
};

extern const struct affine_kernels qrt_affine_scalar, qrt_affine_avx2, qrt_affine_avx512,
    qrt_affine_neon;

#endif
