/* The AVX2 gemm's products. */
#ifndef QRT_KERNELS_GEMM_AVX2_SWEEP_H
#define QRT_KERNELS_GEMM_AVX2_SWEEP_H

#include "kernels/gemm/gemm.h"

enum { SWEEP_ROWS = 2 }; /* The loop takes a pair of rows at a time. */

/* Any number of rows, anywhere. */
struct gemm_tile {
    const uint8_t *const *inputs;
    int64_t rows;
    const int8_t *weights;
    const int32_t *initial;
    int32_t (*sums)[CHANNEL_BLOCK];
    uintptr_t ahead, pace; /* An address to prefetch, and how far it moves with each quad. */
};

/* Sets the sums of the first `columns` of a panel, rounded up to 8. Leaves `weights` at the next
 * panel. */
void qrt_gemm_multiply_avx2(const struct gemm *gemm, struct gemm_tile *tile, int64_t columns);

#endif
