/* The tuned int8 depthwise kernel, for any window.
 *
 * An ISA's multiply-add sums LANE_ROWS products in each int32 lane. So input rows are interleaved
 * LANE_ROWS at a time, once, into a ring of groups that stays in L1, and every output that needs a
 * group reads it there. Groups do not overlap. A window that starts `phase` rows into a group uses
 * weights that were shifted down as far; with two rows to a lane, a column of three taps is:
 *
 *     group   rows    phase 0   phase 1
 *       0     0, 1    w0, w1     0, w0
 *       1     2, 3    w2,  0    w1, w2
 *
 * The file that includes this defines LANE_ROWS, SIGNED_INPUTS, the type `operand`, and the
 * functions that are declared below and in tile.h. */
#ifndef QRT_KERNELS_DEPTHWISE_STAGED_H
#define QRT_KERNELS_DEPTHWISE_STAGED_H

#include "kernels/depthwise/tile.h"

enum {
    CHUNK_BLOCKS = 4,  /* A cache line of each pixel. */
    STRIP_PIXELS = 28, /* At stride 1. A chunk's ring then takes half of L1 for a 3x3. */
};

typedef uint8_t block_bytes __attribute__((vector_size(CHANNEL_BLOCK)));

/* Each lane of `to` gets one channel of every row. The ISA chooses which. With SIGNED_INPUTS, it
 * takes 128 from each input. */
ALWAYS_INLINE void interleave(const block_bytes rows[LANE_ROWS], bool weights, operand to[PARTS]);

/* One part of 16 four-byte values, in the order of interleave's lanes. */
ALWAYS_INLINE int_vector arrange(const void *values, int part);

/* bytes[indices[i]] */
ALWAYS_INLINE block_bytes shuffle_block(block_bytes bytes, block_bytes indices);

/* The scratch memory of one block of channels. */
struct staged_block {
    struct part_constants constants[PARTS];
    block_bytes spread; /* Which input each channel reads, where there is a multiplier. */
    /* weights [LANE_ROWS phases][groups][window width][PARTS], then the ring's
     * inputs [groups][columns][PARTS] */
    _Alignas(CACHE_LINE) operand operands[];
};

/* Of a staged block. Sizes are in operands. */
struct layout {
    int64_t groups; /* The most that a window touches. */
    int64_t strip_pixels;
    int64_t phase_size, group_size;
    int64_t bytes;
};

ALWAYS_INLINE int64_t columns_read(const struct depthwise_window *window, int64_t pixels) {
    return (pixels - 1) * window->stride[1] + window->size[1];
}

static struct layout layout_of(const struct depthwise_window *window) {
    struct layout layout = {
        .groups = groups_touched(LANE_ROWS - 1, window->size[0]),
        .strip_pixels = round_up(divide_up(STRIP_PIXELS, window->stride[1]), WIDE_TILE),
    };
    layout.phase_size = layout.groups * window->size[1] * PARTS;
    layout.group_size = columns_read(window, layout.strip_pixels) * PARTS;
    int64_t operands = LANE_ROWS * layout.phase_size + layout.groups * layout.group_size;
    layout.bytes = round_up(
        (int64_t)sizeof(struct staged_block) + operands * (int64_t)sizeof(operand), CACHE_LINE);
    return layout;
}

static int64_t scratch_bytes(const struct depthwise_window *window) {
    return CHUNK_BLOCKS * layout_of(window).bytes;
}

ALWAYS_INLINE block_bytes load_block(const void *from) {
    block_bytes bytes;
    memcpy(&bytes, from, sizeof bytes);
    return bytes;
}

/* Whether no sum can scale to more than an int32 holds. Then a tile need not clamp its floats. */
static bool is_tame(const struct channel_block *block, int64_t taps) {
    int wild = 0;
    for (int i = 0; i < CHANNEL_BLOCK; i++) {
        float largest = fabsf((float)block->initial[i]) + (float)taps * (UINT8_MAX * 128);
        wild |= !(largest * fabsf(block->scale[i]) + fabsf(block->offset[i]) < 0x1p30F);
    }
    return !wild;
}

