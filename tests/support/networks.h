/* A small network of each family, channels-first at its input as exporters write them. */
#ifndef QRT_TESTS_SUPPORT_NETWORKS_H
#define QRT_TESTS_SUPPORT_NETWORKS_H

#include "tests/support/graph.h"

enum family { RESNET, MOBILENET, DENSENET, INCEPTION, EFFICIENTNET, DECODER, FAMILY_COUNT };

extern const char *const family_names[FAMILY_COUNT];

/* The input is batch x 3 x 24 x 24, with a batch of 1 to 4. */
#define NETWORK_SAMPLE DIMS(1, 3, 24, 24)
struct graph *build_network(const struct test *test, enum family family);

#endif
