/* Models and data on which quantizers are known to go wrong. */
#include "calib/ops/arithmetic.h"
#include "calib/ops/indexing.h"
#include "tests/calib/calibration.h"

#include <float.h>

#define IMAGE DIMS(1, 8, 8, 8)
#define POINTWISE ((struct square){0})
#define WINDOW ((struct square){.size = 3})

enum { SAMPLES = 32 };

static struct calibration calibrate_on_noise(const struct builder *builder,
                                             struct settings settings) {
    return calibrate(builder->test, builder->graph, random_samples(builder->test, IMAGE, SAMPLES),
                     settings);
}

static struct comparison compare_on_noise(const struct builder *builder, struct settings settings) {
    struct calibration calibration = calibrate_on_noise(builder, settings);
    return compare(builder->test, &calibration, random_array(builder->test, IMAGE, -1, 1));
}

static void tiny_weights_keep_a_large_bias(const struct test *test) {
    struct builder builder = start_graph(test);
    struct value *x = add_conv(&builder, add_input(&builder, IMAGE), 2, POINTWISE);
    for (int i = 0; i < 2 * 8; i++)
        weights_of(x)[i] *= 1e-7F;
    bias_of(x)[0] = 5;
    bias_of(x)[1] = -4.5F;
    add_output(&builder, x);
    struct calibration calibration = calibrate_on_noise(&builder, (struct settings){0});
    assert_true(calibration.findings.int8_mac_share == 1);
    struct comparison outputs = compare(test, &calibration, random_array(test, IMAGE, -1, 1));
    for (int64_t i = 0; i < outputs.count; i++)
        assert_float_equal(outputs.found[i], (i % 2 ? -4.5 : 5), 1e-5);
}

static void a_zero_channel_is_exactly_zero(const struct test *test) {
    struct builder builder = start_graph(test);
    struct value *first = add_conv(&builder, add_input(&builder, IMAGE), 4, POINTWISE);
    struct value *second = add_conv(&builder, first, 4, POINTWISE);
    memset(weights_of(first), 0, 8 * sizeof(float));
    memcpy(weights_of(second), (float[]){1, 0, 0, 0}, 4 * sizeof(float));
    bias_of(first)[0] = bias_of(second)[0] = 0;
    add_output(&builder, second);
    struct calibration calibration = calibrate_on_noise(&builder, (struct settings){0});
    struct comparison outputs = compare(test, &calibration, random_array(test, IMAGE, -1, 1));
    for (int64_t i = 0; i < outputs.count; i += 4)
        assert_true(outputs.found[i] == 0);
    assert_above(outputs.sqnr_db, 35);
    assert_int_equal(calibration.reporter->warning_count, 0);
}

static void zero_data_gives_a_warning_and_a_working_plan(const struct test *test) {
    struct builder builder = start_graph(test);
    add_output(&builder, add_conv(&builder, add_input(&builder, IMAGE), 4, WINDOW));
    struct array zeros = random_array(test, IMAGE, 0, 0);
    struct calibration calibration =
        calibrate(test, builder.graph, samples_of(test, &zeros, 1), (struct settings){0});
    assert_int_equal(calibration.reporter->warning_count, 1);
    assert_mentions(calibration.reporter->warnings[0], "'input'", "zero in all");
    assert_above(compare(test, &calibration, zeros).sqnr_db, 100);
}

static void a_sample_with_nan_costs_no_accuracy(const struct test *test) {
    struct builder builder = start_graph(test);
    struct value *x =
        add_relu(&builder, add_conv(&builder, add_input(&builder, IMAGE), 16, WINDOW));
    add_output(&builder, add_conv(&builder, x, 4, WINDOW));
    struct array *arrays = random_arrays(test, IMAGE, 12);
    ((float *)arrays[3].data)[100] = NAN;
    ((float *)arrays[7].data)[200] = -INFINITY;
    struct calibration calibration =
        calibrate(test, builder.graph, samples_of(test, arrays, 12), (struct settings){0});
    assert_true(calibration.findings.int8_mac_share == 1);
    assert_above(compare(test, &calibration, arrays[0]).sqnr_db, 35);
}

