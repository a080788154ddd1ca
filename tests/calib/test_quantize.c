/* Each of the quantizer's methods earns its place, and its choices can be steered. */
#include "calib/quantize/bounds.h"
#include "calib/quantize/range.h"
#include "calib/quantize/rounding.h"
#include "kernels/gemm/weights.h"
#include "tests/calib/calibration.h"
#include "tests/support/networks.h"

#define IMAGE DIMS(1, 8, 8, 8)
#define POINTWISE ((struct square){0})
#define WINDOW ((struct square){.size = 3})

/* Ranges. */

/* A Laplace distribution with a decay length of 1, and `outliers` numbers at 60. */
static struct range_choice laplace_range(const struct test *test, enum range_method method,
                                         int outliers, bool before_swish) {
    struct array array = random_array(test, DIMS(1 << 19, 1), -1, 1);
    float *data = array.data;
    for (int64_t i = 0; i < array.shape.dims[0]; i++)
        data[i] = i < outliers ? 60 : copysignf(logf(fabsf(data[i]) + 1e-7F), data[i]);
    struct builder builder = start_graph(test);
    struct value *input = add_input(&builder, array.shape);
    add_output(&builder, add_unary(&builder, UNARY_SWISH, input));
    const struct tensor_statistics *tensor = qrt_statistics_of(
        observe(test, builder.graph, samples_of(test, &array, 1)).statistics, input);
    const struct node *swish = builder.graph->first;
    struct distribution distribution = {
        tensor->histogram, {tensor->low[0], tensor->high[0]}, &swish, before_swish};
    return qrt_choose_range(&distribution, method, test->region);
}

static void each_method_finds_its_range(const struct test *test) {
    assert_true(laplace_range(test, RANGES_MINMAX, 1, false).range.high == 60);
    assert_float_equal(laplace_range(test, RANGES_PERCENTILE, 1, false).range.high, log(0.5e5), 1);
    /* The textbook optimum for 8 bits is 9.9 decay lengths. */
    assert_float_equal(laplace_range(test, RANGES_MSE, 0, false).range.high, 9.9, 1);
    assert_float_equal(laplace_range(test, RANGES_ENTROPY, 1, false).range.high, 12, 5);
}

static void the_default_keeps_rare_large_values(const struct test *test) {
    assert_above(laplace_range(test, RANGES_AUTO, 4, false).range.high, 55);
}

static void a_range_before_swish_drops_the_far_negative_side(const struct test *test) {
    assert_above(-10, laplace_range(test, RANGES_AUTO, 0, false).range.low);
    assert_above(laplace_range(test, RANGES_AUTO, 0, true).range.low, -8);
}

static void scarce_and_heavy_tailed_channels_get_more_headroom(const struct test *test) {
    (void)test;
    struct tensor_statistics tensor = {.channels = 4,
                                       .low = (float[]){0, 0, 0, 0},
                                       .high = (float[]){16, 9, 4.6F, 27},
                                       .squares = (double[]){2e7, 2e4, 200, 2e4},
                                       .nonzero = (int64_t[]){10000000, 10000, 100, 10000}};
    assert_true(qrt_channel_headroom(&tensor, 0) == 1);
    assert_above(qrt_channel_headroom(&tensor, 1), 1.5);
    assert_above(qrt_channel_headroom(&tensor, 2), qrt_channel_headroom(&tensor, 1) + 1);
    assert_above(qrt_channel_headroom(&tensor, 3), qrt_channel_headroom(&tensor, 1) + 1);
}

/* Weights. */

struct trial {
    struct value *output;
    struct rounding_problem problem;
    struct array unseen;
};

static struct array offset_image(const struct test *test, int64_t channels) {
    struct array image = smooth_image(test, DIMS(1, 10, 10, channels));
    for (int64_t i = 0; i < qrt_array_elements(&image); i++)
        ((float *)image.data)[i] += 2;
    return image;
}

static struct trial start_trial(struct builder *builder, int64_t channels, struct square square) {
    const struct test *test = builder->test;
    struct array images[24];
    for (size_t i = 0; i < COUNT_OF(images); i++)
        images[i] = offset_image(test, channels);
    struct value *output = add_conv(builder, add_input(builder, images->shape), 18, square);
    add_output(builder, output);
    struct calibration calibration = calibrate(
        test, builder->graph, samples_of(test, images, COUNT_OF(images)), (struct settings){0});
    struct rounding_problem problem = {qrt_op_conv.weight_layout(builder->graph, output->producer),
                                       {weights_of(output), bias_of(output)},
                                       calibration.statistics->layers[output->id],
                                       calibration.graph->first->outputs[0]->quantization,
                                       NEW(test->region, struct settings, 1)};
    return (struct trial){output, problem, offset_image(test, channels)};
}

