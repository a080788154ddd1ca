/* Convolutions and pools. */
#include "calib/ops/build.h"
#include "importers/tensorflow/export/writer.h"

#include <float.h>
#include <string.h>

/* Windows. */

/* A list with a number for each axis of an image. */
static void set_pair(struct tf_writer *writer, const char *name, const uint32_t pair[2]) {
    Qrt__Tf__Attribute__List *list = TF_MESSAGE(writer, attribute__list);
    const int64_t numbers[] = {1, pair[0], pair[1], 1};
    list->integers = qrt_duplicate(writer->region, numbers, sizeof numbers);
    list->n_integers = COUNT_OF(numbers);
    qrt_tf_set(writer, name)->list = list;
}

static bool paddings_equal(struct padding a, struct padding b) {
    return memcmp(&a, &b, sizeof a) == 0;
}

static bool is_same(struct tf_writer *writer, const struct node *node, const struct window *window,
                    struct padding padding) {
    return paddings_equal(padding, qrt_same_padding(writer->graph, node->inputs[0], window, false));
}

static struct tf_output pad_image(struct tf_writer *writer, struct tf_output x,
                                  struct padding padding, float value) {
    struct pad_attributes pad = {{DIM_ZERO, padding.before[0], padding.before[1]},
                                 {DIM_ZERO, padding.after[0], padding.after[1]},
                                 value};
    return paddings_equal(padding, (struct padding){0}) ? x : qrt_tf_emit_pad(writer, x, 4, &pad);
}

/* TensorFlow's depthwise kernel has one stride and no dilation. Conv2D takes any groups. */
static bool is_plain_depthwise(const struct graph *graph, const struct node *node) {
    const struct conv_attributes *conv = node->attributes;
    const struct window *window = &conv->window;
    return conv->groups > 1 && conv->groups == qrt_value_dim(graph, node->inputs[0], 3) &&
           window->stride[0] == window->stride[1] && window->dilation[0] == 1 &&
           window->dilation[1] == 1;
}

static struct tf_output write_conv(struct tf_writer *writer, const struct node *node) {
    const struct conv_attributes *conv = node->attributes;
    struct dim_table *dims = writer->graph->dims;
    bool same = is_same(writer, node, &conv->window, conv->padding);
    bool depthwise = is_plain_depthwise(writer->graph, node);
    struct tf_output x = qrt_tf_read(writer, node, WEIGHTED_INPUT);
    if (!same)
        x = pad_image(writer, x, conv->padding, 0);
    struct tf_output filter = TF_TRANSPOSE(writer, qrt_tf_emit_weights(writer, node), 1, 2, 3, 0);
    if (depthwise) {
        const dim_id *size = node->inputs[WEIGHTED_WEIGHTS]->shape.dims,
                     groups = qrt_dim(dims, conv->groups);
        filter = TF_VIEW(writer, filter, size[1], size[2], groups,
                         qrt_dim_divide(dims, size[0], groups));
    }
    x = TF_OP(writer, depthwise ? "DepthwiseConv2dNative" : "Conv2D", x, filter);
    set_pair(writer, "strides", conv->window.stride);
    set_pair(writer, "dilations", conv->window.dilation);
    qrt_tf_set_text(writer, "padding", same ? "SAME" : "VALID");
    return TF_OP(writer, "BiasAdd", x, qrt_tf_read(writer, node, WEIGHTED_BIAS));
}

/* Pools. */

static const char *pool_obstacle(const struct graph *graph, const struct node *node) {
    (void)graph;
    const struct window *window = &((const struct pool_attributes *)node->attributes)->window;
    return window->dilation[0] > 1 || window->dilation[1] > 1 ? "a dilated pool" : NULL;
}

/* With what the last window of `ceil_mode` reaches beyond it. */
static struct padding covered_padding(struct dim_table *dims, const struct node *node) {
    const struct pool_attributes *pool = node->attributes;
    struct padding padding = pool->padding;
    for (int axis = 0; pool->ceil_mode && axis < 2; axis++) {
        dim_id last = qrt_dim_subtract(dims, node->outputs[0]->shape.dims[1 + axis], DIM_ONE);
        dim_id end = qrt_dim_add(
            dims, qrt_dim_multiply(dims, last, qrt_dim(dims, pool->window.stride[axis])),
            qrt_dim(dims, pool->window.size[axis]));
        dim_id filled =
            qrt_dim_add(dims, padding.before[axis], node->inputs[0]->shape.dims[1 + axis]);
        padding.after[axis] = qrt_dim_max(dims, qrt_dim_subtract(dims, end, filled), DIM_ZERO);
    }
    return padding;
}

static struct tf_output emit_pool(struct tf_writer *writer, const struct node *node,
                                  struct tf_output x, const char *padding) {
    const struct window *window = &((const struct pool_attributes *)node->attributes)->window;
    x = TF_OP(writer, node->op == &qrt_op_max_pool ? "MaxPool" : "AvgPool", x);
    set_pair(writer, "ksize", window->size);
    set_pair(writer, "strides", window->stride);
    qrt_tf_set_text(writer, "padding", padding);
    return x;
}

/* For each window of an average, the share of its taps that count. */
static struct tf_output emit_shares(struct tf_writer *writer, const struct node *node,
                                    struct padding covered) {
    const struct pool_attributes *pool = node->attributes;
    struct dim_table *dims = writer->graph->dims;
    struct shape counted = {
        4, {DIM_ONE, node->inputs[0]->shape.dims[1], node->inputs[0]->shape.dims[2], DIM_ONE}};
    for (int axis = 0; pool->count_padding && axis < 2; axis++) {
        dim_id after = qrt_dim_min(dims, pool->padding.after[axis], covered.after[axis]);
        counted.dims[1 + axis] = qrt_dim_add(dims, counted.dims[1 + axis],
                                             qrt_dim_add(dims, covered.before[axis], after));
        covered.before[axis] = DIM_ZERO;
        covered.after[axis] = qrt_dim_subtract(dims, covered.after[axis], after);
    }
    struct tf_output ones = TF_OP(writer, "BroadcastTo", qrt_tf_emit_real(writer, 1),
                                  qrt_tf_emit_shape(writer, &counted));
    return emit_pool(writer, node, pad_image(writer, ones, covered, 0), "VALID");
}

static struct tf_output write_pool(struct tf_writer *writer, const struct node *node) {
    const struct pool_attributes *pool = node->attributes;
    bool averages = node->op == &qrt_op_average_pool;
    struct padding covered = covered_padding(writer->graph->dims, node);
    struct tf_output x = qrt_tf_read(writer, node, 0);
    if (!(averages && pool->count_padding) && is_same(writer, node, &pool->window, covered))
        return emit_pool(writer, node, x, "SAME");
    x = emit_pool(writer, node, pad_image(writer, x, covered, averages ? 0 : -FLT_MAX), "VALID");
    if (!averages ||
        paddings_equal(covered, pool->count_padding ? pool->padding : (struct padding){0}))
        return x;
    /* A window that lies in the padding alone gives 0. */
    return TF_OP(writer, "RealDiv", x,
                 TF_BY(writer, "Maximum", emit_shares(writer, node, covered), FLT_EPSILON));
}

const struct tf_op_writer qrt_tf_window_writers[] = {
    {&qrt_op_conv, write_conv, NULL},
    {&qrt_op_max_pool, write_pool, pool_obstacle},
    {&qrt_op_average_pool, write_pool, pool_obstacle},
    {0},
};
