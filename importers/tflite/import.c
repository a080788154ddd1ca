/* From a TFLite file to a graph: the subgraph to run, its inputs and outputs, and the ops between.
 */
#include "importers/tflite/tflite.h"

#include "importers/common/inputs.h"
#include "importers/common/names.h"
#include "importers/common/schedule.h"
#include "importers/tflite/translate.h"

#include <string.h>

/* Subgraphs that call each other could multiply without end. */
enum { EXTRA_OPS = 1 << 20 };

enum { LISTED_NAMES = 8 };

struct entry {
    struct tflite_importer importer;
    const struct import_request *request;
    struct tflite_subgraph *subgraph;
    struct name_map *tensors; /* struct tflite_tensor */
    struct tflite_scope scope;
    struct schedule schedule;
    bool *visited; /* By subgraph. */
};

bool qrt_is_tflite(struct bytes file) {
    return qrt_has_magic(file, 4, "TFL3", 4);
}

static bool callees_exist(const struct tflite_model *model) {
    for (int i = 0; i < model->subgraph_count; i++)
        for (int k = 0; k < model->subgraphs[i].operator_count; k++) {
            int64_t callees[2] = {0};
            qrt_tflite_callees(&model->subgraphs[i].operators[k], callees);
            if (min_i64(callees[0], callees[1]) < 0 ||
                max_i64(callees[0], callees[1]) >= model->subgraph_count)
                return false;
        }
    return true;
}

static struct tflite_subgraph *
choose_subgraph(struct graph *graph, const struct tflite_model *model, const char *signature) {
    struct name_list keys = {.limit = LISTED_NAMES};
    for (int i = 0; i < model->subgraph_count; i++) {
        const char *key = model->subgraphs[i].signature;
        if (key && strcmp(key, signature ? signature : "serving_default") == 0)
            return &model->subgraphs[i];
        if (key)
            qrt_name_list_add(graph->region, &keys, key);
    }
    if (!signature && keys.count < 2)
        return model->subgraphs;
    qrt_error_set(graph->error, QRT_FAILED,
                  "the model has no signature '%s'; --signature chooses among those it has: %s",
                  signature ? signature : "serving_default",
                  qrt_name_list_text(graph->region, &keys));
    return NULL;
}

/* The format lets tensors share a name. Inputs and outputs have the first claim to theirs. */
static void claim_name(struct entry *entry, int64_t index) {
    struct tflite_tensor *tensor = &entry->subgraph->tensors[index];
    const struct tflite_tensor *owner;
    while ((owner = qrt_name_map_get(entry->tensors, tensor->name)) && owner != tensor)
        tensor->name = qrt_format(entry->importer.graph->region, "%s#%d", tensor->name, (int)index);
    qrt_name_map_set(entry->tensors, tensor->name, tensor);
}

static void name_tensors(struct entry *entry) {
    const struct tflite_subgraph *subgraph = entry->subgraph;
    for (int i = 0; i < subgraph->inputs.count; i++)
        claim_name(entry, subgraph->inputs.items[i]);
    for (int i = 0; i < subgraph->outputs.count; i++)
        claim_name(entry, subgraph->outputs.items[i]);
    for (int i = 0; i < subgraph->tensor_count; i++)
        claim_name(entry, i);
}

static int64_t index_of(const struct entry *entry, const char *name) {
    const struct tflite_tensor *tensor = qrt_name_map_get(entry->tensors, name);
    return tensor ? tensor - entry->subgraph->tensors : TFLITE_ABSENT;
}

/* Scheduling. */

static struct tensor_names names_of(const struct entry *entry, struct flat_integers tensors) {
    const char **names = NEW(entry->importer.graph->region, const char *, tensors.count);
    for (int i = 0; i < tensors.count; i++)
        names[i] = tensors.items[i] < 0 ? "" : entry->subgraph->tensors[tensors.items[i]].name;
    return (struct tensor_names){names, (size_t)tensors.count};
}

