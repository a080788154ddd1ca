/* The SavedModel: its signature, a walk over the graph, and its files. */
#include "calib/graph/name_map.h"
#include "calib/graph/quantization.h"
#include "importers/tensorflow/export/writer.h"
#include "importers/tensorflow/ports.h"
#include "importers/tensorflow/tensorflow.h"

#include <string.h>

enum { SCHEMA_VERSION = 1, GRAPH_VERSION = 1205 /* TensorFlow 2.10's. */ };
enum { MODEL_FILE, NOTES_FILE };

/* Ops. */

static const struct tf_op_writer *find_writer(const struct op *op) {
    static const struct tf_op_writer *const tables[] = {
        qrt_tf_elementwise_writers, qrt_tf_index_writers,  qrt_tf_layer_writers,
        qrt_tf_move_writers,        qrt_tf_resize_writers, qrt_tf_rounding_writers,
        qrt_tf_window_writers};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct tf_op_writer *row = tables[i]; row->op; row++)
            if (row->op == op)
                return row;
    return NULL;
}

static const char *obstacle(const struct graph *graph, const struct node *node) {
    const struct tf_op_writer *row = find_writer(node->op);
    if (!row)
        return qrt_export_op_name(node->op);
    return row->obstacle ? row->obstacle(graph, node) : NULL;
}

/* A move leaves rounded numbers on their grid. A resize may be written as one that does not show
 * it. */
static bool needs_rounding(const struct export_model *model, const struct node *node) {
    if (!export_rounds(model, node->outputs[0]))
        return false;
    return !qrt_only_moves(node) || node->op == &qrt_op_resize ||
           !export_rounds(model, node->inputs[0]) ||
           !qrt_quantizations_equal(node->inputs[0]->quantization, node->outputs[0]->quantization);
}

static void write_node(struct tf_writer *writer, const struct node *node) {
    const struct value *output = node->outputs[0];
    writer->scope = node->name;
    struct tf_output y = find_writer(node->op)->write(writer, node);
    if (needs_rounding(writer->model, node))
        y = qrt_tf_emit_rounding(writer, y, qrt_channel_grid(output->quantization, 0));
    writer->values[output->id] = y;
}

/* The signature. */

/* The importer has widened some types, which the export restores. */
static enum tf_type port_type(const struct graph *graph, bool is_input, const char *name,
                              qrt_type own) {
    const tf_signature *original =
        graph->signature ? graph->signature->message : &(tf_signature){0};
    tf_port_entry *const *entries = is_input ? original->inputs : original->outputs;
    for (size_t i = 0; i < (is_input ? original->n_inputs : original->n_outputs); i++)
        if (strcmp(entries[i]->name, name) == 0 && entries[i]->port->has_type)
            return (enum tf_type)entries[i]->port->type;
    return qrt_tf_type_of(own);
}

static tf_shape *open_shape(struct tf_writer *writer, const struct value *value) {
    qrt_shape shape = {.rank = (size_t)value->shape.rank};
    for (int axis = 0; axis < value->shape.rank; axis++)
        shape.dims[axis] = qrt_value_dim(writer->graph, value, axis);
    return qrt_tf_new_shape(writer, &shape);
}

/* TensorFlow ignores the names of dimensions, but qrt reads them back. */
static tf_port_entry *new_port(struct tf_writer *writer, const char *name, struct tf_output tensor,
                               const struct value *value) {
    const struct dim_table *dims = writer->graph->dims;
    Qrt__Tf__Port *port = TF_MESSAGE(writer, port);
    port->tensor = qrt_format(writer->region, "%s:0", tensor.name);
    port->has_type = true;
    port->type = (int32_t)tensor.type;
    port->shape = open_shape(writer, value);
    for (int axis = 0; axis < value->shape.rank; axis++) {
        const struct dim_entry *dim = &dims->entries[value->shape.dims[axis]];
        if (dim->op == DIM_SYMBOL)
            port->shape->dims[axis]->name = (char *)dims->symbols[dim->symbol].name;
    }
    tf_port_entry *entry = TF_MESSAGE(writer, port_entry);
    entry->name = (char *)name;
    entry->port = port;
    return entry;
}

