/* The products of a VNNI tile, for either width of register. The file that includes this defines:
 *
 *     vector                     int32 lanes. As __m512i, gcc would keep the sums in memory.
 *     PANEL_VECTORS              how many hold the 16 columns of a panel
 *     STRIP_PANELS               the width of its main tile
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
    int64_t k; /* Into each row. */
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
    if (size.panels >= STRIP_PANELS) /* A narrower strip is the last. */
        gemm_prefetch_weights(at->ahead);
    at->ahead += tile->ahead_step;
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
        at.inputs[row] = patch->addresses.inputs[patch->index + row];
        UNROLL
        for (int i = 0; i < size.panels * PANEL_VECTORS; i++)
            sums[row][i] = load_vector(constants[i / PANEL_VECTORS].initial, i % PANEL_VECTORS);
    }

    struct tap_cursor tap = {0};
    do {
        int64_t end = tap.offset + patch->gemm->shape.depth;
        at.k = tap.offset;
        do
            add_quad(size, tile, &at, sums);
        while (at.k < end);
        next_tap(patch->gemm, &tap);
    } while (at.weights != tile->weights + tile->panel_bytes);

    /* Or gcc would park the addresses above in vector registers, for the epilogue to fetch. */
    compiler_barrier();
}

#endif
