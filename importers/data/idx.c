/* IDX: two zero bytes, a type, a rank, the sizes in 32 bits each, and the data; all big-endian. */
#include "importers/data/bytes.h"
#include "importers/data/stored.h"
#include "kernels/common.h"

static const struct element elements[] = {
    [0x08] = {'u', 1, false}, [0x09] = {'i', 1, false}, [0x0B] = {'i', 2, true},
    [0x0C] = {'i', 4, true},  [0x0D] = {'f', 4, true},  [0x0E] = {'f', 8, true},
};

bool qrt_is_idx(struct bytes bytes) {
    return HAS_MAGIC(bytes, "\0\0") && bytes.size >= 4 && bytes.data[2] < COUNT_OF(elements) &&
           elements[bytes.data[2]].kind && bytes.data[3] >= 1 && bytes.data[3] <= QRT_MAX_RANK;
}

bool qrt_idx_parse(struct bytes bytes, struct stored *stored, qrt_error *error) {
    qrt_shape shape = {.rank = bytes.data[3]};
    size_t header_bytes = 4 + 4 * shape.rank;
    if (bytes.size < header_bytes)
        return qrt_fail(error, "its IDX header is truncated");
    for (size_t axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = (int64_t)load_unsigned(bytes.data + 4 + 4 * axis, 4, true);
    return qrt_stored_check(elements[bytes.data[2]], shape, bytes_after(bytes, header_bytes),
                            stored, error);
}
