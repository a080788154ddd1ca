/* The AVX2 gemm for a single row, as in a classifier at batch 1. */
#ifndef QRT_KERNELS_GEMM_AVX2_ROW_H
#define QRT_KERNELS_GEMM_AVX2_ROW_H

#include "kernels/gemm/gemm.h"

void qrt_gemm_run_row_avx2(const struct gemm *gemm, const struct gemm_block *block);

#endif
