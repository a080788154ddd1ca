/* Quantized ops. Each QLinear op is its float twin between dequantized inputs and a quantized
 * output, so both of ONNX's forms become the same graph. */
#include "calib/ops/quantized.h"
#include "importers/onnx/translate.h"

#include <float.h>
#include <string.h>

/* Grids. */

/* Either may be absent, and either may have one element where the other has several. */
struct grid_inputs {
    int scale, zero_point;
    int axis; /* From the end if negative. */
};

enum { NO_INPUT = -1 };

static struct value *input_at(const struct site *site, int index) {
    return index >= 0 && index < site->input_count ? site->inputs[index] : NULL;
}

static bool read_grid(struct site *site, const struct value *x, struct grid_inputs inputs,
                      struct model_grid *grid) {
    const struct value *scale = input_at(site, inputs.scale);
    int64_t scale_count = scale && scale->data ? qrt_onnx_elements(site, scale) : 1;
    const float *given = &(float){1};
    struct integers zeros = {0};
    if ((scale && !qrt_onnx_input_reals(site, inputs.scale, "scale", scale_count, &given)) ||
        (input_at(site, inputs.zero_point) &&
         !qrt_onnx_input_integers(site, inputs.zero_point, "zero point", &zeros)))
        return false;
    int64_t count = max_i64(scale_count, zeros.count);
    if (scale_count == 0 || (scale_count > 1 && zeros.count > 1 && scale_count != zeros.count))
        return FAIL(site, "it has %lld scales and %lld zero points", (long long)scale_count,
                    (long long)zeros.count);
    float *scales = NEW(site->graph->region, float, count);
    int32_t *zero_points = NEW(site->graph->region, int32_t, count);
    for (int64_t c = 0; c < count; c++) {
        scales[c] = given[c % scale_count];
        zero_points[c] = zeros.count ? (int32_t)zeros.items[c % zeros.count] : 0;
    }
    *grid = (struct model_grid){count, .scales = scales, .zero_points = zero_points};
    return count == 1 || qrt_find_axis(site->graph, inputs.axis, x->shape.rank, &grid->axis);
}

static const char *part(const struct site *site, const char *name) {
    return qrt_part_name(site->graph, site->name, name);
}

static struct value *dequantize(struct site *site, struct value *x, struct grid_inputs inputs) {
    struct model_grid grid;
    if (!x)
        return REFUSE(site, "an input is missing");
    return read_grid(site, x, inputs, &grid)
               ? qrt_build_dequantize(site->graph, qrt_part_name(site->graph, x->name, "real"), x,
                                      &grid)
               : NULL;
}

/* An input whose scale and zero point follow it. */
static struct value *real_input(struct site *site, int index, int axis) {
    return dequantize(site, input_at(site, index),
                      (struct grid_inputs){index + 1, index + 2, axis});
}

/* To the zero point's type, or else to `type`. */
static struct value *quantize(struct site *site, struct value *x, struct grid_inputs inputs,
                              qrt_type type) {
    const struct value *zero_point = input_at(site, inputs.zero_point);
    struct model_grid grid;
    type = zero_point ? zero_point->type : type;
    if (type != QRT_U8 && type != QRT_S8)
        return REFUSE(site, "only u8 and s8 activations are supported; quantize the model to 8 "
                            "bits, or give the float model");
    return x && read_grid(site, x, inputs, &grid)
               ? qrt_build_quantize(site->graph, part(site, "integers"), x, &grid, type)
               : NULL;
}

static struct value *quantize_output(struct site *site, struct value *y, int scale) {
    const struct value *first = site->inputs[0];
    return quantize(site, y, (struct grid_inputs){scale, scale + 1, -1},
                    first->type == QRT_S8 ? QRT_S8 : QRT_U8);
}

