/* The epilogue of an AVX512-VNNI tile, in every form. It goes stage by stage over the whole tile,
 * which never leaves its registers. Part of avx512.c.
 *
 * Where a tile is taller than its patch, the rows over are computed and dropped. */
#ifndef QRT_KERNELS_GEMM_AVX512_TILE_H
#define QRT_KERNELS_GEMM_AVX512_TILE_H

#include "kernels/gemm/avx512_epilogue.h"
#include "kernels/gemm/tiles.h"

enum { ROWS_AHEAD = 12 }; /* Each row prefetches the output and residual of the row this far on. */

#define EACH_VECTOR(size)                                                                          \
    UNROLL for (int row = 0; row < (size).rows; row++)                                             \
        UNROLL for (int i = 0; i < (size).panels; i++)

/* What holds for a whole strip. */
struct finish {
    struct byte_limits limits;
    const struct channel_block *constants;
    uint64_t mask;
    int64_t output_lead, residual_lead;
    bool by_rows, residual, clamps_floats, float_output;
};

ALWAYS_INLINE struct finish finish_of(struct tile_size size, const struct gemm_patch *patch) {
    const struct gemm *gemm = patch->gemm;
    struct finish finish = {
        .constants = gemm_patch_constants(patch),
        .output_lead = ROWS_AHEAD * gemm->output_strides.pixel,
        .residual_lead = ROWS_AHEAD * gemm->residual_strides.pixel,
        .by_rows = patch->block->row_terms || patch->block->row_scales,
        .residual = gemm->residual,
        .float_output = gemm->float_output,
    };
    if (gemm->float_output) {
        finish.mask = column_mask(patch->columns - (size.panels - 1) * CHANNEL_BLOCK);
        finish.clamps_floats = gemm->clamp.low > -INFINITY || gemm->clamp.high < INFINITY;
    } else {
        finish.mask = column_mask(patch->columns);
        finish.limits = byte_limits_of(gemm->clamp);
        finish.clamps_floats =
            patch->block->row_scales || !converts_safely(finish.constants, size.panels);
    }
    return finish;
}

ALWAYS_INLINE void scale_by_rows(struct tile_size size, const struct gemm_patch *patch,
                                 vector sums[][MAX_VECTORS], __m512 t[][MAX_VECTORS]) {
    const int32_t *terms = patch->block->row_terms, *column_terms = patch->gemm->column_terms;
    const float *scales = patch->block->row_scales;
    UNROLL
    for (int row = 0; row < size.rows; row++) {
        int64_t index = patch->index + min_i64(row, patch->rows - 1);
        __m512 scale = _mm512_set1_ps(scales ? scales[index] : 1);
        UNROLL
        for (int i = 0; i < size.panels; i++) {
            __m512i sum = (__m512i)sums[row][i];
            if (terms)
                sum = _mm512_sub_epi32(
                    sum, _mm512_mullo_epi32(_mm512_set1_epi32(terms[index]),
                                            (__m512i)load_vector(column_terms + patch->column, i)));
            t[row][i] = _mm512_mul_ps(_mm512_cvtepi32_ps(sum), scale);
        }
    }
}

ALWAYS_INLINE void store_floats(struct tile_size size, const struct gemm_patch *patch,
                                const struct finish *finish, __m512 t[][MAX_VECTORS]) {
    uint8_t *const *outputs = patch->addresses.outputs + patch->index;
    int64_t column = patch->column, rows = patch->rows;
    EACH_VECTOR(size) {
        if (row > 0 && row >= rows)
            return;
        float *to = (float *)outputs[row] + column + i * CHANNEL_BLOCK;
        _mm512_mask_storeu_ps(to, i + 1 < size.panels ? UINT16_MAX : (__mmask16)finish->mask,
                              t[row][i]);
    }
}

/* Narrow rows are packed together, two or four to a vector. No store is wider than the tile, as
 * one that spans two cache lines costs two, masked or not. */
ALWAYS_INLINE void store_bytes(struct tile_size size, const struct gemm_patch *patch,
                               const struct finish *finish, __m512 t[][MAX_VECTORS]) {
    uint8_t *const *outputs = patch->addresses.outputs + patch->index;
    int64_t column = patch->column, rows = patch->rows;
    const int together = MAX_VECTORS / size.panels;
    UNROLL
    for (int first = 0; first < size.rows; first += together) {
        const int count = (int)min_i64(together, size.rows - first);
        __m512 joined[MAX_VECTORS];
        UNROLL
        for (int i = 0; i < count * size.panels; i++)
            joined[i] = t[first + i / size.panels][i % size.panels];
        __m512i bytes = round_safe_panels(joined, count * size.panels, finish->limits);
        UNROLL
        for (int i = 0; i < count; i++) {
            if (__builtin_expect(first + i > 0 && first + i >= rows, false))
                return;
            uint8_t *to = outputs[first + i] + column;
            if (i == 0)
                prefetch(to, finish->output_lead);
            if (size.panels == 1)
                _mm_mask_storeu_epi8(to, (__mmask16)finish->mask, quarter_of(bytes, i));
            else if (size.panels == 2)
                _mm256_mask_storeu_epi8(to, (__mmask32)finish->mask, half_of(bytes, i));
            else
                _mm512_mask_storeu_epi8(to, finish->mask, bytes);
        }
    }
}

ALWAYS_INLINE void finish_tile(struct tile_size size, const struct gemm_patch *patch,
                               const struct finish *finish, vector sums[][MAX_VECTORS]) {
    __m512 t[MAX_ROWS][MAX_VECTORS];
    if (__builtin_expect(finish->by_rows, false)) {
        scale_by_rows(size, patch, sums, t);
    } else {
        EACH_VECTOR(size)
        t[row][i] = _mm512_cvtepi32_ps((__m512i)sums[row][i]);
    }
    UNROLL
    for (int i = 0; i < size.panels; i++) {
        UNROLL
        for (int row = 0; row < size.rows; row++)
            t[row][i] = scale_panel(t[row][i], finish->constants + i);
    }
    const uint8_t *const *residuals = patch->addresses.residuals + patch->index;
    if (finish->residual && patch->gemm->float_residual) {
        EACH_VECTOR(size) {
            const float *from = (const float *)residuals[row] + patch->column + i * CHANNEL_BLOCK;
            prefetch((const uint8_t *)from, finish->residual_lead);
            t[row][i] += _mm512_loadu_ps(from);
        }
    } else if (finish->residual) {
        EACH_VECTOR(size) {
            const uint8_t *from = residuals[row] + patch->column;
            if (i == 0)
                prefetch(from, finish->residual_lead);
            t[row][i] =
                add_residual_panel(t[row][i], from + i * CHANNEL_BLOCK, finish->constants + i);
        }
    }
    if (__builtin_expect(finish->clamps_floats, false)) {
        EACH_VECTOR(size)
        t[row][i] = clamp_panel(t[row][i], patch->gemm->clamp);
    }
    if (finish->float_output)
        store_floats(size, patch, finish, t);
    else
        store_bytes(size, patch, finish, t);
}

#endif
