/* The reductions, in the vocabulary of kernels/vector. */
#ifndef QRT_KERNELS_REDUCE_BODY_H
#define QRT_KERNELS_REDUCE_BODY_H

#include "kernels/reduce/reduce.h"

enum {
    GROUP_VECTORS = REDUCE_GROUP / VECTOR_BYTES,
    PARTIAL_VECTORS = REDUCE_PARTIALS / LANES,
    MAX_WORD_TERMS = 256,                    /* Bytes whose sum fits in an unsigned word. */
    FLOAT_SPAN = READ_SLACK / sizeof(float), /* Channels that may be read where one exists. */
    SPAN_VECTORS = FLOAT_SPAN / LANES,
};
_Static_assert((int)REDUCE_GROUP <= READ_SLACK, "a group of bytes is read whole");

/* The order of bytes does not matter, so rows that follow each other become one. */
ALWAYS_INLINE struct reduce_image with_rows_merged(struct reduce_image image) {
    if (image.row_stride == image.width * image.pixel_stride) {
        image.width *= image.height;
        image.height = 1;
    }
    return image;
}

/* The sums of a group's even channels, then of its odd ones. */
struct word_sums {
    uint16_t of[2][REDUCE_GROUP / 2];
};

/* Sums up to MAX_WORD_TERMS pixels. Each word sums a pair of channels as one number, which wraps,
 * and the odd one alone; the even one is their difference. */
ALWAYS_INLINE void sum_pixels(const uint8_t *first, int64_t count, int64_t stride, int vectors,
                              struct word_sums *sums) {
    unsigned_word_vector pairs[GROUP_VECTORS] = {0}, odd[GROUP_VECTORS] = {0};
#pragma GCC unroll 2
    for (int64_t x = 0; x < count; x++) {
        UNROLL
        for (int i = 0; i < vectors; i++) {
            unsigned_word_vector next =
                (unsigned_word_vector)vector_load(first + x * stride + i * VECTOR_BYTES);
            pairs[i] += next;
            odd[i] += next >> 8;
        }
    }
    UNROLL
    for (int i = 0; i < GROUP_VECTORS; i++) {
        vector_store(sums->of[0] + i * VECTOR_WORDS, (byte_vector)(pairs[i] - (odd[i] << 8)));
        vector_store(sums->of[1] + i * VECTOR_WORDS, (byte_vector)odd[i]);
    }
}

ALWAYS_INLINE void sum_byte_group(const struct reduce_image *image, int vectors, float *results) {
    struct word_sums sums;
    if (image->height == 1 && image->width <= MAX_WORD_TERMS) {
        sum_pixels(image->input, image->width, image->pixel_stride, vectors, &sums);
        for (int pair = 0; pair < REDUCE_GROUP / 2; pair++)
            for (int parity = 0; parity < 2; parity++)
                results[2 * pair + parity] = sums.of[parity][pair];
        return;
    }
    double totals[2][REDUCE_GROUP / 2] = {0}; /* Exact up to 2^53. */
    for (int64_t y = 0; y < image->height; y++) {
        const uint8_t *row = (const uint8_t *)image->input + y * image->row_stride;
        for (int64_t x = 0; x < image->width; x += MAX_WORD_TERMS) {
            sum_pixels(row + x * image->pixel_stride, min_i64(image->width - x, MAX_WORD_TERMS),
                       image->pixel_stride, vectors, &sums);
            for (int parity = 0; parity < 2; parity++)
                for (int pair = 0; pair < REDUCE_GROUP / 2; pair++)
                    totals[parity][pair] += sums.of[parity][pair];
        }
    }
    for (int pair = 0; pair < REDUCE_GROUP / 2; pair++)
        for (int parity = 0; parity < 2; parity++)
            results[2 * pair + parity] = (float)totals[parity][pair];
}

/* With their bits flipped, the least byte is the greatest. */
ALWAYS_INLINE uint8_t flip_for(enum fold fold) {
    return fold == FOLD_MIN ? UINT8_MAX : 0;
}

static void extreme_byte_group(const struct reduce_image *image, float *results) {
    uint8_t flip = flip_for(image->fold), bytes[REDUCE_GROUP];
    byte_vector best[GROUP_VECTORS] = {0};
    for (int64_t y = 0; y < image->height; y++) {
        for (int64_t x = 0; x < image->width; x++) {
            const uint8_t *pixel =
                (const uint8_t *)image->input + y * image->row_stride + x * image->pixel_stride;
            UNROLL
            for (int i = 0; i < GROUP_VECTORS; i++)
                best[i] = vector_max_bytes(best[i], vector_load(pixel + i * VECTOR_BYTES) ^ flip);
        }
    }
    memcpy(bytes, best, sizeof bytes);
    for (int channel = 0; channel < REDUCE_GROUP; channel++)
        results[channel] = (uint8_t)(bytes[channel] ^ flip);
}

