#include "importers/tflite/translate.h"

#include "runtime/tensor.h"

#include <string.h>

static const struct tflite_translator *find_translator(const char *kind) {
#define X(group) qrt_tflite_##group##_ops,
    static const struct tflite_translator *const groups[] = {TFLITE_OP_GROUPS(X)};
#undef X
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        for (const struct tflite_translator *row = groups[i]; row->kind; row++)
            if (strcmp(row->kind, kind) == 0)
                return row;
    return NULL;
}

static const struct tflite_controller *find_controller(const char *kind) {
    for (const struct tflite_controller *row = qrt_tflite_control_ops; row->kind; row++)
        if (strcmp(row->kind, kind) == 0)
            return row;
    return NULL;
}

bool qrt_tflite_supports(const char *kind) {
    return find_translator(kind) || find_controller(kind);
}

const char *qrt_tflite_op_name(struct region *region, const struct tflite_subgraph *subgraph,
                               const struct tflite_operator *op) {
    const char *name = op->outputs.count ? subgraph->tensors[op->outputs.items[0]].name : op->kind;
    return qrt_format(region, "%.*s", (int)strcspn(name, ";"), name);
}

struct tflite_scope qrt_tflite_scope(struct tflite_importer *importer,
                                     const struct tflite_subgraph *subgraph) {
    return (struct tflite_scope){
        importer, subgraph,
        NEW(importer->graph->region, struct tflite_binding, subgraph->tensor_count)};
}

/* Tensors. */

struct value *qrt_tflite_real(struct graph *graph, const struct tflite_tensor *tensor,
                              struct value *stored) {
    if (!stored || !qrt_tflite_is_quantized(tensor))
        return stored;
    return qrt_build_dequantize(graph, qrt_part_name(graph, tensor->name, "real"), stored,
                                &tensor->grid);
}

struct value *qrt_tflite_stored(struct graph *graph, const struct tflite_tensor *tensor,
                                struct value *real) {
    if (!real || !qrt_tflite_is_quantized(tensor))
        return real;
    if (tensor->type != TFLITE_U8 && tensor->type != TFLITE_S8) {
        qrt_error_set(graph->error, QRT_FAILED,
                      "'%s' should be a float or have 8 bits; convert the model with float inputs "
                      "and outputs",
                      tensor->name);
        return NULL;
    }
    return qrt_build_quantize(graph, qrt_part_name(graph, tensor->name, "integers"), real,
                              &tensor->grid, qrt_tflite_type(tensor->type));
}

/* An empty constant has no bytes to tell it by. */
static bool is_constant(const struct tflite_tensor *tensor) {
    bool empty = false;
    for (int axis = 0; axis < tensor->shape.count; axis++)
        empty |= tensor->shape.items[axis] == 0;
    return tensor->data.size > 0 || tensor->sparsity.at || empty;
}

static struct value *read_constant(struct graph *graph, const struct tflite_tensor *tensor) {
    struct array array;
    if (!is_constant(tensor)) {
        qrt_error_set(graph->error, QRT_FAILED, "the file is damaged: nothing defines tensor '%s'",
                      tensor->name);
        return NULL;
    }
    if (!qrt_tflite_read_constant(graph->region, tensor, &array, graph->error)) {
        qrt_error_prefix(graph->error, "tensor '%s'", tensor->name);
        return NULL;
    }
    return qrt_tflite_real(graph, tensor, qrt_graph_constant(graph, tensor->name, array));
}

struct value *qrt_tflite_value(const struct tflite_scope *scope, int64_t tensor) {
    struct tflite_importer *importer = scope->importer;
    if (scope->tensors[tensor].value)
        return scope->tensors[tensor].value;
    struct value ***constants = &importer->constants[scope->subgraph - importer->model->subgraphs];
    if (!*constants)
        *constants = NEW(importer->graph->region, struct value *, scope->subgraph->tensor_count);
    if (!(*constants)[tensor])
        (*constants)[tensor] = read_constant(importer->graph, &scope->subgraph->tensors[tensor]);
    return (*constants)[tensor];
}

struct value *qrt_tflite_state_input(struct tflite_importer *importer, const char *name,
                                     qrt_type type, struct shape shape) {
    struct value *input = qrt_graph_input(importer->graph, name, type, shape);
    if (importer->reporter)
        qrt_warn(importer->reporter,
                 "the model keeps state in '%s', which is an input of the plan; start it as the "
                 "model does, usually with zeros, and then feed it the output '%s/next'",
                 input->name, input->name);
    return input;
}

