#include "importers/common/channels_first.h"

#include <inttypes.h>

struct value *qrt_build_to_image(struct graph *graph, struct value *x) {
    if (!x)
        return NULL;
    const dim_id *dims = x->shape.dims;
    if (x->shape.rank != 3 && x->shape.rank != 4)
        return REFUSE_BUILD(graph, "only 1-D and 2-D are supported, but '%s' has shape %s", x->name,
                            qrt_shape_name(graph, &x->shape));
    if (x->shape.rank == 3)
        x = qrt_build_reshape(graph, qrt_part_name(graph, x->name, "row"), x,
                              (struct shape){4, {dims[0], dims[1], DIM_ONE, dims[2]}});
    return x ? qrt_build_transpose(graph, qrt_part_name(graph, x->name, "channels_last"), x,
                                   qrt_to_channels_last)
             : NULL;
}

struct value *qrt_build_from_image(struct graph *graph, const char *name, struct value *image,
                                   int rank) {
    struct value *y = qrt_build_transpose(graph, qrt_part_name(graph, name, "channels_first"),
                                          image, qrt_to_channels_first);
    if (!y || rank == 4)
        return y;
    const dim_id *dims = y->shape.dims;
    return qrt_build_reshape(graph, qrt_part_name(graph, name, "flat"), y,
                             (struct shape){3, {dims[0], dims[1], dims[3]}});
}

struct value *qrt_build_to_plane(struct graph *graph, struct value *x) {
    if (x && x->shape.rank != 4)
        return REFUSE_BUILD(graph, "it needs a 2-D image, but '%s' has shape %s", x->name,
                            qrt_shape_name(graph, &x->shape));
    return qrt_build_to_image(graph, x);
}

struct value *qrt_build_swap_channels(struct graph *graph, struct value *weights, int64_t count) {
    const dim_id *dims = weights->shape.dims;
    dim_id groups = qrt_dim(graph->dims, count);
    dim_id inputs = qrt_dim_divide(graph->dims, dims[0], groups);
    struct rearrangement swap = {
        .split = {5, {groups, inputs, dims[1], dims[2], dims[3]}},
        .order = {{0, 4, 2, 3, 1}},
        .joined = {4, {qrt_dim_multiply(graph->dims, groups, dims[3]), dims[1], dims[2], inputs}},
    };
    return qrt_build_rearrange(graph, weights->name, weights, &swap);
}

static dim_id size_times(struct dim_table *dims, dim_id size, struct formula scale) {
    return qrt_dim_divide(dims, qrt_dim_multiply(dims, size, scale.numerator), scale.denominator);
}

/* A plan takes such a scale from the two sizes, which is right only where nothing is rounded. */
static bool scale_by_formula(struct graph *graph, dim_id *size, struct formula scale) {
    struct dim_table *dims = graph->dims;
    dim_id exact = qrt_dim_multiply(dims, *size, scale.numerator);
    *size = size_times(dims, *size, scale);
    return qrt_dim_multiply(dims, *size, scale.denominator) == exact ||
           qrt_fail(graph->error,
                    "it computes a scale that may give a fractional size, %s over %s; fix the "
                    "model's input sizes with --shape, or export it with an output size",
                    qrt_dim_text(dims, exact), qrt_dim_text(dims, scale.denominator));
}

static bool scale_axis(struct graph *graph, struct resize_target *target, int axis, float scale,
                       float slack) {
    struct dim_table *dims = graph->dims;
    dim_id *size = &target->shape.dims[axis];
    struct formula formula;
    if (!(scale > 0 && scale < 0x1p16F))
        return qrt_fail(graph->error, "its scales must lie between 0 and 65536, but one is %g",
                        scale);
    if (scale == 1)
        return true;
    target->scales[axis] = scale;
    if (qrt_dim_is_constant(dims, *size))
        *size = qrt_dim(dims, (int64_t)((float)qrt_dim_value(dims, *size) * (scale + slack)));
    else if (qrt_formula_of(dims, scale, &formula))
        *size = size_times(dims, *size, formula);
    else
        return qrt_fail(
            graph->error,
            "it scales a dynamic size by %g, which is no simple fraction; fix the model's "
            "input sizes with --shape",
            scale);
    return true;
}

