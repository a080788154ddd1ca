/* Layers that move elements. */
#include "importers/common/channels_first.h"
#include "importers/common/tf_layers.h"
#include "importers/openvino/translate.h"

#include <inttypes.h>

static struct value *translate_reshape(struct site *site) {
    struct shape shape;
    bool zero_copies = qrt_ir_flag(site, "special_zero", false);
    return qrt_value_shape(site->graph, site->inputs[1], "shape", &shape)
               ? qrt_build_open_reshape(site->graph, site->name, site->inputs[0], shape,
                                        zero_copies)
               : NULL;
}

/* An axis that is not of size 1 stays. */
static struct value *translate_squeeze(struct site *site) {
    struct value *x = site->inputs[0];
    bool listed[QRT_MAX_RANK] = {false}, all = true;
    qrt_ir_text(site, "allow_axis_skip");
    if (!qrt_ir_input_axes(site, 1, listed))
        return NULL;
    int64_t axes[QRT_MAX_RANK], count = 0;
    for (int axis = 0; axis < x->shape.rank; axis++) {
        all = all && !listed[axis];
        if (listed[axis] && qrt_value_dim(site->graph, x, axis) <= 1)
            axes[count++] = axis;
    }
    struct integers list = {count, all ? NULL : axes};
    return all || count ? qrt_build_squeeze(site->graph, site->name, x, list) : x;
}

static struct value *translate_unsqueeze(struct site *site) {
    struct integers axes;
    return qrt_ir_input_integers(site, 1, "axes", &axes)
               ? qrt_build_unsqueeze(site->graph, site->name, site->inputs[0], axes)
               : NULL;
}

static struct value *translate_transpose(struct site *site) {
    struct integers given;
    if (!qrt_ir_input_integers(site, 1, "order", &given))
        return NULL;
    return qrt_build_permute(site->graph, site->name, site->inputs[0],
                             given.count ? given : (struct integers){0});
}

static struct value *translate_concat(struct site *site) {
    int axis;
    return qrt_find_axis(site->graph, qrt_ir_integer(site, "axis", 0), site->inputs[0]->shape.rank,
                         &axis)
               ? qrt_build_concat(site->graph, site->name, axis, site->inputs,
                                  site->layer->input_count)
               : NULL;
}

static struct value *translate_split(struct site *site) {
    struct dim_list sizes = {.count = qrt_ir_integer(site, "num_splits", 0)};
    int axis;
    if (!qrt_ir_input_axis(site, 1, site->inputs[0]->shape.rank, &axis) ||
        (site->layer->input_count == 3 &&
         !qrt_value_dims(site->graph, site->inputs[2], "lengths", &sizes)))
        return NULL;
    if (sizes.count != site->layer->output_count)
        return REFUSE(site, "it makes %" PRId64 " parts for %d outputs", sizes.count,
                      site->layer->output_count);
    return qrt_build_split(site->graph, site->name, site->inputs[0], axis, sizes, site->outputs);
}

static struct value *translate_slice(struct site *site) {
    struct graph *graph = site->graph;
    struct dim_list starts, ends;
    struct integers steps, listed;
    int axes[QRT_MAX_RANK], rank = site->inputs[0]->shape.rank;
    if (!qrt_value_dims(graph, site->inputs[1], "starts", &starts) ||
        !qrt_value_dims(graph, site->inputs[2], "ends", &ends) ||
        !qrt_ir_input_integers(site, 3, "steps", &steps) ||
        !qrt_ir_input_integers(site, 4, "axes", &listed) ||
        !qrt_find_axes(graph, listed, rank, axes))
        return NULL;
    if (starts.count > rank || ends.count != starts.count || steps.count != starts.count ||
        (listed.items && listed.count != starts.count))
        return REFUSE(site, "its starts, ends, steps and axes do not match");
    struct slice_range ranges[QRT_MAX_RANK] = {{0}};
    for (int64_t i = 0; i < starts.count; i++) {
        if (steps.items[i] == 0)
            return REFUSE(site, "one of its steps is 0");
        ranges[axes[i]] = (struct slice_range){starts.items[i], ends.items[i], steps.items[i]};
    }
    return qrt_build_strided_slice(graph, site->name, site->inputs[0], ranges);
}

static int64_t read_mask(struct site *site, const char *name) {
    struct integers bits = qrt_ir_integers(site, name);
    int64_t mask = 0;
    for (int64_t i = 0; i < min_i64(bits.count, 32); i++)
        mask |= (int64_t)(bits.items[i] != 0) << i;
    return mask;
}

