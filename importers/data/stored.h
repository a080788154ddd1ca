/* Arrays as files hold them: of any common type, order and endianness, and used in place. */
#ifndef QRT_IMPORTERS_DATA_STORED_H
#define QRT_IMPORTERS_DATA_STORED_H

#include "calib/graph/graph.h"
#include "importers/file.h"

struct element {
    char kind; /* As NumPy has it: 'f' float, 'i' signed, 'u' unsigned, 'b' bool. */
    int bytes;
    bool big_endian;
};

struct stored {
    struct element element;
    qrt_shape shape;
    int64_t strides[QRT_MAX_RANK]; /* In elements. */
    const uint8_t *data;
};

struct element qrt_element_of(qrt_type type);

/* A row-major array. */
struct stored qrt_stored_dense(struct element element, qrt_shape shape, const void *data);

/* Likewise, after checking that `bytes` has just the right size. */
bool qrt_stored_check(struct element element, qrt_shape shape, struct bytes bytes,
                      struct stored *stored, qrt_error *error);

int64_t qrt_stored_elements(const struct stored *stored);

/* `count` indices of the first axis, from `first`. */
struct stored qrt_stored_rows(const struct stored *stored, int64_t first, int64_t count);

/* One index of the first axis, without that axis. */
struct stored qrt_stored_item(const struct stored *stored, int64_t index);

/* Calls qrt_file_release on an array that lies in one piece in a mapped file. */
void qrt_stored_release(const struct stored *stored);

/* Writes the elements densely as `type`. Refuses a value that an integer type cannot hold. */
bool qrt_stored_convert(const struct stored *stored, qrt_type type, void *to, qrt_error *error);

/* NumPy's .npy files. */
#define NPY_MAGIC "\x93NUMPY"
bool qrt_npy_parse(struct region *region, struct bytes bytes, struct stored *stored,
                   qrt_error *error);
struct bytes qrt_npy_encode(struct region *region, const struct array *array);

/* The format of MNIST. */
bool qrt_is_idx(struct bytes bytes);
bool qrt_idx_parse(struct bytes bytes, struct stored *stored, qrt_error *error);

#endif
