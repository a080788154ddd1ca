#include "importers/openvino/network.h"

#include "importers/openvino/translate.h"

#include <stdlib.h>
#include <string.h>

bool qrt_ir_is(const struct layer *layer, const char *type) {
    return strcmp(layer->type, type) == 0;
}

struct layer *qrt_ir_find_layer(const struct network *network, const struct element *element,
                                const char *attribute, const char *type) {
    struct layer *layer = qrt_name_map_get(network->ids, qrt_xml_text(element, attribute));
    return layer && (!type || qrt_ir_is(layer, type)) ? layer : NULL;
}

static bool read_layer(struct region *region, const struct element *element, struct layer *layer,
                       qrt_error *error) {
    const char *version = qrt_xml_text(element, "version");
    *layer = (struct layer){
        .element = element,
        .name = qrt_xml_text(element, "name"),
        .type = qrt_xml_text(element, "type"),
        .opset = strncmp(version, "opset", 5) == 0 ? strtoll(version + 5, NULL, 10) : 0,
    };
    FOR_CHILDREN (port, qrt_xml_child(element, "input"), "port")
        APPEND(region, layer->inputs, layer->input_count, NULL);
    FOR_CHILDREN (port, qrt_xml_child(element, "output"), "port")
        APPEND(region, layer->outputs, layer->output_count, (struct outlet){port, layer, 0, 0});
    if (qrt_ir_is(layer, "Result") ? layer->input_count != 1 : layer->output_count == 0)
        return qrt_fail(error, "the model is damaged: layer '%s' lacks a port", layer->name);

    bool branches = qrt_ir_is(layer, "If");
    const char *tags[MAX_BODIES] = {branches ? "else_body" : "body", "then_body"};
    for (int i = 0; i < MAX_BODIES; i++) {
        const struct element *body = qrt_xml_child(element, tags[i]);
        if (!body)
            continue;
        layer->bodies[i] = qrt_ir_read_network(region, body, &(struct import_request){0}, error);
        if (!layer->bodies[i])
            return qrt_with_context(error, "layer '%s'", layer->name);
    }
    return true;
}

/* The position of the port that an edge names, or -1. */
static int find_port(const struct layer *layer, const char *side, const char *id) {
    int index = 0;
    FOR_CHILDREN (port, layer ? qrt_xml_child(layer->element, side) : NULL, "port") {
        if (strcmp(qrt_xml_text(port, "id"), id) == 0)
            return index;
        index++;
    }
    return -1;
}

static bool join_layers(const struct network *network, const struct element *edges,
                        qrt_error *error) {
    FOR_CHILDREN (edge, edges, "edge") {
        struct layer *from = qrt_ir_find_layer(network, edge, "from-layer", NULL);
        struct layer *to = qrt_ir_find_layer(network, edge, "to-layer", NULL);
        int output = find_port(from, "output", qrt_xml_text(edge, "from-port"));
        int input = find_port(to, "input", qrt_xml_text(edge, "to-port"));
        if (!from || !to || output < 0 || input < 0)
            return qrt_fail(error, "the model is damaged: an edge from layer %s to %s has no port",
                            qrt_xml_text(edge, "from-layer"), qrt_xml_text(edge, "to-layer"));
        to->inputs[input] = &from->outputs[output];
    }
    for (const struct layer *layer = network->layers;
         layer < END_OF(network->layers, network->layer_count); layer++)
        for (int i = 0; i < layer->input_count; i++)
            if (!layer->inputs[i])
                return qrt_fail(error, "the model is damaged: input %d of layer '%s' has no edge",
                                i, layer->name);
    return true;
}

/* Names. */

/* The next of a list whose commas are escaped, or NULL. */
static const char *next_name(struct region *region, const char **list) {
    const char *at = *list + strspn(*list, " ");
    if (!*at)
        return NULL;
    char *name = NULL;
    size_t length = 0;
    for (; *at && *at != ','; at++) {
        at += at[0] == '\\' && at[1] == ',';
        APPEND(region, name, length, *at);
    }
    APPEND(region, name, length, '\0');
    *list = at + (*at == ',');
    return name;
}

static void offer_name(const struct network *network, struct outlet *outlet, const char *name) {
    if (outlet->name || !name || !*name || qrt_name_map_get(network->names, name))
        return;
    outlet->name = name;
    qrt_name_map_set(network->names, name, outlet);
}

static bool is_requested(const struct import_request *request, const char *name) {
    for (size_t i = 0; i < request->output_count; i++)
        if (strcmp(request->outputs[i], name) == 0)
            return true;
    for (size_t i = 0; i < request->input_count; i++)
        if (strcmp(request->inputs[i], name) == 0)
            return true;
    for (size_t i = 0; i < request->shape_count; i++)
        if (request->shapes[i].input && strcmp(request->shapes[i].input, name) == 0)
            return true;
    return false;
}

