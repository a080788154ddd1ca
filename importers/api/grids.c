#include "importers/api/grids.h"

#include "calib/ops/ops.h"

/* The node that turns an input into real numbers, perhaps after moving it. */
static const struct node *find_dequantize(const struct value *value) {
    for (int i = 0; i < value->use_count; i++) {
        const struct node *reader = value->uses[i].node;
        if (reader && value->uses[i].index == 0 && qrt_only_moves(reader))
            reader = find_dequantize(reader->outputs[0]);
        if (reader && reader->op == &qrt_op_dequantize)
            return reader;
    }
    return NULL;
}

static const struct node *find_quantize(const struct value *value) {
    const struct node *writer = value->producer;
    while (writer && qrt_only_moves(writer))
        writer = writer->inputs[0]->producer;
    return writer && writer->op == &qrt_op_quantize ? writer : NULL;
}

static void add_grid(json_t *grids, const char *name, qrt_type type, const struct node *node) {
    if (!node)
        return;
    struct grid grid = ((const struct rounding_attributes *)node->attributes)->grid;
    int zero_point = (int)grid.zero_point + (type == QRT_S8 ? INT8_MIN : 0);
    json_object_set_new(
        grids, name, json_pack("{sf si}", "scale", (double)grid.scale, "zero_point", zero_point));
}

json_t *qrt_describe_grids(const struct graph *graph) {
    json_t *grids = qrt_json_keep(graph->region, json_object());
    for (int i = 0; i < graph->input_count; i++) {
        const struct value *input = graph->inputs[i];
        add_grid(grids, input->name, input->type, find_dequantize(input));
    }
    for (int i = 0; i < graph->output_count; i++) {
        const struct value *output = graph->outputs[i].value;
        add_grid(grids, graph->outputs[i].name, output->type, find_quantize(output));
    }
    return json_object_size(grids) ? grids : NULL;
}