static void stage_weights(const struct depthwise_window *window, const int8_t *weights,
                          int64_t phase, operand *to) {
    int64_t height = window->size[0], width = window->size[1];
    for (int64_t top = -phase; top < height; top += LANE_ROWS) {
        for (int64_t column = 0; column < width; column++, to += PARTS) {
            block_bytes rows[LANE_ROWS] = {0};
            UNROLL
            for (int i = 0; i < LANE_ROWS; i++)
                if (top + i >= 0 && top + i < height)
                    rows[i] = load_block(weights + ((top + i) * width + column) * CHANNEL_BLOCK);
            interleave(rows, true, to);
        }
    }
}

/* Adds 128 times the weights, which is what their inputs lose by becoming signed. */
ALWAYS_INLINE int_vector compensate(int_vector initial, const operand *weights, int64_t count) {
    const block_bytes rows[LANE_ROWS] = {0};
    operand zeros[PARTS];
    interleave(rows, false, zeros);
    int_vector sums = ~initial; /* ~(~a + b) is a - b, and wraps. */
    for (int64_t i = 0; i < count; i++)
        sums = multiply_add(sums, zeros[0], weights[i * PARTS]);
    return ~sums;
}

static void prepare_block(const struct depthwise_piece *piece, const struct layout *layout,
                          int64_t channel, struct staged_block *staged) {
    const struct depthwise_window *window = &piece->window;
    const int8_t *weights =
        (const int8_t *)piece->weights + channel * window->size[0] * window->size[1];
    for (int64_t phase = 0; phase < LANE_ROWS; phase += window->stride[0] % 2 ? 1 : 2)
        stage_weights(window, weights, phase, staged->operands + phase * layout->phase_size);

    const struct channel_block *block =
        (const struct channel_block *)piece->constants + channel / CHANNEL_BLOCK;
    UNROLL
    for (int part = 0; part < PARTS; part++) {
        struct part_constants *constants = &staged->constants[part];
        *constants = (struct part_constants){arrange(block->initial, part),
                                             (floats)arrange(block->scale, part),
                                             (floats)arrange(block->offset, part)};
        if (SIGNED_INPUTS)
            constants->initial = compensate(constants->initial, staged->operands + part,
                                            groups_touched(0, window->size[0]) * window->size[1]);
    }
    for (int i = 0; piece->multiplier > 1 && i < CHANNEL_BLOCK; i++)
        staged->spread[i] = (uint8_t)((channel % piece->multiplier + i) / piece->multiplier);
}

/* The input rows of one group, across a strip. */
struct group {
    const uint8_t *rows[LANE_ROWS];
    int64_t columns, pixel_stride;
};

ALWAYS_INLINE void stage_group(struct group group, int64_t channel, const block_bytes *spread,
                               operand *to) {
#pragma GCC unroll 2
    for (int64_t column = 0; column < group.columns; column++) {
        block_bytes rows[LANE_ROWS];
        UNROLL
        for (int i = 0; i < LANE_ROWS; i++) {
            rows[i] = load_block(group.rows[i] + channel + column * group.pixel_stride);
            if (spread)
                rows[i] = shuffle_block(rows[i], *spread);
        }
        interleave(rows, false, to + column * PARTS);
    }
}

ALWAYS_INLINE struct staged_block *block_at(const struct depthwise_piece *chunk,
                                            const struct layout *layout, int64_t channel) {
    int64_t index = (int64_t)((uint64_t)(channel - chunk->first_channel) / CHANNEL_BLOCK);
    return (struct staged_block *)((uint8_t *)chunk->scratch + index * layout->bytes);
}

/* Stages group `index` at `at` in the ring of each block. Rows below the last window meet only
 * weights of zero, so any row will do for them. */
