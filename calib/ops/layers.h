/* Activations and norms that the formats share. Builders behave as those of moves.h do. */
#ifndef QRT_CALIB_OPS_LAYERS_H
#define QRT_CALIB_OPS_LAYERS_H

#include "calib/ops/arithmetic.h"

/* gain * elu(x), and the numbers of its paper. */
#define SELU_ALPHA 1.67326324F
#define SELU_GAIN 1.05070098F
struct value *qrt_build_selu(struct graph *graph, const char *name, struct value *x, float alpha,
                             float gain);

/* x * sigmoid(slope * x) */
struct value *qrt_build_swish(struct graph *graph, const char *name, struct value *x, float slope);

/* Along a `given` axis. */
struct value *qrt_build_softmax(struct graph *graph, const char *name, struct value *x,
                                int64_t given, bool logarithm);

/* (x - mean) / sqrt(variance + epsilon) * gain + shift. The four broadcast against x. */
struct batch_norm {
    struct value *gain, *shift, *mean, *variance;
    float epsilon;
};
struct value *qrt_build_batch_norm(struct graph *graph, const char *name, struct value *x,
                                   struct batch_norm norm);

/* x / sqrt(guard(the sum of squares over `axes`, epsilon)) */
struct unit_norm {
    bool axes[QRT_MAX_RANK];
    enum compute_function guard; /* The maximum or the sum. */
    double epsilon;
};
struct value *qrt_build_unit_norm(struct graph *graph, const char *name, struct value *x,
                                  struct unit_norm norm);

/* x / (bias + alpha * the mean square of `size` neighbours) ^ beta, along a `given` axis. Beyond
 * its ends lie zeros, and an odd neighbour goes last. */
struct local_norm {
    int64_t given, size;
    double alpha, beta, bias;
};
struct value *qrt_build_local_norm(struct graph *graph, const char *name, struct value *x,
                                   struct local_norm norm);

#endif
