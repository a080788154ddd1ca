/* Nodes, attributes and constants. */
#include "calib/graph/name_map.h"
#include "importers/tensorflow/export/writer.h"

#include <ctype.h>

void *qrt_tf_new_message(struct region *region, const ProtobufCMessageDescriptor *descriptor) {
    void *message = qrt_allocate(region, 1, descriptor->sizeof_message);
    protobuf_c_message_init(descriptor, message);
    return message;
}

/* Nodes. */

/* The scope and the op, in the characters that TensorFlow allows. No op ends in "_1". */
static char *new_name(struct tf_writer *writer, const char *op) {
    const char *scope = writer->scope;
    while (*scope && !isalnum((unsigned char)*scope))
        scope++;
    char *name = qrt_format(writer->region, "%s%s%s", scope, *scope ? "/" : "", op);
    for (char *c = name; *c; c++)
        if ((*c & 0x80) || (!isalnum(*c) && *c != '/' && *c != '.' && *c != '-'))
            *c = '_';
    int *count = qrt_name_map_get(writer->names, name);
    if (count)
        return qrt_format(writer->region, "%s_%d", name, ++*count);
    qrt_name_map_set(writer->names, name, NEW(writer->region, int, 1));
    return name;
}

struct tf_output qrt_tf_emit_bare(struct tf_writer *writer, const char *op, enum tf_type type,
                                  const struct tf_output *inputs, size_t count) {
    tf_definition *node = TF_MESSAGE(writer, node);
    node->name = new_name(writer, op);
    node->op = (char *)op;
    for (size_t i = 0; i < count; i++)
        APPEND(writer->region, node->inputs, node->n_inputs, (char *)inputs[i].name);
    APPEND(writer->region, writer->message->nodes, writer->message->n_nodes, node);
    return (struct tf_output){node->name, type};
}

struct tf_output qrt_tf_emit(struct tf_writer *writer, const char *op,
                             const struct tf_output *inputs, size_t count) {
    struct tf_output output = qrt_tf_emit_bare(writer, op, inputs[0].type, inputs, count);
    qrt_tf_set_type(writer, "T", output.type);
    return output;
}

/* Attributes. */

tf_attribute *qrt_tf_set(struct tf_writer *writer, const char *name) {
    tf_definition *node = writer->message->nodes[writer->message->n_nodes - 1];
    Qrt__Tf__AttributeEntry *entry = TF_MESSAGE(writer, attribute_entry);
    entry->name = (char *)name;
    entry->attribute = TF_MESSAGE(writer, attribute);
    APPEND(writer->region, node->attributes, node->n_attributes, entry);
    return entry->attribute;
}

void qrt_tf_set_integer(struct tf_writer *writer, const char *name, int64_t integer) {
    tf_attribute *attribute = qrt_tf_set(writer, name);
    attribute->has_integer = true;
    attribute->integer = integer;
}

void qrt_tf_set_real(struct tf_writer *writer, const char *name, float real) {
    tf_attribute *attribute = qrt_tf_set(writer, name);
    attribute->has_real = true;
    attribute->real = real;
}

void qrt_tf_set_flag(struct tf_writer *writer, const char *name, bool flag) {
    tf_attribute *attribute = qrt_tf_set(writer, name);
    attribute->has_flag = true;
    attribute->flag = flag;
}

void qrt_tf_set_type(struct tf_writer *writer, const char *name, enum tf_type type) {
    tf_attribute *attribute = qrt_tf_set(writer, name);
    attribute->has_type = true;
    attribute->type = (int32_t)type;
}

void qrt_tf_set_text(struct tf_writer *writer, const char *name, const char *text) {
    qrt_tf_set(writer, name)->text = (char *)text;
}

/* Constants. */

enum tf_type qrt_tf_type_of(qrt_type type) {
    static const enum tf_type types[] = {
        [QRT_U8] = TF_U8,   [QRT_S8] = TF_S8,     [QRT_I32] = TF_I32,
        [QRT_I64] = TF_I64, [QRT_BOOL] = TF_BOOL, [QRT_F32] = TF_F32};
    return types[type];
}

