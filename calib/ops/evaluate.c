#include "calib/ops/evaluate.h"

#include "calib/ops/control.h"
#include "calib/ops/ops.h"
#include "runtime/tensor.h"

#include <inttypes.h>
#include <string.h>

static bool refuse_input(const struct graph *graph, const struct value *input,
                         const struct array *array, qrt_error *error) {
    return qrt_fail(error, "input '%s' should be %s %s, but is %s %s", input->name,
                    qrt_type_name(input->type), qrt_shape_name(graph, &input->shape),
                    qrt_type_name(array->type),
                    qrt_shape_text((int)array->shape.rank, array->shape.dims).text);
}

static bool read_symbols(const struct graph *graph, const struct value *input,
                         const struct array *array, int64_t *symbols, qrt_error *error) {
    if (array->type != input->type || (int)array->shape.rank != input->shape.rank)
        return refuse_input(graph, input, array, error);
    for (int axis = 0; axis < input->shape.rank; axis++) {
        const struct dim_entry *entry = &graph->dims->entries[input->shape.dims[axis]];
        if (entry->op == DIM_CONSTANT && entry->value != array->shape.dims[axis])
            return refuse_input(graph, input, array, error);
        if (entry->op != DIM_SYMBOL)
            continue;
        const struct symbol *symbol = &graph->dims->symbols[entry->symbol];
        int64_t size = array->shape.dims[axis];
        if (size < symbol->min || size > symbol->max)
            return qrt_fail(error,
                            "axis %d of input '%s' is %" PRId64 ", but %s is bounded to %" PRId64
                            "..%" PRId64 "; widen that with --dim",
                            axis, input->name, size, symbol->name, symbol->min, symbol->max);
        symbols[entry->symbol] = size;
    }
    return true;
}

static bool refuse_sizes(const struct graph *graph, const struct node *node, const int64_t *dims,
                         qrt_error *error) {
    const char *inputs = "";
    for (int i = 0; i < node->input_count && strlen(inputs) < sizeof error->message; i++) {
        qrt_shape shape = qrt_shape_evaluate(&node->inputs[i]->shape, dims);
        inputs = qrt_format(graph->region, "%s%s%s", inputs, i ? " and " : "",
                            qrt_shape_text((int)shape.rank, shape.dims).text);
    }
    qrt_shape output = qrt_shape_evaluate(&node->outputs[0]->shape, dims);
    return qrt_fail(
        error, "the model does not take inputs of this size: %s node '%s' cannot make %s from %s",
        node->op->name, node->name, qrt_shape_text((int)output.rank, output.dims).text, inputs);
}

static bool check_node(const struct graph *graph, const struct node *node, const int64_t *dims,
                       qrt_error *error) {
    qrt_shape shape = qrt_shape_evaluate(&node->outputs[0]->shape, dims);
    for (size_t axis = 0; axis < shape.rank; axis++)
        if (shape.dims[axis] < 0)
            return qrt_fail(error, "the inputs are too small for node '%s', which would be %s",
                            node->name, qrt_shape_text((int)shape.rank, shape.dims).text);
    return !node->op->accepts || node->op->accepts(node, dims) ||
           refuse_sizes(graph, node, dims, error);
}

bool qrt_node_is_measured(const struct graph *graph, const struct node *node) {
    for (int i = 0; i < node->input_count; i++)
        if (qrt_shape_is_measured(graph, &node->inputs[i]->shape))
            return true;
    return qrt_shape_is_measured(graph, &node->outputs[0]->shape);
}

bool qrt_check_measured(const struct graph *graph, const struct node *node, const int64_t *dims,
                        qrt_error *error) {
    return !qrt_node_is_measured(graph, node) || check_node(graph, node, dims, error);
}

bool qrt_apply_measure(const struct graph *graph, const struct node *node,
                       const struct array *output, int64_t *dims, qrt_error *error) {
    if (!node->op->sets_symbol)
        return true;
    uint32_t index = ((const struct set_symbol_params *)node->attributes)->symbol;
    const struct symbol *symbol = &graph->dims->symbols[index];
    int64_t value = *(const int64_t *)output->data;
    if (value < symbol->min || value > symbol->max)
        return qrt_fail(error, "'%s' should be in %" PRId64 "..%" PRId64 ", but is %" PRId64,
                        symbol->name, symbol->min, symbol->max, value);
    return qrt_dim_set_measured(graph->dims, index, value, dims) ||
           qrt_fail(error, "the model's sizes overflow when '%s' is %" PRId64, symbol->name, value);
}

