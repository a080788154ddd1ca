/* Where each output pixel of a resize lies in its input, along one axis. The modes are ONNX's.
 *
 * The arithmetic is in float, in the order of the specification's formulas, because a nearest
 * resize that rounds a tie otherwise than the model's own runtime picks another pixel. */
#ifndef QRT_KERNELS_RESIZE_COORDINATES_H
#define QRT_KERNELS_RESIZE_COORDINATES_H

#include <stdint.h>

/* These numbers are on disk: add at the end. */
enum resize_coordinates {
    RESIZE_HALF_PIXEL,
    RESIZE_HALF_PIXEL_SYMMETRIC,
    RESIZE_PYTORCH_HALF_PIXEL,
    RESIZE_ALIGN_CORNERS,
    RESIZE_ASYMMETRIC,
    RESIZE_TF_HALF_PIXEL_FOR_NEAREST,
};

enum resize_rounding { RESIZE_HALF_DOWN, RESIZE_HALF_UP, RESIZE_FLOOR, RESIZE_CEIL };

/* The place of output `index`, which may lie outside the input. `scale` is output over input, or 0
 * to take it from the sizes. */
static inline float resize_source(enum resize_coordinates coordinates, int64_t index,
                                  int64_t input_size, int64_t output_size, float scale) {
    float x = (float)index, input = (float)input_size, output = (float)output_size;
    if (scale == 0)
        scale = output / input;
    switch (coordinates) {
    case RESIZE_HALF_PIXEL:
        break;
    case RESIZE_HALF_PIXEL_SYMMETRIC: {
        float offset = input / 2 * (1 - output / (scale * input));
        return (float)(offset + (x + 0.5) / scale - 0.5); /* In double, as in ONNX Runtime. */
    }
    case RESIZE_PYTORCH_HALF_PIXEL:
        if (output_size == 1)
            return 0;
        break;
    case RESIZE_ALIGN_CORNERS:
        return output_size == 1 ? 0 : x * (input - 1) / (output - 1);
    case RESIZE_ASYMMETRIC:
        return x / scale;
    case RESIZE_TF_HALF_PIXEL_FOR_NEAREST:
        return (x + 0.5F) / scale;
    }
    return (x + 0.5F) / scale - 0.5F;
}

/* A place inside the input: `fraction` of the way from pixel `before` to pixel `after`. */
struct resize_neighbours {
    int64_t before, after; /* The same where the fraction is 0. */
    float fraction;        /* At least 0, and less than 1. */
};

/* A source beyond an edge lies on that edge. */
static inline struct resize_neighbours resize_linear(float source, int64_t input_size) {
    int64_t last = input_size - 1;
    if (!(source > 0))
        return (struct resize_neighbours){0, 0, 0};
    if (source >= (float)last)
        return (struct resize_neighbours){last, last, 0};
    int64_t before = (int64_t)source;
    float fraction = source - (float)before;
    return (struct resize_neighbours){before, before + (fraction > 0), fraction};
}

/* Always inside the input. A source that only a float's rounding keeps from a half counts as one.
 */
static inline int64_t resize_nearest(enum resize_rounding rounding, float source,
                                     int64_t input_size) {
    const float slack = 1e-6F;
    struct resize_neighbours place = resize_linear(source, input_size);
    switch (rounding) {
    case RESIZE_HALF_DOWN:
        return place.fraction > 0.5F + slack ? place.after : place.before;
    case RESIZE_HALF_UP:
        return place.fraction >= 0.5F - slack ? place.after : place.before;
    case RESIZE_CEIL:
        return place.after;
    case RESIZE_FLOOR:
        break;
    }
    return place.before;
}

#endif
