#include "kernels/winograd/narrow.h"

enum { TAPS = WINOGRAD_WINDOW * WINOGRAD_WINDOW };

/* One quad of each tap, `tap_bytes` apart, makes four vectors of each point, `step` apart. */
static void transform_quad(const int8_t *quad, int64_t tap_bytes, u16x16 *to, int64_t step) {
    union {
        int16_t pairs[2][CHANNEL_BLOCK][2];
        u16x16 vectors[4];
    } taps[TAPS];
    for (int tap = 0; tap < TAPS; tap++, quad += tap_bytes)
        for (int n = 0; n < CHANNEL_BLOCK; n++)
            for (int k = 0; k < 4; k++)
                taps[tap].pairs[k / 2][n][k % 2] = quad[4 * n + k];

    u16x16 lines[4][WINOGRAD_SPAN * WINOGRAD_WINDOW];
    for (int i = 0; i < 4; i++) {
        for (int x = 0; x < WINOGRAD_WINDOW; x++) {
            u16x16 column[] = {taps[x].vectors[i], taps[3 + x].vectors[i], taps[6 + x].vectors[i]};
            transform_weights(column, lines[i] + x, WINOGRAD_WINDOW);
        }
    }
    for (int y = 0; y < WINOGRAD_SPAN; y++)
        for (int i = 0; i < 4; i++)
            transform_weights(lines[i] + y * WINOGRAD_WINDOW, to + y * WINOGRAD_SPAN * step + i,
                              step);
}

void qrt_winograd_transform_weights(struct gemm_shape shape, const int8_t *packed, int16_t *to) {
    static const int8_t padding[GEMM_QUAD_BYTES];
    int64_t quads = divide_up(shape.depth, 4);
    int64_t step = winograd_point_weights(shape.depth) / CHANNEL_BLOCK;
    u16x16 *panel = (u16x16 *)to;
    for (int64_t column = 0; column < shape.columns; column += CHANNEL_BLOCK) {
        for (int64_t quad = 0; quad < quads; quad++)
            transform_quad(packed + quad * GEMM_QUAD_BYTES, quads * GEMM_QUAD_BYTES,
                           panel + 4 * quad, step);
        for (int64_t quad = quads; 4 * quad < step; quad++)
            transform_quad(padding, 0, panel + 4 * quad, step);
        packed += gemm_panel_bytes(shape);
        panel += WINOGRAD_POINTS * step;
    }
}
