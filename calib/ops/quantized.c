#include "calib/ops/quantized.h"

#include "calib/graph/quantization.h"
#include "calib/ops/common.h"

#include <float.h>
#include <inttypes.h>

/* How far a weight may lie from its integer, in proportion: a few roundings of a float. */
#define WEIGHT_TOLERANCE (8 * FLT_EPSILON)

static int32_t zero_point_at(const struct model_grid *grid, int64_t channel) {
    return grid->zero_points ? grid->zero_points[channel] : 0;
}

/* A constant's channel of zeros may have a scale of 0. */
static bool check_grid(const struct graph *graph, const struct value *x,
                       const struct model_grid *grid) {
    if (grid->count < 1 ||
        (grid->count > 1 && (grid->axis < 0 || qrt_value_dim(graph, x, grid->axis) != grid->count)))
        return qrt_fail(graph->error, "'%s' has shape %s, but %" PRId64 " scales along axis %d",
                        x->name, qrt_shape_name(graph, &x->shape), grid->count, grid->axis);
    for (int64_t c = 0; c < grid->count; c++)
        if (!isfinite(grid->scales[c]) || (!x->data && grid->scales[c] < FLT_MIN))
            return qrt_fail(graph->error, "the scales of '%s' should be positive, but one is %g",
                            x->name, grid->scales[c]);
    return true;
}

static struct model_grid with_limits(const struct model_grid *grid, qrt_type type) {
    struct model_grid limited = *grid;
    limited.low = type == QRT_S8 ? INT8_MIN : 0;
    limited.high = limited.low + UINT8_MAX;
    return limited;
}

/* Constants. */

static double integer_at(const struct array *array, int64_t i, const struct model_grid *grid,
                         int64_t channel) {
    switch (array->type) {
    case QRT_S8:
        return ((const int8_t *)array->data)[i];
    case QRT_I32:
        return ((const int32_t *)array->data)[i];
    case QRT_I64:
        return (double)((const int64_t *)array->data)[i];
    case QRT_F32: {
        double steps = rintf(((const float *)array->data)[i] / grid->scales[channel]);
        return fmin(fmax(steps + zero_point_at(grid, channel), grid->low), grid->high);
    }
    default:
        return ((const uint8_t *)array->data)[i];
    }
}

/* Reads floats or integers, and writes floats or bytes. */
static struct value *convert_constant(struct graph *graph, const char *name, const struct value *x,
                                      const struct model_grid *grid, qrt_type type) {
    struct array from = qrt_value_array(graph, x);
    struct array to = qrt_array_create(graph->region, type, from.shape);
    struct axis_split split = qrt_split_at(&from.shape, grid->count > 1 ? grid->axis : -1);
    for (int64_t outer = 0, i = 0; outer < split.outer; outer++)
        for (int64_t c = 0; c < split.size; c++)
            for (int64_t inner = 0; inner < split.inner; inner++, i++) {
                double integer = integer_at(&from, i, grid, c);
                if (type == QRT_F32)
                    ((float *)to.data)[i] =
                        (float)(integer - zero_point_at(grid, c)) * grid->scales[c];
                else
                    ((uint8_t *)to.data)[i] = (uint8_t)(int)integer;
            }
    struct value *value = qrt_graph_constant(graph, name, to);
    if (type == QRT_F32) {
        struct weight_origin origin = {
            grid->count,
            qrt_duplicate(graph->region, grid->scales, (size_t)grid->count * sizeof(float)), false};
        value->origin = qrt_duplicate(graph->region, &origin, sizeof origin);
    }
    return value;
}

/* Activations. The ops take one grid, so the differences between channels are affines around them,
 * which fold into the weights on either side where that is exact. */

struct uniform_grid {
    struct rounding_attributes rounding;
    struct affine_attributes before, after; /* With a count of 0 if there is no need. */
};

