/* The meaning of ONNX ops, above all where versions differ or ONNX's own tests are thin. */
#include "calib/ops/lower_bounds.h"
#include "tests/support/onnx.h"

#include <inttypes.h>

#define VALUES(...)                                                                                \
    (const float[]) {                                                                              \
        __VA_ARGS__                                                                                \
    }

/* 1, 2, 3, ... */
static struct array counting(const struct test *test, qrt_shape shape) {
    struct array array = qrt_array_create(test->region, QRT_F32, shape);
    for (int64_t i = 0; i < qrt_array_elements(&array); i++)
        ((float *)array.data)[i] = (float)(i + 1);
    return array;
}

static void assert_holds(const struct array *found, qrt_shape shape, const float *values) {
    assert_true(arrays_alike(&(struct array){.type = QRT_F32, .shape = shape}, found));
    for (int64_t i = 0; i < qrt_array_elements(found); i++)
        assert_float_equal(((const float *)found->data)[i], values[i], 1e-4F);
}

static const struct array *run(const struct test *test, int64_t opset, const char *text,
                               qrt_shape shape) {
    struct array input = counting(test, shape);
    return run_onnx(test, write_onnx(test, opset, text), &input);
}

/* With the symbols h and w in 1..64. */
static const struct array *run_dynamic(const struct test *test, int64_t opset, const char *text,
                                       qrt_shape shape) {
    struct symbol bounds[] = {{"h", 1, 64}, {"w", 1, 64}};
    const char *whole = qrt_format(test->region, "input x n,1,h,w; %s", text);
    struct graph *graph = import_onnx(test, write_onnx(test, opset, whole),
                                      (struct import_request){.bounds = bounds, .bound_count = 2});
    assert_ok(test, graph);
    struct array input = counting(test, shape);
    const struct array *outputs = qrt_graph_evaluate(test->region, graph, &input, test->error);
    assert_ok(test, outputs);
    return outputs;
}

static void softmax_flattens_before_opset_13(const struct test *test) {
    const char *text = "input x 1,2,2; z = Mul x 0.; y = Softmax z axis=1";
    assert_holds(run(test, 12, text, DIMS(1, 2, 2)), DIMS(1, 2, 2), VALUES(.25F, .25F, .25F, .25F));
    assert_holds(run(test, 13, text, DIMS(1, 2, 2)), DIMS(1, 2, 2), VALUES(.5F, .5F, .5F, .5F));
}

static void old_opsets_keep_lists_in_attributes(const struct test *test) {
    assert_holds(run(test, 9,
                     "input x 4; s = Slice x starts=1, ends=9,; p = Pad s pads=1,0 value=7.;"
                     "c = Clip p min=3. max=6.; u = Unsqueeze c axes=0,;"
                     "a,b = Split u axis=1 split=3,1; y = ReduceSum a axes=0, keepdims=0",
                     DIMS(4)),
                 DIMS(3), VALUES(6, 3, 3));
    assert_holds(run(test, 7, "input x 1,1,1,2; y = Upsample x scales=1.,1.,1.,2. mode=linear",
                     DIMS(1, 1, 1, 2)),
                 DIMS(1, 1, 1, 4), VALUES(1, 1.5F, 2, 2));
    assert_holds(run(test, 10, "input x 1,1,2,4; y = Resize x 1.,1.,0.6,0.6", DIMS(1, 1, 2, 4)),
                 DIMS(1, 1, 1, 2), VALUES(1, 3));
}

static void the_last_average_counts_only_its_own_padding(const struct test *test) {
    assert_holds(run(test, 19,
                     "input x 1,1,9; y = AveragePool x kernel_shape=7, strides=3, pads=3,3 "
                     "ceil_mode=1 count_include_pad=1",
                     DIMS(1, 1, 9)),
                 DIMS(1, 1, 4), VALUES(10 / 7.F, 28 / 7.F, 39 / 7.F, 24 / 6.F));
}

