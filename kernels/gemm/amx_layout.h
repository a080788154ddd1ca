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

#include <string.h>

enum {
    TILE_ROWS = 16,
    TILE_BYTES = 64, /* In a row. */
    TILE_QUADS = TILE_BYTES / 4,
    PAIR_ROWS = 2 * TILE_ROWS,
    STRIP_COLUMNS = 2 * CHANNEL_BLOCK,
};

/* Steps */

/* All steps are equally deep. Where they do not divide a tap, its last weights are a tail. Beyond
 * that lie the next tap's weights, so tails are copied and padded with zeros. */
struct depth_cut {
    int64_t taps, step_quads;
    int64_t whole_steps, tail_quads; /* Of a tap. */
};

static inline struct depth_cut cut_depth(int64_t taps, int64_t quads) {
    int64_t steps = divide_up(quads, TILE_QUADS);
    int64_t step_quads = quads % steps == 0 ? quads / steps : TILE_QUADS;
    return (struct depth_cut){taps, step_quads, quads / step_quads, quads % step_quads};
}

static inline int64_t tail_count(struct depth_cut cut) {
    return cut.tail_quads > 0 ? cut.taps : 0;
}

static inline int64_t step_count(struct depth_cut cut) {
    return cut.taps * cut.whole_steps + tail_count(cut);
}

/* Offsets from a tile's slot 0, and from the start of a panel or of its tails. */
struct depth_step {
    int64_t input, weights;
    bool tail;
};

static inline void list_steps(const struct gemm *gemm, struct depth_cut cut,
                              struct depth_step *steps) {
    struct tap_cursor tap = {0};
    int64_t weights = 0;
    for (int64_t index = 0; index < cut.taps; index++, next_tap(gemm, &tap)) {
        int64_t input = tap.offset;
        for (int64_t i = 0; i < cut.whole_steps; i++) {
            *steps++ = (struct depth_step){input, weights, false};
            input += 4 * cut.step_quads;
            weights += cut.step_quads * GEMM_QUAD_BYTES;
        }
        if (cut.tail_quads > 0)
            *steps++ = (struct depth_step){input, index * TILE_QUADS * GEMM_QUAD_BYTES, true};
        weights += cut.tail_quads * GEMM_QUAD_BYTES;
    }
}

/* Copies the tails of some panels, which follow each other. */
static inline void pad_tails(struct depth_cut cut, const int8_t *from, int64_t panels, int8_t *to) {
    for (int64_t tail = 0; tail < panels * tail_count(cut); tail++) {
        from += cut.whole_steps * TILE_QUADS * GEMM_QUAD_BYTES;
        for (int64_t quad = 0; quad < TILE_QUADS; quad++, to += GEMM_QUAD_BYTES) {
            if (quad < cut.tail_quads)
                memcpy(to, from + quad * GEMM_QUAD_BYTES, GEMM_QUAD_BYTES);
            else
                memset(to, 0, GEMM_QUAD_BYTES);
        }
        from += cut.tail_quads * GEMM_QUAD_BYTES;
    }
}

/* Slots */

/* Two tiles, and where each slot's results belong. Each array has a tile to spare, so that it can
 * be filled a whole tile at a time. The addresses are numbers because the spare ones point nowhere.
 */
struct tile_pair {
    _Alignas(CACHE_LINE) const uint8_t *inputs[2]; /* Of slot 0. The second may be NULL. */
    int64_t slots;                                 /* Up to the last that is a row. */
    _Alignas(CACHE_LINE) uintptr_t outputs[PAIR_ROWS + TILE_ROWS];
    uintptr_t residuals[PAIR_ROWS + TILE_ROWS];
    int32_t
        rows[PAIR_ROWS + TILE_ROWS]; /* From the block's first. Only for row terms and scales. */
};

/* Two slots of a pair, from `slot`, by the strip that starts at `column`. In the four registers of
 * a piece, i / 2 counts the slots and i % 2 the panels. */
struct piece {
    const struct tile_pair *pair;
    int64_t slot, column;
};

/* The first two are for u8 outputs that need no clamp but saturation. */
enum epilogue_form { FORM_BYTES, FORM_RESIDUAL, FORM_ANY };

/* Rows that are evenly spaced in every operand: all or part of a line. */
struct run {
    int64_t row, rows;
    const uint8_t *input;
    uintptr_t output, residual;
};

/* Deals a block's rows into tiles, in order. */
struct dealer {
    const struct gemm *gemm;
    struct gemm_place place; /* After `run`. */
    int64_t rows;
    struct run run;
    int64_t stride; /* Between the inputs of a run. */
    uintptr_t output_steps[TILE_ROWS + 1], residual_steps[TILE_ROWS + 1];
    bool residuals, numbers; /* Which of a pair's arrays are needed. */
    uintptr_t dump;          /* A row's worth of scratch, for the slots that are no row. */
};

static inline const uint8_t *input_at(const struct gemm *gemm, struct gemm_place place) {
    return gemm->input + gemm_offset(gemm->input_strides, place);
}

