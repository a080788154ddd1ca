/* What a plan carries, and each way in which one is refused. */
#include "tests/runtime/draft.h"

#include <string.h>

static void keeps_what_the_writer_was_given(const struct test *test) {
    struct draft draft = draft_begin(test);
    dim_id side = draft_symbol(draft, "side", 1, 9);
    struct shape shape = {4, {draft_symbol(draft, "batch", 1, 8), DIM_ONE, side, side}};
    struct preprocess grey = {.channels = CHANNELS_GRAY,
                              .resize = {2, 2},
                              .size = {2, 2},
                              .scale = 0.5F,
                              .deviation = {1, 1, 1}};
    draft_copy(draft, qrt_writer_input(draft.writer, "pixels", QRT_F32, shape, &grey),
               qrt_writer_output(draft.writer, "same", QRT_F32, shape));
    qrt_writer_class_names(draft.writer, (const char *[]){"cat", "dog"}, 2);
    qrt_writer_options(draft.writer, "{\"samples\": 3}");
    struct plan_bytes bytes = draft_finish(draft);
    qrt_plan *plan = qrt_plan_open(write_test_file(test, "a", bytes.data, bytes.size), test->error);
    assert_ok(test, plan);

    const qrt_port *input = qrt_plan_input(plan, 0);
    assert_string_equal(input->name, "pixels");
    assert_string_equal(qrt_shape_text(4, input->min.dims).text, "1x1x1x1");
    assert_string_equal(qrt_shape_text(4, input->max.dims).text, "8x1x9x9");
    assert_string_equal(qrt_shape_text(4, input->image.dims).text, "1x1x2x2");
    assert_string_equal(qrt_plan_output(plan, 0)->name, "same");
    assert_null(qrt_plan_input(plan, 1));
    assert_null(qrt_plan_output(plan, 1));
    assert_string_equal(qrt_plan_class_name(plan, 1), "dog");
    assert_null(qrt_plan_class_name(plan, 2));
    assert_string_equal(plan->options, "{\"samples\": 3}");

    qrt_image image = {(const uint8_t[]){2, 4, 6, 8}, 2, 2, 1, 2};
    float sample[4];
    assert_ok(test, qrt_plan_preprocess(plan, 0, &image, sample, sizeof sample, NULL, test->error));
    assert_memory_equal(sample, ((float[]){1, 2, 3, 4}), sizeof sample);
    assert_refused(test, qrt_plan_preprocess(plan, 1, &image, sample, 16, NULL, test->error),
                   "no input 1");
    qrt_plan_close(plan);
}

static void the_same_drafts_give_the_same_bytes(const struct test *test) {
    struct plan_bytes first = draft_network(test);
    struct plan_bytes second = draft_network(test);
    assert_int_equal(first.size, second.size);
    assert_memory_equal(first.data, second.data, first.size);
}

static qrt_plan *open_bytes(const struct test *test, const void *bytes, size_t size) {
    return qrt_plan_open(write_test_file(test, "bad.qplan", bytes, size), test->error);
}

static void says_what_is_wrong_with_a_file(const struct test *test) {
    assert_refused(test, qrt_plan_open("absent.qplan", test->error), "absent.qplan", "No such");
    assert_refused(test, qrt_plan_open(test->folder, test->error), "a folder");
    assert_refused(test, open_bytes(test, "", 0), "bad.qplan", "empty");
    assert_refused(test, open_bytes(test, "\x08\x07\x12\x07pytorch", 11), "looks like a model");
    assert_refused(test, open_bytes(test, "hello", 5), "not a plan;");
    assert_null(qrt_plan_open("absent.qplan", NULL));

    struct plan_bytes good = draft_network(test);
    assert_refused(test, open_bytes(test, good.data, 20), "truncated");
    assert_refused(test, open_bytes(test, good.data, good.size - 1), "truncated");
    char *copy = NEW(test->region, char, good.size + 8);
    memcpy(copy + 8, good.data, good.size);
    assert_refused(test, qrt_plan_from_memory(copy + 8, good.size, test->error), "multiple of 64");
    struct plan_header *header = memcpy(copy, good.data, good.size);
    copy[good.size / 2] ^= 1;
    assert_refused(test, open_bytes(test, copy, good.size), "damaged", "checksum");
    header->version++;
    assert_refused(test, open_bytes(test, copy, good.size), "version 2", "newer qrt");
}

