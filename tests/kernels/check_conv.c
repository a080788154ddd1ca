/* STEP_CONV's direct form, and the parts of the gemm contract that no step reaches. */
#include "kernels/gemm/gemm.h"
#include "runtime/steps/conv.h"
#include "tests/kernels/conv_case.h"

#include <string.h>

static void draw_window(struct random *random, struct conv_recipe *recipe) {
    struct window *window = &recipe->params.window;
    for (int axis = 0; axis < 2; axis++) {
        window->size[axis] = (uint32_t)random_between(random, 1, random_one_in(random, 8) ? 7 : 3);
        window->stride[axis] =
            random_one_in(random, 3) ? (uint32_t)random_between(random, 2, 3) : 1;
        window->dilation[axis] = random_one_in(random, 6) ? 2 : 1;
    }
    recipe->depth = min_i64(recipe->depth, 576 / (window->size[0] * window->size[1]));
}

bool check_conv(struct trial *trial) {
    struct random *random = &trial->random;
    struct conv_recipe recipe = conv_draw_recipe(trial);
    recipe.weight_zeros = random_one_in(random, 6);
    if (random_one_in(random, 2))
        draw_window(random, &recipe);
    if (random_one_in(random, 6)) {
        recipe.params.groups = (uint32_t)random_between(random, 2, 4);
        recipe.columns = divide_up(recipe.columns, 2);
    } else if (random_one_in(random, 8)) { /* A first layer, with the window's width merged. */
        uint32_t size = random_one_in(random, 2) ? 3 : 7;
        recipe.params.window = (struct window){{size, 1}, {2, 1}, {1, 1}};
        recipe.depth = 3 * size;
        recipe.pixel_stride = 6;
    } else if (random_one_in(random, 12)) { /* Deep, with a stride that crowds a cache's sets. */
        recipe.params.window = (struct window){{1, 1}, {1, 1}, {1, 1}};
        recipe.batch = 1;
        recipe.width = min_i64(recipe.width, 7);
        recipe.depth = 512 << random_between(random, 0, 2);
    }

    struct conv_case conv;
    conv_build(trial, &recipe, &conv);
    if (recipe.worst_weights && random_one_in(random, 2))
        conv_fill_input(&conv, UINT8_MAX);
    return conv_verify(trial, &conv, false);
}

/* One column of one row, whose f32 output is the sum itself. */
static void build_dot_product(struct trial *trial, int64_t depth, uint32_t bound, int8_t weight,
                              struct conv_case *conv) {
    struct conv_recipe recipe = {
        .batch = 1,
        .height = 1,
        .width = 1,
        .columns = 1,
        .depth = depth,
        .params = {.window = {{1, 1}, {1, 1}, {1, 1}}, .groups = 1, .weight_bound = bound},
        .floats = true,
    };
    conv_build(trial, &recipe, conv);
    conv->params.clamp = (struct clamp){-INFINITY, INFINITY};
    conv->constants[0] = (struct channel_block){.scale = {1}};
    conv_fill_input(conv, UINT8_MAX);
    memset(conv->weights, weight, (size_t)depth);
    conv_pack(conv);
}

static bool dot_product_is(struct trial *trial, int64_t depth, uint32_t bound, int8_t weight,
                           float expected) {
    struct conv_case conv;
    build_dot_product(trial, depth, bound, weight, &conv);
    if (!trial_run(trial, STEP_CONV, &conv.step, false))
        return false;
    float found = *(const float *)conv.step.outputs[0]->data;
    return found == expected ||
           qrt_fail(&trial->error, "the sum should be %.0f, but is %.0f", expected, found);
}

/* vpmaddubsw would give 32767 for the first. The others fill a lane to its limit. */
static bool sums_do_not_saturate(struct trial *trial) {
    return dot_product_is(trial, 2, 0, 127, 64770) && dot_product_is(trial, 2, 0, -128, -65280) &&
           dot_product_is(trial, 32, 2, 64, 522240) && dot_product_is(trial, 32, 2, -64, -522240) &&
           dot_product_is(trial, 32, 4, 32, 261120) && dot_product_is(trial, 32, 4, -32, -261120) &&
           dot_product_is(trial, 32, 8, 16, 130560) && dot_product_is(trial, 32, 8, -16, -130560);
}

static bool only_sums_that_fit_are_taken(struct trial *trial) {
    struct conv_case conv;
    build_dot_product(trial, 66000, 0, -128, &conv);
    return trial_refuses(trial, STEP_CONV, &conv.step, "overflow") &&
           dot_product_is(trial, 66000, 0, 127, 2137410000.0F);
}

