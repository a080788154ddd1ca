/* Axes, and the builders that keep every element. */
#include "calib/ops/moves.h"

#include "calib/ops/common.h"

#include <inttypes.h>

bool qrt_value_integers(struct graph *graph, const struct value *value, const char *role,
                        struct integers *list) {
    if (value->type == QRT_F32)
        return qrt_fail(graph->error, "its %s must be integers, not f32", role);
    if (!qrt_check_constant(graph, value, role))
        return false;
    struct array array = qrt_value_array(graph, value);
    int64_t count = qrt_array_elements(&array);
    int64_t *items = NEW(graph->region, int64_t, count);
    for (int64_t i = 0; i < count; i++)
        items[i] = qrt_load_integer(value->type, value->data, i);
    *list = (struct integers){count, items};
    return true;
}

bool qrt_find_axis(struct graph *graph, int64_t given, int rank, int *axis) {
    if (given < -rank || given >= rank)
        return qrt_fail(graph->error, "axis %" PRId64 " is out of range for %d dimensions", given,
                        rank);
    *axis = (int)(given < 0 ? given + rank : given);
    return true;
}

bool qrt_find_axes(struct graph *graph, struct integers given, int rank, int axes[QRT_MAX_RANK]) {
    if (!qrt_check_rank(graph, rank))
        return false;
    if (given.count > rank)
        return qrt_fail(graph->error, "it names %" PRId64 " axes of %d dimensions", given.count,
                        rank);
    bool seen[QRT_MAX_RANK] = {false};
    for (int i = 0; i < QRT_MAX_RANK; i++)
        axes[i] = i;
    for (int64_t i = 0; i < given.count; i++) {
        if (!qrt_find_axis(graph, given.items[i], rank, &axes[i]))
            return false;
        if (seen[axes[i]])
            return qrt_fail(graph->error, "it names axis %d twice", axes[i]);
        seen[axes[i]] = true;
    }
    return true;
}

bool qrt_mark_axes(struct graph *graph, struct integers given, int rank, bool marks[QRT_MAX_RANK]) {
    int axes[QRT_MAX_RANK];
    if (!qrt_find_axes(graph, given, rank, axes))
        return false;
    for (int64_t i = 0; i < given.count; i++)
        marks[axes[i]] = true;
    return true;
}

bool qrt_value_axis(struct graph *graph, const struct value *value, int rank, int *axis) {
    struct integers list;
    if (!qrt_value_integers(graph, value, "axis", &list))
        return false;
    return list.count == 1 ? qrt_find_axis(graph, list.items[0], rank, axis)
                           : qrt_fail(graph->error, "its axis must be one number");
}

/* Reshapes. */

/* total / known. A size that both have is taken out first, since it may be 0. */
static dim_id open_size(struct dim_table *dims, struct shape total, struct shape known) {
    for (int i = 0; i < known.rank; i++)
        for (int j = 0; j < total.rank; j++)
            if (known.dims[i] == total.dims[j])
                known.dims[i] = total.dims[j] = DIM_ONE;
    dim_id divisor = qrt_dim_max(dims, qrt_dim_product(dims, known.dims, known.rank), DIM_ONE);
    return qrt_dim_divide(dims, qrt_dim_product(dims, total.dims, total.rank), divisor);
}

struct value *qrt_build_open_reshape(struct graph *graph, const char *name, struct value *x,
                                     struct shape shape, bool zero_copies) {
    if (!x)
        return NULL;
    int open = -1;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (shape.dims[axis] == DIM_ZERO && zero_copies && axis < x->shape.rank) {
            shape.dims[axis] = x->shape.dims[axis];
        } else if (shape.dims[axis] == qrt_dim(graph->dims, -1) && open < 0) {
            shape.dims[axis] = DIM_ONE;
            open = axis;
        }
    }
    if (!qrt_shape_check(graph, &shape, graph->error))
        return NULL;
    if (open >= 0)
        shape.dims[open] = open_size(graph->dims, x->shape, shape);
    return qrt_build_reshape(graph, name, x, shape);
}

