/* Elementwise arithmetic on two tensors, with broadcasting. */
#include "calib/ops/common.h"
#include "calib/pack/transfer.h"

enum binary_function qrt_binary_function(const struct node *binary) {
    return ((const struct binary_attributes *)binary->attributes)->function;
}

static bool infer(struct graph *graph, struct node *node, qrt_error *error) {
    if (!qrt_infer_inputs(graph, node, 2, -1, error) || !qrt_infer_real(node->inputs[1], error))
        return false;
    struct shape shape = node->inputs[0]->shape;
    return qrt_infer_broadcast(graph, &shape, &node->inputs[1]->shape, error) &&
           qrt_infer_output(node, &shape);
}

static bool accepts(const struct node *node, const int64_t *dims) {
    const struct shape *left = &node->inputs[0]->shape, *right = &node->inputs[1]->shape;
    for (int axis = 0; axis < left->rank; axis++) {
        dim_id a = left->dims[axis], b = right->dims[axis];
        if (a != DIM_ONE && b != DIM_ONE && dims[a] != dims[b])
            return false;
    }
    return true;
}

static inline float apply(enum binary_function function, float left, float right) {
    switch (function) {
    case BINARY_ADD:
        return left + right;
    case BINARY_SUBTRACT:
        return left - right;
    case BINARY_MULTIPLY:
        return left * right;
    case BINARY_DIVIDE:
        return left / right;
    case BINARY_MIN:
        return left < right ? left : right;
    case BINARY_MAX:
        return left > right ? left : right;
    case BINARY_PRELU:
        return left < 0 ? left * right : left;
    case BINARY_FUNCTION_COUNT:
        break;
    }
    return NAN;
}

/* The start of an input's row, for row number `row` of the output. */
static const float *broadcast_row(const struct tensor *input, const qrt_shape *output,
                                  int64_t row) {
    const float *start = input->data;
    for (int axis = input->rank - 2; axis >= 0; row /= output->dims[axis--])
        start += min_i64(row % output->dims[axis], input->shape[axis] - 1) * input->strides[axis];
    return start;
}

/* For the commonest cases, in a loop that the compiler vectorises. */
ALWAYS_INLINE void apply_to_rows(enum binary_function function, const float *left,
                                 const float *right, float *output, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        output[i] = apply(function, left[i], right[i]);
}

static void evaluate(const struct evaluation *evaluation) {
    enum binary_function function = qrt_binary_function(evaluation->node);
    const qrt_shape *shape = &evaluation->outputs->shape;
    const struct tensor left = qrt_array_tensor(&evaluation->inputs[0]);
    const struct tensor right = qrt_array_tensor(&evaluation->inputs[1]);
    int last = (int)shape->rank - 1;
    struct axis_split rows = qrt_split_at(shape, last);
    int64_t left_step = last >= 0 && left.shape[last] >= rows.size;
    int64_t right_step = last >= 0 && right.shape[last] >= rows.size;
    for (int64_t row = 0; row < rows.outer; row++) {
        float *output = (float *)evaluation->outputs->data + row * rows.size;
        const float *a = broadcast_row(&left, shape, row);
        const float *b = broadcast_row(&right, shape, row);
        if (left_step && right_step && function == BINARY_ADD)
            apply_to_rows(BINARY_ADD, a, b, output, rows.size);
        else if (left_step && right_step && function == BINARY_MULTIPLY)
            apply_to_rows(BINARY_MULTIPLY, a, b, output, rows.size);
        else
            for (int64_t i = 0; i < rows.size; i++)
                output[i] = apply(function, a[i * left_step], b[i * right_step]);
    }
}

static unsigned epilogue_parts(const struct graph *graph, const struct node *node) {
    (void)graph, (void)node;
    return TAKES_CLAMP | READS_EITHER | WRITES_EITHER;
}

/* The step has one grid for each operand, so one with a scale per channel goes through f32. */
static struct operand read_uniform(struct lowering *lowering, const struct value *value,
                                   const struct shape *shape) {
    struct operand operand =
        grid_count(value->quantization) > 1
            ? qrt_as_float(lowering, read_operand(lowering, value))
            : (struct operand){qrt_read_rows(lowering, value), value->quantization};
    operand.view = qrt_view_broadcast(operand.view, shape);
    return operand;
}

/* Which factor of a product has one pixel for each of the other's images, as in squeeze-and-excite;
 * or -1. */
static int gate_side(const struct graph *graph, const struct node *node) {
    const struct shape *shape = &node->outputs[0]->shape;
    if (qrt_binary_function(node) != BINARY_MULTIPLY || shape->rank != 4 ||
        qrt_value_dim(graph, node->outputs[0], -1) <= 1)
        return -1;
    for (int side = 0; side < 2; side++) {
        const dim_id *gate = node->inputs[side]->shape.dims;
        if (qrt_shapes_equal(&node->inputs[1 - side]->shape, shape) && gate[1] == DIM_ONE &&
            gate[2] == DIM_ONE && gate[3] == shape->dims[3])
            return side;
    }
    return -1;
}