static struct source_node describe(struct region *region, const struct tflite_subgraph *subgraph,
                                   const struct tflite_operator *op) {
    return (struct source_node){op, qrt_tflite_op_name(region, subgraph, op),
                                .unsupported = qrt_tflite_supports(op->kind) ? NULL : op->kind};
}

/* Lists the ops of every subgraph that a node leads to, and that no earlier node did. */
static void list_inner(struct entry *entry, struct source_node *node) {
    struct region *region = entry->importer.graph->region;
    for (size_t next = 0; next <= node->inner_count; next++) {
        int64_t callees[2];
        int count = qrt_tflite_callees((next ? &node->inner[next - 1] : node)->source, callees);
        for (int i = 0; i < count; i++) {
            const struct tflite_subgraph *body = &entry->importer.model->subgraphs[callees[i]];
            for (int k = 0; !entry->visited[callees[i]] && k < body->operator_count; k++)
                APPEND(region, node->inner, node->inner_count,
                       describe(region, body, &body->operators[k]));
            entry->visited[callees[i]] = true;
        }
    }
}

/* An op that only acts on variables gets a made-up output, which is then asked for. */
static bool schedule(struct entry *entry) {
    struct region *region = entry->importer.graph->region;
    const struct tflite_subgraph *subgraph = entry->subgraph;
    struct source_node *nodes = NEW(region, struct source_node, subgraph->operator_count);
    struct source_graph source = {nodes, (size_t)subgraph->operator_count,
                                  names_of(entry, subgraph->inputs),
                                  names_of(entry, subgraph->outputs)};
    struct import_request request = *entry->request;
    struct tensor_names wanted = {request.outputs, request.output_count};
    wanted = wanted.count ? wanted : source.outputs;
    const char **outputs = NEW(region, const char *, wanted.count + source.node_count);
    size_t count = 0;
    for (; count < wanted.count; count++)
        outputs[count] = wanted.items[count];
    for (size_t i = 0; i < source.node_count; i++) {
        const struct tflite_operator *op = &subgraph->operators[i];
        nodes[i] = describe(region, subgraph, op);
        nodes[i].inputs = names_of(entry, op->inputs);
        nodes[i].outputs = names_of(entry, op->outputs);
        list_inner(entry, &nodes[i]);
        if (op->outputs.count == 0) {
            outputs[count] = qrt_format(region, "(effect of op %zu)", i);
            nodes[i].outputs = (struct tensor_names){&outputs[count++], 1};
        }
    }
    if (request.output_count > 0) {
        request.outputs = outputs;
        request.output_count = count;
    } else {
        source.outputs = (struct tensor_names){outputs, count};
    }
    return qrt_schedule(region, &source, &request, &entry->schedule, entry->importer.graph->error);
}

/* Inputs and outputs. */

static bool declare_input(const struct tflite_tensor *tensor, struct declared_input *input,
                          qrt_error *error) {
    struct flat_integers shape = tensor->signature.count ? tensor->signature : tensor->shape;
    input->type = qrt_tflite_type(tensor->type);
    if (!input->type || tensor->type == TFLITE_I16 || tensor->type == TFLITE_I4)
        return qrt_fail(error,
                        "input '%s' has element type number %d, but must be a float, u8, s8, i32, "
                        "i64 or bool",
                        tensor->name, tensor->type);
    if (shape.count > QRT_MAX_RANK)
        return qrt_fail(error, "input '%s' has %d dimensions, and the limit is %d", tensor->name,
                        shape.count, QRT_MAX_RANK);
    input->rank = shape.count;
    for (int axis = 0; axis < shape.count; axis++)
        input->dims[axis].size = max_i64(shape.items[axis], 0);
    return true;
}

