/* A graph that int8 harms in one known place, and a job for it that mends nothing by itself. */
#ifndef QRT_TESTS_CALIB_FRAGILE_H
#define QRT_TESTS_CALIB_FRAGILE_H

#include "tests/calib/calibration.h"

#define FRAGILE_SAMPLE DIMS(1, 6, 6, 8)

/* The convolutions "first", "raise", "lower" and "last". The second adds `offset`, and the third
 * takes it off again: the larger it is, the less of the signal survives the grid between them. */
struct graph *fragile_graph(const struct test *test, float offset);

/* On one thread, with a reporter of its own, and without widening. */
struct compile_job plain_job(const struct test *test, struct graph *graph,
                             const struct samples *samples);

/* Compiles a clone of the job's graph. */
struct compile_result compile_job(const struct test *test, struct compile_job job);

#endif
