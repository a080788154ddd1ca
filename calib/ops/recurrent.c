/* The part of an RNN, GRU or LSTM that has to go step by step. Its states follow its sequence in
 * one output, so that all else can treat it as any other layer. */
#include "calib/ops/recurrent.h"

#include "calib/graph/quantization.h"
#include "calib/ops/common.h"
#include "calib/pack/lowering.h"
#include "kernels/float_gemm/weights.h"

#include <string.h>

static bool may_equal(const struct graph *graph, dim_id a, dim_id b) {
    struct dim_range left = qrt_dim_bounds(graph->dims, a), right = qrt_dim_bounds(graph->dims, b);
    return left.min <= right.max && right.min <= left.max;
}

/* `sizes` is batch by time. */
static bool infer_mask(const struct graph *graph, const struct value *mask,
                       const struct shape *sizes, qrt_error *error) {
    int rank = mask->type == QRT_I32 || mask->type == QRT_I64 ? 1 : 2;
    bool fits = mask->shape.rank == rank && (rank == 1 || mask->type == QRT_BOOL);
    for (int axis = 0; axis < rank; axis++)
        fits = fits && may_equal(graph, mask->shape.dims[axis], sizes->dims[axis]);
    return fits ||
           qrt_fail(error,
                    "'%s' should be a bool mask of %s or a length for each sample, but is %s %s",
                    mask->name, qrt_shape_name(graph, sizes), qrt_type_name(mask->type),
                    qrt_shape_name(graph, &mask->shape));
}

static bool infer(struct graph *graph, struct node *node, qrt_error *error) {
    const struct recurrent_attributes *recurrent = node->attributes;
    int mask = recurrent_mask_index(recurrent), time_axis = !recurrent->time_major;
    if (!qrt_infer_inputs(graph, node, mask + (node->input_count > mask), 3, error) ||
        !qrt_infer_weights(graph, node, 2, error))
        return false;
    struct shape shape = node->inputs[RECURRENT_INPUT]->shape;
    const struct value *weights = node->inputs[RECURRENT_WEIGHTS];
    int64_t units = qrt_value_dim(graph, weights, 1);
    if (shape.dims[2] != weights->shape.dims[0] || units > MAX_RECURRENT_UNITS ||
        qrt_value_dim(graph, weights, 0) != cell_gate_count(recurrent->cell.kind) * units)
        return qrt_fail(error, "weights of %s do not fit an input of %s, or exceed %d units",
                        qrt_shape_name(graph, &weights->shape), qrt_shape_name(graph, &shape),
                        MAX_RECURRENT_UNITS);
    if (!(recurrent->cell.clip > 0 && recurrent->cell.cell_clip > 0))
        return qrt_fail(error, "its clip should be above 0");
    const struct shape sizes = {2, {shape.dims[!time_axis], shape.dims[time_axis]}};
    const struct shape wanted = {2, {sizes.dims[0], weights->shape.dims[1]}};
    for (int i = RECURRENT_HIDDEN; i < mask; i++) {
        const struct value *state = node->inputs[i];
        const dim_id *dims = state->shape.dims;
        if (state->type != QRT_F32 || state->shape.rank != 2 || dims[1] != wanted.dims[1] ||
            (dims[0] != DIM_ONE && !may_equal(graph, dims[0], wanted.dims[0])))
            return qrt_fail(error, "the state '%s' should be f32 %s, but is %s %s", state->name,
                            qrt_shape_name(graph, &wanted), qrt_type_name(state->type),
                            qrt_shape_name(graph, &state->shape));
    }
    if (node->input_count > mask && !infer_mask(graph, node->inputs[mask], &sizes, error))
        return false;
    dim_id states = qrt_dim(graph->dims, cell_state_count(recurrent->cell.kind));
    shape.dims[time_axis] = qrt_dim_add(graph->dims, shape.dims[time_axis], states);
    shape.dims[2] = wanted.dims[1];
    return qrt_infer_output(node, &shape);
}

static bool accepts(const struct node *node, const int64_t *dims) {
    const struct recurrent_attributes *recurrent = node->attributes;
    const dim_id *input = node->inputs[RECURRENT_INPUT]->shape.dims;
    for (int i = RECURRENT_HIDDEN; i < node->input_count; i++) {
        const struct shape *shape = &node->inputs[i]->shape;
        bool mask = i == recurrent_mask_index(recurrent);
        if (dims[shape->dims[0]] != dims[input[recurrent->time_major]] &&
            (mask || shape->dims[0] != DIM_ONE))
            return false;
        if (mask && shape->rank == 2 && dims[shape->dims[1]] != dims[input[!recurrent->time_major]])
            return false;
    }
    return true;
}

/* Lowering */

/* A constant's rows, with each gate's padded by zeros to whole panels. */
static void *pad_gates(const struct lowering *lowering, const void *rows, size_t row_bytes) {
    const struct value *weights = lowering->node->inputs[RECURRENT_WEIGHTS];
    size_t units = (size_t)qrt_value_dim(lowering->graph, weights, 1);
    size_t gates = (size_t)qrt_value_dim(lowering->graph, weights, 0) / units;
    size_t pitch = (size_t)cell_pitch((int64_t)units);
    char *padded = qrt_allocate(lowering->graph->region, gates * pitch, row_bytes);
    for (size_t gate = 0; gate < gates; gate++)
        memcpy(padded + gate * pitch * row_bytes, (const char *)rows + gate * units * row_bytes,
               units * row_bytes);
    return padded;
}