/* The rounds in which names are given out. A name that is taken falls to the next. */
enum naming { AS_REQUESTED, AS_RESULT, AS_TENSOR, AS_LAYER, NAMING_COUNT };

static void name_outlet(struct region *region, const struct network *network,
                        const struct import_request *request, struct outlet *outlet,
                        enum naming naming) {
    const struct layer *layer = outlet->layer;
    const char *list = qrt_xml_text(outlet->port, "names"), *own = layer->name;
    if (layer->output_count > 1)
        own = qrt_format(region, "%s.%d", own, (int)(outlet - layer->outputs));
    /* An input collects the names of what was folded into it, so its layer's name goes first. */
    const char *rest = naming == AS_TENSOR && qrt_ir_is(layer, "Parameter") ? list : "";
    for (const char *name; (name = next_name(region, &rest));)
        if (strcmp(name, own) == 0)
            offer_name(network, outlet, own);
    for (const char *name; !outlet->name && (name = next_name(region, &list));)
        if (naming == AS_TENSOR || is_requested(request, name))
            offer_name(network, outlet, name);
    if (naming == AS_LAYER || is_requested(request, own))
        offer_name(network, outlet, own);
    for (size_t i = network->layer_count; naming == AS_LAYER && !outlet->name; i++)
        offer_name(network, outlet,
                   qrt_format(region, "%s#%zu", own, i + (size_t)(layer - network->layers)));
}

static void name_outlets(struct region *region, const struct network *network,
                         const struct import_request *request) {
    for (int naming = 0; naming < NAMING_COUNT; naming++) {
        for (size_t i = 0; i < network->layer_count; i++) {
            const struct layer *layer = &network->layers[i];
            const char *list = qrt_xml_text(layer->element, "output_names");
            for (int j = 0; naming != AS_RESULT && j < layer->output_count; j++)
                name_outlet(region, network, request, &layer->outputs[j], (enum naming)naming);
            if (naming == AS_RESULT && qrt_ir_is(layer, "Result") &&
                !qrt_ir_is(layer->inputs[0]->layer, "Parameter"))
                offer_name(network, layer->inputs[0], next_name(region, &list));
        }
    }
}

/* The scheduler's view. */

static struct source_node describe_layer(struct region *region, const struct layer *layer) {
    const char **names = NEW(region, const char *, layer->input_count + layer->output_count);
    for (int i = 0; i < layer->input_count; i++)
        names[i] = layer->inputs[i]->name;
    for (int i = 0; i < layer->output_count; i++)
        names[layer->input_count + i] = layer->outputs[i].name;
    struct source_node node = {
        .source = layer,
        .name = layer->name,
        .unsupported = qrt_ir_translator(layer) ? NULL : layer->type,
        .inputs = {names, (size_t)layer->input_count},
        .outputs = {names + layer->input_count, (size_t)layer->output_count},
    };
    for (int i = 0; i < MAX_BODIES; i++)
        for (size_t j = 0; layer->bodies[i] && j < layer->bodies[i]->source.node_count; j++)
            APPEND(region, node.inner, node.inner_count, layer->bodies[i]->source.nodes[j]);
    return node;
}

static struct source_graph describe(struct region *region, const struct network *network) {
    struct source_node *nodes = NULL;
    const char **inputs = NULL, **outputs = NULL;
    struct source_graph source = {0};
    for (size_t i = 0; i < network->layer_count; i++) {
        const struct layer *layer = &network->layers[i];
        if (qrt_ir_is(layer, "Parameter"))
            APPEND(region, inputs, source.inputs.count, layer->outputs[0].name);
        else if (qrt_ir_is(layer, "Result"))
            APPEND(region, outputs, source.outputs.count, layer->inputs[0]->name);
        else
            APPEND(region, nodes, source.node_count, describe_layer(region, layer));
    }
    source.nodes = nodes;
    source.inputs.items = inputs;
    source.outputs.items = outputs;
    return source;
}

struct network *qrt_ir_read_network(struct region *region, const struct element *net,
                                    const struct import_request *request, qrt_error *error) {
    const struct element *layers = qrt_xml_child(net, "layers");
    struct network *network = NEW(region, struct network, 1);
    network->ids = qrt_name_map_create(region);
    network->names = qrt_name_map_create(region);
    FOR_CHILDREN (element, layers, "layer")
        network->layer_count++;
    struct layer *layer = network->layers = NEW(region, struct layer, network->layer_count);
    FOR_CHILDREN (element, layers, "layer") {
        if (!read_layer(region, element, layer, error))
            return NULL;
        qrt_name_map_set(network->ids, qrt_xml_text(element, "id"), layer++);
    }
    if (!join_layers(network, qrt_xml_child(net, "edges"), error))
        return NULL;
    name_outlets(region, network, request);
    network->source = describe(region, network);
    return network;
}
