/* Finds attention that an exporter has spelled out:
 *
 *     matmul(softmax(matmul(query, key^T) * scale + mask), value)
 *
 * The scale may be spread over the query, the key and the scores, there may be several masks, and
 * the heads may be folded into the batch for part of the way. The transposes that this puts around
 * the new node cancel against the model's own. */
#include "calib/ops/arithmetic.h"
#include "calib/ops/transformer.h"
#include "calib/simplify/passes.h"

enum { MAX_MASKS = 3, MAX_DEPTH = 8 };

/* From here down, to fill a score with a number is as good as to add the number. */
#define HIDDEN (-1e9F)

struct mask {
    struct value *value; /* What is added; or a bool that chooses between `choices`. */
    float choices[2];
    struct shape shape; /* As [batch][heads][rows][keys]. */
    double gain;
};

struct match {
    dim_id batch, heads;
    const struct node *product; /* Of the query and the key. */
    double scale;
    struct mask masks[MAX_MASKS];
    int mask_count;
};

static dim_id from_end(const struct value *value, int place) {
    return value->shape.dims[value->shape.rank - place];
}

/* What `value` is a reshape of, if that keeps the last two axes; or NULL. */
static struct value *regrouped(const struct value *value) {
    const struct node *reshape = qrt_made_by(value, &qrt_op_reshape);
    struct value *source = reshape ? reshape->inputs[0] : NULL;
    bool keeps = source && source->shape.rank >= 2 && from_end(source, 1) == from_end(value, 1) &&
                 from_end(source, 2) == from_end(value, 2);
    return keeps ? source : NULL;
}

/* What `value` is a positive multiple of, or NULL. Multiplies `scale` by the factor. */
static struct value *unscaled(const struct graph *graph, const struct value *value, double *scale) {
    const struct node *node = qrt_made_by(value, &qrt_op_binary);
    for (int side = 0; node && side < 2; side++) {
        float factor = 0;
        bool divides = qrt_binary_function(node) == BINARY_DIVIDE && side == 1;
        if ((divides || qrt_binary_function(node) == BINARY_MULTIPLY) &&
            qrt_is_scalar(graph, node->inputs[side], &factor) && factor > 0 && isfinite(factor)) {
            *scale *= divides ? 1.0 / factor : factor;
            return node->inputs[!side];
        }
    }
    return NULL;
}

/* `mask` broadcasts against `scores`, whose leading axes may be grouped in another way. */
static bool add_mask(struct graph *graph, struct match *match, struct value *mask,
                     const struct value *scores) {
    int leading = scores->shape.rank - 2;
    dim_id count = qrt_dim_product(graph->dims, mask->shape.dims, leading);
    struct shape shape = {4, {DIM_ONE, DIM_ONE, from_end(mask, 2), from_end(mask, 1)}};
    if (leading == 2 && scores->shape.dims[1] == match->heads) {
        shape = mask->shape;
    } else if (count == qrt_dim_product(graph->dims, scores->shape.dims, leading)) {
        shape.dims[0] = match->batch;
        shape.dims[1] = match->heads;
    } else if (count != DIM_ONE) {
        return false;
    }
    if (match->mask_count == MAX_MASKS)
        return false;
    match->masks[match->mask_count++] =
        (struct mask){.value = mask, .shape = shape, .gain = match->scale};
    return true;
}

/* Follows the scores back to their matmul. Changes the match only if it gets there. */
static bool match_scores(struct graph *graph, struct match *match, const struct value *scores,
                         int depth) {
    if (scores->use_count != 1 || depth == MAX_DEPTH)
        return false;
    struct match next = *match;
    const struct value *source = regrouped(scores);
    source = source ? source : unscaled(graph, scores, &next.scale);
    next.product = qrt_made_by(scores, &qrt_op_matmul);
    bool found = next.product || (source && match_scores(graph, &next, source, depth + 1));
    const struct node *sum = qrt_made_by(scores, &qrt_op_binary);
    for (int side = 0; !found && sum && qrt_binary_function(sum) == BINARY_ADD && side < 2;
         side++) {
        next = *match;
        found = qrt_shapes_equal(&sum->inputs[side]->shape, &scores->shape) &&
                add_mask(graph, &next, sum->inputs[!side], scores) &&
                match_scores(graph, &next, sum->inputs[side], depth + 1);
    }
    const struct node *fill = scores->producer;
    for (int side = 1; !found && qrt_computes(fill, COMPUTE_SELECT) && side <= 2; side++) {
        float hidden = 0;
        next = *match;
        found = qrt_is_scalar(graph, fill->inputs[3 - side], &hidden) && hidden <= HIDDEN &&
                qrt_shapes_equal(&fill->inputs[side]->shape, &scores->shape) &&
                add_mask(graph, &next, fill->inputs[0], scores) &&
                match_scores(graph, &next, fill->inputs[side], depth + 1);
        if (found)
            next.masks[match->mask_count].choices[2 - side] = hidden;
    }
    if (found)
        *match = next;
    return found;
}

/* PyTorch zeroes the rows that are hidden altogether, as where(x != x, 0, x). Returns x, or NULL.
 */
static const struct value *unguarded(const struct graph *graph, const struct value *weights) {
    const struct node *select = weights->producer;
    float zero = 1;
    if (!qrt_computes(select, COMPUTE_SELECT) || !qrt_is_scalar(graph, select->inputs[1], &zero))
        return NULL;
    const struct node *test = select->inputs[0]->producer;
    const struct value *x = select->inputs[2];
    bool guards = zero == 0 && qrt_computes(test, COMPUTE_NOT_EQUAL) && test->inputs[0] == x &&
                  test->inputs[1] == x && test->outputs[0]->use_count == 1;
    return guards ? x : NULL;
}

