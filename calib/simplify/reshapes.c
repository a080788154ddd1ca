/* Sinks reshapes below elementwise ops. The convs of a 1-D network then meet their BatchNorms and
 * activations directly, and the reshapes between its layers cancel. So does the conv inside a
 * transposed one, once its crop has sunk too. */
#include "calib/simplify/passes.h"

/* What `value` is a reshape of, unless that is a graph input, which is reshaped for free. */
static struct value *source_of(const struct value *value) {
    const struct node *reshape = qrt_made_by(value, &qrt_op_reshape);
    return reshape && reshape->inputs[0]->producer ? reshape->inputs[0] : NULL;
}

static dim_id last_dim(const struct shape *shape) {
    return shape->rank ? shape->dims[shape->rank - 1] : DIM_ONE;
}

/* Whether `value` is a weighted layer's output, rearranged, and nothing else needs either. */
static bool comes_from_layer(const struct value *value) {
    while (value->use_count == 1 &&
           (qrt_made_by(value, &qrt_op_reshape) || qrt_made_by(value, &qrt_op_transpose)))
        value = value->producer->inputs[0];
    return value->use_count == 1 && value->producer && value->producer->op->rule == RULE_WEIGHTED;
}

static bool is_along_channels(const struct node *node) {
    const struct affine_attributes *affine = node->attributes;
    return affine->count == 1 || affine->axis == node->outputs[0]->shape.rank - 1;
}

/* An affine's channels may repeat along a longer axis, where weights will absorb them. */
static bool affine_fits(const struct graph *graph, const struct node *node,
                        const struct value *source) {
    int64_t count = ((const struct affine_attributes *)node->attributes)->count;
    int64_t channels = qrt_dim_value(graph->dims, last_dim(&source->shape));
    return is_along_channels(node) && (count == 1 || channels == count ||
                                       (count > 0 && channels > 0 && channels % count == 0 &&
                                        comes_from_layer(node->inputs[0])));
}

static const float *repeat(struct graph *graph, const float *values, int64_t count,
                           int64_t length) {
    float *repeated = NEW(graph->region, float, length);
    for (int64_t i = 0; i < length; i++)
        repeated[i] = values[i % count];
    return repeated;
}

static void move_affine(struct graph *graph, struct node *node, const struct value *source) {
    struct affine_attributes *affine = qrt_edit_attributes(graph, node);
    int64_t length = affine->count == 1 ? 1 : qrt_value_dim(graph, source, -1);
    *affine = (struct affine_attributes){(int)max_i64(source->shape.rank - 1, 0), length,
                                         repeat(graph, affine->scales, affine->count, length),
                                         repeat(graph, affine->shifts, affine->count, length)};
}

static bool works_on(const struct graph *graph, const struct node *node,
                     const struct value *source) {
    const struct shape *inner = &source->shape;
    if (node->op == &qrt_op_affine)
        return affine_fits(graph, node, source);
    if (node->op != &qrt_op_binary)
        return node->op->scalar != NULL;
    const struct value *other = source_of(node->inputs[1]);
    return other && qrt_shapes_equal(&other->shape, inner) &&
           qrt_shapes_equal(&node->inputs[0]->shape, &node->inputs[1]->shape);
}

static bool sink_reshape(struct graph *graph, struct node *node) {
    const struct value *source = node->input_count ? source_of(node->inputs[0]) : NULL;
    if (!source || !works_on(graph, node, source))
        return false;
    struct shape outer = node->outputs[0]->shape;
    if (node->op == &qrt_op_affine)
        move_affine(graph, node, source);
    for (int i = 0; i < node->input_count; i++)
        qrt_rewire(graph, node, i, source_of(node->inputs[i]));
    qrt_restore_after(graph, node, source->shape, &qrt_op_reshape, &outer);
    return true;
}

/* A constant that spans the axes into which a layer's outputs are split, such as the bias of
 * attention's heads, is applied before the split. */
static bool sink_split(struct graph *graph, struct node *node) {
    struct value *source = node->op == &qrt_op_binary ? source_of(node->inputs[0]) : NULL;
    if (!source || !node->inputs[1]->data || source->shape.rank == 0 ||
        !comes_from_layer(node->inputs[0]))
        return false;
    struct shape outer = node->inputs[0]->shape, flat = source->shape;
    const struct shape *spans = &node->inputs[1]->shape;
    int first = 0;
    while (first < outer.rank && spans->dims[first] == DIM_ONE)
        first++;
    for (int axis = first; axis < outer.rank; axis++)
        if (spans->dims[axis] != outer.dims[axis])
            return false;
    if (outer.rank - first < 2 ||
        qrt_dim_product(graph->dims, spans->dims, spans->rank) != last_dim(&flat))
        return false;
    for (int axis = 0; axis + 1 < flat.rank; axis++)
        flat.dims[axis] = DIM_ONE;
    qrt_rewire(graph, node, 1,
               qrt_build_reshape(graph, node->inputs[1]->name, node->inputs[1], flat));
    qrt_rewire(graph, node, 0, source);
    qrt_restore_after(graph, node, source->shape, &qrt_op_reshape, &outer);
    return true;
}

static bool sink_crop(struct graph *graph, struct node *node) {
    if (node->op == &qrt_op_affine ? !is_along_channels(node) : !node->op->scalar)
        return false;
    const struct node *crop = qrt_made_by(node->inputs[0], &qrt_op_slice);
    if (!crop || node->inputs[0]->use_count != 1)
        return false;
    struct value *whole = crop->inputs[0];
    if (!comes_from_layer(whole) || last_dim(&whole->shape) != last_dim(&node->inputs[0]->shape))
        return false;
    qrt_rewire(graph, node, 0, whole);
    qrt_restore_after(graph, node, whole->shape, &qrt_op_slice, crop->attributes);
    return true;
}

bool qrt_sink_reshapes(struct graph *graph) {
    bool changed = qrt_rewrite_each(graph, sink_crop);
    changed |= qrt_rewrite_each(graph, sink_split);
    changed |= qrt_rewrite_each(graph, sink_reshape);
    return changed;
}
