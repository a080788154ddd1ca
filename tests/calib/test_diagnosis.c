/* What ends a compile: the samples held aside, the trace, the warnings and the report. */
#include "calib/quantize/range.h"
#include "tests/calib/fragile.h"
#include "tests/importers/data_files.h"
#include "tests/support/networks.h"

static struct compile_job fragile_job(const struct test *test, float offset, int64_t samples) {
    return plain_job(test, fragile_graph(test, offset),
                     random_samples(test, FRAGILE_SAMPLE, samples));
}

static const char *warnings_from(const struct test *test, struct compile_job job) {
    compile_job(test, job);
    return warnings_of(job.reporter);
}

static void a_sound_plan_is_compared_on_samples_held_aside(const struct test *test) {
    struct compile_job job = fragile_job(test, 0, 80);
    struct diagnosis diagnosis = compile_job(test, job).diagnosis;
    assert_string_equal(diagnosis.compared_on, "16 samples held aside");
    assert_true(diagnosis.samples == 80 && diagnosis.statistics->samples == 64);
    assert_above(diagnosis.trace.sqnr_db, 25);
    assert_string_equal(warnings_of(job.reporter), "");

    diagnosis = compile_job(test, fragile_job(test, 0, 5)).diagnosis;
    assert_mentions(diagnosis.compared_on, "5 samples", "too few to hold any aside");
    assert_int_equal(diagnosis.statistics->samples, 5);
}

static void shards_hold_aside_what_one_run_does(const struct test *test) {
    struct array *arrays = random_arrays(test, FRAGILE_SAMPLE, 80);
    struct compile_job job = plain_job(test, fragile_graph(test, 0), samples_of(test, arrays, 80));
    struct diagnosis whole = compile_job(test, job).diagnosis;
    const int64_t borders[] = {0, 7, 30, 80};
    struct saved_statistics saved[3];
    job.save_statistics = true;
    for (int i = 0; i < 3; i++) {
        job.samples = samples_of(test, arrays + borders[i], borders[i + 1] - borders[i]);
        saved[2 - i] = compile_job(test, job).statistics;
    }
    job.samples = NULL;
    job.saved = saved;
    job.saved_count = 3;
    struct diagnosis merged = compile_job(test, job).diagnosis;
    assert_string_equal(merged.compared_on, "16 samples held aside");
    for (int i = 0; i < 16; i++)
        assert_memory_equal(merged.statistics->unseen[i].inputs->data,
                            whole.statistics->unseen[i].inputs->data,
                            qrt_tensor_bytes(QRT_F32, &arrays->shape));
    assert_int_equal(merged.build->findings.tensor_count, 4);
    for (size_t i = 0; i < 4; i++)
        assert_memory_equal(&merged.build->findings.tensors[i].range,
                            &whole.build->findings.tensors[i].range, sizeof(struct clamp));
}

/* A layer that was read from the wrong place, or matched with the wrong value, would be near 0 dB.
 */
static void the_trace_finds_every_layer_in_the_arena(const struct test *test) {
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        struct compile_job job =
            plain_job(test, build_network(test, family), random_samples(test, NETWORK_SAMPLE, 4));
        for (int fp32 = 0; fp32 < 2; fp32++) {
            job.settings.fp32 = fp32;
            struct trace trace = compile_job(test, job).diagnosis.trace;
            assert_true(trace.layer_count > 4);
            for (size_t i = 0; i < trace.layer_count; i++)
                if (trace.layers[i].node->op != &qrt_op_convert)
                    assert_above(qrt_difference_db(&trace.layers[i].difference), fp32 ? 90 : 12);
        }
    }
}

static void a_collapsed_output_names_the_first_layer_at_fault(const struct test *test) {
    struct compile_job job = fragile_job(test, 1e4F, 8);
    assert_mentions(warnings_from(test, job), "collapsed to a constant", "at fault is 'raise'",
                    "--max-loss");
    job.settings.exclude = (struct patterns){(const char *[]){"lower"}, 1};
    job.reporter->warning_count = 0;
    assert_string_equal(warnings_from(test, job), "");
}

