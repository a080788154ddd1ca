/* Sequences of tokens: ranges for each row, smoothing, masks, embeddings, and lengths and batches
 * that vary. */
#include "tests/calib/calibration.h"

#include "calib/ops/arithmetic.h"
#include "calib/ops/indexing.h"
#include "runtime/plan.h"

#include <stdlib.h>

enum { WIDTH = 48, MAX_BATCH = 4, MAX_LENGTH = 40, SAMPLES = 24 };

static struct value *add_sequence(struct builder *net) {
    struct dim_table *dims = net->graph->dims;
    struct shape shape = {3,
                          {qrt_dim_symbol(dims, (struct symbol){"batch", 1, MAX_BATCH}),
                           qrt_dim_symbol(dims, (struct symbol){"length", 1, MAX_LENGTH}),
                           qrt_dim(dims, WIDTH)}};
    return qrt_graph_input(net->graph, "tokens", QRT_F32, shape);
}

/* How many times the others' size the first token and the first channel have. */
struct outliers {
    float token, channel;
};

static struct array draw_sequence(const struct test *test, int64_t batch, int64_t length,
                                  struct outliers outliers) {
    struct array array = random_array(test, DIMS(batch, length, WIDTH), -1, 1);
    for (int64_t i = 0; i < qrt_array_elements(&array); i++)
        ((float *)array.data)[i] *=
            (i / WIDTH % length == 0 ? outliers.token : 1) * (i % WIDTH ? 1 : outliers.channel);
    return array;
}

static const struct samples *draw_samples(const struct test *test, struct outliers outliers) {
    struct array *arrays = NEW(test->region, struct array, SAMPLES);
    for (int i = 0; i < SAMPLES; i++)
        arrays[i] = draw_sequence(test, 1, random_between(test->random, 8, MAX_LENGTH), outliers);
    return samples_of(test, arrays, SAMPLES);
}

/* Two layers read the input, and tanh keeps a large token from drowning the others at the output.
 */
static const struct graph *two_readers(const struct test *test, struct outliers outliers) {
    struct builder net = start_graph(test);
    struct value *x = add_sequence(&net);
    for (int reader = 0; reader < 2; reader++) {
        struct value *y = add_dense(&net, x, 20);
        for (int output = 0; output < 20; output++)
            weights_of(y)[output * WIDTH] /= outliers.channel;
        add_output(&net, add_unary(&net, UNARY_TANH, y));
    }
    return net.graph;
}

struct outcome {
    const qrt_plan *plan;
    double sqnr_db;
    int row_steps;
};

static struct outcome try_graph(const struct test *test, const struct graph *graph,
                                struct outliers outliers, enum pass without) {
    struct settings settings = {.threads = 1, .disabled[PASS_WIDEN] = true};
    settings.disabled[without] = true;
    const qrt_plan *plan = open_plan_bytes(
        test, compile_clone(test, graph, draw_samples(test, outliers), settings).plan);
    struct array input = draw_sequence(test, 2, MAX_LENGTH, outliers);
    const struct array *exact = qrt_graph_evaluate(test->region, graph, &input, test->error);
    assert_ok(test, exact);
    assert_int_equal(count_steps(plan, STEP_FLOAT_CONV), 0);
    return (struct outcome){
        plan, sqnr_db(exact->data, run_plan(test, plan, input, 1)->data, qrt_array_elements(exact)),
        count_steps(plan, STEP_QUANTIZE_ROWS)};
}

static void even_tokens_keep_one_range(const struct test *test) {
    struct outliers none = {1, 1};
    struct outcome outcome = try_graph(test, two_readers(test, none), none, PASS_WIDEN);
    assert_int_equal(outcome.row_steps, 0);
    assert_above(outcome.sqnr_db, 35);
}

static void a_large_token_gives_rows_their_own_ranges(const struct test *test) {
    struct outliers outliers = {60, 1};
    const struct graph *graph = two_readers(test, outliers);
    struct outcome with = try_graph(test, graph, outliers, PASS_WIDEN);
    struct outcome without = try_graph(test, graph, outliers, PASS_ROW_RANGES);
    assert_int_equal(with.row_steps, 1);
    assert_int_equal(without.row_steps, 0);
    assert_above(with.sqnr_db, without.sqnr_db + 10);
}

