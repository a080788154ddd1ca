/* The AVX512-VNNI Winograd. It transforms a block's inputs once; then for each strip of two panels
 * it multiplies point by point, so that the weights stream past once, and restores tile by tile.
 *
 *     inputs     int16 [depth / 32][tiles][36][32]
 *     products   int32 [tiles][36][32]
 *
 * The transforms are bound by the count of instructions, so each address is a constant offset or
 * an entry in a table. */
#include "kernels/gemm/avx512_epilogue.h"

typedef uint16_t word_vector __attribute__((vector_size(64), may_alias));
typedef uint32_t sum_vector __attribute__((vector_size(64), may_alias));

#include "kernels/winograd/transforms.h"

enum {
    MAX_GROUP = 13, /* Tiles multiplied at once. Registers: 26 sums, 2 weights and the inputs. */
    STRIP_PANELS = 2,
    CHUNK = 32, /* Channels in a vector of inputs. */
    CHUNK_PAIRS = CHUNK / 2,
    STEP_PAIRS = 2, /* In each turn of the inner loop. */
    TILE_OUTPUTS = WINOGRAD_TILE * WINOGRAD_TILE,

    /* Odd numbers of cache lines, so that tiles do not share sets. */
    TILE_INPUTS = WINOGRAD_POINTS + 1,
    TILE_PRODUCTS = WINOGRAD_POINTS * STRIP_PANELS + 1,
};

/* An output past the image's edge has the addresses of the nearest one inside. Stores go from last
 * to first, so that the right value is the one that stays. */
struct located_tile {
    uint8_t *outputs[TILE_OUTPUTS];
    const uint8_t *residuals[TILE_OUTPUTS];
};

struct work {
    int64_t tile_count, chunks, pairs;
    word_vector (*inputs)[TILE_INPUTS];
    sum_vector (*products)[TILE_PRODUCTS];
    struct located_tile *tiles;
};

static int64_t scratch_bytes(int64_t depth, int64_t tiles) {
    return tiles * ((divide_up(depth, CHUNK) * TILE_INPUTS + TILE_PRODUCTS) * CACHE_LINE +
                    (int64_t)sizeof(struct located_tile));
}

/* Inputs */

ALWAYS_INLINE void locate(struct winograd_tile tile, const void *base, struct gemm_strides strides,
                          void *addresses) {
    const __m512i y = _mm512_setr_epi64(0, 0, 0, 0, 1, 1, 1, 1);
    const __m512i x = _mm512_setr_epi64(0, 1, 2, 3, 0, 1, 2, 3);
    __m512i corner = _mm512_set1_epi64((intptr_t)base + gemm_offset(strides, tile.place));
    __m512i line = corner + _mm512_min_epi64(x, _mm512_set1_epi64(tile.width - 1)) * strides.pixel;
    UNROLL
    for (int half = 0; half < 2; half++)
        _mm512_store_si512((__m512i *)addresses + half,
                           line +
                               _mm512_min_epi64(y + 2 * half, _mm512_set1_epi64(tile.height - 1)) *
                                   strides.line);
}

ALWAYS_INLINE void transform_tile(const struct gemm *gemm, const struct work *work,
                                  struct winograd_tile tile, int64_t index) {
    const uint8_t *corner = gemm->input + gemm_offset(gemm->input_strides, tile.place);
    const uint8_t *rows[WINOGRAD_SPAN];
    UNROLL
    for (int y = 0; y < WINOGRAD_SPAN; y++)
        rows[y] = corner + winograd_input_index(y, tile.height) * gemm->tap_line;
    for (int64_t chunk = 0; chunk < work->chunks; chunk++) {
        word_vector lines[WINOGRAD_POINTS], *to = work->inputs[chunk * work->tile_count + index];
        int64_t across = chunk * CHUNK;
        UNROLL
        for (int x = 0; x < WINOGRAD_SPAN; x++) {
            word_vector column[WINOGRAD_SPAN];
            __asm__("" : "+r"(across)); /* Or gcc makes all 36 addresses beforehand, in memory. */
            UNROLL
            for (int y = 0; y < WINOGRAD_SPAN; y++)
                column[y] = (word_vector)_mm512_cvtepu8_epi16(load_256(rows[y] + across));
            transform_inputs(column, lines + x, WINOGRAD_SPAN);
            if (x < WINOGRAD_WINDOW - 1 || x < tile.width + WINOGRAD_WINDOW - 2)
                across += gemm->tap_pixel;
        }
        UNROLL
        for (int y = 0; y < WINOGRAD_POINTS; y += WINOGRAD_SPAN)
            transform_inputs(lines + y, to + y, 1);
    }
}

static void transform_block(const struct gemm *gemm, const struct work *work, int64_t first_tile) {
    struct winograd_tile tile = winograd_tile_of(gemm, first_tile);
    for (int64_t index = 0; index < work->tile_count; index++) {
        locate(tile, gemm->output, gemm->output_strides, work->tiles[index].outputs);
        if (gemm->residual)
            locate(tile, gemm->residual, gemm->residual_strides, work->tiles[index].residuals);
        transform_tile(gemm, work, tile, index);
        tile.place.pixel += WINOGRAD_TILE;
        tile.width = min_i64(gemm->width - tile.place.pixel, WINOGRAD_TILE);
        if (tile.width <= 0)
            tile = winograd_tile_of(gemm, first_tile + index + 1);
    }
}

/* Products */

/* One point of some tiles. */
struct group {
    const word_vector *inputs;
    const int16_t *weights[STRIP_PANELS]; /* Where there is no second panel, the first again. */
    sum_vector *products;
    uintptr_t ahead, pace; /* An address to prefetch, and how far it moves with each step. */
};

