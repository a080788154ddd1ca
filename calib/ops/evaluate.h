/* Running a float graph by its ops' plain loops: the definition that everything else is held to. */
#ifndef QRT_CALIB_OPS_EVALUATE_H
#define QRT_CALIB_OPS_EVALUATE_H

#include "calib/graph/graph.h"

/* The dimension table's values for these inputs, or NULL if they do not fit the graph. As in a
 * plan, the sizes that the data decides start at their limits. */
int64_t *qrt_graph_bind(struct region *region, const struct graph *graph,
                        const struct array *inputs, qrt_error *error);

/* Whether the data decides a size of any of the node's operands. */
bool qrt_node_is_measured(const struct graph *graph, const struct node *node);

/* Before running a node: checks the sizes that the data has decided. */
bool qrt_check_measured(const struct graph *graph, const struct node *node, const int64_t *dims,
                        qrt_error *error);

/* After running a node: if it sets a symbol, updates `dims` from its output. */
bool qrt_apply_measure(const struct graph *graph, const struct node *node,
                       const struct array *output, int64_t *dims, qrt_error *error);

/* Returns the graph's outputs, or NULL. Every value stays in `region`. */
const struct array *qrt_graph_evaluate(struct region *region, const struct graph *graph,
                                       const struct array *inputs, qrt_error *error);

#endif
