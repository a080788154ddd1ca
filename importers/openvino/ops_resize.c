/* Interpolate, in versions 1, 4 and 11. */
#include "calib/ops/cubic.h"
#include "importers/common/channels_first.h"
#include "importers/openvino/translate.h"

#include <inttypes.h>

enum { IMAGE_RANK = 4, ROUND_SIMPLY = RESIZE_CEIL + 1 };
enum { CUBIC = 3 }; /* Among the modes. */

static bool read_target(struct site *site, struct resize_target *target) {
    int64_t opset = site->layer->opset;
    bool scaled = qrt_ir_choice(site, "shape_calculation_mode", CHOICES("sizes", "scales"));
    struct value *given = site->inputs[scaled && opset < 11 ? 2 : 1];
    struct integers listed = qrt_ir_integers(site, "axes");
    int axes[QRT_MAX_RANK], rank = site->inputs[0]->shape.rank;
    if ((opset >= 4 && !qrt_ir_input_integers(site, opset < 11 ? 3 : 2, "axes", &listed)) ||
        !qrt_find_axes(site->graph, listed, rank, axes))
        return false;
    int64_t count = listed.items ? listed.count : rank;
    if (!given || given->shape.rank != 1 || qrt_value_dim(site->graph, given, 0) != count)
        return FAIL(site, "it needs %" PRId64 " scales or sizes", count);
    target->shape = site->inputs[0]->shape;
    if (scaled)
        return qrt_scale_axes(site->graph, target, axes, given, 1e-6F);
    struct dim_list sizes;
    if (!qrt_value_dims(site->graph, given, "sizes", &sizes))
        return false;
    for (int64_t i = 0; i < count; i++)
        target->shape.dims[axes[i]] = sizes.items[i];
    return true;
}

static void require_zeros(struct site *site, const char *name) {
    struct integers list = qrt_ir_integers(site, name);
    for (int64_t i = 0; i < list.count; i++)
        qrt_ir_require(site, name, list.items[i] == 0);
}

static void read_mode(struct site *site, bool linear, struct resize_trend trend,
                      struct resize_params *mode) {
    static const enum resize_coordinates coordinates[] = {
        RESIZE_HALF_PIXEL, RESIZE_PYTORCH_HALF_PIXEL, RESIZE_ALIGN_CORNERS, RESIZE_ASYMMETRIC,
        RESIZE_TF_HALF_PIXEL_FOR_NEAREST};
    mode->function = linear ? RESIZE_LINEAR : RESIZE_NEAREST;
    mode->coordinates =
        coordinates[qrt_ir_choice(site, "coordinate_transformation_mode",
                                  CHOICES("half_pixel", "pytorch_half_pixel", "align_corners",
                                          "asymmetric", "tf_half_pixel_for_nn"))];
    /* In the order of enum resize_rounding. */
    mode->rounding = (uint32_t)qrt_ir_choice(
        site, "nearest_mode",
        CHOICES("round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "simple"));
    if (site->layer->opset < 4) {
        bool aligned = qrt_ir_flag(site, "align_corners", true);
        mode->coordinates = aligned ? RESIZE_ALIGN_CORNERS : RESIZE_ASYMMETRIC;
        mode->rounding = ROUND_SIMPLY;
    }
    if (mode->rounding == ROUND_SIMPLY) {
        qrt_ir_require(site, "nearest_mode", linear || !trend.shrinks || !trend.grows);
        mode->rounding = trend.shrinks ? RESIZE_CEIL : RESIZE_FLOOR;
    }
    qrt_ir_require(site, "antialias",
                   !qrt_ir_flag(site, "antialias", false) || !linear || !trend.shrinks);
    require_zeros(site, "pads_begin");
    require_zeros(site, "pads_end");
}

/* Puts the axes that change where an image has its height and width. */
static bool find_order(struct site *site, const struct resize_target *target, const struct value *x,
                       struct permutation *order) {
    static const struct permutation orders[] = {
        {{0, 2, 3, 1}}, {{0, 1, 2, 3}}, {{0, 1, 3, 2}}, {{2, 0, 1, 3}}};
    for (size_t i = 0; i < COUNT_OF(orders); i++) {
        *order = orders[i];
        int first = order->axes[0], last = order->axes[3];
        if (target->shape.dims[first] == x->shape.dims[first] && !target->scales[first] &&
            target->shape.dims[last] == x->shape.dims[last] && !target->scales[last])
            return true;
    }
    return FAIL(site, "it can resize only two axes, but goes from %s to %s",
                qrt_shape_name(site->graph, &x->shape),
                qrt_shape_name(site->graph, &target->shape));
}

static struct value *translate_interpolate(struct site *site) {
    struct graph *graph = site->graph;
    struct value *x = site->inputs[0];
    struct resize_target target = {0};
    if (x->shape.rank > IMAGE_RANK)
        return REFUSE(site, "it takes at most 4 dimensions, not %d", x->shape.rank);
    if (!read_target(site, &target))
        return NULL;
    struct shape result = target.shape, padded = x->shape;
    for (; padded.rank < IMAGE_RANK; target.shape.rank = ++padded.rank)
        padded.dims[padded.rank] = target.shape.dims[padded.rank] = DIM_ONE;
    x = qrt_build_reshape(graph, qrt_part_name(graph, site->name, "image"), x, padded);
    struct permutation order;
    if (!x || !find_order(site, &target, x, &order))
        return NULL;

    struct resize_attributes resize = {0};
    for (int i = 0; i < 2; i++) {
        resize.size[i] = target.shape.dims[order.axes[1 + i]];
        resize.mode.scale[i] = target.scales[order.axes[1 + i]];
    }
    int mode = qrt_ir_choice(site, "mode", CHOICES("nearest", "linear", "linear_onnx", "cubic"));
    float slope = qrt_ir_real(site, "cube_coeff", -0.75F);
    x = qrt_build_transpose(graph, qrt_part_name(graph, site->name, "channels_last"), x, order);
    if (!x)
        return NULL;
    read_mode(site, mode > 0, qrt_resize_trend(graph, x, &resize), &resize.mode);
    x = mode == CUBIC ? qrt_build_cubic_resize(graph, site->name, x, &resize, slope)
                      : qrt_build(graph, &qrt_op_resize, site->name, &resize, INPUTS(x));
    x = qrt_build_transpose(graph, qrt_part_name(graph, site->name, "back"), x,
                            qrt_invert_order(&order, IMAGE_RANK));
    return qrt_build_reshape(graph, site->name, x, result);
}

const struct translator qrt_ir_resize_ops[] = {
    {"Interpolate", translate_interpolate, 2, 4, 0},
    {0},
};