__attribute__((noinline)) static void stage_groups(const struct depthwise_piece *strip,
                                                   const struct layout *layout, int64_t index,
                                                   int64_t at) {
    const struct depthwise_window *window = &strip->window;
    int64_t last_row = (strip->height - 1) * window->stride[0] + window->size[0] - 1;
    struct group group = {.columns = columns_read(window, strip->width),
                          .pixel_stride = strip->input_strides[1]};
    UNROLL
    for (int i = 0; i < LANE_ROWS; i++)
        group.rows[i] = (const uint8_t *)strip->input +
                        min_i64(index * LANE_ROWS + i, last_row) * strip->input_strides[0];
    for (int64_t c = strip->first_channel; c < strip->end_channel; c += CHANNEL_BLOCK) {
        struct staged_block *staged = block_at(strip, layout, c);
        operand *to = staged->operands + LANE_ROWS * layout->phase_size + at;
        if (strip->multiplier == 1)
            stage_group(group, c, NULL, to);
        else
            stage_group(group, c / strip->multiplier, &staged->spread, to);
    }
}

static void run_strip(const struct depthwise_piece *strip, const struct layout *layout) {
    const struct depthwise_window *window = &strip->window;
    struct tile_row row = {
        .group_size = layout->group_size,
        .ring_size = layout->groups * layout->group_size,
        .pixels = strip->width,
        .output_stride = strip->output_strides[1],
        .range = {(uint8_t)strip->clamp.low + (byte_vector){0},
                  (uint8_t)strip->clamp.high + (byte_vector){0}},
    };
    row_function *run_row = row_function_for(window);
    int64_t next = 0, at = 0; /* The next group to stage, and its place in the ring. */
    for (int64_t y = 0; y < strip->height; y++) {
        int64_t first = y * window->stride[0] / LANE_ROWS,
                phase = y * window->stride[0] % LANE_ROWS;
        row.groups = groups_touched(phase, window->size[0]);
        for (next = max_i64(next, first); next < first + row.groups; next++) {
            stage_groups(strip, layout, next, at);
            at = next_group(&row, at);
        }
        row.first_group = at - (next - first) * row.group_size;
        row.first_group += row.first_group < 0 ? row.ring_size : 0;
        for (int64_t c = strip->first_channel; c < strip->end_channel; c += CHANNEL_BLOCK) {
            const struct staged_block *staged = block_at(strip, layout, c);
            row.constants = staged->constants;
            row.weights = staged->operands + phase * layout->phase_size;
            row.ring = staged->operands + LANE_ROWS * layout->phase_size;
            row.channels = min_i64(strip->end_channel - c, CHANNEL_BLOCK);
            row.output = (uint8_t *)strip->output + y * strip->output_strides[0] + c;
            run_row(&row, window);
        }
    }
}

static void run_chunk(const struct depthwise_piece *chunk, const struct layout *layout) {
    const struct depthwise_window *window = &chunk->window;
    for (int64_t c = chunk->first_channel; c < chunk->end_channel; c += CHANNEL_BLOCK) {
        if (!is_tame((const struct channel_block *)chunk->constants + c / CHANNEL_BLOCK,
                     window->size[0] * window->size[1])) {
            qrt_depthwise_scalar.bytes(chunk);
            return;
        }
        prepare_block(chunk, layout, c, block_at(chunk, layout, c));
    }
    struct depthwise_piece strip = *chunk;
    for (int64_t x = 0; x < chunk->width; x += layout->strip_pixels) {
        strip.input =
            (const uint8_t *)chunk->input + x * window->stride[1] * chunk->input_strides[1];
        strip.output = (uint8_t *)chunk->output + x * chunk->output_strides[1];
        strip.width = min_i64(chunk->width - x, layout->strip_pixels);
        run_strip(&strip, layout);
    }
}

static void convolve_bytes(const struct depthwise_piece *piece) {
    struct layout layout = layout_of(&piece->window);
    struct depthwise_piece chunk = *piece;
    for (; chunk.first_channel < piece->end_channel; chunk.first_channel = chunk.end_channel) {
        chunk.end_channel =
            min_i64(chunk.first_channel + CHUNK_BLOCKS * CHANNEL_BLOCK, piece->end_channel);
        run_chunk(&chunk, &layout);
    }
}

#endif
