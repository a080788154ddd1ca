/* From an ONNX file to a graph: the signature, the tensors by name, and each node in turn. */
#include "importers/onnx/onnx.h"

#include "importers/common/inputs.h"
#include "importers/common/protobuf.h"
#include "importers/onnx/schedule.h"
#include "importers/onnx/translate.h"

#include <inttypes.h>
#include <string.h>

enum { OLDEST_OPSET = 7, NEWEST_OPSET = 29 };

struct onnx_model {
    const onnx_graph *graph;
    int64_t opset; /* Of the standard domain; 0 if it names none. */
};

bool qrt_is_onnx(struct bytes file) {
    return qrt_has_magic(file, 0, "\x08", 1); /* The key of ir_version, which writers put first. */
}

static const char *describe_fault(enum protobuf_fault fault) {
    switch (fault) {
    case PROTOBUF_TRUNCATED:
        return "is truncated; download or export it again";
    case PROTOBUF_TOO_DEEP:
        return "nests graphs too deeply to be a sound ONNX model";
    case PROTOBUF_MALFORMED:
        return "is damaged, or is no ONNX model; export it again";
    default:
        return "holds no ONNX graph: it is truncated, or is another format; export it again";
    }
}

static const struct onnx_model *parse(struct region *region, const char *path, struct bytes file,
                                      qrt_error *error) {
    enum protobuf_fault fault;
    Qrt__Onnx__Model *message =
        qrt_protobuf_unpack(region, &qrt__onnx__model__descriptor, file, &fault);
    if (!message || !message->graph) {
        qrt_error_set(error, QRT_FAILED, "'%s' %s", path, describe_fault(fault));
        return NULL;
    }
    if (!qrt_onnx_inline_functions(region, message, error)) {
        qrt_error_prefix(error, "'%s'", path);
        return NULL;
    }
    struct onnx_model *model = NEW(region, struct onnx_model, 1);
    model->graph = message->graph;
    for (size_t i = 0; i < message->n_operator_sets; i++)
        if (qrt_onnx_is_standard_domain(message->operator_sets[i]->domain))
            model->opset = message->operator_sets[i]->version;
    return model;
}

/* What a tensor name stands for. An initializer is read when it is first used. */
struct binding {
    struct value *value;
    const onnx_tensor *initializer;
    const onnx_node *producer;
};

struct importer {
    const struct onnx_model *model;
    const struct import_request *request;
    struct graph *graph;
    struct tensor_store store;
    struct schedule schedule;
    struct name_map *bindings;
    const struct importer *outer; /* For a subgraph: the scope around it. */
    bool *met_gap;                /* Whether a branch that is needed has an unsupported op. */
};

static void define(const struct importer *importer, const char *name, struct binding binding) {
    qrt_name_map_set(importer->bindings, name,
                     qrt_duplicate(importer->graph->region, &binding, sizeof binding));
}

static bool look_up(const struct importer *importer, const char *name, struct value **value) {
    qrt_error *error = importer->graph->error;
    struct binding *binding = qrt_name_map_get(importer->bindings, name);
    if (!binding && importer->outer)
        return look_up(importer->outer, name, value);
    if (!binding)
        return qrt_fail(error, "the model is damaged: nothing defines tensor '%s'", name);
    if (!binding->value && binding->producer)
        return qrt_fail(error, "tensor '%s' is an optional output of %s that is not supported",
                        name, binding->producer->op);
    if (!binding->value) {
        struct array array;
        if (!qrt_onnx_read_tensor(&importer->store, binding->initializer, &array, error))
            return qrt_with_context(error, "tensor '%s'", name);
        binding->value = qrt_graph_constant(importer->graph, name, array);
    }
    *value = binding->value;
    return true;
}

/* Outputs. */

static bool add_outputs(const struct importer *importer) {
    for (size_t i = 0; i < importer->schedule.output_count; i++) {
        const char *name = importer->schedule.outputs[i];
        struct value *value = NULL;
        if (!look_up(importer, name, &value))
            return false;
        qrt_graph_output(importer->graph, name, value);
    }
    return true;
}

/* Inputs. */