static void a_class_masked_by_its_bias_stays_masked(const struct test *test) {
    struct builder builder = start_graph(test);
    struct value *logits =
        add_dense(&builder, add_dense(&builder, add_input(&builder, IMAGE), 8), 4);
    bias_of(logits)[0] = -INFINITY;
    add_output(&builder,
               add_node(&builder, &qrt_op_softmax, &(struct axis_attributes){3}, INPUTS(logits)));
    struct comparison outputs = compare_on_noise(&builder, (struct settings){0});
    assert_true(outputs.found[0] == 0);
    assert_above(outputs.sqnr_db, 35);
}

static void a_huge_pad_stays_out_of_the_range(const struct test *test) {
    const float pads[] = {-FLT_MAX, -1e9F, -INFINITY};
    for (size_t i = 0; i < COUNT_OF(pads); i++) {
        struct builder builder = start_graph(test);
        struct pad_attributes pad = {
            {DIM_ZERO, DIM_ONE, DIM_ONE}, {DIM_ZERO, DIM_ONE, DIM_ONE}, pads[i]};
        struct value *x = add_conv(&builder, add_input(&builder, IMAGE), 8, WINDOW);
        x = add_node(&builder, &qrt_op_pad, &pad, INPUTS(x));
        x = add_pool(&builder, &qrt_op_max_pool, x, (struct square){.size = 3, .unpadded = true});
        add_output(&builder, add_conv(&builder, x, 4, POINTWISE));
        struct calibration calibration = calibrate_on_noise(&builder, (struct settings){0});
        assert_int_equal(finding_of(&calibration.findings, x).precision, PRECISION_INT8);
        assert_int_equal(calibration.reporter->warning_count, 0);
        assert_above(compare(test, &calibration, random_array(test, IMAGE, -1, 1)).sqnr_db, 35);
    }
}

static void shared_weights_are_rounded_for_each_reader(const struct test *test) {
    struct builder builder = start_graph(test);
    struct value *first = add_conv(&builder, add_input(&builder, IMAGE), 8, WINDOW);
    const struct node *conv = first->producer;
    struct value *x = add_scaling(&builder, add_affine(&builder, first), 100, 0);
    struct value *second = add_node(&builder, &qrt_op_conv, conv->attributes,
                                    INPUTS(x, conv->inputs[1], conv->inputs[2]));
    add_output(&builder, second);
    struct calibration calibration = calibrate_on_noise(&builder, (struct settings){0});
    assert_string_not_equal(twin_of(calibration.graph, first)->producer->inputs[1]->name,
                            twin_of(calibration.graph, second)->producer->inputs[1]->name);
    assert_above(compare(test, &calibration, random_array(test, IMAGE, -1, 1)).sqnr_db, 28);
}

static void a_negative_scale_keeps_its_side_of_a_max_pool(const struct test *test) {
    for (int before = 0; before <= 1; before++) {
        struct builder builder = start_graph(test);
        struct value *x = add_conv(&builder, add_input(&builder, IMAGE), 8, WINDOW);
        x = add_pool(&builder, &qrt_op_max_pool, add_scaling(&builder, x, before ? -2 : 2, 0),
                     WINDOW);
        add_output(&builder,
                   add_conv(&builder, add_scaling(&builder, x, before ? 3 : -3, 0), 4, POINTWISE));
        assert_above(compare_on_noise(&builder, (struct settings){0}).sqnr_db, 33);
    }
}

