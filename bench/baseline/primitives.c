#include "bench/baseline/primitives.h"

#if DNNL_VERSION_MAJOR >= 3

static dnnl_status_t append_sum(dnnl_post_ops_t chain) {
    return dnnl_post_ops_append_sum(chain, 1, 0, dnnl_data_type_undef);
}

static dnnl_status_t append_eltwise(dnnl_post_ops_t chain, struct eltwise function) {
    return dnnl_post_ops_append_eltwise(chain, function.algorithm, function.alpha, function.beta);
}

static dnnl_status_t describe_eltwise(dnnl_primitive_desc_t *description,
                                      const struct onednn *onednn, onednn_layout layout,
                                      struct eltwise function) {
    return dnnl_eltwise_forward_primitive_desc_create(
        description, onednn->engine, dnnl_forward_inference, function.algorithm, layout, layout,
        function.alpha, function.beta, NULL);
}

static dnnl_status_t describe_binary(dnnl_primitive_desc_t *description,
                                     const struct onednn *onednn, dnnl_alg_kind_t algorithm,
                                     const onednn_layout sides[2],
                                     const_dnnl_primitive_attr_t attributes) {
    return dnnl_binary_primitive_desc_create(description, onednn->engine, algorithm, sides[0],
                                             sides[1], sides[0], attributes);
}

static dnnl_status_t describe_concat(dnnl_primitive_desc_t *description,
                                     const struct onednn *onednn, int axis,
                                     const onednn_layout *parts, int count) {
    return dnnl_concat_primitive_desc_create(description, onednn->engine, NULL, count, axis, parts,
                                             NULL);
}

static dnnl_status_t describe_resampling(dnnl_primitive_desc_t *description,
                                         const struct onednn *onednn, dnnl_alg_kind_t algorithm,
                                         onednn_layout input, onednn_layout output) {
    return dnnl_resampling_forward_primitive_desc_create(
        description, onednn->engine, dnnl_forward_inference, algorithm, NULL, input, output, NULL);
}

static dnnl_status_t describe_matmul(dnnl_primitive_desc_t *description, dnnl_engine_t engine,
                                     const struct onednn_convolution *c) {
    return dnnl_matmul_primitive_desc_create(description, engine, c->input, c->weights, c->bias,
                                             c->output, c->attributes);
}

static dnnl_status_t set_scales(dnnl_primitive_attr_t attributes, struct onednn_scales scales) {
    return dnnl_primitive_attr_set_scales_mask(attributes, DNNL_ARG_WEIGHTS, scales.weight_axes);
}

#else

static dnnl_status_t append_sum(dnnl_post_ops_t chain) {
    return dnnl_post_ops_append_sum(chain, 1);
}

static dnnl_status_t append_eltwise(dnnl_post_ops_t chain, struct eltwise function) {
    return dnnl_post_ops_append_eltwise(chain, 1, function.algorithm, function.alpha,
                                        function.beta);
}

static dnnl_status_t describe_eltwise(dnnl_primitive_desc_t *description,
                                      const struct onednn *onednn, onednn_layout layout,
                                      struct eltwise function) {
    dnnl_eltwise_desc_t operation;
    dnnl_status_t status =
        dnnl_eltwise_forward_desc_init(&operation, dnnl_forward_inference, function.algorithm,
                                       layout, function.alpha, function.beta);
    return status ? status
                  : dnnl_primitive_desc_create(description, &operation, NULL, onednn->engine, NULL);
}

static dnnl_status_t describe_binary(dnnl_primitive_desc_t *description,
                                     const struct onednn *onednn, dnnl_alg_kind_t algorithm,
                                     const onednn_layout sides[2],
                                     const_dnnl_primitive_attr_t attributes) {
    dnnl_binary_desc_t operation;
    dnnl_status_t status =
        dnnl_binary_desc_init(&operation, algorithm, sides[0], sides[1], sides[0]);
    return status ? status
                  : dnnl_primitive_desc_create(description, &operation, attributes, onednn->engine,
                                               NULL);
}

static dnnl_status_t describe_concat(dnnl_primitive_desc_t *description,
                                     const struct onednn *onednn, int axis,
                                     const onednn_layout *parts, int count) {
    dnnl_memory_desc_t *layouts = NEW(onednn->region, dnnl_memory_desc_t, count);
    for (int i = 0; i < count; i++)
        layouts[i] = *parts[i];
    return dnnl_concat_primitive_desc_create(description, NULL, count, axis, layouts, NULL,
                                             onednn->engine);
}

