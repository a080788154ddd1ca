/* Copies between any two layouts: slices, transposes, shuffles, broadcasts and fills. */
#ifndef QRT_KERNELS_COPY_COPY_H
#define QRT_KERNELS_COPY_COPY_H

#include "kernels/block.h"

struct copy_kernels {
    /* One input, with the output's element size: 1, 4 or 8. Strides and steps may be anything. */
    void (*run)(const struct block *block);
};

/* Shuffles of 16 bytes keep up with memory, so AVX-512 uses AVX2's. */
extern const struct copy_kernels qrt_copy_scalar, qrt_copy_avx2, qrt_copy_neon;

/* The portable kernel, which the others call for the layouts that they do not know. */
void qrt_copy_elements(const struct block *block);

#endif
