/* STEP_COPY and STEP_BORDER. */
#include "tests/kernels/elementwise_case.h"

#include <string.h>

static bool verify_copy(struct trial *trial, const struct tensor *input,
                        const struct tensor *output) {
    struct tensor *expected = trial_copy(trial, output);
    for (int64_t i = 0, count = qrt_tensor_elements(output); i < count; i++)
        memcpy(element_at(expected, i), element_at(input, i), (size_t)qrt_type_bytes(input->type));
    struct step step = {.inputs = {input}, .outputs = {output}};
    return step_gives(trial, STEP_COPY, &step, expected);
}

bool check_copy(struct trial *trial) {
    static const qrt_type types[] = {QRT_U8, QRT_U8, QRT_F32, QRT_I32, QRT_I64};
    qrt_type type = types[trial->index % COUNT_OF(types)];
    struct shape shape = draw_shape(trial);
    struct tensor *input = draw_input(trial, type, &shape);
    for (int axis = 0; axis < shape.rank; axis++) {
        if (random_one_in(&trial->random, 8)) { /* A slice with a step. */
            input->shape[axis] = shape.dims[axis] = divide_up(shape.dims[axis], 2);
            input->strides[axis] *= 2;
        }
    }
    return verify_copy(trial, input, draw_output(trial, type, &shape));
}

/* Dense transposes, with each short side that has code of its own. */
bool check_transpose(struct trial *trial) {
    struct random *random = &trial->random;
    qrt_type type = draw_u8_or_f32(trial);
    int64_t sides[2] = {random_between(random, 2, trial->index % 4 < 2 ? 5 : 100)};
    sides[1] = random_between(random, 2, 100);
    int64_t rows = sides[trial->index % 2];
    int64_t width = sides[1 - trial->index % 2];
    struct tensor *input = trial_tensor(trial, type, DENSE, SHAPE(2, rows, width));
    input->strides[1] = 1;
    input->strides[2] = rows;
    return verify_copy(trial, input, trial_tensor(trial, type, DENSE, SHAPE(2, rows, width)));
}

bool check_border(struct trial *trial) {
    static const int64_t dims[] = {0, 1, 2, 3}; /* So each id is its own value. */
    struct random *random = &trial->random;
    struct shape shape = draw_shape(trial);
    const struct tensor *output = draw_output(trial, draw_u8_or_f32(trial), &shape);
    struct border_params params = {.value = (float)random_between(random, 0, UINT8_MAX)};
    if (output->type == QRT_F32)
        params.value = random_one_in(random, 4) ? -INFINITY : params.value / 7;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (random_one_in(random, 2))
            continue;
        int64_t before = random_between(random, 0, min_i64(3, shape.dims[axis]));
        params.before[axis] = (dim_id)before;
        params.after[axis] =
            (dim_id)random_between(random, 0, min_i64(3, shape.dims[axis] - before));
    }

    struct tensor *expected = trial_copy(trial, output);
    for (int64_t i = 0, count = qrt_tensor_elements(output); i < count; i++) {
        int64_t rest = i;
        for (int axis = shape.rank - 1; axis >= 0; rest /= shape.dims[axis--]) {
            int64_t place = rest % shape.dims[axis];
            if (place < params.before[axis] || place >= shape.dims[axis] - params.after[axis])
                store_value(expected, i, params.value, (struct clamp){-INFINITY, INFINITY});
        }
    }
    struct step step = {
        .params = &params, .outputs = {output}, .dims = dims, .dim_count = COUNT_OF(dims)};
    return step_gives(trial, STEP_BORDER, &step, expected);
}
