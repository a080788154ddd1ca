/* Requantize fusion: moves residual adds, clamps, tables and conversions into their producers. */
#ifndef QRT_CALIB_FUSE_FUSE_H
#define QRT_CALIB_FUSE_FUSE_H

#include "calib/graph/graph.h"
#include "calib/settings.h"

/* Works on quantized and float graphs alike. A value that is fused away is never rounded; returns
 * which those are, by id. */
const bool *qrt_fuse(struct graph *graph, const struct settings *settings);

/* Its first pass: arithmetic on two functions of one given value becomes a lookup. */
void qrt_fuse_curves(struct graph *graph);

/* The node that fusion would move `add` into, or NULL. */
struct node *qrt_residual_host(const struct graph *graph, const struct node *add);

/* The value of the unfused graph whose real numbers a fused node writes. */
const struct value *qrt_node_result(const struct node *node);

#endif
