/* Small ONNX models through whole plans, in fp32 and in int8, against the plain loops. */
#include "runtime/plan.h"
#include "tests/calib/calibration.h"
#include "tests/support/onnx.h"

#include <string.h>

/* Any wrong layout, border or grid falls far below these. */
enum { FP32_DB = 100, INT8_DB = 22, SAMPLES = 16 };

struct model {
    const char *name, *text;
};

static struct graph *import_text(const struct test *test, const char *text) {
    struct symbol bounds[] = {{"h", 4, 32}, {"w", 4, 32}};
    struct import_request request = {.bounds = bounds, .bound_count = strstr(text, ",h,w") ? 2 : 0};
    struct graph *graph = import_onnx(test, write_onnx(test, 18, text), request);
    assert_ok(test, graph);
    return graph;
}

/* With every open size at `size`. */
static qrt_shape input_shape(const struct test *test, const struct graph *graph, int64_t size) {
    const int64_t *dims = qrt_dim_values(test->region, graph->dims, (int64_t[]){size, size + 1});
    return qrt_shape_evaluate(&graph->inputs[0]->shape, dims);
}

static qrt_plan *check_plan(const struct test *test, struct model model, bool fp32) {
    const struct graph *graph = import_text(test, model.text);
    const struct samples *samples =
        fp32 ? NULL : random_samples(test, input_shape(test, graph, 6), SAMPLES);
    qrt_plan *plan = open_plan_bytes(
        test, compile_clone(test, graph, samples, (struct settings){.fp32 = fp32}).plan);
    struct array input = random_array(test, input_shape(test, graph, 7), -0.8F, 0.8F);
    const struct array *expected = qrt_graph_evaluate(test->region, graph, &input, test->error);
    assert_ok(test, expected);
    const struct array *found = run_plan(test, plan, input, 1);
    for (int i = 0; i < graph->output_count; i++) {
        assert_true(arrays_alike(&expected[i], &found[i]));
        if (!memcmp(expected[i].data, found[i].data,
                    qrt_tensor_bytes(found[i].type, &found[i].shape)))
            continue;
        double sqnr = sqnr_db(expected[i].data, found[i].data, qrt_array_elements(&found[i]));
        if (!(sqnr > (fp32 ? FP32_DB : INT8_DB)))
            fail_msg("%s in %s: output %d has %.1f dB", model.name, fp32 ? "fp32" : "int8", i,
                     sqnr);
    }
    return plan;
}

/* Returns the int8 plan. */
static qrt_plan *check_plans(const struct test *test, struct model model) {
    check_plan(test, model, true);
    return check_plan(test, model, false);
}

/* The steps that turn computed floats into u8. A gate, which is broadcast, does not count. */
static int count_quantizing_steps(const qrt_plan *plan) {
    int count = 0;
    for (const struct plan_step *step = plan->steps; step < plan->steps + plan->step_count;
         step++) {
        bool reads_floats = false;
        for (int slot = 0; slot < STEP_MAX_INPUTS; slot++) {
            if (step->operands[slot] == PLAN_NONE)
                continue;
            const struct plan_view *view = &plan->views[step->operands[slot]];
            const struct plan_buffer *buffer = &plan->buffers[view->buffer];
            bool gate = step->code == STEP_BINARY && view->strides[1] == DIM_ZERO &&
                        view->strides[2] == DIM_ZERO;
            reads_floats |=
                buffer->kind != BUFFER_CONSTANT && buffer->shape.type == QRT_F32 && !gate;
        }
        count += reads_floats && plan->views[step->operands[STEP_MAX_INPUTS]].shape.type == QRT_U8;
    }
    return count;
}

static void check_in_int8(const struct test *test, const struct model *models, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const qrt_plan *plan = check_plans(test, models[i]);
        if (count_quantizing_steps(plan) != 1 || count_steps(plan, STEP_FLOAT_CONV) ||
            count_steps(plan, STEP_FLOAT_DEPTHWISE))
            fail_msg("%s goes through floats between its layers", models[i].name);
    }
}

