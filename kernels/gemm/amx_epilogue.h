/* The epilogue of the AMX gemm, in pieces small enough to go between two tile products: two slots
 * by a strip, which fill a register with bytes. */
#ifndef QRT_KERNELS_GEMM_AMX_EPILOGUE_H
#define QRT_KERNELS_GEMM_AMX_EPILOGUE_H

#include "kernels/gemm/amx_layout.h"
#include "kernels/gemm/avx512_epilogue.h"

/* What holds for a whole block. */
struct epilogue {
    const struct channel_block *constants;
    const int32_t *column_terms, *row_terms;
    const float *row_scales;
    struct clamp clamp;
    bool float_output, float_residual, residual, clamps;
};

static inline struct epilogue epilogue_of(const struct gemm *gemm, const struct gemm_block *block) {
    return (struct epilogue){
        .constants = gemm->constants,
        .column_terms = gemm->column_terms,
        .row_terms = block->row_terms,
        .row_scales = block->row_scales,
        .clamp = gemm->clamp,
        .float_output = gemm->float_output,
        .float_residual = gemm->float_residual,
        .residual = gemm->residual,
        .clamps = gemm->clamp.low > -INFINITY || gemm->clamp.high < INFINITY,
    };
}

static inline enum epilogue_form form_of(const struct gemm *gemm, const struct gemm_block *block) {
    if (!gemm_is_plain(gemm, block) || gemm->clamp.low > 0 || gemm->clamp.high < UINT8_MAX)
        return FORM_ANY;
    for (int64_t column = 0; column < block->columns; column += CHANNEL_BLOCK)
        if (!converts_safely(gemm->constants + (block->first_column + column) / CHANNEL_BLOCK, 1))
            return FORM_ANY;
    return gemm->residual ? FORM_RESIDUAL : FORM_BYTES;
}

/* The constants of a strip. They stay in registers, as the products need none. */
struct strip_factors {
    __m512i initial[2], terms[2];
    __m512 scale[2], offset[2], residual_scale[2];
    __mmask32 mask;
    bool whole;
};

ALWAYS_INLINE struct strip_factors load_strip_factors(const struct epilogue *epilogue,
                                                      int64_t column, int64_t columns,
                                                      enum epilogue_form form) {
    struct strip_factors factors = {.mask = (__mmask32)column_mask(columns),
                                    .whole = columns == STRIP_COLUMNS};
    UNROLL
    for (int i = 0; i < 2; i++) {
        uint64_t panel = (uint64_t)column / CHANNEL_BLOCK + (i == 1 && columns > CHANNEL_BLOCK);
        const struct channel_block *constants = epilogue->constants + panel;
        factors.initial[i] = _mm512_loadu_si512(constants->initial);
        factors.scale[i] = _mm512_loadu_ps(constants->scale);
        factors.offset[i] = _mm512_loadu_ps(constants->offset);
        factors.residual_scale[i] = _mm512_loadu_ps(constants->residual_scale);
        if (form == FORM_ANY && epilogue->row_terms)
            factors.terms[i] = _mm512_loadu_si512(epilogue->column_terms + panel * CHANNEL_BLOCK);
    }
    return factors;
}

ALWAYS_INLINE void *slot_address(uintptr_t row, int64_t offset) {
    return (void *)(row + (uintptr_t)offset); // NOLINT(performance-no-int-to-ptr)
}

ALWAYS_INLINE void scale_piece(const struct epilogue *epilogue, const struct strip_factors *factors,
                               struct piece piece, const int32_t *stored, __m512 t[4],
                               enum epilogue_form form) {
    const int32_t *rows = piece.pair->rows + piece.slot;
    __m512i sums[4];
    UNROLL
    for (int i = 0; i < 4; i++)
        sums[i] = _mm512_add_epi32(factors->initial[i % 2],
                                   _mm512_load_si512(stored + i * CHANNEL_BLOCK));
    if (form == FORM_ANY && epilogue->row_terms) {
        UNROLL
        for (int i = 0; i < 4; i++) {
            __m512i term = _mm512_set1_epi32(epilogue->row_terms[rows[i / 2]]);
            sums[i] = _mm512_sub_epi32(sums[i], _mm512_mullo_epi32(term, factors->terms[i % 2]));
        }
    }
    UNROLL
    for (int i = 0; i < 4; i++)
        t[i] = _mm512_cvtepi32_ps(sums[i]);
    if (form == FORM_ANY && epilogue->row_scales) {
        UNROLL
        for (int i = 0; i < 4; i++)
            t[i] = _mm512_mul_ps(t[i], _mm512_set1_ps(epilogue->row_scales[rows[i / 2]]));
    }
    UNROLL
    for (int i = 0; i < 4; i++)
        t[i] = _mm512_fmadd_ps(t[i], factors->scale[i % 2], factors->offset[i % 2]);
}

