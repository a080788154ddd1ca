/* What AVX-VNNI shares with the AVX2 Winograd: all but multiply_pair, which each defines. */
#ifndef QRT_KERNELS_WINOGRAD_AVX2_H
#define QRT_KERNELS_WINOGRAD_AVX2_H

#include "kernels/avx2.h"
#include "kernels/winograd/narrow.h"

enum {
    MAX_GROUP = 6, /* Tiles multiplied at once. Registers: 12 sums, 2 weights, 2 products. */
    CHUNK_LINES = CHANNEL_BLOCK / 2, /* Cache lines of weights, for 16 of the depth. */
};

/* One point of some tiles. */
struct group {
    const u16x16 *inputs;
    const int16_t *weights;
    u32x8 *products;
    uintptr_t ahead, pace; /* An address to prefetch, and how far it moves with each line. */
};

struct work;
typedef void (*group_function)(const struct work *work, const struct group *group);

struct work {
    int64_t tile_count, chunks;
    int64_t point_step; /* In vectors of `inputs`. */
    u16x16 *inputs;
    u32x8 (*products)[WINOGRAD_POINTS][2];
    struct located_tile *tiles;
    const group_function *multipliers; /* For groups of 1 to MAX_GROUP. */
};

int64_t qrt_winograd_scratch_avx2(int64_t depth, int64_t tiles);
void qrt_winograd_run_avx2(const group_function *multipliers, const struct gemm *gemm,
                           const struct winograd_block *block, void *scratch);

ALWAYS_INLINE void multiply_pair(const int32_t *inputs, const __m256i weights[2], u32x8 sums[2]);

ALWAYS_INLINE void multiply_group(int tiles, const struct work *work, struct group group) {
    u32x8 sums[MAX_GROUP][2] = {0};
    int64_t chunks = work->chunks;
    do {
        UNROLL
        for (int pair = 0; pair < CHUNK_LINES; pair++, group.weights += 2 * CHANNEL_BLOCK) {
            __m256i weights[2] = {load_256(group.weights), load_256(group.weights + CHANNEL_BLOCK)};
            prefetch(NULL, (int64_t)group.ahead);
            group.ahead += group.pace;
            UNROLL
            for (int tile = 0; tile < tiles; tile++)
                multiply_pair((const int32_t *)(group.inputs + tile) + pair, weights, sums[tile]);
        }
        group.inputs += work->tile_count;
    } while (--chunks > 0);
    UNROLL
    for (int tile = 0; tile < tiles; tile++) {
        group.products[2 * WINOGRAD_POINTS * tile] = sums[tile][0];
        group.products[2 * WINOGRAD_POINTS * tile + 1] = sums[tile][1];
    }
}

#define GROUPS(X) X(1) X(2) X(3) X(4) X(5) X(6)
#define GROUP_FUNCTION(tiles)                                                                      \
    static void multiply_##tiles(const struct work *work, const struct group *group) {             \
        multiply_group(tiles, work, *group);                                                       \
    }
#define GROUP_ENTRY(tiles) multiply_##tiles,

#endif