/* Of the layer's output on unseen data, with exact inputs. */
static double rounded_sqnr(const struct builder *builder, struct trial trial, int bound,
                           struct settings settings) {
    const struct test *test = builder->test;
    trial.problem.settings = &settings;
    struct rounded_weights rounded =
        qrt_round_weights(qrt_rounder_create(test->region, &trial.problem), bound, test->region);
    struct graph *clone = qrt_graph_clone(test->region, builder->graph);
    clone->first->inputs[WEIGHTED_WEIGHTS]->data =
        qrt_restore_weights(&trial.problem, &rounded, test->region);
    clone->first->inputs[WEIGHTED_BIAS]->data = rounded.bias;
    const struct array *exact =
        qrt_graph_evaluate(test->region, builder->graph, &trial.unseen, test->error);
    const struct array *found = qrt_graph_evaluate(test->region, clone, &trial.unseen, test->error);
    return sqnr_db(exact->data, found->data, qrt_array_elements(exact));
}

static void compensation_and_bias_correction_each_help(const struct test *test) {
    const int64_t channels[] = {16, 80}; /* The second is long enough to be factored. */
    for (size_t i = 0; i < COUNT_OF(channels); i++) {
        struct builder builder = start_graph(test);
        struct trial trial = start_trial(&builder, channels[i], WINDOW);
        for (int bound = 0; bound <= GEMM_MAX_BOUND; bound += GEMM_MAX_BOUND) {
            struct settings settings = {0};
            double both = rounded_sqnr(&builder, trial, bound, settings);
            settings.disabled[PASS_COMPENSATE_ROUNDING] = true;
            double bias_alone = rounded_sqnr(&builder, trial, bound, settings);
            settings.disabled[PASS_CORRECT_BIAS] = true;
            assert_above(both, bias_alone + 6);
            assert_above(bias_alone, rounded_sqnr(&builder, trial, bound, settings) + 1.5);
        }
    }
}

/* Float sums of a flat background drift, until the covariance is not positive definite. */
static void compensation_does_no_harm_with_inexact_sums(const struct test *test) {
    struct builder builder = start_graph(test);
    struct trial trial = start_trial(&builder, 32, WINDOW);
    const struct patch_statistics *patches = trial.problem.patches;
    int64_t count = patches->inner * patches->block;
    double plain = rounded_sqnr(&builder, trial, 0,
                                (struct settings){.disabled[PASS_COMPENSATE_ROUNDING] = true});
    for (int round = 0; round < 6; round++) {
        float error = 2e-4F * (float)(1 << round);
        const float *errors = random_array(test, DIMS(count), -error, error).data;
        for (int64_t i = 0; i < count; i++)
            patches->inner_products[i] *= 1 + errors[i];
        assert_above(rounded_sqnr(&builder, trial, 0, (struct settings){0}), plain - 1);
    }
}

static void rounded_weights_honour_their_bound(const struct test *test) {
    for (int round = 0; round < 12; round++) {
        struct builder builder = start_graph(test);
        struct square square = {.size = 1 + round % 3, .groups = 1 + round % 2};
        int64_t channels = random_between(test->random, 2, round < 6 ? 7 : 75) * square.groups;
        struct trial trial = start_trial(&builder, channels, square);
        const struct weight_layout *layout = &trial.problem.layout;
        struct gemm_shape shape = {layout->outputs, layout->taps, layout->depth};
        for (int64_t k = 0; k < shape.taps * shape.depth; k++)
            weights_of(trial.output)[k] = -1; /* The hardest row. */
        const struct rounder *rounder = qrt_rounder_create(test->region, &trial.problem);
        int8_t *packed = NEW(test->region, int8_t, gemm_packed_bytes(shape));
        for (int bound = 2; bound <= GEMM_MAX_BOUND; bound *= 2) {
            qrt_gemm_pack(shape, qrt_round_weights(rounder, bound, test->region).integers, packed);
            assert_in_range(qrt_gemm_weight_bound(shape, packed), bound, GEMM_MAX_BOUND);
            assert_above(rounded_sqnr(&builder, trial, bound, (struct settings){0}), 28);
        }
    }
}

