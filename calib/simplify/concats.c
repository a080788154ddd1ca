/* concat(a, b, c) becomes concat(concat(a, b), c) where the inner one exists already. In DenseNet
 * each value then lies in one concat, and can be written in place. */
#include "calib/graph/blocks.h"
#include "calib/simplify/passes.h"

#include <string.h>

static int concat_axis(const struct node *node) {
    return ((const struct axis_attributes *)node->attributes)->axis;
}

static bool is_prefix(const struct node *other, const struct node *node) {
    if (other->op != &qrt_op_concat || concat_axis(other) != concat_axis(node) ||
        other->input_count > node->input_count)
        return false;
    size_t bytes = (size_t)other->input_count * sizeof *node->inputs;
    return memcmp(other->inputs, node->inputs, bytes) == 0;
}

static bool nest(struct graph *graph, struct node *node, const bool *later) {
    const struct value *first = node->inputs[0];
    const struct node *longest = NULL;
    for (int i = 0; i < first->use_count; i++) {
        const struct node *other = first->uses[i].node;
        if (other && other->input_count > (longest ? longest->input_count : 1) &&
            is_prefix(other, node) && !later[other->outputs[0]->id] &&
            qrt_blocks_entered(other, node) >= 0)
            longest = other;
    }
    if (!longest)
        return false;
    int skipped = longest->input_count - 1, count = node->input_count - skipped;
    struct value **inputs =
        qrt_duplicate(graph->region, node->inputs + skipped, (size_t)count * sizeof *inputs);
    inputs[0] = longest->outputs[0];
    graph->insert_before = node->next;
    return qrt_supersede(graph, node, &qrt_op_concat, node->attributes, inputs, count);
}

/* Last to first, so that the earlier concats still list all their inputs. */
bool qrt_nest_concats(struct graph *graph) {
    bool changed = false;
    uint32_t first_new = graph->value_count;
    bool *later = NEW(graph->region, bool, 2 * (size_t)first_new); /* At most one new per node. */
    memset(later + first_new, true, first_new);
    for (struct node *node = graph->last; node; node = node->previous) {
        if (node->op != &qrt_op_concat)
            continue;
        later[node->outputs[0]->id] = true;
        changed |= nest(graph, node, later);
    }
    graph->insert_before = NULL;
    return changed;
}
