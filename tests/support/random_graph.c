#include "tests/support/random_graph.h"

#include "tests/support/control.h"

enum { MAX_LAYERS = 9, MAX_CHANNELS = 96, MAX_SIDE = 14, MAX_DEPTH = 2 };

struct growth {
    struct builder net;
    struct random *random;
    struct value *images[MAX_LAYERS + 1]; /* All so far, channels-last. */
    int count;
    struct value *input;
    int depth; /* Of the branches and loops around. */
};

static int draw(const struct growth *growth, int low, int high) {
    return (int)random_between(growth->random, low, high);
}

static int size_of(const struct growth *growth, const struct value *x, int axis) {
    return (int)qrt_value_dim(growth->net.graph, x, axis);
}

static dim_id constant(const struct growth *growth, int64_t value) {
    return qrt_dim(growth->net.graph->dims, value);
}

static struct value *to_first(struct growth *growth, struct value *x) {
    return add_node(&growth->net, &qrt_op_transpose, &(struct permutation){{0, 3, 1, 2}},
                    INPUTS(x));
}

static struct value *to_last(struct growth *growth, struct value *x) {
    return add_node(&growth->net, &qrt_op_transpose, &(struct permutation){{0, 2, 3, 1}},
                    INPUTS(x));
}

/* Any image so far with x's height and width. */
static struct value *sibling(struct growth *growth, struct value *x) {
    struct value *other = growth->images[draw(growth, 0, growth->count - 1)];
    bool alike =
        other->shape.dims[1] == x->shape.dims[1] && other->shape.dims[2] == x->shape.dims[2];
    return alike ? other : x;
}

static struct value *conv(struct growth *growth, struct value *x) {
    int channels = size_of(growth, x, 3);
    struct square window = {draw(growth, 1, 4), draw(growth, 2, 4) / 2, draw(growth, 2, 4) / 2, 1,
                            false};
    int outputs = draw(growth, 1, 10) * 4;
    if (random_one_in(growth->random, 3)) {
        window.groups = channels;
        outputs = channels * (channels < 16 ? draw(growth, 1, 2) : 1);
    } else if (channels % 2 == 0) {
        window.groups = draw(growth, 1, 2);
    }
    x = add_conv(&growth->net, x, outputs, window);
    return random_one_in(growth->random, 2) ? add_relu(&growth->net, add_affine(&growth->net, x))
                                            : x;
}

static struct value *dense(struct growth *growth, struct value *x) {
    return add_dense(&growth->net, x, draw(growth, 3, 40));
}

static struct value *pool(struct growth *growth, struct value *x) {
    const struct op *op =
        random_one_in(growth->random, 2) ? &qrt_op_max_pool : &qrt_op_average_pool;
    struct square window = {.size = draw(growth, 2, 3)};
    window.stride = draw(growth, 1, 2);
    return add_pool(&growth->net, op, x, window);
}

static struct value *pad_then_conv(struct growth *growth, struct value *x) {
    struct pad_attributes pad = {.value = random_one_in(growth->random, 4) ? 0.25F : 0};
    for (int axis = 1; axis < (random_one_in(growth->random, 4) ? 4 : 3); axis++) {
        pad.before[axis] = constant(growth, draw(growth, 0, 1));
        pad.after[axis] = constant(growth, draw(growth, 0, 2));
    }
    return conv(growth, add_node(&growth->net, &qrt_op_pad, &pad, INPUTS(x)));
}

static struct value *activate(struct growth *growth, struct value *x) {
    static const enum unary_function functions[] = {UNARY_LEAKY_RELU, UNARY_TANH, UNARY_HARD_SWISH,
                                                    UNARY_GELU};
    struct builder *net = &growth->net;
    switch (draw(growth, 0, 3)) {
    case 0:
        return add_binary(net, BINARY_MULTIPLY, x, add_unary(net, UNARY_SIGMOID, x));
    case 1:
        x = add_node(net, &qrt_op_clamp, &(struct clamp){-1, 1.5F}, INPUTS(x));
        return add_unary(net, UNARY_SWISH, x);
    case 2:
        return add_relu(net, add_affine(net, x));
    default:
        return add_unary(net, functions[draw(growth, 0, 3)], x);
    }
}