static void pack_floats(struct lowering *lowering, struct gemm_shape shape, const float *bias,
                        struct view *inputs) {
    const void *weights = lowering->node->inputs[RECURRENT_WEIGHTS]->data;
    int64_t count = qrt_float_gemm_packed_count(shape);
    float *packed = NEW(lowering->graph->region, float, count);
    qrt_float_gemm_pack(shape, pad_gates(lowering, weights, (size_t)shape.depth * sizeof(float)),
                        packed);
    inputs[RECURRENT_WEIGHTS] = qrt_emit_vector(lowering, QRT_F32, count, packed);
    inputs[RECURRENT_CONSTANTS] = qrt_emit_vector(lowering, QRT_F32, shape.columns, bias);
}

/* Returns the bound that the weights honour. */
static int pack_integers(struct lowering *lowering, struct gemm_shape shape, const float *bias,
                         struct view *inputs) {
    struct region *region = lowering->graph->region;
    const struct value *value = lowering->node->inputs[RECURRENT_WEIGHTS];
    const int8_t *weights = pad_gates(lowering, value->data, (size_t)shape.depth);
    const float *scales = pad_gates(lowering, value->quantization->scales, sizeof(float));
    int8_t *packed = NEW(region, int8_t, gemm_packed_bytes(shape));
    qrt_gemm_pack(shape, weights, packed);
    int64_t panels = shape.columns / CHANNEL_BLOCK;
    struct channel_block *blocks = NEW(region, struct channel_block, panels);
    for (int64_t column = 0; column < shape.columns; column++) {
        struct channel_block *block = &blocks[column / CHANNEL_BLOCK];
        int64_t n = column % CHANNEL_BLOCK;
        for (int64_t k = 0; k < shape.depth; k++)
            block->initial[n] -= HIDDEN_ZERO_POINT * weights[column * shape.depth + k];
        block->scale[n] = scales[column];
        block->offset[n] = bias[column];
    }
    inputs[RECURRENT_WEIGHTS] = qrt_emit_vector(lowering, QRT_S8, gemm_packed_bytes(shape), packed);
    inputs[RECURRENT_CONSTANTS] =
        qrt_emit_vector(lowering, QRT_U8, panels * (int64_t)sizeof *blocks, blocks);
    return qrt_gemm_weight_bound(shape, packed);
}

/* The step reads exactly, so only a last stride other than 1 needs a copy. */
static struct view read_rows(struct lowering *lowering, const struct value *value) {
    struct view view = qrt_read(lowering, value);
    return view.strides[view.shape.rank - 1] == DIM_ONE ? view : qrt_read_rows(lowering, value);
}

static bool lower(struct lowering *lowering, const struct node *node, qrt_error *error) {
    (void)error;
    const struct recurrent_attributes *recurrent = node->attributes;
    const struct permutation order = {{recurrent->time_major, !recurrent->time_major, 2}};
    struct recurrent_params params = {recurrent->cell, recurrent->walk, 0};
    struct step_draft step = {.code = STEP_RECURRENT, .params = &params};
    struct view *inputs = step.inputs;
    inputs[RECURRENT_INPUT] = qrt_view_transpose(read_rows(lowering, node->inputs[0]), &order);
    for (int i = RECURRENT_HIDDEN; i < recurrent_mask_index(recurrent); i++) {
        struct shape shape = {2, {inputs->shape.dims[0], node->outputs[0]->shape.dims[2]}};
        inputs[i] = read_rows(lowering, node->inputs[i]);
        if (inputs[i].shape.dims[0] == DIM_ONE)
            inputs[i] = qrt_view_broadcast(inputs[i], &shape);
    }
    if (node->input_count > recurrent_mask_index(recurrent))
        inputs[RECURRENT_MASK] = qrt_read(lowering, node->inputs[node->input_count - 1]);

    int64_t units = qrt_value_dim(lowering->graph, node->outputs[0], 2);
    struct gemm_shape shape = {cell_gate_count(recurrent->cell.kind) * cell_pitch(units), 1, units};
    const float *bias = pad_gates(lowering, node->inputs[RECURRENT_CONSTANTS]->data, sizeof *bias);
    if (node->inputs[RECURRENT_WEIGHTS]->quantization)
        params.weight_bound = (uint32_t)pack_integers(lowering, shape, bias, inputs);
    else
        pack_floats(lowering, shape, bias, inputs);
    if (recurrent->peepholes)
        inputs[RECURRENT_PEEPHOLES] =
            qrt_emit_vector(lowering, QRT_F32, LSTM_PEEPHOLES * units, recurrent->peepholes);
    step.outputs[0] = qrt_view_transpose(qrt_write(lowering, node->outputs[0]), &order);
    qrt_emit(lowering, step);
    return true;
}

const struct op qrt_op_recurrent = {
    .name = "recurrent",
    .attributes_bytes = sizeof(struct recurrent_attributes),
    .rule = RULE_RECURRENT,
    .infer = infer,
    .evaluate = qrt_evaluate_recurrent,
    .lower = lower,
    .accepts = accepts,
    .weight_layout = qrt_matrix_layout,
};
