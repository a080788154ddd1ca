#include "importers/tensorflow/needs.h"

#include "importers/common/schedule.h"
#include "importers/tensorflow/rewrite.h"
#include "importers/tensorflow/translate.h"

static void need_output(const struct tf_network *network, struct tf_edge edge,
                        struct tf_edges *queue) {
    struct tf_node *node = edge.node;
    bool is_loop = tf_is(node, "While");
    int count = node->bodies[node->body_count - 1].count;
    if (!node->needed) {
        node->needed_outputs = NEW(network->region, bool, count);
        qrt_tf_add_edge(network, queue,
                        (is_loop ? node->bodies[TF_CONDITION] : node->inputs).items[0]);
    }
    if (edge.index >= count || node->needed_outputs[edge.index])
        return;
    node->needed_outputs[edge.index] = true;
    if (is_loop)
        qrt_tf_add_edge(network, queue, node->inputs.items[edge.index]);
    for (int body = is_loop ? TF_STEP : 0; body < node->body_count; body++)
        qrt_tf_add_edge(network, queue, node->bodies[body].items[edge.index]);
}

void qrt_tf_need(const struct tf_network *network, struct tf_edge edge, struct tf_nodes *needed) {
    struct tf_edges queue = {0};
    qrt_tf_add_edge(network, &queue, edge);
    for (int i = 0; i < queue.count; i++) {
        edge = qrt_tf_resolve(queue.items[i]);
        struct tf_node *node = edge.node;
        node->uses++;
        if (node->body_count > 0)
            need_output(network, edge, &queue);
        if (node->needed)
            continue;
        node->needed = true;
        APPEND(network->region, needed->items, needed->count, node);
        if (node->variable.node)
            qrt_tf_add_edge(network, &queue, node->variable);
        for (int j = 0; node->body_count == 0 && j < node->inputs.count; j++)
            qrt_tf_add_edge(network, &queue, node->inputs.items[j]);
    }
}

void qrt_tf_need_nothing(struct tf_nodes *needed) {
    for (size_t i = 0; i < needed->count; i++) {
        needed->items[i]->needed = false;
        needed->items[i]->uses = 0;
    }
    *needed = (struct tf_nodes){0};
}

bool qrt_tf_check_supported(const struct tf_network *network, struct tf_nodes needed) {
    struct source_node *nodes = NEW(network->region, struct source_node, needed.count);
    const struct tf_node *random = NULL;
    for (size_t i = 0; i < needed.count; i++) {
        const struct tf_node *node = needed.items[needed.count - 1 - i];
        bool supported = qrt_tf_translator(node) || tf_is(node, "Placeholder Parameter");
        nodes[i] =
            (struct source_node){.name = node->name, .unsupported = supported ? NULL : node->op};
        random = tf_is(node, TF_RANDOM_OPS) ? node : random;
    }
    return qrt_check_supported(network->region, nodes, needed.count, network->error) ||
           (random && qrt_with_context(network->error,
                                       "node '%s' draws random numbers, as a layer does that was "
                                       "not exported with training=False",
                                       random->name));
}
