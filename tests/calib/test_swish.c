/* Swish and squeeze-and-excite, between channels of very different sizes. */
#include "tests/calib/calibration.h"

#define IMAGE DIMS(1, 8, 8, 8)
#define POINTWISE ((struct square){0})

enum { SAMPLES = 32, CHANNELS = 16 };

/* A convolution whose first channel is `size` times as large as the others. */
static struct value *add_lopsided(struct builder *builder, float size) {
    struct value *x = add_conv(builder, add_input(builder, IMAGE), CHANNELS, POINTWISE);
    for (int i = 0; i < 8; i++)
        weights_of(x)[i] *= size;
    return x;
}

/* A convolution that makes up for that. */
static void add_head(struct builder *builder, struct value *x, float size) {
    x = add_conv(builder, x, 4, POINTWISE);
    for (int i = 0; i < 4; i++) {
        weights_of(x)[i * CHANNELS] /= size;
        bias_of(x)[i] = 0;
    }
    add_output(builder, x);
}

struct result {
    qrt_plan *plan;
    double sqnr_db;
};

static struct result try_graph(const struct builder *builder, struct settings settings) {
    const struct test *test = builder->test;
    const struct samples *samples = random_samples(test, IMAGE, SAMPLES);
    struct calibration calibration = calibrate(test, builder->graph, samples, settings);
    assert_true(calibration.findings.int8_mac_share == 1);
    return (struct result){
        open_plan_bytes(test, compile_clone(test, builder->graph, samples, settings).plan),
        compare(test, &calibration, random_array(test, IMAGE, -1, 1)).sqnr_db};
}

static struct result try_swish(const struct test *test, float size, struct settings settings) {
    struct builder builder = start_graph(test);
    add_head(&builder, add_unary(&builder, UNARY_SWISH, add_lopsided(&builder, size)), size);
    return try_graph(&builder, settings);
}

static void swish_is_computed_only_where_its_table_fails(const struct test *test) {
    assert_int_equal(count_steps(try_swish(test, 1, (struct settings){0}).plan, STEP_UNARY), 0);

    struct result computed = try_swish(test, 12, (struct settings){0});
    assert_int_equal(count_steps(computed.plan, STEP_UNARY), 1);
    assert_int_equal(count_steps(computed.plan, STEP_AFFINE), 1); /* The model's input. */
    struct result table =
        try_swish(test, 12, (struct settings){.force = {(const char *[]){"unary"}, 1}});
    assert_int_equal(count_steps(table.plan, STEP_UNARY), 0);
    assert_above(computed.sqnr_db, table.sqnr_db + 6);
}

static void a_pool_keeps_the_table_before_it(const struct test *test) {
    struct builder builder = start_graph(test);
    struct value *x = add_unary(&builder, UNARY_SWISH, add_lopsided(&builder, 12));
    add_head(&builder, add_pool(&builder, &qrt_op_max_pool, x, (struct square){.size = 1}), 12);
    assert_int_equal(count_steps(try_graph(&builder, (struct settings){0}).plan, STEP_UNARY), 0);
}

/* Every value lies far out in swish's tail, where the short series is several steps off. */
static void a_very_fine_grid_gets_the_exact_swish(const struct test *test) {
    struct builder builder = start_graph(test);
    struct value *x = add_lopsided(&builder, 1);
    for (int c = 0; c < CHANNELS; c++)
        bias_of(x)[c] = -9;
    add_head(&builder, add_unary(&builder, UNARY_SWISH, x), 1);
    struct settings settings = {.exclude = {(const char *[]){"unary"}, 1}};
    assert_above(try_graph(&builder, settings).sqnr_db, 35);
}

static void a_distance_is_fused_after_scales_for_each_channel(const struct test *test) {
    struct builder builder = start_graph(test);
    struct value *x = add_relu(&builder, add_lopsided(&builder, 1));
    x = add_binary(&builder, BINARY_SUBTRACT, x, add_conv(&builder, x, CHANNELS, POINTWISE));
    add_output(&builder, add_node(&builder, &qrt_op_reduce,
                                  &(struct reduce_attributes){REDUCE_MEAN, {[3] = true}},
                                  INPUTS(add_binary(&builder, BINARY_MULTIPLY, x, x))));
    assert_int_equal(count_steps(try_graph(&builder, (struct settings){0}).plan, STEP_BINARY), 0);
}

static void a_gated_product_has_a_scale_for_each_channel(const struct test *test) {
    for (int gate_first = 0; gate_first < 2; gate_first++) {
        struct builder builder = start_graph(test);
        struct value *x = add_relu(&builder, add_lopsided(&builder, 100));
        struct value *gate = add_conv(&builder, add_global_pool(&builder, x), CHANNELS, POINTWISE);
        for (int i = 0; i < CHANNELS; i++)
            weights_of(gate)[i * CHANNELS] /= 100;
        gate = add_unary(&builder, UNARY_SIGMOID, gate);
        add_head(
            &builder,
            add_binary(&builder, BINARY_MULTIPLY, gate_first ? gate : x, gate_first ? x : gate),
            100);

        struct result result = try_graph(&builder, (struct settings){.disabled[PASS_WIDEN] = true});
        assert_above(result.sqnr_db, 28);
        assert_int_equal(count_steps(result.plan, STEP_AFFINE), 2); /* The input, and the gate. */
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(swish_is_computed_only_where_its_table_fails),
        TEST(a_pool_keeps_the_table_before_it),
        TEST(a_very_fine_grid_gets_the_exact_swish),
        TEST(a_distance_is_fused_after_scales_for_each_channel),
        TEST(a_gated_product_has_a_scale_for_each_channel),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
