/* Exporters stretch an attention mask to [batch][heads][rows][keys] and then compute on it. Here
 * the stretching sinks below that arithmetic and into the attention, which broadcasts for free. */
#include "calib/ops/arithmetic.h"
#include "calib/ops/moves.h"
#include "calib/simplify/passes.h"
#include "runtime/steps/transformer.h"
#include "runtime/tensor.h"

static struct value *unstretched(struct value *value) {
    return qrt_made_by(value, &qrt_op_expand) ? value->producer->inputs[0] : value;
}

/* Whether `value` is a constant that holds nothing but `number`. */
static bool holds_only(const struct graph *graph, const struct value *value, int number) {
    struct array array = qrt_value_array(graph, value);
    for (int64_t i = 0; array.data && i < qrt_array_elements(&array); i++)
        if (array.type == QRT_F32 ? ((const float *)array.data)[i] != (float)number
                                  : qrt_load_integer(array.type, array.data, i) != number)
            return false;
    return array.data && !value->quantization;
}

static bool bypass_stretched(struct graph *graph, struct node *node, struct value *small) {
    struct value *value = qrt_build_expand(graph, qrt_part_name(graph, node->name, "stretched"),
                                           small, node->outputs[0]->shape);
    bool fits = value && qrt_shapes_equal(&value->shape, &node->outputs[0]->shape);
    if (fits)
        qrt_bypass(graph, node, value);
    return fits;
}

static bool sink_expand(struct graph *graph, struct node *node) {
    if (node->op != &qrt_op_compute && node->op != &qrt_op_binary && !node->op->scalar)
        return false;
    struct value *inputs[COMPUTE_MAX_OPERANDS];
    bool any = false;
    for (int i = 0; i < node->input_count; i++) {
        inputs[i] = unstretched(node->inputs[i]);
        any |= inputs[i] != node->inputs[i];
    }
    return any && bypass_stretched(graph, node,
                                   qrt_build(graph, node->op, node->name, node->attributes, inputs,
                                             node->input_count));
}

/* A mask that hides nothing is written as positions >= 0, and joined to the others by AND. */
static bool drop_truths(struct graph *graph, struct node *node) {
    if (qrt_computes(node, COMPUTE_GREATER_EQUAL) && holds_only(graph, node->inputs[1], 0)) {
        const struct value *x = node->inputs[0];
        while (qrt_made_by(x, &qrt_op_reshape))
            x = x->producer->inputs[0];
        return qrt_made_by(x, &qrt_op_count) &&
               bypass_stretched(graph, node, qrt_build_number(graph, node->name, QRT_BOOL, 1));
    }
    for (int side = 0; qrt_computes(node, COMPUTE_AND) && side < 2; side++)
        if (node->inputs[side]->type == QRT_BOOL && holds_only(graph, node->inputs[side], 1))
            return bypass_stretched(graph, node, node->inputs[!side]);
    return false;
}

static bool shrink_mask(struct graph *graph, struct node *node) {
    if (node->op != &qrt_op_attention || node->input_count == ATTENTION_MASK)
        return false;
    struct value *mask = unstretched(node->inputs[ATTENTION_MASK]);
    if (holds_only(graph, mask, 0))
        return qrt_supersede(graph, node, node->op, node->attributes, node->inputs, ATTENTION_MASK);
    /* Along the keys the step needs every element. */
    if (mask == node->inputs[ATTENTION_MASK] || mask->shape.dims[3] == DIM_ONE)
        return false;
    qrt_rewire(graph, node, ATTENTION_MASK, mask);
    return true;
}

static bool simplify_mask(struct graph *graph, struct node *node) {
    return sink_expand(graph, node) || drop_truths(graph, node) || shrink_mask(graph, node);
}

bool qrt_shrink_masks(struct graph *graph) {
    return qrt_rewrite_each(graph, simplify_mask);
}
