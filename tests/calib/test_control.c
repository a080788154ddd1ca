/* Branches and loops, from the builder to the plan. tests/fixtures/onnx_control has more. */
#include "calib/fuse/fuse.h"
#include "calib/ops/arithmetic.h"
#include "calib/ops/indexing.h"
#include "calib/ops/quantized.h"
#include "calib/simplify/simplify.h"
#include "calib/tune/score.h"
#include "tests/support/control.h"
#include "tests/support/plan.h"

#include <string.h>

#define SAMPLE DIMS(1, 6, 6, 16)

struct model {
    struct builder net;
    struct value *input, *outer;
    struct value *(*side)(struct model *model, bool side);
};

static struct model start_model(const struct test *test) {
    struct model model = {.net = start_graph(test)};
    model.input = add_input(&model.net, SAMPLE);
    model.outer = add_conv(&model.net, model.input, 16, (struct square){.size = 1});
    return model;
}

static bool build_side(void *user, bool side, struct value **results) {
    struct model *model = user;
    results[0] = model->side(model, side);
    return results[0];
}

static struct value *add_if(struct model *model, float threshold,
                            struct value *(*side)(struct model *, bool)) {
    model->side = side;
    struct branches branches = {add_first_above(&model->net, model->input, threshold), 1,
                                build_side, model, NULL};
    struct value *result = NULL;
    assert_ok(model->net.test, qrt_build_if(model->net.graph, "choice", &branches, &result));
    return result;
}

static struct array input_starting(const struct test *test, float first) {
    struct array input = random_array(test, SAMPLE, -1, 1);
    *(float *)input.data = first;
    return input;
}

/* Holds the plans to the unsimplified graph, for a first element of -0.5 and of `above`. */
static struct compile_result check_model(const struct model *model, float above) {
    const struct test *test = model->net.test;
    const struct graph *graph = model->net.graph;
    struct compile_result result;
    for (int int8 = 0; int8 < 2; int8++) {
        result = compile_clone(test, graph, int8 ? random_samples(test, SAMPLE, 32) : NULL,
                               (struct settings){.fp32 = !int8});
        const qrt_plan *plan = open_plan_bytes(test, result.plan);
        for (int side = 0; side < 2; side++) {
            struct array input = input_starting(test, side ? above : -0.5F);
            const struct array *exact =
                qrt_graph_evaluate(test->region, graph, &input, test->error);
            assert_ok(test, exact);
            const struct array *found = run_plan(test, plan, input, 1);
            assert_memory_equal(found->shape.dims, exact->shape.dims,
                                exact->shape.rank * sizeof(int64_t));
            double sqnr = sqnr_db(exact->data, found->data, qrt_array_elements(exact));
            if (!(sqnr > (int8 ? 22 : 90)))
                fail_msg("side %d in %s has %.1f dB", side, int8 ? "int8" : "fp32", sqnr);
        }
    }
    assert_true(result.diagnosis.trace.sqnr_db > 25);
    for (size_t i = 0; i < result.diagnosis.trace.layer_count; i++)
        assert_false(qrt_difference_db(&result.diagnosis.trace.layers[i].difference) < 20);
    return result;
}

static int steps_of(const struct test *test, struct compile_result result, enum step_code code) {
    return count_steps(open_plan_bytes(test, result.plan), code);
}

/* Both read one image through a border, and fold a different affine into the same weights. */
static struct value *shared_conv(struct model *model, bool side) {
    (void)side;
    const struct node *twin = model->net.graph->outputs[1].value->producer;
    return add_affine(&model->net,
                      add_node(&model->net, &qrt_op_conv, twin->attributes,
                               INPUTS(model->outer, twin->inputs[1], twin->inputs[2])));
}

static void branches_share_an_outer_weight(const struct test *test) {
    struct model model = start_model(test);
    add_output(&model.net, model.input);
    add_output(&model.net, add_conv(&model.net, model.input, 16, (struct square){.size = 3}));
    qrt_node_set_input(model.net.graph, NULL, 0, add_if(&model, 0, shared_conv));
    struct compile_result result = check_model(&model, 0.5F);
    assert_int_equal(steps_of(test, result, STEP_CONV), 4);
    assert_null(result.diagnosis.untaken[0]);
}

static struct value *own_conv(struct model *model, bool side) {
    return add_conv(&model->net, model->outer, 16, (struct square){.size = side ? 3 : 1});
}

static void an_untaken_branch_stays_in_float(const struct test *test) {
    struct model model = start_model(test);
    add_output(&model.net, add_if(&model, 1.001F, own_conv));
    struct compile_result result = check_model(&model, 1.002F);
    assert_int_equal(steps_of(test, result, STEP_CONV), 2);
    assert_int_equal(steps_of(test, result, STEP_FLOAT_CONV), 1);
    assert_string_equal(result.diagnosis.untaken[0], "choice/then");
    assert_null(result.diagnosis.untaken[1]);
}

