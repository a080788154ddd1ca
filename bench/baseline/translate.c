/* From fused graph ops to oneDNN's primitives. */
#include "bench/baseline/program.h"
#include "calib/observe/layer.h"
#include "calib/ops/ops.h"

#include <float.h>
#include <string.h>

static const struct eltwise no_function = {dnnl_alg_kind_undef, 0, 0};

static struct eltwise clamp_function(struct clamp clamp) {
    if (clamp.high == INFINITY && (clamp.low == -INFINITY || clamp.low == 0))
        return clamp.low == 0 ? (struct eltwise){dnnl_eltwise_relu, 0, 0} : no_function;
    return (struct eltwise){dnnl_eltwise_clip, fmaxf(clamp.low, -FLT_MAX),
                            fminf(clamp.high, FLT_MAX)};
}

static struct eltwise node_function(const struct node *node) {
    static const struct eltwise functions[UNARY_FUNCTION_COUNT] = {
        [UNARY_SIGMOID] = {dnnl_eltwise_logistic, 0, 0},
        [UNARY_TANH] = {dnnl_eltwise_tanh, 0, 0},
        [UNARY_SWISH] = {dnnl_eltwise_swish, 1, 0},
        [UNARY_GELU] = {dnnl_eltwise_gelu_erf, 0, 0},
        [UNARY_GELU_TANH] = {dnnl_eltwise_gelu_tanh, 0, 0},
        [UNARY_EXP] = {dnnl_eltwise_exp, 0, 0},
        [UNARY_SQRT] = {dnnl_eltwise_sqrt, 0, 0},
        [UNARY_ABS] = {dnnl_eltwise_abs, 0, 0},
    };
    if (node && node->op == &qrt_op_clamp)
        return clamp_function(*(const struct clamp *)node->attributes);
    if (!node || node->op != &qrt_op_unary)
        return no_function;
    const struct unary_params *unary = node->attributes;
    if (unary->function == UNARY_LEAKY_RELU)
        return (struct eltwise){dnnl_eltwise_relu, unary->alpha, 0};
    bool usual_ramp =
        fabsf(6 * unary->alpha - 1) < 1e-6F && unary->beta == 0.5F; /* All that 2.6 has. */
    if (unary->function == UNARY_HARD_SWISH && usual_ramp)
        return (struct eltwise){dnnl_eltwise_hardswish, unary->alpha, unary->beta};
    return functions[unary->function];
}

/* Calls a primitive of one source, and gives `node`'s output the layout that it chose. */
static bool call_simple(struct program *program, const struct node *node,
                        dnnl_primitive_t primitive, struct placed input) {
    struct placed output =
        qrt_program_lend(program, qrt_onednn_chosen(program->onednn, primitive, dnnl_query_dst_md));
    const dnnl_exec_arg_t arguments[] = {qrt_program_argument(program, DNNL_ARG_SRC, input),
                                         qrt_program_argument(program, DNNL_ARG_DST, output)};
    qrt_program_call(program, primitive, arguments, 2);
    qrt_program_put(program, node->outputs[0], output);
    return true;
}

/* The sum post-op adds to what the output holds: a residual's own memory, if nothing else needs it.
 */
static struct placed output_with_residual(struct program *program, const struct node *node,
                                          onednn_layout layout) {
    const struct value *residual = node->inputs[node->input_count - 1];
    struct placed found = qrt_program_find(program, residual);
    if (!residual->data && program->reads_left[residual->id] == 1 && found.buffer->holders == 1 &&
        dnnl_memory_desc_equal(found.layout, layout))
        return found;
    struct placed output = qrt_program_lend(program, layout);
    qrt_program_reorder(program, found, output);
    return output;
}

