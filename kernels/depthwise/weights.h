/* Packed int8 depthwise weights: one layout for every ISA, with no bound on their values.
 *
 *     [channels / 16][height][width][16]      channels are padded with zeros
 */
#ifndef QRT_KERNELS_DEPTHWISE_WEIGHTS_H
#define QRT_KERNELS_DEPTHWISE_WEIGHTS_H

#include "kernels/common.h"

struct depthwise_shape {
    int64_t channels; /* Of the output. */
    int64_t height, width;
};

int64_t qrt_depthwise_packed_bytes(struct depthwise_shape shape);

/* Packs `weights`, which are [channels][height][width]. */
void qrt_depthwise_pack(struct depthwise_shape shape, const int8_t *weights, void *packed);

#endif
