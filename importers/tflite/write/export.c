/* The format's descriptor: what it refuses, and the walk over the graph. */
#include "calib/graph/name_map.h"
#include "importers/api/json.h"
#include "importers/tflite/tflite.h"
#include "importers/tflite/write/cost.h"

enum { LISTED_NAMES = 4 };

static const struct lite_form *find_form(const struct op *op) {
    static const struct lite_form *const groups[] = {
        qrt_lite_layer_forms, qrt_lite_window_forms, qrt_lite_arithmetic_forms,
        qrt_lite_curve_forms, qrt_lite_move_forms,   qrt_lite_spelled_forms};
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        for (const struct lite_form *form = groups[i]; form->op; form++)
            if (form->op == op)
                return form;
    return NULL;
}

/* Before calibration. */

static void plan(struct settings *settings) {
    settings->disabled[PASS_FUSE_RESIDUALS] = true;
    settings->every_range = true;
}

/* The file's sizes. Only a batch may vary, and it is as small as it can be. */
static const int64_t *fixed_dims(const struct graph *graph) {
    return qrt_dim_values(graph->region, graph->dims, NULL);
}

/* Whether a node's output is a constant once the sizes are fixed, as a batch of zeros is. */
static bool is_known(const struct node *node, int depth) {
    enum { DEEPEST = 8 };
    bool known = depth < DEEPEST && !node->op->control && !node->op->sets_symbol;
    for (int i = 0; known && i < node->input_count; i++) {
        const struct value *input = node->inputs[i];
        known = input->data || (input->producer && is_known(input->producer, depth + 1));
    }
    return known;
}

static const char *obstacle(const struct graph *graph, const struct node *node) {
    if (is_known(node, 0))
        return NULL;
    const struct lite_form *form = find_form(node->op);
    if (!form)
        return qrt_export_op_name(node->op);
    if (node->outputs[0]->type == QRT_BOOL && node->op != &qrt_op_compute)
        return "moves of bool";
    for (int axis = 0; axis < node->outputs[0]->shape.rank; axis++)
        if (node->outputs[0]->shape.dims[axis] == DIM_ZERO)
            return "an empty tensor";
    return form->obstacle ? form->obstacle(graph, node, fixed_dims(graph)) : NULL;
}

static bool check(const struct graph *graph, qrt_error *error) {
    for (int i = 0; i < graph->input_count; i++) {
        const struct value *input = graph->inputs[i];
        if (input->type == QRT_BOOL)
            return qrt_fail(error, "input '%s' is bool, which has no int8 form", input->name);
        for (int axis = input->shape.rank > 1; axis < input->shape.rank; axis++)
            if (qrt_value_dim(graph, input, axis) < 0)
                return qrt_fail(error,
                                "TFLite export needs fixed sizes, but input '%s' is %s; fix all "
                                "but the batch with --shape",
                                input->name, qrt_shape_name(graph, &input->shape));
    }
    for (int i = 0; i < graph->output_count; i++)
        if (graph->outputs[i].value->type == QRT_BOOL)
            return qrt_fail(error, "output '%s' is bool, which has no int8 form",
                            graph->outputs[i].name);
    return true;
}

/* What the writer starts from. */

static void read_plan(struct lite_writer *writer, const struct graph *original,
                      const struct graph *planned) {
    struct lite_value *values = writer->values;
    for (const struct node *node = planned->first; node; node = node->next) {
        const struct value *output = node->outputs[0];
        bool added = output->id >= original->value_count;
        if (!added)
            values[output->id].in_plan = node;
        /* A value that is written in f32 may be read through a conversion. */
        uint32_t id = added && node->op == &qrt_op_convert ? node->inputs[0]->id : output->id;
        if (id < original->value_count && output->quantization) {
            values[id].grid = qrt_channel_grid(output->quantization, 0);
            values[id].planned = true;
        }
    }
    for (const struct node *node = original->first; node; node = node->next)
        if (node->op == &qrt_op_recurrent)
            values[node->inputs[WEIGHTED_WEIGHTS]->id].in_plan =
                values[node->outputs[0]->id].in_plan;
}

/* The walk. */

static void add_input(struct lite_writer *writer, const struct value *input) {
    writer->name = input->name;
    struct lite x = qrt_lite_add_value(
        writer, (struct draft_tensor){"input", .shape = lite_shape(writer, input)}, input);
    qrt_lite_bind(writer, input, x);
    APPEND(writer->region, writer->draft.inputs, writer->draft.input_count,
           (struct draft_port){input->name, x.index});
}

static bool evaluate_known(struct lite_writer *writer, const struct node *node, qrt_error *error) {
    struct array *inputs = NEW(writer->region, struct array, node->input_count);
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = writer->values[node->inputs[i]->id].known;
    const struct value *output = node->outputs[0];
    struct array *known = &writer->values[output->id].known;
    *known = qrt_array_create(writer->region, output->type, lite_shape(writer, output));
    return qrt_evaluate_node(&(struct evaluation){node, inputs, known, writer->dims},
                             writer->region, error);
}

static void note_constant(struct lite_writer *writer, const struct value *value) {
    if (value->data)
        writer->values[value->id].known = qrt_value_array(writer->graph, value);
}

/* An op may have taken over the nodes after it. Those have an input that was never written. */
static bool add_node(struct lite_writer *writer, const struct node *node, qrt_error *error) {
    bool known = true, taken_over = writer->values[node->outputs[0]->id].written;
    for (int i = 0; i < node->input_count; i++) {
        const struct lite_value *input = &writer->values[node->inputs[i]->id];
        note_constant(writer, node->inputs[i]);
        known &= input->known.data != NULL;
        taken_over |= !input->known.data && !input->written;
    }
    if (known)
        return evaluate_known(writer, node, error);
    writer->name = node->name;
    if (!taken_over)
        find_form(node->op)->write(writer, node);
    return true;
}

