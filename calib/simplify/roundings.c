/* Drops a model's roundings where they change nothing, so that they part no pad from its conv and
 * no transpose from its inverse. */
#include "calib/graph/quantization.h"
#include "calib/simplify/passes.h"

static bool drop_rounding(struct graph *graph, struct node *node) {
    if (node->op != &qrt_op_fake_quantize)
        return false;
    const struct grid *grid = qrt_given_grid(node->inputs[0]);
    if (!grid || !grids_equal(*grid, ((const struct rounding_attributes *)node->attributes)->grid))
        return false;
    qrt_bypass(graph, node, node->inputs[0]);
    return true;
}

bool qrt_drop_roundings(struct graph *graph) {
    return qrt_rewrite_each(graph, drop_rounding);
}
