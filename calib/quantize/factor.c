#include "calib/quantize/factor.h"

#include <math.h>
#include <stdlib.h>

/* Each variance grows by these shares of itself and of the mean variance, and by more where there
 * were few patches for the size of the matrix. Otherwise rounding would fit their accidents. */
#define OWN_DAMPING 0.01F
#define MEAN_DAMPING 0.03F
#define SCARCITY_DAMPING 1.0F
/* A variance is a difference of float sums, so it is not trusted below this share of them.
 * On flat inputs far from 0 those errors add up over a row, and the share grows until it covers
 * them.
 */
#define CANCELLATION 1e-5F
#define DISTRUST_STEP 8.0F
enum { MOST_ATTEMPTS = 7 };

const float *qrt_scale_ratios(struct region *region, const struct rounding_problem *problem) {
    const struct weight_layout *layout = &problem->layout;
    const struct quantization *input = problem->input;
    int64_t length = layout->taps * layout->depth;
    float largest = qrt_largest_scale(input);
    float *ratios = NEW(region, float, (layout->groups * length));
    for (int64_t i = 0; i < layout->groups * length; i++) {
        int64_t channel = i / length * layout->channels + i % layout->channels;
        ratios[i] = input->scales[input->count > 1 ? channel : 0] / largest;
    }
    return ratios;
}

/* The lower triangle of a sum of products, and what makes it a covariance. */
struct moments {
    const float *products;
    int64_t stride, rows;
    const float *means; /* [size][mean_count]: zeros, if the bias will not absorb them. */
    int64_t mean_count;
    const float *ratios; /* Divide the inputs; may be NULL. */
    float floor;         /* The variance of the input's own rounding. */
    float scarcity;
    float distrust; /* The share of its raw sum that a variance gains. */
    bool diagonal;
};

static float covariance(const struct moments *moments, int64_t i, int64_t j) {
    double product = (double)moments->products[max_i64(i, j) * moments->stride + min_i64(i, j)] /
                     (double)moments->rows;
    double centred = product;
    for (int64_t m = 0; m < moments->mean_count; m++)
        centred -= (double)moments->means[i * moments->mean_count + m] *
                   moments->means[j * moments->mean_count + m];
    if (i == j)
        centred = fmax(centred, 0) + moments->distrust * product;
    return (float)(moments->ratios ? centred / moments->ratios[i] / moments->ratios[j] : centred);
}

static int compare_variances(const void *left, const void *right, void *variances) {
    int32_t a = *(const int32_t *)left, b = *(const int32_t *)right;
    const float *variance = variances;
    return variance[a] == variance[b] ? a - b : variance[a] > variance[b] ? -1 : 1;
}

/* Eliminates from the last index to the first. In exact arithmetic no pivot falls below the
 * damping. A row whose pivot does is left without compensation, and the result is false. */
static bool decompose(float *matrix, int64_t size, float damping) {
    bool all_sound = true;
    for (int64_t k = size - 1; k >= 0; k--) {
        float *restrict row = matrix + k * size;
        bool sound = row[k] > damping / 2;
        all_sound &= sound;
        row[k] = sound ? row[k] : damping;
        for (int64_t i = k - 1; i >= 0; i--) {
            float *restrict earlier = matrix + i * size;
            float multiple = sound ? row[i] / row[k] : 0;
            for (int64_t j = 0; j <= i; j++)
                earlier[j] -= multiple * row[j];
            row[i] = multiple;
        }
    }
    return all_sound;
}

/* The largest variances go first, while most weights are left to make up for their errors. */
static bool try_factor(const struct factor *factor, const struct moments *moments,
                       float *variances) {
    int64_t size = factor->size;
    float mean = 0;
    for (int32_t i = 0; i < size; i++) {
        factor->order[i] = i;
        variances[i] = covariance(moments, i, i);
        mean += variances[i] / (float)size;
    }
    qsort_r(factor->order, (size_t)size, sizeof *factor->order, compare_variances, variances);
    float damping = fmaxf(MEAN_DAMPING * mean + moments->floor, 0x1p-100F);
    for (int64_t k = 0; k < size; k++) {
        float *row = factor->matrix + k * size;
        for (int64_t j = 0; j < k && !moments->diagonal; j++)
            row[j] = covariance(moments, factor->order[k], factor->order[j]);
        row[k] = variances[factor->order[k]] * (1 + OWN_DAMPING + moments->scarcity) + damping;
    }
    return decompose(factor->matrix, size, damping);
}

