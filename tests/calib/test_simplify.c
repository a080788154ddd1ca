/* What each simplify pass makes of the patterns that exporters write. */
#include "calib/simplify/simplify.h"
#include "tests/support/onnx.h"

#include <string.h>

#define IMAGE "input x 2,4,6,6; "
#define CONV "~4,4,3,3 ~4 pads=1,1,1,1"
#define NORM "~4 ~4 ~4 1.,2.,3.,4."

static const char *list_ops(const struct test *test, const struct graph *graph) {
    const char *ops = "";
    for (const struct node *node = graph->first; node; node = node->next)
        ops = qrt_format(test->region, "%s%s%s", ops, *ops ? " " : "", node->op->name);
    return ops;
}

/* Simplifying must leave exactly `ops`, and the same results. */
static struct graph *check_with(const struct test *test, struct settings settings, const char *text,
                                const char *ops) {
    struct graph *graph = import_onnx(test, write_onnx(test, 18, text), (struct import_request){0});
    assert_ok(test, graph);
    const int64_t *dims = qrt_dim_values(test->region, graph->dims, (int64_t[]){3});
    struct array *inputs = NEW(test->region, struct array, graph->input_count);
    for (int i = 0; i < graph->input_count; i++)
        inputs[i] = random_array(test, qrt_shape_evaluate(&graph->inputs[i]->shape, dims), -4, 4);
    const struct array *before = qrt_graph_evaluate(test->region, graph, inputs, test->error);
    assert_ok(test, before && qrt_simplify(graph, &settings, test->error));
    assert_string_equal(list_ops(test, graph), ops);
    const struct array *after = qrt_graph_evaluate(test->region, graph, inputs, test->error);
    assert_ok(test, after);
    for (int i = 0; i < graph->output_count; i++) {
        assert_true(arrays_alike(&before[i], &after[i]));
        assert_true(sqnr_db(before[i].data, after[i].data, qrt_array_elements(&after[i])) > 90);
    }
    return graph;
}

static struct graph *check(const struct test *test, const char *text, const char *ops) {
    return check_with(test, (struct settings){0}, text, ops);
}

static void constants_fold(const struct test *test) {
    struct builder builder = start_graph(test);
    struct array constant = {QRT_F32, DIMS(2), (float[]){-1, 3}};
    struct value *folded = add_relu(&builder, add_constant(&builder, constant));
    add_output(&builder, add_binary(&builder, BINARY_MAX, add_input(&builder, DIMS(2)), folded));
    assert_ok(test, qrt_simplify(builder.graph, &(struct settings){0}, test->error));
    assert_string_equal(list_ops(test, builder.graph), "binary");
    assert_memory_equal(builder.graph->first->inputs[1]->data, ((float[]){0, 3}), 8);
}

static void identities_vanish(const struct test *test) {
    check(test,
          IMAGE "a = Flatten x; b = Reshape a 2,4,6,6; c = Slice b 0, 99, 1,; d = Concat c axis=1;"
                "e = Pad d 0,0,0,0,0,0,0,0; f = Mul e 1.; y = Relu f",
          "clamp");
}

static void affines_fold_into_weights(const struct test *test) {
    struct graph *graph = check(test,
                                IMAGE "c = Conv x " CONV "; n = BatchNormalization c " NORM ";"
                                      "s = Sub 1. n; y = Div s ~4,1,1",
                                "transpose conv transpose");
    assert_string_equal(graph->first->next->name, "c");
    check(test, IMAGE "r = Relu x; n = BatchNormalization r " NORM "; y = Conv n ~6,2,3,3 group=2",
          "transpose clamp conv transpose");
    check(test, "input x 3,4; r = Relu x; a = Add r ~4; m = MatMul a ~4,5; y = Add m ~5",
          "clamp dense");
}

static void affines_stay_where_they_must(const struct test *test) {
    check(test, IMAGE "r = Relu x; n = BatchNormalization r " NORM "; y = Conv n " CONV,
          "transpose clamp affine conv transpose");
    check(test, IMAGE "c = Conv x " CONV "; m = Mul c 2.; y = Add c m",
          "transpose conv affine binary transpose");
    check(test, IMAGE "c = Conv x " CONV "; y = Mul c ~6", "transpose conv affine transpose");
    check(test, IMAGE "c = Conv x " CONV "; p = MaxPool c kernel_shape=2,2; y = Mul p -2.",
          "transpose conv max_pool affine transpose");
    check(test, "input x 8; y = Div 2. x", "binary");
}

static void rounding_by_a_large_shift_survives(const struct test *test) {
    check(test, "input x 64; a = Add x 12582912.; y = Sub a 12582912.", "binary binary");
    check(test, "input x 64; s = Mul x 3.; a = Add s 49152.; r = Add a -49152.; y = Div r 3.",
          "affine binary binary affine");
    check(test,
          "input x 3,4; m = MatMul x ~4,4; a = Add m 12582912.; r = Sub a 12582912.;"
          "y = MatMul r ~4,4",
          "dense binary binary dense");
}

