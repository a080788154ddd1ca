/* The AVX2 gemm's products.
 *
 * Sixteen registers cannot hold a tile's int32 sums beside the int16 ones that a weight bound
 * allows. So the weights stay in registers and the sums in L1: a slab of one panel (16 deep, in 8
 * registers) is loaded once and swept down the rows of a tile.
 *
 *     For each row of a slab   Multiplies   Other   Cycles, with two multipliers among four pipes
 *     G = 8                        10          8        5
 *     G = 4                        12          8        6
 *     G = 2                        16          8        8
 *     unbounded (8 deep)            8         12        5 */
#include "kernels/gemm/avx2_sweep.h"

#include "kernels/avx2.h"

enum { SLAB_QUADS = 4 };

/* Widened weights take twice the registers. */
ALWAYS_INLINE int slab_quads(int bound) {
    return bound != 0 ? SLAB_QUADS : SLAB_QUADS / 2;
}

/* The constants that a loop is compiled for. */
struct form {
    int bound;
    int halves; /* Of a panel: 1 where it has 8 columns or fewer. */
    int quads;  /* In the slab. */
    bool first; /* The sums start here, from `initial`. */
};

struct slab {
    __m256i weights[SLAB_QUADS]
                   [2]; /* Widened, [2 * quad] has a quad's even ones, the next its odd. */
    __m256i initial[2];
};

ALWAYS_INLINE void load_slab(struct form form, const int8_t *weights, const int32_t *initial,
                             struct slab *slab) {
    UNROLL
    for (int half = 0; half < form.halves; half++) {
        slab->initial[half] = load_256(initial + 8 * half);
        UNROLL
        for (int quad = 0; quad < form.quads; quad++) {
            __m256i bytes = load_256(weights + quad * GEMM_QUAD_BYTES + 32 * half);
            if (form.bound != 0) {
                slab->weights[quad][half] = bytes;
            } else {
                slab->weights[2 * quad][half] = _mm256_srai_epi16(_mm256_slli_epi16(bytes, 8), 8);
                slab->weights[2 * quad + 1][half] = _mm256_srai_epi16(bytes, 8);
            }
        }
    }
}

ALWAYS_INLINE void add_bounded(struct form form, const struct slab *slab, const uint8_t *input,
                               __m256i sums[2]) {
    __m256i lanes[2] = {0};
    UNROLL
    for (int quad = 0; quad < form.quads; quad++) {
        __m256i bytes = broadcast_32(input + 4 * quad), pairs[2];
        int position = quad % (form.bound / 2);
        UNROLL
        for (int half = 0; half < form.halves; half++)
            pairs[half] = in_order(_mm256_maddubs_epi16(bytes, slab->weights[quad][half]));
        UNROLL
        for (int half = 0; half < form.halves; half++)
            lanes[half] =
                position == 0 ? pairs[half] : in_order(_mm256_add_epi16(lanes[half], pairs[half]));
        if (position + 1 < form.bound / 2 && quad + 1 < form.quads)
            continue;
        UNROLL
        for (int half = 0; half < form.halves; half++)
            lanes[half] = in_order(_mm256_madd_epi16(lanes[half], _mm256_set1_epi16(1)));
        UNROLL
        for (int half = 0; half < form.halves; half++)
            sums[half] = in_order(_mm256_add_epi32(lanes[half], sums[half]));
    }
}

ALWAYS_INLINE void add_widened(struct form form, const struct slab *slab, const uint8_t *input,
                               __m256i sums[2]) {
    UNROLL
    for (int quad = 0; quad < form.quads; quad++) {
        __m256i bytes = broadcast_32(input + 4 * quad);
        UNROLL
        for (int odd = 0; odd < 2; odd++) {
            __m256i words = odd ? _mm256_srli_epi16(bytes, 8)
                                : _mm256_and_si256(bytes, _mm256_set1_epi16(UINT8_MAX));
            __m256i pairs[2];
            UNROLL
            for (int half = 0; half < form.halves; half++)
                pairs[half] =
                    in_order(_mm256_madd_epi16(words, slab->weights[2 * quad + odd][half]));
            UNROLL
            for (int half = 0; half < form.halves; half++)
                sums[half] = in_order(_mm256_add_epi32(pairs[half], sums[half]));
        }
    }
}

ALWAYS_INLINE void add_row(struct form form, const struct slab *slab, const uint8_t *input,
                           int32_t *kept) {
    __m256i sums[2];
    UNROLL
    for (int half = 0; half < form.halves; half++)
        sums[half] = form.first ? slab->initial[half] : load_256(kept + 8 * half);
    if (form.bound != 0)
        add_bounded(form, slab, input, sums);
    else
        add_widened(form, slab, input, sums);
    UNROLL
    for (int half = 0; half < form.halves; half++)
        store_256(kept + 8 * half, sums[half]);
}