static void byte_group(const struct reduce_image *image, int64_t channels, float *results) {
    struct reduce_image merged = with_rows_merged(*image);
    if (image->fold != FOLD_SUM)
        extreme_byte_group(&merged, results);
    else if (channels <= REDUCE_GROUP / 2)
        sum_byte_group(&merged, (GROUP_VECTORS + 1) / 2, results);
    else
        sum_byte_group(&merged, GROUP_VECTORS, results);
}

ALWAYS_INLINE int64_t sum_byte_row(const uint8_t *row, int64_t width, int64_t stride) {
    int64_t total = 0, x = 0;
    while (stride == 1 && width - x >= VECTOR_BYTES) {
        unsigned_word_vector sums = {0};
        for (int terms = 0; terms < MAX_WORD_TERMS && width - x >= VECTOR_BYTES; terms += 2) {
            unsigned_word_vector pairs = (unsigned_word_vector)vector_load(row + x);
            sums += (pairs & UINT8_MAX) + (pairs >> 8);
            x += VECTOR_BYTES;
        }
        int_vector ints = ((int_vector)sums & UINT16_MAX) + ((int_vector)sums >> 16 & UINT16_MAX);
        int32_t sum = 0;
        for (int lane = 0; lane < LANES; lane++)
            sum += ints[lane];
        total += sum;
    }
    for (; x < width; x++)
        total += row[x * stride];
    return total;
}

ALWAYS_INLINE uint8_t max_byte_row(const uint8_t *row, int64_t width, int64_t stride,
                                   uint8_t flip) {
    uint8_t best = 0;
    for (int64_t x = 0; x < width; x++) {
        uint8_t next = row[x * stride] ^ flip;
        best = next > best ? next : best;
    }
    return best;
}

static float byte_single(const struct reduce_image *whole) {
    struct reduce_image image = with_rows_merged(*whole);
    uint8_t flip = flip_for(image.fold);
    int64_t result = 0;
    for (int64_t y = 0; y < image.height; y++) {
        const uint8_t *row = (const uint8_t *)image.input + y * image.row_stride;
        if (image.fold == FOLD_SUM)
            result += sum_byte_row(row, image.width, image.pixel_stride);
        else if (image.pixel_stride == 1) /* Which the compiler turns into vectors. */
            result = max_i64(result, max_byte_row(row, image.width, 1, flip));
        else
            result = max_i64(result, max_byte_row(row, image.width, image.pixel_stride, flip));
    }
    return (float)(result ^ flip);
}

ALWAYS_INLINE floats fold_vectors(enum fold fold, floats result, floats next) {
    if (fold == FOLD_SUM)
        return result + next;
    return fold == FOLD_MAX ? larger(next, result) : smaller(next, result);
}

ALWAYS_INLINE float fold_floats(enum fold fold, float result, float next) {
    if (fold == FOLD_SUM)
        return result + next;
    return (fold == FOLD_MAX ? next > result : next < result) ? next : result;
}

ALWAYS_INLINE void fold_row(const float *row, const struct reduce_image *image, enum fold fold,
                            float *results) {
    floats folded[SPAN_VECTORS];
    UNROLL
    for (int i = 0; i < SPAN_VECTORS; i++)
        folded[i] = splat(fold_identity(fold));
    for (int64_t x = 0; x < image->width; x++) {
        UNROLL
        for (int i = 0; i < SPAN_VECTORS; i++)
            folded[i] = fold_vectors(fold, folded[i],
                                     vector_load_floats(row + x * image->pixel_stride + i * LANES));
    }
    UNROLL
    for (int i = 0; i < SPAN_VECTORS; i++) {
        float *result = results + i * LANES;
        store_floats(result, fold_vectors(fold, vector_load_floats(result), folded[i]), LANES);
    }
}

ALWAYS_INLINE void fold_group(const struct reduce_image *image, enum fold fold, int64_t channels,
                              float *results) {
    for (int channel = 0; channel < REDUCE_GROUP; channel++)
        results[channel] = fold_identity(fold);
    for (int64_t y = 0; y < image->height; y++)
        for (int64_t channel = 0; channel < channels; channel += FLOAT_SPAN)
            fold_row((const float *)image->input + y * image->row_stride + channel, image, fold,
                     results + channel);
}

static void float_group(const struct reduce_image *image, int64_t channels, float *results) {
    if (image->fold == FOLD_SUM)
        fold_group(image, FOLD_SUM, channels, results);
    else if (image->fold == FOLD_MAX)
        fold_group(image, FOLD_MAX, channels, results);
    else
        fold_group(image, FOLD_MIN, channels, results);
}

