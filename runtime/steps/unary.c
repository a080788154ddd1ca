/* STEP_UNARY and STEP_SOFTMAX. */
#include "kernels/unary/unary.h"
#include "runtime/steps/walk.h"

#include <inttypes.h>

static bool expect_floats(const struct step *step, qrt_error *error) {
    return qrt_expect_tensor(step->inputs[0], "input", QRT_F32, -1, error) &&
           qrt_expect_tensor(step->outputs[0], "output", QRT_F32, -1, error) &&
           qrt_expect_same_shape(step->inputs[0], "input", step->outputs[0], error);
}

static void compute_unary(const struct step *step, const struct block *block) {
    step->machine->kernels.unary->run(block, step->params);
}

static void round_unary(const struct step *step, const struct block *block) {
    step->machine->kernels.unary->round(block, step->params);
}

static bool bind_rounding(struct step *step, qrt_error *error) {
    if (!step->inputs[AFFINE_SCALES] || !step->inputs[AFFINE_OFFSETS])
        return qrt_fail(error, "the scales and the offsets should come together");
    return qrt_expect_tensor(step->inputs[AFFINE_INPUT], "input", QRT_F32, -1, error) &&
           qrt_expect_tensor(step->outputs[0], "output", QRT_U8, -1, error) &&
           qrt_walk_bind_scaled(step, round_unary, 0.8, error);
}

static bool bind_unary(struct step *step, qrt_error *error) {
    const struct unary_params *params = step->params;
    if (params->function >= UNARY_FUNCTION_COUNT)
        return qrt_fail(error, "there is no unary function %" PRIu32, params->function);
    if (step->inputs[AFFINE_SCALES] || step->inputs[AFFINE_OFFSETS])
        return bind_rounding(step, error);
    if (!expect_floats(step, error))
        return false;
    qrt_walk_bind(step, &(struct walk_request){.compute = compute_unary,
                                               .operands = {step->outputs[0], step->inputs[0]},
                                               .steps = WALK_CONTIGUOUS,
                                               .cycles_per_element = 1.5});
    return true;
}

const struct step_kind qrt_step_unary = {
    .name = "unary",
    .params_bytes = sizeof(struct unary_params),
    .state_bytes = sizeof(struct walk),
    .required_inputs = 1,
    .max_inputs = AFFINE_OPERAND_COUNT,
    .output_count = 1,
    .reads_exactly = true,
    .bind = bind_unary,
    .run = qrt_walk_run,
};

/* Softmax walks all axes but the last, so each element of a block starts a whole row. */
static void compute_softmax(const struct step *step, const struct block *block) {
    const struct plane from = block->inputs[0];
    const struct plane to = block->output;
    int64_t length = step->outputs[0]->shape[step->outputs[0]->rank - 1];
    for (int64_t y = 0; y < block->rows; y++)
        for (int64_t x = 0; x < block->width; x++)
            step->machine->kernels.unary->softmax(
                (const float *)(from.data + y * from.stride + x * from.step),
                (float *)(to.data + y * to.stride + x * to.step), length);
}

static bool bind_softmax(struct step *step, qrt_error *error) {
    if (!expect_floats(step, error))
        return false;
    const struct tensor *input = step->inputs[0];
    struct tensor starts = *step->outputs[0];
    if (starts.rank == 0)
        return qrt_fail(error, "the input should have an axis, but is a scalar");
    int last = --starts.rank;
    if (starts.shape[last] > 1 && (input->strides[last] != 1 || starts.strides[last] != 1))
        return qrt_fail(error,
                        "the last axis should have a stride of 1, but has %" PRId64
                        " in the input and %" PRId64 " in the output",
                        input->strides[last], starts.strides[last]);
    qrt_walk_bind(
        step, &(struct walk_request){.compute = compute_softmax,
                                     .operands = {&starts, input},
                                     .steps = WALK_ANY_STEP,
                                     .cycles_per_element = 60 + 2 * (double)starts.shape[last]});
    return true;
}

const struct step_kind qrt_step_softmax = {
    .name = "softmax",
    .state_bytes = sizeof(struct walk),
    .required_inputs = 1,
    .max_inputs = 1,
    .output_count = 1,
    .reads_exactly = true,
    .bind = bind_softmax,
    .run = qrt_walk_run,
};
