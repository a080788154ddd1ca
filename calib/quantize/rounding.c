/* Each row of weights gets the scale that balances its rounding against what the weight bound and
 * the range of s8 would cut off. Then its weights are rounded in turn, as factor.h describes, each
 * within what is left of its lane. */
#include "calib/quantize/rounding.h"

#include "calib/quantize/factor.h"
#include "kernels/gemm/weights.h"

#include <omp.h>
#include <string.h>

enum {
    TILE = 16, /* The rows that are rounded together, one in each element of a vector. */
    WEIGHT_LIMIT = 127,
    SAMPLED_TILES = 3,
    SCALE_STEPS = 24,
};

#define SCALE_STEP 0.96F
#define SMALLEST_SCALE 0x1p-80F
/* Cutting shrinks a row as a whole, which later layers average away less than they do rounding. */
#define CUT_WEIGHT 1.5F

struct rounder {
    struct region *region;
    const struct rounding_problem *problem;
    int64_t length; /* Of a row. */
    const float *ratios;
    const struct factors *groups;
    float *costs; /* [groups][length]: of a unit error in each weight, after compensation. */
};

/* The weights of one sign in one lane. */
struct half_lane {
    float room;  /* What may still be used, in steps. */
    float sum;   /* Of the magnitudes that are still to be rounded, */
    float slack; /* and of the inverses of their costs. */
};

/* One thread's memory. */
struct workspace {
    float (*steps)[TILE];     /* [length]: the weights, in steps of their row's scale. */
    float (*errors)[TILE];    /* [length] */
    float (*carried)[TILE];   /* [inner]: one tap's weights, with the errors of earlier taps. */
    float (*pending)[TILE];   /* [block]: their errors, in the order of rounding. */
    struct half_lane *halves; /* [TILE][lanes][2] */
};

struct job {
    const struct rounder *rounder;
    struct rounded_weights result;
    int32_t *lane_of; /* [length]. Without a bound, each weight has a lane to itself. */
    int64_t lanes;
    float lane_limit;
};

struct tile {
    const struct job *job;
    struct workspace space;
    int64_t first_row, rows, group;
    const float *costs;
    double signal, noise;
};

struct rounder *qrt_rounder_create(struct region *region, const struct rounding_problem *problem) {
    const struct patch_statistics *patches = problem->patches;
    struct rounder *rounder = NEW(region, struct rounder, 1);
    int64_t length = patches->outer * patches->inner;
    *rounder = (struct rounder){region,
                                problem,
                                length,
                                qrt_scale_ratios(region, problem),
                                qrt_factor_patches(region, problem),
                                NEW(region, float, (patches->groups * length))};
    for (int64_t g = 0; g < patches->groups; g++) {
        const struct factor *taps = &rounder->groups[g].taps;
        for (int64_t i = 0; i < length; i++) {
            int64_t t = i / patches->inner, k = i % patches->inner % patches->block;
            const struct factor *block =
                &rounder->groups[g].blocks[i % patches->inner / patches->block];
            rounder->costs[g * length + taps->order[t] * patches->inner + block->order[k]] =
                taps->matrix[t * taps->size + t] * block->matrix[k * block->size + k];
        }
    }
    return rounder;
}

static float larger(float a, float b) {
    return a > b ? a : b;
}

static float smaller(float a, float b) {
    return a < b ? a : b;
}

/* A lane's excess is best shared in proportion to its weights' slack, and then costs
 * excess^2 / slack. */
