/* The resize kernels, in the vocabulary of kernels/vector. Each works on a copy of its row, which
 * no store can change, so that the fields stay in registers. */
#ifndef QRT_KERNELS_RESIZE_BODY_H
#define QRT_KERNELS_RESIZE_BODY_H

#include "kernels/resize/resize.h"

static void nearest(const struct resize_row *shared, const void *input, void *output) {
    struct resize_row row = *shared;
    /* In a dense row, what a whole vector spills over is overwritten by the pixels after it. */
    int64_t spill = row.output_stride == row.pixel_bytes ? row.pixel_bytes : 0;
    for (int64_t x = 0; x < row.pixels; x++) {
        const uint8_t *from = (const uint8_t *)input + row.columns[x].before;
        uint8_t *to = (uint8_t *)output + x * row.output_stride;
        int64_t room = row.pixel_bytes + (row.pixels - 1 - x) * spill;
        for (int64_t at = 0; at < row.pixel_bytes; at += VECTOR_BYTES)
            vector_store_first(to + at, vector_load(from + at), room - at);
    }
}

/* The arithmetic is unsigned because lanes past the end of a row hold anything, and may wrap. */
ALWAYS_INLINE word_vector between_words(word_vector a, word_vector b, int16_t weight) {
    word_vector difference = (word_vector)((unsigned_word_vector)b - (unsigned_word_vector)a);
    word_vector part = vector_multiply_q15(difference, vector_of_word(weight));
    return (word_vector)((unsigned_word_vector)a + (unsigned_word_vector)part);
}

ALWAYS_INLINE floats between_floats(const uint8_t *a, const uint8_t *b, float fraction) {
    floats first = vector_load_floats(a), second = vector_load_floats(b);
    return fused(splat(fraction), second - first, first);
}

static void stretch_bytes(const struct resize_row *shared, const void *input, void *stretched) {
    struct resize_row row = *shared;
    for (int64_t x = 0; x < row.pixels; x++) {
        struct resize_column column = row.columns[x];
        int16_t *to = (int16_t *)stretched + x * row.pixel_bytes;
        for (int64_t at = 0; at < row.pixel_bytes; at += VECTOR_WORDS) {
            const uint8_t *from = (const uint8_t *)input + at;
            word_vector pixel = between_words(
                vector_widen(from + column.before) << RESIZE_FRACTION_BITS,
                vector_widen(from + column.after) << RESIZE_FRACTION_BITS, column.weight);
            vector_store(to + at, (byte_vector)(pixel + (1 << (RESIZE_FRACTION_BITS - 1))));
        }
    }
}

static void stretch_floats(const struct resize_row *shared, const void *input, void *stretched) {
    struct resize_row row = *shared;
    for (int64_t x = 0; x < row.pixels; x++) {
        struct resize_column column = row.columns[x];
        uint8_t *to = (uint8_t *)stretched + x * row.pixel_bytes;
        for (int64_t at = 0; at < row.pixel_bytes; at += VECTOR_BYTES) {
            const uint8_t *from = (const uint8_t *)input + at;
            vector_store(to + at, vector_bits_of(between_floats(
                                      from + column.before, from + column.after, column.fraction)));
        }
    }
}

/* The vector that starts `at` bytes into the output row, were that dense. */
typedef byte_vector blend_function(struct resize_blend blend, int64_t at);

ALWAYS_INLINE word_vector blended_words(struct resize_blend blend, int64_t at) {
    word_vector top = (word_vector)vector_load((const int16_t *)blend.top + at);
    word_vector bottom = (word_vector)vector_load((const int16_t *)blend.bottom + at);
    return between_words(top, bottom, resize_weight(blend.fraction)) >> RESIZE_FRACTION_BITS;
}

ALWAYS_INLINE byte_vector blended_bytes(struct resize_blend blend, int64_t at) {
    return vector_narrow(blended_words(blend, at), blended_words(blend, at + VECTOR_WORDS));
}

ALWAYS_INLINE byte_vector blended_floats(struct resize_blend blend, int64_t at) {
    return vector_bits_of(settle_nan(between_floats(
        (const uint8_t *)blend.top + at, (const uint8_t *)blend.bottom + at, blend.fraction)));
}

ALWAYS_INLINE void blend_row(struct resize_row row, struct resize_blend blend,
                             blend_function *blended, uint8_t *output) {
    if (row.output_stride == row.pixel_bytes) {
        row.pixel_bytes *= row.pixels;
        row.pixels = 1;
    }
    for (int64_t x = 0; x < row.pixels; x++)
        for (int64_t at = 0; at < row.pixel_bytes; at += VECTOR_BYTES)
            vector_store_first(output + x * row.output_stride + at,
                               blended(blend, x * row.pixel_bytes + at), row.pixel_bytes - at);
}

static void blend_bytes(const struct resize_row *row, struct resize_blend blend, void *output) {
    blend_row(*row, blend, blended_bytes, output);
}

static void blend_floats(const struct resize_row *row, struct resize_blend blend, void *output) {
    blend_row(*row, blend, blended_floats, output);
}

#define RESIZE_KERNELS                                                                             \
    {                                                                                              \
        nearest, {stretch_bytes, blend_bytes}, {                                                   \
            stretch_floats, blend_floats                                                           \
        }                                                                                          \
    }

#endif
