/* The input that every stored output belongs to. */
#ifndef QRT_TESTS_PLANS_SAMPLE_H
#define QRT_TESTS_PLANS_SAMPLE_H

#include "tests/support/random.h"

enum { SAMPLE_ELEMENTS = 3 * 24 * 24 };

static inline void fill_sample(float *sample) {
    struct random random = {7};
    for (int i = 0; i < SAMPLE_ELEMENTS; i++)
        sample[i] = random_float(&random, -1, 1);
}

#endif
