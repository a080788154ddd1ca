#include "calib/quantize/scales.h"

#include "calib/graph/quantization.h"
#include "calib/quantize/range.h"
#include "runtime/cpu.h"

#include <float.h>

#define SMALLEST_SCALE 0x1p-60F
/* No scale is below this share of the largest: a channel that was silent may yet speak. */
#define SMALLEST_RATIO 0x1p-8F
/* The step of a row's weights, over their root mean square, after error compensation. */
#define WEIGHT_STEP (4.0 / 127)

enum { BALANCE_OCTAVES = 10, BALANCE_STEPS_PER_OCTAVE = 4 };

/* Infinite if the zero point leaves no room for one side. */
static float scale_for(struct clamp range, int zero_point) {
    float below = range.low < 0 ? -range.low / (float)zero_point : 0;
    float above = range.high > 0 ? range.high / (float)(GRID_STEPS - zero_point) : 0;
    return below > above ? below : above;
}

static int best_zero_point(const struct clamp *ranges, int64_t count) {
    int best = 0;
    double least = INFINITY;
    for (int zero_point = 0; zero_point <= GRID_STEPS; zero_point++) {
        double noise = 0;
        for (int64_t c = 0; c < count; c++) {
            double scale = scale_for(ranges[c], zero_point);
            noise += scale * scale;
        }
        if (noise < least) {
            least = noise;
            best = zero_point;
        }
    }
    return best;
}

struct quantization *qrt_fit_grid(struct region *region, const struct clamp *ranges,
                                  int64_t count) {
    struct quantization *grid = NEW(region, struct quantization, 1);
    *grid = (struct quantization){count, NEW(region, float, count), NEW(region, int32_t, count),
                                  .given = false};
    int zero_point = best_zero_point(ranges, count);
    for (int64_t c = 0; c < count; c++) {
        grid->scales[c] = scale_for(ranges[c], zero_point);
        grid->zero_points[c] = zero_point;
    }
    float largest = qrt_largest_scale(grid);
    float smallest =
        largest > 0 ? fmaxf(largest * SMALLEST_RATIO, SMALLEST_SCALE) : 1.0F / GRID_STEPS;
    /* TensorFlow states a grid by its span, and one float in 256 is no span's 255th part. */
    for (int64_t c = 0; c < count; c++)
        grid->scales[c] =
            fminf(fmaxf(grid->scales[c], smallest) * GRID_STEPS, FLT_MAX) / GRID_STEPS;
    return grid;
}

/* The weights' noise alone is least where the scales are in proportion to this. */
static double preference(const struct channel_cost *cost) {
    return cost->weights > 0 ? sqrt(sqrt(cost->variance / cost->weights)) : 0;
}

static float lifted(float scale, const struct channel_cost *cost, double level, float largest) {
    return fmaxf(scale, fminf((float)(level * preference(cost)), largest));
}

/* In the readers' outputs, from the rounding of the activations and of the weights. */
static double noise_at(const struct quantization *grid, const struct channel_cost *costs,
                       double level) {
    float largest = qrt_largest_scale(grid);
    double activations = 0, weight_power = 0, steps_variance = 0;
    for (int64_t c = 0; c < grid->count; c++) {
        double scale = lifted(grid->scales[c], &costs[c], level, largest);
        activations += (costs[c].weights + costs[c].others) * costs[c].density * scale * scale;
        weight_power += costs[c].weights * scale * scale;
        if (costs[c].weights > 0)
            steps_variance += costs[c].variance / (scale * scale) / (double)grid->count;
    }
    return activations + WEIGHT_STEP * WEIGHT_STEP * weight_power * steps_variance;
}

void qrt_balance_scales(struct quantization *grid, const struct channel_cost *costs) {
    float largest = qrt_largest_scale(grid);
    double typical = 0;
    for (int64_t c = 0; c < grid->count; c++)
        typical += preference(&costs[c]) / (double)grid->count;
    if (typical == 0)
        return;
    double best = 0, least = noise_at(grid, costs, 0);
    for (int step = 0; step < BALANCE_OCTAVES * BALANCE_STEPS_PER_OCTAVE; step++) {
        double level = largest / typical * exp2(1 - (double)step / BALANCE_STEPS_PER_OCTAVE);
        double noise = noise_at(grid, costs, level);
        if (noise < least) {
            least = noise;
            best = level;
        }
    }
    for (int64_t c = 0; c < grid->count; c++)
        grid->scales[c] = lifted(grid->scales[c], &costs[c], best, largest);
}

struct quantization *qrt_smooth_grid(struct region *region, const struct clamp *ranges,
                                     const struct channel_cost *costs, int64_t count) {
    struct clamp *smoothed = NEW(region, struct clamp, count);
    double weights = 0, widest = 0;
    for (int64_t c = 0; c < count; c++)
        weights += costs[c].weights / (double)count;
    for (int64_t c = 0; c < count; c++) {
        double size = fmaxf(-ranges[c].low, ranges[c].high);
        double share = weights > 0 ? costs[c].weights / weights + SMALLEST_RATIO : 1;
        smoothed[c].high = (float)sqrt(size / sqrt(share));
        widest = size > 0 ? fmax(widest, size / smoothed[c].high) : widest;
    }
    for (int64_t c = 0; c < count; c++)
        smoothed[c].high *= (float)widest;
    return qrt_fit_grid(region, smoothed, count);
}

struct row_range_block qrt_round_rows(struct region *region, const struct array *array,
                                      const struct quantization *grid) {
    int64_t width = array->shape.dims[array->shape.rank - 1];
    int64_t rows = qrt_array_elements(array) / width;
    float *multipliers = NEW(region, float, width);
    for (int64_t c = 0; c < width; c++)
        multipliers[c] = 1 / qrt_channel_grid(grid, c).scale;
    struct row_range_block block = {
        .input = array->data,
        .multipliers = multipliers,
        .output = NEW(region, uint8_t, (rows * width)),
        .scales = NEW(region, float, rows),
        .zero_points = NEW(region, int32_t, rows),
        .rows = rows,
        .width = width,
        .input_stride = width,
        .output_stride = width,
        .scratch = NEW(region, float, 2 * round_up(width, CHANNEL_BLOCK)),
    };
    qrt_kernels_select(qrt_cpu_features()).row_range->quantize(&block);
    return block;
}
