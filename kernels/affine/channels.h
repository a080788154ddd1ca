/* u8 to u8 with constants that change along a row but not from row to row, on x86:
 *
 *     t = fma(in - zero, scale[x], offset[x])
 *
 * That is DenseNet's BatchNorm, and squeeze-and-excite. Preparing the constants once for all rows
 * saves two things. They are stored in the order in which bytes widen and pack within each 16 bytes
 * of a vector, so nothing crosses between those. And they are checked to be so small that every t
 * fits an int32, so the clamp can wait for the bytes. */
#ifndef QRT_KERNELS_AFFINE_CHANNELS_H
#define QRT_KERNELS_AFFINE_CHANNELS_H

#include "kernels/lanes/functions.h"
#include "kernels/lanes/map.h"
#include "kernels/vector/vector.h"

enum { STRIP = 1024, LEAST_ROWS = 6 };

struct channel_constants {
    floats scale, offset;
};

/* The includer's: the constants of LANES columns from x. */
ALWAYS_INLINE struct channel_constants constants_at(const struct block *block,
                                                    const struct formula *formula, int64_t x);

struct strip {
    int64_t first, width;
    struct channel_constants constants[STRIP / LANES];
};

/* The ISA's. Quarter v of a batch is columns 4v to 4v + 3 of each 16. */
ALWAYS_INLINE void sort_into_quarters(floats batch[BATCH_VECTORS]);
ALWAYS_INLINE floats widen_quarter(byte_vector bytes, int v);
ALWAYS_INLINE floats widen_quarter_onto(byte_vector bytes, int v); /* 2^23 + byte */
ALWAYS_INLINE byte_vector pack_quarters(word_vector first_two, word_vector last_two);

/* False if a constant is too large, or a NaN. Past the end of a row, they start again. */
ALWAYS_INLINE bool prepare_strip(const struct block *block, const struct formula *formula,
                                 struct strip *strip) {
    floats total = splat(0);
    for (int64_t x = 0, column = strip->first; x < strip->width; x += BATCH) {
        floats scales[BATCH_VECTORS], offsets[BATCH_VECTORS];
        UNROLL
        for (int v = 0; v < BATCH_VECTORS; v++) {
            struct channel_constants c = constants_at(block, formula, column);
            column = column + LANES == block->width ? 0 : column + LANES;
            scales[v] = c.scale;
            offsets[v] = c.offset;
            total += magnitude(c.scale) + magnitude(c.offset);
        }
        sort_into_quarters(scales);
        sort_into_quarters(offsets);
        UNROLL
        for (int v = 0; v < BATCH_VECTORS; v++)
            strip->constants[x / LANES + v] = (struct channel_constants){scales[v], offsets[v]};
    }
    int wild = 0;
    for (int i = 0; i < LANES; i++)
        wild |= !(total[i] < 0x1p22F);
    return !wild;
}

ALWAYS_INLINE void map_strip(const struct block *block, const struct strip *strip,
                             const float *zero, struct clamp clamp) {
    const byte_vector low = (uint8_t)clamp.low + (byte_vector){0};
    const byte_vector high = (uint8_t)clamp.high + (byte_vector){0};
    const floats centre = splat(0x1p23F + (zero ? *zero : 0));
    const struct block b = *block;
    const int64_t width = strip->width;
    const bool clamps = clamp.low > 0 || clamp.high < UINT8_MAX; /* Or packing does it. */
    for (int64_t y = 0; y < b.rows; y++) {
        const uint8_t *input = b.inputs[0].data + y * b.inputs[0].stride + strip->first;
        uint8_t *output = b.output.data + y * b.output.stride + strip->first;
        const struct channel_constants *c = strip->constants;
        for (int64_t x = 0; x < width; x += BATCH, c += BATCH_VECTORS) {
            byte_vector bytes = vector_load(input + x);
            int_vector whole[BATCH_VECTORS];
            UNROLL
            for (int v = 0; v < BATCH_VECTORS; v++) {
                /* One subtraction both converts a byte and takes off its zero point. */
                floats in = zero ? widen_quarter_onto(bytes, v) - centre : widen_quarter(bytes, v);
                whole[v] = vector_round(fused(in, c[v].scale, c[v].offset));
            }
            bytes = pack_quarters(vector_join(whole[0], whole[1]), vector_join(whole[2], whole[3]));
            if (clamps)
                bytes = vector_min_bytes(vector_max_bytes(bytes, low), high);
            vector_store(output + x, bytes);
        }
    }
}

/* How many rows to take as one, where they follow each other and together fill whole batches. */
ALWAYS_INLINE int64_t rows_to_join(const struct block *block) {
    const int64_t width = block->width, count = width % (BATCH / 2) == 0 ? 2 : BATCH_VECTORS;
    const bool dense = block->inputs[0].stride == width && block->output.stride == width;
    const bool ragged = width % BATCH != 0 && width % LANES == 0;
    return dense && ragged && count * width <= STRIP && block->rows >= count * LEAST_ROWS ? count
                                                                                          : 1;
}

/* Maps as many of the first columns or rows as it can, and returns the block of the others. `zero`
 * is a whole number in 0..255, or NULL for none. */
ALWAYS_INLINE struct block map_channels(const struct block *block, const struct formula *formula,
                                        const float *zero, struct clamp clamp) {
    struct strip strip;
    const int64_t joined = rows_to_join(block);
    struct block wide = *block;
    wide.rows /= joined;
    wide.inputs[0].stride *= joined;
    wide.output.stride *= joined;
    const int64_t end = block->rows < LEAST_ROWS ? 0 : joined * block->width & -BATCH;
    for (strip.first = 0; strip.first < end; strip.first += strip.width) {
        strip.width = min_i64(STRIP, end - strip.first);
        if (!prepare_strip(block, formula, &strip))
            break;
        map_strip(&wide, &strip, zero, clamp);
    }
    struct block rest = *block;
    if (joined > 1 && strip.first > 0) {
        rest.rows %= joined;
        rest.inputs[0].data += wide.rows * wide.inputs[0].stride;
        rest.output.data += wide.rows * wide.output.stride;
        return rest;
    }
    rest.width -= strip.first;
    rest.output.data += strip.first;
    for (int i = 0; i < BLOCK_MAX_INPUTS; i++)
        if (rest.inputs[i].data)
            rest.inputs[i].data += strip.first * rest.inputs[i].step;
    return rest;
}

#endif