/* In assembly, because gcc moves the sums from one register to another, and clang splits the
 * intrinsic in two. */
ALWAYS_INLINE void multiply_pair(const int32_t *pair, const __m512i *weights, sum_vector *sums) {
    __m512i inputs;
    __asm__("vpbroadcastd %3, %2\nvpdpwssd %2, %4, %0\nvpdpwssd %2, %5, %1"
            : "+v"(sums[0]), "+v"(sums[1]), "=&v"(inputs)
            : "m"(*pair), "v"(weights[0]), "v"(weights[1]));
}

ALWAYS_INLINE void multiply_group(int tiles, const struct work *work, struct group group) {
    sum_vector sums[MAX_GROUP][STRIP_PANELS] = {0};
    const int64_t second = group.weights[1] - group.weights[0];
    const int16_t *from = group.weights[0];
    int64_t left = work->pairs;
    do {
        const int32_t *pairs = (const int32_t *)group.inputs;
        const int32_t *end = pairs + min_i64(left, CHUNK_PAIRS);
        do {
            prefetch(NULL, (int64_t)group.ahead);
            prefetch(NULL, (int64_t)group.ahead + second * (int64_t)sizeof *from);
            group.ahead += group.pace;
            UNROLL
            for (int pair = 0; pair < STEP_PAIRS; pair++, from += 2 * CHANNEL_BLOCK) {
                __m512i weights[] = {_mm512_loadu_si512(from), _mm512_loadu_si512(from + second)};
                UNROLL
                for (int tile = 0; tile < tiles; tile++)
                    multiply_pair(pairs + tile * TILE_INPUTS * CHUNK_PAIRS + pair, weights,
                                  sums[tile]);
            }
        } while ((pairs += STEP_PAIRS) != end);
        group.inputs += work->tile_count * TILE_INPUTS;
    } while ((left -= CHUNK_PAIRS) > 0);
    UNROLL
    for (int tile = 0; tile < tiles; tile++) {
        UNROLL
        for (int i = 0; i < STRIP_PANELS; i++)
            group.products[tile * TILE_PRODUCTS + i] = sums[tile][i];
    }
}

#define GROUPS(X) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13)
#define X(tiles)                                                                                   \
    static void tile_##tiles##x2(const struct work *work, const struct group *group) {             \
        multiply_group(tiles, work, *group);                                                       \
    }
GROUPS(X)
#undef X

#define X(tiles) tile_##tiles##x2,
static void (*const multipliers[MAX_GROUP])(const struct work *,
                                            const struct group *) = {GROUPS(X)};
#undef X

/* The groups share the fetching of the next point's weights. */
static void multiply_strip(const struct work *work, const int16_t *weights, int64_t second_panel) {
    int64_t groups = divide_up(work->tile_count, MAX_GROUP);
    int64_t fewest = work->tile_count / groups, larger = work->tile_count % groups;
    struct group group = {.pace = divide_up(STEP_PAIRS * CACHE_LINE, groups)};
    for (int point = 0; point < WINOGRAD_POINTS; point++) {
        group.weights[0] = weights;
        group.weights[1] = weights + second_panel;
        weights += work->pairs * 2 * CHANNEL_BLOCK;
        group.ahead = (uintptr_t)(point + 1 < WINOGRAD_POINTS ? weights : weights + second_panel);
        for (int64_t i = 0, first = 0; i < groups; i++) {
            int64_t count = fewest + (i < larger);
            group.inputs = work->inputs[first] + point;
            group.products = work->products[first] + point * STRIP_PANELS;
            multipliers[count - 1](work, &group);
            group.ahead += work->pairs / STEP_PAIRS * group.pace;
            first += count;
        }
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

static void finish_panel(const struct gemm *gemm, const struct work *work, int64_t panel,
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

static void run(const struct gemm *gemm, const struct winograd_block *block, void *scratch) {
    int64_t depth = gemm->shape.depth;
    struct work work = {
        .tile_count = block->tiles,
        .chunks = divide_up(depth, CHUNK),
        .pairs = round_up(depth, CHANNEL_BLOCK) / 2,
        .inputs = scratch,
    };
    work.products = (void *)(work.inputs + work.chunks * block->tiles);
    work.tiles = (void *)(work.products + block->tiles);
    transform_block(gemm, &work, block->first_tile);

    int64_t panel_weights = WINOGRAD_POINTS * winograd_point_weights(depth);
    int64_t end = block->first_column + block->columns;
    for (int64_t column = block->first_column; column < end;) {
        int64_t panels = min_i64(divide_up(end - column, CHANNEL_BLOCK), STRIP_PANELS);
        multiply_strip(&work, block->weights + column / CHANNEL_BLOCK * panel_weights,
                       (panels - 1) * panel_weights);
        for (int64_t panel = 0; panel < panels; panel++, column += CHANNEL_BLOCK)
            finish_panel(gemm, &work, panel, column,
                         (__mmask16)column_mask(min_i64(end - column, CHANNEL_BLOCK)));
    }
}

const struct winograd_kernels qrt_winograd_avx512 = {
    .name = "winograd_avx512",
    .strip_columns = STRIP_PANELS * CHANNEL_BLOCK,
    .cached_tiles = MAX_GROUP,
    .streamed_tiles = 3 * MAX_GROUP,
    .macs_per_cycle = 57,
    .input_cycles = 70,
    .output_cycles = 150,
    .scratch_bytes = scratch_bytes,
    .run = run,
};
