/* Small plans, written step by step. All that these return is released when the test ends. */
#ifndef QRT_TESTS_RUNTIME_DRAFT_H
#define QRT_TESTS_RUNTIME_DRAFT_H

#include "calib/pack/writer.h"
#include "runtime/context.h"
#include "tests/support/test.h"

struct draft {
    const struct test *test;
    struct dim_table *dims;
    struct writer *writer;
};

struct draft draft_begin(const struct test *test);

dim_id draft_symbol(struct draft draft, const char *name, int64_t min, int64_t max);
struct shape draft_row(struct draft draft, int64_t length);

/* A constant that repeats one f32 over `shape`. */
struct view draft_repeated(struct draft draft, float value, struct shape shape);

void draft_copy(struct draft draft, struct view input, struct view output);
void draft_binary(struct draft draft, enum binary_function function, struct view left,
                  struct view right, struct view output);

struct plan_bytes draft_finish(struct draft draft);

/* NULL, with the test's error set, if the plan is refused. */
qrt_plan *try_plan(const struct test *test, struct plan_bytes bytes);
qrt_plan *must_open(const struct test *test, struct plan_bytes bytes);
qrt_context *must_create(const struct test *test, const qrt_plan *plan, size_t threads);

/* A residual block of two int8 convolutions, from f32 "image" to f32 "features". Both are
 * [batch 1..4][side 8..32][side][NETWORK_CHANNELS]. */
enum { NETWORK_CHANNELS = 64 };
struct plan_bytes draft_network(const struct test *test);

/* One of its convolutions: square, with seeded weights. The caller sets its images. */
struct step_draft network_conv(struct draft draft, uint32_t size, struct clamp clamp);

struct network_run {
    qrt_shape shape;
    float *input, *output;
    size_t bytes; /* Of either. */
};

/* The input depends on the shape alone. */
struct network_run network_buffers(const struct test *test, int64_t batch, int64_t side);
bool network_run(qrt_context *context, const struct network_run *run, qrt_error *error);

#endif
