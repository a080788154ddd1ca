#include "tests/runtime/draft.h"

struct temporary {
    struct view view;
    int64_t bytes;
    int first, last; /* Steps. */
};

/* Step i writes temporary i, and reads the first byte of one of the `reach` before it. */
static qrt_context *random_chain(const struct test *test, struct temporary *all, int count,
                                 int reach) {
    struct draft draft = draft_begin(test);
    for (int i = 0; i < count; i++) {
        int64_t bytes = random_between(test->random, 1, (int64_t)4 << i % 12);
        all[i] = (struct temporary){
            qrt_writer_temporary(draft.writer, QRT_U8, draft_row(draft, bytes)), bytes, i, i};
        struct temporary *source = &all[max_i64(i - random_between(test->random, 1, reach), 0)];
        struct view repeated = source->view;
        repeated.shape = all[i].view.shape;
        repeated.strides[0] = DIM_ZERO;
        source->last = i;
        draft_copy(draft, repeated, all[i].view);
    }
    return must_create(test, must_open(test, draft_finish(draft)), 1);
}

/* Returns the most bytes that are alive at once. */
static int64_t check_layout(const qrt_context *context, const struct temporary *all, int count) {
    int64_t peak = 0;
    for (int i = 0; i < count; i++) {
        int64_t begin = context->offsets[i];
        int64_t end = begin + all[i].bytes + READ_SLACK;
        int64_t alive = round_up(end - begin, CACHE_LINE);
        assert_true(begin % CACHE_LINE == 0 && end <= context->arena_bytes);
        for (int j = 0; j < i; j++) {
            if (all[j].last < all[i].first)
                continue;
            alive += round_up(all[j].bytes + READ_SLACK, CACHE_LINE);
            assert_true(context->offsets[j] >= end ||
                        context->offsets[j] + all[j].bytes + READ_SLACK <= begin);
        }
        peak = max_i64(peak, alive);
    }
    return peak;
}

static void reuses_memory_but_never_while_it_is_alive(const struct test *test) {
    for (int round = 0; round < 100; round++) {
        int count = (int)random_between(test->random, 1, 100);
        struct temporary *all = NEW(test->region, struct temporary, count);
        qrt_context *context = random_chain(test, all, count, 1 + round % 20);
        assert_true(context->arena_bytes <= check_layout(context, all, count) * 3 / 2);
    }
}

static void holds_when_hundreds_are_alive_at_once(const struct test *test) {
    enum { COUNT = 3000 };
    struct temporary *all = NEW(test->region, struct temporary, COUNT);
    check_layout(random_chain(test, all, COUNT, 1000), all, COUNT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(reuses_memory_but_never_while_it_is_alive),
        TEST(holds_when_hundreds_are_alive_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
