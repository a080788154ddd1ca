/* The three transforms along one axis, on vectors of channels. The file that includes this defines
 * them: `word_vector` of uint16 and `sum_vector` of uint32. The lanes are unsigned so that they may
 * wrap; they are read as signed.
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

static const uint32_t inverse_of_9 = 0x38E38E39; /* Modulo 2^32. */

/* In each, `step` is the distance between results. */

ALWAYS_INLINE void transform_inputs(const word_vector d[WINOGRAD_SPAN], word_vector *to,
                                    int64_t step) {
    word_vector even_4 = d[4] - (d[2] << 2), odd_4 = d[3] - (d[1] << 2);
    word_vector even = d[4] - d[2], odd = d[3] - d[1];
    word_vector first = even + ((d[0] - d[2]) << 2), last = d[5] - d[3] - (odd << 2);
    to[0] = first;
    to[step] = even_4 + odd_4;
    to[2 * step] = even_4 - odd_4;
    to[3 * step] = even + (odd << 1);
    to[4 * step] = even - (odd << 1);
    to[5 * step] = last;
}

ALWAYS_INLINE void transform_weights(const word_vector g[WINOGRAD_WINDOW], word_vector *to,
                                     int64_t step) {
    word_vector first = g[0], middle = g[1], last = g[2];
    to[0] = first * 6;
    to[step] = -((first + last + middle) << 2);
    to[2 * step] = -((first + last - middle) << 2);
    to[3 * step] = first + (last << 2) + (middle << 1);
    to[4 * step] = first + (last << 2) - (middle << 1);
    to[5 * step] = last * 6;
}

/* `gap` is the distance between the points that it reads. */
ALWAYS_INLINE void transform_sums(const sum_vector *m, int64_t gap, sum_vector *to, int64_t step) {
    sum_vector near_sum = m[gap] + m[2 * gap], near_difference = m[gap] - m[2 * gap];
    sum_vector far_sum = m[3 * gap] + m[4 * gap], far_difference = (m[3 * gap] - m[4 * gap]) << 1;
    sum_vector first = m[0] + near_sum + far_sum;
    sum_vector last = near_difference + ((far_difference + m[5 * gap]) << 2);
    to[0] = first;
    to[step] = near_difference + far_difference;
    to[2 * step] = near_sum + (far_sum << 2);
    to[3 * step] = last;
}

#endif
