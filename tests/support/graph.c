#include "tests/support/graph.h"

struct array random_array(const struct test *test, qrt_shape shape, float low, float high) {
    struct array array = qrt_array_create(test->region, QRT_F32, shape);
    for (int64_t i = 0, count = qrt_array_elements(&array); i < count; i++)
        ((float *)array.data)[i] = random_float(test->random, low, high);
    return array;
}

struct builder start_graph(const struct test *test) {
    return (struct builder){test, qrt_graph_create(test->region, test->error)};
}

struct value *add_input(struct builder *builder, qrt_shape shape) {
    return qrt_graph_input(builder->graph, "input", QRT_F32,
                           qrt_constant_shape(builder->graph, &shape));
}

struct value *add_constant(struct builder *builder, struct array array) {
    return qrt_graph_constant(builder->graph, "constant", array);
}

void add_output(struct builder *builder, struct value *value) {
    struct graph *graph = builder->graph;
    qrt_graph_output(graph, qrt_format(graph->region, "output%d", graph->output_count), value);
}

struct value *add_node(struct builder *builder, const struct op *op, const void *attributes,
                       struct value *const *inputs, int input_count) {
    struct value *output =
        qrt_graph_add(builder->graph, op, op->name, attributes, inputs, input_count);
    assert_ok(builder->test, output);
    return output;
}

static struct pool_attributes square_window(struct builder *builder, struct square square) {
    uint32_t size = (uint32_t)max_i64(square.size, 1);
    uint32_t stride = (uint32_t)max_i64(square.stride, 1);
    uint32_t dilation = (uint32_t)max_i64(square.dilation, 1);
    int64_t total = square.unpadded ? 0 : (size - 1) * dilation;
    dim_id before = qrt_dim(builder->graph->dims, total / 2);
    dim_id after = qrt_dim(builder->graph->dims, total - total / 2);
    return (struct pool_attributes){
        .window = {{size, size}, {stride, stride}, {dilation, dilation}},
        .padding = {{before, before}, {after, after}}};
}

/* The weights keep the signal's power. */
static struct value *add_weighted(struct builder *builder, const struct op *op,
                                  const void *attributes, struct value *x, qrt_shape shape) {
    int64_t depth = (int64_t)qrt_tensor_bytes(QRT_U8, &shape) / shape.dims[0];
    float limit = sqrtf(4.5F / (float)depth);
    struct value *weights =
        add_constant(builder, random_array(builder->test, shape, -limit, limit));
    struct value *bias =
        add_constant(builder, random_array(builder->test, DIMS(shape.dims[0]), -0.1F, 0.2F));
    return add_node(builder, op, attributes, INPUTS(x, weights, bias));
}

struct value *add_conv(struct builder *builder, struct value *image, int64_t outputs,
                       struct square square) {
    struct pool_attributes geometry = square_window(builder, square);
    struct conv_attributes conv = {geometry.window, geometry.padding, max_i64(square.groups, 1)};
    int64_t channels = qrt_value_dim(builder->graph, image, -1) / conv.groups;
    return add_weighted(builder, &qrt_op_conv, &conv, image,
                        DIMS(outputs, conv.window.size[0], conv.window.size[1], channels));
}

struct value *add_pool(struct builder *builder, const struct op *op, struct value *image,
                       struct square square) {
    struct pool_attributes pool = square_window(builder, square);
    return add_node(builder, op, &pool, INPUTS(image));
}

struct value *add_dense(struct builder *builder, struct value *x, int64_t outputs) {
    return add_weighted(builder, &qrt_op_dense, NULL, x,
                        DIMS(outputs, qrt_value_dim(builder->graph, x, -1)));
}

struct value *add_relu(struct builder *builder, struct value *x) {
    return add_node(builder, &qrt_op_clamp, &(struct clamp){0, INFINITY}, INPUTS(x));
}

struct value *add_unary(struct builder *builder, enum unary_function function, struct value *x) {
    return add_node(builder, &qrt_op_unary, &(struct unary_params){function, 1.0F / 6, 0.5F},
                    INPUTS(x));
}

struct value *add_binary(struct builder *builder, enum binary_function function, struct value *a,
                         struct value *b) {
    return add_node(builder, &qrt_op_binary, &(struct binary_attributes){function}, INPUTS(a, b));
}

struct value *add_affine(struct builder *builder, struct value *x) {
    int64_t channels = qrt_value_dim(builder->graph, x, -1);
    float *scales = random_array(builder->test, DIMS(channels), 0.5F, 1.5F).data;
    for (int64_t c = 0; c < channels; c++)
        scales[c] *= random_one_in(builder->test->random, 5) ? -1 : 1;
    struct affine_attributes affine = {
        x->shape.rank - 1, channels, scales,
        random_array(builder->test, DIMS(channels), -0.2F, 0.3F).data};
    return add_node(builder, &qrt_op_affine, &affine, INPUTS(x));
}

struct value *add_global_pool(struct builder *builder, struct value *image) {
    struct reduce_attributes mean = {REDUCE_MEAN, {false, true, true}};
    return add_node(builder, &qrt_op_reduce, &mean, INPUTS(image));
}
