/* Recurrent layers through the compiler. The importers' fixtures hold them to other runtimes. */
#include "bench/baseline/baseline.h"
#include "calib/ops/recurrent.h"
#include "tests/support/plan.h"

enum { FEATURES = 12, UNITS = 40, LONGEST = 30 };

static struct value *add_weights(struct builder *builder, qrt_shape shape) {
    return add_constant(builder, random_array(builder->test, shape, -0.2F, 0.2F));
}

/* For any batch and length. */
static struct graph *create_layer(const struct test *test, struct cell_params cell) {
    struct builder builder = start_graph(test);
    struct graph *graph = builder.graph;
    int64_t rows = cell_gate_count(cell.kind) * UNITS;
    struct shape shape = {3,
                          {qrt_dim_symbol(graph->dims, (struct symbol){"batch", 1, 40}),
                           qrt_dim_symbol(graph->dims, (struct symbol){"time", 1, LONGEST}),
                           qrt_dim(graph->dims, FEATURES)}};
    struct recurrent_layer layer = {.cell = cell, .order = cell.kind == CELL_LSTM ? "ifno" : "rzn"};
    layer.input = qrt_graph_input(graph, "x", QRT_F32, shape);
    layer.weights = add_weights(&builder, DIMS(rows, FEATURES));
    layer.recurrent_weights = add_weights(&builder, DIMS(rows, UNITS));
    layer.recurrent_bias = add_weights(&builder, DIMS(rows));
    struct recurrent_outputs outputs = qrt_build_recurrent(graph, "layer", &layer);
    assert_ok(test, outputs.sequence);
    add_output(&builder, outputs.sequence);
    return graph;
}

static struct compile_result compile(const struct test *test, const struct graph *graph,
                                     struct settings settings) {
    return compile_clone(test, graph, random_samples(test, DIMS(2, 10, FEATURES), 8), settings);
}

static double sqnr_of(const struct test *test, const struct graph *graph, struct array input,
                      const struct array *found) {
    const struct array *exact = qrt_graph_evaluate(test->region, graph, &input, test->error);
    assert_ok(test, exact && found);
    return sqnr_db(exact->data, found->data, qrt_array_elements(exact));
}

static void every_cell_runs_in_int8_at_any_size(const struct test *test) {
    for (enum cell_kind kind = 0; kind < CELL_KIND_COUNT; kind++) {
        struct graph *graph = create_layer(test, qrt_usual_cell(kind));
        struct compile_result result = compile(test, graph, (struct settings){0});
        assert_true(result.diagnosis.build->findings.int8_mac_share == 1);
        qrt_plan *plan = open_plan_bytes(test, result.plan);
        struct array many = random_array(test, DIMS(37, LONGEST, FEATURES), -1, 1), first = many;
        const struct array *all = run_plan(test, plan, many, 2);
        assert_true(sqnr_of(test, graph, many, all) > 35);

        first.shape = DIMS(1, 5, FEATURES);
        assert_memory_equal(run_plan(test, plan, first, 1)->data, all->data,
                            5 * UNITS * sizeof(float));
    }
}

/* Calibration sees ten steps, and the state goes on growing for thirty. */
static void an_unbounded_state_does_not_clip(const struct test *test) {
    struct cell_params cell = qrt_usual_cell(CELL_RNN);
    cell.candidate = (struct unary_params){UNARY_LEAKY_RELU, 1, 0};
    struct graph *graph = create_layer(test, cell);
    const struct node *node = graph->first;
    while (node->op != &qrt_op_recurrent)
        node = node->next;
    float *weights = (float *)node->inputs[RECURRENT_WEIGHTS]->data;
    for (int i = 0; i < UNITS * UNITS; i++)
        weights[i] = i % (UNITS + 1) == 0 ? 1.2F : 0;
    qrt_plan *plan = open_plan_bytes(test, compile(test, graph, (struct settings){0}).plan);
    struct array input = random_array(test, DIMS(1, LONGEST, FEATURES), -1, 1);
    assert_true(sqnr_of(test, graph, input, run_plan(test, plan, input, 1)) > 30);
}

static void it_can_be_left_in_float(const struct test *test) {
    struct graph *graph = create_layer(test, qrt_usual_cell(CELL_GRU));
    struct settings settings = {.exclude = {(const char *[]){"recurrent"}, 1}};
    assert_float_equal(compile(test, graph, settings).diagnosis.build->findings.int8_mac_share,
                       (double)FEATURES / (FEATURES + UNITS), 1e-6);
}

static void the_baseline_agrees_with_the_plain_loop(const struct test *test) {
    struct graph *graph = create_layer(test, qrt_usual_cell(CELL_LSTM));
    struct array input = random_array(test, DIMS(3, 7, FEATURES), -1, 1);
    struct baseline *baseline = qrt_baseline_create(test->region, graph, &input, test->error);
    assert_ok(test, baseline);
    assert_true(sqnr_of(test, graph, input, qrt_baseline_run(baseline, test->error)) > 100);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(every_cell_runs_in_int8_at_any_size),
        TEST(an_unbounded_state_does_not_clip),
        TEST(it_can_be_left_in_float),
        TEST(the_baseline_agrees_with_the_plain_loop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
