/* Attention on AMX, in groups of 16 rows. While the vectors weigh one group, the tiles score the
 * next and blend the one before, a product at a time and with the vectors' work between each load,
 * product and store, as each of those takes some 50 cycles to end.
 *
 *     tmm0 += tmm1 x tmm2        scores += queries x keys
 *     tmm3 += tmm4 x tmm5        blends += weights x values
 *
 * Every tile is 16 rows of 64 bytes. Queries and weights are padded to that with zeros, so it does
 * not matter what a tile of keys or values holds past the end of its panel. */
#include "kernels/vector/avx512.h"

#include "kernels/attention/attention.h"
#include "kernels/attention/weights.h"
#include "kernels/lanes/across.h"

enum {
    ROWS = 16,
    TILE_BYTES = ROWS * VECTOR_BYTES,
    RUN_PANELS = VECTOR_BYTES / CHANNEL_BLOCK, /* Of the keys whose weights fill a tile. */
};

/* gcc 12's intrinsics do not declare the memory that they touch. */
#define LOAD_TILE(tile, from, stride)                                                              \
    __asm__ volatile("tileloadd (%0,%1), %%tmm" #tile                                              \
                     :                                                                             \
                     : "r"(from), "r"((int64_t)(stride))                                           \
                     : "memory")
#define STORE_TILE(tile, to)                                                                       \
    __asm__ volatile("tilestored %%tmm" #tile ", (%0,%1)"                                          \
                     :                                                                             \
                     : "r"(to), "r"((int64_t)VECTOR_BYTES)                                         \
                     : "memory")

typedef union {
    words sums[ROWS];
    floats scores[ROWS];
    byte_vector bytes[ROWS];
} tile;

/* The scratch. */
struct bench {
    int64_t depth_steps, key_panels, key_steps, value_panels;
    tile *queries;    /* [groups][depth_steps] */
    tile *scores[2];  /* [key_panels], for even and odd groups. */
    tile *weights[2]; /* [key_steps], likewise. */
    tile *blends;     /* [value_panels] */
};

static struct bench measure(const struct attention_rows *job) {
    return (struct bench){.depth_steps = divide_up(job->depth, VECTOR_BYTES),
                          .key_panels = divide_up(job->keys, CHANNEL_BLOCK),
                          .key_steps = divide_up(job->keys, VECTOR_BYTES),
                          .value_panels = divide_up(job->columns, CHANNEL_BLOCK)};
}

static int64_t scratch_bytes(const struct attention_rows *job) {
    struct bench b = measure(job);
    return TILE_BYTES * (divide_up(job->rows, ROWS) * b.depth_steps + 2 * b.key_panels +
                         2 * b.key_steps + b.value_panels);
}

static struct bench lay_out(const struct attention_rows *job, tile *scratch) {
    struct bench b = measure(job);
    b.scores[0] = scratch;
    b.scores[1] = b.scores[0] + b.key_panels;
    b.weights[0] = b.scores[1] + b.key_panels;
    b.weights[1] = b.weights[0] + b.key_steps;
    b.blends = b.weights[1] + b.key_steps;
    b.queries = b.blends + b.value_panels;
    return b;
}

static void configure_tiles(void) {
    static const _Alignas(CACHE_LINE) struct {
        uint8_t palette, start_row, reserved[14];
        uint16_t row_bytes[16];
        uint8_t rows[16];
    } configuration = {
        .palette = 1, .row_bytes = {64, 64, 64, 64, 64, 64}, .rows = {16, 16, 16, 16, 16, 16}};
    __asm__ volatile("ldtilecfg %0" : : "m"(configuration));
}

static void copy_queries(const struct attention_rows *job, const struct bench *b) {
    for (int64_t step = 0; step < b->depth_steps; step++) {
        const int64_t first = step * VECTOR_BYTES, rows = job->rows, stride = job->query_stride;
        const __mmask64 mask = UINT64_MAX >> max_i64(first + VECTOR_BYTES - job->depth, 0);
        const uint8_t *from = job->queries + first;
        for (int64_t y = 0; y < rows; y += ROWS) {
            tile *to = b->queries + y / ROWS * b->depth_steps + step;
            for (int64_t i = 0; i < ROWS; i++)
                to->bytes[i] = (byte_vector)_mm512_maskz_loadu_epi8(
                    mask, from + min_i64(y + i, rows - 1) * stride);
        }
    }
}

/* Products */

/* A row of output tiles in the making: the sums over `steps` of an input tile times a packed one.
 */
struct product {
    const tile *inputs;
    const int8_t *packed;
    tile *outputs;
    int64_t steps, panel_bytes;
    int64_t left; /* Tile products. */
    int64_t step, panel;
};

