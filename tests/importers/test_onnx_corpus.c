/* Real models, from the folder that QRT_CORPUS names. */
#include "calib/simplify/simplify.h"
#include "tests/support/onnx.h"
#include "tests/support/plan.h"

#include <stdlib.h>

static const char *in_corpus(const struct test *test, const char *folder, const char *file) {
    return qrt_format(test->region, "%s/%s/%s", getenv("QRT_CORPUS"), folder, file);
}

static struct graph *load(const struct test *test, struct import_request request) {
    struct graph *graph = qrt_import_model(test->region, &request, test->error);
    assert_ok(test, graph && qrt_simplify(graph, &(struct settings){0}, test->error));
    return graph;
}

static void zoo_models_give_their_reference_outputs(const struct test *test) {
    const char *folders[] = {"onnx-zoo/mnist_8", "onnx-zoo/super_resolution_10"};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        const char *files[] = {"test_data_set_0/input_0.pb", "test_data_set_0/output_0.pb"};
        struct array arrays[2];
        for (int j = 0; j < 2; j++) {
            onnx_tensor *tensor = load_onnx_tensor(test, in_corpus(test, folders[i], files[j]));
            assert_ok(test, read_onnx_tensor(test, tensor, &arrays[j]));
        }
        struct graph *graph =
            load(test, (struct import_request){.path = in_corpus(test, folders[i], "model.onnx")});
        struct plan_bytes plan =
            compile_clone(test, graph, NULL, (struct settings){.fp32 = true}).plan;
        const struct array *results[] = {
            qrt_graph_evaluate(test->region, graph, arrays, test->error),
            run_plan(test, open_plan_bytes(test, plan), arrays[0], 1)};
        for (size_t j = 0; j < COUNT_OF(results); j++) {
            assert_ok(test, results[j]);
            assert_true(arrays_alike(&arrays[1], results[j]));
            assert_true(sqnr_db(arrays[1].data, results[j]->data, qrt_array_elements(&arrays[1])) >
                        90);
        }
    }
}

static void only_the_input_is_transposed(const struct test *test) {
    static const struct {
        const char *folder, *file;
        bool dynamic;
    } models[] = {
        {"winml", "SqueezeNet_fp16.onnx", false},
        {"samplenet", "samplenet.onnx", false},
        {"yunet", "yunet_n_320_320.onnx", false},
        {"yunet", "yunet_n_dynamic.onnx", true},
        {"ultraface", "version-RFB-320.onnx", false},
        {"ultraface", "version-slim-320_simplified.onnx", false},
    };
    struct symbol bounds[] = {{"height", 32, 1024}, {"width", 32, 1024}};
    for (size_t i = 0; i < COUNT_OF(models); i++) {
        const struct graph *graph = load(
            test, (struct import_request){.path = in_corpus(test, models[i].folder, models[i].file),
                                          .bounds = bounds,
                                          .bound_count = models[i].dynamic ? 2 : 0});
        for (const struct node *node = graph->first; node; node = node->next)
            assert_int_equal(node->op == &qrt_op_transpose, node == graph->first);
    }
}

/* The 8 kHz branch fits only the shorter frame. At the longer one it is left out. */
static void silero_keeps_the_branches_that_fit(const struct test *test) {
    for (int64_t samples = 288; samples <= 576; samples += 288) {
        struct shape_request shapes[] = {{"input", 2, {{.size = 1}, {.size = samples}}},
                                         {"state", 3, {{.size = 2}, {.size = 1}, {.size = 128}}}};
        const struct graph *graph = load(
            test, (struct import_request){.path = in_corpus(test, "silero-vad", "silero_vad.onnx"),
                                          .shapes = shapes,
                                          .shape_count = 2});
        const qrt_plan *plan = open_plan_bytes(
            test, compile_clone(test, graph, NULL, (struct settings){.fp32 = true}).plan);
        assert_int_equal(count_steps(plan, STEP_RECURRENT), samples == 288 ? 2 : 1);
        assert_int_equal(count_steps(plan, STEP_FAIL), samples == 288 ? 0 : 1);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(zoo_models_give_their_reference_outputs),
        TEST(silero_keeps_the_branches_that_fit),
        TEST(only_the_input_is_transposed),
    };
    const char *corpus = getenv("QRT_CORPUS");
    return corpus && *corpus ? cmocka_run_group_tests(tests, NULL, NULL) : EXIT_SKIPPED;
}
