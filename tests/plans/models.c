#include "tests/plans/models.h"

#include "calib/ops/arithmetic.h"
#include "calib/ops/indexing.h"
#include "calib/ops/recurrent.h"
#include "calib/ops/transformer.h"
#include "tests/support/control.h"
#include "tests/support/networks.h"

/* More tokens than one block of attention's rows, and sizes that fill no whole vector. */
enum { TOKENS = 72, FEATURES = 24, WIDTH = 36, HEADS = 2, UNITS = 20 };

static struct value *checked(struct builder *net, struct value *value) {
    assert_ok(net->test, value);
    return value;
}

static struct value *reshaped(struct builder *net, struct value *x, qrt_shape shape) {
    return checked(
        net, qrt_build_reshape(net->graph, "reshape", x, qrt_constant_shape(net->graph, &shape)));
}

/* The first `size` along an axis. */
static struct value *first(struct builder *net, struct value *x, int axis, int64_t size) {
    struct slice_attributes slice = qrt_whole_slice(&x->shape);
    slice.size[axis] = qrt_dim(net->graph->dims, size);
    return add_node(net, &qrt_op_slice, &slice, INPUTS(x));
}

static struct value *add_noise(struct builder *net, qrt_shape shape, float size) {
    return add_constant(net, random_array(net->test, shape, -size, size));
}

static struct value *with_number(struct builder *net, enum compute_function function,
                                 struct value *x, double number) {
    return checked(net, qrt_build_with_number(net->graph, "number", function, x, number));
}

static struct value *add_top(struct builder *net, struct value *x, int axis, int64_t count) {
    struct top_attributes top = {.count = qrt_dim(net->graph->dims, count)};
    return checked(net, qrt_build_top(net->graph, "top", x, axis, top));
}

static struct value *add_tokens(struct builder *net) {
    struct shape shape = qrt_constant_shape(net->graph, &NETWORK_SAMPLE);
    return reshaped(net, qrt_graph_input(net->graph, "input", QRT_F32, shape),
                    DIMS(1, TOKENS, FEATURES));
}

/* Transformer */

static struct value *add_norm(struct builder *net, struct value *x, bool centered) {
    struct norm_layer layer = {x, add_noise(net, DIMS(WIDTH), 2), add_noise(net, DIMS(WIDTH), 0.2F),
                               centered, 1e-5F};
    return checked(net,
                   qrt_build_norm(net->graph, "norm", &layer, (bool[QRT_MAX_RANK]){[2] = true}));
}

static struct value *add_attention(struct builder *net, struct value *x, struct value *mask,
                                   struct attention_attributes attention) {
    int64_t shared = WIDTH / HEADS * attention.groups;
    struct value *normed = add_norm(net, x, !attention.causal);
    struct value *query = add_dense(net, normed, WIDTH);
    struct value *key = add_dense(net, normed, shared);
    struct value *value = add_dense(net, normed, shared);
    struct value *y = add_node(net, &qrt_op_attention, &attention, INPUTS(query, key, value, mask));
    return add_binary(net, BINARY_ADD, x, add_dense(net, y, WIDTH));
}

/* Hides about a quarter of the keys from every row. */
static struct value *add_padding_mask(struct builder *net, struct value *tokens) {
    struct value *keys = reshaped(net, first(net, tokens, 2, 1), DIMS(1, 1, 1, TOKENS));
    struct value *hidden = with_number(net, COMPUTE_GREATER, keys, 0.5);
    struct value *never = qrt_build_scalar(net->graph, "never", -INFINITY);
    struct value *zero = qrt_build_scalar(net->graph, "zero", 0);
    return checked(
        net, qrt_build_compute(net->graph, "mask", COMPUTE_SELECT, INPUTS(hidden, never, zero)));
}

/* One token is so much larger than the others that each needs a range of its own. */
static struct value *add_feed_forward(struct builder *net, struct value *x) {
    struct array sizes = random_array(net->test, DIMS(1, TOKENS, 1), 1, 1);
    *(float *)sizes.data = 60;
    x = add_binary(net, BINARY_MULTIPLY, x, add_constant(net, sizes));
    x = add_unary(net, UNARY_GELU, add_dense(net, x, 50));
    return add_unary(net, UNARY_TANH, add_dense(net, x, FEATURES));
}

