/* One walk in running order. A node runs in int8 if its inputs are on grids and a rounding lies
 * ahead of its output, which it then does itself. The others get their inputs back in f32. */
#include "calib/quantize/given.h"

#include "calib/fuse/fuse.h"
#include "calib/graph/quantization.h"
#include "calib/ops/quantized.h"
#include "calib/ops/transformer.h"
#include "calib/quantize/embeddings.h"
#include "calib/quantize/scheme.h"

struct walk {
    struct graph *graph;
    const struct settings *settings;
    struct value **floats; /* By value id: the f32 copy of a value that is on a grid. */
};

static bool rounds(const struct node *node) {
    return node->op == &qrt_op_fake_quantize || node->op == &qrt_op_quantize;
}

static const struct grid *own_grid(const struct node *node) {
    return &((const struct rounding_attributes *)node->attributes)->grid;
}

/* The grid that every use of a value rounds it to, or NULL. Rounding keeps the order of numbers, so
 * it may as well come before a clamp or a move. */
static const struct grid *grid_ahead(const struct value *value) {
    const struct node *next = qrt_sole_consumer(value);
    for (; next; next = qrt_sole_consumer(value)) {
        bool moves = qrt_only_moves(next) && next->inputs[0] == value;
        if (!moves && next->op != &qrt_op_clamp && next->op->rule != RULE_JOINS)
            break;
        value = next->outputs[0];
    }
    const struct grid *grid = NULL;
    for (int i = 0; i < value->use_count; i++) {
        const struct node *user = value->uses[i].node;
        if (!user || !rounds(user) || (grid && !grids_equal(*grid, *own_grid(user))))
            return NULL;
        grid = own_grid(user);
    }
    return grid;
}

static bool has_given_weights(const struct graph *graph, const struct node *node) {
    return node->op->rule == RULE_WEIGHTED && node->inputs[WEIGHTED_WEIGHTS]->origin &&
           (!node->op->weight_layout(graph, node).depthwise || grid_ahead(node->outputs[0]));
}

static bool takes_row_grids(const struct node *node) {
    return node->op == &qrt_op_dense && node->inputs[WEIGHTED_WEIGHTS]->origin &&
           node->inputs[WEIGHTED_WEIGHTS]->origin->dynamic;
}

void qrt_open_dynamic_layers(struct graph *graph) {
    for (const struct node *node = graph->first; node; node = node->next) {
        if (!takes_row_grids(node))
            continue;
        struct value *weights = node->inputs[WEIGHTED_WEIGHTS];
        struct weight_origin fixed = {weights->origin->count, weights->origin->scales, false};
        weights->origin = qrt_duplicate(graph->region, &fixed, sizeof fixed);
    }
}

bool qrt_is_given_layer(const struct graph *graph, const struct node *node) {
    return has_given_weights(graph, node) &&
           (takes_row_grids(node) || qrt_given_grid(node->inputs[WEIGHTED_INPUT]));
}

struct given_census qrt_count_given(const struct graph *graph) {
    struct given_census census = {0};
    for (const struct node *node = graph->first; node; node = node->next) {
        bool weighted = node->op->rule == RULE_WEIGHTED;
        census.quantized |= rounds(node) || node->op == &qrt_op_dequantize ||
                            (weighted && node->inputs[WEIGHTED_WEIGHTS]->origin) ||
                            (node->op == &qrt_op_gather && node->inputs[0]->origin);
        census.layers += weighted;
        census.open_layers += weighted && !qrt_is_given_layer(graph, node);
    }
    return census;
}

/* Storage. */

static bool lies_on(const struct value *value, struct grid grid) {
    return is_given(value) && grids_equal(qrt_channel_grid(value->quantization, 0), grid);
}

static bool is_float_activation(const struct value *value) {
    return value->type == QRT_F32 && !value->data;
}

static void put_on_grid(const struct walk *walk, struct value *value, struct grid grid) {
    value->type = QRT_U8;
    value->quantization = qrt_given_quantization(walk->graph->region, grid);
}

