/* All the instructions that amx.c needs beyond plain C. bench/model/tile_fill.c puts counters in
 * their place.
 *
 *                        weights                tmm6  tmm7
 *                                              +-----+-----+
 *     A tile is 16 rows  inputs         tmm4   |tmm0 |tmm1 |    A step loads four tiles
 *     of 64 bytes.                             +-----+-----+    for four products.
 *                                       tmm5   |tmm2 |tmm3 |
 *                                              +-----+-----+ */
#ifndef QRT_KERNELS_GEMM_AMX_UNIT_H
#define QRT_KERNELS_GEMM_AMX_UNIT_H

#include "kernels/gemm/amx_layout.h"
#include "kernels/gemm/avx512_epilogue.h"

/* gcc 12's tile loads do not declare the memory that they read, so barriers go with them. */
#define TILE_ZERO(tile) _tile_zero(tile)
#define TILE_LOAD(tile, from, stride) _tile_loadd(tile, from, stride)
#define TILE_STREAM(tile, from, stride) _tile_stream_loadd(tile, from, stride)
#define TILE_PRODUCT(sums, inputs, weights) _tile_dpbusd(sums, inputs, weights)
#define TILE_STORE(tile, to, stride) _tile_stored(tile, to, stride)

ALWAYS_INLINE void configure_tiles(int64_t step_quads) {
    _Alignas(CACHE_LINE) struct {
        uint8_t palette, start_row, reserved[14];
        uint16_t row_bytes[16];
        uint8_t rows[16];
    } configuration = {.palette = 1};
    for (int tile = 0; tile < 8; tile++) {
        bool inputs = tile / 2 == 2, weights = tile / 2 == 3;
        configuration.row_bytes[tile] = (uint16_t)(inputs ? 4 * step_quads : TILE_BYTES);
        configuration.rows[tile] = (uint8_t)(weights ? step_quads : TILE_ROWS);
    }
    __asm__ volatile("ldtilecfg %0" : : "m"(configuration) : "memory");
}

ALWAYS_INLINE void release_tiles(void) {
    _tile_release();
}

ALWAYS_INLINE void run_on_vectors(const struct gemm *gemm, const struct gemm_block *block,
                                  void *scratch) {
    qrt_gemm_avx512.run(gemm, block, scratch);
}

/* May read and write up to 63 bytes more. */
ALWAYS_INLINE void copy_loosely(uint8_t *to, const uint8_t *from, int64_t bytes) {
    int64_t done = 0;
    for (; bytes - done > 32; done += 64)
        _mm512_storeu_si512(to + done, _mm512_loadu_si512(from + done));
    if (done < bytes)
        store_256(to + done, load_256(from + done));
}

/* Moves 64 bytes up by `quads`, and fills the gap with zeros. */
ALWAYS_INLINE void shift_quads_up(uint8_t *line, int64_t quads) {
    __mmask16 kept = (__mmask16)(0xFFFFU << quads);
    _mm512_storeu_si512(line, _mm512_maskz_expand_epi32(kept, _mm512_loadu_si512(line)));
}

/* The constants of a strip. They stay in registers, as the products need none. */
struct strip_factors {
    __m512i initial[2];
    __m512 scale[2], offset[2], residual_scale[2];
    struct panel_clamp clamp;
    __mmask32 mask;
    bool plain, residual;
};

ALWAYS_INLINE struct strip_factors load_strip_factors(const struct gemm_patch *patch) {
    struct strip_factors factors = {
        .clamp = panel_clamp_of(patch->gemm->float_output ? (struct clamp){0} : patch->gemm->clamp),
        .mask = (__mmask32)column_mask(patch->columns),
        .plain = gemm_is_plain(patch->gemm, patch->block),
        .residual = patch->gemm->residual,
    };
    UNROLL
    for (int i = 0; i < 2; i++) {
        const struct channel_block *constants =
            gemm_patch_constants(patch) + (i == 1 && patch->columns > CHANNEL_BLOCK);
        factors.initial[i] = _mm512_loadu_si512(constants->initial);
        factors.scale[i] = _mm512_loadu_ps(constants->scale);
        factors.offset[i] = _mm512_loadu_ps(constants->offset);
        factors.residual_scale[i] = _mm512_loadu_ps(constants->residual_scale);
    }
    return factors;
}

/* Two rows of a strip fill a register with bytes. They may be the same row. */
ALWAYS_INLINE void finish_two_rows(const struct gemm_patch *patch,
                                   const struct strip_factors *factors, const int64_t index[2],
                                   const int32_t *const sums[2]) {
    __m512 t[4];
    UNROLL
    for (int i = 0; i < 4; i++) {
        __m512i sum = _mm512_add_epi32(factors->initial[i % 2],
                                       _mm512_load_si512(sums[i / 2] + i % 2 * CHANNEL_BLOCK));
        t[i] =
            _mm512_fmadd_ps(_mm512_cvtepi32_ps(sum), factors->scale[i % 2], factors->offset[i % 2]);
    }
    if (factors->residual) {
        UNROLL
        for (int i = 0; i < 4; i++) {
            const uint8_t *from = patch->addresses.residuals[index[i / 2]] + patch->column;
            t[i] = _mm512_fmadd_ps(load_16_bytes_as_floats(from + i % 2 * CHANNEL_BLOCK),
                                   factors->residual_scale[i % 2], t[i]);
        }
    }
    __m512i bytes = round_panels(t, 4, factors->clamp);
    uint8_t *first = patch->addresses.outputs[index[0]] + patch->column;
    uint8_t *second = patch->addresses.outputs[index[1]] + patch->column;
    _mm256_mask_storeu_epi8(first, factors->mask, _mm512_castsi512_si256(bytes));
    _mm256_mask_storeu_epi8(second, factors->mask, _mm512_extracti64x4_epi64(bytes, 1));
}

/* The epilogue of the next `count` rows, or of all that are left. `count` is even. */
ALWAYS_INLINE void finish_rows(struct backlog *backlog, const struct strip_factors *factors,
                               int64_t count) {
    const struct gemm_patch *patch = &backlog->patch;
    int64_t row = patch->index + backlog->done;
    backlog->done = min_i64(backlog->done + count, patch->rows);
    for (int64_t end = patch->index + backlog->done; row < end; row += 2) {
        const int64_t index[2] = {row, min_i64(row + 1, end - 1)};
        const int32_t *const sums[2] = {backlog->sums[backlog->slots[index[0]]],
                                        backlog->sums[backlog->slots[index[1]]]};
        finish_two_rows(patch, factors, index, sums);
    }
}

/* The same for a block that is not plain. A call would cost the factors their registers. */
ALWAYS_INLINE void finish_any_rows(struct backlog *backlog, int64_t count) {
    const struct gemm_patch patch = backlog->patch;
    const struct channel_block *constants = gemm_patch_constants(&patch);
    for (int64_t end = min_i64(backlog->done + count, patch.rows); backlog->done < end;
         backlog->done++) {
        const int32_t *stored = backlog->sums[backlog->slots[patch.index + backlog->done]];
        __m512i sums[2];
        for (int i = 0; i * CHANNEL_BLOCK < patch.columns; i++)
            sums[i] = _mm512_add_epi32(_mm512_loadu_si512(constants[i].initial),
                                       _mm512_load_si512(stored + i * CHANNEL_BLOCK));
        qrt_gemm_finish_row_avx512(&patch, backlog->done, sums);
    }
}

#endif
