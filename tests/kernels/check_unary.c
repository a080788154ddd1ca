/* STEP_UNARY and STEP_SOFTMAX: each path gives the portable path's bytes, and those are near what
 * libm gives in double precision. */
#include "tests/kernels/elementwise_case.h"

#include <float.h>
#include <inttypes.h>
#include <string.h>

static const struct clamp unclamped = {-INFINITY, INFINITY};

static double gated(double x, double gate) {
    return gate == 0 ? 0 : x * gate;
}

static double exact_value(const struct unary_params *params, double x) {
    double ramp = clamp_float((float)(params->alpha * x + params->beta), (struct clamp){0, 1});
    switch (params->function) {
    case UNARY_LEAKY_RELU:
        return x < 0 ? params->alpha * x : x;
    case UNARY_SIGMOID:
        return 1 / (1 + exp(-x));
    case UNARY_TANH:
        return tanh(x);
    case UNARY_SWISH:
        return gated(x, 1 / (1 + exp(-x)));
    case UNARY_HARD_SIGMOID:
        return ramp;
    case UNARY_HARD_SWISH:
        return gated(x, ramp);
    case UNARY_GELU:
        return gated(x, (1 + erf(x / sqrt(2))) / 2);
    case UNARY_GELU_TANH:
        return gated(x, (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))) / 2);
    case UNARY_ERF:
        return erf(x);
    case UNARY_EXP:
        return exp(x);
    case UNARY_SQRT:
        return sqrt(x);
    default:
        return fabs(x);
    }
}

static bool is_near(float found, double exact, double ulps, double floor) {
    if (!isfinite((float)exact))
        return isnan(exact) ? isnan(found) : found == (float)exact;
    double ulp = exact == 0 ? 0 : ldexp(FLT_EPSILON, ilogb(exact));
    return fabs(found - exact) <= ulps * ulp + floor;
}

static bool is_accurate(const struct unary_params *params, float x, float found) {
    double exact = exact_value(params, x);
    switch (params->function) {
    case UNARY_GELU:
    case UNARY_GELU_TANH: /* Their negative tails are a difference of numbers near 1. */
        return is_near(found, exact, 4, 2e-7);
    case UNARY_SIGMOID:
    case UNARY_SWISH:
        return is_near(found, exact, 4, 100 * FLT_MIN);
    default:
        return is_near(found, exact, 2, 2 * FLT_MIN);
    }
}

/* Runs the step on the portable path, and then on the trial's. */
static bool paths_agree(struct trial *trial, enum step_code code, struct step step) {
    struct step portable = step;
    portable.outputs[0] = trial_copy(trial, step.outputs[0]);
    struct machine machine = trial->machine;
    trial->machine.kernels = qrt_kernels_select(0);
    trial->machine.threads = 1;
    bool ran = trial_run(trial, code, &portable, false);
    trial->machine = machine;
    return ran && step_gives(trial, code, &step, portable.outputs[0]);
}

static bool verify_unary(struct trial *trial, const struct tensor *input,
                         const struct tensor *output) {
    struct unary_params params = {.function = (uint32_t)trial->index % UNARY_FUNCTION_COUNT};
    params.alpha = random_float(&trial->random, 0.1F, 0.3F);
    params.beta = random_float(&trial->random, 0.4F, 0.6F);
    struct tensor *expected = trial_copy(trial, output);
    if (!paths_agree(trial, STEP_UNARY,
                     (struct step){.params = &params, .inputs = {input}, .outputs = {output}}))
        return false;
    for (int64_t i = 0, count = qrt_tensor_elements(output); i < count; i++) {
        float x = load_value(input, i);
        float found = load_value(output, i);
        if (!is_accurate(&params, x, found))
            return qrt_fail(&trial->error,
                            "function %" PRIu32 " of %.9g should be %.9g, but is %.9g",
                            params.function, x, exact_value(&params, x), found);
        store_value(expected, i, found, unclamped);
    }
    return trial_compare(trial, expected, output);
}

bool check_unary(struct trial *trial) {
    struct shape shape = draw_shape(trial);
    const struct tensor *input = draw_input(trial, QRT_F32, &shape);
    return verify_unary(trial, input, draw_output(trial, QRT_F32, &shape));
}

/* Both sides of each seam between formulas, then numbers of every size. */
bool check_unary_accuracy(struct trial *trial) {
    enum { COUNT = 3000, AROUND = 16 };
    static const float seams[] = {0.625F, 1, 4, 1.41421356F, 44.3614197F, 87.3365F, 88.7228394F};
    struct random *random = &trial->random;
    const struct tensor *input = trial_tensor(trial, QRT_F32, DENSE, SHAPE(COUNT));
    float *values = input->data;
    for (size_t i = 0; i < COUNT; i += 2) {
        uint32_t bits = (uint32_t)random_bits(random);
        if (i / AROUND < COUNT_OF(seams)) {
            memcpy(&bits, &seams[i / AROUND], sizeof bits);
            bits += i % AROUND / 2 - AROUND / 4;
        }
        memcpy(&values[i], &bits, sizeof bits);
        if (i > COUNT / 4)
            values[i] = random_float(random, 0, i > COUNT / 2 ? 5 : 90);
        values[i + 1] = -values[i];
    }
    return verify_unary(trial, input, trial_tensor(trial, QRT_F32, DENSE, SHAPE(COUNT)));
}

