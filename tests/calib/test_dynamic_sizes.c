/* Sizes that vary: one plan serves all that fit, and refuses, by node, those that do not. */
#include "tests/calib/calibration.h"

static struct value *add_dynamic_image(struct builder *net) {
    struct dim_table *dims = net->graph->dims;
    dim_id height = qrt_dim_symbol(dims, (struct symbol){"height", 4, 40});
    dim_id width = qrt_dim_symbol(dims, (struct symbol){"width", 4, 40});
    struct shape shape = {4, {DIM_ONE, height, width, qrt_dim(dims, 3)}};
    return qrt_graph_input(net->graph, "image", QRT_F32, shape);
}

static qrt_plan *compile_fp32(struct builder *net, struct value *output) {
    add_output(net, output);
    return open_plan_bytes(
        net->test,
        compile_clone(net->test, net->graph, NULL, (struct settings){.fp32 = true}).plan);
}

static void check_size(const struct builder *net, const qrt_plan *plan, qrt_shape shape) {
    const struct test *test = net->test;
    struct array input = random_array(test, shape, -1, 1);
    const struct array *expected =
        qrt_graph_evaluate(test->region, net->graph, &input, test->error);
    assert_ok(test, expected);
    const struct array *found = run_plan(test, plan, input, 1);
    assert_int_equal(qrt_array_elements(found), qrt_array_elements(expected));
    assert_true(sqnr_db(expected->data, found->data, qrt_array_elements(expected)) > 110);
}

/* Even sizes work, and odd ones are refused by both the plain loops and the plan. */
static void check_even_only(struct builder *net, struct value *output) {
    const struct test *test = net->test;
    const qrt_plan *plan = compile_fp32(net, output);
    check_size(net, plan, DIMS(1, 10, 6, 3));
    struct array odd = random_array(test, DIMS(1, 9, 6, 3), -1, 1);
    assert_refused(test, qrt_graph_evaluate(test->region, net->graph, &odd, test->error),
                   output->name);
    qrt_context *context = qrt_context_create(plan, 1, test->error);
    assert_ok(test, context);
    assert_refused(test, qrt_context_bind(context, &odd.shape, test->error), output->name);
    qrt_context_destroy(context);
}

static struct value *halve_and_double(struct builder *net, struct value *x) {
    x = add_conv(net, x, 3, (struct square){.size = 3, .stride = 2});
    struct resize_attributes resize = {0};
    for (int axis = 0; axis < 2; axis++)
        resize.size[axis] = qrt_dim_multiply(net->graph->dims, x->shape.dims[1 + axis],
                                             qrt_dim(net->graph->dims, 2));
    return add_node(net, &qrt_op_resize, &resize, INPUTS(x));
}

static void a_residual_block_takes_every_size(const struct test *test) {
    struct builder net = start_graph(test);
    struct value *x = add_dynamic_image(&net);
    struct value *branch = add_conv(&net, x, 20, (struct square){.size = 3, .stride = 2});
    struct value *shortcut = add_conv(&net, x, 20, (struct square){.stride = 2});
    assert_true(qrt_shapes_equal(&branch->shape, &shortcut->shape));
    x = add_relu(&net, add_binary(&net, BINARY_ADD, branch, shortcut));
    const qrt_plan *plan = compile_fp32(&net, add_conv(&net, x, 4, (struct square){.size = 3}));
    for (int64_t height = 4; height <= 40; height += 9)
        check_size(&net, plan, DIMS(1, height, 44 - height, 3));
}

static void images_of_many_sizes_calibrate_one_plan(const struct test *test) {
    struct builder net = start_graph(test);
    struct value *x = add_conv(&net, add_dynamic_image(&net), 16, (struct square){.size = 3});
    add_output(&net, add_conv(&net, add_relu(&net, x), 4, (struct square){.size = 3, .stride = 2}));
    struct array images[8];
    for (int64_t i = 0; i < 8; i++)
        images[i] = random_array(test, DIMS(1, 8 + 3 * i, 30 - 2 * i, 3), -1, 1);
    struct calibration calibration =
        calibrate(test, net.graph, samples_of(test, images, 8), (struct settings){0});
    assert_true(calibration.findings.int8_mac_share == 1);
    for (int64_t height = 4; height <= 40; height += 18) {
        struct array unseen = random_array(test, DIMS(1, height, 44 - height, 3), -1, 1);
        assert_above(compare(test, &calibration, unseen).sqnr_db, 30);
    }
}

static void an_add_refuses_sizes_that_differ(const struct test *test) {
    struct builder net = start_graph(test);
    struct value *x = add_dynamic_image(&net);
    check_even_only(&net, add_binary(&net, BINARY_ADD, x, halve_and_double(&net, x)));
}

static void a_concat_refuses_sizes_that_differ(const struct test *test) {
    struct builder net = start_graph(test);
    struct value *x = add_dynamic_image(&net);
    check_even_only(&net, add_node(&net, &qrt_op_concat, &(struct axis_attributes){3},
                                   INPUTS(x, halve_and_double(&net, x))));
}

static void a_reshape_refuses_another_count(const struct test *test) {
    struct builder net = start_graph(test);
    struct value *x = add_dynamic_image(&net);
    struct dim_table *dims = net.graph->dims;
    dim_id two = qrt_dim(dims, 2);
    struct shape pairs = {
        4, {qrt_dim_divide(dims, x->shape.dims[1], two), two, x->shape.dims[2], x->shape.dims[3]}};
    check_even_only(&net, add_node(&net, &qrt_op_reshape, &pairs, INPUTS(x)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_residual_block_takes_every_size), TEST(images_of_many_sizes_calibrate_one_plan),
        TEST(an_add_refuses_sizes_that_differ),  TEST(a_concat_refuses_sizes_that_differ),
        TEST(a_reshape_refuses_another_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
