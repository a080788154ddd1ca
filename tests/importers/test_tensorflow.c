/* SavedModels and frozen graphs, from tests/fixtures/make_tensorflow.py. */
#include "calib/ops/control.h"
#include "calib/quantize/given.h"
#include "calib/simplify/simplify.h"
#include "tests/support/fixtures.h"

#include <unistd.h>

#define MODEL(name) FIXTURE("tensorflow/" name)

static void results_are_those_of_tensorflow(const struct test *test) {
    check_fixtures(test, FIXTURE("tensorflow"));
}

static struct graph *import(const struct test *test, struct import_request request) {
    struct graph *graph = qrt_import_model(test->region, &request, test->error);
    return graph && qrt_simplify(graph, &(struct settings){0}, test->error) ? graph : NULL;
}

static int count_nodes(const struct test *test, struct import_request request,
                       const struct op *op) {
    const struct graph *graph = import(test, request);
    assert_ok(test, graph);
    int count = 0;
    for (const struct node *node = graph->first; node; node = node->next)
        count += node->op == op;
    return count;
}

static void loops_of_cells_become_recurrent_ops(const struct test *test) {
    static const struct {
        const char *path;
        int count;
    } models[] = {
        {MODEL("layer_lstm.pb"), 1},     {MODEL("layer_both_ways.pb"), 2},
        {MODEL("layer_rnn.pb"), 1},      {MODEL("layer_old_gru.pb"), 1},
        {MODEL("layer_old_lstm.pb"), 1}, {MODEL("layer_cells.pb"), 2},
    };
    struct shape_request shape = {NULL, 3, {{.size = 2}, {.size = 4}, {.size = 2}}};
    for (size_t i = 0; i < COUNT_OF(models); i++) {
        struct import_request request = {models[i].path, .shapes = &shape, .shape_count = 1};
        assert_int_equal(count_nodes(test, request, &qrt_op_recurrent), models[i].count);
        assert_int_equal(count_nodes(test, request, &qrt_op_loop), 0);
    }
    struct import_request plain = {MODEL("layer_old_lstm.pb"), .shapes = &shape, .shape_count = 1};
    assert_int_equal(count_nodes(test, plain, &qrt_op_transpose), 0);
}

static void dilated_convolutions_are_whole_again(const struct test *test) {
    struct import_request request = {.path = MODEL("dilated.pb")};
    assert_int_equal(count_nodes(test, request, &qrt_op_conv), 3);
    assert_int_equal(count_nodes(test, request, &qrt_op_transpose), 0);
}

static void spelled_out_layers_are_found(const struct test *test) {
    struct import_request request = {.path = MODEL("block.pb")};
    assert_int_equal(count_nodes(test, request, &qrt_op_attention), 1);
    assert_int_equal(count_nodes(test, request, &qrt_op_norm), 1);
    assert_int_equal(count_nodes(test, request, &qrt_op_unary), 1);
    assert_int_equal(count_nodes(test, request, &qrt_op_binary), 2); /* The residual and PReLU. */
}

static void fake_quantization_gives_the_grids(const struct test *test) {
    const struct graph *graph =
        import(test, (struct import_request){.path = MODEL("fake_quantized.pb")});
    assert_ok(test, graph);
    assert_int_equal(qrt_count_given(graph).layers, 1);
    assert_int_equal(qrt_count_given(graph).open_layers, 0);
}

static void what_is_changed_is_warned_of(const struct test *test) {
    static const struct {
        const char *path, *signature, *warnings[2];
    } cases[] = {
        {MODEL("keras"), NULL, {"random_flip", "random_rotation"}},
        {MODEL("old_control.pb"), NULL, {"'is_training' is taken to be false", "'dropout'"}},
        {MODEL("module/saved_model.pb"), "add", {"feed it output 'total/next'"}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct reporter reporter = {.region = test->region};
        assert_ok(test, import(test, (struct import_request){cases[i].path,
                                                             .signature = cases[i].signature,
                                                             .reporter = &reporter}));
        assert_int_equal(reporter.warning_count, cases[i].warnings[1] ? 2 : 1);
        for (size_t j = 0; j < reporter.warning_count; j++)
            assert_mentions(reporter.warnings[j], cases[i].warnings[j]);
    }
}

static void bad_requests_name_the_choices(const struct test *test) {
    assert_refused(test,
                   import(test, (struct import_request){.path = MODEL("keras"), .signature = "x"}),
                   "'serve', 'serving_default'");
    assert_refused(
        test, import(test, (struct import_request){.path = MODEL("moves.pb"), .signature = "x"}),
        "leave out --signature");
    struct import_request cut = {MODEL("keras"), .outputs = (const char *[]){"convol"},
                                 .output_count = 1};
    assert_refused(test, import(test, cut), "--outputs names 'convol'", "/convolution'");
    cut.outputs[0] = "convolution:0";
    assert_int_equal(count_nodes(test, cut, &qrt_op_dense), 0);
    assert_refused(test, import(test, (struct import_request){.path = MODEL("unsupported.pb")}),
                   "RFFT", "ComplexAbs", "Lgamma", "--inputs");
}

static void variables_must_be_whole(const struct test *test) {
    const char *parts[] = {"variables.data-00000-of-00001", "variables.index"};
    struct import_request request = {.path = qrt_format(test->region, "%s/session", test->folder)};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        const char *file = qrt_format(test->region, MODEL("session/variables/%s"), parts[i]);
        assert_true(check_damage(test, MODEL("session"), file, 50) > 75);
        assert_int_equal(
            unlink(qrt_format(test->region, "%s/variables/%s", request.path, parts[i])), 0);
        assert_refused(test, import(test, request), parts[i], "whole folder");
    }
}

static void damage_is_refused_or_harmless(const struct test *test) {
    assert_true(check_damage(test, MODEL("keras"), MODEL("keras/saved_model.pb"), 100) > 100);
    const char *graphs[] = {MODEL("control.pb"),     MODEL("old_control.pb"),
                            MODEL("layer_cells.pb"), MODEL("detection.pb"),
                            MODEL("moves.pb"),       MODEL("convolutions.pb")};
    for (size_t i = 0; i < COUNT_OF(graphs); i++)
        assert_true(check_damage(test, graphs[i], graphs[i], 100) > 100);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(results_are_those_of_tensorflow),      TEST(loops_of_cells_become_recurrent_ops),
        TEST(dilated_convolutions_are_whole_again), TEST(spelled_out_layers_are_found),
        TEST(fake_quantization_gives_the_grids),    TEST(what_is_changed_is_warned_of),
        TEST(bad_requests_name_the_choices),        TEST(variables_must_be_whole),
        TEST(damage_is_refused_or_harmless),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
