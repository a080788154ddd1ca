/* u8 to u8 with constants that change along a row but not from row to row, in AVX2:
 *
 *     t = fma(in - zero, scale[x], offset[x])
 *
 * That is DenseNet's BatchNorm, and squeeze-and-excite. Preparing the constants once for all rows
 * saves two things. They are stored in the order in which bytes widen and pack within each half of
 * a vector, so nothing crosses between the halves. And they are checked to be so small that every t
 * fits an int32, so the clamp can wait for the bytes. */
#ifndef QRT_KERNELS_AFFINE_AVX2_CHANNELS_H
#define QRT_KERNELS_AFFINE_AVX2_CHANNELS_H

#include "kernels/lanes/avx2.h"

#include "kernels/lanes/functions.h"
#include "kernels/lanes/map.h"

enum { STRIP = 1024, LEAST_ROWS = 6 };

struct channel_constants {
    floats scale, offset;
};

/* The includer's: the constants of 8 columns from x. */
ALWAYS_INLINE struct channel_constants constants_at(const struct block *block,
                                                    const struct formula *formula, int64_t x);

struct strip {
    int64_t first, width;
    struct channel_constants constants[STRIP / LANES];
};

/* Vector v of a batch holds columns 4v to 4v + 3, and those 16 further on. False if a constant is
 * too large, or a NaN. */
ALWAYS_INLINE bool prepare_strip(const struct block *block, const struct formula *formula,
                                 struct strip *strip) {
    floats total = splat(0);
    for (int64_t x = 0; x < strip->width; x += BATCH) {
        UNROLL
        for (int half = 0; half < 2; half++) {
            int64_t column = strip->first + x + half * LANES;
            struct channel_constants a = constants_at(block, formula, column);
            struct channel_constants b = constants_at(block, formula, column + BATCH / 2);
            struct channel_constants *to = &strip->constants[x / LANES + 2 * half];
            to[0].scale = _mm256_permute2f128_ps(a.scale, b.scale, 0x20);
            to[1].scale = _mm256_permute2f128_ps(a.scale, b.scale, 0x31);
            to[0].offset = _mm256_permute2f128_ps(a.offset, b.offset, 0x20);
            to[1].offset = _mm256_permute2f128_ps(a.offset, b.offset, 0x31);
            total += (magnitude(a.scale) + magnitude(b.scale)) +
                     (magnitude(a.offset) + magnitude(b.offset));
        }
    }
    return _mm256_movemask_ps(_mm256_cmp_ps(total, splat(0x1p22F), _CMP_LT_OQ)) == 0xFF;
}

ALWAYS_INLINE floats widen_quarter(__m256i bytes, int v) {
    const __m256i first = _mm256_setr_epi32(0, 1, 2, 3, 0, 1, 2, 3);
    const __m256i places = _mm256_add_epi32(first, _mm256_set1_epi32(-256 + 4 * v));
    return _mm256_cvtepi32_ps(_mm256_shuffle_epi8(bytes, places));
}

/* A byte under the high bits of 2^23 is the float 2^23 + byte, so one subtraction both converts it
 * and takes off its zero point. */
ALWAYS_INLINE floats widen_and_centre_quarter(__m256i bytes, int v, float zero) {
    const __m256i none = _mm256_setzero_si256();
    const __m256i high = _mm256_set1_epi16(0x4B00);
    __m256i pairs = v < 2 ? _mm256_unpacklo_epi8(bytes, none) : _mm256_unpackhi_epi8(bytes, none);
    __m256i bits = v % 2 ? _mm256_unpackhi_epi16(pairs, high) : _mm256_unpacklo_epi16(pairs, high);
    return _mm256_castsi256_ps(bits) - splat(0x1p23F + zero);
}

ALWAYS_INLINE void map_strip(const struct block *block, const struct strip *strip,
                             const float *zero, struct clamp clamp) {
    const __m256i low = _mm256_set1_epi8((char)(int)clamp.low);
    const __m256i high = _mm256_set1_epi8((char)(int)clamp.high);
    const float centre = zero ? *zero : 0;
    const struct block b = *block;
    const int64_t width = strip->width;
    for (int64_t y = 0; y < b.rows; y++) {
        const uint8_t *input = b.inputs[0].data + y * b.inputs[0].stride + strip->first;
        uint8_t *output = b.output.data + y * b.output.stride + strip->first;
        const struct channel_constants *c = strip->constants;
        for (int64_t x = 0; x < width; x += BATCH, c += BATCH_VECTORS) {
            __m256i bytes = load_256(input + x);
            __m256i whole[BATCH_VECTORS];
            UNROLL
            for (int v = 0; v < BATCH_VECTORS; v++) {
                floats in =
                    zero ? widen_and_centre_quarter(bytes, v, centre) : widen_quarter(bytes, v);
                whole[v] = _mm256_cvtps_epi32(fused(in, c[v].scale, c[v].offset));
            }
            bytes = _mm256_packus_epi16(_mm256_packs_epi32(whole[0], whole[1]),
                                        _mm256_packs_epi32(whole[2], whole[3]));
            store_256(output + x, _mm256_min_epu8(_mm256_max_epu8(bytes, low), high));
        }
    }
}

/* Maps as many of the first columns as it can, and returns the block of the others. `zero` is a
 * whole number in 0..255, or NULL for none. */
ALWAYS_INLINE struct block map_channels(const struct block *block, const struct formula *formula,
                                        const float *zero, struct clamp clamp) {
    struct strip strip;
    const int64_t end = block->rows < LEAST_ROWS ? 0 : block->width & -BATCH;
    for (strip.first = 0; strip.first < end; strip.first += strip.width) {
        strip.width = min_i64(STRIP, end - strip.first);
        if (!prepare_strip(block, formula, &strip))
            break;
        map_strip(block, &strip, zero, clamp);
    }
    struct block rest = *block;
    rest.width -= strip.first;
    rest.output.data += strip.first;
    for (int i = 0; i < BLOCK_MAX_INPUTS; i++)
        if (rest.inputs[i].data)
            rest.inputs[i].data += strip.first * rest.inputs[i].step;
    return rest;
}

#endif