/* Also takes in an activation that follows. */
static bool convolve(struct program *program, const struct node *node,
                     const struct layer_geometry *geometry, struct layer_weights weights) {
    struct onednn *onednn = program->onednn;
    const struct node *next = qrt_sole_consumer(node->outputs[0]);
    struct eltwise activation = node_function(next);
    dnnl_format_tag_t tag = node->outputs[0]->shape.rank == 4 ? dnnl_format_tag_any : dnnl_nhwc;
    struct onednn_convolution convolution = {
        .input = qrt_program_layout(program, node->inputs[0], tag),
        .weights = qrt_layer_weights_layout(onednn, geometry, true),
        .bias = qrt_onednn_layout(onednn, 1, &geometry->outputs, dnnl_a),
        .output = qrt_program_layout(program, node->outputs[0], tag),
        .window = geometry->window,
        .attributes = qrt_onednn_post_ops(onednn, node->epilogue.has_residual,
                                          clamp_function(node->epilogue.clamp), activation),
    };
    dnnl_primitive_t primitive = qrt_onednn_convolution(onednn, &convolution);
    struct placed input = qrt_program_read(program, node->inputs[0],
                                           qrt_onednn_chosen(onednn, primitive, dnnl_query_src_md));
    onednn_layout layout = qrt_onednn_chosen(onednn, primitive, dnnl_query_dst_md);
    struct placed output = node->epilogue.has_residual ? output_with_residual(program, node, layout)
                                                       : qrt_program_lend(program, layout);
    const dnnl_exec_arg_t arguments[] = {
        qrt_program_argument(program, DNNL_ARG_SRC, input),
        qrt_program_argument(program, DNNL_ARG_DST, output),
        {DNNL_ARG_WEIGHTS,
         qrt_onednn_copy(onednn, weights.weights, qrt_layer_weights_layout(onednn, geometry, false),
                         qrt_onednn_chosen(onednn, primitive, dnnl_query_weights_md))},
        {DNNL_ARG_BIAS, qrt_onednn_memory(onednn, convolution.bias, (void *)weights.bias)},
    };
    qrt_program_call(program, primitive, arguments, COUNT_OF(arguments));
    qrt_program_put(program, (activation.algorithm ? next : node)->outputs[0], output);
    return true;
}

static bool translate_weighted(struct program *program, const struct node *node) {
    struct layer_geometry geometry = qrt_layer_geometry(node, program->dims);
    return convolve(program, node, &geometry,
                    (struct layer_weights){node->inputs[WEIGHTED_WEIGHTS]->data,
                                           node->inputs[WEIGHTED_BIAS]->data});
}

/* As a depthwise 1x1 convolution, which takes blocked layouts and post-ops. */
static bool translate_affine(struct program *program, const struct node *node) {
    const struct affine_attributes *affine = node->attributes;
    if (affine->count == 1 || affine->axis != node->inputs[0]->shape.rank - 1)
        return false;
    struct layer_geometry geometry = qrt_layer_geometry(node, program->dims);
    geometry.groups = affine->count;
    return convolve(program, node, &geometry,
                    (struct layer_weights){affine->scales, affine->shifts});
}

static bool translate_function(struct program *program, const struct node *node) {
    struct eltwise function = node_function(node);
    struct placed input = qrt_program_find(program, node->inputs[0]);
    return function.algorithm &&
           call_simple(program, node, qrt_onednn_eltwise(program->onednn, input.layout, function),
                       input);
}

static bool call_pooling(struct program *program, const struct node *node,
                         struct onednn_pooling pooling) {
    struct placed input = qrt_program_find(program, node->inputs[0]);
    pooling.input = input.layout;
    pooling.output = qrt_program_layout(program, node->outputs[0], dnnl_format_tag_any);
    return call_simple(program, node, qrt_onednn_pooling(program->onednn, &pooling), input);
}