static float search_scale(const struct tile *tile, const struct half_lane *halves, float largest,
                          double total_cost) {
    const struct job *job = tile->job;
    float fitting = largest / WEIGHT_LIMIT;
    for (int64_t i = 0; i < 2 * job->lanes; i++)
        fitting = larger(fitting, halves[i].sum / job->lane_limit);
    if (!(fitting > SMALLEST_SCALE))
        return largest > 0 ? SMALLEST_SCALE : 1;
    float best = fitting, scale = fitting;
    double least = INFINITY;
    for (int step = 0; step < SCALE_STEPS; step++, scale *= SCALE_STEP) {
        double cut = 0;
        for (int64_t i = 0; i < 2 * job->lanes; i++) {
            double excess = halves[i].sum - scale * job->lane_limit;
            if (excess > 0)
                cut += excess * excess / halves[i].slack;
        }
        double error = total_cost * scale * scale / 12 + CUT_WEIGHT * cut;
        if (error >= least)
            break; /* The error is convex in the scale. */
        least = error;
        best = scale;
    }
    return best;
}

/* Chooses a row's scale, and puts its weights and lanes in steps of it. */
static void load_row(struct tile *tile, int64_t r) {
    const struct job *job = tile->job;
    const struct rounder *rounder = job->rounder;
    int64_t length = rounder->length, inner = rounder->problem->patches->inner;
    const float *weights = rounder->problem->exact.weights + (tile->first_row + r) * length;
    const float *ratios = rounder->ratios + tile->group * length;
    const float *variances = rounder->groups[tile->group].variances;
    struct half_lane *halves = tile->space.halves + r * 2 * job->lanes;
    memset(halves, 0, (size_t)(2 * job->lanes) * sizeof *halves);
    float largest = 0;
    double total_cost = 0;
    for (int64_t k = 0, channel = 0; k < length; k++) {
        float weight = weights[k] * ratios[k];
        struct half_lane *half = &halves[2 * job->lane_of[k] + (weight < 0)];
        half->sum += fabsf(weight);
        half->slack += 1 / tile->costs[k];
        largest = larger(largest, fabsf(weight));
        total_cost += weight != 0 ? tile->costs[k] : 0;
        tile->signal += (double)weight * weight * variances[channel];
        channel = channel + 1 < inner ? channel + 1 : 0;
    }
    float scale = search_scale(tile, halves, largest, total_cost);
    job->result.grid.scales[tile->first_row + r] = scale;
    for (int64_t k = 0; k < length; k++)
        tile->space.steps[k][r] = weights[k] * ratios[k] / scale;
    for (int64_t i = 0; i < 2 * job->lanes; i++) {
        halves[i].room = job->lane_limit;
        halves[i].sum /= scale;
    }
}

/* Rounds weight k of row r towards `aim`. If the lane will overflow, the weight gives up its share
 * of the excess; and it never takes more than the room that is left. */
static float round_in_lane(const struct tile *tile, int64_t r, int64_t k, float aim) {
    const struct job *job = tile->job;
    struct half_lane *lane = tile->space.halves + 2 * (r * job->lanes + job->lane_of[k]);
    float exact = tile->space.steps[k][r], slack = 1 / tile->costs[k];
    lane[exact < 0].sum -= fabsf(exact);
    lane[exact < 0].slack -= slack;

    struct half_lane *half = &lane[aim < 0];
    float magnitude = fabsf(aim), excess = magnitude + half->sum - half->room;
    if (excess > 0)
        magnitude -= excess * slack / (slack + larger(half->slack, 0));
    magnitude = round_to_u8(magnitude, (struct clamp){0, smaller(half->room, WEIGHT_LIMIT)});
    half->room -= magnitude;
    return copysignf(magnitude, aim);
}

/* sum += sum(multiples[j] * rows[j]). Most of the time goes here, and gcc, left to itself,
 * vectorises along j. */
static void add_multiples(float sum[TILE], const float *multiples, const void *rows,
                          int64_t count) {
    typedef float quad __attribute__((vector_size(16), may_alias));
    const quad *row = rows;
    quad partial[TILE / 4];
    memcpy(partial, sum, sizeof partial);
    for (int64_t j = 0; j < count; j++, row += TILE / 4) {
        UNROLL
        for (int i = 0; i < TILE / 4; i++)
            partial[i] += multiples[j] * row[i];
    }
    memcpy(sum, partial, sizeof partial);
}

