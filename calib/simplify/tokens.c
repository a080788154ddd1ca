/* A classifier reads one token of its last block. The slice that picks it rises through all that
 * works token by token, so that block computes only keys and values for the others. */
#include "calib/ops/transformer.h"
#include "calib/simplify/passes.h"
#include "runtime/steps/transformer.h"

enum { TOKEN_AXIS = 1, MASK_TOKEN_AXIS = 2, MAX_DEPTH = 4 };

/* The token that a slice of [batch][tokens][channels] picks, or -1. */
static int64_t picked_token(const struct graph *graph, const struct node *node) {
    if (!node || node->op != &qrt_op_slice)
        return -1;
    struct shape one = node->inputs[0]->shape;
    if (one.rank != 3 || one.dims[TOKEN_AXIS] == DIM_ONE)
        return -1;
    one.dims[TOKEN_AXIS] = DIM_ONE;
    const struct slice_attributes *slice = node->attributes;
    return qrt_shapes_equal(&one, &node->outputs[0]->shape)
               ? qrt_dim_value(graph->dims, slice->start[TOKEN_AXIS])
               : -1;
}

/* Whether `node` works token by token, on the way to a layer that is worth the trouble. */
static bool is_per_token(const struct node *node, int depth) {
    if (!node || depth == MAX_DEPTH)
        return false;
    if (node->op == &qrt_op_attention)
        return !((const struct attention_attributes *)node->attributes)->causal;
    if (node->op == &qrt_op_dense || node->op == &qrt_op_norm)
        return true;
    const struct affine_attributes *affine = node->attributes;
    bool elementwise = node->op == &qrt_op_affine ? affine->count == 1 || affine->axis != TOKEN_AXIS
                                                  : node->op == &qrt_op_binary || node->op->scalar;
    for (int i = 0; elementwise && i < node->input_count; i++)
        if (is_per_token(node->inputs[i]->producer, depth + 1))
            return true;
    return false;
}

/* Where the tokens lie in an input of such a node, or -1 if all of it is needed. */
static int token_axis(const struct node *node, int input) {
    int axis = input == 0 || node->op == &qrt_op_binary ? TOKEN_AXIS : -1;
    if (node->op == &qrt_op_attention && input == ATTENTION_MASK)
        axis = MASK_TOKEN_AXIS;
    return axis >= 0 && node->inputs[input]->shape.dims[axis] != DIM_ONE ? axis : -1;
}

/* Makes `value` one token, if that is all that its users read. */
static bool narrow(struct graph *graph, struct value *value) {
    struct node *node = value->producer;
    int64_t token = value->use_count > 0 ? picked_token(graph, value->uses[0].node) : -1;
    if (token < 0 || !is_per_token(node, 0))
        return false;
    for (int i = 1; i < value->use_count; i++)
        if (picked_token(graph, value->uses[i].node) != token)
            return false;

    struct value *picks[ATTENTION_MASK + 1] = {0};
    graph->insert_before = node;
    for (int i = 0; i < node->input_count; i++) {
        struct value *input = node->inputs[i];
        struct span span = {qrt_dim(graph->dims, token), DIM_ONE};
        int axis = token_axis(node, i);
        picks[i] = axis < 0 ? input
                            : qrt_build_spans(graph, qrt_part_name(graph, input->name, "token"),
                                              input, axis, &span, 1);
        if (!picks[i])
            return false;
    }
    for (int i = 0; i < node->input_count; i++)
        qrt_rewire(graph, node, i, picks[i]);
    value->shape.dims[TOKEN_AXIS] = DIM_ONE;
    size_t count = (size_t)value->use_count;
    const struct use *uses = qrt_duplicate(graph->region, value->uses, count * sizeof *uses);
    for (size_t i = 0; i < count; i++)
        qrt_bypass(graph, uses[i].node, value);
    return true;
}

bool qrt_pick_tokens(struct graph *graph) {
    bool changed = false;
    for (struct node *node = graph->last; node; node = node->previous)
        changed |= node->output_count == 1 && narrow(graph, node->outputs[0]);
    graph->insert_before = NULL;
    return changed;
}
