/* Integer vectors on AVX2. */
#ifndef QRT_KERNELS_VECTOR_AVX2_H
#define QRT_KERNELS_VECTOR_AVX2_H

#include "kernels/lanes/avx2.h"

#include "kernels/vector/vector.h"

ALWAYS_INLINE void vector_store_first(void *to, byte_vector value, int64_t count) {
    store_first_256(to, (__m256i)value, count);
}

ALWAYS_INLINE byte_vector vector_max_bytes(byte_vector a, byte_vector b) {
    return (byte_vector)_mm256_max_epu8((__m256i)a, (__m256i)b);
}

ALWAYS_INLINE byte_vector vector_min_bytes(byte_vector a, byte_vector b) {
    return (byte_vector)_mm256_min_epu8((__m256i)a, (__m256i)b);
}

ALWAYS_INLINE int_vector vector_round(floats value) {
    return (int_vector)_mm256_cvtps_epi32(value);
}

ALWAYS_INLINE word_vector vector_multiply_q15(word_vector a, word_vector b) {
    return (word_vector)_mm256_mulhrs_epi16((__m256i)a, (__m256i)b);
}

ALWAYS_INLINE word_vector vector_widen(const uint8_t *from) {
    return (word_vector)_mm256_cvtepu8_epi16(load_128(from));
}

ALWAYS_INLINE byte_vector vector_narrow(word_vector first, word_vector second) {
    __m256i bytes = _mm256_packus_epi16((__m256i)first, (__m256i)second);
    return (byte_vector)_mm256_permute4x64_epi64(bytes, _MM_SHUFFLE(3, 1, 2, 0));
}

ALWAYS_INLINE byte_vector vector_narrow_ints(const int_vector ints[4]) {
    __m256i bytes = _mm256_packus_epi16(_mm256_packs_epi32((__m256i)ints[0], (__m256i)ints[1]),
                                        _mm256_packs_epi32((__m256i)ints[2], (__m256i)ints[3]));
    return (byte_vector)_mm256_permutevar8x32_epi32(bytes,
                                                    _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

ALWAYS_INLINE int_vector vector_split(word_vector values, int half) {
    __m256i zero = _mm256_setzero_si256();
    return (int_vector)(half ? _mm256_unpackhi_epi16(zero, (__m256i)values)
                             : _mm256_unpacklo_epi16(zero, (__m256i)values));
}

ALWAYS_INLINE word_vector vector_join(int_vector half_0, int_vector half_1) {
    return (word_vector)_mm256_packs_epi32((__m256i)half_0, (__m256i)half_1);
}

#endif
