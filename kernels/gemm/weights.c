/* Packs weights, and checks packed ones. The checks take a quad at a time, in loops of a fixed
 * length that compilers vectorize. */
#include "kernels/gemm/weights.h"

#include <string.h>

void qrt_gemm_pack(struct gemm_shape shape, const int8_t *weights, int8_t *packed) {
    memset(packed, 0, (size_t)gemm_packed_bytes(shape));
    for (int64_t column = 0; column < shape.columns; column++) {
        for (int64_t tap = 0; tap < shape.taps; tap++, weights += shape.depth) {
            int8_t *to = packed + gemm_packed_index(shape, column, tap, 0);
            int64_t k = 0;
            for (; k + 4 <= shape.depth; k += 4, to += GEMM_QUAD_BYTES)
                memcpy(to, weights + k, 4);
            for (; k < shape.depth; k++)
                to[k % 4] = weights[k];
        }
    }
}

/* For each byte of a quad, the sizes of its positive and of its negative weights over some quads.
 */
struct signed_sums {
    uint16_t positive[GEMM_QUAD_BYTES], negative[GEMM_QUAD_BYTES];
};
enum { MAX_SUMMED_QUADS = UINT16_MAX / 128 };

ALWAYS_INLINE struct signed_sums sum_quads(const int8_t *quad, int64_t count) {
    struct signed_sums sums = {0};
    for (; count > 0; count--, quad += GEMM_QUAD_BYTES) {
        for (int i = 0; i < GEMM_QUAD_BYTES; i++) {
            int16_t weight = quad[i];
            int16_t positive = weight > 0 ? weight : 0;
            sums.positive[i] += (uint16_t)positive;
            sums.negative[i] += (uint16_t)(positive - weight);
        }
    }
    return sums;
}

static bool run_honours_bound(const int8_t *quad, int64_t count) {
    struct signed_sums sums = sum_quads(quad, count);
    int broken = 0;
    for (int i = 0; i < GEMM_QUAD_BYTES; i += 2) {
        broken |= (uint16_t)(sums.positive[i] + sums.positive[i + 1]) > GEMM_LANE_LIMIT;
        broken |= (uint16_t)(sums.negative[i] + sums.negative[i + 1]) > GEMM_LANE_LIMIT;
    }
    return !broken;
}

bool qrt_gemm_honours_bound(struct gemm_shape shape, const int8_t *packed, int bound) {
    int64_t quads = divide_up(shape.depth, 4);
    const int8_t *end = packed + gemm_packed_bytes(shape);
    for (const int8_t *tap = packed; tap < end; tap += quads * GEMM_QUAD_BYTES)
        for (int64_t quad = 0; quad < quads; quad += bound / 2)
            if (!run_honours_bound(tap + quad * GEMM_QUAD_BYTES, min_i64(bound / 2, quads - quad)))
                return false;
    return true;
}

int qrt_gemm_weight_bound(struct gemm_shape shape, const int8_t *packed) {
    for (int bound = GEMM_MAX_BOUND; bound >= 2; bound /= 2)
        if (qrt_gemm_honours_bound(shape, packed, bound))
            return bound;
    return 0;
}

bool qrt_gemm_padding_is_zero(struct gemm_shape shape, const int8_t *packed) {
    for (int64_t k = shape.depth; k % 4 != 0; k++)
        for (int64_t column = 0; column < shape.columns; column++)
            for (int64_t tap = 0; tap < shape.taps; tap++)
                if (packed[gemm_packed_index(shape, column, tap, k)] != 0)
                    return false;
    return true;
}

int64_t qrt_gemm_largest_sum(struct gemm_shape shape, const int8_t *packed) {
    int64_t quads = gemm_panel_bytes(shape) / GEMM_QUAD_BYTES;
    int64_t largest = 0;
    for (int64_t column = 0; column < shape.columns; column += CHANNEL_BLOCK) {
        int64_t positive[CHANNEL_BLOCK] = {0}, negative[CHANNEL_BLOCK] = {0};
        for (int64_t quad = 0; quad < quads; quad += MAX_SUMMED_QUADS) {
            struct signed_sums sums =
                sum_quads(packed + quad * GEMM_QUAD_BYTES, min_i64(MAX_SUMMED_QUADS, quads - quad));
            for (int i = 0; i < GEMM_QUAD_BYTES; i++) {
                positive[i / 4] += sums.positive[i];
                negative[i / 4] += sums.negative[i];
            }
        }
        for (int n = 0; n < CHANNEL_BLOCK; n++)
            largest = max_i64(largest, max_i64(positive[n], negative[n]));
        packed += quads * GEMM_QUAD_BYTES;
    }
    return largest * UINT8_MAX;
}