static struct value *with_constant(struct growth *growth, struct value *x) {
    static const enum binary_function functions[] = {BINARY_ADD, BINARY_SUBTRACT, BINARY_MULTIPLY,
                                                     BINARY_DIVIDE, BINARY_PRELU};
    qrt_shape shape = DIMS(1, 1, 1, 1);
    int axis = draw(growth, 1, 3);
    shape.dims[axis] = random_one_in(growth->random, 4) ? 1 : size_of(growth, x, axis);
    struct value *operand =
        add_constant(&growth->net, random_array(growth->net.test, shape, 0.5F, 1));
    return add_binary(&growth->net, functions[draw(growth, 0, 4)], x, operand);
}

static struct value *residual(struct growth *growth, struct value *x) {
    struct value *other = sibling(growth, x);
    struct value *branch = add_conv(&growth->net, x, size_of(growth, other, 3),
                                    (struct square){.size = draw(growth, 1, 3)});
    if (random_one_in(growth->random, 2))
        return add_relu(&growth->net, add_binary(&growth->net, BINARY_ADD, branch, other));
    enum binary_function function = random_one_in(growth->random, 2) ? BINARY_ADD : BINARY_SUBTRACT;
    struct value *first = to_first(growth, other);
    return to_last(growth, add_binary(&growth->net, function, first, to_first(growth, branch)));
}

static struct value *excite(struct growth *growth, struct value *x) {
    struct builder *net = &growth->net;
    struct value *gate = add_dense(net, add_global_pool(net, x), size_of(growth, x, 3));
    return add_binary(net, BINARY_MULTIPLY, x, add_unary(net, UNARY_SIGMOID, gate));
}

static struct value *concat(struct growth *growth, struct value *x) {
    struct builder *net = &growth->net;
    if (random_one_in(growth->random, 4))
        return add_node(net, &qrt_op_concat, &(struct axis_attributes){draw(growth, 1, 2)},
                        INPUTS(x, add_relu(net, x)));
    struct axis_attributes channels = {3};
    struct value *other = sibling(growth, x);
    struct value *two = add_node(net, &qrt_op_concat, &channels, INPUTS(x, other));
    struct value *third = add_conv(net, two, 8, (struct square){.size = 3});
    return add_node(net, &qrt_op_concat, &channels, INPUTS(x, other, third));
}

static struct value *slice(struct growth *growth, struct value *x) {
    struct slice_attributes part = {.size = {x->shape.dims[0]}, .step = {1}};
    x = to_first(growth, x);
    for (int axis = 1; axis < 4; axis++) {
        int start = draw(growth, 0, size_of(growth, x, axis) / 3);
        part.step[axis] = draw(growth, 2, 4) / 2;
        part.start[axis] = constant(growth, start);
        part.size[axis] =
            constant(growth, divide_up(size_of(growth, x, axis) - start, part.step[axis]));
    }
    return to_last(growth, add_node(&growth->net, &qrt_op_slice, &part, INPUTS(x)));
}

static struct value *shuffle(struct growth *growth, struct value *x) {
    int channels = size_of(growth, x, 3);
    int groups = channels % 2 ? 1 : 2;
    x = to_first(growth, x);
    const struct shape whole = x->shape;
    struct shape split = {5,
                          {whole.dims[0], constant(growth, groups),
                           constant(growth, channels / groups), whole.dims[2], whole.dims[3]}};
    x = add_node(&growth->net, &qrt_op_reshape, &split, INPUTS(x));
    x = add_node(&growth->net, &qrt_op_transpose, &(struct permutation){{0, 2, 1, 3, 4}},
                 INPUTS(x));
    return to_last(growth, add_node(&growth->net, &qrt_op_reshape, &whole, INPUTS(x)));
}

static struct value *resize(struct growth *growth, struct value *x) {
    struct resize_attributes attributes = {.mode.function = (uint32_t)draw(growth, 0, 1)};
    for (int axis = 0; axis < 2; axis++)
        attributes.size[axis] = constant(growth, draw(growth, 3, MAX_SIDE));
    return add_node(&growth->net, &qrt_op_resize, &attributes, INPUTS(x));
}

static struct value *reduce(struct growth *growth, struct value *x) {
    struct reduce_attributes attributes = {.function = (enum reduce_function)draw(growth, 0, 3)};
    attributes.axes[draw(growth, 1, 3)] = true;
    return add_node(&growth->net, &qrt_op_reduce, &attributes, INPUTS(x));
}

static struct value *any_layer(struct growth *growth, struct value *x);

/* A body is a few layers that end in the shape that they began with. Its images stay inside it. */
struct body {
    struct growth *growth;
    struct value *input;
};

