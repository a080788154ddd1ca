/* What ties saved statistics to their model. */
#ifndef QRT_CALIB_OBSERVE_FINGERPRINT_H
#define QRT_CALIB_OBSERVE_FINGERPRINT_H

#include "calib/graph/graph.h"

/* Covers the nodes, their wiring, their constants and their attributes, but not the sizes of the
 * activations. It is on disk: to change it for a graph is to orphan that graph's statistics. */
uint32_t qrt_fingerprint(const struct graph *graph);

#endif