void qrt_tflite_state_output(struct tflite_importer *importer, const char *name,
                             struct value *next) {
    struct region *region = importer->graph->region;
    const char *output = qrt_format(region, "%s/next", name);
    for (int i = 0; i < importer->state_count; i++)
        if (strcmp(importer->states[i].name, output) == 0) {
            importer->states[i].value = next;
            return;
        }
    APPEND(region, importer->states, importer->state_count, (struct graph_output){output, next});
}

/* Ops. */

static bool gather_inputs(struct tflite_site *site, const struct tflite_translator *row) {
    struct graph *graph = site->graph;
    bool any_count = row->max_inputs == ANY_COUNT;
    if (!any_count && site->input_count > row->max_inputs)
        return qrt_fail(graph->error, "it has %d inputs, but takes at most %d", site->input_count,
                        row->max_inputs);
    int slots = any_count ? (int)max_i64(site->input_count, row->min_inputs) : row->max_inputs;
    site->inputs = NEW(graph->region, struct value *, slots);
    for (int i = 0; i < slots; i++) {
        int64_t tensor = i < site->input_count ? site->op->inputs.items[i] : TFLITE_ABSENT;
        if (tensor == TFLITE_ABSENT || input_tensor(site, i)->is_state) {
            if (any_count || i < row->min_inputs)
                return qrt_fail(graph->error, "its input number %d is missing", i + 1);
        } else if (!(site->inputs[i] = qrt_tflite_value(site->scope, tensor))) {
            return false;
        }
    }
    return true;
}

static struct value *round_output(const struct tflite_site *site, int output) {
    struct graph *graph = site->graph;
    const struct tflite_tensor *tensor =
        &site->scope->subgraph->tensors[site->op->outputs.items[output]];
    struct value *value = site->outputs[output];
    if (value->type != QRT_F32)
        return qrt_tflite_real(graph, tensor, value);
    if (value->origin || !qrt_tflite_is_quantized(tensor))
        return value;
    return qrt_build_fake_quantize(graph, part_name(site, "rounded"), value, &tensor->grid);
}

static bool translate_op(struct tflite_site *site, const struct tflite_translator *row) {
    const struct flat_integers *outputs = &site->op->outputs;
    struct graph *graph = site->graph;
    if (outputs->count == 0)
        return qrt_fail(graph->error, "it has no outputs");
    site->variant = row->variant;
    site->outputs = NEW(graph->region, struct value *, outputs->count);
    if (!gather_inputs(site, row) || !(site->outputs[0] = row->translate(site)))
        return false;
    for (int i = 0; i < outputs->count; i++) {
        struct value **value = &site->scope->tensors[outputs->items[i]].value;
        if (!site->outputs[i])
            return qrt_fail(graph->error, "it has %d outputs, but gives %d", outputs->count, i);
        if (*value)
            continue; /* It is fed as an input. */
        *value = round_output(site, i);
        if (!*value)
            return false;
    }
    return true;
}

bool qrt_tflite_translate(const struct tflite_scope *scope, const bool *needed) {
    struct graph *graph = scope->importer->graph;
    for (int i = 0; i < scope->subgraph->operator_count; i++) {
        const struct tflite_operator *op = &scope->subgraph->operators[i];
        if (needed && !needed[i])
            continue;
        if (--scope->importer->allowance < 0)
            return qrt_fail(graph->error, "its subgraphs come to too many ops");
        struct tflite_site site = {graph, scope, op, .input_count = op->inputs.count};
        site.name = qrt_tflite_op_name(graph->region, scope->subgraph, op);
        const struct tflite_translator *row = find_translator(op->kind);
        const struct tflite_controller *controller = row ? NULL : find_controller(op->kind);
        if (!row && !controller)
            return qrt_fail(graph->error, "%s is not supported", op->kind);
        if (!(row ? translate_op(&site, row) : controller->translate(&site)))
            return qrt_with_context(graph->error, "node '%s' (%s)", site.name, op->kind);
    }
    return true;
}

/* For translators. */

bool qrt_tflite_input_integer(struct tflite_site *site, int input, const char *role,
                              int64_t *integer) {
    struct integers list;
    if (!qrt_value_integers(site->graph, site->inputs[input], role, &list))
        return false;
    if (list.count != 1)
        return qrt_fail(site->graph->error, "its %s should be one number", role);
    *integer = list.items[0];
    return true;
}

bool qrt_tflite_input_axis(struct tflite_site *site, int input, int rank, int *axis) {
    return qrt_value_axis(site->graph, site->inputs[input], rank, axis);
}

struct value *qrt_tflite_as_output_type(struct tflite_site *site, struct value *x) {
    int type = output_tensor(site)->type;
    if (!qrt_tflite_type(type) || type == TFLITE_I16 || type == TFLITE_I4)
        return TFLITE_REFUSE(site, "its output's element type, number %d, is not supported", type);
    return qrt_build_cast(site->graph, site->name, x, qrt_tflite_type(type));
}