static void ignores_sections_that_it_does_not_know(const struct test *test) {
    struct plan_bytes bytes = draft_network(test);
    struct plan_header *header = (struct plan_header *)bytes.data;
    ((struct plan_section *)(header + 1))[SECTION_CLASS_NAMES].kind = 1000;
    header->checksum = qrt_plan_checksum(bytes.data, bytes.size);
    assert_int_equal(must_open(test, bytes)->class_count, 0);
}

/* Four buffers of 32 floats. */
struct buffers {
    struct draft draft;
    struct view input, output, constant, temporary;
};

static struct buffers begin_buffers(const struct test *test) {
    struct draft draft = draft_begin(test);
    struct shape shape = draft_row(draft, 32);
    struct buffers made = {.draft = draft};
    made.input = qrt_writer_input(draft.writer, "in", QRT_F32, shape, NULL);
    made.output = qrt_writer_output(draft.writer, "out", QRT_F32, shape);
    made.constant = qrt_writer_constant(
        draft.writer, (struct array){QRT_F32, {1, {32}}, NEW(test->region, float, 32)});
    made.temporary = qrt_writer_temporary(draft.writer, QRT_F32, shape);
    return made;
}

static qrt_plan *try_copy(struct buffers buffers, struct view from, struct view to) {
    draft_copy(buffers.draft, from, to);
    return try_plan(buffers.draft.test, draft_finish(buffers.draft));
}

static void refuses_to_write_where_it_must_not(const struct test *test) {
    struct buffers b = begin_buffers(test);
    assert_refused(test, try_copy(b, b.input, b.constant), "write to a constant");
    b = begin_buffers(test);
    assert_refused(test, try_copy(b, b.constant, b.input), "write to an input");
    b = begin_buffers(test);
    b.output.strides[0] = DIM_ZERO;
    assert_refused(test, try_copy(b, b.input, b.output), "copy 'move'", "output 0", "overlaps");
    b = begin_buffers(test);
    assert_refused(test, try_copy(b, b.input, (struct view){0}), "output 0", "missing");
}

static void keeps_views_inside_their_buffers(const struct test *test) {
    const int64_t offsets[] = {1, -1, INT64_MAX, INT64_MIN, INT64_MAX / 4 + 1};
    for (size_t i = 0; i < COUNT_OF(offsets); i++) {
        struct buffers b = begin_buffers(test);
        b.temporary.offset = qrt_dim(b.draft.dims, offsets[i]);
        assert_refused(test, try_copy(b, b.input, b.temporary), "outside its buffer's 128 bytes");
    }
    struct buffers b = begin_buffers(test);
    b.input.strides[0] = qrt_dim(b.draft.dims, -1);
    assert_refused(test, try_copy(b, b.input, b.output), "input 0", "stride");
    b = begin_buffers(test);
    b.constant.shape = b.output.shape = draft_row(b.draft, 4);
    b.constant.offset = DIM_ONE;
    qrt_writer_step(b.draft.writer, &(struct step_draft){.code = STEP_POOL,
                                                         .name = "pool",
                                                         .params = &(struct pool_params){0},
                                                         .inputs = {b.constant},
                                                         .outputs = {b.output}});
    assert_refused(test, try_plan(test, draft_finish(b.draft)), "multiple of 64");
    b = begin_buffers(test);
    b.input.type = QRT_I64;
    assert_refused(test, try_copy(b, b.input, b.output), "aligned for i64");
}

/* A sum of no elements reads nothing, but still works out where each of its rows starts. */
static void bounds_the_strides_of_an_empty_view(const struct test *test) {
    struct draft draft = draft_begin(test);
    struct shape shape = {3, {qrt_dim(draft.dims, 1 << 26), DIM_ONE, DIM_ONE}};
    struct view sums = qrt_writer_output(draft.writer, "sums", QRT_F32, shape);
    shape.dims[1] = DIM_ZERO;
    struct view empty = qrt_writer_temporary(draft.writer, QRT_F32, shape);
    empty.strides[0] = qrt_dim(draft.dims, PLAN_MAX_BYTES);
    struct scan_params params = {COMPUTE_ADD, SCAN_TOTAL, false};
    qrt_writer_step(draft.writer, &(struct step_draft){STEP_SCAN, "sum", &params, {empty}, {sums}});
    assert_refused(test, try_plan(test, draft_finish(draft)), "input 0", "beyond any buffer");
}

