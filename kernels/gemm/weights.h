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

enum { GEMM_LANE_LIMIT = 128, GEMM_MAX_BOUND = 8 };

struct gemm_shape {
    int64_t columns, taps, depth;
};

/* The lane of its tap that weight k falls in, for a bound other than 0. */
static inline int64_t gemm_lane(int64_t k, int bound) {
    return k / (2 * (int64_t)bound) * 2 + k % 4 / 2;
}

static inline int64_t gemm_packed_bytes(struct gemm_shape shape) {
    return round_up(shape.columns, CHANNEL_BLOCK) * shape.taps * round_up(shape.depth, 4);
}

/* Packs `weights`, which are [columns][taps][depth]. */
void qrt_gemm_pack(struct gemm_shape shape, const int8_t *weights, int8_t *packed);

/* The largest bound that `packed` honours, or 0. */
int qrt_gemm_weight_bound(struct gemm_shape shape, const int8_t *packed);

#endif
