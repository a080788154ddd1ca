/* The builders of tf_layers.h that pad, resize and move blocks. */
#include "importers/common/tf_layers.h"

#include <inttypes.h>

enum { MAX_BLOCK = 1 << 16, MAX_SIDE = 1 << 16 };

/* Pads. */

/* Reads [count][2] into the axes from `first` on. */
static bool read_pads(struct graph *graph, const struct value *paddings, int first, int count,
                      struct pads *pads) {
    struct dim_list list;
    if (!qrt_value_dim_list(graph, paddings, "paddings", 2 * (int64_t)count, &list))
        return false;
    for (int64_t i = 0; i < count; i++) {
        pads->before[first + i] = list.items[2 * i];
        pads->after[first + i] = list.items[2 * i + 1];
    }
    return true;
}

struct value *qrt_build_tf_pad(struct graph *graph, const char *name, struct value *x,
                               struct value *paddings, struct pads pads) {
    if (!x || !read_pads(graph, paddings, 0, x->shape.rank, &pads))
        return NULL;
    /* Said plainly, so that what is padded to a fixed size is seen to have it. */
    struct shape shape = x->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] =
            qrt_dim_add(graph->dims, qrt_dim_add(graph->dims, shape.dims[axis], pads.after[axis]),
                        pads.before[axis]);
    return qrt_build_reshape(graph, name, qrt_build_pad(graph, name, x, &pads), shape);
}

/* Blocks. Each is a view of six axes, in another order. */

static bool check_image(struct graph *graph, const struct value *x) {
    return x && (x->shape.rank == 4 || qrt_fail(graph->error, "'%s' should be an image, but is %s",
                                                x->name, qrt_shape_name(graph, &x->shape)));
}

static bool check_block(struct graph *graph, int64_t block) {
    return (block >= 1 && block <= MAX_BLOCK) ||
           qrt_fail(graph->error, "a block cannot have a size of %" PRId64, block);
}

struct value *qrt_build_tf_space_to_depth(struct graph *graph, const char *name, struct value *x,
                                          int64_t block) {
    if (!check_image(graph, x) || !check_block(graph, block))
        return NULL;
    struct dim_table *dims = graph->dims;
    const dim_id *size = x->shape.dims, side = qrt_dim(dims, block);
    dim_id rows = qrt_dim_divide(dims, size[1], side),
           columns = qrt_dim_divide(dims, size[2], side);
    dim_id depth = qrt_dim_multiply(dims, size[3], qrt_dim(dims, block * block));
    return qrt_build_rearrange(
        graph, name, x,
        &(struct rearrangement){{6, {size[0], rows, side, columns, side, size[3]}},
                                {{0, 1, 3, 2, 4, 5}},
                                {4, {size[0], rows, columns, depth}}});
}

struct value *qrt_build_tf_depth_to_space(struct graph *graph, const char *name, struct value *x,
                                          int64_t block) {
    if (!check_image(graph, x) || !check_block(graph, block))
        return NULL;
    struct dim_table *dims = graph->dims;
    const dim_id *size = x->shape.dims, side = qrt_dim(dims, block);
    dim_id depth = qrt_dim_divide(dims, size[3], qrt_dim(dims, block * block));
    struct shape image = {4,
                          {size[0], qrt_dim_multiply(dims, size[1], side),
                           qrt_dim_multiply(dims, size[2], side), depth}};
    return qrt_build_rearrange(
        graph, name, x,
        &(struct rearrangement){
            {6, {size[0], size[1], size[2], side, side, depth}}, {{0, 1, 3, 2, 4, 5}}, image});
}

struct batch_blocks {
    dim_id sides[2], area; /* With one axis, the second side is 1. */
    struct pads pads;
};