/* An input's integers as floats, less a zero point that may be computed while running. */
static struct value *centered(struct site *site, int index, int zero_index, int axis) {
    struct value *x = site->inputs[index], *zero = input_at(site, zero_index);
    if (!zero || zero->data)
        return dequantize(site, x, (struct grid_inputs){NO_INPUT, zero_index, axis});
    if (qrt_dim_product(site->graph->dims, zero->shape.dims, zero->shape.rank) != DIM_ONE)
        return REFUSE(site, "a zero point that is computed at run time must be a single number");
    struct grid_inputs plain = {NO_INPUT, NO_INPUT, 0};
    return qrt_build_binary(site->graph, part(site, "centered"), BINARY_SUBTRACT,
                            dequantize(site, x, plain), dequantize(site, zero, plain));
}

/* QDQ. */

static struct grid_inputs read_qdq_attributes(struct site *site) {
    qrt_onnx_require(site, "block_size", 0);
    int64_t axis = qrt_onnx_integer(site, "axis", 1);
    return (struct grid_inputs){1, 2, (int)max_i64(min_i64(axis, INT8_MAX), INT8_MIN)};
}

static struct value *translate_quantize(struct site *site) {
    qrt_onnx_ignore(site, "saturate"); /* It concerns only 8-bit floats. */
    qrt_onnx_ignore(site, "precision");
    int64_t element = qrt_onnx_integer(site, "output_dtype", 0);
    return quantize(site, qrt_build_cast(site->graph, site->name, site->inputs[0], QRT_F32),
                    read_qdq_attributes(site), element ? qrt_onnx_type((int32_t)element) : QRT_U8);
}

static struct value *translate_dequantize(struct site *site) {
    struct grid_inputs inputs = read_qdq_attributes(site);
    struct value *scale = site->inputs[1];
    qrt_onnx_ignore(site, "output_dtype"); /* Floats of every width are f32. */
    if (scale->data || scale->shape.rank > 0)
        return dequantize(site, site->inputs[0], inputs);
    return qrt_build_binary(site->graph, site->name, BINARY_MULTIPLY,
                            centered(site, 0, inputs.zero_point, inputs.axis), scale);
}

static struct value *extreme(struct site *site, struct value *x, enum reduction_function function) {
    struct reduction reduction = {.function = function};
    memset(reduction.axes, true, (size_t)x->shape.rank);
    const char *name = part(site, "range");
    return qrt_build_with_number(site->graph, name,
                                 function == REDUCTION_MAX ? COMPUTE_MAX : COMPUTE_MIN,
                                 qrt_build_reduce(site->graph, name, x, reduction), 0);
}

static struct value *translate_dynamic_quantize(struct site *site) {
    static const float one = 1;
    const struct model_grid plain = {1, .scales = &one};
    struct graph *graph = site->graph;
    const char *name = site->name;
    struct value *x = site->inputs[0], *low = extreme(site, x, REDUCTION_MIN);
    struct value *span =
        qrt_build_binary(graph, name, BINARY_SUBTRACT, extreme(site, x, REDUCTION_MAX), low);
    struct value *scale = qrt_build_with_number(
        graph, part(site, "scale"), COMPUTE_MAX,
        qrt_build_with_number(graph, name, COMPUTE_DIVIDE, span, UINT8_MAX), FLT_MIN);
    scale = qrt_build_compute(graph, part(site, "scale"), COMPUTE_SELECT, /* 1 if all are 0. */
                              INPUTS(qrt_build_with_number(graph, name, COMPUTE_EQUAL, span, 0),
                                     qrt_build_number(graph, name, QRT_F32, 1), scale));
    struct value *zero =
        qrt_build_compute(graph, name, COMPUTE_NEGATE,
                          INPUTS(qrt_build_binary(graph, name, BINARY_DIVIDE, low, scale)));
    zero = qrt_build_quantize(graph, part(site, "zero_point"), zero, &plain, QRT_U8);
    struct value *steps = qrt_build_compute(
        graph, name, COMPUTE_ROUND, INPUTS(qrt_build_binary(graph, name, BINARY_DIVIDE, x, scale)));
    steps = qrt_build_binary(graph, name, BINARY_ADD, steps,
                             qrt_build_dequantize(graph, name, zero, &plain));
    for (size_t i = 1; i < site->node->n_outputs && i <= 2; i++)
        site->outputs[i] = i == 1 ? scale : zero;
    return qrt_build_quantize(graph, name, steps, &plain, QRT_U8);
}

/* Float twins. */