/* The layers under test take `a`, which has 8 channels, and make `z`. */
#define HEAD "input x 2,3,7,6; a = Conv x ~8,3,1,1 ~8; "
#define OPEN_HEAD "input x 1,3,h,w; a = Conv x ~8,3,1,1 ~8; "
#define TAIL(channels) "; y = Conv z ~4," #channels ",3,3 pads=1,1,1,1"
#define LINE_HEAD "input x 2,3,19; a = Conv x ~8,3,3; "
#define LINE_TAIL "; y = Conv z ~4,8,3 pads=1,1"
#define PADDED "~8,8,3,3 ~8 pads=1,1,1,1"
#define NORM "~8 ~8 ~8 1.,2.,3.,4.,1.,2.,3.,4."

static void every_conv_runs_in_int8(const struct test *test) {
    static const struct model models[] = {
        {"grouped", HEAD "z = Conv a ~6,4,3,3 ~6 group=2 pads=1,1,1,1" TAIL(6)},
        {"depthwise", HEAD "z = Conv a ~8,1,5,5 group=8 pads=2,2,2,2 strides=2,2" TAIL(8)},
        {"multiplier", HEAD "z = Conv a ~24,1,3,3 ~24 group=8 pads=1,0,1,2" TAIL(24)},
        {"dilated", HEAD "z = Conv a ~8,8,3,3 dilations=2,3 pads=2,3,2,3" TAIL(8)},
        {"asymmetric",
         HEAD "b = Conv a ~8,8,1,7 pads=0,3,0,3; z = Conv b ~8,8,7,1 pads=3,0,3,0" TAIL(8)},
        {"same upper", HEAD "z = Conv a ~8,8,4,2 strides=2,1 auto_pad=SAME_UPPER" TAIL(8)},
        {"same lower", HEAD "z = Conv a ~8,8,2,4 strides=1,3 auto_pad=SAME_LOWER" TAIL(8)},
        {"one channel", HEAD "b = Conv a ~1,8,1,1; z = Conv b ~8,1,3,3 pads=1,1,1,1" TAIL(8)},
        {"transposed", HEAD "z = ConvTranspose a ~8,5,4,4 ~5 strides=2,2 pads=1,1,1,1" TAIL(5)},
        {"transposed and grouped",
         HEAD "z = ConvTranspose a ~8,3,3,3 group=2 strides=2,3 output_padding=1,1" TAIL(6)},
        {"transposed depthwise", HEAD "z = ConvTranspose a ~8,1,4,4 group=8 strides=2,2" TAIL(8)},
        {"1-D", LINE_HEAD "b = Relu a; c = Conv b ~8,1,5 group=8 strides=2,; z = MaxPool c "
                          "kernel_shape=2," LINE_TAIL},
        {"1-D transposed", LINE_HEAD "z = ConvTranspose a ~8,8,3 strides=2," LINE_TAIL},
    };
    check_in_int8(test, models, COUNT_OF(models));
}

