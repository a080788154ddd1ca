/* Finds activations that an exporter has spelled out.
 *
 * Swish, hard-swish and GELU are all k * x * (a * gate(p(x)) + b). Exporters spread the constants
 * over the nodes in many ways, so both factors are read as polynomials instead of being matched. */
#include "calib/simplify/passes.h"

enum { TERMS = 4, MAX_DEPTH = 6 };

struct polynomial {
    double terms[TERMS]; /* Of x^0 to x^3. */
};

static bool near(double found, double expected) {
    return fabs(found - expected) <= 1e-3 * fabs(expected); /* The rounding of an fp16 model. */
}

static bool near_polynomial(struct polynomial found, struct polynomial expected) {
    for (int i = 0; i < TERMS; i++)
        if (!near(found.terms[i], expected.terms[i]))
            return false;
    return true;
}

static bool is_linear(struct polynomial p) {
    return p.terms[1] != 0 && p.terms[2] == 0 && p.terms[3] == 0;
}

static bool multiply(struct polynomial a, struct polynomial b, struct polynomial *product) {
    *product = (struct polynomial){{0}};
    for (int i = 0; i < TERMS; i++)
        for (int j = 0; j < TERMS; j++)
            if (i + j < TERMS)
                product->terms[i + j] += a.terms[i] * b.terms[j];
            else if (a.terms[i] * b.terms[j] != 0)
                return false;
    return true;
}

static bool combine(enum binary_function function, struct polynomial a, struct polynomial b,
                    struct polynomial *result) {
    switch (function) {
    case BINARY_ADD:
    case BINARY_SUBTRACT:
        for (int i = 0; i < TERMS; i++)
            result->terms[i] = a.terms[i] + (function == BINARY_ADD ? b.terms[i] : -b.terms[i]);
        return true;
    case BINARY_MULTIPLY:
        return multiply(a, b, result);
    case BINARY_DIVIDE:
        return b.terms[0] != 0 && near_polynomial(b, (struct polynomial){{b.terms[0]}}) &&
               multiply(a, (struct polynomial){{1 / b.terms[0]}}, result);
    default:
        return false;
    }
}

static bool is_scalar_affine(const struct node *node) {
    return node->op == &qrt_op_affine &&
           ((const struct affine_attributes *)node->attributes)->count == 1;
}

/* Reads `value` as a polynomial in `x`. */
static bool expand(const struct graph *graph, const struct value *value, const struct value *x,
                   int depth, struct polynomial *result) {
    float scalar = 0;
    if (value == x || qrt_is_scalar(graph, value, &scalar)) {
        *result = (struct polynomial){{scalar, value == x}};
        return true;
    }
    const struct node *node = value->producer;
    struct polynomial a, b;
    if (!node || depth == MAX_DEPTH || (node->op != &qrt_op_binary && !is_scalar_affine(node)) ||
        !expand(graph, node->inputs[0], x, depth + 1, &a))
        return false;
    if (node->op == &qrt_op_binary)
        return expand(graph, node->inputs[1], x, depth + 1, &b) &&
               combine(qrt_binary_function(node), a, b, result);
    const struct affine_attributes *affine = node->attributes;
    multiply(a, (struct polynomial){{affine->scales[0]}}, result);
    result->terms[0] += affine->shifts[0];
    return true;
}

/* The other operand of arithmetic with a scalar, or NULL. */
static struct value *peel(const struct graph *graph, const struct value *value) {
    const struct node *node = value->producer;
    float scalar = 0;
    if (!node)
        return NULL;
    if (is_scalar_affine(node))
        return node->inputs[0];
    for (int side = 0; node->op == &qrt_op_binary && side < 2; side++)
        if (qrt_is_scalar(graph, node->inputs[side], &scalar) &&
            qrt_binary_function(node) <= BINARY_DIVIDE)
            return node->inputs[!side];
    return NULL;
}

/* x * (a * gate(inner(x)) + b) = gain * unary(x) */
struct match {
    struct unary_params unary;
    double gain;
};

