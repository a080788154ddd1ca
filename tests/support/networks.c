#include "tests/support/networks.h"

const char *const family_names[FAMILY_COUNT] = {"resnet",    "mobilenet",    "densenet",
                                                "inception", "efficientnet", "decoder"};

static struct value *conv_relu(struct builder *net, struct value *x, int64_t outputs, int size) {
    return add_relu(net, add_conv(net, x, outputs, (struct square){.size = size}));
}

static struct value *pointwise(struct builder *net, struct value *x, int64_t outputs) {
    return add_conv(net, x, outputs, (struct square){.size = 1});
}

static struct value *join(struct builder *net, struct value *const *parts, int count) {
    return add_node(net, &qrt_op_concat, &(struct axis_attributes){3}, parts, count);
}

static struct value *classify(struct builder *net, struct value *x) {
    struct shape flat = {2, {x->shape.dims[0], x->shape.dims[3]}};
    return add_dense(net, add_node(net, &qrt_op_reshape, &flat, INPUTS(add_global_pool(net, x))),
                     10);
}

static struct value *resnet(struct builder *net, struct value *x) {
    x = add_pool(net, &qrt_op_max_pool, conv_relu(net, x, 32, 7),
                 (struct square){.size = 3, .stride = 2});
    struct value *basic = add_conv(net, conv_relu(net, x, 32, 3), 32, (struct square){.size = 3});
    x = add_relu(net, add_binary(net, BINARY_ADD, basic, x));
    struct value *neck =
        add_conv(net, conv_relu(net, x, 64, 1), 32, (struct square){.size = 3, .stride = 2});
    struct value *branch = pointwise(net, add_relu(net, neck), 64);
    struct value *shortcut = add_conv(net, x, 64, (struct square){.stride = 2});
    return classify(net, add_relu(net, add_binary(net, BINARY_ADD, branch, shortcut)));
}

static struct value *relu6(struct builder *net, struct value *x) {
    return add_node(net, &qrt_op_clamp, &(struct clamp){0, 6}, INPUTS(x));
}

static struct value *inverted_block(struct builder *net, struct value *x, int stride) {
    struct square window = {.size = 3, .stride = stride, .groups = 72};
    x = relu6(net, add_conv(net, relu6(net, pointwise(net, x, 72)), 72, window));
    return pointwise(net, x, 24);
}

static struct value *mobilenet(struct builder *net, struct value *x) {
    x = inverted_block(net, conv_relu(net, x, 16, 3), 2);
    return classify(net, add_binary(net, BINARY_ADD, x, inverted_block(net, x, 1)));
}

static struct value *densenet(struct builder *net, struct value *x) {
    struct value *features[4] = {add_conv(net, x, 32, (struct square){.size = 3, .stride = 2})};
    x = features[0];
    for (int layer = 1; layer < 4; layer++) {
        struct value *neck = conv_relu(net, add_relu(net, add_affine(net, x)), 32, 1);
        features[layer] = add_conv(net, neck, 16, (struct square){.size = 3});
        x = join(net, features, layer + 1);
    }
    x = pointwise(net, add_relu(net, add_affine(net, x)), 40);
    return classify(
        net, add_pool(net, &qrt_op_average_pool, x, (struct square){2, 2, .unpadded = true}));
}

/* A 1x7 window along `axis`. */
static struct value *line_conv(struct builder *net, struct value *x, int axis) {
    struct conv_attributes conv = {.window = {{1, 1}, {1, 1}, {1, 1}}, .groups = 1};
    conv.window.size[axis] = 7;
    conv.padding.before[axis] = conv.padding.after[axis] = qrt_dim(net->graph->dims, 3);
    qrt_shape shape = DIMS(16, conv.window.size[0], conv.window.size[1], 16);
    struct value *weights = add_constant(net, random_array(net->test, shape, -0.2F, 0.2F));
    struct value *bias = add_constant(net, random_array(net->test, DIMS(16), 0, 0.1F));
    return add_relu(net, add_node(net, &qrt_op_conv, &conv, INPUTS(x, weights, bias)));
}

static struct value *inception(struct builder *net, struct value *x) {
    x = add_relu(net, add_conv(net, x, 32, (struct square){3, 2, .unpadded = true}));
    struct value *direct = conv_relu(net, x, 24, 1);
    struct value *wide = conv_relu(net, conv_relu(net, x, 16, 1), 16, 5);
    struct value *crossed = line_conv(net, line_conv(net, conv_relu(net, x, 16, 1), 1), 0);
    struct value *pooled =
        conv_relu(net, add_pool(net, &qrt_op_average_pool, x, (struct square){.size = 3}), 8, 1);
    return classify(net, conv_relu(net, join(net, INPUTS(direct, wide, crossed, pooled)), 16, 3));
}

static struct value *swish(struct builder *net, struct value *x) {
    return add_unary(net, UNARY_SWISH, x);
}

static struct value *efficientnet(struct builder *net, struct value *x) {
    x = swish(net, add_conv(net, x, 16, (struct square){.size = 3, .stride = 2}));
    struct value *wide = swish(net, pointwise(net, x, 96));
    wide = swish(net, add_conv(net, wide, 96, (struct square){.size = 5, .groups = 96}));
    struct value *squeezed = swish(net, pointwise(net, add_global_pool(net, wide), 4));
    struct value *gate = add_unary(net, UNARY_SIGMOID, pointwise(net, squeezed, 96));
    struct value *narrow = pointwise(net, add_binary(net, BINARY_MULTIPLY, wide, gate), 16);
    struct value *logits = classify(net, add_binary(net, BINARY_ADD, narrow, x));
    return add_node(net, &qrt_op_softmax, &(struct axis_attributes){1}, INPUTS(logits));
}

static struct value *resize(struct builder *net, struct value *x, enum resize_function function,
                            int size) {
    dim_id side = qrt_dim(net->graph->dims, size);
    struct resize_attributes attributes = {{.function = function}, {side, side}};
    return add_node(net, &qrt_op_resize, &attributes, INPUTS(x));
}

/* Even windows, both resizes, a skip connection, groups, and an image as output. */
static struct value *decoder(struct builder *net, struct value *x) {
    struct value *skip =
        add_relu(net, add_conv(net, x, 16, (struct square){.size = 4, .stride = 2}));
    x = add_relu(net,
                 add_conv(net, skip, 32, (struct square){.size = 4, .stride = 2, .groups = 2}));
    x = join(net, INPUTS(resize(net, x, RESIZE_NEAREST, 12), skip));
    x = resize(net, add_unary(net, UNARY_LEAKY_RELU, pointwise(net, x, 16)), RESIZE_LINEAR, 19);
    x = add_conv(net, x, 2, (struct square){.size = 3, .dilation = 2});
    return add_node(net, &qrt_op_transpose, &(struct permutation){{0, 3, 1, 2}}, INPUTS(x));
}

struct graph *build_network(const struct test *test, enum family family) {
    static struct value *(*const bodies[FAMILY_COUNT])(struct builder *, struct value *) = {
        resnet, mobilenet, densenet, inception, efficientnet, decoder};
    struct builder net = start_graph(test);
    struct shape shape = qrt_constant_shape(net.graph, &NETWORK_SAMPLE);
    shape.dims[0] = qrt_dim_symbol(net.graph->dims, (struct symbol){"batch", 1, 4});
    struct value *input = qrt_graph_input(net.graph, "image", QRT_F32, shape);
    struct value *image =
        add_node(&net, &qrt_op_transpose, &(struct permutation){{0, 2, 3, 1}}, INPUTS(input));
    add_output(&net, bodies[family](&net, image));
    return net.graph;
}