static void scores_keep_their_precision_beside_boxes(const struct test *test) {
    struct builder builder = start_graph(test);
    struct value *x =
        add_relu(&builder, add_conv(&builder, add_input(&builder, IMAGE), 16, WINDOW));
    struct value *boxes = add_scaling(&builder, add_conv(&builder, x, 4, POINTWISE), 200, 320);
    struct value *scores = add_unary(&builder, UNARY_SIGMOID, add_conv(&builder, x, 1, POINTWISE));
    add_output(&builder, add_node(&builder, &qrt_op_concat, &(struct axis_attributes){3},
                                  INPUTS(boxes, scores)));
    struct calibration calibration = calibrate_on_noise(&builder, (struct settings){0});
    assert_true(calibration.findings.int8_mac_share == 1);
    struct comparison outputs = compare(test, &calibration, random_array(test, IMAGE, -1, 1));
    for (int64_t i = 4; i < outputs.count; i += 5)
        assert_float_equal(outputs.found[i], outputs.exact[i], 0.015);
}

/* Both sides ride on a large offset, which the subtraction removes. */
static void a_small_difference_is_widened_at_no_cost(const struct test *test) {
    struct builder builder = start_graph(test);
    struct value *x = add_input(&builder, IMAGE);
    struct value *teacher = add_conv(&builder, x, 8, WINDOW);
    struct value *student = add_conv(&builder, x, 8, WINDOW);
    for (int c = 0; c < 8; c++)
        bias_of(teacher)[c] = bias_of(student)[c] = 500;
    struct value *difference = add_binary(&builder, BINARY_SUBTRACT, teacher, student);
    struct value *square = add_binary(&builder, BINARY_MULTIPLY, difference, difference);
    add_output(&builder, add_conv(&builder, square, 4, POINTWISE));

    struct calibration calibration = calibrate_on_noise(&builder, (struct settings){0});
    assert_int_equal(finding_of(&calibration.findings, difference).precision, FLOAT_WIDENED);
    assert_true(calibration.findings.int8_mac_share == 1);
    assert_above(compare(test, &calibration, random_array(test, IMAGE, -1, 1)).sqnr_db, 30);
    assert_above(
        15, compare_on_noise(&builder, (struct settings){.disabled[PASS_WIDEN] = true}).sqnr_db);

    struct settings forced = {.force = {(const char *[]){"binary"}, 1}};
    calibration = calibrate_on_noise(&builder, forced);
    assert_int_equal(finding_of(&calibration.findings, difference).precision, PRECISION_INT8);
}

static void a_layer_whose_input_needs_float_stays_in_float(const struct test *test) {
    struct builder builder = start_graph(test);
    struct value *x = add_scaling(&builder, add_input(&builder, IMAGE), 1, 1000);
    struct value *first = add_conv(&builder, x, 8, POINTWISE);
    for (int i = 0; i < 8 * 8; i++)
        bias_of(first)[i / 8] -= 1000 * weights_of(first)[i];
    struct value *second = add_conv(&builder, add_relu(&builder, first), 8, WINDOW);
    add_output(&builder, second);
    struct calibration calibration = calibrate_on_noise(&builder, (struct settings){0});
    assert_int_equal(finding_of(&calibration.findings, first).precision, FLOAT_WIDENED);
    assert_int_equal(finding_of(&calibration.findings, second).precision, PRECISION_INT8);
    assert_above(compare(test, &calibration, random_array(test, IMAGE, -1, 1)).sqnr_db, 35);
}

static void integer_outputs_are_judged_by_the_floats_that_decide_them(const struct test *test) {
    for (int mask = 0; mask <= 1; mask++) {
        struct builder builder = start_graph(test);
        struct value *x = add_scaling(&builder, add_input(&builder, IMAGE), 1, 1000);
        struct value *first = add_conv(&builder, x, 8, POINTWISE);
        for (int i = 0; i < 8 * 8; i++)
            bias_of(first)[i / 8] -= 1000 * weights_of(first)[i];
        struct value *logits = add_conv(&builder, add_relu(&builder, first), 8, WINDOW);
        struct value *shares =
            add_node(&builder, &qrt_op_softmax, &(struct axis_attributes){3}, INPUTS(logits));
        add_output(&builder,
                   mask ? qrt_build_with_number(builder.graph, "y", COMPUTE_LESS, shares, 0.1)
                        : qrt_build_top(builder.graph, "y", shares, 3,
                                        (struct top_attributes){.count = DIM_ONE}));
        struct calibration calibration = calibrate_on_noise(&builder, (struct settings){0});
        assert_int_equal(finding_of(&calibration.findings, first).precision, FLOAT_WIDENED);
        assert_int_equal(finding_of(&calibration.findings, logits).precision, PRECISION_INT8);
        assert_above(60, finding_of(&calibration.findings, logits).output_sqnr_db);
    }
}

