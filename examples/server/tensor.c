#include "tensor.h"

#include "failure.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name;
    json_int_t min, max;
} datatypes[] = {
    [QRT_F32] = {"FP32", 0, 0},
    [QRT_U8] = {"UINT8", 0, UINT8_MAX},
    [QRT_S8] = {"INT8", INT8_MIN, INT8_MAX},
    [QRT_I32] = {"INT32", INT32_MIN, INT32_MAX},
    [QRT_I64] = {"INT64", INT64_MIN, INT64_MAX},
    [QRT_BOOL] = {"BOOL", 0, 1},
};

static size_t element_bytes(qrt_type type) {
    return qrt_tensor_bytes(type, &(qrt_shape){0});
}

bool tensor_allocate(struct tensor *tensor, qrt_error *error) {
    tensor->data = malloc(qrt_tensor_bytes(tensor->type, &tensor->shape) + 1);
    return tensor->data || out_of_memory(error);
}

static bool read_type(struct tensor *tensor, const char *name, qrt_error *error) {
    for (tensor->type = QRT_F32; name && tensor->type <= QRT_BOOL; tensor->type++)
        if (strcmp(name, datatypes[tensor->type].name) == 0)
            return true;
    return refuse(error, "input '%s': datatype should be FP32, UINT8, INT8, INT32, INT64 or BOOL",
                  tensor->name);
}

static bool read_shape(struct tensor *tensor, const json_t *shape, size_t *bytes,
                       qrt_error *error) {
    tensor->shape.rank = json_array_size(shape);
    bool valid = json_is_array(shape) && tensor->shape.rank <= QRT_MAX_RANK;
    *bytes = element_bytes(tensor->type);
    for (size_t axis = 0; valid && axis < tensor->shape.rank; axis++) {
        const json_t *dim = json_array_get(shape, axis);
        tensor->shape.dims[axis] = json_integer_value(dim);
        valid = json_is_integer(dim) && json_integer_value(dim) >= 0 &&
                !__builtin_mul_overflow(*bytes, json_integer_value(dim), bytes);
    }
    return valid || refuse(error, "input '%s': shape should list up to %d sizes that fit in memory",
                           tensor->name, QRT_MAX_RANK);
}

static bool store(struct tensor *tensor, size_t index, const json_t *value) {
    if (tensor->type == QRT_F32) {
        float real = (float)json_number_value(value);
        ((float *)tensor->data)[index] = real;
        return json_is_number(value) && isfinite(real);
    }
    bool truth = tensor->type == QRT_BOOL && json_is_boolean(value);
    json_int_t integer = truth ? json_is_true(value) : json_integer_value(value);
    size_t size = element_bytes(tensor->type);
    memcpy((char *)tensor->data + index * size, &integer, size); /* qrt is little-endian. */
    return (truth || json_is_integer(value)) && integer >= datatypes[tensor->type].min &&
           integer <= datatypes[tensor->type].max;
}

/* Elements may be flat, or nested as deeply as jansson parses. */
static size_t count_elements(const json_t *data) {
    size_t count = !json_is_array(data);
    for (size_t i = 0; i < json_array_size(data); i++)
        count += count_elements(json_array_get(data, i));
    return count;
}

static bool store_all(struct tensor *tensor, const json_t *data, size_t *index, qrt_error *error) {
    if (!json_is_array(data) && !store(tensor, (*index)++, data))
        return refuse(error, "input '%s': element %zu is not a valid %s", tensor->name, *index - 1,
                      datatypes[tensor->type].name);
    for (size_t i = 0; i < json_array_size(data); i++)
        if (!store_all(tensor, json_array_get(data, i), index, error))
            return false;
    return true;
}

static bool read_json(struct tensor *tensor, const json_t *data, size_t bytes, qrt_error *error) {
    if (!data)
        return refuse(error, "input '%s' has neither data nor binary_data_size", tensor->name);
    size_t expected = bytes / element_bytes(tensor->type);
    size_t found = count_elements(data);
    if (found != expected)
        return refuse(error, "input '%s': its shape takes %zu elements, but data has %zu",
                      tensor->name, expected, found);
    return tensor_allocate(tensor, error) && store_all(tensor, data, &(size_t){0}, error);
}

bool tensor_read(struct tensor *tensor, const json_t *input, struct bytes *binary,
                 qrt_error *error) {
    size_t bytes = 0;
    if (!read_type(tensor, json_string_value(json_object_get(input, "datatype")), error) ||
        !read_shape(tensor, json_object_get(input, "shape"), &bytes, error))
        return false;
    const json_t *size = json_object_get(json_object_get(input, "parameters"), "binary_data_size");
    if (!size)
        return read_json(tensor, json_object_get(input, "data"), bytes, error);
    if ((size_t)json_integer_value(size) != bytes || bytes > binary->size)
        return refuse(
            error,
            "input '%s': its shape takes %zu bytes, but binary_data_size is %" JSON_INTEGER_FORMAT
            " and the body has %zu left",
            tensor->name, bytes, json_integer_value(size), binary->size);
    if (!tensor_allocate(tensor, error))
        return false;
    memcpy(tensor->data, binary->data, bytes);
    *binary = (struct bytes){binary->data + bytes, binary->size - bytes};
    return true;
}

/* Takes `value`, and gives up on the whole array when either could not be made. */
static json_t *append(json_t *array, json_t *value) {
    if (json_array_append_new(array, value) == 0)
        return array;
    json_decref(array);
    return NULL;
}

json_t *tensor_describe(const struct tensor *tensor) {
    json_t *shape = json_array();
    for (size_t axis = 0; axis < tensor->shape.rank; axis++)
        shape = append(shape, json_integer(tensor->shape.dims[axis]));
    return json_pack("{ss ss so}", "name", tensor->name, "datatype", datatypes[tensor->type].name,
                     "shape", shape);
}

static json_t *element(const struct tensor *tensor, size_t index) {
    switch (tensor->type) {
    case QRT_F32: {
        float real = ((const float *)tensor->data)[index];
        return isfinite(real) ? json_real(real) : json_null(); /* JSON has no such numbers. */
    }
    case QRT_U8:
        return json_integer(((const uint8_t *)tensor->data)[index]);
    case QRT_S8:
        return json_integer(((const int8_t *)tensor->data)[index]);
    case QRT_I32:
        return json_integer(((const int32_t *)tensor->data)[index]);
    case QRT_I64:
        return json_integer(((const int64_t *)tensor->data)[index]);
    default:
        return json_boolean(((const uint8_t *)tensor->data)[index]);
    }
}

json_t *tensor_elements(const struct tensor *tensor) {
    size_t count = qrt_tensor_bytes(QRT_U8, &tensor->shape);
    json_t *elements = json_array();
    for (size_t i = 0; elements && i < count; i++)
        elements = append(elements, element(tensor, i));
    return elements;
}
