/* A window that hangs over a border of zeros need not be multiplied there: on a 7x7 map that is a
 * seventh of the work. No kernel is told where the border is, so it looks at the input itself.
 *
 *          left     right
 *         +---+-------+---+
 *         |   |   0   |   |  top
 *         +   +-------+   +
 *         | 0 | taps  | 0 |
 *         +   +-------+   +
 *         |   |   0   |   |  bottom
 *         +---+-------+---+ */
#ifndef QRT_KERNELS_GEMM_TRIM_H
#define QRT_KERNELS_GEMM_TRIM_H

#include "kernels/gemm/rows.h"

enum { GEMM_MAX_ROW_GROUPS = 16 };

/* How many lines and columns of taps to leave out. At least one tap is left. */
struct window_trim {
    uint8_t top, bottom, left, right;
};

struct row_group {
    int64_t index, rows;
    struct window_trim trim;
};

/* Reorders `addresses` so that rows of one trim lie together, and returns the count of groups.
 * `groups` arrives with the whole block in its first, which keeps the rows that have no trim. */
int qrt_gemm_group_rows_avx2(const struct gemm *gemm, const struct gemm_block *block,
                             struct gemm_rows addresses, struct row_group *groups);

#endif
