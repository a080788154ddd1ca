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

enum { FAR_ROWS = 256 };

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

#include "kernels/gemm/avx512_tile.h"
#include "kernels/gemm/vnni.h"

/* The first strip of a matmul brings the block's inputs in. Those of a small block are near. */
static bool fetches_inputs(const struct register_tile *tile) {
    const struct gemm_patch *patch = &tile->patch;
    return patch->column == patch->block->first_column && patch->block->rows >= FAR_ROWS &&
           patch->gemm->shape.taps == 1 && tile->taps.bytes > CACHE_LINE;
}

/* Those of the next tile. */
ALWAYS_INLINE void prefetch_inputs(struct tile_size size, const struct register_tile *tile) {
    const uint8_t *const *next =
        tile->patch.addresses.inputs + tile->patch.index + tile->patch.rows;
    for (int64_t k = 0; k < tile->taps.bytes; k += CACHE_LINE) {
        UNROLL
        for (int row = 0; row < min_i64(size.rows, GEMM_SPARE_ROWS); row++)
            gemm_prefetch_far((uintptr_t)next[row] + (uintptr_t)k);
    }
}

ALWAYS_INLINE void run_tiles(struct tile_size size, struct register_tile *tile) {
    const struct finish finish = finish_of(size, &tile->patch);
    const bool fetches = size.rows > 1 && fetches_inputs(tile);
    for (; tile->count > 0; next_tile(tile)) {
        if (fetches)
            prefetch_inputs(size, tile);
        vector sums[MAX_ROWS][MAX_VECTORS];
        multiply(size, tile, sums);
        finish_tile(size, &tile->patch, &finish, sums);
    }
}

#define TILES(X)                                                                                   \
    X(6, 4) X(5, 4) X(4, 4) X(1, 4) X(7, 3) X(6, 3) X(1, 3) X(10, 2) X(1, 2) X(8, 1) X(1, 1)
#define X(rows, panels)                                                                            \
    static void tile_##rows##x##panels(struct register_tile *tile) {                               \
        run_tiles((struct tile_size){rows, panels}, tile);                                         \
    }
TILES(X)
#undef X

static void run(const struct gemm *gemm, const struct gemm_block *block, void *scratch) {
    static const struct tile_variant variants[] = {TILES(TILE_VARIANT)};
    static const struct tile_set set = {
        .variants = variants, .count = COUNT_OF(variants), .group_rows = qrt_gemm_group_rows_avx2};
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
