/* The AVX512-VNNI Winograd. It transforms a block's inputs once; then for each strip of two panels
 * it multiplies point by point, so that the weights stream past once, and restores tile by tile.
 *
 *     inputs     int16 [36][depth / 32][tiles][32]
 *     products   int32 [tiles][36][32] */
#include "kernels/gemm/avx512_epilogue.h"

typedef uint16_t word_vector __attribute__((vector_size(64), may_alias));
typedef uint32_t sum_vector __attribute__((vector_size(64), may_alias));

#include "kernels/winograd/transforms.h"

enum {
    MAX_GROUP = 13, /* Tiles multiplied at once. Registers: 26 sums, 2 weights and the inputs. */
    STRIP_PANELS = 2,
    CHUNK = 32, /* Channels in a vector of inputs. */
    CHUNK_PAIRS = CHUNK / 2,
    TILE_PRODUCTS = WINOGRAD_POINTS * STRIP_PANELS + 1, /* Odd, so that tiles do not share sets. */
};

struct work {
    int64_t tile_count, chunks, pairs;
    int64_t point_step; /* In vectors of `inputs`. */
    word_vector *inputs;
    sum_vector (*products)[TILE_PRODUCTS];
    struct winograd_tile *tiles;
};

/* An odd number of cache lines, so that the 36 points do not share sets. */
static int64_t point_step(int64_t depth, int64_t tiles) {
    return divide_up(depth, CHUNK) * tiles | 1;
}

static int64_t scratch_bytes(int64_t depth, int64_t tiles) {
    return (WINOGRAD_POINTS * point_step(depth, tiles) + TILE_PRODUCTS * tiles) * CACHE_LINE +
           tiles * (int64_t)sizeof(struct winograd_tile);
}

static void transform_tile(const struct gemm *gemm, const struct work *work, int64_t index) {
    const struct winograd_tile *tile = &work->tiles[index];
    int64_t down[WINOGRAD_SPAN], across[WINOGRAD_SPAN];
    UNROLL
    for (int i = 0; i < WINOGRAD_SPAN; i++) {
        down[i] = winograd_input_index(i, tile->height) * gemm->tap_line;
        across[i] = winograd_input_index(i, tile->width) * gemm->tap_pixel;
    }
    const uint8_t *corner = gemm->input + gemm_offset(gemm->input_strides, tile->place);
    int64_t step = work->point_step, tile_count = work->tile_count;
    word_vector *to = work->inputs + index;
    for (int64_t chunk = work->chunks; chunk > 0; chunk--, corner += CHUNK, to += tile_count) {
        word_vector lines[WINOGRAD_POINTS];
        UNROLL
        for (int x = 0; x < WINOGRAD_SPAN; x++) {
            word_vector column[WINOGRAD_SPAN];
            UNROLL
            for (int y = 0; y < WINOGRAD_SPAN; y++)
                column[y] =
                    (word_vector)_mm512_cvtepu8_epi16(load_256(corner + across[x] + down[y]));
            transform_inputs(column, lines + x, WINOGRAD_SPAN);
        }
        UNROLL
        for (int y = 0; y < WINOGRAD_POINTS; y += WINOGRAD_SPAN)
            transform_inputs(lines + y, to + y * step, step);
    }
}

/* One point of some tiles. */
struct group {
    const word_vector *inputs;
    const int16_t *weights;
    int64_t second_panel; /* From the first, in weights. Where there is none, 0. */
    sum_vector *products;
    uintptr_t ahead, pace; /* An address to prefetch, and how far it moves with each pair. */
};

ALWAYS_INLINE void multiply_group(int tiles, const struct work *work, struct group group) {
    sum_vector sums[MAX_GROUP][STRIP_PANELS] = {0};
    for (int64_t left = work->pairs; left > 0; left -= CHUNK_PAIRS) {
        const int32_t *pair = (const int32_t *)group.inputs;
        const int32_t *end = pair + min_i64(left, CHUNK_PAIRS);
        do {
            __m512i weights[STRIP_PANELS];
            UNROLL
            for (int i = 0; i < STRIP_PANELS; i++) {
                weights[i] = _mm512_loadu_si512(group.weights + i * group.second_panel);
                prefetch(NULL, (int64_t)group.ahead + i * 2 * group.second_panel);
            }
            UNROLL
            for (int tile = 0; tile < tiles; tile++) {
                __m512i inputs = _mm512_set1_epi32(pair[tile * CHUNK_PAIRS]);
                UNROLL
                for (int i = 0; i < STRIP_PANELS; i++) /* Clang would split the intrinsic in two. */
                    __asm__("vpdpwssd %2, %1, %0"
                            : "+v"(sums[tile][i])
                            : "v"(inputs), "v"(weights[i]));
            }
            group.weights += 2 * CHANNEL_BLOCK;
            group.ahead += group.pace;
        } while (++pair != end);
        group.inputs += work->tile_count;
    }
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
    struct group group = {
        .weights = weights, .second_panel = second_panel, .pace = divide_up(CACHE_LINE, groups)};
    for (int point = 0; point < WINOGRAD_POINTS; point++) {
        group.ahead = (uintptr_t)group.weights + work->pairs * CACHE_LINE;
        if (point == WINOGRAD_POINTS - 1)
            group.ahead += second_panel * sizeof *weights;
        for (int64_t i = 0, first = 0; i < groups; i++) {
            int64_t count = fewest + (i < larger);
            group.inputs = work->inputs + point * work->point_step + first;
            group.products = work->products[first] + point * STRIP_PANELS;
            multipliers[count - 1](work, &group);
            group.ahead += work->pairs * group.pace;
            first += count;
        }
        group.weights += work->pairs * 2 * CHANNEL_BLOCK;
    }
}

