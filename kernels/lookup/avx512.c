/* Without VBMI there is no byte permute, so the table is read as 128 pairs of entries in four
 * registers: bits 1 to 6 of a byte index vpermi2w, bit 7 picks the half of the table, and bit 0 the
 * entry of the pair. */
#include "kernels/lookup/wide.h"

/* The pair for the high byte of each word. */
ALWAYS_INLINE __m512i look_up_pairs(const __m512i *table, __m512i x) {
    __m512i index = _mm512_srli_epi16(x, 9);
    return _mm512_mask_blend_epi16(_mm512_movepi16_mask(x),
                                   _mm512_permutex2var_epi16(table[0], index, table[1]),
                                   _mm512_permutex2var_epi16(table[2], index, table[3]));
}

ALWAYS_INLINE __m512i look_up_64(const __m512i *table, __m512i x) {
    const __mmask64 high_bytes = 0xAAAAAAAAAAAAAAAAU;
    __m512i low = look_up_pairs(table, _mm512_slli_epi16(x, 8));
    __m512i high = look_up_pairs(table, x);
    __m512i firsts = _mm512_mask_blend_epi8(high_bytes, low, _mm512_slli_epi16(high, 8));
    __m512i seconds = _mm512_mask_blend_epi8(high_bytes, _mm512_srli_epi16(low, 8), high);
    return _mm512_mask_blend_epi8(_mm512_movepi8_mask(_mm512_slli_epi16(x, 7)), firsts, seconds);
}

const struct lookup_kernels qrt_lookup_avx512 = {.run = look_up};
