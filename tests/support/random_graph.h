/* Random small graphs, in the forms that importers write and that passes rewrite. */
#ifndef QRT_TESTS_SUPPORT_RANDOM_GRAPH_H
#define QRT_TESTS_SUPPORT_RANDOM_GRAPH_H

#include "tests/support/graph.h"

/* It has one input, whose first axis is a batch of 1 to 2, and one or two outputs. `sample` gets
 * the input's shape at batch 1. */
struct graph *random_graph(const struct test *test, qrt_shape *sample);

#endif