static dnnl_status_t describe_resampling(dnnl_primitive_desc_t *description,
                                         const struct onednn *onednn, dnnl_alg_kind_t algorithm,
                                         onednn_layout input, onednn_layout output) {
    dnnl_resampling_desc_t operation;
    dnnl_status_t status = dnnl_resampling_forward_desc_init(&operation, dnnl_forward_inference,
                                                             algorithm, NULL, input, output);
    return status ? status
                  : dnnl_primitive_desc_create(description, &operation, NULL, onednn->engine, NULL);
}

static dnnl_status_t describe_matmul(dnnl_primitive_desc_t *description, dnnl_engine_t engine,
                                     const struct onednn_convolution *c) {
    dnnl_matmul_desc_t operation;
    dnnl_status_t status =
        dnnl_matmul_desc_init(&operation, c->input, c->weights, c->bias, c->output);
    return status
               ? status
               : dnnl_primitive_desc_create(description, &operation, c->attributes, engine, NULL);
}

static dnnl_status_t set_scales(dnnl_primitive_attr_t attributes, struct onednn_scales scales) {
    return dnnl_primitive_attr_set_output_scales(attributes, scales.count, 1 << 1, scales.values);
}

#endif

static void release_attributes(void *attributes) {
    dnnl_primitive_attr_destroy(attributes);
}

dnnl_primitive_attr_t qrt_onednn_post_ops(struct onednn *onednn, bool sum, struct eltwise first,
                                          struct eltwise second) {
    dnnl_primitive_attr_t attributes = NULL;
    dnnl_post_ops_t chain = NULL;
    if (onednn->status || !qrt_onednn_note(onednn, dnnl_primitive_attr_create(&attributes)))
        return NULL;
    qrt_region_defer(onednn->region, release_attributes, attributes);
    if (!qrt_onednn_note(onednn, dnnl_post_ops_create(&chain)))
        return NULL;
    if (sum)
        qrt_onednn_note(onednn, append_sum(chain));
    if (first.algorithm)
        qrt_onednn_note(onednn, append_eltwise(chain, first));
    if (second.algorithm)
        qrt_onednn_note(onednn, append_eltwise(chain, second));
    qrt_onednn_note(onednn, dnnl_primitive_attr_set_post_ops(attributes, chain));
    dnnl_post_ops_destroy(chain);
    return attributes;
}

dnnl_primitive_t qrt_onednn_eltwise(struct onednn *onednn, onednn_layout layout,
                                    struct eltwise function) {
    dnnl_primitive_desc_t description = NULL;
    if (!onednn->status)
        onednn->status = describe_eltwise(&description, onednn, layout, function);
    return qrt_onednn_primitive(onednn, description);
}

dnnl_primitive_t qrt_onednn_binary(struct onednn *onednn, dnnl_alg_kind_t algorithm,
                                   onednn_layout left, onednn_layout right,
                                   const_dnnl_primitive_attr_t attributes) {
    dnnl_primitive_desc_t description = NULL;
    if (!onednn->status)
        onednn->status = describe_binary(&description, onednn, algorithm,
                                         (onednn_layout[]){left, right}, attributes);
    return qrt_onednn_primitive(onednn, description);
}

dnnl_primitive_t qrt_onednn_concat(struct onednn *onednn, int axis, const onednn_layout *parts,
                                   int count) {
    dnnl_primitive_desc_t description = NULL;
    if (!onednn->status)
        onednn->status = describe_concat(&description, onednn, axis, parts, count);
    return qrt_onednn_primitive(onednn, description);
}

dnnl_primitive_t qrt_onednn_resampling(struct onednn *onednn, dnnl_alg_kind_t algorithm,
                                       onednn_layout input, onednn_layout output) {
    dnnl_primitive_desc_t description = NULL;
    if (!onednn->status)
        onednn->status = describe_resampling(&description, onednn, algorithm, input, output);
    return qrt_onednn_primitive(onednn, description);
}

dnnl_primitive_t qrt_onednn_matmul(struct onednn *onednn,
                                   const struct onednn_convolution *operands) {
    dnnl_primitive_desc_t description = NULL;
    if (!onednn->status)
        onednn->status = describe_matmul(&description, onednn->engine, operands);
    return qrt_onednn_primitive(onednn, description);
}

dnnl_exec_arg_t qrt_onednn_scale(struct onednn *onednn, dnnl_primitive_attr_t attributes,
                                 struct onednn_scales scales) {
    if (!onednn->status)
        onednn->status = set_scales(attributes, scales);
#if DNNL_VERSION_MAJOR >= 3
    onednn_layout layout = qrt_onednn_layout(onednn, 1, &scales.count, dnnl_a);
    return (dnnl_exec_arg_t){DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS,
                             qrt_onednn_memory(onednn, layout, scales.values)};
#else
    return (dnnl_exec_arg_t){0};
#endif
}