static void same_padding_follows_a_dynamic_size(const struct test *test) {
    const char *form = "k = Reshape 1.,1. 1,1,1,2; y = Conv x k strides=1,2 auto_pad=SAME_%s";
    const char *upper = qrt_format(test->region, form, "UPPER");
    const char *lower = qrt_format(test->region, form, "LOWER");
    assert_holds(run_dynamic(test, 11, upper, DIMS(1, 1, 1, 5)), DIMS(1, 1, 1, 3), VALUES(3, 7, 5));
    assert_holds(run_dynamic(test, 11, lower, DIMS(1, 1, 1, 5)), DIMS(1, 1, 1, 3), VALUES(1, 5, 9));
    assert_holds(run_dynamic(test, 11, lower, DIMS(1, 1, 1, 4)), DIMS(1, 1, 1, 2), VALUES(3, 7));
}

static void pads_copy_and_crop(const struct test *test) {
    static const struct {
        const char *mode;
        float values[6];
    } cases[] = {{"edge", {1, 1, 1, 2, 3, 3}},
                 {"reflect", {3, 2, 1, 2, 3, 2}},
                 {"wrap", {2, 3, 1, 2, 3, 1}}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *text = qrt_format(test->region, "y = Pad x 2,1 _ -1, mode=%s", cases[i].mode);
        assert_holds(run_dynamic(test, 19, text, DIMS(1, 1, 1, 3)), DIMS(1, 1, 1, 6),
                     cases[i].values);
    }
    assert_holds(run(test, 11, "input x 3; y = Pad x -1,1 9.", DIMS(3)), DIMS(3), VALUES(2, 3, 9));
}

static void a_flattened_batch_stays_dynamic(const struct test *test) {
    const char *text = "input x batch,3,4; s = Shape x; n = Gather s 0; u = Unsqueeze n 0,;"
                       "c = Concat u -1, axis=0; y = Reshape x c";
    struct graph *graph = import_onnx(test, write_onnx(test, 13, text), (struct import_request){0});
    assert_ok(test, graph);
    assert_string_equal(qrt_shape_name(graph, &graph->outputs[0].value->shape), "batchx12");
    assert_ptr_equal(graph->first, graph->last);
}

static void sizes_pass_through_floats(const struct test *test) {
    const char *sizes = "s = Shape x; l = Slice s 2, 4,; f = Cast l to=1; m = Mul f 1.5;"
                        "r = Floor m; i = Cast r to=7; k = Slice s 0, 2,; c = Concat k i axis=0;"
                        "y = Resize x _ _ c coordinate_transformation_mode=asymmetric "
                        "nearest_mode=floor";
    assert_holds(run_dynamic(test, 13, sizes, DIMS(1, 1, 1, 3)), DIMS(1, 1, 1, 4),
                 VALUES(1, 1, 2, 3));
    const char *scales = "s = Shape x; f = Cast s to=1; t = Mul f 1.,1.,1.,2.; d = Div t f;"
                         "y = Upsample x d";
    assert_holds(run_dynamic(test, 9, scales, DIMS(1, 1, 1, 2)), DIMS(1, 1, 1, 4),
                 VALUES(1, 1, 2, 2));
}

static void a_computed_start_counts_from_the_end_when_negative(const struct test *test) {
    const char *text = "s = Shape x start=3; d = Sub s 6; q = Div d 2; y = Slice x q 99, 3,";
    assert_holds(run_dynamic(test, 15, text, DIMS(1, 1, 1, 3)), DIMS(1, 1, 1, 1), VALUES(3));
    assert_holds(run_dynamic(test, 15, text, DIMS(1, 1, 1, 5)), DIMS(1, 1, 1, 5),
                 VALUES(1, 2, 3, 4, 5));
}

