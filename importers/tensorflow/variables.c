/* A variable's name says nothing of its key in the checkpoint. The model's own restore op does: it
 * assigns each output of a RestoreV2, whose second input lists the keys, to one variable. */
#include "importers/tensorflow/rewrite.h"

static const char *restored_key(const struct tf_node *assignment) {
    struct tf_edge value = qrt_tf_input(assignment, 1);
    const struct tf_node *keys = qrt_tf_input(value.node, 1).node;
    if (!tf_is(value.node, "RestoreV2") || !tf_is(keys, "Const"))
        return NULL;
    const tf_tensor *tensor = qrt_tf_find_attribute(keys, "value")->tensor;
    return tensor && (size_t)value.index < tensor->n_texts ? tensor->texts[value.index] : NULL;
}

/* The value that `update` leaves in a variable that holds `old`. */
static struct tf_edge updated(const struct tf_network *network, struct tf_node *update,
                              struct tf_edge old) {
    if (update->in_body ||
        !tf_is(update, "AssignVariableOp AssignAddVariableOp AssignSubVariableOp"))
        return (struct tf_edge){update, 0}; /* It has no translation, so reading it is refused. */
    if (tf_is(update, "AssignVariableOp"))
        return qrt_tf_input(update, 1);
    struct tf_node *sum = qrt_tf_node(network, tf_is(update, "AssignAddVariableOp") ? "Add" : "Sub",
                                      update->name, NULL);
    qrt_tf_add_edge(network, &sum->inputs, old);
    qrt_tf_add_edge(network, &sum->inputs, update->inputs.items[update->inputs.count - 1]);
    return (struct tf_edge){sum, 0};
}

/* Only assignments in the signature's own functions count. Those outside any function initialise or
 * train the model. */
void qrt_tf_resolve_variables(struct tf_network *network) {
    for (size_t i = 0; i < network->nodes.count; i++) {
        struct tf_node *node = network->nodes.items[i], *variable = qrt_tf_input(node, 0).node;
        bool stored = tf_is(variable, TF_VARIABLES);
        struct tf_edge value =
            stored && variable->assigned.node ? variable->assigned : qrt_tf_input(node, 0);
        if (tf_is(node, "ReadVariableOp") && value.node && !node->forwards.count)
            qrt_tf_forward(network, (struct tf_edge){node, 0}, value);
        else if (!stored)
            continue;
        else if (tf_is(node, "ResourceGather ResourceGatherNd VariableShape"))
            node->inputs.items[0] = value;
        else if (tf_is(node, "Assign AssignVariableOp") && restored_key(node))
            variable->key = restored_key(node);
        else if (node->inlined && tf_is(node, "AssignVariableOp AssignAddVariableOp "
                                              "AssignSubVariableOp ResourceScatterUpdate "
                                              "ResourceScatterAdd ResourceScatterNdUpdate "
                                              "ResourceScatterNdAdd ResourceStridedSliceAssign"))
            variable->assigned = updated(network, node, value);
    }
}
