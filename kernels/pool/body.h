/* The pooling kernels, in the vocabulary of kernels/vector. */
#ifndef QRT_KERNELS_POOL_BODY_H
#define QRT_KERNELS_POOL_BODY_H

#include "kernels/pool/pool.h"

enum { MAX_WORD_TAPS = INT16_MAX / UINT8_MAX };

/* One vector of channels, from the window whose first tap is at `first`. */
typedef byte_vector window_function(const struct pool_run *run, const void *first);

ALWAYS_INLINE int64_t tap_offset(const struct pool_run *run, int64_t row, int64_t column) {
    return row * run->row_stride + column * run->column_stride;
}

ALWAYS_INLINE byte_vector window_max_bytes(const struct pool_run *run, const void *first) {
    byte_vector best = {0};
    for (int64_t row = 0; row < run->rows; row++)
        for (int64_t column = 0; column < run->columns; column++)
            best = vector_max_bytes(
                best, vector_load((const uint8_t *)first + tap_offset(run, row, column)));
    return best;
}

ALWAYS_INLINE byte_vector window_max_floats(const struct pool_run *run, const void *first) {
    floats best = splat(-INFINITY);
    for (int64_t row = 0; row < run->rows; row++)
        for (int64_t column = 0; column < run->columns; column++)
            best = larger(vector_load_floats((const float *)first + tap_offset(run, row, column)),
                          best);
    return vector_bits_of(best);
}

ALWAYS_INLINE byte_vector window_average_floats(const struct pool_run *run, const void *first) {
    floats sum = splat(0);
    for (int64_t row = 0; row < run->rows; row++)
        for (int64_t column = 0; column < run->columns; column++)
            sum += vector_load_floats((const float *)first + tap_offset(run, row, column));
    return vector_bits_of(settle_nan(sum / run->divisor));
}

ALWAYS_INLINE floats scale_sum(const struct pool_run *run, int_vector sum, float factor) {
    return fused(vector_to_floats(sum), splat(factor), splat((float)run->output_zero));
}

/* Up to MAX_WORD_TAPS, the sums fit in words, and no product is too large to round. */
ALWAYS_INLINE word_vector scale_words(const struct pool_run *run, word_vector sum) {
    float factor = run->factor * 0x1p-16F;
    return vector_join(vector_round(scale_sum(run, vector_split(sum, 0), factor)),
                       vector_round(scale_sum(run, vector_split(sum, 1), factor)));
}

ALWAYS_INLINE word_vector small_average(const struct pool_run *run, const uint8_t *first) {
    word_vector sum = vector_of_word((int16_t)(-run->input_zero * run->rows * run->columns));
    for (int64_t row = 0; row < run->rows; row++)
        for (int64_t column = 0; column < run->columns; column++)
            sum += vector_widen(first + tap_offset(run, row, column));
    return scale_words(run, sum);
}

ALWAYS_INLINE word_vector large_average(const struct pool_run *run, const uint8_t *first) {
    int_vector sums[2] = {0};
    for (int64_t row = 0; row < run->rows; row++) {
        for (int64_t column = 0; column < run->columns; column++) {
            word_vector tap = vector_widen(first + tap_offset(run, row, column)) -
                              vector_of_word((int16_t)run->input_zero);
            sums[0] += vector_split(tap, 0) >> 16;
            sums[1] += vector_split(tap, 1) >> 16;
        }
    }
    const struct clamp bytes = {0, UINT8_MAX};
    return vector_join(vector_round(finish_floats(scale_sum(run, sums[0], run->factor), bytes)),
                       vector_round(finish_floats(scale_sum(run, sums[1], run->factor), bytes)));
}

ALWAYS_INLINE byte_vector window_average_bytes(const struct pool_run *run, const void *first) {
    const uint8_t *second = (const uint8_t *)first + VECTOR_WORDS;
    if (run->rows * run->columns <= MAX_WORD_TAPS)
        return vector_narrow(small_average(run, first), small_average(run, second));
    return vector_narrow(large_average(run, first), large_average(run, second));
}

/* `run` is a copy, which no store can change, so its fields stay in registers. */
ALWAYS_INLINE void pool_pixels(struct pool_run run, window_function *window, int64_t type_bytes) {
    int64_t bytes = run.channels * type_bytes;
    for (int64_t pixel = 0; pixel < run.pixels; pixel++) {
        const uint8_t *input = (const uint8_t *)run.input + pixel * run.input_stride * type_bytes;
        uint8_t *output = (uint8_t *)run.output + pixel * run.output_stride * type_bytes;
        for (int64_t at = 0; at < bytes; at += VECTOR_BYTES)
            vector_store_first(output + at, window(&run, input + at), bytes - at);
    }
}

ALWAYS_INLINE struct pool_run with_square_window(struct pool_run run, int64_t size) {
    run.rows = run.columns = size;
    return run;
}

/* Unrolls the usual windows. */
ALWAYS_INLINE void pool(const struct pool_run *run, window_function *window, int64_t type_bytes) {
    if (run->rows == 3 && run->columns == 3)
        pool_pixels(with_square_window(*run, 3), window, type_bytes);
    else if (run->rows == 2 && run->columns == 2)
        pool_pixels(with_square_window(*run, 2), window, type_bytes);
    else
        pool_pixels(*run, window, type_bytes);
}

static void max_bytes(const struct pool_run *run) {
    pool(run, window_max_bytes, 1);
}

/* 3x3 windows at a stride of 1 share their columns, so each of those is summed once. */
ALWAYS_INLINE void slide_averages(struct pool_run run) {
    const word_vector zeros = vector_of_word((int16_t)(-3 * run.input_zero));
    for (int64_t at = 0; at < run.channels; at += VECTOR_BYTES) {
        const uint8_t *input = (const uint8_t *)run.input + at;
        word_vector last[2] = {0}, last_two[2] = {0}, sums[2];
        for (int64_t pixel = -2; pixel < run.pixels; pixel++, input += run.column_stride) {
            EACH (2) {
                word_vector column = zeros;
                for (int row = 0; row < 3; row++)
                    column += vector_widen(input + row * run.row_stride + v * VECTOR_WORDS);
                sums[v] = last_two[v] + column;
                last_two[v] = last[v] + column;
                last[v] = column;
            }
            if (pixel >= 0)
                vector_store_first(
                    (uint8_t *)run.output + pixel * run.output_stride + at,
                    vector_narrow(scale_words(&run, sums[0]), scale_words(&run, sums[1])),
                    run.channels - at);
        }
    }
}

static void average_bytes(const struct pool_run *run) {
    if (run->rows == 3 && run->columns == 3 && run->input_stride == run->column_stride)
        slide_averages(*run);
    else
        pool(run, window_average_bytes, 1);
}

static void max_floats(const struct pool_run *run) {
    pool(run, window_max_floats, sizeof(float));
}

static void average_floats(const struct pool_run *run) {
    pool(run, window_average_floats, sizeof(float));
}

#define POOL_KERNELS                                                                               \
    { max_bytes, average_bytes, max_floats, average_floats }

#endif
