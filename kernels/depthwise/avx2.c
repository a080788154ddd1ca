/* Rows meet in pairs, as int16, in vpmaddwd: exact for any weights. Eight outputs of a 3x3 window
 * cost 6 multiplies, 6 adds, about 4.5 operations to requantize and 0.75 to stage. */
#include "kernels/vector/avx2.h"

enum { LANE_ROWS = 2, SIGNED_INPUTS = false };
typedef word_vector operand;

#include "kernels/depthwise/avx2.h"
#include "kernels/depthwise/floats.h"

ALWAYS_INLINE void interleave(const block_bytes rows[LANE_ROWS], bool weights, operand to[PARTS]) {
    const __m256i order = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, -1, 8, -1, 1, -1, 9, -1, 2, -1, 10, -1, 3, -1, 11, -1));
    __m256i pair = pair_rows(rows[0], rows[1]);
    UNROLL
    for (int part = 0; part < PARTS; part++) {
        __m256i wide = _mm256_shuffle_epi8(
            pair, _mm256_add_epi16(order, _mm256_set1_epi16((short)(4 * part))));
        to[part] = (operand)(weights ? _mm256_srai_epi16(_mm256_slli_epi16(wide, 8), 8) : wide);
    }
}

ALWAYS_INLINE int_vector multiply_add(int_vector sums, operand inputs, operand weights) {
    sums = (int_vector)_mm256_add_epi32((__m256i)sums,
                                        _mm256_madd_epi16((__m256i)inputs, (__m256i)weights));
    __asm__("" : "+x"(sums)); /* Or the compiler gathers all the products first, and spills them. */
    return sums;
}

const struct depthwise_kernels qrt_depthwise_avx2 = {convolve_bytes, convolve_floats,
                                                     scratch_bytes};
