/* The lookup kernel on AVX-512, with the table in four registers. */
#ifndef QRT_KERNELS_LOOKUP_WIDE_H
#define QRT_KERNELS_LOOKUP_WIDE_H

#include "kernels/lookup/lookup.h"

#include <immintrin.h>

enum { PIECE = 16, PIECES = 4 };

ALWAYS_INLINE __m512i look_up_64(const __m512i *table, __m512i x); /* The includer's. */

/* A strip up to 16 bytes wide fills each vector from four rows. Past the last row it takes that row
 * again, and every load comes before the stores. */
ALWAYS_INLINE void look_up_strip(struct lookup_block b, const __m512i *table, int64_t x) {
    const __mmask16 mask = (__mmask16)_bzhi_u32(UINT32_MAX, (unsigned)(b.width - x));
    for (int64_t y = 0; y < b.rows; y += PIECES) {
        __m128i parts[PIECES];
        UNROLL
        for (int i = 0; i < PIECES; i++)
            parts[i] = _mm_maskz_loadu_epi8(
                mask, b.input + min_i64(y + i, b.rows - 1) * b.input_stride + x);
        __m512i found = look_up_64(
            table, _mm512_inserti64x4(_mm512_castsi256_si512(_mm256_set_m128i(parts[1], parts[0])),
                                      _mm256_set_m128i(parts[3], parts[2]), 1));
        parts[0] = _mm512_castsi512_si128(found);
        parts[1] = _mm512_extracti32x4_epi32(found, 1);
        parts[2] = _mm512_extracti32x4_epi32(found, 2);
        parts[3] = _mm512_extracti32x4_epi32(found, 3);
        UNROLL
        for (int i = 0; i < PIECES; i++)
            _mm_mask_storeu_epi8(b.output + min_i64(y + i, b.rows - 1) * b.output_stride + x, mask,
                                 parts[i]);
    }
}

static void look_up(const struct lookup_block *block) {
    const struct lookup_block b = *block;
    __m512i table[4];
    UNROLL
    for (int i = 0; i < 4; i++)
        table[i] = _mm512_loadu_si512(b.table + 64 * i);

    /* Up to two strips cost less than a vector for each row. */
    const int64_t whole = b.width & -64;
    const int64_t rest = b.width - whole;
    const bool in_strips = rest <= 2 * PIECE && b.rows > 1;
    const __mmask64 mask = in_strips ? 0 : _bzhi_u64(UINT64_MAX, (unsigned)rest);
    for (int64_t y = 0; y < b.rows; y++) {
        const uint8_t *input = b.input + y * b.input_stride;
        uint8_t *output = b.output + y * b.output_stride;
        for (int64_t x = 0; x < whole; x += 64)
            _mm512_storeu_si512(output + x, look_up_64(table, _mm512_loadu_si512(input + x)));
        if (mask)
            _mm512_mask_storeu_epi8(
                output + whole, mask,
                look_up_64(table, _mm512_maskz_loadu_epi8(mask, input + whole)));
    }
    for (int64_t x = whole; in_strips && x < b.width; x += PIECE)
        look_up_strip(b, table, x);
}

#endif
