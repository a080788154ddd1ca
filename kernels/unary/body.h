/* The unary kernels, for whichever lanes were included before them. */
#ifndef QRT_KERNELS_UNARY_BODY_H
#define QRT_KERNELS_UNARY_BODY_H

#include "kernels/lanes/across.h"
#include "kernels/lanes/functions.h"
#include "kernels/unary/unary.h"

#include <float.h>

/* x times a gate in 0..1. A closed gate gives 0 even for -infinity. */
ALWAYS_INLINE floats gated(floats x, floats gate) {
    return larger(splat(-FLT_MAX), x) * gate;
}

ALWAYS_INLINE floats sigmoid(floats x) {
    return 1.0F / (1.0F + exponential(-x));
}

ALWAYS_INLINE floats hard_sigmoid(const struct unary_params *f, floats x) {
    return smaller(splat(1), larger(splat(0), fused(x, splat(f->alpha), splat(f->beta))));
}

ALWAYS_INLINE floats evaluate(const struct unary_params *f, floats x) {
    switch (f->function) {
    case UNARY_LEAKY_RELU:
        return if_less(x, splat(0), x * f->alpha, x);
    case UNARY_SIGMOID:
        return sigmoid(x);
    case UNARY_TANH:
        return hyperbolic_tangent(x);
    case UNARY_SWISH:
        return gated(x, sigmoid(x));
    case UNARY_HARD_SIGMOID:
        return hard_sigmoid(f, x);
    case UNARY_HARD_SWISH:
        return gated(x, hard_sigmoid(f, x));
    case UNARY_GELU:
        return gated(x, fused(error_function(x * 0.707106781F), splat(0.5F), splat(0.5F)));
    case UNARY_GELU_TANH:
        /* (1 + tanh(u)) / 2 is sigmoid(2 u), and u = sqrt(2 / pi) (x + 0.044715 x^3). */
        return gated(x, sigmoid(x * fused(x * x, splat(0.0713548163F), splat(1.59576912F))));
    case UNARY_ERF:
        return error_function(x);
    case UNARY_EXP:
        return exponential(x);
    case UNARY_SQRT:
        return square_root(x);
    default:
        return magnitude(x);
    }
}

/* One loop serves every function: the branch is always predicted, and cheap beside them. */
static void run_unary(const struct block *block, const struct unary_params *params) {
    const struct unary_params formula = *params;
    const struct block b = *block;
    for (int64_t y = 0; y < b.rows; y++) {
        const float *input = (const float *)(b.inputs[0].data + y * b.inputs[0].stride);
        float *output = (float *)(b.output.data + y * b.output.stride);
        for (int64_t x = 0; x < b.width; x += LANES) {
            int64_t count = min_i64(LANES, b.width - x);
            floats value = load_floats(input + x, count);
            store_floats(output + x, settle_nan(evaluate(&formula, value)), count);
        }
    }
}

struct rounding_row {
    const float *input, *scales, *offsets;
    uint8_t *output;
};

/* Some vectors from column x, with a scale and an offset for each column. */
ALWAYS_INLINE void round_swish(struct rounding_row row, int64_t x, int vectors) {
    floats t[BATCH_VECTORS];
    EACH (vectors)
        t[v] = load_floats(row.input + x + v * LANES, LANES);
    apply_ramp(&swish_ramp, vectors, t);
    EACH (vectors)
        t[v] = fused(t[v], load_floats(row.scales + x + v * LANES, LANES),
                     load_floats(row.offsets + x + v * LANES, LANES));
    if (vectors == BATCH_VECTORS)
        store_byte_batch(row.output + x, t, BYTE_RANGE);
    else
        store_bytes(row.output + x, t[0], LANES, BYTE_RANGE);
}

ALWAYS_INLINE floats load_or_repeat(const float *row, int64_t step, int64_t x, int64_t count) {
    return step ? load_floats(row + x, count) : splat(*row);
}

static void round_unary(const struct block *block, const struct unary_params *params) {
    const struct unary_params formula = *params;
    const struct block b = *block;
    const bool swish = formula.function == UNARY_SWISH;
    const bool all_vary = b.inputs[0].step && b.inputs[1].step && b.inputs[2].step;
    const int64_t fast_width = swish && all_vary ? b.width : 0;
    for (int64_t y = 0; y < b.rows; y++) {
        const struct rounding_row row = {(const float *)(b.inputs[0].data + y * b.inputs[0].stride),
                                         (const float *)(b.inputs[1].data + y * b.inputs[1].stride),
                                         (const float *)(b.inputs[2].data + y * b.inputs[2].stride),
                                         b.output.data + y * b.output.stride};
        int64_t x = 0;
        for (; x + BATCH <= fast_width; x += BATCH)
            round_swish(row, x, BATCH_VECTORS);
        for (; x + LANES <= fast_width; x += LANES)
            round_swish(row, x, 1);
        for (; x < b.width; x += LANES) {
            int64_t count = min_i64(LANES, b.width - x);
            floats t = load_or_repeat(row.input, b.inputs[0].step, x, count);
            if (swish)
                apply_ramp(&swish_ramp, 1, &t);
            else
                t = evaluate(&formula, t);
            t = fused(t, load_or_repeat(row.scales, b.inputs[1].step, x, count),
                      load_or_repeat(row.offsets, b.inputs[2].step, x, count));
            store_bytes(row.output + x, t, count, BYTE_RANGE);
        }
    }
}

enum { PARTIAL_SUMS = 16 };

/* Lanes past the row's end hold -infinity, whose exponential is 0. */
ALWAYS_INLINE floats load_logits(const float *from, int64_t remaining) {
    if (remaining >= LANES)
        return load_floats(from, LANES);
    return first_lanes_or(load_floats(from, remaining), remaining, -INFINITY);
}

static float largest_logit(const float *input, int64_t length) {
    floats largest = splat(-INFINITY);
    for (int64_t x = 0; x < length; x += LANES)
        largest = larger(load_logits(input + x, length - x), largest);
    float lanes[LANES];
    store_floats(lanes, largest, LANES);
    for (int i = 1; i < LANES; i++)
        lanes[0] = lanes[i] > lanes[0] ? lanes[i] : lanes[0];
    return lanes[0];
}

static void run_softmax(const float *input, float *output, int64_t length) {
    const float largest = largest_logit(input, length);
    float sums[PARTIAL_SUMS] = {0};
    for (int64_t x = 0; x < length; x += LANES) {
        floats power = exponential(load_logits(input + x, length - x) - largest);
        store_floats(output + x, power, min_i64(LANES, length - x));
        float *sum = sums + x % PARTIAL_SUMS;
        store_floats(sum, load_floats(sum, LANES) + power, LANES);
    }
    UNROLL
    for (int half = PARTIAL_SUMS / 2; half > 0; half /= 2)
        for (int i = 0; i < half; i++)
            sums[i] += sums[half + i];
    const float scale = 1 / sums[0];
    for (int64_t x = 0; x < length; x += LANES) {
        int64_t count = min_i64(LANES, length - x);
        store_floats(output + x, settle_nan(load_floats(output + x, count) * scale), count);
    }
}

#endif