ALWAYS_INLINE struct product scoring(const struct attention_rows *job, const struct bench *b,
                                     int64_t group) {
    return (struct product){.inputs = b->queries + group * b->depth_steps,
                            .packed = job->packed_keys,
                            .outputs = b->scores[group & 1],
                            .steps = b->depth_steps,
                            .panel_bytes = divide_up(job->depth, 4) * GEMM_QUAD_BYTES,
                            .left = group * ROWS < job->rows ? b->key_panels * b->depth_steps : 0};
}

ALWAYS_INLINE struct product blending(const struct attention_rows *job, const struct bench *b,
                                      int64_t group) {
    return (struct product){.inputs = b->weights[group & 1],
                            .packed = job->packed_values,
                            .outputs = b->blends,
                            .steps = b->key_steps,
                            .panel_bytes = divide_up(job->keys, 4) * GEMM_QUAD_BYTES,
                            .left = group >= 0 ? b->value_panels * b->key_steps : 0};
}

/* The three stages of a product, on registers that have to be named in the source. */
#define STAGES(name, sums, first, second)                                                          \
    ALWAYS_INLINE void load_##name(const struct product *p) {                                      \
        if (p->left == 0)                                                                          \
            return;                                                                                \
        if (p->steps > 1 || p->panel == 0)                                                         \
            LOAD_TILE(first, p->inputs + p->step, VECTOR_BYTES);                                   \
        LOAD_TILE(second, p->packed + p->panel * p->panel_bytes + p->step * TILE_BYTES,            \
                  VECTOR_BYTES);                                                                   \
        if (p->step == 0)                                                                          \
            _tile_zero(sums);                                                                      \
    }                                                                                              \
    ALWAYS_INLINE void multiply_##name(const struct product *p) {                                  \
        if (p->left > 0)                                                                           \
            _tile_dpbusd(sums, first, second);                                                     \
    }                                                                                              \
    ALWAYS_INLINE void store_##name(struct product *p) {                                           \
        if (p->left == 0)                                                                          \
            return;                                                                                \
        p->left--;                                                                                 \
        if (++p->step < p->steps)                                                                  \
            return;                                                                                \
        STORE_TILE(sums, p->outputs + p->panel++);                                                 \
        p->step = 0;                                                                               \
    }
STAGES(scores, 0, 1, 2)
STAGES(blends, 3, 4, 5)

ALWAYS_INLINE void complete(struct product *scores, struct product *blends) {
    while (scores->left > 0 || blends->left > 0) {
        load_scores(scores);
        load_blends(blends);
        multiply_scores(scores);
        multiply_blends(blends);
        store_scores(scores);
        store_blends(blends);
    }
}

/* Vectors */

/* Lane i of the result is the largest or the sum of rows[i]. Each round halves the vectors. */
ALWAYS_INLINE floats fold_each(floats rows[ROWS], bool sum) {
    const words even = {0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30};
    UNROLL
    for (int round = 1; round <= LANE_HALVINGS; round++) {
        EACH (ROWS >> round) {
            floats a = _mm512_permutex2var_ps(rows[2 * v], (__m512i)even, rows[2 * v + 1]);
            floats b = _mm512_permutex2var_ps(rows[2 * v], (__m512i)(even + 1), rows[2 * v + 1]);
            rows[v] = sum ? (floats)((words)a + (words)b) : larger(a, b);
        }
    }
    return rows[0];
}

/* Turns sums into scores in place, and returns the largest of each row. */
ALWAYS_INLINE floats scale_scores(const struct channel_block *constants, tile *scores,
                                  int64_t panels) {
    floats largest[ROWS];
    EACH (ROWS)
        largest[v] = splat(-INFINITY);
    for (int64_t panel = 0; panel < panels; panel++) {
        const words initial = (words)vector_load(constants[panel].initial);
        const floats scale = vector_load_floats(constants[panel].scale);
        const floats offset = vector_load_floats(constants[panel].offset);
        EACH (ROWS) {
            floats t = fused(vector_to_floats((int_vector)(scores[panel].sums[v] + initial)), scale,
                             offset);
            scores[panel].scores[v] = t;
            largest[v] = larger(t, largest[v]);
        }
    }
    return fold_each(largest, false);
}

/* Two rows of a run of panels. */
ALWAYS_INLINE void weigh_run(const tile *scores, const float *largest, int64_t y, tile *weights) {
    floats x[2 * RUN_PANELS];
    int_vector rounded[2 * RUN_PANELS];
    EACH (2 * RUN_PANELS)
        x[v] = scores[v % RUN_PANELS].scores[y + v / RUN_PANELS] - largest[y + v / RUN_PANELS];
    round_weights(x, 2 * RUN_PANELS, rounded);
    EACH (2)
        weights->bytes[y + v] = vector_narrow_ints(rounded + v * RUN_PANELS);
}

