/* The oneDNN primitives that benchmarks need beyond the calibrator's, alike for 2.6 and 3. */
#ifndef QRT_BENCH_BASELINE_PRIMITIVES_H
#define QRT_BENCH_BASELINE_PRIMITIVES_H

#include "calib/observe/onednn.h"

/* An algorithm of dnnl_alg_kind_undef is no function. */
struct eltwise {
    dnnl_alg_kind_t algorithm;
    float alpha, beta;
};

/* Post-ops: adds what the output held, if `sum`, and then applies two functions. */
dnnl_primitive_attr_t qrt_onednn_post_ops(struct onednn *onednn, bool sum, struct eltwise first,
                                          struct eltwise second);

dnnl_primitive_t qrt_onednn_eltwise(struct onednn *onednn, onednn_layout layout,
                                    struct eltwise function);

/* The output is laid out as `left`. */
dnnl_primitive_t qrt_onednn_binary(struct onednn *onednn, dnnl_alg_kind_t algorithm,
                                   onednn_layout left, onednn_layout right,
                                   const_dnnl_primitive_attr_t attributes);

dnnl_primitive_t qrt_onednn_concat(struct onednn *onednn, int axis, const onednn_layout *parts,
                                   int count);

dnnl_primitive_t qrt_onednn_resampling(struct onednn *onednn, dnnl_alg_kind_t algorithm,
                                       onednn_layout input, onednn_layout output);

/* A convolution's operands, of rank 2 and with no window. */
dnnl_primitive_t qrt_onednn_matmul(struct onednn *onednn,
                                   const struct onednn_convolution *operands);

/* One for each output channel. */
struct onednn_scales {
    float *values;
    dnnl_dim_t count;
    int weight_axes; /* A set of the weights' axes that count output channels. */
};

/* Has int8 sums scaled. Returns the argument to run with, whose memory is NULL if none is needed.
 */
dnnl_exec_arg_t qrt_onednn_scale(struct onednn *onednn, dnnl_primitive_attr_t attributes,
                                 struct onednn_scales scales);

#endif
