/* The builders of tf_layers.h that cut. */
#include "importers/common/tf_layers.h"

/* Beyond any size, in either direction. */
static dim_id far_end(struct graph *graph, int64_t direction) {
    return qrt_dim(graph->dims, direction * ((int64_t)1 << 40));
}

static bool has_bit(int64_t mask, int64_t bit) {
    return mask >> bit & 1;
}

static struct slice_range masked_range(struct graph *graph, const struct tf_strided_slice *slice,
                                       int64_t entry, struct slice_range range) {
    int64_t sign = range.step > 0 ? 1 : -1;
    if (has_bit(slice->begin_mask, entry))
        range.start = sign > 0 ? DIM_ZERO : far_end(graph, 1);
    if (has_bit(slice->end_mask, entry))
        range.end = far_end(graph, sign);
    return range;
}

/* Going backwards from before the first element, ONNX takes that element and TensorFlow none. */
static struct slice_range empty_before_start(struct graph *graph, struct slice_range range,
                                             dim_id size) {
    struct dim_table *dims = graph->dims;
    if (range.step > 0)
        return range;
    dim_id short_by = qrt_dim_subtract(dims, DIM_ZERO, qrt_from_start(dims, range.start, size));
    dim_id is_before = qrt_dim_clamp(dims, short_by, DIM_ZERO, DIM_ONE);
    range.end = qrt_dim_add(dims, range.end, qrt_dim_multiply(dims, is_before, far_end(graph, 2)));
    return range;
}

struct value *qrt_build_tf_strided_slice(struct graph *graph, const char *name,
                                         const struct tf_strided_slice *slice) {
    struct integers strides;
    struct dim_list begin, end;
    if (!slice->x || !qrt_value_integers(graph, slice->strides, "strides", &strides) ||
        !qrt_value_dim_list(graph, slice->begin, "begin", strides.count, &begin) ||
        !qrt_value_dim_list(graph, slice->end, "end", strides.count, &end))
        return NULL;
    const struct shape *shape = &slice->x->shape;
    int64_t entries = min_i64(strides.count, 2 * (int64_t)QRT_MAX_RANK), spare = shape->rank;
    for (int64_t i = 0; i < entries; i++)
        spare -= !has_bit(slice->ellipsis_mask | slice->new_axis_mask, i);
    if (spare < 0 || entries < strides.count)
        return REFUSE_BUILD(graph, "it slices more axes than %s has", qrt_shape_name(graph, shape));

    struct slice_range ranges[QRT_MAX_RANK] = {{0}};
    struct value *x = slice->x;
    int64_t dropped[QRT_MAX_RANK], added[2 * QRT_MAX_RANK], dropped_count = 0, added_count = 0;
    for (int64_t i = 0, axis = 0; i < entries; i++) {
        if (has_bit(slice->ellipsis_mask, i)) {
            axis += spare;
            spare = 0;
        } else if (has_bit(slice->new_axis_mask, i)) {
            added[added_count] = axis - dropped_count + added_count;
            added_count++;
        } else if (has_bit(slice->shrink_mask, i)) {
            dim_id start = has_bit(slice->begin_mask, i) ? DIM_ZERO : begin.items[i];
            struct span one = {qrt_from_start(graph->dims, start, shape->dims[axis]), DIM_ONE};
            x = qrt_build_spans(graph, name, x, (int)axis, &one, 1);
            dropped[dropped_count++] = axis++;
        } else if (strides.items[i] == 0) {
            return REFUSE_BUILD(graph, "one of its strides is 0");
        } else {
            struct slice_range range = {begin.items[i], end.items[i], strides.items[i]};
            ranges[axis] =
                empty_before_start(graph, masked_range(graph, slice, i, range), shape->dims[axis]);
            axis++;
        }
    }
    struct value *y = qrt_build_strided_slice(graph, name, x, ranges);
    if (dropped_count > 0)
        y = qrt_build_squeeze(graph, name, y, (struct integers){dropped_count, dropped});
    return added_count ? qrt_build_unsqueeze(graph, name, y, (struct integers){added_count, added})
                       : y;
}

struct value *qrt_build_tf_slice(struct graph *graph, const char *name, struct value *x,
                                 struct value *begin, struct value *size) {
    struct dim_table *dims = graph->dims;
    struct dim_list starts, sizes;
    if (!x || !qrt_value_dim_list(graph, begin, "begin", x->shape.rank, &starts) ||
        !qrt_value_dim_list(graph, size, "size", x->shape.rank, &sizes))
        return NULL;
    struct slice_range ranges[QRT_MAX_RANK] = {{0}};
    for (int axis = 0; axis < x->shape.rank; axis++) {
        dim_id start = starts.items[axis], count = sizes.items[axis];
        dim_id end = qrt_dim_add(dims, start, count);
        /* A formula too may come to -1, which then moves the end past the whole axis. */
        dim_id beyond = qrt_dim_add(dims, x->shape.dims[axis], DIM_ONE);
        end = qrt_dim_subtract(dims, end,
                               qrt_dim_multiply(dims, qrt_dim_min(dims, count, DIM_ZERO), beyond));
        ranges[axis] =
            (struct slice_range){start, count == qrt_dim(dims, -1) ? far_end(graph, 1) : end, 1};
    }
    return qrt_build_strided_slice(graph, name, x, ranges);
}

struct value *qrt_build_tf_reverse(struct graph *graph, const char *name, struct value *x,
                                   struct value *axes) {
    struct integers given;
    int found[QRT_MAX_RANK];
    if (!x || !qrt_value_integers(graph, axes, "axes", &given) ||
        !qrt_find_axes(graph, given, x->shape.rank, found))
        return NULL;
    struct slice_range ranges[QRT_MAX_RANK] = {{0}};
    for (int64_t i = 0; i < given.count; i++)
        ranges[found[i]] = (struct slice_range){far_end(graph, 1), far_end(graph, -1), -1};
    return qrt_build_strided_slice(graph, name, x, ranges);
}
