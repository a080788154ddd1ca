#include "calib/quantize/embeddings.h"

#include "calib/ops/quantized.h"
#include "calib/quantize/scales.h"

#define LEAST_DB 30.0
/* Of all the constants. Smaller tables, as of positions, would add noise and save next to nothing.
 */
#define LEAST_SHARE 0.05
enum { LEAST_WIDTH = 16 };

static int64_t constant_elements(const struct graph *graph, const struct value *value) {
    struct array array = value->data ? qrt_value_array(graph, value) : (struct array){0};
    return array.data ? qrt_array_elements(&array) : 0;
}

/* Whether a node gathers whole rows of ordinary numbers from a constant. */
static bool is_embedding(const struct graph *graph, const struct node *node) {
    if (node->op != &qrt_op_gather)
        return false;
    const struct value *table = node->inputs[0];
    if (!table->data || table->type != QRT_F32 || table->shape.rank != 3 ||
        qrt_value_dim(graph, table, -1) < LEAST_WIDTH || node->inputs[1]->shape.dims[2] != DIM_ONE)
        return false;
    for (int64_t i = 0, count = constant_elements(graph, table); i < count; i++)
        if (!(fabsf(((const float *)table->data)[i]) < HUGE_MAGNITUDE))
            return false;
    return true;
}

bool qrt_choose_embeddings(struct prober *prober, const struct scheme *scheme, struct need *needs,
                           double *noise, qrt_error *error) {
    const struct graph *graph = scheme->statistics->graph;
    if (scheme->settings->disabled[PASS_BYTE_EMBEDDINGS])
        return true;
    double constants = 0;
    for (const struct node *node = graph->first; node; node = node->next)
        for (int i = 0; i < node->input_count; i++)
            constants += (double)constant_elements(graph, node->inputs[i]);

    /* Rounding the rows that are gathered is the same as rounding them in the table. */
    struct probe *probes = NEW(scheme->region, struct probe, graph->value_count);
    bool any = false;
    for (const struct node *node = graph->first; node; node = node->next)
        if (is_embedding(graph, node) && !qrt_is_excluded(scheme->settings, node) &&
            !node->inputs[0]->origin &&
            (double)constant_elements(graph, node->inputs[0]) >= LEAST_SHARE * constants)
            any = probes[node->outputs[0]->id].per_row = true;
    if (!any)
        return true;
    const double *noises = qrt_probe_each(prober, probes, error);
    for (uint32_t id = 0; noises && id < graph->value_count; id++) {
        needs[id].byte_table = probes[id].per_row && noises[id] < pow(10, -LEAST_DB / 10);
        needs[id].table_noise = needs[id].byte_table ? noises[id] : 0;
        *noise += needs[id].table_noise;
    }
    return noises;
}

static struct value *gather_part(struct graph *graph, const struct node *gather, const char *part,
                                 struct array table) {
    const char *name = qrt_part_name(graph, gather->name, part);
    struct value *constant = qrt_graph_constant(graph, qrt_part_name(graph, name, "table"), table);
    return qrt_graph_add(graph, &qrt_op_gather, name, NULL, INPUTS(constant, gather->inputs[1]));
}

static void gather_bytes(struct graph *graph, struct node *gather, struct row_range_block rows) {
    struct array table = qrt_value_array(graph, gather->inputs[0]);
    float *zero_points = NEW(graph->region, float, rows.rows);
    for (int64_t row = 0; row < rows.rows; row++)
        zero_points[row] = (float)rows.zero_points[row];
    qrt_shape column = table.shape;
    column.dims[2] = 1;

    graph->insert_before = gather;
    struct value *x =
        gather_part(graph, gather, "bytes", (struct array){QRT_U8, table.shape, rows.output});
    x = qrt_graph_add(graph, &qrt_op_convert, qrt_part_name(graph, gather->name, "f32"), NULL,
                      INPUTS(x));
    x = qrt_build_binary(
        graph, qrt_part_name(graph, gather->name, "centred"), BINARY_SUBTRACT, x,
        gather_part(graph, gather, "zero_points", (struct array){QRT_F32, column, zero_points}));
    x = qrt_build_binary(
        graph, qrt_part_name(graph, gather->name, "scaled"), BINARY_MULTIPLY, x,
        gather_part(graph, gather, "scales", (struct array){QRT_F32, column, rows.scales}));
    graph->insert_before = NULL;
    x->producer->epilogue.result = gather->outputs[0];
    qrt_graph_replace(graph, gather->outputs[0], x);
    qrt_graph_remove(graph, gather);
}

void qrt_quantize_embedding(struct graph *graph, struct node *gather) {
    struct array table = qrt_value_array(graph, gather->inputs[0]);
    gather_bytes(graph, gather, qrt_round_rows(graph->region, &table, NULL));
}

void qrt_restore_embedding(struct graph *graph, struct node *node) {
    if (node->op != &qrt_op_gather || !node->inputs[0]->origin || !is_embedding(graph, node))
        return;
    struct array integers;
    const struct quantization *grids = qrt_find_integers(
        graph, node->inputs[0], qrt_value_dim(graph, node->inputs[0], -1), &integers);
    if (!grids)
        return;
    uint8_t *bytes = integers.data;
    for (int64_t i = 0, count = qrt_array_elements(&integers); i < count; i++)
        bytes[i] = (uint8_t)(bytes[i] - INT8_MIN);
    for (int64_t row = 0; row < grids->count; row++)
        grids->zero_points[row] -= INT8_MIN;
    gather_bytes(graph, node,
                 (struct row_range_block){.rows = grids->count,
                                          .output = bytes,
                                          .scales = grids->scales,
                                          .zero_points = grids->zero_points});
}
