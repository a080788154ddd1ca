/* Metrics, goals and the search. */
#include "calib/ops/indexing.h"
#include "tests/calib/fragile.h"
#include "tests/importers/data_files.h"

#include <unistd.h>

/* Metrics. */

static double measure(const struct test *test, struct metric metric, struct answers answers,
                      int64_t label) {
    struct metric_subject subject = {NEW(test->region, qrt_port, 3), answers.output_count, true,
                                     true};
    const char *names[] = {"first", "second", "third"};
    for (size_t i = 0; i < answers.output_count; i++)
        subject.outputs[i] = (qrt_port){names[i], QRT_F32, answers.expected[i].shape,
                                        .max = answers.expected[i].shape};
    answers.region = test->region;
    answers.sample = &(struct sample){.label = label};
    struct ratio ratio = {0};
    assert_ok(test, qrt_metric_settle(&metric, &subject, test->error) &&
                        qrt_metric_add(&metric, &answers, &ratio, test->error));
    return ratio_value(ratio);
}

static void top_k_cosine_and_agreement(const struct test *test) {
    struct answers answers = {.found = &FLOATS(DIMS(1, 4), 0, 4, 3, 0),
                              .expected = &FLOATS(DIMS(1, 4), 0, 3, 4, 0),
                              .output_count = 1};
    assert_true(measure(test, (struct metric){0}, answers, 1) == 1);
    assert_true(measure(test, (struct metric){0}, answers, 2) == 0);
    assert_true(measure(test, (struct metric){METRIC_TOP, .top = 2}, answers, 2) == 1);
    assert_true(measure(test, (struct metric){METRIC_TOP, .top = 2}, answers, 0) == 0);
    assert_float_equal(measure(test, (struct metric){.kind = METRIC_COSINE}, answers, 0), 0.96,
                       1e-6);
    struct ratio rows = {0};
    qrt_add_agreement(&FLOATS(DIMS(2, 2), 1, 2, 4, 3), &FLOATS(DIMS(2, 2), 0, 1, 0, 1), &rows);
    assert_true(rows.part == 1 && rows.whole == 2);
}

static void boxes_match_by_overlap_and_class(const struct test *test) {
    /* fp32 finds two: the second box is suppressed by the first, and the last scores too low. */
    const struct array expected[] = {
        FLOATS(DIMS(1, 4, 4), 0, 0, 10, 10, 0, 0, 10, 9, 20, 20, 30, 30, 50, 50, 60, 60),
        FLOATS(DIMS(1, 4, 2), 0.9F, 0, 0.8F, 0, 0, 0.7F, 0.1F, 0)};
    /* The first overlaps by 0.6, the third has the other class, and the last is new. */
    const struct array found[] = {
        FLOATS(DIMS(1, 4, 4), 0, 0, 10, 6, 0, 0, 10, 6, 20, 20, 30, 30, 50, 50, 60, 60),
        FLOATS(DIMS(1, 4, 2), 0.9F, 0, 0.8F, 0, 0.7F, 0, 0.3F, 0)};
    struct metric metric = {.boxes = {.output = "first", .scores_output = "second"}};
    struct answers answers = {.found = found, .expected = expected, .output_count = 2};
    assert_float_equal(measure(test, metric, answers, 0), 2.0 / 5, 1e-6);
    metric.boxes.min_score = 0.5;
    assert_float_equal(measure(test, metric, answers, 0), 2.0 / 4, 1e-6);
    metric.boxes.iou = 0.7;
    assert_true(measure(test, metric, answers, 0) == 0);
}

static void boxes_may_come_with_their_classes(const struct test *test) {
    const struct array boxes = FLOATS(DIMS(1, 3, 4), 0, 0, 9, 9, 20, 20, 30, 30, 0, 0, 0, 0);
    const struct array scores = FLOATS(DIMS(1, 3), 0.9F, 0.8F, 0);
    const struct array expected[] = {boxes, scores, FLOATS(DIMS(1, 3), 7, 2, 0)};
    const struct array found[] = {boxes, scores, FLOATS(DIMS(1, 3), 7, 3, 0)};
    struct metric metric = {.boxes = {.output = "first", .scores_output = "second"}};
    struct answers answers = {.found = found, .expected = expected, .output_count = 3};
    assert_true(measure(test, metric, answers, 0) == 1);
    metric.boxes.classes_output = "third";
    assert_true(measure(test, metric, answers, 0) == 0.5);
}

