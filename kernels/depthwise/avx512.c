/* Rows meet in fours, as bytes, in vpdpbusd. One vector holds a block's channels, in order. */
#include "kernels/vector/avx512.h"
#include "kernels/depthwise/avx512_wide.h"

enum { LANE_ROWS = 4, SIGNED_INPUTS = false };
typedef byte_vector operand;

#include "kernels/depthwise/floats.h"
#include "kernels/depthwise/staged.h"

/* As a 4x4 matrix of int32. */
ALWAYS_INLINE __m512i transpose_quads(__m512i value) {
    return _mm512_permutexvar_epi32(
        _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15), value);
}

ALWAYS_INLINE void interleave(const block_bytes rows[LANE_ROWS], bool weights, operand to[PARTS]) {
    (void)weights;
    const __m512i transpose_bytes =
        _mm512_set4_epi32(0x0F0B0703, 0x0E0A0602, 0x0D090501, 0x0C080400);
    __m512i all = _mm512_castsi128_si512((__m128i)rows[0]);
    all = _mm512_inserti32x4(all, (__m128i)rows[1], 1);
    all = _mm512_inserti32x4(all, (__m128i)rows[2], 2);
    all = _mm512_inserti32x4(all, (__m128i)rows[3], 3);
    to[0] = (operand)_mm512_shuffle_epi8(transpose_quads(all), transpose_bytes);
}

ALWAYS_INLINE int_vector arrange(const void *values, int part) {
    return (int_vector)vector_load((const int32_t *)values + part * LANES);
}

ALWAYS_INLINE block_bytes shuffle_block(block_bytes bytes, block_bytes indices) {
    return (block_bytes)_mm_shuffle_epi8((__m128i)bytes, (__m128i)indices);
}

ALWAYS_INLINE int_vector multiply_add(int_vector sums, operand inputs, operand weights) {
    return (int_vector)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)inputs, (__m512i)weights);
}

ALWAYS_INLINE void store_pixels(int_vector results[][PARTS], int pixels, struct byte_range range,
                                uint8_t *to, int64_t stride) {
    UNROLL
    for (int first = 0; first < pixels; first += 4) {
        int_vector four[4];
        UNROLL
        for (int i = 0; i < 4; i++)
            four[i] = results[min_i64(first + i, pixels - 1)][0];
        __m512i packed = _mm512_packus_epi16((__m512i)vector_join(four[0], four[1]),
                                             (__m512i)vector_join(four[2], four[3]));
        __m512i bytes = (__m512i)clamp_bytes((byte_vector)transpose_quads(packed), range);
        const __m128i blocks[] = {
            _mm512_castsi512_si128(bytes), _mm512_extracti32x4_epi32(bytes, 1),
            _mm512_extracti32x4_epi32(bytes, 2), _mm512_extracti32x4_epi32(bytes, 3)};
        UNROLL
        for (int i = 0; i < 4; i++)
            if (first + i < pixels)
                store_128(to + (first + i) * stride, blocks[i]);
    }
}

/* The staged kernel takes the channels and the windows that the wide one leaves. */
static void convolve_wide_first(const struct depthwise_piece *piece) {
    struct depthwise_piece rest = *piece;
    rest.first_channel = qrt_depthwise_wide_avx512(piece);
    convolve_bytes(&rest);
}

const struct depthwise_kernels qrt_depthwise_avx512 = {convolve_wide_first, convolve_floats,
                                                       scratch_bytes};
