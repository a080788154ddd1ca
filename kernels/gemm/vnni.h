/* The products of a VNNI tile, for either width of register. The file that includes this defines:
 *
 *     vector                     int32 lanes. As __m512i, gcc would keep the sums in memory.
 *     PANEL_VECTORS              how many hold the 16 columns of a panel
 *     PREFETCHING_PANELS         the least width of a strip that another may follow
 *     MAX_ROWS, MAX_VECTORS      the most that any of its tiles has
 *     load_vector, broadcast_quad, add_products
 *
 * For each quad, a tile loads its weights once and each row's four inputs once. */
#ifndef QRT_KERNELS_GEMM_VNNI_H
#define QRT_KERNELS_GEMM_VNNI_H

#include "kernels/gemm/tiles.h"

_Static_assert((int)MAX_ROWS <= GEMM_SPARE_ROWS + 1, "a tile reads this many addresses");

struct position {
    const uint8_t *inputs[MAX_ROWS];
    int64_t k;            /* Into each row: it rises to 0, at the end of a tap. */
    int64_t taps_in_line; /* That are left. */
    const int8_t *weights;
    uintptr_t ahead;
};

ALWAYS_INLINE void add_quad(struct tile_size size, const struct register_tile *tile,
                            struct position *at, vector sums[][MAX_VECTORS]) {
    vector weights[MAX_VECTORS];
    UNROLL
    for (int i = 0; i < size.panels * PANEL_VECTORS; i++)
        weights[i] =
            load_vector(at->weights + i / PANEL_VECTORS * tile->panel_bytes, i % PANEL_VECTORS);
    UNROLL
    for (int row = 0; row < size.rows; row++) {
        vector quad = broadcast_quad(at->inputs[row] + at->k);
        UNROLL
        for (int i = 0; i < size.panels * PANEL_VECTORS; i++)
            sums[row][i] = add_products(sums[row][i], quad, weights[i]);
    }
    if (size.panels >= PREFETCHING_PANELS) { /* A narrower strip is the last. */
        gemm_prefetch_far(at->ahead);
        if (size.panels > 2)
            gemm_prefetch_far(at->ahead + (uintptr_t)(size.panels / 2 * tile->panel_bytes));
        at->ahead += tile->ahead_step;
    }
    at->weights += GEMM_QUAD_BYTES;
    at->k += 4;
#if defined(__clang__)
    __asm__("" : "+r"(at->k)); /* Or it gives each row a counter of its own. */
#endif
}

/* False after the last. */
ALWAYS_INLINE bool move_to_next_tap(struct tile_size size, const struct register_tile *tile,
                                    struct position *at) {
    compiler_barrier(); /* What follows is read when it is needed, and takes no registers. */
    if (at->weights == tile->weights + tile->taps.end_weight)
        return false;
    int64_t step = tile->patch.gemm->tap_pixel;
    if (--at->taps_in_line == 0) {
        at->taps_in_line = tile->taps.line_taps;
        at->weights += tile->taps.skipped_weights;
        step = tile->taps.next_line;
    }
    UNROLL
    for (int row = 0; row < size.rows; row++)
        at->inputs[row] += step;
    compiler_barrier(); /* Or clang takes that loop's pragma for the caller's loop. */
    return true;
}

ALWAYS_INLINE void multiply(struct tile_size size, const struct register_tile *tile,
                            vector sums[][MAX_VECTORS]) {
    const struct gemm_patch *patch = &tile->patch;
    const struct channel_block *constants = gemm_patch_constants(patch);
    struct position at = {.taps_in_line = tile->taps.line_taps,
                          .weights = tile->weights + tile->taps.first_weight,
                          .ahead = tile->ahead};
    UNROLL
    for (int row = 0; row < size.rows; row++) {
        at.inputs[row] = patch->addresses.inputs[patch->index + row] +
                         (tile->taps.first_input + tile->taps.bytes);
        UNROLL
        for (int i = 0; i < size.panels * PANEL_VECTORS; i++)
            sums[row][i] = load_vector(constants[i / PANEL_VECTORS].initial, i % PANEL_VECTORS);
    }

    do {
        at.k = -tile->taps.bytes;
        do
            add_quad(size, tile, &at, sums);
        while (at.k != 0);
    } while (move_to_next_tap(size, tile, &at));
}

#endif
