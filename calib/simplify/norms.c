/* Finds LayerNorm and RMSNorm that an exporter has spelled out.
 *
 * With m = mean(x) and r = 1 / sqrt(variance + epsilon), PyTorch writes (x - m) r, and Keras
 * x (r g) + (b - m (r g)). So a value is read as a polynomial in x, m and r, channel by channel,
 * instead of being matched: it is a norm if that is g x r - g m r + b. */
#include "calib/ops/transformer.h"
#include "calib/simplify/passes.h"

#include <string.h>

enum { X = 1, M = 2, R = 4, TERMS = 8, MAX_DEPTH = 5 };

/* Indexed by the set of the factors in a term, none of which is ever squared. */
struct polynomial {
    double terms[TERMS];
};

struct match {
    const struct graph *graph;
    const struct value *root; /* sqrt(variance + epsilon), or with `inverse` r itself. */
    bool inverse;
    struct value *x;
    const bool *axes;
    struct norm_attributes norm;
    int64_t channel; /* Along the last axis: the one that constants are read at. */
};

static const struct node *arithmetic(const struct value *value, enum binary_function function) {
    const struct node *node = qrt_made_by(value, &qrt_op_binary);
    bool same = node && qrt_binary_function(node) == function;
    return same ? node : NULL;
}

/* What `value` is the mean of, along the match's axes; or NULL. */
static struct value *mean_of(const struct match *match, const struct value *value) {
    const struct node *node = qrt_made_by(value, &qrt_op_reduce);
    const struct reduce_attributes *reduce = node ? node->attributes : NULL;
    if (!reduce || reduce->function != REDUCE_MEAN ||
        memcmp(reduce->axes, match->axes, (size_t)value->shape.rank * sizeof *match->axes) != 0)
        return NULL;
    return node->inputs[0];
}

static struct value *square_of(const struct value *value) {
    const struct node *product = value ? arithmetic(value, BINARY_MULTIPLY) : NULL;
    return product && product->inputs[0] == product->inputs[1] ? product->inputs[0] : NULL;
}

/* mean(x^2), mean((x - mean(x))^2), or max(mean(y^2) - mean(y)^2, 0) with y either of those. */
static bool match_variance(struct match *match, const struct value *variance) {
    const struct node *floor = qrt_made_by(variance, &qrt_op_clamp);
    const struct clamp *clamp = floor ? floor->attributes : NULL;
    if (clamp && clamp->low == 0 && clamp->high == INFINITY)
        variance = floor->inputs[0];
    const struct node *moments = arithmetic(variance, BINARY_SUBTRACT);
    if (moments)
        variance = moments->inputs[0];
    const struct node *reduce = qrt_made_by(variance, &qrt_op_reduce);
    if (!reduce)
        return false;
    match->axes = ((const struct reduce_attributes *)reduce->attributes)->axes;
    match->x = square_of(mean_of(match, variance));
    const struct node *difference = match->x ? arithmetic(match->x, BINARY_SUBTRACT) : NULL;
    const struct value *mean = moments ? square_of(moments->inputs[1]) : NULL;
    if (moments && (!mean || mean_of(match, mean) != match->x))
        return false;
    match->norm.centered = moments != NULL;
    for (int side = 0; difference && side < 2; side++) {
        if (mean_of(match, difference->inputs[!side]) == difference->inputs[side]) {
            match->x = difference->inputs[side];
            match->norm.centered = true;
        }
    }
    return match->x;
}

static bool match_root(struct match *match, const struct value *value) {
    const struct node *root = value->producer;
    float power = 0;
    match->root = value;
    match->inverse = qrt_computes(root, COMPUTE_RECIPROCAL);
    if (match->inverse)
        root = root->inputs[0]->producer;
    else if (qrt_computes(root, COMPUTE_POWER))
        match->inverse = qrt_is_scalar(match->graph, root->inputs[1], &power) && power == -0.5F;
    if (power != -0.5F &&
        !(root && root->op == &qrt_op_unary &&
          ((const struct unary_params *)root->attributes)->function == UNARY_SQRT))
        return false;
    const struct node *sum = arithmetic(root->inputs[0], BINARY_ADD);
    for (int side = 0; sum && side < 2; side++)
        if (qrt_is_scalar(match->graph, sum->inputs[side], &match->norm.epsilon))
            return match_variance(match, sum->inputs[!side]);
    return false;
}

