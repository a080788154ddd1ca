/* How AMX sees a block: its depth cut into steps, and its rows dealt into tiles.
 *
 * A tile of inputs is 16 slots, evenly spaced. Read in place, the slots run on over the border from
 * one line into the next, and those that are no row are computed and dropped:
 *
 *     7 pixels in a line of 9:   [0 1 2 3 4 5 6 . . 7 8 9 10 11 12 13] [14 15 ...
 *
 * Where that leaves tiles too empty (strided or thin layers) or is not possible, rows are gathered
 * into the scratch with their taps end to end, as the weights have them. */
#ifndef QRT_KERNELS_GEMM_AMX_LAYOUT_H
#define QRT_KERNELS_GEMM_AMX_LAYOUT_H

#include "kernels/gemm/rows.h"

enum {
    TILE_ROWS = 16,
    TILE_BYTES = 64, /* In a row. */
    TILE_QUADS = TILE_BYTES / 4,
    PAIR_ROWS = 2 * TILE_ROWS,
    STRIP_COLUMNS = 2 * CHANNEL_BLOCK,
};

/* Two tiles of inputs, and the block's rows that they hold. */
struct tile_pair {
    const uint8_t *inputs[2]; /* Of slot 0. The second may be NULL. */
    int64_t index, rows;
};

struct layout {
    struct tile_pair *pairs;
    int64_t pair_count;
    uint8_t *slots; /* Each row's, 0..31. */
    int64_t stride; /* Between slots. */
    int64_t taps, tap_steps, step_quads;
    int64_t overlap_quads; /* How far the last step's weights reach back into the step before. */
};

/* The stored sums of a pair by a strip, whose epilogue runs beside the next one's products. */
struct backlog {
    struct gemm_patch patch;
    int32_t (*sums)[STRIP_COLUMNS]; /* By slot, without `initial`. */
    const uint8_t *slots;
    int64_t done; /* Rows. */
};

/* Starts a tile at `*row` and moves on past every row that falls on one of its slots. A tile that
 * would read past the block's last row starts earlier instead. NULL if there is no room for that.
 */
static inline const uint8_t *fill_tile(const struct gemm_patch *whole, const struct layout *layout,
                                       int64_t first_slot, int64_t *row) {
    const uint8_t *const *inputs = whole->addresses.inputs;
    int64_t stride = layout->stride, span = (TILE_ROWS - 1) * stride, index = *row;
    int64_t excess = span - (inputs[whole->rows - 1] - inputs[index]);
    int64_t shift = excess > 0 ? round_up(excess, stride) : 0;
    if (shift > span || shift > inputs[index] - inputs[0])
        return NULL;

    const uint8_t *base = inputs[index] - shift;
    for (int64_t slot = 0; slot < TILE_ROWS && index < whole->rows; slot++)
        if (inputs[index] - base == slot * stride)
            layout->slots[index++] = (uint8_t)(first_slot + slot);
    *row = index;
    return base;
}

/* Lays the block out where it lies. Returns the number of tiles, or 0 if that cannot be done. The
 * steps must divide a tap evenly: beyond it lie the next tap's weights, and not zeros. */
static inline int64_t lay_out_in_place(const struct gemm_patch *whole, struct layout *layout) {
    int64_t quads = divide_up(whole->gemm->shape.depth, 4), tiles = 0;
    layout->stride = whole->gemm->input_strides.pixel;
    layout->taps = whole->gemm->shape.taps;
    layout->tap_steps = divide_up(quads, TILE_QUADS);
    layout->step_quads = quads / layout->tap_steps;
    layout->overlap_quads = 0;
    if (quads % layout->tap_steps != 0 || layout->stride <= 0)
        return 0;

    for (int64_t row = 0; row < whole->rows; tiles++) {
        struct tile_pair *pair = &layout->pairs[tiles / 2];
        if (tiles % 2 == 0)
            *pair = (struct tile_pair){.index = row};
        pair->inputs[tiles % 2] = fill_tile(whole, layout, tiles % 2 * TILE_ROWS, &row);
        if (!pair->inputs[tiles % 2])
            return 0;
        pair->rows = row - pair->index;
    }
    layout->pair_count = divide_up(tiles, 2);
    return tiles;
}

static inline int64_t gathered_steps(struct gemm_shape shape) {
    return divide_up(gemm_panel_bytes(shape) / GEMM_QUAD_BYTES, TILE_QUADS);
}

/* An odd number of cache lines, so that a tile's rows spread over the cache's sets. */
static inline int64_t gathered_stride(struct gemm_shape shape) {
    return (gathered_steps(shape) | 1) * TILE_BYTES;
}

/* A gathered row is one long tap. Its last step ends where the panel's weights do. */
static inline void lay_out_gathered(struct gemm_shape shape, struct layout *layout) {
    int64_t quads = gemm_panel_bytes(shape) / GEMM_QUAD_BYTES;
    layout->stride = gathered_stride(shape);
    layout->taps = 1;
    layout->tap_steps = gathered_steps(shape);
    layout->step_quads = min_i64(quads, TILE_QUADS);
    layout->overlap_quads = layout->tap_steps * layout->step_quads - quads;
}

/* Deals the rows of `part`, gathered at `inputs`, into full tiles. */
static inline void deal_gathered(const struct gemm_patch *part, const uint8_t *inputs,
                                 struct layout *layout) {
    layout->pair_count = divide_up(part->rows, PAIR_ROWS);
    for (int64_t row = 0; row < part->rows; row += PAIR_ROWS) {
        const uint8_t *first = inputs + row * layout->stride;
        int64_t rows = min_i64(part->rows - row, PAIR_ROWS);
        layout->pairs[row / PAIR_ROWS] = (struct tile_pair){
            .inputs = {first, rows > TILE_ROWS ? first + TILE_ROWS * layout->stride : NULL},
            .index = part->index + row,
            .rows = rows,
        };
        for (int64_t slot = 0; slot < rows; slot++)
            layout->slots[part->index + row + slot] = (uint8_t)slot;
    }
}

#endif
