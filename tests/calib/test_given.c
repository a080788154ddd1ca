/* Models that arrive quantized. */
#include "calib/graph/quantization.h"
#include "calib/ops/indexing.h"
#include "calib/ops/quantized.h"
#include "tests/support/fixtures.h"
#include "tests/support/plan.h"

enum { DEPTH = 24, OUTPUTS = 5 };

static struct value *add_rounding(struct builder *builder, struct value *x, float scale,
                                  int32_t zero_point) {
    struct model_grid grid = {1, 0, &scale, &zero_point, INT8_MIN, INT8_MAX};
    struct value *y = qrt_build_fake_quantize(builder->graph, "rounded", x, &grid);
    assert_ok(builder->test, y);
    return y;
}

struct layer {
    struct array integers; /* s8 [DEPTH][OUTPUTS], which the graph transposes. */
    float scales[OUTPUTS];
    int32_t zero_points[OUTPUTS];
};

/* Each column has both extremes, and so needs its zero point. */
static struct layer random_layer(const struct test *test) {
    struct layer layer = {.integers = qrt_array_create(test->region, QRT_S8, DIMS(DEPTH, OUTPUTS))};
    for (int i = 0; i < DEPTH * OUTPUTS; i++)
        ((int8_t *)layer.integers.data)[i] =
            (int8_t)(i < OUTPUTS       ? INT8_MIN
                     : i < 2 * OUTPUTS ? INT8_MAX
                                       : random_between(test->random, INT8_MIN, INT8_MAX));
    for (int c = 0; c < OUTPUTS; c++) {
        layer.scales[c] = 0.003F * (float)(OUTPUTS + c) / OUTPUTS;
        layer.zero_points[c] = 7 * (c - 2);
    }
    return layer;
}

static struct value *add_layer(struct builder *builder, struct value *x,
                               const struct layer *layer) {
    struct graph *graph = builder->graph;
    struct model_grid grid = {OUTPUTS, 1, layer->scales, .zero_points = layer->zero_points};
    struct value *weights =
        qrt_build_dequantize(graph, "weights", add_constant(builder, layer->integers), &grid);
    weights = qrt_build_transpose(graph, "weights", weights, (struct permutation){{1, 0}});
    return add_node(builder, &qrt_op_dense, NULL,
                    INPUTS(x, weights, qrt_build_zeros(graph, "bias", OUTPUTS)));
}

static void check_kept(const struct graph *fused, const struct layer *layer) {
    const struct node *dense = fused->first;
    while (dense->op != &qrt_op_dense)
        dense = dense->next;
    const struct value *weights = dense->inputs[WEIGHTED_WEIGHTS];
    assert_int_equal(weights->type, QRT_S8);
    assert_memory_equal(weights->quantization->scales, layer->scales, sizeof layer->scales);
    assert_memory_equal(weights->quantization->zero_points, layer->zero_points,
                        sizeof layer->zero_points);
    for (int i = 0; i < DEPTH * OUTPUTS; i++)
        assert_int_equal(((const int8_t *)weights->data)[i % OUTPUTS * DEPTH + i / OUTPUTS],
                         ((const int8_t *)layer->integers.data)[i]);
    assert_true(grids_equal(qrt_channel_grid(dense->inputs[WEIGHTED_INPUT]->quantization, 0),
                            (struct grid){0.01F, 128 - 3}));
}

/* Returns the plan's output, which must be the graph's to within `tolerance`. */
static const float *check_output(const struct builder *builder, struct compile_result result,
                                 float tolerance) {
    const struct test *test = builder->test;
    struct array input = random_array(test, DIMS(16, DEPTH), -1, 1);
    const struct array *exact =
        qrt_graph_evaluate(test->region, builder->graph, &input, test->error);
    const float *found = run_plan(test, open_plan_bytes(test, result.plan), input, 1)->data;
    for (int64_t i = 0; i < qrt_array_elements(exact); i++)
        assert_true(fabsf(found[i] - ((const float *)exact->data)[i]) <= tolerance);
    return found;
}

