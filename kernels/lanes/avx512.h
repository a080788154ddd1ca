/* Sixteen float lanes, in AVX-512. */
#ifndef QRT_KERNELS_LANES_AVX512_H
#define QRT_KERNELS_LANES_AVX512_H

#include <immintrin.h>
#include <stdint.h>

enum { LANES = 16 };
typedef float floats __attribute__((vector_size(64)));
typedef uint32_t words __attribute__((vector_size(64)));

#include "kernels/lanes/lanes.h"

ALWAYS_INLINE floats splat(float value) {
    return _mm512_set1_ps(value);
}

ALWAYS_INLINE floats fused(floats a, floats b, floats c) {
    return _mm512_fmadd_ps(a, b, c);
}

ALWAYS_INLINE floats square_root(floats x) {
    return _mm512_sqrt_ps(x);
}

ALWAYS_INLINE floats larger(floats a, floats b) {
    return _mm512_max_ps(a, b);
}

ALWAYS_INLINE floats smaller(floats a, floats b) {
    return _mm512_min_ps(a, b);
}

ALWAYS_INLINE floats if_less(floats a, floats b, floats then, floats otherwise) {
    return _mm512_mask_blend_ps(_mm512_cmp_ps_mask(a, b, _CMP_LT_OQ), otherwise, then);
}

ALWAYS_INLINE floats if_number(floats a, floats then, floats otherwise) {
    return _mm512_mask_blend_ps(_mm512_cmp_ps_mask(a, a, _CMP_ORD_Q), otherwise, then);
}

ALWAYS_INLINE __mmask16 first_lanes(int64_t count) {
    return (__mmask16)((1U << count) - 1);
}

ALWAYS_INLINE floats exchange_lanes(floats x, int distance) {
    const words lanes = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return _mm512_permutexvar_ps((__m512i)(lanes ^ (uint32_t)distance), x);
}

ALWAYS_INLINE floats load_floats(const float *from, int64_t count) {
    return count == LANES ? _mm512_loadu_ps(from) : _mm512_maskz_loadu_ps(first_lanes(count), from);
}

ALWAYS_INLINE floats load_bytes(const uint8_t *from, int64_t count) {
    __m128i bytes = count == LANES ? _mm_loadu_si128((const __m128i *)from)
                                   : _mm_maskz_loadu_epi8(first_lanes(count), from);
    return _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(bytes));
}

ALWAYS_INLINE void store_floats(float *to, floats value, int64_t count) {
    if (count == LANES)
        _mm512_storeu_ps(to, value);
    else
        _mm512_mask_storeu_ps(to, first_lanes(count), value);
}

ALWAYS_INLINE void store_bytes(uint8_t *to, floats value, int64_t count, struct clamp clamp) {
    __m512i whole = _mm512_cvtps_epi32(smaller(larger(value, splat(clamp.low)), splat(clamp.high)));
    _mm_mask_storeu_epi8(to, first_lanes(count), _mm512_cvtepi32_epi8(whole));
}

/* What is too low to convert, or a NaN, packs to 0, so the bottom is clamped on all 64 at once. */
ALWAYS_INLINE void store_byte_batch(uint8_t *to, const floats *batch, struct clamp clamp) {
    const __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    __m512i whole[BATCH_VECTORS];
    UNROLL
    for (int v = 0; v < BATCH_VECTORS; v++)
        whole[v] = _mm512_cvtps_epi32(smaller(splat(clamp.high), batch[v]));
    __m512i bytes = _mm512_packus_epi16(_mm512_packs_epi32(whole[0], whole[1]),
                                        _mm512_packs_epi32(whole[2], whole[3]));
    bytes = _mm512_max_epu8(bytes, _mm512_set1_epi8((char)(int)clamp.low));
    _mm512_storeu_si512(to, _mm512_permutexvar_epi32(order, bytes));
}

#endif