static bool read_blocks(struct graph *graph, const struct value *x, const struct value *blocks,
                        const struct value *paddings, struct batch_blocks *found) {
    struct integers sides;
    if (!x || !qrt_value_integers(graph, blocks, "block shape", &sides))
        return false;
    if (sides.count < 1 || sides.count > 2 || x->shape.rank != sides.count + 2)
        return qrt_fail(graph->error, "only blocks of 1-D and 2-D images are supported");
    *found = (struct batch_blocks){.sides = {DIM_ONE, DIM_ONE}};
    for (int64_t i = 0; i < sides.count; i++) {
        if (!check_block(graph, sides.items[i]))
            return false;
        found->sides[i] = qrt_dim(graph->dims, sides.items[i]);
    }
    found->area = qrt_dim_product(graph->dims, found->sides, 2);
    return read_pads(graph, paddings, 1, (int)sides.count, &found->pads);
}

struct value *qrt_build_tf_space_to_batch(struct graph *graph, const char *name, struct value *x,
                                          struct value *blocks, struct value *paddings) {
    struct batch_blocks block;
    if (!read_blocks(graph, x, blocks, paddings, &block) ||
        !(x = qrt_build_pad(graph, qrt_part_name(graph, name, "padded"), x, &block.pads)))
        return NULL;
    struct shape shape = x->shape;
    int last = shape.rank - 1;
    for (int axis = 1; axis < last; axis++)
        shape.dims[axis] = qrt_dim_divide(graph->dims, shape.dims[axis], block.sides[axis - 1]);
    struct shape split = {6,
                          {shape.dims[0], shape.dims[1], block.sides[0],
                           last == 3 ? shape.dims[2] : DIM_ONE, block.sides[1], shape.dims[last]}};
    shape.dims[0] = qrt_dim_multiply(graph->dims, shape.dims[0], block.area);
    return qrt_build_rearrange(graph, name, x,
                               &(struct rearrangement){split, {{2, 4, 0, 1, 3, 5}}, shape});
}

struct value *qrt_build_tf_batch_to_space(struct graph *graph, const char *name, struct value *x,
                                          struct value *blocks, struct value *crops) {
    struct dim_table *dims = graph->dims;
    struct batch_blocks block;
    if (!read_blocks(graph, x, blocks, crops, &block))
        return NULL;
    struct shape shape = x->shape;
    int last = shape.rank - 1;
    shape.dims[0] = qrt_dim_divide(dims, shape.dims[0], block.area);
    struct shape split = {6,
                          {block.sides[0], block.sides[1], shape.dims[0], shape.dims[1],
                           last == 3 ? shape.dims[2] : DIM_ONE, shape.dims[last]}};
    for (int axis = 1; axis < last; axis++) {
        shape.dims[axis] = qrt_dim_multiply(dims, shape.dims[axis], block.sides[axis - 1]);
        block.pads.before[axis] = qrt_dim_subtract(dims, DIM_ZERO, block.pads.before[axis]);
        block.pads.after[axis] = qrt_dim_subtract(dims, DIM_ZERO, block.pads.after[axis]);
    }
    x = qrt_build_rearrange(graph, name, x,
                            &(struct rearrangement){split, {{2, 3, 0, 4, 1, 5}}, shape});
    return x ? qrt_build_pad(graph, qrt_part_name(graph, name, "cropped"), x, &block.pads) : NULL;
}

/* Images. */

/* TensorFlow multiplies by input / output where the graph's op divides by the inverse. Where their
 * roundings pick different nearest pixels, this returns TensorFlow's along an axis; else NULL. */