static void bounds_go_where_they_save_the_most_time(const struct test *test) {
    (void)test;
    struct bound_choice large = {1000000, 1000, .noises = {1, 2, 4, 8}};
    struct bound_choice small = {10000, 1000, .noises = {1, 2, 6, 12}};
    struct bound_choice classifier = {1000, 1000, .noises = {0.1, 0.1, 0.1, 0.1}};
    struct bound_choice fragile = {1000000, 1000, .noises = {1, 100, 200, 400}};
    qrt_choose_bounds((struct bound_choice *[]){&large, &small, &classifier, &fragile}, 4, 40);
    assert_int_equal(bound_of(large.level), 8);
    assert_int_equal(bound_of(small.level), 2);
    assert_int_equal(bound_of(classifier.level), 2);
    assert_int_equal(bound_of(fragile.level), 0);
}

/* A flat background lies between two steps of a coarse grid, so it errs the same way everywhere. */
static void the_bias_takes_back_the_drift_of_rounded_activations(const struct test *test) {
    struct builder builder = start_graph(test);
    struct value *x =
        add_relu(&builder, add_conv(&builder, add_input(&builder, DIMS(1, 40, 40, 1)), 8, WINDOW));
    add_output(&builder, add_conv(&builder, x, 8, WINDOW));
    struct array images[17];
    for (size_t i = 0; i < COUNT_OF(images); i++) {
        images[i] = random_array(test, DIMS(1, 40, 40, 1), 0.27F, 0.27F);
        ((float *)images[i].data)[random_between(test->random, 0, 255)] = 20;
    }
    const struct samples *samples = samples_of(test, images + 1, COUNT_OF(images) - 1);
    struct calibration corrected = calibrate(test, builder.graph, samples, (struct settings){0});
    struct calibration plain = calibrate(test, builder.graph, samples,
                                         (struct settings){.disabled[PASS_CORRECT_BIAS] = true});
    assert_above(compare(test, &corrected, images[0]).sqnr_db,
                 compare(test, &plain, images[0]).sqnr_db + 6);
}

/* Only the background errs. One channel passes it, and the other only the foreground. */
static void drift_that_a_relu_hides_is_left_alone(const struct test *test) {
    struct builder builder = start_graph(test);
    const struct square pointwise = {0};
    struct value *first = add_conv(&builder, add_input(&builder, DIMS(1, 8, 8, 1)), 2, pointwise);
    memcpy(weights_of(first), (float[]){-1, 1}, 2 * sizeof(float));
    memcpy(bias_of(first), (float[]){0.5F, -19.8F}, 2 * sizeof(float));
    struct value *second = add_conv(&builder, add_relu(&builder, first), 2, pointwise);
    memcpy(weights_of(second), (float[]){1, 0, 0, 1}, 4 * sizeof(float));
    bias_of(second)[0] = bias_of(second)[1] = 0;
    add_output(&builder, second);
    struct array images[17];
    for (size_t i = 0; i < COUNT_OF(images); i++) {
        images[i] = random_array(test, DIMS(1, 8, 8, 1), 0.28F, 0.28F);
        for (size_t at = i; at < i + 24; at++)
            ((float *)images[i].data)[at] = 20;
    }
    const struct samples *samples = samples_of(test, images + 1, COUNT_OF(images) - 1);
    struct settings settings = {.disabled[PASS_WIDEN] = true};
    struct calibration calibration = calibrate(test, builder.graph, samples, settings);
    assert_above(compare(test, &calibration, images[0]).sqnr_db, 35);
    settings.disabled[PASS_CORRECT_BIAS] = true;
    calibration = calibrate(test, builder.graph, samples, settings);
    assert_above(25, compare(test, &calibration, images[0]).sqnr_db);
}

static void bounds_cost_little_sqnr(const struct test *test) {
    struct builder builder = start_graph(test);
    struct value *x = add_input(&builder, DIMS(1, 12, 12, 16));
    for (int layer = 0; layer < 4; layer++)
        x = add_relu(&builder, add_conv(&builder, x, 32, WINDOW));
    add_output(&builder, x);
    struct array images[33];
    for (size_t i = 0; i < COUNT_OF(images); i++)
        images[i] = smooth_image(test, DIMS(1, 12, 12, 16));
    const struct samples *samples = samples_of(test, images + 1, COUNT_OF(images) - 1);
    struct calibration bounded = calibrate(test, builder.graph, samples, (struct settings){0});
    struct calibration free =
        calibrate(test, builder.graph, samples, (struct settings){.unbounded = true});
    for (size_t i = 0; i < bounded.findings.node_count; i += 2) {
        assert_in_range(bounded.findings.nodes[i].bound, 2, GEMM_MAX_BOUND);
        assert_int_equal(free.findings.nodes[i].bound, 0);
    }
    assert_above(compare(test, &bounded, images[0]).sqnr_db,
                 compare(test, &free, images[0]).sqnr_db - 1.5);
}

