/* STEP_NORM, against the sequence that its kernel's header writes down. */
#include "kernels/norm/norm.h"
#include "runtime/steps/transformer.h"
#include "tests/kernels/elementwise_case.h"

static float average(const struct tensor *input, int64_t row, bool squares, float mean) {
    const int64_t length = input->shape[1];
    float sums[NORM_PARTIALS] = {0};
    for (int64_t i = 0; i < length; i++) {
        float d = load_value(input, row * length + i) - mean, *sum = &sums[i % NORM_PARTIALS];
        *sum = squares ? fmaf(d, d, *sum) : *sum + d;
    }
    for (int half = NORM_PARTIALS / 2; half > 0; half /= 2)
        for (int i = 0; i < half; i++)
            sums[i] += sums[half + i];
    return sums[0] / (float)length;
}

bool check_norm(struct trial *trial) {
    struct random *random = &trial->random;
    int64_t rows = random_between(random, 1, random_one_in(random, 8) ? 300 : 10);
    int64_t length = random_one_in(random, 3) ? 64 * random_between(random, 1, 4)
                                              : random_between(random, 1, 200);
    qrt_type type = draw_u8_or_f32(trial);
    struct norm_params params = {!random_one_in(random, 3), random_one_in(random, 4) ? 0 : 1e-5F};
    const struct tensor *input = trial_tensor(trial, QRT_F32, STRIDED, SHAPE(rows, length));
    struct step step = {.params = &params,
                        .inputs = {input},
                        .outputs = {trial_tensor(trial, type, STRIDED, SHAPE(rows, length))}};
    if (random_one_in(random, 8))
        *(float *)input->data = -NAN;
    if (type == QRT_U8 && !trial_refuses(trial, STEP_NORM, &step, "a u8 output needs them"))
        return false;
    for (int i = NORM_GAINS; i <= NORM_SHIFTS && (type == QRT_U8 || trial->index % 2); i++)
        step.inputs[i] = trial_tensor(trial, QRT_F32, DENSE, SHAPE(length));

    struct clamp whole = {type == QRT_U8 ? 0 : -INFINITY, type == QRT_U8 ? UINT8_MAX : INFINITY};
    struct tensor *expected = trial_copy(trial, step.outputs[0]);
    for (int64_t row = 0; row < rows; row++) {
        float mean = params.centered ? average(input, row, false, 0) : 0;
        float scale = 1 / sqrtf(average(input, row, true, mean) + params.epsilon);
        for (int64_t i = 0; i < length; i++) {
            float t = (load_value(input, row * length + i) - mean) * scale;
            if (step.inputs[NORM_GAINS])
                t = fmaf(t, load_value(step.inputs[NORM_GAINS], i),
                         load_value(step.inputs[NORM_SHIFTS], i));
            store_value(expected, row * length + i, t, whole);
        }
    }
    return step_gives(trial, STEP_NORM, &step, expected);
}
