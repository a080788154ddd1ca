/* The ops by which a model rounds its own values: fake_quantize, quantize and dequantize. */
#include "calib/ops/common.h"
#include "calib/pack/transfer.h"

enum { SIGN_BIT = 0x80 };

static struct grid grid_of(const struct node *node) {
    return ((const struct rounding_attributes *)node->attributes)->grid;
}

static int to_stored(struct grid grid, float real) {
    struct clamp steps = {(float)-grid.zero_point, (float)(UINT8_MAX - grid.zero_point)};
    return isnan(real) ? 0 : (int)rintf(clamp_float(real / grid.scale, steps)) + grid.zero_point;
}

static float to_real(struct grid grid, int stored) {
    return (float)(stored - grid.zero_point) * grid.scale;
}

/* `value` as u8 on the node's grid. */
static struct operand read_rounded(struct lowering *lowering, const struct value *value) {
    struct operand input = read_operand(lowering, value);
    const struct quantization *grid =
        qrt_given_quantization(lowering->graph->region, grid_of(lowering->node));
    if (qrt_quantizations_equal(input.quantization, grid))
        return input;
    struct operand rounded = {qrt_writer_temporary(lowering->writer, QRT_U8, value->shape), grid};
    qrt_emit_transfer(lowering, input, NULL, NO_CLAMP, rounded);
    return rounded;
}

/* Between s8 and the u8 that is 128 more. */
static void flip_signs(struct lowering *lowering, struct view from, struct view to) {
    uint8_t *table = NEW(lowering->graph->region, uint8_t, UINT8_MAX + 1);
    for (int i = 0; i <= UINT8_MAX; i++)
        table[i] = (uint8_t)(i ^ SIGN_BIT);
    if (from.shape.rank > 0 && from.strides[from.shape.rank - 1] != DIM_ONE)
        from = qrt_as_rows(lowering, from);
    from.type = to.type = QRT_U8;
    EMIT(lowering, STEP_LOOKUP, NULL, to, from,
         qrt_emit_vector(lowering, QRT_U8, UINT8_MAX + 1, table));
}

static float fake_quantize(const struct node *node, float x) {
    return to_real(grid_of(node), to_stored(grid_of(node), x));
}

static void evaluate_fake_quantize(const struct evaluation *evaluation) {
    const float *input = evaluation->inputs->data;
    float *output = evaluation->outputs->data;
    for (int64_t i = 0, count = qrt_array_elements(evaluation->inputs); i < count; i++)
        output[i] = fake_quantize(evaluation->node, input[i]);
}

static bool lower_fake_quantize(struct lowering *lowering, const struct node *node,
                                qrt_error *error) {
    (void)error;
    struct operand input = node->outputs[0]->quantization ? read_operand(lowering, node->inputs[0])
                                                          : read_rounded(lowering, node->inputs[0]);
    qrt_emit_transfer(lowering, input, NULL, NO_CLAMP, write_operand(lowering, node->outputs[0]));
    return true;
}

const struct op qrt_op_fake_quantize = {
    .name = "fake_quantize",
    .attributes_bytes = sizeof(struct rounding_attributes),
    .rule = RULE_FLOAT,
    .infer = qrt_infer_elementwise,
    .evaluate = evaluate_fake_quantize,
    .lower = lower_fake_quantize,
    .scalar = fake_quantize,
    .permute = qrt_permute_nothing,
};

static bool infer_quantize(struct graph *graph, struct node *node, qrt_error *error) {
    if (!qrt_infer_elementwise(graph, node, error))
        return false;
    node->outputs[0]->type = ((const struct rounding_attributes *)node->attributes)->type;
    return true;
}

static void evaluate_quantize(const struct evaluation *evaluation) {
    const float *input = evaluation->inputs->data;
    uint8_t *output = evaluation->outputs->data;
    int flip = evaluation->outputs->type == QRT_S8 ? SIGN_BIT : 0;
    for (int64_t i = 0, count = qrt_array_elements(evaluation->inputs); i < count; i++)
        output[i] = (uint8_t)(to_stored(grid_of(evaluation->node), input[i]) ^ flip);
}

