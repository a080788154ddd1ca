/* The TFLite writer: round trips, the format's rules, and what it says of its cost. */
#include "calib/ops/build.h"
#include "importers/common/names.h"
#include "importers/tflite/schema.h"
#include "tests/support/export.h"
#include "tests/support/fixtures.h"
#include "tests/support/networks.h"

#include <string.h>

#define FILE_NAME "model.tflite"

/* The file rounds tensors that the plan does not. */
enum { NETWORK_DB = 25, RANDOM_DB = 18, FIXTURE_DB = 24 };

static void networks_come_back(const struct test *test) {
    check_exported_networks(test, FILE_NAME, NETWORK_DB);
}

static void random_graphs_come_back(const struct test *test) {
    check_exported_random_graphs(test, FILE_NAME, 60, RANDOM_DB);
}

static void fixtures_come_back(const struct test *test) {
    const struct fixture_exports exports = {FILE_NAME, FIXTURE_DB,
                                            CHOICES("has no form for", "needs fixed sizes")};
    for (const char *const *folder =
             CHOICES("general", "keras", "onnx_quantized", "recurrent", "tflite", "transformers");
         *folder; folder++)
        check_exported_fixtures(test, qrt_format(test->region, FIXTURE("%s"), *folder), &exports);
}

/* Calibrates a graph with one input, and compares on the first sample. */
static bool try_export(const struct test *test, struct round_trip trip, qrt_shape shape,
                       struct round_trip_result *result) {
    struct sample first;
    trip.file = FILE_NAME;
    trip.samples = random_samples(test, shape, 16);
    assert_ok(test, trip.samples->read(trip.samples, 0, test->region, &first, test->error));
    trip.inputs = first.inputs;
    return try_round_trip(test, trip, result);
}

static struct tflite_subgraph read_file(const struct test *test) {
    struct bytes file;
    struct tflite_model model;
    const char *path = qrt_format(test->region, "%s/" FILE_NAME, test->folder);
    assert_ok(test, qrt_file_map(test->region, path, &file, test->error));
    assert_true(qrt_tflite_parse(test->region, file, &model));
    return model.subgraphs[0];
}

static bool is_among(const char *kind, const char *const *kinds) {
    while (*kinds && strcmp(*kinds, kind) != 0)
        kinds++;
    return *kinds;
}

static int count_ops(const struct tflite_subgraph *file, const char *kind) {
    int count = 0;
    for (int i = 0; i < file->operator_count; i++)
        count += strcmp(file->operators[i].kind, kind) == 0;
    return count;
}

static const char *warning_with(const struct round_trip_result *result, const char *text) {
    for (size_t i = 0; i < result->reporter.warning_count; i++)
        if (strstr(result->reporter.warnings[i], text))
            return result->reporter.warnings[i];
    return "";
}

/* What LiteRT's kernels insist on, and qrt's reader does not. */
static void check_rules(const struct tflite_subgraph *file, const struct tflite_operator *op) {
    const struct tflite_tensor *output = &file->tensors[op->outputs.items[0]];
    const struct tflite_tensor *input = &file->tensors[op->inputs.items[0]];
    assert_int_equal(output->type, TFLITE_S8);
    assert_int_equal(output->grid.count, 1);
    float scale = output->grid.scales[0];
    int zero_point = output->grid.zero_points[0];
    int sharing = is_among(op->kind, CHOICES("CONCATENATION", "MAXIMUM", "MINIMUM"))
                      ? op->inputs.count
                      : is_among(op->kind, CHOICES("MAX_POOL_2D", "AVERAGE_POOL_2D", "PAD", "PADV2",
                                                   "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR",
                                                   "RESHAPE", "TRANSPOSE", "SLICE"));
    for (int i = 0; i < sharing; i++) {
        const struct model_grid *grid = &file->tensors[op->inputs.items[i]].grid;
        assert_true(grid->scales[0] == scale && grid->zero_points[0] == zero_point);
    }
    if (is_among(op->kind, CHOICES("LOGISTIC", "SOFTMAX")))
        assert_true(scale == 1.0F / 256 && zero_point == INT8_MIN);
    if (!is_among(op->kind, CHOICES("CONV_2D", "DEPTHWISE_CONV_2D")))
        return;
    const struct tflite_tensor *weights = &file->tensors[op->inputs.items[1]];
    const struct tflite_tensor *bias = &file->tensors[op->inputs.items[2]];
    assert_null(memchr(weights->data.data, INT8_MIN, weights->data.size));
    assert_int_equal((uintptr_t)weights->data.data % 16, 0);
    assert_int_equal(bias->type, TFLITE_I32);
    for (int64_t c = 0; c < weights->grid.count; c++) {
        assert_int_equal(weights->grid.zero_points[c], 0);
        assert_true(bias->grid.scales[c] == input->grid.scales[0] * weights->grid.scales[c]);
    }
}