/* Folds `width` dense floats, a multiple of REDUCE_PARTIALS. */
ALWAYS_INLINE void fold_dense_row(const float *row, int64_t width, enum fold fold,
                                  float *partials) {
    floats folded[PARTIAL_VECTORS];
    UNROLL
    for (int i = 0; i < PARTIAL_VECTORS; i++)
        folded[i] = vector_load_floats(partials + i * LANES);
    for (int64_t x = 0; x < width; x += REDUCE_PARTIALS) {
        UNROLL
        for (int i = 0; i < PARTIAL_VECTORS; i++)
            folded[i] = fold_vectors(fold, folded[i], vector_load_floats(row + x + i * LANES));
    }
    UNROLL
    for (int i = 0; i < PARTIAL_VECTORS; i++)
        store_floats(partials + i * LANES, folded[i], LANES);
}

ALWAYS_INLINE float fold_partials(enum fold fold, float *partials) {
    UNROLL
    for (int half = REDUCE_PARTIALS / 2; half > 0; half /= 2)
        for (int i = 0; i < half; i++)
            partials[i] = fold_floats(fold, partials[i], partials[half + i]);
    return partials[0];
}

ALWAYS_INLINE float fold_single(const struct reduce_image *image, enum fold fold) {
    float partials[REDUCE_PARTIALS];
    for (int i = 0; i < REDUCE_PARTIALS; i++)
        partials[i] = fold_identity(fold);
    int64_t dense = image->pixel_stride == 1 ? image->width / REDUCE_PARTIALS * REDUCE_PARTIALS : 0;
    for (int64_t y = 0; y < image->height; y++) {
        const float *row = (const float *)image->input + y * image->row_stride;
        fold_dense_row(row, dense, fold, partials);
        for (int64_t x = dense; x < image->width; x++) {
            float *partial = &partials[x % REDUCE_PARTIALS];
            *partial = fold_floats(fold, *partial, row[x * image->pixel_stride]);
        }
    }
    return fold_partials(fold, partials);
}

static float float_single(const struct reduce_image *image) {
    if (image->fold == FOLD_SUM)
        return fold_single(image, FOLD_SUM);
    return image->fold == FOLD_MAX ? fold_single(image, FOLD_MAX) : fold_single(image, FOLD_MIN);
}

/* As fold_dense_row. */
ALWAYS_INLINE void add_dense_distance(const float *left, const float *right, int64_t width,
                                      float *partials) {
    floats sums[PARTIAL_VECTORS];
    memcpy(sums, partials, sizeof sums);
    for (int64_t x = 0; x < width; x += REDUCE_PARTIALS) {
        UNROLL
        for (int i = 0; i < PARTIAL_VECTORS; i++) {
            floats difference = vector_load_floats(left + x + i * LANES) -
                                vector_load_floats(right + x + i * LANES);
            sums[i] += difference * difference;
        }
    }
    memcpy(partials, sums, sizeof sums);
}

static float distance(const struct reduce_image *left, const struct reduce_image *right) {
    float partials[REDUCE_PARTIALS] = {0};
    bool both_dense = left->pixel_stride == 1 && right->pixel_stride == 1;
    int64_t dense = both_dense ? left->width / REDUCE_PARTIALS * REDUCE_PARTIALS : 0;
    for (int64_t y = 0; y < left->height; y++) {
        const float *a = (const float *)left->input + y * left->row_stride;
        const float *b = (const float *)right->input + y * right->row_stride;
        add_dense_distance(a, b, dense, partials);
        for (int64_t x = dense; x < left->width; x++) {
            float difference = a[x * left->pixel_stride] - b[x * right->pixel_stride];
            partials[x % REDUCE_PARTIALS] += difference * difference;
        }
    }
    return fold_partials(FOLD_SUM, partials);
}

ALWAYS_INLINE floats map_vector(const struct reduce_map *map, int64_t at) {
    return fused(vector_load_floats(map->results + at) / map->divisor,
                 map->one_scale ? splat(*map->scales) : vector_load_floats(map->scales + at),
                 map->one_offset ? splat(*map->offsets) : vector_load_floats(map->offsets + at));
}

static void map_to_bytes(const struct reduce_map *map) {
    for (int64_t at = 0; at < map->count; at += LANES)
        store_bytes((uint8_t *)map->output + at, map_vector(map, at),
                    min_i64(map->count - at, LANES), map->clamp);
}

static void map_to_floats(const struct reduce_map *map) {
    for (int64_t at = 0; at < map->count; at += LANES)
        store_floats((float *)map->output + at, finish_floats(map_vector(map, at), map->clamp),
                     min_i64(map->count - at, LANES));
}

#define REDUCE_KERNELS                                                                             \
    {                                                                                              \
        {byte_group, byte_single, map_to_bytes}, {float_group, float_single, map_to_floats},       \
            distance                                                                               \
    }

#endif
