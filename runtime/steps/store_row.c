/* STEP_STORE_ROW. */
#include "runtime/steps/step.h"

#include <string.h>

static bool bind(struct step *step, qrt_error *error) {
    const struct tensor *row = step->inputs[STORE_ROW_INPUT], *output = step->outputs[0];
    if (!qrt_expect_tensor(output, "output", output->type, 2, error) ||
        !qrt_expect_tensor(row, "input", output->type, 1, error) ||
        !qrt_expect_tensor(step->inputs[STORE_ROW_INDEX], "index", QRT_I64, 0, error))
        return false;
    int64_t length = output->shape[1];
    if (row->shape[0] != length ||
        (length > 1 && (row->strides[0] != 1 || output->strides[1] != 1)))
        return qrt_fail(error,
                        "the input and each row of the output should be dense, and equally long");
    step->task_count = 1;
    return true;
}

static void run(const struct step *step, int64_t task, void *scratch) {
    (void)task, (void)scratch;
    const struct tensor *output = step->outputs[0];
    int64_t index = *(const int64_t *)step->inputs[STORE_ROW_INDEX]->data;
    int64_t bytes = qrt_type_bytes(output->type);
    if (index >= 0 && index < output->shape[0])
        memmove((char *)output->data + index * output->strides[0] * bytes,
                step->inputs[STORE_ROW_INPUT]->data, (size_t)(output->shape[1] * bytes));
}

const struct step_kind qrt_step_store_row = {
    .name = "store_row",
    .required_inputs = STORE_ROW_OPERAND_COUNT,
    .max_inputs = STORE_ROW_OPERAND_COUNT,
    .output_count = 1,
    .reads_exactly = true,
    .bind = bind,
    .run = run,
};