static struct value *translate_strided_slice(struct site *site) {
    struct value **in = site->inputs;
    struct value *ones = qrt_build_filled(site->graph, site->name, QRT_I64, 1, in[1]->shape);
    struct tf_strided_slice slice = {in[0],
                                     in[1],
                                     in[2],
                                     in[3] ? in[3] : ones,
                                     read_mask(site, "begin_mask"),
                                     read_mask(site, "end_mask"),
                                     read_mask(site, "ellipsis_mask"),
                                     read_mask(site, "new_axis_mask"),
                                     read_mask(site, "shrink_axis_mask")};
    return ones ? qrt_build_tf_strided_slice(site->graph, site->name, &slice) : NULL;
}

static struct value *translate_tile(struct site *site) {
    struct shape given, repeats = {.rank = site->inputs[0]->shape.rank};
    if (!qrt_value_shape(site->graph, site->inputs[1], "repeats", &given))
        return NULL;
    repeats.rank = (int)max_i64(repeats.rank, given.rank);
    for (int axis = 0, from = given.rank - repeats.rank; axis < repeats.rank; axis++, from++)
        repeats.dims[axis] = from < 0 ? DIM_ONE : given.dims[from];
    struct value *x = qrt_build_rank(site->graph, site->inputs[0], repeats.rank);
    return qrt_build_tile(site->graph, site->name, x, repeats);
}

static struct value *translate_broadcast(struct site *site) {
    struct value *x = site->inputs[0];
    struct shape shape, placed;
    if (!qrt_value_shape(site->graph, site->inputs[1], "shape", &shape))
        return NULL;
    if (qrt_ir_choice(site, "mode", CHOICES("numpy", "bidirectional", "explicit")) < 2)
        return qrt_build_expand(site->graph, site->name, x, shape);
    struct integers listed;
    int axes[QRT_MAX_RANK];
    if (!qrt_ir_input_integers(site, 2, "axes", &listed) ||
        !qrt_find_axes(site->graph, listed, shape.rank, axes))
        return NULL;
    if (listed.count != x->shape.rank)
        return REFUSE(site, "it maps %" PRId64 " axes of %d", listed.count, x->shape.rank);
    for (placed.rank = 0; placed.rank < shape.rank; placed.rank++)
        placed.dims[placed.rank] = DIM_ONE;
    for (int axis = 0; axis < x->shape.rank; axis++)
        placed.dims[axes[axis]] = x->shape.dims[axis];
    return qrt_build_expand(site->graph, site->name,
                            qrt_build_reshape(site->graph, site->name, x, placed), shape);
}

/* A list with an entry for each axis of input 0. */
static bool read_per_axis(struct site *site, int input, const char *role,
                          dim_id items[QRT_MAX_RANK]) {
    struct dim_list list;
    if (!qrt_value_dim_list(site->graph, site->inputs[input], role, site->inputs[0]->shape.rank,
                            &list))
        return false;
    for (int64_t axis = 0; axis < list.count; axis++)
        items[axis] = list.items[axis];
    return true;
}

static struct value *translate_pad(struct site *site) {
    static const enum pad_mode modes[] = {PAD_CONSTANT, PAD_EDGE, PAD_REFLECT, PAD_SYMMETRIC};
    struct pads pads = {.mode = modes[qrt_ir_choice(
                            site, "pad_mode", CHOICES("constant", "edge", "reflect", "symmetric"))],
                        .value = site->inputs[3]};
    return read_per_axis(site, 1, "pads", pads.before) && read_per_axis(site, 2, "pads", pads.after)
               ? qrt_build_pad(site->graph, site->name, site->inputs[0], &pads)
               : NULL;
}

static struct value *translate_roll(struct site *site) {
    return qrt_build_roll(site->graph, site->name, site->inputs[0], site->inputs[1],
                          site->inputs[2]);
}

