/* Seven bits of a byte index vpermi2b, and the eighth picks the half of the table. */
#include "kernels/lookup/wide.h"

ALWAYS_INLINE __m512i look_up_64(const __m512i *table, __m512i x) {
    return _mm512_mask_blend_epi8(_mm512_movepi8_mask(x),
                                  _mm512_permutex2var_epi8(table[0], x, table[1]),
                                  _mm512_permutex2var_epi8(table[2], x, table[3]));
}

const struct lookup_kernels qrt_lookup_vbmi = {.run = look_up};