/* Translates the node as `op` on other inputs. That takes over the attributes not read so far. */
static struct value *as_float(struct site *site, const char *op, struct value *const *inputs,
                              int input_count) {
    struct region *region = site->graph->region;
    onnx_node *node = qrt_duplicate(region, site->node, sizeof *node);
    node->op = (char *)op;
    node->domain = (char *)"";
    node->inputs = NEW(region, char *, input_count);
    node->n_inputs = (size_t)input_count;
    node->attributes = NEW(region, onnx_attribute *, site->node->n_attributes);
    node->n_attributes = 0;
    for (size_t i = 0; i < site->node->n_attributes; i++) {
        if (!site->understood[i])
            node->attributes[node->n_attributes++] = site->node->attributes[i];
        site->understood[i] = true;
    }
    for (int i = 0; i < input_count; i++) {
        if (!inputs[i])
            return NULL;
        node->inputs[i] = (char *)inputs[i]->name;
    }
    struct site twin = *site;
    twin.node = node;
    twin.inputs = qrt_duplicate(region, inputs, (size_t)input_count * sizeof(struct value *));
    twin.input_count = input_count;
    return qrt_onnx_translate(&twin, qrt_onnx_translator(node)) ? twin.outputs[0] : NULL;
}

/* "QLinearAdd" is "Add". */
static const char *twin_name(const struct site *site) {
    return site->node->op + strlen("QLinear");
}

/* An i32 bias counts in the product of the scales of inputs 0 and 3. */
static struct value *real_bias(struct site *site, struct value *bias) {
    struct graph *graph = site->graph;
    struct value *steps = dequantize(site, bias, (struct grid_inputs){NO_INPUT, NO_INPUT, 0});
    return qrt_build_binary(
        graph, part(site, "bias"), BINARY_MULTIPLY, steps,
        qrt_build_binary(graph, site->name, BINARY_MULTIPLY, site->inputs[1], site->inputs[4]));
}

static struct value *translate_conv(struct site *site) {
    struct value *bias = site->inputs[8];
    struct value *inputs[] = {real_input(site, 0, 1), real_input(site, 3, 0),
                              bias ? real_bias(site, bias) : NULL};
    return quantize_output(site, as_float(site, "Conv", inputs, bias ? 3 : 2), 6);
}

static struct value *translate_gemm(struct site *site) {
    struct graph *graph = site->graph;
    struct value *bias = site->inputs[6];
    bool flips = qrt_onnx_integer(site, "transB", 0);
    float alpha = qrt_onnx_real(site, "alpha", 1);
    struct value *weights = real_input(site, 3, flips ? 0 : 1);
    if (flips && weights && weights->shape.rank == 2)
        weights = qrt_build_transpose(graph, weights->name, weights, (struct permutation){{1, 0}});
    struct value *inputs[] = {real_input(site, 0, 0), weights, bias ? real_bias(site, bias) : NULL};
    struct value *y = as_float(site, "Gemm", inputs, bias ? 3 : 2);
    if (alpha != 1)
        y = qrt_build_with_number(graph, part(site, "alpha"), COMPUTE_MULTIPLY, y, alpha);
    return site->inputs[7] ? quantize_output(site, y, 7) : y;
}

static struct value *translate_pair(struct site *site) {
    struct value *y =
        as_float(site, twin_name(site), INPUTS(real_input(site, 0, -2), real_input(site, 3, -1)));
    return quantize_output(site, y, 6);
}

static struct value *translate_single(struct site *site) {
    qrt_onnx_require(site, "channels_last", 0);
    site->opset = qrt_onnx_integer(site, "opset", site->opset); /* For a softmax's axis. */
    return quantize_output(site, as_float(site, twin_name(site), INPUTS(real_input(site, 0, 1))),
                           3);
}

static struct value *translate_concat(struct site *site) {
    int count = (site->input_count - 2) / 3;
    struct value **parts = NEW(site->graph->region, struct value *, count);
    if (site->input_count != 2 + 3 * count)
        return REFUSE(site, "each of its inputs needs a scale and a zero point");
    for (int i = 0; i < count; i++)
        parts[i] = real_input(site, 2 + 3 * i, 1);
    return quantize_output(site, as_float(site, "Concat", parts, count), 0);
}

