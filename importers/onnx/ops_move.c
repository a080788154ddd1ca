/* Ops that cut, join, repeat and pad. */
#include "importers/onnx/translate.h"

#include <inttypes.h>

/* Slice. */

/* Element `index` of a list of positions, as an i64 within 0..size. */
static struct value *position_in(struct site *site, struct value *list, int64_t index,
                                 dim_id size) {
    struct value *at = qrt_build_span(site->graph, site->name, list, 0, index, 1);
    return qrt_build_slice_limit(site->graph, site->name,
                                 qrt_build_cast(site->graph, site->name, at, QRT_I64), size);
}

static const struct value *unshaped(const struct value *value) {
    while (qrt_made_by(value, &qrt_op_reshape))
        value = value->producer->inputs[0];
    return value;
}

/* Whether the model computes `ends` as `starts` plus 1. */
static bool takes_one(struct site *site) {
    const struct node *sum = unshaped(site->inputs[2])->producer;
    if (!qrt_computes(sum, COMPUTE_ADD))
        return false;
    const struct value *added = sum->inputs[1];
    return unshaped(sum->inputs[0]) == unshaped(site->inputs[1]) && added->data &&
           qrt_onnx_elements(site, added) == 1 &&
           qrt_load_integer(added->type, added->data, 0) == 1;
}

/* A slice whose limits the data decides. So it does the length, unless that is plainly 1, as when a
 * loop takes one element on each trip. */
static struct value *slice_at_run_time(struct site *site, struct value *x, int64_t index,
                                       int axis) {
    struct graph *graph = site->graph;
    dim_id size = x->shape.dims[axis];
    struct span span = {DIM_ZERO, DIM_ZERO};
    struct value *start = position_in(site, site->inputs[1], index, size);
    struct value *length = qrt_build_binary(graph, site->name, BINARY_SUBTRACT,
                                            position_in(site, site->inputs[2], index, size), start);
    length = qrt_build_with_number(graph, site->name, COMPUTE_MAX, length, 0);
    if (takes_one(site)) { /* Where the slice would be empty, the index is out of range. */
        struct value *only =
            qrt_build_compute(graph, site->name, COMPUTE_SELECT,
                              INPUTS(qrt_build_cast(graph, site->name, length, QRT_BOOL), start,
                                     qrt_build_size(graph, site->name, QRT_I64, size)));
        return qrt_build_gather(graph, site->name, x, only, axis);
    }
    /* Even at their limits the two must fit the axis, so the one that is known goes first. */
    const char *name = qrt_part_name(graph, site->name, "start");
    bool anchored = start && qrt_is_known(start);
    if ((anchored && !qrt_build_measure(graph, name, start, size, &span.start)) ||
        !qrt_build_measure(graph, qrt_part_name(graph, site->name, "length"), length,
                           qrt_dim_subtract(graph->dims, size, span.start), &span.size) ||
        (!anchored &&
         !qrt_build_measure(graph, name, start, qrt_dim_subtract(graph->dims, size, span.size),
                            &span.start)))
        return NULL;
    return qrt_build_spans(graph, site->name, x, axis, &span, 1);
}

static bool read_limits(struct site *site, bool known, struct dim_list *starts,
                        struct dim_list *ends) {
    if (known)
        return qrt_onnx_dims(site, (struct moved_list){"starts", 1, 10}, starts) &&
               qrt_onnx_dims(site, (struct moved_list){"ends", 2, 10}, ends);
    *starts = (struct dim_list){.count = qrt_value_dim(site->graph, site->inputs[1], 0)};
    *ends = (struct dim_list){.count = qrt_value_dim(site->graph, site->inputs[2], 0)};
    return true;
}

