/* The ONNX writer: round trips, and the form of what it writes. */
#include "calib/graph/quantization.h"
#include "calib/quantize/bias.h"
#include "importers/common/names.h"
#include "importers/common/protobuf.h"
#include "importers/onnx/onnx.h"
#include "tests/support/export.h"
#include "tests/support/fixtures.h"
#include "tests/support/networks.h"
#include "tests/support/onnx.h"

#include <string.h>

#define FILE_NAME "model.onnx"
#define IMAGE DIMS(1, 6, 6, 8)

/* A tie that is rounded the other way moves an output by one step. The plan also rounds the
 * weights of attention and the states of recurrent layers, which some fixtures have. */
enum { INT8_DB = 35, FIXTURE_DB = 25 };

static void networks_come_back(const struct test *test) {
    check_exported_networks(test, FILE_NAME, INT8_DB);
}

static void random_graphs_come_back(const struct test *test) {
    check_exported_random_graphs(test, FILE_NAME, 24, INT8_DB);
}

static void fixtures_come_back(const struct test *test) {
    /* The last is a sound export, but the importer takes no Range that the data decides. */
    const struct fixture_exports exports = {FILE_NAME, FIXTURE_DB,
                                            CHOICES("no form for a running product",
                                                    "no form for an LSTM that clips",
                                                    "(Range): its length")};
    const char *const *folder =
        CHOICES("general", "onnx_control", "onnx_quantized", "recurrent", "transformers", "keras",
                "openvino", "tensorflow", "tflite");
    for (; *folder; folder++)
        check_exported_fixtures(test, qrt_format(test->region, FIXTURE("%s"), *folder), &exports);
}

/* Makes a round trip on random data, and returns the graph in the file. */
static const onnx_graph *export_int8(const struct test *test, struct round_trip trip,
                                     qrt_shape shape, struct round_trip_result *result) {
    struct array input = random_array(test, shape, -1, 1);
    trip.file = FILE_NAME;
    trip.samples = random_samples(test, shape, 16);
    trip.inputs = &input;
    trip.least_db = INT8_DB;
    struct bytes bytes;
    assert_ok(test, try_round_trip(test, trip, result) &&
                        qrt_file_map(test->region,
                                     qrt_format(test->region, "%s/" FILE_NAME, test->folder),
                                     &bytes, test->error));
    const onnx_message *model = qrt_protobuf_unpack(test->region, &qrt__onnx__model__descriptor,
                                                    bytes, &(enum protobuf_fault){0});
    assert_non_null(model);
    return model->graph;
}

static int count_ops(const onnx_graph *graph, const char *op) {
    int count = 0;
    for (size_t i = 0; i < graph->n_nodes; i++)
        count += strcmp(graph->nodes[i]->op, op) == 0;
    return count;
}

/* The op that writes a tensor, or else the first that reads it. */
static const char *neighbour(const onnx_graph *graph, const char *tensor, bool writer) {
    for (size_t i = 0; i < graph->n_nodes; i++) {
        const onnx_node *node = graph->nodes[i];
        if (strcmp(writer ? node->outputs[0] : node->inputs[0], tensor) == 0)
            return node->op;
    }
    return "nothing";
}

/* That is the pattern which runtimes fuse into int8. */
static void each_convolution_lies_between_roundings(const struct test *test) {
    for (enum family family = RESNET; family <= MOBILENET; family++) {
        struct round_trip trip = {.graph = build_network(test, family)};
        const onnx_graph *graph = export_int8(test, trip, NETWORK_SAMPLE, NULL);
        assert_true(count_ops(graph, "Conv") > 2);
        assert_int_equal(count_ops(graph, "Transpose"), 0);
        for (size_t i = 0; i < graph->n_nodes; i++) {
            const onnx_node *node = graph->nodes[i];
            if (strcmp(node->op, "Conv") != 0)
                continue;
            for (size_t k = 0; k < WEIGHTED_OPERAND_COUNT; k++)
                assert_string_equal(neighbour(graph, node->inputs[k], true), "DequantizeLinear");
            assert_string_equal(neighbour(graph, node->outputs[0], false), "QuantizeLinear");
        }
    }
}

/* A convolution with a ReLU6, a depthwise one, and a last. `layers` are their outputs. */
static struct graph *three_layers(const struct test *test, struct value *layers[3]) {
    struct builder builder = start_graph(test);
    layers[0] = add_conv(&builder, add_input(&builder, IMAGE), 8, (struct square){.size = 3});
    struct value *x = add_node(&builder, &qrt_op_clamp, &(struct clamp){0, 6}, INPUTS(layers[0]));
    layers[1] = add_conv(&builder, x, 8, (struct square){.size = 3, .groups = 8});
    layers[2] = add_conv(&builder, layers[1], 8, (struct square){.size = 1});
    add_output(&builder, layers[2]);
    return builder.graph;
}