struct value *qrt_build_squeeze(struct graph *graph, const char *name, struct value *x,
                                struct integers given) {
    bool dropped[QRT_MAX_RANK] = {false};
    if (!x || !qrt_mark_axes(graph, given, x->shape.rank, dropped))
        return NULL;
    struct shape shape = {0};
    for (int axis = 0; axis < x->shape.rank; axis++) {
        struct dim_range bounds = qrt_dim_bounds(graph->dims, x->shape.dims[axis]);
        bool goes = dropped[axis] || (given.count == 0 && bounds.min <= 1 && bounds.max >= 1);
        if (goes && (bounds.min != 1 || bounds.max != 1))
            return REFUSE_BUILD(graph, "axis %d of shape %s is not always 1%s", axis,
                                qrt_shape_name(graph, &x->shape),
                                bounds.min == bounds.max ? "" : "; fix its size with --shape");
        if (!goes)
            shape.dims[shape.rank++] = x->shape.dims[axis];
    }
    return qrt_build_reshape(graph, name, x, shape);
}

struct value *qrt_build_unsqueeze(struct graph *graph, const char *name, struct value *x,
                                  struct integers given) {
    if (!x)
        return NULL;
    struct shape shape = {.rank = x->shape.rank + (int)min_i64(given.count, INT16_MAX)};
    int axes[QRT_MAX_RANK];
    if (!qrt_find_axes(graph, given, shape.rank, axes))
        return NULL;
    for (int64_t i = 0; i < given.count; i++)
        shape.dims[axes[i]] = DIM_ONE;
    for (int axis = 0, next = 0; axis < shape.rank; axis++)
        if (shape.dims[axis] != DIM_ONE)
            shape.dims[axis] = x->shape.dims[next++];
    return qrt_build_reshape(graph, name, x, shape);
}

struct value *qrt_build_add_axis(struct graph *graph, const char *name, struct value *x,
                                 int64_t given) {
    return qrt_build_unsqueeze(graph, name, x, (struct integers){1, &given});
}

struct value *qrt_build_drop_axis(struct graph *graph, const char *name, struct value *x,
                                  int64_t given) {
    return qrt_build_squeeze(graph, name, x, (struct integers){1, &given});
}

struct value *qrt_build_permute(struct graph *graph, const char *name, struct value *x,
                                struct integers given) {
    struct permutation order;
    if (!x || !qrt_find_axes(graph, given, x->shape.rank, order.axes))
        return NULL;
    if (given.items && given.count != x->shape.rank)
        return REFUSE_BUILD(graph, "its perm has %" PRId64 " axes, but its input has shape %s",
                            given.count, qrt_shape_name(graph, &x->shape));
    for (int axis = 0; !given.items && axis < x->shape.rank; axis++)
        order.axes[axis] = x->shape.rank - 1 - axis;
    return qrt_build_transpose(graph, name, x, order);
}

struct value *qrt_build_around(struct graph *graph, const char *name, struct value *x, int axis) {
    if (!x)
        return NULL;
    const dim_id *dims = x->shape.dims;
    struct shape shape = {
        3,
        {qrt_dim_product(graph->dims, dims, axis), dims[axis],
         qrt_dim_product(graph->dims, dims + axis + 1, x->shape.rank - axis - 1)}};
    return qrt_build_reshape(graph, qrt_part_name(graph, name, "around"), x, shape);
}

/* Splitting and joining. */

struct value *qrt_build_split(struct graph *graph, const char *name, struct value *x, int axis,
                              struct dim_list sizes, struct value **parts) {
    if (!x || sizes.count < 1)
        return x ? REFUSE_BUILD(graph, "it has no parts") : NULL;
    struct dim_table *dims = graph->dims;
    dim_id whole = x->shape.dims[axis], open = qrt_dim(dims, -1), rest = whole;
    dim_id even = qrt_dim_divide(dims, qrt_dim_add(dims, whole, qrt_dim(dims, sizes.count - 1)),
                                 qrt_dim(dims, sizes.count));
    for (int64_t i = 0; sizes.items && i < sizes.count; i++)
        rest = qrt_dim_subtract(dims, rest, sizes.items[i] == open ? DIM_ZERO : sizes.items[i]);
    struct span span = {DIM_ZERO, DIM_ZERO};
    for (int64_t i = 0; i < sizes.count; i++) {
        if (sizes.items)
            span.size = sizes.items[i] == open ? rest : sizes.items[i];
        else
            span.size = i + 1 < sizes.count ? even : qrt_dim_subtract(dims, whole, span.start);
        parts[i] = qrt_build_spans(graph, name, x, axis, &span, 1);
        if (!parts[i])
            return NULL;
        span.start = qrt_dim_add(dims, span.start, span.size);
    }
    if (qrt_dim_bounds(dims, qrt_dim_subtract(dims, whole, span.start)).min > 0)
        return REFUSE_BUILD(graph, "its parts add up to %s, not %s", qrt_dim_text(dims, span.start),
                            qrt_dim_text(dims, whole));
    return parts[0];
}

