/* STEP_BINARY. */
#include "kernels/binary/binary.h"
#include "runtime/steps/walk.h"

#include <inttypes.h>

struct binary_state {
    struct walk walk;
    struct binary_formula formula;
};

static bool expect_operand(const struct step *step, const struct tensor *tensor, const char *role,
                           struct grid grid, qrt_error *error) {
    return qrt_expect_u8_or_f32(tensor, role, error) &&
           qrt_expect_same_shape(tensor, role, step->outputs[0], error) &&
           qrt_expect_grid(grid, role, error);
}

/* Folds the three grids into the constants of binary.h. Each is rounded to f32 once. */
static struct binary_formula fold_grids(const struct binary_params *params) {
    double left = (double)params->left.scale / params->output.scale;
    double right = (double)params->right.scale / params->output.scale;
    double offset = params->output.zero_point;
    switch (params->function) {
    case BINARY_ADD:
    case BINARY_SUBTRACT:
        right = params->function == BINARY_ADD ? right : -right;
        offset -= left * params->left.zero_point + right * params->right.zero_point;
        break;
    case BINARY_MULTIPLY:
    case BINARY_PRELU:
        right = left * params->right.scale;
        break;
    case BINARY_DIVIDE:
        right = left / params->right.scale;
        break;
    default:
        break;
    }
    return (struct binary_formula){
        .function = params->function,
        .left_zero = (float)params->left.zero_point,
        .right_zero = (float)params->right.zero_point,
        .left_scale = (float)left,
        .right_scale = (float)right,
        .offset = offset == 0 ? -0.0F : (float)offset, /* Adding -0 keeps the sign of any zero. */
        .clamp = params->clamp,
    };
}

static void compute_block(const struct step *step, const struct block *block) {
    const struct binary_state *state = step->state;
    step->machine->kernels.binary->run(block, &state->formula);
}

static bool bind_binary(struct step *step, qrt_error *error) {
    const struct binary_params *params = step->params;
    const struct tensor *output = step->outputs[0];
    if (params->function >= BINARY_FUNCTION_COUNT)
        return qrt_fail(error, "there is no binary function %" PRIu32, params->function);
    if (!expect_operand(step, step->inputs[0], "left input", params->left, error) ||
        !expect_operand(step, step->inputs[1], "right input", params->right, error) ||
        !expect_operand(step, output, "output", params->output, error) ||
        !qrt_expect_clamp(params->clamp, output->type, error))
        return false;
    struct binary_state *state = step->state;
    state->formula = fold_grids(params);
    qrt_walk_bind(step,
                  &(struct walk_request){.compute = compute_block,
                                         .operands = {output, step->inputs[0], step->inputs[1]},
                                         .steps = WALK_CONTIGUOUS_OR_REPEATED,
                                         .cycles_per_element = 0.4});
    return true;
}

const struct step_kind qrt_step_binary = {
    .name = "binary",
    .params_bytes = sizeof(struct binary_params),
    .state_bytes = sizeof(struct binary_state),
    .required_inputs = 2,
    .max_inputs = 2,
    .output_count = 1,
    .reads_exactly = true,
    .bind = bind_binary,
    .run = qrt_walk_run,
};