static void a_large_channel_is_smoothed_into_the_weights(const struct test *test) {
    struct outliers outliers = {60, 100};
    const struct graph *graph = two_readers(test, outliers);
    struct outcome with = try_graph(test, graph, outliers, PASS_WIDEN);
    assert_int_equal(with.row_steps, 1);
    assert_above(with.sqnr_db, try_graph(test, graph, outliers, PASS_CHANNEL_SCALES).sqnr_db + 10);
}

static void a_channel_that_was_silent_does_not_drown_its_row(const struct test *test) {
    struct outliers silent = {60, 0}, speaking = {60, 1};
    const struct graph *graph = two_readers(test, speaking);
    struct settings settings = {.disabled[PASS_WIDEN] = true};
    const qrt_plan *plan = open_plan_bytes(
        test, compile_clone(test, graph, draw_samples(test, silent), settings).plan);
    assert_int_equal(count_steps(plan, STEP_QUANTIZE_ROWS), 1);
    struct array input = draw_sequence(test, 2, MAX_LENGTH, speaking);
    const struct array *exact = qrt_graph_evaluate(test->region, graph, &input, test->error);
    assert_ok(test, exact);
    assert_above(
        sqnr_db(exact->data, run_plan(test, plan, input, 1)->data, qrt_array_elements(exact)), 25);
}

static const struct graph *feed_forward(const struct test *test) {
    struct builder net = start_graph(test);
    struct value *hidden = add_unary(&net, UNARY_GELU, add_dense(&net, add_sequence(&net), 100));
    add_output(&net, add_unary(&net, UNARY_TANH, add_dense(&net, hidden, WIDTH)));
    return net.graph;
}

static void an_activation_before_row_ranges_stays_in_float(const struct test *test) {
    struct outliers outliers = {60, 1};
    struct outcome outcome = try_graph(test, feed_forward(test), outliers, PASS_WIDEN);
    assert_int_equal(outcome.row_steps, 2);
    assert_int_equal(count_steps(outcome.plan, STEP_AFFINE), 0);
    assert_above(outcome.sqnr_db, 22);
}

static void a_sample_does_not_depend_on_its_batch_mates(const struct test *test) {
    struct outliers outliers = {60, 1};
    const qrt_plan *plan = try_graph(test, feed_forward(test), outliers, PASS_WIDEN).plan;
    for (int64_t length = 1; length <= MAX_LENGTH; length += 13) {
        struct array batch = draw_sequence(test, MAX_BATCH, length, outliers);
        int64_t size = length * WIDTH;
        ((float *)batch.data)[0] = INFINITY;
        ((float *)batch.data)[size] = 1e20F;
        const float *together = run_plan(test, plan, batch, 2)->data;
        for (int64_t i = 0; i < MAX_BATCH; i++) {
            struct array one = {QRT_F32, DIMS(1, length, WIDTH), (float *)batch.data + i * size};
            assert_memory_equal(run_plan(test, plan, one, 1)->data, together + i * size,
                                (size_t)size * sizeof(float));
        }
    }
}

static void a_sum_over_the_tokens_stays_in_float(const struct test *test) {
    struct builder net = start_graph(test);
    struct value *x = add_relu(&net, add_dense(&net, add_sequence(&net), WIDTH));
    struct reduce_attributes over_tokens = {REDUCE_SUM, .axes[1] = true};
    struct value *sum = add_node(&net, &qrt_op_reduce, &over_tokens, INPUTS(x));
    struct value *share = add_binary(&net, BINARY_DIVIDE, x, add_scaling(&net, sum, 1, 1));
    add_output(&net, add_dense(&net, share, 8));
    struct calibration calibration = calibrate(
        test, net.graph, draw_samples(test, (struct outliers){1, 1}), (struct settings){0});
    assert_int_equal(finding_of(&calibration.findings, sum).precision, FLOAT_NO_RANGE);
    assert_int_equal(finding_of(&calibration.findings, share).precision, FLOAT_NO_RANGE);
}