static void round_block(struct tile *tile, const struct factor *block, int64_t tap_start) {
    const struct rounded_weights *result = &tile->job->result;
    const struct workspace *space = &tile->space;
    int64_t length = tile->job->rounder->length;
    float noise[TILE] = {0};
    for (int64_t i = 0; i < block->size; i++) {
        int64_t channel = block->order[i], k = tap_start + channel;
        float aim[TILE];
        memcpy(aim, space->carried[channel], sizeof aim);
        add_multiples(aim, block->matrix + i * block->size, space->pending, i);
        for (int64_t r = 0; r < tile->rows; r++) {
            float integer = round_in_lane(tile, r, k, aim[r]);
            result->integers[(tile->first_row + r) * length + k] = (int8_t)integer;
            space->pending[i][r] = space->carried[channel][r] - integer;
            space->errors[k][r] = space->steps[k][r] - integer;
            noise[r] += tile->costs[k] * (aim[r] - integer) * (aim[r] - integer);
        }
    }
    for (int64_t r = 0; r < tile->rows; r++) {
        double scale = result->grid.scales[tile->first_row + r];
        tile->noise += noise[r] * scale * scale;
    }
}

/* The bias takes over the mean of the error that is left. */
static void correct_bias(const struct tile *tile) {
    const struct rounder *rounder = tile->job->rounder;
    const struct patch_statistics *patches = rounder->problem->patches;
    const struct rounded_weights *result = &tile->job->result;
    double shifts[TILE] = {0};
    for (int64_t k = 0, i = tile->group * rounder->length; k < rounder->length; k++, i++) {
        double mean = patches->sums[i] / (double)max_i64(patches->rows, 1) / rounder->ratios[i];
        for (int r = 0; r < TILE; r++)
            shifts[r] += mean * tile->space.errors[k][r];
    }
    for (int64_t r = 0, row = tile->first_row; r < tile->rows; r++, row++)
        result->bias[row] += (float)(shifts[r] * result->grid.scales[row]);
}

static void round_tile(struct tile *tile) {
    const struct rounder *rounder = tile->job->rounder;
    const struct factors *factors = &rounder->groups[tile->group];
    const struct factor *taps = &factors->taps;
    int64_t inner = rounder->problem->patches->inner;
    for (int64_t r = 0; r < tile->rows; r++)
        load_row(tile, r);
    for (int64_t t = 0; t < taps->size; t++) {
        int64_t tap_start = taps->order[t] * inner;
        float *carried = (float *)tile->space.carried;
        memcpy(carried, tile->space.steps + tap_start, (size_t)inner * TILE * sizeof *carried);
        for (int64_t earlier = 0; earlier < t; earlier++) {
            const float *errors = (float *)(tile->space.errors + taps->order[earlier] * inner);
            float multiple = taps->matrix[t * taps->size + earlier];
            for (int64_t i = 0; i < inner * TILE; i++)
                carried[i] += multiple * errors[i];
        }
        for (int64_t b = 0; b < factors->block_count; b++)
            round_block(tile, &factors->blocks[b], tap_start);
    }
    if (!rounder->problem->settings->disabled[PASS_CORRECT_BIAS])
        correct_bias(tile);
}

static struct job create_job(const struct rounder *rounder, int bound, struct region *region,
                             struct region *scratch) {
    const struct weight_layout *layout = &rounder->problem->layout;
    int64_t outputs = layout->outputs;
    struct job job = {
        .rounder = rounder,
        .result = {.bound = bound,
                   .integers = NEW(region, int8_t, outputs * rounder->length),
                   .grid = {.count = outputs,
                            .scales = NEW(region, float, outputs),
                            .zero_points = NEW(region, int32_t, outputs)},
                   .bias = qrt_duplicate(region, rounder->problem->exact.bias,
                                         (size_t)outputs * sizeof(float))},
        .lane_of = NEW(scratch, int32_t, rounder->length),
        .lane_limit = bound ? GEMM_LANE_LIMIT : WEIGHT_LIMIT,
    };
    int64_t tap_lanes = bound ? 2 * divide_up(layout->depth, 2 * (int64_t)bound) : layout->depth;
    job.lanes = layout->taps * tap_lanes;
    for (int64_t k = 0; k < rounder->length; k++) {
        int64_t within = k % layout->depth;
        job.lane_of[k] =
            (int32_t)(k / layout->depth * tap_lanes + (bound ? gemm_lane(within, bound) : within));
    }
    return job;
}