static struct uniform_grid make_uniform(struct graph *graph, const struct model_grid *grid,
                                        qrt_type type) {
    bool same_scales = true, same_zeros = true;
    for (int64_t c = 0; c < grid->count; c++) {
        int64_t zero = zero_point_at(grid, c);
        same_scales &= grid->scales[c] == grid->scales[0];
        same_zeros &= zero == zero_point_at(grid, 0) && zero >= grid->low && zero <= grid->high;
    }
    int32_t zero = same_zeros ? zero_point_at(grid, 0) : grid->low;
    struct uniform_grid uniform = {.rounding = {{grid->scales[0], zero - grid->low}, type}};
    if (same_scales && same_zeros)
        return uniform;
    float *maps = NEW(graph->region, float, 4 * grid->count);
    float *inverses = maps, *offsets = inverses + grid->count;
    float *scales = offsets + grid->count, *shifts = scales + grid->count;
    for (int64_t c = 0; c < grid->count; c++) {
        scales[c] = grid->scales[c];
        inverses[c] = 1 / scales[c];
        offsets[c] = (float)((double)zero_point_at(grid, c) - zero);
        shifts[c] = -offsets[c] * scales[c];
    }
    uniform.rounding.grid.scale = 1;
    uniform.before = (struct affine_attributes){grid->axis, grid->count, inverses, offsets};
    uniform.after = (struct affine_attributes){grid->axis, grid->count, scales, shifts};
    return uniform;
}

static struct value *apply(struct graph *graph, const char *name, struct value *x,
                           const struct affine_attributes *affine) {
    if (affine->count == 0)
        return x;
    return qrt_build(graph, &qrt_op_affine, qrt_part_name(graph, name, "channels"), affine,
                     INPUTS(x));
}

struct value *qrt_build_fake_quantize(struct graph *graph, const char *name, struct value *x,
                                      const struct model_grid *grid) {
    if (!x || !qrt_infer_real(x, graph->error) || !check_grid(graph, x, grid))
        return NULL;
    int64_t steps = (int64_t)grid->high - grid->low;
    if (steps < 1 || steps > INT32_MAX) {
        qrt_error_set(graph->error, QRT_FAILED, "a grid cannot run from %" PRId32 " to %" PRId32,
                      grid->low, grid->high);
        return NULL;
    }
    if (x->data)
        return convert_constant(graph, name, x, grid, QRT_F32);
    struct uniform_grid uniform = make_uniform(graph, grid, QRT_U8);
    struct grid one = uniform.rounding.grid;
    struct clamp limits = {(float)-one.zero_point * one.scale,
                           (float)(steps - one.zero_point) * one.scale};
    x = apply(graph, name, x, &uniform.before);
    if (steps != UINT8_MAX)
        x = qrt_build(graph, &qrt_op_clamp, qrt_part_name(graph, name, "limits"), &limits,
                      INPUTS(x));
    if (steps <= UINT8_MAX)
        x = qrt_build(graph, &qrt_op_fake_quantize, name, &uniform.rounding, INPUTS(x));
    return apply(graph, name, x, &uniform.after);
}

struct value *qrt_build_quantize(struct graph *graph, const char *name, struct value *x,
                                 const struct model_grid *grid, qrt_type type) {
    if (!x || !qrt_infer_real(x, graph->error) || !check_grid(graph, x, grid))
        return NULL;
    struct model_grid limited = with_limits(grid, type);
    if (x->data)
        return convert_constant(graph, name, x, &limited, type);
    struct uniform_grid uniform = make_uniform(graph, &limited, type);
    x = apply(graph, name, x, &uniform.before);
    return qrt_build(graph, &qrt_op_quantize, name, &uniform.rounding, INPUTS(x));
}

struct value *qrt_build_dequantize(struct graph *graph, const char *name, struct value *x,
                                   const struct model_grid *grid) {
    if (!x || !check_grid(graph, x, grid))
        return NULL;
    if (x->data && x->type != QRT_F32)
        return convert_constant(graph, name, x, grid, QRT_F32);
    struct model_grid limited = with_limits(grid, x->type);
    struct uniform_grid uniform = make_uniform(graph, &limited, x->type);
    const struct node *source = x->producer;
    bool undoes = source && source->op == &qrt_op_quantize &&
                  grids_equal(((const struct rounding_attributes *)source->attributes)->grid,
                              uniform.rounding.grid);
    x = qrt_build(graph, undoes ? &qrt_op_fake_quantize : &qrt_op_dequantize, name,
                  &uniform.rounding, INPUTS(undoes ? source->inputs[0] : x));
    return apply(graph, name, x, &uniform.after);
}

