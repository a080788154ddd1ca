/* A block is a branch, or a loop's body: the nodes between two markers. See calib/ops/control.h.
 *
 * A pass may add a node just before one that it rewrites, or just after a value's producer. Before
 * it moves a node, or reuses one that is not among its ancestors, it must ask here. */
#ifndef QRT_CALIB_GRAPH_BLOCKS_H
#define QRT_CALIB_GRAPH_BLOCKS_H

#include "calib/graph/graph.h"

/* Whether any node has one of these `roles`, a set of enum control_role. */
bool qrt_has_control(const struct graph *graph, unsigned roles);

/* The marker that closes the block that `start` opens. */
struct node *qrt_block_end(const struct node *start);

/* How many blocks deeper `later` lies. It is 0 if the two always run together, and -1 if `earlier`
 * is in a block that has ended, so that `later` may run without it. NULL is the graph's end. */
int qrt_blocks_entered(const struct node *earlier, const struct node *later);

#endif