static bool translate_pool(struct program *program, const struct node *node) {
    const struct pool_attributes *pool = node->attributes;
    struct onednn_pooling pooling = {.algorithm = node->op == &qrt_op_max_pool ? dnnl_pooling_max
                                                  : pool->count_padding
                                                      ? dnnl_pooling_avg_include_padding
                                                      : dnnl_pooling_avg_exclude_padding};
    struct onednn_window *window = &pooling.window;
    for (int axis = 0; axis < 2; axis++) {
        window->size[axis] = pool->window.size[axis];
        window->stride[axis] = pool->window.stride[axis];
        window->before[axis] = program->dims[pool->padding.before[axis]];
        /* oneDNN has no ceil mode: the last window gets more padding, which must not be counted. */
        int64_t after = program->dims[pool->padding.after[axis]];
        int64_t reach =
            (program->dims[node->outputs[0]->shape.dims[1 + axis]] - 1) * window->stride[axis] +
            window->size[axis] - window->before[axis] -
            program->dims[node->inputs[0]->shape.dims[1 + axis]];
        window->after[axis] = max_i64(after, reach);
        if (pool->window.dilation[axis] > 1 || (reach > after && pool->count_padding))
            return false;
    }
    return call_pooling(program, node, pooling);
}

static bool translate_reduce(struct program *program, const struct node *node) {
    static const bool spatial[QRT_MAX_RANK] = {false, true, true};
    const struct reduce_attributes *reduce = node->attributes;
    qrt_shape shape = qrt_shape_evaluate(&node->inputs[0]->shape, program->dims);
    struct onednn_pooling pooling = {
        .algorithm = dnnl_pooling_avg_exclude_padding,
        .window = {.size = {shape.dims[1], shape.dims[2]}, .stride = {1, 1}}};
    return reduce->function == REDUCE_MEAN && shape.rank == 4 &&
           memcmp(reduce->axes, spatial, sizeof spatial) == 0 &&
           call_pooling(program, node, pooling);
}

/* oneDNN has half-pixel centres alone. Nearest agrees with the usual modes at whole ratios. */
static bool translate_resize(struct program *program, const struct node *node) {
    const struct resize_params *mode = &((const struct resize_attributes *)node->attributes)->mode;
    bool linear = mode->function == RESIZE_LINEAR;
    bool fits = linear ? mode->coordinates == RESIZE_HALF_PIXEL ||
                             mode->coordinates == RESIZE_PYTORCH_HALF_PIXEL
                       : mode->coordinates == (mode->rounding == RESIZE_FLOOR ? RESIZE_ASYMMETRIC
                                                                              : RESIZE_HALF_PIXEL);
    for (int axis = 1; axis <= 2 && !linear; axis++)
        fits = fits && program->dims[node->outputs[0]->shape.dims[axis]] %
                               program->dims[node->inputs[0]->shape.dims[axis]] ==
                           0;
    if (!fits)
        return false;
    struct placed input = qrt_program_find(program, node->inputs[0]);
    dnnl_alg_kind_t algorithm = linear ? dnnl_resampling_linear : dnnl_resampling_nearest;
    onednn_layout output = qrt_program_layout(program, node->outputs[0], dnnl_format_tag_any);
    return call_simple(program, node,
                       qrt_onednn_resampling(program->onednn, algorithm, input.layout, output),
                       input);
}

static bool translate_binary(struct program *program, const struct node *node) {
    static const dnnl_alg_kind_t algorithms[BINARY_FUNCTION_COUNT] = {
        [BINARY_ADD] = dnnl_binary_add,      [BINARY_SUBTRACT] = dnnl_binary_sub,
        [BINARY_MULTIPLY] = dnnl_binary_mul, [BINARY_DIVIDE] = dnnl_binary_div,
        [BINARY_MIN] = dnnl_binary_min,      [BINARY_MAX] = dnnl_binary_max};
    enum binary_function function = ((const struct binary_attributes *)node->attributes)->function;
    const struct shape *shape = &node->outputs[0]->shape;
    /* Only the right side may broadcast. */
    bool swapped = !qrt_shapes_equal(&node->inputs[0]->shape, shape) &&
                   (function == BINARY_ADD || function == BINARY_MULTIPLY);
    const struct value *other = node->inputs[!swapped];
    bool alike = qrt_shapes_equal(&other->shape, shape);
    if (!algorithms[function] || !qrt_shapes_equal(&node->inputs[swapped]->shape, shape) ||
        (!alike && shape->rank != 4))
        return false;
    struct placed left = qrt_program_find(program, node->inputs[swapped]);
    struct placed right =
        alike ? qrt_program_read(program, other, left.layout) : qrt_program_find(program, other);
    struct placed output = qrt_program_lend(program, left.layout);
    dnnl_primitive_attr_t attributes = qrt_onednn_post_ops(
        program->onednn, false, clamp_function(node->epilogue.clamp), no_function);
    const dnnl_exec_arg_t arguments[] = {qrt_program_argument(program, DNNL_ARG_SRC_0, left),
                                         qrt_program_argument(program, DNNL_ARG_SRC_1, right),
                                         qrt_program_argument(program, DNNL_ARG_DST, output)};
    qrt_program_call(program,
                     qrt_onednn_binary(program->onednn, algorithms[function], left.layout,
                                       right.layout, attributes),
                     arguments, 3);
    qrt_program_put(program, node->outputs[0], output);
    return true;
}

