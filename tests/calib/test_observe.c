/* The fp32 engine, and statistics: gathering, saving and merging them. */
#include "calib/observe/engine.h"
#include "calib/observe/tally.h"
#include "calib/simplify/simplify.h"
#include "tests/calib/calibration.h"
#include "tests/support/networks.h"
#include "tests/support/onnx.h"

#include <malloc.h>

#define IMAGE DIMS(1, 6, 6, 4)

static void engine_follows_the_plain_loops_as_shapes_change(const struct test *test) {
    static const int64_t batches[] = {1, 3, 3, 2};
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        const struct graph *graph = build_network(test, family);
        struct engine *engine = qrt_engine_create(test->region, graph, 1);
        for (size_t i = 0; i < COUNT_OF(batches); i++) {
            struct array input = random_array(test, DIMS(batches[i], 3, 24, 24), -1, 1);
            const struct array *exact =
                qrt_graph_evaluate(test->region, graph, &input, test->error);
            const struct array *found = qrt_engine_run(engine, &input, NULL, test->error);
            assert_ok(test, exact && found);
            assert_above(sqnr_db(exact->data, found->data, qrt_array_elements(exact)), 110);
        }
        struct array wrong = random_array(test, DIMS(1, 3, 24, 25), -1, 1);
        assert_refused(test, qrt_engine_run(engine, &wrong, NULL, test->error), "1x3x24x25");
    }
}

static void engine_runs_every_kind_of_window(const struct test *test) {
    for (int trial = 0; trial < 30; trial++) {
        struct builder builder = start_graph(test);
        struct square square = {(int)random_between(test->random, 1, 4),
                                (int)random_between(test->random, 1, 3),
                                (int)random_between(test->random, 1, 2),
                                1 << random_between(test->random, 0, 2), trial % 2};
        struct array input = random_array(test, DIMS(2, 9, 11, 4), -1, 1);
        add_output(&builder, add_conv(&builder, add_input(&builder, input.shape), 12, square));
        const struct array *exact =
            qrt_graph_evaluate(test->region, builder.graph, &input, test->error);
        const struct array *found = qrt_engine_run(
            qrt_engine_create(test->region, builder.graph, 1), &input, NULL, test->error);
        assert_ok(test, exact && found);
        assert_above(sqnr_db(exact->data, found->data, qrt_array_elements(exact)), 110);
    }
}

struct forking {
    const struct test *test;
    struct engine *engine;
    const struct array *exact;
};

static void fork_twice(void *user, const struct value *value, const struct array *array) {
    const struct forking *forking = user;
    const struct test *test = forking->test;
    int64_t count = qrt_array_elements(forking->exact);
    const struct array *same = qrt_engine_fork(forking->engine, value, array->data, test->error);
    assert_above(sqnr_db(forking->exact->data, same->data, count), 110);
    const float *zeros = NEW(test->region, float, qrt_array_elements(array));
    const struct array *other = qrt_engine_fork(forking->engine, value, zeros, test->error);
    assert_above(60, sqnr_db(forking->exact->data, other->data, count));
}

static void a_fork_leaves_its_run_alone(const struct test *test) {
    const struct graph *graph = build_network(test, RESNET);
    struct array input = random_array(test, NETWORK_SAMPLE, -1, 1);
    struct forking forking = {test, qrt_engine_create(test->region, graph, 1),
                              qrt_graph_evaluate(test->region, graph, &input, test->error)};
    const struct array *found = qrt_engine_run(
        forking.engine, &input, &(struct observer){fork_twice, &forking}, test->error);
    assert_above(sqnr_db(forking.exact->data, found->data, qrt_array_elements(found)), 110);
}

static struct graph *two_convs(const struct test *test) {
    struct builder builder = start_graph(test);
    struct value *x =
        add_conv(&builder, add_input(&builder, IMAGE), 72, (struct square){.size = 3});
    add_output(&builder, add_conv(&builder, add_relu(&builder, x), 8, (struct square){.size = 3}));
    return builder.graph;
}

static void non_finite_and_huge_values_stay_out_of_ranges(const struct test *test) {
    struct array *arrays = random_arrays(test, IMAGE, 8);
    ((float *)arrays[2].data)[5] = NAN;
    ((float *)arrays[4].data)[6] = INFINITY;
    ((float *)arrays[5].data)[7] = -1e9F;
    const struct graph *graph = two_convs(test);
    struct calibration calibration = observe(test, graph, samples_of(test, arrays, 8));
    const struct tensor_statistics *input =
        qrt_statistics_of(calibration.statistics, graph->inputs[0]);
    for (int c = 0; c < 4; c++)
        assert_true(input->low[c] >= -1 && input->high[c] <= 1 && isfinite(input->squares[c]));
    assert_int_equal(histogram_count(input->histogram, FIRST_NON_FINITE_BIN, SIDE_BINS), 2);
    assert_int_equal(calibration.reporter->warning_count, 2);
    assert_mentions(calibration.reporter->warnings[0], "sample 2", "tensor 'input'", "NaN");
    assert_mentions(calibration.reporter->warnings[1], "sample 4");
}

