/* Sinks reshapes below elementwise ops. The convs of a 1-D network then meet their BatchNorms and
 * activations directly, and the reshapes between its layers cancel. */
#include "calib/simplify/passes.h"

/* What `value` is a reshape of, unless that is a graph input, which is reshaped for free. */
static struct value *source_of(const struct value *value) {
    const struct node *reshape = qrt_made_by(value, &qrt_op_reshape);
    return reshape && reshape->inputs[0]->producer ? reshape->inputs[0] : NULL;
}

static dim_id last_dim(const struct shape *shape) {
    return shape->rank ? shape->dims[shape->rank - 1] : DIM_ONE;
}

static bool works_on(const struct node *node, const struct shape *inner) {
    const struct shape *outer = &node->outputs[0]->shape;
    if (node->op == &qrt_op_affine) {
        const struct affine_attributes *affine = node->attributes;
        return affine->count == 1 ||
               (affine->axis == outer->rank - 1 && last_dim(inner) == last_dim(outer));
    }
    if (node->op != &qrt_op_binary)
        return node->op->scalar != NULL;
    const struct value *other = source_of(node->inputs[1]);
    return other && qrt_shapes_equal(&other->shape, inner) &&
           qrt_shapes_equal(&node->inputs[0]->shape, &node->inputs[1]->shape);
}

static bool sink_reshape(struct graph *graph, struct node *node) {
    const struct value *source = node->input_count ? source_of(node->inputs[0]) : NULL;
    if (!source || !works_on(node, &source->shape))
        return false;
    struct shape outer = node->outputs[0]->shape;
    if (node->op == &qrt_op_affine) {
        struct affine_attributes *affine = qrt_edit_attributes(graph, node);
        affine->axis = (int)max_i64(source->shape.rank - 1, 0);
    }
    for (int i = 0; i < node->input_count; i++)
        qrt_rewire(graph, node, i, source_of(node->inputs[i]));
    qrt_restore_after(graph, node, source->shape, &qrt_op_reshape, &outer);
    return true;
}

bool qrt_sink_reshapes(struct graph *graph) {
    return qrt_rewrite_each(graph, sink_reshape);
}
