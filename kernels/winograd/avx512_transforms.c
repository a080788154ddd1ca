/* The AVX512-VNNI Winograd's way in and way out. Both are bound by the count of instructions, so
 * each address is a constant offset or an entry in a table. */
#include "kernels/winograd/avx512.h"

static const struct edge edges[WINOGRAD_TILE + 1] = {
    [1] = {{0, 1, 2, 1, 2, 2}, {0, 0, 0, 0}, {[3] = true, [4] = true, [5] = true}},
    [2] = {{0, 1, 2, 1, 2, 3}, {0, 0, 0, 1}, {[3] = true, [4] = true}},
    [3] = {{0, 1, 2, 3, 4, 4}, {0, 1, 2, 2}, {[5] = true}},
    [4] = {{0, 1, 2, 3, 4, 5}, {0, 1, 2, 3}, {false}},
};

/* Inputs */

ALWAYS_INLINE void locate(struct winograd_tile tile, const void *base, struct gemm_strides strides,
                          void *addresses) {
    int32_t across, down;
    memcpy(&across, edges[tile.width].outputs, sizeof across);
    memcpy(&down, edges[tile.height].outputs, sizeof down);
    __m512i line = _mm512_cvtepu8_epi64(_mm_set1_epi32(across)) * strides.pixel +
                   ((intptr_t)base + gemm_offset(strides, tile.place));
    __m128i lines = _mm_shuffle_epi8(_mm_cvtsi32_si128(down),
                                     _mm_setr_epi32(0, 0x01010101, 0x02020202, 0x03030303));
    __m512i *to = addresses;
    to[0] = line + _mm512_cvtepu8_epi64(lines) * strides.line;
    to[1] = line + _mm512_cvtepu8_epi64(_mm_srli_si128(lines, 8)) * strides.line;
}

ALWAYS_INLINE void transform_tile(const struct gemm *gemm, const struct work *work,
                                  struct winograd_tile tile, int64_t index) {
    const uint8_t *corner = gemm->input + gemm_offset(gemm->input_strides, tile.place);
    const uint8_t *rows[WINOGRAD_SPAN];
    int64_t pixels[WINOGRAD_SPAN];
    UNROLL
    for (int i = 0; i < WINOGRAD_SPAN; i++) {
        rows[i] = corner + edges[tile.height].inputs[i] * gemm->tap_line;
        pixels[i] = edges[tile.width].inputs[i] * gemm->tap_pixel;
    }
    for (int64_t chunk = 0; chunk < work->chunks; chunk++) {
        word_vector lines[WINOGRAD_POINTS], *to = work->inputs[chunk * work->tile_count + index];
        UNROLL
        for (int x = 0; x < WINOGRAD_SPAN; x++) {
            word_vector column[WINOGRAD_SPAN];
            int64_t across = pixels[x] + chunk * CHUNK;
            __asm__("" : "+r"(across)); /* Or gcc makes all 36 addresses beforehand, in memory. */
            UNROLL
            for (int y = 0; y < WINOGRAD_SPAN; y++)
                column[y] = (word_vector)_mm512_cvtepu8_epi16(load_256(rows[y] + across));
            transform_inputs(column, lines + x, WINOGRAD_SPAN);
        }
        UNROLL
        for (int y = 0; y < WINOGRAD_POINTS; y += WINOGRAD_SPAN)
            transform_inputs(lines + y, to + y, 1);
    }
}

static enum kind kind_of(struct winograd_tile tile) {
    if (tile.height == WINOGRAD_TILE)
        return tile.width == WINOGRAD_TILE ? WHOLE : NARROW;
    return tile.width == WINOGRAD_TILE ? SHORT : NARROW_AND_SHORT;
}

/* To tile `index` from the one before, with no division inside a line. */
ALWAYS_INLINE void advance(const struct gemm *gemm, struct winograd_tile *tile, int64_t index) {
    tile->place.pixel += WINOGRAD_TILE;
    tile->width = min_i64(gemm->width - tile->place.pixel, WINOGRAD_TILE);
    if (tile->width <= 0)
        *tile = winograd_tile_of(gemm, index);
}

