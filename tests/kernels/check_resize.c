/* STEP_RESIZE. */
#include "tests/kernels/image_case.h"

static void draw_case(struct trial *trial, struct resize_params *params, struct step *step) {
    struct random *random = &trial->random;
    *params = (struct resize_params){.function =
                                         random_one_in(random, 3) ? RESIZE_NEAREST : RESIZE_LINEAR};
    params->coordinates = (uint32_t)random_between(random, 0, RESIZE_TF_HALF_PIXEL_FOR_NEAREST);
    params->rounding = (uint32_t)random_between(random, 0, RESIZE_CEIL);
    int64_t batch = random_between(random, 1, 2), channels = draw_channels(random);
    int64_t inputs[2], outputs[2];
    for (int axis = 0; axis < 2; axis++) {
        int64_t most = axis == 1 && channels < 5 ? 80 : 12;
        inputs[axis] = random_between(random, 1, most);
        outputs[axis] =
            random_one_in(random, 4) ? 2 * inputs[axis] : random_between(random, 1, 2 * most);
        if (random_one_in(random, 3))
            params->scale[axis] =
                ((float)outputs[axis] + random_float(random, 0, 1)) / (float)inputs[axis];
    }
    qrt_type type = random_one_in(random, 3) ? QRT_F32 : QRT_U8;
    *step = (struct step){.params = params};
    step->inputs[0] =
        trial_tensor(trial, type, STRIDED | SLACK, SHAPE(batch, inputs[0], inputs[1], channels));
    step->outputs[0] =
        trial_tensor(trial, type, STRIDED, SHAPE(batch, outputs[0], outputs[1], channels));
    if (params->function == RESIZE_LINEAR)
        add_special_floats(random, step->inputs[0]);
}

static float source_of(const struct step *step, int axis, int64_t index) {
    const struct resize_params *params = step->params;
    return resize_source(params->coordinates, index, step->inputs[0]->shape[1 + axis],
                         step->outputs[0]->shape[1 + axis], params->scale[axis]);
}

static float between_floats(float a, float b, float fraction) {
    return fmaf(fraction, b - a, a);
}

static float between_words(float a, float b, float fraction) {
    return a + (float)floor((b - a) * floor(fraction * 32768.0) / 32768 + 0.5);
}

/* Interpolates pixels that are held as value * scale + offset. */
static float interpolate(const struct step *step, struct spot spot,
                         float (*between)(float, float, float), float scale, float offset) {
    const struct tensor *input = step->inputs[0];
    struct resize_neighbours down = resize_linear(source_of(step, 0, spot.y), input->shape[1]);
    struct resize_neighbours across = resize_linear(source_of(step, 1, spot.x), input->shape[2]);
    float corners[4];
    for (int i = 0; i < 4; i++) {
        spot.y = i / 2 ? down.after : down.before;
        spot.x = i % 2 ? across.after : across.before;
        corners[i] = value_at(input, spot) * scale + offset;
    }
    return between(between(corners[0], corners[1], across.fraction),
                   between(corners[2], corners[3], across.fraction), down.fraction);
}

bool check_resize(struct trial *trial) {
    struct resize_params params;
    struct step step;
    draw_case(trial, &params, &step);
    const struct tensor *input = step.inputs[0], *expected = trial_copy(trial, step.outputs[0]);
    for (int64_t i = 0; i < qrt_tensor_elements(expected); i++) {
        struct spot spot = spot_of(expected, i);
        float value = interpolate(&step, spot, between_floats, 1, -0.0F);
        if (params.function == RESIZE_NEAREST) {
            spot.y = resize_nearest(params.rounding, source_of(&step, 0, spot.y), input->shape[1]);
            spot.x = resize_nearest(params.rounding, source_of(&step, 1, spot.x), input->shape[2]);
            value = value_at(input, spot);
        } else if (input->type == QRT_U8) {
            float byte = floorf(interpolate(&step, spot, between_words, 128, 64) / 128);
            if (fabsf(byte - value) > 0.53F)
                return qrt_fail(&trial->error, "%g is too far from the float result, %g", byte,
                                value);
            value = byte;
        }
        set_element(expected, i, value, whole_range(input->type));
    }
    if (!run_and_compare(trial, STEP_RESIZE, &step, expected))
        return false;
    params.scale[trial->index % 2] = NAN;
    return expect_refusal(trial, STEP_RESIZE, &step, "scale");
}
