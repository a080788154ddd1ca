#include "calib/observe/patches.h"

#include "calib/observe/histogram.h"

#ifdef QRT_HAVE_XSMM
#include <libxsmm.h>
#endif

enum {
    MAX_BLOCK = 576, /* A 3x3 window on 64 channels. */
    STRIP = 64,      /* The rows of a triangle that one GEMM adds to. */
    /* A sample gives as many patches as this many products pay for, within limits. */
    PRODUCT_BUDGET = 1 << 22,
    GATHER_COST = 32,
    MIN_ROWS = 48,
    MAX_ROWS = 256,
};

struct patch_statistics *qrt_patches_create(struct region *region, struct weight_layout layout) {
    int64_t length = layout.taps * layout.depth;
    int64_t inner = length <= MAX_BLOCK ? length : layout.channels;
    int64_t outer = length / inner;
    int64_t block = divide_up(inner, divide_up(inner, MAX_BLOCK));
    struct patch_statistics *patches = NEW(region, struct patch_statistics, 1);
    *patches = (struct patch_statistics){
        .groups = layout.groups,
        .outer = outer,
        .inner = inner,
        .block = block,
        .sums = NEW(region, double, (layout.groups * length)),
        .inner_products = NEW(region, float, (layout.groups * inner * block)),
        .outer_products = NEW(region, float, (layout.groups * outer * outer)),
    };
    return patches;
}

struct matrix {
    const float *data;
    int rows, columns, stride;
};

/* Adds rows first.. of transpose(x) * x, up to the diagonal, to `products`. */
static void add_strip(struct matrix x, int first, float *products, int stride) {
    int height = (int)min_i64(STRIP, x.columns - first), width = first + height;
    float *strip = products + (int64_t)first * stride;
#ifdef QRT_HAVE_XSMM
    const int flags = LIBXSMM_GEMM_FLAG_TRANS_B, prefetch = LIBXSMM_GEMM_PREFETCH_NONE;
    libxsmm_smmfunction kernel = libxsmm_smmdispatch(width, height, x.rows, &x.stride, &x.stride,
                                                     &stride, NULL, NULL, &flags, &prefetch);
    if (kernel) {
        kernel(x.data, x.data + first, strip);
        return;
    }
#endif
    dnnl_sgemm('T', 'N', height, width, x.rows, 1, x.data + first, x.stride, x.data, x.stride, 1,
               strip, stride);
}

/* Copies the patch of one output pixel to `patch`, whose groups are `group_stride` apart. */
static void gather(const struct patch_source *source, int64_t pixel, float *patch,
                   int64_t group_stride) {
    const struct layer_geometry *geometry = &source->geometry;
    const struct onednn_window *window = &geometry->window;
    int64_t channels = geometry->channels / geometry->groups;
    int64_t line = pixel / geometry->output[1], image = line / geometry->output[0];
    int64_t top = line % geometry->output[0] * window->stride[0] - window->before[0];
    int64_t left = pixel % geometry->output[1] * window->stride[1] - window->before[1];
    for (int64_t tap = 0; tap < window->size[0] * window->size[1]; tap++) {
        int64_t y = top + tap / window->size[1] * (window->dilation[0] + 1);
        int64_t x = left + tap % window->size[1] * (window->dilation[1] + 1);
        if (y < 0 || y >= geometry->input[0] || x < 0 || x >= geometry->input[1])
            continue;
        const float *from =
            source->image +
            ((image * geometry->input[0] + y) * geometry->input[1] + x) * geometry->channels;
        for (int64_t group = 0; group < geometry->groups; group++)
            for (int64_t c = 0; c < channels; c++)
                patch[group * group_stride + tap * channels + c] =
                    ordinary_part(from[group * channels + c]);
    }
}

/* `rows` are one group's patches. They are summed apart first, because a float that took every
 * product of every sample would stop growing. */
static void add_outer_products(const struct patch_statistics *patches, struct matrix rows,
                               float *products, struct region *scratch) {
    int outer = (int)patches->outer, inner = (int)patches->inner;
    float *transposed = NEW(scratch, float, rows.columns);
    struct matrix taps = {transposed, inner, outer, outer};
    float *sums = NEW(scratch, float, (outer * outer));
    for (int64_t row = 0; row < rows.rows; row++) {
        for (int64_t tap = 0; tap < outer; tap++)
            for (int64_t c = 0; c < inner; c++)
                transposed[c * outer + tap] = rows.data[row * rows.stride + tap * inner + c];
        for (int first = 0; first < outer; first += STRIP)
            add_strip(taps, first, sums, outer);
    }
    for (int i = 0; i < outer * outer; i++)
        products[i] += sums[i];
}

static void add_inner_products(const struct patch_statistics *patches, const float *gathered,
                               int rows) {
    int64_t inner = patches->inner, block = patches->block, length = patches->outer * inner;
    int64_t blocks = divide_up(inner, block), strips = divide_up(block, STRIP);
#pragma omp parallel for schedule(dynamic, 1 + patches->groups / 8)
    for (int64_t task = 0; task < patches->groups * blocks * strips; task++) {
        int64_t group = task / (blocks * strips), start = task / strips % blocks * block;
        struct matrix x = {gathered + group * rows * length + patches->outer / 2 * inner + start,
                           rows, (int)min_i64(block, inner - start), (int)length};
        int first = (int)(task % strips * STRIP);
        if (first < x.columns)
            add_strip(x, first, patches->inner_products + (group * inner + start) * block,
                      (int)block);
    }
}

void qrt_patches_add(struct patch_statistics *patches, const struct patch_source *source,
                     struct region *scratch) {
    const struct layer_geometry *geometry = &source->geometry;
    int64_t pixels = geometry->batch * geometry->output[0] * geometry->output[1];
    int64_t length = patches->outer * patches->inner;
    int64_t cost = patches->groups * (patches->inner * patches->block + GATHER_COST * length);
    int64_t rows = min_i64(pixels, min_i64(MAX_ROWS, max_i64(MIN_ROWS, PRODUCT_BUDGET / cost)));
    if (rows == 0)
        return;

    /* [groups][rows][length], with one patch from each of `rows` equal runs of pixels. */
    float *gathered = NEW(scratch, float, (patches->groups * rows * length));
    int64_t chosen[MAX_ROWS];
    uint64_t state = source->seed;
    for (int64_t row = 0; row < rows; row++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        int64_t first = row * pixels / rows, run = (row + 1) * pixels / rows - first;
        chosen[row] = first + (int64_t)(state >> 33) % run;
    }
#pragma omp parallel for
    for (int64_t row = 0; row < rows; row++)
        gather(source, chosen[row], gathered + row * length, rows * length);

    patches->rows += rows;
    add_inner_products(patches, gathered, (int)rows);
#pragma omp parallel for if (patches->groups > 1)
    for (int64_t group = 0; group < patches->groups; group++)
        for (int64_t row = group * rows; row < (group + 1) * rows; row++)
            for (int64_t i = 0; i < length; i++)
                patches->sums[group * length + i] += gathered[row * length + i];
    for (int64_t group = 0; patches->outer > 1 && group < patches->groups; group++) {
        struct matrix x = {gathered + group * rows * length, (int)rows, (int)length, (int)length};
        add_outer_products(
            patches, x, patches->outer_products + group * patches->outer * patches->outer, scratch);
    }
}