static struct value *translate_where(struct site *site) {
    struct value *inputs[] = {site->inputs[0], real_input(site, 1, 1), real_input(site, 4, 1)};
    return quantize_output(site, as_float(site, "Where", inputs, 3), 7);
}

/* Integer products. They are exact, and pass through f32, which holds sums up to 2^24. */

static struct value *as_integers(struct site *site, struct value *sums) {
    return qrt_build_cast(site->graph, part(site, "integers"), sums, QRT_I32);
}

static struct value *translate_conv_integer(struct site *site) {
    struct value *inputs[] = {centered(site, 0, 2, 1), centered(site, 1, 3, 0)};
    return as_integers(site, as_float(site, "Conv", inputs, 2));
}

/* A zero point that is computed while running comes off after the product, which so stays int8. */
static struct value *translate_matmul_integer(struct site *site) {
    struct graph *graph = site->graph;
    struct value *zero = site->inputs[2], *b = centered(site, 1, 3, -1);
    if (!b || !b->data || b->shape.rank != 2 || !zero || zero->data || zero->shape.rank > 0)
        return as_integers(site, as_float(site, "MatMul", INPUTS(centered(site, 0, 2, -2), b)));
    struct value *products = as_float(site, "MatMul", INPUTS(centered(site, 0, NO_INPUT, 0), b));
    struct value *totals = qrt_build_reduce(graph, part(site, "totals"), b,
                                            (struct reduction){REDUCTION_SUM, .axes = {true}});
    struct value *excess = qrt_build_binary(graph, part(site, "excess"), BINARY_MULTIPLY,
                                            centered(site, 2, NO_INPUT, 0), totals);
    return as_integers(site,
                       qrt_build_binary(graph, site->name, BINARY_SUBTRACT, products, excess));
}

#define EIGHT_BITS "u8 or s8, with constant scales."

const struct translator qrt_onnx_quantized_ops[] = {
    {"QuantizeLinear", translate_quantize, 2, 3, 0, EIGHT_BITS " No blocks."},
    {"DequantizeLinear", translate_dequantize, 2, 3, 0, "u8, s8, or a constant. No blocks."},
    {"DynamicQuantizeLinear", translate_dynamic_quantize, 1, 1, 0, 0},
    {"QLinearConv", translate_conv, 8, 9, 0, EIGHT_BITS},
    {"QLinearMatMul", translate_pair, 8, 8, 0, EIGHT_BITS},
    {"ConvInteger", translate_conv_integer, 2, 4, 0, "Sums beyond 2^24 are rounded as f32."},
    {"MatMulInteger", translate_matmul_integer, 2, 4, 0, "Sums beyond 2^24 are rounded as f32."},
    {"com.microsoft.QuantizeLinear", translate_quantize, 2, 3, 0, EIGHT_BITS},
    {"com.microsoft.DequantizeLinear", translate_dequantize, 2, 3, 0, "u8, s8, or a constant."},
    {"com.microsoft.QGemm", translate_gemm, 6, 9, 0, EIGHT_BITS},
    {"com.microsoft.QLinearAdd", translate_pair, 2, 8, 0, EIGHT_BITS},
    {"com.microsoft.QLinearMul", translate_pair, 2, 8, 0, EIGHT_BITS},
    {"com.microsoft.QLinearSigmoid", translate_single, 2, 5, 0, EIGHT_BITS},
    {"com.microsoft.QLinearLeakyRelu", translate_single, 2, 5, 0, EIGHT_BITS},
    {"com.microsoft.QLinearSoftmax", translate_single, 2, 5, 0, EIGHT_BITS},
    {"com.microsoft.QLinearAveragePool", translate_single, 2, 5, 0, "Channels first."},
    {"com.microsoft.QLinearGlobalAveragePool", translate_single, 5, 5, 0, "Channels first."},
    {"com.microsoft.QLinearConcat", translate_concat, 5, VARIADIC, 0, EIGHT_BITS},
    {"com.microsoft.QLinearWhere", translate_where, 9, 9, 0, EIGHT_BITS},
    {0},
};