/* An output needs a tensor of its own, which an op writes. */
static void add_output(struct lite_writer *writer, const struct graph_output *output) {
    struct draft *draft = &writer->draft;
    writer->name = output->name;
    note_constant(writer, output->value);
    struct lite y = qrt_lite_read(writer, output->value);
    bool own = y.index >= draft->input_count && draft->tensors[y.index].data.size == 0 &&
               qrt_lite_same_shape(y.shape, draft->tensors[y.index].shape);
    for (int i = 0; i < draft->output_count; i++)
        own &= draft->outputs[i].tensor != y.index;
    struct draft_port port = {output->name, own ? y.index : qrt_lite_copy(writer, y).index};
    APPEND(writer->region, draft->outputs, draft->output_count, port);
}

/* Inputs and outputs have the model's names, and no other tensor has one twice. */
static void name_tensors(struct region *region, struct draft *draft) {
    struct name_map *owners = qrt_name_map_create(region);
    for (int i = 0; i < draft->input_count + draft->output_count; i++) {
        struct draft_port port =
            i < draft->input_count ? draft->inputs[i] : draft->outputs[i - draft->input_count];
        draft->tensors[port.tensor].name = port.name;
        if (!qrt_name_map_get(owners, port.name))
            qrt_name_map_set(owners, port.name, &draft->tensors[port.tensor]);
    }
    for (int i = 0; i < draft->tensor_count; i++) {
        struct draft_tensor *tensor = &draft->tensors[i];
        const struct draft_tensor *owner = qrt_name_map_get(owners, tensor->name);
        if (owner && owner != tensor)
            tensor->name = qrt_format(region, "%s_%d", tensor->name, i);
        qrt_name_map_set(owners, tensor->name, tensor);
    }
}

static bool add_graph(struct lite_writer *writer, qrt_error *error) {
    const struct graph *graph = writer->graph;
    qrt_lite_find_headroom(writer);
    for (int i = 0; i < graph->input_count; i++)
        add_input(writer, graph->inputs[i]);
    for (const struct node *node = graph->first; node; node = node->next)
        if (!add_node(writer, node, error))
            return false;
    for (int i = 0; i < graph->output_count; i++)
        add_output(writer, &graph->outputs[i]);
    name_tensors(writer->region, &writer->draft);
    return !writer->rangeless ||
           qrt_fail(error,
                    "a TFLite file is int8 throughout, but the model leaves '%s' in float, and "
                    "nothing has been calibrated; %s",
                    writer->rangeless->name,
                    writer->settings->fp32 ? "leave out --precision fp32" : "give --data");
}

/* How to turn real numbers into the file's, and back. */
static json_t *describe_ports(const struct draft *draft, const struct draft_port *ports,
                              int count) {
    json_t *list = json_array();
    for (const struct draft_port *port = ports; port < ports + count; port++) {
        const struct draft_tensor *tensor = &draft->tensors[port->tensor];
        json_array_append_new(list,
                              json_pack("{so so so si}", "name", qrt_json_text(port->name), "shape",
                                        qrt_json_shape(&tensor->shape), "scale",
                                        qrt_json_number(tensor->scales ? *tensor->scales : NAN),
                                        "zero_point", tensor->zero_point));
    }
    return list;
}

static void warn_of_batch(const struct lite_writer *writer, struct reporter *reporter) {
    for (int i = 0; i < writer->graph->input_count; i++) {
        const struct value *input = writer->graph->inputs[i];
        if (input->shape.rank > 0 && qrt_value_dim(writer->graph, input, 0) < 0) {
            qrt_warn(
                reporter,
                "the TFLite file has fixed sizes, so its batch is %lld; --shape chooses another",
                (long long)writer->dims[input->shape.dims[0]]);
            return;
        }
    }
}

static bool write_file(const struct export_model *model, struct bytes *contents, qrt_error *error) {
    struct region *region = model->graph->region;
    const struct graph *original = model->diagnosis->build->source;
    struct graph *graph = qrt_graph_clone(region, original);
    graph->error = error;
    if (!qrt_lite_spell_out(graph, fixed_dims(graph)))
        return false;
    struct lite_writer writer = {.region = region,
                                 .graph = graph,
                                 .dims = fixed_dims(graph),
                                 .settings = model->settings,
                                 .statistics = model->diagnosis->statistics,
                                 .original_values = original->value_count,
                                 .values = NEW(region, struct lite_value, graph->value_count),
                                 .draft = {.notes_name = EXPORT_NOTES_KEY, .notes = model->notes},
                                 .own_layers.limit = LISTED_NAMES};
    const struct draft *draft = &writer.draft;
    read_plan(&writer, original, model->graph);
    if (!qrt_lite_survey(&writer, model->reporter, error) || !add_graph(&writer, error) ||
        !qrt_draft_serialize(region, draft, contents, error))
        return false;
    warn_of_batch(&writer, model->reporter);
    json_object_set_new(model->summary, "inputs",
                        describe_ports(draft, draft->inputs, draft->input_count));
    json_object_set_new(model->summary, "outputs",
                        describe_ports(draft, draft->outputs, draft->output_count));
    return qrt_lite_report_cost(&writer, model, *contents, error);
}

const struct export_format qrt_tflite_export = {
    .name = "TFLite",
    .suffix = ".tflite",
    .plan = plan,
    .obstacle = obstacle,
    .check = check,
    .write = write_file,
};
