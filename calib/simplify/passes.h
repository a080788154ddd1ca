/* The passes, and what they share. Each pass returns whether it changed the graph. A pass rewrites
 * a valid graph into a valid one, so it cannot fail. */
#ifndef QRT_CALIB_SIMPLIFY_PASSES_H
#define QRT_CALIB_SIMPLIFY_PASSES_H

#include "calib/ops/build.h"

bool qrt_fold_constants(struct graph *graph);
bool qrt_drop_identities(struct graph *graph);
bool qrt_drop_roundings(struct graph *graph);
bool qrt_find_activations(struct graph *graph);
bool qrt_find_norms(struct graph *graph);
bool qrt_find_attention(struct graph *graph);
bool qrt_shrink_masks(struct graph *graph);
bool qrt_pick_tokens(struct graph *graph);
bool qrt_sink_transposes(struct graph *graph);
bool qrt_sink_reshapes(struct graph *graph);
bool qrt_fold_pads(struct graph *graph);
bool qrt_fold_affines(struct graph *graph);
bool qrt_nest_concats(struct graph *graph);

/* Calls `rule` on each node that is still in use, first to last, with new nodes going in just
 * before that node. True if any call was. */
bool qrt_rewrite_each(struct graph *graph, bool (*rule)(struct graph *graph, struct node *node));

/* Changes an input, and removes the nodes that only it needed. */
void qrt_rewire(struct graph *graph, struct node *node, int index, struct value *value);

/* Gives `node`'s users `value` instead, and removes the nodes that only they needed. */
void qrt_bypass(struct graph *graph, struct node *node, struct value *value);

/* Bypasses `node` with a new node that takes over its name. False if the op refuses. */
bool qrt_supersede(struct graph *graph, struct node *node, const struct op *op,
                   const void *attributes, struct value *const *inputs, int input_count);

/* Gives `node`'s output a new shape, and adds a reshape or transpose that restores the old one. */
void qrt_restore_after(struct graph *graph, struct node *node, struct shape shape,
                       const struct op *op, const void *attributes);

/* A copy of the node's attributes that replaces them, to be changed. */
void *qrt_edit_attributes(struct graph *graph, struct node *node);

/* Whether `value` is an f32 constant with one element, which then is `*scalar`. */
bool qrt_is_scalar(const struct graph *graph, const struct value *value, float *scalar);

#endif
