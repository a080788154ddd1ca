/* The AVX512-VNNI Winograd. It transforms a block's inputs once; then for each strip of two panels
 * it multiplies point by point, so that the weights stream past once, and restores tile by tile.
 *
 *     inputs     int16 [depth / 32][tiles][36][32]
 *     products   int32 [tiles][36][32] */
#ifndef QRT_KERNELS_WINOGRAD_AVX512_H
#define QRT_KERNELS_WINOGRAD_AVX512_H

#include "kernels/gemm/avx512_epilogue.h"

typedef uint16_t word_vector __attribute__((vector_size(64), may_alias));
typedef uint32_t sum_vector __attribute__((vector_size(64), may_alias));

#include "kernels/winograd/transforms.h"

enum {
    STRIP_PANELS = 2,
    CHUNK = 32, /* Channels in a vector of inputs. */
    TILE_OUTPUTS = WINOGRAD_TILE * WINOGRAD_TILE,

    /* Odd numbers of cache lines, so that tiles do not share sets. */
    TILE_INPUTS = WINOGRAD_POINTS + 1,
    TILE_PRODUCTS = WINOGRAD_POINTS * STRIP_PANELS + 1,
};

/* A tile's outputs that are dropped have the address of an earlier one. Stores go from last to
 * first, so that the right value is the one that stays. */
struct located_tile {
    uint8_t *outputs[TILE_OUTPUTS];
    const uint8_t *residuals[TILE_OUTPUTS];
};

/* How a tile of each size, along one axis, lies in the transforms. One that has two outputs reads
 * its inputs a b c d as a b c b c d. That makes its points 3 and 4 zero, and its outputs the first
 * and the last. So a map of 14 takes 22 points along each axis, not 24. */
struct edge {
    uint8_t inputs[WINOGRAD_SPAN], outputs[WINOGRAD_TILE];
    bool skips[WINOGRAD_SPAN]; /* Points that are zero, or that reach only dropped outputs. */
};

/* A block's tiles are stored in this order, so that those which need a point lie together. */
enum kind { NARROW, WHOLE, SHORT, NARROW_AND_SHORT, KIND_COUNT };

struct work {
    int64_t starts[KIND_COUNT + 1];
    const struct edge *right, *bottom;
    int64_t tile_count, chunks, pairs;
    word_vector (*inputs)[TILE_INPUTS];
    sum_vector (*products)[TILE_PRODUCTS];
    struct located_tile *tiles;
};

/* Fills the work's starts, edges, tiles and inputs. */
void qrt_winograd_transform_avx512(const struct gemm *gemm, struct work *work, int64_t first);

/* From the products of the strip's `panel` to the outputs at `column`, in the lanes of `mask`. */
void qrt_winograd_finish_avx512(const struct gemm *gemm, const struct work *work, int64_t panel,
                                int64_t column, __mmask16 mask);

#endif
