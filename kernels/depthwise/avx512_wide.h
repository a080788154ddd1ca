#ifndef QRT_KERNELS_DEPTHWISE_AVX512_WIDE_H
#define QRT_KERNELS_DEPTHWISE_AVX512_WIDE_H

#include "kernels/depthwise/depthwise.h"

/* Computes the piece's first channels, as many as suit this kernel, and returns where they end. */
int64_t qrt_depthwise_wide_avx512(const struct depthwise_piece *piece);

#endif