ALWAYS_INLINE struct dealer start_dealing(const struct gemm *gemm, const struct gemm_block *block,
                                          void *dump) {
    struct dealer dealer = {.gemm = gemm,
                            .place = gemm_place_of(gemm, block->first_row),
                            .rows = block->rows,
                            .stride = gemm->input_strides.pixel,
                            .residuals = gemm->residual,
                            .numbers = block->row_terms || block->row_scales,
                            .dump = (uintptr_t)dump};
    for (uintptr_t i = 0; i <= TILE_ROWS; i++) {
        dealer.output_steps[i] = i * (uintptr_t)gemm->output_strides.pixel;
        dealer.residual_steps[i] = i * (uintptr_t)gemm->residual_strides.pixel;
    }
    return dealer;
}

/* Takes up the next line if the run is used up. False after the last. */
ALWAYS_INLINE bool has_rows(struct dealer *dealer) {
    struct run *run = &dealer->run;
    if (run->rows > 0 || run->row == dealer->rows)
        return run->rows > 0;
    const struct gemm *gemm = dealer->gemm;
    struct gemm_place place = dealer->place;
    run->rows = min_i64(gemm->width - place.pixel, dealer->rows - run->row);
    run->input = input_at(gemm, place);
    run->output = (uintptr_t)gemm->output + (uintptr_t)gemm_offset(gemm->output_strides, place);
    run->residual =
        (uintptr_t)gemm->residual + (uintptr_t)gemm_offset(gemm->residual_strides, place);
    gemm_advance(gemm, &dealer->place, run->rows);
    return true;
}

/* Up to a tile of slots, from the pair's next, get no row. */
ALWAYS_INLINE void drop_slots(const struct dealer *dealer, struct tile_pair *pair, int64_t slot) {
    for (int i = 0; i < TILE_ROWS; i++)
        pair->outputs[slot + i] = dealer->dump;
    for (int i = 0; dealer->residuals && i < TILE_ROWS; i++)
        pair->residuals[slot + i] = dealer->dump;
    for (int i = 0; dealer->numbers && i < TILE_ROWS; i++)
        pair->rows[slot + i] = 0;
}

/* Gives the slots from `slot` to the run's rows, as far as the tile's end. Returns the next slot.
 */
ALWAYS_INLINE int64_t deal_run(struct dealer *dealer, struct tile_pair *pair, int64_t slot) {
    struct run *run = &dealer->run;
    int64_t room = TILE_ROWS - (slot & (TILE_ROWS - 1)), dealt = min_i64(run->rows, room);
    for (int i = 0; i < TILE_ROWS; i++)
        pair->outputs[slot + i] = run->output + dealer->output_steps[i];
    for (int i = 0; dealer->residuals && i < TILE_ROWS; i++)
        pair->residuals[slot + i] = run->residual + dealer->residual_steps[i];
    for (int i = 0; dealer->numbers && i < TILE_ROWS; i++)
        pair->rows[slot + i] = (int32_t)run->row + i;
    if (dealt < room)
        drop_slots(dealer, pair, slot + dealt);
    run->row += dealt;
    run->rows -= dealt;
    run->input += run->rows > 0 ? dealt * dealer->stride : 0;
    run->output += dealer->output_steps[dealt];
    run->residual += dealer->residual_steps[dealt];
    return pair->slots = slot + dealt;
}

/* Lays the block out where it lies. A tile starts at the next row, and takes every row that falls
 * on one of its slots. One that would read past the block's last row starts earlier instead.
 * Returns the number of tiles, or 0 if there is no room for that or `most` are too few. */
static inline int64_t lay_out_in_place(const struct gemm *gemm, const struct gemm_block *block,
                                       struct tile_pair *pairs, int64_t most, void *dump) {
    struct dealer dealer = start_dealing(gemm, block, dump);
    const uint8_t *first = input_at(gemm, dealer.place);
    const uint8_t *last = input_at(gemm, gemm_place_of(gemm, block->first_row + block->rows - 1));
    int64_t stride = dealer.stride, span = (TILE_ROWS - 1) * stride, tiles = 0;
    for (; has_rows(&dealer); tiles++) {
        if (tiles >= most || stride <= 0)
            return 0;
        struct tile_pair *pair = &pairs[tiles >> 1];
        int64_t half = tiles & 1, slot = half * TILE_ROWS, end = slot + TILE_ROWS;
        const uint8_t *base = dealer.run.input;
        if (last - base < span) {
            int64_t skipped = divide_up(span - (last - base), stride);
            if (skipped >= TILE_ROWS || skipped * stride > base - first)
                return 0;
            drop_slots(&dealer, pair, slot);
            base -= skipped * stride;
            slot += skipped;
        }
        pair->inputs[1] = NULL;
        pair->inputs[half] = base;
        while ((slot = deal_run(&dealer, pair, slot)) < end && has_rows(&dealer)) {
            int64_t gap = dealer.run.input - base - (slot - half * TILE_ROWS) * stride;
            for (; gap > 0 && slot < end; gap -= stride)
                slot++;
            if (gap != 0 || slot == end)
                break;
        }
    }
    return tiles;
}

/* Deals all rows into full tiles, whose inputs are left to the gathering. */
static inline void lay_out_densely(const struct gemm *gemm, const struct gemm_block *block,
                                   struct tile_pair *pair, void *dump) {
    for (struct dealer dealer = start_dealing(gemm, block, dump); has_rows(&dealer); pair++)
        for (int64_t slot = 0; slot < PAIR_ROWS && has_rows(&dealer);)
            slot = deal_run(&dealer, pair, slot);
}

#endif
