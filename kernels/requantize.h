/* Requantization: the one sequence of IEEE operations that takes an exact int32 sum to an output.
 *
 *     sum = initial[n] + products                 exact, and includes the input's zero point
 *     t   = fma((float)sum, scale[n], offset[n])  offset holds the bias and the output's zero point
 *     t   = fma((float)residual, residual_scale[n], t)               only where there is a residual
 *     t   = min(max(t, low), high)                                   ReLU and clip
 *     out = t for f32, or t rounded to nearest even for u8
 *
 * For u8, low and high are whole numbers in 0..255. Scales and offsets are finite, but for the
 * offsets of an f32 output. A tuned kernel may use any instructions that give the same bytes. */
#ifndef QRT_KERNELS_REQUANTIZE_H
#define QRT_KERNELS_REQUANTIZE_H

#include "kernels/common.h"

#include <math.h>

enum { CHANNEL_BLOCK = 16 };

/* The constants of 16 output channels, as a plan stores them. Unused channels hold zeros. */
struct channel_block {
    int32_t initial[CHANNEL_BLOCK];
    float scale[CHANNEL_BLOCK];
    float offset[CHANNEL_BLOCK];
    float residual_scale[CHANNEL_BLOCK];
};
_Static_assert(sizeof(struct channel_block) == 256, "on disk");

struct clamp {
    float low, high;
};

#define BYTE_RANGE ((struct clamp){0, UINT8_MAX})

/* A NaN passes through, as it does in maxps(low, t) and minps(high, t). */
static inline float clamp_float(float t, struct clamp clamp) {
    t = clamp.low > t ? clamp.low : t;
    return clamp.high < t ? clamp.high : t;
}

/* A NaN becomes `low`, as it does in maxps(t, low). */
static inline uint8_t round_to_u8(float t, struct clamp clamp) {
    const float shift = 12582912.0F; /* 1.5 * 2^23: adding it rounds the fraction away. */
    t = t > clamp.low ? t : clamp.low;
    t = t < clamp.high ? t : clamp.high;
    return (uint8_t)((t + shift) - shift);
}

#endif