static void boxes_may_be_joined_to_their_scores(const struct test *test) {
    /* [centre x, centre y, width, height, score][6 boxes], of which two count. */
    struct array expected = qrt_array_create(test->region, QRT_F32, DIMS(1, 5, 6));
    const float columns[5][2] = {{100, 200}, {100, 200}, {10, 10}, {10, 10}, {1, 1}};
    for (int field = 0; field < 5; field++)
        memcpy((float *)expected.data + 6 * field, columns[field], sizeof columns[field]);
    struct array *found = qrt_arrays_copy(test->region, &expected, 1);
    ((float *)found->data)[0] += 2;
    ((float *)found->data)[1] += 5;
    struct metric metric = {.boxes = {.output = "first", .centres = true}};
    struct answers answers = {.found = found, .expected = &expected, .output_count = 1};
    assert_true(measure(test, metric, answers, 0) == 0.5);
}

/* The search. */

static struct compile_job tuning_job(const struct test *test, float offset, struct goal goal) {
    struct compile_job job =
        plain_job(test, fragile_graph(test, offset), random_samples(test, FRAGILE_SAMPLE, 12));
    job.to_score = samples_of(test, random_arrays(test, FRAGILE_SAMPLE, 6), 6);
    job.goal = goal;
    return job;
}

static const char *floated(const struct test *test, const struct diagnosis *diagnosis) {
    const char *names = "";
    const struct findings *findings = &diagnosis->build->findings;
    for (size_t i = 0; i < findings->node_count; i++)
        if (findings->nodes[i].precision == FLOAT_OVERRIDDEN)
            names = qrt_format(test->region, "%s%s;", names, findings->nodes[i].node->name);
    return names;
}

static void a_goal_that_is_met_changes_nothing(const struct test *test) {
    struct compile_job job = tuning_job(test, 0, (struct goal){.loss = {LOSS_RELATIVE, 0.01}});
    struct compile_result tuned = compile_job(test, job);
    assert_true(tuned.diagnosis.tuning.trial_count == 1 && !tuned.diagnosis.tuning.blocker);
    assert_float_equal(tuned.diagnosis.tuning.judge->target, 20, 1e-6);
    job.to_score = NULL;
    assert_memory_equal(compile_job(test, job).plan.data, tuned.plan.data, tuned.plan.size);
}

static void only_the_layer_at_fault_returns_to_float(const struct test *test) {
    const struct goal goals[] = {{.loss = {LOSS_DECIBELS, 25}},
                                 {{LOSS_ABSOLUTE, 0.002}, .metric.kind = METRIC_COSINE}};
    for (size_t i = 0; i < COUNT_OF(goals); i++) {
        struct compile_job job = tuning_job(test, 250, goals[i]);
        struct compile_result result = compile_job(test, job);
        const struct tuning *tuning = &result.diagnosis.tuning;
        assert_true(!tuning->trials[0].met && tuning->trials[tuning->chosen].met &&
                    !tuning->blocker);
        assert_null(strstr(tuning->trials[1].change, "in float")); /* Methods come first. */
        assert_string_equal(floated(test, &result.diagnosis), "lower;");
        assert_above(result.diagnosis.trace.sqnr_db, 24);

        struct plan_bytes again = compile_job(test, job).plan;
        assert_int_equal(again.size, result.plan.size);
        assert_memory_equal(again.data, result.plan.data, again.size);
    }
}

