#include "calib/quantize/bounds.h"

#include <math.h>

/* What the bounds together may take from the outputs' SQNR. The weights were fitted to the
 * samples that this is measured on, so unseen data loses somewhat more. */
#define ALLOWED_LOSS_DB 0.8
/* A layer that uses each weight less often than this waits for memory, whatever its bound. */
#define MIN_MACS_PER_WEIGHT 4

/* Of AVX2's inner loop, in GMAC/s. Only the ratios count. */
static const double speeds[LEVEL_COUNT] = {80, 100, 124, 136};

enum bound_level qrt_fastest_level(const struct bound_choice *layer) {
    return !layer->stepwise && layer->macs > MIN_MACS_PER_WEIGHT * layer->weights ? LEVEL_8
                                                                                  : LEVEL_2;
}

/* Noise for each unit of time, between `level` and the one before it. */
static double price(const struct bound_choice *layer, enum bound_level level) {
    double time = (double)layer->macs * (1 / speeds[level - 1] - 1 / speeds[level]);
    return (layer->noises[level] - layer->noises[level - 1]) / time;
}

/* Every layer starts at its fastest. Then the dearest step is undone until the noise fits. A layer
 * loses its bound altogether only if G = 2 alone takes a quarter of the allowance. */
void qrt_choose_bounds(struct bound_choice *const *layers, size_t count, double other_noise) {
    double unbounded = other_noise, noise = other_noise;
    for (size_t i = 0; i < count; i++) {
        struct bound_choice *layer = layers[i];
        layer->level = qrt_fastest_level(layer);
        unbounded += layer->noises[LEVEL_UNBOUNDED];
        noise += layer->noises[layer->level];
    }
    double limit = unbounded * pow(10, ALLOWED_LOSS_DB / 10);
    while (noise > limit) {
        struct bound_choice *dearest = NULL;
        for (size_t i = 0; i < count; i++) {
            struct bound_choice *layer = layers[i];
            bool hurts =
                layer->noises[LEVEL_2] - layer->noises[LEVEL_UNBOUNDED] > (limit - unbounded) / 4;
            if (layer->level > (hurts ? LEVEL_UNBOUNDED : LEVEL_2) &&
                (!dearest || price(layer, layer->level) > price(dearest, dearest->level)))
                dearest = layer;
        }
        if (!dearest)
            return;
        noise -= dearest->noises[dearest->level] - dearest->noises[dearest->level - 1];
        dearest->level--;
    }
}
