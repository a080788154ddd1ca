#include "runtime/tensor.h"

#include <inttypes.h>
#include <stdio.h>

static const struct {
    const char *name;
    int64_t bytes;
} types[] = {
    {"unknown", 0},         [QRT_F32] = {"f32", 4}, [QRT_U8] = {"u8", 1},     [QRT_S8] = {"s8", 1},
    [QRT_I32] = {"i32", 4}, [QRT_I64] = {"i64", 8}, [QRT_BOOL] = {"bool", 1},
};

static size_t type_index(qrt_type type) {
    return (size_t)type < COUNT_OF(types) ? (size_t)type : 0;
}

int64_t qrt_type_bytes(qrt_type type) {
    return types[type_index(type)].bytes;
}

const char *qrt_type_name(qrt_type type) {
    return types[type_index(type)].name;
}

size_t qrt_tensor_bytes(qrt_type type, const qrt_shape *shape) {
    size_t bytes = shape->rank <= QRT_MAX_RANK ? (size_t)qrt_type_bytes(type) : 0;
    for (size_t axis = 0; bytes > 0 && axis < shape->rank; axis++)
        if (shape->dims[axis] < 0 || __builtin_mul_overflow(bytes, shape->dims[axis], &bytes))
            return 0;
    return bytes;
}

int64_t qrt_tensor_elements(const struct tensor *tensor) {
    int64_t elements = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        elements *= tensor->shape[axis];
    return elements;
}

bool qrt_tensor_is_dense(const struct tensor *tensor) {
    int64_t expected = 1;
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        if (tensor->shape[axis] > 1 && tensor->strides[axis] != expected)
            return false;
        expected *= tensor->shape[axis];
    }
    return true;
}

struct shape_text qrt_shape_text(int rank, const int64_t *dims) {
    struct shape_text shape = {"scalar"};
    size_t used = 0;
    for (int axis = 0; axis < rank; axis++)
        used += (size_t)snprintf(shape.text + used, sizeof shape.text - used, "%s%" PRId64,
                                 axis ? "x" : "", dims[axis]);
    return shape;
}

int64_t qrt_load_integer(qrt_type type, const void *data, int64_t index) {
    switch (type) {
    case QRT_I64:
        return ((const int64_t *)data)[index];
    case QRT_I32:
        return ((const int32_t *)data)[index];
    case QRT_S8:
        return ((const int8_t *)data)[index];
    default:
        return ((const uint8_t *)data)[index];
    }
}

void qrt_store_integer(qrt_type type, void *data, int64_t index, int64_t value) {
    if (type == QRT_I64)
        ((int64_t *)data)[index] = value;
    else if (type == QRT_I32)
        ((int32_t *)data)[index] = (int32_t)value;
    else
        ((uint8_t *)data)[index] = type == QRT_BOOL ? value != 0 : (uint8_t)value;
}
