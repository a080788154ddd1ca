/* Products, reductions and norms. */
#include "calib/ops/transformer.h"
#include "importers/openvino/translate.h"

static struct value *flip_if(struct site *site, struct value *x, bool flips) {
    return flips && x->shape.rank > 1 ? qrt_build_flip(site->graph, x->name, x) : x;
}

static struct value *translate_matmul(struct site *site) {
    struct value *a = flip_if(site, site->inputs[0], qrt_ir_flag(site, "transpose_a", false));
    struct value *b = flip_if(site, site->inputs[1], qrt_ir_flag(site, "transpose_b", false));
    return qrt_build_matmul(site->graph, site->name, a, b);
}

static struct value *translate_einsum(struct site *site) {
    return qrt_build_einsum(site->graph, site->name, qrt_ir_text(site, "equation"), site->inputs,
                            site->layer->input_count);
}

static struct value *translate_softmax(struct site *site) {
    return qrt_build_softmax(site->graph, site->name, site->inputs[0],
                             qrt_ir_integer(site, "axis", 1), site->variant);
}

/* Spelled out, for simplification to find as it does in any other model. */
static struct value *translate_attention(struct site *site) {
    struct graph *graph = site->graph;
    struct value **in = site->inputs, *mask = in[3];
    float scale = 1 / sqrtf((float)qrt_value_dim(graph, in[0], -1));
    if (in[0]->shape.rank < 3 || in[1]->shape.rank < 3 || !(scale > 0))
        return REFUSE(site, "it needs heads of a fixed size, but its query has shape %s",
                      qrt_shape_name(graph, &in[0]->shape));
    struct value *scores = qrt_build_matmul(graph, site->name, in[0], flip_if(site, in[1], true));
    scores = in[4] ? qrt_ir_compute(site, COMPUTE_MULTIPLY, scores, in[4])
                   : qrt_ir_with_number(site, COMPUTE_MULTIPLY, scores, scale);
    if (!scores)
        return NULL;
    int last = scores->shape.rank - 1;
    if (qrt_ir_flag(site, "causal", false))
        mask = qrt_ir_compute(site, COMPUTE_LESS_EQUAL,
                              qrt_build_positions(graph, site->name, &scores->shape, last),
                              qrt_build_positions(graph, site->name, &scores->shape, last - 1));
    if (mask && mask->type == QRT_BOOL)
        mask = qrt_build_compute(graph, site->name, COMPUTE_SELECT,
                                 INPUTS(mask, qrt_build_scalar(graph, site->name, 0),
                                        qrt_build_scalar(graph, site->name, -INFINITY)));
    if (mask)
        scores = qrt_ir_compute(site, COMPUTE_ADD, scores, mask);
    return qrt_build_matmul(graph, site->name,
                            qrt_build_softmax(graph, site->name, scores, last, false), in[2]);
}

static struct value *translate_reduce(struct site *site) {
    struct reduction reduction = {.function = (enum reduction_function)site->variant,
                                  .keeps_axes = qrt_ir_flag(site, "keep_dims", false)};
    return qrt_ir_input_axes(site, 1, reduction.axes)
               ? qrt_build_reduce(site->graph, site->name, site->inputs[0], reduction)
               : NULL;
}

static struct value *translate_running_sum(struct site *site) {
    bool exclusive = qrt_ir_flag(site, "exclusive", false);
    struct scan_params scan = {COMPUTE_ADD, exclusive ? SCAN_EXCLUSIVE : SCAN_INCLUSIVE,
                               qrt_ir_flag(site, "reverse", false)};
    int axis;
    return qrt_ir_input_axis(site, 1, site->inputs[0]->shape.rank, &axis)
               ? qrt_build_scan(site->graph, site->name, site->inputs[0], axis, scan)
               : NULL;
}

/* Before version 6 the axes are attributes. Their list overrides the flag, and OpenVINO computes
 * what it says only if it runs from axis 1 or 2 to the last. */
static int first_mean_axis(struct site *site) {
    int first = qrt_ir_flag(site, "across_channels", false) ? 1 : 2;
    struct integers axes = qrt_ir_integers(site, "reduction_axes");
    if (axes.count == 0)
        return first;
    first = axes.items[0] == 1 ? 1 : 2;
    bool trailing = first + axes.count == site->inputs[0]->shape.rank;
    for (int64_t i = 0; i < axes.count; i++)
        trailing = trailing && axes.items[i] == first + i;
    qrt_ir_require(site, "reduction_axes", trailing);
    return first;
}