static struct value *conv_or_nothing(struct model *model, bool side) {
    return side ? own_conv(model, side) : model->outer;
}

static void an_untaken_branch_is_listed_even_if_empty(const struct test *test) {
    struct model model = start_model(test);
    add_output(&model.net, add_if(&model, -2, conv_or_nothing));
    struct compile_result result = check_model(&model, 0.5F);
    assert_string_equal(result.diagnosis.untaken[0], "choice/else");
    assert_null(result.diagnosis.untaken[1]);
}

/* A convolution, and beside it a search that finds nothing. */
static struct value *fruitless_search(struct model *model, bool side) {
    struct graph *graph = model->net.graph;
    struct value *y = own_conv(model, side);
    struct value *flat =
        qrt_build_reshape(graph, "flat", y, (struct shape){1, {qrt_dim(graph->dims, 576)}});
    struct value *huge = qrt_build_compute(graph, "huge", COMPUTE_GREATER,
                                           INPUTS(flat, qrt_build_scalar(graph, "limit", 1e6F)));
    struct value *found =
        qrt_build_gather(graph, "found", flat, qrt_build_find(graph, "where", huge), 0);
    return qrt_build_concat(graph, "both", 0,
                            INPUTS(flat, add_unary(&model->net, UNARY_SIGMOID, found)));
}

static void a_branch_with_an_empty_tensor_was_still_taken(const struct test *test) {
    struct model model = start_model(test);
    add_output(&model.net, add_if(&model, 0, fruitless_search));
    assert_null(check_model(&model, 0.5F).diagnosis.untaken[0]);
}

static struct value *wide_or_tall(struct model *model, bool side) {
    return add_conv(&model->net, model->outer, side ? 24 : 8,
                    (struct square){.size = 3, .stride = side ? 2 : 1});
}

static void branches_may_differ_in_size(const struct test *test) {
    struct model model = start_model(test);
    add_output(&model.net, add_relu(&model.net, add_if(&model, 0, wide_or_tall)));
    check_model(&model, 0.5F);
}

static struct value *same_concat(struct model *model, bool side) {
    struct value *both = add_node(&model->net, &qrt_op_concat, &(struct axis_attributes){3},
                                  INPUTS(model->outer, model->input));
    return side ? add_relu(&model->net, both) : both;
}

/* As a detector's heads are joined. One that has another reader is copied. */
static void layers_write_into_a_concat_through_a_reshape(const struct test *test) {
    for (int shared = 0; shared < 2; shared++) {
        struct model model = start_model(test);
        struct graph *graph = model.net.graph;
        struct value *heads[2], *parts[2];
        for (int i = 0; i < 2; i++) {
            heads[i] =
                add_conv(&model.net, model.outer, 12, (struct square){.size = 3, .stride = 1 + i});
            parts[i] = qrt_build_reshape(graph, "rows", heads[i],
                                         qrt_constant_shape(graph, &DIMS(1, i ? 27 : 108, 4)));
        }
        add_output(&model.net, add_unary(&model.net, UNARY_SIGMOID,
                                         qrt_build_concat(graph, "all", 1, parts, 2)));
        if (shared)
            add_output(&model.net, add_unary(&model.net, UNARY_TANH, heads[1]));
        assert_int_equal(steps_of(test, check_model(&model, 0.5F), STEP_COPY), shared);
    }
}

static void a_concat_is_not_taken_from_the_other_branch(const struct test *test) {
    struct model model = start_model(test);
    add_output(&model.net, add_if(&model, 0, same_concat));
    check_model(&model, 0.5F);
}

static struct value *in_float(struct model *model, bool side) {
    return add_node(&model->net, &qrt_op_softmax, &(struct axis_attributes){side ? 3 : 2},
                    INPUTS(model->outer));
}

static void each_branch_dequantizes_for_itself(const struct test *test) {
    struct model model = {.net = start_graph(test)};
    struct graph *graph = model.net.graph;
    struct model_grid grid = {1, 0, &(float){0.01F}, &(int32_t){128}, 0, UINT8_MAX};
    model.input = add_input(&model.net, SAMPLE);
    model.outer = qrt_build_fake_quantize(graph, "rounded", model.input, &grid);
    add_output(&model.net, add_if(&model, 0, in_float));
    struct plan_bytes plan = compile_clone(test, graph, NULL, (struct settings){0}).plan;
    struct array input = input_starting(test, -0.5F);
    const struct array *exact = qrt_graph_evaluate(test->region, graph, &input, test->error);
    assert_ok(test, exact);
    const struct array *found = run_plan(test, open_plan_bytes(test, plan), input, 1);
    assert_true(sqnr_db(exact->data, found->data, qrt_array_elements(exact)) > 50);
}

static struct value *only_false(struct model *model, bool side) {
    struct value *x = add_relu(&model->net, model->outer);
    return side ? qrt_build_reshape(model->net.graph, "misfit", x, (struct shape){0}) : x;
}

