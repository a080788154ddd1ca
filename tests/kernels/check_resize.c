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
        store_value(expected, i, value, whole_range(input->type));
    }
    if (!step_gives(trial, STEP_RESIZE, &step, expected))
        return false;
    params.scale[trial->index % 2] = NAN;
    return trial_refuses(trial, STEP_RESIZE, &step, "scale");
}

/* A row that holds 0, 12, 24 and so on, and what ONNX Runtime makes of it. */
static const struct known_row {
    struct resize_params params;
    int64_t inputs, outputs;
    float values[6];
} known_rows[] = {
    {{RESIZE_NEAREST, RESIZE_HALF_PIXEL, RESIZE_HALF_UP, {0, 0}},
     20,
     6,
     {12, 60, 96, 132, 180, 216}},
    {{RESIZE_NEAREST, RESIZE_HALF_PIXEL, RESIZE_HALF_DOWN, {0, 0}}, 4, 2, {0, 24}},
    {{RESIZE_LINEAR, RESIZE_HALF_PIXEL_SYMMETRIC, RESIZE_FLOOR, {0, 0.6F}}, 4, 2, {8, 28}},
    {{RESIZE_LINEAR, RESIZE_HALF_PIXEL, RESIZE_FLOOR, {0, 0.6F}}, 4, 2, {4, 24}},
    {{RESIZE_LINEAR, RESIZE_HALF_PIXEL, RESIZE_FLOOR, {0, 0}}, 2, 4, {0, 3, 9, 12}},
    {{RESIZE_LINEAR, RESIZE_PYTORCH_HALF_PIXEL, RESIZE_FLOOR, {0, 0}}, 4, 1, {0}},
    {{RESIZE_LINEAR, RESIZE_HALF_PIXEL, RESIZE_FLOOR, {0, 0}}, 4, 1, {18}},
    {{RESIZE_LINEAR, RESIZE_ALIGN_CORNERS, RESIZE_FLOOR, {0, 0}}, 4, 5, {0, 9, 18, 27, 36}},
    {{RESIZE_LINEAR, RESIZE_ASYMMETRIC, RESIZE_FLOOR, {0, 0}}, 2, 4, {0, 6, 12, 12}},
    {{RESIZE_NEAREST, RESIZE_ASYMMETRIC, RESIZE_FLOOR, {0, 0}}, 4, 6, {0, 0, 12, 24, 24, 36}},
    {{RESIZE_NEAREST, RESIZE_ASYMMETRIC, RESIZE_CEIL, {0, 0}}, 4, 6, {0, 12, 24, 24, 36, 36}},
    {{RESIZE_NEAREST, RESIZE_TF_HALF_PIXEL_FOR_NEAREST, RESIZE_FLOOR, {0, 0}}, 5, 3, {0, 24, 48}},
};

static bool gives_known_row(struct trial *trial, const struct known_row *known, qrt_type type) {
    struct step step = {.params = &known->params};
    step.inputs[0] = trial_tensor(trial, type, SLACK, SHAPE(1, 1, known->inputs, 1));
    step.outputs[0] = trial_tensor(trial, type, DENSE, SHAPE(1, 1, known->outputs, 1));
    for (int64_t x = 0; x < known->inputs; x++)
        store_value(step.inputs[0], x, 12 * (float)x, whole_range(type));
    if (!trial_run(trial, STEP_RESIZE, &step, false))
        return false;
    for (int64_t x = 0; x < known->outputs; x++) {
        float found = load_value(step.outputs[0], x);
        if (!(fabsf(found - known->values[x]) < 1e-4F))
            return qrt_fail(&trial->error, "pixel %d should be %g, but is %g", (int)x,
                            known->values[x], found);
    }
    return true;
}

bool check_resize_modes(struct trial *trial) {
    for (size_t i = 0; i < COUNT_OF(known_rows); i++)
        if (!gives_known_row(trial, &known_rows[i], trial->index % 2 ? QRT_F32 : QRT_U8))
            return qrt_with_context(&trial->error, "known row %zu", i);
    return true;
}
