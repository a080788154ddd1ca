/* .npy: the magic, a version, the header's length, and a header such as
 * {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), } before the data. */
#include "importers/data/bytes.h"
#include "importers/data/stored.h"
#include "kernels/common.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

enum { VERSION_AT = 6, LENGTH_AT = 8, HEADER_ALIGNMENT = 64 };

/* What follows a key and its colon; empty if the key is missing. */
static const char *find_value(const char *header, const char *key) {
    const char *found = strstr(header, key);
    return found ? found + strlen(key) + strspn(found + strlen(key), "'\": ") : "";
}

static bool parse_element(const char *text, struct element *element) {
    element->big_endian = *text == '>';
    text += strspn(text, "<>|=");
    if (!*text || !strchr("fiub", *text) || !text[1] || !strchr("1248", text[1]) ||
        isdigit((uint8_t)text[2]))
        return false;
    element->kind = text[0];
    element->bytes = text[1] - '0';
    return element->kind != 'f' || element->bytes > 1;
}

static bool parse_shape(const char *text, qrt_shape *shape) {
    if (*text++ != '(')
        return false;
    for (char *end; *(text += strspn(text, " ,L")) != ')'; text = end) {
        if (!isdigit((uint8_t)*text) || shape->rank == QRT_MAX_RANK)
            return false;
        shape->dims[shape->rank++] = strtoll(text, &end, 10);
    }
    return true;
}

static void use_column_order(struct stored *stored) {
    int64_t stride = 1;
    for (size_t axis = 0; axis < stored->shape.rank; stride *= stored->shape.dims[axis++])
        stored->strides[axis] = stride;
}

bool qrt_npy_parse(struct region *region, struct bytes bytes, struct stored *stored,
                   qrt_error *error) {
    if (!HAS_MAGIC(bytes, NPY_MAGIC))
        return qrt_fail(error, "it is %s", bytes.size ? "no .npy array" : "empty");
    int length_bytes = bytes.size > VERSION_AT && bytes.data[VERSION_AT] > 1 ? 4 : 2;
    size_t start = LENGTH_AT + (size_t)length_bytes;
    size_t length = bytes.size < start ? 0 : load_little(bytes.data + LENGTH_AT, length_bytes);
    if (bytes.size < start + length)
        return qrt_fail(error, "its .npy header is truncated");
    const char *header = memcpy(NEW(region, char, length + 1), bytes.data + start, length);
    const char *type = find_value(header, "descr");
    struct element element;
    if (!parse_element(type, &element))
        return qrt_fail(error, "its elements are of type '%.*s'; save floats, integers or bools",
                        (int)strcspn(type, "'\""), type);
    qrt_shape shape = {0};
    if (!parse_shape(find_value(header, "shape"), &shape))
        return qrt_fail(error, "its .npy header has no shape of at most %d axes", QRT_MAX_RANK);
    if (!qrt_stored_check(element, shape, bytes_after(bytes, start + length), stored, error))
        return false;
    if (*find_value(header, "fortran_order") == 'T')
        use_column_order(stored);
    return true;
}

struct bytes qrt_npy_encode(struct region *region, const struct array *array) {
    const char *shape = "";
    for (size_t axis = 0; axis < array->shape.rank; axis++)
        shape =
            qrt_format(region, "%s%s%" PRId64, shape, axis ? ", " : "", array->shape.dims[axis]);
    struct element element = qrt_element_of(array->type);
    const char *header =
        qrt_format(region, "{'descr': '%c%c%d', 'fortran_order': False, 'shape': (%s%s), }",
                   element.bytes == 1 ? '|' : '<', element.kind, element.bytes, shape,
                   array->shape.rank == 1 ? "," : "");
    int start = LENGTH_AT + 2;
    int length = (int)round_up(start + (int64_t)strlen(header) + 1, HEADER_ALIGNMENT) - start;
    const char *front = qrt_format(region, "%s%c%c%c%c%-*s\n", NPY_MAGIC, 1, 0, length % 256,
                                   length / 256, length - 1, header);
    size_t front_bytes = (size_t)start + (size_t)length;
    size_t data_bytes = qrt_tensor_bytes(array->type, &array->shape);
    uint8_t *file = NEW(region, uint8_t, front_bytes + data_bytes);
    memcpy(file, front, front_bytes);
    memcpy(file + front_bytes, array->data, data_bytes);
    return (struct bytes){file, front_bytes + data_bytes};
}
