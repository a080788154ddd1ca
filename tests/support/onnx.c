#include "tests/support/onnx.h"

#include "calib/simplify/simplify.h"
#include "importers/common/protobuf.h"
#include "importers/onnx/tensor.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static void *create(const struct test *test, const ProtobufCMessageDescriptor *type) {
    void *message = qrt_allocate(test->region, 1, type->sizeof_message);
    protobuf_c_message_init(type, message);
    return message;
}
#define CREATE(test, type) create(test, &qrt__onnx__##type##__descriptor)

struct words {
    char **items;
    size_t count;
};

static struct words split(const struct test *test, const char *text, const char *separators) {
    struct words words = {0};
    char *rest = NULL;
    for (char *word = strtok_r(qrt_format(test->region, "%s", text), separators, &rest); word;
         word = strtok_r(NULL, separators, &rest))
        APPEND(test->region, words.items, words.count, word);
    return words;
}

static bool is_number(const char *text) {
    return isdigit(*text) || *text == '-';
}

struct literal {
    bool is_real, is_list;
    size_t count;
    float *reals;
    int64_t *integers;
};

static struct literal parse_literal(const struct test *test, const char *text) {
    struct words words = split(test, text, ",");
    struct literal literal = {strchr(text, '.'), strchr(text, ','), words.count,
                              NEW(test->region, float, words.count),
                              NEW(test->region, int64_t, words.count)};
    for (size_t i = 0; i < words.count; i++) {
        literal.reals[i] = strtof(words.items[i], NULL);
        literal.integers[i] = strtoll(words.items[i], NULL, 10);
    }
    return literal;
}

onnx_tensor *add_onnx_tensor(const struct test *test, onnx_message *model, const char *name,
                             enum onnx_element type, qrt_shape shape) {
    onnx_tensor *tensor = CREATE(test, tensor);
    tensor->name = qrt_format(test->region, "%s", name);
    tensor->has_type = true;
    tensor->type = (int32_t)type;
    tensor->n_dims = shape.rank;
    tensor->dims = qrt_duplicate(test->region, shape.dims, sizeof shape.dims);
    APPEND(test->region, model->graph->initializers, model->graph->n_initializers, tensor);
    return tensor;
}

/* Returns the name of a node's input, which it stores first if `word` spells it out. */
static char *add_operand(const struct test *test, onnx_message *model, char *word) {
    if (*word != '~' && !is_number(word))
        return strcmp(word, "_") == 0 ? word + 1 : word;
    const char *name = qrt_format(test->region, "stored%zu", model->graph->n_initializers);
    struct literal literal = parse_literal(test, word + (*word == '~'));
    qrt_shape shape = {literal.is_list, {(int64_t)literal.count}};
    if (*word == '~') {
        shape.rank = literal.count;
        memcpy(shape.dims, literal.integers, literal.count * sizeof *shape.dims);
        struct array weights = random_array(test, shape, -1, 1);
        literal = (struct literal){
            .is_real = true, .count = (size_t)qrt_array_elements(&weights), .reals = weights.data};
    }
    onnx_tensor *tensor =
        add_onnx_tensor(test, model, name, literal.is_real ? ONNX_F32 : ONNX_I64, shape);
    tensor->float_data = literal.reals;
    tensor->int64_data = literal.integers;
    *(literal.is_real ? &tensor->n_float_data : &tensor->n_int64_data) = literal.count;
    return tensor->name;
}

static onnx_attribute *parse_attribute(const struct test *test, const char *word) {
    struct words sides = split(test, word, "=");
    onnx_attribute *attribute = CREATE(test, attribute);
    attribute->name = sides.items[0];
    attribute->has_type = true;
    if (!is_number(sides.items[1])) {
        attribute->type = ONNX_TEXT;
        attribute->text = sides.items[1];
        return attribute;
    }
    struct literal literal = parse_literal(test, sides.items[1]);
    attribute->real = literal.reals[0];
    attribute->integer = literal.integers[0];
    attribute->reals = literal.reals;
    attribute->integers = literal.integers;
    if (literal.is_list) {
        attribute->type = literal.is_real ? ONNX_REALS : ONNX_INTEGERS;
        *(literal.is_real ? &attribute->n_reals : &attribute->n_integers) = literal.count;
    } else {
        attribute->type = literal.is_real ? ONNX_REAL : ONNX_INTEGER;
        *(literal.is_real ? &attribute->has_real : &attribute->has_integer) = true;
    }
    return attribute;
}

