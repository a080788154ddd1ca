/* Moves transposes until they cancel, so that only inputs and outputs keep the model's layout.
 *
 * Importers put a transpose to channels-last before each image op, and one back after it. The first
 * kind rises towards the inputs, and every other transpose sinks towards the outputs. */
#include "calib/simplify/passes.h"
#include "calib/simplify/permutation.h"

#include <assert.h>

/* A value, as a transpose of the nearest one that is no transpose. */
struct view {
    struct value *base;
    struct permutation order;
};

static struct view view_of(struct value *value, struct permutation order) {
    for (; qrt_made_by(value, &qrt_op_transpose); value = value->producer->inputs[0])
        order = qrt_compose_orders(value->producer->attributes, &order, value->shape.rank);
    return (struct view){value, order};
}

static bool has_order(const struct node *transpose, const struct permutation *order, int rank) {
    return transpose && transpose->op == &qrt_op_transpose &&
           transpose->outputs[0]->shape.rank == rank &&
           qrt_orders_equal(transpose->attributes, order, rank);
}

static bool rises(const struct node *transpose) {
    return has_order(transpose, &qrt_to_channels_last, 4);
}

static bool is_free(struct view view) {
    return view.base->data || qrt_keeps_order(&view.base->shape, &view.order);
}

/* A transpose of `view.base`, other than `except`, that already gives the view. */
static struct node *find_twin(struct view view, const struct node *except) {
    for (int i = 0; i < view.base->use_count; i++) {
        struct node *user = view.base->uses[i].node;
        if (user != except && has_order(user, &view.order, view.base->shape.rank))
            return user;
    }
    return NULL;
}

/* Makes the view, straight after its base so that it can serve its twins' users too. */
static struct value *realize(struct graph *graph, struct view view) {
    struct value *base = view.base;
    const char *name = qrt_part_name(graph, base->name, "transposed");
    graph->insert_before = base->producer ? base->producer->next : graph->first;
    if (qrt_keeps_order(&base->shape, &view.order))
        return qrt_build_reshape(graph, name, base, qrt_permute_shape(&base->shape, &view.order));
    struct value *value = qrt_build_transpose(graph, name, base, view.order);
    assert(value);
    for (struct node *twin; (twin = find_twin(view, value->producer));)
        qrt_bypass(graph, twin, value);
    return value;
}

static bool can_permute(const struct node *node) {
    return node && node->output_count == 1 && (node->op->permute || node->op->scalar);
}

/* op(x, ...) becomes transpose(op(transpose(x, inverse), ...), order). */
static void permute_node(struct graph *graph, struct node *node, struct permutation order) {
    const struct shape *shape = &node->outputs[0]->shape;
    struct permutation inverse = qrt_invert_order(&order, shape->rank);
    for (int i = 0; i < node->input_count; i++)
        qrt_rewire(graph, node, i, realize(graph, view_of(node->inputs[i], inverse)));
    if (node->op->permute)
        node->op->permute(qrt_edit_attributes(graph, node), &order, shape->rank);
    qrt_restore_after(graph, node, qrt_permute_shape(shape, &inverse), &qrt_op_transpose, &order);
}

/* Joins a transpose with the one before it, and with its twins. */
static bool merge(struct graph *graph, struct node *node) {
    struct view view = view_of(node->outputs[0], qrt_identity_order());
    if (view.base == node->inputs[0] && !find_twin(view, node))
        return false;
    struct value *merged = realize(graph, view);
    qrt_bypass(graph, node, merged);
    return true;
}

/* Sinking. */

/* Other operands must follow for free; but an image's layout is worth a transpose of theirs. */
static bool can_sink(const struct node *node, const struct node *transpose) {
    struct permutation inverse =
        qrt_invert_order(transpose->attributes, node->outputs[0]->shape.rank);
    bool is_image = has_order(transpose, &qrt_to_channels_first, 4);
    for (int i = 0; i < node->input_count; i++) {
        struct view view = view_of(node->inputs[i], inverse);
        if (!is_free(view) && !(is_image && view.base == node->inputs[i]))
            return false;
    }
    return true;
}

static const struct node *sinking_producer(const struct value *value) {
    const struct node *transpose = qrt_made_by(value, &qrt_op_transpose);
    return rises(transpose) ? NULL : transpose;
}

static bool sink_through_node(struct graph *graph, struct node *node) {
    for (int i = 0; i < node->input_count; i++) {
        const struct node *transpose = sinking_producer(node->inputs[i]);
        if (transpose && can_sink(node, transpose)) {
            permute_node(graph, node, *(const struct permutation *)transpose->attributes);
            return true;
        }
    }
    return false;
}

static bool sink_through_reshape(struct graph *graph, struct node *node) {
    const struct node *transpose = sinking_producer(node->inputs[0]);
    struct swapped swapped;
    if (!transpose || !qrt_swap_reshape(graph->dims, &transpose->inputs[0]->shape,
                                        transpose->attributes, &node->outputs[0]->shape, &swapped))
        return false;
    struct value *base = transpose->inputs[0];
    if (qrt_keeps_order(&swapped.shape, &swapped.order))
        return qrt_supersede(graph, node, &qrt_op_reshape, node->attributes, INPUTS(base));
    base = qrt_build_reshape(graph, node->name, base, swapped.shape);
    return qrt_supersede(graph, node, &qrt_op_transpose, &swapped.order, INPUTS(base));
}

