/* The edits that passes share. Dead nodes go at once, so that use counts can be trusted. */
#include "calib/simplify/passes.h"

#include <assert.h>

bool qrt_rewrite_each(struct graph *graph, bool (*rule)(struct graph *graph, struct node *node)) {
    bool changed = false;
    for (struct node *node = graph->first; node; node = node->next) {
        if (node->output_count != 1 || node->outputs[0]->use_count == 0)
            continue;
        graph->insert_before = node;
        changed |= rule(graph, node);
    }
    graph->insert_before = NULL;
    return changed;
}

static void remove_if_dead(struct graph *graph, struct value *value) {
    struct value **pending = NULL;
    size_t count = 0;
    APPEND(graph->region, pending, count, value);
    while (count > 0) {
        value = pending[--count];
        struct node *node = value->producer;
        if (!node || node->output_count != 1 || value->use_count > 0 || node->op->sets_symbol ||
            node->op->control)
            continue;
        qrt_graph_remove(graph, node);
        value->producer = NULL;
        for (int i = 0; i < node->input_count; i++)
            APPEND(graph->region, pending, count, node->inputs[i]);
    }
}

void qrt_rewire(struct graph *graph, struct node *node, int index, struct value *value) {
    struct value *old = node->inputs[index];
    qrt_node_set_input(graph, node, index, value);
    remove_if_dead(graph, old);
}

void qrt_bypass(struct graph *graph, struct node *node, struct value *value) {
    qrt_graph_replace(graph, node->outputs[0], value);
    remove_if_dead(graph, node->outputs[0]);
}

bool qrt_supersede(struct graph *graph, struct node *node, const struct op *op,
                   const void *attributes, struct value *const *inputs, int input_count) {
    struct value *old = node->outputs[0];
    struct value *value = qrt_graph_add(graph, op, old->name, attributes, inputs, input_count);
    if (!value)
        return false;
    value->name = old->name;
    value->shape = old->shape; /* Equal sizes, but users know them by these ids. */
    value->producer->name = node->name;
    qrt_bypass(graph, node, value);
    return true;
}

void qrt_restore_after(struct graph *graph, struct node *node, struct shape shape,
                       const struct op *op, const void *attributes) {
    struct value *output = node->outputs[0];
    output->shape = shape;
    graph->insert_before = node->next;
    struct value *restored = qrt_graph_add(graph, op, qrt_part_name(graph, node->name, op->name),
                                           attributes, INPUTS(output));
    assert(restored);
    qrt_graph_replace(graph, output, restored);
}

void *qrt_edit_attributes(struct graph *graph, struct node *node) {
    void *copy = qrt_duplicate(graph->region, node->attributes, node->op->attributes_bytes);
    node->attributes = copy;
    return copy;
}

bool qrt_is_scalar(const struct graph *graph, const struct value *value, float *scalar) {
    if (!value->data || value->type != QRT_F32)
        return false;
    struct array array = qrt_value_array(graph, value);
    if (qrt_array_elements(&array) != 1)
        return false;
    *scalar = *(const float *)value->data;
    return true;
}