/* Finding the integers of weights again. */

struct weight_row {
    const float *reals;
    int64_t length;
    int64_t guess; /* The scale to try first. */
};

static bool fit_row(struct weight_row row, float scale, struct grid *grid) {
    float low = 0, high = 0;
    for (int64_t i = 0; i < row.length; i++) {
        float steps = row.reals[i] / scale, nearest = rintf(steps);
        if (!(fabsf(steps - nearest) <= WEIGHT_TOLERANCE * fabsf(nearest)))
            return false;
        low = nearest < low ? nearest : low;
        high = nearest > high ? nearest : high;
        if (high - low > UINT8_MAX)
            return false;
    }
    bool centred = low >= INT8_MIN && high <= INT8_MAX;
    *grid = (struct grid){scale, centred ? 0 : INT8_MIN - (int32_t)low};
    return true;
}

static bool find_row_grid(const struct weight_origin *origin, struct weight_row row,
                          struct grid *grid) {
    for (int64_t i = 0; i < origin->count; i++) {
        float scale = fabsf(origin->scales[(row.guess + i) % origin->count]);
        if (fit_row(row, scale > 0 ? scale : 1, grid))
            return true;
    }
    return false;
}

const struct quantization *qrt_find_integers(struct graph *graph, const struct value *constant,
                                             int64_t length, struct array *integers) {
    *integers = qrt_array_create(graph->region, QRT_S8, qrt_value_array(graph, constant).shape);
    int64_t rows = qrt_array_elements(integers) / length;
    struct quantization grids = {rows, NEW(graph->region, float, rows),
                                 NEW(graph->region, int32_t, rows), .given = true};
    for (int64_t row = 0; row < rows; row++) {
        const float *from = (const float *)constant->data + row * length;
        int8_t *to = (int8_t *)integers->data + row * length;
        struct grid grid;
        if (!find_row_grid(constant->origin, (struct weight_row){from, length, row}, &grid))
            return NULL;
        grids.scales[row] = grid.scale;
        grids.zero_points[row] = grid.zero_point;
        for (int64_t i = 0; i < length; i++)
            to[i] = (int8_t)((int32_t)rintf(from[i] / grid.scale) + grid.zero_point);
    }
    return qrt_duplicate(graph->region, &grids, sizeof grids);
}

const struct weight_origin *qrt_folded_origin(struct graph *graph, const struct node *node) {
    if (node->op->rule != RULE_JOINS)
        return node->op->rule == RULE_KEEPS ? node->inputs[0]->origin : NULL;
    float *scales = NULL;
    int64_t count = 0;
    for (int i = 0; i < node->input_count; i++) {
        const struct weight_origin *part = node->inputs[i]->origin;
        if (!part)
            return NULL;
        for (int64_t k = 0; k < part->count; k++)
            APPEND(graph->region, scales, count, part->scales[k]);
    }
    return qrt_duplicate(graph->region, &(struct weight_origin){count, scales, false},
                         sizeof(struct weight_origin));
}

void qrt_rescale_origin(struct graph *graph, struct value *weights, const struct value *old) {
    if (!old->origin)
        return;
    struct array array = qrt_value_array(graph, old);
    int64_t rows = array.shape.dims[0], length = qrt_array_elements(&array) / rows;
    float *scales = NEW(graph->region, float, rows);
    for (int64_t row = 0; row < rows; row++) {
        const float *before = (const float *)old->data + row * length;
        const float *after = (const float *)weights->data + row * length;
        struct grid grid;
        if (!find_row_grid(old->origin, (struct weight_row){before, length, row}, &grid))
            return;
        int64_t i = 0;
        while (i < length - 1 && before[i] == 0)
            i++;
        scales[row] = before[i] == 0 ? 1 : (float)((double)grid.scale * after[i] / before[i]);
    }
    struct weight_origin origin = {rows, scales, old->origin->dynamic};
    weights->origin = qrt_duplicate(graph->region, &origin, sizeof origin);
}
