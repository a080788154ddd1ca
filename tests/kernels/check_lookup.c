/* STEP_LOOKUP, and its kernel as the convolutions call it. */
#include "kernels/lookup/lookup.h"
#include "tests/kernels/elementwise_case.h"

static struct tensor *look_up(struct trial *trial, const struct tensor *table,
                              const struct tensor *input, const struct tensor *output) {
    struct tensor *expected = trial_copy(trial, output);
    for (int64_t i = 0, count = qrt_tensor_elements(output); i < count; i++)
        *(uint8_t *)element_at(expected, i) =
            ((const uint8_t *)table->data)[*(const uint8_t *)element_at(input, i)];
    return expected;
}

bool check_lookup(struct trial *trial) {
    struct shape shape = draw_shape(trial);
    const struct tensor *table = trial_tensor(trial, QRT_U8, DENSE, SHAPE(LOOKUP_ENTRIES));
    const struct tensor *input = draw_input(trial, QRT_U8, &shape);
    const struct tensor *output = draw_output(trial, QRT_U8, &shape);
    struct step step = {.inputs = {input, table}, .outputs = {output}};
    return step_gives(trial, STEP_LOOKUP, &step, look_up(trial, table, input, output));
}

/* No byte may be looked up twice. Each case has the next width. */
bool check_lookup_in_place(struct trial *trial) {
    int64_t rows = random_between(&trial->random, 1, 9);
    const struct tensor *table = trial_tensor(trial, QRT_U8, DENSE, SHAPE(LOOKUP_ENTRIES));
    const struct tensor *block =
        trial_tensor(trial, QRT_U8, STRIDED, SHAPE(rows, trial->index + 1));
    const struct tensor *expected = look_up(trial, table, block, block);
    trial->machine.kernels.lookup->run(&(struct lookup_block){
        .table = table->data,
        .input = block->data,
        .output = block->data,
        .rows = rows,
        .width = block->shape[1],
        .input_stride = block->strides[0],
        .output_stride = block->strides[0],
    });
    return trial_compare(trial, expected, block);
}
