/* The SavedModel writer: round trips, its grids, and the signature that it restores.
 * tensorflow_exports.py runs the same fixtures in TensorFlow. */
#include "calib/graph/name_map.h"
#include "calib/graph/quantization.h"
#include "calib/quantize/scales.h"
#include "importers/common/names.h"
#include "importers/tensorflow/export/writer.h"
#include "importers/tensorflow/ports.h"
#include "tests/cli/script.h"
#include "tests/importers/data_files.h"
#include "tests/support/export.h"
#include "tests/support/fixtures.h"
#include "tests/support/networks.h"
#include "tests/support/onnx.h"

#include <string.h>

#define FOLDER "model/"

/* A tie that is rounded the other way moves an output by one step. The plan also rounds the
 * weights of attention, which some fixtures have. */
enum { INT8_DB = 35, FIXTURE_DB = 25, FP32_DB = 100 };

static void networks_come_back(const struct test *test) {
    check_exported_networks(test, FOLDER, INT8_DB);
}

static void random_graphs_come_back(const struct test *test) {
    check_exported_random_graphs(test, FOLDER, 32, INT8_DB);
}

static void fixtures_come_back(const struct test *test) {
    const struct fixture_exports exports = {
        FOLDER, FIXTURE_DB,
        CHOICES("a branch or loop", "a recurrent layer", "scatter", "non-maximum suppression",
                "a size that the data decides", "a dilated pool")};
    const char *const *folder = CHOICES("general", "onnx_quantized", "transformers", "keras",
                                        "openvino", "tensorflow", "tflite");
    for (; *folder; folder++)
        check_exported_fixtures(test, qrt_format(test->region, FIXTURE("%s"), *folder), &exports);
}

static bool try_fp32(const struct test *test, const char *ops) {
    const char *text = qrt_format(test->region, "input x 1,2,9,8; %s", ops);
    struct array input = random_array(test, DIMS(1, 2, 9, 8), -1, 1);
    struct graph *graph = import_onnx(test, write_onnx(test, 19, text), (struct import_request){0});
    assert_ok(test, graph);
    return try_round_trip(test,
                          (struct round_trip){FOLDER, graph, .settings.fp32 = true,
                                              .inputs = &input, .least_db = FP32_DB},
                          NULL);
}

static void windows_that_tensorflow_lacks_are_spelled_out(const struct test *test) {
    const char *const *ops =
        CHOICES("y = AveragePool x kernel_shape=7,3 strides=3,2 pads=3,1,3,1 ceil_mode=1 "
                "count_include_pad=1",
                "y = AveragePool x kernel_shape=4,3 strides=3,2 pads=2,0,0,0 ceil_mode=1",
                "y = MaxPool x kernel_shape=2,3 strides=2,2 pads=1,0,0,0 ceil_mode=1",
                "y = Conv x ~4,1,3,3 group=2 strides=2,1 dilations=1,2 pads=2,0,0,1",
                "y = Resize x _ 1.,1.,1.7,0.6 mode=linear",
                "y = Resize x _ 1.,1.,1.7,0.6 nearest_mode=ceil");
    for (; *ops; ops++)
        if (!try_fp32(test, *ops))
            fail_msg("%s: %s", *ops, test->error->message);
}

static void all_obstacles_are_named(const struct test *test) {
    assert_refused(test,
                   try_fp32(test, "p = MaxPool x kernel_shape=2,2 dilations=2,2; y = NonZero p"),
                   "SavedModel", "a dilated pool ('p')", "a size that the data decides");
}

/* TensorFlow's own arithmetic on the attributes of a FakeQuantWithMinMaxArgs. */
static struct grid nudged(const tf_definition *node) {
    float low = node->attributes[0]->attribute->real, high = node->attributes[1]->attribute->real;
    float scale = (high - low) / UINT8_MAX;
    return (struct grid){scale,
                         (int32_t)roundf(clamp_float(-low / scale, (struct clamp){0, UINT8_MAX}))};
}

static void nudging_gives_back_every_grid_exactly(const struct test *test) {
    enum { GRIDS = 4000 };
    tf_graph graph = QRT__TF__GRAPH__INIT;
    struct tf_writer writer = {.region = test->region,
                               .message = &graph,
                               .names = qrt_name_map_create(test->region),
                               .scope = ""};
    const float *exponents = random_array(test, DIMS(GRIDS, 2), -8, 8).data;
    for (int i = 0; i < GRIDS; i++, exponents += 2) {
        struct clamp range = {-exp2f(exponents[0]), exp2f(exponents[1])};
        struct grid grid = qrt_channel_grid(qrt_fit_grid(test->region, &range, 1), 0);
        qrt_tf_emit_rounding(&writer, (struct tf_output){"x", TF_F32}, grid);
        assert_true(grids_equal(nudged(graph.nodes[i]), grid));
    }
}