static void arithmetic_runs_in_int8(const struct test *test) {
    static const struct model models[] = {
        {"PReLU", HEAD "z = PRelu a ~8,1,1" TAIL(8)},
        {"leaky ReLU", HEAD "z = LeakyRelu a alpha=0.1" TAIL(8)},
        {"chain", HEAD "b = Tanh a; c = Mul b -2.; d = Clip c -1. 1.5; z = HardSwish d" TAIL(8)},
        {"forked table", HEAD "b = Sigmoid a; c = Tanh b; z = Sub c b" TAIL(8)},
        {"clip away from zero", HEAD "z = Clip a 0.25 1." TAIL(8)},
        {"square", HEAD "z = Mul a a" TAIL(8)},
        {"add to itself", HEAD "z = Add a a" TAIL(8)},
        {"stored addend", HEAD "z = Add a ~2,8,7,6" TAIL(8)},
        {"two residuals",
         HEAD "b = Conv a " PADDED "; c = Add b a; d = Add c a; z = Relu d" TAIL(8)},
        {"excite",
         HEAD "m = GlobalAveragePool a; e = Conv m ~8,8,1,1; s = Sigmoid e; z = Mul s a" TAIL(8)},
        {"spatial gate", HEAD "m = ReduceMax a 1,; s = Sigmoid m; z = Mul a s" TAIL(8)},
        {"mean of a row", HEAD "m = ReduceMean a 3,; z = Sub a m" TAIL(8)},
        {"norm before conv", HEAD "b = MaxPool a kernel_shape=2,2; n = BatchNormalization b " NORM
                                  "; z = Relu n" TAIL(8)},
        {"scale along the width", HEAD "z = Mul a ~6" TAIL(8)},
        {"average", HEAD "z = AveragePool a kernel_shape=3,3 strides=2,2 pads=1,1,1,1 ceil_mode=1 "
                         "count_include_pad=1" TAIL(8)},
        {"resize", HEAD "z = Resize a _ _ 2,8,11,4 mode=linear" TAIL(8)},
    };
    check_in_int8(test, models, COUNT_OF(models));
}

static void data_moves_in_int8(const struct test *test) {
    static const struct model models[] = {
        {"shuffle", HEAD
         "b = Reshape a 2,2,4,7,6; c = Transpose b perm=0,2,1,3,4; z = Reshape c 2,8,7,6" TAIL(8)},
        {"depth to space", HEAD "z = DepthToSpace a blocksize=2" TAIL(2)},
        {"pixel shuffle", HEAD "z = DepthToSpace a blocksize=2 mode=CRD" TAIL(2)},
        {"split", HEAD
         "b,c = Split a 3,5 axis=1; d = Conv c ~5,5,3,3 pads=1,1,1,1; z = Concat d b axis=1" TAIL(
             8)},
        {"strided slices", HEAD
         "b = Slice a 0,0 6,6 2,3 2,2; c = Slice a 1,1 6,6 2,3 2,2; z = Concat b c axis=1" TAIL(
             16)},
        {"pad with a value", HEAD "z = Pad a 0,0,1,2,0,0,2,1 1.5" TAIL(8)},
        {"pad the channels",
         HEAD "b = Conv a ~10,8,3,3 pads=1,1,1,1; p = Pad a 0,1,0,0,0,1,0,0; z = Add b p" TAIL(10)},
        {"reflect", HEAD "z = Pad a 0,0,2,1,0,0,1,2 mode=reflect" TAIL(8)},
        {"swap height and width", HEAD "z = Transpose a perm=0,1,3,2" TAIL(8)},
        {"swap channels and height", HEAD "z = Transpose a perm=0,2,1,3" TAIL(7)},
        {"1-D pad", LINE_HEAD "p = Pad a 0,0,2,0,0,0; z = Conv p ~8,8,3" LINE_TAIL},
        {"flatten", HEAD "f = Flatten a; g = Gemm f ~336,9 ~9; r = Relu g; y = MatMul r ~9,20"},
    };
    check_in_int8(test, models, COUNT_OF(models));
}

static void values_share_buffers_safely(const struct test *test) {
    static const struct model models[] = {
        {"joined twice", HEAD "z = Concat a a axis=1" TAIL(16)},
        {"in two concats",
         HEAD "b = Conv a " PADDED
              "; c = Concat a b axis=1; d = Concat b a axis=1; z = Add c d" TAIL(16)},
        {"wider border in a part",
         HEAD "b = Conv a ~8,8,5,5 pads=2,2,2,2; z = Concat a b axis=1" TAIL(16)},
        {"bordered parts in a row", HEAD "b = Conv a " PADDED "; z = Concat a b axis=3" TAIL(8)},
        {"bordered parts in a batch", HEAD "b = Conv a " PADDED "; z = Concat b a axis=0" TAIL(8)},
        {"pyramid", HEAD "b = MaxPool a kernel_shape=3,3 pads=1,1,1,1; c = MaxPool b "
                         "kernel_shape=3,3 pads=1,1,1,1; z = Concat a b c axis=1" TAIL(24)},
        {"clamped concat",
         HEAD "b = Conv a " PADDED "; c = Concat a b axis=1; z = Clip c 0. 6." TAIL(16)},
        {"stored part", HEAD "z = Concat ~2,2,7,6 a axis=1" TAIL(10)},
        {"empty part", HEAD "e = Slice a 0, 0, 1,; z = Concat e a axis=1" TAIL(8)},
        {"residual beside its sum",
         HEAD "b = Conv a " PADDED "; c = Add a b; z = Concat a c axis=1" TAIL(16)},
        {"pad beside a border",
         HEAD "p = Pad a 0,0,1,1,0,0,1,1 2.; b = Conv p ~8,8,3,3; c = Conv a " PADDED
              "; z = Add b c" TAIL(8)},
    };
    check_in_int8(test, models, COUNT_OF(models));
}

