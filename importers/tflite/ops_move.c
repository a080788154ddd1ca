/* Ops that move elements, or make them from shapes. */
#include "importers/tflite/translate.h"

static struct integers list_option(const struct tflite_site *site) {
    struct flat_integers list = qrt_flat_integers(site->op->options, 0, sizeof(int32_t));
    return (struct integers){list.count, list.count ? list.items : NULL};
}

/* Older files give the shape as an option. */
static struct value *translate_reshape(struct tflite_site *site) {
    struct graph *graph = site->graph;
    struct value *sizes = site->inputs[1];
    if (!sizes || sizes->shape.rank != 1) {
        struct integers list = list_option(site);
        bool scalar = list.count == 0 || (list.count == 1 && list.items[0] == 0);
        struct array array = {QRT_I64,
                              {1, {scalar ? 0 : list.count}},
                              scalar ? NEW(graph->region, int64_t, 1) : (void *)list.items};
        sizes = qrt_graph_constant(graph, part_name(site, "shape"), array);
    }
    struct shape shape;
    return qrt_value_shape(graph, sizes, "shape", &shape)
               ? qrt_build_open_reshape(graph, site->name, site->inputs[0], shape, false)
               : NULL;
}

static struct value *translate_squeeze(struct tflite_site *site) {
    return qrt_build_squeeze(site->graph, site->name, site->inputs[0], list_option(site));
}

static struct value *translate_expand_dims(struct tflite_site *site) {
    int64_t axis;
    return qrt_tflite_input_integer(site, 1, "axis", &axis)
               ? qrt_build_add_axis(site->graph, site->name, site->inputs[0], axis)
               : NULL;
}

static struct value *translate_transpose(struct tflite_site *site) {
    struct integers axes;
    return qrt_value_integers(site->graph, site->inputs[1], "order", &axes)
               ? qrt_build_permute(site->graph, site->name, site->inputs[0], axes)
               : NULL;
}

static struct value *translate_concatenation(struct tflite_site *site) {
    int axis;
    if (!qrt_find_axis(site->graph, integer_option(site, 0), site->inputs[0]->shape.rank, &axis))
        return NULL;
    return qrt_tflite_activate(
        site, qrt_build_concat(site->graph, site->name, axis, site->inputs, site->input_count), 1);
}

static struct value *translate_pack(struct tflite_site *site) {
    int axis;
    return qrt_find_axis(site->graph, integer_option(site, 1), site->inputs[0]->shape.rank + 1,
                         &axis)
               ? qrt_build_stack(site->graph, site->name, axis, site->inputs, site->input_count)
               : NULL;
}

static struct value *translate_unpack(struct tflite_site *site) {
    struct value *x = site->inputs[0];
    int axis;
    return qrt_find_axis(site->graph, integer_option(site, 1), x->shape.rank, &axis)
               ? qrt_build_unstack(site->graph, site->name, x, axis, site->outputs,
                                   site->op->outputs.count)
               : NULL;
}

/* SPLIT takes (axis, x), and SPLIT_V (x, sizes, axis). */
static struct value *translate_split(struct tflite_site *site) {
    bool sized = site->input_count == 3;
    struct value *x = site->inputs[!sized];
    struct dim_list sizes = {.count = site->op->outputs.count};
    int axis;
    if (!qrt_tflite_input_axis(site, sized ? 2 : 0, x->shape.rank, &axis) ||
        (sized && !qrt_value_dims(site->graph, site->inputs[1], "sizes", &sizes)))
        return NULL;
    if (sizes.count != site->op->outputs.count)
        return TFLITE_REFUSE(site, "it needs a size for each of its outputs");
    return qrt_build_split(site->graph, site->name, x, axis, sizes, site->outputs);
}

static struct value *translate_slice(struct tflite_site *site) {
    return qrt_build_tf_slice(site->graph, site->name, site->inputs[0], site->inputs[1],
                              site->inputs[2]);
}

static struct value *translate_strided_slice(struct tflite_site *site) {
    enum { BEGIN_MASK, END_MASK, ELLIPSIS_MASK, NEW_AXIS_MASK, SHRINK_MASK, END_IS_OFFSET };
    struct value *const *inputs = site->inputs;
    struct tf_strided_slice slice = {
        .x = inputs[0],
        .begin = inputs[1],
        .end = inputs[2],
        .strides = inputs[3],
        .begin_mask = integer_option(site, BEGIN_MASK),
        .end_mask = integer_option(site, END_MASK),
        .ellipsis_mask = integer_option(site, ELLIPSIS_MASK),
        .new_axis_mask = integer_option(site, NEW_AXIS_MASK),
        .shrink_mask = integer_option(site, SHRINK_MASK),
    };
    if (byte_option(site, END_IS_OFFSET))
        slice.end =
            qrt_build_compute(site->graph, part_name(site, "end"), COMPUTE_ADD, inputs + 1, 2);
    return slice.end ? qrt_build_tf_strided_slice(site->graph, site->name, &slice) : NULL;
}