static void shared_weights_fold_for_each_user(const struct test *test) {
    check(test,
          IMAGE "w = Identity ~4,4,1,1; b = Identity ~4; p = Conv x w b; q = Conv x w b;"
                "r = Mul p 3.; s = Add q ~4,1,1; y = Mul r s",
          "transpose conv conv binary transpose");
}

static void normalisation_stays_next_to_the_input(const struct test *test) {
    struct graph *graph = check(test,
                                IMAGE "s = Sub x ~4,1,1; n = Div s ~4,1,1; a = Conv n ~4,4,3,3;"
                                      "b = Conv n ~4,4,3,3; y = Sub a b",
                                "transpose affine conv conv binary transpose");
    assert_int_equal(((const struct affine_attributes *)graph->first->next->attributes)->axis, 3);
}

static void pads_fold(const struct test *test) {
    check(test, IMAGE "p = Pad x 0,0,0,1,0,0,2,1; y = Conv p " CONV, "transpose conv transpose");
    check(test, IMAGE "p = Pad x 0,0,1,1,0,0,1,1; y = AveragePool p kernel_shape=3,3",
          "transpose average_pool transpose");
    check(test, IMAGE "p = Pad x 0,0,1,1,0,0,1,1 -3.4028235e38; y = MaxPool p kernel_shape=3,3",
          "transpose max_pool transpose");
    check(test, IMAGE "r = Relu x; p = Pad r 0,0,1,1,0,0,1,1; y = MaxPool p kernel_shape=3,3",
          "transpose clamp max_pool transpose");
}

static void pads_stay_where_they_must(const struct test *test) {
    check(test, IMAGE "p = Pad x 0,0,1,1,0,0,1,1 1.; y = Conv p " CONV,
          "transpose pad conv transpose");
    check(test, IMAGE "p = Pad x 0,0,1,1,0,0,1,1; y = MaxPool p kernel_shape=3,3",
          "transpose pad max_pool transpose");
    check(test, IMAGE "p = Pad x 0,0,1,1,0,0,1,1; y = AveragePool p kernel_shape=3,3 pads=1,1,1,1",
          "transpose pad average_pool transpose");
    check(test,
          IMAGE "p = Pad x 0,0,0,0,0,0,1,1; y = AveragePool p kernel_shape=2,2 strides=2,2 "
                "ceil_mode=1",
          "transpose pad average_pool transpose");
}

static void activations_are_found(const struct test *test) {
    static const struct {
        const char *text;
        enum unary_function function;
    } cases[] = {
        {"s = Sigmoid x; y = Mul s x", UNARY_SWISH},
        {"s = HardSigmoid x alpha=0.25; y = Mul x s", UNARY_HARD_SWISH},
        {"a = Add x 3.; c = Clip a 0. 6.; m = Mul x c; y = Div m 6.", UNARY_HARD_SWISH},
        {"a = Add x 3.; r = Relu a; c = Min r 6.; d = Mul c 0.16666667; y = Mul x d",
         UNARY_HARD_SWISH},
        {"d = Div x 1.4142135; e = Erf d; a = Add e 1.; m = Mul x a; y = Mul m 0.5", UNARY_GELU},
        {"h = Mul 0.5 x; d = Mul x 0.70710678; e = Erf d; a = Add 1. e; y = Mul h a", UNARY_GELU},
        {"p = Pow x 3.; q = Mul p 0.044715; s = Add x q; u = Mul s 0.7978846; t = Tanh u;"
         "a = Add t 1.; h = Mul a 0.5; y = Mul x h",
         UNARY_GELU_TANH},
        {"y = PRelu x 0.3,", UNARY_LEAKY_RELU},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *text = qrt_format(test->region, "input x 64; %s", cases[i].text);
        const struct unary_params *unary = check(test, text, "unary")->first->attributes;
        assert_int_equal(unary->function, cases[i].function);
    }
    check(test, "input x 64; a = Add x 3.; c = Clip a 0. 6.; y = Mul x c", "unary affine");
    check(test, "input x 64; m = Mul x 1.702; s = Sigmoid m; y = Mul x s", "affine unary binary");
    check(test, "input x 64; e = Erf x; a = Add e 1.; y = Mul x a", "unary affine binary");
}

static void transposes_leave_the_inside(const struct test *test) {
    check(test, IMAGE "c = Conv x " CONV "; a = Add x c; s = Softmax a axis=1; y = Conv s " CONV,
          "transpose conv binary softmax conv transpose");
    check(test,
          "input x batch,4,6,6; c = Conv x " CONV "; m = ReduceMean c 2,3 keepdims=0;"
          "g = Gemm m ~4,4; s = Sigmoid g; r = Reshape s -1,4,1,1; e = Mul c r; y = Conv e " CONV,
          "transpose conv reduce reshape dense unary reshape binary conv transpose");
    check(test,
          "input x 2,6,6,4; t = Transpose x perm=0,3,1,2; c = Conv t " CONV "; p = PRelu c ~4,1,1;"
          "y = Transpose p perm=0,2,3,1",
          "conv binary");
    check(test,
          IMAGE "a = Slice x 0,0 6,6 2,3 2,2; b = Slice x 1,1 6,6 2,3 2,2; j = Concat a b axis=1;"
                "y = Conv j ~4,8,1,1",
          "transpose slice slice concat conv transpose");
    check(test, "input x 2,1,6,6; c = Conv x ~1,1,3,3; y = Relu c", "reshape conv clamp reshape");
}

