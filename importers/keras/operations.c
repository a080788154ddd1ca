/* What a model does between its layers: Keras 3's operations, and the TensorFlow functions that
 * Keras 2 wraps. The former have their parameters in their config, the latter as keywords. */
#include "calib/ops/transformer.h"
#include "importers/keras/site.h"

#include <ctype.h>
#include <string.h>

/* By position, or under the first of `keys` that is there. */
static json_t *argument(struct site *site, size_t position, const char *const *keys) {
    for (; *keys; keys++)
        if (qrt_keras_setting(site, *keys))
            return qrt_keras_setting(site, *keys);
    return json_array_get(site->arguments, position);
}

/* A constant takes the type of the tensor beside it, unless that is an integer and it is not. */
static bool read_pair(struct site *site, json_t *const given[2], bool real, struct value *pair[2]) {
    qrt_type type = 0;
    for (int i = 0; i < 2; i++) {
        struct masked_list tensors = qrt_keras_tensors(site, given[i]);
        qrt_type own = tensors.count ? tensors.items[0].value->type
                       : json_is_integer(given[i]) || json_is_boolean(given[i]) ? 0
                                                                                : QRT_F32;
        type = real || own == QRT_F32 ? QRT_F32 : type ? type : own;
    }
    type = type ? type : QRT_I32;
    for (int i = 0; i < 2; i++)
        pair[i] = qrt_build_cast(site->graph, qrt_keras_part(site, "operand"),
                                 qrt_keras_operand(site, given[i], type), type);
    return pair[0] && pair[1];
}

static struct value *translate_binary(struct site *site) {
    json_t *const given[] = {json_array_get(site->arguments, 0),
                             argument(site, 1, CHOICES("y", "bias"))};
    struct value *pair[2];
    qrt_keras_choice(site, "data_format", CHOICES("NHWC"));
    return read_pair(site, given, site->variant == COMPUTE_DIVIDE, pair)
               ? qrt_keras_compute(site, site->variant, pair[0], pair[1])
               : NULL;
}

static struct value *as_bool(const struct site *site, json_t *json) {
    return qrt_build_cast(site->graph, qrt_keras_part(site, "condition"),
                          qrt_keras_operand(site, json, QRT_BOOL), QRT_BOOL);
}

static struct value *translate_logical(struct site *site) {
    return qrt_keras_compute(site, site->variant, as_bool(site, json_array_get(site->arguments, 0)),
                             as_bool(site, argument(site, 1, CHOICES("y"))));
}

static struct value *translate_where(struct site *site) {
    json_t *const given[] = {argument(site, 1, CHOICES("x")), argument(site, 2, CHOICES("y"))};
    struct value *pair[2], *condition = as_bool(site, json_array_get(site->arguments, 0));
    return read_pair(site, given, false, pair)
               ? qrt_build_compute(site->graph, site->name, COMPUTE_SELECT,
                                   INPUTS(condition, pair[0], pair[1]))
               : NULL;
}

static struct value *translate_matmul(struct site *site) {
    json_t *const given[] = {json_array_get(site->arguments, 0), argument(site, 1, CHOICES("b"))};
    struct value *pair[2];
    if (!read_pair(site, given, true, pair))
        return NULL;
    for (int i = 0; i < 2; i++)
        if (qrt_keras_flag(site, i ? "transpose_b" : "transpose_a"))
            pair[i] = qrt_build_flip(site->graph, site->name, pair[i]);
    return qrt_build_matmul(site->graph, site->name, pair[0], pair[1]);
}

static struct value *translate_computed(struct site *site) {
    return qrt_build_compute(site->graph, site->name, site->variant, INPUTS(site->x));
}

static struct value *translate_unary(struct site *site) {
    struct unary_params unary = {(uint32_t)site->variant, 0, 0};
    if (unary.function == UNARY_GELU && qrt_keras_flag(site, "approximate"))
        unary.function = UNARY_GELU_TANH;
    return qrt_build_activation(site->graph, site->name, site->x, unary);
}

/* The row's name is the activation's. */
static struct value *translate_activation(struct site *site) {
    return qrt_keras_function(site, site->layer->kind->class_name, site->x);
}

static struct value *translate_square(struct site *site) {
    return qrt_keras_compute(site, COMPUTE_MULTIPLY, site->x, site->x);
}