tf_shape *qrt_tf_new_shape(struct tf_writer *writer, const qrt_shape *shape) {
    tf_shape *message = TF_MESSAGE(writer, shape);
    for (size_t axis = 0; axis < shape->rank; axis++) {
        Qrt__Tf__Shape__Dimension *dim = TF_MESSAGE(writer, shape__dimension);
        dim->has_size = true;
        dim->size = shape->dims[axis];
        APPEND(writer->region, message->dims, message->n_dims, dim);
    }
    return message;
}

struct tf_output qrt_tf_emit_array(struct tf_writer *writer, struct array array,
                                   enum tf_type type) {
    tf_tensor *tensor = TF_MESSAGE(writer, tensor);
    tensor->has_type = true;
    tensor->type = (int32_t)type;
    tensor->shape = qrt_tf_new_shape(writer, &array.shape);
    tensor->content = (ProtobufCBinaryData){qrt_tensor_bytes(array.type, &array.shape), array.data};
    tensor->has_content = tensor->content.len > 0;
    struct tf_output output = qrt_tf_emit_bare(writer, "Const", type, NULL, 0);
    qrt_tf_set_type(writer, "dtype", type);
    qrt_tf_set(writer, "value")->tensor = tensor;
    return output;
}

static struct tf_output emit_copy(struct tf_writer *writer, qrt_type type, qrt_shape shape,
                                  const void *data) {
    struct array array = {type, shape,
                          qrt_duplicate(writer->region, data, qrt_tensor_bytes(type, &shape))};
    return qrt_tf_emit_array(writer, array, qrt_tf_type_of(type));
}

struct tf_output qrt_tf_emit_reals(struct tf_writer *writer, const float *reals, qrt_shape shape) {
    return emit_copy(writer, QRT_F32, shape, reals);
}

struct tf_output qrt_tf_emit_real(struct tf_writer *writer, double real) {
    return emit_copy(writer, QRT_F32, (qrt_shape){0}, &(float){(float)real});
}

struct tf_output qrt_tf_emit_integer(struct tf_writer *writer, int64_t integer) {
    int32_t narrow = (int32_t)min_i64(max_i64(integer, INT32_MIN), INT32_MAX);
    return emit_copy(writer, QRT_I32, (qrt_shape){0}, &narrow);
}

struct tf_output qrt_tf_emit_integers(struct tf_writer *writer, const int *integers, size_t count) {
    return emit_copy(writer, QRT_I32, (qrt_shape){1, {(int64_t)count}}, integers);
}

/* What many ops need. */

struct tf_output qrt_tf_emit_cast(struct tf_writer *writer, struct tf_output x, enum tf_type type) {
    if (x.type == type)
        return x;
    struct tf_output y = TF_BARE(writer, "Cast", type, x);
    qrt_tf_set_type(writer, "SrcT", x.type);
    qrt_tf_set_type(writer, "DstT", type);
    return y;
}

struct tf_output qrt_tf_emit_reduce(struct tf_writer *writer, const char *op, struct tf_output x,
                                    const int *axes, size_t count) {
    x = TF_OP(writer, op, x, qrt_tf_emit_integers(writer, axes, count));
    qrt_tf_set_flag(writer, "keep_dims", true);
    return x;
}

struct tf_output qrt_tf_read_value(struct tf_writer *writer, const struct value *value) {
    struct tf_output *output = &writer->values[value->id];
    if (!output->name)
        *output = qrt_tf_emit_array(writer, qrt_value_array(writer->graph, value),
                                    qrt_tf_type_of(value->type));
    return *output;
}

struct tf_output qrt_tf_read(struct tf_writer *writer, const struct node *node, int index) {
    return qrt_tf_read_value(writer, node->inputs[index]);
}
