/* The products of a VNNI tile, for either width of register. The file that includes this defines:
 *
 *     vector                     int32 lanes. As __m512i, gcc would keep the sums in memory.
 *     PANEL_VECTORS              how many hold the 16 columns of a panel
 *     MAX_ROWS, MAX_VECTORS      the most that any of its tiles has
 *     load_vector, broadcast_quad, add_products
 *
 * For each quad, a tile loads its weights once and each row's four inputs once. */
#ifndef QRT_KERNELS_GEMM_VNNI_H
#define QRT_KERNELS_GEMM_VNNI_H

#include "kernels/gemm/tiles.h"

_Static_assert((int)MAX_ROWS <= GEMM_SPARE_ROWS + 1, "a tile reads this many addresses");

enum { PREFETCHING_ROWS = 7 }; /* A taller tile has no registers left for it. */

struct position {
    const uint8_t *inputs[MAX_ROWS];
    int64_t k; /* Into each row: it rises to 0, at the end of a tap. */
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
    if (size.rows <= PREFETCHING_ROWS) {
        gemm_prefetch_weights(at->ahead);
        if (size.panels > 2)
            gemm_prefetch_weights(at->ahead + (uintptr_t)(size.panels / 2 * tile->panel_bytes));
        at->ahead += tile->ahead_step;
    }
    at->weights += GEMM_QUAD_BYTES;
    at->k += 4;
}

ALWAYS_INLINE void multiply(struct tile_size size, const struct register_tile *tile,
                            vector sums[][MAX_VECTORS]) {
    const struct gemm_patch *patch = &tile->patch;
    const struct channel_block *constants = gemm_patch_constants(patch);
    struct position at = {.weights = tile->weights, .ahead = tile->ahead};
    UNROLL
    for (int row = 0; row < size.rows; row++) {
        at.inputs[row] = patch->addresses.inputs[patch->index + row] + tile->tap_bytes;
        UNROLL
        for (int i = 0; i < size.panels * PANEL_VECTORS; i++)
            sums[row][i] = load_vector(constants[i / PANEL_VECTORS].initial, i % PANEL_VECTORS);
    }

    for (int64_t x = patch->gemm->window_width;;) {
        at.k = -tile->tap_bytes;
        do
            add_quad(size, tile, &at, sums);
        while (at.k != 0);
        compiler_barrier(); /* What follows is read when it is needed, and takes no registers. */
        if (at.weights == tile->weights + tile->panel_bytes)
            break;
        int64_t step = patch->gemm->tap_pixel;
        if (--x == 0) {
            x = patch->gemm->window_width;
            step = tile->next_line;
        }
        UNROLL
        for (int row = 0; row < size.rows; row++)
            at.inputs[row] += step;
    }
}

#endif