static void networks_keep_the_rules(const struct test *test) {
    for (enum family family = 0; family < FAMILY_COUNT; family++) {
        struct round_trip trip = {.graph = build_network(test, family), .least_db = NETWORK_DB};
        struct round_trip_result result;
        assert_ok(test, try_export(test, trip, NETWORK_SAMPLE, &result));
        assert_mentions(warning_with(&result, "batch"), "its batch is 1", "--shape");
        struct tflite_subgraph file = read_file(test);
        const struct tflite_tensor *input = &file.tensors[file.inputs.items[0]];
        assert_string_equal(file.signature, "serving_default");
        assert_int_equal(input->type, TFLITE_S8);
        assert_memory_equal(input->shape.items, NETWORK_SAMPLE.dims, 4 * sizeof(int64_t));
        for (int i = 0; i < file.operator_count; i++)
            check_rules(&file, &file.operators[i]);
        if (family == RESNET) /* Its ReLUs are fused. */
            assert_int_equal(count_ops(&file, "MAXIMUM") + count_ops(&file, "QUANTIZE"), 0);
    }
}

/* Whether the weights are the plan's or the writer's own. */
static void a_bias_outweighs_tiny_weights(const struct test *test) {
    for (size_t excluded = 0; excluded < 2; excluded++) {
        struct builder builder = start_graph(test);
        struct value *x = add_input(&builder, DIMS(1, 4));
        struct value *weights = add_constant(&builder, random_array(test, DIMS(2, 4), 0, 1e-7F));
        struct array bias = {QRT_F32, DIMS(2), (float[]){5, -4.5F}};
        add_output(&builder, add_node(&builder, &qrt_op_dense, NULL,
                                      INPUTS(x, weights, add_constant(&builder, bias))));
        struct round_trip trip = {.graph = builder.graph,
                                  .settings.exclude = {(const char *[]){"dense"}, excluded},
                                  .least_db = 40};
        assert_ok(test, try_export(test, trip, DIMS(1, 4), NULL));
    }
}

static void obstacles_are_listed_together(const struct test *test) {
    struct builder builder = start_graph(test);
    struct value *x = add_input(&builder, DIMS(1, 8, 8, 2));
    x = add_pool(&builder, &qrt_op_max_pool, x,
                 (struct square){2, .dilation = 2, .unpadded = true});
    struct compute_attributes modulo = {{.function = COMPUTE_MODULO}, QRT_F32};
    add_output(&builder, add_node(&builder, &qrt_op_compute, &modulo, INPUTS(x, x)));
    /* There are no samples, so calibration would fail otherwise. */
    assert_refused(
        test, try_round_trip(test, (struct round_trip){FILE_NAME, .graph = builder.graph}, NULL),
        "a dilated pool", "MODULO of f32");
}

static void open_sizes_and_fp32_are_refused(const struct test *test) {
    struct builder builder = start_graph(test);
    dim_id length = qrt_dim_symbol(builder.graph->dims, (struct symbol){"length", 1, 9});
    add_output(&builder, add_relu(&builder, qrt_graph_input(builder.graph, "x", QRT_F32,
                                                            (struct shape){2, {DIM_ONE, length}})));
    struct round_trip trip = {FILE_NAME, .graph = builder.graph};
    assert_refused(test, try_round_trip(test, trip, NULL), "'x' is 1xlength", "--shape");
    trip.graph = build_network(test, RESNET);
    trip.settings.fp32 = true;
    assert_refused(test, try_round_trip(test, trip, NULL), "--precision fp32");
}

