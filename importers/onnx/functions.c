/* Inlining a model's own functions. The tensors of a call are named after its first output. */
#include "importers/onnx/schedule.h"

#include "importers/onnx/translate.h"

#include <string.h>

enum { MAX_DEPTH = 32, MAX_NODES = 1 << 20 };

typedef Qrt__Onnx__Function onnx_function;

struct inliner {
    struct region *region;
    struct name_map *functions;
    size_t node_count;
    qrt_error *error;
};

/* Where the nodes being copied come from. `function` is NULL for the model's own graph. */
struct call {
    const onnx_function *function;
    const onnx_node *caller;
    const char *prefix;
    int depth;
};

static const char *function_key(struct region *region, const char *domain, const char *name,
                                const char *overload) {
    return qrt_format(region, "%s:%s:%s", domain, name, overload);
}

static char *rename_tensor(const struct inliner *inliner, const struct call *call, char *name) {
    const onnx_function *function = call->function;
    const onnx_node *caller = call->caller;
    if (!function || !*name)
        return name;
    for (size_t i = 0; i < function->n_inputs; i++)
        if (strcmp(function->inputs[i], name) == 0)
            return i < caller->n_inputs ? caller->inputs[i] : name + strlen(name);
    for (size_t i = 0; i < function->n_outputs && i < caller->n_outputs; i++)
        if (strcmp(function->outputs[i], name) == 0 && *caller->outputs[i])
            return caller->outputs[i];
    return qrt_format(inliner->region, "%s/%s", call->prefix, name);
}

static char **rename_tensors(const struct inliner *inliner, const struct call *call,
                             char *const *names, size_t count) {
    char **renamed = NEW(inliner->region, char *, count);
    for (size_t i = 0; i < count; i++)
        renamed[i] = rename_tensor(inliner, call, names[i]);
    return renamed;
}

static onnx_port **rename_ports(const struct inliner *inliner, const struct call *call,
                                onnx_port *const *ports, size_t count) {
    onnx_port **renamed = NEW(inliner->region, onnx_port *, count);
    for (size_t i = 0; i < count; i++) {
        renamed[i] = qrt_duplicate(inliner->region, ports[i], sizeof *ports[i]);
        renamed[i]->name = rename_tensor(inliner, call, ports[i]->name);
    }
    return renamed;
}

static bool copy_nodes(struct inliner *inliner, const struct call *call, onnx_node *const *nodes,
                       size_t count, onnx_graph *into);

static onnx_graph *copy_graph(struct inliner *inliner, const struct call *call,
                              const onnx_graph *graph) {
    onnx_graph *copy = qrt_duplicate(inliner->region, graph, sizeof *graph);
    copy->inputs = rename_ports(inliner, call, graph->inputs, graph->n_inputs);
    copy->outputs = rename_ports(inliner, call, graph->outputs, graph->n_outputs);
    copy->initializers = NEW(inliner->region, onnx_tensor *, graph->n_initializers);
    for (size_t i = 0; i < graph->n_initializers; i++) {
        onnx_tensor *tensor =
            qrt_duplicate(inliner->region, graph->initializers[i], sizeof *tensor);
        tensor->name = rename_tensor(inliner, call, tensor->name);
        copy->initializers[i] = tensor;
    }
    copy->nodes = NULL;
    copy->n_nodes = 0;
    return copy_nodes(inliner, call, graph->nodes, graph->n_nodes, copy) ? copy : NULL;
}

static const onnx_attribute *find_attribute(onnx_attribute *const *attributes, size_t count,
                                            const char *name) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(attributes[i]->name, name) == 0)
            return attributes[i];
    return NULL;
}

/* The caller's attribute of this name, or the function's default, or NULL. */
static const onnx_attribute *argument(const struct call *call, const char *name) {
    const onnx_attribute *given =
        find_attribute(call->caller->attributes, call->caller->n_attributes, name);
    return given ? given
                 : find_attribute(call->function->defaults, call->function->n_defaults, name);
}

static onnx_node *copy_node(struct inliner *inliner, const struct call *call,
                            const onnx_node *node) {
    onnx_node *copy = qrt_duplicate(inliner->region, node, sizeof *node);
    if (call->function && *node->name)
        copy->name =
            qrt_format(inliner->region, "%s/%s", qrt_onnx_node_name(call->caller), node->name);
    copy->inputs = rename_tensors(inliner, call, node->inputs, node->n_inputs);
    copy->outputs = rename_tensors(inliner, call, node->outputs, node->n_outputs);
    copy->attributes = NULL;
    copy->n_attributes = 0;
    for (size_t i = 0; i < node->n_attributes; i++) {
        const onnx_attribute *own = node->attributes[i];
        const onnx_attribute *source =
            call->function && *own->reference ? argument(call, own->reference) : own;
        if (!source)
            continue;
        onnx_attribute *attribute = qrt_duplicate(inliner->region, source, sizeof *source);
        attribute->name = own->name;
        if (source == own && own->graph &&
            !(attribute->graph = copy_graph(inliner, call, own->graph)))
            return NULL;
        APPEND(inliner->region, copy->attributes, copy->n_attributes, attribute);
    }
    return copy;
}

static bool copy_nodes(struct inliner *inliner, const struct call *call, onnx_node *const *nodes,
                       size_t count, onnx_graph *into) {
    for (size_t i = 0; i < count; i++) {
        if (call->depth > MAX_DEPTH || ++inliner->node_count > MAX_NODES)
            return qrt_fail(inliner->error,
                            "its functions call each other more than %d deep, or come to more than "
                            "%d nodes, at node '%s'",
                            MAX_DEPTH, MAX_NODES, nodes[i]->op);
        onnx_node *node = copy_node(inliner, call, nodes[i]);
        if (!node)
            return false;
        const onnx_function *function =
            qrt_name_map_get(inliner->functions,
                             function_key(inliner->region, node->domain, node->op, node->overload));
        if (!function || qrt_onnx_translator(node)) {
            APPEND(inliner->region, into->nodes, into->n_nodes, node);
            continue;
        }
        struct call inner = {function, node, "", call->depth + 1};
        for (size_t j = 0; j < node->n_outputs && !*inner.prefix; j++)
            inner.prefix = node->outputs[j];
        inner.prefix = qrt_format(inliner->region, "%s/%s", inner.prefix, node->op);
        if (!copy_nodes(inliner, &inner, function->nodes, function->n_nodes, into))
            return false;
    }
    return true;
}

bool qrt_onnx_inline_functions(struct region *region, Qrt__Onnx__Model *model, qrt_error *error) {
    if (model->n_functions == 0)
        return true;
    struct inliner inliner = {region, qrt_name_map_create(region), 0, error};
    for (size_t i = 0; i < model->n_functions; i++) {
        onnx_function *function = model->functions[i];
        qrt_name_map_set(inliner.functions,
                         function_key(region, function->domain, function->name, function->overload),
                         function);
    }
    model->graph = copy_graph(&inliner, &(struct call){0}, model->graph);
    return model->graph;
}
