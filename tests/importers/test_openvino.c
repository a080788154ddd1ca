#include "calib/observe/engine.h"
#include "importers/file.h"
#include "tests/support/fixtures.h"
#include "tests/support/plan.h"

#include <stdlib.h>
#include <string.h>

static struct graph *import(const struct test *test, struct import_request request) {
    return qrt_import_model(test->region, &request, test->error);
}

static struct bytes fixture(const struct test *test, const char *path) {
    struct bytes bytes;
    assert_ok(test, qrt_file_map(test->region, path, &bytes, test->error));
    return bytes;
}

static struct graph *import_text(const struct test *test, const char *text) {
    const char *path = write_test_file(test, "model.xml", text, strlen(text));
    return import(test, (struct import_request){.path = path});
}

static void layers_match_openvino(const struct test *test) {
    check_fixtures(test, FIXTURE("openvino"));
}

static void a_missing_or_short_bin_is_named(const struct test *test) {
    struct bytes xml = fixture(test, FIXTURE("openvino/convolutions.xml"));
    struct bytes bin = fixture(test, FIXTURE("openvino/convolutions.bin"));
    struct import_request request = {.path = write_test_file(test, "m.v2.xml", xml.data, xml.size)};
    assert_refused(test, import(test, request), "m.v2.bin", "beside the .xml");
    write_test_file(test, "m.v2.bin", bin.data, bin.size / 2);
    assert_refused(test, import(test, request), "m.v2.bin", "truncated");
    write_test_file(test, "m.v2.bin", bin.data, bin.size);
    assert_ok(test, import(test, request));
}

static void other_xml_is_refused(const struct test *test) {
    assert_refused(test, import_text(test, "<net version=\"7\"></net>"), "version is 7", "ovc");
    assert_refused(test, import_text(test, "<net version=\"11\">\n<layers>"), "line 2");
    assert_refused(test, import_text(test, "<!DOCTYPE net []><net version=\"11\"/>"), "DOCTYPE");
    assert_refused(test, import_text(test, "<html></html>"), "web page");
}

#define PORTS(inputs, names)                                                                       \
    "<input>" inputs "</input><output><port id='9' names='" names "'/></output>"

/* As an editor on Windows saves it. With no constants, it needs no .bin file. */
static const char small[] =
    "\xEF\xBB\xBF<?xml version='1.0'?>\r\n<net version='10'><layers>\r\n"
    "<layer id='0' name='in' type='Parameter' version='opset1'>"
    "<data shape='1..8,3' element_type='f16'/>" PORTS(
        "", "") "</layer>\r\n"
                "<layer id='1' name='relu' type='ReLU' version='opset1'>%s" PORTS(
                    "<port id='0'/>",
                    "a\\,b, alias") "</layer>\r\n"
                                    "<layer id='2' name='out' type='Result' "
                                    "version='opset1'><input><port id='0'/></input></layer>"
                                    "</layers><edges><edge from-layer='0' from-port='9' "
                                    "to-layer='1' to-port='0'/>"
                                    "<edge from-layer='1' from-port='9' to-layer='2' "
                                    "to-port='0'/></edges></net>\r\n";

static const char *write_small(const struct test *test, const char *data) {
    const char *gap = strstr(small, "%s");
    const char *text =
        qrt_format(test->region, "%.*s%s%s", (int)(gap - small), small, data, gap + 2);
    return write_test_file(test, "small.xml", text, strlen(text));
}

static void a_tensor_goes_by_any_of_its_names(const struct test *test) {
    const char *names[] = {"a,b", "alias", "relu"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const struct graph *graph = import(
            test, (struct import_request){
                      .path = write_small(test, ""), .outputs = &names[i], .output_count = i > 0});
        assert_ok(test, graph);
        assert_string_equal(graph->inputs[0]->name, "in");
        assert_string_equal(graph->outputs[0].name, names[i]);
        assert_string_equal(qrt_shape_name(graph, &graph->inputs[0]->shape), "batchx3");
    }
}

static void an_unknown_attribute_is_refused(const struct test *test) {
    struct import_request request = {.path = write_small(test, "<data negative_slope='0.1'/>")};
    assert_refused(test, import(test, request), "'relu'", "negative_slope");
}

static struct graph *import_mean_variance(const struct test *test, const char *axes) {
    return import_text(
        test,
        qrt_format(test->region,
                   "<net version='11'><layers>"
                   "<layer id='0' name='in' type='Parameter' version='opset1'>"
                   "<data shape='1,2,1,2' element_type='f32'/><output><port id='9'/></output>"
                   "</layer><layer id='1' name='mvn' type='MVN' version='opset2'>"
                   "<data eps='1' across_channels='false' reduction_axes='%s'/>"
                   "<input><port id='0'/></input><output><port id='9'/></output></layer>"
                   "<layer id='2' name='out' type='Result' version='opset1'>"
                   "<input><port id='0'/></input></layer></layers><edges>"
                   "<edge from-layer='0' from-port='9' to-layer='1' to-port='0'/>"
                   "<edge from-layer='1' from-port='9' to-layer='2' to-port='0'/></edges></net>",
                   axes));
}

static void listed_axes_of_a_mean_override_its_flag(const struct test *test) {
    const struct graph *graph = import_mean_variance(test, "1,2,3");
    assert_ok(test, graph);
    struct array input = {QRT_F32, {4, {1, 2, 1, 2}}, (float[]){1, 1, 3, 3}};
    const struct array *output =
        qrt_engine_run(qrt_engine_create(test->region, graph, 1), &input, NULL, test->error);
    assert_ok(test, output);
    assert_memory_equal(output->data, ((float[]){-1, -1, 1, 1}), sizeof(float[4]));
    assert_refused(test, import_mean_variance(test, "3"), "reduction_axes");
}

static double int8_share_without_data(const struct test *test, const char *path) {
    struct graph *graph = import(test, (struct import_request){.path = path});
    assert_ok(test, graph);
    return compile_clone(test, graph, NULL, (struct settings){0})
        .diagnosis.build->findings.int8_mac_share;
}

static void quantized_models_need_no_data(const struct test *test) {
    assert_true(int8_share_without_data(test, FIXTURE("openvino/quantized.xml")) == 1);
}

static void quantized_models_of_the_corpus_run_in_int8(const struct test *test) {
    const char *corpus = getenv("QRT_CORPUS");
    const char *names[] = {"face-detection-adas-0001", "landmarks-regression-retail-0009"};
    if (!corpus || !*corpus)
        skip_test(test);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *path = qrt_format(test->region, "%s/openvino-omz/%s/FP16-INT8/%s.xml", corpus,
                                      names[i], names[i]);
        assert_true(int8_share_without_data(test, path) > 0.99);
    }
}

static void damage_does_no_harm(const struct test *test) {
    const char *names[] = {"convolutions", "moves", "recurrent", "loops", "detection", "quantized"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *path = qrt_format(test->region, FIXTURE("openvino/%s.xml"), names[i]);
        assert_true(check_damage(test, path, path, 40) > 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(layers_match_openvino),
        TEST(a_missing_or_short_bin_is_named),
        TEST(other_xml_is_refused),
        TEST(a_tensor_goes_by_any_of_its_names),
        TEST(an_unknown_attribute_is_refused),
        TEST(listed_axes_of_a_mean_override_its_flag),
        TEST(quantized_models_need_no_data),
        TEST(quantized_models_of_the_corpus_run_in_int8),
        TEST(damage_does_no_harm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