static void image_sizes_may_vary(const struct test *test) {
    static const struct model models[] = {
        {"same", OPEN_HEAD
         "b = Conv a ~8,8,4,3 strides=2,2 auto_pad=SAME_UPPER; c = MaxPool a kernel_shape=3,3 "
         "strides=2,2 auto_pad=SAME_LOWER; z = Concat b c axis=1" TAIL(16)},
        {"transposed", OPEN_HEAD "b = ConvTranspose a ~8,8,2,2 strides=2,2; c = Resize a _ "
                                 "1.,1.,2.,2.; z = Concat b c axis=1" TAIL(16)},
        {"depth to space", OPEN_HEAD "z = DepthToSpace a blocksize=2" TAIL(2)},
        {"1-D pad", "input x 1,3,h,w; f = Reshape x 1,3,-1; a = Conv f ~8,3,1; p = Pad a "
                    "0,0,2,0,0,0; z = Conv p ~8,8,3" LINE_TAIL},
        {"transposed with a norm", OPEN_HEAD
         "t = ConvTranspose a ~8,8,3,3 strides=2,2 pads=1,0,0,1; n = BatchNormalization t " NORM
         "; z = Tanh n" TAIL(8)},
        {"crop and join", OPEN_HEAD "b = Slice a 1, -1, 2,; z = Concat b a axis=2" TAIL(8)},
    };
    check_in_int8(test, models, COUNT_OF(models));
}

static void any_value_can_be_an_output(const struct test *test) {
    static const struct model models[] = {
        {"input", HEAD "output x; output a"},
        {"input alone", "input x 2,3; y = Identity x"},
        {"constant", HEAD "k = Identity ~3,2; output k; output a"},
        {"shape", HEAD "s = Shape x; output s; output a"},
        {"under two names", HEAD "b = Identity a; output a; output b"},
        {"listed twice", HEAD "output a; output a"},
        {"read again", HEAD "z = Relu a" TAIL(8) "; output a; output z; output y"},
        {"whole and part", "input x 3,5; a = MatMul x ~5,4; b = MatMul a ~4,4; c = Concat a b x "
                           "axis=1; output c; output b"},
        {"part read by a layer",
         "input x 3,5; a = MatMul x ~5,4; b = Softmax a; y = Concat a b axis=0"},
        {"depthwise", HEAD "y = Conv a ~8,1,3,3 group=8"},
        {"empty", HEAD "e = Slice a 0, 0, 2,; y = Relu e; output y; output a"},
        {"scalar", HEAD "r = Relu a; m = ReduceSum r keepdims=0; s = Sqrt m; y = Mul s m"},
        {"softmax over channels", HEAD "y = Softmax a axis=1"},
        {"detection heads", HEAD "b = Conv a " PADDED
                                 "; s = Transpose a perm=0,2,3,1; t = Transpose b perm=0,2,3,1; u "
                                 "= Reshape s 2,-1,4; v = Reshape t 2,-1,4; y = Concat u v axis=1"},
    };
    for (size_t i = 0; i < COUNT_OF(models); i++)
        check_plans(test, models[i]);
}