static struct dim_request declare_dim(const Qrt__Onnx__Dimension *dim) {
    static const char *const unnamed[] = {"", "?", "-1", "None"};
    for (size_t i = 0; i < COUNT_OF(unnamed); i++)
        if (strcmp(dim->symbol, unnamed[i]) == 0)
            return (struct dim_request){.size = dim->size};
    return (struct dim_request){.symbol = dim->symbol};
}

static bool declare_input(const onnx_port *port, struct declared_input *input, qrt_error *error) {
    const Qrt__Onnx__TensorType *tensor = port->type ? port->type->tensor : NULL;
    if (!tensor)
        return qrt_fail(error, "input '%s' is no plain tensor, which is not supported", port->name);
    input->type = qrt_onnx_type(tensor->element);
    bool widened = tensor->element == ONNX_U16 || tensor->element == ONNX_I16 ||
                   tensor->element == ONNX_U32 || tensor->element == ONNX_U64;
    if (!input->type || widened)
        return qrt_fail(error,
                        "input '%s' has element type number %" PRId32 ", but must be a float, u8, "
                        "s8, i32, i64 or bool",
                        port->name, tensor->element);
    if (!tensor->shape)
        return true;
    if (tensor->shape->n_dims > QRT_MAX_RANK)
        return qrt_fail(error, "input '%s' has %zu dimensions, and the limit is %d", port->name,
                        tensor->shape->n_dims, QRT_MAX_RANK);
    input->rank = (int)tensor->shape->n_dims;
    for (int axis = 0; axis < input->rank; axis++)
        input->dims[axis] = declare_dim(tensor->shape->dims[axis]);
    return true;
}

/* A tensor of --inputs. The model may have noted its type and shape. */
static bool declare_fed(const onnx_graph *source, struct declared_input *input, qrt_error *error) {
    for (size_t i = 0; i < source->n_notes; i++)
        if (strcmp(source->notes[i]->name, input->name) == 0)
            return declare_input(source->notes[i], input, error);
    input->type = QRT_F32;
    return true;
}

static bool is_declared(const struct declared_input *inputs, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(inputs[i].name, name) == 0)
            return true;
    return false;
}

static void define_initializers(const struct importer *importer, const onnx_graph *source) {
    for (size_t i = 0; i < source->n_initializers; i++)
        define(importer, source->initializers[i]->name,
               (struct binding){.initializer = source->initializers[i]});
}

/* Older models list their initializers among the inputs. */
static bool add_inputs(const struct importer *importer) {
    struct graph *graph = importer->graph;
    const struct import_request *request = importer->request;
    const onnx_graph *source = importer->model->graph;
    define_initializers(importer, source);
    struct declared_input *inputs =
        NEW(graph->region, struct declared_input, source->n_inputs + request->input_count);
    size_t count = 0;
    for (size_t i = 0; i < source->n_inputs; i++) {
        const char *name = source->inputs[i]->name;
        if (qrt_name_map_get(importer->bindings, name) &&
            !qrt_name_map_get(importer->schedule.fed, name))
            continue;
        struct declared_input *input = &inputs[count++];
        *input = (struct declared_input){.name = name, .rank = -1};
        input->unused = request->input_count + request->output_count > 0 &&
                        !qrt_name_map_get(importer->schedule.needed, name);
        if (!declare_input(source->inputs[i], input, graph->error) && !input->unused)
            return false;
    }
    for (size_t i = 0; i < request->input_count; i++) {
        if (is_declared(inputs, count, request->inputs[i]))
            continue;
        inputs[count] = (struct declared_input){.name = request->inputs[i], .rank = -1};
        if (!declare_fed(source, &inputs[count++], graph->error))
            return false;
    }
    if (!qrt_add_inputs(graph, inputs, count, request))
        return false;
    for (int i = 0; i < graph->input_count; i++)
        define(importer, graph->inputs[i]->name, (struct binding){.value = graph->inputs[i]});
    return true;
}

/* Nodes. */