/* Of one panel. A tile narrower than four computes with its last pixel's residual in their place.
 */
static void restore_tile(const struct gemm *gemm, const struct winograd_tile *tile,
                         const sum_vector *points, int64_t column, __mmask16 mask) {
    const struct channel_block *constants = gemm->constants + column / CHANNEL_BLOCK;
    const struct gemm_strides out = gemm->output_strides, in = gemm->residual_strides;
    const struct clamp clamp = gemm->clamp;
    const int64_t height = tile->height, width = tile->width;
    const bool floats = gemm->float_output;
    uint8_t *output = (uint8_t *)gemm->output + gemm_offset(out, tile->place);
    const uint8_t *residual =
        gemm->residual ? gemm->residual + gemm_offset(in, tile->place) + column : NULL;

    sum_vector lines[WINOGRAD_TILE][WINOGRAD_SPAN];
    UNROLL
    for (int x = 0; x < WINOGRAD_SPAN; x++)
        transform_sums(points + x * STRIP_PANELS, WINOGRAD_SPAN * STRIP_PANELS,
                       (sum_vector *)lines + x, WINOGRAD_SPAN);
    UNROLL
    for (int y = 0; y < WINOGRAD_TILE; y++) {
        if (y >= height)
            continue;
        sum_vector line[WINOGRAD_TILE];
        __m512 t[WINOGRAD_TILE];
        transform_sums(lines[y], 1, line, 1);
        UNROLL
        for (int x = 0; x < WINOGRAD_TILE; x++) {
            __m512i sums = _mm512_add_epi32(_mm512_srai_epi32((__m512i)(line[x] * inverse_of_9), 6),
                                            _mm512_loadu_si512(constants->initial));
            t[x] = scale_panel(_mm512_cvtepi32_ps(sums), constants);
        }
        if (residual) {
            UNROLL
            for (int x = 0; x < WINOGRAD_TILE; x++)
                t[x] = add_residual_panel(
                    t[x], residual + y * in.line + min_i64(x, width - 1) * in.pixel, constants);
        }
        uint8_t *to = output + y * out.line;
        if (__builtin_expect(floats, false)) {
            UNROLL
            for (int x = 0; x < WINOGRAD_TILE; x++)
                if (x < width)
                    _mm512_mask_storeu_ps((float *)(to + x * out.pixel) + column, mask,
                                          clamp_panel(t[x], clamp));
            continue;
        }
        __m512i bytes = round_panels(t, WINOGRAD_TILE, panel_clamp_of(clamp));
        __m128i pixels[] = {_mm512_castsi512_si128(bytes), _mm512_extracti32x4_epi32(bytes, 1),
                            _mm512_extracti32x4_epi32(bytes, 2),
                            _mm512_extracti32x4_epi32(bytes, 3)};
        UNROLL
        for (int x = 0; x < WINOGRAD_TILE; x++)
            if (x == 0 || x < width)
                _mm_mask_storeu_epi8(to + x * out.pixel + column, mask, pixels[x]);
    }
}

static void run(const struct gemm *gemm, const struct winograd_block *block, void *scratch) {
    int64_t depth = gemm->shape.depth;
    struct work work = {
        .tile_count = block->tiles,
        .chunks = divide_up(depth, CHUNK),
        .pairs = round_up(depth, CHANNEL_BLOCK) / 2,
        .point_step = point_step(depth, block->tiles),
        .inputs = scratch,
    };
    work.products = (void *)(work.inputs + WINOGRAD_POINTS * work.point_step);
    work.tiles = (void *)(work.products + block->tiles);
    for (int64_t index = 0; index < block->tiles; index++) {
        work.tiles[index] = winograd_tile_of(gemm, block->first_tile + index);
        transform_tile(gemm, &work, index);
    }

    int64_t panel_weights = WINOGRAD_POINTS * winograd_point_weights(depth);
    int64_t end = block->first_column + block->columns;
    for (int64_t first = block->first_column; first < end; first += STRIP_PANELS * CHANNEL_BLOCK) {
        int64_t panels = min_i64(divide_up(end - first, CHANNEL_BLOCK), STRIP_PANELS);
        multiply_strip(&work, block->weights + first / CHANNEL_BLOCK * panel_weights,
                       (panels - 1) * panel_weights);
        for (int64_t index = 0; index < block->tiles; index++) {
            for (int64_t i = 0, column = first; i < panels; i++, column += CHANNEL_BLOCK)
                restore_tile(gemm, &work.tiles[index], work.products[index] + i, column,
                             (__mmask16)column_mask(min_i64(end - column, CHANNEL_BLOCK)));
        }
    }
}

const struct winograd_kernels qrt_winograd_avx512 = {
    .name = "winograd_avx512",
    .strip_columns = STRIP_PANELS * CHANNEL_BLOCK,
    .block_tiles = 2 * MAX_GROUP,
    .macs_per_cycle = 58,
    .input_cycles = 50,
    .output_cycles = 100,
    .scratch_bytes = scratch_bytes,
    .run = run,
};