static void normalisation_is_part_of_quantizing(const struct test *test) {
    const qrt_plan *plan = check_plans(
        test,
        (struct model){
            "normalised",
            "input x 1,3,7,6; s = Sub x ~3,1,1; d = Reshape 2.,3.,4. 3,1,1; z = Div s d" TAIL(3)});
    assert_int_equal(count_steps(plan, STEP_AFFINE), 1);
    assert_int_equal(count_steps(plan, STEP_BINARY), 0);
    assert_int_equal(plan->steps[0].code, STEP_AFFINE);
    assert_int_equal(count_quantizing_steps(plan), 1);
    assert_int_equal(count_steps(plan, STEP_COPY), 1); /* Back to the model's layout. */
}

static void an_input_of_bytes_is_never_a_float(const struct test *test) {
    const struct graph *graph =
        import_text(test, "input x:2 1,7,6,3; f = Cast x to=1; s = Div f 127.5; n = Sub s 1.; z = "
                          "Transpose n perm=0,3,1,2" TAIL(3));
    struct array images[SAMPLES];
    for (int i = 0; i < SAMPLES; i++) {
        images[i] = qrt_array_create(test->region, QRT_U8, DIMS(1, 7, 6, 3));
        for (int64_t k = 0; k < qrt_array_elements(&images[i]); k++)
            ((uint8_t *)images[i].data)[k] = (uint8_t)random_between(test->random, 0, UINT8_MAX);
    }
    const struct samples *samples = samples_of(test, images, SAMPLES);
    const qrt_plan *plan =
        open_plan_bytes(test, compile_clone(test, graph, samples, (struct settings){0}).plan);
    const struct array *expected = qrt_graph_evaluate(test->region, graph, images, test->error);
    assert_ok(test, expected);
    const struct array *found = run_plan(test, plan, images[0], 1);
    assert_above(sqnr_db(expected->data, found->data, qrt_array_elements(found)), INT8_DB);
    assert_int_equal(count_quantizing_steps(plan), 0);
    assert_int_equal(count_steps(plan, STEP_FLOAT_CONV), 0);
}

static void a_transposed_conv_takes_its_norm_and_relu(const struct test *test) {
    const qrt_plan *plan = check_plans(
        test,
        (struct model){
            "decoder", HEAD
            "t = ConvTranspose a ~8,8,4,4 strides=2,2 pads=1,1,1,1; n = BatchNormalization t " NORM
            "; z = Relu n" TAIL(8)});
    assert_int_equal(count_steps(plan, STEP_AFFINE), 1);
}

static void a_weight_that_is_not_finite_spoils_only_its_own_output(const struct test *test) {
    const char *weights[] = {"-inf", "-nan"};
    for (size_t i = 0; i < COUNT_OF(weights); i++) {
        const struct graph *graph =
            import_text(test, qrt_format(test->region,
                                         "input x 1,2; k = Reshape 1.,%s,2.,3. 2,2; y = MatMul x k",
                                         weights[i]));
        const struct samples *samples = random_samples(test, DIMS(1, 2), SAMPLES);
        const qrt_plan *plan =
            open_plan_bytes(test, compile_clone(test, graph, samples, (struct settings){0}).plan);
        struct array input = {QRT_F32, DIMS(1, 2), (float[]){0.5F, 0.5F}};
        const float *y = run_plan(test, plan, input, 1)->data;
        assert_float_equal(y[0], 1.5F, 0.05F);
        assert_false(isfinite(y[1]));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(every_conv_runs_in_int8),
        TEST(arithmetic_runs_in_int8),
        TEST(data_moves_in_int8),
        TEST(values_share_buffers_safely),
        TEST(image_sizes_may_vary),
        TEST(any_value_can_be_an_output),
        TEST(normalisation_is_part_of_quantizing),
        TEST(an_input_of_bytes_is_never_a_float),
        TEST(a_transposed_conv_takes_its_norm_and_relu),
        TEST(a_weight_that_is_not_finite_spoils_only_its_own_output),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