struct graph *build_transformer(const struct test *test) {
    struct builder net = start_graph(test);
    struct graph *graph = net.graph;
    struct value *tokens = add_tokens(&net);
    struct value *ids = reshaped(&net, add_top(&net, tokens, 2, 1), DIMS(1, TOKENS));
    struct value *table = add_noise(&net, DIMS(120, WIDTH), 1);
    struct value *x = checked(&net, qrt_build_gather(graph, "embedding", table, ids, 0));
    x = add_binary(&net, BINARY_ADD, x, add_dense(&net, tokens, WIDTH));
    x = add_attention(&net, x, add_padding_mask(&net, tokens),
                      (struct attention_attributes){HEADS, HEADS, 0.25F, false, DIM_ZERO});
    struct value *rows = reshaped(&net, first(&net, tokens, 2, 1), DIMS(1, 1, TOKENS, 1));
    struct value *keys = add_noise(&net, DIMS(1, 1, 1, TOKENS), 2);
    x = add_attention(&net, x, add_binary(&net, BINARY_MULTIPLY, rows, keys),
                      (struct attention_attributes){HEADS, 1, 0.25F, true, DIM_ZERO});
    struct value *mixer = first(&net, add_dense(&net, x, WIDTH), 1, WIDTH);
    x = checked(&net, qrt_build_matmul(graph, "mix", add_dense(&net, x, WIDTH), mixer));
    add_output(&net, add_feed_forward(&net, add_norm(&net, x, true)));
    return graph;
}

/* Recurrent */

static struct value *add_layer(struct builder *net, struct recurrent_layer layer) {
    int64_t rows = cell_gate_count(layer.cell.kind) * UNITS;
    layer.order = layer.cell.kind == CELL_LSTM ? "ifon" : "zrn";
    layer.weights = add_noise(net, DIMS(rows, UNITS), 0.6F);
    layer.recurrent_weights = add_noise(net, DIMS(rows, UNITS), 0.3F);
    layer.recurrent_bias = add_noise(net, DIMS(rows), 0.2F);
    return checked(net, qrt_build_recurrent(net->graph, "layer", &layer).sequence);
}

struct graph *build_recurrent(const struct test *test) {
    enum { BATCH = 3, TIME = TOKENS / BATCH };
    struct builder net = start_graph(test);
    struct value *tokens = reshaped(&net, add_tokens(&net), DIMS(BATCH, TIME, FEATURES));
    struct value *column = reshaped(&net, first(&net, tokens, 2, 1), DIMS(BATCH, TIME));
    struct value *mask = with_number(&net, COMPUTE_LESS, column, 0.6);
    struct array lengths = qrt_array_create(test->region, QRT_I32, DIMS(BATCH));
    for (int i = 0; i < BATCH; i++)
        ((int32_t *)lengths.data)[i] = TIME - 5 * i;
    const struct recurrent_layer layers[] = {
        {qrt_usual_cell(CELL_LSTM), .peepholes = add_noise(&net, DIMS(3 * UNITS), 0.3F),
         .mask = add_constant(&net, lengths)},
        {qrt_usual_cell(CELL_GRU), WALK_BACKWARD | WALK_REPEATS, .mask = mask},
        {.cell = qrt_usual_cell(CELL_GRU_RESET_BEFORE)},
        {qrt_usual_cell(CELL_RNN), .walk = WALK_BACKWARD | WALK_WRITES_IN_TURN},
    };
    struct value *x = first(&net, tokens, 2, UNITS);
    for (size_t i = 0; i < COUNT_OF(layers); i++) {
        struct recurrent_layer layer = layers[i];
        layer.input = x;
        x = add_layer(&net, layer);
    }
    add_output(&net, x);
    return net.graph;
}

/* General */

struct body {
    struct builder *net;
    struct value *rows, *row;
};

static bool build_side(void *user, bool side, struct value **results) {
    struct body *body = user;
    results[0] = add_unary(body->net, side ? UNARY_TANH : UNARY_SIGMOID,
                           add_dense(body->net, body->row, FEATURES));
    return true;
}

static bool build_trip(void *user, struct trip *trip) {
    struct body *body = user;
    struct builder *net = body->net;
    struct value *row = qrt_build_gather(net->graph, "row", body->rows, trip->index, 1);
    body->row = add_binary(net, BINARY_ADD, checked(net, row), trip->carried[0]);
    struct branches branches = {add_first_above(net, row, 0), 1, build_side, body, NULL};
    bool built = qrt_build_if(net->graph, "branch", &branches, trip->carried);
    trip->scans[0] = trip->carried[0];
    return built;
}

static struct value *add_loop(struct builder *net, struct value *tokens) {
    struct value *initial = add_noise(net, DIMS(1, FEATURES), 1), *results[2];
    struct loop loop = {.trips = add_integer(net, 8),
                        .initial = &initial,
                        .carried_count = 1,
                        .scan_count = 1,
                        .build = build_trip,
                        .user = &(struct body){net, tokens, NULL}};
    assert_ok(net->test, qrt_build_loop(net->graph, "loop", &loop, results));
    return results[1];
}