static void a_branch_that_cannot_be_built_fails_when_taken(const struct test *test) {
    struct model model = start_model(test);
    add_output(&model.net, add_if(&model, 0, only_false));
    struct array input = input_starting(test, -1);
    qrt_plan *plan = open_plan_bytes(
        test, compile_clone(test, model.net.graph, NULL, (struct settings){.fp32 = true}).plan);
    qrt_context *context = qrt_context_keep(test->region, qrt_context_create(plan, 1, test->error));
    assert_ok(test, qrt_run_arrays(test->region, plan, context, &input, test->error));
    input = input_starting(test, 1);
    assert_null(qrt_run_arrays(test->region, plan, context, &input, test->error));
    assert_non_null(strstr(test->error->message, "choice/then"));
    assert_null(qrt_graph_evaluate(test->region, model.net.graph, &input, test->error));
    assert_non_null(strstr(test->error->message, QRT_MISSING_BRANCH));
}

static bool add_outer(void *user, struct trip *trip) {
    struct model *model = user;
    struct value *x = trip->carried[0];
    trip->scans[0] = add_conv(&model->net, x, 16, (struct square){.size = 3});
    trip->carried[0] =
        add_unary(&model->net, UNARY_TANH, add_binary(&model->net, BINARY_ADD, model->outer, x));
    return true;
}

static void add_stacking_loop(struct model *model) {
    struct loop loop = {add_integer(&model->net, 3), NULL, &model->input, 1, 1, add_outer, model};
    struct value *results[2];
    assert_ok(model->net.test, qrt_build_loop(model->net.graph, "loop", &loop, results));
    add_output(&model->net, results[1]);
}

static void a_body_is_quantized(const struct test *test) {
    struct model model = start_model(test);
    add_stacking_loop(&model);
    assert_int_equal(steps_of(test, check_model(&model, 0.5F), STEP_CONV), 2);
}

static void fusion_moves_no_layer_into_a_loop(const struct test *test) {
    struct model model = start_model(test);
    add_stacking_loop(&model);
    qrt_fuse(model.net.graph, &(struct settings){0});
    assert_ptr_equal(model.net.graph->first, model.outer->producer);
}

static bool go_on(void *user, struct trip *trip) {
    (void)user, (void)trip;
    return true;
}

static void an_endless_loop_is_stopped(const struct test *test) {
    struct model model = start_model(test);
    struct graph *graph = model.net.graph;
    struct value *result = NULL;
    graph->max_trips = 5;
    struct loop loop = {.initial = &model.outer, .carried_count = 1, .build = go_on};
    assert_ok(test, qrt_build_loop(graph, "loop", &loop, &result));
    add_output(&model.net, result);
    struct array input = input_starting(test, 0);
    assert_null(qrt_graph_evaluate(test->region, graph, &input, test->error));
    assert_non_null(strstr(test->error->message, "limit of 5 trips"));
}

static bool stack_choice(void *user, struct trip *trip) {
    struct model *model = user;
    trip->scans[0] = add_if(model, 0, wide_or_tall);
    return true;
}

static void rows_of_changing_size_are_refused(const struct test *test) {
    struct model model = start_model(test);
    struct loop loop = {add_integer(&model.net, 2), .scan_count = 1, .build = stack_choice,
                        .user = &model};
    struct value *result = NULL;
    assert_false(qrt_build_loop(model.net.graph, "loop", &loop, &result));
    assert_non_null(strstr(test->error->message, "can change from trip to trip"));
}

static bool measure_inside(void *user, struct trip *trip) {
    (void)trip;
    return add_if(user, 0, wide_or_tall);
}

static void an_unused_block_goes_whole(const struct test *test) {
    struct model model = start_model(test);
    struct loop loop = {add_integer(&model.net, 2), .build = measure_inside, .user = &model};
    assert_ok(test, qrt_build_loop(model.net.graph, "loop", &loop, NULL));
    add_output(&model.net, model.outer);
    assert_ok(test, qrt_simplify(model.net.graph, &(struct settings){0}, test->error));
    assert_ptr_equal(model.net.graph->first, model.net.graph->last);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(branches_share_an_outer_weight),
        TEST(an_untaken_branch_stays_in_float),
        TEST(an_untaken_branch_is_listed_even_if_empty),
        TEST(a_branch_with_an_empty_tensor_was_still_taken),
        TEST(branches_may_differ_in_size),
        TEST(layers_write_into_a_concat_through_a_reshape),
        TEST(a_concat_is_not_taken_from_the_other_branch),
        TEST(each_branch_dequantizes_for_itself),
        TEST(a_branch_that_cannot_be_built_fails_when_taken),
        TEST(a_body_is_quantized),
        TEST(fusion_moves_no_layer_into_a_loop),
        TEST(an_endless_loop_is_stopped),
        TEST(rows_of_changing_size_are_refused),
        TEST(an_unused_block_goes_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
