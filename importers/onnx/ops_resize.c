/* Resize, and Upsample before it. */
#include "calib/ops/cubic.h"
#include "importers/onnx/translate.h"

#include <inttypes.h>

enum { UPSAMPLE, RESIZE };
enum { CUBIC = 3 }; /* Among the modes. */
enum aspect_policy { STRETCH, NOT_LARGER, NOT_SMALLER };

struct target {
    struct resize_target sizes;
    int axes[QRT_MAX_RANK]; /* Those that the model's lists refer to. */
    int axis_count;
};

static bool check_count(struct site *site, const struct target *target, int64_t count) {
    return count == target->axis_count ||
           FAIL(site, "it needs %d scales or sizes, but has %" PRId64, target->axis_count, count);
}

static bool apply_scales(struct site *site, struct target *target, const struct value *scales) {
    if (!scales)
        return FAIL(site, "it has neither scales nor sizes");
    return check_count(site, target,
                       scales->shape.rank == 1 ? qrt_value_dim(site->graph, scales, 0) : 0) &&
           qrt_scale_axes(site->graph, &target->sizes, target->axes, scales, 0);
}

/* One scale for all the listed axes: the smallest or largest that `sizes` asks for. */
static bool keep_aspect(struct site *site, const dim_id *sizes, enum aspect_policy policy,
                        struct target *target) {
    struct dim_table *dims = site->graph->dims;
    float scale = 0;
    for (int i = 0; i < target->axis_count; i++) {
        int64_t from = qrt_dim_value(dims, target->sizes.shape.dims[target->axes[i]]);
        int64_t to = qrt_dim_value(dims, sizes[i]);
        if (from < 1 || to < 1 || from > 1 << 20 || to > 1 << 20)
            return FAIL(site, "keep_aspect_ratio_policy needs fixed image sizes; use --shape");
        float ratio = (float)to / (float)from;
        if (i == 0 || (policy == NOT_LARGER ? ratio < scale : ratio > scale))
            scale = ratio;
    }
    for (int i = 0; i < target->axis_count; i++) {
        dim_id *size = &target->sizes.shape.dims[target->axes[i]];
        *size = qrt_dim(dims, (int64_t)floorf((float)qrt_dim_value(dims, *size) * scale + 0.5F));
        target->sizes.scales[target->axes[i]] = scale == 1 ? 0 : scale;
    }
    return true;
}

static bool read_target(struct site *site, struct target *target) {
    struct integers axes = qrt_onnx_integers(site, "axes");
    target->sizes.shape = site->inputs[0]->shape;
    target->axis_count = axes.items ? (int)axes.count : target->sizes.shape.rank;
    if (!qrt_find_axes(site->graph, axes, target->sizes.shape.rank, target->axes))
        return false;
    const onnx_attribute *listed =
        site->opset < 9 ? qrt_onnx_attribute(site, "scales", ONNX_REALS) : NULL;
    if (listed && listed->n_reals > 0)
        return apply_scales(
            site, target,
            qrt_graph_constant(
                site->graph, qrt_part_name(site->graph, site->name, "scales"),
                (struct array){QRT_F32, {1, {(int64_t)listed->n_reals}}, listed->reals}));
    if (site->variant == UPSAMPLE || site->opset < 11)
        return apply_scales(site, target, site->inputs[1]);

    enum aspect_policy policy = (enum aspect_policy)qrt_onnx_choice(
        site, "keep_aspect_ratio_policy", CHOICES("stretch", "not_larger", "not_smaller"));
    struct dim_list sizes;
    if (!qrt_onnx_dims(site, (struct moved_list){"sizes", 3, 0}, &sizes))
        return false;
    if (sizes.count == 0)
        return apply_scales(site, target, site->inputs[2]);
    if (!check_count(site, target, sizes.count))
        return false;
    if (policy != STRETCH)
        return keep_aspect(site, sizes.items, policy, target);
    for (int i = 0; i < target->axis_count; i++)
        target->sizes.shape.dims[target->axes[i]] = sizes.items[i];
    return true;
}