static bool unchecked_weights_are_refused(struct trial *trial) {
    struct conv_case conv;
    build_dot_product(trial, 3, 0, 1, &conv);
    ((int8_t *)conv.step.inputs[CONV_WEIGHTS]->data)[3] = 1;
    if (!trial_refuses(trial, STEP_CONV, &conv.step, "should be zero"))
        return false;

    build_dot_product(trial, 4, 2, 1, &conv);
    struct tensor computed = *conv.step.inputs[CONV_WEIGHTS];
    computed.constant = false;
    conv.step.inputs[CONV_WEIGHTS] = &computed;
    if (!trial_refuses(trial, STEP_CONV, &conv.step, "computed at run time"))
        return false;
    conv.params.weight_bound = 0;
    return conv_verify(trial, &conv, false);
}

/* Large enough to be cut into tasks, with fewer channels than a quad or a panel. */
static bool three_channels_on_two_threads(struct trial *trial) {
    struct conv_recipe recipe = {
        .batch = 1,
        .height = 64,
        .width = 64,
        .columns = 3,
        .depth = 3,
        .params = {.window = {{3, 3}, {1, 1}, {1, 1}}, .groups = 1},
    };
    struct conv_case conv;
    conv_build(trial, &recipe, &conv);
    trial->machine.threads = 2;
    return conv_verify(trial, &conv, false);
}

bool check_conv_limits(struct trial *trial) {
    return sums_do_not_saturate(trial) && only_sums_that_fit_are_taken(trial) &&
           unchecked_weights_are_refused(trial) && three_channels_on_two_threads(trial);
}

/* Puts one lane, anywhere, just over its limit. */
bool check_conv_false_bound(struct trial *trial) {
    struct random *random = &trial->random;
    struct conv_recipe recipe = conv_draw_recipe(trial);
    draw_window(random, &recipe);
    int bound = 2 << trial->index % 3;
    recipe.params.weight_bound = (uint32_t)bound;
    recipe.params.groups = (uint32_t)random_between(random, 1, 2);
    recipe.depth = 2 * divide_up(recipe.depth, 2);
    struct conv_case conv;
    conv_build(trial, &recipe, &conv);

    int64_t taps = recipe.params.groups * recipe.columns * conv.shape.taps;
    int8_t *weights = conv.weights + random_between(random, 0, taps - 1) * recipe.depth;
    int64_t first = 2 * random_between(random, 0, recipe.depth / 2 - 1), last = first;
    for (int64_t k = 0; k < recipe.depth; k++) {
        if (gemm_lane(k, bound) == gemm_lane(first, bound)) {
            weights[k] = 0;
            last = k;
        }
    }
    int sign = random_one_in(random, 2) ? 1 : -1;
    weights[first] = (int8_t)(sign * 100);
    weights[last] = (int8_t)(sign * (GEMM_LANE_LIMIT + 1 - 100));
    conv_pack(&conv);
    return trial_refuses(trial, STEP_CONV, &conv.step, "claim the bound");
}

/* A zero point and a scale for each row, as dynamic quantization has them, in two blocks. */
bool check_gemm_rows(struct trial *trial) {
    struct random *random = &trial->random;
    struct conv_recipe recipe = conv_draw_recipe(trial);
    recipe.table = false;
    recipe.weight_zeros = trial->index % 3 != 0;
    struct conv_case conv;
    conv_build(trial, &recipe, &conv);
    if (!trial_run(trial, STEP_CONV, &conv.step, false))
        return false;

    int64_t rows = recipe.batch * recipe.height * recipe.width;
    int32_t *terms = trial_allocate(trial, rows * (int64_t)sizeof *terms, sizeof *terms);
    float *scales = trial_allocate(trial, rows * (int64_t)sizeof *scales, sizeof *scales);
    for (int64_t row = 0; row < rows; row++) {
        terms[row] = (int32_t)random_between(random, -3000, 3000);
        scales[row] = random_float(random, 0.1F, 2);
    }
    conv.row_terms = recipe.weight_zeros ? terms : NULL;
    conv.row_scales = trial->index % 3 != 1 ? scales : NULL;
    const struct tensor *expected = conv_expect(trial, &conv);

    const struct gemm_kernels *kernels = trial->machine.kernels.gemm;
    struct gemm gemm = qrt_conv_group(&conv.step, 0);
    int64_t bytes = kernels->scratch_bytes ? kernels->scratch_bytes(&gemm, rows) : 0;
    void *scratch = trial_allocate(trial, bytes + READ_SLACK, CACHE_LINE);
    int64_t first_rows = random_between(random, 1, rows);
    for (int64_t row = 0, count = first_rows; row < rows; row += count, count = rows - row) {
        struct gemm_block block = {
            .first_row = row,
            .rows = count,
            .columns = recipe.columns,
            .row_terms = conv.row_terms ? terms + row : NULL,
            .row_scales = conv.row_scales ? scales + row : NULL,
        };
        kernels->run(&gemm, &block, scratch);
    }
    return trial_compare(trial, expected, conv.step.outputs[0]);
}
