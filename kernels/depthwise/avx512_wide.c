/* The 3x3 and 5x5 int8 depthwise kernels on 64 channels at once, with nothing staged in memory.
 *
 * It walks along an output row. The rows of each input column are unpacked into four vectors of
 * quads, which meet the weights of every window that covers the column. Unpacking and packing both
 * stay within 128-bit lanes, so the outputs come back in order with no permute:
 *
 *     part p, lane l holds channels 16 l + 4 p ... 16 l + 4 p + 3
 *
 * A 5x5's fifth row does not fit in the quads. It slides through quads of its own, of the last four
 * columns, and so takes two products instead of five. */
#include "kernels/depthwise/avx512_wide.h"

#include "kernels/vector/avx512.h"

enum { PARTS = 4, WIDE = PARTS * CHANNEL_BLOCK, QUAD = 4, MAX_SIZE = 5 };

struct parts {
    int_vector part[PARTS];
};

/* The constants of 64 channels. */
struct filter {
    struct parts columns[MAX_SIZE];
    struct parts fifth_row[2]; /* Its first four taps; then zeros and its last. */
    struct parts picks;        /* Each part's channels, as indices into a lane. */
    struct parts initial, scale, offset;
    __m512i low, high;
    bool clamps; /* To less than 0..255, which packing does. */
};

/* Constants in each function that takes them. */
struct form {
    int size, stride;
};

ALWAYS_INLINE struct parts unpack(__m512i a, __m512i b, __m512i c, __m512i d) {
    __m512i low[] = {_mm512_unpacklo_epi8(a, b), _mm512_unpacklo_epi8(c, d)};
    __m512i high[] = {_mm512_unpackhi_epi8(a, b), _mm512_unpackhi_epi8(c, d)};
    return (struct parts){{(int_vector)_mm512_unpacklo_epi16(low[0], low[1]),
                           (int_vector)_mm512_unpackhi_epi16(low[0], low[1]),
                           (int_vector)_mm512_unpacklo_epi16(high[0], high[1]),
                           (int_vector)_mm512_unpackhi_epi16(high[0], high[1])}};
}

/* 16 bytes from each of four blocks. A missing last block repeats the one before. */
struct blocks {
    const uint8_t *first;
    int64_t stride, last;
};

ALWAYS_INLINE __m512i gather_lanes(struct blocks blocks, size_t offset) {
    const uint8_t *from = blocks.first + offset;
    __m512i lanes = _mm512_castsi128_si512(load_128(from));
    lanes = _mm512_inserti32x4(lanes, load_128(from + blocks.stride), 1);
    lanes = _mm512_inserti32x4(lanes, load_128(from + 2 * blocks.stride), 2);
    return _mm512_inserti32x4(lanes, load_128(from + blocks.last * blocks.stride), 3);
}

ALWAYS_INLINE struct parts gather_parts(struct blocks blocks, size_t offset) {
    struct parts parts;
    UNROLL
    for (int p = 0; p < PARTS; p++)
        parts.part[p] = (int_vector)gather_lanes(blocks, offset + (size_t)p * sizeof(__m128i));
    return parts;
}

/* `count` taps, `step` apart, and then zeros. */
ALWAYS_INLINE struct parts gather_taps(struct blocks weights, int first, int step, int count) {
    __m512i taps[QUAD];
    UNROLL
    for (int i = 0; i < QUAD; i++)
        taps[i] = i < count ? gather_lanes(weights, (size_t)(first + i * step) * CHANNEL_BLOCK)
                            : _mm512_setzero_si512();
    return unpack(taps[0], taps[1], taps[2], taps[3]);
}

