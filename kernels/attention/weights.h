/* The softmax's weights, in the vocabulary of kernels/vector. */
#ifndef QRT_KERNELS_ATTENTION_WEIGHTS_H
#define QRT_KERNELS_ATTENTION_WEIGHTS_H

#include "kernels/vector/vector.h"

/* Of up to 8 vectors of scores less their row's largest, which it overwrites.
 *
 * 255 e^x = 2^n * 255 * 2^r, with |r| <= 1/2. From -8 down it rounds to 0. */
ALWAYS_INLINE void round_weights(floats *x, int vectors, int_vector *rounded) {
    static const float series[] = {14.0688F, 61.8658F, 176.7815F, 254.9817F};
    const floats shift = splat(0x1.8p23F), log2_e = splat(1.44269504F);
    floats shifted[2 * BATCH_VECTORS], y[2 * BATCH_VECTORS];
    EACH (vectors)
        x[v] = larger(x[v], splat(-8));
    EACH (vectors)
        shifted[v] = fused(x[v], log2_e, shift);
    EACH (vectors)
        x[v] = fused(x[v], log2_e, shift - shifted[v]);
    EACH (vectors)
        y[v] = fused(splat(series[0]), x[v], splat(series[1]));
    EACH (vectors)
        y[v] = fused(y[v], x[v], splat(series[2]));
    EACH (vectors)
        y[v] = fused(y[v], x[v], splat(series[3]));
    EACH (vectors)
        rounded[v] = vector_round(floats_of(bits_of(y[v]) + (bits_of(shifted[v]) << 23)));
}

#endif
