/* Products, normalisations, reductions and fake quantization. */
#include "calib/ops/quantized.h"
#include "calib/ops/transformer.h"
#include "importers/tensorflow/translate.h"

#include <inttypes.h>

static struct value *translate_matmul(struct tf_site *site) {
    static const char *const flips[][2] = {{"transpose_a", "transpose_b"}, {"adj_x", "adj_y"}};
    struct value *sides[2];
    for (int i = 0; i < 2; i++) {
        sides[i] = site->inputs[i];
        if (sides[i]->shape.rank < 2 && !qrt_tf_check_rank(site, sides[i], 2))
            return NULL;
        if (qrt_tf_flag(site, flips[site->variant][i], false))
            sides[i] = qrt_build_flip(site->graph,
                                      qrt_part_name(site->graph, site->name, "flipped"), sides[i]);
    }
    return qrt_build_matmul(site->graph, site->name, sides[0], sides[1]);
}

static struct value *translate_einsum(struct tf_site *site) {
    const char *equation = qrt_tf_attribute(site, "equation")->text;
    return qrt_build_einsum(site->graph, site->name, equation ? equation : "", site->inputs,
                            site->input_count);
}

/* Normalisations. The variant of a softmax says that it gives logarithms. */

static struct value *translate_softmax(struct tf_site *site) {
    struct axis_attributes last;
    if (!qrt_find_axis(site->graph, -1, site->inputs[0]->shape.rank, &last.axis))
        return NULL;
    return site->variant
               ? qrt_build_log_softmax(site->graph, site->name, site->inputs[0], last.axis)
               : qrt_build(site->graph, &qrt_op_softmax, site->name, &last, site->inputs, 1);
}

enum { NORM_INPUT, NORM_GAIN, NORM_SHIFT, NORM_MEAN, NORM_VARIANCE, NORM_INPUT_COUNT };

/* With the statistics of its own input, which is how Keras 2 writes a LayerNormalization. */
static struct value *normalise_batch(struct tf_site *site, float epsilon) {
    struct value **in = site->inputs;
    if (qrt_value_dim(site->graph, in[NORM_MEAN], 0) != 0)
        return TF_REFUSE(site, "it is in training mode, where the samples of a batch depend on "
                               "each other; export the model with training=False");
    bool first = qrt_tf_channels_first(site), axes[QRT_MAX_RANK] = {true, !first, true, first};
    struct norm_layer layer = {in[NORM_INPUT], .centered = true, .epsilon = epsilon};
    for (int i = NORM_GAIN; i <= NORM_SHIFT; i++)
        if (!qrt_tf_is_filled(site->graph, in[i], i == NORM_GAIN))
            *(i == NORM_GAIN ? &layer.gain : &layer.shift) =
                first ? TF_RESHAPE(site, in[i], in[i]->shape.dims[0], DIM_ONE, DIM_ONE) : in[i];
    return qrt_build_norm(site->graph, site->name, &layer, axes);
}

static struct value *translate_batch_norm(struct tf_site *site) {
    struct value **in = site->inputs;
    for (int i = 0; i < NORM_INPUT_COUNT; i++)
        if (!qrt_tf_check_rank(site, in[i], i == NORM_INPUT ? 4 : 1))
            return NULL;
    float epsilon = qrt_tf_real(site, "epsilon", 1e-4F);
    if (qrt_tf_flag(site, "is_training", true))
        return normalise_batch(site, epsilon);
    struct value *deviation =
        qrt_tf_unary(site, UNARY_SQRT, TF_WITH(site, ADD, in[NORM_VARIANCE], epsilon));
    struct value *gain = TF_COMPUTE(site, DIVIDE, in[NORM_GAIN], deviation);
    struct value *shift =
        TF_COMPUTE(site, SUBTRACT, in[NORM_SHIFT], TF_COMPUTE(site, MULTIPLY, in[NORM_MEAN], gain));
    struct value *y = TF_COMPUTE(site, MULTIPLY, qrt_tf_to_image(site, in[NORM_INPUT]), gain);
    return qrt_tf_from_image(site, TF_COMPUTE(site, ADD, y, shift));
}

