#include "importers/onnx/tensor.h"

#include "importers/common/elements.h"
#include "runtime/tensor.h"

#include <inttypes.h>

/* A u64 keeps its bits, as it does where it is used in place. */
static const struct element_type elements[] = {
    [ONNX_F32] = {QRT_F32, 32, AS_IEEE},     [ONNX_U8] = {QRT_U8, 8, AS_UNSIGNED},
    [ONNX_S8] = {QRT_S8, 8, AS_SIGNED},      [ONNX_U16] = {QRT_I32, 16, AS_UNSIGNED},
    [ONNX_I16] = {QRT_I32, 16, AS_SIGNED},   [ONNX_I32] = {QRT_I32, 32, AS_SIGNED},
    [ONNX_I64] = {QRT_I64, 64, AS_SIGNED},   [ONNX_BOOL] = {QRT_BOOL, 8, AS_UNSIGNED},
    [ONNX_F16] = {QRT_F32, 16, AS_IEEE},     [ONNX_F64] = {QRT_F32, 64, AS_IEEE},
    [ONNX_U32] = {QRT_I64, 32, AS_UNSIGNED}, [ONNX_U64] = {QRT_I64, 64, AS_SIGNED},
    [ONNX_BF16] = {QRT_F32, 16, AS_BFLOAT},
};

qrt_type qrt_onnx_type(int64_t element) {
    return element > 0 && element < (int64_t)COUNT_OF(elements) ? elements[element].type : 0;
}

/* Little-endian elements, each in the low bytes of a slot: typed fields keep narrow ones in int32.
 */
struct slots {
    struct bytes bytes;
    size_t width;
};

static struct slots typed_slots(const onnx_tensor *tensor) {
    switch (tensor->type) {
    case ONNX_F32:
        return (struct slots){{(const uint8_t *)tensor->float_data, tensor->n_float_data * 4}, 4};
    case ONNX_F64:
        return (struct slots){{(const uint8_t *)tensor->double_data, tensor->n_double_data * 8}, 8};
    case ONNX_I64:
        return (struct slots){{(const uint8_t *)tensor->int64_data, tensor->n_int64_data * 8}, 8};
    case ONNX_U32:
    case ONNX_U64:
        return (struct slots){{(const uint8_t *)tensor->uint64_data, tensor->n_uint64_data * 8}, 8};
    default:
        return (struct slots){{(const uint8_t *)tensor->int32_data, tensor->n_int32_data * 4}, 4};
    }
}

static bool read_shape(const onnx_tensor *tensor, qrt_shape *shape, size_t *count,
                       qrt_error *error) {
    if (tensor->n_dims > QRT_MAX_RANK)
        return qrt_fail(error, "it has %zu dimensions, and the limit is %d", tensor->n_dims,
                        QRT_MAX_RANK);
    *shape = (qrt_shape){.rank = tensor->n_dims};
    *count = 1;
    int64_t extent = 1; /* Leaves out sizes of 0, which would hide an overflow. */
    for (size_t axis = 0; axis < shape->rank; axis++) {
        int64_t size = shape->dims[axis] = tensor->dims[axis];
        if (size < 0 || __builtin_mul_overflow(extent, max_i64(size, 1), &extent) ||
            extent > INT64_MAX / 8)
            return qrt_fail(error, "its shape %s is impossible",
                            qrt_shape_text((int)shape->rank, tensor->dims).text);
        *count *= (size_t)size;
    }
    return true;
}

bool qrt_onnx_read_tensor(const struct tensor_store *store, const onnx_tensor *tensor,
                          struct array *array, qrt_error *error) {
    qrt_type type = qrt_onnx_type(tensor->type);
    if (!type)
        return qrt_fail(error,
                        "its element type, number %" PRId32 ", is not supported; export the model "
                        "in fp32, fp16 or bf16",
                        tensor->type);
    qrt_shape shape;
    size_t count = 0;
    if (!read_shape(tensor, &shape, &count, error))
        return false;
    const struct element_type *element = &elements[tensor->type];
    size_t stored = (size_t)element->bits / 8;
    struct slots slots = {{tensor->raw_data.data, tensor->raw_data.len}, stored};
    if (tensor->data_location == ONNX_EXTERNAL) {
        if (!qrt_onnx_read_external(store, tensor, count * stored, &slots.bytes, error))
            return false;
    } else if (slots.bytes.size == 0) {
        slots = typed_slots(tensor);
    }
    if (slots.bytes.size != count * slots.width)
        return qrt_fail(error, "its shape %s needs %zu bytes, but it holds %zu",
                        qrt_shape_text((int)shape.rank, shape.dims).text, count * slots.width,
                        slots.bytes.size);
    bool as_is = stored == slots.width && stored == (size_t)qrt_type_bytes(type);
    if (count > 0 && as_is && (uintptr_t)slots.bytes.data % stored == 0) {
        *array = (struct array){type, shape, (void *)slots.bytes.data};
        return true;
    }
    *array = qrt_array_create(store->region, type, shape);
    for (size_t i = 0; i < count; i++)
        qrt_decode_element(element, slots.bytes.data + i * slots.width, 0, array->data, (int64_t)i);
    return true;
}
