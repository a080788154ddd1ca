/* Constants, shapes and changes of type. */
#include "importers/onnx/sizes.h"

#include "runtime/tensor.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_FILLED_ELEMENTS = 1 << 28 };

static struct value *translate_constant(struct site *site) {
    const onnx_attribute *given = NULL;
    struct array array;
    if ((given = qrt_onnx_attribute(site, "value", ONNX_TENSOR))) {
        if (!qrt_onnx_read_tensor(site->store, given->tensor, &array, site->graph->error))
            return NULL;
    } else if ((given = qrt_onnx_attribute(site, "value_float", ONNX_REAL))) {
        array = (struct array){.type = QRT_F32, .data = (void *)&given->real};
    } else if ((given = qrt_onnx_attribute(site, "value_int", ONNX_INTEGER))) {
        array = (struct array){.type = QRT_I64, .data = (void *)&given->integer};
    } else if ((given = qrt_onnx_attribute(site, "value_floats", ONNX_REALS))) {
        array = (struct array){QRT_F32, {1, {(int64_t)given->n_reals}}, given->reals};
    } else if ((given = qrt_onnx_attribute(site, "value_ints", ONNX_INTEGERS))) {
        array = (struct array){QRT_I64, {1, {(int64_t)given->n_integers}}, given->integers};
    } else {
        return REFUSE(site, "only dense tensors of numbers are supported");
    }
    if (!array.data)
        array = qrt_array_create(site->graph->region, array.type, array.shape);
    return qrt_graph_constant(site->graph, site->name, array);
}

static struct value *translate_constant_of_shape(struct site *site) {
    struct array fill = {.type = QRT_F32, .data = &(float){0}};
    const onnx_attribute *given = qrt_onnx_attribute(site, "value", ONNX_TENSOR);
    struct integers sizes;
    if ((given && !qrt_onnx_read_tensor(site->store, given->tensor, &fill, site->graph->error)) ||
        !qrt_onnx_input_integers(site, 0, "shape", &sizes))
        return NULL;
    if (qrt_array_elements(&fill) != 1 || sizes.count > QRT_MAX_RANK)
        return REFUSE(site, "it needs one value, and at most %d dimensions", QRT_MAX_RANK);
    qrt_shape shape = {.rank = (size_t)sizes.count};
    int64_t room = MAX_FILLED_ELEMENTS;
    for (int64_t axis = 0; axis < sizes.count; axis++) {
        shape.dims[axis] = sizes.items[axis];
        room /= max_i64(sizes.items[axis], 1);
        if (sizes.items[axis] < 0 || room == 0)
            return REFUSE(site, "its shape %s is negative or too large",
                          qrt_shape_text((int)sizes.count, sizes.items).text);
    }
    struct array array = qrt_array_create(site->graph->region, fill.type, shape);
    int64_t bytes = qrt_type_bytes(fill.type);
    for (int64_t i = 0, count = qrt_array_elements(&array); i < count; i++)
        memcpy((char *)array.data + i * bytes, fill.data, (size_t)bytes);
    return qrt_graph_constant(site->graph, site->name, array);
}

static int64_t clamp_position(int64_t position, int rank) {
    return max_i64(min_i64(position < 0 ? position + rank : position, rank), 0);
}

static struct value *translate_shape(struct site *site) {
    const struct shape *shape = &site->inputs[0].value->shape;
    int64_t start = clamp_position(qrt_onnx_integer(site, "start", 0), shape->rank);
    int64_t end = clamp_position(qrt_onnx_integer(site, "end", shape->rank), shape->rank);
    int64_t count = max_i64(end - start, 0);
    struct formulas list = {
        QRT_I64, {1, {count}}, count, NEW(site->graph->region, struct formula, count)};
    for (int64_t i = 0; i < count; i++)
        list.items[i] = (struct formula){shape->dims[start + i], DIM_ONE};
    return qrt_onnx_hold_formulas(site, &list, &site->outputs[0]);
}