static bool translate_concat(struct program *program, const struct node *node) {
    static const int image_axes[] = {0, 2, 3, 1};
    if (node->outputs[0]->shape.rank != 4)
        return false;
    int count = node->input_count;
    onednn_layout *layouts = NEW(program->region, onednn_layout, count);
    dnnl_exec_arg_t *arguments = NEW(program->region, dnnl_exec_arg_t, count + 1);
    for (int i = 0; i < count; i++) {
        struct placed part = qrt_program_find(program, node->inputs[i]);
        layouts[i] = part.layout;
        arguments[i] = qrt_program_argument(program, DNNL_ARG_MULTIPLE_SRC + i, part);
    }
    int axis = image_axes[((const struct axis_attributes *)node->attributes)->axis];
    dnnl_primitive_t primitive = qrt_onednn_concat(program->onednn, axis, layouts, count);
    struct placed output =
        qrt_program_lend(program, qrt_onednn_chosen(program->onednn, primitive, dnnl_query_dst_md));
    arguments[count] = qrt_program_argument(program, DNNL_ARG_DST, output);
    qrt_program_call(program, primitive, arguments, count + 1);
    qrt_program_put(program, node->outputs[0], output);
    return true;
}

/* Reads the input as `from`, and calls the same memory the output, as `to`. */
static bool relabel(struct program *program, const struct node *node, dnnl_format_tag_t from,
                    dnnl_format_tag_t to) {
    struct placed placed = qrt_program_read(program, node->inputs[0],
                                            qrt_program_layout(program, node->inputs[0], from));
    placed.layout = qrt_program_layout(program, node->outputs[0], to);
    qrt_program_put(program, node->outputs[0], placed);
    return true;
}

static bool translate_reshape(struct program *program, const struct node *node) {
    return relabel(program, node, dnnl_nhwc, dnnl_nhwc);
}

static bool translate_transpose(struct program *program, const struct node *node) {
    if (node->outputs[0]->shape.rank != 4)
        return false;
    if (memcmp(node->attributes, (int[]){0, 2, 3, 1}, sizeof(int[4])) == 0)
        return relabel(program, node, dnnl_nhwc, dnnl_nchw);
    return memcmp(node->attributes, (int[]){0, 3, 1, 2}, sizeof(int[4])) == 0 &&
           relabel(program, node, dnnl_nchw, dnnl_nhwc);
}

bool qrt_program_translate(struct program *program, const struct node *node) {
    static const struct {
        const struct op *op;
        bool (*translate)(struct program *program, const struct node *node);
    } rows[] = {
        {&qrt_op_conv, translate_weighted},       {&qrt_op_dense, translate_weighted},
        {&qrt_op_affine, translate_affine},       {&qrt_op_clamp, translate_function},
        {&qrt_op_unary, translate_function},      {&qrt_op_max_pool, translate_pool},
        {&qrt_op_average_pool, translate_pool},   {&qrt_op_reduce, translate_reduce},
        {&qrt_op_resize, translate_resize},       {&qrt_op_binary, translate_binary},
        {&qrt_op_concat, translate_concat},       {&qrt_op_reshape, translate_reshape},
        {&qrt_op_transpose, translate_transpose},
    };
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i]->type != QRT_F32)
            return false;
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (rows[i].op == node->op)
            return rows[i].translate(program, node);
    return false;
}
