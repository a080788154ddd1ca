/* Ops that pick, join and pad. */
#include "importers/onnx/sizes.h"

#include <inttypes.h>

enum { MAX_SPANS = 1 << 10 }; /* Each costs a copy step. */

struct spans {
    struct span *items;
    int count;
};

/* Appends one index, to the last span if it follows on. */
static bool pick(struct site *site, struct spans *spans, dim_id index) {
    struct dim_table *dims = site->graph->dims;
    struct span *last = spans->count ? &spans->items[spans->count - 1] : NULL;
    if (last && qrt_dim_add(dims, last->start, last->size) == index)
        last->size = qrt_dim_add(dims, last->size, DIM_ONE);
    else
        APPEND(site->graph->region, spans->items, spans->count, (struct span){index, DIM_ONE});
    return spans->count <= MAX_SPANS ||
           FAIL(site, "it picks more than %d separate runs, which is not supported", MAX_SPANS);
}

static struct value *build_spans(struct site *site, struct value *x, int axis, struct spans spans) {
    if (spans.count == 0)
        APPEND(site->graph->region, spans.items, spans.count, (struct span){DIM_ZERO, DIM_ZERO});
    return qrt_build_spans(site->graph, site->name, x, axis, spans.items, spans.count);
}

static dim_id clamp_dim(struct dim_table *dims, dim_id dim, dim_id low, dim_id high) {
    return qrt_dim_min(dims, qrt_dim_max(dims, dim, low), high);
}

/* A position counts from the end if it is negative. */
static dim_id from_start(struct dim_table *dims, dim_id position, dim_id size) {
    dim_id is_negative =
        clamp_dim(dims, qrt_dim_subtract(dims, DIM_ZERO, position), DIM_ZERO, DIM_ONE);
    return qrt_dim_add(dims, position, qrt_dim_multiply(dims, is_negative, size));
}

/* Slice. */

struct range {
    dim_id start, end;
    int64_t step;
};

static struct value *slice_backwards(struct site *site, struct value *x, int axis,
                                     struct range range) {
    struct dim_table *dims = site->graph->dims;
    dim_id last = qrt_dim_subtract(dims, x->shape.dims[axis], DIM_ONE);
    dim_id start = clamp_dim(dims, range.start, DIM_ZERO, last);
    dim_id end = clamp_dim(dims, range.end, qrt_dim(dims, -1), last);
    if (!qrt_dim_is_constant(dims, start) || !qrt_dim_is_constant(dims, end))
        return REFUSE(site, "it reverses an axis of dynamic size; fix that size with --shape");
    struct spans spans = {0};
    for (int64_t i = qrt_dim_value(dims, start); i > qrt_dim_value(dims, end); i += range.step)
        if (!pick(site, &spans, qrt_dim(dims, i)))
            return NULL;
    return build_spans(site, x, axis, spans);
}

static void slice_forwards(struct dim_table *dims, struct slice_attributes *slice, int axis,
                           struct range range) {
    dim_id size = slice->size[axis];
    dim_id start = clamp_dim(dims, range.start, DIM_ZERO, size);
    dim_id end = clamp_dim(dims, range.end, DIM_ZERO, size);
    dim_id length = qrt_dim_max(dims, qrt_dim_subtract(dims, end, start), DIM_ZERO);
    slice->start[axis] = start;
    slice->step[axis] = range.step;
    slice->size[axis] = qrt_dim_divide(
        dims, qrt_dim_add(dims, length, qrt_dim(dims, range.step - 1)), qrt_dim(dims, range.step));
}

static struct value *translate_slice(struct site *site) {
    struct dim_table *dims = site->graph->dims;
    struct value *x = site->inputs[0].value;
    struct dim_list starts, ends;
    struct integers given, steps;
    int axes[QRT_MAX_RANK];
    if (!qrt_onnx_dims(site, (struct moved_list){"starts", 1, 10}, &starts) ||
        !qrt_onnx_dims(site, (struct moved_list){"ends", 2, 10}, &ends) ||
        !qrt_onnx_moved_integers(site, (struct moved_list){"axes", 3, 10}, &given) ||
        !qrt_onnx_input_integers(site, 4, "steps", &steps) ||
        !qrt_onnx_axes(site, given, x->shape.rank, axes))
        return NULL;
    if (starts.count > x->shape.rank || ends.count != starts.count ||
        (given.items && given.count != starts.count) ||
        (steps.items && steps.count != starts.count))
        return REFUSE(site, "its starts, ends, axes and steps must be equally many, and at most %d",
                      x->shape.rank);
    struct slice_attributes slice = qrt_whole_slice(&x->shape);
    for (int64_t i = 0; x && i < starts.count; i++) {
        int axis = axes[i];
        struct range range = {
            from_start(dims, starts.items[i], x->shape.dims[axis]),
            from_start(dims, ends.items[i], x->shape.dims[axis]),
            steps.items ? max_i64(min_i64(steps.items[i], INT32_MAX), -INT32_MAX) : 1,
        };
        if (range.step == 0)
            return REFUSE(site, "it has a step of 0");
        if (range.step > 0)
            slice_forwards(dims, &slice, axis, range);
        else if ((x = slice_backwards(site, x, axis, range)))
            slice.size[axis] = x->shape.dims[axis];
    }
    return qrt_build(site->graph, &qrt_op_slice, site->name, &slice, INPUTS(x));
}

