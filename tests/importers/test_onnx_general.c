/* ONNX's general ops in whole plans, and the table of ops in the manual. */
#include "importers/onnx/translate.h"
#include "tests/support/fixtures.h"
#include "tests/support/onnx.h"
#include "tests/support/plan.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void combinations_match_onnx_runtime(const struct test *test) {
    check_fixtures(test, FIXTURE("general"));
}

static void damage_is_refused(const struct test *test) {
    const char *models[] = {FIXTURE("general/masks.onnx"), FIXTURE("general/detections.onnx"),
                            FIXTURE("general/functions.onnx")};
    for (size_t i = 0; i < COUNT_OF(models); i++)
        assert_true(check_damage(test, models[i], models[i], 200) > 0);
}

static struct graph *import_text(const struct test *test, const char *text) {
    struct graph *graph = import_onnx(test, write_onnx(test, 18, text), (struct import_request){0});
    assert_ok(test, graph);
    return graph;
}

static qrt_plan *plan_of(const struct test *test, const struct graph *graph) {
    return open_plan_bytes(test,
                           compile_clone(test, graph, NULL, (struct settings){.fp32 = true}).plan);
}

static void an_index_out_of_range_fails_only_its_own_run(const struct test *test) {
    const char *texts[] = {"input i:7 2; y = Gather 1.,2.,3. i",
                           "input i:7 2; y = ScatterElements 1.,2.,3. i 3.,1."};
    const int64_t wrong[] = {3, -4, INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < COUNT_OF(texts) * COUNT_OF(wrong); i++) {
        const struct graph *graph = import_text(test, texts[i % 2]);
        int64_t indices[] = {-3, wrong[i / 2]};
        float output[3];
        const char *message =
            qrt_format(test->region, "index %lld is out of range for an axis of size 3",
                       (long long)indices[1]);
        assert_refused(test,
                       qrt_graph_evaluate(test->region, graph,
                                          &(struct array){QRT_I64, {1, {2}}, indices}, test->error),
                       "'y'", message);
        qrt_context *context = qrt_context_create(plan_of(test, graph), 1, test->error);
        assert_ok(test, context);
        assert_refused(test,
                       qrt_run(context, (const void *[]){indices}, (void *[]){output}, test->error),
                       "'y'", message);
        indices[1] = 2;
        assert_ok(test,
                  qrt_run(context, (const void *[]){indices}, (void *[]){output}, test->error));
        assert_true(output[0] == (i % 2 ? 3 : 1));
        qrt_context_destroy(context);
    }
}

static void a_stored_index_is_checked_against_a_dynamic_size(const struct test *test) {
    const qrt_plan *plan = plan_of(test, import_text(test, "input x batch,2; y = Gather x 2"));
    float input[] = {1, 2, 3, 4, 5, 6}, output[2];
    qrt_context *context = qrt_context_create(plan, 1, test->error);
    for (int64_t batch = 2; batch <= 3; batch++) {
        assert_ok(test,
                  context && qrt_context_bind(context, &(qrt_shape){2, {batch, 2}}, test->error));
        assert_int_equal(qrt_run(context, (const void *[]){input}, (void *[]){output}, test->error),
                         batch == 3);
    }
    assert_true(output[0] == 5 && output[1] == 6);
    qrt_context_destroy(context);
}

static void a_slice_of_one_element_is_never_the_wrong_one(const struct test *test) {
    const struct graph *graph =
        import_text(test, "input i:7 1; j = Add i 1; y = Slice 5.,6.,7. i j");
    for (int64_t start = -3; start <= 3; start++) {
        const struct array *y = qrt_graph_evaluate(
            test->region, graph, &(struct array){QRT_I64, {1, {1}}, &start}, test->error);
        if (start == -1 || start == 3) /* ONNX gives no element. */
            assert_refused(test, y, "out of range");
        else
            assert_true(y && *(const float *)y->data == (float)(5 + (start + 3) % 3));
    }
}

static void a_slice_from_a_fixed_start_may_end_anywhere(const struct test *test) {
    const qrt_plan *plan =
        plan_of(test, import_text(test, "input x 4; input end:7 1; y = Slice x 1, end"));
    const struct array inputs[] = {{QRT_F32, {1, {4}}, (float[]){5, 6, 7, 8}},
                                   {QRT_I64, {1, {1}}, &(int64_t){3}}};
    const struct array *y = run_on_inputs(test, plan, inputs);
    assert_ok(test, y);
    assert_int_equal(y->shape.dims[0], 2);
    assert_memory_equal(y->data, ((float[]){6, 7}), 2 * sizeof(float));
}

