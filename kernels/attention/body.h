/* The attention kernels, in the vocabulary of kernels/vector. */
#ifndef QRT_KERNELS_ATTENTION_BODY_H
#define QRT_KERNELS_ATTENTION_BODY_H

#include "kernels/attention/attention.h"
#include "kernels/attention/weights.h"
#include "kernels/lanes/across.h"

typedef uint32_t unsigned_int_vector __attribute__((vector_size(sizeof(floats))));

ALWAYS_INLINE word_vector times_gains(word_vector weights, uint32_t gains) {
    /* The mask keeps every path alike on a plan whose gains are nonsense. */
    word_vector factors = (word_vector)((gains & 0x7FFF7FFFU) + (unsigned_int_vector){0});
    return vector_multiply_q15(weights + weights, factors);
}

/* The sums of the quads at `at`, which are first scaled in place. */
ALWAYS_INLINE int_vector settle_quads(int8_t *at, const struct quad_gains *gains) {
    word_vector both = (word_vector)vector_load(at);
    word_vector even = (word_vector)((unsigned_word_vector)both << 8) >> 8, odd = both >> 8;
    if (gains) {
        even = times_gains(even, gains->even);
        odd = times_gains(odd, gains->odd);
        vector_store(at, (byte_vector)((unsigned_word_vector)(even & UINT8_MAX) |
                                       (unsigned_word_vector)odd << 8));
    }
    unsigned_int_vector sums = (unsigned_int_vector)(even + odd);
    return ((int_vector)(sums << 16) >> 16) + ((int_vector)sums >> 16);
}

static void settle_columns(const struct column_job *given) {
    const struct column_job job = *given;
    const int64_t quads = divide_up(job.shape.depth, 4);
    for (int64_t column = 0; column < round_up(job.shape.columns, CHANNEL_BLOCK); column += LANES) {
        const int64_t panel = column / CHANNEL_BLOCK, lane = column % CHANNEL_BLOCK;
        int8_t *at = job.packed + panel * quads * GEMM_QUAD_BYTES + 4 * lane;
        int_vector sums = {0};
        for (int64_t quad = 0; quad < quads; quad++)
            sums += settle_quads(at + quad * GEMM_QUAD_BYTES, job.gains ? job.gains + quad : NULL);
        struct channel_block *constants = job.constants + panel;
        vector_store(constants->initial + lane, (byte_vector)(job.initial - job.zero_point * sums));
        store_floats(constants->scale + lane, splat(job.scale), LANES);
        store_floats(constants->offset + lane, splat(job.offset), LANES);
    }
}

/* The largest of a row that needs no change. Two chains hide the latency. */
ALWAYS_INLINE floats largest_score(const float *row, int64_t length) {
    floats first = splat(-INFINITY), second = first;
    int64_t x = 0;
    for (; x + 2 * LANES <= length; x += 2 * LANES) {
        first = larger(load_floats(row + x, LANES), first);
        second = larger(load_floats(row + x + LANES, LANES), second);
    }
    if (x < length)
        first = larger(load_floats(row + x, LANES), first);
    return larger(first, second);
}

/* `mask` may be NULL. */
ALWAYS_INLINE floats mask_row(float *row, const float *mask, int64_t keys, float scale) {
    floats largest = splat(-INFINITY);
    int64_t x = 0;
    for (; x + LANES <= keys; x += LANES) {
        floats added = mask ? load_floats(mask + x, LANES) : splat(0);
        floats score = fused(load_floats(row + x, LANES), splat(scale), added);
        store_floats(row + x, score, LANES);
        largest = larger(score, largest);
    }
    if (x == keys)
        return largest;
    floats added = mask ? load_floats(mask + x, keys - x) : splat(0);
    floats score = fused(load_floats(row + x, LANES), splat(scale), added);
    score = first_lanes_or(score, keys - x, -INFINITY);
    store_floats(row + x, score, LANES);
    return larger(score, largest);
}

static void mask_scores(const struct score_block *given) {
    const struct score_block block = *given;
    const int64_t length = round_up(block.keys, SCORE_BLOCK);
    for (int64_t y = 0; y < block.rows; y++) {
        float *row = block.scores + y * length;
        floats largest;
        if (block.mask)
            largest = mask_row(row, block.mask + y * block.mask_stride, block.keys, block.scale);
        else if (block.scale != 1)
            largest = mask_row(row, NULL, block.keys, block.scale);
        else
            largest = largest_score(row, length);
        block.largest[y] = first_lane(largest_across(largest));
    }
}

/* Weighs 1, 4 or 8 vectors of scores, and returns the sums. */
ALWAYS_INLINE int_vector weigh_vectors(const float *scores, floats largest, int vectors,
                                       uint8_t *weights) {
    floats x[2 * BATCH_VECTORS];
    int_vector rounded[2 * BATCH_VECTORS] = {0}, sums = {0};
    EACH (vectors)
        x[v] = load_floats(scores + v * LANES, LANES) - largest;
    round_weights(x, vectors, rounded);
    EACH (vectors)
        sums += rounded[v];
    if (vectors == 1)
        vector_store_first(weights, vector_narrow_ints(rounded), LANES);
    EACH (vectors / 4)
        vector_store(weights + v * VECTOR_BYTES, vector_narrow_ints(rounded + 4 * v));
    return sums;
}

static void weigh_scores(const struct score_block *given) {
    const struct score_block block = *given;
    const int64_t length = round_up(block.keys, SCORE_BLOCK);
    for (int64_t y = 0; y < block.rows; y++) {
        const float *row = block.scores + y * length;
        uint8_t *weights = block.weights + y * length;
        const floats largest = splat(block.largest[y]);
        int_vector sums = {0};
        int64_t x = 0;
        for (; LANES == 16 && x + 2 * BATCH <= length; x += 2 * BATCH)
            sums += weigh_vectors(row + x, largest, 2 * BATCH_VECTORS, weights + x);
        for (; x + BATCH <= length; x += BATCH)
            sums += weigh_vectors(row + x, largest, BATCH_VECTORS, weights + x);
        for (; x < length; x += LANES)
            sums += weigh_vectors(row + x, largest, 1, weights + x);
        block.inverses[y] = first_lane(sum_across(vector_to_floats(sums)));
    }
    for (int64_t y = 0; y < block.rows; y++) {
        float sum = block.inverses[y];
        block.sums[y] = (int32_t)sum;
        block.inverses[y] = 1 / (sum + (float)(sum == 0));
    }
}

#define ATTENTION_KERNELS                                                                          \
    { .settle_columns = settle_columns, .mask = mask_scores, .weigh = weigh_scores }

#endif