static struct value *add_body(struct growth *growth, struct value *input) {
    growth->depth++;
    struct value *x = input;
    for (int count = draw(growth, 0, 2); count > 0; count--)
        x = any_layer(growth, x);
    growth->depth--;
    if (x->shape.dims[1] != input->shape.dims[1] || x->shape.dims[2] != input->shape.dims[2])
        x = add_node(
            &growth->net, &qrt_op_resize,
            &(struct resize_attributes){.size = {input->shape.dims[1], input->shape.dims[2]}},
            INPUTS(x));
    int channels = size_of(growth, input, 3);
    return size_of(growth, x, 3) == channels ? x : add_dense(&growth->net, x, channels);
}

static bool add_side(void *user, bool side, struct value **results) {
    (void)side;
    const struct body *body = user;
    results[0] = add_body(body->growth, body->input);
    return true;
}

/* The condition comes straight from the input, so that rounding cannot change it. Some are never
 * true. */
static struct value *branch(struct growth *growth, struct value *x) {
    float threshold = random_one_in(growth->random, 4) ? 2 : 0;
    struct branches branches = {add_first_above(&growth->net, growth->input, threshold), 1,
                                add_side, &(struct body){growth, x}, NULL};
    assert_ok(growth->net.test, qrt_build_if(growth->net.graph, "if", &branches, &x));
    return x;
}

static bool add_trip(void *user, struct trip *trip) {
    trip->carried[0] = add_body(user, trip->carried[0]);
    return true;
}

static struct value *repeat(struct growth *growth, struct value *x) {
    struct loop loop = {.trips = add_integer(&growth->net, draw(growth, 0, 3)),
                        .initial = &x,
                        .carried_count = 1,
                        .build = add_trip,
                        .user = growth};
    struct value *result = NULL;
    assert_ok(growth->net.test, qrt_build_loop(growth->net.graph, "loop", &loop, &result));
    return result;
}

static struct value *any_layer(struct growth *growth, struct value *x) {
    static struct value *(*const layers[])(struct growth *, struct value *) = {
        conv,     conv,     conv,          dense,    pool,     pad_then_conv,
        activate, activate, with_constant, residual, residual, excite,
        concat,   concat,   slice,         shuffle,  resize,   reduce};
    if (size_of(growth, x, 3) > MAX_CHANNELS)
        return dense(growth, x);
    if (growth->depth < MAX_DEPTH && random_one_in(growth->random, 8))
        return random_one_in(growth->random, 3) ? repeat(growth, x) : branch(growth, x);
    return layers[draw(growth, 0, (int)COUNT_OF(layers) - 1)](growth, x);
}

static struct value *finish(struct growth *growth, struct value *x) {
    int elements = size_of(growth, x, 1) * size_of(growth, x, 2) * size_of(growth, x, 3);
    struct shape flat = {2, {x->shape.dims[0], constant(growth, elements)}};
    switch (draw(growth, 0, 3)) {
    case 0:
        return add_dense(
            &growth->net,
            add_node(&growth->net, &qrt_op_reshape, &flat, INPUTS(to_first(growth, x))), 24);
    case 1:
        return add_node(&growth->net, &qrt_op_softmax,
                        &(struct axis_attributes){draw(growth, 1, 3)}, INPUTS(x));
    case 2:
        return to_first(growth, x);
    default:
        return x;
    }
}

struct graph *random_graph(const struct test *test, qrt_shape *sample) {
    struct growth growth = {.net = start_graph(test), .random = test->random};
    struct graph *graph = growth.net.graph;
    *sample = DIMS(1, 0, 0, 0);
    for (int axis = 1; axis < 4; axis++)
        sample->dims[axis] = draw(&growth, axis == 1 ? 1 : 6, MAX_SIDE);
    struct shape shape = qrt_constant_shape(graph, sample);
    shape.dims[0] = qrt_dim_symbol(graph->dims, (struct symbol){"batch", 1, 2});

    growth.input = qrt_graph_input(graph, "input", QRT_F32, shape);
    struct value *x = to_last(&growth, growth.input);
    growth.images[growth.count++] = x;
    for (int layer_count = draw(&growth, 2, MAX_LAYERS); growth.count <= layer_count;) {
        x = growth.images[growth.count] = any_layer(&growth, x);
        growth.count++;
    }
    add_output(&growth.net, finish(&growth, x));
    if (random_one_in(test->random, 3))
        add_output(&growth.net, growth.images[draw(&growth, 0, growth.count - 1)]);
    return graph;
}