static void one_context_follows_each_count(const struct test *test) {
    const qrt_plan *plan = plan_of(
        test,
        import_text(
            test,
            "input x 4; m = Greater x 0.; p = Compress x m; n = Neg x; y = Concat p n axis=0"));
    qrt_context *context = qrt_context_create(plan, 1, test->error);
    assert_ok(test, context);
    for (int signs = 0; signs < 16; signs++) {
        float input[4], output[8], expected[8];
        size_t count = 0;
        for (int i = 0; i < 4; i++) {
            input[i] = (float)(signs >> i & 1 ? i + 1 : -i - 1);
            if (input[i] > 0)
                expected[count++] = input[i];
        }
        for (int i = 0; i < 4; i++)
            expected[count++] = -input[i];
        assert_ok(test, qrt_run(context, (const void *[]){input}, (void *[]){output}, test->error));
        assert_int_equal(qrt_context_output_shape(context, 0).dims[0], count);
        assert_memory_equal(output, expected, count * sizeof *output);
    }
    qrt_context_destroy(context);
}

static const struct array *run_text(const struct test *test, const char *text, struct array input) {
    return run_plan(test, plan_of(test, import_text(test, text)), input, 1);
}

/* As a detector finds the row and column of a peak. */
static void a_quotient_that_is_rounded_is_exact(const struct test *test) {
    static const char *const endings[] = {"y = Floor q", "i = Cast q to=7; y = Cast i to=1",
                                          "r = Flatten q; s = Add r 0.; y = Floor s",
                                          "i = GreaterOrEqual q 1.; y = Cast i to=1"};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        const char *text = qrt_format(test->region, "input x 2; q = Div x 41.; %s", endings[i]);
        const float *y =
            run_text(test, text, (struct array){QRT_F32, {1, {2}}, (float[]){40, 41}})->data;
        assert_true(y[0] == 0 && y[1] == 1);
    }
}

static void a_dynamic_size_of_one_is_stretched(const struct test *test) {
    float x[] = {1, 2, 3, 4, 5, 6};
    for (int64_t batch = 1; batch <= 3; batch += 2) {
        const struct array *y = run_text(test, "input x batch,2; y = Expand x 3,1",
                                         (struct array){QRT_F32, {2, {batch, 2}}, x});
        assert_int_equal(y->shape.dims[0], 3);
        for (int64_t i = 0; i < 6; i++)
            assert_true(((const float *)y->data)[i] == x[i % (2 * batch)]);
    }
}

