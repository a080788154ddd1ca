/* The AVX2 Winograd. It transforms a block's inputs once; then for each panel it multiplies point
 * by point, so that the weights stream past once, and restores tile by tile.
 *
 *     inputs     int16 [36][depth / 16][tiles][16]
 *     products   int32 [tiles][36][16] */
#include "kernels/winograd/avx2.h"

#include "kernels/gemm/avx2_epilogue.h"

enum { TILE_OUTPUTS = WINOGRAD_TILE * WINOGRAD_TILE, LEAD_LINES = 16 };

struct located_tile {
    const uint8_t *input;
    int64_t height, width;
    uint8_t *outputs[TILE_OUTPUTS];
    const uint8_t *residuals[TILE_OUTPUTS];
};

/* In assembly because all 16 registers are in use, and gcc then moves the sums from one to another.
 */
ALWAYS_INLINE void multiply_pair(const int32_t *inputs, const __m256i weights[2], u32x8 sums[2]) {
    __m256i low, high;
    __asm__(
        "vpbroadcastd %[inputs], %[high]\n"
        "vpmaddwd %[low_weights], %[high], %[low]\n"
        "vpmaddwd %[high_weights], %[high], %[high]\n"
        "vpaddd %[low], %[low_sums], %[low_sums]\n"
        "vpaddd %[high], %[high_sums], %[high_sums]"
        : [low_sums] "+x"(sums[0]), [high_sums] "+x"(sums[1]), [low] "=&x"(low), [high] "=&x"(high)
        : [inputs] "m"(*inputs), [low_weights] "x"(weights[0]), [high_weights] "x"(weights[1]));
}

GROUPS(GROUP_FUNCTION)

/* An odd number of cache lines, so that the 36 points do not share sets. */
static int64_t point_step(int64_t depth, int64_t tiles) {
    return 2 * (divide_up(divide_up(depth, CHANNEL_BLOCK) * tiles, 2) | 1);
}

int64_t qrt_winograd_scratch_avx2(int64_t depth, int64_t tiles) {
    return WINOGRAD_POINTS * (point_step(depth, tiles) + 2 * tiles) * (int64_t)sizeof(u16x16) +
           tiles * (int64_t)sizeof(struct located_tile);
}

static void locate_tile(const struct gemm *gemm, int64_t index, struct located_tile *to) {
    struct winograd_tile tile = winograd_tile_of(gemm, index);
    struct gemm_strides output_strides = gemm->output_strides;
    struct gemm_strides residual_strides = gemm->residual_strides;
    uint8_t *output = (uint8_t *)gemm->output + gemm_offset(output_strides, tile.place);
    const uint8_t *residual =
        gemm->residual ? gemm->residual + gemm_offset(residual_strides, tile.place) : output;
    to->input = gemm->input + gemm_offset(gemm->input_strides, tile.place);
    to->height = tile.height;
    to->width = tile.width;
    int64_t row = 0;
    for (int64_t y = 0; y < tile.height; y++) {
        for (int64_t x = 0; x < tile.width; x++, row++) {
            to->outputs[row] = output + y * output_strides.line + x * output_strides.pixel;
            to->residuals[row] = residual + y * residual_strides.line + x * residual_strides.pixel;
        }
    }
}

static void transform_tile(const struct gemm *gemm, const struct work *work, int64_t index) {
    const struct located_tile *tile = &work->tiles[index];
    int64_t down[WINOGRAD_SPAN], across[WINOGRAD_SPAN];
    UNROLL
    for (int i = 0; i < WINOGRAD_SPAN; i++) {
        down[i] = winograd_input_index(i, tile->height) * gemm->tap_line;
        across[i] = winograd_input_index(i, tile->width) * gemm->tap_pixel;
    }
    const uint8_t *corner = tile->input;
    int64_t step = work->point_step, tile_count = work->tile_count;
    u16x16 *to = work->inputs + index;
    for (int64_t chunk = work->chunks; chunk > 0; chunk--) {
        u16x16 lines[WINOGRAD_POINTS];
        for (int x = 0; x < WINOGRAD_SPAN; x++) {
            u16x16 column[WINOGRAD_SPAN];
            UNROLL
            for (int y = 0; y < WINOGRAD_SPAN; y++)
                column[y] = (u16x16)_mm256_cvtepu8_epi16(load_128(corner + across[x] + down[y]));
            transform_inputs(column, lines + x, WINOGRAD_SPAN);
        }
        for (int y = 0; y < WINOGRAD_POINTS; y += WINOGRAD_SPAN)
            transform_inputs(lines + y, to + y * step, step);
        corner += CHANNEL_BLOCK;
        to += tile_count;
    }
}

