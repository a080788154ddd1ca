/* Real Keras models, from the folder that QRT_CORPUS names. */
#include "calib/simplify/simplify.h"
#include "importers/model.h"
#include "tests/support/graph.h"

#include <stdlib.h>

static void norms_and_pads_fold_and_nothing_is_transposed(const struct test *test) {
    static const char *const files[] = {"mlperf-tiny/image_classification/pretrainedResnet.h5",
                                        "mlperf-tiny/visual_wake_words/vww_96.h5",
                                        "tinymaix/mbnet128_0.25.h5"};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        const char *path = qrt_format(test->region, "%s/%s", getenv("QRT_CORPUS"), files[i]);
        struct graph *graph =
            qrt_import_model(test->region, &(struct import_request){.path = path}, test->error);
        assert_ok(test, graph && qrt_simplify(graph, &(struct settings){0}, test->error));
        for (const struct node *node = graph->first; node; node = node->next)
            assert_true(node->op != &qrt_op_transpose && node->op != &qrt_op_affine &&
                        node->op != &qrt_op_pad);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(norms_and_pads_fold_and_nothing_is_transposed)};
    const char *corpus = getenv("QRT_CORPUS");
    return corpus && *corpus ? cmocka_run_group_tests(tests, NULL, NULL) : EXIT_SKIPPED;
}
