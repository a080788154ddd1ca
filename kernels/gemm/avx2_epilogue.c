#include "kernels/gemm/avx2_epilogue.h"

/* The constants of 8 columns. */
struct factors {
    __m256 scale, offset, residual_scale;
};

ALWAYS_INLINE struct factors load_factors(const struct gemm *gemm, int64_t panel_column, int half) {
    const struct channel_block *block = &gemm->constants[(uint64_t)panel_column / CHANNEL_BLOCK];
    return (struct factors){_mm256_loadu_ps(block->scale + 8 * half),
                            _mm256_loadu_ps(block->offset + 8 * half),
                            _mm256_loadu_ps(block->residual_scale + 8 * half)};
}

ALWAYS_INLINE __m256 add_residual(__m256 t, const uint8_t *residual, struct factors factors) {
    return _mm256_fmadd_ps(load_8_bytes_as_floats(residual), factors.residual_scale, t);
}

/* Whether every sum of these columns, with any residual, scales to something that fits int32. Then
 * the saturating packs and a clamp of 32 bytes do the work of four clamps of 8 floats. */
ALWAYS_INLINE bool always_converts(const struct factors factors[2]) {
    __m256 total = _mm256_setzero_ps(), sign = _mm256_set1_ps(-0.0F);
    UNROLL
    for (int half = 0; half < 2; half++) {
        __m256 size =
            _mm256_fmadd_ps(_mm256_andnot_ps(sign, factors[half].scale), _mm256_set1_ps(0x1p31F),
                            _mm256_andnot_ps(sign, factors[half].offset));
        size = _mm256_fmadd_ps(_mm256_andnot_ps(sign, factors[half].residual_scale),
                               _mm256_set1_ps(UINT8_MAX), size);
        total = _mm256_add_ps(total, size); /* Which, unlike a maximum, keeps a NaN. */
    }
    return !_mm256_movemask_ps(_mm256_cmp_ps(total, _mm256_set1_ps(0x1.8p30F), _CMP_NLT_UQ));
}

/* The usual form: to u8, in 8 or 16 columns that always convert. */
struct plain {
    int halves;
    bool residual;
    const struct factors *factors;
    __m256i low, high; /* As bytes. */
};

/* As int16. With two halves, in the order 0..3 8..11 4..7 12..15. */
ALWAYS_INLINE __m256i plain_row(struct plain plain, const struct gemm_sums *from, int64_t row) {
    __m256i whole[2];
    UNROLL
    for (int half = 0; half < plain.halves; half++) {
        __m256 t = _mm256_fmadd_ps(_mm256_cvtepi32_ps(load_256(from->sums[row] + 8 * half)),
                                   plain.factors[half].scale, plain.factors[half].offset);
        if (plain.residual)
            t = add_residual(t, from->residuals[row] + from->column + 8 * half,
                             plain.factors[half]);
        whole[half] = _mm256_cvtps_epi32(t);
    }
    return _mm256_packs_epi32(whole[0], whole[plain.halves - 1]);
}

/* Two rows fill a register with bytes. They may be the same row. */
ALWAYS_INLINE void plain_pair(struct plain plain, const struct gemm_sums *from, int64_t first,
                              int64_t second) {
    __m256i bytes =
        _mm256_packus_epi16(plain_row(plain, from, first), plain_row(plain, from, second));
    bytes = _mm256_min_epu8(_mm256_max_epu8(bytes, plain.low), plain.high);
    __m128i low = _mm256_castsi256_si128(bytes), high = _mm256_extracti128_si256(bytes, 1);
    uint8_t *outputs[] = {from->outputs[first], from->outputs[second]};
    store_first_128(outputs[0] + from->column, _mm_unpacklo_epi32(low, high), 8 * plain.halves);
    store_first_128(outputs[1] + from->column, _mm_unpackhi_epi32(low, high), 8 * plain.halves);
}

