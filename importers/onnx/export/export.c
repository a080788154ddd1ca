/* From a quantized graph to an ONNX file in QDQ form: the signature, and each node in turn. */
#include "importers/onnx/export/writer.h"

#include "calib/graph/name_map.h"
#include "calib/graph/quantization.h"
#include "importers/onnx/onnx.h"

#include <string.h>

enum { IR_VERSION = 9, OPSET = 19 };

static const struct op_writer *find_writer(const struct op *op) {
    static const struct op_writer *const lists[] = {
        qrt_onnx_layer_writers,  qrt_onnx_image_writers,     qrt_onnx_elementwise_writers,
        qrt_onnx_move_writers,   qrt_onnx_recurrent_writers, qrt_onnx_index_writers,
        qrt_onnx_control_writers};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (const struct op_writer *row = lists[i]; row->op; row++)
            if (row->op == op)
                return row;
    return NULL;
}

/* A runtime fuses a convolution into int8 only if it rounds its own output. */
static void plan(struct settings *settings) {
    settings->disabled[PASS_FUSE_RESIDUALS] = true;
}

static const char *obstacle(const struct graph *graph, const struct node *node) {
    const struct op_writer *row = find_writer(node->op);
    return !row ? node->op->name : row->obstacle ? row->obstacle(graph, node) : NULL;
}

/* The input, or else the first output, of this name. */
static const struct value *port_named(const struct graph *graph, const char *name) {
    for (int i = 0; i < graph->input_count; i++)
        if (strcmp(graph->inputs[i]->name, name) == 0)
            return graph->inputs[i];
    for (int i = 0;; i++)
        if (strcmp(graph->outputs[i].name, name) == 0)
            return graph->outputs[i].value;
}

static bool check(const struct graph *graph, qrt_error *error) {
    for (int i = 0; i < graph->output_count; i++)
        if (port_named(graph, graph->outputs[i].name) != graph->outputs[i].value)
            return qrt_fail(
                error,
                "output '%s' shares its name with an input or another output, which ONNX "
                "does not allow; rename it in the model",
                graph->outputs[i].name);
    return true;
}

/* Rounding before a clamp to the clamp's own grid changes nothing, and keeps the layer in int8. */
static bool is_rounded(const struct onnx_writer *writer, const struct value *value) {
    const struct node *next = qrt_sole_consumer(value);
    return export_rounds(writer->model, value) ||
           (next && next->op == &qrt_op_clamp && export_rounds(writer->model, next->outputs[0]) &&
            qrt_quantizations_equal(value->quantization, next->outputs[0]->quantization));
}

static void write_node(struct onnx_writer *writer, const struct node *node) {
    const struct op_writer *row = find_writer(node->op);
    const struct value *output = node->outputs[0];
    writer->stem = node->name;
    struct held held = row->write ? row->write(writer, node) : (struct held){0};
    if (!held.name)
        return;
    writer->values[output->id] =
        is_rounded(writer, output) ? qrt_onnx_round(writer, held, output->quantization) : held;
    qrt_onnx_note_sizes(writer, output);
}

static void write_inputs(struct onnx_writer *writer) {
    const struct graph *graph = writer->graph;
    onnx_graph *top = writer->top->graph;
    for (int i = 0; i < graph->input_count; i++) {
        const struct value *input = graph->inputs[i];
        qrt_name_map_set(writer->names, input->name, NEW(writer->region, int, 1));
        writer->values[input->id] = (struct held){input->name, IN_ORDER, NULL};
        qrt_onnx_note_sizes(writer, input);
        APPEND(writer->region, top->inputs, top->n_inputs,
               qrt_onnx_port(writer, input->name, input->type, &input->shape));
    }
    for (int i = 0; i < graph->output_count; i++)
        qrt_name_map_set(writer->names, graph->outputs[i].name, NEW(writer->region, int, 1));
}

static void write_output(struct onnx_writer *writer, const struct graph_output *output) {
    onnx_graph *top = writer->top->graph;
    const char *key = qrt_format(writer->region, "output %s", output->name);
    writer->stem = output->name;
    const char *name = qrt_onnx_read(writer, output->value, IN_ORDER);
    if (strcmp(name, output->name) != 0 && !qrt_onnx_recall(writer, key)) {
        OP(writer, "Identity", name);
        writer->last->outputs[0] = (char *)qrt_onnx_remember(writer->top, key, output->name);
    }
    APPEND(writer->region, top->outputs, top->n_outputs,
           qrt_onnx_port(writer, output->name, output->value->type, &output->value->shape));
}

static bool pack(const struct onnx_writer *writer, struct bytes *contents, qrt_error *error) {
    Qrt__Onnx__OperatorSet opset = QRT__ONNX__OPERATOR_SET__INIT, *opsets = &opset;
    opset.has_version = true;
    opset.version = OPSET;
    Qrt__Onnx__Entry notes = QRT__ONNX__ENTRY__INIT, *metadata = &notes;
    notes.key = (char *)EXPORT_NOTES_KEY;
    notes.value = (char *)writer->model->notes;
    Qrt__Onnx__Model model = QRT__ONNX__MODEL__INIT;
    model.has_ir_version = true;
    model.ir_version = IR_VERSION;
    model.producer = (char *)"qrt";
    model.graph = writer->top->graph;
    model.operator_sets = &opsets;
    model.n_operator_sets = 1;
    model.metadata = &metadata;
    model.n_metadata = notes.value != NULL;
    size_t size = qrt__onnx__model__get_packed_size(&model);
    if (size > INT32_MAX)
        return qrt_fail(error,
                        "it would take %.2f GB, and an ONNX file holds at most 2 GB; export it in "
                        "parts, with --inputs and --outputs",
                        (double)size / (1 << 30));
    uint8_t *bytes = NEW(writer->region, uint8_t, size);
    *contents = (struct bytes){bytes, qrt__onnx__model__pack(&model, bytes)};
    return true;
}

static bool write_model(const struct export_model *model, struct bytes *contents,
                        qrt_error *error) {
    struct graph *graph = model->graph;
    struct onnx_writer writer = {
        .model = model,
        .graph = graph,
        .region = graph->region,
        .names = qrt_name_map_create(graph->region),
        .values = NEW(graph->region, struct held, graph->value_count),
        .measured = NEW(graph->region, const char *, graph->dims->symbol_count),
    };
    qrt_onnx_open_scope(&writer, "model");
    writer.top = writer.scope;
    write_inputs(&writer);
    for (const struct node *node = graph->first; node; node = node->next)
        write_node(&writer, node);
    for (int i = 0; i < graph->output_count; i++)
        write_output(&writer, &graph->outputs[i]);
    return pack(&writer, contents, error);
}

const struct export_format qrt_onnx_export = {
    .name = "ONNX",
    .suffix = ".onnx",
    .plan = plan,
    .obstacle = obstacle,
    .check = check,
    .write = write_model,
};