static struct value *start(const struct test *test, struct builder *builder, struct layer *layer) {
    *builder = start_graph(test);
    *layer = random_layer(test);
    return add_layer(builder, add_rounding(builder, add_input(builder, DIMS(16, DEPTH)), 0.01F, -3),
                     layer);
}

static void gemm_then_relu_with_zero_point_0_is_never_negative(const struct test *test) {
    for (int rounds_between = 0; rounds_between < 2; rounds_between++) {
        struct builder builder;
        struct layer layer;
        struct value *y = start(test, &builder, &layer);
        y = rounds_between ? add_rounding(&builder, y, 0.02F, 0) : y;
        add_output(&builder, add_rounding(&builder, add_relu(&builder, y), 0.02F, 0));
        for (int fp32 = 0; fp32 < 2; fp32++) {
            struct compile_result result =
                compile_clone(test, builder.graph, NULL, (struct settings){.fp32 = fp32});
            const float *found = check_output(&builder, result, 0.0201F);
            for (int i = 0; i < 16 * OUTPUTS; i++)
                assert_true(found[i] >= 0);
            if (!fp32)
                check_kept(result.diagnosis.build->graph, &layer);
        }
    }
}

/* A grid whose zero point is its lowest integer is a ReLU, whatever could be fused after it. */
static void saturation_survives_fusion(const struct test *test) {
    enum { DEQUANTIZED, RESIDUAL, CLAMP, TABLE, FOLLOWER_COUNT };
    for (int follower = 0; follower < FOLLOWER_COUNT; follower++) {
        struct builder builder;
        struct layer layer;
        struct value *sums = start(test, &builder, &layer);
        struct value *y = add_rounding(&builder, sums, 0.004F, INT8_MIN);
        if (follower == RESIDUAL) {
            struct value *other = add_layer(&builder, sums->producer->inputs[0], &layer);
            y = add_binary(&builder, BINARY_ADD, y, add_rounding(&builder, other, 0.01F, 0));
        } else if (follower == CLAMP) {
            y = add_node(&builder, &qrt_op_clamp, &(struct clamp){-1, 2}, INPUTS(y));
        } else if (follower == TABLE) {
            y = add_rounding(&builder, add_unary(&builder, UNARY_TANH, y), 0.002F, 0);
            y = add_unary(&builder, UNARY_EXP, y);
        }
        add_output(&builder, follower == DEQUANTIZED ? y : add_rounding(&builder, y, 0.02F, 5));
        check_output(&builder, compile_clone(test, builder.graph, NULL, (struct settings){0}),
                     0.0201F);
    }
}

static void a_spelled_out_swish_is_one_table(const struct test *test) {
    struct builder builder;
    struct layer layer;
    struct value *x = add_rounding(&builder, start(test, &builder, &layer), 0.02F, 0);
    struct value *gate = add_rounding(&builder, add_unary(&builder, UNARY_SIGMOID, x), 0.1F, -128);
    add_output(&builder, add_rounding(&builder, add_binary(&builder, BINARY_MULTIPLY, gate, x),
                                      0.011F, -100));
    struct compile_result result = compile_clone(test, builder.graph, NULL, (struct settings){0});
    const qrt_plan *plan = open_plan_bytes(test, result.plan);
    assert_int_equal(count_steps(plan, STEP_BINARY) + count_steps(plan, STEP_LOOKUP), 0);
    check_output(&builder, result, 0.0111F);
}

static void open_layers_run_in_float_or_are_calibrated(const struct test *test) {
    struct builder builder;
    struct layer layer;
    struct value *y = add_rounding(&builder, start(test, &builder, &layer), 0.02F, 0);
    add_output(&builder, add_dense(&builder, y, 3));
    const struct samples *samples[] = {NULL, random_samples(test, DIMS(16, DEPTH), 8)};
    for (int calibrated = 0; calibrated < 2; calibrated++) {
        struct compile_result result =
            compile_clone(test, builder.graph, samples[calibrated], (struct settings){0});
        assert_int_equal(count_steps(open_plan_bytes(test, result.plan), STEP_CONV),
                         1 + calibrated);
        check_kept(result.diagnosis.build->graph, &layer);
        check_output(&builder, result, 0.1F);
    }
}