struct value *qrt_build_concat(struct graph *graph, const char *name, int axis,
                               struct value *const *parts, int count) {
    struct value **filled = NEW(graph->region, struct value *, count);
    int kept = 0;
    for (int i = 0; i < count; i++)
        if (!parts[i] || parts[i]->shape.rank <= axis || parts[i]->shape.dims[axis] != DIM_ZERO)
            filled[kept++] = parts[i];
    if (kept == 0 && count > 0)
        return parts[0];
    return qrt_build(graph, &qrt_op_concat, name, &(struct axis_attributes){axis}, filled, kept);
}

struct value *qrt_build_stack(struct graph *graph, const char *name, int axis,
                              struct value *const *parts, int count) {
    struct value **raised = NEW(graph->region, struct value *, count);
    for (int i = 0; i < count; i++)
        raised[i] = qrt_build_add_axis(graph, qrt_part_name(graph, name, "part"), parts[i], axis);
    return qrt_build_concat(graph, name, axis, raised, count);
}

struct value *qrt_build_unstack(struct graph *graph, const char *name, struct value *x, int axis,
                                struct value **parts, int count) {
    if (!qrt_build_split(graph, name, x, axis, (struct dim_list){.count = count}, parts))
        return NULL;
    for (int i = 0; i < count; i++) {
        parts[i] = qrt_build_drop_axis(graph, name, parts[i], axis);
        if (!parts[i])
            return NULL;
    }
    return parts[0];
}

/* Repeating. */

/* `wanted` where `size` is 1, and else `size`. */
static dim_id stretched_size(struct dim_table *dims, dim_id size, dim_id wanted) {
    if (size == DIM_ONE)
        return wanted;
    struct dim_range bounds = qrt_dim_bounds(dims, size);
    if (size == wanted || wanted == DIM_ONE || bounds.min > 1 || bounds.max < 1)
        return size;
    dim_id below_two = qrt_dim_subtract(dims, qrt_dim(dims, 2), size);
    dim_id is_one = qrt_dim_clamp(dims, qrt_dim_min(dims, size, below_two), DIM_ZERO, DIM_ONE);
    if (qrt_dim_bounds(dims, wanted).min < 1)
        size = qrt_dim_subtract(dims, size, is_one);
    return qrt_dim_max(dims, size, qrt_dim_multiply(dims, is_one, wanted));
}

struct value *qrt_build_expand(struct graph *graph, const char *name, struct value *x,
                               struct shape shape) {
    x = qrt_build_rank(graph, x, shape.rank);
    if (!x)
        return NULL;
    struct shape wanted = x->shape, result = x->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        wanted.dims[wanted.rank - shape.rank + axis] = shape.dims[axis];
    if (!qrt_infer_broadcast(graph, &result, &wanted, graph->error))
        return NULL;
    bool stretches = false;
    for (int axis = 0; axis < result.rank; axis++) {
        result.dims[axis] = stretched_size(graph->dims, x->shape.dims[axis], wanted.dims[axis]);
        stretches |= result.dims[axis] != x->shape.dims[axis];
    }
    return stretches ? qrt_build(graph, &qrt_op_expand, name, &result, INPUTS(x)) : x;
}

struct value *qrt_build_tile(struct graph *graph, const char *name, struct value *x,
                             struct shape repeats) {
    if (x && repeats.rank != x->shape.rank)
        return REFUSE_BUILD(graph, "it has %d repeats for shape %s", repeats.rank,
                            qrt_shape_name(graph, &x->shape));
    for (int axis = 0; x && axis < repeats.rank; axis++) {
        if (repeats.dims[axis] == DIM_ONE)
            continue;
        struct shape shape = x->shape;
        shape.dims[axis] = qrt_dim_multiply(graph->dims, shape.dims[axis], repeats.dims[axis]);
        if (x->shape.dims[axis] == DIM_ONE) {
            x = qrt_build_expand(graph, name, x, shape);
            continue;
        }
        dim_id outer = qrt_dim_product(graph->dims, x->shape.dims, axis);
        dim_id inner = qrt_dim_product(graph->dims, x->shape.dims + axis, x->shape.rank - axis);
        x = qrt_build_reshape(graph, name, x, (struct shape){3, {outer, DIM_ONE, inner}});
        x = qrt_build_expand(graph, name, x, (struct shape){3, {outer, repeats.dims[axis], inner}});
        x = qrt_build_reshape(graph, name, x, shape);
    }
    return x;
}