/* A convolution of `rows` pixels of 4 channels, whose weights break the bound that they claim. */
static struct plan_bytes false_bound(struct draft draft, dim_id rows, bool reads_input) {
    struct writer *writer = draft.writer;
    struct region *region = draft.test->region;
    struct shape shape = {4, {DIM_ONE, DIM_ONE, rows, qrt_dim(draft.dims, 4)}};
    struct view input = qrt_writer_input(writer, "in", QRT_U8, shape, NULL);
    struct conv_params params = {{{1, 1}, {1, 1}, {1, 1}}, 1, 2, {0, UINT8_MAX}};
    struct step_draft step = {.code = STEP_CONV, .name = "liar", .params = &params};
    step.inputs[CONV_INPUT] = reads_input ? input : qrt_writer_temporary(writer, QRT_U8, shape);
    step.inputs[CONV_WEIGHTS] = qrt_writer_constant(
        writer, (struct array){QRT_S8, {1, {64}}, memset(NEW(region, char, 64), INT8_MAX, 64)});
    step.inputs[CONV_CONSTANTS] = qrt_writer_constant(
        writer, (struct array){QRT_U8, {1, {256}}, NEW(region, struct channel_block, 1)});
    step.outputs[0] = qrt_writer_output(writer, "out", QRT_U8, shape);
    qrt_writer_step(writer, &step);
    return draft_finish(draft);
}

static void never_reads_past_a_callers_buffer(const struct test *test) {
    assert_refused(test, try_plan(test, false_bound(draft_begin(test), DIM_ONE, true)),
                   "past the caller's buffer for 'in'");
}

static void checks_the_weights_of_a_step_that_opening_skipped(const struct test *test) {
    assert_refused(test, try_plan(test, false_bound(draft_begin(test), DIM_ONE, false)), "'liar'",
                   "G = 2");
    struct draft draft = draft_begin(test);
    qrt_plan *plan = must_open(test, false_bound(draft, draft_symbol(draft, "rows", 0, 5), false));
    qrt_context *context = must_create(test, plan, 1);
    assert_refused(test, qrt_context_bind(context, &(qrt_shape){4, {1, 1, 2, 4}}, test->error),
                   "'liar'", "G = 2");
}

static void checks_weights_again_where_a_symbol_moves_them(const struct test *test) {
    struct plan_bytes bytes = draft_network(test);
    qrt_plan *plan = must_open(test, bytes);
    size_t last = plan->step_count - 1;
    assert_true(plan->notes[last].settled);
    /* Make its channels the symbol "side", which starts at their number. */
    struct plan_view *input = (struct plan_view *)&plan->views[plan->steps[last].operands[0]];
    struct plan_symbol *side = (struct plan_symbol *)&plan->symbols[0];
    side->min = NETWORK_CHANNELS;
    side->max = NETWORK_CHANNELS + 1;
    input->shape.dims[3] = input->shape.dims[1];
    ((struct plan_header *)bytes.data)->checksum = qrt_plan_checksum(bytes.data, bytes.size);
    assert_false(must_open(test, bytes)->notes[last].settled);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(keeps_what_the_writer_was_given),
        TEST(the_same_drafts_give_the_same_bytes),
        TEST(says_what_is_wrong_with_a_file),
        TEST(ignores_sections_that_it_does_not_know),
        TEST(refuses_to_write_where_it_must_not),
        TEST(keeps_views_inside_their_buffers),
        TEST(bounds_the_strides_of_an_empty_view),
        TEST(never_reads_past_a_callers_buffer),
        TEST(checks_the_weights_of_a_step_that_opening_skipped),
        TEST(checks_weights_again_where_a_symbol_moves_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
