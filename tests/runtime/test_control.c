/* Branches, loops, and symbols that the data sets. */
#include "tests/runtime/draft.h"

static const struct shape scalar = {0};

static void begin_branch(struct draft draft, struct view condition) {
    qrt_writer_step(draft.writer, &(struct step_draft){STEP_BRANCH, "if", .inputs = {condition}});
}

/* Returns the loop's counter. */
static struct view begin_loop(struct draft draft, struct view condition, struct view trips,
                              uint32_t max_trips) {
    struct view counter = qrt_writer_temporary(draft.writer, QRT_I64, scalar);
    qrt_writer_step(
        draft.writer,
        &(struct step_draft){
            STEP_LOOP, "repeat", &(struct loop_params){max_trips}, {condition, trips}, {counter}});
    return counter;
}

static void set_first_symbol(struct draft draft, struct view value) {
    qrt_writer_step(draft.writer,
                    &(struct step_draft){STEP_SET_SYMBOL, "count", &(struct set_symbol_params){0},
                                         .inputs = {value}});
}

static qrt_context *start(struct draft draft) {
    return must_create(draft.test, must_open(draft.test, draft_finish(draft)), 1);
}

static void a_branch_runs_one_side(const struct test *test) {
    struct draft draft = draft_begin(test);
    struct view flag = qrt_writer_input(draft.writer, "flag", QRT_BOOL, scalar, NULL);
    struct view chosen = qrt_writer_temporary(draft.writer, QRT_F32, scalar);
    begin_branch(draft, flag);
    draft_copy(draft, draft_repeated(draft, 1, scalar), chosen);
    qrt_writer_else(draft.writer);
    draft_copy(draft, draft_repeated(draft, 2, scalar), chosen);
    qrt_writer_end(draft.writer);
    draft_copy(draft, chosen, qrt_writer_output(draft.writer, "out", QRT_F32, scalar));
    qrt_context *context = start(draft);
    for (int i = 0; i < 2; i++) {
        float found = 0;
        assert_ok(test,
                  qrt_run(context, (const void *[]){&(bool){i}}, (void *[]){&found}, test->error));
        assert_true(found == (i ? 1 : 2));
    }
}

/* total = (total + increment) * 2. The increment is last read before the doubled total is first
 * written, so only the loop keeps them apart in the arena. */
static void a_loop_carries_state_and_keeps_what_it_reads(const struct test *test) {
    struct draft draft = draft_begin(test);
    struct view trips = qrt_writer_input(draft.writer, "trips", QRT_I64, scalar, NULL);
    struct view parts[4];
    for (int i = 0; i < 4; i++)
        parts[i] = qrt_writer_temporary(draft.writer, QRT_F32, scalar);
    struct view increment = parts[0];
    struct view total = parts[1];
    draft_copy(draft, draft_repeated(draft, 1, scalar), increment);
    draft_copy(draft, draft_repeated(draft, 0, scalar), total);
    begin_loop(draft, (struct view){0}, trips, 5);
    draft_binary(draft, BINARY_ADD, total, increment, parts[2]);
    draft_binary(draft, BINARY_ADD, parts[2], parts[2], parts[3]);
    draft_copy(draft, parts[3], total);
    qrt_writer_end(draft.writer);
    draft_copy(draft, total, qrt_writer_output(draft.writer, "out", QRT_F32, scalar));

    qrt_context *context = start(draft);
    int64_t count = 0;
    float found = -1;
    const void *inputs[] = {&count};
    for (; count <= 5; count++) {
        assert_ok(test, qrt_run(context, inputs, (void *[]){&found}, test->error));
        assert_true(found == (float)((2 << count) - 2));
    }
    assert_refused(test, qrt_run(context, inputs, (void *[]){&found}, test->error), "loop 'repeat'",
                   "limit of 5 trips");
}

