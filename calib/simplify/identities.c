/* Drops the nodes that change nothing, and joins reshapes. */
#include "calib/simplify/passes.h"

/* With these ops, a single input of the output's shape and type is the output. */
static bool only_changes_shape(const struct op *op) {
    return op == &qrt_op_reshape || op == &qrt_op_slice || op == &qrt_op_concat ||
           op == &qrt_op_pad || op == &qrt_op_reduce || op == &qrt_op_convert;
}

static bool drop_identity(struct graph *graph, struct node *node) {
    if (node->input_count != 1 || !only_changes_shape(node->op))
        return false;
    struct value *input = node->inputs[0];
    const struct value *output = node->outputs[0];
    if (input->quantization || output->quantization || input->type != output->type)
        return false;
    const struct node *earlier = qrt_made_by(input, &qrt_op_reshape);
    if (earlier && node->op == &qrt_op_reshape)
        input = earlier->inputs[0];
    if (qrt_shapes_equal(&input->shape, &output->shape))
        qrt_bypass(graph, node, input);
    else if (input != node->inputs[0])
        qrt_rewire(graph, node, 0, input);
    else
        return false;
    return true;
}

bool qrt_drop_identities(struct graph *graph) {
    return qrt_rewrite_each(graph, drop_identity);
}