ALWAYS_INLINE __mmask16 panel_mask(const struct strip_factors *factors, int panel) {
    return (__mmask16)(factors->mask >> panel * CHANNEL_BLOCK);
}

ALWAYS_INLINE void add_residuals(const struct strip_factors *factors, struct piece piece,
                                 bool floats, __m512 t[4]) {
    const uintptr_t *rows = piece.pair->residuals + piece.slot;
    UNROLL
    for (int i = 0; i < 4; i++) {
        int64_t column = piece.column + i % 2 * CHANNEL_BLOCK;
        if (floats)
            t[i] += _mm512_maskz_loadu_ps(panel_mask(factors, i % 2),
                                          slot_address(rows[i / 2], 4 * column));
        else
            t[i] = _mm512_fmadd_ps(load_16_bytes_as_floats(slot_address(rows[i / 2], column)),
                                   factors->residual_scale[i % 2], t[i]);
    }
}

ALWAYS_INLINE void store_floats(const struct epilogue *epilogue,
                                const struct strip_factors *factors, struct piece piece,
                                __m512 t[4]) {
    const uintptr_t rows[2] = {piece.pair->outputs[piece.slot],
                               piece.pair->outputs[piece.slot + 1]};
    if (epilogue->clamps) {
        UNROLL
        for (int i = 0; i < 4; i++)
            t[i] = clamp_panel(t[i], epilogue->clamp);
    }
    UNROLL
    for (int i = 0; i < 4; i++)
        _mm512_mask_storeu_ps(slot_address(rows[i / 2], 4 * (piece.column + i % 2 * CHANNEL_BLOCK)),
                              panel_mask(factors, i % 2), t[i]);
}

ALWAYS_INLINE void store_bytes(const struct strip_factors *factors, struct piece piece,
                               __m512i bytes) {
    void *first = slot_address(piece.pair->outputs[piece.slot], piece.column);
    void *second = slot_address(piece.pair->outputs[piece.slot + 1], piece.column);
    if (__builtin_expect(factors->whole, true)) {
        store_256(first, half_of(bytes, 0));
        store_256(second, half_of(bytes, 1));
    } else {
        _mm256_mask_storeu_epi8(first, factors->mask, half_of(bytes, 0));
        _mm256_mask_storeu_epi8(second, factors->mask, half_of(bytes, 1));
    }
}

/* `stored` are the piece's sums, without `initial`. */
ALWAYS_INLINE void finish_piece(const struct epilogue *epilogue,
                                const struct strip_factors *factors, struct piece piece,
                                const int32_t *stored, enum epilogue_form form) {
    __m512 t[4];
    scale_piece(epilogue, factors, piece, stored, t, form);
    if (form != FORM_ANY) {
        if (form == FORM_RESIDUAL)
            add_residuals(factors, piece, false, t);
        __m512i whole[4];
        UNROLL
        for (int i = 0; i < 4; i++)
            whole[i] = _mm512_cvtps_epi32(t[i]);
        store_bytes(factors, piece, pack_panels(whole, 4));
        return;
    }
    if (epilogue->float_residual)
        add_residuals(factors, piece, true, t);
    else if (epilogue->residual)
        add_residuals(factors, piece, false, t);
    if (epilogue->float_output)
        store_floats(epilogue, factors, piece, t);
    else
        store_bytes(factors, piece, round_panels(t, 4, panel_clamp_of(epilogue->clamp)));
}

#endif
