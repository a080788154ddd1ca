/* FakeQuantize, and weights that are stored as integers. */
#include "calib/ops/quantized.h"
#include "importers/openvino/translate.h"
#include "runtime/tensor.h"

#include <string.h>

enum limit { INPUT_LOW = 1, INPUT_HIGH, OUTPUT_LOW, OUTPUT_HIGH };

/* In steps. Limits that were stored in fp16 miss a whole zero point by up to half of this. */
static const float zero_point_tolerance = 0.125F;

/* A constant that broadcasts against a tensor and changes along at most one of its axes. */
struct series {
    const float *items;
    int64_t count;
};

/* Joins the series to the grid's count and axis. False if it does not fit them. */
static bool read_series(const struct graph *graph, const struct value *value, const struct value *x,
                        struct model_grid *grid, struct series *series) {
    if (!value || !value->data || value->type != QRT_F32 || value->shape.rank > x->shape.rank)
        return false;
    *series = (struct series){value->data, 1};
    for (int i = 0; i < value->shape.rank; i++) {
        int axis = i + x->shape.rank - value->shape.rank;
        if (value->shape.dims[i] == DIM_ONE)
            continue;
        if (value->shape.dims[i] != x->shape.dims[axis] || (grid->count > 1 && grid->axis != axis))
            return false;
        grid->axis = axis;
        grid->count = series->count = qrt_value_dim(graph, value, i);
    }
    return series->count > 0;
}

static float item(struct series series, int64_t index) {
    return series.items[series.count > 1 ? index : 0];
}

/* False unless the input's limits rise, and put zero on a step. */
static bool find_grid(struct site *site, struct model_grid *grid) {
    struct series low, high;
    if (!read_series(site->graph, site->inputs[INPUT_LOW], site->inputs[0], grid, &low) ||
        !read_series(site->graph, site->inputs[INPUT_HIGH], site->inputs[0], grid, &high))
        return false;
    float *scales = NEW(site->graph->region, float, grid->count);
    int32_t *zero_points = NEW(site->graph->region, int32_t, grid->count);
    for (int64_t i = 0; i < grid->count; i++) {
        scales[i] = (item(high, i) - item(low, i)) / (float)(grid->high - grid->low);
        float zero = -item(low, i) / scales[i], whole = roundf(zero);
        if (!isnormal(scales[i]) || scales[i] < 0 ||
            !(fabsf(zero - whole) < zero_point_tolerance) || whole < 0 ||
            whole > (float)(grid->high - grid->low))
            return false;
        zero_points[i] = grid->low + (int32_t)whole;
    }
    grid->scales = scales;
    grid->zero_points = zero_points;
    return true;
}

static bool same_constant(const struct graph *graph, const struct value *a, const struct value *b) {
    if (!a->data || !b->data || a->type != b->type || !qrt_shapes_equal(&a->shape, &b->shape))
        return false;
    struct array array = qrt_value_array(graph, a);
    return memcmp(a->data, b->data, (size_t)qrt_array_elements(&array) * qrt_type_bytes(a->type)) ==
           0;
}

static struct value *step_between(struct site *site, enum limit low, int32_t steps) {
    struct value *range =
        qrt_ir_compute(site, COMPUTE_SUBTRACT, site->inputs[low + 1], site->inputs[low]);
    return qrt_ir_with_number(site, COMPUTE_DIVIDE, range, steps);
}

/* Equal limits make a threshold, which a tiny step gives too. */
static struct value *count_steps(struct site *site, struct value *x, int32_t steps) {
    struct value *step =
        qrt_ir_with_number(site, COMPUTE_ADD, step_between(site, INPUT_LOW, steps), 1e-30);
    return qrt_ir_compute(site, COMPUTE_DIVIDE,
                          qrt_ir_compute(site, COMPUTE_SUBTRACT, x, site->inputs[INPUT_LOW]), step);
}

