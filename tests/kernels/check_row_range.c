/* STEP_QUANTIZE_ROWS, and the STEP_CONV that reads what it writes. */
#include "kernels/row_range/row_range.h"
#include "tests/kernels/conv_case.h"
#include "tests/kernels/elementwise_case.h"

/* Rows of very different sizes, some with one sign alone, and some with a value that is no use. */
static void draw_row(struct random *random, float *row, int64_t width) {
    static const float odd[] = {NAN, INFINITY, -INFINITY, 3e38F, -0.0F, 1e-30F};
    float size = random_one_in(random, 8) ? 0 : exp2f(random_float(random, -70, 20));
    size = random_one_in(random, 3) ? 6 : size;
    float low = random_one_in(random, 4) ? 0 : -size, high = random_one_in(random, 4) ? 0 : size;
    for (int64_t x = 0; x < width; x++)
        row[x] = low + random_float(random, 0, 1) * (high - low);
    if (random_one_in(random, 4))
        row[random_between(random, 0, width - 1)] =
            odd[random_between(random, 0, COUNT_OF(odd) - 1)];
}

static float activate(enum row_function function, float x) {
    return function == ROW_PLAIN
               ? x
               : ramp_value(function == ROW_GELU_TANH ? &gelu_tanh_ramp : &gelu_ramp, x);
}

static bool series_are_gelus(struct trial *trial) {
    for (int i = -800; i <= 800; i++) {
        double x = i / 100.0, inner = sqrt(2 / M_PI) * (x + 0.044715 * x * x * x);
        if (fabs(activate(ROW_GELU, (float)x) - x * erfc(-x * M_SQRT1_2) / 2) > 1e-4 ||
            fabs(activate(ROW_GELU_TANH, (float)x) - x * (1 + tanh(inner)) / 2) > 1e-4)
            return qrt_fail(&trial->error, "a series is no GELU at %g", x);
    }
    return true;
}

static void expect_row(const struct step *step, struct tensor *const *expected, int64_t y) {
    int64_t width = step->inputs[0]->shape[1];
    const float *row = element_at(step->inputs[0], y * width), *multipliers = step->inputs[1]->data;
    enum row_function function = ((const struct rows_params *)step->params)->function;
    float low = 0, high = 0;
    for (int64_t x = 0; x < width; x++) {
        low = fmaxf(fminf(low, activate(function, row[x]) * multipliers[x]), -ROW_RANGE_LIMIT);
        high = fminf(fmaxf(high, activate(function, row[x]) * multipliers[x]), ROW_RANGE_LIMIT);
    }
    float scale = fmaxf((high - low) / 255, 1 / ROW_RANGE_LIMIT);
    float zero_point = fminf(nearbyintf(-low * (1 / scale)), 255);
    ((float *)expected[ROWS_SCALES]->data)[y] = scale;
    ((int32_t *)expected[ROWS_ZERO_POINTS]->data)[y] = (int32_t)zero_point;
    uint8_t *bytes = element_at(expected[ROWS_BYTES], y * width);
    for (int64_t x = 0; x < width; x++) {
        float t = fmaf(activate(function, row[x]) * multipliers[x], 1 / scale, zero_point);
        bytes[x] = (uint8_t)nearbyintf(fminf(fmaxf(t, 0), 255));
    }
}

bool check_quantize_rows(struct trial *trial) {
    struct random *random = &trial->random;
    int64_t rows = random_between(random, 1, trial->index % 20 ? 6 : 400);
    int64_t width = random_between(random, 1, random_one_in(random, 2) ? 40 : 400);
    struct tensor *input = trial_tensor(trial, QRT_F32, STRIDED, SHAPE(rows, width));
    struct tensor *multipliers = trial_tensor(trial, QRT_F32, DENSE, SHAPE(width));
    for (int64_t y = 0; y < rows; y++)
        draw_row(random, element_at(input, y * width), width);
    for (int64_t x = 0; x < width; x++)
        ((float *)multipliers->data)[x] = random_float(random, 0.1F, 4);
    struct rows_params params = {(uint32_t)trial->index % ROW_FUNCTION_COUNT};
    struct step step = {.params = &params,
                        .inputs = {input, multipliers},
                        .outputs = {trial_tensor(trial, QRT_U8, STRIDED, SHAPE(rows, width)),
                                    trial_tensor(trial, QRT_F32, DENSE, SHAPE(rows)),
                                    trial_tensor(trial, QRT_I32, DENSE, SHAPE(rows))}};

    struct tensor *expected[ROWS_OUTPUT_COUNT];
    for (int i = 0; i < ROWS_OUTPUT_COUNT; i++)
        expected[i] = trial_copy(trial, step.outputs[i]);
    for (int64_t y = 0; y < rows; y++)
        expect_row(&step, expected, y);
    bool same = trial_run(trial, STEP_QUANTIZE_ROWS, &step, false);
    for (int i = 0; same && i < ROWS_OUTPUT_COUNT; i++)
        same = trial_compare(trial, expected[i], step.outputs[i]);

    step.outputs[ROWS_SCALES] = trial_tensor(trial, QRT_F32, DENSE, SHAPE(rows + 1));
    return same && (trial->index > 0 || series_are_gelus(trial)) &&
           trial_refuses(trial, STEP_QUANTIZE_ROWS, &step, "scales");
}

bool check_conv_row_grids(struct trial *trial) {
    struct conv_recipe recipe = conv_draw_recipe(trial);
    recipe.weight_zeros = true;
    struct conv_case conv;
    conv_build(trial, &recipe, &conv);
    int64_t rows = recipe.batch * recipe.height * recipe.width;
    const struct tensor *scales = trial_tensor(trial, QRT_F32, DENSE, SHAPE(rows));
    const struct tensor *zeros = trial_tensor(trial, QRT_I32, DENSE, SHAPE(rows));
    for (int64_t row = 0; row < rows; row++) {
        ((float *)scales->data)[row] = random_float(&trial->random, 0.1F, 2);
        ((int32_t *)zeros->data)[row] = (int32_t)random_between(&trial->random, 0, UINT8_MAX);
    }
    conv.row_scales = scales->data;
    conv.row_terms = zeros->data;

    conv.step.inputs[CONV_ROW_SCALES] = scales;
    if (!trial_refuses(trial, STEP_CONV, &conv.step, "together"))
        return false;
    conv.step.inputs[CONV_ROW_ZEROS] = trial_tensor(trial, QRT_I32, DENSE, SHAPE(rows + 1));
    if (!trial_refuses(trial, STEP_CONV, &conv.step, "zero points"))
        return false;
    conv.step.inputs[CONV_ROW_ZEROS] = zeros;
    return conv_verify(trial, &conv, false);
}
