/* The layers that reshape, pad, crop and resize. A variant is a number of spatial axes. */
#include "importers/common/tf_layers.h"
#include "importers/keras/site.h"

#include <inttypes.h>

/* After the batch, whose size the settings leave out. */
static struct value *reshape_samples(const struct site *site, struct value *x,
                                     struct integers sizes) {
    struct shape shape = {(int)sizes.count + 1, {x->shape.dims[0]}};
    if (sizes.count >= QRT_MAX_RANK || x->shape.rank == 0)
        return REFUSE(site, "it needs a batch axis, and at most %d axes in all", QRT_MAX_RANK);
    for (int64_t i = 0; i < sizes.count; i++)
        shape.dims[1 + i] = qrt_dim(site->graph->dims, sizes.items[i]);
    return qrt_build_open_reshape(site->graph, site->name, x, shape, false);
}

static struct value *translate_reshape(struct site *site) {
    return reshape_samples(site, site->x, qrt_keras_integers(site, "target_shape"));
}

/* It gives the order of channels last, whatever its input's. */
static struct value *translate_flatten(struct site *site) {
    struct value *x = site->x;
    int rank = x->shape.rank;
    if (qrt_keras_channels_first(site) && rank > 2) {
        struct permutation order = {{0}};
        for (int axis = 1; axis < rank; axis++)
            order.axes[axis] = axis + 1 < rank ? axis + 1 : 1;
        x = qrt_build_transpose(site->graph, qrt_keras_part(site, "image"), x, order);
    }
    return x ? reshape_samples(site, x, (struct integers){1, &(int64_t){-1}}) : NULL;
}

static struct value *translate_permute(struct site *site) {
    struct integers axes = qrt_keras_integers(site, "dims");
    struct permutation order = {{0}};
    if (!qrt_keras_expect_rank(site, site->x, (int)axes.count + 1))
        return NULL;
    for (int64_t i = 0; i < axes.count; i++)
        order.axes[1 + i] = (int)axes.items[i];
    return qrt_build_transpose(site->graph, site->name, site->x, order);
}

static struct value *translate_repeat(struct site *site) {
    struct shape shape = {
        3, {DIM_ONE, qrt_dim(site->graph->dims, qrt_keras_integer(site, "n", 1)), DIM_ONE}};
    return qrt_keras_expect_rank(site, site->x, 2)
               ? qrt_build_expand(site->graph, site->name, qrt_keras_unsqueeze(site, site->x, 1),
                                  shape)
               : NULL;
}

/* The setting has an amount before and after each spatial axis. */
static struct value *move_edges(struct site *site, const char *key, int64_t sign) {
    struct integers amounts = qrt_keras_integers(site, key);
    struct pads pads = {.mode = PAD_CONSTANT};
    if (amounts.count != 2 * site->variant)
        return REFUSE(site, "its %s should be %d numbers, but is %" PRId64, key, 2 * site->variant,
                      amounts.count);
    for (int i = 0, axis = 3 - site->variant; axis < 3; axis++) {
        pads.before[axis] = qrt_dim(site->graph->dims, sign * amounts.items[i++]);
        pads.after[axis] = qrt_dim(site->graph->dims, sign * amounts.items[i++]);
    }
    return qrt_keras_from_image(
        site, qrt_build_pad(site->graph, site->name, qrt_keras_to_image(site, site->x), &pads));
}

static struct value *translate_padding(struct site *site) {
    return move_edges(site, "padding", 1);
}

static struct value *translate_cropping(struct site *site) {
    return move_edges(site, "cropping", -1);
}

/* TensorFlow's, with half-pixel centres and no antialiasing. */
static struct value *resize(struct site *site, struct value *image, const dim_id sizes[2]) {
    bool linear = qrt_keras_choice(site, "interpolation", CHOICES("nearest", "bilinear"));
    struct tf_resize mode = {linear ? RESIZE_LINEAR : RESIZE_NEAREST, .half_pixel_centers = true};
    struct value *size =
        qrt_build_sizes(site->graph, qrt_keras_part(site, "size"), QRT_I64, sizes, 2);
    return qrt_keras_from_image(site,
                                qrt_build_tf_resize(site->graph, site->name, image, size, mode));
}

static struct value *translate_upsampling(struct site *site) {
    struct dim_table *dims = site->graph->dims;
    struct value *image = qrt_keras_to_image(site, site->x);
    dim_id sizes[2] = {0};
    int64_t factors[2];
    qrt_keras_pair(site, "size", 1, factors);
    for (int axis = 0; image && axis < 2; axis++)
        sizes[axis] =
            qrt_dim_multiply(dims, image->shape.dims[1 + axis], qrt_dim(dims, factors[axis]));
    return resize(site, image, sizes);
}

static dim_id read_size(struct site *site, int axis) {
    return qrt_dim(site->graph->dims, qrt_keras_integer(site, axis ? "width" : "height", -1));
}

static struct value *translate_resizing(struct site *site) {
    qrt_keras_setting(site, "fill_mode"); /* These serve pad_to_aspect_ratio alone. */
    qrt_keras_setting(site, "fill_value");
    return resize(site, qrt_keras_to_image(site, site->x),
                  (dim_id[]){read_size(site, 0), read_size(site, 1)});
}

static struct value *translate_center_crop(struct site *site) {
    struct dim_table *dims = site->graph->dims;
    struct value *image = qrt_keras_to_image(site, site->x);
    if (!image)
        return NULL;
    struct slice_attributes slice = qrt_whole_slice(&image->shape);
    for (int axis = 1; axis <= 2; axis++) {
        slice.size[axis] = read_size(site, axis - 1);
        dim_id margin = qrt_dim_subtract(dims, image->shape.dims[axis], slice.size[axis]);
        if (qrt_dim_bounds(dims, margin).min < 0)
            return REFUSE(site,
                          "its input, %s, can be smaller than its crop; give a larger --shape",
                          qrt_shape_name(site->graph, &site->x->shape));
        slice.start[axis] = qrt_dim_divide(dims, margin, qrt_dim(dims, 2));
    }
    return qrt_keras_from_image(
        site, qrt_build(site->graph, &qrt_op_slice, site->name, &slice, INPUTS(image)));
}

const struct layer_kind qrt_keras_shape_layers[] = {
    {"CenterCrop", translate_center_crop, .variant = 2},
    {"Cropping1D", translate_cropping, .variant = 1},
    {"Cropping2D", translate_cropping, .variant = 2},
    {"Flatten", translate_flatten, .flags = ANY_TYPE},
    {"Permute", translate_permute, .flags = ANY_TYPE},
    {"RepeatVector", translate_repeat, .flags = ANY_TYPE},
    {"Reshape", translate_reshape, .flags = ANY_TYPE},
    {"Resizing", translate_resizing, .variant = 2},
    {"UpSampling1D", translate_upsampling, .variant = 1},
    {"UpSampling2D", translate_upsampling, .variant = 2},
    {"ZeroPadding1D", translate_padding, .variant = 1},
    {"ZeroPadding2D", translate_padding, .variant = 2},
    {0},
};