/* As for qrt_node_set_input, a NULL node stands for the graph's outputs. */
static void read_as_float(const struct walk *walk, struct node *node, int index) {
    struct graph *graph = walk->graph;
    struct value *value = node ? node->inputs[index] : graph->outputs[index].value;
    if (!is_given(value))
        return;
    struct value **copy = &walk->floats[value->id];
    graph->insert_before = value->producer->next; /* In its block, and before all its readers. */
    if (!*copy)
        *copy =
            qrt_graph_add(graph, &qrt_op_convert, qrt_format(graph->region, "%s.f32", value->name),
                          NULL, INPUTS(value));
    graph->insert_before = NULL;
    qrt_node_set_input(graph, node, index, *copy);
}

/* Each kind of node. These return whether it runs in int8. */

static bool restore_weights(struct graph *graph, struct node *node) {
    const struct value *weights = node->inputs[WEIGHTED_WEIGHTS];
    struct array reals = qrt_value_array(graph, weights);
    struct array integers;
    const struct quantization *grids = qrt_find_integers(
        graph, weights, qrt_array_elements(&reals) / reals.shape.dims[0], &integers);
    if (!grids)
        return false;
    /* The step has room for the weights' zero points, or for those of rows, but not both. */
    for (int64_t row = 0; row < grids->count; row++)
        if (grids->zero_points[row] && !is_given(node->inputs[WEIGHTED_INPUT]))
            return false;
    struct value *restored =
        qrt_graph_constant(graph, qrt_format(graph->region, "%s.weights", node->name), integers);
    restored->quantization = grids;
    qrt_node_set_input(graph, node, WEIGHTED_WEIGHTS, restored);
    return true;
}

static bool adopt_layer(const struct walk *walk, struct node *node, const struct grid *ahead) {
    struct graph *graph = walk->graph;
    struct value *input = node->inputs[WEIGHTED_INPUT];
    bool by_rows = takes_row_grids(node) && input->type == QRT_F32;
    if (!has_given_weights(graph, node) || !(by_rows || is_given(input)) ||
        !restore_weights(graph, node))
        return false;
    if (by_rows) {
        graph->insert_before = node;
        input = qrt_graph_add(graph, &qrt_op_quantize_rows,
                              qrt_format(graph->region, "%s.u8", input->name),
                              &(struct rows_params){0}, INPUTS(input));
        graph->insert_before = NULL;
        put_on_grid(walk, input, (struct grid){1, 0});
        qrt_node_set_input(graph, node, WEIGHTED_INPUT, input);
    }
    if (ahead)
        put_on_grid(walk, node->outputs[0], *ahead);
    return true;
}

/* A part on another grid gets a rounding of its own, which fusion can make a table in the part's
 * producer. Then every part is written in place. */
static bool adopt_join(const struct walk *walk, struct node *node, const struct grid *ahead) {
    struct graph *graph = walk->graph;
    struct grid grid = ahead ? *ahead : qrt_channel_grid(node->inputs[0]->quantization, 0);
    for (int i = 0; !ahead && i < node->input_count; i++)
        if (!lies_on(node->inputs[i], grid))
            return false;
    for (int i = 0; i < node->input_count; i++) {
        struct value *part = node->inputs[i];
        if (!is_given(part) || lies_on(part, grid))
            continue;
        graph->insert_before = node;
        part = qrt_graph_add(graph, &qrt_op_fake_quantize, qrt_part_name(graph, node->name, "part"),
                             &(struct rounding_attributes){grid, QRT_U8}, INPUTS(part));
        graph->insert_before = NULL;
        part->producer->epilogue.result = qrt_node_result(node->inputs[i]->producer);
        put_on_grid(walk, part, grid);
        qrt_node_set_input(graph, node, i, part);
    }
    put_on_grid(walk, node->outputs[0], grid);
    return true;
}

static bool adopt_rescaling(const struct walk *walk, struct node *node, const struct grid *ahead) {
    unsigned parts = node->op->epilogue_parts ? node->op->epilogue_parts(walk->graph, node) : 0;
    for (int i = 0; i < node->input_count; i++)
        if (is_float_activation(node->inputs[i]) && !is_float_input(node, i) &&
            !(parts & READS_EITHER))
            return false;
    if (ahead)
        put_on_grid(walk, node->outputs[0], *ahead);
    return ahead || (parts & WRITES_EITHER);
}

