/* Depthwise convolution: output channel c reads input channel c / multiplier.
 *
 * The step takes a dilated convolution apart into plain ones, so a kernel sees no dilation. Bytes
 * are requantized as requantize.h says. Floats start from the bias and take one fma for each tap,
 * row by row. */
#ifndef QRT_KERNELS_DEPTHWISE_DEPTHWISE_H
#define QRT_KERNELS_DEPTHWISE_DEPTHWISE_H

#include "kernels/requantize.h"

/* Height, then width. */
struct depthwise_window {
    int64_t size[2], stride[2];
};

/* A rectangle of output pixels, and a range of their channels. Every pointer is at channel 0, and
 * strides are in elements. */
struct depthwise_piece {
    const void *input; /* The first tap of the first window. */
    void *output;
    const void *weights;   /* As in weights.h, or f32 [taps][channels]. */
    const void *constants; /* struct channel_block[], or the f32 bias. */
    struct depthwise_window window;
    int64_t height, width;
    int64_t input_strides[2], output_strides[2]; /* From row to row, and from pixel to pixel. */
    int64_t channels, multiplier;
    int64_t first_channel, end_channel; /* The first is a multiple of CHANNEL_BLOCK. */
    struct clamp clamp;
    void *scratch; /* 64-byte aligned. */
};

struct depthwise_kernels {
    void (*bytes)(const struct depthwise_piece *piece);
    void (*floats)(const struct depthwise_piece *piece);
    int64_t (*scratch_bytes)(const struct depthwise_window *window); /* What `bytes` needs. */
};

extern const struct depthwise_kernels qrt_depthwise_scalar, qrt_depthwise_avx2,
    qrt_depthwise_avxvnni, qrt_depthwise_avx512, qrt_depthwise_neon, qrt_depthwise_dotprod;

#endif