/* A matrix that is not positive definite would magnify the errors that it should cancel. */
static void fill_factor(const struct factor *factor, struct moments moments, float *variances) {
    moments.distrust = CANCELLATION;
    for (int n = 1; !try_factor(factor, &moments, variances) && n < MOST_ATTEMPTS; n++)
        moments.distrust *= DISTRUST_STEP;
    for (int64_t k = 0; k < factor->size; k++)
        factor->order[k] += (int32_t)factor->first;
}

static struct factor empty_factor(struct region *region, int64_t first, int64_t size) {
    return (struct factor){first, size, NEW(region, int32_t, size),
                           NEW(region, float, (size * size))};
}

/* The variance at each tap becomes about 1, because the blocks carry its size. */
static void fill_taps(const struct factor *taps, const struct moments *moments, float *variances) {
    fill_factor(taps, *moments, variances);
    float last = taps->matrix[taps->size * taps->size - 1];
    for (int64_t k = 0; k < taps->size; k++)
        taps->matrix[k * taps->size + k] /= last;
}

static const float *patch_means(struct region *region, const struct rounding_problem *problem) {
    const struct patch_statistics *patches = problem->patches;
    int64_t count = patches->groups * patches->outer * patches->inner;
    float *means = NEW(region, float, count);
    if (patches->rows > 0 && !problem->settings->disabled[PASS_CORRECT_BIAS])
        for (int64_t i = 0; i < count; i++)
            means[i] = (float)(patches->sums[i] / (double)patches->rows);
    return means;
}

const struct factors *qrt_factor_patches(struct region *region,
                                         const struct rounding_problem *problem) {
    const struct patch_statistics *patches = problem->patches;
    int64_t outer = patches->outer, inner = patches->inner, block = patches->block;
    int64_t blocks = divide_up(inner, block), rows = max_i64(patches->rows, 1);
    const float *means = patch_means(region, problem), *ratios = qrt_scale_ratios(region, problem);
    float step = qrt_largest_scale(problem->input), *tap_variances = NEW(region, float, outer);
    bool diagonal = problem->settings->disabled[PASS_COMPENSATE_ROUNDING];

    struct factors *groups = NEW(region, struct factors, patches->groups);
    for (int64_t g = 0; g < patches->groups; g++) {
        groups[g] =
            (struct factors){empty_factor(region, 0, outer), NEW(region, struct factor, blocks),
                             blocks, NEW(region, float, inner)};
        for (int64_t b = 0; b < blocks; b++)
            groups[g].blocks[b] =
                empty_factor(region, b * block, min_i64(block, inner - b * block));
        struct moments moments = {.products = patches->outer_products + g * outer * outer,
                                  .stride = outer,
                                  .rows = rows,
                                  .means = means + g * outer * inner,
                                  .mean_count = inner,
                                  .diagonal = diagonal};
        fill_taps(&groups[g].taps, &moments, tap_variances);
    }
#pragma omp parallel for
    for (int64_t task = 0; task < patches->groups * blocks; task++) {
        int64_t g = task / blocks;
        const struct factor *factor = &groups[g].blocks[task % blocks];
        int64_t centre = (g * outer + outer / 2) * inner + factor->first;
        struct moments moments = {
            .products = patches->inner_products + (g * inner + factor->first) * block,
            .stride = block,
            .rows = rows,
            .means = means + centre,
            .mean_count = 1,
            .ratios = ratios + centre,
            .floor = step * step / 12,
            .scarcity = SCARCITY_DAMPING * (float)factor->size / (float)rows,
            .diagonal = diagonal,
        };
        fill_factor(factor, moments, groups[g].variances + factor->first);
    }
    return groups;
}
