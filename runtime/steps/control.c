/* Branches, loops and setting symbols. These only check operands: the executor carries them out. */
#include "runtime/steps/step.h"

/* Accepts an operand that is absent. */
static bool expect_element(const struct tensor *tensor, const char *role, qrt_type type,
                           qrt_error *error) {
    if (tensor && qrt_tensor_elements(tensor) != 1)
        return qrt_fail(error, "the %s should be one element, but is %s", role,
                        qrt_shape_text(tensor->rank, tensor->shape).text);
    return !tensor || qrt_expect_tensor(tensor, role, type, -1, error);
}

static bool bind_branch(struct step *step, qrt_error *error) {
    return expect_element(step->inputs[0], "condition", QRT_BOOL, error);
}

static bool bind_loop(struct step *step, qrt_error *error) {
    return expect_element(step->inputs[LOOP_CONDITION], "condition", QRT_BOOL, error) &&
           expect_element(step->inputs[LOOP_TRIPS], "trip count", QRT_I64, error) &&
           expect_element(step->outputs[0], "counter", QRT_I64, error);
}

static bool bind_set_symbol(struct step *step, qrt_error *error) {
    return expect_element(step->inputs[0], "value", QRT_I64, error);
}

static bool bind_fail(struct step *step, qrt_error *error) {
    (void)step, (void)error;
    return true;
}

const struct step_kind qrt_step_fail = {.name = "fail", .bind = bind_fail};

const struct step_kind qrt_step_branch = {
    .name = "branch",
    .params_bytes = sizeof(struct branch_params),
    .required_inputs = 1,
    .max_inputs = 1,
    .reads_exactly = true,
    .bind = bind_branch,
};

const struct step_kind qrt_step_loop = {
    .name = "loop",
    .params_bytes = sizeof(struct loop_params),
    .max_inputs = LOOP_OPERAND_COUNT,
    .output_count = 1,
    .reads_exactly = true,
    .bind = bind_loop,
};

const struct step_kind qrt_step_set_symbol = {
    .name = "set_symbol",
    .params_bytes = sizeof(struct set_symbol_params),
    .required_inputs = 1,
    .max_inputs = 1,
    .reads_exactly = true,
    .bind = bind_set_symbol,
};
