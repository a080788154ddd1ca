/* ONNX's own operator tests, from Debian's libonnx-testdata: each is refused, or passes both in the
 * plain loops and in an fp32 plan. */
#include "calib/simplify/simplify.h"
#include "importers/common/protobuf.h"
#include "runtime/tensor.h"
#include "tests/support/onnx.h"
#include "tests/support/plan.h"

#include <glob.h>
#include <string.h>
#include <unistd.h>

#define CASES "/usr/share/libonnx-testdata/data/node"

enum { LEAST_PASSES = 678 };
enum verdict { PASSED, REFUSED, WRONG, VERDICT_COUNT };

static bool uses_bf16(const char *folder) {
    return strstr(folder, "BFLOAT16") != NULL;
}

static onnx_tensor *load(const struct test *test, const char *folder, const char *kind, size_t i) {
    onnx_tensor *tensor = load_onnx_tensor(
        test, qrt_format(test->region, "%s/test_data_set_0/%s_%zu.pb", folder, kind, i));
    if (tensor && tensor->type == ONNX_U16 && uses_bf16(folder))
        tensor->type = ONNX_BF16; /* The files were written through NumPy, which lacks the type. */
    return tensor;
}

/* With every input after the first stored in the model. */
static struct graph *import_case(const struct test *test, const char *folder) {
    struct bytes file;
    enum protobuf_fault fault;
    assert_ok(test, qrt_file_map(test->region, qrt_format(test->region, "%s/model.onnx", folder),
                                 &file, test->error));
    onnx_message *model =
        qrt_protobuf_unpack(test->region, &qrt__onnx__model__descriptor, file, &fault);
    assert_non_null(model);
    onnx_graph *graph = model->graph;
    onnx_tensor **stored =
        NEW(test->region, onnx_tensor *, graph->n_initializers + graph->n_inputs);
    for (size_t i = 0; i < graph->n_initializers; i++)
        stored[i] = graph->initializers[i];
    graph->initializers = stored;
    for (size_t i = 1; i < graph->n_inputs; i++) {
        onnx_tensor *tensor =
            graph->inputs[i]->type->tensor ? load(test, folder, "input", i) : NULL;
        if (tensor) {
            tensor->name = graph->inputs[i]->name;
            stored[graph->n_initializers++] = tensor;
        }
    }
    return import_onnx(test, model, (struct import_request){0});
}

static bool matches(const struct array *expected, const struct array *found, float tolerance) {
    int64_t count = qrt_array_elements(expected);
    if (!arrays_alike(expected, found))
        return false;
    if (expected->type != QRT_F32)
        return memcmp(expected->data, found->data, (size_t)(count * qrt_type_bytes(found->type))) ==
               0;
    const float *a = expected->data, *b = found->data;
    for (int64_t i = 0; i < count; i++)
        if (a[i] != b[i] && !(isnan(a[i]) && isnan(b[i])) &&
            !(fabsf(a[i] - b[i]) <= 1e-5F + tolerance * fabsf(a[i])))
            return false;
    return true;
}

static enum verdict run_case(const struct test *test, const char *folder) {
    struct graph *graph = import_case(test, folder);
    if (!graph)
        return REFUSED;
    struct array input = {0};
    if (graph->input_count > 0)
        assert_ok(test, read_onnx_tensor(test, load(test, folder, "input", 0), &input));
    assert_ok(test, qrt_simplify(graph, &(struct settings){0}, test->error));
    const struct array *outputs = qrt_graph_evaluate(test->region, graph, &input, test->error);
    if (!outputs && qrt_array_elements(&input) == 0)
        return REFUSED; /* A declared size of 0 counts as open, and open sizes start at 1. */
    assert_ok(test, outputs);
    struct plan_bytes plan = compile_clone(test, graph, NULL, (struct settings){.fp32 = true}).plan;
    const struct array *planned = run_plan(test, open_plan_bytes(test, plan), input, 1);
    float tolerance = uses_bf16(folder) ? 0x1p-7F : 1e-3F;
    for (int i = 0; i < graph->output_count; i++) {
        struct array expected;
        assert_ok(test, read_onnx_tensor(test, load(test, folder, "output", (size_t)i), &expected));
        if (!matches(&expected, &outputs[i], tolerance) ||
            !matches(&expected, &planned[i], tolerance))
            return WRONG;
    }
    return PASSED;
}

static void no_case_is_wrong(const struct test *test) {
    glob_t folders;
    assert_int_equal(glob(CASES "/test_*", 0, NULL, &folders), 0);
    int counts[VERDICT_COUNT] = {0};
    struct test inner = *test;
    inner.region = qrt_region_child(test->region);
    for (size_t i = 0; i < folders.gl_pathc; i++) {
        enum verdict verdict = run_case(&inner, folders.gl_pathv[i]);
        if (verdict == WRONG)
            print_error("wrong: %s\n", folders.gl_pathv[i]);
        counts[verdict]++;
        qrt_region_clear(inner.region);
    }
    globfree(&folders);
    print_message("%d passed, %d refused\n", counts[PASSED], counts[REFUSED]);
    assert_int_equal(counts[WRONG], 0);
    assert_true(counts[PASSED] >= LEAST_PASSES);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(no_case_is_wrong)};
    return access(CASES, R_OK) == 0 ? cmocka_run_group_tests(tests, NULL, NULL) : EXIT_SKIPPED;
}
