#include "calib/fuse/fuse.h"

#include "calib/graph/blocks.h"
#include "calib/graph/quantization.h"
#include "calib/ops/ops.h"
#include "kernels/row_range/row_range.h"

/* Both tables are by value id. */
struct fusion {
    struct graph *graph;
    bool *unrounded;
    const struct value **taken_over; /* The last value that its producer has absorbed, or NULL. */
};

static unsigned parts_of(const struct graph *graph, const struct node *node) {
    return node && node->op->epilogue_parts ? node->op->epilogue_parts(graph, node) : 0;
}

/* A rounding of the model's own also saturates, which often stands for a ReLU. So it stays, unless
 * a clamp follows that is on the same grid. */
static bool must_be_stored(const struct value *value, unsigned part) {
    const struct node *next = qrt_sole_consumer(value);
    if (!is_given(value) || part == TAKES_TABLE)
        return false;
    return part != TAKES_CLAMP ||
           !qrt_quantizations_equal(value->quantization, next->outputs[0]->quantization);
}

/* The producer of `value`, if it can take `part` and nothing else needs the value. Nothing can
 * follow a table. */
static struct node *host_of(const struct graph *graph, const struct value *value, unsigned part) {
    struct node *host = value->producer;
    bool open = value->use_count == 1 && (parts_of(graph, host) & part) && !host->epilogue.table;
    return open && !must_be_stored(value, part) ? host : NULL;
}

static bool has_clamp(const struct node *node) {
    return node->epilogue.clamp.low != -INFINITY || node->epilogue.clamp.high != INFINITY;
}

const struct value *qrt_node_result(const struct node *node) {
    return node->epilogue.result ? node->epilogue.result : node->outputs[0];
}

static const struct value *stands_for(const struct fusion *fusion, const struct value *value) {
    return fusion->taken_over[value->id] ? fusion->taken_over[value->id] : value;
}

/* Notes that a value is no longer stored. */
static void skip_rounding(const struct fusion *fusion, const struct value *value) {
    fusion->unrounded[stands_for(fusion, value)->id] = !is_given(value);
}

/* Makes `host` write what `guest`, the sole consumer of its output, wrote. */
static void absorb(const struct fusion *fusion, struct node *host, struct node *guest) {
    struct graph *graph = fusion->graph;
    struct value *result = host->outputs[0];
    if (!host->epilogue.table)
        skip_rounding(fusion, result);
    fusion->taken_over[result->id] = stands_for(fusion, guest->outputs[0]);
    result->type = guest->outputs[0]->type;
    result->quantization = guest->outputs[0]->quantization;
    if (guest->op != &qrt_op_convert)
        host->epilogue.result = qrt_node_result(guest);
    qrt_graph_replace(graph, guest->outputs[0], result);
    qrt_graph_remove(graph, guest);
}

static bool takes_channel_scales(const struct graph *graph, const struct node *node) {
    return node->op->takes_channel_scales && node->op->takes_channel_scales(graph, node);
}

/* Whether `host` can write `result`'s storage with `clamp`. */
static bool can_write(const struct graph *graph, const struct node *host,
                      const struct value *result, struct clamp clamp) {
    struct clamp stored;
    return (result->type == host->outputs[0]->type || (parts_of(graph, host) & WRITES_EITHER)) &&
           (grid_count(result->quantization) == 1 || takes_channel_scales(graph, host)) &&
           qrt_stored_clamp(result->quantization, clamp, &stored);
}

