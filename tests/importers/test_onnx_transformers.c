/* Transformer blocks as exporters write them: their results, and the steps that they become. */
#include "runtime/plan.h"
#include "tests/calib/calibration.h"
#include "tests/support/fixtures.h"
#include "tests/support/onnx.h"

#include <string.h>

enum { WIDTH = 8, TOKENS = 12, KEPT = 5, SAMPLES = 8 };

static void results_match_their_frameworks(const struct test *test) {
    check_fixtures(test, FIXTURE("transformers"));
}

/* Sentences of `tokens`, in which the mask keeps the first KEPT. */
static struct array *draw_sentences(const struct test *test, int64_t batch, int64_t tokens) {
    struct array *inputs = NEW(test->region, struct array, 2);
    inputs[0] = random_array(test, DIMS(batch, tokens, WIDTH), -1, 1);
    inputs[1] = qrt_array_create(test->region, QRT_F32, DIMS(batch, tokens));
    for (int64_t i = 0; i < batch * tokens; i++)
        ((float *)inputs[1].data)[i] = i % tokens < KEPT;
    return inputs;
}

static struct compile_result compile_block(const struct test *test, const char *name,
                                           struct settings settings) {
    struct import_request request = {
        .path = qrt_format(test->region, FIXTURE("transformers/block_%s.onnx"), name),
        .bounds = &(struct symbol){"tokens", 1, 16},
        .bound_count = 1};
    const struct graph *graph = qrt_import_model(test->region, &request, test->error);
    assert_ok(test, graph);
    struct sample *list = NEW(test->region, struct sample, SAMPLES);
    for (int i = 0; i < SAMPLES; i++)
        list[i] = (struct sample){"sentence", draw_sentences(test, 1, TOKENS - i), NO_LABEL, false};
    struct samples *samples = NEW(test->region, struct samples, 1);
    *samples = qrt_samples_listed(list, SAMPLES);
    return compile_clone(test, graph, samples, settings);
}

/* The steps of `code` whose first input is u8. */
static int count_int8_steps(const qrt_plan *plan, enum step_code code) {
    int count = 0;
    for (const struct plan_step *step = plan->steps; step < plan->steps + plan->step_count; step++)
        count += step->code == code && plan->views[step->operands[0]].shape.type == QRT_U8;
    return count;
}

static void every_form_becomes_the_same_steps(const struct test *test) {
    static const char *const names[] = {"eager",  "filled",      "sdpa",   "folded",
                                        "einsum", "first_token", "dynamo", "dynamo_23"};
    static const enum step_code strays[] = {STEP_MATMUL, STEP_SOFTMAX, STEP_REDUCE, STEP_UNARY};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const qrt_plan *plan =
            open_plan_bytes(test, compile_block(test, names[i], (struct settings){0}).plan);
        bool fused = count_int8_steps(plan, STEP_ATTENTION) == 1 &&
                     count_steps(plan, STEP_NORM) == 2 && count_int8_steps(plan, STEP_COPY) == 0;
        for (size_t j = 0; j < COUNT_OF(strays); j++)
            fused &= count_steps(plan, strays[j]) == 0;
        if (!fused)
            fail_msg("block_%s is not one int8 attention and two norms", names[i]);
    }
}

static void attention_counts_among_the_multiply_adds(const struct test *test) {
    struct settings excluded = {.exclude = {(const char *[]){"attention"}, 1}};
    struct compile_result all = compile_block(test, "eager", (struct settings){0});
    struct compile_result some = compile_block(test, "eager", excluded);
    assert_true(all.diagnosis.build->findings.int8_mac_share == 1);
    assert_true(some.diagnosis.build->findings.int8_mac_share < 1);
}