static bool has_gate(const struct graph *graph, const struct node *node) {
    return gate_side(graph, node) >= 0;
}

static bool has_one_zero_point(const struct quantization *grid) {
    for (int64_t c = 1; c < grid_count(grid); c++)
        if (grid->zero_points[c] != grid->zero_points[0])
            return false;
    return true;
}

/* The gate is small, so it goes to f32, and takes on each channel's scales. Returns false if there
 * are none for it to take. */
static bool lower_gated(struct lowering *lowering, const struct node *node, int side) {
    const struct value *image = node->inputs[1 - side], *result = node->outputs[0];
    const struct quantization *from = image->quantization, *to = result->quantization;
    int64_t channels = max_i64(grid_count(from), grid_count(to));
    struct binary_params params = {.function = BINARY_MULTIPLY,
                                   .left = {1, qrt_channel_grid(from, 0).zero_point},
                                   .right = {1, 0},
                                   .output = {1, qrt_channel_grid(to, 0).zero_point}};
    if (channels == 1 || !has_one_zero_point(from) || !has_one_zero_point(to) ||
        !qrt_stored_clamp(to, node->epilogue.clamp, &params.clamp))
        return false;
    float *ratios = NEW(lowering->graph->region, float, channels);
    for (int64_t c = 0; c < channels; c++)
        ratios[c] = qrt_channel_grid(from, c).scale / qrt_channel_grid(to, c).scale;
    struct affine_attributes map = {.axis = 3,
                                    .count = channels,
                                    .scales = ratios,
                                    .shifts = NEW(lowering->graph->region, float, channels)};
    struct operand gate = read_operand(lowering, node->inputs[side]);
    struct operand factors = qrt_float_operand(lowering, &gate.view);
    qrt_emit_transfer(lowering, gate, &map, NO_CLAMP, factors);
    struct view input = qrt_read_rows(lowering, image);
    EMIT(lowering, STEP_BINARY, &params, qrt_write(lowering, result), input,
         qrt_view_broadcast(factors.view, &result->shape));
    return true;
}

static bool lower(struct lowering *lowering, const struct node *node, qrt_error *error) {
    (void)error;
    int side = gate_side(lowering->graph, node);
    if (side >= 0 && lower_gated(lowering, node, side))
        return true;
    const struct binary_attributes *binary = node->attributes;
    const struct value *result = node->outputs[0];
    struct operand left = read_uniform(lowering, node->inputs[0], &result->shape);
    struct operand right = read_uniform(lowering, node->inputs[1], &result->shape);
    struct operand output = write_operand(lowering, result);
    bool uniform = grid_count(output.quantization) == 1;
    struct operand target = uniform ? output : qrt_float_operand(lowering, &output.view);
    struct binary_params params = {
        .function = binary->function,
        .left = qrt_channel_grid(left.quantization, 0),
        .right = qrt_channel_grid(right.quantization, 0),
        .output = qrt_channel_grid(target.quantization, 0),
    };
    qrt_stored_clamp(target.quantization, node->epilogue.clamp, &params.clamp);
    EMIT(lowering, STEP_BINARY, &params, target.view, left.view, right.view);
    if (!uniform)
        qrt_emit_transfer(lowering, target, NULL, NO_CLAMP, output);
    return true;
}

/* A sine or cosine; or what a run picks from a stored table, which is how others come. */
static bool is_wave(const struct value *value) {
    const struct node *node = value->producer;
    for (; node; node = node->inputs[0]->producer) {
        bool picks = node->op == &qrt_op_gather || node->op == &qrt_op_slice;
        if (picks && node->inputs[0]->data)
            return true;
        if (!picks && node->op->rule != RULE_KEEPS && node->op->rule != RULE_JOINS &&
            node->op != &qrt_op_affine)
            break;
    }
    return qrt_computes(node, COMPUTE_SIN) || qrt_computes(node, COMPUTE_COS);
}

/* A small divisor would round to 0. The waves of rotary positions have shown only the phases of the
 * positions that were calibrated. */
static bool defies_ranges(const struct graph *graph, const struct node *node) {
    (void)graph;
    const struct binary_attributes *binary = node->attributes;
    if (binary->function == BINARY_MULTIPLY)
        return is_wave(node->inputs[0]) || is_wave(node->inputs[1]);
    return binary->function == BINARY_DIVIDE && !node->inputs[1]->data;
}

const struct op qrt_op_binary = {
    .name = "binary",
    .attributes_bytes = sizeof(struct binary_attributes),
    .rule = RULE_RESCALES,
    .infer = infer,
    .evaluate = evaluate,
    .lower = lower,
    .accepts = accepts,
    .permute = qrt_permute_nothing,
    .defies_ranges = defies_ranges,
    .takes_channel_scales = has_gate,
    .epilogue_parts = epilogue_parts,
};
