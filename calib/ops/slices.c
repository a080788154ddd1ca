/* The builders of moves.h that cut and pad. */
#include "calib/ops/arithmetic.h"
#include "calib/ops/indexing.h"

/* How many steps of `step` > 0 start below `span`. */
static dim_id step_count(struct dim_table *dims, dim_id span, int64_t step) {
    dim_id lifted = qrt_dim_add(dims, qrt_dim_max(dims, span, DIM_ZERO), qrt_dim(dims, step - 1));
    return qrt_dim_divide(dims, lifted, qrt_dim(dims, step));
}

/* A view cannot run backwards. */
static struct value *slice_backwards(struct graph *graph, const char *name, struct value *x,
                                     int axis, struct slice_range range) {
    struct dim_table *dims = graph->dims;
    dim_id last = qrt_dim_subtract(dims, x->shape.dims[axis], DIM_ONE);
    dim_id start = qrt_dim_clamp(dims, range.start, DIM_ZERO, last);
    dim_id end = qrt_dim_clamp(dims, range.end, qrt_dim(dims, -1), last);
    struct value *indices = qrt_build_count(
        graph, name, step_count(dims, qrt_dim_subtract(dims, start, end), -range.step));
    indices = qrt_build_with_number(graph, name, COMPUTE_MULTIPLY, indices, (double)range.step);
    indices = qrt_build_compute(graph, name, COMPUTE_ADD,
                                INPUTS(indices, qrt_build_size(graph, name, QRT_I64, start)));
    return qrt_build_gather(graph, name, x, indices, axis);
}

struct value *qrt_build_strided_slice(struct graph *graph, const char *name, struct value *x,
                                      const struct slice_range ranges[QRT_MAX_RANK]) {
    if (!x)
        return NULL;
    struct dim_table *dims = graph->dims;
    struct slice_attributes slice = qrt_whole_slice(&x->shape);
    for (int axis = 0; x && axis < x->shape.rank; axis++) {
        dim_id size = x->shape.dims[axis];
        struct slice_range range = {qrt_from_start(dims, ranges[axis].start, size),
                                    qrt_from_start(dims, ranges[axis].end, size),
                                    max_i64(min_i64(ranges[axis].step, INT32_MAX), -INT32_MAX)};
        if (range.step > 0) {
            dim_id start = qrt_dim_clamp(dims, range.start, DIM_ZERO, size);
            dim_id end = qrt_dim_clamp(dims, range.end, DIM_ZERO, size);
            slice.start[axis] = start;
            slice.step[axis] = range.step;
            slice.size[axis] = step_count(dims, qrt_dim_subtract(dims, end, start), range.step);
        } else if (range.step < 0 && (x = slice_backwards(graph, name, x, axis, range))) {
            slice.size[axis] = x->shape.dims[axis];
        }
    }
    return qrt_build(graph, &qrt_op_slice, name, &slice, INPUTS(x));
}

struct value *qrt_build_slice_limit(struct graph *graph, const char *name, struct value *given,
                                    dim_id size) {
    if (!given)
        return NULL;
    struct value *end = qrt_build_size(graph, name, given->type, size);
    given = qrt_build_compute(graph, name, COMPUTE_SELECT,
                              INPUTS(qrt_build_with_number(graph, name, COMPUTE_LESS, given, 0),
                                     qrt_build_binary(graph, name, BINARY_ADD, given, end), given));
    return qrt_build_binary(graph, name, BINARY_MIN,
                            qrt_build_with_number(graph, name, COMPUTE_MAX, given, 0), end);
}

struct value *qrt_build_roll(struct graph *graph, const char *name, struct value *x,
                             const struct value *shifts, const struct value *axes) {
    struct integers amounts, given;
    if (!qrt_value_integers(graph, shifts, "shifts", &amounts) ||
        !qrt_value_integers(graph, axes, "axes", &given))
        return NULL;
    if (amounts.count != 1 && amounts.count != given.count)
        return REFUSE_BUILD(graph, "it needs one shift, or one for each axis");
    for (int64_t i = 0; x && i < given.count; i++) {
        int axis;
        if (!qrt_find_axis(graph, given.items[i], x->shape.rank, &axis))
            return NULL;
        int64_t size = qrt_value_dim(graph, x, axis);
        if (size < 1)
            return REFUSE_BUILD(graph, "it needs a fixed size along axis %d; use --shape", axis);
        int64_t shift = (amounts.items[amounts.count == 1 ? 0 : i] % size + size) % size;
        dim_id rest = qrt_dim(graph->dims, size - shift);
        struct span spans[] = {{rest, qrt_dim(graph->dims, shift)}, {DIM_ZERO, rest}};
        x = shift ? qrt_build_spans(graph, name, x, axis, spans, 2) : x;
    }
    return x;
}

/* Pads. */

static struct value *with_size(struct graph *graph, const char *name,
                               enum compute_function function, struct value *x, dim_id size) {
    return qrt_build_compute(graph, name, function,
                             INPUTS(x, qrt_build_size(graph, name, QRT_I64, size)));
}