/* Saturates where C leaves the result undefined. */
static int64_t whole_part(float real) {
    if (fabsf(real) < 0x1p63F)
        return (int64_t)real;
    return isnan(real) ? 0 : real < 0 ? INT64_MIN : INT64_MAX;
}

static struct value *cast_constant(struct site *site, qrt_type type) {
    struct array from = qrt_value_array(site->graph, site->inputs[0].value);
    struct array to = qrt_array_create(site->graph->region, type, from.shape);
    const float *reals = from.data;
    for (int64_t i = 0, count = qrt_array_elements(&from); i < count; i++) {
        if (from.type == QRT_F32)
            qrt_store_integer(type, to.data, i,
                              type == QRT_BOOL ? reals[i] != 0 : whole_part(reals[i]));
        else if (type == QRT_F32)
            ((float *)to.data)[i] = (float)qrt_load_integer(from.type, from.data, i);
        else
            qrt_store_integer(type, to.data, i, qrt_load_integer(from.type, from.data, i));
    }
    return qrt_graph_constant(site->graph, site->name, to);
}

static struct value *cast(struct site *site, qrt_type type) {
    struct value *x = site->inputs[0].value;
    qrt_onnx_ignore(site, "saturate"); /* These two concern only 8-bit floats. */
    qrt_onnx_ignore(site, "round_mode");
    if (site->inputs[0].formula_type) {
        if (type == QRT_F32 || type == QRT_I32 || type == QRT_I64)
            return qrt_onnx_map_sizes(site, type == QRT_F32 ? SIZE_KEEP : SIZE_TRUNCATE, type);
        qrt_onnx_fail_dynamic(site, 0);
        return NULL;
    }
    if (x->type == type)
        return x;
    if (x->data)
        return cast_constant(site, type);
    if (x->type != QRT_U8 || type != QRT_F32)
        return REFUSE(site, "at run time only u8 can be cast, to a float; this casts %s to %s",
                      qrt_type_name(x->type), qrt_type_name(type));
    return qrt_build(site->graph, &qrt_op_convert, site->name, NULL, INPUTS(x));
}

static struct value *translate_cast(struct site *site) {
    int64_t element = qrt_onnx_integer(site, "to", 0);
    if (!qrt_onnx_type(element))
        return REFUSE(site, "element type number %" PRId64 " is not supported", element);
    return cast(site, qrt_onnx_type(element));
}

static struct value *translate_cast_like(struct site *site) {
    struct operand like = site->inputs[1];
    return cast(site, like.formula_type ? like.formula_type : like.value->type);
}

static struct value *translate_rounding(struct site *site) {
    const struct value *x = site->inputs[0].value;
    if (site->inputs[0].formula_type)
        return qrt_onnx_map_sizes(site, (enum size_function)site->variant, 0);
    if (!x->data || x->type != QRT_F32)
        return REFUSE(site, "it is supported only on float constants and on sizes");
    struct array from = qrt_value_array(site->graph, x);
    struct array to = qrt_array_create(site->graph->region, QRT_F32, from.shape);
    for (int64_t i = 0, count = qrt_array_elements(&from); i < count; i++)
        ((float *)to.data)[i] =
            (site->variant == SIZE_FLOOR ? floorf : ceilf)(((float *)from.data)[i]);
    return qrt_graph_constant(site->graph, site->name, to);
}

const struct translator qrt_onnx_constant_ops[] = {
    {"Constant", translate_constant, 0, 0, 0, 0},
    {"ConstantOfShape", translate_constant_of_shape, 1, 1, 0, 0},
    {"Shape", translate_shape, 1, 1, 0, FORMULAS_FIRST},
    {"Cast", translate_cast, 1, 1, 0, FORMULAS_FIRST},
    {"CastLike", translate_cast_like, 2, 2, 0, FORMULAS_ANY},
    {"Floor", translate_rounding, 1, 1, SIZE_FLOOR, FORMULAS_FIRST},
    {"Ceil", translate_rounding, 1, 1, SIZE_CEIL, FORMULAS_FIRST},
    {0},
};