static struct value *translate_mean_variance(struct site *site) {
    struct value *x = site->inputs[0];
    struct reduction mean = {.function = REDUCTION_MEAN, .keeps_axes = true};
    struct norm_layer norm = {.x = x, .centered = true, .epsilon = qrt_ir_real(site, "eps", 0)};
    bool inside = !qrt_ir_choice(site, "eps_mode", CHOICES("inside_sqrt", "outside_sqrt"));
    bool scales = qrt_ir_flag(site, "normalize_variance", false);
    for (int axis = first_mean_axis(site); !site->inputs[1] && axis < x->shape.rank; axis++)
        mean.axes[axis] = true;
    if (!qrt_ir_input_axes(site, 1, mean.axes))
        return NULL;
    if (scales && inside)
        return qrt_build_norm(site->graph, site->name, &norm, mean.axes);
    x = qrt_ir_compute(site, COMPUTE_SUBTRACT, x,
                       qrt_build_reduce(site->graph, site->name, x, mean));
    if (!scales)
        return x;
    struct value *spread = qrt_build_reduce(site->graph, site->name,
                                            qrt_ir_compute(site, COMPUTE_MULTIPLY, x, x), mean);
    spread =
        qrt_ir_with_number(site, COMPUTE_ADD, qrt_ir_unary(site, UNARY_SQRT, spread), norm.epsilon);
    return qrt_ir_compute(site, COMPUTE_DIVIDE, x, spread);
}

static struct value *translate_normalize(struct site *site) {
    bool floors = qrt_ir_choice(site, "eps_mode", CHOICES("add", "max"));
    struct unit_norm norm = {.guard = floors ? COMPUTE_MAX : COMPUTE_ADD,
                             .epsilon = qrt_ir_real(site, "eps", 0)};
    return qrt_ir_input_axes(site, 1, norm.axes)
               ? qrt_build_unit_norm(site->graph, site->name, site->inputs[0], norm)
               : NULL;
}

static struct value *translate_local_norm(struct site *site) {
    struct local_norm norm = {1, qrt_ir_integer(site, "size", 0), qrt_ir_real(site, "alpha", 0),
                              qrt_ir_real(site, "beta", 0), qrt_ir_real(site, "bias", 1)};
    struct integers axes;
    if (!qrt_ir_input_integers(site, 1, "axes", &axes))
        return NULL;
    if (axes.count != 1 || axes.items[0] != norm.given || norm.size % 2 == 0)
        return REFUSE(site, "it is supported only across channels, with an odd size");
    return qrt_build_local_norm(site->graph, site->name, site->inputs[0], norm);
}

static struct value *translate_batch_norm(struct site *site) {
    struct value **in = site->inputs;
    if (site->layer->opset < 5) { /* The data comes third. */
        struct value *data = in[2];
        in[2] = in[1], in[1] = in[0], in[0] = data;
    }
    for (int i = 1; i < 5; i++)
        in[i] = qrt_ir_per_channel(site, in[i]);
    struct batch_norm norm = {in[1], in[2], in[3], in[4], qrt_ir_real(site, "epsilon", 0)};
    return qrt_build_batch_norm(site->graph, site->name, in[0], norm);
}

static struct value *translate_group_norm(struct site *site) {
    struct value **in = site->inputs;
    struct norm_layer norm = {in[0], in[1], in[2], true, qrt_ir_real(site, "epsilon", 0)};
    int axis;
    return qrt_find_axis(site->graph, 1, in[0]->shape.rank, &axis)
               ? qrt_build_group_norm(site->graph, site->name, &norm, axis,
                                      qrt_ir_integer(site, "num_groups", 1))
               : NULL;
}

const struct translator qrt_ir_layer_ops[] = {
    {"MatMul", translate_matmul, 2, 2, 0},
    {"Einsum", translate_einsum, 1, VARIADIC, 0},
    {"SoftMax", translate_softmax, 1, 1, false},
    {"LogSoftmax", translate_softmax, 1, 1, true},
    {"ScaledDotProductAttention", translate_attention, 3, 5, 0},
    {"ReduceSum", translate_reduce, 2, 2, REDUCTION_SUM},
    {"ReduceMean", translate_reduce, 2, 2, REDUCTION_MEAN},
    {"ReduceMax", translate_reduce, 2, 2, REDUCTION_MAX},
    {"ReduceMin", translate_reduce, 2, 2, REDUCTION_MIN},
    {"ReduceProd", translate_reduce, 2, 2, REDUCTION_PRODUCT},
    {"ReduceL1", translate_reduce, 2, 2, REDUCTION_L1},
    {"ReduceL2", translate_reduce, 2, 2, REDUCTION_L2},
    {"ReduceLogicalAnd", translate_reduce, 2, 2, REDUCTION_MIN},
    {"ReduceLogicalOr", translate_reduce, 2, 2, REDUCTION_MAX},
    {"CumSum", translate_running_sum, 1, 2, 0},
    {"MVN", translate_mean_variance, 1, 2, 0},
    {"NormalizeL2", translate_normalize, 2, 2, 0},
    {"LRN", translate_local_norm, 2, 2, 0},
    {"BatchNormInference", translate_batch_norm, 5, 5, 0},
    {"GroupNormalization", translate_group_norm, 3, 3, 0},
    {0},
};