ALWAYS_INLINE void finish_plain(struct plain plain, int halves, bool residual,
                                struct gemm_sums from) {
    plain.halves = halves;
    plain.residual = residual;
    int64_t row = 0;
    for (; row + 4 <= from.rows; row += 4) {
        plain_pair(plain, &from, row, row + 1);
        plain_pair(plain, &from, row + 2, row + 3);
    }
    for (; row < from.rows; row += 2)
        plain_pair(plain, &from, row, min_i64(row + 1, from.rows - 1));
}

/* Every other form, for one half of the panel. */
static __attribute__((noinline)) void finish_half(const struct gemm *gemm,
                                                  const struct gemm_sums *all, int half) {
    struct gemm_sums from = *all;
    struct factors factors = load_factors(gemm, from.column, half);
    struct clamp clamp = gemm->clamp;
    bool residual = gemm->residual, floats = gemm->float_output;
    int64_t column = from.column + 8 * half, count = min_i64(from.columns - 8 * half, 8);
    __m256i column_terms =
        from.row_terms ? load_256(gemm->column_terms + column) : _mm256_setzero_si256();
    struct byte_clamp byte_clamp = byte_clamp_of(floats ? (struct clamp){0} : clamp);
    for (int64_t row = 0; row < from.rows; row++) {
        __m256i sums = load_256(from.sums[row] + 8 * half);
        if (from.row_terms)
            sums = _mm256_sub_epi32(
                sums, _mm256_mullo_epi32(_mm256_set1_epi32(from.row_terms[row]), column_terms));
        __m256 t = _mm256_cvtepi32_ps(sums);
        if (from.row_scales)
            t = _mm256_mul_ps(t, _mm256_set1_ps(from.row_scales[row]));
        t = _mm256_fmadd_ps(t, factors.scale, factors.offset);
        if (gemm->float_residual)
            t = _mm256_add_ps(t, _mm256_loadu_ps((const float *)from.residuals[row] + column));
        else if (residual)
            t = add_residual(t, from.residuals[row] + column, factors);
        if (floats)
            store_first_floats((float *)from.outputs[row] + column, clamp_floats(t, clamp), count);
        else
            store_first_128(from.outputs[row] + column, round_to_16_bytes(t, t, byte_clamp), count);
    }
}

/* A whole panel to f32, with no residual: each row is one cache line. */
ALWAYS_INLINE void finish_floats(const struct factors factors[2], struct clamp clamp,
                                 struct gemm_sums from) {
    for (int64_t row = 0; row < from.rows; row++) {
        float *output = (float *)from.outputs[row] + from.column;
        UNROLL
        for (int half = 0; half < 2; half++) {
            __m256 t = _mm256_fmadd_ps(_mm256_cvtepi32_ps(load_256(from.sums[row] + 8 * half)),
                                       factors[half].scale, factors[half].offset);
            _mm256_storeu_ps(output + 8 * half, clamp_floats(t, clamp));
        }
    }
}

void qrt_gemm_finish_avx2(const struct gemm *gemm, const struct gemm_sums *sums) {
    const struct factors factors[2] = {load_factors(gemm, sums->column, 0),
                                       load_factors(gemm, sums->column, 1)};
    const bool by_row = sums->row_terms || sums->row_scales;
    if (gemm->float_output && !gemm->residual && !by_row && sums->columns == CHANNEL_BLOCK) {
        finish_floats(factors, gemm->clamp, *sums);
        return;
    }
    if (gemm->float_output || by_row || sums->columns % 8 != 0 || !always_converts(factors)) {
        for (int half = 0; 8 * half < sums->columns; half++)
            finish_half(gemm, sums, half);
        return;
    }
    struct plain plain = {
        .factors = factors,
        .low = _mm256_set1_epi8((char)(int)gemm->clamp.low),
        .high = _mm256_set1_epi8((char)(int)gemm->clamp.high),
    };
    if (sums->columns == 8 && gemm->residual)
        finish_plain(plain, 1, true, *sums);
    else if (sums->columns == 8)
        finish_plain(plain, 1, false, *sums);
    else if (gemm->residual)
        finish_plain(plain, 2, true, *sums);
    else
        finish_plain(plain, 2, false, *sums);
}
