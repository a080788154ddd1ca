/* Rows meet in fours, as bytes, in vpdpbusd. */
#include "kernels/vector/avx2.h"

enum { LANE_ROWS = 4, SIGNED_INPUTS = false };
typedef byte_vector operand;

#include "kernels/depthwise/avx2.h"
#include "kernels/depthwise/floats.h"

ALWAYS_INLINE void interleave(const block_bytes rows[LANE_ROWS], bool weights, operand to[PARTS]) {
    (void)weights;
    const __m256i transpose = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15));
    __m256 upper = (__m256)pair_rows(rows[0], rows[1]), lower = (__m256)pair_rows(rows[2], rows[3]);
    to[0] = (operand)_mm256_shuffle_epi8(
        (__m256i)_mm256_shuffle_ps(upper, lower, _MM_SHUFFLE(2, 0, 2, 0)), transpose);
    to[1] = (operand)_mm256_shuffle_epi8(
        (__m256i)_mm256_shuffle_ps(upper, lower, _MM_SHUFFLE(3, 1, 3, 1)), transpose);
}

ALWAYS_INLINE int_vector multiply_add(int_vector sums, operand inputs, operand weights) {
    return (int_vector)_mm256_dpbusd_avx_epi32((__m256i)sums, (__m256i)inputs, (__m256i)weights);
}

const struct depthwise_kernels qrt_depthwise_avxvnni = {convolve_bytes, convolve_floats,
                                                        scratch_bytes};
