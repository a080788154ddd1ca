/* Building the messages: nodes, attributes, constants and ports. */
#include "importers/onnx/export/writer.h"

#include "calib/graph/name_map.h"
#include "runtime/tensor.h"

/* A message with its defaults. */
#define MESSAGE(writer, type, ...)                                                                 \
    ((type *)qrt_duplicate((writer)->region, &(type)__VA_ARGS__, sizeof(type)))

static enum onnx_element element_of(qrt_type type) {
    static const enum onnx_element elements[] = {
        [QRT_F32] = ONNX_F32, [QRT_U8] = ONNX_U8,   [QRT_S8] = ONNX_S8,
        [QRT_I32] = ONNX_I32, [QRT_I64] = ONNX_I64, [QRT_BOOL] = ONNX_BOOL};
    return elements[type];
}

/* The map holds, for each name that is taken, the last number that was tried on it. */
const char *qrt_onnx_new_name(struct onnx_writer *writer, const char *part) {
    const char *wanted = qrt_format(writer->region, "%s/%s", writer->stem, part), *name = wanted;
    int *number = qrt_name_map_get(writer->names, wanted);
    while (number && qrt_name_map_get(writer->names, name))
        name = qrt_format(writer->region, "%s_%d", wanted, ++*number);
    qrt_name_map_set(writer->names, name, NEW(writer->region, int, 1));
    return name;
}

void qrt_onnx_open_scope(struct onnx_writer *writer, const char *name) {
    struct scope scope = {.graph = MESSAGE(writer, onnx_graph, QRT__ONNX__GRAPH__INIT),
                          .made = qrt_name_map_create(writer->region),
                          .outer = writer->scope};
    scope.graph->name = (char *)name;
    writer->scope = qrt_duplicate(writer->region, &scope, sizeof scope);
}

const void *qrt_onnx_recall(const struct onnx_writer *writer, const char *key) {
    const void *item = NULL;
    for (const struct scope *scope = writer->scope; scope && !item; scope = scope->outer)
        item = qrt_name_map_get(scope->made, key);
    return item;
}

const void *qrt_onnx_remember(struct scope *scope, const char *key, const void *item) {
    qrt_name_map_set(scope->made, key, (void *)item);
    return item;
}

/* Nodes. */

const char *qrt_onnx_emit(struct onnx_writer *writer, const char *op, const char *const *inputs,
                          size_t count) {
    onnx_node *node = writer->last = MESSAGE(writer, onnx_node, QRT__ONNX__NODE__INIT);
    node->op = (char *)op;
    while (count > 0 && !inputs[count - 1])
        count--;
    for (size_t i = 0; i < count; i++)
        APPEND(writer->region, node->inputs, node->n_inputs, (char *)(inputs[i] ? inputs[i] : ""));
    onnx_graph *graph = writer->scope->graph;
    APPEND(writer->region, graph->nodes, graph->n_nodes, node);
    return node->name = (char *)qrt_onnx_add_output(writer);
}

const char *qrt_onnx_add_output(struct onnx_writer *writer) {
    onnx_node *node = writer->last;
    const char *name = qrt_onnx_new_name(writer, node->op);
    APPEND(writer->region, node->outputs, node->n_outputs, (char *)name);
    return name;
}

onnx_attribute *qrt_onnx_set(struct onnx_writer *writer, const char *name,
                             enum onnx_attribute_type type) {
    onnx_attribute *attribute = MESSAGE(writer, onnx_attribute, QRT__ONNX__ATTRIBUTE__INIT);
    attribute->name = (char *)name;
    attribute->has_type = true;
    attribute->type = (int32_t)type;
    attribute->has_integer = type == ONNX_INTEGER;
    attribute->has_real = type == ONNX_REAL;
    APPEND(writer->region, writer->last->attributes, writer->last->n_attributes, attribute);
    return attribute;
}

void qrt_onnx_set_integer(struct onnx_writer *writer, const char *name, int64_t integer) {
    qrt_onnx_set(writer, name, ONNX_INTEGER)->integer = integer;
}

void qrt_onnx_set_integers(struct onnx_writer *writer, const char *name, const int64_t *integers,
                           size_t count) {
    onnx_attribute *attribute = qrt_onnx_set(writer, name, ONNX_INTEGERS);
    attribute->integers = qrt_duplicate(writer->region, integers, count * sizeof *integers);
    attribute->n_integers = count;
}

