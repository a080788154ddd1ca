/* What the AVX2 and AVX-VNNI depthwise kernels share. Part 0 holds channels 0..3 and 8..11, and
 * part 1 the others, so that packing within each 128-bit half puts them back in order. */
#ifndef QRT_KERNELS_DEPTHWISE_AVX2_H
#define QRT_KERNELS_DEPTHWISE_AVX2_H

#include "kernels/depthwise/staged.h"

/* Channels 0..7 of a and of b, then channels 8..15 of a and of b. */
ALWAYS_INLINE __m256i pair_rows(block_bytes a, block_bytes b) {
    return (__m256i)_mm256_shuffle_pd((__m256d)_mm256_broadcastsi128_si256((__m128i)a),
                                      (__m256d)_mm256_broadcastsi128_si256((__m128i)b), 0xC);
}

ALWAYS_INLINE int_vector arrange(const void *values, int part) {
    const __m128i *quads = values;
    return (int_vector)_mm256_setr_m128i(load_128(quads + part), load_128(quads + 2 + part));
}

ALWAYS_INLINE block_bytes shuffle_block(block_bytes bytes, block_bytes indices) {
    return (block_bytes)_mm_shuffle_epi8((__m128i)bytes, (__m128i)indices);
}

ALWAYS_INLINE void store_pixels(int_vector results[][PARTS], int pixels, struct byte_range range,
                                uint8_t *to, int64_t stride) {
    UNROLL
    for (int first = 0; first < pixels; first += 2) {
        int second = first + 1 < pixels ? first + 1 : first;
        __m256i bytes =
            (__m256i)clamp_bytes(vector_narrow(vector_join(results[first][0], results[first][1]),
                                               vector_join(results[second][0], results[second][1])),
                                 range);
        store_128(to + first * stride, _mm256_castsi256_si128(bytes));
        if (second != first)
            store_128(to + second * stride, _mm256_extracti128_si256(bytes, 1));
    }
}

#endif