static void poor_fidelity_names_where_the_error_grows(const struct test *test) {
    assert_mentions(warnings_from(test, fragile_job(test, 250, 8)), "far from fp32",
                    "at layer 'raise'");
}

static void an_imprecise_output_is_named_unless_a_goal_allows_it(const struct test *test) {
    struct compile_job job = fragile_job(test, 60, 8);
    assert_mentions(warnings_from(test, job), "is imprecise", "at layer 'raise'", "--max-loss");
    job.reporter->warning_count = 0;
    job.to_score = job.samples;
    job.goal.loss = (struct loss){LOSS_DECIBELS, 10};
    assert_string_equal(warnings_from(test, job), "");
}

/* One class far ahead makes the answers safe, and is too little to lift the outputs' spread. */
static void a_classifier_that_agrees_is_not_called_imprecise(const struct test *test) {
    struct compile_job job = fragile_job(test, 60, 8);
    struct value *features = job.graph->outputs[0].value;
    struct builder builder = {test, job.graph};
    struct shape flat = {2, {DIM_ONE, qrt_dim(job.graph->dims, 6 * 6 * 8)}};
    struct value *logits = add_node(&builder, &qrt_op_reshape, &flat, INPUTS(features));
    struct array lead = qrt_array_create(test->region, QRT_F32, DIMS(1, 6 * 6 * 8));
    *(float *)lead.data = 12;
    qrt_node_set_input(job.graph, NULL, 0,
                       add_binary(&builder, BINARY_ADD, logits, add_constant(&builder, lead)));
    struct trace trace = compile_job(test, job).diagnosis.trace;
    assert_true(trace.agreement == 1);
    assert_above(20, qrt_decibels(trace.outputs->spread, trace.outputs->noise));
    assert_string_equal(warnings_of(job.reporter), "");
}

static void an_output_that_fp32_has_constant_is_no_collapse(const struct test *test) {
    struct compile_job job = fragile_job(test, 0, 8);
    for (int c = 0; c < 8; c++)
        bias_of(job.graph->first->outputs[0])[c] = -100;
    const char *warnings = warnings_from(test, job);
    assert_mentions(warnings, "constant even in fp32, from layer 'first'");
    assert_null(strstr(warnings, "collapsed"));
}

static void heavy_clipping_is_named(const struct test *test) {
    struct array *arrays = random_arrays(test, FRAGILE_SAMPLE, 900);
    ((float *)arrays[3].data)[5] = 500;
    struct compile_job job = plain_job(test, fragile_graph(test, 0), samples_of(test, arrays, 900));
    job.settings.ranges = RANGES_PERCENTILE;
    assert_mentions(warnings_from(test, job), job.graph->inputs[0]->name, "heavily clipped",
                    "..500", "--ranges minmax");
}

static void non_finite_values_are_named(const struct test *test) {
    struct builder builder = start_graph(test);
    struct value *x = add_input(&builder, FRAGILE_SAMPLE);
    struct value *root =
        add_unary(&builder, UNARY_SQRT, add_conv(&builder, x, 8, (struct square){0}));
    add_output(&builder, add_scaling(&builder, root, 2, 1));
    struct compile_job job =
        plain_job(test, builder.graph, random_samples(test, FRAGILE_SAMPLE, 4));
    assert_mentions(
        warnings_from(test, job),
        qrt_format(test->region, "NaN or infinity even in fp32, from layer '%s'", root->name));
}

struct classifier {
    float data_scale, weight_scale, logit_scale, ceiling;
};

static struct compile_job classifier_job(const struct test *test, struct classifier shape) {
    struct builder builder = start_graph(test);
    struct value *x =
        add_conv(&builder, add_input(&builder, FRAGILE_SAMPLE), 8, (struct square){0});
    for (int i = 0; i < 64; i++)
        weights_of(x)[i] *= shape.weight_scale;
    x = add_node(&builder, &qrt_op_clamp, &(struct clamp){0, shape.ceiling}, INPUTS(x));
    x = add_dense(&builder, add_global_pool(&builder, x), 10);
    add_output(&builder, add_scaling(&builder, x, shape.logit_scale, 0));
    struct array *arrays = NEW(test->region, struct array, 40);
    for (int i = 0; i < 40; i++)
        arrays[i] = random_array(test, FRAGILE_SAMPLE, 0, shape.data_scale);
    return plain_job(test, builder.graph, samples_of(test, arrays, 40));
}

