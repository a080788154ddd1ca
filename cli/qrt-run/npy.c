/* NumPy's .npy: a magic number, a Python dictionary, and the elements. */
#include "qrt-run.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char *const descriptions[] = {
    [QRT_F32] = "<f4", [QRT_U8] = "|u1",  [QRT_S8] = "|i1",
    [QRT_I32] = "<i4", [QRT_I64] = "<i8", [QRT_BOOL] = "|b1",
};

struct array {
    char order, kind; /* As in "<f4". */
    size_t element_bytes;
    uint64_t sign_bit; /* 0 unless it holds signed integers. */
    bool column_major;
    qrt_shape shape;
    const unsigned char *data;
};

/* What follows `key` in the dictionary, or "". */
static const char *find_value(const char *header, const char *key) {
    const char *found = strstr(header, key);
    return found ? found + strlen(key) + strspn(found + strlen(key), "'\": ") : "";
}

static bool parse_shape(const char *text, qrt_shape *shape) {
    if (*text++ != '(')
        return false;
    for (text += strspn(text, " "); *text != ')'; text += strspn(text, "L, ")) {
        char *end = NULL;
        long long size = strtoll(text, &end, 10);
        if (end == text || size < 0 || shape->rank == QRT_MAX_RANK)
            return false;
        shape->dims[shape->rank++] = size;
        text = end;
    }
    return true;
}

static bool parse_dictionary(const char *header, struct array *array, qrt_error *error) {
    const char *type = find_value(header, "descr");
    if (!parse_shape(find_value(header, "shape"), &array->shape))
        return fail(error, "its header has no shape of up to %d axes", QRT_MAX_RANK);
    if (strlen(type) < 4 || !strchr("<>|=", type[0]) || !strchr("fiub", type[1]) ||
        !strchr(type[1] == 'f' ? "248" : "1248", type[2]) || !strchr("'\"", type[3]))
        return fail(error, "its elements should be plain numbers, but are '%.*s'",
                    (int)strcspn(type, "'\""), type);
    array->order = type[0];
    array->kind = type[1];
    array->element_bytes = (size_t)(type[2] - '0');
    array->sign_bit = array->kind == 'i' ? (uint64_t)1 << (8 * array->element_bytes - 1) : 0;
    array->column_major = *find_value(header, "fortran_order") == 'T';
    return true;
}

static uint64_t read_number(const unsigned char *bytes, size_t size, char order) {
    uint64_t number = 0;
    for (size_t i = 0; i < size; i++)
        number = number << 8 | bytes[order == '>' ? i : size - 1 - i];
    return number;
}

static bool parse_array(struct file file, struct array *array, qrt_error *error) {
    const size_t length_at = 8;
    size_t text_at = file.size > length_at && file.bytes[6] == 1 ? 10 : 12;
    size_t data_at = text_at;
    if (file.size >= text_at)
        data_at += read_number(file.bytes + length_at, text_at - length_at, '<');
    if (data_at > file.size || data_at == text_at)
        return fail(error, "its header is cut short");
    file.bytes[data_at - 1] = '\0'; /* It was a newline. */
    if (!parse_dictionary((const char *)file.bytes + text_at, array, error))
        return false;
    double needed = (double)array->element_bytes;
    for (size_t axis = 0; axis < array->shape.rank; axis++)
        needed *= (double)array->shape.dims[axis];
    if (needed > (double)(file.size - data_at))
        return fail(error, "it is truncated: it should hold %.0f bytes of data, but holds %zu",
                    needed, file.size - data_at);
    array->data = file.bytes + data_at;
    return true;
}

/* The bits of the element at a row-major position. */
static uint64_t element_bits(const struct array *array, size_t position) {
    size_t stored = array->column_major ? 0 : position;
    for (size_t axis = array->shape.rank; array->column_major && axis-- > 0;) {
        size_t size = (size_t)array->shape.dims[axis];
        stored = stored * size + position % size;
        position /= size;
    }
    return read_number(array->data + stored * array->element_bytes, array->element_bytes,
                       array->order);
}

static float half_to_float(uint64_t bits) {
    int exponent = (int)(bits >> 10 & 31);
    float fraction = (float)(bits & 1023);
    float size = exponent == 0 ? ldexpf(fraction, -24) : ldexpf(1024 + fraction, exponent - 25);
    if (exponent == 31)
        size = fraction == 0 ? INFINITY : NAN;
    return bits >> 15 ? -size : size;
}

static float to_float(uint64_t bits, size_t bytes) {
    union {
        uint64_t bits;
        double wide;
        float narrow;
    } number = {bits};
    if (bytes == 2)
        return half_to_float(bits);
    return bytes == 4 ? number.narrow : (float)number.wide;
}

static bool store_integer(const struct array *array, size_t position, struct tensor *tensor,
                          qrt_error *error) {
    static const int64_t limits[][2] = {
        [QRT_U8] = {0, UINT8_MAX},
        [QRT_S8] = {INT8_MIN, INT8_MAX},
        [QRT_I32] = {INT32_MIN, INT32_MAX},
        [QRT_I64] = {INT64_MIN, INT64_MAX},
        [QRT_BOOL] = {0, 1},
    };
    qrt_type type = tensor->port->type;
    uint64_t sign = array->sign_bit;
    int64_t value = (int64_t)((element_bits(array, position) ^ sign) - sign);
    if (value < (sign ? limits[type][0] : 0) || value > limits[type][1])
        return fail(error, "element %zu does not fit the input's type, '%s'", position,
                    descriptions[type]);
    memcpy((char *)tensor->data + position * element_bytes(type), &value, element_bytes(type));
    return true;
}

bool read_npy(struct file file, struct tensor *tensor, qrt_error *error) {
    struct array array = {0};
    if (!parse_array(file, &array, error))
        return false;
    qrt_type type = tensor->port->type;
    if ((array.kind == 'f') != (type == QRT_F32))
        return fail(error, "its elements should be '%s', but are '%c%c%zu'", descriptions[type],
                    array.order, array.kind, array.element_bytes);
    tensor->shape = array.shape;
    if (array.shape.rank + 1 == tensor->port->min.rank) { /* One sample, with no batch axis. */
        tensor->shape = (qrt_shape){array.shape.rank + 1, {1}};
        memcpy(tensor->shape.dims + 1, array.shape.dims, array.shape.rank * sizeof(int64_t));
    }
    if (!allocate_tensor(tensor, error))
        return false;
    size_t count = element_count(tensor);
    for (size_t i = 0; i < count; i++) {
        if (type == QRT_F32)
            ((float *)tensor->data)[i] = to_float(element_bits(&array, i), array.element_bytes);
        else if (!store_integer(&array, i, tensor, error))
            return false;
    }
    return true;
}

struct npy_header npy_header(const struct tensor *tensor) {
    const size_t text_at = 10;
    struct npy_header header = {"\x93NUMPY\x01", text_at};
    header.size += (size_t)sprintf(header.bytes + header.size,
                                   "{'descr': '%s', 'fortran_order': False, 'shape': (",
                                   descriptions[tensor->port->type]);
    for (size_t axis = 0; axis < tensor->shape.rank; axis++)
        header.size +=
            (size_t)sprintf(header.bytes + header.size, "%" PRId64 ",", tensor->shape.dims[axis]);
    int padding = (int)(-(header.size + strlen(")}\n")) % 64);
    header.size += (size_t)sprintf(header.bytes + header.size, ")}%*s\n", padding, "");
    header.bytes[8] = (char)(header.size - text_at);
    return header;
}