/* False if a sum could scale to more than an int32 holds, since no float is clamped here. */
static bool prepare(const struct depthwise_piece *piece, int64_t channel, struct filter *filter) {
    int size = (int)piece->window.size[0], taps = size * size;
    int64_t last = piece->end_channel - channel > WIDE - CHANNEL_BLOCK ? 3 : 2;
    struct blocks weights = {(const uint8_t *)piece->weights + channel * taps,
                             (int64_t)taps * CHANNEL_BLOCK, last};
    for (int column = 0; column < size; column++)
        filter->columns[column] = gather_taps(weights, column, size, size);
    if (size > QUAD) {
        const __m512i zero = _mm512_setzero_si512();
        filter->fifth_row[0] = gather_taps(weights, QUAD * size, 1, QUAD);
        filter->fifth_row[1] =
            unpack(zero, zero, zero, gather_lanes(weights, (size_t)(taps - 1) * CHANNEL_BLOCK));
        filter->picks = unpack(zero, zero, zero,
                               _mm512_set4_epi32(0x0F0E0D0C, 0x0B0A0908, 0x07060504, 0x03020100));
    }
    filter->low = _mm512_set1_epi8((char)(int)piece->clamp.low);
    filter->high = _mm512_set1_epi8((char)(int)piece->clamp.high);
    filter->clamps = piece->clamp.low > 0 || piece->clamp.high < UINT8_MAX;

    const struct channel_block *first = piece->constants;
    struct blocks constants = {(const uint8_t *)(first + channel / CHANNEL_BLOCK), sizeof *first,
                               last};
    filter->initial = gather_parts(constants, offsetof(struct channel_block, initial));
    filter->scale = gather_parts(constants, offsetof(struct channel_block, scale));
    filter->offset = gather_parts(constants, offsetof(struct channel_block, offset));
    __mmask16 tame = UINT16_MAX;
    UNROLL
    for (int p = 0; p < PARTS; p++) {
        __m512 sum = _mm512_abs_ps(vector_to_floats(filter->initial.part[p])) +
                     (float)taps * (UINT8_MAX * 128);
        __m512 largest = sum * _mm512_abs_ps((__m512)filter->scale.part[p]) +
                         _mm512_abs_ps((__m512)filter->offset.part[p]);
        tame &= _mm512_cmp_ps_mask(largest, _mm512_set1_ps(0x1p30F), _CMP_LT_OQ);
    }
    return tame == UINT16_MAX;
}

ALWAYS_INLINE void add_products(struct parts *sums, struct parts inputs,
                                const struct parts *weights) {
    UNROLL
    for (int p = 0; p < PARTS; p++)
        sums->part[p] = (int_vector)_mm512_dpbusd_epi32(
            (__m512i)sums->part[p], (__m512i)inputs.part[p], (__m512i)weights->part[p]);
}

/* Drops each quad's oldest column and takes a new one. */
ALWAYS_INLINE void slide(struct parts *quads, __m512i column, const struct parts *picks) {
    const __mmask64 last_bytes = 0x8888888888888888U;
    UNROLL
    for (int p = 0; p < PARTS; p++)
        quads->part[p] =
            (int_vector)_mm512_mask_shuffle_epi8(_mm512_srli_epi32((__m512i)quads->part[p], 8),
                                                 last_bytes, column, (__m512i)picks->part[p]);
}

/* A walk along one output row. */
struct walk {
    const struct filter *filter;
    const struct parts *columns; /* The filter's, or a copy in registers. */
    const uint8_t *input;
    int64_t row_stride, pixel_stride;
    struct parts quads, fifth_row; /* Of the latest column. */
};

ALWAYS_INLINE void read_column(struct form form, struct walk *walk) {
    __m512i rows[MAX_SIZE];
    UNROLL
    for (int i = 0; i < form.size; i++) {
        rows[i] = _mm512_loadu_si512(walk->input + i * walk->row_stride);
        __asm__("" : "+v"(rows[i])); /* Or each use loads it again, across two cache lines. */
    }
    walk->input += walk->pixel_stride;
    walk->quads = unpack(rows[0], rows[1], rows[2], rows[form.size > QUAD ? 3 : 2]);
    if (form.size > QUAD)
        slide(&walk->fifth_row, rows[QUAD], &walk->filter->picks);
}

/* Adds the latest column, as a window's column `tap`, to what came before it. */
ALWAYS_INLINE struct parts add_column(const struct walk *walk, const struct parts *before,
                                      int tap) {
    struct parts sums = tap == 0 ? walk->filter->initial : *before;
    add_products(&sums, walk->quads, &walk->columns[tap]);
    if (tap >= QUAD - 1)
        add_products(&sums, walk->fifth_row, &walk->filter->fifth_row[tap - (QUAD - 1)]);
    return sums;
}

