/* Arithmetic on grids. A NULL quantization means that the stored values are the real ones. */
#ifndef QRT_CALIB_GRAPH_QUANTIZATION_H
#define QRT_CALIB_GRAPH_QUANTIZATION_H

#include "calib/graph/graph.h"
#include "runtime/steps/params.h"

#define NO_CLAMP ((struct clamp){-INFINITY, INFINITY})

static inline int64_t grid_count(const struct quantization *quantization) {
    return quantization ? quantization->count : 1;
}

static inline bool grids_equal(struct grid a, struct grid b) {
    return a.scale == b.scale && a.zero_point == b.zero_point;
}

static inline bool is_given(const struct value *value) {
    return value->quantization && value->quantization->given;
}

/* One grid of the model's own, for all channels. */
const struct quantization *qrt_given_quantization(struct region *region, struct grid grid);

struct grid qrt_channel_grid(const struct quantization *quantization, int64_t channel);

/* The grids of `count` channels from `first`. */
const struct quantization *qrt_quantization_part(struct region *region,
                                                 const struct quantization *whole, int64_t first,
                                                 int64_t count);

/* Whether every channel has the same grid in both. */
bool qrt_quantizations_equal(const struct quantization *a, const struct quantization *b);

/* The u8 nearest to `real`. */
uint8_t qrt_quantize_value(struct grid grid, float real);

/* A clamp on real values, in stored units. False if the channels need different ones. */
bool qrt_stored_clamp(const struct quantization *quantization, struct clamp real,
                      struct clamp *stored);

#endif
