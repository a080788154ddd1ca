/* Ops that move quantized integers about, or clip them, as PyTorch does for 7-bit grids. */
#include "calib/ops/quantized.h"
#include "importers/onnx/translate.h"

#include <string.h>

static bool find_grid(const struct value *value, struct grid *grid) {
    const struct node *source = value ? value->producer : NULL;
    if (!source || source->op != &qrt_op_quantize)
        return false;
    *grid = ((const struct rounding_attributes *)source->attributes)->grid;
    grid->zero_point += value->type == QRT_S8 ? INT8_MIN : 0;
    return true;
}

static bool holds_data(const struct site *site, int input) {
    const struct value *value = site->inputs[input];
    return value && (value->type == QRT_U8 || value->type == QRT_S8) &&
           value->type == site->inputs[0]->type;
}

bool qrt_onnx_moves_bytes(const struct site *site) {
    static const char *const movers[] = {
        "Reshape", "Flatten", "Squeeze", "Unsqueeze",    "Slice",        "Transpose", "Split",
        "Gather",  "Concat",  "Resize",  "DepthToSpace", "SpaceToDepth", "Clip"};
    const char *op = site->node->op;
    struct grid grid;
    if (site->input_count == 0 || !holds_data(site, 0))
        return false;
    if (strcmp(op, "MaxPool") == 0)
        return true;
    if (!find_grid(site->inputs[0], &grid))
        return false;
    /* These take the integer 0 for the real one. */
    bool moves = (strcmp(op, "Relu") == 0 && grid.zero_point == 0) ||
                 (strcmp(op, "Pad") == 0 && (grid.zero_point == 0 || site->inputs[2]));
    for (size_t i = 0; i < COUNT_OF(movers); i++)
        moves |= strcmp(op, movers[i]) == 0;
    return moves;
}

bool qrt_onnx_move_bytes(struct site *site, const struct translator *translator) {
    struct graph *graph = site->graph;
    struct grid one = {1, 0};
    find_grid(site->inputs[0], &one);
    struct model_grid grid = {1, .scales = &one.scale, .zero_points = &one.zero_point};
    qrt_type type = site->inputs[0]->type;
    for (int i = site->input_count - 1; i >= 0; i--) {
        struct value **input = &site->inputs[i];
        if (holds_data(site, i) &&
            !(*input = qrt_build_dequantize(graph, qrt_part_name(graph, (*input)->name, "real"),
                                            *input, &grid)))
            return false;
    }
    if (!qrt_onnx_translate(site, translator))
        return false;
    for (size_t i = 0; i < site->node->n_outputs; i++) {
        struct value **output = &site->outputs[i];
        if (*output && (*output)->type == QRT_F32)
            *output = qrt_build_quantize(graph, qrt_part_name(graph, site->name, "integers"),
                                         *output, &grid, type);
    }
    return true;
}