/* x * (bias + alpha * the sum of squares over nearby channels) ^ -beta */
static struct value *translate_local_norm(struct tf_site *site) {
    struct value *x = site->inputs[0];
    int64_t radius = qrt_tf_integer(site, "depth_radius", 5);
    if (radius < 0 || radius > UINT16_MAX)
        return TF_REFUSE(site, "its depth_radius, %" PRId64 ", is out of range", radius);
    if (!qrt_tf_check_rank(site, x, 4))
        return NULL;
    dim_id reach = qrt_dim(site->graph->dims, radius);
    struct pool_attributes pool = {{{1, (uint32_t)(2 * radius + 1)}, {1, 1}, {1, 1}},
                                   {{DIM_ZERO, reach}, {DIM_ZERO, reach}},
                                   .count_padding = true};
    const dim_id *size = x->shape.dims;
    struct value *y = TF_RESHAPE(site, TF_COMPUTE(site, MULTIPLY, x, x), size[0],
                                 qrt_dim_product(site->graph->dims, size + 1, 2), size[3], DIM_ONE);
    y = qrt_build(site->graph, &qrt_op_average_pool, site->name, &pool, INPUTS(y));
    y = qrt_build_reshape(site->graph, site->name, y, x->shape);
    y = TF_WITH(site, MULTIPLY, y, (double)qrt_tf_real(site, "alpha", 1) * pool.window.size[1]);
    y = TF_WITH(site, ADD, y, qrt_tf_real(site, "bias", 1));
    return TF_COMPUTE(site, MULTIPLY, x, TF_WITH(site, POWER, y, -qrt_tf_real(site, "beta", 0.5F)));
}

/* Reductions. */

static struct value *translate_reduce(struct tf_site *site) {
    struct value *x = site->inputs[0];
    struct reduction reduction = {(enum reduction_function)site->variant,
                                  .keeps_axes = qrt_tf_flag(site, "keep_dims", false)};
    struct integers given;
    int axes[QRT_MAX_RANK];
    if (!qrt_value_integers(site->graph, site->inputs[1], "axes", &given) ||
        !qrt_find_axes(site->graph, given, x->shape.rank, axes))
        return NULL;
    for (int64_t i = 0; i < given.count; i++)
        reduction.axes[axes[i]] = true;
    return given.count ? qrt_build_reduce(site->graph, site->name, x, reduction) : x;
}

static struct value *translate_scan(struct tf_site *site) {
    struct scan_params scan = {.function = (uint32_t)site->variant,
                               .mode = qrt_tf_flag(site, "exclusive", false) ? SCAN_EXCLUSIVE
                                                                             : SCAN_INCLUSIVE,
                               .reverse = qrt_tf_flag(site, "reverse", false)};
    int axis;
    return qrt_tf_input_axis(site, 1, site->inputs[0]->shape.rank, &axis)
               ? qrt_build_scan(site->graph, site->name, site->inputs[0], axis, scan)
               : NULL;
}

/* Fake quantization. */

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

const struct tf_translator qrt_tf_layer_ops[] = {
    {"MatMul", translate_matmul, 2, 0},
    {"BatchMatMul BatchMatMulV2 BatchMatMulV3", translate_matmul, 2, 1},
    {"Einsum", translate_einsum, 1, 0},
    {"Softmax", translate_softmax, 1, false},
    {"LogSoftmax", translate_softmax, 1, true},
    {"FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", translate_batch_norm, NORM_INPUT_COUNT, 0},
    {"LRN", translate_local_norm, 1, 0},
    {"Sum", translate_reduce, 2, REDUCTION_SUM},
    {"Mean", translate_reduce, 2, REDUCTION_MEAN},
    {"Max Any", translate_reduce, 2, REDUCTION_MAX},
    {"Min All", translate_reduce, 2, REDUCTION_MIN},
    {"Prod", translate_reduce, 2, REDUCTION_PRODUCT},
    {"EuclideanNorm", translate_reduce, 2, REDUCTION_L2},
    {"Cumsum", translate_scan, 2, COMPUTE_ADD},
    {"Cumprod", translate_scan, 2, COMPUTE_MULTIPLY},
    {"FakeQuantWithMinMaxArgs", translate_fake_quant, 1, 0},
    {"FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel", translate_fake_quant, 3, 0},
    {"QuantizeAndDequantizeV2 QuantizeAndDequantizeV4", translate_quantize_pair, 3, 0},
    {0},
};
