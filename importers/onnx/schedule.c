#include "importers/onnx/schedule.h"

#include "importers/onnx/translate.h"

#include <string.h>

static struct source_node describe_node(struct region *region, const onnx_node *node);

/* A body reads outer tensors without listing them. They join the `reads` of its node. */
static void describe_body(struct region *region, const onnx_graph *body, struct source_node *outer,
                          const char ***reads) {
    struct name_map *own = qrt_name_map_create(region);
    for (size_t i = 0; i < body->n_inputs; i++)
        qrt_name_map_set(own, body->inputs[i]->name, own);
    for (size_t i = 0; i < body->n_initializers; i++)
        qrt_name_map_set(own, body->initializers[i]->name, own);
    for (size_t i = 0; i < body->n_nodes; i++) {
        struct source_node inner = describe_node(region, body->nodes[i]);
        APPEND(region, outer->inner, outer->inner_count, inner);
        for (size_t j = 0; j < inner.inputs.count; j++)
            if (!qrt_name_map_get(own, inner.inputs.items[j]))
                APPEND(region, *reads, outer->inputs.count, inner.inputs.items[j]);
        for (size_t j = 0; j < inner.outputs.count; j++)
            qrt_name_map_set(own, inner.outputs.items[j], own);
    }
    for (size_t i = 0; i < body->n_outputs; i++)
        if (!qrt_name_map_get(own, body->outputs[i]->name))
            APPEND(region, *reads, outer->inputs.count, body->outputs[i]->name);
}

static struct source_node describe_node(struct region *region, const onnx_node *node) {
    struct source_node result = {node, qrt_onnx_node_name(node),
                                 .outputs = {(const char *const *)node->outputs, node->n_outputs},
                                 .branches = strcmp(node->op, "If") == 0};
    if (!qrt_onnx_translator(node))
        result.unsupported = qrt_onnx_is_standard_domain(node->domain)
                                 ? node->op
                                 : qrt_format(region, "%s.%s", node->domain, node->op);
    const char **reads = NULL;
    for (size_t i = 0; i < node->n_inputs; i++)
        APPEND(region, reads, result.inputs.count, node->inputs[i]);
    for (size_t i = 0; i < node->n_attributes; i++)
        if (node->attributes[i]->graph)
            describe_body(region, node->attributes[i]->graph, &result, &reads);
    result.inputs.items = reads;
    return result;
}

static struct tensor_names port_names(struct region *region, onnx_port *const *ports,
                                      size_t count) {
    const char **names = NEW(region, const char *, count);
    for (size_t i = 0; i < count; i++)
        names[i] = ports[i]->name;
    return (struct tensor_names){names, count};
}

bool qrt_onnx_schedule(struct region *region, const onnx_graph *graph,
                       const struct import_request *request, struct schedule *schedule,
                       qrt_error *error) {
    struct source_node *nodes = NEW(region, struct source_node, graph->n_nodes);
    for (size_t i = 0; i < graph->n_nodes; i++)
        nodes[i] = describe_node(region, graph->nodes[i]);
    struct source_graph source = {nodes, graph->n_nodes,
                                  port_names(region, graph->inputs, graph->n_inputs),
                                  port_names(region, graph->outputs, graph->n_outputs)};
    return qrt_schedule(region, &source, request, schedule, error);
}