/* Adds one slab, whose inputs lie `offset` into each row. */
ALWAYS_INLINE void sweep(struct form form, struct gemm_tile *tile, const int8_t *weights,
                         int64_t offset) {
    struct slab slab;
    load_slab(form, weights, tile->initial, &slab);
    UNROLL
    for (int quad = 0; quad < form.quads; quad++, tile->ahead += tile->pace)
        prefetch(NULL, (int64_t)tile->ahead);

    int32_t(*kept)[CHANNEL_BLOCK] = tile->sums;
    const uint8_t *const *inputs = tile->inputs;
    const uint8_t *const *end = inputs + tile->rows;
    if (tile->rows % SWEEP_ROWS != 0)
        add_row(form, &slab, *inputs++ + offset, *kept++);
    for (; inputs != end; inputs += SWEEP_ROWS, kept += SWEEP_ROWS) {
        UNROLL
        for (int row = 0; row < SWEEP_ROWS; row++)
            add_row(form, &slab, inputs[row] + offset, kept[row]);
    }
}

struct quads {
    int64_t begin, end;
};

/* Adds the same quads of every tap, but for the panel's first slab. */
ALWAYS_INLINE void sweep_taps(struct form form, const struct gemm *gemm, struct gemm_tile *shared,
                              struct quads quads) {
    struct gemm_tile tile = *shared;
    if (form.first) {
        sweep(form, &tile, tile.weights, 0);
    } else {
        int64_t tap_bytes = ((gemm->shape.depth + 3) >> 2) * GEMM_QUAD_BYTES;
        int64_t quad = quads.begin == 0 ? form.quads : quads.begin, x = 0, line = 0;
        for (int64_t taps = gemm->shape.taps; taps > 0; taps--, tile.weights += tap_bytes) {
            int64_t tap = line + x * gemm->tap_pixel;
            for (; quad < quads.end; quad += form.quads)
                sweep(form, &tile, tile.weights + quad * GEMM_QUAD_BYTES, tap + 4 * quad);
            quad = quads.begin;
            if (++x == gemm->window_width) {
                x = 0;
                line += gemm->tap_line;
            }
        }
    }
    shared->ahead = tile.ahead;
}

/* For 1 to `form.quads` quads. */
ALWAYS_INLINE void sweep_part(struct form form, const struct gemm *gemm, struct gemm_tile *tile,
                              struct quads quads) {
    UNROLL
    for (int size = SLAB_QUADS; size > 0; size--)
        if (size <= form.quads && size == quads.end - quads.begin)
            sweep_taps((struct form){form.bound, form.halves, size, form.first}, gemm, tile, quads);
}

/* The panel's first slab, the whole slabs, and what ends each tap. They are separate functions
 * because compilers spill when these loops share one. */
typedef void loop(const struct gemm *gemm, struct gemm_tile *tile, struct quads quads);
struct loops {
    loop *first, *whole, *tail;
};

/* Each bound and count of halves, in the order of gemm_bound_index. */
#define LOOPS(X) X(0, 1) X(0, 2) X(2, 1) X(2, 2) X(4, 1) X(4, 2) X(8, 1) X(8, 2)

#define LOOP(name, body, ...)                                                                      \
    static void name(const struct gemm *gemm, struct gemm_tile *tile, struct quads quads) {        \
        body((struct form){__VA_ARGS__}, gemm, tile, quads);                                       \
    }
#define X(bound, halves)                                                                           \
    LOOP(first_##bound##_##halves, sweep_part, bound, halves, slab_quads(bound), true)             \
    LOOP(whole_##bound##_##halves, sweep_taps, bound, halves, slab_quads(bound), false)            \
    LOOP(tail_##bound##_##halves, sweep_part, bound, halves, slab_quads(bound) - 1, false)
LOOPS(X)
#undef X

#define X(bound, halves)                                                                           \
    {first_##bound##_##halves, whole_##bound##_##halves, tail_##bound##_##halves},
static const struct loops all_loops[] = {LOOPS(X)};
#undef X

void qrt_gemm_multiply_avx2(const struct gemm *gemm, struct gemm_tile *tile, int64_t columns) {
    const struct loops *loops = &all_loops[2 * gemm_bound_index(gemm->bound) + (columns > 8)];
    int64_t slab = slab_quads(gemm->bound), quads = (gemm->shape.depth + 3) >> 2;
    int64_t whole = quads & -slab, taps = gemm->shape.taps;
    loops->first(gemm, tile, (struct quads){0, min_i64(quads, slab)});
    if (whole * taps > slab)
        loops->whole(gemm, tile, (struct quads){0, whole});
    if (whole < quads && (whole > 0 || taps > 1))
        loops->tail(gemm, tile, (struct quads){whole, quads});
    tile->weights += taps * quads * GEMM_QUAD_BYTES;
}
