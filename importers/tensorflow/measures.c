/* Sizes that a model computes from its data, as detectors do with their counts of boxes. Each
 * becomes a size that the run decides, under a bound that follows from how it is computed. */
#include "importers/tensorflow/translate.h"

enum { DEEPEST_BOUND = 12, LARGEST_MEASURE = 1 << 24 };

static const struct dim_range unbounded = {INT32_MIN, INT32_MAX};

static struct dim_range either(struct dim_range a, struct dim_range b) {
    return (struct dim_range){min_i64(a.min, b.min), max_i64(a.max, b.max)};
}

static struct dim_range bound(struct graph *graph, const struct value *x, int depth);

static struct dim_range bound_arithmetic(struct graph *graph, const struct node *node, int depth) {
    static const enum dim_op ops[COMPUTE_FUNCTION_COUNT] = {[COMPUTE_ADD] = DIM_ADD,
                                                            [COMPUTE_SUBTRACT] = DIM_SUBTRACT,
                                                            [COMPUTE_MULTIPLY] = DIM_MULTIPLY,
                                                            [COMPUTE_MIN] = DIM_MIN,
                                                            [COMPUTE_MAX] = DIM_MAX};
    uint32_t function = ((const struct compute_attributes *)node->attributes)->params.function;
    if (function == COMPUTE_CAST)
        return bound(graph, node->inputs[0], depth);
    if (function == COMPUTE_SELECT)
        return either(bound(graph, node->inputs[1], depth), bound(graph, node->inputs[2], depth));
    if (ops[function] == DIM_CONSTANT)
        return unbounded;
    return qrt_dim_apply_to_ranges(ops[function], bound(graph, node->inputs[0], depth),
                                   bound(graph, node->inputs[1], depth));
}

/* A fold along the middle one of three axes. */
static struct dim_range bound_scan(struct graph *graph, const struct node *node, int depth) {
    uint32_t function = ((const struct scan_params *)node->attributes)->function;
    struct dim_range each = bound(graph, node->inputs[0], depth);
    struct dim_range count = {0, qrt_dim_bounds(graph->dims, node->inputs[0]->shape.dims[1]).max};
    if (function == COMPUTE_ADD)
        return qrt_dim_apply_to_ranges(DIM_MULTIPLY, each, count);
    return function == COMPUTE_MULTIPLY ? unbounded : each;
}

/* Of all the elements of `x`. */
static struct dim_range bound(struct graph *graph, const struct value *x, int depth) {
    const struct node *node = x->producer;
    struct dim_list known;
    if (x->type == QRT_BOOL)
        return (struct dim_range){0, 1};
    if (qrt_is_known(x) && qrt_value_dims(graph, x, "size", &known) && known.count > 0) {
        struct dim_range range = qrt_dim_bounds(graph->dims, known.items[0]);
        for (int64_t i = 1; i < known.count; i++)
            range = either(range, qrt_dim_bounds(graph->dims, known.items[i]));
        return range;
    }
    if (!node || x->type == QRT_F32 || depth > DEEPEST_BOUND)
        return unbounded;
    if (node->op == &qrt_op_compute)
        return bound_arithmetic(graph, node, depth + 1);
    if (node->op == &qrt_op_scan)
        return bound_scan(graph, node, depth + 1);
    bool moves =
        node->op == &qrt_op_reshape || node->op == &qrt_op_slice || node->op == &qrt_op_transpose;
    return moves ? bound(graph, node->inputs[0], depth + 1) : unbounded;
}

struct value *qrt_tf_element(struct tf_site *site, struct value *vector, int64_t index) {
    const struct node *node = vector->producer;
    if (node && node->op == &qrt_op_concat &&
        node->input_count == qrt_value_dim(site->graph, vector, 0)) {
        vector = node->inputs[index];
        index = 0;
    }
    return qrt_tf_span(site, vector, 0, (struct span){qrt_dim(site->graph->dims, index), DIM_ONE});
}

struct value *qrt_tf_measured(struct tf_site *site, struct value *sizes) {
    struct graph *graph = site->graph;
    int64_t count = sizes->shape.rank == 0 ? 1 : qrt_value_dim(graph, sizes, 0);
    if (qrt_is_known(sizes) || sizes->shape.rank > 1 || count < 0 || count > QRT_MAX_RANK)
        return sizes;
    dim_id items[QRT_MAX_RANK];
    for (int64_t i = 0; i < count; i++) {
        struct value *item = sizes->shape.rank ? qrt_tf_element(site, sizes, i) : sizes;
        if (!item)
            return sizes;
        struct dim_range range = bound(graph, item, 0);
        if (!qrt_is_known(item) &&
            (range.max > LARGEST_MEASURE || !(item = TF_WITH(site, MAX, item, 0))))
            return sizes;
        if (!qrt_build_measure(graph, site->name, item, qrt_dim(graph->dims, range.max), &items[i]))
            return sizes;
    }
    return qrt_build_reshape(graph, site->name,
                             qrt_build_sizes(graph, site->name, sizes->type, items, count),
                             sizes->shape);
}
