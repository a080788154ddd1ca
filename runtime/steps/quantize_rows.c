/* STEP_QUANTIZE_ROWS. */
#include "kernels/row_range/row_range.h"
#include "runtime/steps/product.h"

#include <inttypes.h>

enum { ELEMENTS_PER_CYCLE = 3 };

static bool bind(struct step *step, qrt_error *error) {
    const struct tensor *input = step->inputs[0], *const *outputs = step->outputs;
    uint32_t function = ((const struct rows_params *)step->params)->function;
    if (function >= ROW_FUNCTION_COUNT)
        return qrt_fail(error, "there is no row function %" PRIu32, function);
    if (!qrt_expect_rows(input, "input", QRT_F32, 2, error) ||
        !qrt_expect_rows(outputs[ROWS_BYTES], "output", QRT_U8, 2, error) ||
        !qrt_expect_same_shape(input, "input", outputs[ROWS_BYTES], error))
        return false;
    int64_t rows = input->shape[0];
    if (!qrt_expect_vector(step->inputs[1], "multipliers", QRT_F32, input->shape[1], error) ||
        !qrt_expect_vector(outputs[ROWS_SCALES], "scales", QRT_F32, rows, error) ||
        !qrt_expect_vector(outputs[ROWS_ZERO_POINTS], "zero points", QRT_I32, rows, error))
        return false;
    step->scratch_bytes = 2 * round_up(input->shape[1], CHANNEL_BLOCK) * (int64_t)sizeof(float);
    step->task_count =
        qrt_step_task_count(step, rows, qrt_tensor_elements(input) / ELEMENTS_PER_CYCLE);
    return true;
}

static void run(const struct step *step, int64_t task, void *scratch) {
    const struct tensor *input = step->inputs[0], *output = step->outputs[ROWS_BYTES];
    struct range rows = range_part(input->shape[0], step->task_count, task);
    step->machine->kernels.row_range->quantize(&(struct row_range_block){
        .input = (const float *)input->data + rows.begin * input->strides[0],
        .multipliers = step->inputs[1]->data,
        .output = (uint8_t *)output->data + rows.begin * output->strides[0],
        .scales = (float *)step->outputs[ROWS_SCALES]->data + rows.begin,
        .zero_points = (int32_t *)step->outputs[ROWS_ZERO_POINTS]->data + rows.begin,
        .rows = rows.end - rows.begin,
        .width = input->shape[1],
        .input_stride = input->strides[0],
        .output_stride = output->strides[0],
        .function = ((const struct rows_params *)step->params)->function,
        .scratch = scratch,
    });
}

const struct step_kind qrt_step_quantize_rows = {
    .name = "quantize_rows",
    .params_bytes = sizeof(struct rows_params),
    .required_inputs = 2,
    .max_inputs = 2,
    .output_count = ROWS_OUTPUT_COUNT,
    .reads_exactly = true,
    .bind = bind,
    .run = run,
};