static bool adopt(const struct walk *walk, struct node *node) {
    bool fed = takes_row_grids(node);
    for (int i = 0; i < node->input_count; i++)
        fed |= is_given(node->inputs[i]) && !is_float_input(node, i);
    if (!fed || node->output_count != 1 || node->outputs[0]->type != QRT_F32 ||
        qrt_is_excluded(walk->settings, node))
        return false;
    const struct grid *ahead = grid_ahead(node->outputs[0]);
    const struct value *first = node->inputs[0];
    struct grid grid = qrt_channel_grid(first->quantization, 0);
    bool blends_onto_grid = node->op->rule == RULE_KEEPS && ahead && lies_on(first, *ahead);
    if (is_given(first) && (qrt_keeps_grid(node, grid) || blends_onto_grid)) {
        put_on_grid(walk, node->outputs[0], grid);
        return true;
    }
    switch (node->op->rule) {
    case RULE_WEIGHTED:
        return adopt_layer(walk, node, ahead);
    case RULE_JOINS:
        return adopt_join(walk, node, ahead);
    case RULE_RESCALES:
        return adopt_rescaling(walk, node, ahead);
    default:
        return false;
    }
}

static void adopt_rounding(const struct walk *walk, struct node *node) {
    struct value *input = node->inputs[0], *output = node->outputs[0];
    struct grid grid = *own_grid(node);
    if (lies_on(input, grid)) {
        input->producer->epilogue.result = output;
        qrt_graph_replace(walk->graph, output, input);
        qrt_graph_remove(walk->graph, node);
        return;
    }
    if (input->type == QRT_F32)
        node->op = &qrt_op_convert;
    put_on_grid(walk, output, grid);
}

static bool visit(const struct walk *walk, struct node *node) {
    if (node->op == &qrt_op_fake_quantize)
        adopt_rounding(walk, node);
    else if (node->op == &qrt_op_dequantize)
        put_on_grid(walk, node->outputs[0], *own_grid(node));
    else if (node->op != &qrt_op_quantize)
        return adopt(walk, node);
    return true;
}

/* Findings. */

static void list_nodes(const struct graph *original, struct graph *graph,
                       const struct settings *settings, struct findings *findings) {
    const int64_t *dims = qrt_dim_values(graph->region, graph->dims, NULL);
    for (const struct node *node = original->first; node; node = node->next) {
        enum precision precision = node->op->rule == RULE_FLOAT      ? FLOAT_NO_INT8_FORM
                                   : qrt_is_excluded(settings, node) ? FLOAT_EXCLUDED
                                                                     : FLOAT_NOT_GIVEN;
        int64_t macs = qrt_node_macs(original, node, dims) + qrt_product_macs(node, dims);
        APPEND(graph->region, findings->nodes, findings->node_count,
               (struct node_finding){node, precision, .macs = macs});
    }
}

static void note_int8(struct findings *findings, const bool *in_int8) {
    for (size_t i = 0; i < findings->node_count; i++) {
        struct node_finding *finding = &findings->nodes[i];
        if (in_int8[finding->node->outputs[0]->id]) {
            finding->precision = PRECISION_INT8;
            finding->weight_sqnr_db = finding->output_sqnr_db = INFINITY;
        }
    }
    findings->int8_mac_share = qrt_int8_mac_share(findings);
}

void qrt_quantize_as_given(const struct graph *original, struct graph *graph,
                           const struct settings *settings, struct findings *findings) {
    struct walk walk = {graph, settings, NEW(graph->region, struct value *, graph->value_count)};
    bool *in_int8 = NEW(graph->region, bool, graph->value_count);
    for (struct node *node = graph->first; node; node = node->next) {
        bool int8 = in_int8[node->outputs[0]->id] = visit(&walk, node);
        for (int i = 0; i < node->input_count; i++)
            if (!int8 || is_float_input(node, i))
                read_as_float(&walk, node, i);
    }
    for (int i = 0; i < graph->output_count; i++)
        read_as_float(&walk, NULL, i);
    for (struct node *node = graph->first; node; node = node->next)
        if (!qrt_is_excluded(settings, node))
            qrt_restore_embedding(graph, node);
    if (findings->node_count == 0)
        list_nodes(original, graph, settings, findings);
    note_int8(findings, in_int8);
}