/* The index that fills each position of the padded axis. */
static struct value *pad_sources(struct graph *graph, const char *name, const struct pads *pads,
                                 int axis, dim_id size) {
    struct dim_table *dims = graph->dims;
    dim_id last = qrt_dim_subtract(dims, size, DIM_ONE);
    dim_id both = qrt_dim_add(dims, pads->before[axis], pads->after[axis]);
    struct value *at = qrt_build_count(graph, name, qrt_dim_add(dims, size, both));
    at = with_size(graph, name, COMPUTE_SUBTRACT, at, pads->before[axis]);
    if (pads->mode == PAD_EDGE)
        return with_size(graph, name, COMPUTE_MIN,
                         with_size(graph, name, COMPUTE_MAX, at, DIM_ZERO), last);
    if (pads->mode == PAD_WRAP)
        return with_size(graph, name, COMPUTE_MODULO, at, size);
    /* There and back: positions i and `turn` - i hold the same element. */
    dim_id turn = qrt_dim_add(dims, last, pads->mode == PAD_REFLECT ? last : size);
    dim_id period = qrt_dim_add(dims, turn, pads->mode == PAD_REFLECT ? DIM_ZERO : DIM_ONE);
    at = with_size(graph, name, COMPUTE_MODULO, at, period);
    struct value *back = qrt_build_compute(graph, name, COMPUTE_SUBTRACT,
                                           INPUTS(qrt_build_size(graph, name, QRT_I64, turn), at));
    return qrt_build_compute(graph, name, COMPUTE_MIN, INPUTS(at, back));
}

/* The same as spans, which keep an int8 form. False unless the pads are few and surely fit. */
static bool pad_spans(struct graph *graph, const struct pads *pads, int axis, dim_id size,
                      struct spans *spans) {
    struct dim_table *dims = graph->dims;
    int64_t before = qrt_dim_value(dims, pads->before[axis]);
    int64_t after = qrt_dim_value(dims, pads->after[axis]);
    int64_t reach =
        pads->mode == PAD_EDGE ? 1 : max_i64(before, after) + (pads->mode == PAD_REFLECT);
    if (before < 0 || after < 0 || before + after >= MAX_SPANS ||
        qrt_dim_bounds(dims, size).min < reach)
        return false;
    for (int64_t i = -before; i <= after; i++) {
        int64_t inset = pads->mode == PAD_EDGE ? 0 : max_i64(i, -i) - (pads->mode != PAD_REFLECT);
        dim_id index = (i > 0) == (pads->mode == PAD_WRAP)
                           ? qrt_dim(dims, inset)
                           : qrt_dim_subtract(dims, size, qrt_dim(dims, inset + 1));
        qrt_append_span(dims, spans,
                        i ? (struct span){index, DIM_ONE} : (struct span){DIM_ZERO, size});
    }
    return true;
}

static struct value *pad_axis(struct graph *graph, const char *name, struct value *x,
                              const struct pads *pads, int axis) {
    dim_id size = x->shape.dims[axis];
    struct spans spans = {0};
    if (pads->mode != PAD_CONSTANT && pad_spans(graph, pads, axis, size, &spans))
        return qrt_build_spans(graph, name, x, axis, spans.items, spans.count);
    if (pads->mode != PAD_CONSTANT)
        return qrt_build_gather(graph, name, x, pad_sources(graph, name, pads, axis, size), axis);
    struct shape before = x->shape, after = x->shape;
    before.dims[axis] = pads->before[axis];
    after.dims[axis] = pads->after[axis];
    return qrt_build_concat(graph, name, axis,
                            INPUTS(qrt_build_expand(graph, name, pads->value, before), x,
                                   qrt_build_expand(graph, name, pads->value, after)));
}

/* Takes the negative part of `pad` off it, and returns how much that crops. */
static dim_id take_crop(struct dim_table *dims, dim_id *pad) {
    dim_id crop = qrt_dim_subtract(dims, DIM_ZERO, qrt_dim_min(dims, *pad, DIM_ZERO));
    *pad = qrt_dim_max(dims, *pad, DIM_ZERO);
    return crop;
}

struct value *qrt_build_pad(struct graph *graph, const char *name, struct value *x,
                            const struct pads *given) {
    if (!x)
        return NULL;
    struct pads pads = *given;
    struct slice_attributes crop = qrt_whole_slice(&x->shape);
    struct pad_attributes pad = {0};
    for (int axis = 0; axis < x->shape.rank; axis++) {
        crop.start[axis] = take_crop(graph->dims, &pads.before[axis]);
        dim_id both =
            qrt_dim_add(graph->dims, crop.start[axis], take_crop(graph->dims, &pads.after[axis]));
        crop.size[axis] = qrt_dim_subtract(graph->dims, crop.size[axis], both);
        pad.before[axis] = pads.before[axis];
        pad.after[axis] = pads.after[axis];
    }
    pads.value = pads.value && pads.mode == PAD_CONSTANT
                     ? qrt_build_reshape(graph, name, pads.value, (struct shape){0})
                     : qrt_build_number(graph, name, x->type, 0);
    x = qrt_build(graph, &qrt_op_slice, qrt_part_name(graph, name, "crop"), &crop, INPUTS(x));
    if (!x || !pads.value)
        return NULL;
    if (pads.mode == PAD_CONSTANT && x->type == QRT_F32 && pads.value->type == QRT_F32 &&
        pads.value->data) {
        pad.value = *(const float *)pads.value->data;
        return qrt_build(graph, &qrt_op_pad, name, &pad, INPUTS(x));
    }
    for (int axis = 0; x && axis < x->shape.rank; axis++)
        if (pads.before[axis] != DIM_ZERO || pads.after[axis] != DIM_ZERO)
            x = pad_axis(graph, name, x, &pads, axis);
    return x;
}

struct value *qrt_build_reverse(struct graph *graph, const char *name, struct value *x, int axis) {
    struct slice_range ranges[QRT_MAX_RANK] = {0};
    ranges[axis] =
        (struct slice_range){qrt_dim(graph->dims, -1), qrt_dim(graph->dims, INT32_MIN), -1};
    return qrt_build_strided_slice(graph, name, x, ranges);
}
