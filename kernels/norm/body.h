/* The norm kernel, for whichever lanes were included before it. Each pass ends in a chain of
 * dependent operations, so it goes over several rows, whose chains then overlap. */
#ifndef QRT_KERNELS_NORM_BODY_H
#define QRT_KERNELS_NORM_BODY_H

#include "kernels/lanes/across.h"
#include "kernels/norm/norm.h"

enum { PARTIAL_VECTORS = NORM_PARTIALS / LANES, GROUP_ROWS = 4 };

struct moments {
    floats mean, scale;
};

/* The mean of a row or, with `squares`, of its squared distances from `mean`. */
ALWAYS_INLINE floats average(const float *row, int64_t length, bool squares, floats mean) {
    floats sums[PARTIAL_VECTORS] = {0};
    int64_t x = 0;
    for (; x + NORM_PARTIALS <= length; x += NORM_PARTIALS) {
        UNROLL
        for (int v = 0; v < PARTIAL_VECTORS; v++) {
            floats d = load_floats(row + x + v * LANES, LANES) - mean;
            sums[v] = squares ? fused(d, d, sums[v]) : sums[v] + d;
        }
    }
    if (x < length) {
        float rest[NORM_PARTIALS] = {0};
        for (int64_t i = 0; i < length - x; i++)
            rest[i] = row[x + i] - first_lane(mean);
        UNROLL
        for (int v = 0; v < PARTIAL_VECTORS; v++) {
            floats d = load_floats(rest + v * LANES, LANES);
            sums[v] = squares ? fused(d, d, sums[v]) : sums[v] + d;
        }
    }
    UNROLL
    for (int half = PARTIAL_VECTORS / 2; half > 0; half /= 2)
        for (int v = 0; v < half; v++)
            sums[v] += sums[half + v];
    return sum_across(sums[0]) / (float)length;
}

ALWAYS_INLINE floats normalize(const struct norm_block *row, struct moments moments, bool mapped,
                               int64_t x, int64_t count) {
    floats t = (load_floats(row->input + x, count) - moments.mean) * moments.scale;
    if (!mapped)
        return t;
    return fused(t, load_floats(row->gains + x, count), load_floats(row->shifts + x, count));
}

ALWAYS_INLINE void write_floats(const struct norm_block *row, struct moments moments) {
    float *output = row->output;
    int64_t x = 0;
    for (; x + BATCH <= row->length; x += BATCH) {
        prefetch_batch(row->input + x, GROUP_ROWS * row->input_stride * (int64_t)sizeof(float));
        EACH (BATCH_VECTORS) {
            floats t = normalize(row, moments, row->gains, x + v * LANES, LANES);
            store_floats(output + x + v * LANES, settle_nan(t), LANES);
        }
    }
    for (; x < row->length; x += LANES) {
        int64_t count = min_i64(LANES, row->length - x);
        store_floats(output + x, settle_nan(normalize(row, moments, row->gains, x, count)), count);
    }
}

ALWAYS_INLINE void write_bytes(const struct norm_block *row, struct moments moments) {
    const struct clamp whole = {0, UINT8_MAX};
    uint8_t *output = row->output;
    int64_t x = 0;
    for (; x + BATCH <= row->length; x += BATCH) {
        floats batch[BATCH_VECTORS];
        prefetch_batch(row->input + x, GROUP_ROWS * row->input_stride * (int64_t)sizeof(float));
        UNROLL
        for (int v = 0; v < BATCH_VECTORS; v++)
            batch[v] = normalize(row, moments, true, x + v * LANES, LANES);
        store_byte_batch(output + x, batch, whole);
    }
    for (; x < row->length; x += LANES) {
        int64_t count = min_i64(LANES, row->length - x);
        store_bytes(output + x, normalize(row, moments, true, x, count), count, whole);
    }
}

static void run_norm(const struct norm_block *block) {
    struct norm_block row = *block; /* A copy, which no store can change, stays in registers. */
    for (int64_t first = 0; first < row.rows; first += GROUP_ROWS) {
        const int64_t count = min_i64(GROUP_ROWS, row.rows - first);
        const float *input = block->input + first * row.input_stride;
        struct moments moments[GROUP_ROWS];
        for (int64_t y = 0; y < count; y++)
            moments[y].mean =
                row.centered ? average(input + y * row.input_stride, row.length, false, splat(0))
                             : splat(0);
        for (int64_t y = 0; y < count; y++) {
            floats variance =
                average(input + y * row.input_stride, row.length, true, moments[y].mean);
            moments[y].scale = 1.0F / square_root(variance + row.epsilon);
        }
        for (int64_t y = 0; y < count; y++) {
            row.input = input + y * row.input_stride;
            int64_t offset = (first + y) * row.output_stride;
            if (row.float_output) {
                row.output = (float *)block->output + offset;
                write_floats(&row, moments[y]);
            } else {
                row.output = (uint8_t *)block->output + offset;
                write_bytes(&row, moments[y]);
            }
        }
    }
}

#endif