static struct value *translate_reverse(struct tflite_site *site) {
    return qrt_build_tf_reverse(site->graph, site->name, site->inputs[0], site->inputs[1]);
}

static struct value *translate_pad(struct tflite_site *site) {
    return qrt_build_tf_pad(site->graph, site->name, site->inputs[0], site->inputs[1],
                            (struct pads){PAD_CONSTANT, .value = site->inputs[2]});
}

static struct value *translate_mirror_pad(struct tflite_site *site) {
    return qrt_build_tf_pad(
        site->graph, site->name, site->inputs[0], site->inputs[1],
        (struct pads){.mode = byte_option(site, 0) ? PAD_SYMMETRIC : PAD_REFLECT});
}

static struct value *translate_tile(struct tflite_site *site) {
    struct shape repeats;
    return qrt_value_shape(site->graph, site->inputs[1], "multiples", &repeats)
               ? qrt_build_tile(site->graph, site->name, site->inputs[0], repeats)
               : NULL;
}

/* The variant says which input is the shape. */
static struct value *translate_broadcast(struct tflite_site *site) {
    struct shape shape;
    return qrt_value_shape(site->graph, site->inputs[site->variant], "shape", &shape)
               ? qrt_build_expand(site->graph, site->name, site->inputs[!site->variant], shape)
               : NULL;
}

static struct value *translate_zeros_like(struct tflite_site *site) {
    const struct value *x = site->inputs[0];
    return qrt_build_filled(site->graph, site->name, x->type, 0, x->shape);
}

static struct value *translate_depth(struct tflite_site *site) {
    return (site->variant ? qrt_build_tf_space_to_depth : qrt_build_tf_depth_to_space)(
        site->graph, site->name, site->inputs[0], integer_option(site, 0));
}

static struct value *translate_batch(struct tflite_site *site) {
    return (site->variant ? qrt_build_tf_space_to_batch : qrt_build_tf_batch_to_space)(
        site->graph, site->name, site->inputs[0], site->inputs[1], site->inputs[2]);
}

static struct value *translate_shape(struct tflite_site *site) {
    const struct shape *shape = &site->inputs[0]->shape;
    return qrt_tflite_as_output_type(
        site, qrt_build_sizes(site->graph, site->name, QRT_I64, shape->dims, shape->rank));
}

static struct value *translate_rank(struct tflite_site *site) {
    return qrt_build_number(site->graph, site->name, QRT_I32, site->inputs[0]->shape.rank);
}

static struct value *translate_range(struct tflite_site *site) {
    return qrt_build_range(site->graph, site->name, site->inputs[0], site->inputs[1],
                           site->inputs[2]);
}

const struct tflite_translator qrt_tflite_move_ops[] = {
    {"RESHAPE", translate_reshape, 1, 2, 0},
    {"SQUEEZE", translate_squeeze, 1, 1, 0},
    {"EXPAND_DIMS", translate_expand_dims, 2, 2, 0},
    {"TRANSPOSE", translate_transpose, 2, 2, 0},
    {"CONCATENATION", translate_concatenation, 1, ANY_COUNT, 0},
    {"PACK", translate_pack, 1, ANY_COUNT, 0},
    {"UNPACK", translate_unpack, 1, 1, 0},
    {"SPLIT", translate_split, 2, 2, 0},
    {"SPLIT_V", translate_split, 3, 3, 0},
    {"SLICE", translate_slice, 3, 3, 0},
    {"STRIDED_SLICE", translate_strided_slice, 4, 4, 0},
    {"REVERSE_V2", translate_reverse, 2, 2, 0},
    {"PAD", translate_pad, 2, 3, 0},
    {"PADV2", translate_pad, 2, 3, 0},
    {"MIRROR_PAD", translate_mirror_pad, 2, 2, 0},
    {"TILE", translate_tile, 2, 2, 0},
    {"FILL", translate_broadcast, 2, 2, 0},
    {"BROADCAST_TO", translate_broadcast, 2, 2, 1},
    {"ZEROS_LIKE", translate_zeros_like, 1, 1, 0},
    {"SPACE_TO_DEPTH", translate_depth, 1, 1, true},
    {"DEPTH_TO_SPACE", translate_depth, 1, 1, false},
    {"SPACE_TO_BATCH_ND", translate_batch, 3, 3, true},
    {"BATCH_TO_SPACE_ND", translate_batch, 3, 3, false},
    {"SHAPE", translate_shape, 1, 1, 0},
    {"RANK", translate_rank, 1, 1, 0},
    {"RANGE", translate_range, 3, 3, 0},
    {0},
};
