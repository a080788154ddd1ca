/* The float gemm, for whichever lanes were included before it. A tile is up to 6 rows by up to
 * MAX_PANELS panels of 16 columns, which the path's file defines.
 *
 * The sums stay in registers for the whole depth. A tile reads 15 bytes a cycle or fewer, which L2
 * supplies, so the depth needs no blocking. */
#ifndef QRT_KERNELS_FLOAT_GEMM_BODY_H
#define QRT_KERNELS_FLOAT_GEMM_BODY_H

#include "kernels/float_gemm/float_gemm.h"
#include "kernels/lanes/lanes.h"

enum { PANEL_VECTORS = CHANNEL_BLOCK / LANES, MAX_VECTORS = MAX_PANELS * PANEL_VECTORS };

struct tile {
    const struct float_gemm_block *block;
    const struct float_row *rows;
    int64_t column;
    /* The tile's share of the weights that come next, to be fetched as it works. */
    uintptr_t ahead, ahead_step;
};

typedef floats tile_sums[FLOAT_GEMM_ROWS][MAX_VECTORS];

ALWAYS_INLINE void add_row(floats *sums, floats input, const floats *weights, int vectors) {
    UNROLL
    for (int v = 0; v < vectors; v++)
        sums[v] = fused(input, weights[v], sums[v]);
}

ALWAYS_INLINE void add_products(const struct tile *tile, tile_sums sums, int rows, int vectors) {
    const struct float_gemm_block *block = tile->block;
    const int64_t depth = block->depth;
    const int half = rows / 2;
    const int64_t panel_floats = block->tap_count * depth * CHANNEL_BLOCK;
    const float *weights = block->weights + tile->column / CHANNEL_BLOCK * panel_floats;
    const float *inputs[FLOAT_GEMM_ROWS];
    UNROLL
    for (int r = 0; r < rows; r++)
        inputs[r] = tile->rows[r].input;
    const uintptr_t ahead_step = tile->ahead_step;
    uintptr_t ahead = tile->ahead;
    for (int64_t tap = 0; tap < block->tap_count; tap++) {
        const int64_t end = block->taps[tap] + depth;
        for (int64_t k = block->taps[tap]; k < end; k++, weights += CHANNEL_BLOCK) {
            floats w[MAX_VECTORS];
            __builtin_prefetch((const void *)ahead, 0, 2); /* NOLINT(performance-no-int-to-ptr) */
            ahead += ahead_step;
            UNROLL
            for (int v = 0; v < vectors; v++)
                w[v] = load_floats(
                    weights + v / PANEL_VECTORS * panel_floats + v % PANEL_VECTORS * LANES, LANES);
            UNROLL
            for (int r = 0; r < half; r++)
                add_row(sums[r], splat(inputs[r][k]), w, vectors);
            __asm__ volatile(""); /* Loading all the inputs first would spill sums on NEON. */
            UNROLL
            for (int r = half; r < rows; r++)
                add_row(sums[r], splat(inputs[r][k]), w, vectors);
        }
    }
}

ALWAYS_INLINE void finish_vector(struct float_row row, int64_t column, int64_t count, floats sum,
                                 struct clamp clamp) {
    if (row.residual)
        sum += load_floats(row.residual + column, count);
    store_floats(row.output + column, finish_floats(sum, clamp), count);
}

/* For the last columns, which do not fill their panel. */
static void finish_partial_tile(const struct tile *tile, tile_sums sums, int rows) {
    const struct float_gemm_block *block = tile->block;
    for (int r = 0; r < rows; r++)
        for (int64_t v = 0, column = tile->column; column < block->end_column; v++, column += LANES)
            finish_vector(tile->rows[r], column, min_i64(LANES, block->end_column - column),
                          sums[r][v], block->clamp);
}

ALWAYS_INLINE void finish_tile(const struct tile *tile, tile_sums sums, int rows, int vectors) {
    const struct clamp clamp = tile->block->clamp;
    const int64_t column = tile->column;
    if (column + vectors * LANES > tile->block->end_column) {
        const int count = rows * vectors;
        tile_sums spilled; /* A copy, since an array that is indexed at run time lives in memory. */
        UNROLL
        for (int i = 0; i < count; i++)
            spilled[i / vectors][i % vectors] = sums[i / vectors][i % vectors];
        finish_partial_tile(tile, spilled, rows);
        return;
    }
    UNROLL
    for (int r = 0; r < rows; r++) {
        const struct float_row row = tile->rows[r];
        UNROLL
        for (int v = 0; v < vectors; v++)
            finish_vector(row, column + v * LANES, LANES, sums[r][v], clamp);
    }
}

ALWAYS_INLINE void multiply_tile(const struct tile *tile, int rows, int panels) {
    const int vectors = panels * PANEL_VECTORS;
    const int64_t column = tile->column;
    tile_sums sums;
    UNROLL
    for (int r = 0; r < rows; r++) {
        UNROLL
        for (int v = 0; v < vectors; v++)
            sums[r][v] = load_floats(tile->block->bias + column + v * LANES, LANES);
        UNROLL
        for (int p = 0; p < panels; p++) {
            __builtin_prefetch(tile->rows[r].output + column + p * CHANNEL_BLOCK, 1);
            if (tile->rows[r].residual)
                __builtin_prefetch(tile->rows[r].residual + column + p * CHANNEL_BLOCK);
        }
    }
    add_products(tile, sums, rows, vectors);
    finish_tile(tile, sums, rows, vectors);
}

ALWAYS_INLINE void multiply_panels(const struct tile *tile, int rows, int64_t panels) {
    if (MAX_PANELS == 4 && panels == 4)
        multiply_tile(tile, rows, MAX_PANELS);
    else if (MAX_PANELS == 4 && panels == 2)
        multiply_tile(tile, rows, (MAX_PANELS + 1) / 2);
    else
        multiply_tile(tile, rows, 1);
}

#define TILE_ROWS(X) X(1) X(2) X(3) X(4) X(5) X(6)

#define X(rows)                                                                                    \
    static void multiply_##rows##_rows(const struct tile *tile, int64_t panels) {                  \
        multiply_panels(tile, rows, panels);                                                       \
    }
TILE_ROWS(X)
#undef X

static void (*const tile_functions[])(const struct tile *tile, int64_t panels) = {
#define X(rows) [rows] = multiply_##rows##_rows,
    TILE_ROWS(X)
#undef X
};

static void multiply(const struct float_gemm_block *block) {
    const int64_t length = block->tap_count * block->depth;
    /* Rows are shared evenly among the tiles: a very short one would wait on its own sums. */
    const int64_t tiles = divide_up(block->row_count, FLOAT_GEMM_ROWS);
    const int64_t rows = block->row_count / tiles;
    const int64_t taller_tiles = block->row_count % tiles;
    struct tile tile = {.block = block, .column = block->first_column};
    while (tile.column < block->end_column) {
        int64_t panels = MAX_PANELS;
        while (panels > divide_up(block->end_column - tile.column, CHANNEL_BLOCK))
            panels /= 2;
        const int64_t columns = panels * CHANNEL_BLOCK;
        tile.rows = block->rows;
        tile.ahead = (uintptr_t)(block->weights + (tile.column + columns) * length);
        tile.ahead_step = min_i64(divide_up(columns * sizeof(float), tiles), CACHE_LINE);
        for (int64_t i = 0; i < tiles; i++) {
            int64_t height = rows + (i < taller_tiles);
            tile_functions[height](&tile, panels);
            tile.rows += height;
            tile.ahead += tile.ahead_step * length;
        }
        tile.column += columns;
    }
}

#endif
