/* Ops that keep every element, and change only the shape or the order. */
#include "importers/onnx/sizes.h"

#include <inttypes.h>

static struct value *reshape(struct site *site, struct shape shape) {
    return qrt_build_reshape(site->graph, site->name, site->inputs[0].value, shape);
}

static struct value *translate_identity(struct site *site) {
    return site->inputs[0].value;
}

static struct value *translate_dropout(struct site *site) {
    qrt_onnx_ignore(site, "ratio");
    qrt_onnx_ignore(site, "seed");
    struct integers training;
    if (!qrt_onnx_input_integers(site, 2, "training_mode", &training))
        return NULL;
    if (training.count > 0 && training.items[0])
        return REFUSE(site, "it is in training mode; export the model in evaluation mode");
    return site->inputs[0].value;
}

static struct value *translate_flatten(struct site *site) {
    const struct shape *shape = &site->inputs[0].value->shape;
    int64_t given = qrt_onnx_integer(site, "axis", 1);
    int axis = shape->rank;
    if (given != axis && !qrt_onnx_axis(site, given, shape->rank, &axis))
        return NULL;
    dim_id rows = qrt_dim_product(site->graph->dims, shape->dims, axis);
    dim_id columns = qrt_dim_product(site->graph->dims, shape->dims + axis, shape->rank - axis);
    return reshape(site, (struct shape){2, {rows, columns}});
}

static struct value *translate_reshape(struct site *site) {
    struct dim_table *dims = site->graph->dims;
    const struct shape *from = &site->inputs[0].value->shape;
    bool zero_copies = !qrt_onnx_integer(site, "allowzero", 0);
    struct dim_list sizes;
    if (!qrt_onnx_dims(site, (struct moved_list){"shape", 1, 0}, &sizes))
        return NULL;
    if (sizes.count > QRT_MAX_RANK)
        return REFUSE(site, "it asks for %" PRId64 " dimensions, and the limit is %d", sizes.count,
                      QRT_MAX_RANK);
    struct shape shape = {.rank = (int)sizes.count};
    int open = -1;
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = sizes.items[axis];
        if (shape.dims[axis] == DIM_ZERO && zero_copies && axis < from->rank) {
            shape.dims[axis] = from->dims[axis];
        } else if (shape.dims[axis] == qrt_dim(dims, -1) && open < 0) {
            shape.dims[axis] = DIM_ONE;
            open = axis;
        }
    }
    if (!qrt_shape_check(site->graph, &shape, site->graph->error))
        return NULL;
    dim_id known = qrt_dim_product(dims, shape.dims, shape.rank);
    if (open >= 0 && known != DIM_ZERO)
        shape.dims[open] =
            qrt_dim_divide(dims, qrt_dim_product(dims, from->dims, from->rank), known);
    return reshape(site, shape);
}

static const struct moved_list squeezed_axes = {"axes", 1, 13};

static struct value *translate_squeeze(struct site *site) {
    const struct shape *from = &site->inputs[0].value->shape;
    struct integers given;
    int axes[QRT_MAX_RANK];
    if (!qrt_onnx_moved_integers(site, squeezed_axes, &given) ||
        !qrt_onnx_axes(site, given, from->rank, axes))
        return NULL;
    bool dropped[QRT_MAX_RANK] = {false};
    for (int64_t i = 0; i < given.count; i++)
        dropped[axes[i]] = true;
    struct shape shape = {0};
    for (int axis = 0; axis < from->rank; axis++) {
        struct dim_range bounds = qrt_dim_bounds(site->graph->dims, from->dims[axis]);
        bool goes = dropped[axis] || (given.count == 0 && bounds.min <= 1 && bounds.max >= 1);
        if (goes && (bounds.min != 1 || bounds.max != 1))
            return REFUSE(site, "axis %d of shape %s is not always 1%s", axis,
                          qrt_shape_name(site->graph, from),
                          bounds.min == bounds.max ? "" : "; fix its size with --shape");
        if (!goes)
            shape.dims[shape.rank++] = from->dims[axis];
    }
    return reshape(site, shape);
}