void qrt_onnx_set_real(struct onnx_writer *writer, const char *name, float real) {
    qrt_onnx_set(writer, name, ONNX_REAL)->real = real;
}

void qrt_onnx_set_text(struct onnx_writer *writer, const char *name, const char *text) {
    qrt_onnx_set(writer, name, ONNX_TEXT)->text = (char *)text;
}

const char *qrt_onnx_emit_cast(struct onnx_writer *writer, const char *x, qrt_type from,
                               qrt_type to) {
    if (from == to)
        return x;
    x = OP(writer, "Cast", x);
    qrt_onnx_set_integer(writer, "to", element_of(to));
    return x;
}

/* Constants. All belong to the model's graph, where every scope sees them. */

const char *qrt_onnx_emit_array(struct onnx_writer *writer, const char *part, struct array array) {
    onnx_tensor *tensor = MESSAGE(writer, onnx_tensor, QRT__ONNX__TENSOR__INIT);
    tensor->name = (char *)qrt_onnx_new_name(writer, part);
    tensor->n_dims = array.shape.rank;
    tensor->dims = qrt_duplicate(writer->region, array.shape.dims, sizeof array.shape.dims);
    tensor->has_type = tensor->has_raw_data = true;
    tensor->type = (int32_t)element_of(array.type);
    tensor->raw_data =
        (ProtobufCBinaryData){qrt_tensor_bytes(array.type, &array.shape), array.data};
    onnx_graph *graph = writer->top->graph;
    APPEND(writer->region, graph->initializers, graph->n_initializers, tensor);
    return tensor->name;
}

const char *qrt_onnx_emit_scalar(struct onnx_writer *writer, qrt_type type, double number) {
    struct array array = qrt_array_create(writer->region, type, (qrt_shape){0});
    if (type == QRT_F32)
        *(float *)array.data = (float)number;
    else
        qrt_store_integer(type, array.data, 0, (int64_t)number);
    return qrt_onnx_emit_array(writer, "number", array);
}

const char *qrt_onnx_emit_integers(struct onnx_writer *writer, const int64_t *integers,
                                   size_t count) {
    void *copy = qrt_duplicate(writer->region, integers, count * sizeof *integers);
    return qrt_onnx_emit_array(writer, "integers",
                               (struct array){QRT_I64, {1, {(int64_t)count}}, copy});
}

/* Ports. */

static Qrt__Onnx__Dimension *describe_dim(struct onnx_writer *writer, dim_id id) {
    const struct dim_table *dims = writer->graph->dims;
    Qrt__Onnx__Dimension *dim = MESSAGE(writer, Qrt__Onnx__Dimension, QRT__ONNX__DIMENSION__INIT);
    dim->has_size = qrt_dim_is_constant(dims, id);
    dim->size = qrt_dim_value(dims, id);
    if (dims->entries[id].op == DIM_SYMBOL && !qrt_dim_is_measured(dims, id))
        dim->symbol = (char *)dims->symbols[dims->entries[id].symbol].name;
    return dim;
}

onnx_port *qrt_onnx_port(struct onnx_writer *writer, const char *name, qrt_type type,
                         const struct shape *shape) {
    Qrt__Onnx__TensorType *tensor =
        MESSAGE(writer, Qrt__Onnx__TensorType, QRT__ONNX__TENSOR_TYPE__INIT);
    tensor->has_element = true;
    tensor->element = (int32_t)element_of(type);
    tensor->shape = MESSAGE(writer, Qrt__Onnx__Shape, QRT__ONNX__SHAPE__INIT);
    for (int axis = 0; axis < shape->rank; axis++)
        APPEND(writer->region, tensor->shape->dims, tensor->shape->n_dims,
               describe_dim(writer, shape->dims[axis]));
    onnx_port *port = MESSAGE(writer, onnx_port, QRT__ONNX__PORT__INIT);
    port->name = (char *)name;
    port->type = MESSAGE(writer, Qrt__Onnx__Type, QRT__ONNX__TYPE__INIT);
    port->type->tensor = tensor;
    return port;
}