/* The first `tokens` of the first sentence. */
static const float *encode(const struct test *test, const qrt_plan *plan,
                           const struct array *inputs, int64_t batch, int64_t tokens) {
    qrt_context *context = qrt_context_create(plan, (size_t)batch, test->error);
    void *output = NEW(test->region, float, batch *tokens *WIDTH);
    const qrt_shape shapes[] = {DIMS(batch, tokens, WIDTH), DIMS(batch, tokens)};
    const void *sources[] = {inputs[0].data, inputs[1].data};
    bool done = context && qrt_context_bind(context, shapes, test->error) &&
                qrt_run(context, sources, &output, test->error);
    qrt_context_destroy(context);
    assert_ok(test, done);
    return output;
}

/* The masks are -FLT_MAX, -1e9, -infinity and -1e4. In a range, any would flatten the scores. */
static void a_mask_stays_out_of_every_range(const struct test *test) {
    static const char *const names[] = {"eager", "filled", "sdpa", "einsum"};
    for (size_t i = 0; i < 2 * COUNT_OF(names); i++) {
        struct settings settings = {.disabled[PASS_FIND_ATTENTION] = i % 2};
        const char *name = names[i / 2];
        const qrt_plan *plan = open_plan_bytes(test, compile_block(test, name, settings).plan);
        const qrt_plan *exact =
            open_plan_bytes(test, compile_block(test, name, (struct settings){.fp32 = true}).plan);
        const struct array *inputs = draw_sentences(test, 1, TOKENS);
        double sqnr = sqnr_db(encode(test, exact, inputs, 1, TOKENS),
                              encode(test, plan, inputs, 1, TOKENS), TOKENS * WIDTH);
        if (!(sqnr > 25))
            fail_msg("block_%s has %.1f dB, %s", name, sqnr, i % 2 ? "unfused" : "fused");
    }
}

static void neither_padding_nor_batch_mates_change_a_sentence(const struct test *test) {
    for (int fp32 = 0; fp32 < 2; fp32++) {
        const qrt_plan *plan = open_plan_bytes(
            test, compile_block(test, "eager", (struct settings){.fp32 = fp32}).plan);
        const struct array *inputs = draw_sentences(test, 3, TOKENS);
        assert_memory_equal(encode(test, plan, inputs, 1, KEPT),
                            encode(test, plan, inputs, 3, TOKENS), KEPT * WIDTH * sizeof(float));
    }
}

static void projections_add_their_residuals(const struct test *test) {
    int steps[2];
    const float *outputs[2];
    const struct array *inputs = draw_sentences(test, 1, TOKENS);
    struct compile_result result = compile_block(test, "sdpa", (struct settings){0});
    const qrt_plan *fused = open_plan_bytes(test, result.plan);
    result = compile_block(test, "sdpa", (struct settings){.disabled[PASS_FUSE_RESIDUALS] = true});
    const qrt_plan *plans[] = {fused, open_plan_bytes(test, result.plan)};
    for (int i = 0; i < 2; i++) {
        steps[i] = count_steps(plans[i], STEP_BINARY);
        outputs[i] = encode(test, plans[i], inputs, 1, TOKENS);
    }
    assert_int_equal(steps[0], 0);
    assert_int_equal(steps[1], 2);
    assert_true(sqnr_db(outputs[0], outputs[1], TOKENS * WIDTH) > 25);
}

static void a_classifier_computes_one_token_of_its_last_block(const struct test *test) {
    int64_t rows[2] = {0};
    for (int off = 0; off < 2; off++) {
        struct settings settings = {.disabled[PASS_PICK_TOKENS] = off};
        const struct graph *graph =
            compile_block(test, "first_token", settings).diagnosis.build->graph;
        for (const struct node *node = graph->first; node; node = node->next)
            rows[off] += node->op == &qrt_op_dense && node->outputs[0]->shape.dims[1] == DIM_ONE;
    }
    assert_int_equal(rows[0], 4); /* All but the keys' and the values'. */
    assert_int_equal(rows[1], 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(results_match_their_frameworks),
        TEST(every_form_becomes_the_same_steps),
        TEST(attention_counts_among_the_multiply_adds),
        TEST(a_mask_stays_out_of_every_range),
        TEST(neither_padding_nor_batch_mates_change_a_sentence),
        TEST(projections_add_their_residuals),
        TEST(a_classifier_computes_one_token_of_its_last_block),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
