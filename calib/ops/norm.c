/* LayerNorm and RMSNorm, and the other norms as views around them. */
#include "calib/ops/common.h"
#include "calib/ops/transformer.h"
#include "calib/pack/transfer.h"
#include "runtime/steps/transformer.h"

#include <inttypes.h>

static bool infer(struct graph *graph, struct node *node, qrt_error *error) {
    return qrt_infer_elementwise(graph, node, error) && qrt_infer_axis(node->inputs[0], 0, error);
}

static void evaluate(const struct evaluation *evaluation) {
    const struct norm_attributes *norm = evaluation->node->attributes;
    const qrt_shape *shape = &evaluation->inputs->shape;
    struct axis_split rows = qrt_split_at(shape, (int)shape->rank - 1);
    const float *input = evaluation->inputs->data;
    float *output = evaluation->outputs->data;
    for (int64_t row = 0; row < rows.outer; row++, input += rows.size, output += rows.size) {
        double mean = 0, squares = 0;
        for (int64_t i = 0; norm->centered && i < rows.size; i++)
            mean += input[i];
        mean /= (double)rows.size;
        for (int64_t i = 0; i < rows.size; i++)
            squares += (input[i] - mean) * (input[i] - mean);
        double scale = 1 / sqrt(squares / (double)rows.size + norm->epsilon);
        for (int64_t i = 0; i < rows.size; i++)
            output[i] = (float)((input[i] - mean) * scale);
        for (int64_t i = 0; norm->gains && i < rows.size; i++)
            output[i] = output[i] * norm->gains[i] + norm->shifts[i];
    }
}

static unsigned epilogue_parts(const struct graph *graph, const struct node *node) {
    return qrt_value_dim(graph, node->inputs[0], -1) > 0 ? WRITES_EITHER : 0;
}

static bool lower(struct lowering *lowering, const struct node *node, qrt_error *error) {
    (void)error;
    const struct norm_attributes *norm = node->attributes;
    const struct value *output = node->outputs[0];
    int last = output->shape.rank - 1;
    struct shape rows = {
        2, {qrt_dim_product(lowering->dims, output->shape.dims, last), output->shape.dims[last]}};
    struct view input =
        qrt_as_rows(lowering, qrt_as_shape(lowering, qrt_read(lowering, node->inputs[0]), &rows));
    struct stored_map map = {0};
    if (norm->gains || output->quantization) {
        int64_t length = qrt_value_dim(lowering->graph, output, -1);
        float *plain = NEW(lowering->graph->region, float, 2 * length);
        for (int64_t i = 0; i < length; i++)
            plain[i] = 1;
        struct affine_attributes affine = {last, length, norm->gains ? norm->gains : plain,
                                           norm->gains ? norm->shifts : plain + length};
        map = qrt_emit_map(lowering, NULL, &affine, output->quantization);
    }
    struct norm_params params = {norm->centered, norm->epsilon};
    EMIT(lowering, STEP_NORM, &params, qrt_write_as(lowering, output, &rows), input, map.scales,
         map.offsets);
    return true;
}

const struct op qrt_op_norm = {
    .name = "norm",
    .attributes_bytes = sizeof(struct norm_attributes),
    .rule = RULE_FLOAT,
    .infer = infer,
    .evaluate = evaluate,
    .lower = lower,
    .takes_channel_scales = qrt_always,
    .epilogue_parts = epilogue_parts,
};

/* Building. Simplification moves a constant gain and shift into the norm or into weights. */

static struct value *apply_gain_and_shift(struct graph *graph, const char *name, struct value *y,
                                          const struct norm_layer *layer) {
    if (layer->gain)
        y = qrt_build_binary(graph, qrt_part_name(graph, name, "gain"), BINARY_MULTIPLY, y,
                             layer->gain);
    if (layer->shift)
        y = qrt_build_binary(graph, qrt_part_name(graph, name, "shift"), BINARY_ADD, y,
                             layer->shift);
    return y;
}

struct value *qrt_build_norm(struct graph *graph, const char *name, const struct norm_layer *layer,
                             const bool axes[QRT_MAX_RANK]) {
    if (!layer->x)
        return NULL;
    int rank = layer->x->shape.rank, kept = 0;
    struct permutation order = {{0}};
    for (int axis = 0; axis < rank; axis++)
        if (!axes[axis])
            order.axes[kept++] = axis;
    for (int axis = 0, next = kept; axis < rank; axis++)
        if (axes[axis])
            order.axes[next++] = axis;
    struct shape moved = qrt_permute_shape(&layer->x->shape, &order), rows = moved;
    if (kept == rank)
        return REFUSE_BUILD(graph, "a norm needs an axis to work along");
    rows.rank = kept + 1;
    rows.dims[kept] = qrt_dim_product(graph->dims, moved.dims + kept, rank - kept);

    bool moves = order.axes[kept] != kept;
    const char *rows_name = qrt_part_name(graph, name, "rows");
    const char *restored_name = qrt_part_name(graph, name, "restored");
    struct value *y = moves ? qrt_build_transpose(graph, rows_name, layer->x, order) : layer->x;
    struct norm_attributes norm = {.centered = layer->centered, .epsilon = layer->epsilon};
    y = qrt_build(graph, &qrt_op_norm, name, &norm,
                  INPUTS(qrt_build_reshape(graph, rows_name, y, rows)));
    y = qrt_build_reshape(graph, restored_name, y, moved);
    if (moves)
        y = qrt_build_transpose(graph, restored_name, y, qrt_invert_order(&order, rank));
    return apply_gain_and_shift(graph, name, y, layer);
}

struct value *qrt_build_group_norm(struct graph *graph, const char *name,
                                   const struct norm_layer *layer, int axis, int64_t groups) {
    struct value *x = layer->x;
    if (!x || !qrt_infer_axis(x, axis, graph->error))
        return NULL;
    struct dim_table *dims = graph->dims;
    const struct shape *shape = &x->shape;
    int64_t channels = qrt_value_dim(graph, x, axis);
    if (axis == 0 || groups < 1 || channels < 1 || channels % groups != 0)
        return REFUSE_BUILD(graph,
                            "%" PRId64 " groups do not divide the channels along axis %d of %s",
                            groups, axis, qrt_shape_name(graph, shape));
    dim_id after = qrt_dim_product(dims, shape->dims + axis + 1, shape->rank - axis - 1);
    struct shape grouped = {4,
                            {shape->dims[0], qrt_dim_product(dims, shape->dims + 1, axis - 1),
                             qrt_dim(dims, groups),
                             qrt_dim_multiply(dims, qrt_dim(dims, channels / groups), after)}};
    struct norm_layer part = {
        .x = qrt_build_reshape(graph, qrt_part_name(graph, name, "groups"), x, grouped),
        .centered = layer->centered,
        .epsilon = layer->epsilon};
    struct value *y =
        qrt_build_norm(graph, name, &part, (bool[QRT_MAX_RANK]){[1] = axis > 1, [3] = true});
    y = qrt_build_reshape(graph, qrt_part_name(graph, name, "channels"), y, *shape);

    struct shape along = {shape->rank - axis, {shape->dims[axis]}};
    for (int i = 1; i < along.rank; i++)
        along.dims[i] = DIM_ONE;
    part.gain = qrt_build_reshape(graph, qrt_part_name(graph, name, "gains"), layer->gain, along);
    part.shift =
        qrt_build_reshape(graph, qrt_part_name(graph, name, "shifts"), layer->shift, along);
    if (!part.gain != !layer->gain || !part.shift != !layer->shift)
        return NULL;
    return apply_gain_and_shift(graph, name, y, &part);
}