/* The input of the softmax that made `weights` and serves nothing else, or NULL. */
static const struct value *scores_behind(const struct graph *graph, const struct value *weights) {
    while (weights->use_count == 1 && regrouped(weights))
        weights = regrouped(weights);
    const struct value *inner = weights->use_count == 1 ? unguarded(graph, weights) : NULL;
    weights = inner ? inner : weights;
    const struct node *softmax = qrt_made_by(weights, &qrt_op_softmax);
    if (!softmax || weights->use_count != (inner ? 3 : 1) ||
        ((const struct axis_attributes *)softmax->attributes)->axis != weights->shape.rank - 1)
        return NULL;
    return softmax->inputs[0];
}

/* The heads are the last leading axis, which may have been folded into the batch. */
static void count_heads(struct graph *graph, struct match *match, const struct node *blend) {
    const struct value *like = blend->outputs[0], *source = regrouped(blend->inputs[1]);
    if (like->shape.rank == 3 && source && blend->inputs[1]->shape.dims[0] == like->shape.dims[0])
        like = source;
    int leading = like->shape.rank - 2;
    bool has_heads = leading > 1 && qrt_value_dim(graph, like, leading - 1) > 0;
    match->heads = has_heads ? like->shape.dims[leading - 1] : DIM_ONE;
    match->batch = qrt_dim_product(graph->dims, like->shape.dims, leading - has_heads);
}

/* How many heads an operand has: all of them, one that they share, or else 0. */
static int64_t heads_in(struct graph *graph, const struct match *match, const struct value *x) {
    dim_id count = qrt_dim_product(graph->dims, x->shape.dims, x->shape.rank - 2);
    if (count == qrt_dim_multiply(graph->dims, match->batch, match->heads))
        return qrt_dim_value(graph->dims, match->heads);
    return x->shape.rank == 4 && x->shape.dims[0] == match->batch && x->shape.dims[1] == DIM_ONE;
}

static struct value *without_scale(const struct graph *graph, struct match *match,
                                   struct value *x) {
    struct value *source = unscaled(graph, x, &match->scale);
    return source ? source : x;
}

static struct value *merge_heads(struct graph *graph, const struct match *match, struct value *x) {
    dim_id heads = qrt_dim(graph->dims, heads_in(graph, match, x));
    const char *name = qrt_part_name(graph, x->name, "heads");
    struct shape shape = {4, {match->batch, heads, from_end(x, 2), from_end(x, 1)}};
    return qrt_build_merge_heads(graph, name, qrt_build_reshape(graph, name, x, shape));
}

static struct value *sum_masks(struct graph *graph, const struct match *match, const char *name) {
    struct value *sum = NULL;
    for (const struct mask *mask = match->masks; mask < END_OF(match->masks, match->mask_count);
         mask++) {
        struct value *next = qrt_build_reshape(graph, name, mask->value, mask->shape);
        if (mask->value->type == QRT_BOOL)
            next = qrt_build_compute(graph, name, COMPUTE_SELECT,
                                     INPUTS(next, qrt_build_scalar(graph, name, mask->choices[0]),
                                            qrt_build_scalar(graph, name, mask->choices[1])));
        if (mask->gain != 1)
            next = qrt_build_binary(graph, name, BINARY_MULTIPLY, next,
                                    qrt_build_scalar(graph, name, (float)mask->gain));
        sum = mask > match->masks ? qrt_build_binary(graph, name, BINARY_ADD, sum, next) : next;
    }
    return sum;
}

static bool find_attention(struct graph *graph, struct node *node) {
    const struct value *scores =
        node->op == &qrt_op_matmul ? scores_behind(graph, node->inputs[0]) : NULL;
    if (!scores)
        return false;
    struct match match = {.scale = 1};
    count_heads(graph, &match, node);
    if (!match_scores(graph, &match, scores, 0))
        return false;
    struct value *query = without_scale(graph, &match, match.product->inputs[0]);
    struct value *key = without_scale(graph, &match, match.product->inputs[1]);
    struct value *value = node->inputs[1];
    struct attention_attributes attention = {.heads = qrt_dim_value(graph->dims, match.heads),
                                             .groups = heads_in(graph, &match, key),
                                             .scale = (float)match.scale};
    if (heads_in(graph, &match, query) != attention.heads || attention.groups == 0 ||
        heads_in(graph, &match, value) != attention.groups || qrt_value_dim(graph, query, -1) < 1 ||
        qrt_value_dim(graph, value, -1) < 1 ||
        qrt_dim_bounds(graph->dims, from_end(key, 1)).min < 1 || !isnormal(attention.scale))
        return false;

    const char *name = qrt_part_name(graph, node->name, "attention");
    struct value *inputs[4];
    inputs[0] = merge_heads(graph, &match, query);
    inputs[1] = merge_heads(graph, &match, qrt_build_flip(graph, key->name, key));
    inputs[2] = merge_heads(graph, &match, value);
    inputs[3] = sum_masks(graph, &match, qrt_part_name(graph, node->name, "mask"));
    struct value *y =
        qrt_build(graph, &qrt_op_attention, name, &attention, inputs, 3 + (match.mask_count > 0));
    y = qrt_build_split_heads(graph, qrt_part_name(graph, name, "heads"), y, attention.heads);
    y = qrt_build_reshape(graph, qrt_part_name(graph, name, "regrouped"), y,
                          node->outputs[0]->shape);
    if (y)
        qrt_bypass(graph, node, y);
    return y;
}

bool qrt_find_attention(struct graph *graph) {
    return qrt_rewrite_each(graph, find_attention);
}
