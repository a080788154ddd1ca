/* From an IR file to a graph: its version, its inputs and its outputs. */
#include "importers/openvino/openvino.h"

#include "importers/common/inputs.h"
#include "importers/openvino/translate.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { OLDEST_VERSION = 10, NEWEST_VERSION = 11, HEAD_BYTES = 512 };

bool qrt_is_openvino(struct bytes file) {
    size_t start = qrt_has_magic(file, 0, "\xEF\xBB\xBF", 3) ? 3 : 0;
    return qrt_has_magic(file, start, "<", 1) &&
           memmem(file.data, file.size < HEAD_BYTES ? file.size : HEAD_BYTES, "<net ", 5);
}

/* "?", "-1" and a range such as "1..8" are all open. */
static bool declare_dim(struct declared_input *input, const char *text, qrt_error *error) {
    char *end;
    int64_t size = strtoll(text, &end, 10);
    if (input->rank == QRT_MAX_RANK)
        return qrt_fail(error, "input '%s' has over %d dimensions", input->name, QRT_MAX_RANK);
    input->dims[input->rank++].size = *end == '.' || size < 0 ? 0 : size;
    return true;
}

static bool declare_input(const struct outlet *outlet, struct declared_input *input,
                          qrt_error *error) {
    const struct element *data = qrt_xml_child(outlet->layer->element, "data");
    bool parameter = qrt_ir_is(outlet->layer, "Parameter");
    const char *type =
        parameter ? qrt_xml_text(data, "element_type") : qrt_xml_text(outlet->port, "precision");
    input->type = qrt_ir_type_named(type);
    if (!input->type || (input->type != QRT_F32 && strstr(type, "16")))
        return qrt_fail(
            error, "input '%s' is of type '%s', but must be a float, u8, i8, i32, i64 or boolean",
            input->name, type);
    const char *shape = parameter ? qrt_xml_text(data, "shape") : "";
    if (strcmp(shape, "...") == 0 || (!parameter && !qrt_xml_child(outlet->port, "dim"))) {
        input->rank = -1;
        return true;
    }
    FOR_CHILDREN (dim, *shape ? NULL : outlet->port, "dim")
        if (!declare_dim(input, dim->text, error))
            return false;
    for (; *shape; shape += strcspn(shape, ","), shape += *shape == ',')
        if (!declare_dim(input, shape, error))
            return false;
    return true;
}

static bool add_inputs(const struct ir_model *model, const struct network *network,
                       const struct schedule *schedule) {
    const struct import_request *request = model->request;
    struct graph *graph = model->graph;
    struct declared_input *inputs = NULL;
    size_t count = 0;
    for (size_t i = 0; i < network->layer_count; i++) {
        const struct layer *layer = &network->layers[i];
        for (const struct outlet *outlet = layer->outputs;
             outlet < END_OF(layer->outputs, layer->output_count); outlet++) {
            if (!qrt_ir_is(layer, "Parameter") && !qrt_name_map_get(schedule->fed, outlet->name))
                continue;
            struct declared_input input = {.name = outlet->name};
            input.unused = request->input_count + request->output_count > 0 &&
                           !qrt_name_map_get(schedule->needed, outlet->name);
            if (!declare_input(outlet, &input, graph->error) && !input.unused)
                return false;
            APPEND(graph->region, inputs, count, input);
        }
    }
    if (!qrt_add_inputs(graph, inputs, count, request))
        return false;
    for (int i = 0; i < graph->input_count; i++) {
        struct outlet *outlet = qrt_name_map_get(network->names, graph->inputs[i]->name);
        outlet->value = graph->inputs[i];
    }
    return true;
}

static bool import(struct ir_model *model, struct bytes file) {
    struct graph *graph = model->graph;
    const struct element *net = qrt_xml_parse(graph->region, file, graph->error);
    if (!net)
        return false;
    int64_t version = qrt_xml_integer(net, "version", 0);
    if (version < OLDEST_VERSION || version > NEWEST_VERSION)
        return qrt_fail(graph->error,
                        "its IR version is %" PRId64 ", and qrt reads %d and %d; convert the "
                        "original model again with OpenVINO's ovc, or give qrt that model",
                        version, OLDEST_VERSION, NEWEST_VERSION);
    if (qrt_xml_child(net, "pre-process"))
        return qrt_fail(graph->error, "its pre-process section is not supported; convert the model "
                                      "again, which puts the mean into the layers");
    const struct network *network =
        qrt_ir_read_network(graph->region, net, model->request, graph->error);
    struct schedule schedule;
    if (!network ||
        !qrt_schedule(graph->region, &network->source, model->request, &schedule, graph->error) ||
        !add_inputs(model, network, &schedule) || !qrt_ir_translate(model, &schedule))
        return false;
    for (size_t i = 0; i < schedule.output_count; i++) {
        const char *name = schedule.outputs[i];
        struct value *value = qrt_ir_value(graph, qrt_name_map_get(network->names, name));
        if (!value)
            return false;
        qrt_graph_output(graph, name, value);
    }
    qrt_graph_prune(graph);
    return true;
}

struct graph *qrt_import_openvino(struct region *region, const struct import_request *request,
                                  struct bytes file, qrt_error *error) {
    struct ir_model model = {.graph = qrt_graph_create(region, error), .request = request};
    if (!import(&model, file)) {
        qrt_error_prefix(error, "'%s'", request->path);
        return NULL;
    }
    qrt_file_release(model.weights);
    return model.graph;
}
