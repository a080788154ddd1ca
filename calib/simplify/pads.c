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

/* Restates `pad`, whose result is `from`, for `to`. False unless only axes of size 1 differ. */
static bool move_axes(struct pad_attributes *pad, const struct shape *from,
                      const struct shape *to) {
    struct pad_attributes moved = {.value = pad->value};
    int target = 0;
    for (int axis = 0; axis < from->rank; axis++) {
        if (from->dims[axis] == DIM_ONE && pad->before[axis] == DIM_ZERO &&
            pad->after[axis] == DIM_ZERO)
            continue;
        while (target < to->rank && to->dims[target] == DIM_ONE)
            target++;
        if (target == to->rank || to->dims[target] != from->dims[axis])
            return false;
        moved.before[target] = pad->before[axis];
        moved.after[target++] = pad->after[axis];
    }
    *pad = moved;
    return true;
}

/* A 1-D layer begins with a reshape to an image of height 1, which its pad has to pass. */
static bool pass_reshape(struct graph *graph, struct node *node) {
    const struct node *padder =
        node->op == &qrt_op_reshape ? qrt_made_by(node->inputs[0], &qrt_op_pad) : NULL;
    struct shape shape = node->outputs[0]->shape;
    if (!padder || node->inputs[0]->use_count != 1 || shape.rank != 4)
        return false;
    struct pad_attributes pad = *(const struct pad_attributes *)padder->attributes;
    if (!move_axes(&pad, &node->inputs[0]->shape, &shape))
        return false;
    for (int axis = 0; axis < shape.rank; axis++) {
        dim_id both = qrt_dim_add(graph->dims, pad.before[axis], pad.after[axis]);
        shape.dims[axis] = qrt_dim_subtract(graph->dims, shape.dims[axis], both);
    }
    struct value *image = qrt_build_reshape(graph, qrt_part_name(graph, node->name, "unpadded"),
                                            padder->inputs[0], shape);
    return qrt_supersede(graph, node, &qrt_op_pad, &pad, INPUTS(image));
}

bool qrt_fold_pads(struct graph *graph) {
    bool changed = qrt_rewrite_each(graph, pass_reshape);
    changed |= qrt_rewrite_each(graph, fold_pad);
    return changed;
}