/* Each trip reads its next condition from flags[trip], through a symbol that the counter sets. */
static void a_loop_ends_on_its_condition(const struct test *test) {
    struct draft draft = draft_begin(test);
    struct view flag = qrt_writer_input(draft.writer, "flags", QRT_BOOL, draft_row(draft, 4), NULL);
    struct view going = qrt_writer_temporary(draft.writer, QRT_BOOL, scalar);
    flag.shape = scalar;
    draft_copy(draft, flag, going);
    struct view counter = begin_loop(draft, going, (struct view){0}, 10);
    set_first_symbol(draft, counter);
    flag.offset = draft_symbol(draft, "trip", 0, 3);
    draft_copy(draft, flag, going);
    qrt_writer_end(draft.writer);
    draft_copy(draft, counter, qrt_writer_output(draft.writer, "trips", QRT_I64, scalar));

    qrt_context *context = start(draft);
    int64_t trips = -1;
    bool flags[] = {true, true, false, true};
    assert_ok(test, qrt_run(context, (const void *[]){flags}, (void *[]){&trips}, test->error));
    assert_int_equal(trips, 3);
    flags[0] = false;
    assert_ok(test, qrt_run(context, (const void *[]){flags}, (void *[]){&trips}, test->error));
    assert_int_equal(trips, 0);
}

/* Gives the first `kept` of 6 numbers, and the others, which are most when `kept` is least. */
static void the_data_sets_a_symbol_within_its_bounds(const struct test *test) {
    struct draft draft = draft_begin(test);
    dim_id kept = draft_symbol(draft, "kept", 0, 6);
    struct view all = qrt_writer_input(draft.writer, "all", QRT_I32, draft_row(draft, 6), NULL);
    set_first_symbol(draft, qrt_writer_input(draft.writer, "count", QRT_I64, scalar, NULL));
    for (int half = 0; half < 2; half++) {
        all.shape.dims[0] =
            half ? qrt_dim_subtract(draft.dims, qrt_dim(draft.dims, 6), kept) : kept;
        all.offset = half ? kept : DIM_ZERO;
        struct view between = qrt_writer_temporary(draft.writer, QRT_I32, all.shape);
        draft_copy(draft, all, between);
        draft_copy(draft, between, qrt_writer_output(draft.writer, "part", QRT_I32, all.shape));
    }

    qrt_context *context = start(draft);
    const int32_t numbers[] = {10, 11, 12, 13, 14, 15};
    int32_t halves[2][6];
    int64_t count = 0;
    const void *inputs[] = {numbers, &count};
    void *outputs[] = {halves[0], halves[1]};
    assert_int_equal(qrt_context_output_shape(context, 0).dims[0], 6);
    assert_int_equal(qrt_context_output_shape(context, 1).dims[0], 6);
    for (; count <= 6; count++) {
        assert_ok(test, qrt_run(context, inputs, outputs, test->error));
        assert_int_equal(qrt_context_output_shape(context, 0).dims[0], count);
        assert_int_equal(qrt_context_output_shape(context, 1).dims[0], 6 - count);
        assert_int_equal(qrt_context_output_bytes(context, 0), sizeof halves[0]);
        for (int i = 0; i < 6; i++)
            assert_int_equal(i < count ? halves[0][i] : halves[1][i - count], numbers[i]);
    }
    assert_refused(test, qrt_run(context, inputs, outputs, test->error), "'kept'", "0..6", "is 7");
}

static void refuses_control_that_cannot_be_bounded(const struct test *test) {
    struct draft draft = draft_begin(test);
    struct shape shape = {1, {draft_symbol(draft, "size", 1, 4)}};
    qrt_writer_input(draft.writer, "in", QRT_F32, shape, NULL);
    set_first_symbol(draft, qrt_writer_input(draft.writer, "count", QRT_I64, scalar, NULL));
    assert_refused(test, try_plan(test, draft_finish(draft)), "'in' depends on the data");

    draft = draft_begin(test);
    for (int depth = 0; depth < 2; depth++)
        begin_loop(draft, (struct view){0}, (struct view){0}, 1 << 16);
    for (int depth = 0; depth < 2; depth++)
        qrt_writer_end(draft.writer);
    assert_refused(test, try_plan(test, draft_finish(draft)), "4294967296 trips");

    draft = draft_begin(test);
    for (int depth = 0; depth <= PLAN_MAX_NESTING; depth++)
        begin_branch(draft, qrt_writer_temporary(draft.writer, QRT_BOOL, scalar));
    struct plan_bytes bytes;
    assert_refused(test, qrt_writer_finish(draft.writer, &bytes, test->error), "'if' is inside");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_branch_runs_one_side),
        TEST(a_loop_carries_state_and_keeps_what_it_reads),
        TEST(a_loop_ends_on_its_condition),
        TEST(the_data_sets_a_symbol_within_its_bounds),
        TEST(refuses_control_that_cannot_be_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