static void a_rotation_by_position_stays_in_float(const struct test *test) {
    struct builder net = start_graph(test);
    struct graph *graph = net.graph;
    struct value *x = add_dense(&net, add_sequence(&net), WIDTH);
    struct span tokens = {DIM_ZERO, x->shape.dims[1]};
    struct value *positions = qrt_build_positions(graph, "positions", &x->shape, 1);
    struct value *sine = qrt_build_compute(
        graph, "sine", COMPUTE_SIN, INPUTS(qrt_build_cast(graph, "angles", positions, QRT_F32)));
    struct value *table = add_constant(
        &net,
        random_array(test, DIMS(qrt_dim_bounds(graph->dims, tokens.size).max, WIDTH / 2), -1, 1));
    struct value *halves[] = {
        qrt_build_spans(graph, "sliced", table, 0, &tokens, 1),
        qrt_build_gather(graph, "gathered", table, qrt_build_count(graph, "rows", tokens.size), 0)};
    struct value *turned[] = {sine,
                              qrt_build_concat(graph, "first", 1, INPUTS(halves[0], halves[0])),
                              qrt_build_concat(graph, "second", 1, INPUTS(halves[1], halves[1]))};
    for (size_t i = 0; i < COUNT_OF(turned); i++) {
        turned[i] = qrt_build_binary(graph, "turned", BINARY_MULTIPLY, x, turned[i]);
        add_output(&net, add_dense(&net, turned[i], 8));
    }
    struct calibration calibration =
        calibrate(test, graph, draw_samples(test, (struct outliers){1, 1}), (struct settings){0});
    for (size_t i = 0; i < COUNT_OF(turned); i++)
        assert_int_equal(finding_of(&calibration.findings, turned[i]).precision, FLOAT_NO_RANGE);
}

static void a_mask_of_minus_infinity_is_no_fault(const struct test *test) {
    struct builder net = start_graph(test);
    struct array mask = random_array(test, DIMS(1, 1, WIDTH), 0, 0);
    ((float *)mask.data)[WIDTH - 1] = -INFINITY;
    struct value *x = add_binary(&net, BINARY_ADD, add_dense(&net, add_sequence(&net), WIDTH),
                                 add_constant(&net, mask));
    x = add_node(&net, &qrt_op_softmax, &(struct axis_attributes){2}, INPUTS(x));
    add_output(&net, add_dense(&net, x, 8));
    struct outliers none = {1, 1};
    struct calibration calibration =
        calibrate(test, net.graph, draw_samples(test, none), (struct settings){0});
    assert_int_equal(calibration.reporter->warning_count, 0);
    assert_above(compare(test, &calibration, draw_sequence(test, 1, 9, none)).sqnr_db, 30);
}

/* A table whose rows differ a thousandfold in size, and then a layer. */
static void an_embedding_table_is_stored_in_bytes(const struct test *test) {
    enum { ROWS = 500, LENGTH = 20 };
    struct builder net = start_graph(test);
    struct array table = random_array(test, DIMS(ROWS, WIDTH), -1, 1);
    for (int i = 0; i < ROWS * WIDTH; i++)
        ((float *)table.data)[i] *= i / WIDTH % 2 ? 1 : 1e-3F;
    struct value *ids =
        qrt_graph_input(net.graph, "ids", QRT_I64, qrt_constant_shape(net.graph, &DIMS(1, LENGTH)));
    struct value *x = qrt_build_gather(net.graph, "embedding", add_constant(&net, table), ids, 0);
    add_output(&net, x);
    add_output(&net, add_dense(&net, x, 8));
    struct array arrays[SAMPLES];
    for (int i = 0; i < SAMPLES; i++) {
        arrays[i] = qrt_array_create(test->region, QRT_I64, DIMS(1, LENGTH));
        for (int k = 0; k < LENGTH; k++)
            ((int64_t *)arrays[i].data)[k] = random_between(test->random, 0, ROWS - 1);
    }
    const struct samples *samples = samples_of(test, arrays, SAMPLES);
    struct plan_bytes bytes = compile_clone(test, net.graph, samples, (struct settings){0}).plan;
    struct settings wide = {.disabled[PASS_BYTE_EMBEDDINGS] = true};
    size_t table_bytes = qrt_tensor_bytes(QRT_F32, &table.shape);
    assert_true(bytes.size < table_bytes / 2);
    assert_true(compile_clone(test, net.graph, samples, wide).plan.size > table_bytes);

    const float *found = run_plan(test, open_plan_bytes(test, bytes), arrays[0], 1)->data;
    for (int64_t k = 0; k < LENGTH; k++) {
        const float *row = (float *)table.data + ((int64_t *)arrays[0].data)[k] * WIDTH;
        assert_above(sqnr_db(row, found + k * WIDTH, WIDTH), 44);
    }
}

