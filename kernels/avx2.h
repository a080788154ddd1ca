/* What the AVX2 files of every family share. */
#ifndef QRT_KERNELS_AVX2_H
#define QRT_KERNELS_AVX2_H

#include "kernels/requantize.h"

#include <immintrin.h>
#include <string.h>

ALWAYS_INLINE __m128i load_128(const void *from) {
    return _mm_loadu_si128((const __m128i *)from);
}

ALWAYS_INLINE __m256i load_256(const void *from) {
    return _mm256_loadu_si256((const __m256i *)from);
}

ALWAYS_INLINE void store_128(void *to, __m128i value) {
    _mm_storeu_si128((__m128i *)to, value);
}

ALWAYS_INLINE void store_256(void *to, __m256i value) {
    _mm256_storeu_si256((__m256i *)to, value);
}

/* The address may lie outside any object. */
ALWAYS_INLINE void prefetch(const void *base, int64_t offset) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): a pointer may not be moved out of its object.
    __builtin_prefetch((const void *)((uintptr_t)base + (uintptr_t)offset));
}

/* Computes `value` here. Left free, compilers regroup long chains of operations, and spill.
 */
ALWAYS_INLINE __m256i in_order(__m256i value) {
    __asm__ volatile("" : "+x"(value));
    return value;
}

/* Four bytes, in every lane. */
ALWAYS_INLINE __m256i broadcast_32(const void *from) {
    int32_t value;
    memcpy(&value, from, sizeof value);
    return _mm256_set1_epi32(value);
}

ALWAYS_INLINE __m256 load_8_bytes_as_floats(const uint8_t *from) {
    return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)from)));
}

/* Stores the first `count` bytes, 0..16, and no others. */
ALWAYS_INLINE void store_first_128(void *to, __m128i value, int64_t count) {
    uint8_t *next = to;
    if (count >= 16) {
        store_128(next, value);
        return;
    }
    if (count & 8) {
        _mm_storel_epi64((__m128i *)next, value);
        value = _mm_unpackhi_epi64(value, value);
        next += 8;
    }
    if (!(count & 7))
        return;
    uint64_t rest = (uint64_t)_mm_cvtsi128_si64(value);
    UNROLL
    for (int size = 4; size > 0; size /= 2) {
        if (count & size) {
            memcpy(next, &rest, (size_t)size);
            rest >>= 8 * size;
            next += size;
        }
    }
}

/* Stores the first `count` bytes, 0..32, and no others. */
ALWAYS_INLINE void store_first_256(void *to, __m256i value, int64_t count) {
    if (count >= 32) {
        store_256(to, value);
    } else if (count > 16) {
        store_128(to, _mm256_castsi256_si128(value));
        store_first_128((uint8_t *)to + 16, _mm256_extracti128_si256(value, 1), count - 16);
    } else {
        store_first_128(to, _mm256_castsi256_si128(value), count);
    }
}

/* Stores the first `count` floats, 0..8, and no others. */
ALWAYS_INLINE void store_first_floats(float *to, __m256 value, int64_t count) {
    store_first_256(to, _mm256_castps_si256(value), count * (int64_t)sizeof *to);
}

/* clamp_float, on 8 lanes. */
ALWAYS_INLINE __m256 clamp_floats(__m256 t, struct clamp clamp) {
    return _mm256_min_ps(_mm256_set1_ps(clamp.high), _mm256_max_ps(_mm256_set1_ps(clamp.low), t));
}

/* round_to_u8, on many lanes. Only the top is clamped as a float: whatever is too low to convert,
 * or a NaN, becomes INT32_MIN and packs to 0, so the bottom is clamped on 32 bytes at once. */
struct byte_clamp {
    __m256 high;
    __m256i low;
};

ALWAYS_INLINE struct byte_clamp byte_clamp_of(struct clamp clamp) {
    return (struct byte_clamp){_mm256_set1_ps(clamp.high), _mm256_set1_epi8((char)(int)clamp.low)};
}

/* As int16, in the order a0..3 b0..3 a4..7 b4..7. */
ALWAYS_INLINE __m256i round_to_words(__m256 a, __m256 b, struct byte_clamp clamp) {
    return _mm256_packs_epi32(_mm256_cvtps_epi32(_mm256_min_ps(clamp.high, a)),
                              _mm256_cvtps_epi32(_mm256_min_ps(clamp.high, b)));
}

/* Packs within each 128-bit half, as vpackuswb does. */
ALWAYS_INLINE __m256i words_to_bytes(__m256i first, __m256i second, struct byte_clamp clamp) {
    return _mm256_max_epu8(_mm256_packus_epi16(first, second), clamp.low);
}

/* The bytes of t[0] to t[3], in order. */
ALWAYS_INLINE __m256i round_to_32_bytes(const __m256 t[4], struct byte_clamp clamp) {
    __m256i bytes =
        words_to_bytes(round_to_words(t[0], t[1], clamp), round_to_words(t[2], t[3], clamp), clamp);
    return _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

/* The bytes of a, then of b. */
ALWAYS_INLINE __m128i round_to_16_bytes(__m256 a, __m256 b, struct byte_clamp clamp) {
    __m256i words = round_to_words(a, b, clamp);
    __m256i bytes = words_to_bytes(words, words, clamp);
    return _mm_unpacklo_epi32(_mm256_castsi256_si128(bytes), _mm256_extracti128_si256(bytes, 1));
}

/* fma((float)sums, scale, offset), for channels 8 * half to 8 * half + 7 of a block. */
ALWAYS_INLINE __m256 scale_sums(__m256i sums, const struct channel_block *block, int half) {
    return _mm256_fmadd_ps(_mm256_cvtepi32_ps(sums), _mm256_loadu_ps(block->scale + 8 * half),
                           _mm256_loadu_ps(block->offset + 8 * half));
}

#endif
