#include "kernels/copy/body.h"

#include <immintrin.h>

ALWAYS_INLINE bytes zip_low(bytes a, bytes b, int size) {
    return (bytes)(size == 1 ? _mm_unpacklo_epi8((__m128i)a, (__m128i)b)
                             : _mm_unpacklo_epi32((__m128i)a, (__m128i)b));
}

ALWAYS_INLINE bytes zip_high(bytes a, bytes b, int size) {
    return (bytes)(size == 1 ? _mm_unpackhi_epi8((__m128i)a, (__m128i)b)
                             : _mm_unpackhi_epi32((__m128i)a, (__m128i)b));
}

ALWAYS_INLINE bytes pick(bytes from, bytes places) {
    return (bytes)_mm_shuffle_epi8((__m128i)from, (__m128i)places);
}

const struct copy_kernels qrt_copy_avx2 = {.run = run_copy};
