/* STEP_AFFINE. */
#include "tests/kernels/elementwise_case.h"

/* Sometimes 1 or a half, which leave ties to round, and sometimes one too large for an int32. */
static struct tensor *draw_constants(struct trial *trial, int64_t count, float limit) {
    struct tensor *constants = trial_tensor(trial, QRT_F32, DENSE, SHAPE(count));
    bool halves = random_one_in(&trial->random, 4);
    for (int64_t i = 0; i < count; i++)
        ((float *)constants->data)[i] = halves ? 0.5F * (float)random_between(&trial->random, 0, 2)
                                               : random_float(&trial->random, -limit / 2, limit);
    if (random_one_in(&trial->random, 6))
        ((float *)constants->data)[random_between(&trial->random, 0, count - 1)] = 3e9F;
    return constants;
}

static bool verify_affine(struct trial *trial, const struct tensor *input,
                          const struct tensor *output) {
    struct random *random = &trial->random;
    int64_t channels = output->rank > 0 ? output->shape[output->rank - 1] : 1;
    int64_t scale_count = random_one_in(random, 2) ? channels : 1;
    int64_t offset_count = random_one_in(random, 8) ? channels + 1 - scale_count : scale_count;
    const struct tensor *scales =
        draw_constants(trial, scale_count, input->type == QRT_U8 ? 2 : 40);
    const struct tensor *offsets = draw_constants(trial, offset_count, 128);
    struct affine_params params = {trial_clamp(trial, output->type)};

    struct tensor *expected = trial_copy(trial, output);
    for (int64_t i = 0, count = qrt_tensor_elements(output); i < count; i++) {
        float t = fmaf(load_value(input, i), load_value(scales, i % scale_count),
                       load_value(offsets, i % offset_count));
        store_value(expected, i, t, params.clamp);
    }
    struct step step = {.params = &params, .inputs = {input, scales, offsets}, .outputs = {output}};
    return step_gives(trial, STEP_AFFINE, &step, expected);
}

bool check_affine(struct trial *trial) {
    struct shape shape = draw_shape(trial);
    const struct tensor *input = draw_input(trial, draw_u8_or_f32(trial), &shape);
    return verify_affine(trial, input, draw_output(trial, draw_u8_or_f32(trial), &shape));
}

/* A model's planar f32 input or output, and the inside of a bordered u8 image. */
bool check_affine_planes(struct trial *trial) {
    struct random *random = &trial->random;
    int64_t channels = random_between(random, 1, random_one_in(random, 4) ? 40 : 4);
    int64_t height = random_between(random, 1, 60 / channels);
    int64_t width = random_between(random, 1, 150);
    int64_t border = random_between(random, 0, 3);

    struct tensor *planes = trial_tensor(trial, QRT_F32, DENSE, SHAPE(2, height, width, channels));
    planes->strides[1] = width;
    planes->strides[2] = 1;
    planes->strides[3] = height * width;
    struct tensor *image =
        trial_tensor(trial, QRT_U8, DENSE, SHAPE(2, height + border, width + border, channels));
    image->shape[1] = height;
    image->shape[2] = width;
    return trial->index % 2 ? verify_affine(trial, planes, image)
                            : verify_affine(trial, image, planes);
}

/* Many pixels of a channel slice, sometimes in place. */
bool check_affine_channels(struct trial *trial) {
    struct random *random = &trial->random;
    int64_t channels = random_between(random, 32, trial->index % 4 ? 200 : 2200);
    int64_t pixels = random_between(random, 5, 12);
    if (trial->index % 4 == 1) { /* Dense rows that are joined to fill whole vectors. */
        const struct tensor *dense =
            trial_tensor(trial, QRT_U8, DENSE, SHAPE(pixels + 20, channels & -16));
        return verify_affine(trial, dense, dense);
    }
    const struct tensor *input = trial_tensor(trial, QRT_U8, STRIDED, SHAPE(pixels, channels));
    return verify_affine(
        trial, input,
        trial->index % 3 ? trial_tensor(trial, QRT_U8, STRIDED, SHAPE(pixels, channels)) : input);
}