struct node *qrt_residual_host(const struct graph *graph, const struct node *add) {
    if (add->op != &qrt_op_binary ||
        ((const struct binary_attributes *)add->attributes)->function != BINARY_ADD ||
        !qrt_shapes_equal(&add->inputs[0]->shape, &add->inputs[1]->shape))
        return NULL;
    /* A constant stays f32, and the quantizer must get the answer that fusion will. */
    if (add->inputs[0]->data || add->inputs[1]->data)
        return NULL;
    struct node *hosts[2];
    for (int side = 0; side < 2; side++) {
        struct node *host = host_of(graph, add->inputs[side], TAKES_RESIDUAL);
        qrt_type type = add->inputs[1 - side]->type;
        bool floats = (parts_of(graph, host) & TAKES_FLOAT_RESIDUAL) && type == QRT_F32 &&
                      add->inputs[side]->type == QRT_F32 && add->outputs[0]->type == QRT_F32;
        bool fits = host && !host->epilogue.has_residual && !has_clamp(host) &&
                    (floats || type == host->inputs[0]->type) && qrt_blocks_entered(host, add) == 0;
        hosts[side] = fits ? host : NULL;
    }
    if (!hosts[0] || !hosts[1])
        return hosts[0] ? hosts[0] : hosts[1];
    /* The later one: it moves down to the add, and so keeps its input alive the least. */
    struct node *later = add->previous;
    while (later != hosts[0] && later != hosts[1])
        later = later->previous;
    return later;
}

static void fuse_residual(const struct fusion *fusion, struct node *add) {
    struct graph *graph = fusion->graph;
    struct node *host = qrt_residual_host(graph, add);
    if (!host)
        return;
    qrt_graph_move(graph, host, add);
    qrt_node_append_input(graph, host, add->inputs[add->inputs[0] == host->outputs[0]]);
    host->epilogue.has_residual = true;
    absorb(fusion, host, add);
}

static void fuse_clamp(const struct fusion *fusion, struct node *node) {
    struct graph *graph = fusion->graph;
    struct node *host =
        node->op == &qrt_op_clamp ? host_of(graph, node->inputs[0], TAKES_CLAMP) : NULL;
    if (!host)
        return;
    struct clamp outer = *(const struct clamp *)node->attributes;
    struct clamp both = {clamp_float(host->epilogue.clamp.low, outer),
                         clamp_float(host->epilogue.clamp.high, outer)};
    if (!can_write(graph, host, node->outputs[0], both))
        return;
    host->epilogue.clamp = both;
    absorb(fusion, host, node);
}

/* Ends a chain at its last node, so that the walk over the graph stays valid. */
static void fuse_table(const struct fusion *fusion, struct node *last) {
    struct graph *graph = fusion->graph;
    const struct node *next = qrt_sole_consumer(last->outputs[0]);
    if (!qrt_fits_table(last) || (next && qrt_fits_table(next)))
        return;
    struct node *first = last;
    while (first->inputs[0]->use_count == 1 && first->inputs[0]->producer &&
           qrt_fits_table(first->inputs[0]->producer))
        first = first->inputs[0]->producer;
    if (first == last && parts_of(graph, last))
        return; /* A lone clamp or affine is cheaper than a table. */

    for (const struct node *node = last; node != first; node = node->inputs[0]->producer)
        skip_rounding(fusion, node->inputs[0]);
    struct lookup_attributes lookup = qrt_chain_table(first, last);
    struct value *input = first->inputs[0];
    struct node *host = host_of(graph, input, TAKES_TABLE);
    if (host) {
        host->epilogue.table = qrt_duplicate(graph->region, lookup.table, sizeof lookup.table);
        host->epilogue.table_input = input->quantization;
        absorb(fusion, host, last);
    } else {
        last->op = &qrt_op_lookup;
        last->attributes = qrt_duplicate(graph->region, &lookup, sizeof lookup);
        qrt_node_set_input(graph, last, 0, input);
    }
}

/* A conversion goes into its producer, or else a dequantization into its consumers. */
static void fuse_convert(const struct fusion *fusion, struct node *node) {
    struct graph *graph = fusion->graph;
    if (node->op != &qrt_op_convert)
        return;
    struct value *input = node->inputs[0];
    struct value *output = node->outputs[0];
    struct node *host = host_of(graph, input, WRITES_EITHER);
    if (!host || !can_write(graph, host, output, host->epilogue.clamp))
        host = host_of(graph, input, TAKES_ROUNDING);
    if (host) {
        absorb(fusion, host, node);
        return;
    }
    for (int i = output->use_count - 1; i >= 0 && output->type == QRT_F32; i--) {
        struct use use = output->uses[i];
        if ((parts_of(graph, use.node) & READS_EITHER) &&
            (grid_count(input->quantization) == 1 || takes_channel_scales(graph, use.node)))
            qrt_node_set_input(graph, use.node, use.index, input);
    }
}

