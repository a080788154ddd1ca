/* STEP_BINARY. */
#include "tests/kernels/elementwise_case.h"

#include <inttypes.h>

static struct grid draw_grid(struct random *random, qrt_type type) {
    if (type == QRT_F32)
        return (struct grid){1, 0};
    float scale = random_float(random, 0.01F, 0.1F);
    return (struct grid){scale, (int32_t)random_between(random, 0, UINT8_MAX)};
}

/* What the function means. */
static double apply(uint32_t function, double a, double b) {
    switch (function) {
    case BINARY_ADD:
        return a + b;
    case BINARY_SUBTRACT:
        return a - b;
    case BINARY_MULTIPLY:
        return a * b;
    case BINARY_DIVIDE:
        return a / b;
    case BINARY_MIN:
        return a < b || isnan(a) ? a : b;
    case BINARY_MAX:
        return a > b || isnan(a) ? a : b;
    default:
        return a < 0 ? a * b : a;
    }
}

/* How binary.h says that it is computed. */
static float follow_sequence(const struct binary_params *p, float l, float r) {
    double left = (double)p->left.scale / p->output.scale;
    double right = (double)p->right.scale / p->output.scale;
    float zero = p->output.zero_point ? (float)p->output.zero_point : -0.0F;
    float a = l - (float)p->left.zero_point;
    float b = r - (float)p->right.zero_point;
    float product = b * (float)(left * p->right.scale);
    switch (p->function) {
    case BINARY_MULTIPLY:
        return fmaf(a, product, zero);
    case BINARY_DIVIDE:
        return fmaf(a / b, (float)(left / p->right.scale), zero);
    case BINARY_MIN:
    case BINARY_MAX:
        return (float)apply(p->function, fmaf(a, (float)left, zero), fmaf(b, (float)right, zero));
    case BINARY_PRELU:
        return fmaf(a, a < 0 ? product : (float)left, zero);
    default:
        right = apply(p->function, 0, right);
        double offset = zero - (left * p->left.zero_point + right * p->right.zero_point);
        return fmaf(l, (float)left, fmaf(r, (float)right, offset != 0 ? (float)offset : -0.0F));
    }
}

static double real_value(float stored, struct grid grid) {
    return ((double)stored - grid.zero_point) * grid.scale;
}

static bool verify_binary(struct trial *trial, uint32_t function, const struct tensor *left,
                          const struct tensor *right, const struct tensor *output) {
    struct random *random = &trial->random;
    struct binary_params params = {.function = function};
    params.left = draw_grid(random, left->type);
    params.right = draw_grid(random, right->type);
    params.output = draw_grid(random, output->type);
    params.clamp = trial_clamp(trial, output->type);
    bool all_floats = left->type == QRT_F32 && right->type == QRT_F32 && output->type == QRT_F32;

    struct tensor *expected = trial_copy(trial, output);
    for (int64_t i = 0, count = qrt_tensor_elements(output); i < count; i++) {
        float l = load_value(left, i);
        float r = load_value(right, i);
        double exact =
            apply(params.function, real_value(l, params.left), real_value(r, params.right));
        float t = all_floats ? (float)exact : follow_sequence(&params, l, r);
        exact = exact / params.output.scale + params.output.zero_point;
        if (fabsf(l) < 1000 && fabsf(r) < 1000 && fabs(exact) < 1000 && !(fabs(t - exact) < 0.02))
            return qrt_fail(&trial->error,
                            "function %" PRIu32 " of %g and %g is %g, but its sequence gives %g",
                            params.function, l, r, exact, t);
        store_value(expected, i, t, params.clamp);
    }
    struct step step = {.params = &params, .inputs = {left, right}, .outputs = {output}};
    return step_gives(trial, STEP_BINARY, &step, expected);
}

bool check_binary(struct trial *trial) {
    struct random *random = &trial->random;
    struct shape shape = draw_shape(trial);
    qrt_type types[3] = {draw_u8_or_f32(trial)};
    bool mixed = random_one_in(random, 2);
    for (int i = 1; i < 3; i++)
        types[i] = mixed ? draw_u8_or_f32(trial) : types[0];
    const struct tensor *left = draw_input(trial, types[0], &shape);
    const struct tensor *right = draw_input(trial, types[1], &shape);
    const struct tensor *output = draw_output(trial, types[2], &shape);
    return verify_binary(trial, (uint32_t)trial->index % BINARY_FUNCTION_COUNT, left, right,
                         output);
}

/* A u8 image and a vector for each batch item: squeeze-and-excite, PReLU and a bias. */
bool check_binary_channels(struct trial *trial) {
    static const uint32_t functions[] = {BINARY_MULTIPLY, BINARY_MULTIPLY, BINARY_PRELU,
                                         BINARY_ADD};
    struct random *random = &trial->random;
    int64_t channels = random_between(random, 32, trial->index % 5 ? 200 : 1200);
    int64_t pixels = random_between(random, 5, 12);
    unsigned layout = trial->index % 3 ? STRIDED : DENSE;
    if (layout == DENSE) { /* Such rows are joined to fill whole vectors. */
        channels &= -16;
        pixels += 20;
    }
    const struct tensor *left = trial_tensor(trial, QRT_U8, layout, SHAPE(2, pixels, channels));
    const struct tensor *output = trial_tensor(trial, QRT_U8, layout, SHAPE(2, pixels, channels));
    struct tensor *right = trial_tensor(trial, draw_u8_or_f32(trial), DENSE, SHAPE(2, 1, channels));
    if (right->type == QRT_F32)
        *(float *)right->data = INFINITY;
    right->shape[1] = pixels;
    right->strides[1] = 0;
    return verify_binary(trial, functions[trial->index % COUNT_OF(functions)], left, right, output);
}