/* Rows that are joined into lines, or cut into tiles; in one part, and in several. */
static void a_tally_counts_every_number_in_its_channel(const struct test *test) {
    static const int64_t sizes[][2] = {{1, 1},   {1000, 1},  {333, 3},  {70, 24},
                                       {65, 90}, {130, 300}, {7001, 40}};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        int64_t rows = sizes[i][0], channels = sizes[i][1];
        const float *data = random_array(test, DIMS(rows, channels), -1, 3).data;
        struct tensor_statistics *tensor = qrt_tensor_statistics_create(test->region, channels);
        qrt_tally(tensor, data, rows * channels, test->region);
        int64_t small = 0;
        for (int64_t c = 0; c < channels; c++) {
            double low = 0, high = 0, sum = 0, squares = 0;
            int64_t nonzero = 0;
            for (int64_t row = 0; row < rows; row++) {
                double x = data[row * channels + c];
                low = fmin(low, x), high = fmax(high, x), sum += x, squares += x * x;
                nonzero += x != 0, small += fabs(x) < 1;
            }
            assert_true(tensor->low[c] == low && tensor->high[c] == high);
            assert_true(fabs(tensor->sums[c] - sum) < 1e-5 * (double)rows);
            assert_true(fabs(tensor->squares[c] - squares) < 1e-5 * (double)rows);
            assert_int_equal(tensor->nonzero[c], nonzero);
        }
        assert_int_equal(qrt_tensor_rows(tensor), rows);
        assert_int_equal(histogram_count(tensor->histogram, 0, 127 * OCTAVE_BINS), small);
    }
}

static void calibration_needs_a_finite_sample(const struct test *test) {
    struct array nans = random_array(test, IMAGE, NAN, NAN);
    for (int count = 0; count <= 1; count++) {
        struct calibration calibration =
            observe(test, two_convs(test), samples_of(test, &nans, count));
        assert_refused(test, qrt_statistics_check(calibration.statistics, test->error),
                       count ? "tensor 'input': expected finite" : "--data");
    }
}

static bool note_memory(void *user, const char *stage, int64_t done, int64_t total) {
    (void)stage;
    struct mallinfo2 heap = mallinfo2();
    if (done == total / 10 || done == total)
        ((size_t *)user)[done == total] = heap.uordblks + heap.hblkhd;
    return true;
}

static void observe_many_samples(const struct test *test) {
    size_t used[2] = {0};
    struct reporter reporter = {test->region, .on_progress = note_memory, .user = used};
    assert_ok(test, qrt_observe(qrt_statistics_create(test->region, two_convs(test)),
                                random_samples(test, IMAGE, 2000), &(struct settings){.threads = 1},
                                &reporter, test->error));
    assert_in_range(used[1], 1, used[0] + 16384);
}

/* A sanitizer replaces the allocator, and then the heap seems empty. */
static void memory_does_not_grow_with_the_samples(void **state) {
    (void)state;
    if (mallinfo2().uordblks == 0)
        skip();
    run_test_body(&(void *){&(test_body *){observe_many_samples}});
}

static struct saved_statistics save(const struct test *test, const struct graph *graph,
                                    const struct samples *samples) {
    struct saved_statistics saved;
    assert_ok(test,
              qrt_statistics_save(observe(test, graph, samples).statistics, &saved, test->error));
    return saved;
}

static void shards_give_the_statistics_of_one_run(const struct test *test) {
    const struct graph *graph = two_convs(test);
    struct array *arrays = random_arrays(test, IMAGE, 40);
    struct calibration whole =
        calibrate(test, graph, samples_of(test, arrays, 40), (struct settings){0});
    struct saved_statistics shards[] = {save(test, graph, samples_of(test, arrays + 13, 27)),
                                        save(test, graph, samples_of(test, arrays, 13))};
    struct statistics *merged = qrt_statistics_create(test->region, graph);
    for (size_t i = 0; i < COUNT_OF(shards); i++)
        assert_ok(test, qrt_statistics_merge(merged, &shards[i], test->error));
    assert_int_equal(merged->samples, 40);
    for (int i = 0; i < MAX_WITNESSES; i++)
        assert_memory_equal(merged->witnesses[i].inputs->data,
                            whole.statistics->witnesses[i].inputs->data,
                            qrt_tensor_bytes(QRT_F32, &arrays->shape));

    const struct settings settings = {.threads = 1};
    struct graph *clone = qrt_graph_clone(test->region, graph);
    qrt_quantize(qrt_quantizer_create(test->region, merged, &settings, whole.reporter, test->error),
                 clone, NULL);
    for (const struct node *node = clone->first; node->next; node = node->next) {
        const struct quantization *grid = node->outputs[0]->quantization;
        assert_memory_equal(grid->scales,
                            twin_of(whole.graph, node->outputs[0])->quantization->scales,
                            (size_t)grid->count * sizeof(float));
    }
}