/* What a table is to a fixed grid: GELU goes into the step that finds each row's range. */
static void fuse_row_function(const struct fusion *fusion, struct node *node) {
    struct graph *graph = fusion->graph;
    const struct node *unary = node->op == &qrt_op_quantize_rows ? node->inputs[0]->producer : NULL;
    if (!unary || unary->op != &qrt_op_unary || unary->outputs[0]->use_count != 1 ||
        unary->inputs[0]->type != QRT_F32)
        return;
    uint32_t function = ((const struct unary_params *)unary->attributes)->function;
    if (function != UNARY_GELU && function != UNARY_GELU_TANH)
        return;
    struct rows_params rows = {function == UNARY_GELU ? ROW_GELU : ROW_GELU_TANH};
    node->attributes = qrt_duplicate(graph->region, &rows, sizeof rows);
    qrt_node_set_input(graph, node, 0, unary->inputs[0]);
}

/* The node that writes `value` in f32, if it is this arithmetic alone on two f32 tensors of the
 * same shape, and `reader` alone reads it. */
static const struct node *private_binary(const struct value *value, enum binary_function function,
                                         const struct node *reader) {
    const struct node *node = value->producer;
    if (!node || node->op != &qrt_op_binary || value->type != QRT_F32 || has_clamp(node) ||
        ((const struct binary_attributes *)node->attributes)->function != function ||
        qrt_blocks_entered(node, reader) != 0)
        return NULL;
    for (int i = 0; i < value->use_count; i++)
        if (value->uses[i].node != reader)
            return NULL;
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i]->type != QRT_F32 || node->inputs[i]->data ||
            !qrt_shapes_equal(&node->inputs[i]->shape, &value->shape))
            return NULL;
    return node;
}

/* A sum of squared differences along the last axis, as in an anomaly map, stores neither. */
static void fuse_distance(const struct fusion *fusion, struct node *node) {
    if (node->op != &qrt_op_reduce)
        return;
    const struct reduce_attributes *reduce = node->attributes;
    int rank = node->inputs[0]->shape.rank;
    if (reduce->function > REDUCE_MEAN || rank == 0 || !reduce->axes[rank - 1])
        return;
    const struct node *square = private_binary(node->inputs[0], BINARY_MULTIPLY, node);
    const struct node *difference = square && square->inputs[0] == square->inputs[1]
                                        ? private_binary(square->inputs[0], BINARY_SUBTRACT, square)
                                        : NULL;
    if (!difference)
        return;
    qrt_node_set_input(fusion->graph, node, 0, difference->inputs[0]);
    qrt_node_append_input(fusion->graph, node, difference->inputs[1]);
}

const bool *qrt_fuse(struct graph *graph, const struct settings *settings) {
    /* In the order of an epilogue. */
    static const struct {
        enum pass pass;
        void (*visit)(const struct fusion *fusion, struct node *node);
    } passes[] = {
        {PASS_FUSE_RESIDUALS, fuse_residual}, {PASS_FUSE_CLAMPS, fuse_clamp},
        {PASS_FUSE_TABLES, fuse_table},       {PASS_FUSE_TABLES, fuse_row_function},
        {PASS_FUSE_CONVERTS, fuse_convert},   {PASS_FUSE_DISTANCES, fuse_distance},
    };
    struct fusion fusion = {graph, NEW(graph->region, bool, graph->value_count),
                            NEW(graph->region, const struct value *, graph->value_count)};
    if (!settings->disabled[PASS_FUSE_TABLES])
        qrt_fuse_curves(graph);
    for (size_t i = 0; i < COUNT_OF(passes); i++) {
        if (settings->disabled[passes[i].pass])
            continue;
        for (struct node *node = graph->first; node; node = node->next)
            passes[i].visit(&fusion, node);
        qrt_graph_prune(graph);
    }
    return fusion.unrounded;
}
