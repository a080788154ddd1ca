#ifndef QRT_KERNELS_AFFINE_AVX2_CHANNELS_H
#define QRT_KERNELS_AFFINE_AVX2_CHANNELS_H

#include "kernels/vector/avx2.h"

#include "kernels/affine/channels.h"

ALWAYS_INLINE void sort_into_quarters(floats batch[BATCH_VECTORS]) {
    const floats a = batch[0], b = batch[1], c = batch[2], d = batch[3];
    batch[0] = _mm256_permute2f128_ps(a, c, 0x20);
    batch[1] = _mm256_permute2f128_ps(a, c, 0x31);
    batch[2] = _mm256_permute2f128_ps(b, d, 0x20);
    batch[3] = _mm256_permute2f128_ps(b, d, 0x31);
}

ALWAYS_INLINE floats widen_quarter(byte_vector bytes, int v) {
    const int_vector places = (int_vector){0, 1, 2, 3, 0, 1, 2, 3} + (4 * v - 256);
    return _mm256_cvtepi32_ps(_mm256_shuffle_epi8((__m256i)bytes, (__m256i)places));
}

ALWAYS_INLINE floats widen_quarter_onto(byte_vector bytes, int v) {
    const __m256i none = _mm256_setzero_si256(), high = _mm256_set1_epi16(0x4B00);
    __m256i pairs = v < 2 ? _mm256_unpacklo_epi8((__m256i)bytes, none)
                          : _mm256_unpackhi_epi8((__m256i)bytes, none);
    return (floats)(v % 2 ? _mm256_unpackhi_epi16(pairs, high)
                          : _mm256_unpacklo_epi16(pairs, high));
}

ALWAYS_INLINE byte_vector pack_quarters(word_vector first_two, word_vector last_two) {
    return (byte_vector)_mm256_packus_epi16((__m256i)first_two, (__m256i)last_two);
}

#endif
