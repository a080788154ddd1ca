/* Functions of one element: computed in f32, and looked up in a table in u8. */
#include "calib/graph/quantization.h"
#include "calib/ops/common.h"
#include "calib/pack/transfer.h"

#define FINEST_SWISH_STEP 0.002F

float qrt_unary_value(const struct unary_params *unary, float x) {
    float ramp = clamp_float(unary->alpha * x + unary->beta, (struct clamp){0, 1});
    switch ((enum unary_function)unary->function) {
    case UNARY_LEAKY_RELU:
        return x < 0 ? unary->alpha * x : x;
    case UNARY_SIGMOID:
        return 1 / (1 + expf(-x));
    case UNARY_TANH:
        return tanhf(x);
    case UNARY_SWISH:
        return x / (1 + expf(-x));
    case UNARY_HARD_SIGMOID:
        return ramp;
    case UNARY_HARD_SWISH:
        return x * ramp;
    case UNARY_GELU:
        return x / 2 * erfcf(-x * (float)M_SQRT1_2);
    case UNARY_GELU_TANH:
        return x / 2 * (1 + tanhf((float)(M_2_SQRTPI * M_SQRT1_2) * (x + 0.044715F * x * x * x)));
    case UNARY_ERF:
        return erff(x);
    case UNARY_EXP:
        return expf(x);
    case UNARY_SQRT:
        return sqrtf(x);
    case UNARY_ABS:
        return fabsf(x);
    case UNARY_FUNCTION_COUNT:
        break;
    }
    return NAN;
}

static float scalar(const struct node *node, float x) {
    return qrt_unary_value(node->attributes, x);
}

static void evaluate(const struct evaluation *evaluation) {
    const float *input = evaluation->inputs->data;
    float *output = evaluation->outputs->data;
    for (int64_t i = 0, count = qrt_array_elements(evaluation->inputs); i < count; i++)
        output[i] = scalar(evaluation->node, input[i]);
}

/* The function's real value: a chain's is composed, so that nothing between is rounded. */
static float real_value(const struct node *node, float x) {
    if (node->op != &qrt_op_affine)
        return node->op->scalar(node, x);
    const struct affine_attributes *affine = node->attributes;
    return clamp_float(x * affine->scales[0] + affine->shifts[0], node->epilogue.clamp);
}

bool qrt_fits_table(const struct node *node) {
    const struct affine_attributes *affine = node->attributes;
    bool scalar_op = node->op->scalar || (node->op == &qrt_op_affine && affine->count == 1);
    if (!scalar_op)
        return false;
    const struct quantization *input = node->inputs[0]->quantization;
    const struct quantization *output = node->outputs[0]->quantization;
    return input && output && input->count == 1 && output->count == 1;
}

struct lookup_attributes qrt_chain_table(const struct node *first, const struct node *last) {
    struct grid input = qrt_channel_grid(first->inputs[0]->quantization, 0);
    struct grid output = qrt_channel_grid(last->outputs[0]->quantization, 0);
    struct lookup_attributes lookup;
    for (int stored = 0; stored <= UINT8_MAX; stored++) {
        float x = real_value(first, (float)(stored - input.zero_point) * input.scale);
        for (const struct node *node = first; node != last;) {
            if (is_given(node->outputs[0])) {
                struct grid grid = qrt_channel_grid(node->outputs[0]->quantization, 0);
                x = (float)(qrt_quantize_value(grid, x) - grid.zero_point) * grid.scale;
            }
            node = qrt_sole_consumer(node->outputs[0]);
            x = real_value(node, x);
        }
        lookup.table[stored] = qrt_quantize_value(output, x);
    }
    return lookup;
}

static void emit_lookup(struct lowering *lowering, const struct node *node,
                        struct lookup_attributes lookup) {
    const void *table = qrt_duplicate(lowering->graph->region, lookup.table, sizeof lookup.table);
    struct view input = qrt_read_rows(lowering, node->inputs[0]);
    struct view constant = qrt_emit_vector(lowering, QRT_U8, sizeof lookup.table, table);
    EMIT(lowering, STEP_LOOKUP, NULL, qrt_write(lowering, node->outputs[0]), input, constant);
}

static bool lower(struct lowering *lowering, const struct node *node, qrt_error *error) {
    (void)error;
    if (node->inputs[0]->quantization) {
        emit_lookup(lowering, node, qrt_chain_table(node, node));
        return true;
    }
    struct view input = qrt_read_rows(lowering, node->inputs[0]);
    struct operand output = write_operand(lowering, node->outputs[0]);
    if (output.quantization) {
        struct stored_map map = qrt_emit_map(lowering, NULL, NULL, output.quantization);
        EMIT(lowering, STEP_UNARY, node->attributes, output.view, input, map.scales, map.offsets);
    } else {
        EMIT(lowering, STEP_UNARY, node->attributes, output.view, input);
    }
    return true;
}

/* A swish that rounds is approximate. That will not do for a model's own grid, or a very fine one.
 */
static bool needs_exact_swish(const struct node *node) {
    const struct node *next = qrt_sole_consumer(node->outputs[0]);
    const struct quantization *grid = next ? next->outputs[0]->quantization : NULL;
    return ((const struct unary_params *)node->attributes)->function == UNARY_SWISH && grid &&
           (grid->given || qrt_largest_scale(grid) < FINEST_SWISH_STEP);
}

static unsigned epilogue_parts(const struct graph *graph, const struct node *node) {
    (void)graph;
    return node->outputs[0]->type == QRT_F32 && !needs_exact_swish(node) ? TAKES_ROUNDING : 0;
}

const struct op qrt_op_unary = {
    .name = "unary",
    .attributes_bytes = sizeof(struct unary_params),
    .rule = RULE_RESCALES,
    .infer = qrt_infer_elementwise,
    .evaluate = evaluate,
    .lower = lower,
    .scalar = scalar,
    .permute = qrt_permute_nothing,
    .epilogue_parts = epilogue_parts,
};

static bool lower_lookup(struct lowering *lowering, const struct node *node, qrt_error *error) {
    (void)error;
    emit_lookup(lowering, node, *(const struct lookup_attributes *)node->attributes);
    return true;
}

static float look_up(const struct node *node, float x) {
    const struct lookup_attributes *lookup = node->attributes;
    struct grid output = qrt_channel_grid(node->outputs[0]->quantization, 0);
    uint8_t stored = qrt_quantize_value(qrt_channel_grid(node->inputs[0]->quantization, 0), x);
    return (float)(lookup->table[stored] - output.zero_point) * output.scale;
}

/* It exists only after fusion, so it is never evaluated. */
const struct op qrt_op_lookup = {
    .name = "lookup",
    .attributes_bytes = sizeof(struct lookup_attributes),
    .rule = RULE_RESCALES,
    .infer = qrt_infer_elementwise,
    .lower = lower_lookup,
    .scalar = look_up,
};
