/* Running a network's calls. Their order is the file's, as it is Keras's. */
#include "importers/keras/site.h"

enum { MAX_OUTPUTS = 1024 }; /* Of one call. */

/* Their names. Notes which outputs of each call are used. */
static struct tensor_names read_by(struct region *region, const struct network *network,
                                   json_t *first, json_t *second) {
    const char **names = NULL;
    size_t count = 0;
    for (int part = 0; part < 2; part++) {
        struct references list = qrt_keras_references(region, part ? second : first);
        for (const struct reference *item = list.items; list.count > 0; item++, list.count--) {
            struct call *call = qrt_name_map_get(network->calls_by_name, item->call);
            if (call && item->output >= call->output_count && item->output < MAX_OUTPUTS)
                call->output_count = item->output + 1;
            APPEND(region, names, count, item->name);
        }
    }
    return (struct tensor_names){names, count};
}

static struct source_node describe(struct region *region, const struct layer *layer) {
    struct source_node node = {.name = layer->name,
                               .inner = NEW(region, struct source_node, layer->child_count),
                               .inner_count = layer->child_count};
    if (!layer->kind)
        node.unsupported = layer->class_name;
    for (size_t i = 0; i < layer->child_count; i++)
        node.inner[i] = describe(region, layer->children[i]);
    return node;
}

static bool is_supported(const struct source_node *node) {
    for (size_t i = 0; i < node->inner_count; i++)
        if (!is_supported(&node->inner[i]))
            return false;
    return !node->unsupported;
}

bool qrt_keras_schedule(const struct keras_model *model, const struct network *network,
                        const struct import_request *request, struct schedule *schedule) {
    struct region *region = model->region;
    struct source_node *nodes = NEW(region, struct source_node, network->call_count);
    const struct source_graph graph = {nodes, network->call_count,
                                       read_by(region, network, network->inputs, NULL),
                                       read_by(region, network, network->outputs, NULL)};
    for (size_t i = 0; i < network->call_count; i++) {
        const struct call *call = network->calls[i];
        nodes[i] = describe(region, call->layer);
        nodes[i].source = call;
        nodes[i].inputs = read_by(region, network, call->arguments, call->keywords);
    }
    for (size_t i = 0; i < network->call_count; i++) {
        const struct call *call = network->calls[i];
        const char **names = NEW(region, const char *, call->output_count);
        for (size_t j = 0; j < call->output_count; j++)
            names[j] = qrt_keras_numbered(region, call->name, ':', j);
        nodes[i].outputs = (struct tensor_names){names, call->output_count};
    }
    if (qrt_schedule(region, &graph, request, schedule, model->error))
        return true;
    for (size_t i = 0; i < network->call_count; i++)
        if (qrt_name_map_get(schedule->needed, network->calls[i]->name) && !is_supported(&nodes[i]))
            return qrt_fail(model->error,
                            "%s\nA Lambda or custom layer is Python code. For those, and for "
                            "Keras's rarer layers, " EXPORT_ADVICE,
                            qrt_format(region, "%s", model->error->message));
    return false;
}

struct masked *qrt_keras_find(const struct site *site, const char *name) {
    struct masked *tensor = qrt_name_map_get(site->scope, name);
    return tensor ? tensor
                  : REFUSE(site, "no layer makes its tensor '%s'; save the model again", name);
}

static bool find_all(const struct site *site, json_t *json) {
    struct references list = qrt_keras_references(site->graph->region, json);
    for (size_t i = 0; i < list.count; i++)
        if (!qrt_keras_find(site, list.items[i].name))
            return false;
    return true;
}

bool qrt_keras_run(const struct site *outer, const struct schedule *schedule) {
    for (size_t i = 0; i < schedule->node_count; i++) {
        const struct call *call = schedule->nodes[i];
        struct site site = *outer;
        site.layer = call->layer;
        site.name = outer->name ? qrt_keras_part(outer, call->name) : call->name;
        site.arguments = call->arguments;
        site.keywords = call->keywords;
        site.inputs = qrt_keras_tensors(&site, json_array_get(call->arguments, 0));
        if (!find_all(&site, call->arguments) || !find_all(&site, call->keywords) ||
            !qrt_keras_apply(&site))
            return false;
        for (size_t j = 0; j < site.outputs.count; j++) {
            const char *name = qrt_keras_numbered(site.graph->region, call->name, ':', j);
            if (!qrt_name_map_get(schedule->fed, name))
                qrt_name_map_set(site.scope, name, &site.outputs.items[j]);
        }
    }
    return true;
}

struct value *qrt_keras_translate_network(struct site *site) {
    struct region *region = site->graph->region;
    const struct network *network = site->layer->network;
    const struct site inner = {site->model, site->graph, .name = site->name,
                               .scope = qrt_name_map_create(region)};
    struct references inputs = qrt_keras_references(region, network->inputs);
    if (inputs.count != site->inputs.count)
        return REFUSE(site, "model '%s' takes %zu inputs, but is given %zu", site->name,
                      inputs.count, site->inputs.count);
    if (inputs.count == 1)
        site->inputs.items[0].mask = site->mask;
    for (size_t i = 0; i < inputs.count; i++)
        qrt_name_map_set(inner.scope, inputs.items[i].name, &site->inputs.items[i]);
    struct schedule schedule;
    if (!qrt_keras_schedule(site->model, network, &(struct import_request){0}, &schedule) ||
        !qrt_keras_run(&inner, &schedule) || !find_all(&inner, network->outputs))
        return NULL;
    site->outputs = qrt_keras_tensors(&inner, network->outputs);
    return site->outputs.items[0].value;
}
