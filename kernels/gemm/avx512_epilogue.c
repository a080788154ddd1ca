#include "kernels/gemm/avx512_epilogue.h"

void qrt_gemm_finish_row_avx512(const struct gemm_patch *patch, int64_t row, const __m512i *sums) {
    const struct gemm *gemm = patch->gemm;
    const struct gemm_block *block = patch->block;
    const struct channel_block *constants = gemm_patch_constants(patch);
    int64_t index = patch->index + row, end = patch->column + patch->columns;
    uint8_t *output = patch->addresses.outputs[index];
    for (int64_t column = patch->column; column < end; column += CHANNEL_BLOCK, constants++) {
        __m512i sum = *sums++;
        if (block->row_terms)
            sum = _mm512_sub_epi32(
                sum, _mm512_mullo_epi32(_mm512_set1_epi32(block->row_terms[index]),
                                        _mm512_loadu_si512(gemm->column_terms + column)));
        __m512 t = _mm512_cvtepi32_ps(sum);
        if (block->row_scales)
            t = _mm512_mul_ps(t, _mm512_set1_ps(block->row_scales[index]));
        t = scale_panel(t, constants);
        if (gemm->float_residual)
            t += _mm512_loadu_ps((const float *)patch->addresses.residuals[index] + column);
        else if (gemm->residual)
            t = add_residual_panel(t, patch->addresses.residuals[index] + column, constants);

        __mmask16 mask = (__mmask16)column_mask(min_i64(end - column, CHANNEL_BLOCK));
        if (gemm->float_output) {
            _mm512_mask_storeu_ps((float *)output + column, mask, clamp_panel(t, gemm->clamp));
        } else {
            __m512i bytes = round_panels(&t, 1, panel_clamp_of(gemm->clamp));
            _mm_mask_storeu_epi8(output + column, mask, _mm512_castsi512_si128(bytes));
        }
    }
}
