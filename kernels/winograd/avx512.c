/* The AVX512-VNNI Winograd's products, and its driver. */
#include "kernels/winograd/avx512.h"

enum {
    MAX_GROUP = 13, /* Tiles multiplied at once. Registers: 26 sums, 2 weights and the inputs. */
    CHUNK_PAIRS = CHUNK / 2,
    STEP_PAIRS = 2, /* In each turn of the inner loop. */
};

static int64_t scratch_bytes(int64_t depth, int64_t tiles) {
    return tiles * ((divide_up(depth, CHUNK) * TILE_INPUTS + TILE_PRODUCTS) * CACHE_LINE +
                    (int64_t)sizeof(struct located_tile));
}

/* Some points of some tiles. The pointers are to the first of each. */
struct group {
    int points;
    const word_vector *inputs;
    const int16_t *weights;
    int64_t second; /* From the first panel's weights to the second's, or 0 if there is none. */
    sum_vector *products;
    uintptr_t ahead, pace; /* An address to prefetch, and how far it moves with each pair. */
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
    const int64_t second = group.second;
    const int16_t *from = group.weights;
    int64_t left = work->pairs;
    do {
        const int32_t *pairs = (const int32_t *)group.inputs;
        const int32_t *end = pairs + min_i64(left, CHUNK_PAIRS);
        do {
            UNROLL
            for (int pair = 0; pair < STEP_PAIRS; pair++, from += 2 * CHANNEL_BLOCK) {
                prefetch(NULL, (int64_t)group.ahead);
                prefetch(NULL, (int64_t)group.ahead + second * (int64_t)sizeof *from);
                group.ahead += group.pace;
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

ALWAYS_INLINE void multiply_points(int tiles, const struct work *work, struct group group) {
    for (; group.points > 0; group.points--, group.inputs++, group.products += STRIP_PANELS) {
        multiply_group(tiles, work, group);
        group.weights += work->pairs * 2 * CHANNEL_BLOCK;
        group.ahead += work->pairs * group.pace;
    }
}

#define GROUPS(X) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13)
#define X(tiles)                                                                                   \
    static void multiply_##tiles(const struct work *work, const struct group *group) {             \
        multiply_points(tiles, work, *group);                                                      \
    }
GROUPS(X)
#undef X

#define X(tiles) multiply_##tiles,
static void (*const multipliers[MAX_GROUP])(const struct work *,
                                            const struct group *) = {GROUPS(X)};
#undef X

/* The groups share the fetching of the weights that follow. */
static void multiply_point(const struct work *work, int point, struct group group) {
    bool narrow = !work->right->skips[point % WINOGRAD_SPAN];
    bool low = !work->bottom->skips[point / WINOGRAD_SPAN];
    int64_t first = work->starts[narrow ? NARROW : WHOLE];
    int64_t end = work->starts[!low ? SHORT : narrow ? KIND_COUNT : NARROW_AND_SHORT];
    uint32_t tiles = (uint32_t)(end - first), groups = (tiles + MAX_GROUP - 1) / MAX_GROUP;
    group.pace = groups > 1 ? (CACHE_LINE + groups - 1) / groups : CACHE_LINE;
    for (; groups > 0; groups--) {
        uint32_t count = groups > 1 ? tiles / groups : tiles;
        group.inputs = work->inputs[first] + point;
        group.products = work->products[first] + point * STRIP_PANELS;
        multipliers[count - 1](work, &group);
        group.ahead += work->pairs * group.pace;
        first += count;
        tiles -= count;
    }
}

static void multiply_strip(const struct work *work, const int16_t *weights, int64_t second_panel) {
    /* One group takes all its points in one call, which saves more than trimming a single edge. */
    if (work->tile_count <= MAX_GROUP &&
        work->starts[SHORT] - work->starts[WHOLE] >= work->tile_count - 1) {
        struct group group = {
            .points = WINOGRAD_POINTS,
            .inputs = work->inputs[0],
            .weights = weights,
            .second = second_panel,
            .products = work->products[0],
            .ahead = (uintptr_t)(weights + work->pairs * 2 * CHANNEL_BLOCK),
            .pace = CACHE_LINE,
        };
        multipliers[work->tile_count - 1](work, &group);
        return;
    }
    for (int point = 0; point < WINOGRAD_POINTS; point++) {
        struct group group = {.points = 1, .weights = weights, .second = second_panel};
        weights += work->pairs * 2 * CHANNEL_BLOCK;
        group.ahead = (uintptr_t)(point + 1 < WINOGRAD_POINTS ? weights : weights + second_panel);
        multiply_point(work, point, group);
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
    qrt_winograd_transform_avx512(gemm, &work, block->first_tile);

    int64_t panel_weights = WINOGRAD_POINTS * winograd_point_weights(depth);
    int64_t end = block->first_column + block->columns;
    for (int64_t column = block->first_column; column < end;) {
        int64_t panels = min_i64(divide_up(end - column, CHANNEL_BLOCK), STRIP_PANELS);
        multiply_strip(&work, block->weights + column / CHANNEL_BLOCK * panel_weights,
                       (panels - 1) * panel_weights);
        for (int64_t panel = 0; panel < panels; panel++, column += CHANNEL_BLOCK)
            qrt_winograd_finish_avx512(
                gemm, &work, panel, column,
                (__mmask16)column_mask(min_i64(end - column, CHANNEL_BLOCK)));
    }
}

const struct winograd_kernels qrt_winograd_avx512 = {
    .name = "winograd_avx512",
    .strip_columns = STRIP_PANELS * CHANNEL_BLOCK,
    .cached_tiles = MAX_GROUP,
    .streamed_tiles = 3 * MAX_GROUP,
    .trims_edges = true,
    .macs_per_cycle = 57,
    .input_cycles = 70,
    .output_cycles = 150,
    .scratch_bytes = scratch_bytes,
    .run = run,
};
