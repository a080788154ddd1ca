#include "tests/support/fixtures.h"
#include "tests/support/plan.h"

static void ops_match_litert(const struct test *test) {
    check_fixtures(test, FIXTURE("tflite"));
}

static void damage_never_crashes(const struct test *test) {
    enum { TRIALS = 120 };
    const char *names[] = {"network_uint8", "transposed_int8", "stored_weights", "control",
                           "variables",     "detection",       "lstms",          "moves"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *path = qrt_format(test->region, FIXTURE("tflite/%s.tflite"), names[i]);
        assert_in_range(check_damage(test, path, path, TRIALS), TRIALS, 2 * TRIALS - 1);
    }
}

static struct graph *load(const struct test *test, const char *path) {
    struct graph *graph =
        qrt_import_model(test->region, &(struct import_request){.path = path}, test->error);
    assert_ok(test, graph);
    return graph;
}

static void quantized_models_need_no_data(const struct test *test) {
    const char *paths[] = {FIXTURE("tflite/network_int8.tflite"),
                           FIXTURE("tflite/network_uint8.tflite")};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct compile_result result =
            compile_clone(test, load(test, paths[i]), NULL, (struct settings){0});
        const qrt_plan *plan = open_plan_bytes(test, result.plan);
        assert_true(result.diagnosis.build->findings.int8_mac_share == 1);
        assert_int_equal(qrt_plan_input(plan, 0)->type, i ? QRT_U8 : QRT_S8);
        assert_int_equal(qrt_plan_output(plan, 1)->type, i ? QRT_U8 : QRT_S8);
        assert_int_equal(count_steps(plan, STEP_DEPTHWISE), 1);
    }
}

static void dynamic_range_dense_layers_run_in_int8(const struct test *test) {
    const struct graph *graph = load(test, FIXTURE("tflite/dynamic_range.tflite"));
    const qrt_plan *plan =
        open_plan_bytes(test, compile_clone(test, graph, NULL, (struct settings){0}).plan);
    assert_int_equal(count_steps(plan, STEP_QUANTIZE_ROWS), 1);
    assert_int_equal(count_steps(plan, STEP_CONV), 1);
    assert_int_equal(count_steps(plan, STEP_FLOAT_CONV), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(ops_match_litert),
        TEST(damage_never_crashes),
        TEST(quantized_models_need_no_data),
        TEST(dynamic_range_dense_layers_run_in_int8),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
