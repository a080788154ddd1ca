/* The three transforms along one axis, on vectors of channels that each ISA's compiler lowers. The
 * lanes are unsigned so that they may wrap; they are read as signed.
 *
 *          B'                          G, times 24              A'
 *     4  0 -5  0  1  0                  6  0  0           1  1  1  1  1  0
 *     0 -4 -4  1  1  0                 -4 -4 -4           0  1 -1  2 -2  0
 *     0  4 -4 -1  1  0                 -4  4 -4           0  1  1  4  4  0
 *     0 -2 -1  2  1  0                  1  2  4           0  1 -1  8 -8  4
 *     0  2 -1 -2  1  0                  1 -2  4
 *     0  4  0 -5  0  1                  0  0  6   <- a quarter of its 24; A' has the 4
 *
 * Over both axes, inputs reach 10 * 10 * 255 and weights 12 * 12 * 128: both fit in int16. */
#ifndef QRT_KERNELS_WINOGRAD_TRANSFORMS_H
#define QRT_KERNELS_WINOGRAD_TRANSFORMS_H

#include "kernels/winograd/winograd.h"

typedef uint16_t u16x16 __attribute__((vector_size(32), may_alias));
typedef uint32_t u32x8 __attribute__((vector_size(32), may_alias));
typedef int32_t s32x8 __attribute__((vector_size(32), may_alias));

/* In each, `step` is the distance between results. */

ALWAYS_INLINE void transform_inputs(const u16x16 d[WINOGRAD_SPAN], u16x16 *to, int64_t step) {
    u16x16 even_4 = d[4] - (d[2] << 2), odd_4 = d[3] - (d[1] << 2);
    u16x16 even = d[4] - d[2], odd = d[3] - d[1];
    u16x16 first = even + ((d[0] - d[2]) << 2), last = d[5] - d[3] - (odd << 2);
    to[0] = first;
    to[step] = even_4 + odd_4;
    to[2 * step] = even_4 - odd_4;
    to[3 * step] = even + (odd << 1);
    to[4 * step] = even - (odd << 1);
    to[5 * step] = last;
}

ALWAYS_INLINE void transform_weights(const u16x16 g[WINOGRAD_WINDOW], u16x16 *to, int64_t step) {
    u16x16 first = g[0], middle = g[1], last = g[2];
    to[0] = first * 6;
    to[step] = -((first + last + middle) << 2);
    to[2 * step] = -((first + last - middle) << 2);
    to[3 * step] = first + (last << 2) + (middle << 1);
    to[4 * step] = first + (last << 2) - (middle << 1);
    to[5 * step] = last * 6;
}

/* `gap` is the distance between the points that it reads. */
ALWAYS_INLINE void transform_sums(const u32x8 *m, int64_t gap, u32x8 *to, int64_t step) {
    u32x8 near_sum = m[gap] + m[2 * gap], near_difference = m[gap] - m[2 * gap];
    u32x8 far_sum = m[3 * gap] + m[4 * gap], far_difference = (m[3 * gap] - m[4 * gap]) << 1;
    u32x8 first = m[0] + near_sum + far_sum;
    u32x8 last = near_difference + ((far_difference + m[5 * gap]) << 2);
    to[0] = first;
    to[step] = near_difference + far_difference;
    to[2 * step] = near_sum + (far_sum << 2);
    to[3 * step] = last;
}

/* One tile of one panel: takes its points to the sums of its outputs, `initial` included. These are
 * left in row order with no gaps, however narrow the tile. */
ALWAYS_INLINE void restore_tile(u32x8 points[WINOGRAD_POINTS][2], const int32_t *initial,
                                int64_t width, u32x8 sums[WINOGRAD_TILE * WINOGRAD_TILE][2]) {
    const uint32_t inverse_of_9 = 0x38E38E39;
    for (int half = 0; half < 2; half++) {
        u32x8 lines[WINOGRAD_TILE][WINOGRAD_SPAN], start;
        __builtin_memcpy(&start, initial + 8 * half, sizeof start);
        UNROLL
        for (int x = 0; x < WINOGRAD_SPAN; x++)
            transform_sums((u32x8 *)points + 2 * x + half, 2 * WINOGRAD_SPAN, (u32x8 *)lines + x,
                           WINOGRAD_SPAN);
        UNROLL
        for (int y = 0; y < WINOGRAD_TILE; y++) {
            u32x8 line[WINOGRAD_TILE];
            transform_sums(lines[y], 1, line, 1);
            UNROLL
            for (int x = 0; x < WINOGRAD_TILE; x++)
                sums[y * width + x][half] = (u32x8)((s32x8)(line[x] * inverse_of_9) >> 6) + start;
        }
    }
}

#endif
