/* Real models, from the folder that QRT_CORPUS names. */
#include "calib/quantize/given.h"
#include "calib/simplify/simplify.h"
#include "importers/model.h"
#include "tests/support/plan.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>

static void check_model(const struct test *test, const char *path) {
    struct graph *graph =
        qrt_import_model(test->region, &(struct import_request){.path = path}, test->error);
    assert_ok(test, graph && qrt_simplify(graph, &(struct settings){0}, test->error));
    int transposes = 0;
    for (const struct node *node = graph->first; node; node = node->next)
        transposes += node->op == &qrt_op_transpose;
    assert_int_equal(transposes, strstr(path, "1x3x224x224") != NULL);

    struct given_census census = qrt_count_given(graph);
    const qrt_plan *plan = open_plan_bytes(
        test, compile_clone(test, graph, NULL, (struct settings){.fp32 = !census.quantized}).plan);
    if (graph->inputs[0]->type != QRT_F32)
        assert_int_equal(
            count_steps(plan, STEP_FLOAT_CONV) + count_steps(plan, STEP_FLOAT_DEPTHWISE), 0);
}

static void every_model_compiles_with_no_data(const struct test *test) {
    glob_t found;
    const char *corpus = getenv("QRT_CORPUS");
    assert_int_equal(glob(qrt_format(test->region, "%s/*/*.tflite", corpus), 0, NULL, &found), 0);
    (void)glob(qrt_format(test->region, "%s/*/*/*.tflite", corpus), GLOB_APPEND, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        check_model(test, found.gl_pathv[i]);
    globfree(&found);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(every_model_compiles_with_no_data)};
    const char *corpus = getenv("QRT_CORPUS");
    return corpus && *corpus ? cmocka_run_group_tests(tests, NULL, NULL) : EXIT_SKIPPED;
}