static struct value *translate_fake_quantize(struct site *site) {
    struct graph *graph = site->graph;
    struct value **in = site->inputs, *counted;
    int64_t levels = qrt_ir_integer(site, "levels", 0);
    qrt_ir_require(site, "levels", levels >= 2 && levels <= 1 << 16);
    if (site->rejected)
        return NULL;
    int32_t steps = (int32_t)levels - 1, lowest = (int32_t)(-levels / 2);
    struct model_grid grid = {.count = 1, .low = lowest, .high = lowest + steps};
    if (find_grid(site, &grid)) {
        struct value *y = qrt_build_fake_quantize(graph, site->name, in[0], &grid);
        if (same_constant(graph, in[INPUT_LOW], in[OUTPUT_LOW]) &&
            same_constant(graph, in[INPUT_HIGH], in[OUTPUT_HIGH]))
            return y;
        counted = count_steps(site, y, steps);
    } else {
        grid = (struct model_grid){.count = 1, .scales = &(float){1}, .high = steps};
        counted =
            qrt_build_fake_quantize(graph, site->name, count_steps(site, in[0], steps), &grid);
    }
    struct value *y =
        qrt_ir_compute(site, COMPUTE_MULTIPLY, counted, step_between(site, OUTPUT_LOW, steps));
    return qrt_ir_compute(site, COMPUTE_ADD, y, in[OUTPUT_LOW]);
}

static float scalar_of(const struct outlet *outlet) {
    const struct value *value = outlet->value;
    bool single = value && value->data && value->type == QRT_F32;
    for (int axis = 0; single && axis < value->shape.rank; axis++)
        single = value->shape.dims[axis] == DIM_ONE;
    return single ? *(const float *)value->data : NAN;
}

struct value *qrt_ir_counted_steps(const struct layer *convert) {
    if (!qrt_ir_is(convert, "Convert") || convert->input_count != 1 || !convert->outputs[0].value)
        return NULL;
    const struct layer *source = convert->inputs[0]->layer;
    if (!qrt_ir_is(source, "FakeQuantize") || source->input_count <= OUTPUT_HIGH ||
        qrt_xml_integer(qrt_xml_child(source->element, "data"), "levels", 0) != UINT8_MAX + 1)
        return NULL;
    float low = convert->outputs[0].value->type == QRT_S8 ? INT8_MIN : 0;
    return scalar_of(source->inputs[OUTPUT_LOW]) == low &&
                   scalar_of(source->inputs[OUTPUT_HIGH]) == low + UINT8_MAX
               ? source->outputs[0].value
               : NULL;
}

/* (Convert(integers) - zero points) * scales, where the subtraction may be left out. */
struct value *qrt_ir_stored_weights(struct site *site) {
    struct graph *graph = site->graph;
    const struct layer *source = site->layer->inputs[0]->layer;
    const struct value *shifts = NULL;
    if (qrt_ir_is(source, "Subtract") && source->input_count == 2) {
        shifts = source->inputs[1]->value;
        source = source->inputs[0]->layer;
    }
    if (!site->inputs[0]->data || !qrt_ir_is(source, "Convert") || source->input_count != 1)
        return NULL;
    struct value *integers = source->inputs[0]->value;
    struct model_grid grid = {.count = 1};
    struct series scales, zeros = {&(float){0}, 1};
    if (!integers || !integers->data || (integers->type != QRT_U8 && integers->type != QRT_S8) ||
        !read_series(graph, site->inputs[1], integers, &grid, &scales) ||
        (shifts && !read_series(graph, shifts, integers, &grid, &zeros)))
        return NULL;
    float *each_scale = NEW(graph->region, float, grid.count);
    int32_t *zero_points = NEW(graph->region, int32_t, grid.count);
    for (int64_t i = 0; i < grid.count; i++) {
        float zero = item(zeros, i);
        each_scale[i] = item(scales, i);
        if (!isnormal(each_scale[i]) || each_scale[i] < 0 ||
            !(fabsf(zero - roundf(zero)) < 1e-3F) || fabsf(zero) > 255)
            return NULL;
        zero_points[i] = (int32_t)roundf(zero);
    }
    grid.scales = each_scale;
    grid.zero_points = zero_points;
    return qrt_build_dequantize(graph, site->name, integers, &grid);
}

const struct translator qrt_ir_quantized_ops[] = {
    {"FakeQuantize", translate_fake_quantize, 5, 5, 0},
    {0},
};
