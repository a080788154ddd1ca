/* STEP_AFFINE. */
#include "kernels/affine/affine.h"
#include "runtime/steps/walk.h"

static void compute_block(const struct step *step, const struct block *block) {
    const struct affine_params *params = step->params;
    step->machine->kernels.affine->run(block, params->clamp);
}

static bool bind_affine(struct step *step, qrt_error *error) {
    const struct affine_params *params = step->params;
    const struct tensor *output = step->outputs[0];
    return qrt_expect_u8_or_f32(step->inputs[AFFINE_INPUT], "input", error) &&
           qrt_expect_u8_or_f32(output, "output", error) &&
           qrt_expect_clamp(params->clamp, output->type, error) &&
           qrt_walk_bind_scaled(step, compute_block, 0.3, error);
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