static const char *range_warning(const struct test *test, struct classifier shape) {
    const char *warning = strstr(warnings_from(test, classifier_job(test, shape)), "which seems");
    return warning ? warning : "";
}

static void data_on_the_wrong_scale_is_noticed(const struct test *test) {
    assert_mentions(range_warning(test, (struct classifier){255, 1, 1, INFINITY}), "too large",
                    "logits", "--preprocess unit");
    assert_mentions(range_warning(test, (struct classifier){255, 1, 1, 6}), "too large",
                    "saturate");
    assert_mentions(range_warning(test, (struct classifier){1, 1 / 255.F, 1, 6}), "too small");
    assert_string_equal(range_warning(test, (struct classifier){1, 1, 1, 6}), "");
    assert_string_equal(range_warning(test, (struct classifier){255, 1 / 255.F, 1, 6}), "");
    assert_string_equal(range_warning(test, (struct classifier){255, 1, 0.02F, INFINITY}), "");
}

/* Its logits are moderate at either scale. In 0..1 one class wins by its bias, which large inputs
 * drown. */
static void a_classifier_that_prefers_small_inputs_is_noticed(const struct test *test) {
    struct compile_job job = classifier_job(test, (struct classifier){255, 1, 0.02F, INFINITY});
    bias_of(job.graph->last->previous->outputs[0])[0] = 20;
    assert_mentions(warnings_from(test, job), "too large", "divided by 255");
}

static void the_report_keeps_names_as_text(const struct test *test) {
    struct compile_job job = fragile_job(test, 1e4F, 8);
    for (struct node *node = job.graph->first; node; node = node->next)
        node->name = node->outputs[0]->name =
            qrt_format(test->region, "</title><script>'\"&%%s\n\xFF%s", node->name);
    job.timed = true;
    job.to_score = job.samples;
    job.goal = (struct goal){{LOSS_DECIBELS, 20}, .max_trials = 2};
    struct diagnosis diagnosis = compile_job(test, job).diagnosis;
    const char *page = qrt_report_page(&diagnosis, "folder/<script>\xC3\xA9.onnx", job.reporter);
    assert_mentions(page, "&#60;/title&#62;&#60;script&#62;&#39;&#34;&#38;%s\\x0A\\xFFraise",
                    "<h1>&#60;script&#62;\xC3\xA9.onnx", "collapsed", "Goal missed",
                    "Error by layer", "aria-label=histogram", "Time by layer");
    const char *const banned[] = {"<script", "\xFF", "http:", "https:", "nan", "-9223372"};
    for (size_t i = 0; i < COUNT_OF(banned); i++)
        assert_null(strstr(page, banned[i]));
    assert_mentions(qrt_report_page(&diagnosis, "models/saved/", job.reporter), "<h1>saved</h1>");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_sound_plan_is_compared_on_samples_held_aside),
        TEST(shards_hold_aside_what_one_run_does),
        TEST(the_trace_finds_every_layer_in_the_arena),
        TEST(a_collapsed_output_names_the_first_layer_at_fault),
        TEST(poor_fidelity_names_where_the_error_grows),
        TEST(an_imprecise_output_is_named_unless_a_goal_allows_it),
        TEST(a_classifier_that_agrees_is_not_called_imprecise),
        TEST(an_output_that_fp32_has_constant_is_no_collapse),
        TEST(heavy_clipping_is_named),
        TEST(non_finite_values_are_named),
        TEST(data_on_the_wrong_scale_is_noticed),
        TEST(a_classifier_that_prefers_small_inputs_is_noticed),
        TEST(the_report_keeps_names_as_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
