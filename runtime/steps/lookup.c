/* STEP_LOOKUP. */
#include "kernels/lookup/lookup.h"
#include "runtime/steps/walk.h"

static void compute_block(const struct step *step, const struct block *block) {
    step->machine->kernels.lookup->run(&(struct lookup_block){
        .table = step->inputs[1]->data,
        .input = block->inputs[0].data,
        .output = block->output.data,
        .rows = block->rows,
        .width = block->width,
        .input_stride = block->inputs[0].stride,
        .output_stride = block->output.stride,
    });
}

static bool bind_lookup(struct step *step, qrt_error *error) {
    const struct tensor *input = step->inputs[0];
    const struct tensor *output = step->outputs[0];
    if (!qrt_expect_tensor(input, "input", QRT_U8, -1, error) ||
        !qrt_expect_tensor(output, "output", QRT_U8, -1, error) ||
        !qrt_expect_same_shape(input, "input", output, error) ||
        !qrt_expect_vector(step->inputs[1], "table", QRT_U8, LOOKUP_ENTRIES, error))
        return false;
    qrt_walk_bind(step, &(struct walk_request){.compute = compute_block,
                                               .operands = {output, input},
                                               .steps = WALK_CONTIGUOUS,
                                               .cycles_per_element = 0.3});
    return true;
}

const struct step_kind qrt_step_lookup = {
    .name = "lookup",
    .state_bytes = sizeof(struct walk),
    .required_inputs = 2,
    .max_inputs = 2,
    .output_count = 1,
    .reads_exactly = true,
    .bind = bind_lookup,
    .run = qrt_walk_run,
};
