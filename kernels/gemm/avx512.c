/* The AVX512-VNNI gemm. Registers: 6 rows by 4 panels of sums, 4 of weights and the inputs. */
#include "kernels/gemm/avx512_epilogue.h"

typedef int32_t vector __attribute__((vector_size(64)));
enum {
    PANEL_VECTORS = 1,
    STRIP_PANELS = 4,
    PREFETCHING_PANELS = 3,
    MAX_ROWS = 10,
    MAX_VECTORS = 4
};

ALWAYS_INLINE vector load_vector(const void *from, int index) {
    return (vector)_mm512_loadu_si512((const char *)from + index * sizeof(vector));
}

ALWAYS_INLINE vector broadcast_quad(const uint8_t *from) {
    int32_t quad;
    memcpy(&quad, from, sizeof quad);
    return (vector)_mm512_set1_epi32(quad);
}

ALWAYS_INLINE vector add_products(vector sums, vector inputs, vector weights) {
    return (vector)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)inputs, (__m512i)weights);
}

#include "kernels/gemm/vnni.h"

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
        if (gemm->residual)
            t = add_residual_panel(t, patch->addresses.residuals[index] + column, constants);

        __mmask16 mask = (__mmask16)column_mask(min_i64(end - column, CHANNEL_BLOCK));
        if (gemm->float_output) {
            t = _mm512_max_ps(_mm512_set1_ps(gemm->clamp.low), t);
            t = _mm512_min_ps(_mm512_set1_ps(gemm->clamp.high), t);
            _mm512_mask_storeu_ps((float *)output + column, mask, t);
        } else {
            __m512i bytes = round_panels(&t, 1, panel_clamp_of(gemm->clamp));
            _mm_mask_storeu_epi8(output + column, mask, _mm512_castsi512_si128(bytes));
        }
    }
}

#include "kernels/gemm/avx512_tile.h"

ALWAYS_INLINE void run_tiles(struct tile_size size, struct register_tile *tile) {
    const struct finish finish = finish_of(size, &tile->patch);
    for (; tile->count > 0; next_tile(tile)) {
        vector sums[MAX_ROWS][MAX_VECTORS];
        multiply(size, tile, sums);
        finish_tile(size, &tile->patch, &finish, sums);
    }
}

#define TILES(X) X(6, 4) X(5, 4) X(4, 4) X(1, 4) X(7, 3) X(1, 3) X(10, 2) X(1, 2) X(8, 1) X(1, 1)
#define X(rows, panels)                                                                            \
    static void tile_##rows##x##panels(struct register_tile *tile) {                               \
        run_tiles((struct tile_size){rows, panels}, tile);                                         \
    }
TILES(X)
#undef X

static void run(const struct gemm *gemm, const struct gemm_block *block, void *scratch) {
    static const struct tile_variant variants[] = {TILES(TILE_VARIANT)};
    static const struct tile_set set = {.variants = variants, .count = COUNT_OF(variants)};
    qrt_gemm_run_tiles(&set, gemm, block, scratch);
}

const struct gemm_kernels qrt_gemm_avx512 = {
    .name = "gemm_avx512",
    .tile_rows = 6,
    .tile_columns = STRIP_PANELS * CHANNEL_BLOCK,
    .macs_per_cycle = {118, 118, 118, 118},
    .scratch_bytes = qrt_gemm_address_bytes,
    .run = run,
    .honours_bound = qrt_gemm_honours_bound_avx2,
};
