/* A weighted node in fp32, on oneDNN. A dense layer has the geometry of a 1x1 convolution over one
 * row of pixels. */
#ifndef QRT_CALIB_OBSERVE_LAYER_H
#define QRT_CALIB_OBSERVE_LAYER_H

#include "calib/observe/onednn.h"
#include "calib/ops/op.h"

struct layer_geometry {
    int64_t batch, input[2], output[2];
    int64_t groups, channels, outputs; /* Both counts are of all groups together. */
    struct onednn_window window;
    bool dense;
};

/* `dims` are the dimension table's values. */
struct layer_geometry qrt_layer_geometry(const struct node *node, const int64_t *dims);

/* The layout of the graph's weights; or, with `any`, one of their shape for oneDNN to choose. */
onednn_layout qrt_layer_weights_layout(struct onednn *onednn, const struct layer_geometry *geometry,
                                       bool any);

struct layer_weights {
    const float *weights, *bias;
};

struct layer;

/* Keeps the weights and the bias. */
struct layer *qrt_layer_create(struct onednn *onednn, const struct layer_geometry *geometry,
                               struct layer_weights weights);

/* On dense, channels-last images. */
void qrt_layer_run(const struct layer *layer, const float *input, float *output);

#endif
