/* The tiles of the tuned int8 depthwise kernel, on the operands that staged.h lays out.
 *
 * A tile is one vector of channels for 7 pixels, which divides the width of most ImageNet models'
 * maps. Registers: 7 sums, a row of 3 or 5 weights, and 1 input that meets each weight in turn. */
#ifndef QRT_KERNELS_DEPTHWISE_TILE_H
#define QRT_KERNELS_DEPTHWISE_TILE_H

#include "kernels/depthwise/depthwise.h"

enum {
    PARTS = CHANNEL_BLOCK / LANES, /* Vectors of sums in a block of channels. */
    WIDE_TILE = 7,
    NARROW_TILE = 4,
    MAX_UNROLLED_WIDTH = 5,
};

ALWAYS_INLINE int_vector multiply_add(int_vector sums, operand inputs, operand weights);

struct byte_range {
    byte_vector low, high;
};

ALWAYS_INLINE byte_vector clamp_bytes(byte_vector bytes, struct byte_range range) {
    return vector_min_bytes(vector_max_bytes(bytes, range.low), range.high);
}

/* Clamps each pixel's results and stores its 16 bytes. */
ALWAYS_INLINE void store_pixels(int_vector results[][PARTS], int pixels, struct byte_range range,
                                uint8_t *to, int64_t stride);

struct part_constants {
    int_vector initial;
    floats scale, offset;
};

ALWAYS_INLINE int64_t groups_touched(int64_t phase, int64_t height) {
    return divide_up(phase + height, LANE_ROWS);
}

/* One output row of a strip, for one block of channels. */
struct tile_row {
    const struct part_constants *constants;
    const operand *weights, *ring;
    int64_t first_group, group_size, ring_size; /* In operands. */
    int64_t groups;
    int64_t pixels, channels;
    uint8_t *output;
    int64_t output_stride;
    struct byte_range range;
};

/* A window's width and its stride across. Where `unrolled`, both are constants and it is square. */
struct across {
    int64_t width, stride;
    bool unrolled;
};

/* Hides where a pointer came from. Otherwise gcc keeps an index for every load, and spills them. */
ALWAYS_INLINE const operand *opaque(const operand *pointer) {
    __asm__("" : "+r"(pointer));
    return pointer;
}

/* Loads each input once. */
ALWAYS_INLINE void add_unrolled(int_vector *sums, int pixels, struct across across,
                                const operand *inputs, const operand *weights) {
    operand row[MAX_UNROLLED_WIDTH];
    UNROLL
    for (int tap = 0; tap < across.width; tap++)
        row[tap] = weights[tap * PARTS];
    UNROLL
    for (int column = 0; column < (pixels - 1) * across.stride + across.width; column++) {
        operand input = inputs[column * PARTS];
        UNROLL
        for (int tap = 0; tap < across.width; tap++) {
            int64_t start = column - tap, pixel = start / across.stride;
            if (start >= 0 && start % across.stride == 0 && pixel < pixels)
                sums[pixel] = multiply_add(sums[pixel], input, row[tap]);
        }
    }
}

ALWAYS_INLINE void add_any(int_vector *sums, int pixels, struct across across,
                           const operand *inputs, const operand *weights) {
    for (int64_t tap = 0; tap < across.width; tap++) {
        UNROLL
        for (int pixel = 0; pixel < pixels; pixel++)
            sums[pixel] = multiply_add(sums[pixel], inputs[(pixel * across.stride + tap) * PARTS],
                                       weights[tap * PARTS]);
    }
}

ALWAYS_INLINE int64_t next_group(const struct tile_row *row, int64_t at) {
    return at + row->group_size == row->ring_size ? 0 : at + row->group_size;
}

ALWAYS_INLINE void sum_tile(const struct tile_row *row, const operand *inputs, int part, int pixels,
                            struct across across, int_vector *sums) {
    UNROLL
    for (int pixel = 0; pixel < pixels; pixel++)
        sums[pixel] = row->constants[part].initial;
    int64_t at = row->first_group, step = across.width * PARTS;
    if (!across.unrolled) {
        for (int64_t group = 0; group < row->groups; group++, at = next_group(row, at))
            add_any(sums, pixels, across, inputs + at + part, row->weights + group * step + part);
        return;
    }
    UNROLL
    for (int group = 0; group < groups_touched(LANE_ROWS - 1, across.width); group++) {
        if (group < groups_touched(0, across.width) || group < row->groups)
            add_unrolled(sums, pixels, across, opaque(inputs + at) + part,
                         row->weights + group * step + part);
        at = next_group(row, at);
    }
}

__attribute__((noinline)) static void store_overhanging(const uint8_t *blocks, int64_t pixels,
                                                        int64_t channels, uint8_t *to,
                                                        int64_t stride) {
    for (int64_t pixel = 0; pixel < pixels; pixel++)
        vector_store_first(to + pixel * stride, vector_load(blocks + pixel * CHANNEL_BLOCK),
                           channels);
}

/* A tile that overhangs the row or the channels computes on whatever the ring holds. */
ALWAYS_INLINE void run_tile(const struct tile_row *row, int64_t x, int pixels,
                            struct across across) {
    int_vector results[WIDE_TILE][PARTS];
    UNROLL
    for (int part = 0; part < PARTS; part++) {
        int_vector sums[WIDE_TILE];
        sum_tile(row, row->ring + x * across.stride * PARTS, part, pixels, across, sums);
        const struct part_constants *constants = &row->constants[part];
        UNROLL
        for (int pixel = 0; pixel < pixels; pixel++)
            results[pixel][part] = vector_round(
                fused(vector_to_floats(sums[pixel]), constants->scale, constants->offset));
    }

    uint8_t *output = row->output + x * row->output_stride;
    if (__builtin_expect(row->channels == CHANNEL_BLOCK && x + pixels <= row->pixels, true)) {
        store_pixels(results, pixels, row->range, output, row->output_stride);
        return;
    }
    uint8_t blocks[WIDE_TILE * CHANNEL_BLOCK + VECTOR_BYTES];
    store_pixels(results, pixels, row->range, blocks, CHANNEL_BLOCK);
    store_overhanging(blocks, min_i64(pixels, row->pixels - x), row->channels, output,
                      row->output_stride);
}

ALWAYS_INLINE void run_tiles(const struct tile_row *row, struct across across) {
    int64_t x = 0;
    for (; x + NARROW_TILE < row->pixels; x += WIDE_TILE)
        run_tile(row, x, WIDE_TILE, across);
    if (x < row->pixels)
        run_tile(row, x, NARROW_TILE, across);
}

typedef void row_function(const struct tile_row *restrict row,
                          const struct depthwise_window *window);

/* Size, then stride. */
#define UNROLLED_WINDOWS(X) X(3, 1) X(3, 2) X(5, 1) X(5, 2)

#define X(size, stride)                                                                            \
    static void run_row_##size##_##stride(const struct tile_row *restrict row,                     \
                                          const struct depthwise_window *window) {                 \
        (void)window;                                                                              \
        run_tiles(row, (struct across){size, stride, true});                                       \
    }
UNROLLED_WINDOWS(X)
#undef X

static void run_any_row(const struct tile_row *restrict row,
                        const struct depthwise_window *window) {
    run_tiles(row, (struct across){window->size[1], window->stride[1], false});
}

static row_function *row_function_for(const struct depthwise_window *window) {
#define X(side, step)                                                                              \
    if (window->size[0] == (side) && window->size[1] == (side) && window->stride[1] == (step))     \
        return run_row_##side##_##step;
    UNROLLED_WINDOWS(X)
#undef X
    return run_any_row;
}

#endif