static struct workspace create_workspace(const struct job *job, struct region *scratch) {
    const struct patch_statistics *patches = job->rounder->problem->patches;
    size_t length = (size_t)job->rounder->length, vector = TILE * sizeof(float);
    return (struct workspace){qrt_allocate(scratch, length, vector),
                              qrt_allocate(scratch, length, vector),
                              qrt_allocate(scratch, (size_t)patches->inner, vector),
                              qrt_allocate(scratch, (size_t)patches->block, vector),
                              NEW(scratch, struct half_lane, job->lanes * 2 * TILE)};
}

/* Rounds at most `limit` tiles, evenly spread. */
static struct rounded_weights round_tiles(const struct rounder *rounder, int bound, int64_t limit,
                                          struct region *region) {
    struct region *scratch = qrt_region_child(rounder->region);
    struct job job = create_job(rounder, bound, region, scratch);
    struct workspace *spaces = NEW(scratch, struct workspace, omp_get_max_threads());
    for (int i = 0; i < omp_get_max_threads(); i++)
        spaces[i] = create_workspace(&job, scratch);
    const struct weight_layout *layout = &rounder->problem->layout;
    int64_t group_rows = layout->outputs / layout->groups,
            group_tiles = divide_up(group_rows, TILE);
    int64_t all = layout->groups * group_tiles, count = min_i64(all, limit);
    struct tile *tiles = NEW(scratch, struct tile, count);
#pragma omp parallel for schedule(dynamic)
    for (int64_t i = 0; i < count; i++) {
        int64_t index = i * all / count, group = index / group_tiles;
        int64_t first = index % group_tiles * TILE;
        struct tile tile = {.job = &job,
                            .space = spaces[omp_get_thread_num()],
                            .first_row = group * group_rows + first,
                            .rows = min_i64(TILE, group_rows - first),
                            .group = group,
                            .costs = rounder->costs + group * rounder->length};
        round_tile(&tile);
        tiles[i] = tile;
    }
    for (int64_t i = 0; i < count; i++) {
        job.result.signal += tiles[i].signal;
        job.result.noise += tiles[i].noise;
    }
    qrt_region_clear(scratch);
    return job.result;
}

struct rounded_weights qrt_round_weights(const struct rounder *rounder, int bound,
                                         struct region *region) {
    return round_tiles(rounder, bound, INT64_MAX, region);
}

double qrt_sample_noise(const struct rounder *rounder, int bound) {
    return round_tiles(rounder, bound, SAMPLED_TILES, rounder->region).noise;
}

float *qrt_restore_weights(const struct rounding_problem *problem,
                           const struct rounded_weights *rounded, struct region *region) {
    const struct weight_layout *layout = &problem->layout;
    int64_t length = layout->taps * layout->depth, group_rows = layout->outputs / layout->groups;
    const float *ratios = qrt_scale_ratios(region, problem);
    float *weights = NEW(region, float, (layout->outputs * length));
    for (int64_t row = 0; row < layout->outputs; row++) {
        const float *group_ratios = ratios + row / group_rows * length;
        float scale = rounded->grid.scales[row];
        for (int64_t k = 0; k < length; k++)
            weights[row * length + k] =
                (float)rounded->integers[row * length + k] * scale / group_ratios[k];
    }
    return weights;
}
