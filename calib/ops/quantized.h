/* What an importer says of a model that arrives quantized.
 *
 * The graph stays one of real numbers. An activation's grid is a node that rounds to it, and
 * weights are floats that remember their scales, however they are reshaped or transposed.
 * calib/quantize/given.h finds the integers again. Each builder returns NULL as qrt_build does. */
#ifndef QRT_CALIB_OPS_QUANTIZED_H
#define QRT_CALIB_OPS_QUANTIZED_H

#include "calib/ops/build.h"

/* real = (integer - zero_points[c]) * scales[c], where c counts along `axis` unless `count` is 1.
 */
struct model_grid {
    int64_t count;
    int axis;
    const float *scales;
    const int32_t *zero_points; /* NULL for zeros. */
    int32_t low, high;          /* Of the integers. Only qrt_build_fake_quantize reads these. */
};

/* Rounds f32 to the grid, and leaves it f32. An activation's grid of more than 256 integers is
 * finer than anything in a plan, so it only clamps. */
struct value *qrt_build_fake_quantize(struct graph *graph, const char *name, struct value *x,
                                      const struct model_grid *grid);

/* From f32 to `type`, which is u8 or s8. */
struct value *qrt_build_quantize(struct graph *graph, const char *name, struct value *x,
                                 const struct model_grid *grid, qrt_type type);

/* From u8 or s8, or a constant of any integer type, to f32. Dequantizing what was quantized on the
 * same grid gives a fake_quantize, so integers exist only where they are read as such. */
struct value *qrt_build_dequantize(struct graph *graph, const char *name, struct value *x,
                                   const struct model_grid *grid);

/* The origin of what a node makes of constants, or NULL. */
const struct weight_origin *qrt_folded_origin(struct graph *graph, const struct node *node);

/* Gives a layer's weights, whose rows are multiples of those of `old`, the scales that follow. */
void qrt_rescale_origin(struct graph *graph, struct value *weights, const struct value *old);

/* A constant that has an origin, as s8 with a grid for each row of `length` elements. A zero point
 * is 0 wherever it can be. NULL if a row lies on none of the origin's scales. */
const struct quantization *qrt_find_integers(struct graph *graph, const struct value *constant,
                                             int64_t length, struct array *integers);

#endif
