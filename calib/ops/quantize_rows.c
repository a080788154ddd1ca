/* Storing a value with a range for each row, which is found at run time. */
#include "calib/graph/quantization.h"
#include "calib/ops/common.h"
#include "calib/pack/lowering.h"

#include <string.h>

static void evaluate(const struct evaluation *evaluation) {
    const struct array *input = evaluation->inputs;
    memcpy(evaluation->outputs->data, input->data, qrt_tensor_bytes(input->type, &input->shape));
}

static bool lower(struct lowering *lowering, const struct node *node, qrt_error *error) {
    (void)error;
    const struct value *output = node->outputs[0];
    int last = output->shape.rank - 1;
    struct shape rows = {
        2, {qrt_dim_product(lowering->dims, output->shape.dims, last), output->shape.dims[last]}};
    struct view input = qrt_as_shape(lowering, qrt_read(lowering, node->inputs[0]), &rows);
    if (input.strides[1] != DIM_ONE)
        input = qrt_as_rows(lowering, input);

    int64_t width = qrt_value_dim(lowering->graph, output, last);
    float *multipliers = NEW(lowering->graph->region, float, width);
    for (int64_t c = 0; c < width; c++)
        multipliers[c] = 1 / qrt_channel_grid(output->quantization, c).scale;

    struct shape column = {1, {rows.dims[0]}};
    struct row_grids *grids = qrt_row_grids(lowering, output);
    *grids = (struct row_grids){qrt_writer_temporary(lowering->writer, QRT_F32, column),
                                qrt_writer_temporary(lowering->writer, QRT_I32, column)};
    qrt_emit(lowering,
             (struct step_draft){
                 .code = STEP_QUANTIZE_ROWS,
                 .params = node->attributes,
                 .inputs = {input, qrt_emit_vector(lowering, QRT_F32, width, multipliers)},
                 .outputs = {[ROWS_BYTES] = qrt_write_as(lowering, output, &rows),
                             [ROWS_SCALES] = grids->scales,
                             [ROWS_ZERO_POINTS] = grids->zero_points}});
    return true;
}

const struct op qrt_op_quantize_rows = {
    .name = "quantize_rows",
    .attributes_bytes = sizeof(struct rows_params),
    .rule = RULE_CONVERTS,
    .infer = qrt_infer_elementwise,
    .evaluate = evaluate,
    .lower = lower,
};
