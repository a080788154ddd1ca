/* Embedding tables in 8 bits, with a scale and a zero point for each row. What is gathered from
 * them is f32 again at once, so this changes no other node's precision. */
#ifndef QRT_CALIB_QUANTIZE_EMBEDDINGS_H
#define QRT_CALIB_QUANTIZE_EMBEDDINGS_H

#include "calib/quantize/probe.h"

/* Sets `byte_table` in `needs` for each large table whose rounding the outputs hardly notice, and
 * adds the noise of those to `noise`. */
bool qrt_choose_embeddings(struct prober *prober, const struct scheme *scheme, struct need *needs,
                           double *noise, qrt_error *error);

/* Rewrites such a gather in a clone of the graph. */
void qrt_quantize_embedding(struct graph *graph, struct node *gather);

/* The same for a node that gathers from a table which the model holds as integers. It keeps those,
 * and leaves any other node alone. */
void qrt_restore_embedding(struct graph *graph, struct node *node);

#endif
