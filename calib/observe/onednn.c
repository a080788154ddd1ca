#include "calib/observe/onednn.h"

#include <oneapi/dnnl/dnnl_debug.h>

#define RELEASE(kind)                                                                              \
    static void release_##kind(void *object) {                                                     \
        dnnl_##kind##_destroy(object);                                                             \
    }
RELEASE(engine)
RELEASE(stream)
RELEASE(memory)
RELEASE(primitive)

static bool failed(const struct onednn *onednn) {
    return onednn->status != dnnl_success;
}

bool qrt_onednn_note(struct onednn *onednn, dnnl_status_t status) {
    if (!failed(onednn))
        onednn->status = status;
    return !failed(onednn);
}

bool qrt_onednn_check(const struct onednn *onednn, qrt_error *error) {
    return !failed(onednn) || qrt_fail(error, "oneDNN failed: %s", dnnl_status2str(onednn->status));
}

#if DNNL_VERSION_MAJOR >= 3

RELEASE(memory_desc)

onednn_layout qrt_onednn_typed_layout(struct onednn *onednn, dnnl_data_type_t type, int rank,
                                      const dnnl_dim_t *dims, dnnl_format_tag_t tag) {
    dnnl_memory_desc_t layout = NULL;
    if (failed(onednn) ||
        !qrt_onednn_note(onednn, dnnl_memory_desc_create_with_tag(&layout, rank, dims, type, tag)))
        return NULL;
    qrt_region_defer(onednn->region, release_memory_desc, layout);
    return layout;
}

static dnnl_status_t describe_convolution(dnnl_primitive_desc_t *description, dnnl_engine_t engine,
                                          const struct onednn_convolution *c) {
    return dnnl_convolution_forward_primitive_desc_create(
        description, engine, dnnl_forward_inference, dnnl_convolution_direct, c->input, c->weights,
        c->bias, c->output, c->window.stride, c->window.dilation, c->window.before, c->window.after,
        c->attributes);
}

static dnnl_status_t describe_pooling(dnnl_primitive_desc_t *description, dnnl_engine_t engine,
                                      const struct onednn_pooling *p) {
    return dnnl_pooling_forward_primitive_desc_create(
        description, engine, dnnl_forward_inference, p->algorithm, p->input, p->output,
        p->window.stride, p->window.size, p->window.dilation, p->window.before, p->window.after,
        NULL);
}

#else

onednn_layout qrt_onednn_typed_layout(struct onednn *onednn, dnnl_data_type_t type, int rank,
                                      const dnnl_dim_t *dims, dnnl_format_tag_t tag) {
    dnnl_memory_desc_t *layout = NEW(onednn->region, dnnl_memory_desc_t, 1);
    dnnl_status_t status = dnnl_memory_desc_init_by_tag(layout, rank, dims, type, tag);
    return qrt_onednn_note(onednn, status) ? layout : NULL;
}

static dnnl_status_t describe_convolution(dnnl_primitive_desc_t *description, dnnl_engine_t engine,
                                          const struct onednn_convolution *c) {
    dnnl_convolution_desc_t operation;
    dnnl_status_t status = dnnl_dilated_convolution_forward_desc_init(
        &operation, dnnl_forward_inference, dnnl_convolution_direct, c->input, c->weights, c->bias,
        c->output, c->window.stride, c->window.dilation, c->window.before, c->window.after);
    if (status != dnnl_success)
        return status;
    return dnnl_primitive_desc_create(description, &operation, c->attributes, engine, NULL);
}

static dnnl_status_t describe_pooling(dnnl_primitive_desc_t *description, dnnl_engine_t engine,
                                      const struct onednn_pooling *p) {
    dnnl_pooling_v2_desc_t operation;
    dnnl_status_t status = dnnl_pooling_v2_forward_desc_init(
        &operation, dnnl_forward_inference, p->algorithm, p->input, p->output, p->window.stride,
        p->window.size, p->window.dilation, p->window.before, p->window.after);
    if (status != dnnl_success)
        return status;
    return dnnl_primitive_desc_create(description, &operation, NULL, engine, NULL);
}

#endif

