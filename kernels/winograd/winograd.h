/* Winograd's F(4x4, 3x3), exact in integers: a 3x3 convolution with stride 1, in a quarter of the
 * multiplies and with the gemm's bytes.
 *
 *     6x6 inputs --B'dB--> 36 points, int16 --+
 *                                             x  summed over the depth, for each point: int32
 *     3x3 weights --GgG'--> 36 points, int16 -+          |
 *                                                        +--A'mA--> 576 times the 4x4 sums
 *
 * G is scaled by 24 to make it whole. The sums wrap modulo 2^32, where the 9 of 576 has an inverse
 * and the 64 is a shift. That leaves 26 bits, so the true sums must be below WINOGRAD_SUM_LIMIT.
 *
 * A tile is 4x4 outputs, or fewer at an image's far edges. Tiles are numbered as a gemm's rows are.
 * Transformed weights: int16 [columns / 16][36][depth / 2][16][2], with depth padded to 16. */
#ifndef QRT_KERNELS_WINOGRAD_WINOGRAD_H
#define QRT_KERNELS_WINOGRAD_WINOGRAD_H

#include "kernels/gemm/gemm.h"

enum {
    WINOGRAD_WINDOW = 3,
    WINOGRAD_TILE = 4,
    WINOGRAD_SPAN = WINOGRAD_TILE + WINOGRAD_WINDOW - 1,
    WINOGRAD_POINTS = WINOGRAD_SPAN * WINOGRAD_SPAN,
    WINOGRAD_SUM_LIMIT = 1 << 25,
};

struct winograd_block {
    const int16_t *weights; /* Transformed, from column 0. */
    int64_t first_tile, tiles;
    int64_t first_column, columns; /* The first is a multiple of 16. */
};

struct winograd_kernels {
    const char *name;

    int64_t strip_columns; /* Columns are cut at multiples of this: whole panels. */

    /* The best size of block where the weights stay in L2, and where each block fetches them. */
    int64_t cached_tiles, streamed_tiles;

    bool trims_edges; /* Whether a tile of n outputs along an axis multiplies only n + 2 points. */

    /* For the cost model: the rate of the int16 products, and the cycles that a tile of 16 channels
     * takes to transform on the way in, and to transform and requantize on the way out. */
    int macs_per_cycle, input_cycles, output_cycles;

    /* What `run` needs for blocks of up to `tiles`. */
    int64_t (*scratch_bytes)(int64_t depth, int64_t tiles);

    /* `gemm` has the image's own height and width, with no axes merged, and no column terms. */
    void (*run)(const struct gemm *gemm, const struct winograd_block *block, void *scratch);
};

extern const struct winograd_kernels qrt_winograd_scalar, qrt_winograd_avx2, qrt_winograd_avxvnni,
    qrt_winograd_avx512;

/* The int16 weights of one point of one panel. */
static inline int64_t winograd_point_weights(int64_t depth) {
    return round_up(depth, CHANNEL_BLOCK) * CHANNEL_BLOCK;
}

static inline int64_t winograd_weight_bytes(struct gemm_shape shape) {
    return divide_up(shape.columns, CHANNEL_BLOCK) * WINOGRAD_POINTS *
           winograd_point_weights(shape.depth) * (int64_t)sizeof(int16_t);
}

/* From the gemm's packed weights, of 9 taps. */
void qrt_winograd_transform_weights(struct gemm_shape shape, const int8_t *packed, int16_t *to);

struct winograd_tile {
    struct gemm_place place; /* Of its first output. */
    int64_t height, width;
};

static inline struct winograd_tile winograd_tile_of(const struct gemm *gemm, int64_t index) {
    int64_t across = divide_up(gemm->width, WINOGRAD_TILE);
    int64_t down = divide_up(gemm->height, WINOGRAD_TILE);
    struct gemm_place place = {index / across / down, index / across % down * WINOGRAD_TILE,
                               index % across * WINOGRAD_TILE};
    return (struct winograd_tile){place, min_i64(gemm->height - place.line, WINOGRAD_TILE),
                                  min_i64(gemm->width - place.pixel, WINOGRAD_TILE)};
}

/* The gemm's row for the first output of the tile's line `y`. */
static inline int64_t winograd_row(const struct gemm *gemm, struct winograd_tile tile, int64_t y) {
    return (tile.place.image * gemm->height + tile.place.line + y) * gemm->width + tile.place.pixel;
}

/* Which of its inputs, along one axis, a tile of `size` reads as input `i`. Past the image's edge
 * any will do, as they reach only outputs that are dropped. */
static inline int64_t winograd_input_index(int64_t i, int64_t size) {
    return min_i64(i, size + WINOGRAD_WINDOW - 2);
}

#endif