static void bytes_are_cast_to_floats(const struct test *test) {
    struct array input = {QRT_U8, DIMS(2), (uint8_t[]){0, 255}};
    onnx_message *model = write_onnx(test, 13, "input x:2 2; f = Cast x to=1; y = Div f 255.");
    assert_holds(run_onnx(test, model, &input), DIMS(2), VALUES(0, 1));
}

struct transposed_axis {
    int64_t size, taps, stride, dilation, before, after, extra, outputs;
};

static struct transposed_axis random_axis(struct random *random) {
    struct transposed_axis axis = {0};
    while (axis.outputs < 1) {
        axis.size = random_between(random, 1, 4);
        axis.taps = random_between(random, 1, 4);
        axis.stride = random_between(random, 1, 3);
        axis.dilation = random_between(random, 1, 2);
        axis.before = random_between(random, 0, 4);
        axis.after = random_between(random, 0, 4);
        axis.extra = random_between(random, 0, axis.stride - 1);
        axis.outputs = (axis.size - 1) * axis.stride + (axis.taps - 1) * axis.dilation + 1 +
                       axis.extra - axis.before - axis.after;
    }
    return axis;
}

/* Adds one input plane, through one kernel, to one output plane. */
static void scatter(struct transposed_axis rows, struct transposed_axis columns, const float *plane,
                    const float *kernel, float *output) {
    for (int64_t pixel = 0; pixel < rows.size * columns.size; pixel++)
        for (int64_t tap = 0; tap < rows.taps * columns.taps; tap++) {
            int64_t y = pixel / columns.size * rows.stride + tap / columns.taps * rows.dilation -
                        rows.before;
            int64_t x = pixel % columns.size * columns.stride +
                        tap % columns.taps * columns.dilation - columns.before;
            if (y >= 0 && y < rows.outputs && x >= 0 && x < columns.outputs)
                output[y * columns.outputs + x] += plane[pixel] * kernel[tap];
        }
}

static const char *pair(const struct test *test, int64_t first, int64_t second) {
    return qrt_format(test->region, "%" PRId64 ",%" PRId64, first, second);
}

/* Two groups, each from 2 channels to 3. */
static void transposed_convs_match_their_definition(const struct test *test) {
    for (int trial = 0; trial < 100; trial++) {
        struct transposed_axis h = random_axis(test->random), w = random_axis(test->random);
        onnx_message *model = write_onnx(
            test, 11,
            qrt_format(test->region,
                       "input x 1,4,%s; y = ConvTranspose x ~4,3,%s ~6 group=2 strides=%s "
                       "dilations=%s pads=%s,%s output_padding=%s",
                       pair(test, h.size, w.size), pair(test, h.taps, w.taps),
                       pair(test, h.stride, w.stride), pair(test, h.dilation, w.dilation),
                       pair(test, h.before, w.before), pair(test, h.after, w.after),
                       pair(test, h.extra, w.extra)));
        const float *weights = model->graph->initializers[0]->float_data;
        const float *bias = model->graph->initializers[1]->float_data;
        struct array input = random_array(test, DIMS(1, 4, h.size, w.size), -1, 1);
        int64_t area = h.outputs * w.outputs;
        float *expected = NEW(test->region, float, 6 * area);
        for (int64_t i = 0; i < 6 * area; i++)
            expected[i] = bias[i / area];
        for (int64_t from = 0; from < 4; from++)
            for (int64_t to = 0; to < 3; to++)
                scatter(h, w, (const float *)input.data + from * h.size * w.size,
                        weights + (from * 3 + to) * h.taps * w.taps,
                        expected + (from / 2 * 3 + to) * area);
        assert_holds(run_onnx(test, model, &input), DIMS(1, 6, h.outputs, w.outputs), expected);
    }
}

static void a_cubic_resize_follows_a_dynamic_size(const struct test *test) {
    assert_holds(run_dynamic(test, 18, "y = Resize x _ 1.,1.,1.,2. mode=cubic", DIMS(1, 1, 1, 2)),
                 DIMS(1, 1, 1, 4), VALUES(0.89453125F, 1.2265625F, 1.7734375F, 2.10546875F));
}

