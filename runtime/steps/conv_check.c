/* The checks of STEP_CONV's operands, and of the weights that other int8 steps pack alike. */
#include "runtime/steps/conv.h"

#include "kernels/lookup/lookup.h"

#include <inttypes.h>

/* Limits that keep every product of sizes inside int64. */
enum { MAX_PANEL_WEIGHTS = 1 << 26, MAX_COLUMNS = 1 << 26 };

struct gemm_shape qrt_conv_shape(const struct step *step) {
    const struct conv_params *params = step->params;
    return (struct gemm_shape){
        .columns = step->outputs[0]->shape[3] / params->groups,
        .taps = (int64_t)params->window.size[0] * params->window.size[1],
        .depth = step->inputs[CONV_INPUT]->shape[3] / params->groups,
    };
}

static bool check_images(const struct step *step, qrt_error *error) {
    const struct conv_params *params = step->params;
    const struct tensor *input = step->inputs[CONV_INPUT], *output = step->outputs[0];
    const struct tensor *residual = step->inputs[CONV_RESIDUAL];
    bool floats = output->type == QRT_F32 && !step->inputs[CONV_TABLE];
    if (!qrt_expect_image(input, "input", QRT_U8, error) ||
        !qrt_expect_image(output, "output", floats ? QRT_F32 : QRT_U8, error) ||
        !qrt_expect_windows_inside(&params->window, input, output, error) ||
        !qrt_expect_clamp(params->clamp, output->type, error))
        return false;
    bool adds_floats = floats && residual && residual->type == QRT_F32 &&
                       params->window.size[0] * params->window.size[1] == 1;
    if (residual &&
        (!qrt_expect_image(residual, "residual", adds_floats ? QRT_F32 : QRT_U8, error) ||
         !qrt_expect_same_shape(residual, "residual", output, error)))
        return false;
    if (params->groups == 0 || input->shape[3] % params->groups != 0 ||
        output->shape[3] % params->groups != 0)
        return qrt_fail(error,
                        "%" PRIu32 " groups do not divide %" PRId64 " input and %" PRId64
                        " output channels",
                        params->groups, input->shape[3], output->shape[3]);
    struct gemm_shape shape = qrt_conv_shape(step);
    if (shape.depth > MAX_PANEL_WEIGHTS / shape.taps || output->shape[3] > MAX_COLUMNS)
        return qrt_fail(error,
                        "%" PRId64 " channels of %" PRId64 " x %" PRId64
                        " weights are too many: the limit is %d of %d",
                        output->shape[3], shape.taps, shape.depth, MAX_COLUMNS, MAX_PANEL_WEIGHTS);
    return true;
}

bool qrt_expect_bound(uint32_t bound, qrt_error *error) {
    return bound == 0 || bound == 2 || bound == 4 || bound == 8 ||
           qrt_fail(error, "the weight bound should be 0, 2, 4 or 8, but is %" PRIu32, bound);
}

bool qrt_expect_channel_blocks(const struct tensor *constants, int64_t count, qrt_error *error) {
    if (!constants->constant || (uintptr_t)constants->data % _Alignof(struct channel_block) != 0)
        return qrt_fail(error, "the constants should lie in the plan, aligned to %zu bytes",
                        _Alignof(struct channel_block));
    return qrt_expect_vector(constants, "constants", QRT_U8,
                             count * (int64_t)sizeof(struct channel_block), error);
}

static bool check_weights(const struct step *step, qrt_error *error) {
    const struct conv_params *params = step->params;
    const struct tensor *weights = step->inputs[CONV_WEIGHTS];
    const struct tensor *table = step->inputs[CONV_TABLE];
    const struct tensor *zeros = step->inputs[CONV_WEIGHT_ZEROS];
    uint32_t bound = params->weight_bound;
    if (!qrt_expect_bound(bound, error))
        return false;
    if (bound != 0 && !weights->constant)
        return qrt_fail(error,
                        "weights that are computed at run time cannot be checked, so their bound "
                        "should be 0, but is %" PRIu32,
                        bound);

    struct gemm_shape shape = qrt_conv_shape(step);
    int64_t panels = params->groups * divide_up(shape.columns, CHANNEL_BLOCK);
    return qrt_expect_vector(weights, "weights", QRT_S8, panels * gemm_panel_bytes(shape), error) &&
           qrt_expect_channel_blocks(step->inputs[CONV_CONSTANTS], panels, error) &&
           (!table || qrt_expect_vector(table, "table", QRT_U8, LOOKUP_ENTRIES, error)) &&
           (!zeros ||
            qrt_expect_vector(zeros, "weight zero points", QRT_I32, panels * CHANNEL_BLOCK, error));
}

static bool check_row_grids(const struct step *step, qrt_error *error) {
    const struct tensor *scales = step->inputs[CONV_ROW_SCALES];
    const struct tensor *zeros = step->inputs[CONV_ROW_ZEROS];
    if (!scales && !zeros)
        return true;
    if (!scales || !zeros || !step->inputs[CONV_WEIGHT_ZEROS])
        return qrt_fail(error, "the rows' scales, their zero points and the weights' sums should "
                               "come together");
    int64_t rows = qrt_tensor_elements(step->outputs[0]) / step->outputs[0]->shape[3];
    return qrt_expect_vector(scales, "rows' scales", QRT_F32, rows, error) &&
           qrt_expect_vector(zeros, "rows' zero points", QRT_I32, rows, error);
}

bool qrt_conv_check_operands(const struct step *step, qrt_error *error) {
    return check_images(step, error) && check_weights(step, error) && check_row_grids(step, error);
}

bool qrt_expect_packed(const struct step *step, struct gemm_shape shape, const int8_t *weights,
                       int bound, qrt_error *error) {
    if (bound != 0 && !step->machine->kernels.gemm->honours_bound(shape, weights, bound))
        return qrt_fail(error,
                        "the weights claim the bound G = %d, but honour only G = %d; "
                        "compile the model again",
                        bound, qrt_gemm_weight_bound(shape, weights));
    if (!qrt_gemm_padding_is_zero(shape, weights))
        return qrt_fail(error, "the weights that pad a depth of %" PRId64 " should be zero",
                        shape.depth);
    if (shape.taps * shape.depth * UINT8_MAX * -INT8_MIN > INT32_MAX &&
        qrt_gemm_largest_sum(shape, weights) > INT32_MAX)
        return qrt_fail(error,
                        "a sum of %" PRId64 " products with these weights could overflow int32; "
                        "leave this layer in fp32",
                        shape.taps * shape.depth);
    return true;
}

bool qrt_conv_check_constants(const struct step *step, qrt_error *error) {
    const struct conv_params *params = step->params;
    const struct tensor *weights = step->inputs[CONV_WEIGHTS];
    if (!weights->constant)
        return true;

    /* The groups lie one after another, like the panels of one wide matrix. */
    struct gemm_shape shape = qrt_conv_shape(step);
    shape.columns = params->groups * round_up(shape.columns, CHANNEL_BLOCK);
    return qrt_expect_packed(step, shape, weights->data, (int)params->weight_bound, error);
}
