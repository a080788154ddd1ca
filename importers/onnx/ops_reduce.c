/* Reductions and softmax. */
#include "importers/onnx/translate.h"

static struct value *translate_reduce(struct site *site) {
    struct value *x = site->inputs[0].value;
    struct reduce_attributes reduce = {.function = (enum reduce_function)site->variant};
    bool keeps_axes = qrt_onnx_integer(site, "keepdims", 1);
    bool may_skip = qrt_onnx_integer(site, "noop_with_empty_axes", 0);
    struct moved_list place = {"axes", 1, reduce.function == REDUCE_SUM ? 13 : 18};
    struct integers given;
    int axes[QRT_MAX_RANK];
    if (!qrt_onnx_moved_integers(site, place, &given) ||
        !qrt_onnx_axes(site, given, x->shape.rank, axes))
        return NULL;
    if (given.count == 0 && may_skip)
        return x;
    for (int64_t i = 0; i < (given.count ? given.count : x->shape.rank); i++)
        reduce.axes[axes[i]] = true;
    struct value *y = qrt_build(site->graph, &qrt_op_reduce, site->name, &reduce, INPUTS(x));
    struct shape kept = {0};
    for (int axis = 0; y && axis < y->shape.rank; axis++)
        if (keeps_axes || !reduce.axes[axis])
            kept.dims[kept.rank++] = y->shape.dims[axis];
    return qrt_build_reshape(site->graph, qrt_part_name(site->graph, site->name, "squeezed"), y,
                             kept);
}

static struct value *translate_global_pool(struct site *site) {
    struct value *x = site->inputs[0].value;
    struct reduce_attributes reduce = {.function = (enum reduce_function)site->variant};
    for (int axis = 2; axis < x->shape.rank; axis++)
        reduce.axes[axis] = true;
    return qrt_build(site->graph, &qrt_op_reduce, site->name, &reduce, INPUTS(x));
}

/* Before opset 13 it runs over the given axis and all later ones together. */
static struct value *translate_softmax(struct site *site) {
    struct graph *graph = site->graph;
    struct value *x = site->inputs[0].value;
    bool flattens = site->opset < 13;
    struct axis_attributes softmax;
    if (!qrt_onnx_axis(site, qrt_onnx_integer(site, "axis", flattens ? 1 : -1), x->shape.rank,
                       &softmax.axis))
        return NULL;
    struct shape shape = x->shape;
    dim_id length =
        qrt_dim_product(graph->dims, shape.dims + softmax.axis, shape.rank - softmax.axis);
    if (flattens && length != shape.dims[softmax.axis]) {
        shape.rank = softmax.axis + 1;
        shape.dims[softmax.axis] = length;
    }
    struct value *rows =
        qrt_build_reshape(graph, qrt_part_name(graph, site->name, "rows"), x, shape);
    struct value *y = qrt_build(graph, &qrt_op_softmax, site->name, &softmax, INPUTS(rows));
    return qrt_build_reshape(graph, qrt_part_name(graph, site->name, "restored"), y, x->shape);
}

const struct translator qrt_onnx_reduce_ops[] = {
    {"ReduceMean", translate_reduce, 1, 2, REDUCE_MEAN, 0},
    {"ReduceSum", translate_reduce, 1, 2, REDUCE_SUM, 0},
    {"ReduceMax", translate_reduce, 1, 2, REDUCE_MAX, 0},
    {"ReduceMin", translate_reduce, 1, 2, REDUCE_MIN, 0},
    {"GlobalAveragePool", translate_global_pool, 1, 1, REDUCE_MEAN, 0},
    {"GlobalMaxPool", translate_global_pool, 1, 1, REDUCE_MAX, 0},
    {"Softmax", translate_softmax, 1, 1, 0, 0},
    {0},
};
