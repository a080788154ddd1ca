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

static bool *values_after_layers(struct region *region, const struct graph *graph) {
    bool *after = NEW(region, bool, graph->value_count);
    for (const struct node *node = graph->first; node; node = node->next)
        if (node->op->weight_layout || any_of(after, node->inputs, node->input_count))
            mark(after, node->outputs, node->output_count);
    return after;
}

static bool marks_a_float_output(const struct graph *graph, const bool *marks) {
    for (int i = 0; i < graph->output_count; i++)
        if (graph->outputs[i].value->type == QRT_F32 && marks[graph->outputs[i].value->id])
            return true;
    return false;
}

struct picks qrt_find_picks(struct region *region, const struct graph *graph) {
    const bool *before_layer = values_before_layers(region, graph);
    const bool *after_layer = values_after_layers(region, graph);
    bool *listed = NEW(region, bool, graph->value_count);
    struct picks picks = {.picked = NEW(region, bool, graph->value_count)};
    for (const struct node *node = graph->first; node; node = node->next) {
        if (!any_of(after_layer, node->outputs, node->output_count))
            continue;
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
    if (picks.candidate_count > 0 && marks_a_float_output(graph, picks.picked))
        return picks;
    return (struct picks){.picked = NEW(region, bool, graph->value_count)};
}

struct value **qrt_find_deciders(struct region *region, const struct graph *graph, size_t *count) {
    const bool *after_layer = values_after_layers(region, graph);
    bool *reached = NEW(region, bool, graph->value_count);
    struct value **deciders = NULL;
    *count = 0;
    if (marks_a_float_output(graph, after_layer))
        return NULL;
    for (int i = 0; i < graph->output_count; i++)
        mark(reached, &graph->outputs[i].value, 1);
    for (const struct node *node = graph->last; node; node = node->previous) {
        if (!any_of(reached, node->outputs, node->output_count))
            continue;
        struct value *output = node->outputs[0];
        if (output->type != QRT_F32)
            mark(reached, node->inputs, node->input_count);
        else if (after_layer[output->id] && !node->op->control)
            APPEND(region, deciders, *count, output);
    }
    return deciders;
}
