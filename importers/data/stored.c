#include "importers/data/stored.h"

#include "importers/common/elements.h"
#include "importers/data/bytes.h"
#include "runtime/tensor.h"

#include <inttypes.h>
#include <math.h>

static const struct {
    char kind;
    int64_t min, max;
} types[] = {
    [QRT_F32] = {'f', 0, 0},
    [QRT_U8] = {'u', 0, UINT8_MAX},
    [QRT_S8] = {'i', INT8_MIN, INT8_MAX},
    [QRT_I32] = {'i', INT32_MIN, INT32_MAX},
    [QRT_I64] = {'i', INT64_MIN, INT64_MAX},
    [QRT_BOOL] = {'b', 0, 1},
};

struct element qrt_element_of(qrt_type type) {
    return (struct element){types[type].kind, (int)qrt_type_bytes(type), false};
}

struct stored qrt_stored_dense(struct element element, qrt_shape shape, const void *data) {
    struct stored stored = {.element = element, .shape = shape, .data = data};
    int64_t stride = 1;
    for (size_t axis = shape.rank; axis-- > 0; stride *= shape.dims[axis])
        stored.strides[axis] = stride;
    return stored;
}

bool qrt_stored_check(struct element element, qrt_shape shape, struct bytes bytes,
                      struct stored *stored, qrt_error *error) {
    struct shape_text text = qrt_shape_text((int)shape.rank, shape.dims);
    int64_t size = element.bytes;
    bool empty = false;
    for (size_t axis = 0; axis < shape.rank; axis++) {
        int64_t count = shape.dims[axis];
        empty |= count == 0;
        if (count < 0 || __builtin_mul_overflow(size, max_i64(count, 1), &size))
            return qrt_fail(error, "its header is damaged: no array has shape %s", text.text);
    }
    /* A sample may be empty, as a decoder's first past is; but there must be one. */
    if (empty && shape.dims[0] == 0)
        return qrt_fail(error, "its array is empty, with shape %s", text.text);
    size = empty ? 0 : size;
    if ((uint64_t)size != bytes.size)
        return qrt_fail(error, "it is %s: shape %s takes %" PRId64 " bytes, and it holds %zu",
                        (uint64_t)size > bytes.size ? "truncated" : "too long", text.text, size,
                        bytes.size);
    *stored = qrt_stored_dense(element, shape, bytes.data);
    return true;
}

int64_t qrt_stored_elements(const struct stored *stored) {
    return (int64_t)qrt_tensor_bytes(QRT_U8, &stored->shape);
}

struct stored qrt_stored_rows(const struct stored *stored, int64_t first, int64_t count) {
    struct stored rows = *stored;
    rows.data += first * stored->strides[0] * stored->element.bytes;
    rows.shape.dims[0] = count;
    return rows;
}

struct stored qrt_stored_item(const struct stored *stored, int64_t index) {
    struct stored item = qrt_stored_rows(stored, index, 1);
    item.shape.rank--;
    memmove(item.shape.dims, item.shape.dims + 1, item.shape.rank * sizeof *item.shape.dims);
    memmove(item.strides, item.strides + 1, item.shape.rank * sizeof *item.strides);
    return item;
}

static bool is_dense(const struct stored *stored) {
    struct stored dense = qrt_stored_dense(stored->element, stored->shape, stored->data);
    return memcmp(dense.strides, stored->strides, stored->shape.rank * sizeof *dense.strides) == 0;
}

void qrt_stored_release(const struct stored *stored) {
    size_t size = (size_t)(qrt_stored_elements(stored) * stored->element.bytes);
    if (is_dense(stored))
        qrt_file_release((struct bytes){stored->data, size});
}

static double float_value(uint64_t bits, int bytes) {
    union {
        uint64_t bits;
        double wide;
        float narrow;
    } value = {bits};
    return bytes == 8 ? value.wide : bytes == 4 ? value.narrow : qrt_half_to_float(bits);
}

/* One element, which is `integer` too if it is `whole`. */
struct number {
    double real;
    int64_t integer;
    bool whole;
};

static struct number load_number(struct element element, const uint8_t *at) {
    uint64_t bits = load_unsigned(at, element.bytes, element.big_endian);
    if (element.kind == 'f') {
        double real = float_value(bits, element.bytes);
        bool whole = fabs(real) < 0x1p63 && real == (double)(int64_t)real;
        return (struct number){real, whole ? (int64_t)real : 0, whole};
    }
    if (element.kind != 'i')
        return (struct number){(double)bits, (int64_t)bits, bits <= INT64_MAX};
    int spare = 64 - 8 * element.bytes;
    int64_t integer = (int64_t)(bits << spare) >> spare;
    return (struct number){(double)integer, integer, true};
}

static bool store_number(struct number number, qrt_type type, uint8_t *to, qrt_error *error) {
    if (type == QRT_F32) {
        memcpy(to, &(float){(float)number.real}, sizeof(float));
        return true;
    }
    if (!number.whole || number.integer < types[type].min || number.integer > types[type].max)
        return qrt_fail(error, "it holds the value %.9g, which does not fit in %s", number.real,
                        qrt_type_name(type));
    memcpy(to, &number.integer, (size_t)qrt_type_bytes(type)); /* The low bytes come first. */
    return true;
}

bool qrt_stored_convert(const struct stored *stored, qrt_type type, void *to, qrt_error *error) {
    struct element from = stored->element;
    struct element wanted = qrt_element_of(type);
    int64_t count = qrt_stored_elements(stored);
    if (from.kind == wanted.kind && from.bytes == wanted.bytes && !from.big_endian &&
        type != QRT_BOOL && is_dense(stored)) {
        memcpy(to, stored->data, (size_t)(count * from.bytes));
        return true;
    }
    int64_t index[QRT_MAX_RANK] = {0};
    for (int64_t i = 0, offset = 0; i < count; i++) {
        struct number number = load_number(from, stored->data + offset * from.bytes);
        if (!store_number(number, type, (uint8_t *)to + i * wanted.bytes, error))
            return false;
        for (size_t axis = stored->shape.rank; axis-- > 0;) {
            offset += stored->strides[axis];
            if (++index[axis] < stored->shape.dims[axis])
                break;
            offset -= index[axis] * stored->strides[axis];
            index[axis] = 0;
        }
    }
    return true;
}