/* Grids. */

static void channel_scales_equalize_through_a_residual(const struct test *test) {
    struct builder builder = start_graph(test);
    struct value *input = add_input(&builder, IMAGE);
    struct value *left = add_conv(&builder, input, 8, POINTWISE);
    struct value *right = add_conv(&builder, input, 8, POINTWISE);
    struct value *sum = add_relu(&builder, add_binary(&builder, BINARY_ADD, left, right));
    struct value *output = add_conv(&builder, sum, 8, POINTWISE);
    add_output(&builder, output);
    for (int i = 0; i < 8; i++) {
        weights_of(left)[i] *= 50;
        weights_of(right)[i] *= 50;
        weights_of(output)[8 * i] /= 50;
    }
    double sqnr[2];
    for (int off = 0; off <= 1; off++) {
        struct settings settings = {.disabled = {[PASS_CHANNEL_SCALES] = off, [PASS_WIDEN] = true}};
        struct calibration calibration =
            calibrate(test, builder.graph, random_samples(test, IMAGE, 32), settings);
        assert_int_equal(twin_of(calibration.graph, sum)->quantization->count, off ? 1 : 8);
        assert_int_equal(calibration.findings.tensor_count, 3); /* The input, `left` and `sum`. */
        sqnr[off] = compare(test, &calibration, random_array(test, IMAGE, -1, 1)).sqnr_db;
    }
    assert_above(sqnr[0], sqnr[1] + 15);
}

static void nested_concats_share_one_grid(const struct test *test) {
    struct builder builder = start_graph(test);
    struct value *first = add_conv(&builder, add_input(&builder, IMAGE), 4, POINTWISE),
                 *all = first;
    for (int layer = 0; layer < 3; layer++) {
        struct value *part =
            add_conv(&builder, add_relu(&builder, add_affine(&builder, all)), 4, WINDOW);
        all = add_node(&builder, &qrt_op_concat, &(struct axis_attributes){3}, INPUTS(all, part));
    }
    add_output(&builder, add_conv(&builder, all, 4, POINTWISE));
    struct calibration calibration =
        calibrate(test, builder.graph, random_samples(test, IMAGE, 32), (struct settings){0});
    const struct quantization *whole = twin_of(calibration.graph, all)->quantization;
    assert_int_equal(whole->count, 16);
    assert_ptr_equal(twin_of(calibration.graph, first)->quantization->scales, whole->scales);
    assert_ptr_equal(twin_of(calibration.graph, all->producer->inputs[1])->quantization->scales,
                     whole->scales + 12);
    assert_above(compare(test, &calibration, random_array(test, IMAGE, -1, 1)).sqnr_db, 33);
}

/* Steering. */

struct chain {
    struct graph *graph;
    struct value *convs[3], *relus[3];
};

static struct chain build_chain(const struct test *test) {
    struct builder builder = start_graph(test);
    struct chain chain = {.graph = builder.graph};
    struct value *x = add_affine(&builder, add_input(&builder, IMAGE));
    for (int i = 0; i < 3; i++) {
        chain.convs[i] = add_conv(&builder, x, 8, WINDOW);
        x = chain.relus[i] = add_relu(&builder, chain.convs[i]);
    }
    add_output(&builder, x);
    return chain;
}

static void float_ends_stay_in_float(const struct test *test) {
    struct chain chain = build_chain(test);
    struct calibration calibration =
        calibrate(test, chain.graph, random_samples(test, IMAGE, 8), (struct settings){0});
    int converts = 0;
    for (const struct node *node = calibration.graph->first; node; node = node->next)
        converts += node->op == &qrt_op_convert;
    assert_int_equal(converts, 1);
    assert_int_equal(calibration.findings.nodes[0].precision, FLOAT_NO_GAIN);
    assert_int_equal(twin_of(calibration.graph, chain.convs[2])->type, QRT_F32);
    assert_string_equal(calibration.graph->outputs[0].name, chain.graph->outputs[0].name);
}