/* Small numbers ride on large ones for a while, which costs nothing in f32. */
static void a_ruinous_tensor_is_named(const struct test *test) {
    struct builder builder = start_graph(test);
    struct value *x = add_dense(&builder, add_input(&builder, DIMS(32, 8)), 8);
    struct value *far = add_binary(
        &builder, BINARY_ADD, x, add_constant(&builder, random_array(test, DIMS(32, 8), 500, 900)));
    struct value *near = add_binary(
        &builder, BINARY_SUBTRACT, far,
        add_constant(&builder, qrt_value_array(builder.graph, far->producer->inputs[1])));
    add_output(&builder, near);
    struct round_trip_result result;
    struct round_trip trip = {.graph = builder.graph, .least_db = -INFINITY};
    assert_ok(test, try_export(test, trip, DIMS(32, 8), &result));
    json_t *worst = json_array_get(json_object_get(result.summary, "rounded"), 0);
    assert_string_equal(json_string_value(json_object_get(worst, "name")), far->name);
    assert_true(json_number_value(json_object_get(worst, "sqnr_db")) < 6);
    assert_true(json_number_value(json_object_get(result.summary, "sqnr_db")) < 6);
    assert_true(json_number_value(json_object_get(result.summary, "plan_sqnr_db")) > 30);
    assert_mentions(warning_with(&result, "f32"),
                    qrt_format(test->region, "f32: '%s' (", far->name), "the plan's");
}

/* The mean of (a - b)^2 over channels, padded and enlarged, as an anomaly detector ends. */
static struct graph *build_anomaly_map(const struct test *test) {
    struct builder builder = start_graph(test);
    struct value *x = add_input(&builder, DIMS(1, 12, 12, 64));
    struct value *difference =
        add_binary(&builder, BINARY_SUBTRACT, qrt_build_span(builder.graph, "a", x, 3, 0, 32),
                   qrt_build_span(builder.graph, "b", x, 3, 32, 32));
    x = add_binary(&builder, BINARY_MULTIPLY, difference, difference);
    x = add_node(&builder, &qrt_op_reduce, &(struct reduce_attributes){REDUCE_MEAN, {[3] = true}},
                 INPUTS(x));
    x = add_node(&builder, &qrt_op_pad,
                 &(struct pad_attributes){{0, DIM_ONE, DIM_ONE}, {0, DIM_ONE, DIM_ONE}, 0},
                 INPUTS(x));
    dim_id size = qrt_dim(builder.graph->dims, 40);
    struct resize_attributes resize = {{RESIZE_LINEAR, RESIZE_HALF_PIXEL, 0, {0}}, {size, size}};
    add_output(&builder, add_node(&builder, &qrt_op_resize, &resize, INPUTS(x)));
    return builder.graph;
}

/* In calibration the halves are alike. Then a few pixels have nothing in common, and score about
 * ten times the highest that was seen. */
static void an_anomaly_map_keeps_its_detail_and_its_faults(const struct test *test) {
    enum { SAMPLES = 4, PIXELS = 144, HALF = 32 };
    struct sample list[SAMPLES + 1];
    for (int i = 0; i <= SAMPLES; i++) {
        struct array image = random_array(test, DIMS(1, 12, 12, 2 * HALF), -1, 1);
        for (int pixel = i == SAMPLES ? 6 : 0; pixel < PIXELS; pixel++)
            for (float *a = (float *)image.data + pixel * 2 * HALF, *end = a + HALF; a < end; a++)
                a[HALF] = *a + a[HALF] * 0.4F;
        list[i] =
            (struct sample){"image", qrt_arrays_copy(test->region, &image, 1), .label = NO_LABEL};
    }
    struct samples good = qrt_samples_listed(list, SAMPLES);
    for (int i = 0; i <= SAMPLES; i += SAMPLES) {
        struct round_trip trip = {FILE_NAME, build_anomaly_map(test), &good,
                                  .inputs = list[i].inputs, .least_db = 20};
        struct round_trip_result result;
        assert_ok(test, try_round_trip(test, trip, &result));
        assert_mentions(warning_with(&result, "squared difference"), "holding up to");
    }
    struct tflite_subgraph file = read_file(test);
    assert_int_equal(count_ops(&file, "SQUARED_DIFFERENCE"), 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(networks_come_back),
        TEST(random_graphs_come_back),
        TEST(fixtures_come_back),
        TEST(networks_keep_the_rules),
        TEST(a_bias_outweighs_tiny_weights),
        TEST(obstacles_are_listed_together),
        TEST(open_sizes_and_fp32_are_refused),
        TEST(a_ruinous_tensor_is_named),
        TEST(an_anomaly_map_keeps_its_detail_and_its_faults),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