static bool add_inputs(struct entry *entry) {
    struct graph *graph = entry->importer.graph;
    const struct import_request *request = entry->request;
    struct tensor_names own = names_of(entry, entry->subgraph->inputs);
    struct name_map *seen = qrt_name_map_create(graph->region);
    struct declared_input *inputs = NULL;
    size_t count = 0;
    for (size_t i = 0; i < own.count + request->input_count; i++) {
        const char *name = i < own.count ? own.items[i] : request->inputs[i - own.count];
        struct declared_input input = {.name = name, .rank = -1};
        input.unused = request->input_count + request->output_count > 0 &&
                       !qrt_name_map_get(entry->schedule.needed, name);
        if (qrt_name_map_get(seen, name) || index_of(entry, name) == TFLITE_ABSENT)
            continue;
        if (!declare_input(qrt_name_map_get(entry->tensors, name), &input, graph->error) &&
            !input.unused)
            return false;
        qrt_name_map_set(seen, name, seen);
        APPEND(graph->region, inputs, count, input);
    }
    if (!qrt_add_inputs(graph, inputs, count, request))
        return false;
    for (size_t i = 0, added = 0; i < count; i++) {
        int64_t index = index_of(entry, inputs[i].name);
        if (!inputs[i].unused &&
            !(entry->scope.tensors[index].value =
                  qrt_tflite_real(graph, &entry->subgraph->tensors[index], graph->inputs[added++])))
            return false;
    }
    return true;
}

static bool add_ops(const struct entry *entry) {
    bool *needed = NEW(entry->importer.graph->region, bool, entry->subgraph->operator_count);
    for (size_t i = 0; i < entry->schedule.node_count; i++)
        needed[(const struct tflite_operator *)entry->schedule.nodes[i] -
               entry->subgraph->operators] = true;
    return qrt_tflite_translate(&entry->scope, needed);
}

static bool add_outputs(const struct entry *entry) {
    const struct tflite_importer *importer = &entry->importer;
    for (size_t i = 0; i < entry->schedule.output_count; i++) {
        int64_t index = index_of(entry, entry->schedule.outputs[i]);
        if (index == TFLITE_ABSENT)
            continue;
        const struct tflite_tensor *tensor = &entry->subgraph->tensors[index];
        struct value *value =
            qrt_tflite_stored(importer->graph, tensor, qrt_tflite_value(&entry->scope, index));
        if (!value)
            return false;
        qrt_graph_output(importer->graph, tensor->name, value);
    }
    for (int i = 0; i < importer->state_count; i++)
        qrt_graph_output(importer->graph, importer->states[i].name, importer->states[i].value);
    return importer->graph->output_count > 0 ||
           qrt_fail(importer->graph->error, "the model has no outputs; name some with --outputs");
}

static bool translate(struct graph *graph, const struct tflite_model *model,
                      const struct import_request *request) {
    struct region *region = graph->region;
    struct entry entry = {
        .importer = {graph, model, request->reporter, qrt_name_map_create(region),
                     NEW(region, struct value **, model->subgraph_count),
                     .allowance = (int64_t)model->buffer->file.size + EXTRA_OPS},
        .request = request,
        .subgraph = choose_subgraph(graph, model, request->signature),
        .tensors = qrt_name_map_create(region),
        .visited = NEW(region, bool, model->subgraph_count),
    };
    if (!entry.subgraph)
        return false;
    entry.scope = qrt_tflite_scope(&entry.importer, entry.subgraph);
    name_tensors(&entry);
    return schedule(&entry) && add_inputs(&entry) && add_ops(&entry) && add_outputs(&entry);
}

struct graph *qrt_import_tflite(struct region *region, const struct import_request *request,
                                struct bytes file, qrt_error *error) {
    struct graph *graph = qrt_graph_create(region, error);
    struct tflite_model model;
    bool sound = qrt_tflite_parse(region, file, &model) && callees_exist(&model);
    bool done = sound && translate(graph, &model, request);
    if (!sound || model.buffer->damaged) {
        qrt_error_set(error, QRT_FAILED,
                      "'%s' is a truncated or damaged TFLite model; download or convert it again",
                      request->path);
        return NULL;
    }
    if (!done) {
        qrt_error_prefix(error, "'%s'", request->path);
        return NULL;
    }
    qrt_graph_prune(graph);
    return graph;
}