static void patterns_exclude_and_force(const struct test *test) {
    struct chain chain = build_chain(test);
    struct settings settings = {.exclude = {(const char *[]){"Con*"}, 1},
                                .force = {(const char *[]){chain.convs[1]->name}, 1}};
    assert_ok(test, qrt_check_patterns(chain.graph, &settings, test->error));
    struct calibration calibration =
        calibrate(test, chain.graph, random_samples(test, IMAGE, 8), settings);
    for (int i = 0; i < 3; i++)
        assert_int_equal(finding_of(&calibration.findings, chain.convs[i]).precision,
                         i == 1 ? PRECISION_INT8 : FLOAT_EXCLUDED);
    assert_float_equal(calibration.findings.int8_mac_share, (1.0 / 3), 1e-6);
    assert_above(compare(test, &calibration, random_array(test, IMAGE, -1, 1)).sqnr_db, 35);

    settings.exclude.items[0] = "head*";
    assert_refused(test, qrt_check_patterns(chain.graph, &settings, test->error),
                   "exclude 'head*'");
    settings = (struct settings){.force = {(const char *[]){"softmax"}, 1}};
    assert_refused(test,
                   qrt_check_patterns(build_network(test, EFFICIENTNET), &settings, test->error),
                   "no int8 form");
}

static const void *integers_of(const struct graph *graph, const struct value *output) {
    return twin_of(graph, output)->producer->inputs[WEIGHTED_WEIGHTS]->data;
}

static void overrides_change_their_own_node_alone(const struct test *test) {
    struct chain chain = build_chain(test);
    struct calibration first =
        calibrate(test, chain.graph, random_samples(test, IMAGE, 8), (struct settings){0});
    struct override *overrides = NEW(test->region, struct override, chain.graph->value_count);
    overrides[chain.convs[0]->id].keep_float = true;
    overrides[chain.convs[1]->id].unbounded = true;
    overrides[chain.relus[0]->id].ranges = RANGES_PERCENTILE;
    struct calibration second = first;
    second.graph = qrt_graph_clone(test->region, chain.graph);
    second.findings = qrt_quantize(first.quantizer, second.graph, overrides);

    assert_int_equal(finding_of(&second.findings, chain.convs[0]).precision, FLOAT_OVERRIDDEN);
    assert_int_not_equal(finding_of(&first.findings, chain.convs[1]).bound, 0);
    assert_int_equal(finding_of(&second.findings, chain.convs[1]).bound, 0);
    assert_ptr_equal(second.findings.tensors[0].value, chain.relus[0]);
    assert_int_equal(second.findings.tensors[0].method, RANGES_PERCENTILE);
    assert_ptr_equal(integers_of(first.graph, chain.convs[2]),
                     integers_of(second.graph, chain.convs[2]));
    assert_above(compare(test, &second, random_array(test, IMAGE, -1, 1)).sqnr_db, 30);
}

static void the_same_inputs_give_the_same_plan(const struct test *test) {
    const struct graph *graph = build_network(test, RESNET);
    struct compile_result results[2];
    for (int i = 0; i < 2; i++) {
        struct compile_job job = {qrt_graph_clone(test->region, graph),
                                  random_samples(test, NETWORK_SAMPLE, 4), .settings.threads = 2,
                                  .reporter = &(struct reporter){.region = test->region}};
        assert_ok(test, qrt_compile_graph(&job, &results[i], test->error));
    }
    assert_int_equal(results[0].plan.size, results[1].plan.size);
    assert_memory_equal(results[0].plan.data, results[1].plan.data, results[0].plan.size);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(each_method_finds_its_range),
        TEST(the_default_keeps_rare_large_values),
        TEST(a_range_before_swish_drops_the_far_negative_side),
        TEST(scarce_and_heavy_tailed_channels_get_more_headroom),
        TEST(compensation_and_bias_correction_each_help),
        TEST(compensation_does_no_harm_with_inexact_sums),
        TEST(rounded_weights_honour_their_bound),
        TEST(bounds_go_where_they_save_the_most_time),
        TEST(the_bias_takes_back_the_drift_of_rounded_activations),
        TEST(drift_that_a_relu_hides_is_left_alone),
        TEST(bounds_cost_little_sqnr),
        TEST(channel_scales_equalize_through_a_residual),
        TEST(nested_concats_share_one_grid),
        TEST(float_ends_stay_in_float),
        TEST(patterns_exclude_and_force),
        TEST(overrides_change_their_own_node_alone),
        TEST(the_same_inputs_give_the_same_plan),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