static bool match_hard_swish(struct polynomial inner, struct polynomial outer, double ceiling,
                             struct match *match) {
    *match = (struct match){
        {UNARY_HARD_SWISH, (float)(inner.terms[1] / ceiling), (float)(inner.terms[0] / ceiling)},
        outer.terms[1] * ceiling};
    return is_linear(inner) && outer.terms[0] == 0;
}

static bool match_gate(const struct node *gate, struct polynomial inner, struct polynomial outer,
                       struct match *match) {
    static const struct {
        enum unary_function gate, function;
        struct polynomial inner;
        double lift; /* b / a */
    } smooth[] = {
        {UNARY_SIGMOID, UNARY_SWISH, {{0, 1}}, 0},
        {UNARY_ERF, UNARY_GELU, {{0, M_SQRT1_2}}, 1},
        {UNARY_TANH, UNARY_GELU_TANH, {{0, 0.7978845608, 0, 0.7978845608 * 0.044715}}, 1},
    };
    if (gate->op == &qrt_op_clamp) {
        const struct clamp *clamp = gate->attributes;
        return clamp->low == 0 && clamp->high > 0 && isfinite(clamp->high) &&
               match_hard_swish(inner, outer, clamp->high, match);
    }
    const struct unary_params *unary = gate->attributes;
    if (unary->function == UNARY_HARD_SIGMOID) {
        struct polynomial scaled;
        multiply(inner, (struct polynomial){{unary->alpha}}, &scaled);
        scaled.terms[0] += unary->beta;
        return match_hard_swish(scaled, outer, 1, match);
    }
    for (size_t i = 0; i < COUNT_OF(smooth); i++)
        if (unary->function == smooth[i].gate && near_polynomial(inner, smooth[i].inner) &&
            near(outer.terms[0], smooth[i].lift * outer.terms[1])) {
            *match = (struct match){{.function = smooth[i].function},
                                    outer.terms[1] * (1 + smooth[i].lift)};
            return true;
        }
    return false;
}

/* The gain, if there is one, often cancels against a scalar that follows. */
static bool emit(struct graph *graph, struct node *node, struct value *x, struct match match) {
    struct node *user = qrt_sole_consumer(node->outputs[0]);
    struct polynomial after;
    if (user && expand(graph, user->outputs[0], node->outputs[0], MAX_DEPTH - 1, &after) &&
        near_polynomial(after, (struct polynomial){{0, 1 / match.gain}})) {
        node = user;
        match.gain = 1;
    }
    if (fabs(match.gain - 1) < 1e-6)
        return qrt_supersede(graph, node, &qrt_op_unary, &match.unary, INPUTS(x));
    struct value *y = qrt_graph_add(graph, &qrt_op_unary, qrt_part_name(graph, node->name, "unary"),
                                    &match.unary, INPUTS(x));
    float *line = qrt_duplicate(graph->region, (float[]){(float)match.gain, 0}, 2 * sizeof(float));
    struct affine_attributes gain = {(int)max_i64(x->shape.rank - 1, 0), 1, line, line + 1};
    return qrt_supersede(graph, node, &qrt_op_affine, &gain, INPUTS(y));
}

static bool find_gated(struct graph *graph, struct node *node, int side) {
    struct value *plain = node->inputs[side];
    const struct value *gated = node->inputs[!side];
    const struct value *bare = gated;
    for (int depth = 0; depth < MAX_DEPTH && peel(graph, bare); depth++)
        bare = peel(graph, bare);
    struct polynomial outer, factor, inner;
    if (!(qrt_made_by(bare, &qrt_op_unary) || qrt_made_by(bare, &qrt_op_clamp)) ||
        !expand(graph, gated, bare, 0, &outer) || !is_linear(outer))
        return false;
    for (struct value *x = plain; x && expand(graph, plain, x, 0, &factor); x = peel(graph, x)) {
        struct match match;
        if (is_linear(factor) && factor.terms[0] == 0 &&
            expand(graph, bare->producer->inputs[0], x, 0, &inner) &&
            match_gate(bare->producer, inner, outer, &match)) {
            match.gain *= factor.terms[1];
            return isfinite((float)match.gain) && emit(graph, node, x, match);
        }
    }
    return false;
}