struct onednn *qrt_onednn_create(struct region *region) {
    struct onednn *onednn = NEW(region, struct onednn, 1);
    onednn->region = region;
    if (!qrt_onednn_note(onednn, dnnl_engine_create(&onednn->engine, dnnl_cpu, 0)))
        return onednn;
    qrt_region_defer(region, release_engine, onednn->engine);
    if (qrt_onednn_note(onednn,
                        dnnl_stream_create(&onednn->stream, onednn->engine, dnnl_stream_in_order)))
        qrt_region_defer(region, release_stream, onednn->stream);
    return onednn;
}

onednn_layout qrt_onednn_layout(struct onednn *onednn, int rank, const dnnl_dim_t *dims,
                                dnnl_format_tag_t tag) {
    return qrt_onednn_typed_layout(onednn, dnnl_f32, rank, dims, tag);
}

dnnl_memory_t qrt_onednn_memory(struct onednn *onednn, onednn_layout layout, void *data) {
    dnnl_memory_t memory = NULL;
    if (failed(onednn) ||
        !qrt_onednn_note(onednn, dnnl_memory_create(&memory, layout, onednn->engine, data)))
        return NULL;
    qrt_region_defer(onednn->region, release_memory, memory);
    return memory;
}

dnnl_primitive_t qrt_onednn_primitive(struct onednn *onednn, dnnl_primitive_desc_t description) {
    dnnl_primitive_t primitive = NULL;
    if (failed(onednn))
        return NULL;
    qrt_onednn_note(onednn, dnnl_primitive_create(&primitive, description));
    dnnl_primitive_desc_destroy(description);
    if (primitive)
        qrt_region_defer(onednn->region, release_primitive, primitive);
    return primitive;
}

dnnl_primitive_t qrt_onednn_convolution(struct onednn *onednn,
                                        const struct onednn_convolution *convolution) {
    dnnl_primitive_desc_t description = NULL;
    if (!failed(onednn))
        onednn->status = describe_convolution(&description, onednn->engine, convolution);
    return qrt_onednn_primitive(onednn, description);
}

dnnl_primitive_t qrt_onednn_pooling(struct onednn *onednn, const struct onednn_pooling *pooling) {
    dnnl_primitive_desc_t description = NULL;
    if (!failed(onednn))
        onednn->status = describe_pooling(&description, onednn->engine, pooling);
    return qrt_onednn_primitive(onednn, description);
}

dnnl_primitive_t qrt_onednn_reorder(struct onednn *onednn, onednn_layout from, onednn_layout to) {
    dnnl_primitive_desc_t description = NULL;
    if (!failed(onednn))
        onednn->status = dnnl_reorder_primitive_desc_create(&description, from, onednn->engine, to,
                                                            onednn->engine, NULL);
    return qrt_onednn_primitive(onednn, description);
}

onednn_layout qrt_onednn_chosen(const struct onednn *onednn, const_dnnl_primitive_t primitive,
                                dnnl_query_t operand) {
    const_dnnl_primitive_desc_t description = NULL;
    if (failed(onednn))
        return NULL;
    dnnl_primitive_get_primitive_desc(primitive, &description);
    return dnnl_primitive_desc_query_md(description, operand, 0);
}

void qrt_onednn_run(struct onednn *onednn, const_dnnl_primitive_t primitive,
                    const dnnl_exec_arg_t *arguments, int count) {
    if (!failed(onednn))
        onednn->status = dnnl_primitive_execute(primitive, onednn->stream, count, arguments);
    if (!failed(onednn))
        onednn->status = dnnl_stream_wait(onednn->stream);
}

dnnl_memory_t qrt_onednn_copy(struct onednn *onednn, const void *data, onednn_layout from,
                              onednn_layout to) {
    dnnl_memory_t source = qrt_onednn_memory(onednn, from, (void *)data);
    dnnl_memory_t copy = qrt_onednn_memory(onednn, to, DNNL_MEMORY_ALLOCATE);
    dnnl_exec_arg_t arguments[] = {{DNNL_ARG_FROM, source}, {DNNL_ARG_TO, copy}};
    qrt_onednn_run(onednn, qrt_onednn_reorder(onednn, from, to), arguments, 2);
    return failed(onednn) ? NULL : copy;
}