bool qrt_scale_axes(struct graph *graph, struct resize_target *target, const int *axes,
                    const struct value *scales, float slack) {
    if (scales->type != QRT_F32)
        return qrt_fail(graph->error, "its scales must be floats");
    struct formulas list = {.count = qrt_value_dim(graph, scales, 0)};
    if (!scales->data && !qrt_value_formulas(graph, scales, "scales", &list))
        return false;
    for (int64_t i = 0; i < list.count; i++) {
        const float *scale =
            scales->data ? (const float *)scales->data + i
                         : qrt_settle_formulas(graph, &(struct formulas){QRT_F32, .count = 1,
                                                                         .items = list.items + i});
        if (scale ? !scale_axis(graph, target, axes[i], *scale, slack)
                  : !scale_by_formula(graph, &target->shape.dims[axes[i]], list.items[i]))
            return false;
    }
    return true;
}

struct resize_trend qrt_resize_trend(struct graph *graph, const struct value *image,
                                     const struct resize_attributes *resize) {
    struct resize_trend trend = {0};
    for (int axis = 0; axis < 2; axis++) {
        float scale = resize->mode.scale[axis];
        struct dim_range growth =
            qrt_dim_bounds(graph->dims, qrt_dim_subtract(graph->dims, resize->size[axis],
                                                         image->shape.dims[1 + axis]));
        trend.shrinks |= scale ? scale < 1 : growth.min < 0;
        trend.grows |= scale ? scale > 1 : growth.max > 0;
    }
    return trend;
}

/* Between [batch][block][block][depth][height][width], or that with the depth before the
 * blocks, and [batch][depth][height][block][width][block]. */
struct value *qrt_build_blocks(struct graph *graph, const char *name, struct value *x,
                               struct blocks blocks) {
    static const struct permutation orders[2][2] = {
        [TO_SPACE] = {{{0, 3, 4, 1, 5, 2}}, {{0, 1, 4, 2, 5, 3}}},
        [TO_DEPTH] = {{{0, 3, 5, 1, 2, 4}}, {{0, 1, 3, 5, 2, 4}}},
    };
    struct dim_table *dims = graph->dims;
    int64_t size = blocks.size;
    bool depth_first = blocks.depth_first;
    if (x->shape.rank != 4 || size < 1 || size > INT16_MAX)
        return REFUSE_BUILD(graph, "it cannot make blocks of %" PRId64 " from shape %s", size,
                            qrt_shape_name(graph, &x->shape));
    dim_id block = qrt_dim(dims, size), area = qrt_dim(dims, size * size);
    dim_id batch = x->shape.dims[0], depth = x->shape.dims[1];
    dim_id height = x->shape.dims[2], width = x->shape.dims[3];
    struct rearrangement move = {.order = orders[blocks.move][depth_first]};
    if (blocks.move == TO_SPACE) {
        depth = qrt_dim_divide(dims, depth, area);
        move.split = (struct shape){6, {batch, block, block, block, height, width}};
        move.split.dims[depth_first ? 1 : 3] = depth;
        height = qrt_dim_multiply(dims, height, block);
        width = qrt_dim_multiply(dims, width, block);
    } else {
        height = qrt_dim_divide(dims, height, block);
        width = qrt_dim_divide(dims, width, block);
        move.split = (struct shape){6, {batch, depth, height, block, width, block}};
        depth = qrt_dim_multiply(dims, depth, area);
    }
    move.joined = (struct shape){4, {batch, depth, height, width}};
    return qrt_build_rearrange(graph, name, x, &move);
}
