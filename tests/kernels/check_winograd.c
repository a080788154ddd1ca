/* STEP_CONV's Winograd form. */
#include "kernels/winograd/winograd.h"
#include "tests/kernels/conv_case.h"

#include <string.h>

/* Runs the step with a Winograd that claims to cost nothing, beside the slowest of gemms, and
 * checks which of them it took. */
static bool verify(struct trial *trial, struct conv_case *conv, bool should_take) {
    struct kernels *kernels = &trial->machine.kernels;
    const struct kernels real = *kernels;
    struct gemm_kernels gemm = *real.gemm;
    struct winograd_kernels winograd = *real.winograd;
    for (int i = 0; i < GEMM_BOUND_COUNT; i++)
        gemm.macs_per_cycle[i] = 1;
    winograd.macs_per_cycle = 1000;
    winograd.input_cycles = winograd.output_cycles = 0;
    trial->machine.l3_rate = trial->machine.memory_rate = 1000;
    kernels->gemm = &gemm;
    kernels->winograd = &winograd;
    bool same = conv_verify(trial, conv, true);
    *kernels = real;
    if (same && (conv->step.variant == winograd.name) != should_take)
        return qrt_fail(&trial->error, "the step should not have chosen %s", conv->step.variant);
    return same;
}

static struct conv_recipe draw_recipe(struct trial *trial) {
    struct conv_recipe recipe = conv_draw_recipe(trial);
    recipe.params.window = (struct window){{3, 3}, {1, 1}, {1, 1}};
    recipe.height += 4;
    recipe.width += 4;
    if (random_one_in(&trial->random, 4)) { /* Too thin for a whole tile. */
        int64_t thin = random_between(&trial->random, 1, 3);
        bool tall = random_one_in(&trial->random, 2);
        recipe.height = tall ? recipe.height + 20 : thin;
        recipe.width = tall ? thin : recipe.width + 20;
    }
    recipe.depth = min_i64(max_i64(recipe.depth, 5), 96);
    return recipe;
}

bool check_winograd(struct trial *trial) {
    struct conv_recipe recipe = draw_recipe(trial);
    struct conv_case conv;
    conv_build(trial, &recipe, &conv);
    return verify(trial, &conv, true);
}

/* With inputs of 255, 114 channels of -128 sum to just under 2^25, and 115 to just over. */
bool check_winograd_limit(struct trial *trial) {
    bool fits = trial->index % 2 == 0;
    struct conv_recipe recipe = {
        .batch = 1,
        .height = 8,
        .width = 8,
        .columns = 3,
        .depth = fits ? 114 : 115,
        .params = {.window = {{3, 3}, {1, 1}, {1, 1}}, .groups = 1},
        .floats = true,
    };
    struct conv_case conv;
    conv_build(trial, &recipe, &conv);
    conv.params.clamp = (struct clamp){-INFINITY, INFINITY};
    conv_fill_input(&conv, UINT8_MAX);
    int64_t count = conv.shape.taps * recipe.depth;
    memset(conv.weights, INT8_MAX, (size_t)count);
    memset(conv.weights + 2 * count, INT8_MIN, (size_t)count);
    conv_pack(&conv);
    return verify(trial, &conv, fits);
}