static void an_embedding_table_keeps_its_bytes(const struct test *test) {
    struct builder builder = start_graph(test);
    struct graph *graph = builder.graph;
    struct layer layer = random_layer(test);
    layer.integers.shape = DIMS(OUTPUTS, DEPTH);
    struct model_grid grid = {OUTPUTS, 0, layer.scales, .zero_points = layer.zero_points};
    struct value *table =
        qrt_build_dequantize(graph, "table", add_constant(&builder, layer.integers), &grid);
    struct array ids = {QRT_I32, DIMS(3), (int32_t[]){4, 0, 2}};
    struct value *input =
        qrt_graph_input(graph, "ids", ids.type, qrt_constant_shape(graph, &ids.shape));
    add_output(&builder, qrt_build_gather(graph, "rows", table, input, 0));
    struct compile_result result = compile_clone(test, graph, NULL, (struct settings){0});
    const struct node *gather = result.diagnosis.build->graph->first;
    while (gather->op != &qrt_op_gather)
        gather = gather->next;
    assert_int_equal(gather->inputs[0]->type, QRT_U8);
    assert_memory_equal(run_plan(test, open_plan_bytes(test, result.plan), ids, 1)->data,
                        qrt_graph_evaluate(test->region, graph, &ids, test->error)->data,
                        sizeof(float[3][DEPTH]));
}

static void a_given_layer_can_be_excluded(const struct test *test) {
    struct builder builder;
    struct layer layer;
    add_output(&builder, start(test, &builder, &layer));
    struct settings settings = {.exclude = {(const char *[]){"dense"}, 1}};
    struct compile_result result = compile_clone(test, builder.graph, NULL, settings);
    assert_int_equal(count_steps(open_plan_bytes(test, result.plan), STEP_FLOAT_CONV), 1);
    check_output(&builder, result, 0.01F);
}

static void bad_grids_are_refused(const struct test *test) {
    struct builder builder = start_graph(test);
    struct value *x = add_input(&builder, DIMS(2, 3));
    struct model_grid grid = {1, 1, (float[]){0, 1}, NULL, 0, UINT8_MAX};
    assert_refused(test, qrt_build_fake_quantize(builder.graph, "y", x, &grid), "positive");
    grid.count = 2;
    assert_refused(test, qrt_build_fake_quantize(builder.graph, "y", x, &grid), "2x3", "2 scales");
}

static void onnx_forms_match_onnx_runtime(const struct test *test) {
    check_fixtures(test, FIXTURE("onnx_quantized"));
}

static void onnx_forms_run_wholly_in_int8(const struct test *test) {
    const char *names[] = {"qdq_s8", "qdq_u8", "qoperator_s8", "qoperator_u8", "trained"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct import_request request = {
            .path = qrt_format(test->region, FIXTURE("onnx_quantized/%s.onnx"), names[i])};
        const struct graph *graph = qrt_import_model(test->region, &request, test->error);
        assert_ok(test, graph);
        struct compile_result result = compile_clone(test, graph, NULL, (struct settings){0});
        assert_true(result.diagnosis.build->findings.int8_mac_share == 1);
        const qrt_plan *plan = open_plan_bytes(test, result.plan);
        assert_int_equal(count_steps(plan, STEP_COMPUTE), 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(gemm_then_relu_with_zero_point_0_is_never_negative),
        TEST(saturation_survives_fusion),
        TEST(a_spelled_out_swish_is_one_table),
        TEST(open_layers_run_in_float_or_are_calibrated),
        TEST(an_embedding_table_keeps_its_bytes),
        TEST(a_given_layer_can_be_excluded),
        TEST(bad_grids_are_refused),
        TEST(onnx_forms_match_onnx_runtime),
        TEST(onnx_forms_run_wholly_in_int8),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
