/* The top-level model: what it needs, its inputs and its outputs. */
#include "importers/common/inputs.h"
#include "importers/keras/keras.h"
#include "importers/keras/site.h"

#include <string.h>

static bool declare_input(const struct keras_model *model, const struct layer *layer,
                          struct declared_input *input) {
    const json_t *shape = qrt_keras_input_shape(layer),
                 *type = json_object_get(layer->config, "dtype");
    input->type = qrt_json_is_set(type) ? qrt_keras_type(type) : QRT_F32;
    input->rank = shape ? (int)json_array_size(shape) : -1;
    if (input->unused)
        input->rank = -1;
    else if (!input->type || input->rank > QRT_MAX_RANK ||
             json_is_true(json_object_get(layer->config, "sparse")) ||
             json_is_true(json_object_get(layer->config, "ragged")))
        return qrt_fail(model->error,
                        "input '%s' should be dense numbers of at most %d dimensions; keep the "
                        "handling of text and sparse data outside the model",
                        layer->name, QRT_MAX_RANK);
    for (int axis = 0; axis < input->rank; axis++)
        input->dims[axis].size =
            max_i64(json_integer_value(json_array_get(shape, (size_t)axis)), 0);
    return true;
}

static bool add_inputs(const struct site *top, const struct schedule *schedule) {
    const struct keras_model *model = top->model;
    const struct import_request *request = model->request;
    const struct network *network = model->root->network;
    struct references own = qrt_keras_references(model->region, network->inputs);
    struct declared_input *inputs =
        NEW(model->region, struct declared_input, own.count + request->input_count);
    size_t count = 0;
    for (; count < own.count; count++) {
        const char *name = inputs[count].name = own.items[count].name;
        const struct layer *layer = qrt_name_map_get(network->layers, name);
        if (!layer)
            return qrt_fail(model->error, "its input '%s' is missing; save the model again", name);
        inputs[count].unused = request->input_count + request->output_count > 0 &&
                               !qrt_name_map_get(schedule->needed, name);
        if (!declare_input(model, layer, &inputs[count]))
            return false;
    }
    for (size_t i = 0; i < request->input_count; i++) {
        bool declared = false;
        for (size_t j = 0; j < count; j++)
            declared = declared || strcmp(inputs[j].name, request->inputs[i]) == 0;
        if (!declared)
            inputs[count++] = (struct declared_input){request->inputs[i], QRT_F32, .rank = -1};
    }
    if (!qrt_add_inputs(top->graph, inputs, count, request))
        return false;
    struct masked *tensors = NEW(model->region, struct masked, top->graph->input_count);
    for (int i = 0; i < top->graph->input_count; i++) {
        tensors[i].value = top->graph->inputs[i];
        qrt_name_map_set(top->scope, tensors[i].value->name, &tensors[i]);
    }
    return true;
}

/* One that the model returns in a dictionary goes by its key there. */
static bool add_outputs(const struct site *top, const struct schedule *schedule) {
    const struct keras_model *model = top->model;
    struct references own = qrt_keras_references(model->region, model->root->network->outputs);
    for (size_t i = 0; i < schedule->output_count; i++) {
        const char *name = schedule->outputs[i];
        const struct masked *tensor = qrt_keras_find(top, name);
        if (!tensor)
            return false;
        for (size_t j = 0; model->request->output_count == 0 && j < own.count; j++)
            if (own.items[j].key && strcmp(own.items[j].name, schedule->outputs[i]) == 0)
                name = own.items[j].key;
        qrt_graph_output(top->graph, name, tensor->value);
    }
    qrt_graph_prune(top->graph);
    return true;
}

static bool translate(struct keras_model *model, struct bytes file, struct graph *graph) {
    if (!qrt_keras_open(model, file))
        return false;
    model->root = qrt_keras_read_layer(model, model->json);
    if (!model->root)
        return false;
    const struct network *network = model->root->network;
    if (!network)
        return qrt_fail(model->error,
                        "it is a %s, whose layers are joined by Python code, and no Sequential or "
                        "Functional model; " EXPORT_ADVICE,
                        model->root->class_name);
    qrt_keras_find_weights(model);
    const struct site top = {model, graph, .scope = qrt_name_map_create(model->region)};
    struct schedule schedule;
    return qrt_keras_schedule(model, network, model->request, &schedule) &&
           add_inputs(&top, &schedule) && qrt_keras_run(&top, &schedule) &&
           add_outputs(&top, &schedule);
}

struct graph *qrt_import_keras(struct region *region, const struct import_request *request,
                               struct bytes file, qrt_error *error) {
    struct keras_model model = {.region = region, .request = request, .error = error};
    struct graph *graph = qrt_graph_create(region, error);
    if (translate(&model, file, graph))
        return graph;
    qrt_error_prefix(error, "'%s'", request->path);
    return NULL;
}