static bool find_root(struct match *match, const struct value *value, int depth) {
    const struct node *node = qrt_made_by(value, &qrt_op_binary);
    if (!node || depth == MAX_DEPTH)
        return match_root(match, value);
    return find_root(match, node->inputs[1], depth + 1) ||
           find_root(match, node->inputs[0], depth + 1);
}

/* A constant may vary along the last axis alone. */
static bool read_constant(const struct match *match, const struct value *value, double *result) {
    struct array array = qrt_value_array(match->graph, value);
    int64_t count = qrt_array_elements(&array);
    if (count != 1 && (count != qrt_value_dim(match->graph, value, -1) ||
                       count != qrt_value_dim(match->graph, match->x, -1)))
        return false;
    *result = ((const float *)value->data)[match->channel % count];
    return true;
}

static bool multiply(const struct polynomial *a, const struct polynomial *b,
                     struct polynomial *product) {
    for (int i = 0; i < TERMS; i++)
        for (int j = 0; j < TERMS && a->terms[i] != 0; j++) {
            if ((i & j) && b->terms[j] != 0)
                return false;
            product->terms[i | j] += a->terms[i] * b->terms[j];
        }
    return true;
}

static bool expand(const struct match *match, const struct value *value, int depth,
                   struct polynomial *result) {
    *result = (struct polynomial){{0}};
    if (value == match->x || mean_of(match, value) == match->x ||
        (value == match->root && match->inverse)) {
        result->terms[value == match->x ? X : value == match->root ? R : M] = 1;
        return true;
    }
    if (value->data)
        return read_constant(match, value, &result->terms[0]);
    const struct node *node = qrt_made_by(value, &qrt_op_binary);
    struct polynomial a, b = {.terms[R] = 1};
    if (!node || depth > MAX_DEPTH || !expand(match, node->inputs[0], depth + 1, &a))
        return false;
    if (arithmetic(value, BINARY_DIVIDE))
        return node->inputs[1] == match->root && !match->inverse && multiply(&a, &b, result);
    if (!expand(match, node->inputs[1], depth + 1, &b))
        return false;
    if (arithmetic(value, BINARY_MULTIPLY))
        return multiply(&a, &b, result);
    double sign = arithmetic(value, BINARY_ADD) ? 1 : -1;
    for (int i = 0; i < TERMS; i++)
        result->terms[i] = a.terms[i] + sign * b.terms[i];
    return sign > 0 || arithmetic(value, BINARY_SUBTRACT);
}

static bool read_channel(const struct match *match, const struct value *y, float *gain,
                         float *shift) {
    struct polynomial found;
    if (!expand(match, y, 0, &found))
        return false;
    struct polynomial expected = {{[0] = found.terms[0], [X | R] = found.terms[X | R]}};
    expected.terms[M | R] = match->norm.centered ? -found.terms[X | R] : 0;
    for (int i = 0; i < TERMS; i++)
        if (found.terms[i] != expected.terms[i])
            return false;
    *gain = (float)found.terms[X | R];
    *shift = (float)found.terms[0];
    return true;
}

static bool find_norm(struct graph *graph, struct node *node) {
    struct value *y = node->outputs[0];
    struct match match = {.graph = graph};
    if (node->op != &qrt_op_binary || !find_root(&match, y, 0) ||
        !qrt_shapes_equal(&y->shape, &match.x->shape))
        return false;
    qrt_shape channels = {1, {max_i64(qrt_value_dim(graph, y, -1), 1)}};
    struct array gains = qrt_array_create(graph->region, QRT_F32, channels);
    struct array shifts = qrt_array_create(graph->region, QRT_F32, channels);
    for (; match.channel < channels.dims[0]; match.channel++)
        if (!read_channel(&match, y, (float *)gains.data + match.channel,
                          (float *)shifts.data + match.channel))
            return false;
    struct norm_layer layer = {
        match.x, qrt_graph_constant(graph, qrt_part_name(graph, node->name, "gains"), gains),
        qrt_graph_constant(graph, qrt_part_name(graph, node->name, "shifts"), shifts),
        match.norm.centered, match.norm.epsilon};
    bool plain = true;
    for (int64_t c = 0; c < channels.dims[0]; c++)
        plain &= ((float *)gains.data)[c] == 1 && ((float *)shifts.data)[c] == 0;
    if (plain)
        layer.gain = layer.shift = NULL;
    struct value *norm =
        qrt_build_norm(graph, qrt_part_name(graph, node->name, "norm"), &layer, match.axes);
    if (norm)
        qrt_bypass(graph, node, norm);
    return norm;
}

bool qrt_find_norms(struct graph *graph) {
    return qrt_rewrite_each(graph, find_norm);
}
