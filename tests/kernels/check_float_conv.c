/* STEP_FLOAT_CONV. */
#include "kernels/float_gemm/weights.h"
#include "tests/kernels/elementwise_case.h"

struct float_conv {
    struct conv_params params;
    struct gemm_shape shape;
    const float *weights; /* [groups][columns][taps][depth] */
    struct step step;
};

static void draw_weights(struct trial *trial, struct float_conv *conv) {
    struct gemm_shape shape = conv->shape;
    int64_t groups = conv->params.groups;
    int64_t count = shape.columns * shape.taps * shape.depth;
    int64_t packed_count = qrt_float_gemm_packed_count(shape);
    conv->weights = trial_tensor(trial, QRT_F32, DENSE, SHAPE(groups * count))->data;
    struct tensor *packed = trial_tensor(trial, QRT_F32, DENSE, SHAPE(groups * packed_count));
    for (int64_t group = 0; group < groups; group++)
        qrt_float_gemm_pack(shape, conv->weights + group * count,
                            (float *)packed->data + group * packed_count);
    conv->step.inputs[CONV_WEIGHTS] = packed;
    conv->step.inputs[CONV_CONSTANTS] =
        trial_tensor(trial, QRT_F32, DENSE, SHAPE(groups * round_up(shape.columns, CHANNEL_BLOCK)));
}

static void draw_conv(struct trial *trial, struct float_conv *conv) {
    struct random *random = &trial->random;
    struct window *window = &conv->params.window;
    int64_t output[4] = {random_between(random, 1, 2)};
    int64_t input[4] = {output[0]};
    for (int axis = 0; axis < 2; axis++) {
        window->size[axis] = trial->index % 3 ? (uint32_t)random_between(random, 1, 3) : 1;
        window->stride[axis] = 1 + random_one_in(random, 3);
        window->dilation[axis] = 1 + random_one_in(random, 4);
        output[1 + axis] = random_between(random, 1, random_one_in(random, 8) ? 14 : 5);
        input[1 + axis] = (output[1 + axis] - 1) * window->stride[axis] +
                          (window->size[axis] - 1) * window->dilation[axis] + 1;
    }
    int64_t groups = random_one_in(random, 4) ? random_between(random, 2, 3) : 1;
    conv->params.groups = (uint32_t)groups;
    conv->params.clamp = trial_clamp(trial, QRT_F32);
    conv->shape.taps = window->size[0] * window->size[1];
    conv->shape.columns = random_one_in(random, 2) ? 16 * random_between(random, 1, 9 / groups)
                                                   : random_between(random, 1, 140 / groups);
    conv->shape.depth = random_between(random, 1, 40 / conv->shape.taps);
    input[3] = groups * conv->shape.depth;
    output[3] = groups * conv->shape.columns;
    conv->step.inputs[CONV_INPUT] = trial_tensor(trial, QRT_F32, STRIDED, 4, input);
    conv->step.outputs[0] = trial_tensor(trial, QRT_F32, STRIDED, 4, output);
    if (random_one_in(random, 3))
        conv->step.inputs[CONV_RESIDUAL] = random_one_in(random, 3)
                                               ? conv->step.outputs[0]
                                               : trial_tensor(trial, QRT_F32, STRIDED, 4, output);
    if (random_one_in(random, 8))
        *(float *)conv->step.inputs[CONV_INPUT]->data = -NAN;
    draw_weights(trial, conv);
}

static float sum_at(const struct float_conv *conv, int64_t position) {
    const struct window *window = &conv->params.window;
    const struct gemm_shape shape = conv->shape;
    int64_t at[4];
    for (int axis = 3; axis >= 0; position /= conv->step.outputs[0]->shape[axis--])
        at[axis] = position % conv->step.outputs[0]->shape[axis];
    int64_t group = at[3] / shape.columns;
    const float *weights = conv->weights + at[3] * shape.taps * shape.depth;
    float t = load_value(conv->step.inputs[CONV_CONSTANTS],
                         group * round_up(shape.columns, CHANNEL_BLOCK) + at[3] % shape.columns);
    for (int64_t i = 0; i < window->size[0]; i++) {
        for (int64_t j = 0; j < window->size[1]; j++) {
            const float *input =
                pixel_at(conv->step.inputs[CONV_INPUT], at[0],
                         at[1] * window->stride[0] + i * window->dilation[0],
                         at[2] * window->stride[1] + j * window->dilation[1], group * shape.depth);
            for (int64_t k = 0; k < shape.depth; k++)
                t = fmaf(input[k], *weights++, t);
        }
    }
    return t;
}

bool check_float_conv(struct trial *trial) {
    struct float_conv conv = {.step.params = &conv.params};
    draw_conv(trial, &conv);
    const struct tensor *residual = conv.step.inputs[CONV_RESIDUAL];
    struct tensor *expected = trial_copy(trial, conv.step.outputs[0]);
    for (int64_t i = 0, count = qrt_tensor_elements(expected); i < count; i++) {
        float t = sum_at(&conv, i);
        store_value(expected, i, residual ? t + load_value(residual, i) : t, conv.params.clamp);
    }
    return step_gives(trial, STEP_FLOAT_CONV, &conv.step, expected);
}
