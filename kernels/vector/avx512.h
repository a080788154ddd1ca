/* Integer vectors on AVX-512. */
#ifndef QRT_KERNELS_VECTOR_AVX512_H
#define QRT_KERNELS_VECTOR_AVX512_H

#include "kernels/avx2.h"
#include "kernels/lanes/avx512.h"

#include "kernels/vector/vector.h"

ALWAYS_INLINE void vector_store_first(void *to, byte_vector value, int64_t count) {
    if (count >= VECTOR_BYTES)
        vector_store(to, value);
    else
        _mm512_mask_storeu_epi8(to, _bzhi_u64(UINT64_MAX, (unsigned)count), (__m512i)value);
}

ALWAYS_INLINE byte_vector vector_max_bytes(byte_vector a, byte_vector b) {
    return (byte_vector)_mm512_max_epu8((__m512i)a, (__m512i)b);
}

ALWAYS_INLINE byte_vector vector_min_bytes(byte_vector a, byte_vector b) {
    return (byte_vector)_mm512_min_epu8((__m512i)a, (__m512i)b);
}

ALWAYS_INLINE int_vector vector_round(floats value) {
    return (int_vector)_mm512_cvtps_epi32(value);
}

ALWAYS_INLINE word_vector vector_multiply_q15(word_vector a, word_vector b) {
    return (word_vector)_mm512_mulhrs_epi16((__m512i)a, (__m512i)b);
}

ALWAYS_INLINE word_vector vector_widen(const uint8_t *from) {
    return (word_vector)_mm512_cvtepu8_epi16(load_256(from));
}

ALWAYS_INLINE byte_vector vector_narrow(word_vector first, word_vector second) {
    __m512i bytes = _mm512_packus_epi16((__m512i)first, (__m512i)second);
    return (byte_vector)_mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), bytes);
}

ALWAYS_INLINE byte_vector vector_narrow_ints(const int_vector ints[4]) {
    const __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    __m512i bytes = _mm512_packus_epi16(_mm512_packs_epi32((__m512i)ints[0], (__m512i)ints[1]),
                                        _mm512_packs_epi32((__m512i)ints[2], (__m512i)ints[3]));
    return (byte_vector)_mm512_permutexvar_epi32(order, bytes);
}

ALWAYS_INLINE int_vector vector_split(word_vector values, int half) {
    __m512i zero = _mm512_setzero_si512();
    return (int_vector)(half ? _mm512_unpackhi_epi16(zero, (__m512i)values)
                             : _mm512_unpacklo_epi16(zero, (__m512i)values));
}

ALWAYS_INLINE word_vector vector_join(int_vector half_0, int_vector half_1) {
    return (word_vector)_mm512_packs_epi32((__m512i)half_0, (__m512i)half_1);
}

#endif
