/* Fake quantization, and weights that are stored as integers. */
#include "calib/ops/quantized.h"
#include "importers/tensorflow/translate.h"

#include <inttypes.h>

#define ZERO_TOLERANCE 1e-3F /* In steps. */

/* The ends of each channel's range, from the inputs that follow the first. */
static bool read_ranges(struct tf_site *site, struct model_grid *grid, const float *ends[2]) {
    for (int i = 0; i < 2; i++) {
        const struct value *end = site->inputs[1 + i];
        if (!end->data || end->type != QRT_F32 ||
            !qrt_shapes_equal(&end->shape, &site->inputs[1]->shape))
            return TF_FAIL(site,
                           "its range, '%s', must be stored in the model; export it with "
                           "training=False",
                           end->name);
        struct array array = qrt_value_array(site->graph, end);
        grid->count = qrt_array_elements(&array);
        ends[i] = end->data;
    }
    return true;
}

/* The signed integers of its num_bits. */
static bool read_levels(struct tf_site *site, struct model_grid *grid) {
    int64_t bits = qrt_tf_integer(site, "num_bits", 8);
    if (bits < 2 || bits > 16)
        return TF_FAIL(site, "it has %" PRId64 " bits, and must have 2 to 16", bits);
    grid->high = (1 << (bits - 1)) - 1;
    grid->low = qrt_tf_flag(site, "narrow_range", false) - grid->high - 1;
    return true;
}

/* The range is nudged so that 0 is on the grid. */
static struct value *translate_fake_quant(struct tf_site *site) {
    struct value *x = site->inputs[0];
    float *fixed = NEW(site->graph->region, float, 2);
    fixed[0] = qrt_tf_real(site, "min", -6);
    fixed[1] = qrt_tf_real(site, "max", 6);
    const float *ends[2] = {fixed, fixed + 1};
    struct model_grid grid = {.count = 1, .axis = (int)max_i64(x->shape.rank - 1, 0)};
    if (!read_levels(site, &grid) || (site->input_count > 2 && !read_ranges(site, &grid, ends)))
        return NULL;
    float *scales = NEW(site->graph->region, float, grid.count);
    int32_t *zero_points = NEW(site->graph->region, int32_t, grid.count);
    float steps = (float)(grid.high - grid.low), first = (float)(grid.low + grid.high + 1);
    for (int64_t i = 0; i < grid.count; i++) {
        scales[i] = (ends[1][i] - ends[0][i]) / steps;
        if (ends[0][i] == 0 && ends[1][i] == 0)
            scales[i] = 0x1p-100F; /* TensorFlow gives zeros. */
        if (!(scales[i] > 0) || !isfinite(scales[i]))
            return TF_REFUSE(site, "its range is %g..%g", ends[0][i], ends[1][i]);
        float zero =
            clamp_float(first - ends[0][i] / scales[i], (struct clamp){first, first + steps});
        zero_points[i] = (int32_t)roundf(zero) - grid.high - 1;
    }
    grid.scales = scales;
    grid.zero_points = zero_points;
    return qrt_build_fake_quantize(site->graph, site->name, x, &grid);
}

/* Its zero point is 0, and its scale the least that holds the range. */
static struct value *translate_quantize_pair(struct tf_site *site) {
    struct value *x = site->inputs[0];
    struct model_grid grid = {.axis = (int)max_i64(qrt_tf_integer(site, "axis", -1), 0)};
    const float *ends[2];
    qrt_tf_choice(site, "round_mode", "HALF_TO_EVEN");
    if (!qrt_tf_flag(site, "range_given", false))
        return TF_REFUSE(site, "it takes its range from each input; export it with range_given");
    if (!read_levels(site, &grid) || !read_ranges(site, &grid, ends))
        return NULL;
    if (!qrt_tf_flag(site, "signed_input", true)) {
        grid.low = 0;
        grid.high = 2 * grid.high + 1;
    }
    float *scales = NEW(site->graph->region, float, grid.count);
    for (int64_t i = 0; i < grid.count; i++)
        scales[i] =
            fmaxf(grid.low ? ends[0][i] / (float)grid.low : 0, ends[1][i] / (float)grid.high);
    grid.scales = scales;
    return qrt_build_fake_quantize(site->graph, site->name, x, &grid);
}

/* SCALED has a zero point of 0. MIN_COMBINED spreads the integers over the range, with no nudge. */
static struct value *translate_dequantize(struct tf_site *site) {
    struct value *x = site->inputs[0];
    struct model_grid grid = {.axis = (int)max_i64(qrt_tf_integer(site, "axis", -1), 0)};
    const float *ends[2];
    bool scaled = qrt_tf_choice(site, "mode", "MIN_COMBINED SCALED");
    bool narrow = qrt_tf_flag(site, "narrow_range", false);
    if (x->type != QRT_S8 && x->type != QRT_U8)
        return TF_REFUSE(site, "its input, '%s', must be qint8 or quint8", x->name);
    if (!read_ranges(site, &grid, ends))
        return NULL;
    float low = x->type == QRT_S8 ? INT8_MIN : 0, high = low + UINT8_MAX;
    float *scales = NEW(site->graph->region, float, grid.count);
    int32_t *zero_points = NEW(site->graph->region, int32_t, grid.count);
    for (int64_t i = 0; scaled && i < grid.count; i++)
        scales[i] = fmaxf(low < 0 ? ends[0][i] / (low + (float)narrow) : 0, ends[1][i] / high);
    for (int64_t i = 0; !scaled && i < grid.count; i++) {
        scales[i] = (ends[1][i] - ends[0][i]) / UINT8_MAX;
        float zero = low - ends[0][i] / scales[i];
        if (!(fabsf(zero - rintf(zero)) < ZERO_TOLERANCE) || fabsf(zero) > INT16_MAX)
            return TF_REFUSE(site, "0 lies on no step of its range, %g..%g", ends[0][i],
                             ends[1][i]);
        zero_points[i] = (int32_t)rintf(zero);
    }
    grid.scales = scales;
    grid.zero_points = zero_points;
    return qrt_build_dequantize(site->graph, site->name, x, &grid);
}

const struct tf_translator qrt_tf_quantized_ops[] = {
    {"Dequantize", translate_dequantize, 3, 0},
    {"FakeQuantWithMinMaxArgs", translate_fake_quant, 1, 0},
    {"FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel", translate_fake_quant, 3, 0},
    {"QuantizeAndDequantizeV2 QuantizeAndDequantizeV4", translate_quantize_pair, 3, 0},
    {0},
};
