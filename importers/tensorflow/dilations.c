/* TensorFlow writes a dilated convolution as BatchToSpaceND(conv(SpaceToBatchND(x))), in which a
 * convolution of one axis is Squeeze(conv(ExpandDims(.))). */
#include "importers/tensorflow/rewrite.h"

#include <string.h>

struct tf_edge qrt_tf_make_literal(const struct tf_network *network, const char *name,
                                   qrt_shape shape, const int64_t *items) {
    struct {
        Qrt__Tf__Shape__Dimension dims[2], *dim_list[2];
        tf_shape shape;
        tf_tensor tensor;
        tf_attribute attribute;
        Qrt__Tf__AttributeEntry entry, *entry_list;
        tf_definition definition;
    } *parts = qrt_allocate(network->region, 1, sizeof *parts);
    for (size_t axis = 0; axis < shape.rank; axis++) {
        parts->dims[axis].size = shape.dims[axis];
        parts->dim_list[axis] = &parts->dims[axis];
    }
    parts->shape = (tf_shape){.n_dims = shape.rank, .dims = parts->dim_list};
    size_t bytes = qrt_tensor_bytes(QRT_I64, &shape);
    parts->tensor = (tf_tensor){.type = TF_I64,
                                .shape = &parts->shape,
                                .n_longs = bytes / sizeof *items,
                                .longs = qrt_duplicate(network->region, items, bytes)};
    parts->attribute.tensor = &parts->tensor;
    parts->entry = (Qrt__Tf__AttributeEntry){.name = "value", .attribute = &parts->attribute};
    parts->entry_list = &parts->entry;
    parts->definition = (tf_definition){.n_attributes = 1, .attributes = &parts->entry_list};
    return (struct tf_edge){qrt_tf_node(network, "Const", name, &parts->definition), 0};
}

/* A copy of `node` with another first input. */
static struct tf_edge copy_onto(const struct tf_network *network, const struct tf_node *node,
                                struct tf_edge input) {
    struct tf_node *copy = qrt_tf_node(network, node->op, node->name, node->definition);
    for (int i = 0; i < node->inputs.count; i++)
        qrt_tf_add_edge(network, &copy->inputs, i ? node->inputs.items[i] : input);
    return (struct tf_edge){copy, 0};
}

static bool is_plain_conv(const struct tf_node *conv) {
    if (!tf_is(conv, "Conv2D DepthwiseConv2dNative"))
        return false;
    const char *padding = qrt_tf_find_attribute(conv, "padding")->text;
    const char *format = qrt_tf_find_attribute(conv, "data_format")->text;
    for (int i = 0; i < 2; i++) {
        const tf_attribute *steps = qrt_tf_find_attribute(conv, i ? "strides" : "dilations");
        for (size_t j = 0; steps->list && j < steps->list->n_integers; j++)
            if (steps->list->integers[j] != 1)
                return false;
    }
    return padding && strcmp(padding, "VALID") == 0 && (!format || strcmp(format, "NHWC") == 0);
}

static bool adds_height(const struct tf_network *network, const struct tf_node *expansion) {
    struct tf_edge axis = qrt_tf_input(expansion, 1);
    return tf_is(expansion, "ExpandDims") &&
           (qrt_tf_is_literal(network, axis, 1) || qrt_tf_is_literal(network, axis, -3));
}

static void restore(const struct tf_network *network, struct tf_node *last) {
    const struct tf_node *squeeze = qrt_tf_input(last, 0).node;
    bool line = tf_is(squeeze, "Squeeze");
    const struct tf_node *conv = line ? qrt_tf_input(squeeze, 0).node : squeeze;
    const struct tf_node *expansion = qrt_tf_input(conv, 0).node;
    const struct tf_node *first = line ? qrt_tf_input(expansion, 0).node : expansion;
    int axes = line ? 1 : 2;
    int64_t block[2] = {1, 1}, other_block[2] = {1, 1}, pads[8] = {0}, crops[4];
    if (!is_plain_conv(conv) || !tf_is(first, "SpaceToBatchND") ||
        (line && !adds_height(network, expansion)) ||
        !qrt_tf_literal(network, qrt_tf_input(first, 1), block + line, axes) ||
        !qrt_tf_literal(network, qrt_tf_input(last, 1), other_block + line, axes) ||
        !qrt_tf_literal(network, qrt_tf_input(first, 2), pads + 2, 2 * axes) ||
        !qrt_tf_literal(network, qrt_tf_input(last, 2), crops, 2 * axes) ||
        memcmp(block, other_block, sizeof block) != 0 || block[0] < 1 || block[1] < 1)
        return;
    for (int i = 0; i < 2 * axes; i++) {
        if (crops[i] < 0 || crops[i] > pads[2 + i])
            return;
        pads[2 + i] -= crops[i];
    }
    struct tf_node *pad = qrt_tf_node(network, "Pad", first->name, NULL);
    qrt_tf_add_edge(network, &pad->inputs, first->inputs.items[0]);
    qrt_tf_add_edge(network, &pad->inputs,
                    qrt_tf_make_literal(network, first->name, (qrt_shape){2, {axes + 2, 2}}, pads));
    struct tf_edge edge = {pad, 0};
    edge = copy_onto(network, conv, line ? copy_onto(network, expansion, edge) : edge);
    memcpy(edge.node->dilation, block, sizeof block);
    qrt_tf_forward(network, (struct tf_edge){last, 0},
                   line ? copy_onto(network, squeeze, edge) : edge);
}

void qrt_tf_restore_dilations(struct tf_network *network) {
    for (size_t i = 0; i < network->nodes.count; i++) {
        struct tf_node *node = network->nodes.items[i];
        if (tf_is(node, "BatchToSpaceND") && node->forwards.count == 0)
            restore(network, node);
    }
}
