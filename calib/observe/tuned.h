/* Quick fp32 forms of a transformer's ops, for the calibrator and for qbench's baseline. Products
 * run on oneDNN's GEMM, and softmax, norms and activations on qrt's own vector kernels. Sentences
 * change their length with every sample, so none of it is prepared for a shape. */
#ifndef QRT_CALIB_OBSERVE_TUNED_H
#define QRT_CALIB_OBSERVE_TUNED_H

#include "calib/ops/op.h"

bool qrt_has_tuned_form(const struct node *node);

/* As qrt_evaluate_node, which it calls for the other ops. It runs on OpenMP's threads. */
bool qrt_evaluate_tuned(const struct evaluation *evaluation, struct region *scratch,
                        qrt_error *error);

#endif