static void parse_node(const struct test *test, onnx_message *model, struct words words) {
    onnx_node *node = CREATE(test, node);
    struct words outputs = split(test, words.items[0], ",");
    node->outputs = outputs.items;
    node->n_outputs = outputs.count;
    node->op = words.items[2];
    for (size_t i = 3; i < words.count; i++)
        if (strchr(words.items[i], '='))
            APPEND(test->region, node->attributes, node->n_attributes,
                   parse_attribute(test, words.items[i]));
        else
            APPEND(test->region, node->inputs, node->n_inputs,
                   add_operand(test, model, words.items[i]));
    APPEND(test->region, model->graph->nodes, model->graph->n_nodes, node);
}

/* `shape` may be NULL. */
static onnx_port *parse_port(const struct test *test, const char *name, const char *shape) {
    struct words parts = split(test, name, ":");
    onnx_port *port = CREATE(test, port);
    port->name = parts.items[0];
    port->type = CREATE(test, type);
    Qrt__Onnx__TensorType *tensor = port->type->tensor = CREATE(test, tensor_type);
    tensor->has_element = true;
    tensor->element = parts.count > 1 ? (int32_t)strtol(parts.items[1], NULL, 10) : ONNX_F32;
    if (!shape)
        return port;
    tensor->shape = CREATE(test, shape);
    struct words sizes = split(test, shape, ",");
    for (size_t i = 0; i < sizes.count; i++) {
        Qrt__Onnx__Dimension *dim = CREATE(test, dimension);
        dim->has_size = is_number(sizes.items[i]);
        dim->size = strtoll(sizes.items[i], NULL, 10);
        dim->symbol = dim->has_size ? dim->symbol : sizes.items[i];
        APPEND(test->region, tensor->shape->dims, tensor->shape->n_dims, dim);
    }
    return port;
}

onnx_message *write_onnx(const struct test *test, int64_t opset, const char *text) {
    onnx_message *model = CREATE(test, model);
    model->has_ir_version = true;
    model->ir_version = 8;
    Qrt__Onnx__OperatorSet *set = CREATE(test, operator_set);
    set->has_version = true;
    set->version = opset;
    APPEND(test->region, model->operator_sets, model->n_operator_sets, set);
    onnx_graph *graph = model->graph = CREATE(test, graph);
    struct words statements = split(test, text, ";");
    for (size_t i = 0; i < statements.count; i++) {
        struct words words = split(test, statements.items[i], " ");
        if (words.count < 2)
            fail_msg("'%s' is no statement", statements.items[i]);
        else if (strcmp(words.items[0], "input") == 0)
            APPEND(test->region, graph->inputs, graph->n_inputs,
                   parse_port(test, words.items[1], words.count > 2 ? words.items[2] : NULL));
        else if (strcmp(words.items[0], "output") == 0)
            APPEND(test->region, graph->outputs, graph->n_outputs,
                   parse_port(test, words.items[1], NULL));
        else
            parse_node(test, model, words);
    }
    if (graph->n_outputs == 0 && graph->n_nodes > 0)
        APPEND(test->region, graph->outputs, graph->n_outputs,
               parse_port(test, graph->nodes[graph->n_nodes - 1]->outputs[0], NULL));
    return model;
}

const char *save_onnx(const struct test *test, const onnx_message *model, const char *name) {
    uint8_t *bytes = NEW(test->region, uint8_t, protobuf_c_message_get_packed_size(&model->base));
    return write_test_file(test, name, bytes, protobuf_c_message_pack(&model->base, bytes));
}

struct graph *import_onnx(const struct test *test, const onnx_message *model,
                          struct import_request request) {
    request.path = save_onnx(test, model, "model.onnx");
    return qrt_import_model(test->region, &request, test->error);
}

const struct array *run_onnx(const struct test *test, const onnx_message *model,
                             const struct array *inputs) {
    struct graph *graph = import_onnx(test, model, (struct import_request){0});
    assert_ok(test, graph && qrt_simplify(graph, &(struct settings){0}, test->error));
    const struct array *outputs = qrt_graph_evaluate(test->region, graph, inputs, test->error);
    assert_ok(test, outputs);
    return outputs;
}

onnx_tensor *load_onnx_tensor(const struct test *test, const char *path) {
    struct bytes file;
    enum protobuf_fault fault;
    if (!qrt_file_map(test->region, path, &file, test->error))
        return NULL;
    return qrt_protobuf_unpack(test->region, &qrt__onnx__tensor__descriptor, file, &fault);
}

bool read_onnx_tensor(const struct test *test, const onnx_tensor *tensor, struct array *array) {
    struct tensor_store store = {test->region, test->folder, qrt_name_map_create(test->region)};
    return tensor && qrt_onnx_read_tensor(&store, tensor, array, test->error);
}

bool arrays_alike(const struct array *a, const struct array *b) {
    return a->type == b->type && a->shape.rank == b->shape.rank &&
           memcmp(a->shape.dims, b->shape.dims, a->shape.rank * sizeof *a->shape.dims) == 0;
}
