/* One row uses each weight once, so it runs at the speed of memory. Several panels stream at once,
 * with their sums in registers. Widening after every pair keeps up, and is exact for any bound. */
#include "kernels/gemm/avx2_row.h"

#include "kernels/gemm/avx2_epilogue.h"

enum { STREAMS = 4, PREFETCH_BYTES = 512 };

ALWAYS_INLINE __m256i add_pairs(__m256i sums, __m256i bytes, __m256i weights) {
    __m256i pairs = _mm256_maddubs_epi16(bytes, weights);
    return in_order(_mm256_add_epi32(sums, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1))));
}

/* Unbounded weights meet the even and the odd inputs apart: one product cannot saturate. */
ALWAYS_INLINE __m256i add_quad(bool bounded, __m256i sums, __m256i bytes, __m256i weights) {
    __m256i even = _mm256_set1_epi16(UINT8_MAX);
    if (bounded)
        return add_pairs(sums, bytes, weights);
    sums = add_pairs(sums, _mm256_and_si256(even, bytes), weights);
    return add_pairs(sums, _mm256_andnot_si256(even, bytes), weights);
}

ALWAYS_INLINE void multiply(bool bounded, int panels, const struct gemm *gemm, const uint8_t *input,
                            int64_t column, int32_t (*result)[CHANNEL_BLOCK]) {
    const struct channel_block *constants = gemm->constants + column / CHANNEL_BLOCK;
    __m256i sums[2 * STREAMS];
    UNROLL
    for (int i = 0; i < 2 * panels; i++)
        sums[i] = load_256(constants[i / 2].initial + 8 * (i % 2));

    const int8_t *weights = gemm_panel(gemm, column);
    int64_t panel_bytes = gemm_panel_bytes(gemm->shape), depth = gemm->shape.depth;
    for (int64_t tap = 0; tap < gemm->shape.taps; tap++) {
        const uint8_t *inputs = input + gemm_tap_offset(gemm, tap);
        for (int64_t k = 0; k < depth; k += 4, weights += GEMM_QUAD_BYTES) {
            __m256i bytes = broadcast_32(inputs + k);
            UNROLL
            for (int i = 0; i < 2 * panels; i++) {
                const int8_t *quad = weights + i / 2 * panel_bytes;
                if (i % 2 == 0)
                    prefetch(quad, PREFETCH_BYTES);
                sums[i] = add_quad(bounded, sums[i], bytes, load_256(quad + 32 * (i % 2)));
            }
        }
    }
    UNROLL
    for (int i = 0; i < 2 * panels; i++)
        store_256(result[i / 2] + 8 * (i % 2), sums[i]);
}

ALWAYS_INLINE void run_row(bool bounded, const struct gemm *gemm, const struct gemm_block *block) {
    struct gemm_place place = gemm_place_of(gemm, block->first_row);
    const uint8_t *input = gemm->input + gemm_offset(gemm->input_strides, place);
    uint8_t *output = (uint8_t *)gemm->output + gemm_offset(gemm->output_strides, place);
    const uint8_t *residual =
        gemm->residual ? gemm->residual + gemm_offset(gemm->residual_strides, place) : NULL;
    struct gemm_sums finished = {.rows = 1,
                                 .column = block->first_column,
                                 .outputs = &output,
                                 .residuals = &residual,
                                 .row_terms = block->row_terms,
                                 .row_scales = block->row_scales};
    int64_t end = block->first_column + block->columns;
    while (finished.column < end) {
        _Alignas(CACHE_LINE) int32_t sums[STREAMS][CHANNEL_BLOCK];
        int panels = end - finished.column > (STREAMS - 1) * CHANNEL_BLOCK ? STREAMS : 1;
        if (panels == STREAMS)
            multiply(bounded, STREAMS, gemm, input, finished.column, sums);
        else
            multiply(bounded, 1, gemm, input, finished.column, sums);
        for (int panel = 0; panel < panels; panel++, finished.column += CHANNEL_BLOCK) {
            finished.sums = sums + panel;
            finished.columns = min_i64(end - finished.column, CHANNEL_BLOCK);
            qrt_gemm_finish_avx2(gemm, &finished);
        }
    }
}

void qrt_gemm_run_row_avx2(const struct gemm *gemm, const struct gemm_block *block) {
    if (gemm->bound != 0)
        run_row(true, gemm, block);
    else
        run_row(false, gemm, block);
}
