/* The sizes of buffers, and the checks that keep each view inside its own. */
#include "runtime/binding.h"

#include <inttypes.h>

/* The bytes of a dense tensor, or -1 beyond the limits. An empty tensor is held to them as if each
 * 0 were 1, so that no product of its axes overflows. */
static int64_t dense_bytes(qrt_type type, int rank, const int64_t *shape) {
    int64_t bytes = qrt_type_bytes(type);
    bool empty = false;
    for (int axis = 0; axis < rank; axis++) {
        if (shape[axis] < 0 || shape[axis] > PLAN_MAX_AXIS ||
            __builtin_mul_overflow(bytes, max_i64(shape[axis], 1), &bytes) ||
            bytes > PLAN_MAX_BYTES)
            return -1;
        empty = empty || shape[axis] == 0;
    }
    return empty ? 0 : bytes;
}

static bool refuse_shape(int rank, const int64_t *shape, qrt_error *error) {
    return qrt_fail(error,
                    "its shape is %s, but an axis should be in 0..%" PRId64
                    " and a tensor at most %" PRId64 " GiB",
                    qrt_shape_text(rank, shape).text, PLAN_MAX_AXIS, PLAN_MAX_BYTES >> 30);
}

static bool measure_buffer(const qrt_plan *plan, const struct plan_buffer *buffer,
                           const struct dim_range *ranges, int64_t *bytes, qrt_error *error) {
    int rank = (int)buffer->shape.rank;
    int64_t shape[QRT_MAX_RANK] = {0};
    for (int axis = 0; axis < rank; axis++)
        shape[axis] = ranges[buffer->shape.dims[axis]].max;
    *bytes = dense_bytes(buffer->shape.type, rank, shape);
    if (*bytes < 0)
        return refuse_shape(rank, shape, error);
    if (buffer->kind == BUFFER_CONSTANT &&
        buffer->offset + (uint64_t)*bytes + READ_SLACK > plan->constant_bytes)
        return qrt_fail(error, "its %" PRId64 " bytes and their slack run past the constants",
                        *bytes);
    return true;
}

bool qrt_measure_buffers(const qrt_plan *plan, const struct dim_range *ranges, int64_t *bytes,
                         qrt_error *error) {
    for (size_t i = 0; i < plan->buffer_count; i++)
        if (!measure_buffer(plan, &plan->buffers[i], ranges, &bytes[i], error))
            return qrt_with_context(error, "buffer %zu", i);
    return true;
}

bool qrt_view_evaluate(struct binding *binding, uint32_t view, qrt_error *error) {
    const struct plan_view *stored = &binding->plan->views[view];
    struct tensor *tensor = &binding->tensors[view];
    /* `data` stays: another step may share this view, and have placed it. */
    tensor->type = stored->shape.type;
    tensor->rank = (int)stored->shape.rank;
    tensor->constant = binding->plan->buffers[stored->buffer].kind == BUFFER_CONSTANT;
    for (int axis = 0; axis < tensor->rank; axis++) {
        tensor->shape[axis] = binding->dims[stored->shape.dims[axis]];
        tensor->strides[axis] = binding->dims[stored->strides[axis]];
        if (tensor->strides[axis] < 0 || tensor->strides[axis] > PLAN_MAX_BYTES)
            return qrt_fail(error, "%" PRId64 " is out of range for a stride",
                            tensor->strides[axis]);
    }
    return dense_bytes(tensor->type, tensor->rank, tensor->shape) >= 0 ||
           refuse_shape(tensor->rank, tensor->shape, error);
}

/* How far an axis reaches, in elements. Saturates above any buffer's size. */
static int64_t axis_reach(const struct tensor *tensor, int axis) {
    int64_t reach = 0;
    bool overflow = __builtin_mul_overflow(tensor->shape[axis] - 1, tensor->strides[axis], &reach);
    return overflow ? PLAN_MAX_BYTES : min_i64(reach, PLAN_MAX_BYTES);
}

/* False where each axis strides over all that the finer axes reach together. */
static bool may_overlap_itself(const struct tensor *tensor) {
    for (int axis = 0; axis < tensor->rank; axis++) {
        int64_t finer = 0;
        for (int other = 0; other < tensor->rank; other++)
            if (other != axis && tensor->strides[other] <= tensor->strides[axis])
                finer += axis_reach(tensor, other);
        if (tensor->shape[axis] > 1 && tensor->strides[axis] <= finer)
            return true;
    }
    return false;
}

/* The bytes of its buffer from a view's first element to the end of its last. */
static struct range view_span(const struct tensor *tensor, int64_t offset) {
    if (qrt_tensor_elements(tensor) == 0)
        return (struct range){0, 0};
    int64_t first = offset < 0 ? PLAN_MAX_BYTES : min_i64(offset, PLAN_MAX_BYTES);
    int64_t last = first;
    for (int axis = 0; axis < tensor->rank; axis++)
        last += axis_reach(tensor, axis);
    int64_t element = qrt_type_bytes(tensor->type);
    return (struct range){first * element, (last + 1) * element};
}

bool qrt_view_place(struct binding *binding, uint32_t view, enum view_access access,
                    qrt_error *error) {
    const qrt_plan *plan = binding->plan;
    const struct plan_view *stored = &plan->views[view];
    const struct plan_buffer *buffer = &plan->buffers[stored->buffer];
    struct tensor *tensor = &binding->tensors[view];
    int64_t size = binding->buffer_bytes[stored->buffer];
    int64_t offset = binding->dims[stored->offset];
    struct range span = view_span(tensor, offset);
    for (int axis = 0; axis < tensor->rank; axis++) /* Steps walk the axes of empty views too. */
        if (span.end == 0 && axis_reach(tensor, axis) >= PLAN_MAX_BYTES)
            return qrt_fail(error, "with strides %s it reaches beyond any buffer",
                            qrt_shape_text(tensor->rank, tensor->strides).text);
    if (span.end > size)
        return qrt_fail(
            error, "a %s view at offset %" PRId64 " lies outside its buffer's %" PRId64 " bytes",
            qrt_shape_text(tensor->rank, tensor->shape).text, offset, size);
    if (access == VIEW_READ && buffer_is_port(buffer) && span.end + READ_SLACK > size)
        return qrt_fail(error, "the step could read past the caller's buffer for '%s'",
                        plan_string(plan, buffer->name));
    if (access == VIEW_WRITE && span.end > 0 && may_overlap_itself(tensor))
        return qrt_fail(error, "with strides %s it overlaps itself",
                        qrt_shape_text(tensor->rank, tensor->strides).text);
    if (tensor->constant && access == VIEW_READ && span.begin % PLAN_ALIGNMENT != 0)
        return qrt_fail(error, "a constant should start on a multiple of %d bytes, not at %" PRId64,
                        PLAN_ALIGNMENT, span.begin);
    if (tensor->constant)
        tensor->data = (void *)(plan->constants + buffer->offset + span.begin);
    binding->view_starts[view] = span.begin;
    return true;
}