static void *count_allocation(void *count, size_t size) {
    ++*(int *)count;
    return aligned_alloc(CACHE_LINE, (size_t)round_up((int64_t)size, CACHE_LINE));
}

static void release_allocation(void *count, void *memory) {
    (void)count;
    free(memory);
}

static void a_reserved_context_changes_length_without_allocating(const struct test *test) {
    struct outliers outliers = {60, 1};
    struct plan_bytes bytes =
        compile_clone(test, feed_forward(test), draw_samples(test, outliers), (struct settings){0})
            .plan;
    struct array input = draw_sequence(test, MAX_BATCH, MAX_LENGTH, outliers);
    struct array output = qrt_array_create(test->region, QRT_F32, input.shape);
    int count = 0;
    qrt_use_allocator(count_allocation, release_allocation, &count);
    qrt_plan *plan = qrt_plan_from_memory(bytes.data, bytes.size, test->error);
    qrt_context *context = plan ? qrt_context_create(plan, 2, test->error) : NULL;
    bool ran = context && qrt_context_reserve(context, test->error);
    int reserved = count;
    bool rereads_weights = false;
    for (size_t i = 0; ran && i < plan->step_count; i++)
        rereads_weights |= plan->steps[i].code == STEP_CONV && !plan->notes[i].settled;
    for (int64_t length = 1; ran && length <= MAX_LENGTH; length++)
        ran =
            qrt_context_bind(context, &DIMS(1 + length % MAX_BATCH, length, WIDTH), test->error) &&
            qrt_run(context, (const void *[]){input.data}, &output.data, test->error);
    qrt_context_destroy(context);
    qrt_plan_close(plan);
    qrt_use_allocator(NULL, NULL, NULL);
    assert_ok(test, ran);
    assert_false(rereads_weights);
    assert_true(reserved > 0);
    assert_int_equal(count, reserved);
}

static void a_length_out_of_bounds_is_named(const struct test *test) {
    const qrt_plan *plan =
        try_graph(test, feed_forward(test), (struct outliers){1, 1}, PASS_WIDEN).plan;
    qrt_context *context = qrt_context_create(plan, 1, test->error);
    assert_ok(test, context);
    assert_refused(test, qrt_context_bind(context, &DIMS(1, MAX_LENGTH + 1, WIDTH), test->error),
                   "axis 1 (length) should be in 1..40");
    qrt_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(even_tokens_keep_one_range),
        TEST(a_large_token_gives_rows_their_own_ranges),
        TEST(a_large_channel_is_smoothed_into_the_weights),
        TEST(a_channel_that_was_silent_does_not_drown_its_row),
        TEST(an_activation_before_row_ranges_stays_in_float),
        TEST(a_sample_does_not_depend_on_its_batch_mates),
        TEST(a_sum_over_the_tokens_stays_in_float),
        TEST(a_rotation_by_position_stays_in_float),
        TEST(a_mask_of_minus_infinity_is_no_fault),
        TEST(an_embedding_table_is_stored_in_bytes),
        TEST(a_reserved_context_changes_length_without_allocating),
        TEST(a_length_out_of_bounds_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
