/* What the checks of depthwise, pooling, reduction and resize share. */
#ifndef QRT_TESTS_KERNELS_IMAGE_CASE_H
#define QRT_TESTS_KERNELS_IMAGE_CASE_H

#include "tests/kernels/elementwise_case.h"

/* Where an element lies in an image. */
struct spot {
    int64_t batch, y, x, channel;
};

/* From its row-major position. */
struct spot spot_of(const struct tensor *image, int64_t position);

/* An element of either type, as a float. */
float value_at(const struct tensor *image, struct spot spot);

struct clamp whole_range(qrt_type type);

/* Few, a count that real models have, or any other. */
int64_t draw_channels(struct random *random);

/* In some cases, puts NaNs, infinities and zeros of both signs among an f32 tensor's values. */
void add_special_floats(struct random *random, const struct tensor *tensor);

#endif
