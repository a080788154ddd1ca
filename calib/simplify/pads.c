/* Folds a pad into the padding of the conv or pool that reads it. */
#include "calib/simplify/passes.h"

#include <float.h>

static bool is_spatial(const struct pad_attributes *pad) {
    return pad->before[0] == DIM_ZERO && pad->after[0] == DIM_ZERO && pad->before[3] == DIM_ZERO &&
           pad->after[3] == DIM_ZERO;
}

static struct padding widen(struct graph *graph, struct padding padding,
                            const struct pad_attributes *pad) {
    for (int axis = 0; axis < 2; axis++) {
        padding.before[axis] =
            qrt_dim_add(graph->dims, padding.before[axis], pad->before[1 + axis]);
        padding.after[axis] = qrt_dim_add(graph->dims, padding.after[axis], pad->after[1 + axis]);
    }
    return padding;
}

/* A pool needs a real pixel in each window, and with `ceil_mode` it drops a last window that starts
 * in its own padding. */
static bool keeps_windows(struct graph *graph, const struct pool_attributes *pool,
                          const struct pad_attributes *pad) {
    struct padding padding = widen(graph, pool->padding, pad);
    for (int axis = 0; axis < 2; axis++) {
        int64_t widest = max_i64(qrt_dim_bounds(graph->dims, padding.before[axis]).max,
                                 qrt_dim_bounds(graph->dims, padding.after[axis]).max);
        if (widest >= pool->window.size[axis] || pool->window.dilation[axis] > 1 ||
            (pool->ceil_mode && pad->after[1 + axis] != DIM_ZERO))
            return false;
    }
    return true;
}

static float lowest_value(const struct value *value) {
    const struct node *clamp = qrt_made_by(value, &qrt_op_clamp);
    if (!clamp)
        return -FLT_MAX;
    const struct clamp *limits = clamp->attributes;
    return fmaxf(fminf(limits->low, limits->high), -FLT_MAX);
}

static bool pads_alike(const struct node *node, const struct node *padder) {
    const struct pool_attributes *pool = node->attributes;
    float value = ((const struct pad_attributes *)padder->attributes)->value;
    if (node->op == &qrt_op_max_pool)
        return value <= lowest_value(padder->inputs[0]);
    return value == 0 && (pool->count_padding || qrt_is_unpadded(&pool->padding));
}

static bool fold_pad(struct graph *graph, struct node *node) {
    bool pools = node->op == &qrt_op_max_pool || node->op == &qrt_op_average_pool;
    if (!pools && node->op != &qrt_op_conv)
        return false;
    const struct node *padder = qrt_made_by(node->inputs[0], &qrt_op_pad);
    if (!padder || !is_spatial(padder->attributes))
        return false;
    const struct pad_attributes *pad = padder->attributes;
    if (pools) {
        if (!pads_alike(node, padder) || !keeps_windows(graph, node->attributes, pad))
            return false;
        struct pool_attributes *pool = qrt_edit_attributes(graph, node);
        pool->padding = widen(graph, pool->padding, pad);
        pool->count_padding = node->op == &qrt_op_average_pool;
    } else {
        if (pad->value != 0)
            return false;
        struct conv_attributes *conv = qrt_edit_attributes(graph, node);
        conv->padding = widen(graph, conv->padding, pad);
    }
    qrt_rewire(graph, node, 0, padder->inputs[0]);
    return true;
}

bool qrt_fold_pads(struct graph *graph) {
    return qrt_rewrite_each(graph, fold_pad);
}
