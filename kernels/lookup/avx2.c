/* vpshufb looks up 16 entries, and gives 0 for a negative index. So with each line of 16 entries
 * stored as its xor with the line before, the indices i, i - 16, i - 32 and i - 48 pick terms whose
 * xor is entry i of 64. The four quarters of the table share those indices, and bits 6 and 7 choose
 * among them: 36 operations for 32 bytes, where one chain through all 16 lines takes 46. */
#include "kernels/avx2.h"
#include "kernels/lookup/lookup.h"

enum { LINES = 16, QUARTER_LINES = 4 };

/* Looks up `count` vectors, 1 or 2, in place. They share the loads of the lines. */
ALWAYS_INLINE void look_up_vectors(const __m256i *lines, __m256i *x, int count) {
    __m256i indices[2];
    __m256i quarters[2][4] = {0};
    UNROLL
    for (int line = 0; line < QUARTER_LINES; line++) {
        UNROLL
        for (int v = 0; v < count; v++)
            indices[v] = in_order(line == 0 ? _mm256_and_si256(x[v], _mm256_set1_epi8(63))
                                            : _mm256_sub_epi8(indices[v], _mm256_set1_epi8(16)));
        UNROLL
        for (int q = 0; q < 4; q++) {
            const __m256i entries = lines[q * QUARTER_LINES + line];
            UNROLL
            for (int v = 0; v < count; v++)
                quarters[v][q] =
                    in_order(quarters[v][q] ^ _mm256_shuffle_epi8(entries, indices[v]));
        }
    }
    UNROLL
    for (int v = 0; v < count; v++) {
        __m256i bit_6 = _mm256_add_epi8(x[v], x[v]);
        __m256i low = _mm256_blendv_epi8(quarters[v][0], quarters[v][1], bit_6);
        __m256i high = _mm256_blendv_epi8(quarters[v][2], quarters[v][3], in_order(bit_6));
        x[v] = _mm256_blendv_epi8(low, high, x[v]);
    }
}

ALWAYS_INLINE void look_up_run(const __m256i *lines, const uint8_t *input, uint8_t *output,
                               int count) {
    __m256i x[2];
    UNROLL
    for (int v = 0; v < count; v++)
        x[v] = load_256(input + 32 * v);
    look_up_vectors(lines, x, count);
    UNROLL
    for (int v = 0; v < count; v++)
        store_256(output + 32 * v, x[v]);
}

/* A strip `piece` bytes wide, 16 or 8, fills each vector from several rows. Past the last row it
 * takes that row again, and every load comes before the stores. */
ALWAYS_INLINE void look_up_strip(struct lookup_block b, const __m256i *lines, int64_t x,
                                 int piece) {
    const int count = 32 / piece;
    for (int64_t y = 0; y < b.rows; y += count) {
        __m128i parts[4];
        uint8_t *outputs[4];
        UNROLL
        for (int i = 0; i < count; i++) {
            int64_t row = min_i64(y + i, b.rows - 1);
            const uint8_t *input = b.input + row * b.input_stride + x;
            parts[i] = piece == 16 ? load_128(input) : _mm_loadl_epi64((const __m128i *)input);
            outputs[i] = b.output + row * b.output_stride + x;
        }
        if (piece == 8) {
            parts[0] = _mm_unpacklo_epi64(parts[0], parts[2]);
            parts[1] = _mm_unpacklo_epi64(parts[1], parts[3]);
        }
        __m256i found = _mm256_set_m128i(parts[1], parts[0]);
        look_up_vectors(lines, &found, 1);
        const __m128i halves[] = {_mm256_castsi256_si128(found),
                                  _mm256_extracti128_si256(found, 1)};
        UNROLL
        for (int i = 0; i < count; i++) {
            __m128i half = halves[i % 2];
            store_first_128(outputs[i], i < 2 ? half : _mm_unpackhi_epi64(half, half), piece);
        }
    }
}

static void look_up(const struct lookup_block *block) {
    const struct lookup_block b = *block;
    __m256i lines[LINES];
    __m256i before = _mm256_setzero_si256();
    UNROLL
    for (int line = 0; line < LINES; line++) {
        __m256i entries = _mm256_broadcastsi128_si256(load_128(b.table + 16 * line));
        lines[line] = line % QUARTER_LINES ? _mm256_xor_si256(entries, before) : entries;
        before = entries;
    }
    /* As far as the compiler knows they may now change, so it reads them where they are rather
     * than spill copies. */
    __asm__("" : : "r"(lines) : "memory");

    const int64_t whole = b.width & -32;
    for (int64_t y = 0; whole > 0 && y < b.rows; y++) {
        const uint8_t *input = b.input + y * b.input_stride;
        uint8_t *output = b.output + y * b.output_stride;
        for (int64_t x = 0; x + 64 <= whole; x += 64)
            look_up_run(lines, input + x, output + x, 2);
        if (whole & 32)
            look_up_run(lines, input + whole - 32, output + whole - 32, 1);
    }
    if (b.width & 16)
        look_up_strip(b, lines, whole, 16);
    if (b.width & 8)
        look_up_strip(b, lines, b.width & -16, 8);
    if (b.width & 7)
        qrt_lookup_columns(&b, b.width & -8);
}

const struct lookup_kernels qrt_lookup_avx2 = {.run = look_up};
