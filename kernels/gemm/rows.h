/* The address of each row of a block, worked out once and shared by all its columns. */
#ifndef QRT_KERNELS_GEMM_ROWS_H
#define QRT_KERNELS_GEMM_ROWS_H

#include "kernels/gemm/gemm.h"

enum { GEMM_SPARE_ROWS = 9 }; /* Repeat the last row, so that a tile may be taller than its rows. */

/* Each entry points to a row's column 0. With no residual, `residuals` holds nothing. */
struct gemm_rows {
    const uint8_t **inputs, **residuals;
    uint8_t **outputs;
};

/* What qrt_gemm_locate_rows takes from the start of the scratch: whole cache lines. */
int64_t qrt_gemm_address_bytes(const struct gemm *gemm, int64_t rows);

struct gemm_rows qrt_gemm_locate_rows(const struct gemm *gemm, const struct gemm_block *block,
                                      void *scratch);

/* Whether the taps of a line lie end to end, in the input and in the weights. */
static inline bool gemm_taps_adjoin(const struct gemm *gemm) {
    return gemm->tap_pixel == gemm->shape.depth && gemm->shape.depth % 4 == 0;
}

/* The same gemm with fewer, deeper taps, where they adjoin. */
struct gemm qrt_gemm_merge_taps(const struct gemm *gemm);

/* Steps through the taps' offsets with no division. */
struct tap_cursor {
    int64_t offset, x;
};

ALWAYS_INLINE void next_tap(const struct gemm *gemm, struct tap_cursor *tap) {
    tap->offset += gemm->tap_pixel;
    if (++tap->x == gemm->window_width) {
        tap->offset += gemm->tap_line - tap->x * gemm->tap_pixel;
        tap->x = 0;
    }
}

/* Some rows by some panels: what an epilogue needs to know of the sums that it is given. */
struct gemm_patch {
    const struct gemm *gemm;
    const struct gemm_block *block;
    struct gemm_rows addresses; /* Of the whole block. */
    int64_t index, rows;        /* `index` counts from the block's first row. */
    int64_t column, columns;
};

static inline const struct channel_block *gemm_patch_constants(const struct gemm_patch *patch) {
    return patch->gemm->constants + (uint64_t)patch->column / CHANNEL_BLOCK;
}

/* Asks for the lines that the epilogue of the patch's first `rows` will touch, so that they arrive
 * during its products. */
ALWAYS_INLINE void gemm_prefetch_rows(const struct gemm_patch *patch, int64_t rows) {
    int64_t offset = patch->gemm->float_output ? patch->column * 4 : patch->column;
    for (int64_t row = 0; row < rows; row++)
        __builtin_prefetch(patch->addresses.outputs[patch->index + row] + offset);
    for (int64_t row = 0; patch->gemm->residual && row < rows; row++)
        __builtin_prefetch(patch->addresses.residuals[patch->index + row] + patch->column);
}

ALWAYS_INLINE void compiler_barrier(void) {
    __asm__ volatile("" ::: "memory");
}

/* Into L2. The address is a number because it may lie outside any object. */
ALWAYS_INLINE void gemm_prefetch_far(uintptr_t address) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    __builtin_prefetch((const void *)address, 0, 2);
}

#endif