static void an_embedding_table_can_return_to_float(const struct test *test) {
    struct builder net = start_graph(test);
    struct array ids = {QRT_I64, DIMS(1, 3), (int64_t[]){4, 0, 2}};
    struct value *table = add_constant(&net, random_array(test, DIMS(9, 32), -1, 1));
    struct value *input =
        qrt_graph_input(net.graph, "ids", ids.type, qrt_constant_shape(net.graph, &ids.shape));
    add_output(&net, add_dense(&net, qrt_build_gather(net.graph, "rows", table, input, 0), 8));
    struct compile_job job = plain_job(test, net.graph, samples_of(test, &ids, 1));
    job.to_score = job.samples;
    job.goal = (struct goal){.loss = {LOSS_DECIBELS, 80}};
    struct compile_result result;
    assert_ok(test, qrt_compile_graph(&job, &result, test->error));
    const struct tuning *tuning = &result.diagnosis.tuning;
    assert_true(!tuning->trials[0].met && tuning->trials[tuning->chosen].met);
}

static void a_better_method_can_be_enough(const struct test *test) {
    struct array *arrays = random_arrays(test, FRAGILE_SAMPLE, 900);
    ((float *)arrays[3].data)[5] = 300;
    struct compile_job job = tuning_job(test, 0, (struct goal){.loss = {LOSS_DECIBELS, 15}});
    job.samples = samples_of(test, arrays, 900);
    job.to_score = samples_of(test, arrays + 3, 1);
    job.settings.ranges = RANGES_PERCENTILE;
    struct diagnosis diagnosis = compile_job(test, job).diagnosis;
    assert_true(diagnosis.tuning.chosen > 0 && !diagnosis.tuning.blocker);
    assert_string_equal(floated(test, &diagnosis), "");
}

static void a_missed_goal_says_what_blocks_it(const struct test *test) {
    struct compile_job job =
        tuning_job(test, 250, (struct goal){{LOSS_DECIBELS, 25}, .max_trials = 2});
    struct tuning tuning = compile_job(test, job).diagnosis.tuning;
    assert_int_equal(tuning.trial_count, 2);
    assert_mentions(tuning.blocker, "--max-trials");

    job.goal.max_trials = 0;
    job.settings.force = (struct patterns){(const char *[]){"lower"}, 1};
    tuning = compile_job(test, job).diagnosis.tuning;
    assert_mentions(tuning.blocker, "'lower'", "--force");
    for (size_t i = 0; i < tuning.trial_count; i++)
        assert_true(tuning.trials[i].score.metric <= tuning.trials[tuning.chosen].score.metric);
}

/* The first trial takes over a second, if `user` says so. */
static double slow_and_poor_score(void *user, const char *sample, int64_t label,
                                  const qrt_array *outputs, const qrt_array *fp32_outputs,
                                  size_t output_count) {
    (void)sample, (void)label, (void)output_count;
    bool exact = memcmp(outputs->data, fp32_outputs->data, sizeof(float[8])) == 0, *slow = user;
    if (!exact && *slow) {
        sleep(1);
        *slow = false;
    }
    return exact;
}

static void a_time_limit_starts_no_more_trials(const struct test *test) {
    bool slow = true;
    struct goal goal = {{LOSS_RELATIVE, 0.01},
                        .metric = {.callback = slow_and_poor_score, .user = &slow},
                        .max_trials = 3,
                        .max_seconds = 1};
    struct compile_result result = compile_job(test, tuning_job(test, 0, goal));
    assert_int_equal(result.diagnosis.tuning.trial_count, 1);
    assert_mentions(result.diagnosis.tuning.blocker, "--max-time");
    assert_non_null(open_plan_bytes(test, result.plan));

    goal.max_seconds = 1000;
    struct tuning tuning = compile_job(test, tuning_job(test, 0, goal)).diagnosis.tuning;
    assert_int_equal(tuning.trial_count, 3);
    assert_mentions(tuning.blocker, "--max-trials");
}

