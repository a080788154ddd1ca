/* The AVX-VNNI gemm. Registers: 6 rows by one panel of sums (12), 2 of weights and the inputs. */
#include "kernels/gemm/avx2_epilogue.h"

typedef int32_t vector __attribute__((vector_size(32)));
enum { PANEL_VECTORS = 2, PREFETCHING_PANELS = 1, MAX_ROWS = 6, MAX_PANELS = 4 };
enum { MAX_VECTORS = MAX_PANELS * PANEL_VECTORS };

ALWAYS_INLINE vector load_vector(const void *from, int index) {
    return (vector)load_256((const char *)from + index * sizeof(vector));
}

ALWAYS_INLINE vector broadcast_quad(const uint8_t *from) {
    return (vector)broadcast_32(from);
}

ALWAYS_INLINE vector add_products(vector sums, vector inputs, vector weights) {
    return (vector)_mm256_dpbusd_avx_epi32((__m256i)sums, (__m256i)inputs, (__m256i)weights);
}

#include "kernels/gemm/vnni.h"

/* A whole panel to u8, two rows at a time. Where the second is past the patch's end, it is dropped.
 */
ALWAYS_INLINE void finish_plain(int rows, struct gemm_patch patch, vector sums[][MAX_VECTORS]) {
    const struct channel_block *constants = gemm_patch_constants(&patch);
    struct byte_clamp clamp = byte_clamp_of(patch.gemm->clamp);
    const uint8_t *const *residuals = patch.addresses.residuals + patch.index;
    uint8_t *const *outputs = patch.addresses.outputs + patch.index;
    bool residual = patch.gemm->residual;
    UNROLL
    for (int row = 0; row < rows; row += 2) {
        if (row >= patch.rows)
            continue;
        int pair[2] = {row, row + 1 < rows ? row + 1 : row};
        __m256 t[4];
        UNROLL
        for (int i = 0; i < 4; i++)
            t[i] = scale_sums((__m256i)sums[pair[i / 2]][i % 2], constants, i % 2);
        if (residual) {
            UNROLL
            for (int i = 0; i < 4; i++)
                t[i] = _mm256_fmadd_ps(
                    load_8_bytes_as_floats(residuals[pair[i / 2]] + patch.column + i % 2 * 8),
                    _mm256_loadu_ps(constants->residual_scale + i % 2 * 8), t[i]);
        }
        __m256i bytes = round_to_32_bytes(t, clamp);
        store_128(outputs[row] + patch.column, _mm256_castsi256_si128(bytes));
        if (row + 1 < patch.rows)
            store_128(outputs[row + 1] + patch.column, _mm256_extracti128_si256(bytes, 1));
    }
}

/* Every other form goes through L1, to the AVX2 epilogue. */
static void finish_stored(const struct gemm_patch *patch, int panel,
                          int32_t sums[MAX_ROWS][CHANNEL_BLOCK]) {
    const struct gemm_block *block = patch->block;
    struct gemm_sums finished = {
        .sums = sums,
        .rows = patch->rows,
        .column = patch->column + panel * CHANNEL_BLOCK,
        .columns = min_i64(patch->columns - panel * CHANNEL_BLOCK, CHANNEL_BLOCK),
        .outputs = patch->addresses.outputs + patch->index,
        .residuals = patch->addresses.residuals + patch->index,
        .row_terms = block->row_terms ? block->row_terms + patch->index : NULL,
        .row_scales = block->row_scales ? block->row_scales + patch->index : NULL,
    };
    qrt_gemm_finish_avx2(patch->gemm, &finished);
}

ALWAYS_INLINE void compute_tile(struct tile_size size, const struct register_tile *tile) {
    const struct gemm_patch *patch = &tile->patch;
    vector sums[MAX_ROWS][MAX_VECTORS];
    multiply(size, tile, sums);
    if (size.panels == 1 && patch->columns == CHANNEL_BLOCK &&
        gemm_is_plain(patch->gemm, patch->block)) {
        finish_plain(size.rows, *patch, sums);
        return;
    }
    _Alignas(CACHE_LINE) int32_t stored[MAX_PANELS][MAX_ROWS][CHANNEL_BLOCK];
    UNROLL
    for (int row = 0; row < size.rows; row++) {
        UNROLL
        for (int i = 0; i < size.panels * PANEL_VECTORS; i++)
            store_256(stored[i / 2][row] + i % 2 * 8, (__m256i)sums[row][i]);
    }
    for (int panel = 0; panel < size.panels; panel++)
        finish_stored(patch, panel, stored[panel]);
}

#define TILES(X) X(1, 4) X(6, 1) X(5, 1) X(1, 1)
TILES(TILE_FUNCTION)

static void run(const struct gemm *gemm, const struct gemm_block *block, void *scratch) {
    static const struct tile_variant variants[] = {TILES(TILE_VARIANT)};
    static const struct tile_set set = {
        .variants = variants, .count = COUNT_OF(variants), .group_rows = qrt_gemm_group_rows_avx2};
    qrt_gemm_run_tiles(&set, gemm, block, scratch);
}

const struct gemm_kernels qrt_gemm_avxvnni = {
    .name = "gemm_avxvnni",
    .tile_rows = MAX_ROWS,
    .tile_columns = CHANNEL_BLOCK,
    .macs_per_cycle = {56, 56, 56, 56},
    .scratch_bytes = qrt_gemm_address_bytes,
    .run = run,
    .honours_bound = qrt_gemm_honours_bound_avx2,
};