/* `sums` are those of the next output and the ones after it, and `column` is the former's. */
ALWAYS_INLINE void take_column(struct form form, struct walk *walk, struct parts *sums,
                               int column) {
    read_column(form, walk);
    UNROLL
    for (int i = 0; i <= column / form.stride; i++)
        sums[i] = add_column(walk, &sums[i], column - i * form.stride);
}

ALWAYS_INLINE __m512i requantize(const struct filter *filter, struct parts sums) {
    UNROLL
    for (int p = 0; p < PARTS; p++)
        sums.part[p] =
            vector_round(fused(vector_to_floats(sums.part[p]), (floats)filter->scale.part[p],
                               (floats)filter->offset.part[p]));
    __m512i bytes = _mm512_packus_epi16((__m512i)vector_join(sums.part[0], sums.part[1]),
                                        (__m512i)vector_join(sums.part[2], sums.part[3]));
    if (__builtin_expect(!filter->clamps, true))
        return bytes;
    return _mm512_min_epu8(_mm512_max_epu8(bytes, filter->low), filter->high);
}

ALWAYS_INLINE void convolve(struct form form, const struct depthwise_piece *piece,
                            const struct filter *filter, int64_t channel) {
    const __mmask64 mask = UINT64_MAX >> (WIDE - min_i64(piece->end_channel - channel, WIDE));
    const struct parts held[] = {filter->columns[0], filter->columns[1], filter->columns[2]};
    const int64_t width = piece->width, output_stride = piece->output_strides[1];
    const int last = form.size - 1;
    struct walk walk = {.filter = filter,
                        .columns = form.size == COUNT_OF(held) ? held : filter->columns,
                        .row_stride = piece->input_strides[0],
                        .pixel_stride = piece->input_strides[1]};
    for (int64_t y = 0; y < piece->height; y++) {
        uint8_t *output = (uint8_t *)piece->output + y * piece->output_strides[0] + channel;
        walk.input = (const uint8_t *)piece->input + y * form.stride * walk.row_stride + channel;
        struct parts sums[MAX_SIZE];
        UNROLL
        for (int column = 0; column < form.size - form.stride; column++)
            take_column(form, &walk, sums, column);
        for (int64_t x = 0; x < width; x++, output += output_stride) {
            if (form.stride == 2)
                take_column(form, &walk, sums, last - 1);
            read_column(form, &walk);
            _mm512_mask_storeu_epi8(output, mask,
                                    requantize(filter, add_column(&walk, &sums[0], last)));
            UNROLL
            for (int i = 1; i <= last / form.stride; i++)
                sums[i - 1] = add_column(&walk, &sums[i], last - i * form.stride);
        }
    }
}

typedef void convolver(const struct depthwise_piece *piece, const struct filter *filter,
                       int64_t channel);

/* Size, then stride. */
#define FORMS(X) X(3, 1) X(3, 2) X(5, 1) X(5, 2)

#define X(size, stride)                                                                            \
    static void convolve_##size##_##stride(const struct depthwise_piece *piece,                    \
                                           const struct filter *filter, int64_t channel) {         \
        convolve((struct form){size, stride}, piece, filter, channel);                             \
    }
FORMS(X)
#undef X

static convolver *convolver_for(const struct depthwise_window *window) {
    if (window->size[0] != window->size[1] || window->stride[0] != window->stride[1])
        return NULL;
#define X(side, step)                                                                              \
    if (window->size[0] == (side) && window->stride[0] == (step))                                  \
        return convolve_##side##_##step;
    FORMS(X)
#undef X
    return NULL;
}

int64_t qrt_depthwise_wide_avx512(const struct depthwise_piece *piece) {
    convolver *run = piece->multiplier == 1 ? convolver_for(&piece->window) : NULL;
    int64_t channel = piece->first_channel;
    struct filter filter;
    for (; run && piece->end_channel - channel > WIDE / 2 && prepare(piece, channel, &filter);
         channel += WIDE)
        run(piece, &filter, channel);
    return min_i64(channel, piece->end_channel);
}
