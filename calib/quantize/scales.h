/* From ranges to grids. */
#ifndef QRT_CALIB_QUANTIZE_SCALES_H
#define QRT_CALIB_QUANTIZE_SCALES_H

#include "calib/graph/graph.h"
#include "kernels/row_range/row_range.h"

/* The finest grids with one zero point that hold these ranges, each of which includes 0. */
struct quantization *qrt_fit_grid(struct region *region, const struct clamp *ranges, int64_t count);

/* What it costs the readers of a channel to round it. */
struct channel_cost {
    double variance, density; /* Density is the share of its values that are not 0. */
    double weights;           /* Its share of the squared weights of the GEMMs that read it. */
    double others;            /* Its share in the other nodes that read it. */
};

/* A fine scale makes a channel's weights small beside the others in their rows. This coarsens the
 * channels whose weights would lose more than their activations gain. */
void qrt_balance_scales(struct quantization *grid, const struct channel_cost *costs);

/* For channels whose rows find their own ranges: scales that move half of each channel's size into
 * the weights that read it, as SmoothQuant does. The zero points are 0. */
struct quantization *qrt_smooth_grid(struct region *region, const struct clamp *ranges,
                                     const struct channel_cost *costs, int64_t count);

/* What STEP_QUANTIZE_ROWS makes of an f32 array. `grid` may be NULL. */
struct row_range_block qrt_round_rows(struct region *region, const struct array *array,
                                      const struct quantization *grid);

#endif