void qrt_winograd_transform_avx512(const struct gemm *gemm, struct work *work, int64_t first) {
    work->right = &edges[(gemm->width - 1) % WINOGRAD_TILE + 1];
    work->bottom = &edges[(gemm->height - 1) % WINOGRAD_TILE + 1];
    const struct winograd_tile first_tile = winograd_tile_of(gemm, first);
    struct winograd_tile tile = first_tile;
    for (int64_t i = 0; i < work->tile_count; advance(gemm, &tile, first + ++i))
        work->starts[kind_of(tile) + 1]++;
    int64_t next[KIND_COUNT];
    for (int kind = 0; kind < KIND_COUNT; kind++) {
        next[kind] = work->starts[kind];
        work->starts[kind + 1] += work->starts[kind];
    }

    tile = first_tile;
    for (int64_t i = 0; i < work->tile_count; advance(gemm, &tile, first + ++i)) {
        int64_t index = next[kind_of(tile)]++;
        locate(tile, gemm->output, gemm->output_strides, work->tiles[index].outputs);
        if (gemm->residual)
            locate(tile, gemm->residual, gemm->residual_strides, work->tiles[index].residuals);
        transform_tile(gemm, work, tile, index);
        if (min_i64(tile.width, tile.height) <= 2) /* For the points that it skips. */
            memset(work->products[index], 0, sizeof *work->products);
    }
}

/* Outputs */

ALWAYS_INLINE void restore_tile(const sum_vector *points, const struct channel_block *constants,
                                __m512 t[TILE_OUTPUTS]) {
    sum_vector lines[WINOGRAD_TILE][WINOGRAD_SPAN];
    UNROLL
    for (int x = 0; x < WINOGRAD_SPAN; x++)
        transform_sums(points + x * STRIP_PANELS, WINOGRAD_SPAN * STRIP_PANELS,
                       (sum_vector *)lines + x, WINOGRAD_SPAN);
    UNROLL
    for (int y = 0; y < WINOGRAD_TILE; y++) {
        sum_vector line[WINOGRAD_TILE];
        transform_sums(lines[y], 1, line, 1);
        UNROLL
        for (int x = 0; x < WINOGRAD_TILE; x++) {
            __m512i sums = _mm512_add_epi32(_mm512_srai_epi32((__m512i)(line[x] * inverse_of_9), 6),
                                            _mm512_loadu_si512(constants->initial));
            t[y * WINOGRAD_TILE + x] = scale_panel(_mm512_cvtepi32_ps(sums), constants);
        }
    }
}

ALWAYS_INLINE void store_bytes(const __m512 t[TILE_OUTPUTS], struct byte_limits limits,
                               const struct located_tile *tile, int64_t column, __mmask16 mask) {
    __m512i lines[WINOGRAD_TILE];
    UNROLL
    for (int y = 0; y < WINOGRAD_TILE; y++)
        lines[y] = round_safe_panels(t + y * WINOGRAD_TILE, WINOGRAD_TILE, limits);
    if (__builtin_expect(mask == UINT16_MAX, true)) {
        UNROLL
        for (int i = TILE_OUTPUTS - 1; i >= 0; i--)
            store_128(tile->outputs[i] + column, quarter_of(lines[i / 4], i % 4));
    } else {
        UNROLL
        for (int i = TILE_OUTPUTS - 1; i >= 0; i--)
            _mm_mask_storeu_epi8(tile->outputs[i] + column, mask, quarter_of(lines[i / 4], i % 4));
    }
}

void qrt_winograd_finish_avx512(const struct gemm *gemm, const struct work *work, int64_t panel,
                                int64_t column, __mmask16 mask) {
    const struct channel_block *constants = gemm->constants + column / CHANNEL_BLOCK;
    const bool residual = gemm->residual, floats = gemm->float_output;
    const bool clamps_floats = floats || !converts_safely(constants, 1);
    const struct byte_limits limits = byte_limits_of(floats ? (struct clamp){0} : gemm->clamp);
    for (int64_t index = 0; index < work->tile_count; index++) {
        const struct located_tile *tile = &work->tiles[index];
        __m512 t[TILE_OUTPUTS];
        restore_tile(work->products[index] + panel, constants, t);
        if (residual) {
            UNROLL
            for (int i = 0; i < TILE_OUTPUTS; i++)
                t[i] = add_residual_panel(t[i], tile->residuals[i] + column, constants);
        }
        if (__builtin_expect(clamps_floats, false)) {
            UNROLL
            for (int i = 0; i < TILE_OUTPUTS; i++)
                t[i] = clamp_panel(t[i], gemm->clamp);
        }
        if (__builtin_expect(floats, false)) {
            UNROLL
            for (int i = TILE_OUTPUTS - 1; i >= 0; i--)
                _mm512_mask_storeu_ps((float *)tile->outputs[i] + column, mask, t[i]);
        } else {
            store_bytes(t, limits, tile, column, mask);
        }
    }
}
