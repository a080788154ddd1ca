/* Running a float graph by its ops' plain loops: the definition that everything else is held to. */
#ifndef QRT_CALIB_OPS_EVALUATE_H
#define QRT_CALIB_OPS_EVALUATE_H

#include "calib/graph/graph.h"

/* The dimension table's values for these inputs, or NULL if they do not fit the graph. */
const int64_t *qrt_graph_bind(struct region *region, const struct graph *graph,
                              const struct array *inputs, qrt_error *error);

/* Returns the graph's outputs, or NULL. Every value stays in `region`. */
const struct array *qrt_graph_evaluate(struct region *region, const struct graph *graph,
                                       const struct array *inputs, qrt_error *error);

#endif
