/* The gemm on Arm's dot products. sdot takes two signed operands, so the inputs lose 128, by a flip
 * of their top bit, and each column gets 128 times the sum of its weights back:
 *
 *     sum of x * w  =  sum of (x - 128) * w  +  128 * sum of w
 *
 * That is one flip for 16 products, and one more row for each strip. With udot the weights would be
 * flipped instead, at one flip for 5 products.
 * Registers: 5 rows by one panel of sums (20), 5 of inputs, 4 of weights and the top bits. */
#include "kernels/gemm/neon_epilogue.h"

enum { MAX_ROWS = 5, INPUT_OFFSET = 128, SLAB_QUADS = 4 };

static void begin_strip(struct register_tile *tile) {
    int32x4_t sums[PANEL_VECTORS] = {0};
    for (int64_t offset = 0; offset < tile->panel_bytes; offset += GEMM_QUAD_BYTES) {
        UNROLL
        for (int i = 0; i < PANEL_VECTORS; i++)
            sums[i] = vdotq_s32(sums[i], vld1q_s8(tile->weights + offset + 16 * i), vdupq_n_s8(1));
    }
    const int32_t *initial = gemm_patch_constants(&tile->patch)->initial;
    UNROLL
    for (int i = 0; i < PANEL_VECTORS; i++) {
        uint32x4_t start = vmlaq_n_u32(vreinterpretq_u32_s32(vld1q_s32(initial + 4 * i)),
                                       vreinterpretq_u32_s32(sums[i]), INPUT_OFFSET);
        vst1q_s32(tile->initial + 4 * i, vreinterpretq_s32_u32(start));
    }
}

/* A lane must be a literal. */
ALWAYS_INLINE int32x4_t add_products(int32x4_t sums, int8x16_t weights, int8x16_t inputs,
                                     int quad) {
    return quad == 0   ? vdotq_laneq_s32(sums, weights, inputs, 0)
           : quad == 1 ? vdotq_laneq_s32(sums, weights, inputs, 1)
           : quad == 2 ? vdotq_laneq_s32(sums, weights, inputs, 2)
                       : vdotq_laneq_s32(sums, weights, inputs, 3);
}

struct position {
    const uint8_t *inputs[MAX_ROWS];
    int64_t k; /* Into each row. */
    const int8_t *weights;
    uintptr_t ahead;
};

/* The next `quads` of the depth: up to a register of each row. */
ALWAYS_INLINE void add_quads(int rows, int quads, const struct register_tile *tile,
                             struct position *at, int32x4_t sums[][PANEL_VECTORS]) {
    int8x16_t inputs[MAX_ROWS];
    UNROLL
    for (int row = 0; row < rows; row++)
        inputs[row] = vreinterpretq_s8_u8(
            veorq_u8(vld1q_u8(at->inputs[row] + at->k), vdupq_n_u8(INPUT_OFFSET)));
    UNROLL
    for (int quad = 0; quad < quads; quad++) {
        UNROLL
        for (int i = 0; i < PANEL_VECTORS; i++) {
            int8x16_t weights = vld1q_s8(at->weights + 16 * i);
            UNROLL
            for (int row = 0; row < rows; row++)
                sums[row][i] = add_products(sums[row][i], weights, inputs[row], quad);
        }
        gemm_prefetch_far(at->ahead);
        at->ahead += tile->ahead_step;
        at->weights += GEMM_QUAD_BYTES;
        at->k += 4;
        compiler_barrier(); /* Or gcc loads all the quads' weights first, and spills. */
    }
}

ALWAYS_INLINE void compute_tile(struct tile_size size, const struct register_tile *tile) {
    const struct gemm_patch *patch = &tile->patch;
    struct position at = {.weights = tile->weights, .ahead = tile->ahead};
    int32x4_t sums[MAX_ROWS][PANEL_VECTORS];
    UNROLL
    for (int row = 0; row < size.rows; row++) {
        at.inputs[row] = patch->addresses.inputs[patch->index + row];
        UNROLL
        for (int i = 0; i < PANEL_VECTORS; i++)
            sums[row][i] = vld1q_s32(tile->initial + 4 * i);
    }
    struct tap_cursor tap = {0};
    do {
        int64_t end = tap.offset + patch->gemm->shape.depth;
        for (at.k = tap.offset; at.k + 4 * (SLAB_QUADS - 1) < end;)
            add_quads(size.rows, SLAB_QUADS, tile, &at, sums);
        while (at.k < end)
            add_quads(size.rows, 1, tile, &at, sums);
        next_tap(patch->gemm, &tap);
    } while (at.weights != tile->weights + tile->panel_bytes);
    finish_tile(size.rows, patch, sums);
}

#define TILES(X) X(5, 1) X(4, 1) X(1, 1)
TILES(TILE_FUNCTION)

static void run(const struct gemm *gemm, const struct gemm_block *block, void *scratch) {
    static const struct tile_variant variants[] = {TILES(TILE_VARIANT)};
    static const struct tile_set set = {
        .variants = variants, .count = COUNT_OF(variants), .begin_strip = begin_strip};
    qrt_gemm_run_tiles(&set, gemm, block, scratch);
}

const struct gemm_kernels qrt_gemm_dotprod = {
    .name = "gemm_dotprod",
    .tile_rows = MAX_ROWS,
    .tile_columns = CHANNEL_BLOCK,
    .macs_per_cycle = {24, 24, 24, 24},
    .scratch_bytes = qrt_gemm_address_bytes,
    .run = run,
    .honours_bound = qrt_gemm_honours_bound,
};
