/* Choosing each layer's weight bound: the most speed for a fixed share of added noise. */
#ifndef QRT_CALIB_QUANTIZE_BOUNDS_H
#define QRT_CALIB_QUANTIZE_BOUNDS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* From the most exact to the fastest. */
enum bound_level { LEVEL_UNBOUNDED, LEVEL_2, LEVEL_4, LEVEL_8, LEVEL_COUNT };

static inline int bound_of(enum bound_level level) {
    return level == LEVEL_UNBOUNDED ? 0 : 1 << level;
}

struct bound_choice {
    int64_t macs, weights;
    double noises[LEVEL_COUNT]; /* At the model's outputs. */
    enum bound_level level;
    bool stepwise; /* It fetches its weights again for each row. */
};

enum bound_level qrt_fastest_level(const struct bound_choice *layer);

/* `other_noise` is all that does not come from these layers' weights. */
void qrt_choose_bounds(struct bound_choice *const *layers, size_t count, double other_noise);

#endif
