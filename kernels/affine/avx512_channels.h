#ifndef QRT_KERNELS_AFFINE_AVX512_CHANNELS_H
#define QRT_KERNELS_AFFINE_AVX512_CHANNELS_H

#include "kernels/vector/avx512.h"

#include "kernels/affine/channels.h"

ALWAYS_INLINE void sort_into_quarters(floats batch[BATCH_VECTORS]) {
    const floats low[] = {_mm512_shuffle_f32x4(batch[0], batch[1], 0x44),
                          _mm512_shuffle_f32x4(batch[2], batch[3], 0x44)};
    const floats high[] = {_mm512_shuffle_f32x4(batch[0], batch[1], 0xEE),
                           _mm512_shuffle_f32x4(batch[2], batch[3], 0xEE)};
    batch[0] = _mm512_shuffle_f32x4(low[0], low[1], 0x88);
    batch[1] = _mm512_shuffle_f32x4(low[0], low[1], 0xDD);
    batch[2] = _mm512_shuffle_f32x4(high[0], high[1], 0x88);
    batch[3] = _mm512_shuffle_f32x4(high[0], high[1], 0xDD);
}

/* A shuffle by which each int32 takes one byte, and zeros above it. */
ALWAYS_INLINE __m512i quarter_places(int v) {
    return (__m512i)((int_vector)_mm512_set4_epi32(3, 2, 1, 0) + (4 * v - 256));
}

ALWAYS_INLINE floats widen_quarter(byte_vector bytes, int v) {
    return _mm512_cvtepi32_ps(_mm512_shuffle_epi8((__m512i)bytes, quarter_places(v)));
}

ALWAYS_INLINE floats widen_quarter_onto(byte_vector bytes, int v) {
    return (floats)_mm512_mask_shuffle_epi8((__m512i)splat(0x1p23F), 0x1111111111111111U,
                                            (__m512i)bytes, quarter_places(v));
}

ALWAYS_INLINE byte_vector pack_quarters(word_vector first_two, word_vector last_two) {
    return (byte_vector)_mm512_packus_epi16((__m512i)first_two, (__m512i)last_two);
}

#endif