static void saved_statistics_give_the_same_plan(const struct test *test) {
    const struct graph *graph = build_network(test, MOBILENET);
    struct compile_job job = {qrt_graph_clone(test->region, graph),
                              random_samples(test, NETWORK_SAMPLE, 20), .settings.threads = 1,
                              .reporter = &(struct reporter){.region = test->region},
                              .save_statistics = true};
    struct compile_result first, second;
    assert_ok(test, qrt_compile_graph(&job, &first, test->error));
    job.graph = qrt_graph_clone(test->region, graph);
    job.samples = NULL;
    job.saved = &first.statistics;
    job.saved_count = 1;
    assert_ok(test, qrt_compile_graph(&job, &second, test->error));
    assert_int_equal(second.diagnosis.samples, 20);
    assert_int_equal(first.plan.size, second.plan.size);
    assert_memory_equal(first.plan.data, second.plan.data, first.plan.size);
}

static struct graph *import_variant(const struct test *test, const char *text) {
    struct test alike = *test;
    alike.random = &(struct random){1};
    struct graph *graph =
        import_onnx(test, write_onnx(&alike, 18, text), (struct import_request){0});
    assert_ok(test, graph && qrt_simplify(graph, &(struct settings){0}, test->error));
    return graph;
}

static void statistics_belong_to_one_models_attributes(const struct test *test) {
    static const char *const pairs[][2] = {
        {"Conv x ~4,6,3,3 strides=1,1", "Conv x ~4,6,3,3 strides=1,2"},
        {"Conv x ~4,6,3,3 pads=1,0,0,0", "Conv x ~4,6,3,3 pads=0,0,1,0"},
        {"MaxPool x kernel_shape=2,2", "MaxPool x kernel_shape=2,3"},
        {"Softmax x axis=1", "Softmax x axis=2"},
        {"Transpose x perm=1,0,2,3", "Transpose x perm=2,1,0,3"},
        {"Slice x 0, 2, 1,", "Slice x 1, 3, 1,"},
        {"Clip x 0. 6.", "Clip x 0. 1."},
        {"LeakyRelu x alpha=0.1", "LeakyRelu x alpha=0.2"},
        {"Sigmoid x", "Tanh x"},
        {"Sin x", "Cos x"},
        {"Sub x x", "Mul x x"},
        {"ReduceMax x 1,", "ReduceMean x 1,"},
        {"LayerNormalization x ~4", "LayerNormalization x ~4 epsilon=0.1"},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        const char *texts[] = {qrt_format(test->region, "input x batch,6,6,4; y = %s", pairs[i][0]),
                               qrt_format(test->region, "input x 2,6,6,4; y = %s", pairs[i][0]),
                               qrt_format(test->region, "input x 2,6,6,4; y = %s", pairs[i][1])};
        struct saved_statistics saved =
            save(test, import_variant(test, texts[1]), random_samples(test, DIMS(2, 6, 6, 4), 1));
        for (size_t k = 0; k < COUNT_OF(texts); k++) {
            struct statistics *other =
                qrt_statistics_create(test->region, import_variant(test, texts[k]));
            if (k < 2)
                assert_ok(test, qrt_statistics_merge(other, &saved, test->error));
            else
                assert_refused(test, qrt_statistics_merge(other, &saved, test->error),
                               "another model");
        }
    }
}

static void wrong_statistics_are_refused(const struct test *test) {
    const struct graph *graph = two_convs(test);
    struct saved_statistics saved = save(test, graph, random_samples(test, IMAGE, 2));
    saved.name = "shard.stats";
    assert_refused(test,
                   qrt_statistics_merge(qrt_statistics_create(test->region, two_convs(test)),
                                        &saved, test->error),
                   "shard.stats", "another model");
    struct statistics *statistics = qrt_statistics_create(test->region, graph);
    for (size_t place = 0; place < saved.size; place += place < 32 ? 1 : saved.size / 20) {
        uint8_t *bytes = qrt_duplicate(test->region, saved.bytes, saved.size);
        bytes[place] ^= 0x55;
        struct saved_statistics damaged = {saved.name, bytes, saved.size};
        struct saved_statistics truncated = {saved.name, saved.bytes, place};
        assert_refused(test, qrt_statistics_merge(statistics, &damaged, test->error), saved.name);
        assert_refused(test, qrt_statistics_merge(statistics, &truncated, test->error), saved.name);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(engine_follows_the_plain_loops_as_shapes_change),
        TEST(engine_runs_every_kind_of_window),
        TEST(a_fork_leaves_its_run_alone),
        TEST(non_finite_and_huge_values_stay_out_of_ranges),
        TEST(a_tally_counts_every_number_in_its_channel),
        TEST(calibration_needs_a_finite_sample),
        cmocka_unit_test(memory_does_not_grow_with_the_samples),
        TEST(shards_give_the_statistics_of_one_run),
        TEST(saved_statistics_give_the_same_plan),
        TEST(statistics_belong_to_one_models_attributes),
        TEST(wrong_statistics_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