static bool ramp_is_swish(struct trial *trial) {
    for (int i = -2000; i <= 2000; i++) {
        double x = i / 100.0, exact = x / (1 + exp(-x));
        float found = ramp_value(&swish_ramp, (float)x);
        if (!(fabs(found - exact) <= fmin(0.0007, 0.001 * fabs(x))))
            return qrt_fail(&trial->error, "swish of %g should be %g, but is %g", x, exact, found);
    }
    return true;
}

static const struct tensor *draw_vector(struct trial *trial, int64_t count, float most) {
    const struct tensor *vector = trial_tensor(trial, QRT_F32, DENSE, SHAPE(count));
    for (int64_t i = 0; i < count; i++)
        ((float *)vector->data)[i] = random_float(&trial->random, 0, most);
    return vector;
}

/* Every other case is swish, which has a loop of its own. */
bool check_unary_rounding(struct trial *trial) {
    struct shape shape = draw_shape(trial);
    const struct tensor *input = draw_input(trial, QRT_F32, &shape);
    const struct tensor *output = draw_output(trial, QRT_U8, &shape);
    bool by_channel = shape.rank > 0 && !random_one_in(&trial->random, 4);
    int64_t count = by_channel ? shape.dims[shape.rank - 1] : 1;
    const struct tensor *scales = draw_vector(trial, count, 100);
    const struct tensor *offsets = draw_vector(trial, count, 128);
    const struct unary_params params = {
        trial->index % 2 ? UNARY_SWISH : (uint32_t)trial->index / 2 % UNARY_FUNCTION_COUNT, 0.2F,
        0.5F};

    struct tensor *expected = trial_copy(trial, output);
    for (int64_t i = 0; i < qrt_tensor_elements(output); i++) {
        float x = load_value(input, i), y = ramp_value(&swish_ramp, x);
        if (params.function != UNARY_SWISH)
            qrt_unary_scalar.run(
                &(struct block){1, 1, {.data = (uint8_t *)&y}, {{.data = (uint8_t *)&x}}}, &params);
        store_value(expected, i,
                    fmaf(y, load_value(scales, i % count), load_value(offsets, i % count)),
                    BYTE_RANGE);
    }
    struct step step = {.params = &params, .inputs = {input, scales, offsets}, .outputs = {output}};
    return step_gives(trial, STEP_UNARY, &step, expected) &&
           (trial->index > 0 || ramp_is_swish(trial));
}

static bool is_softmax(struct trial *trial, const float *input, const float *found,
                       int64_t length) {
    float largest = -INFINITY;
    for (int64_t x = 0; x < length; x++)
        largest = input[x] > largest ? input[x] : largest;
    double sum = 0;
    for (int64_t x = 0; x < length; x++)
        sum += exp((double)(input[x] - largest));
    for (int64_t x = 0; x < length; x++) {
        double exact = exp((double)(input[x] - largest)) / sum;
        if (!is_near(found[x], exact, 12, 2 * FLT_MIN))
            return qrt_fail(&trial->error,
                            "element %" PRId64 " of %" PRId64 " should be %.9g, but is %.9g", x,
                            length, exact, found[x]);
    }
    return true;
}

bool check_softmax(struct trial *trial) {
    static const float specials[] = {-INFINITY, -INFINITY, -FLT_MAX, FLT_MAX, INFINITY, -NAN};
    struct random *random = &trial->random;
    int64_t length = trial->index % 8 ? random_between(random, 1, 70) : 1000;
    int64_t rows = random_between(random, 1, 7);
    const struct tensor *input = trial_tensor(trial, QRT_F32, STRIDED, SHAPE(3, rows, length));
    const struct tensor *output = trial_tensor(trial, QRT_F32, STRIDED, SHAPE(3, rows, length));
    int64_t count = qrt_tensor_elements(input);
    for (size_t i = 0; i < COUNT_OF(specials); i++)
        *(float *)element_at(input, random_between(random, 0, count - 1)) = specials[i];
    if (!paths_agree(trial, STEP_SOFTMAX, (struct step){.inputs = {input}, .outputs = {output}}))
        return false;
    for (int64_t i = 0; i < count; i += length)
        if (!is_softmax(trial, element_at(input, i), element_at(output, i), length))
            return false;
    return true;
}