static struct graph *import_strides(const struct test *test, int64_t least) {
    const char *text = "input x n,1,w; a = Conv x ~1,1,10 strides=5,; b = Conv a ~1,1,3 strides=2,;"
                       "y = Conv b ~1,1,2 strides=2,";
    struct symbol bound = {"w", least, 999};
    struct graph *graph = import_onnx(test, write_onnx(test, 18, text),
                                      (struct import_request){.bounds = &bound, .bound_count = 1});
    assert_ok(test, graph);
    return graph;
}

static void a_bound_that_is_too_low_is_told_its_remedy(const struct test *test) {
    assert_refused(test, qrt_check_lower_bounds(import_strides(test, 1), test->error), "node 'a",
                   "add --dim w=30..999");
    assert_ok(test, qrt_check_lower_bounds(import_strides(test, 30), test->error));
}

static void strides_merge_into_one_division(const struct test *test) {
    const struct graph *graph = import_strides(test, 30);
    assert_string_equal(qrt_shape_name(graph, &graph->outputs[0].value->shape),
                        "nx1x((w+10)/20)-1");
}

static void refusals_name_the_node_and_the_cause(const struct test *test) {
    static const struct {
        const char *text, *cause;
    } cases[] = {
        {"y = Relu x slope=2", "attribute 'slope' = 2"},
        {"y = LeakyRelu x alpha=2", "attribute 'alpha'"},
        {"y = Resize x _ 1.,1.,2.,2. mode=cubic exclude_outside=1", "'exclude_outside' = 1"},
        {"y = Resize x _ 1.,2.,2.,2.", "only height and width"},
        {"y = Conv x ~4,3,1,1 group=3", "3 groups do not divide 4"},
        {"y = Conv x ~4,3,1,1 strides=0,1", "strides must lie in 1.."},
        {"y = Conv x x", "'x', must be stored in the model"},
        {"y = Conv x", "input number 2 is missing"},
        {"y = Pad x 1,1", "needs 8 pads"},
        {"y = Add x 2", "should be f32"},
        {"y = Transpose x perm=0,1,1,2", "axis 1 twice"},
        {"y = Reshape x 5,7", "cannot reshape batchx3x4x4 to 5x7"},
        {"y = Squeeze x", "--shape"},
        {"y = Gather x 3 axis=1", "index 3 is out of range"},
        {"y = BatchNormalization x ~3 ~3 ~3 ~3 training_mode=1", "training mode"},
        {"s = Shape x; y = ReduceSum x s", "'s', depends on a dynamic size"},
        {"s = Cast x to=7; y = Reshape x s", "not be computed from the data"},
        {"y = Where x x x", "should be bool"},
        {"y = TopK x 5", "cannot pick 5 of 4"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *text = qrt_format(test->region, "input x batch,3,4,4; %s", cases[i].text);
        assert_refused(test,
                       import_onnx(test, write_onnx(test, 18, text), (struct import_request){0}),
                       "model.onnx", "node 'y'", cases[i].cause);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(softmax_flattens_before_opset_13),
        TEST(old_opsets_keep_lists_in_attributes),
        TEST(the_last_average_counts_only_its_own_padding),
        TEST(same_padding_follows_a_dynamic_size),
        TEST(pads_copy_and_crop),
        TEST(a_flattened_batch_stays_dynamic),
        TEST(sizes_pass_through_floats),
        TEST(a_computed_start_counts_from_the_end_when_negative),
        TEST(bytes_are_cast_to_floats),
        TEST(transposed_convs_match_their_definition),
        TEST(a_cubic_resize_follows_a_dynamic_size),
        TEST(a_bound_that_is_too_low_is_told_its_remedy),
        TEST(strides_merge_into_one_division),
        TEST(refusals_name_the_node_and_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
