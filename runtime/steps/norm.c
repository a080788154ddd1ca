/* STEP_NORM. A unit of work is a row. */
#include "kernels/norm/norm.h"
#include "runtime/steps/product.h"

static bool bind(struct step *step, qrt_error *error) {
    const struct tensor *input = step->inputs[NORM_INPUT], *output = step->outputs[0];
    const struct tensor *gains = step->inputs[NORM_GAINS], *shifts = step->inputs[NORM_SHIFTS];
    qrt_type type = output->type == QRT_U8 ? QRT_U8 : QRT_F32;
    if (!qrt_expect_rows(input, "input", QRT_F32, 2, error) ||
        !qrt_expect_rows(output, "output", type, 2, error) ||
        !qrt_expect_same_shape(input, "input", output, error))
        return false;
    float epsilon = ((const struct norm_params *)step->params)->epsilon;
    if (!(epsilon >= 0) || isinf(epsilon))
        return qrt_fail(error, "epsilon should be finite and not negative, but is %g", epsilon);
    if (!gains != !shifts || (!gains && type == QRT_U8))
        return qrt_fail(error, "gains and shifts come together, and a u8 output needs them");
    if (gains && (!qrt_expect_vector(gains, "gains", QRT_F32, input->shape[1], error) ||
                  !qrt_expect_vector(shifts, "shifts", QRT_F32, input->shape[1], error)))
        return false;
    step->task_count = qrt_step_task_count(step, input->shape[0], qrt_tensor_elements(input) / 4);
    return true;
}

static void run(const struct step *step, int64_t task, void *scratch) {
    (void)scratch;
    const struct norm_params *params = step->params;
    const struct tensor *input = step->inputs[NORM_INPUT], *output = step->outputs[0];
    struct range rows = range_part(input->shape[0], step->task_count, task);
    struct norm_block block = {
        .rows = rows.end - rows.begin,
        .length = input->shape[1],
        .input = (const float *)input->data + rows.begin * input->strides[0],
        .output =
            (char *)output->data + rows.begin * output->strides[0] * qrt_type_bytes(output->type),
        .input_stride = input->strides[0],
        .output_stride = output->strides[0],
        .epsilon = params->epsilon,
        .centered = params->centered,
        .float_output = output->type == QRT_F32,
    };
    if (step->inputs[NORM_GAINS]) {
        block.gains = step->inputs[NORM_GAINS]->data;
        block.shifts = step->inputs[NORM_SHIFTS]->data;
    }
    step->machine->kernels.norm->run(&block);
}

const struct step_kind qrt_step_norm = {
    .name = "norm",
    .params_bytes = sizeof(struct norm_params),
    .required_inputs = 1,
    .max_inputs = NORM_OPERAND_COUNT,
    .output_count = 1,
    .reads_exactly = true,
    .bind = bind,
    .run = run,
};
