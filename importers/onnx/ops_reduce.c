/* Reductions and softmax. */
#include "importers/onnx/translate.h"

static struct value *translate_reduce(struct site *site) {
    struct value *x = site->inputs[0];
    struct reduction reduction = {.function = (enum reduction_function)site->variant,
                                  .keeps_axes = qrt_onnx_integer(site, "keepdims", 1)};
    bool may_skip = qrt_onnx_integer(site, "noop_with_empty_axes", 0);
    struct moved_list place = {"axes", 1, reduction.function == REDUCTION_SUM ? 13 : 18};
    struct integers given;
    if (!qrt_onnx_moved_integers(site, place, &given) ||
        !qrt_mark_axes(site->graph, given, x->shape.rank, reduction.axes))
        return NULL;
    for (int axis = 0; given.count == 0 && !may_skip && axis < x->shape.rank; axis++)
        reduction.axes[axis] = true;
    return qrt_build_reduce(site->graph, site->name, x, reduction);
}

static struct value *translate_global_pool(struct site *site) {
    struct reduction reduction = {(enum reduction_function)site->variant, .keeps_axes = true};
    if (reduction.function == REDUCTION_L2)
        qrt_onnx_require(site, "p", 2);
    for (int axis = 2; axis < site->inputs[0]->shape.rank; axis++)
        reduction.axes[axis] = true;
    return qrt_build_reduce(site->graph, site->name, site->inputs[0], reduction);
}

static struct value *translate_cumulative(struct site *site) {
    struct scan_params scan = {(uint32_t)site->variant,
                               qrt_onnx_integer(site, "exclusive", 0) ? SCAN_EXCLUSIVE
                                                                      : SCAN_INCLUSIVE,
                               qrt_onnx_integer(site, "reverse", 0) != 0};
    int axis = 0;
    return qrt_value_axis(site->graph, site->inputs[1], site->inputs[0]->shape.rank, &axis)
               ? qrt_build_scan(site->graph, site->name, site->inputs[0], axis, scan)
               : NULL;
}

/* Softmax and its kin. */

static struct value *build_hardmax(struct site *site, struct value *x, int axis) {
    struct graph *graph = site->graph;
    struct value *best =
        qrt_build_top(graph, site->name, x, axis, (struct top_attributes){.count = DIM_ONE});
    struct value *hot =
        qrt_build_compute(graph, site->name, COMPUTE_EQUAL,
                          INPUTS(best, qrt_build_positions(graph, site->name, &x->shape, axis)));
    return qrt_build_cast(graph, site->name, hot, x->type);
}

enum { SOFTMAX, LOG_SOFTMAX, HARDMAX };

/* Before opset 13 it runs over the given axis and all later ones together. */
static struct value *translate_softmax(struct site *site) {
    struct graph *graph = site->graph;
    struct value *x = site->inputs[0];
    bool flattens = site->opset < 13;
    int axis = 0;
    if (!qrt_onnx_input_axis(site, flattens ? 1 : -1, &axis))
        return NULL;
    struct shape shape = x->shape;
    dim_id length = qrt_dim_product(graph->dims, shape.dims + axis, shape.rank - axis);
    if (flattens && length != shape.dims[axis]) {
        shape.rank = axis + 1;
        shape.dims[axis] = length;
    }
    struct value *rows =
        qrt_build_reshape(graph, qrt_part_name(graph, site->name, "rows"), x, shape);
    if (!rows)
        return NULL;
    struct value *y = site->variant == HARDMAX ? build_hardmax(site, rows, axis)
                                               : qrt_build_softmax(graph, site->name, rows, axis,
                                                                   site->variant == LOG_SOFTMAX);
    return qrt_build_reshape(graph, qrt_part_name(graph, site->name, "restored"), y, x->shape);
}

const struct translator qrt_onnx_reduce_ops[] = {
    {"ReduceMean", translate_reduce, 1, 2, REDUCTION_MEAN, "Stored axes."},
    {"ReduceSum", translate_reduce, 1, 2, REDUCTION_SUM, "Stored axes."},
    {"ReduceMax", translate_reduce, 1, 2, REDUCTION_MAX, "Stored axes."},
    {"ReduceMin", translate_reduce, 1, 2, REDUCTION_MIN, "Stored axes."},
    {"ReduceProd", translate_reduce, 1, 2, REDUCTION_PRODUCT, "Stored axes."},
    {"ReduceSumSquare", translate_reduce, 1, 2, REDUCTION_SUM_SQUARE, "Stored axes."},
    {"ReduceL1", translate_reduce, 1, 2, REDUCTION_L1, "Stored axes."},
    {"ReduceL2", translate_reduce, 1, 2, REDUCTION_L2, "Stored axes."},
    {"ReduceLogSum", translate_reduce, 1, 2, REDUCTION_LOG_SUM, "Stored axes."},
    {"ReduceLogSumExp", translate_reduce, 1, 2, REDUCTION_LOG_SUM_EXP, "Stored axes."},
    {"GlobalAveragePool", translate_global_pool, 1, 1, REDUCTION_MEAN, 0},
    {"GlobalMaxPool", translate_global_pool, 1, 1, REDUCTION_MAX, 0},
    {"GlobalLpPool", translate_global_pool, 1, 1, REDUCTION_L2, "A `p` of 2."},
    {"CumSum", translate_cumulative, 2, 2, COMPUTE_ADD, "Stored axes."},
    {"CumProd", translate_cumulative, 2, 2, COMPUTE_MULTIPLY, "Stored axes."},
    {"Softmax", translate_softmax, 1, 1, SOFTMAX, 0},
    {"LogSoftmax", translate_softmax, 1, 1, LOG_SOFTMAX, 0},
    {"Hardmax", translate_softmax, 1, 1, HARDMAX, 0},
    {0},
};
