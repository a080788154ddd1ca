#include "importers/tensorflow/tensor.h"

#include "importers/data/stored.h"
#include "runtime/tensor.h"

#include <inttypes.h>
#include <string.h>

#define MOST_ELEMENTS (INT64_C(1) << 31)

static const struct {
    qrt_type type;
    struct element element;
} types[] = {
    [TF_F32] = {QRT_F32, {'f', 4, false}},         [TF_F64] = {QRT_F32, {'f', 8, false}},
    [TF_F16] = {QRT_F32, {'f', 2, false}},         [TF_BF16] = {QRT_F32, {'u', 2, false}},
    [TF_U8] = {QRT_U8, {'u', 1, false}},           [TF_S8] = {QRT_S8, {'i', 1, false}},
    [TF_I16] = {QRT_I32, {'i', 2, false}},         [TF_U16] = {QRT_I32, {'u', 2, false}},
    [TF_I32] = {QRT_I32, {'i', 4, false}},         [TF_U32] = {QRT_I64, {'u', 4, false}},
    [TF_I64] = {QRT_I64, {'i', 8, false}},         [TF_U64] = {QRT_I64, {'u', 8, false}},
    [TF_BOOL] = {QRT_BOOL, {'b', 1, false}},       [TF_QUANTIZED_S8] = {QRT_S8, {'i', 1, false}},
    [TF_QUANTIZED_U8] = {QRT_U8, {'u', 1, false}},
};

bool qrt_tf_type(int32_t number, qrt_type *type, qrt_error *error) {
    *type = (uint32_t)number < COUNT_OF(types) ? types[number].type : 0;
    if (*type)
        return true;
    if (number == TF_STRING || number == TF_COMPLEX64 || number == TF_COMPLEX128)
        return qrt_fail(error,
                        "it holds %s, which qrt does not compute with; cut them off with --inputs "
                        "or --outputs",
                        number == TF_STRING ? "strings" : "complex numbers");
    return qrt_fail(error, "its element type, number %" PRId32 ", is not supported", number);
}

bool qrt_tf_fixed_shape(const tf_shape *message, qrt_shape *shape, qrt_error *error) {
    *shape = (qrt_shape){.rank = message ? message->n_dims : 0};
    if (shape->rank > QRT_MAX_RANK)
        return qrt_fail(error, "it has %zu dimensions, and the limit is %d", shape->rank,
                        QRT_MAX_RANK);
    int64_t count = 1;
    for (size_t axis = 0; message && axis < message->n_dims; axis++) {
        int64_t size = shape->dims[axis] = message->dims[axis]->size;
        if (size < 0 || size > MOST_ELEMENTS || (count *= max_i64(size, 1)) > MOST_ELEMENTS)
            return qrt_fail(error, "its size along axis %zu, %" PRId64 ", is out of range", axis,
                            size);
    }
    return true;
}

/* Fills `array` from `count` elements, of which the last is repeated. */
static bool fill(struct array array, int32_t number, struct element element, const void *data,
                 int64_t count, qrt_error *error) {
    struct stored stored = qrt_stored_dense(element, (qrt_shape){1, {count}}, data);
    if (count == 0)
        return true;
    if (!qrt_stored_convert(&stored, number == TF_BF16 ? QRT_I32 : array.type, array.data, error))
        return false;
    for (int64_t i = 0; number == TF_BF16 && i < count; i++)
        ((uint32_t *)array.data)[i] <<= 16;
    int64_t bytes = qrt_type_bytes(array.type);
    char *last = (char *)array.data + (count - 1) * bytes;
    for (int64_t i = qrt_array_elements(&array) - count; i > 0; i--)
        memcpy(last + i * bytes, last, (size_t)bytes);
    return true;
}

bool qrt_tf_decode(struct region *region, int32_t type, const tf_shape *shape, struct bytes content,
                   struct array *array, qrt_error *error) {
    if (!qrt_tf_type(type, &array->type, error) || !qrt_tf_fixed_shape(shape, &array->shape, error))
        return false;
    int64_t count = qrt_array_elements(array);
    if (content.size != (size_t)(count * types[type].element.bytes))
        return qrt_fail(error, "it is damaged: it has %zu bytes for a shape of %s", content.size,
                        qrt_shape_text((int)array->shape.rank, array->shape.dims).text);
    *array = qrt_array_create(region, array->type, array->shape);
    return fill(*array, type, types[type].element, content.data, count, error);
}

/* A tensor that is written as a list of numbers. */
struct listed {
    struct element element;
    const void *data;
    size_t count;
};

static struct listed find_list(struct region *region, const tf_tensor *tensor) {
    struct element element = types[tensor->type].element;
    switch (tensor->type) {
    case TF_F32:
        return (struct listed){element, tensor->floats, tensor->n_floats};
    case TF_F64:
        return (struct listed){element, tensor->doubles, tensor->n_doubles};
    case TF_I64:
        return (struct listed){element, tensor->longs, tensor->n_longs};
    case TF_U32:
        return (struct listed){element, tensor->unsigned_integers, tensor->n_unsigned_integers};
    case TF_U64:
        return (struct listed){element, tensor->unsigned_longs, tensor->n_unsigned_longs};
    case TF_BOOL:
        return (struct listed){{'u', 4, false}, tensor->flags, tensor->n_flags};
    case TF_F16:
    case TF_BF16: {
        uint16_t *halves = NEW(region, uint16_t, tensor->n_halves);
        for (size_t i = 0; i < tensor->n_halves; i++)
            halves[i] = (uint16_t)tensor->halves[i];
        return (struct listed){element, halves, tensor->n_halves};
    }
    default:
        return (struct listed){{'i', 4, false}, tensor->integers, tensor->n_integers};
    }
}

bool qrt_tf_read_tensor(struct region *region, const tf_tensor *tensor, struct array *array,
                        qrt_error *error) {
    if (tensor->content.len > 0)
        return qrt_tf_decode(region, tensor->type, tensor->shape,
                             (struct bytes){tensor->content.data, tensor->content.len}, array,
                             error);
    if (!qrt_tf_type(tensor->type, &array->type, error) ||
        !qrt_tf_fixed_shape(tensor->shape, &array->shape, error))
        return false;
    struct listed list = find_list(region, tensor);
    *array = qrt_array_create(region, array->type, array->shape);
    return fill(*array, tensor->type, list.element, list.data,
                min_i64((int64_t)list.count, qrt_array_elements(array)), error);
}
