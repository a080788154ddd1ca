/* STEP_AFFINE. */
#include "kernels/affine/affine.h"
#include "runtime/steps/walk.h"

/* Makes `view` the constants, broadcast to the shape of `output`. */
static bool broadcast_constants(const struct tensor *constants, const char *role,
                                const struct tensor *output, struct tensor *view,
                                qrt_error *error) {
    int last = output->rank - 1;
    bool per_channel = last >= 0 && qrt_tensor_elements(constants) != 1;
    if (!qrt_expect_vector(constants, role, QRT_F32, per_channel ? output->shape[last] : 1, error))
        return false;
    *view = (struct tensor){.type = QRT_F32};
    if (per_channel)
        view->strides[last] = 1;
    return true;
}

static void compute_block(const struct step *step, const struct block *block) {
    const struct affine_params *params = step->params;
    step->machine->kernels.affine->run(block, params->clamp);
}

static bool bind_affine(struct step *step, qrt_error *error) {
    const struct affine_params *params = step->params;
    const struct tensor *input = step->inputs[AFFINE_INPUT];
    const struct tensor *output = step->outputs[0];
    struct tensor scales;
    struct tensor offsets;
    if (!qrt_expect_u8_or_f32(input, "input", error) ||
        !qrt_expect_u8_or_f32(output, "output", error) ||
        !qrt_expect_same_shape(input, "input", output, error) ||
        !broadcast_constants(step->inputs[AFFINE_SCALES], "scales", output, &scales, error) ||
        !broadcast_constants(step->inputs[AFFINE_OFFSETS], "offsets", output, &offsets, error) ||
        !qrt_expect_clamp(params->clamp, output->type, error))
        return false;
    qrt_walk_bind(step, &(struct walk_request){.compute = compute_block,
                                               .operands = {output, input, &scales, &offsets},
                                               .steps = WALK_CONTIGUOUS_OR_REPEATED,
                                               .cycles_per_element = 0.3});
    return true;
}

const struct step_kind qrt_step_affine = {
    .name = "affine",
    .params_bytes = sizeof(struct affine_params),
    .state_bytes = sizeof(struct walk),
    .required_inputs = AFFINE_OPERAND_COUNT,
    .max_inputs = AFFINE_OPERAND_COUNT,
    .output_count = 1,
    .reads_exactly = true,
    .bind = bind_affine,
    .run = qrt_walk_run,
};
