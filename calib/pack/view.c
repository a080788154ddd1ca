#include "calib/pack/view.h"

struct view qrt_view_transpose(struct view view, const struct permutation *order) {
    struct view result = view;
    for (int axis = 0; axis < view.shape.rank; axis++) {
        result.shape.dims[axis] = view.shape.dims[order->axes[axis]];
        result.strides[axis] = view.strides[order->axes[axis]];
    }
    return result;
}

struct view qrt_view_window(struct dim_table *dims, struct view view, const dim_id *origin,
                            const struct shape *shape) {
    for (int axis = 0; axis < shape->rank; axis++)
        view.offset = qrt_dim_add(dims, view.offset,
                                  qrt_dim_multiply(dims, origin[axis], view.strides[axis]));
    view.shape = *shape;
    return view;
}

struct view qrt_view_broadcast(struct view view, const struct shape *shape) {
    for (int axis = 0; axis < shape->rank; axis++)
        if (view.shape.dims[axis] == DIM_ONE && shape->dims[axis] != DIM_ONE) {
            view.shape.dims[axis] = shape->dims[axis];
            view.strides[axis] = DIM_ZERO;
        }
    return view;
}

/* Neighbouring axes that one stride walks. */
struct run {
    dim_id size, stride;
};

/* Innermost first. There is always at least one. */
static int find_runs(struct dim_table *dims, const struct view *view, struct run *runs) {
    int count = 0;
    dim_id next_stride = DIM_ZERO;
    runs[0] = (struct run){DIM_ONE, DIM_ONE};
    for (int axis = view->shape.rank - 1; axis >= 0; axis--) {
        dim_id size = view->shape.dims[axis];
        if (size == DIM_ONE)
            continue;
        if (count > 0 && view->strides[axis] == next_stride)
            runs[count - 1].size = qrt_dim_multiply(dims, runs[count - 1].size, size);
        else
            runs[count++] = (struct run){size, view->strides[axis]};
        next_stride = qrt_dim_multiply(dims, view->strides[axis], size);
    }
    return count ? count : 1;
}

bool qrt_view_reshape(struct dim_table *dims, struct view *view, const struct shape *shape) {
    struct run runs[QRT_MAX_RANK];
    int count = find_runs(dims, view, runs);
    struct view result = *view;
    result.shape = *shape;
    int run = 0;
    dim_id covered = DIM_ONE;
    dim_id stride = runs[0].stride;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        result.strides[axis] = stride;
        stride = qrt_dim_multiply(dims, stride, shape->dims[axis]);
        covered = qrt_dim_multiply(dims, covered, shape->dims[axis]);
        if (run + 1 < count && covered == runs[run].size) {
            stride = runs[++run].stride;
            covered = DIM_ONE;
        }
    }
    if (run + 1 < count)
        return false;
    *view = result;
    return true;
}

struct permutation qrt_order_with_last(int axis, int rank) {
    struct permutation order = {0};
    for (int i = 0; i < rank; i++)
        order.axes[i] = i == rank - 1 ? axis : i + (i >= axis);
    return order;
}