static void samples_of_many_lengths_calibrate_and_stay_dynamic(const struct test *test) {
    struct builder builder = start_graph(test);
    struct dim_table *dims = builder.graph->dims;
    struct shape shape = {3,
                          {qrt_dim_symbol(dims, (struct symbol){"batch", 1, 4}),
                           qrt_dim_symbol(dims, (struct symbol){"length", 1, 64}),
                           qrt_dim(dims, 8)}};
    struct value *x = qrt_graph_input(builder.graph, "input", QRT_F32, shape);
    x = add_unary(&builder, UNARY_GELU, add_dense(&builder, x, 16));
    add_output(&builder, add_dense(&builder, x, 4));
    struct array arrays[SAMPLES];
    for (int i = 0; i < SAMPLES; i++)
        arrays[i] = random_array(test, DIMS(1 + i % 2, 1 + i, 8), -1, 1);
    for (enum range_method method = RANGES_AUTO; method <= RANGES_ENTROPY; method++) {
        struct calibration calibration =
            calibrate(test, builder.graph, samples_of(test, arrays, SAMPLES),
                      (struct settings){.ranges = method});
        assert_above(compare(test, &calibration, random_array(test, DIMS(4, 64, 8), -1, 1)).sqnr_db,
                     method == RANGES_ENTROPY ? 20 : 32);
    }
}

static void a_filter_bank_on_a_waveform_stays_in_float(const struct test *test) {
    for (uint32_t taps = 8; taps <= 64; taps *= 8) {
        struct builder builder = start_graph(test);
        struct value *waveform = add_input(&builder, DIMS(1, 1, 256, 1));
        struct value *filters =
            add_constant(&builder, random_array(test, DIMS(8, 1, taps, 1), -1, 1));
        struct value *bias = add_constant(&builder, random_array(test, DIMS(8), 0, 0));
        struct conv_attributes frames = {{{1, taps}, {1, taps / 2}, {1, 1}}, .groups = 1};
        add_output(&builder,
                   add_node(&builder, &qrt_op_conv, &frames, INPUTS(waveform, filters, bias)));
        struct calibration calibration =
            calibrate(test, builder.graph, random_samples(test, DIMS(1, 1, 256, 1), SAMPLES),
                      (struct settings){0});
        assert_true(calibration.findings.int8_mac_share == (taps < 64));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(tiny_weights_keep_a_large_bias),
        TEST(a_zero_channel_is_exactly_zero),
        TEST(zero_data_gives_a_warning_and_a_working_plan),
        TEST(a_sample_with_nan_costs_no_accuracy),
        TEST(a_class_masked_by_its_bias_stays_masked),
        TEST(a_huge_pad_stays_out_of_the_range),
        TEST(shared_weights_are_rounded_for_each_reader),
        TEST(a_negative_scale_keeps_its_side_of_a_max_pool),
        TEST(scores_keep_their_precision_beside_boxes),
        TEST(a_small_difference_is_widened_at_no_cost),
        TEST(a_layer_whose_input_needs_float_stays_in_float),
        TEST(a_filter_bank_on_a_waveform_stays_in_float),
        TEST(integer_outputs_are_judged_by_the_floats_that_decide_them),
        TEST(samples_of_many_lengths_calibrate_and_stay_dynamic),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
