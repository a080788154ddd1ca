/* Compiling a graph, and running its plan, in one call each. Both fail the test on an error. */
#ifndef QRT_TESTS_SUPPORT_PLAN_H
#define QRT_TESTS_SUPPORT_PLAN_H

#include "calib/compile.h"
#include "tests/support/graph.h"

/* `count` samples for a graph with one input, uniform in -1..1. */
const struct samples *random_samples(const struct test *test, qrt_shape shape, int64_t count);

/* Compiles a clone of `graph`. */
struct compile_result compile_clone(const struct test *test, const struct graph *graph,
                                    const struct samples *samples, struct settings settings);

/* Closed when the test ends. */
qrt_plan *open_plan_bytes(const struct test *test, struct plan_bytes bytes);

/* Runs the plan on its one input, and returns its outputs. */
const struct array *run_plan(const struct test *test, const qrt_plan *plan, struct array input,
                             size_t threads);

/* For any number of inputs. NULL, with the test's error set, if the plan refuses them. */
const struct array *run_on_inputs(const struct test *test, const qrt_plan *plan,
                                  const struct array *inputs);

/* A copy in f32. */
struct array as_reals(const struct test *test, struct array array);

int count_steps(const qrt_plan *plan, enum step_code code);

#endif