static struct value *translate_shuffle(struct site *site) {
    struct dim_table *dims = site->graph->dims;
    struct value *x = site->inputs[0];
    int64_t count = qrt_ir_integer(site, "group", 1);
    int axis;
    if (!qrt_find_axis(site->graph, qrt_ir_integer(site, "axis", 1), x->shape.rank, &axis) ||
        !qrt_check_rank(site->graph, x->shape.rank + 1))
        return NULL;
    qrt_ir_require(site, "group", count > 0);
    dim_id groups = qrt_dim(dims, max_i64(count, 1));
    struct rearrangement shuffle = {.split.rank = x->shape.rank + 1, .joined = x->shape};
    for (int i = 0; i < shuffle.split.rank; i++) {
        shuffle.split.dims[i] = x->shape.dims[i - (i > axis)];
        shuffle.order.axes[i] = i == axis ? i + 1 : i == axis + 1 ? axis : i;
    }
    shuffle.split.dims[axis] = groups;
    shuffle.split.dims[axis + 1] = qrt_dim_divide(dims, x->shape.dims[axis], groups);
    return qrt_build_rearrange(site->graph, site->name, x, &shuffle);
}

static struct value *translate_blocks(struct site *site) {
    struct blocks blocks = {(enum block_move)site->variant, qrt_ir_integer(site, "block_size", 1),
                            qrt_ir_choice(site, "mode", CHOICES("blocks_first", "depth_first"))};
    return qrt_build_blocks(site->graph, site->name, site->inputs[0], blocks);
}

/* TensorFlow's op, on the two axes that the blocks cut. */
static struct value *translate_batch_blocks(struct site *site) {
    struct graph *graph = site->graph;
    dim_id blocks[QRT_MAX_RANK] = {0}, before[QRT_MAX_RANK] = {0}, after[QRT_MAX_RANK] = {0};
    int rank = site->inputs[0]->shape.rank;
    if (!read_per_axis(site, 1, "blocks", blocks) || !read_per_axis(site, 2, "edges", before) ||
        !read_per_axis(site, 3, "edges", after))
        return NULL;
    struct permutation order = {{0}};
    dim_id sizes[QRT_MAX_RANK], edges[2 * QRT_MAX_RANK];
    int cut = 0, whole = rank;
    for (int axis = 1; axis < rank; axis++) {
        if (blocks[axis] == DIM_ONE && before[axis] == DIM_ZERO && after[axis] == DIM_ZERO) {
            order.axes[--whole] = axis;
            continue;
        }
        sizes[cut] = blocks[axis];
        edges[2 * cut] = before[axis];
        edges[2 * cut + 1] = after[axis];
        order.axes[++cut] = axis;
    }
    if (cut == 0)
        return site->inputs[0];
    struct shape pairs = {2, {qrt_dim(graph->dims, cut), qrt_dim(graph->dims, 2)}};
    struct value *x = qrt_build_transpose(graph, site->name, site->inputs[0], order);
    struct value *listed = qrt_build_sizes(graph, site->name, QRT_I64, edges, 2 * cut);
    x = x ? (site->variant == TO_SPACE ? qrt_build_tf_batch_to_space : qrt_build_tf_space_to_batch)(
                graph, site->name, x, qrt_build_sizes(graph, site->name, QRT_I64, sizes, cut),
                qrt_build_reshape(graph, site->name, listed, pairs))
          : NULL;
    return qrt_build_transpose(graph, site->name, x, qrt_invert_order(&order, rank));
}

const struct translator qrt_ir_move_ops[] = {
    {"Reshape", translate_reshape, 2, 2, 0},
    {"Squeeze", translate_squeeze, 1, 2, 0},
    {"Unsqueeze", translate_unsqueeze, 2, 2, 0},
    {"Transpose", translate_transpose, 2, 2, 0},
    {"Concat", translate_concat, 1, VARIADIC, 0},
    {"Split", translate_split, 2, 2, 0},
    {"VariadicSplit", translate_split, 3, 3, 0},
    {"Slice", translate_slice, 4, 5, 0},
    {"StridedSlice", translate_strided_slice, 3, 4, 0},
    {"Tile", translate_tile, 2, 2, 0},
    {"Broadcast", translate_broadcast, 2, 3, 0},
    {"Pad", translate_pad, 3, 4, 0},
    {"Roll", translate_roll, 3, 3, 0},
    {"ShuffleChannels", translate_shuffle, 1, 1, 0},
    {"DepthToSpace", translate_blocks, 1, 1, TO_SPACE},
    {"SpaceToDepth", translate_blocks, 1, 1, TO_DEPTH},
    {"BatchToSpace", translate_batch_blocks, 4, 4, TO_SPACE},
    {"SpaceToBatch", translate_batch_blocks, 4, 4, TO_DEPTH},
    {0},
};