/* Half the rows of a panel. */
ALWAYS_INLINE void weigh_panel(const tile *scores, const float *largest, int64_t y,
                               uint8_t *weights) {
    floats x[ROWS / 2];
    int_vector rounded[ROWS / 2];
    EACH (ROWS / 2)
        x[v] = scores->scores[y + v] - largest[y + v];
    round_weights(x, ROWS / 2, rounded);
    EACH (ROWS / 2)
        store_128(weights + (y + v) * VECTOR_BYTES, _mm512_cvtepi32_epi8((__m512i)rounded[v]));
}

/* Eight vectors: the share of a group that goes with half 0 or 1 of a panel. */
ALWAYS_INLINE void weigh_share(const struct bench *b, int64_t group, const float *largest,
                               int64_t panel, int half) {
    const int64_t place = panel & (RUN_PANELS - 1), first = panel - place;
    const tile *scores = b->scores[group & 1];
    tile *weights = b->weights[group & 1] + first / RUN_PANELS;
    if (first + RUN_PANELS <= b->key_panels)
        weigh_run(scores + first, largest, 4 * place + 2 * half, weights);
    else
        weigh_panel(scores + panel, largest, half * ROWS / 2,
                    (uint8_t *)weights + place * CHANNEL_BLOCK);
}

ALWAYS_INLINE words sum_weights(const tile *weights, int64_t steps) {
    floats sums[ROWS] = {0};
    for (int64_t step = 0; step < steps; step++)
        EACH (ROWS)
            sums[v] = (floats)_mm512_dpbusd_epi32((__m512i)sums[v], (__m512i)weights[step].bytes[v],
                                                  _mm512_set1_epi8(1));
    return (words)fold_each(sums, true);
}

ALWAYS_INLINE void finish(const struct attention_rows *job, const struct bench *b, int64_t group) {
    const words sums = sum_weights(b->weights[group & 1], b->key_steps);
    const floats inverses = 1.0F / larger(vector_to_floats((int_vector)sums), splat(1));
    const words terms = sums * (uint32_t)job->value_term;
    const int64_t rows = min_i64(job->rows - group * ROWS, ROWS);
    for (int64_t panel = 0; panel < b->value_panels; panel++) {
        const words initial = (words)vector_load(job->value_constants[panel].initial);
        const floats scale = vector_load_floats(job->value_constants[panel].scale);
        const floats offset = vector_load_floats(job->value_constants[panel].offset);
        const int64_t x = panel * CHANNEL_BLOCK, count = min_i64(job->columns - x, CHANNEL_BLOCK);
        uint8_t *output = (uint8_t *)job->output + group * ROWS * job->output_stride;
        for (int64_t y = 0; y < rows; y++, output += job->output_stride) {
            int_vector sum = (int_vector)(b->blends[panel].sums[y] + initial - terms[y]);
            floats t = fused(vector_to_floats(sum) * inverses[y], scale, offset);
            if (job->float_output)
                store_floats((float *)output + x, t, count);
            else
                store_bytes(output + x, t, count, (struct clamp){0, UINT8_MAX});
        }
    }
}

static void attend(const struct attention_rows *given, void *scratch) {
    const struct attention_rows job = *given;
    const struct bench b = lay_out(&job, scratch);
    const int64_t groups = divide_up(job.rows, ROWS);
    copy_queries(&job, &b);
    configure_tiles();
    for (int i = 0; i < 2 && b.key_panels % RUN_PANELS != 0; i++)
        EACH (ROWS)
            b.weights[i][b.key_steps - 1].bytes[v] = (byte_vector){0};
    for (int64_t group = -1; group <= groups; group++) {
        struct product scores = scoring(&job, &b, group + 1),
                       blends = blending(&job, &b, group - 1);
        if (group >= 0 && group < groups) {
            float largest[ROWS];
            store_floats(largest,
                         scale_scores(job.key_constants, b.scores[group & 1], b.key_panels), ROWS);
            load_scores(&scores);
            for (int64_t panel = 0; panel < b.key_panels; panel++) {
                multiply_scores(&scores);
                load_blends(&blends);
                weigh_share(&b, group, largest, panel, 0);
                multiply_blends(&blends);
                store_scores(&scores);
                load_scores(&scores);
                weigh_share(&b, group, largest, panel, 1);
                store_blends(&blends);
            }
        }
        complete(&scores, &blends);
        if (group > 0)
            finish(&job, &b, group - 1);
    }
    _tile_release();
}

const struct head_kernels qrt_head_amx = {"attention_amx", scratch_bytes, attend};