/* A weighted sum of the positive numbers, whose count only the run knows. */
static struct value *add_positive_sum(struct builder *net, struct value *row) {
    struct graph *graph = net->graph;
    struct value *found = qrt_build_find(graph, "find", with_number(net, COMPUTE_GREATER, row, 0));
    struct value *picked = qrt_build_gather(graph, "positive", row, checked(net, found), 0);
    struct value *ranks = checked(net, qrt_build_count(graph, "ranks", found->shape.dims[0]));
    ranks = checked(net, qrt_build_cast(graph, "real", ranks, QRT_F32));
    picked = add_binary(net, BINARY_MULTIPLY, checked(net, picked), ranks);
    struct reduction sum = {REDUCTION_SUM, {true}, true};
    return qrt_build_reduce(graph, "sum", picked, sum);
}

static struct value *add_suppression(struct builder *net, struct value *tokens) {
    struct suppression suppression = {
        first(net, tokens, 2, 4),
        reshaped(net, first(net, tokens, 1, 2 * TOKENS / FEATURES), DIMS(1, 2, TOKENS)),
        qrt_build_scalar(net->graph, "overlap", 0.1F), qrt_build_scalar(net->graph, "floor", 0),
        qrt_dim(net->graph->dims, 20)};
    return qrt_build_suppress(net->graph, "suppress", suppression);
}

struct graph *build_general(const struct test *test) {
    struct builder net = start_graph(test);
    struct graph *graph = net.graph;
    struct value *tokens = add_tokens(&net);
    struct value *row = reshaped(&net, first(&net, tokens, 1, 1), DIMS(FEATURES));
    struct value *wide = with_number(&net, COMPUTE_MULTIPLY, row, 20);
    struct value *positive = with_number(&net, COMPUTE_ADD, wide, 21);
    struct value *best = add_top(&net, row, 0, 5), *parts[32];
    int count = 0;
    for (enum compute_function f = COMPUTE_RECIPROCAL; f < COMPUTE_ELU; f++) {
        bool narrow = f == COMPUTE_ASIN || f == COMPUTE_ACOS || f == COMPUTE_ATANH;
        struct value *x = narrow ? row : f == COMPUTE_LOG || f == COMPUTE_ACOSH ? positive : wide;
        parts[count++] = qrt_build_compute(graph, "function", f, INPUTS(x));
    }
    parts[count++] = qrt_build_elu(graph, "elu", row, 0.5F);
    parts[count++] = qrt_build_compute(graph, "power", COMPUTE_POWER, INPUTS(positive, row));
    parts[count++] = qrt_build_compute(graph, "modulo", COMPUTE_MODULO, INPUTS(wide, row));
    parts[count++] = with_number(&net, COMPUTE_FLOOR_DIVIDE, best, -3);
    parts[count++] =
        qrt_build_scan(graph, "scan", row, 0, (struct scan_params){COMPUTE_ADD, SCAN_INCLUSIVE, 1});
    struct scatter scatter = {row, best, first(&net, wide, 0, 5), COMPUTE_ADD};
    parts[count++] = qrt_build_scatter_elements(graph, "scatter", scatter, 0);
    parts[count++] = add_suppression(&net, tokens);
    parts[count++] = add_loop(&net, tokens);
    parts[count++] = add_positive_sum(&net, row);

    struct shape flat = {1, {qrt_dim(graph->dims, -1)}};
    for (int i = 0; i < count; i++) {
        struct value *part = qrt_build_cast(graph, "real", checked(&net, parts[i]), QRT_F32);
        parts[i] = checked(&net, qrt_build_open_reshape(graph, "flat", part, flat, false));
    }
    add_output(&net, checked(&net, qrt_build_concat(graph, "all", 0, parts, count)));
    return graph;
}

/* Distance */

struct graph *build_distance(const struct test *test) {
    struct builder net = start_graph(test);
    struct value *rows = reshaped(&net, add_tokens(&net), DIMS(FEATURES, TOKENS));
    struct value *x = add_binary(&net, BINARY_SUBTRACT, rows, add_unary(&net, UNARY_TANH, rows));
    add_output(&net, add_node(&net, &qrt_op_reduce,
                              &(struct reduce_attributes){REDUCE_MEAN, {[1] = true}},
                              INPUTS(add_binary(&net, BINARY_MULTIPLY, x, x))));
    return net.graph;
}
