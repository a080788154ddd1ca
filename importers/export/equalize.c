#include "importers/export/equalize.h"

#include "calib/graph/quantization.h"
#include "calib/ops/ops.h"

static void stretch_layer(struct graph *graph, struct node *node) {
    const struct quantization *output = node->outputs[0]->quantization;
    const struct value *weights = node->inputs[WEIGHTED_WEIGHTS];
    const struct value *bias = node->inputs[WEIGHTED_BIAS];
    struct quantization *grids = qrt_duplicate(graph->region, weights->quantization, sizeof *grids);
    grids->scales = NEW(graph->region, float, output->count);
    struct array reals = qrt_array_create(graph->region, QRT_F32, (qrt_shape){1, {output->count}});
    double largest = qrt_largest_scale(output);
    for (int64_t c = 0; c < output->count; c++) {
        double stretch = largest / output->scales[c];
        grids->scales[c] = (float)(weights->quantization->scales[c] * stretch);
        ((float *)reals.data)[c] = (float)(((const float *)bias->data)[c] * stretch);
    }
    struct value *stretched =
        qrt_graph_constant(graph, weights->name, qrt_value_array(graph, weights));
    stretched->quantization = grids;
    qrt_node_set_input(graph, node, WEIGHTED_WEIGHTS, stretched);
    qrt_node_set_input(graph, node, WEIGHTED_BIAS, qrt_graph_constant(graph, bias->name, reals));
}

/* Its limits are the same bytes in every channel. */
static void stretch_clamp(struct graph *graph, struct node *node, struct grid grid) {
    struct clamp limits = *(const struct clamp *)node->attributes, stored;
    qrt_stored_clamp(node->outputs[0]->quantization, limits, &stored);
    if (isfinite(limits.low))
        limits.low = (stored.low - (float)grid.zero_point) * grid.scale;
    if (isfinite(limits.high))
        limits.high = (stored.high - (float)grid.zero_point) * grid.scale;
    node->attributes = qrt_duplicate(graph->region, &limits, sizeof limits);
}

void qrt_equalize_scales(struct graph *graph) {
    for (struct node *node = graph->first; node; node = node->next) {
        struct value *output = node->outputs[0];
        if (grid_count(output->quantization) == 1)
            continue;
        float largest = qrt_largest_scale(output->quantization);
        struct quantization one = {1, qrt_duplicate(graph->region, &largest, sizeof largest),
                                   output->quantization->zero_points, false};
        if (node->op->rule == RULE_WEIGHTED)
            stretch_layer(graph, node);
        else if (node->op == &qrt_op_clamp)
            stretch_clamp(graph, node, qrt_channel_grid(&one, 0));
        output->quantization = qrt_duplicate(graph->region, &one, sizeof one);
    }
}
