/* The contents of ONNX tensors. */
#ifndef QRT_IMPORTERS_ONNX_TENSOR_H
#define QRT_IMPORTERS_ONNX_TENSOR_H

#include "calib/graph/graph.h"
#include "calib/graph/name_map.h"
#include "importers/file.h"
#include "importers/onnx/messages.h"

struct tensor_store {
    struct region *region;
    const char *model_path;
    struct name_map *files; /* The external data mapped so far: struct bytes. */
};

/* The type that holds an enum onnx_element: every float is f32. 0 if there is none. */
qrt_type qrt_onnx_type(int64_t element);

/* Copies only if the type or the alignment has to change. */
bool qrt_onnx_read_tensor(const struct tensor_store *store, const onnx_tensor *tensor,
                          struct array *array, qrt_error *error);

/* The `size` bytes that a tensor keeps in another file. */
bool qrt_onnx_read_external(const struct tensor_store *store, const onnx_tensor *tensor,
                            size_t size, struct bytes *bytes, qrt_error *error);

#endif
