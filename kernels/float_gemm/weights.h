/* Packed f32 weights: one layout for every ISA.
 *
 *     [columns / 16][taps][depth][16]      columns are padded with zeros */
#ifndef QRT_KERNELS_FLOAT_GEMM_WEIGHTS_H
#define QRT_KERNELS_FLOAT_GEMM_WEIGHTS_H

#include "kernels/gemm/weights.h"

/* In floats. */
int64_t qrt_float_gemm_packed_count(struct gemm_shape shape);

/* Packs `weights`, which are [columns][taps][depth]. */
void qrt_float_gemm_pack(struct gemm_shape shape, const float *weights, float *packed);

#endif