/* Min, max and PReLU with a scalar. */
static bool find_simple(struct graph *graph, struct node *node, int side) {
    struct value *x = node->inputs[side];
    float scalar = 0;
    if (!qrt_is_scalar(graph, node->inputs[!side], &scalar) || !isfinite(scalar))
        return false;
    enum binary_function function = qrt_binary_function(node);
    if (function == BINARY_PRELU && side == 0)
        return qrt_supersede(graph, node, &qrt_op_unary,
                             &(struct unary_params){.function = UNARY_LEAKY_RELU, .alpha = scalar},
                             INPUTS(x));
    struct clamp clamp = {function == BINARY_MAX ? scalar : -INFINITY,
                          function == BINARY_MIN ? scalar : INFINITY};
    return (function == BINARY_MIN || function == BINARY_MAX) &&
           qrt_supersede(graph, node, &qrt_op_clamp, &clamp, INPUTS(x));
}

static struct value *relu_input(const struct value *value) {
    const struct node *node = qrt_made_by(value, &qrt_op_clamp);
    const struct clamp *clamp = node ? node->attributes : NULL;
    return clamp && clamp->low == 0 && clamp->high == INFINITY ? node->inputs[0] : NULL;
}

/* relu(x) + constant * relu(-x), as Keras writes a PReLU. */
static bool find_prelu(struct graph *graph, struct node *node) {
    if (node->op != &qrt_op_binary || qrt_binary_function(node) != BINARY_ADD)
        return false;
    struct value *x = relu_input(node->inputs[0]);
    const struct node *product = qrt_made_by(node->inputs[1], &qrt_op_binary);
    if (!x || !product || qrt_binary_function(product) != BINARY_MULTIPLY ||
        !product->inputs[0]->data)
        return false;
    const struct value *negated = relu_input(product->inputs[1]);
    struct polynomial line;
    if (!negated || !expand(graph, negated, x, 0, &line) || line.terms[1] != -1 ||
        !near_polynomial(line, (struct polynomial){{0, -1}}))
        return false;
    const char *name = qrt_part_name(graph, node->name, "slopes");
    struct value *slopes = qrt_build_binary(graph, name, BINARY_MULTIPLY, product->inputs[0],
                                            qrt_build_scalar(graph, name, -1));
    return qrt_supersede(graph, node, &qrt_op_binary, &(struct binary_attributes){BINARY_PRELU},
                         INPUTS(x, slopes));
}

static bool merge_clamps(struct graph *graph, struct node *node) {
    const struct node *earlier =
        node->op == &qrt_op_clamp ? qrt_made_by(node->inputs[0], &qrt_op_clamp) : NULL;
    if (!earlier || node->inputs[0]->use_count != 1)
        return false;
    const struct clamp *first = earlier->attributes;
    struct clamp *second = qrt_edit_attributes(graph, node);
    *second = (struct clamp){clamp_float(first->low, *second), clamp_float(first->high, *second)};
    qrt_rewire(graph, node, 0, earlier->inputs[0]);
    return true;
}

static bool find_clamp(struct graph *graph, struct node *node) {
    return node->op == &qrt_op_binary &&
           (find_simple(graph, node, 0) || find_simple(graph, node, 1));
}

static bool find_product(struct graph *graph, struct node *node) {
    return node->op == &qrt_op_binary && qrt_binary_function(node) == BINARY_MULTIPLY &&
           (find_gated(graph, node, 0) || find_gated(graph, node, 1));
}

bool qrt_find_activations(struct graph *graph) {
    bool changed = qrt_rewrite_each(graph, find_clamp);
    changed |= qrt_rewrite_each(graph, merge_clamps);
    changed |= qrt_rewrite_each(graph, find_prelu);
    changed |= qrt_rewrite_each(graph, find_product);
    return changed;
}
