#include "kernels/depthwise/weights.h"

#include "kernels/requantize.h"

#include <string.h>

int64_t qrt_depthwise_packed_bytes(struct depthwise_shape shape) {
    return round_up(shape.channels, CHANNEL_BLOCK) * shape.height * shape.width;
}

void qrt_depthwise_pack(struct depthwise_shape shape, const int8_t *weights, void *packed) {
    int64_t taps = shape.height * shape.width;
    int8_t(*blocks)[CHANNEL_BLOCK] = packed;
    memset(packed, 0, (size_t)qrt_depthwise_packed_bytes(shape));
    for (int64_t channel = 0; channel < shape.channels; channel++)
        for (int64_t tap = 0; tap < taps; tap++)
            blocks[channel / CHANNEL_BLOCK * taps + tap][channel % CHANNEL_BLOCK] =
                weights[channel * taps + tap];
}
