/* From int32 sums to outputs, for AVX512-VNNI and AMX. */
#ifndef QRT_KERNELS_GEMM_AVX512_EPILOGUE_H
#define QRT_KERNELS_GEMM_AVX512_EPILOGUE_H

#include "kernels/avx2.h"
#include "kernels/gemm/rows.h"

/* The first `count` lanes, 1..64. */
ALWAYS_INLINE uint64_t column_mask(int64_t count) {
    return UINT64_MAX >> (64 - count);
}

ALWAYS_INLINE __m512 scale_panel(__m512 sums, const struct channel_block *constants) {
    return _mm512_fmadd_ps(sums, _mm512_loadu_ps(constants->scale),
                           _mm512_loadu_ps(constants->offset));
}

ALWAYS_INLINE __m512 load_16_bytes_as_floats(const uint8_t *from) {
    return _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(load_128(from)));
}

ALWAYS_INLINE __m512 add_residual_panel(__m512 t, const uint8_t *residual,
                                        const struct channel_block *constants) {
    return _mm512_fmadd_ps(load_16_bytes_as_floats(residual),
                           _mm512_loadu_ps(constants->residual_scale), t);
}

/* clamp_float, on 16 lanes. */
ALWAYS_INLINE __m512 clamp_panel(__m512 t, struct clamp clamp) {
    return _mm512_min_ps(_mm512_set1_ps(clamp.high), _mm512_max_ps(_mm512_set1_ps(clamp.low), t));
}

/* As struct byte_clamp: the top is clamped as a float, and the bottom on 64 bytes at once. */
struct panel_clamp {
    __m512 high;
    __m512i low;
};

ALWAYS_INLINE struct panel_clamp panel_clamp_of(struct clamp clamp) {
    return (struct panel_clamp){_mm512_set1_ps(clamp.high), _mm512_set1_epi8((char)(int)clamp.low)};
}

/* The first `count` of `whole`, saturated to bytes and in order, and then any others. */
ALWAYS_INLINE __m512i pack_panels(const __m512i *whole, int count) {
    __m512i first = _mm512_packs_epi32(whole[0], whole[count > 1]);
    __m512i second = count > 2 ? _mm512_packs_epi32(whole[2], whole[count - 1]) : first;
    __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    return _mm512_permutexvar_epi32(order, _mm512_packus_epi16(first, second));
}

/* round_to_u8, on the first `count` of `t`. */
ALWAYS_INLINE __m512i round_panels(const __m512 *t, int count, struct panel_clamp clamp) {
    __m512i whole[4];
    UNROLL
    for (int i = 0; i < count; i++)
        whole[i] = _mm512_cvtps_epi32(_mm512_min_ps(clamp.high, t[i]));
    return _mm512_max_epu8(pack_panels(whole, count), clamp.low);
}

/* Whether every t fits in int32, whatever the sums and residuals. */
ALWAYS_INLINE bool converts_safely(const struct channel_block *constants, int panels) {
    __mmask16 large = 0;
    UNROLL
    for (int i = 0; i < panels; i++) {
        __m512 most = _mm512_abs_ps(_mm512_loadu_ps(constants[i].offset));
        most = _mm512_fmadd_ps(_mm512_abs_ps(_mm512_loadu_ps(constants[i].scale)),
                               _mm512_set1_ps(0x1p31F), most);
        most = _mm512_fmadd_ps(_mm512_abs_ps(_mm512_loadu_ps(constants[i].residual_scale)),
                               _mm512_set1_ps(UINT8_MAX), most);
        large |= _mm512_cmp_ps_mask(most, _mm512_set1_ps(0x1p30F), _CMP_NLT_UQ);
    }
    return !large;
}

struct byte_limits {
    __m512i low, high;
};

ALWAYS_INLINE struct byte_limits byte_limits_of(struct clamp clamp) {
    return (struct byte_limits){_mm512_set1_epi8((char)(int)clamp.low),
                                _mm512_set1_epi8((char)(int)clamp.high)};
}

/* As round_panels, in fewer instructions, for a `t` that converts safely or has been clamped. */
ALWAYS_INLINE __m512i round_safe_panels(const __m512 *t, int count, struct byte_limits limits) {
    __m512i whole[4];
    UNROLL
    for (int i = 0; i < count; i++)
        whole[i] = _mm512_cvtps_epi32(t[i]);
    return _mm512_min_epu8(_mm512_max_epu8(pack_panels(whole, count), limits.low), limits.high);
}

ALWAYS_INLINE __m256i half_of(__m512i bytes, int index) {
    return index == 0 ? _mm512_castsi512_si256(bytes) : _mm512_extracti64x4_epi64(bytes, 1);
}

ALWAYS_INLINE __m128i quarter_of(__m512i bytes, int index) {
    return index == 0   ? _mm512_castsi512_si128(bytes)
           : index == 1 ? _mm512_extracti32x4_epi32(bytes, 1)
           : index == 2 ? _mm512_extracti32x4_epi32(bytes, 2)
                        : _mm512_extracti32x4_epi32(bytes, 3);
}

#endif
