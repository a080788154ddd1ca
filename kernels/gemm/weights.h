/* Packed int8 weights: one layout for every ISA.
 *
 *     [columns / 16][taps][depth / 4][16][4]      columns and depth are padded with zeros
 *
 * The weight bound. AVX2 adds u8 x s8 products in int16 lanes. Within a tap, each run of G / 2
 * quads (the last may be shorter) feeds two lanes of each column: one with k % 4 in {0, 1} and one
 * with k % 4 in {2, 3}. So G = 4 joins k = {0,1,4,5} and {2,3,6,7}. Weights honour the bound G if
 * in every lane the positive ones sum to at most 128 and the negative ones to at least -128. Then
 * no lane can overflow. G is 2, 4 or 8, and 0 means unbounded. */
#ifndef QRT_KERNELS_GEMM_WEIGHTS_H
#define QRT_KERNELS_GEMM_WEIGHTS_H

#include "kernels/requantize.h"

enum {
    GEMM_LANE_LIMIT = 128,
    GEMM_MAX_BOUND = 8,
    GEMM_BOUND_COUNT = 4,
    GEMM_QUAD_BYTES = 4 * CHANNEL_BLOCK, /* Four weights of each column of a panel. */
};

struct gemm_shape {
    int64_t columns, taps, depth;
};

/* The lane of its tap that weight k falls in, for a bound other than 0. */
static inline int64_t gemm_lane(int64_t k, int bound) {
    return k / (2 * (int64_t)bound) * 2 + k % 4 / 2;
}

/* Numbers the bounds 0, 2, 4 and 8 from 0 to 3. */
static inline int gemm_bound_index(int bound) {
    return bound == GEMM_MAX_BOUND ? 3 : bound / 2;
}

/* A panel is the weights of 16 columns. */
static inline int64_t gemm_panel_bytes(struct gemm_shape shape) {
    return shape.taps * divide_up(shape.depth, 4) * GEMM_QUAD_BYTES;
}

static inline int64_t gemm_packed_bytes(struct gemm_shape shape) {
    return divide_up(shape.columns, CHANNEL_BLOCK) * gemm_panel_bytes(shape);
}

static inline int64_t gemm_packed_index(struct gemm_shape shape, int64_t column, int64_t tap,
                                        int64_t k) {
    int64_t quad = (column / CHANNEL_BLOCK * shape.taps + tap) * divide_up(shape.depth, 4) + k / 4;
    return quad * GEMM_QUAD_BYTES + column % CHANNEL_BLOCK * 4 + k % 4;
}

/* Packs `weights`, which are [columns][taps][depth]. */
void qrt_gemm_pack(struct gemm_shape shape, const int8_t *weights, int8_t *packed);

bool qrt_gemm_honours_bound(struct gemm_shape shape, const int8_t *packed, int bound);

/* Whether the weights that pad the depth are all zero, as the kernels assume. */
bool qrt_gemm_padding_is_zero(struct gemm_shape shape, const int8_t *packed);

/* The largest size that the products of any column can sum to, whatever the input. */
int64_t qrt_gemm_largest_sum(struct gemm_shape shape, const int8_t *packed);

/* The largest bound that `packed` honours, or 0. */
int qrt_gemm_weight_bound(struct gemm_shape shape, const int8_t *packed);

#endif