/* dense(flatten(transpose(x))): the weights can be transposed instead. */
static bool sink_into_weights(struct graph *graph, struct node *dense) {
    const struct node *flatten = qrt_made_by(dense->inputs[WEIGHTED_INPUT], &qrt_op_reshape);
    const struct node *transpose =
        flatten ? qrt_made_by(flatten->inputs[0], &qrt_op_transpose) : NULL;
    struct value *weights = dense->inputs[WEIGHTED_WEIGHTS];
    if (!transpose || weights->quantization)
        return false;
    const struct permutation *order = transpose->attributes;
    const struct shape *shape = &transpose->outputs[0]->shape;
    int kept = 0;
    while (kept < shape->rank && order->axes[kept] == kept &&
           qrt_dim_product(graph->dims, shape->dims + kept, shape->rank - kept) !=
               weights->shape.dims[1])
        kept++;
    int flat = shape->rank - kept;
    if (flat == QRT_MAX_RANK ||
        qrt_dim_product(graph->dims, shape->dims + kept, flat) != weights->shape.dims[1])
        return false;

    struct rearrangement undo = {.split = {1 + flat, {weights->shape.dims[0]}},
                                 .joined = weights->shape};
    for (int i = 0; i < flat; i++) {
        undo.split.dims[1 + i] = shape->dims[kept + i];
        undo.order.axes[1 + order->axes[kept + i] - kept] = 1 + i;
    }
    weights = qrt_build_rearrange(graph, weights->name, weights, &undo);
    struct value *input =
        qrt_build_reshape(graph, flatten->name, transpose->inputs[0], flatten->outputs[0]->shape);
    if (!weights || !input)
        return false;
    qrt_rewire(graph, dense, WEIGHTED_WEIGHTS, weights);
    qrt_rewire(graph, dense, WEIGHTED_INPUT, input);
    return true;
}

/* Rising. */

/* transpose(reshape(transpose(x))), which ends a channel shuffle or a depth-to-space, becomes
 * reshape(transpose(x)). This is qrt_swap_reshape's equation, read from the result back. */
static bool rise_through_reshape(struct graph *graph, struct node *node) {
    struct value *inner = node->inputs[0]->producer->inputs[0];
    const struct shape *shape = &node->outputs[0]->shape;
    struct swapped swapped;
    if (!qrt_made_by(inner, &qrt_op_transpose) ||
        !qrt_swap_reshape(graph->dims, shape, &qrt_to_channels_first, &inner->shape, &swapped))
        return false;
    struct value *value =
        realize(graph, view_of(inner, qrt_invert_order(&swapped.order, inner->shape.rank)));
    graph->insert_before = node;
    return qrt_supersede(graph, node, &qrt_op_reshape, shape, INPUTS(value));
}

/* By value id, for the values that there were when the pass began. */
struct passed {
    bool *marks;
    uint32_t count;
};

static bool pass_once(struct passed passed, const struct value *value) {
    if (value->id >= passed.count)
        return true;
    bool first = !passed.marks[value->id];
    passed.marks[value->id] = true;
    return first;
}

/* A transpose passes only a node that has no other user. Where several branches each bring one,
 * they merge at the fork, and the last to arrive goes on. `passed` lets only one through each node,
 * or a chain of them would each climb the whole chain. */
static bool rise(struct graph *graph, struct value *start, struct passed passed) {
    bool changed = false;
    struct value **pending = NULL;
    size_t count = 0;
    APPEND(graph->region, pending, count, start);
    while (count > 0) {
        struct node *node = pending[--count]->producer;
        if (!rises(node) || node->inputs[0]->use_count != 1)
            continue;
        struct node *above = node->inputs[0]->producer;
        if (qrt_made_by(node->inputs[0], &qrt_op_reshape)) {
            changed |= rise_through_reshape(graph, node);
        } else if (can_permute(above) && pass_once(passed, above->outputs[0])) {
            permute_node(graph, above, qrt_to_channels_first);
            qrt_bypass(graph, node, above->outputs[0]);
            for (int i = 0; i < above->input_count; i++)
                APPEND(graph->region, pending, count, above->inputs[i]);
            changed = true;
        }
    }
    return changed;
}

/* The pass. */

static bool sink(struct graph *graph, struct node *node) {
    if (node->op == &qrt_op_transpose)
        return merge(graph, node);
    if (node->op == &qrt_op_reshape)
        return sink_through_reshape(graph, node);
    if (node->op == &qrt_op_dense)
        return sink_into_weights(graph, node);
    return can_permute(node) && sink_through_node(graph, node);
}

static bool lift_each(struct graph *graph) {
    struct passed passed = {NEW(graph->region, bool, graph->value_count), graph->value_count};
    bool changed = false;
    for (struct node *node = graph->first; node; node = node->next)
        if (rises(node) && node->outputs[0]->use_count > 0)
            changed |= rise(graph, node->outputs[0], passed);
    graph->insert_before = NULL;
    return changed;
}

static bool become_reshape(struct graph *graph, struct node *node) {
    return node->op == &qrt_op_transpose &&
           qrt_keeps_order(&node->inputs[0]->shape, node->attributes) &&
           qrt_supersede(graph, node, &qrt_op_reshape, &node->outputs[0]->shape,
                         INPUTS(node->inputs[0]));
}

bool qrt_sink_transposes(struct graph *graph) {
    bool changed = qrt_rewrite_each(graph, sink);
    changed |= lift_each(graph);
    changed |= qrt_rewrite_each(graph, become_reshape);
    return changed;
}
