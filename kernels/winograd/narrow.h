/* The transforms on vectors of 32 bytes, which each ISA's compiler lowers. */
#ifndef QRT_KERNELS_WINOGRAD_NARROW_H
#define QRT_KERNELS_WINOGRAD_NARROW_H

#include <stdint.h>

typedef uint16_t u16x16 __attribute__((vector_size(32), may_alias));
typedef uint32_t u32x8 __attribute__((vector_size(32), may_alias));
typedef int32_t s32x8 __attribute__((vector_size(32), may_alias));

typedef u16x16 word_vector;
typedef u32x8 sum_vector;

#include "kernels/winograd/transforms.h"

/* One tile of one panel: takes its points to the sums of its outputs, `initial` included. These are
 * left in row order with no gaps, however narrow the tile. */
ALWAYS_INLINE void restore_tile(u32x8 points[WINOGRAD_POINTS][2], const int32_t *initial,
                                int64_t width, u32x8 sums[WINOGRAD_TILE * WINOGRAD_TILE][2]) {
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