/* Split, Gather and Concat. */

static struct value *translate_split(struct site *site) {
    struct dim_table *dims = site->graph->dims;
    struct value *x = site->inputs[0].value;
    int64_t parts = (int64_t)site->node->n_outputs;
    qrt_onnx_require(site, "num_outputs", parts);
    struct dim_list sizes;
    int axis = 0;
    if (!qrt_onnx_axis(site, qrt_onnx_integer(site, "axis", 0), x->shape.rank, &axis) ||
        !qrt_onnx_dims(site, (struct moved_list){"split", 1, 13}, &sizes))
        return NULL;
    if (sizes.items && sizes.count != parts)
        return REFUSE(site, "it has %" PRId64 " sizes for %" PRId64 " outputs", sizes.count, parts);
    dim_id whole = x->shape.dims[axis];
    dim_id even = qrt_dim_divide(dims, qrt_dim_add(dims, whole, qrt_dim(dims, parts - 1)),
                                 qrt_dim(dims, parts));
    struct span span = {DIM_ZERO, DIM_ZERO};
    for (int64_t i = 0; i < parts; i++) {
        span.size = sizes.items     ? sizes.items[i]
                    : i + 1 < parts ? even
                                    : qrt_dim_subtract(dims, whole, span.start);
        site->outputs[i].value = qrt_build_spans(site->graph, site->name, x, axis, &span, 1);
        if (!site->outputs[i].value)
            return NULL;
        span.start = qrt_dim_add(dims, span.start, span.size);
    }
    if (qrt_dim_bounds(dims, qrt_dim_subtract(dims, whole, span.start)).min > 0)
        return REFUSE(site, "its parts add up to %s, not %s", qrt_dim_text(dims, span.start),
                      qrt_dim_text(dims, whole));
    return site->outputs[0].value;
}

static struct value *translate_gather(struct site *site) {
    struct graph *graph = site->graph;
    struct value *x = site->inputs[0].value;
    const struct shape *picked = &site->inputs[1].value->shape;
    struct dim_list indices;
    int axis = 0;
    if (!qrt_onnx_axis(site, qrt_onnx_integer(site, "axis", 0), x->shape.rank, &axis) ||
        !qrt_onnx_dims(site, (struct moved_list){"indices", 1, 0}, &indices))
        return NULL;
    struct shape shape = {.rank = x->shape.rank - 1 + picked->rank};
    if (shape.rank > QRT_MAX_RANK)
        return REFUSE(site, "it needs %d dimensions, and the limit is %d", shape.rank,
                      QRT_MAX_RANK);
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = i < axis                  ? x->shape.dims[i]
                        : i < axis + picked->rank ? picked->dims[i - axis]
                                                  : x->shape.dims[i + 1 - picked->rank];
    struct spans spans = {0};
    for (int64_t i = 0; i < indices.count; i++)
        if (!pick(site, &spans, from_start(graph->dims, indices.items[i], x->shape.dims[axis])))
            return NULL;
    return qrt_build_reshape(graph, qrt_part_name(graph, site->name, "shaped"),
                             build_spans(site, x, axis, spans), shape);
}

static struct value *translate_concat(struct site *site) {
    struct axis_attributes concat;
    if (!qrt_onnx_axis(site, qrt_onnx_integer(site, "axis", 0), site->inputs[0].value->shape.rank,
                       &concat.axis))
        return NULL;
    bool formulas = false;
    for (int i = 0; i < site->input_count; i++)
        formulas |= site->inputs[i].formula_type != 0;
    struct value **parts = NEW(site->graph->region, struct value *, site->input_count);
    int count = 0;
    for (int i = 0; i < site->input_count; i++) {
        struct formulas list;
        if (formulas && !(qrt_onnx_input_formulas(site, i, "part of a shape", &list) &&
                          qrt_onnx_hold_formulas(site, &list, &site->inputs[i])))
            return NULL;
        struct value *part = site->inputs[i].value;
        if (part->shape.rank <= concat.axis || part->shape.dims[concat.axis] != DIM_ZERO)
            parts[count++] = part;
    }
    if (count == 0)
        return site->inputs[0].value;
    return qrt_build(site->graph, &qrt_op_concat, site->name, &concat, parts, count);
}

/* Pad. */