static bool read_mode(struct site *site, const struct value *image, bool linear,
                      struct resize_attributes *resize) {
    struct resize_params *mode = &resize->mode;
    mode->function = linear ? RESIZE_LINEAR : RESIZE_NEAREST;
    struct resize_trend trend = qrt_resize_trend(site->graph, image, resize);
    if (site->variant == UPSAMPLE || site->opset < 11) {
        /* Opset 10 rounds up when it shrinks. Only a given scale can say that for certain. */
        bool rounds_up =
            site->variant == RESIZE && trend.shrinks && (mode->scale[0] || mode->scale[1]);
        mode->coordinates = RESIZE_ASYMMETRIC;
        mode->rounding = rounds_up ? RESIZE_CEIL : RESIZE_FLOOR;
        return linear || !rounds_up || !trend.grows ||
               FAIL(site, "opset 10 cannot shrink one axis and stretch the other; export the model "
                          "with opset 11 or later");
    }
    /* In the order of enum resize_coordinates, and of enum resize_rounding. */
    mode->coordinates = (uint32_t)qrt_onnx_choice(site, "coordinate_transformation_mode",
                                                  CHOICES("half_pixel", "half_pixel_symmetric",
                                                          "pytorch_half_pixel", "align_corners",
                                                          "asymmetric", "tf_half_pixel_for_nn"));
    mode->rounding = (uint32_t)qrt_onnx_choice(
        site, "nearest_mode", CHOICES("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"));
    /* These matter only to cubic resizing, cropping and antialiasing. */
    qrt_onnx_ignore(site, "cubic_coeff_a");
    qrt_onnx_ignore(site, "exclude_outside");
    qrt_onnx_ignore(site, "extrapolation_value");
    if (linear && trend.shrinks)
        qrt_onnx_require(site, "antialias", 0);
    else
        qrt_onnx_ignore(site, "antialias");
    return true;
}

/* The specification aligns corners to the fractional size, and ONNX Runtime to the whole one. */
static bool check_corners(struct site *site, const struct value *image,
                          const struct resize_attributes *resize) {
    for (int axis = 0; resize->mode.coordinates == RESIZE_ALIGN_CORNERS && axis < 2; axis++) {
        float size = (float)qrt_value_dim(site->graph, image, 1 + axis) * resize->mode.scale[axis];
        if (size > 0 && size != floorf(size))
            return FAIL(site,
                        "runtimes disagree on align_corners where a scale gives a size of %g; "
                        "export it with an output size instead of a scale",
                        size);
    }
    return true;
}

static struct value *build_cubic(struct site *site, struct value *image,
                                 const struct resize_attributes *resize) {
    qrt_onnx_require(site, "exclude_outside", 0);
    return qrt_build_cubic_resize(site->graph, site->name, image, resize,
                                  qrt_onnx_real(site, "cubic_coeff_a", -0.75F));
}

static struct value *translate_resize(struct site *site) {
    struct value *x = site->inputs[0];
    struct target target = {0};
    if (!read_target(site, &target))
        return NULL;
    bool changes[QRT_MAX_RANK] = {false};
    for (int axis = 0; axis < x->shape.rank; axis++)
        changes[axis] =
            target.sizes.shape.dims[axis] != x->shape.dims[axis] || target.sizes.scales[axis] != 0;
    bool channels_last = x->shape.rank == 4 && changes[1] && !changes[3];
    if (changes[0] || (changes[1] && !channels_last))
        return REFUSE(site, "it can resize only height and width, but goes from %s to %s",
                      qrt_shape_name(site->graph, &x->shape),
                      qrt_shape_name(site->graph, &target.sizes.shape));
    struct value *image = channels_last ? x : qrt_build_to_image(site->graph, x);
    if (!image)
        return NULL;
    struct resize_attributes resize = {.size = {DIM_ONE, DIM_ONE}};
    int width_axis = channels_last ? 2 : x->shape.rank - 1;
    for (int i = x->shape.rank == 3; i < 2; i++) {
        resize.size[i] = target.sizes.shape.dims[width_axis - 1 + i];
        resize.mode.scale[i] = target.sizes.scales[width_axis - 1 + i];
    }
    int mode = qrt_onnx_choice(site, "mode", CHOICES("nearest", "linear", "bilinear", "cubic"));
    if (!read_mode(site, image, mode > 0, &resize) || !check_corners(site, image, &resize))
        return NULL;
    struct value *y =
        mode == CUBIC ? build_cubic(site, image, &resize)
                      : qrt_build(site->graph, &qrt_op_resize, site->name, &resize, INPUTS(image));
    return channels_last ? y : qrt_build_from_image(site->graph, site->name, y, x->shape.rank);
}

static const char limits[] =
    "Over height and width, channels first or last. No `tf_crop_and_resize`, no `exclude_outside` "
    "if cubic, "
    "and no `antialias` when shrinking. With `align_corners`, a scale must give a whole size.";

const struct translator qrt_onnx_resize_ops[] = {
    {"Resize", translate_resize, 1, 4, RESIZE, limits},
    {"Upsample", translate_resize, 1, 2, UPSAMPLE, limits},
    {0},
};
