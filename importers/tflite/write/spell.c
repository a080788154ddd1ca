/* Norms, attention and division, in the ops that have an int8 form. */
#include "calib/ops/arithmetic.h"
#include "calib/ops/moves.h"
#include "calib/ops/transformer.h"
#include "importers/tflite/write/writer.h"

/* Models mask with -10000 as well as with -infinity. */
#define MASKED (-1000.0F)

static struct value *add_affine(struct graph *graph, const char *name, struct value *x, float scale,
                                float shift) {
    const float *pair = qrt_duplicate(graph->region, (float[]){scale, shift}, 2 * sizeof(float));
    return qrt_build(graph, &qrt_op_affine, name, &(struct affine_attributes){0, 1, pair, pair + 1},
                     INPUTS(x));
}

static struct value *reciprocal(struct graph *graph, const struct node *node, struct value *x) {
    return qrt_build(graph, &qrt_op_math, qrt_part_name(graph, node->name, "reciprocal"),
                     &(struct compute_params){COMPUTE_RECIPROCAL, 0}, INPUTS(x));
}

static struct value *spell_norm(struct graph *graph, const struct node *node) {
    const struct norm_attributes *norm = node->attributes;
    struct value *x = node->inputs[0];
    int last = x->shape.rank - 1;
    struct reduce_attributes mean = {.function = REDUCE_MEAN};
    mean.axes[last] = true;
#define PART(part) qrt_part_name(graph, node->name, part)
    if (norm->centered)
        x = qrt_build_binary(graph, PART("centered"), BINARY_SUBTRACT, x,
                             qrt_build(graph, &qrt_op_reduce, PART("mean"), &mean, INPUTS(x)));
    struct value *y = qrt_build_binary(graph, PART("squares"), BINARY_MULTIPLY, x, x);
    y = qrt_build(graph, &qrt_op_reduce, PART("variance"), &mean, INPUTS(y));
    y = add_affine(graph, PART("guarded"), y, 1, norm->epsilon);
    y = reciprocal(graph, node, qrt_build_unary(graph, PART("deviation"), UNARY_SQRT, y));
    y = qrt_build_binary(graph, PART("normal"), BINARY_MULTIPLY, x, y);
    struct affine_attributes gains = {last, qrt_value_dim(graph, node->inputs[0], last),
                                      norm->gains, norm->shifts};
    return norm->gains ? qrt_build(graph, &qrt_op_affine, PART("gains"), &gains, INPUTS(y)) : y;
}

/* [batch][heads][keys][depth], with each group's repeated for its heads. */
static struct value *keys_by_head(struct graph *graph, const struct node *node, int input) {
    const struct attention_attributes *attention = node->attributes;
    struct value *x =
        qrt_build_split_heads(graph, PART("groups"), node->inputs[input], attention->groups);
    if (!x || attention->groups == attention->heads)
        return x;
    struct shape shape = x->shape, shared = shape;
    shape.dims[1] = qrt_dim(graph->dims, attention->heads);
    shared.dims[3] = qrt_dim_multiply(graph->dims, shape.dims[2], shape.dims[3]);
    shared.dims[2] = DIM_ONE;
    x = qrt_build_reshape(graph, PART("shared"), x, shared);
    shared.dims[2] = qrt_dim(graph->dims, attention->heads / attention->groups);
    return qrt_build_reshape(graph, PART("heads"),
                             qrt_build_expand(graph, PART("repeated"), x, shared), shape);
}

/* The node's mask and its causality as one constant; NULL if it has neither. */
static struct value *whole_mask(struct graph *graph, const struct node *node, const int64_t *dims) {
    const struct attention_attributes *attention = node->attributes;
    struct attention_sizes sizes = qrt_attention_sizes(node, dims);
    if (node->input_count < 4 && !attention->causal)
        return NULL;
    struct array causal =
        qrt_array_create(graph->region, QRT_F32, (qrt_shape){4, {1, 1, sizes.rows, sizes.keys}});
    for (int64_t i = 0; attention->causal && i < sizes.rows * sizes.keys; i++)
        if (i % sizes.keys > i / sizes.keys + dims[attention->past])
            ((float *)causal.data)[i] = -INFINITY;
    struct value *mask = qrt_graph_constant(graph, PART("mask"), causal);
    if (node->input_count < 4)
        return mask;
    struct array own = qrt_value_array(graph, node->inputs[3]);
    own = *qrt_arrays_copy(graph->region, &own, 1);
    for (float *x = own.data, *end = x + qrt_array_elements(&own); x < end; x++)
        *x = *x <= MASKED ? -INFINITY : *x;
    return qrt_build_binary(graph, PART("mask"), BINARY_ADD, mask,
                            qrt_graph_constant(graph, PART("mask"), own));
}

static struct value *spell_attention(struct graph *graph, const struct node *node,
                                     const int64_t *dims) {
    const struct attention_attributes *attention = node->attributes;
    struct value *mask = whole_mask(graph, node, dims);
    struct value *y =
        qrt_build_split_heads(graph, PART("queries"), node->inputs[0], attention->heads);
    struct value *keys = qrt_build_flip(graph, PART("keys"), keys_by_head(graph, node, 1));
    y = qrt_build(graph, &qrt_op_matmul, PART("products"), NULL, INPUTS(y, keys));
    y = add_affine(graph, PART("scores"), y, attention->scale, 0);
    if (mask)
        y = qrt_build_binary(graph, PART("masked"), BINARY_ADD, y, mask);
    y = qrt_build(graph, &qrt_op_softmax, PART("shares"), &(struct axis_attributes){3}, INPUTS(y));
    y = qrt_build(graph, &qrt_op_matmul, PART("blend"), NULL,
                  INPUTS(y, keys_by_head(graph, node, 2)));
    return qrt_build_merge_heads(graph, PART("merged"), y);
}

static const char *attention_obstacle(const struct graph *graph, const struct node *node,
                                      const int64_t *dims) {
    (void)graph, (void)dims;
    return node->input_count > 3 && !node->inputs[3]->data ? "attention with a computed mask"
                                                           : NULL;
}

bool qrt_lite_spell_out(struct graph *graph, const int64_t *dims) {
    for (struct node *node = graph->first; node; node = node->next) {
        struct value *spelled;
        graph->insert_before = node;
        if (node->op == &qrt_op_norm)
            spelled = spell_norm(graph, node);
        else if (node->op == &qrt_op_attention)
            spelled = spell_attention(graph, node, dims);
        else if (node->op == &qrt_op_recurrent)
            spelled = qrt_lite_unroll(graph, node, dims);
        else if (node->op == &qrt_op_binary && qrt_binary_function(node) == BINARY_DIVIDE)
            spelled = qrt_build_binary(graph, PART("product"), BINARY_MULTIPLY, node->inputs[0],
                                       reciprocal(graph, node, node->inputs[1]));
        else
            continue;
        if (!spelled)
            return qrt_with_context(graph->error, "node '%s'", node->name);
        qrt_node_drop_inputs(node);
        qrt_node_append_input(graph, node, spelled);
        node->op = &qrt_op_reshape;
        node->attributes = &node->outputs[0]->shape;
    }
    graph->insert_before = NULL;
    qrt_graph_prune(graph);
    return true;
}

const struct lite_form qrt_lite_spelled_forms[] = {
    {&qrt_op_norm, NULL, NULL},
    {&qrt_op_attention, NULL, attention_obstacle},
    {&qrt_op_recurrent, NULL, qrt_lite_unrolling_obstacle},
    {0},
};
