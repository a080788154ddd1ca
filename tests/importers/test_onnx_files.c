/* Model files: their formats, tensors and signatures, sound and unsound. */
#include "calib/simplify/simplify.h"
#include "importers/file.h"
#include "runtime/format.h"
#include "tests/support/onnx.h"

#include <string.h>
#include <unistd.h>

#define BYTES(text) text, sizeof(text) - 1

static struct graph *import_path(const struct test *test, const char *path) {
    return qrt_import_model(test->region, &(struct import_request){.path = path}, test->error);
}

static struct graph *import_text(const struct test *test, const char *text,
                                 struct import_request request) {
    return import_onnx(test, write_onnx(test, 13, text), request);
}

static const char *in_folder(const struct test *test, const char *name) {
    return qrt_format(test->region, "%s/%s", test->folder, name);
}

/* Formats. */

static void other_files_are_recognised(const struct test *test) {
    static const struct {
        const char *bytes;
        size_t size;
        const char *advice;
    } cases[] = {
        {BYTES(""), "is empty"},
        {BYTES("PK\x03\x04...."), "torch.onnx.export"},
        {BYTES("\x80\x02\x8a\x0a"), "PyTorch checkpoint"},
        {BYTES("GGUF\x03"), "no graph"},
        {BYTES("node {\n  name"), "as_text=False"},
        {BYTES("\x80\x01\0\0\0\0\0\0{\"weight\""), "safetensors"},
        {BYTES("version https://git-lfs.github.com/spec/v1\n"), "git lfs pull"},
        {BYTES(PLAN_MAGIC "...."), "qrt plan"},
        {BYTES("<!DOCTYPE html>"), "web page"},
        {BYTES("hello"), "no ONNX, TensorFlow"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *path = write_test_file(test, "net.onnx", cases[i].bytes, cases[i].size);
        assert_refused(test, import_path(test, path), path, cases[i].advice);
    }
    assert_refused(test, import_path(test, in_folder(test, "gone.onnx")), "gone.onnx",
                   "No such file");
    assert_refused(test, import_path(test, test->folder), "is a folder");
}

static struct bytes sample_model(const struct test *test) {
    const char *text = "input x n,2,4,4; c = Conv x ~2,2,1,1 strides=1,1; s = Shape c;"
                       "g = Gather s 0,; t = Concat g -1, axis=0; p = Pad c 0,0,1,1,0,0,1,1;"
                       "m = MaxPool p kernel_shape=2,2; z = Resize m _ 1.,1.,2.,2.;"
                       "k = Slice z 1, 3, 2,; y = Reshape k t";
    struct bytes file;
    const char *path = save_onnx(test, write_onnx(test, 13, text), "whole.onnx");
    assert_ok(test,
              import_path(test, path) && qrt_file_map(test->region, path, &file, test->error));
    return file;
}

static void every_truncation_is_refused(const struct test *test) {
    struct bytes file = sample_model(test);
    for (size_t size = 1; size < file.size; size++)
        assert_refused(test, import_path(test, write_test_file(test, "cut.onnx", file.data, size)),
                       "cut.onnx", "truncated");
}

static void damage_is_refused_or_harmless(const struct test *test) {
    struct bytes file = sample_model(test);
    int refused = 0;
    for (int trial = 0; trial < 1000; trial++) {
        uint8_t *bytes = qrt_duplicate(test->region, file.data, file.size);
        bytes[random_between(test->random, 0, (int64_t)file.size - 1)] ^=
            (uint8_t)(1 << random_between(test->random, 0, 7));
        struct graph *graph =
            import_path(test, write_test_file(test, "bad.onnx", bytes, file.size));
        if (graph) {
            assert_ok(test, qrt_simplify(graph, &(struct settings){0}, test->error));
        } else {
            assert_mentions(test->error->message, "bad.onnx");
            refused++;
        }
    }
    assert_true(refused > 500);
}

static void deep_nesting_is_refused(const struct test *test) {
    onnx_message *model = write_onnx(test, 13, "input x 1; y = Relu x");
    for (int depth = 0; depth < 40; depth++) {
        onnx_message *outer = write_onnx(test, 13, "input x 1; y = If x then_branch=0");
        outer->graph->nodes[0]->attributes[0]->graph = model->graph;
        model = outer;
    }
    assert_refused(test, import_onnx(test, model, (struct import_request){0}), "too deeply");
}

static void the_opset_must_be_known(const struct test *test) {
    const char *text = "input x 1; y = Relu x";
    struct reporter reporter = {.region = test->region};
    struct import_request request = {.reporter = &reporter};
    assert_refused(test, import_onnx(test, write_onnx(test, 6, text), request), "opset is 6");
    assert_ok(test, import_onnx(test, write_onnx(test, 99, text), request));
    assert_int_equal(reporter.warning_count, 1);
    assert_mentions(reporter.warnings[0], "opset 99");
}

/* Tensors. */

static void assert_outputs(const struct test *test, const char *path, const float expected[2]) {
    struct graph *graph = import_path(test, path);
    assert_ok(test, graph);
    assert_int_equal(graph->outputs[0].value->type, QRT_F32);
    assert_memory_equal(graph->outputs[0].value->data, expected, 2 * sizeof *expected);
}

static void every_float_becomes_f32(const struct test *test) {
    const struct {
        enum onnx_element type;
        void *raw;
        size_t size;
        int32_t *typed;
    } cases[] = {
        {ONNX_F32, (float[]){-1.5F, 0x1p-24F}, 8, NULL},
        {ONNX_F64, (double[]){-1.5, 0x1p-24}, 16, NULL},
        {ONNX_F16, (uint16_t[]){0xBE00, 0x0001}, 4, NULL},
        {ONNX_BF16, (uint16_t[]){0xBFC0, 0x3380}, 4, NULL},
        {ONNX_F16, NULL, 0, (int32_t[]){0xBE00, 0x0001}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        onnx_message *model = write_onnx(test, 13, "input w 2; y = Identity w");
        onnx_tensor *tensor = add_onnx_tensor(test, model, "w", cases[i].type, DIMS(2));
        tensor->has_raw_data = cases[i].raw != NULL;
        tensor->raw_data = (ProtobufCBinaryData){cases[i].size, cases[i].raw};
        tensor->int32_data = cases[i].typed;
        tensor->n_int32_data = cases[i].typed ? 2 : 0;
        assert_outputs(test, save_onnx(test, model, "model.onnx"), (float[]){-1.5F, 0x1p-24F});
        tensor->dims[0] = 3;
        assert_refused(test, import_onnx(test, model, (struct import_request){0}), "tensor 'w'",
                       "shape 3 needs");
    }
}

/* A Constant whose two floats lie in `location`. */
static const char *save_external(const struct test *test, const char *name, const char *location,
                                 const char *offset) {
    onnx_message *model = write_onnx(test, 13, "y = Constant value=0");
    onnx_tensor *tensor = add_onnx_tensor(test, model, "", ONNX_F32, DIMS(2));
    model->graph->n_initializers = 0;
    Qrt__Onnx__Entry entries[2] = {QRT__ONNX__ENTRY__INIT, QRT__ONNX__ENTRY__INIT};
    entries[0].key = "location";
    entries[0].value = (char *)location;
    entries[1].key = "offset";
    entries[1].value = (char *)offset;
    tensor->external_data = (Qrt__Onnx__Entry *[]){&entries[0], &entries[1]};
    tensor->n_external_data = 2;
    tensor->has_data_location = true;
    tensor->data_location = ONNX_EXTERNAL;
    model->graph->nodes[0]->attributes[0]->type = ONNX_TENSOR;
    model->graph->nodes[0]->attributes[0]->tensor = tensor;
    return save_onnx(test, model, name);
}

static void external_data_is_read(const struct test *test) {
    const float values[] = {3, 4};
    uint8_t unaligned[1 + sizeof values] = {0};
    memcpy(unaligned + 1, values, sizeof values);
    write_test_file(test, "a/data/w..bin", unaligned, sizeof unaligned);
    assert_outputs(test, save_external(test, "a/m.onnx", "data/w..bin", "1"), values);
    assert_refused(test, import_path(test, save_external(test, "a/m.onnx", "data/w..bin", "2")),
                   "truncated");
    assert_refused(test, import_path(test, save_external(test, "a/m.onnx", "data/w..bin", "-1")),
                   "not a number");
    assert_refused(test, import_path(test, save_external(test, "a/m.onnx", "lost.bin", "0")),
                   "lost.bin", "copy");

    /* As in a download cache, where the model and its data are both links. */
    const char *model = save_external(test, "blobs/1", "w.bin", "0");
    const char *data = write_test_file(test, "blobs/2", values, sizeof values);
    assert_int_equal(symlink(model, in_folder(test, "a/linked.onnx")), 0);
    assert_int_equal(symlink(data, in_folder(test, "a/w.bin")), 0);
    assert_outputs(test, in_folder(test, "a/linked.onnx"), values);
}

static void external_data_stays_in_the_folder(const struct test *test) {
    const char *outside = write_test_file(test, "ab/w.bin", (float[]){3, 4}, 8);
    write_test_file(test, "a/m.onnx", "", 0);
    assert_int_equal(symlink(outside, in_folder(test, "a/link.bin")), 0);
    const char *locations[] = {"../ab/w.bin", outside, "link.bin"};
    for (size_t i = 0; i < COUNT_OF(locations); i++)
        assert_refused(test, import_path(test, save_external(test, "a/m.onnx", locations[i], "0")),
                       locations[i], "outside the model's folder");
}

/* Graphs and their signatures. */

static void unsupported_ops_are_listed_first_and_at_once(const struct test *test) {
    const char *text =
        "input x ?,?; input z 1; r = Relu x; a = Det r; b = Det a; unused = Unique x;"
        "y = DFT b z";
    assert_refused(test, import_text(test, text, (struct import_request){0}), "2 ops",
                   "Det, 2 nodes: 'a', 'b'", "DFT, 1 node: 'y'", "--outputs");
    struct import_request cut = {.outputs = (const char *[]){"r"},
                                 .output_count = 1,
                                 .shapes = &(struct shape_request){"x", 2, {{0, 1}, {0, 2}}},
                                 .shape_count = 1};
    struct graph *graph = import_text(test, text, cut);
    assert_ok(test, graph);
    assert_int_equal(graph->input_count, 1);
    assert_string_equal(graph->outputs[0].name, "r");
    cut.outputs[0] = "Used";
    assert_refused(test, import_text(test, text, cut), "'Used'", "'y'", "'unused'");
}

static void nodes_may_come_in_any_order(const struct test *test) {
    struct import_request request = {0};
    struct graph *graph = import_text(test, "input x 1; y = Abs r; r = Relu x; output y", request);
    assert_ok(test, graph);
    assert_string_equal(graph->first->name, "r");
    assert_refused(test, import_text(test, "r = Relu y; y = Abs r", request), "depends on itself");
    assert_refused(test, import_text(test, "y = Abs r", request), "nothing defines tensor 'r'");
    assert_refused(
        test,
        import_text(test, "input x 1,1,2; p,y = MaxPool x kernel_shape=1,; output y", request),
        "'y'", "optional output of MaxPool");
}

static void open_dimensions_need_a_flag(const struct test *test) {
    struct import_request request = {0};
    struct graph *graph = import_text(test, "input a:10 ?,3; input b -1,3; y = Add a b", request);
    assert_ok(test, graph);
    assert_int_equal(graph->inputs[0]->type, QRT_F32);
    assert_int_equal(graph->dims->symbol_count, 1);
    assert_int_equal(graph->dims->symbols[0].max, DEFAULT_MAX_BATCH);
    assert_refused(test, import_text(test, "input x n,3,h,w; y = Abs x", request),
                   "--shape x=nx3xNxN", "--dim h=MIN..MAX --dim w=MIN..MAX");
    assert_refused(test, import_text(test, "input x 1,?; y = Abs x", request), "--shape x=1xN");
    assert_refused(test, import_text(test, "input x; y = Abs x", request), "--shape x=");
}

static void requests_amend_the_inputs(const struct test *test) {
    const char *text = "input ids n,length; input mask n,length; y = Mul ids mask";
    struct shape_request shape = {"ids", 2, {{.size = 2}, {.symbol = "T"}}};
    struct symbol bound = {"T", 1, 512};
    struct import_request request = {
        .shapes = &shape, .shape_count = 1, .bounds = &bound, .bound_count = 1};
    struct graph *graph = import_text(test, text, request);
    assert_ok(test, graph);
    assert_string_equal(qrt_shape_name(graph, &graph->inputs[1]->shape), "2xT");
    assert_int_equal(qrt_dim_bounds(graph->dims, graph->inputs[1]->shape.dims[1]).max, 512);
    bound.name = "S";
    assert_refused(test, import_text(test, text, request), "--dim names 'S'", "'T'");
    shape.rank = 1;
    assert_refused(test, import_text(test, text, request), "'ids' 1 dimensions", "nxlength");
    shape.input = "tokens";
    assert_refused(test, import_text(test, text, request), "'tokens'", "'ids', 'mask'");
    shape.input = NULL;
    assert_refused(test, import_text(test, text, request), "needs an input's name");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(other_files_are_recognised),
        TEST(every_truncation_is_refused),
        TEST(damage_is_refused_or_harmless),
        TEST(deep_nesting_is_refused),
        TEST(the_opset_must_be_known),
        TEST(every_float_becomes_f32),
        TEST(external_data_is_read),
        TEST(external_data_stays_in_the_folder),
        TEST(unsupported_ops_are_listed_first_and_at_once),
        TEST(nodes_may_come_in_any_order),
        TEST(open_dimensions_need_a_flag),
        TEST(requests_amend_the_inputs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
