/* The layers that `qbench kernels` times: the built-in ones, or those of a plan. */
#ifndef QRT_BENCH_QBENCH_LAYERS_H
#define QRT_BENCH_QBENCH_LAYERS_H

#include "calib/graph/graph.h"
#include "runtime/context.h"

enum layer_op {
    LAYER_CONV, /* Also depthwise; with a ReLU. */
    LAYER_MATMUL,
    LAYER_FLOAT_MATMUL,
    LAYER_MAX_POOL,
    LAYER_AVERAGE_POOL,
    LAYER_GLOBAL_POOL,
    LAYER_NEAREST,
    LAYER_BILINEAR,
};

/* Pairs are height, then width. A matrix is an image of one line, and a matmul a 1x1 window. */
struct bench_layer {
    const char *source; /* A model, or the name of a plan's step. */
    enum layer_op op;
    int64_t batch, input[2], channels, output[2], outputs;
    struct window window;
    int64_t before[2]; /* Padding. What comes after follows from the output's size. */
    int64_t groups;
    bool residual;
    int bound;
};

struct bench_layers {
    struct bench_layer *items;
    size_t count;
};

struct bench_layers qrt_built_in_layers(struct region *region, int bound);

/* Each distinct one among a bound context's steps. */
struct bench_layers qrt_layers_of(struct region *region, const qrt_context *context);

const char *qrt_layer_family(const struct bench_layer *layer);

/* As in "56x56x64 to 128, 3x3/2". */
const char *qrt_layer_text(struct region *region, const struct bench_layer *layer);

int64_t qrt_layer_padding_after(const struct bench_layer *layer, int axis);

static inline bool layer_has_weights(const struct bench_layer *layer) {
    return layer->op <= LAYER_FLOAT_MATMUL;
}

static inline bool layer_is_depthwise(const struct bench_layer *layer) {
    return layer->groups > 1 && layer->groups == layer->channels;
}

/* What every contender computes on. Zero points and biases are 0, so that their outputs agree. */
struct layer_data {
    struct array input, residual;
    struct array weights; /* [outputs][height][width][channels / groups] */
    float *scales, *bias; /* For each output. */
};

struct layer_data qrt_layer_data(struct region *region, const struct bench_layer *layer);

#endif