static tf_port_entry *write_input(struct tf_writer *writer, const struct value *input) {
    enum tf_type type = port_type(writer->graph, true, input->name, input->type);
    writer->scope = input->name;
    struct tf_output x = qrt_tf_emit_bare(writer, "Placeholder", type, NULL, 0);
    qrt_tf_set_type(writer, "dtype", type);
    qrt_tf_set(writer, "shape")->shape = open_shape(writer, input);
    writer->values[input->id] = qrt_tf_emit_cast(writer, x, qrt_tf_type_of(input->type));
    return new_port(writer, input->name, x, input);
}

static tf_port_entry *write_output(struct tf_writer *writer, const struct graph_output *output) {
    enum tf_type type = port_type(writer->graph, false, output->name, output->value->type);
    writer->scope = output->name;
    struct tf_output y = qrt_tf_emit_cast(writer, qrt_tf_read_value(writer, output->value), type);
    return new_port(writer, output->name, TF_OP(writer, "Identity", y), output->value);
}

static Qrt__Tf__SignatureEntry *write_graph(struct tf_writer *writer) {
    const struct graph *graph = writer->graph;
    tf_signature *signature = TF_MESSAGE(writer, signature);
    signature->method = "tensorflow/serving/predict";
    for (int i = 0; i < graph->input_count; i++)
        APPEND(writer->region, signature->inputs, signature->n_inputs,
               write_input(writer, graph->inputs[i]));
    for (const struct node *node = graph->first; node; node = node->next)
        write_node(writer, node);
    for (int i = 0; i < graph->output_count; i++)
        APPEND(writer->region, signature->outputs, signature->n_outputs,
               write_output(writer, &graph->outputs[i]));
    Qrt__Tf__SignatureEntry *entry = TF_MESSAGE(writer, signature_entry);
    entry->name = (char *)(graph->signature ? graph->signature->name : "serving_default");
    entry->signature = signature;
    return entry;
}

/* The files. */

static bool write(const struct export_model *model, struct bytes *contents, qrt_error *error) {
    struct graph *graph = model->graph;
    struct region *region = graph->region;
    tf_graph message = QRT__TF__GRAPH__INIT;
    struct tf_writer writer = {model,
                               graph,
                               region,
                               &message,
                               .names = qrt_name_map_create(region),
                               .values = NEW(region, struct tf_output, graph->value_count),
                               .sizes = NEW(region, struct tf_output, graph->dims->count),
                               .size_count = graph->dims->count};
    Qrt__Tf__SignatureEntry *signature = write_graph(&writer);
    message.versions = TF_MESSAGE(&writer, graph__versions);
    message.versions->has_producer = true;
    message.versions->producer = GRAPH_VERSION;

    tf_meta_graph *meta = TF_MESSAGE(&writer, meta_graph);
    meta->graph = &message;
    meta->notes = TF_MESSAGE(&writer, meta_graph__notes);
    APPEND(region, meta->notes->tags, meta->notes->n_tags, "serve");
    APPEND(region, meta->signatures, meta->n_signatures, signature);
    Qrt__Tf__SavedModel saved = {PROTOBUF_C_MESSAGE_INIT(&qrt__tf__saved_model__descriptor),
                                 .has_version = true, .version = SCHEMA_VERSION, .n_graphs = 1,
                                 .graphs = &meta};

    size_t size = qrt__tf__saved_model__get_packed_size(&saved);
    if (size > INT32_MAX)
        return qrt_fail(error, "the graph would take %zu bytes, and TensorFlow reads at most 2 GiB",
                        size);
    uint8_t *bytes = NEW(region, uint8_t, size);
    contents[MODEL_FILE] = (struct bytes){bytes, qrt__tf__saved_model__pack(&saved, bytes)};
    const char *notes = model->notes ? model->notes : "{}";
    contents[NOTES_FILE] = (struct bytes){(const uint8_t *)notes, strlen(notes)};
    if (graph->signature && graph->signature->others)
        qrt_warn(model->reporter,
                 "the exported SavedModel has signature '%s' alone, and not %s; "
                 "--signature chooses another",
                 signature->name, graph->signature->others);
    return true;
}

const struct export_format qrt_saved_model_export = {
    .name = "SavedModel",
    .files = (const char *const[]){[MODEL_FILE] = "saved_model.pb",
                                   [NOTES_FILE] = "assets.extra/" EXPORT_NOTES_KEY ".json",
                                   "variables/",
                                   NULL},
    .obstacle = obstacle,
    .write = write,
};