static bool check_sizes(const struct graph *graph, const struct array *inputs, const int64_t *dims,
                        qrt_error *error) {
    if (!dims)
        return qrt_fail(error, "the model's sizes overflow, or divide by zero, for these inputs");
    for (int i = 0; i < graph->input_count; i++) {
        qrt_shape expected = qrt_shape_evaluate(&graph->inputs[i]->shape, dims);
        if (memcmp(expected.dims, inputs[i].shape.dims, expected.rank * sizeof(int64_t)) != 0)
            return qrt_fail(
                error,
                "input '%s' (%s) is %s, but should be %s to agree with the other inputs; if they "
                "may differ, give each input's axes their own names with --shape",
                graph->inputs[i]->name, qrt_shape_name(graph, &graph->inputs[i]->shape),
                qrt_shape_text((int)expected.rank, inputs[i].shape.dims).text,
                qrt_shape_text((int)expected.rank, expected.dims).text);
    }
    for (const struct node *node = graph->first; node; node = node->next)
        if (!check_node(graph, node, dims, error))
            return false;
    return true;
}

int64_t *qrt_graph_bind(struct region *region, const struct graph *graph,
                        const struct array *inputs, qrt_error *error) {
    int64_t *symbols = NEW(region, int64_t, graph->dims->symbol_count);
    for (dim_id id = 0; id < graph->dims->count; id++)
        if (graph->dims->entries[id].op == DIM_SYMBOL) {
            struct dim_range bounds = qrt_dim_bounds(graph->dims, id);
            symbols[graph->dims->entries[id].symbol] =
                qrt_dim_is_measured(graph->dims, id) ? bounds.max : bounds.min;
        }
    for (int i = 0; i < graph->input_count; i++)
        if (!read_symbols(graph, graph->inputs[i], &inputs[i], symbols, error))
            return NULL;
    int64_t *dims = qrt_dim_values(region, graph->dims, symbols);
    return check_sizes(graph, inputs, dims, error) ? dims : NULL;
}

static struct array array_of(const struct graph *graph, const struct array *arrays,
                             const struct value *value) {
    return value->data ? qrt_value_array(graph, value) : arrays[value->id];
}

const struct array *qrt_graph_evaluate(struct region *region, const struct graph *graph,
                                       const struct array *inputs, qrt_error *error) {
    int64_t *dims = qrt_graph_bind(region, graph, inputs, error);
    if (!dims)
        return NULL;
    struct array *arrays = NEW(region, struct array, graph->value_count);
    for (int i = 0; i < graph->input_count; i++)
        arrays[graph->inputs[i]->id] = inputs[i];

    for (const struct node *node = graph->first, *next = NULL; node; node = next) {
        if (!qrt_check_measured(graph, node, dims, error))
            return NULL;
        struct array *operands = NEW(region, struct array, node->input_count + node->output_count);
        struct array *results = operands + node->input_count;
        for (int i = 0; i < node->input_count; i++)
            operands[i] = array_of(graph, arrays, node->inputs[i]);
        for (int i = 0; i < node->output_count; i++) {
            const struct value *output = node->outputs[i];
            if (!qrt_adds_to_output(node, operands))
                arrays[output->id] = qrt_array_create(region, output->type,
                                                      qrt_shape_evaluate(&output->shape, dims));
            results[i] = arrays[output->id];
        }
        struct evaluation evaluation = {node, operands, results, dims};
        next = node->next;
        if (!qrt_evaluate_node(&evaluation, region, error) ||
            !qrt_apply_measure(graph, node, results, dims, error) ||
            (node->op->jump && !node->op->jump(&evaluation, &next, error)))
            return NULL;
    }

    struct array *outputs = NEW(region, struct array, graph->output_count);
    for (int i = 0; i < graph->output_count; i++)
        outputs[i] = array_of(graph, arrays, graph->outputs[i].value);
    return outputs;
}
