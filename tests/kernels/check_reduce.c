/* STEP_REDUCE. */
#include "tests/kernels/image_case.h"

#include <string.h>

static float fold(uint32_t function, float result, float next) {
    if (function == REDUCE_MAX)
        return next > result ? next : result;
    if (function == REDUCE_MIN)
        return next < result ? next : result;
    return result + next;
}

static float identity(uint32_t function) {
    if (function == REDUCE_MAX)
        return -INFINITY;
    return function == REDUCE_MIN ? INFINITY : 0;
}

static float fold_by_rows(const struct tensor *input, uint32_t function, struct spot spot) {
    float result = identity(function);
    int64_t exact = 0;
    for (spot.y = 0; spot.y < input->shape[1]; spot.y++) {
        float row = identity(function);
        for (spot.x = 0; spot.x < input->shape[2]; spot.x++) {
            row = fold(function, row, value_at(input, spot));
            exact += input->type == QRT_U8 ? (int64_t)value_at(input, spot) : 0;
        }
        result = fold(function, result, row);
    }
    return input->type == QRT_U8 && identity(function) == 0 ? (float)exact : result;
}

static float fold_by_partials(const struct tensor *input, uint32_t function, struct spot spot) {
    float partials[32];
    for (int i = 0; i < 32; i++)
        partials[i] = identity(function);
    for (spot.y = 0; spot.y < input->shape[1]; spot.y++)
        for (spot.x = 0; spot.x < input->shape[2]; spot.x++)
            partials[spot.x % 32] = fold(function, partials[spot.x % 32], value_at(input, spot));
    for (int half = 16; half > 0; half /= 2)
        for (int i = 0; i < half; i++)
            partials[i] = fold(function, partials[i], partials[half + i]);
    return partials[0];
}

static struct tensor *draw_image(struct trial *trial) {
    struct random *random = &trial->random;
    qrt_type type = random_one_in(random, 2) ? QRT_F32 : QRT_U8;
    int64_t shape[] = {random_between(random, 1, 3), random_between(random, 1, 9),
                       random_between(random, 1, 9), draw_channels(random)};
    if (random_one_in(random, 3)) { /* Over the last axis. */
        bool many = random_one_in(random, 2);
        shape[0] = random_between(random, 1, many ? 140 : 2);
        shape[1] = random_between(random, 1, 2);
        shape[2] = random_between(random, 1, many ? 100 : 10000);
        shape[3] = 1;
    } else if (random_one_in(random, 5)) { /* More pixels than a word can sum. */
        shape[0] = 1;
        shape[1] = random_between(random, 1, 2);
        shape[2] = random_between(random, 250, 300);
    }
    struct tensor *input = trial_tensor(trial, type, STRIDED | SLACK, 4, shape);
    add_special_floats(random, input);
    bool brightest = type == QRT_U8 && random_one_in(random, 4);
    for (int64_t i = 0; brightest && i < qrt_tensor_elements(input); i++)
        *(uint8_t *)element_at(input, i) = UINT8_MAX;
    return input;
}

static struct tensor *draw_factors(struct trial *trial, int64_t channels, float limit) {
    int64_t count = random_one_in(&trial->random, 2) ? 1 : channels;
    struct tensor *factors = trial_tensor(trial, QRT_F32, CONSTANT, SHAPE(count));
    for (int64_t i = 0; i < count; i++)
        ((float *)factors->data)[i] = random_float(&trial->random, -limit / 4, limit);
    return factors;
}

static float factor_at(const struct tensor *factors, int64_t channel) {
    return ((const float *)factors->data)[channel % factors->shape[0]];
}

