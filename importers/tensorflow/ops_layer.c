/* Products, normalisations and reductions. */
#include "calib/ops/transformer.h"
#include "importers/tensorflow/translate.h"

#include <inttypes.h>

static struct value *translate_matmul(struct tf_site *site) {
    static const char *const flips[][2] = {{"transpose_a", "transpose_b"}, {"adj_x", "adj_y"}};
    struct value *sides[2];
    for (int i = 0; i < 2; i++) {
        sides[i] = site->inputs[i];
        if (sides[i]->shape.rank < 2 && !qrt_tf_check_rank(site, sides[i], 2))
            return NULL;
        if (qrt_tf_flag(site, flips[site->variant][i], false))
            sides[i] = qrt_build_flip(site->graph,
                                      qrt_part_name(site->graph, site->name, "flipped"), sides[i]);
    }
    return qrt_build_matmul(site->graph, site->name, sides[0], sides[1]);
}

static struct value *translate_einsum(struct tf_site *site) {
    const char *equation = qrt_tf_attribute(site, "equation")->text;
    return qrt_build_einsum(site->graph, site->name, equation ? equation : "", site->inputs,
                            site->input_count);
}

/* Normalisations. The variant of a softmax says that it gives logarithms. */

static struct value *translate_softmax(struct tf_site *site) {
    return qrt_build_softmax(site->graph, site->name, site->inputs[0], -1, site->variant);
}

enum { NORM_INPUT, NORM_GAIN, NORM_SHIFT, NORM_MEAN, NORM_VARIANCE, NORM_INPUT_COUNT };

/* With the statistics of its own input, which is how Keras 2 writes a LayerNormalization. */
static struct value *normalise_batch(struct tf_site *site, float epsilon) {
    struct value **in = site->inputs;
    if (qrt_value_dim(site->graph, in[NORM_MEAN], 0) != 0)
        return TF_REFUSE(site, "it is in training mode, where the samples of a batch depend on "
                               "each other; export the model with training=False");
    bool first = qrt_tf_channels_first(site), axes[QRT_MAX_RANK] = {true, !first, true, first};
    struct norm_layer layer = {in[NORM_INPUT], .centered = true, .epsilon = epsilon};
    for (int i = NORM_GAIN; i <= NORM_SHIFT; i++)
        if (!qrt_tf_is_filled(site->graph, in[i], i == NORM_GAIN))
            *(i == NORM_GAIN ? &layer.gain : &layer.shift) =
                first ? TF_RESHAPE(site, in[i], in[i]->shape.dims[0], DIM_ONE, DIM_ONE) : in[i];
    return qrt_build_norm(site->graph, site->name, &layer, axes);
}

static struct value *translate_batch_norm(struct tf_site *site) {
    struct value **in = site->inputs;
    for (int i = 0; i < NORM_INPUT_COUNT; i++)
        if (!qrt_tf_check_rank(site, in[i], i == NORM_INPUT ? 4 : 1))
            return NULL;
    float epsilon = qrt_tf_real(site, "epsilon", 1e-4F);
    if (qrt_tf_flag(site, "is_training", true))
        return normalise_batch(site, epsilon);
    struct batch_norm norm = {in[NORM_GAIN], in[NORM_SHIFT], in[NORM_MEAN], in[NORM_VARIANCE],
                              epsilon};
    struct value *image = qrt_tf_to_image(site, in[NORM_INPUT]);
    return qrt_tf_from_image(site, qrt_build_batch_norm(site->graph, site->name, image, norm));
}

/* Its alpha weighs the sum of squares, not their mean. */
static struct value *translate_local_norm(struct tf_site *site) {
    int64_t radius = qrt_tf_integer(site, "depth_radius", 5);
    if (radius < 0 || radius > UINT16_MAX)
        return TF_REFUSE(site, "its depth_radius, %" PRId64 ", is out of range", radius);
    int64_t size = 2 * radius + 1;
    struct local_norm norm = {-1, size, (double)size * qrt_tf_real(site, "alpha", 1),
                              qrt_tf_real(site, "beta", 0.5F), qrt_tf_real(site, "bias", 1)};
    return qrt_build_local_norm(site->graph, site->name, site->inputs[0], norm);
}

/* Reductions. */

static struct value *translate_reduce(struct tf_site *site) {
    struct value *x = site->inputs[0];
    struct reduction reduction = {(enum reduction_function)site->variant,
                                  .keeps_axes = qrt_tf_flag(site, "keep_dims", false)};
    struct integers given;
    if (!qrt_value_integers(site->graph, site->inputs[1], "axes", &given) ||
        !qrt_mark_axes(site->graph, given, x->shape.rank, reduction.axes))
        return NULL;
    return given.count ? qrt_build_reduce(site->graph, site->name, x, reduction) : x;
}

static struct value *translate_scan(struct tf_site *site) {
    struct scan_params scan = {.function = (uint32_t)site->variant,
                               .mode = qrt_tf_flag(site, "exclusive", false) ? SCAN_EXCLUSIVE
                                                                             : SCAN_INCLUSIVE,
                               .reverse = qrt_tf_flag(site, "reverse", false)};
    int axis;
    return qrt_tf_input_axis(site, 1, site->inputs[0]->shape.rank, &axis)
               ? qrt_build_scan(site->graph, site->name, site->inputs[0], axis, scan)
               : NULL;
}

const struct tf_translator qrt_tf_layer_ops[] = {
    {"MatMul", translate_matmul, 2, 0},
    {"BatchMatMul BatchMatMulV2 BatchMatMulV3", translate_matmul, 2, 1},
    {"Einsum", translate_einsum, 1, 0},
    {"Softmax", translate_softmax, 1, false},
    {"LogSoftmax", translate_softmax, 1, true},
    {"FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", translate_batch_norm, NORM_INPUT_COUNT, 0},
    {"LRN", translate_local_norm, 1, 0},
    {"Sum", translate_reduce, 2, REDUCTION_SUM},
    {"Mean", translate_reduce, 2, REDUCTION_MEAN},
    {"Max Any", translate_reduce, 2, REDUCTION_MAX},
    {"Min All", translate_reduce, 2, REDUCTION_MIN},
    {"Prod", translate_reduce, 2, REDUCTION_PRODUCT},
    {"EuclideanNorm", translate_reduce, 2, REDUCTION_L2},
    {"Cumsum", translate_scan, 2, COMPUTE_ADD},
    {"Cumprod", translate_scan, 2, COMPUTE_MULTIPLY},
    {0},
};
