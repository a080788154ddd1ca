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

/* To u8, two rows at a time. `columns` is 8 or 16. */
ALWAYS_INLINE void finish_plain(const struct gemm *gemm, struct gemm_sums from, int columns,
                                bool residual) {
    struct byte_clamp clamp = byte_clamp_of(gemm->clamp);
    struct factors factors[2] = {load_factors(gemm, from.column, 0),
                                 load_factors(gemm, from.column, 1)};
    for (int64_t row = 0; row < from.rows; row += 2) {
        __m256 t[4];
        UNROLL
        for (int i = 0; i < columns / 4; i++) {
            int half = i % (columns / 8);
            int64_t source = row + i / (columns / 8);
            t[i] = _mm256_fmadd_ps(_mm256_cvtepi32_ps(load_256(from.sums[source] + 8 * half)),
                                   factors[half].scale, factors[half].offset);
            if (residual)
                t[i] = add_residual(t[i], from.residuals[source] + from.column + 8 * half,
                                    factors[half]);
        }
        uint8_t *first = from.outputs[row] + from.column;
        uint8_t *second = from.outputs[row + 1] + from.column;
        if (columns == 8) {
            __m128i bytes = round_to_16_bytes(t[0], t[1], clamp);
            store_first_128(first, bytes, 8);
            store_first_128(second, _mm_unpackhi_epi64(bytes, bytes), 8);
        } else {
            __m256i bytes = round_to_32_bytes(t, clamp);
            store_128(first, _mm256_castsi256_si128(bytes));
            store_128(second, _mm256_extracti128_si256(bytes, 1));
        }
    }
}

/* Every other form, for one half of the panel. */
static void finish_half(const struct gemm *gemm, struct gemm_sums from, int half) {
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
        if (residual)
            t = add_residual(t, from.residuals[row] + column, factors);
        if (floats)
            store_first_floats((float *)from.outputs[row] + column, clamp_floats(t, clamp), count);
        else
            store_first_128(from.outputs[row] + column, round_to_16_bytes(t, t, byte_clamp), count);
    }
}

void qrt_gemm_finish_avx2(const struct gemm *gemm, const struct gemm_sums *sums) {
    if (gemm->float_output || sums->row_terms || sums->row_scales || sums->columns % 8 != 0) {
        for (int half = 0; 8 * half < sums->columns; half++)
            finish_half(gemm, *sums, half);
    } else if (sums->columns == CHANNEL_BLOCK) {
        if (gemm->residual)
            finish_plain(gemm, *sums, CHANNEL_BLOCK, true);
        else
            finish_plain(gemm, *sums, CHANNEL_BLOCK, false);
    } else {
        if (gemm->residual)
            finish_plain(gemm, *sums, 8, true);
        else
            finish_plain(gemm, *sums, 8, false);
    }
}
