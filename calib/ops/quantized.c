#include "calib/ops/quantized.h"

#include "calib/graph/quantization.h"
#include "calib/ops/common.h"

#include <float.h>
#include <inttypes.h>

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