static struct value *other_pixels(struct graph *graph, const char *name, struct resize_params mode,
                                  int64_t input, int64_t output) {
    if (input < 1 || output < 1 || output > MAX_SIDE)
        return NULL;
    bool corners = mode.coordinates == RESIZE_ALIGN_CORNERS, differ = false;
    int shared = corners && output > 1;
    float scale = (float)(input - shared) / (float)(output - shared);
    float offset = mode.coordinates == RESIZE_TF_HALF_PIXEL_FOR_NEAREST ? 0.5F : 0;
    struct array pixels = qrt_array_create(graph->region, QRT_I64, (qrt_shape){1, {output}});
    for (int64_t i = 0; i < output; i++) {
        float place = ((float)i + offset) * scale;
        int64_t pixel = min_i64((int64_t)(corners ? roundf(place) : floorf(place)), input - 1);
        float source = resize_source(mode.coordinates, i, input, output, 0);
        differ |= pixel != resize_nearest(mode.rounding, source, input);
        ((int64_t *)pixels.data)[i] = pixel;
    }
    return differ ? qrt_graph_constant(graph, name, pixels) : NULL;
}

struct value *qrt_build_tf_resize(struct graph *graph, const char *name, struct value *image,
                                  struct value *size, struct tf_resize resize) {
    struct dim_list sizes;
    if (!check_image(graph, image) || !qrt_value_dim_list(graph, size, "size", 2, &sizes))
        return NULL;
    if (resize.align_corners && resize.half_pixel_centers)
        return REFUSE_BUILD(graph, "it asks for both align_corners and half_pixel_centers");
    bool nearest = resize.function == RESIZE_NEAREST;
    struct resize_attributes attributes = {
        .mode = {.function = resize.function,
                 .coordinates = resize.align_corners         ? RESIZE_ALIGN_CORNERS
                                : !resize.half_pixel_centers ? RESIZE_ASYMMETRIC
                                : nearest                    ? RESIZE_TF_HALF_PIXEL_FOR_NEAREST
                                                             : RESIZE_HALF_PIXEL,
                 .rounding = resize.align_corners ? RESIZE_HALF_UP : RESIZE_FLOOR},
        .size = {sizes.items[0], sizes.items[1]},
    };
    for (int axis = 0; image && nearest && axis < 2; axis++) {
        struct value *pixels =
            other_pixels(graph, name, attributes.mode, qrt_value_dim(graph, image, 1 + axis),
                         qrt_dim_value(graph->dims, sizes.items[axis]));
        image = pixels ? qrt_build_gather(graph, name, image, pixels, 1 + axis) : image;
    }
    return qrt_build(graph, &qrt_op_resize, name, &attributes, INPUTS(image));
}

/* The layer is the gradient of a convolution of `shape`, and loses what that one would pad. */
bool qrt_find_tf_crops(struct graph *graph, struct transposed_conv *layer, struct shape shape,
                       bool same) {
    struct dim_table *dims = graph->dims;
    if (!check_image(graph, layer->image))
        return false;
    for (int axis = 0; axis < 2; axis++) {
        int64_t stride = layer->window.stride[axis];
        int64_t overhang = qrt_window_reach(&layer->window, axis) - stride;
        dim_id spread =
            qrt_dim_multiply(dims, layer->image->shape.dims[1 + axis], qrt_dim(dims, stride));
        struct dim_range extra =
            qrt_dim_bounds(dims, qrt_dim_subtract(dims, shape.dims[1 + axis], spread));
        int64_t least = same ? 1 - stride : overhang;
        if (shape.rank != 4 || extra.min != extra.max || extra.min < least ||
            extra.min >= least + stride)
            return qrt_fail(graph->error, "it cannot make an output of %s from an input of %s",
                            qrt_shape_name(graph, &shape),
                            qrt_shape_name(graph, &layer->image->shape));
        layer->crop_before[axis] = max_i64(overhang - extra.min, 0) / 2;
        layer->crop_after[axis] = overhang - extra.min - layer->crop_before[axis];
    }
    dim_id outputs = layer->weights->shape.dims[0];
    return qrt_dims_may_match(dims, shape.dims[3], outputs) ||
           qrt_fail(graph->error,
                    "its output has %s channels and its filter %s; groups are not supported",
                    qrt_dim_text(dims, shape.dims[3]), qrt_dim_text(dims, outputs));
}
