/* The Fashion-MNIST example's test images, as grey JPEGs of any size. */
#ifndef QRT_TESTS_JOBS_PHOTOGRAPHS_H
#define QRT_TESTS_JOBS_PHOTOGRAPHS_H

#include "tests/importers/data_files.h"

struct photographs {
    int count;
    const float *pixels;
    const int64_t *labels;
};

struct photographs open_photographs(const struct test *test);

struct bytes photograph(const struct test *test, const struct photographs *all, int index,
                        int height, int width);

#endif