static struct value *translate_unsqueeze(struct site *site) {
    const struct shape *from = &site->inputs[0].value->shape;
    struct integers given;
    if (!qrt_onnx_moved_integers(site, squeezed_axes, &given))
        return NULL;
    struct shape shape = {.rank = from->rank + (int)min_i64(given.count, INT16_MAX)};
    int axes[QRT_MAX_RANK];
    if (!qrt_onnx_axes(site, given, shape.rank, axes))
        return NULL;
    for (int64_t i = 0; i < given.count; i++)
        shape.dims[axes[i]] = DIM_ONE;
    for (int axis = 0, next = 0; axis < shape.rank; axis++)
        if (shape.dims[axis] != DIM_ONE)
            shape.dims[axis] = from->dims[next++];
    return reshape(site, shape);
}

static struct value *translate_transpose(struct site *site) {
    struct value *x = site->inputs[0].value;
    struct integers given = qrt_onnx_integers(site, "perm");
    struct permutation order;
    if (!qrt_onnx_axes(site, given, x->shape.rank, order.axes))
        return NULL;
    if (given.items && given.count != x->shape.rank)
        return REFUSE(site, "its perm has %" PRId64 " axes, but its input has shape %s",
                      given.count, qrt_shape_name(site->graph, &x->shape));
    for (int axis = 0; !given.items && axis < x->shape.rank; axis++)
        order.axes[axis] = x->shape.rank - 1 - axis;
    return qrt_build_transpose(site->graph, site->name, x, order);
}

enum { TO_SPACE, TO_DEPTH };

/* Between [batch][block][block][depth][height][width], in which CRD has the depth before the
 * blocks, and [batch][depth][height][block][width][block]. */
static struct value *translate_blocks(struct site *site) {
    static const struct permutation orders[2][2] = {
        [TO_SPACE] = {{{0, 3, 4, 1, 5, 2}}, {{0, 1, 4, 2, 5, 3}}},
        [TO_DEPTH] = {{{0, 3, 5, 1, 2, 4}}, {{0, 1, 3, 5, 2, 4}}},
    };
    struct dim_table *dims = site->graph->dims;
    struct value *x = site->inputs[0].value;
    int64_t size = qrt_onnx_integer(site, "blocksize", 0);
    bool depth_first = qrt_onnx_choice(site, "mode", CHOICES("DCR", "CRD"));
    if (x->shape.rank != 4 || size < 1 || size > INT16_MAX)
        return REFUSE(site, "it cannot make blocks of %" PRId64 " from shape %s", size,
                      qrt_shape_name(site->graph, &x->shape));
    dim_id block = qrt_dim(dims, size), area = qrt_dim(dims, size * size);
    dim_id batch = x->shape.dims[0], depth = x->shape.dims[1];
    dim_id height = x->shape.dims[2], width = x->shape.dims[3];
    struct rearrangement move = {.order = orders[site->variant][depth_first]};
    if (site->variant == TO_SPACE) {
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
    return qrt_build_rearrange(site->graph, site->name, x, &move);
}

const struct translator qrt_onnx_shape_ops[] = {
    {"Identity", translate_identity, 1, 1, 0, FORMULAS_MOVED},
    {"Dropout", translate_dropout, 1, 3, 0, 0},
    {"Flatten", translate_flatten, 1, 1, 0, FORMULAS_MOVED},
    {"Reshape", translate_reshape, 2, 2, 0, FORMULAS_MOVED | FORMULAS_OTHERS},
    {"Squeeze", translate_squeeze, 1, 2, 0, FORMULAS_MOVED},
    {"Unsqueeze", translate_unsqueeze, 1, 2, 0, FORMULAS_MOVED},
    {"Transpose", translate_transpose, 1, 1, 0, FORMULAS_MOVED},
    {"DepthToSpace", translate_blocks, 1, 1, TO_SPACE, 0},
    {"SpaceToDepth", translate_blocks, 1, 1, TO_DEPTH, 0},
    {0},
};