static bool lower_quantize(struct lowering *lowering, const struct node *node, qrt_error *error) {
    (void)error;
    struct view rounded = read_rounded(lowering, node->inputs[0]).view;
    if (node->outputs[0]->type == QRT_S8)
        flip_signs(lowering, rounded, qrt_write(lowering, node->outputs[0]));
    else
        qrt_alias(lowering, node->outputs[0], rounded);
    return true;
}

const struct op qrt_op_quantize = {
    .name = "quantize",
    .attributes_bytes = sizeof(struct rounding_attributes),
    .rule = RULE_FLOAT,
    .infer = infer_quantize,
    .evaluate = evaluate_quantize,
    .lower = lower_quantize,
};

static bool infer_dequantize(struct graph *graph, struct node *node, qrt_error *error) {
    (void)graph;
    const struct value *input = node->inputs[0];
    if (input->type != QRT_U8 && input->type != QRT_S8)
        return qrt_fail(error, "'%s' should be u8 or s8, but is %s", input->name,
                        qrt_type_name(input->type));
    node->outputs[0]->type = QRT_F32;
    node->outputs[0]->shape = input->shape;
    return true;
}

static void evaluate_dequantize(const struct evaluation *evaluation) {
    const uint8_t *input = evaluation->inputs->data;
    float *output = evaluation->outputs->data;
    int flip = evaluation->inputs->type == QRT_S8 ? SIGN_BIT : 0;
    for (int64_t i = 0, count = qrt_array_elements(evaluation->inputs); i < count; i++)
        output[i] = to_real(grid_of(evaluation->node), input[i] ^ flip);
}

static bool lower_dequantize(struct lowering *lowering, const struct node *node, qrt_error *error) {
    (void)error;
    const struct value *output = node->outputs[0];
    struct view bytes = qrt_read(lowering, node->inputs[0]);
    if (bytes.type == QRT_S8) {
        struct view flipped = output->quantization
                                  ? qrt_write(lowering, output)
                                  : qrt_writer_temporary(lowering->writer, QRT_U8, bytes.shape);
        flip_signs(lowering, bytes, flipped);
        bytes = flipped;
    } else if (output->quantization) {
        qrt_alias(lowering, output, bytes);
    }
    if (!output->quantization) {
        struct operand input = {bytes,
                                qrt_given_quantization(lowering->graph->region, grid_of(node))};
        qrt_emit_transfer(lowering, input, NULL, NO_CLAMP, write_operand(lowering, output));
    }
    return true;
}

const struct op qrt_op_dequantize = {
    .name = "dequantize",
    .attributes_bytes = sizeof(struct rounding_attributes),
    .rule = RULE_FLOAT,
    .infer = infer_dequantize,
    .evaluate = evaluate_dequantize,
    .lower = lower_dequantize,
};

/* Following grids through a float graph. */

bool qrt_only_moves(const struct node *node) {
    return node->op->rule == RULE_KEEPS && !(node->op->blends && node->op->blends(node));
}

static bool is_on_grid(struct grid grid, float limit) {
    return limit <= to_real(grid, 0) || limit >= to_real(grid, UINT8_MAX) ||
           limit == to_real(grid, to_stored(grid, limit));
}

bool qrt_keeps_grid(const struct node *node, struct grid grid) {
    if (node->op != &qrt_op_clamp)
        return qrt_only_moves(node);
    const struct clamp *clamp = node->attributes;
    return is_on_grid(grid, clamp->low) && is_on_grid(grid, clamp->high) &&
           clamp->low <= to_real(grid, UINT8_MAX) && clamp->high >= to_real(grid, 0);
}

const struct grid *qrt_given_grid(const struct value *value) {
    const struct node *source = value->producer;
    while (source && (qrt_only_moves(source) || source->op == &qrt_op_clamp))
        source = source->inputs[0]->producer;
    if (!source || (source->op != &qrt_op_fake_quantize && source->op != &qrt_op_dequantize))
        return NULL;
    const struct grid *grid = &((const struct rounding_attributes *)source->attributes)->grid;
    for (const struct node *node = value->producer; node != source;
         node = node->inputs[0]->producer)
        if (!qrt_keeps_grid(node, *grid))
            return NULL;
    return grid;
}