/* Gives the step a subtrahend, and returns the squared differences. */
static const struct tensor *add_subtrahend(struct trial *trial, struct step *step) {
    const struct tensor *input = step->inputs[AFFINE_INPUT];
    const struct tensor *subtrahend =
        trial_tensor(trial, QRT_F32, STRIDED | SLACK, 4, input->shape);
    const struct tensor *squares = trial_tensor(trial, QRT_F32, DENSE, 4, input->shape);
    for (int64_t i = 0; i < qrt_tensor_elements(input); i++) {
        float difference = *(float *)element_at(input, i) - *(float *)element_at(subtrahend, i);
        *(float *)element_at(squares, i) = difference * difference;
    }
    step->inputs[REDUCE_SUBTRAHEND] = subtrahend;
    return squares;
}

bool check_reduce(struct trial *trial) {
    const struct tensor *input = draw_image(trial);
    int64_t batch = input->shape[0], channels = input->shape[3];
    qrt_type type = random_one_in(&trial->random, 2) ? QRT_F32 : QRT_U8;
    struct reduce_params params = {
        .function = (uint32_t)random_between(&trial->random, REDUCE_SUM, REDUCE_MIN)};
    params.clamp = trial_clamp(trial, type);
    struct step step = {.params = &params, .inputs = {input}};
    step.inputs[AFFINE_SCALES] = draw_factors(trial, channels, 1);
    step.inputs[AFFINE_OFFSETS] =
        draw_factors(trial, channels, random_one_in(&trial->random, 4) ? 0 : 100);
    step.outputs[0] = trial_tensor(trial, type, STRIDED | PERMUTED, SHAPE(batch, channels));
    if (channels == 1 && input->type == QRT_F32 && identity(params.function) == 0 &&
        random_one_in(&trial->random, 2))
        input = add_subtrahend(trial, &step);

    const struct tensor *expected = trial_copy(trial, step.outputs[0]);
    for (int64_t i = 0; i < batch * channels; i++) {
        struct spot spot = {.batch = i / channels, .channel = i % channels};
        float result = channels == 1 && input->type == QRT_F32
                           ? fold_by_partials(input, params.function, spot)
                           : fold_by_rows(input, params.function, spot);
        if (params.function == REDUCE_MEAN)
            result /= (float)(input->shape[1] * input->shape[2]);
        store_value(expected, i,
                    fmaf(result, factor_at(step.inputs[AFFINE_SCALES], spot.channel),
                         factor_at(step.inputs[AFFINE_OFFSETS], spot.channel)),
                    params.clamp);
    }
    if (!step_gives(trial, STEP_REDUCE, &step, expected))
        return false;
    step.inputs[REDUCE_SUBTRAHEND] =
        trial_tensor(trial, QRT_F32, SLACK, SHAPE(batch + 1, 1, 1, channels));
    if (!trial_refuses(trial, STEP_REDUCE, &step, "subtrahend"))
        return false;
    step.inputs[AFFINE_SCALES] = trial_tensor(trial, QRT_F32, CONSTANT, SHAPE(channels + 1));
    return trial_refuses(trial, STEP_REDUCE, &step, "scales");
}

/* 2^25 pixels of 255 sum to more than 32 bits hold. The rows all lie in one place. */
bool check_reduce_large_sum(struct trial *trial) {
    int64_t channels = 1 + trial->index % 2;
    struct tensor *input = trial_tensor(trial, QRT_U8, SLACK, SHAPE(1, 1, 1 << 12, channels));
    memset(input->data, UINT8_MAX, (size_t)qrt_tensor_elements(input));
    input->shape[1] = 1 << 13;
    input->strides[1] = 0;
    struct reduce_params params = {REDUCE_MEAN, whole_range(QRT_F32)};
    struct tensor *one = trial_tensor(trial, QRT_F32, CONSTANT, SHAPE(1));
    store_value(one, 0, 1, params.clamp);
    struct step step = {.params = &params,
                        .inputs = {input, one, one},
                        .outputs = {trial_tensor(trial, QRT_F32, DENSE, SHAPE(1, channels))}};
    const struct tensor *expected = trial_copy(trial, step.outputs[0]);
    for (int64_t i = 0; i < channels; i++)
        store_value(expected, i, UINT8_MAX + 1, params.clamp);
    return step_gives(trial, STEP_REDUCE, &step, expected);
}
