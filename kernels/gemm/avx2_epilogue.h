/* From int32 sums in L1 to outputs, for the AVX2 forms of the gemm and of Winograd. */
#ifndef QRT_KERNELS_GEMM_AVX2_EPILOGUE_H
#define QRT_KERNELS_GEMM_AVX2_EPILOGUE_H

#include "kernels/avx2.h"
#include "kernels/gemm/gemm.h"

/* Some rows of one panel. */
struct gemm_sums {
    int32_t (*sums)[CHANNEL_BLOCK]; /* With `initial`. Only those of `columns`, in eights. */
    int64_t rows;
    int64_t column, columns;
    uint8_t *const *outputs; /* Each row's column 0. */
    const uint8_t *const *residuals;
    const int32_t *row_terms; /* As in struct gemm_block. */
    const float *row_scales;
};

void qrt_gemm_finish_avx2(const struct gemm *gemm, const struct gemm_sums *sums);

#endif