/* The groups share the fetching of weights that lie a little over a point ahead. */
static void multiply_panel(const struct work *work, const int16_t *weights) {
    int64_t groups = divide_up(work->tile_count, MAX_GROUP);
    int64_t fewest = work->tile_count / groups, larger = work->tile_count % groups;
    int64_t lines = work->chunks * CHUNK_LINES;
    struct group group = {.weights = weights, .pace = divide_up(CACHE_LINE, groups)};
    for (int point = 0; point < WINOGRAD_POINTS; point++) {
        group.ahead = (uintptr_t)group.weights + (lines + LEAD_LINES) * CACHE_LINE;
        for (int64_t i = 0, first = 0; i < groups; i++) {
            int64_t count = fewest + (i < larger);
            group.inputs = work->inputs + point * work->point_step + first;
            group.products = work->products[first][point];
            work->multipliers[count - 1](work, &group);
            group.ahead += lines * group.pace;
            first += count;
        }
        group.weights += lines * 2 * CHANNEL_BLOCK;
    }
}

static void finish_panel(const struct gemm *gemm, const struct work *work, int64_t column,
                         int64_t columns) {
    const int32_t *initial = gemm->constants[column / CHANNEL_BLOCK].initial;
    u32x8 sums[TILE_OUTPUTS][2];
    struct gemm_sums finished = {
        .sums = (int32_t(*)[CHANNEL_BLOCK])sums, .column = column, .columns = columns};
    for (int64_t index = 0; index < work->tile_count; index++) {
        const struct located_tile *tile = &work->tiles[index];
        restore_tile(work->products[index], initial, tile->width, sums);
        finished.rows = tile->height * tile->width;
        finished.outputs = tile->outputs;
        finished.residuals = tile->residuals;
        qrt_gemm_finish_avx2(gemm, &finished);
    }
}

void qrt_winograd_run_avx2(const group_function *multipliers, const struct gemm *gemm,
                           const struct winograd_block *block, void *scratch) {
    int64_t depth = gemm->shape.depth;
    struct work work = {
        .tile_count = block->tiles,
        .chunks = divide_up(depth, CHANNEL_BLOCK),
        .point_step = point_step(depth, block->tiles),
        .inputs = scratch,
        .multipliers = multipliers,
    };
    work.products = (void *)(work.inputs + WINOGRAD_POINTS * work.point_step);
    work.tiles = (void *)(work.products + block->tiles);
    for (int64_t index = 0; index < block->tiles; index++) {
        locate_tile(gemm, block->first_tile + index, &work.tiles[index]);
        transform_tile(gemm, &work, index);
    }

    int64_t end = block->first_column + block->columns;
    for (int64_t column = block->first_column; column < end; column += CHANNEL_BLOCK) {
        int64_t first_point = column / CHANNEL_BLOCK * WINOGRAD_POINTS;
        multiply_panel(&work, block->weights + first_point * winograd_point_weights(depth));
        finish_panel(gemm, &work, column, min_i64(end - column, CHANNEL_BLOCK));
    }
}

static void run(const struct gemm *gemm, const struct winograd_block *block, void *scratch) {
    static const group_function multipliers[] = {GROUPS(GROUP_ENTRY)};
    qrt_winograd_run_avx2(multipliers, gemm, block, scratch);
}

const struct winograd_kernels qrt_winograd_avx2 = {
    .name = "winograd_avx2",
    .strip_columns = CHANNEL_BLOCK,
    .cached_tiles = 3 * MAX_GROUP,
    .streamed_tiles = 3 * MAX_GROUP,
    .macs_per_cycle = 24,
    .input_cycles = 120,
    .output_cycles = 180,
    .scratch_bytes = qrt_winograd_scratch_avx2,
    .run = run,
};