static bool has_twin(const struct graph *graph, const struct graph *planned,
                     const struct node *layer) {
    const struct quantization *input = layer->inputs[WEIGHTED_INPUT]->quantization;
    struct grid grid = {qrt_largest_scale(input), input->zero_points[0]};
    struct array weights = qrt_value_array(planned, layer->inputs[WEIGHTED_WEIGHTS]);
    for (const struct node *node = graph->first; node; node = node->next) {
        if (node->op != layer->op)
            continue;
        struct array twin = qrt_value_array(graph, node->inputs[WEIGHTED_WEIGHTS]);
        if (twin.type == QRT_S8 && qrt_array_elements(&twin) == qrt_array_elements(&weights) &&
            memcmp(twin.data, weights.data, (size_t)qrt_array_elements(&twin)) == 0)
            return grids_equal(qrt_channel_grid(node->inputs[WEIGHTED_INPUT]->quantization, 0),
                               grid);
    }
    return false;
}

static void layers_keep_their_integers_and_grids(const struct test *test) {
    struct array input = random_array(test, NETWORK_SAMPLE, -1, 1);
    struct round_trip trip = {FOLDER, build_network(test, MOBILENET),
                              random_samples(test, NETWORK_SAMPLE, 8), .inputs = &input,
                              .least_db = INT8_DB};
    struct round_trip_result result;
    assert_ok(test, try_round_trip(test, trip, &result));
    const struct graph *planned = result.planned.diagnosis.build->unfused;
    int layers = 0;
    for (const struct node *node = planned->first; node; node = node->next) {
        layers += node->op->rule == RULE_WEIGHTED;
        if (node->op->rule == RULE_WEIGHTED &&
            !has_twin(result.imported.diagnosis.build->unfused, planned, node))
            fail_msg("'%s' has changed", node->name);
    }
    assert_true(layers > 3);
}

static const struct saved_signature *signature_of(const struct test *test, const char *path) {
    struct import_request request = {.path = path, .signature = "look_up"};
    struct graph *graph = qrt_import_model(test->region, &request, test->error);
    assert_ok(test, graph);
    return graph->signature;
}

static void assert_has_port(tf_port_entry *const *ports, size_t count,
                            const tf_port_entry *original) {
    size_t i = 0;
    while (i < count && strcmp(ports[i]->name, original->name) != 0)
        i++;
    assert_true(i < count);
    const Qrt__Tf__Port *port = ports[i]->port;
    assert_int_equal(port->type, original->port->type);
    assert_int_equal(port->shape->n_dims, original->port->shape->n_dims);
    for (size_t axis = 0; axis < port->shape->n_dims; axis++)
        assert_int_equal(port->shape->dims[axis]->size, original->port->shape->dims[axis]->size);
}

static void the_signature_is_the_originals(const struct test *test) {
    struct outcome outcome =
        script(test, "qrt compile " FIXTURE(
                         "tensorflow/module") " --signature look_up --precision fp32 --export m");
    assert_int_equal(outcome.status, 0);
    assert_mentions(outcome.errors, "'look_up' alone", "'add'");
    const tf_signature *original = signature_of(test, FIXTURE("tensorflow/module"))->message;
    const tf_signature *exported = signature_of(test, in_folder(test, "m"))->message;
    assert_true(exported->n_inputs == original->n_inputs &&
                exported->n_outputs == original->n_outputs);
    for (size_t i = 0; i < original->n_inputs; i++)
        assert_has_port(exported->inputs, exported->n_inputs, original->inputs[i]);
    for (size_t i = 0; i < original->n_outputs; i++)
        assert_has_port(exported->outputs, exported->n_outputs, original->outputs[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(networks_come_back),
        TEST(random_graphs_come_back),
        TEST(fixtures_come_back),
        TEST(windows_that_tensorflow_lacks_are_spelled_out),
        TEST(all_obstacles_are_named),
        TEST(nudging_gives_back_every_grid_exactly),
        TEST(layers_keep_their_integers_and_grids),
        TEST(the_signature_is_the_originals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
