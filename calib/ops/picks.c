#include "calib/ops/picks.h"

#include "calib/ops/ops.h"

static bool is_search(const struct op *op) {
    return op == &qrt_op_top || op == &qrt_op_find || op == &qrt_op_suppress;
}

static bool any_of(const bool *marks, struct value *const *values, int count) {
    for (int i = 0; i < count; i++)
        if (marks[values[i]->id])
            return true;
    return false;
}

static void mark(bool *marks, struct value *const *values, int count) {
    for (int i = 0; i < count; i++)
        marks[values[i]->id] = true;
}

static bool *values_before_layers(struct region *region, const struct graph *graph) {
    bool *before = NEW(region, bool, graph->value_count);
    for (const struct node *node = graph->last; node; node = node->previous)
        if (node->op->weight_layout || any_of(before, node->outputs, node->output_count))
            mark(before, node->inputs, node->input_count);
    return before;
}

static bool picks_a_float_output(const struct graph *graph, const bool *picked) {
    for (int i = 0; i < graph->output_count; i++)
        if (graph->outputs[i].value->type == QRT_F32 && picked[graph->outputs[i].value->id])
            return true;
    return false;
}

struct picks qrt_find_picks(struct region *region, const struct graph *graph) {
    const bool *before_layer = values_before_layers(region, graph);
    bool *after_layer = NEW(region, bool, graph->value_count);
    bool *listed = NEW(region, bool, graph->value_count);
    struct picks picks = {.picked = NEW(region, bool, graph->value_count)};
    for (const struct node *node = graph->first; node; node = node->next) {
        if (!node->op->weight_layout && !any_of(after_layer, node->inputs, node->input_count))
            continue;
        mark(after_layer, node->outputs, node->output_count);
        bool starts = is_search(node->op) && !before_layer[node->outputs[0]->id];
        if (!starts && !any_of(picks.picked, node->inputs, node->input_count))
            continue;
        mark(picks.picked, node->outputs, node->output_count);
        for (int i = 0; i < node->input_count && !node->op->control; i++) {
            uint32_t id = node->inputs[i]->id;
            if (node->inputs[i]->type == QRT_F32 && after_layer[id] && !picks.picked[id] &&
                !listed[id])
                APPEND(region, picks.candidates, picks.candidate_count, node->inputs[i]);
            listed[id] = true;
        }
    }
    if (picks.candidate_count > 0 && picks_a_float_output(graph, picks.picked))
        return picks;
    return (struct picks){.picked = NEW(region, bool, graph->value_count)};
}
