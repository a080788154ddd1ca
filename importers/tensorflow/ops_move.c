/* Ops that keep every element, or repeat some. */
#include "importers/tensorflow/translate.h"

static struct value *translate_reshape(struct tf_site *site) {
    struct shape shape;
    return qrt_value_shape(site->graph, site->inputs[1], "shape", &shape)
               ? qrt_build_open_reshape(site->graph, site->name, site->inputs[0], shape, false)
               : NULL;
}

static struct value *translate_squeeze(struct tf_site *site) {
    return qrt_build_squeeze(site->graph, site->name, site->inputs[0],
                             qrt_tf_integers(site, "squeeze_dims"));
}

static struct value *translate_expand_dims(struct tf_site *site) {
    struct integers axis;
    return qrt_value_integers(site->graph, site->inputs[1], "axis", &axis)
               ? qrt_build_unsqueeze(site->graph, site->name, site->inputs[0], axis)
               : NULL;
}

static struct value *translate_transpose(struct tf_site *site) {
    struct integers given;
    return qrt_value_integers(site->graph, site->inputs[1], "permutation", &given)
               ? qrt_build_permute(site->graph, site->name, site->inputs[0], given)
               : NULL;
}

/* The variant says that the axis comes first, not last. */
static struct value *translate_concat(struct tf_site *site) {
    struct value **parts = site->inputs + site->variant;
    int count = site->input_count - 1, axis;
    return qrt_tf_input_axis(site, site->variant ? 0 : count, parts[0]->shape.rank, &axis)
               ? qrt_build_concat(site->graph, site->name, axis, parts, count)
               : NULL;
}

static struct value *translate_pack(struct tf_site *site) {
    int axis;
    return qrt_find_axis(site->graph, qrt_tf_integer(site, "axis", 0),
                         site->inputs[0]->shape.rank + 1, &axis)
               ? qrt_build_stack(site->graph, site->name, axis, site->inputs, site->input_count)
               : NULL;
}

static struct value *translate_unpack(struct tf_site *site) {
    struct value *x = site->inputs[0],
                 **parts = qrt_tf_outputs(site, qrt_tf_integer(site, "num", 0));
    int axis;
    if (!parts ||
        !qrt_find_axis(site->graph, qrt_tf_integer(site, "axis", 0), x->shape.rank, &axis))
        return NULL;
    return qrt_build_unstack(site->graph, site->name, x, axis, parts, site->output_count);
}

/* Split takes (axis, x), and SplitV, the variant, (x, sizes, axis). */
static struct value *translate_split(struct tf_site *site) {
    struct value *x = site->inputs[!site->variant];
    struct dim_list sizes = {qrt_tf_integer(site, "num_split", 0), NULL};
    int axis;
    if (!qrt_tf_input_axis(site, site->variant ? 2 : 0, x->shape.rank, &axis) ||
        (site->variant && !qrt_value_dims(site->graph, site->inputs[1], "sizes", &sizes)) ||
        !qrt_tf_outputs(site, sizes.count))
        return NULL;
    return qrt_build_split(site->graph, site->name, x, axis, sizes, site->outputs);
}

static struct value *translate_tile(struct tf_site *site) {
    struct shape repeats;
    return qrt_value_shape(site->graph, qrt_tf_measured(site, site->inputs[1]), "multiples",
                           &repeats)
               ? qrt_build_tile(site->graph, site->name, site->inputs[0], repeats)
               : NULL;
}

/* The variant says that it mirrors. */
static struct value *translate_pad(struct tf_site *site) {
    struct pads pads = {.value = site->input_count > 2 ? site->inputs[2] : NULL};
    if (site->variant)
        pads.mode = qrt_tf_choice(site, "mode", "REFLECT SYMMETRIC") ? PAD_SYMMETRIC : PAD_REFLECT;
    return qrt_build_tf_pad(site->graph, site->name, site->inputs[0], site->inputs[1], pads);
}

static struct value *translate_reverse(struct tf_site *site) {
    return qrt_build_tf_reverse(site->graph, site->name, site->inputs[0], site->inputs[1]);
}

static struct value *translate_roll(struct tf_site *site) {
    return qrt_build_roll(site->graph, site->name, site->inputs[0], site->inputs[1],
                          site->inputs[2]);
}

const struct tf_translator qrt_tf_move_ops[] = {
    {"Reshape", translate_reshape, 2, 0},
    {"Squeeze", translate_squeeze, 1, 0},
    {"ExpandDims", translate_expand_dims, 2, 0},
    {"Transpose", translate_transpose, 2, 0},
    {"ConcatV2", translate_concat, 2, false},
    {"Concat", translate_concat, 2, true},
    {"Pack", translate_pack, 1, 0},
    {"Unpack", translate_unpack, 1, 0},
    {"Split", translate_split, 2, false},
    {"SplitV", translate_split, 3, true},
    {"Tile", translate_tile, 2, 0},
    {"Pad PadV2", translate_pad, 2, false},
    {"MirrorPad", translate_pad, 2, true},
    {"ReverseV2", translate_reverse, 2, 0},
    {"Roll", translate_roll, 3, 0},
    {0},
};