static bool translate_node(const struct importer *importer, const onnx_node *node) {
    const struct translator *translator = qrt_onnx_translator(node);
    if (!translator) {
        *importer->met_gap = true;
        return qrt_fail(importer->graph->error, "it is not supported");
    }
    struct site site = {
        .importer = importer,
        .reporter = importer->request->reporter,
        .graph = importer->graph,
        .store = &importer->store,
        .node = node,
        .opset = importer->model->opset,
        .inputs = NEW(importer->graph->region, struct value *, node->n_inputs),
        .input_count = (int)node->n_inputs,
    };
    for (size_t i = 0; i < node->n_inputs; i++)
        if (*node->inputs[i] && !look_up(importer, node->inputs[i], &site.inputs[i]))
            return false;
    if (!qrt_onnx_translate(&site, translator))
        return false;
    for (size_t i = 0; i < node->n_outputs; i++)
        if (importer->outer || !qrt_name_map_get(importer->schedule.fed, node->outputs[i]))
            define(importer, node->outputs[i],
                   (struct binding){.value = site.outputs[i], .producer = node});
    return true;
}

/* An unsupported op is an error even in a branch that could be left out. */
static bool add_node(const struct importer *importer, const onnx_node *node) {
    bool added = translate_node(importer, node);
    if (*importer->met_gap)
        return qrt_fail(importer->graph->error, "%s", importer->schedule.branch_gaps);
    return added || qrt_with_context(importer->graph->error, "node '%s' (%s)",
                                     qrt_onnx_node_name(node), node->op);
}

static bool add_nodes(const struct importer *importer) {
    for (size_t i = 0; i < importer->schedule.node_count; i++)
        if (!add_node(importer, importer->schedule.nodes[i]))
            return false;
    return true;
}

bool qrt_onnx_import_body(const struct site *site, const onnx_graph *body,
                          struct value *const *inputs, struct value **outputs) {
    struct importer scope = *site->importer;
    scope.outer = site->importer;
    scope.bindings = qrt_name_map_create(site->graph->region);
    define_initializers(&scope, body);
    for (size_t i = 0; i < body->n_inputs; i++)
        define(&scope, body->inputs[i]->name, (struct binding){.value = inputs[i]});
    for (size_t i = 0; i < body->n_nodes; i++)
        if (!add_node(&scope, body->nodes[i]))
            return false;
    for (size_t i = 0; i < body->n_outputs; i++)
        if (!look_up(&scope, body->outputs[i]->name, &outputs[i]))
            return false;
    return true;
}

static bool check_opset(const struct importer *importer) {
    int64_t opset = importer->model->opset;
    if (opset == 0)
        return qrt_fail(importer->graph->error,
                        "the model names no opset, so it may be truncated; download or export it "
                        "again");
    if (opset < OLDEST_OPSET)
        return qrt_fail(importer->graph->error,
                        "the model's opset is %" PRId64 ", and the oldest supported is %d; upgrade "
                        "it with onnx.version_converter",
                        opset, OLDEST_OPSET);
    if (opset > NEWEST_OPSET && importer->request->reporter)
        qrt_warn(importer->request->reporter,
                 "the model's opset %" PRId64 " is read as %d, the newest that qrt knows; check "
                 "the results, or export with that opset",
                 opset, NEWEST_OPSET);
    return true;
}

struct graph *qrt_import_onnx(struct region *region, const struct import_request *request,
                              struct bytes file, qrt_error *error) {
    const struct onnx_model *model = parse(region, request->path, file, error);
    qrt_file_release(file);
    if (!model)
        return NULL;
    struct importer importer = {
        .model = model,
        .request = request,
        .graph = qrt_graph_create(region, error),
        .store = {region, request->path, qrt_name_map_create(region)},
        .bindings = qrt_name_map_create(region),
        .met_gap = &(bool){false},
    };
    if (!qrt_onnx_schedule(region, model->graph, request, &importer.schedule, error) ||
        !check_opset(&importer) || !add_inputs(&importer) || !add_nodes(&importer) ||
        !add_outputs(&importer)) {
        qrt_error_prefix(error, "'%s'", request->path);
        return NULL;
    }
    qrt_graph_prune(importer.graph);
    return importer.graph;
}