static struct value *translate_clip(struct site *site) {
    struct clamp clamp = {
        qrt_keras_real(site, "x_min", qrt_keras_real(site, "clip_value_min", -INFINITY)),
        qrt_keras_real(site, "x_max", qrt_keras_real(site, "clip_value_max", INFINITY))};
    return qrt_build_clamp(site->graph, site->name, site->x, clamp);
}

static struct value *translate_reduce(struct site *site) {
    struct reduction reduction = {site->variant, .keeps_axes = qrt_keras_flag(site, "keepdims")};
    return qrt_keras_axes(site, "axis", site->x->shape.rank, reduction.axes)
               ? qrt_build_reduce(site->graph, site->name, site->x, reduction)
               : NULL;
}

static struct value *translate_any(struct site *site) {
    site->x = as_bool(site, json_array_get(site->arguments, 0));
    return site->x ? translate_reduce(site) : NULL;
}

/* Without a type, the input's. */
static qrt_type read_type(struct site *site) {
    const json_t *name = qrt_keras_setting(site, "dtype");
    bool of_layer = json_object_get(site->layer->config, "trainable") &&
                    !json_object_get(site->keywords, "dtype");
    if (name && !of_layer && !qrt_keras_type(name))
        site->rejected = "dtype";
    return name && !of_layer && qrt_keras_type(name) ? qrt_keras_type(name) : site->x->type;
}

static struct value *translate_cast(struct site *site) {
    return qrt_build_cast(site->graph, site->name, site->x, read_type(site));
}

static struct value *translate_fill(struct site *site) {
    return qrt_build_filled(site->graph, site->name, read_type(site), site->variant,
                            site->x->shape);
}

/* Moving data. */

static struct value *translate_join(struct site *site) {
    bool stack = site->variant;
    int axis = 0, count = (int)site->inputs.count;
    struct value **parts = NEW(site->graph->region, struct value *, count);
    for (int i = 0; i < count; i++)
        parts[i] = site->inputs.items[i].value;
    if (json_array_size(json_array_get(site->arguments, 0)) != site->inputs.count)
        return REFUSE(site, "all its parts should be tensors");
    if (!qrt_find_axis(site->graph, qrt_keras_integer(site, "axis", 0), site->x->shape.rank + stack,
                       &axis))
        return NULL;
    return (stack ? qrt_build_stack : qrt_build_concat)(site->graph, site->name, axis, parts,
                                                        count);
}

static struct value *translate_squeeze(struct site *site) {
    return (site->variant ? qrt_build_unsqueeze : qrt_build_squeeze)(
        site->graph, site->name, site->x, qrt_keras_integers(site, "axis"));
}

/* An open size stands for the input's own, where `copies`. */
static bool read_shape(struct site *site, bool copies, struct shape *shape) {
    struct integers sizes =
        qrt_keras_integers(site, qrt_keras_setting(site, "shape") ? "shape" : "newshape");
    if (sizes.count == 0 || sizes.count > QRT_MAX_RANK)
        return FAIL(site, "its shape should be 1 to %d numbers", QRT_MAX_RANK);
    *shape = (struct shape){.rank = (int)sizes.count};
    for (int axis = 0; axis < shape->rank; axis++)
        shape->dims[axis] = copies && sizes.items[axis] < 0
                                ? DIM_ONE
                                : qrt_dim(site->graph->dims, sizes.items[axis]);
    return true;
}

static struct value *translate_reshape(struct site *site) {
    struct shape shape;
    return read_shape(site, false, &shape)
               ? qrt_build_open_reshape(site->graph, site->name, site->x, shape, false)
               : NULL;
}

static struct value *translate_broadcast(struct site *site) {
    struct shape shape;
    return read_shape(site, true, &shape)
               ? qrt_build_expand(site->graph, site->name, site->x, shape)
               : NULL;
}

static struct value *translate_transpose(struct site *site) {
    const char *key = qrt_keras_setting(site, "perm") ? "perm" : "axes";
    return qrt_build_permute(site->graph, site->name, site->x, qrt_keras_integers(site, key));
}