static void a_flatten_folds_into_dense_weights(const struct test *test) {
    check(test, "input x batch,4,6,5; c = Conv x " CONV "; f = Flatten c; y = Gemm f ~120,7",
          "transpose conv reshape dense");
}

static void shuffles_cost_one_copy(const struct test *test) {
    const char *moves[] = {
        ("r = Reshape c 0,2,4,6,6; t = Transpose r perm=0,2,1,3,4; m = Reshape t 0,8,6,6;"
         "y = Conv m ~4,8,1,1"),
        "m = DepthToSpace c blocksize=2; y = Conv m ~4,2,1,1",
        "m = DepthToSpace c blocksize=2 mode=CRD; y = Conv m ~4,2,1,1",
        "m = SpaceToDepth c blocksize=2; y = Conv m ~4,32,1,1",
    };
    for (size_t i = 0; i < COUNT_OF(moves); i++)
        check(test,
              qrt_format(test->region, "input x batch,4,6,6; c = Conv x ~8,4,1,1; %s", moves[i]),
              "transpose conv reshape transpose reshape conv transpose");
}

static void one_dimensional_layers_meet_directly(const struct test *test) {
    check(test,
          "input x batch,4,9; c = Conv x ~4,4,3; n = BatchNormalization c " NORM "; r = Relu n;"
          "d = Conv r ~4,4,3 pads=1,1; a = Add d r; y = MaxPool a kernel_shape=2,",
          "reshape transpose conv clamp conv binary max_pool reshape transpose");
}

static void pads_fold_into_one_dimensional_layers(const struct test *test) {
    check(test,
          "input x batch,4,9; p = Pad x 0,0,2,0,0,0; c = Conv p ~4,4,3; r = Relu c;"
          "q = Pad r 0,0,4,0,0,1; y = Conv q ~4,4,3 dilations=2,",
          "reshape transpose conv clamp conv reshape transpose");
}

static void a_transposed_conv_meets_its_norm(const struct test *test) {
    check(test,
          IMAGE "t = ConvTranspose x ~4,4,4,4 strides=2,2 pads=1,1,1,1;"
                "n = BatchNormalization t " NORM "; y = Relu n",
          "transpose conv clamp reshape transpose reshape slice transpose");
}

static void concats_nest(const struct test *test) {
    struct graph *graph =
        check(test,
              "input x 2,3; a = Relu x; j = Concat x a axis=1; b = MatMul j ~6,3;"
              "k = Concat x a b axis=1; c = MatMul k ~9,3; y = Concat x a b c axis=1",
              "clamp concat dense concat dense concat");
    const struct node *last = graph->last;
    assert_int_equal(last->input_count, 2);
    assert_string_equal(last->inputs[0]->name, "k");
    assert_string_equal(last->inputs[0]->producer->inputs[0]->name, "j");
}

static void each_pass_can_be_switched_off(const struct test *test) {
    static const struct {
        enum pass pass;
        const char *text, *ops;
    } cases[] = {
        {PASS_FOLD_AFFINE, "input x 3,4; m = MatMul x ~4,4; y = Add m ~4", "dense binary"},
        {PASS_FIND_ACTIVATIONS, "input x 9; s = Sigmoid x; y = Mul s x", "unary binary"},
        {PASS_FOLD_PADS, IMAGE "p = Pad x 0,0,1,1,0,0,1,1; y = Conv p " CONV,
         "transpose pad conv transpose"},
        {PASS_SINK_TRANSPOSES, IMAGE "c = Conv x " CONV "; y = Relu c",
         "transpose conv transpose clamp"},
        {PASS_NEST_CONCATS, "input x 3; a = Concat x x; y = Concat x x; output a; output y",
         "concat concat"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct settings settings = {0};
        settings.disabled[cases[i].pass] = true;
        check_with(test, settings, cases[i].text, cases[i].ops);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(constants_fold),
        TEST(identities_vanish),
        TEST(affines_fold_into_weights),
        TEST(affines_stay_where_they_must),
        TEST(rounding_by_a_large_shift_survives),
        TEST(shared_weights_fold_for_each_user),
        TEST(normalisation_stays_next_to_the_input),
        TEST(pads_fold),
        TEST(pads_stay_where_they_must),
        TEST(activations_are_found),
        TEST(transposes_leave_the_inside),
        TEST(a_flatten_folds_into_dense_weights),
        TEST(shuffles_cost_one_copy),
        TEST(one_dimensional_layers_meet_directly),
        TEST(pads_fold_into_one_dimensional_layers),
        TEST(a_transposed_conv_meets_its_norm),
        TEST(concats_nest),
        TEST(each_pass_can_be_switched_off),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