static void a_full_cache_changes_no_score(const struct test *test) {
    struct compile_job job = tuning_job(test, 0, (struct goal){0});
    struct compile_result result = compile_job(test, job);
    struct scoring scoring = result.diagnosis.tuning.judge->scoring;
    scoring.plan = open_plan_bytes(test, result.plan);
    scoring.context =
        qrt_context_keep(test->region, qrt_context_create(scoring.plan, 1, test->error));
    scoring.cache = qrt_output_cache_create(test->region, 6, 3000); /* Room for two. */
    for (int pass = 0; pass < 2; pass++) {
        struct score score;
        assert_ok(test, qrt_score(&scoring, &score, test->error));
        assert_true(score.sqnr_db == result.diagnosis.tuning.trials[0].score.metric);
    }
}

static bool refuse_calibration(void *user, const char *stage, int64_t done, int64_t total) {
    (void)user, (void)done, (void)total;
    return strcmp(stage, "calibrating") != 0;
}

static void goals_are_checked_before_calibration(const struct test *test) {
    const struct {
        struct goal goal;
        const char *message;
    } cases[] = {
        {{.metric.kind = METRIC_TOP}, "needs labels"},
        {{.metric.kind = METRIC_AGREEMENT}, "1x6x6x8"},
        {{.metric.kind = METRIC_BOXES}, "--boxes NAME"},
        {{.metric.boxes.output = "boxen"}, "no output 'boxen'"},
        {{.loss = {LOSS_ABSOLUTE, 1}}, "write 1%"},
        {{{LOSS_DECIBELS, 9}, .metric.kind = METRIC_COSINE}, "in dB"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct compile_job job = tuning_job(test, 0, cases[i].goal);
        job.reporter->on_progress = refuse_calibration;
        assert_refused(test, qrt_compile_graph(&job, &(struct compile_result){0}, test->error),
                       cases[i].message);
    }
}

/* The callback, through compile.h. */

static double scripted_score(void *user, const char *sample, int64_t label,
                             const qrt_array *outputs, const qrt_array *fp32_outputs,
                             size_t output_count) {
    assert_true(*sample && label >= 0 && output_count == 1 && outputs->shape.dims[1] == 10);
    bool exact = memcmp(outputs->data, fp32_outputs->data, sizeof(float[10])) == 0;
    return exact ? 50 : *(const double *)user;
}

static qrt_status compile_scoring(const struct test *test, double plan_score) {
    const char *const pairs[][2] = {{"data", SOURCE_FOLDER "/examples/fashion/calibration.npz"},
                                    {"samples", "4"},
                                    {"split", "98%"},
                                    {"max-loss", "10%"},
                                    {"max-trials", "1"},
                                    {"threads", "1"},
                                    {"output", in_folder(test, "plan")}};
    qrt_options *options = qrt_options_create("compile", test->error);
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        assert_ok(test, qrt_options_set(options, pairs[i][0], pairs[i][1], test->error));
    qrt_options_on_metric(options, scripted_score, &plan_score);
    bool done =
        qrt_compile(SOURCE_FOLDER "/examples/fashion/model.onnx", options, NULL, test->error);
    qrt_options_destroy(options);
    return done ? 0 : test->error->status;
}

static void a_callback_can_be_the_metric(const struct test *test) {
    assert_int_equal(compile_scoring(test, 45), 0);
    assert_int_equal(compile_scoring(test, 44), QRT_GOAL_MISSED);
    assert_mentions(test->error->message, "at least 45", "is 44");
    assert_int_equal(compile_scoring(test, NAN), QRT_FAILED); /* In the middle of tuning. */
    assert_mentions(test->error->message, "sample '", "callback");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(top_k_cosine_and_agreement),
        TEST(boxes_match_by_overlap_and_class),
        TEST(boxes_may_come_with_their_classes),
        TEST(boxes_may_be_joined_to_their_scores),
        TEST(a_goal_that_is_met_changes_nothing),
        TEST(only_the_layer_at_fault_returns_to_float),
        TEST(an_embedding_table_can_return_to_float),
        TEST(a_better_method_can_be_enough),
        TEST(a_missed_goal_says_what_blocks_it),
        TEST(a_time_limit_starts_no_more_trials),
        TEST(a_full_cache_changes_no_score),
        TEST(goals_are_checked_before_calibration),
        TEST(a_callback_can_be_the_metric),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
