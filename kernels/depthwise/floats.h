/* The f32 depthwise kernel, in the vocabulary of kernels/vector. */
#ifndef QRT_KERNELS_DEPTHWISE_FLOATS_H
#define QRT_KERNELS_DEPTHWISE_FLOATS_H

#include "kernels/depthwise/depthwise.h"

enum { FLOAT_TILE = 7 }; /* Pixels: about enough sums to hide an fma's latency. */

struct place {
    int64_t y, x, channel;
};

/* What a vector of output channels reads from an input pixel. */
ALWAYS_INLINE floats load_channels(const float *pixel, int64_t channel, int64_t multiplier) {
    if (multiplier == 1)
        return vector_load_floats(pixel + channel);
    float values[LANES];
    for (int lane = 0; lane < LANES; lane++)
        values[lane] = pixel[(channel + lane) / multiplier];
    return vector_load_floats(values);
}

ALWAYS_INLINE void float_tile(const struct depthwise_piece *piece, struct place place, int pixels,
                              int64_t multiplier) {
    const struct depthwise_window *window = &piece->window;
    int64_t step = window->stride[1] * piece->input_strides[1];
    const float *first = (const float *)piece->input +
                         place.y * window->stride[0] * piece->input_strides[0] + place.x * step;
    floats sums[FLOAT_TILE];
    UNROLL
    for (int i = 0; i < pixels; i++)
        sums[i] = vector_load_floats((const float *)piece->constants + place.channel);
    for (int64_t row = 0, tap = 0; row < window->size[0]; row++) {
        for (int64_t column = 0; column < window->size[1]; column++, tap++) {
            const float *input =
                first + row * piece->input_strides[0] + column * piece->input_strides[1];
            floats weight = vector_load_floats((const float *)piece->weights +
                                               tap * piece->channels + place.channel);
            UNROLL
            for (int i = 0; i < pixels; i++)
                sums[i] = fused(load_channels(input + i * step, place.channel, multiplier), weight,
                                sums[i]);
        }
    }
    float *output = (float *)piece->output + place.y * piece->output_strides[0] + place.channel;
    UNROLL
    for (int i = 0; i < pixels; i++)
        store_floats(output + (place.x + i) * piece->output_strides[1],
                     finish_floats(sums[i], piece->clamp),
                     min_i64(piece->end_channel - place.channel, LANES));
}

static void convolve_floats(const struct depthwise_piece *shared) {
    struct depthwise_piece piece = *shared; /* Which no store can change. */
    for (int64_t y = 0; y < piece.height; y++) {
        int64_t x = 0;
        for (; piece.multiplier == 1 && x + FLOAT_TILE <= piece.width; x += FLOAT_TILE)
            for (int64_t c = piece.first_channel; c < piece.end_channel; c += LANES)
                float_tile(&piece, (struct place){y, x, c}, FLOAT_TILE, 1);
        for (; x < piece.width; x++)
            for (int64_t c = piece.first_channel; c < piece.end_channel; c += LANES)
                float_tile(&piece, (struct place){y, x, c}, 1, piece.multiplier);
    }
}

#endif