static struct value *translate_slice(struct site *site) {
    struct value *x = site->inputs[0], *const *inputs = site->inputs;
    bool known = !inputs[1] || !inputs[2] || (qrt_is_known(inputs[1]) && qrt_is_known(inputs[2]));
    struct dim_list starts, ends;
    struct integers given, steps;
    int axes[QRT_MAX_RANK];
    if (!read_limits(site, known, &starts, &ends) ||
        !qrt_onnx_moved_integers(site, (struct moved_list){"axes", 3, 10}, &given) ||
        !qrt_onnx_input_integers(site, 4, "steps", &steps) ||
        !qrt_find_axes(site->graph, given, x->shape.rank, axes))
        return NULL;
    if (starts.count < 0 || starts.count > x->shape.rank || ends.count != starts.count ||
        (given.items && given.count != starts.count) ||
        (steps.items && steps.count != starts.count))
        return REFUSE(site, "its starts, ends, axes and steps must be equally many, and at most %d",
                      x->shape.rank);
    struct slice_range ranges[QRT_MAX_RANK] = {0};
    for (int64_t i = 0; x && i < starts.count; i++) {
        int64_t step = steps.items ? steps.items[i] : 1;
        if (step == 0)
            return REFUSE(site, "it has a step of 0");
        if (known) {
            ranges[axes[i]] = (struct slice_range){starts.items[i], ends.items[i], step};
        } else if (step < 0) {
            return REFUSE(site, "it runs backwards between limits that the data decides");
        } else if ((x = slice_at_run_time(site, x, i, axes[i]))) {
            ranges[axes[i]] = (struct slice_range){DIM_ZERO, x->shape.dims[axes[i]], step};
        }
    }
    return qrt_build_strided_slice(site->graph, site->name, x, ranges);
}

/* The others. */

static struct value *translate_split(struct site *site) {
    int64_t parts = (int64_t)site->node->n_outputs;
    qrt_onnx_require(site, "num_outputs", parts);
    struct dim_list sizes;
    int axis = 0;
    if (!qrt_onnx_input_axis(site, 0, &axis) ||
        !qrt_onnx_dims(site, (struct moved_list){"split", 1, 13}, &sizes))
        return NULL;
    if (sizes.items && sizes.count != parts)
        return REFUSE(site, "it has %" PRId64 " sizes for %" PRId64 " outputs", sizes.count, parts);
    sizes.count = parts;
    return qrt_build_split(site->graph, site->name, site->inputs[0], axis, sizes, site->outputs);
}

static struct value *translate_concat(struct site *site) {
    int axis = 0;
    return qrt_onnx_input_axis(site, 0, &axis)
               ? qrt_build_concat(site->graph, site->name, axis, site->inputs, site->input_count)
               : NULL;
}

enum { EXPAND, TILE };

static struct value *translate_repeat(struct site *site) {
    struct shape shape;
    if (!qrt_value_shape(site->graph, site->inputs[1], site->variant == TILE ? "repeats" : "shape",
                         &shape))
        return NULL;
    return (site->variant == TILE ? qrt_build_tile : qrt_build_expand)(site->graph, site->name,
                                                                       site->inputs[0], shape);
}

static struct value *translate_pad(struct site *site) {
    struct graph *graph = site->graph;
    struct value *x = site->inputs[0];
    struct pads pads = {.mode = (enum pad_mode)qrt_onnx_choice(
                            site, "mode", CHOICES("constant", "edge", "reflect", "wrap")),
                        .value = site->inputs[2]};
    if (site->opset < 11)
        pads.value = qrt_build_number(graph, site->name, x->type, qrt_onnx_real(site, "value", 0));
    struct dim_list sizes;
    struct integers given;
    int axes[QRT_MAX_RANK];
    if (!qrt_onnx_dims(site, (struct moved_list){"pads", 1, 11}, &sizes) ||
        !qrt_onnx_input_integers(site, 3, "axes", &given) ||
        !qrt_find_axes(site->graph, given, x->shape.rank, axes))
        return NULL;
    int64_t count = given.items ? given.count : x->shape.rank;
    if (sizes.count != 2 * count)
        return REFUSE(site, "it needs %" PRId64 " pads for its input of shape %s, but has %" PRId64,
                      2 * count, qrt_shape_name(graph, &x->shape), sizes.count);
    for (int64_t i = 0; i < count; i++) {
        pads.before[axes[i]] = sizes.items[i];
        pads.after[axes[i]] = sizes.items[count + i];
    }
    return qrt_build_pad(graph, site->name, x, &pads);
}

const struct translator qrt_onnx_move_ops[] = {
    {"Slice", translate_slice, 1, 5, 0, "Stored axes and steps; known limits for a negative step."},
    {"Split", translate_split, 1, 2, 0, "Known sizes."},
    {"Concat", translate_concat, 1, VARIADIC, 0, 0},
    {"Expand", translate_repeat, 2, 2, EXPAND, "A known shape."},
    {"Tile", translate_repeat, 2, 2, TILE, "Known sizes."},
    {"Pad", translate_pad, 1, 4, 0, "Known sizes."},
    {0},
};
