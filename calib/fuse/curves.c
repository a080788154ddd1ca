/* A quantized model spells swish as x * sigmoid(x), and rounds in between, so simplification cannot
 * join the two. But both factors are functions of one byte, and so is their product. */
#include "calib/fuse/fuse.h"
#include "calib/graph/quantization.h"
#include "calib/ops/ops.h"

enum { ENTRIES = UINT8_MAX + 1 };

/* A value as a table of another. */
struct curve {
    struct value *source;
    struct lookup_attributes lookup;
};

static struct curve curve_of(struct curve *const *curves, struct value *value) {
    if (curves[value->id])
        return *curves[value->id];
    struct curve identity = {.source = value};
    for (int i = 0; i < ENTRIES; i++)
        identity.lookup.table[i] = (uint8_t)i;
    return identity;
}

static struct lookup_attributes combine(const struct node *binary, const struct curve sides[2]) {
    float reals[3][ENTRIES];
    struct array arrays[3];
    for (int k = 0; k < 3; k++)
        arrays[k] = (struct array){QRT_F32, {1, {ENTRIES}}, reals[k]};
    for (int k = 0; k < 2; k++) {
        struct grid grid = qrt_channel_grid(binary->inputs[k]->quantization, 0);
        for (int i = 0; i < ENTRIES; i++)
            reals[k][i] = (float)(sides[k].lookup.table[i] - grid.zero_point) * grid.scale;
    }
    binary->op->evaluate(
        &(struct evaluation){.node = binary, .inputs = arrays, .outputs = &arrays[2]});
    struct lookup_attributes lookup;
    for (int i = 0; i < ENTRIES; i++)
        lookup.table[i] =
            qrt_quantize_value(qrt_channel_grid(binary->outputs[0]->quantization, 0), reals[2][i]);
    return lookup;
}

static void become_lookup(struct graph *graph, struct node *binary, const struct curve *curve) {
    qrt_node_set_input(graph, binary, 0, curve->source);
    qrt_node_drop_input(binary);
    binary->op = &qrt_op_lookup;
    binary->attributes = &curve->lookup;
}

void qrt_fuse_curves(struct graph *graph) {
    struct curve **curves = NEW(graph->region, struct curve *, graph->value_count);
    for (struct node *node = graph->first; node; node = node->next) {
        struct curve **curve = &curves[node->outputs[0]->id];
        if (!is_given(node->outputs[0]) || !is_given(node->inputs[0]))
            continue;
        struct curve first = curve_of(curves, node->inputs[0]);
        if (qrt_fits_table(node)) {
            struct lookup_attributes own = qrt_chain_table(node, node);
            for (int i = 0; i < ENTRIES; i++)
                first.lookup.table[i] = own.table[first.lookup.table[i]];
            *curve = qrt_duplicate(graph->region, &first, sizeof first);
        } else if (node->op == &qrt_op_binary && is_given(node->inputs[1])) {
            struct curve sides[] = {first, curve_of(curves, node->inputs[1])};
            if (sides[1].source != first.source)
                continue;
            first.lookup = combine(node, sides);
            *curve = qrt_duplicate(graph->region, &first, sizeof first);
            become_lookup(graph, node, *curve);
        }
    }
    qrt_graph_prune(graph);
}
