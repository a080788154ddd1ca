/* oneDNN's C API, alike for versions 2.6 and 3. Tensors are f32 unless a type is given.
 *
 * Every object belongs to a region. After a failure each call does nothing and returns NULL, so a
 * chain of calls needs one qrt_onednn_check at its end. */
#ifndef QRT_CALIB_OBSERVE_ONEDNN_H
#define QRT_CALIB_OBSERVE_ONEDNN_H

#include "calib/graph/region.h"

#include <oneapi/dnnl/dnnl.h>

#if DNNL_VERSION_MAJOR >= 3
typedef const_dnnl_memory_desc_t onednn_layout;
#else
typedef const dnnl_memory_desc_t *onednn_layout;
#endif

struct onednn {
    struct region *region;
    dnnl_engine_t engine;
    dnnl_stream_t stream;
    dnnl_status_t status; /* The first failure. */
};

/* Height, then width. A dilation of 0 is none, as oneDNN counts. */
struct onednn_window {
    dnnl_dims_t size, stride, dilation, before, after;
};

struct onednn_convolution {
    onednn_layout input, weights, bias, output;
    struct onednn_window window;
    const_dnnl_primitive_attr_t attributes; /* May be NULL. */
};

struct onednn_pooling {
    dnnl_alg_kind_t algorithm;
    onednn_layout input, output;
    struct onednn_window window;
};

struct onednn *qrt_onednn_create(struct region *region);

/* Records `status`, and says whether all has gone well so far. */
bool qrt_onednn_note(struct onednn *onednn, dnnl_status_t status);
bool qrt_onednn_check(const struct onednn *onednn, qrt_error *error);

onednn_layout qrt_onednn_layout(struct onednn *onednn, int rank, const dnnl_dim_t *dims,
                                dnnl_format_tag_t tag);
onednn_layout qrt_onednn_typed_layout(struct onednn *onednn, dnnl_data_type_t type, int rank,
                                      const dnnl_dim_t *dims, dnnl_format_tag_t tag);

/* `data` may be DNNL_MEMORY_ALLOCATE or DNNL_MEMORY_NONE. */
dnnl_memory_t qrt_onednn_memory(struct onednn *onednn, onednn_layout layout, void *data);

/* Consumes `description`, which is NULL after a failure. */
dnnl_primitive_t qrt_onednn_primitive(struct onednn *onednn, dnnl_primitive_desc_t description);

dnnl_primitive_t qrt_onednn_convolution(struct onednn *onednn,
                                        const struct onednn_convolution *convolution);
dnnl_primitive_t qrt_onednn_pooling(struct onednn *onednn, const struct onednn_pooling *pooling);
dnnl_primitive_t qrt_onednn_reorder(struct onednn *onednn, onednn_layout from, onednn_layout to);

/* The layout that a primitive chose for an operand, such as dnnl_query_weights_md. */
onednn_layout qrt_onednn_chosen(const struct onednn *onednn, const_dnnl_primitive_t primitive,
                                dnnl_query_t operand);

/* Runs a primitive to its end. */
void qrt_onednn_run(struct onednn *onednn, const_dnnl_primitive_t primitive,
                    const dnnl_exec_arg_t *arguments, int count);

/* A copy of `data` in another layout. */
dnnl_memory_t qrt_onednn_copy(struct onednn *onednn, const void *data, onednn_layout from,
                              onednn_layout to);

#endif
