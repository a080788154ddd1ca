/* The bias as other runtimes hold it: an int32 that is added to a layer's sums. */
#ifndef QRT_CALIB_QUANTIZE_BIAS_H
#define QRT_CALIB_QUANTIZE_BIAS_H

#include "calib/graph/graph.h"

/* For each output of a layer. */
struct integer_bias {
    int32_t *integers;
    float *scales; /* The input's times the weights'. */
};

/* Of a RULE_WEIGHTED node in int8, whose input has a fixed grid. After qrt_round_biases it is the
 * node's bias; before, it may saturate. */
struct integer_bias qrt_integer_bias(const struct graph *graph, const struct node *node);

/* Puts the bias of each such node on that grid. Where it would not fit, or the weights are all zero
 * and their scale means nothing, an output's weights get another scale. */
void qrt_round_biases(struct graph *graph);

#endif