static void a_size_of_one_that_the_data_decides_is_stretched(const struct test *test) {
    static const struct {
        const char *shape;
        float x[3], y[3];
        int64_t count;
    } cases[] = {
        {"s = Identity 3,", {0, 5, 0}, {5, 5, 5}, 3},
        {"s = Identity 3,", {4, 5, 6}, {4, 5, 6}, 3},
        {"l = Less x 0.; n = Compress x l; s = Shape n", {-1, 5, -1}, {5, 5}, 2},
        {"l = Less x 0.; n = Compress x l; s = Shape n", {0, 5, 0}, {0}, 0},
        {"l = Less x 0.; n = Compress x l; s = Shape n", {0, 0, -1}, {0}, 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *text = qrt_format(
            test->region, "input x 3; m = Greater x 0.; p = Compress x m; %s; y = Expand p s",
            cases[i].shape);
        const struct array *y =
            run_text(test, text, (struct array){QRT_F32, {1, {3}}, (void *)cases[i].x});
        assert_int_equal(y->shape.dims[0], cases[i].count);
        assert_memory_equal(y->data, cases[i].y, (size_t)cases[i].count * sizeof(float));
    }
}

static void a_constant_padded_to_a_fixed_size_moves_with_its_pads(const struct test *test) {
    const struct array *y = run_text(
        test, "input x batch; n = Shape x; r = Sub 64 n; p = Concat n r axis=0; y = Pad 7.,8. p",
        (struct array){QRT_F32, {1, {3}}, (float[3]){0}});
    assert_memory_equal(y->data, ((float[]){0, 0, 0, 7, 8, 0}), 6 * sizeof(float));
}

/* Two pixels times 1.75 are three, but they lie 1 / 1.75 apart and not 2 / 3. */
static void a_fixed_scale_counts_beside_a_dynamic_one(const struct test *test) {
    const struct array *y = run_text(
        test,
        "input x batch,2; u = Unsqueeze x 0,1; n = Shape x end=1; f = Cast n to=1; q = Div 2. f;"
        "s = Concat 1.,1. q 1.75, axis=0; y = Resize u _ s mode=linear "
        "coordinate_transformation_mode=asymmetric",
        (struct array){QRT_F32, {2, {1, 2}}, (float[]){0, 7}});
    assert_float_equal(((const float *)y->data)[1], 4, 1e-5);
}

static void a_computed_scale_must_give_a_whole_size(const struct test *test) {
    const onnx_message *model =
        write_onnx(test, 18,
                   "input x batch,1,1,3; n = Shape x end=1; f = Cast n to=1; q = Div f 2.;"
                   "s = Concat 1.,1.,1. q axis=0; y = Resize x _ s mode=linear");
    assert_refused(test, import_onnx(test, model, (struct import_request){0}), "'y'",
                   "fractional size", "--shape");
}

static void sizes_that_only_steer_leave_no_step(const struct test *test) {
    const struct graph *graph = import_text(
        test, "input x batch,1,4; s = Shape x; b = Slice s 0, 1,; a = Concat b 3,-1 axis=0;"
              "e = Equal a -1; t = Where e 1 a; w = Expand x t; n = ReduceProd t; m = Mod n 1;"
              "k = Add m -1; f = Concat n k axis=0; y = Reshape w f");
    assert_string_equal(qrt_shape_name(graph, &graph->outputs[0].value->shape), "batch*3x4");
    assert_int_equal(count_steps(plan_of(test, graph), STEP_COUNT), 0);
}

/* Noise in the logits was once held to the far smaller variance of the probabilities. */
static void a_reshape_after_the_softmax_keeps_the_layers_in_int8(const struct test *test) {
    const struct graph *graph =
        import_text(test, "input x 1,16,1,1; c = Conv x ~1000,16,1,1; f = Flatten c; s = Softmax f;"
                          "y = Reshape s 1,1000,1,1");
    struct array input = random_array(test, DIMS(1, 16, 1, 1), -1, 1);
    struct samples samples = qrt_samples_listed(&(struct sample){"x", &input, NO_LABEL, false}, 1);
    struct plan_bytes plan = compile_clone(test, graph, &samples, (struct settings){0}).plan;
    assert_int_equal(count_steps(open_plan_bytes(test, plan), STEP_CONV), 1);
}

/* The manual. */

static int by_limits_then_name(const void *left, const void *right) {
    const struct translator *a = left, *b = right;
    int order = strcmp(a->limits ? a->limits : "", b->limits ? b->limits : "");
    return order ? order : strcmp(a->op, b->op);
}

/* One row for each text of limits. */
static const char *op_table(struct region *region) {
#define X(group) qrt_onnx_##group##_ops,
    const struct translator *groups[] = {ONNX_OP_GROUPS(X)};
#undef X
    struct translator *rows = NULL;
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        for (const struct translator *row = groups[i]; row->op; row++)
            APPEND(region, rows, count, *row);
    qsort(rows, count, sizeof *rows, by_limits_then_name);
    const char *text = "| Ops | Limits |\n|---|---|\n| ";
    for (size_t i = 0; i < count; i++) {
        const char *limits = rows[i].limits ? rows[i].limits : "";
        bool last = i + 1 == count;
        if (!last && strcmp(limits, rows[i + 1].limits ? rows[i + 1].limits : "") == 0)
            text = qrt_format(region, "%s%s, ", text, rows[i].op);
        else
            text = qrt_format(region, "%s%s | %s |\n%s", text, rows[i].op,
                              *limits ? limits : "None.", last ? "\n" : "| ");
    }
    return text;
}

/* With QRT_UPDATE_DOCS set, it rewrites the table instead. */
static void the_manual_lists_every_op(const struct test *test) {
    const char *path = SOURCE_FOLDER "/docs/ops.md", *table = op_table(test->region);
    struct bytes file;
    assert_ok(test, qrt_file_map(test->region, path, &file, test->error));
    const char *page = qrt_format(test->region, "%.*s", (int)file.size, (const char *)file.data);
    if (strstr(page, table))
        return;
    const char *start = strstr(page, "| Ops | Limits |"),
               *end = start ? strstr(start, "\n\n") : NULL;
    FILE *out = end && getenv("QRT_UPDATE_DOCS") ? fopen(path, "w") : NULL;
    if (!out) {
        fail_msg("the table in docs/ops.md is out of date; run this test with QRT_UPDATE_DOCS=1");
        return;
    }
    assert_true(fprintf(out, "%.*s%s%s", (int)(start - page), page, table, end + 2) > 0);
    assert_int_equal(fclose(out), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(combinations_match_onnx_runtime),
        TEST(damage_is_refused),
        TEST(an_index_out_of_range_fails_only_its_own_run),
        TEST(a_stored_index_is_checked_against_a_dynamic_size),
        TEST(a_slice_of_one_element_is_never_the_wrong_one),
        TEST(a_slice_from_a_fixed_start_may_end_anywhere),
        TEST(one_context_follows_each_count),
        TEST(a_quotient_that_is_rounded_is_exact),
        TEST(a_dynamic_size_of_one_is_stretched),
        TEST(a_size_of_one_that_the_data_decides_is_stretched),
        TEST(a_constant_padded_to_a_fixed_size_moves_with_its_pads),
        TEST(a_fixed_scale_counts_beside_a_dynamic_one),
        TEST(a_computed_scale_must_give_a_whole_size),
        TEST(sizes_that_only_steer_leave_no_step),
        TEST(a_reshape_after_the_softmax_keeps_the_layers_in_int8),
        TEST(the_manual_lists_every_op),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
