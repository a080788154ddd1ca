#include "kernels/vector/scalar.h"

#include "kernels/depthwise/floats.h"

/* One pixel of one block of channels. */
static void convolve_block(const struct depthwise_piece *piece, struct place place) {
    const struct depthwise_window *window = &piece->window;
    const struct channel_block *block =
        (const struct channel_block *)piece->constants + place.channel / CHANNEL_BLOCK;
    const int8_t *weights =
        (const int8_t *)piece->weights + place.channel * window->size[0] * window->size[1];
    int64_t count = min_i64(piece->end_channel - place.channel, CHANNEL_BLOCK);

    uint32_t sums[CHANNEL_BLOCK]; /* Unsigned, to wrap as the other paths' do. */
    memcpy(sums, block->initial, sizeof sums);
    for (int64_t row = 0; row < window->size[0]; row++) {
        for (int64_t column = 0; column < window->size[1]; column++, weights += CHANNEL_BLOCK) {
            const uint8_t *pixel = (const uint8_t *)piece->input +
                                   (place.y * window->stride[0] + row) * piece->input_strides[0] +
                                   (place.x * window->stride[1] + column) * piece->input_strides[1];
            if (piece->multiplier == 1)
                for (int i = 0; i < CHANNEL_BLOCK; i++)
                    sums[i] += (uint32_t)(pixel[place.channel + i] * weights[i]);
            else
                for (int i = 0; i < CHANNEL_BLOCK; i++)
                    sums[i] +=
                        (uint32_t)(pixel[(place.channel + i) / piece->multiplier] * weights[i]);
        }
    }

    uint8_t *output = (uint8_t *)piece->output + place.y * piece->output_strides[0] +
                      place.x * piece->output_strides[1] + place.channel;
    for (int64_t i = 0; i < count; i++)
        output[i] = round_to_u8(fmaf((float)(int32_t)sums[i], block->scale[i], block->offset[i]),
                                piece->clamp);
}

static void convolve_bytes(const struct depthwise_piece *piece) {
    for (int64_t y = 0; y < piece->height; y++)
        for (int64_t x = 0; x < piece->width; x++)
            for (int64_t c = piece->first_channel; c < piece->end_channel; c += CHANNEL_BLOCK)
                convolve_block(piece, (struct place){y, x, c});
}

static int64_t scratch_bytes(const struct depthwise_window *window) {
    (void)window;
    return 0;
}

const struct depthwise_kernels qrt_depthwise_scalar = {convolve_bytes, convolve_floats,
                                                       scratch_bytes};