enum pad_mode { PAD_CONSTANT, PAD_EDGE, PAD_REFLECT, PAD_WRAP };

/* The index that fills the place `distance` >= 1 before the start, or after the end. */
static dim_id source_index(struct dim_table *dims, enum pad_mode mode, dim_id size,
                           int64_t distance, bool after) {
    int64_t inset = mode == PAD_EDGE ? 0 : mode == PAD_REFLECT ? distance : distance - 1;
    if (after == (mode == PAD_WRAP))
        return qrt_dim(dims, inset);
    return qrt_dim_subtract(dims, size, qrt_dim(dims, inset + 1));
}

static struct value *pad_with_copies(struct site *site, struct value *x, int axis,
                                     enum pad_mode mode, const struct pad_attributes *pad) {
    struct dim_table *dims = site->graph->dims;
    dim_id size = x->shape.dims[axis];
    int64_t before = qrt_dim_value(dims, pad->before[axis]);
    int64_t after = qrt_dim_value(dims, pad->after[axis]);
    if (before < 0 || after < 0)
        return REFUSE(site, "only constant padding can depend on a dynamic size; use --shape");
    if (before == 0 && after == 0)
        return x;
    struct spans spans = {0};
    for (int64_t distance = before; distance > 0; distance--)
        if (!pick(site, &spans, source_index(dims, mode, size, distance, false)))
            return NULL;
    APPEND(site->graph->region, spans.items, spans.count, (struct span){DIM_ZERO, size});
    for (int64_t distance = 1; distance <= after; distance++)
        if (!pick(site, &spans, source_index(dims, mode, size, distance, true)))
            return NULL;
    return build_spans(site, x, axis, spans);
}

/* Takes a pad that is negative as a crop. Returns what is left to pad. */
static dim_id crop_edge(struct dim_table *dims, dim_id pad, dim_id *size, dim_id *start) {
    if (qrt_dim_bounds(dims, pad).max > 0)
        return pad;
    *size = qrt_dim_add(dims, *size, pad);
    if (start)
        *start = qrt_dim_subtract(dims, DIM_ZERO, pad);
    return DIM_ZERO;
}

static struct value *translate_pad(struct site *site) {
    struct graph *graph = site->graph;
    struct value *x = site->inputs[0].value;
    enum pad_mode mode = (enum pad_mode)qrt_onnx_choice(
        site, "mode", CHOICES("constant", "edge", "reflect", "wrap"));
    const float *value = &(float){site->opset < 11 ? qrt_onnx_real(site, "value", 0) : 0};
    struct dim_list pads;
    struct integers given;
    int axes[QRT_MAX_RANK];
    if (!qrt_onnx_dims(site, (struct moved_list){"pads", 1, 11}, &pads) ||
        (mode == PAD_CONSTANT && !qrt_onnx_input_reals(site, 2, "constant_value", 1, &value)) ||
        !qrt_onnx_input_integers(site, 3, "axes", &given) ||
        !qrt_onnx_axes(site, given, x->shape.rank, axes))
        return NULL;
    int64_t count = given.items ? given.count : x->shape.rank;
    if (pads.count != 2 * count)
        return REFUSE(site, "it needs %" PRId64 " pads for its input of shape %s, but has %" PRId64,
                      2 * count, qrt_shape_name(graph, &x->shape), pads.count);
    struct pad_attributes pad = {.value = *value};
    struct slice_attributes crop = qrt_whole_slice(&x->shape);
    for (int64_t i = 0; i < count; i++) {
        int axis = axes[i];
        pad.before[axis] =
            crop_edge(graph->dims, pads.items[i], &crop.size[axis], &crop.start[axis]);
        pad.after[axis] = crop_edge(graph->dims, pads.items[count + i], &crop.size[axis], NULL);
    }
    x = qrt_build(graph, &qrt_op_slice, qrt_part_name(graph, site->name, "crop"), &crop, INPUTS(x));
    if (mode == PAD_CONSTANT)
        return qrt_build(graph, &qrt_op_pad, site->name, &pad, INPUTS(x));
    for (int axis = 0; x && axis < x->shape.rank; axis++)
        x = pad_with_copies(site, x, axis, mode, &pad);
    return x;
}

const struct translator qrt_onnx_move_ops[] = {
    {"Slice", translate_slice, 1, 5, 0, FORMULAS_MOVED | FORMULAS_OTHERS},
    {"Split", translate_split, 1, 2, 0, FORMULAS_MOVED | FORMULAS_OTHERS},
    {"Gather", translate_gather, 2, 2, 0, FORMULAS_MOVED | FORMULAS_OTHERS},
    {"Concat", translate_concat, 1, VARIADIC, 0, FORMULAS_MOVED | FORMULAS_OTHERS},
    {"Pad", translate_pad, 1, 4, 0, FORMULAS_OTHERS},
    {0},
};
