/* Folding: a node whose inputs are all known becomes a constant, or formulas of the sizes. */
#include "calib/ops/build.h"
#include "calib/ops/quantized.h"
#include "calib/ops/sizes.h"

enum { MAX_FOLDED_ELEMENTS = 1 << 28 };

static bool all_constant(const struct graph *graph, const dim_id *dims, int count) {
    for (int i = 0; i < count; i++)
        if (!qrt_dim_is_constant(graph->dims, dims[i]))
            return false;
    return true;
}

static bool is_known_now(const struct graph *graph, const struct node *node) {
    if (node->op == &qrt_op_sizes || node->op->sets_symbol || node->op->control)
        return false;
    for (int i = 0; i < node->input_count; i++)
        if (!qrt_is_known(node->inputs[i]) || node->inputs[i]->quantization)
            return false;
    const struct value *output = node->outputs[0];
    if (output->quantization || !all_constant(graph, output->shape.dims, output->shape.rank))
        return false;
    /* These two can put a fixed number of elements at a place that varies. */
    const struct slice_attributes *slice = node->attributes;
    const struct pad_attributes *pad = node->attributes;
    const dim_id *place = node->op == &qrt_op_slice ? slice->start
                          : node->op == &qrt_op_pad ? pad->before
                                                    : NULL;
    return !place || all_constant(graph, place, output->shape.rank);
}

static bool reads_formulas(const struct node *node) {
    for (int i = 0; i < node->input_count; i++)
        if (!node->inputs[i]->data)
            return true;
    return false;
}

/* NULL if the output is too large, or if evaluating fails: then so will the plan, and say why. */
static const void *evaluate_now(struct graph *graph, const struct node *node) {
    if (node->op == &qrt_op_reshape || (node->op == &qrt_op_transpose &&
                                        qrt_keeps_order(&node->inputs[0]->shape, node->attributes)))
        return node->inputs[0]->data;
    struct array output = qrt_value_array(graph, node->outputs[0]);
    if (qrt_array_elements(&output) > MAX_FOLDED_ELEMENTS)
        return NULL;
    struct region *scratch = qrt_region_child(graph->region);
    const int64_t *dims = qrt_dim_values(scratch, graph->dims, NULL);
    if (dims) {
        struct array *inputs = NEW(scratch, struct array, node->input_count);
        for (int i = 0; i < node->input_count; i++)
            inputs[i] = qrt_value_array(graph, node->inputs[i]);
        output = qrt_array_create(graph->region, output.type, output.shape);
        struct evaluation evaluation = {
            .node = node, .inputs = inputs, .outputs = &output, .dims = dims};
        if (!qrt_evaluate_node(&evaluation, scratch, NULL))
            output.data = NULL;
    }
    qrt_region_clear(scratch);
    return output.data;
}

bool qrt_fold(struct graph *graph, struct node *node) {
    if (node->output_count != 1 || !is_known_now(graph, node))
        return false;
    struct value *output = node->outputs[0];
    struct formulas formulas;
    if (!reads_formulas(node)) {
        output->data = evaluate_now(graph, node);
    } else if (qrt_fold_formulas(graph, node, &formulas)) {
        qrt_node_drop_inputs(node);
        node->op = &qrt_op_sizes;
        node->attributes = qrt_duplicate(graph->region, &formulas, sizeof formulas);
        output->data = qrt_settle_formulas(graph, &formulas);
        if (!output->data)
            return true;
    }
    if (!output->data)
        return false;
    output->origin = qrt_folded_origin(graph, node);
    output->producer = NULL;
    node->output_count = 0;
    qrt_graph_remove(graph, node);
    return true;
}
