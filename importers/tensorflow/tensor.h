/* TensorFlow's element types and stored tensors. Every float becomes f32, and an integer that the
 * graph has no type for becomes a wider one. */
#ifndef QRT_IMPORTERS_TENSORFLOW_TENSOR_H
#define QRT_IMPORTERS_TENSORFLOW_TENSOR_H

#include "calib/graph/graph.h"
#include "importers/file.h"
#include "importers/tensorflow/messages.h"

bool qrt_tf_type(int32_t number, qrt_type *type, qrt_error *error);

/* Refuses a shape with open sizes. NULL is a scalar. */
bool qrt_tf_fixed_shape(const tf_shape *message, qrt_shape *shape, qrt_error *error);

/* From little-endian elements. */
bool qrt_tf_decode(struct region *region, int32_t type, const tf_shape *shape, struct bytes content,
                   struct array *array, qrt_error *error);

bool qrt_tf_read_tensor(struct region *region, const tf_tensor *tensor, struct array *array,
                        qrt_error *error);

#endif