#define BINARY(name, function)                                                                     \
    { name, translate_binary, COMPUTE_##function, .flags = OPERATION }

static const struct layer_kind operations[] = {
    BINARY("add", ADD),
    BINARY("bias_add", ADD),
    BINARY("subtract", SUBTRACT),
    BINARY("multiply", MULTIPLY),
    BINARY("divide", DIVIDE),
    BINARY("true_divide", DIVIDE),
    BINARY("truediv", DIVIDE),
    BINARY("pow", POWER),
    BINARY("power", POWER),
    BINARY("minimum", MIN),
    BINARY("maximum", MAX),
    BINARY("eq", EQUAL),
    BINARY("equal", EQUAL),
    BINARY("ne", NOT_EQUAL),
    BINARY("not_equal", NOT_EQUAL),
    BINARY("less", LESS),
    BINARY("less_equal", LESS_EQUAL),
    BINARY("greater", GREATER),
    BINARY("greater_equal", GREATER_EQUAL),
    {"logical_and", translate_logical, COMPUTE_AND, .flags = OPERATION},
    {"logical_or", translate_logical, COMPUTE_OR, .flags = OPERATION},
    {"logical_not", translate_computed, COMPUTE_NOT, .flags = ANY_TYPE},
    {"where", translate_where, .flags = OPERATION},
    {"matmul", translate_matmul, .flags = OPERATION},
    {"abs", translate_computed, COMPUTE_ABS, .flags = ANY_TYPE},
    {"absolute", translate_computed, COMPUTE_ABS, .flags = ANY_TYPE},
    {"negative", translate_computed, COMPUTE_NEGATE, .flags = ANY_TYPE},
    {"log", translate_computed, .variant = COMPUTE_LOG},
    {"exp", translate_unary, .variant = UNARY_EXP},
    {"sqrt", translate_unary, .variant = UNARY_SQRT},
    {"gelu", translate_unary, .variant = UNARY_GELU},
    {"square", translate_square, .flags = ANY_TYPE},
    {"clip", translate_clip, .flags = 0},
    {"clip_by_value", translate_clip, .flags = 0},
    {"hard_sigmoid", translate_activation, .flags = 0},
    {"hard_silu", translate_activation, .flags = 0},
    {"relu", translate_activation, .flags = 0},
    {"relu6", translate_activation, .flags = 0},
    {"sigmoid", translate_activation, .flags = 0},
    {"silu", translate_activation, .flags = 0},
    {"softplus", translate_activation, .flags = 0},
    {"tanh", translate_activation, .flags = 0},
    {"softmax", qrt_keras_translate_softmax, .variant = false},
    {"log_softmax", qrt_keras_translate_softmax, .variant = true},
    {"all", translate_any, REDUCTION_MIN, .flags = ANY_TYPE},
    {"any", translate_any, REDUCTION_MAX, .flags = ANY_TYPE},
    {"max", translate_reduce, REDUCTION_MAX, .flags = ANY_TYPE},
    {"min", translate_reduce, REDUCTION_MIN, .flags = ANY_TYPE},
    {"mean", translate_reduce, .variant = REDUCTION_MEAN},
    {"sum", translate_reduce, .variant = REDUCTION_SUM},
    {"cast", translate_cast, .flags = ANY_TYPE},
    {"convert_to_tensor", translate_cast, .flags = ANY_TYPE},
    {"ones_like", translate_fill, 1, .flags = ANY_TYPE},
    {"zeros_like", translate_fill, 0, .flags = ANY_TYPE},
    {"concat", translate_join, false, .flags = ANY_TYPE},
    {"concatenate", translate_join, false, .flags = ANY_TYPE},
    {"stack", translate_join, true, .flags = ANY_TYPE},
    {"squeeze", translate_squeeze, false, .flags = ANY_TYPE},
    {"expand_dims", translate_squeeze, true, .flags = ANY_TYPE},
    {"reshape", translate_reshape, .flags = ANY_TYPE},
    {"broadcast_to", translate_broadcast, .flags = ANY_TYPE},
    {"transpose", translate_transpose, .flags = ANY_TYPE},
    {"getitem", qrt_keras_translate_subscript, .flags = ANY_TYPE},
};

/* "NotEqual" is "not_equal". */
static bool same_letters(const char *a, const char *b) {
    for (;; a++, b++) {
        a += *a == '_';
        b += *b == '_';
        if (tolower((unsigned char)*a) != tolower((unsigned char)*b) || !*a)
            return !*a && !*b;
    }
}

const struct layer_kind *qrt_keras_operation_kind(const char *name) {
    if (strncmp(name, "reduce_", strlen("reduce_")) == 0)
        name += strlen("reduce_");
    for (size_t i = 0; i < COUNT_OF(operations); i++)
        if (same_letters(operations[i].class_name, name))
            return &operations[i];
    return NULL;
}
