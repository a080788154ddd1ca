/* A matmul with constant weights. */
#include "calib/ops/common.h"
#include "calib/pack/weighted.h"

static bool infer(struct graph *graph, struct node *node, qrt_error *error) {
    if (!qrt_infer_inputs(graph, node, WEIGHTED_OPERAND_COUNT, -1, error) ||
        !qrt_infer_weights(graph, node, 2, error))
        return false;
    const struct shape *weights = &node->inputs[WEIGHTED_WEIGHTS]->shape;
    struct shape shape = node->inputs[WEIGHTED_INPUT]->shape;
    if (shape.rank < 1 || shape.dims[shape.rank - 1] != weights->dims[1])
        return qrt_fail(error, "the weights take rows of %s, but the input is %s",
                        qrt_dim_text(graph->dims, weights->dims[1]), qrt_shape_name(graph, &shape));
    shape.dims[shape.rank - 1] = weights->dims[0];
    return qrt_infer_output(node, &shape);
}

static void evaluate(const struct evaluation *evaluation) {
    const float *input = evaluation->inputs[WEIGHTED_INPUT].data;
    const float *weights = evaluation->inputs[WEIGHTED_WEIGHTS].data;
    const float *bias = evaluation->inputs[WEIGHTED_BIAS].data;
    float *output = evaluation->outputs->data;
    int64_t columns = evaluation->inputs[WEIGHTED_WEIGHTS].shape.dims[0];
    int64_t depth = evaluation->inputs[WEIGHTED_WEIGHTS].shape.dims[1];
    int64_t rows = qrt_array_elements(evaluation->outputs) / columns;
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t column = 0; column < columns; column++) {
            double sum = bias[column];
            for (int64_t k = 0; k < depth; k++)
                sum += (double)input[row * depth + k] * weights[column * depth + k];
            output[row * columns + column] = (float)sum;
        }
    }
}

struct weight_layout qrt_matrix_layout(const struct graph *graph, const struct node *node) {
    const struct value *weights = node->inputs[WEIGHTED_WEIGHTS];
    int64_t depth = qrt_value_dim(graph, weights, 1);
    return (struct weight_layout){.outputs = qrt_value_dim(graph, weights, 0),
                                  .groups = 1,
                                  .channels = depth,
                                  .taps = 1,
                                  .depth = depth};
}

/* Beside deeper rows an f32 residual pushes the input out of L2, and costs more than its own step.
 */
enum { MAX_FLOAT_RESIDUAL_DEPTH = 2048 };

static unsigned epilogue_parts(const struct graph *graph, const struct node *node) {
    if (node->epilogue.has_residual && node->inputs[node->input_count - 1]->type == QRT_F32)
        return TAKES_CLAMP;
    if (!node->inputs[WEIGHTED_INPUT]->quantization)
        return TAKES_CLAMP | TAKES_RESIDUAL;
    bool shallow = qrt_matrix_layout(graph, node).depth <= MAX_FLOAT_RESIDUAL_DEPTH;
    return TAKES_CLAMP | TAKES_RESIDUAL | TAKES_TABLE | WRITES_EITHER |
           (shallow ? TAKES_FLOAT_RESIDUAL : 0);
}

/* Keeps the last three axes apart, so that a strided tensor needs no copy. */
static struct shape as_image(struct dim_table *dims, const struct shape *shape) {
    int leading = shape->rank - 3;
    struct shape image = {4, {qrt_dim_product(dims, shape->dims, leading)}};
    for (int axis = 0; axis < 3; axis++)
        image.dims[1 + axis] = leading + axis >= 0 ? shape->dims[leading + axis] : DIM_ONE;
    return image;
}

static bool lower(struct lowering *lowering, const struct node *node, qrt_error *error) {
    struct view input = qrt_read_rows(lowering, node->inputs[WEIGHTED_INPUT]);
    struct shape image = as_image(lowering->dims, &input.shape);
    struct shape output = as_image(lowering->dims, &node->outputs[0]->shape);
    return qrt_emit_weighted(lowering, qrt_as_shape(lowering, input, &image),
                             (struct window){{1, 1}, {1, 1}, {1, 1}}, &output, error);
}

const struct op qrt_op_dense = {
    .name = "dense",
    .rule = RULE_WEIGHTED,
    .infer = infer,
    .evaluate = evaluate,
    .lower = lower,
    .takes_channel_scales = qrt_always,
    .epilogue_parts = epilogue_parts,
    .weight_layout = qrt_matrix_layout,
};
