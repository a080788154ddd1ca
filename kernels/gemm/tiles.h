/* The driver of the paths that keep a tile's sums in registers: both VNNIs, and both Arm paths.
 *
 * A block is cut into strips of whole panels, and each strip into tiles of nearly equal height, so
 * 49 rows are four sixes and five fives, with no slow tail. While a strip's weights are read by one
 * tile after another, the next strip's are prefetched at an even pace. */
#ifndef QRT_KERNELS_GEMM_TILES_H
#define QRT_KERNELS_GEMM_TILES_H

#include "kernels/gemm/trim.h"

/* The way through a trimmed window. Those of a line are one tap, where they lie end to end. */
struct tap_walk {
    int64_t first_input;                /* From a row's address. */
    int64_t first_weight, end_weight;   /* From a panel's start. */
    int64_t bytes, line_taps;           /* Of a tap, in whole quads, and of a line. */
    int64_t next_line, skipped_weights; /* From the last tap of a line to the first of the next. */
    int64_t quads;
};

struct register_tile {
    struct gemm_patch patch;
    int64_t count;         /* Of tiles like this one, one below another. */
    const int8_t *weights; /* Of the first panel. */
    int64_t panel_bytes;
    struct tap_walk taps;
    uintptr_t ahead, ahead_step; /* Where to prefetch, and how far to move with each quad. */
    uintptr_t ahead_tile_step;
    int32_t initial[CHANNEL_BLOCK]; /* For `begin_strip` to fill, where a path corrects them. */
};

/* The constants that a tile's function is compiled for. */
struct tile_size {
    int rows, panels;
};

struct tile_variant {
    struct tile_size size;
    void (*run)(struct register_tile *tile); /* Also takes fewer rows, and a partial last panel. */
};

struct tile_set {
    /* Widest first, then tallest first. One that is a panel wide must have several rows. */
    const struct tile_variant *variants;
    size_t count;
    void (*begin_strip)(struct register_tile *tile); /* Optional. */

    /* Optional, for tiles that follow `taps`. */
    int (*group_rows)(const struct gemm *gemm, const struct gemm_block *block,
                      struct gemm_rows addresses, struct row_group *groups);
};

/* `scratch` holds qrt_gemm_address_bytes. */
void qrt_gemm_run_tiles(const struct tile_set *set, const struct gemm *gemm,
                        const struct gemm_block *block, void *scratch);

ALWAYS_INLINE void next_tile(struct register_tile *tile) {
    compiler_barrier(); /* Or what the next tile needs is kept in registers, and spilled. */
    tile->count--;
    tile->patch.index += tile->patch.rows;
    tile->ahead += tile->ahead_tile_step;
}

/* For a list of X(rows, panels), in a file that defines compute_tile(size, tile). The scripts of
 * bench/model read a variant's size from its name. */
#define TILE_FUNCTION(height, panels)                                                              \
    static void tile_##height##x##panels(struct register_tile *tile) {                             \
        for (; tile->count > 0; next_tile(tile)) {                                                 \
            gemm_prefetch_rows(&tile->patch, height);                                              \
            compute_tile((struct tile_size){height, panels}, tile);                                \
        }                                                                                          \
    }
#define TILE_VARIANT(rows, panels) {{rows, panels}, tile_##rows##x##panels},

#endif