static void scale_output(const struct graph *graph, const struct value *layer, int64_t output,
                         float weights_by, float bias_by) {
    struct value *const *inputs = layer->producer->inputs;
    struct array weights = qrt_value_array(graph, inputs[WEIGHTED_WEIGHTS]);
    int64_t length = qrt_array_elements(&weights) / weights.shape.dims[0];
    for (int64_t k = 0; k < length; k++)
        ((float *)weights.data)[output * length + k] *= weights_by;
    ((float *)inputs[WEIGHTED_BIAS]->data)[output] *= bias_by;
}

static const struct node *first_conv(const struct round_trip_result *result) {
    const struct node *node = result->planned.diagnosis.build->unfused->first;
    while (node->op != &qrt_op_conv)
        node = node->next;
    return node;
}

static void scales_per_channel_go_into_the_weights(const struct test *test) {
    struct value *layers[3];
    struct round_trip trip = {.graph = three_layers(test, layers)};
    for (int64_t c = 0; c < 8; c += 2) { /* One scale for all would lose these channels. */
        scale_output(trip.graph, layers[0], c, 1e-3F, 1e-3F);
        scale_output(trip.graph, layers[1], c, 1e3F, 1);
    }
    struct round_trip_result result;
    export_int8(test, trip, IMAGE, &result);
    assert_int_equal(grid_count(first_conv(&result)->outputs[0]->quantization), 8);
    assert_true(result.planned.diagnosis.trace.sqnr_db > 25);
}

static void every_bias_fits_an_int32(const struct test *test) {
    struct value *layers[3];
    struct round_trip trip = {.graph = three_layers(test, layers)};
    scale_output(trip.graph, layers[0], 0, 1e-12F, 1); /* As after a BatchNorm that died. */
    scale_output(trip.graph, layers[0], 1, 0, 1);
    scale_output(trip.graph, layers[0], 2, 1e-30F, 0);
    struct round_trip_result result;
    export_int8(test, trip, IMAGE, &result);
    struct integer_bias bias =
        qrt_integer_bias(result.planned.diagnosis.build->unfused, first_conv(&result));
    const float *exact = layers[0]->producer->inputs[WEIGHTED_BIAS]->data;
    for (int c = 0; c < 3; c++) {
        assert_true(isnormal(bias.scales[c]));
        assert_float_equal((float)bias.integers[c] * bias.scales[c], exact[c], 1e-5);
    }
}

static void a_layer_in_float_is_fenced_off(const struct test *test) {
    struct value *layers[3];
    struct round_trip trip = {.graph = three_layers(test, layers)};
    trip.settings.exclude = (struct patterns){(const char *[]){layers[2]->name}, 1};
    const onnx_graph *graph = export_int8(test, trip, IMAGE, NULL);
    const onnx_node *last = graph->nodes[graph->n_nodes - 3]; /* Then Transpose and Identity. */
    assert_string_equal(last->op, "Conv");
    assert_string_equal(neighbour(graph, last->inputs[0], true), "Clip");
    assert_string_equal(neighbour(graph, last->inputs[1], true), "nothing");
}

static void all_obstacles_are_listed_at_once(const struct test *test) {
    const char *text = "input x:2 4; input r 4; a = BitShift x x direction=LEFT; b = BitShift a x "
                       "direction=RIGHT; c = CumProd r 0; output b; output c";
    struct round_trip trip = {
        .file = FILE_NAME,
        .graph = import_onnx(test, write_onnx(test, 26, text), (struct import_request){0})};
    assert_ok(test, trip.graph);
    /* With no samples, calibration would have failed otherwise. */
    assert_refused(test, try_round_trip(test, trip, NULL), "ONNX", "a bit shift ('a' and 1 more)",
                   "a running product");
}

static void an_output_cannot_share_an_input_s_name(const struct test *test) {
    struct builder builder = start_graph(test);
    struct value *x = add_input(&builder, DIMS(1, 4));
    qrt_graph_output(builder.graph, x->name, add_relu(&builder, x));
    assert_refused(test, qrt_export_check(&qrt_onnx_export, builder.graph, test->error), x->name,
                   "shares its name");
}

/* The writer only points at the constant, so its memory is never read. */
static void more_than_2_gb_is_refused(const struct test *test) {
    struct builder builder = start_graph(test);
    add_output(&builder,
               add_constant(&builder, (struct array){QRT_F32, DIMS(3, 1 << 28), &(float){0}}));
    struct build build = {.unfused = builder.graph};
    struct export_model model = {.diagnosis = &(struct diagnosis){.build = &build}};
    assert_refused(test, qrt_export_write(&qrt_onnx_export, model, &(struct bytes){0}, test->error),
                   "3.00 GB", "at most 2 GB");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(networks_come_back),
        TEST(random_graphs_come_back),
        TEST(fixtures_come_back),
        TEST(each_convolution_lies_between_roundings),
        TEST(scales_per_channel_go_into_the_weights),
        TEST(every_bias_fits_an_int32),
        TEST(a_layer_in_float_is_fenced_off),
        TEST(all_obstacles_are_listed_at_once),
        TEST(an_output_cannot_share_an_input_s_name),
        TEST(more_than_2_gb_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
