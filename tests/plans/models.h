/* Small models that hold the steps which no CNN has. Each takes NETWORK_SAMPLE, and gives one f32
 * output that is no larger. */
#ifndef QRT_TESTS_PLANS_MODELS_H
#define QRT_TESTS_PLANS_MODELS_H

#include "tests/support/graph.h"

/* An embedding, both norms, masked and causal attention, a matmul, and GELU between row ranges. */
struct graph *build_transformer(const struct test *test);

/* Each kind of cell, with lengths, a mask, peepholes and both directions. */
struct graph *build_recurrent(const struct test *test);

/* A branch inside a loop, every function of reals, and each step that picks or finds positions. */
struct graph *build_general(const struct test *test);

/* The mean squared difference of two sets of rows, which one reduce step computes. */
struct graph *build_distance(const struct test *test);

#endif
