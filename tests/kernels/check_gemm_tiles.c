/* Shapes that random ones seldom have, each as one block: every size of register tile, and every
 * way in which AMX lays out its rows and cuts its depth. */
#include "tests/kernels/conv_case.h"

#include <string.h>

static const struct layer {
    int64_t batch, height, width, columns, depth;
    uint32_t window, stride;
} layers[] = {
    /* One row, and then tiles of each height, in strips of each width. */
    {1, 1, 1, 12, 20, 1, 1},
    {1, 1, 19, 16, 8, 1, 1},
    {1, 1, 23, 200, 5, 1, 1},
    {1, 1, 1, 80, 20, 1, 1},
    {1, 1, 1, 96, 21, 1, 1},
    {1, 1, 1, 105, 7, 3, 1},
    {1, 1, 2, 112, 9, 1, 1},
    {1, 1, 3, 90, 8, 1, 1},
    {1, 1, 9, 70, 12, 1, 1},
    {1, 1, 11, 96, 16, 1, 1},

    /* Enough rows for the inputs to be prefetched. */
    {1, 1, 259, 30, 68, 1, 1},

    /* In place: over borders and into the next image, with steps of 64, 48 and 24 bytes. */
    {1, 7, 7, 48, 64, 3, 1},
    {2, 5, 14, 32, 32, 3, 1},
    {1, 7, 7, 72, 144, 1, 1},
    {1, 14, 14, 130, 24, 1, 1},
    {1, 3, 28, 40, 128, 1, 2},

    /* Taps that end in a tail; and several bands, each with tails of its own. */
    {1, 3, 16, 48, 80, 3, 1},
    {1, 1, 48, 96, 161, 1, 1},
    {1, 1, 17, 80, 1100, 1, 1},

    /* Gathered: strided, in several parts, of a depth that no step divides, and too few rows. */
    {1, 7, 7, 64, 64, 3, 2},
    {1, 23, 3, 64, 21, 3, 2},
    {1, 9, 3, 80, 161, 1, 2},
    {1, 9, 5, 200, 40, 1, 3},
    {1, 1, 13, 64, 256, 1, 1},
};

/* The cases take the layers in turn, and each round through them has another epilogue. */
enum epilogue { PLAIN, RESIDUAL_IN_PLACE, FLOATS, RANDOM };

bool check_gemm_tiles(struct trial *trial) {
    struct layer layer = layers[(size_t)trial->index % COUNT_OF(layers)];
    size_t epilogue = (size_t)trial->index / COUNT_OF(layers);
    struct conv_recipe recipe = conv_draw_recipe(trial);
    recipe.batch = layer.batch;
    recipe.height = layer.height;
    recipe.width = layer.width;
    recipe.columns = layer.columns;
    recipe.depth = layer.depth;
    recipe.params.window =
        (struct window){{layer.window, layer.window}, {layer.stride, layer.stride}, {1, 1}};
    recipe.params.weight_bound = 0;
    recipe.weight_zeros = epilogue >= RANDOM;
    if (epilogue < RANDOM) {
        recipe.floats = epilogue == FLOATS;
        recipe.residual = epilogue != PLAIN;
        recipe.table = false;
    }

    struct conv_case conv;
    conv_build(trial, &recipe, &conv);
    if (epilogue == RESIDUAL_IN_PLACE)
        conv.step.outputs[0] = conv.step.inputs[CONV_RESIDUAL];
    trial->machine.threads = 1;
    trial->machine.l2_bytes = 2 << 20;
    return conv_verify(trial, &conv, false);
}

/* Zeros the input outside a margin, which differs from side to side. With `flaw`, one byte of each
 * line of that border is not zero after all. */
static void draw_border(struct trial *trial, const struct tensor *input, bool flaw) {
    const int64_t *shape = input->shape;
    int64_t margins[4];
    for (size_t i = 0; i < COUNT_OF(margins); i++)
        margins[i] = random_between(&trial->random, 0, 3);
    for (int64_t line = 0; line < shape[0] * shape[1]; line++) {
        int64_t image = line / shape[1], y = line % shape[1];
        for (int64_t x = 0; x < shape[2]; x++)
            if (y < margins[0] || y >= shape[1] - margins[1] || x < margins[2] ||
                x >= shape[2] - margins[3])
                memset(pixel_at(input, image, y, x, 0), 0, (size_t)shape[3]);
        int64_t x = random_between(&trial->random, 0, shape[2] - 1);
        if (flaw)
            *(uint8_t *)pixel_at(input, image, y, x,
                                 random_between(&trial->random, 0, shape[3] - 1)) = UINT8_MAX;
    }
}

/* Layers that are large enough for the taps over zeros to be left out. */
bool check_gemm_trim(struct trial *trial) {
    static const struct window windows[] = {
        {{3, 3}, {1, 1}, {1, 1}}, {{1, 7}, {1, 1}, {1, 1}}, {{7, 1}, {1, 1}, {1, 1}},
        {{3, 3}, {2, 2}, {1, 1}}, {{3, 3}, {1, 1}, {2, 2}},
    };
    struct random *random = &trial->random;
    struct conv_recipe recipe = conv_draw_recipe(trial);
    recipe.batch = random_between(random, 1, 2);
    recipe.height = random_between(random, 5, 8);
    recipe.width = random_between(random, 5, 8);
    recipe.depth = random_one_in(random, 2) ? 96 : random_between(random, 80, 100);
    recipe.columns = random_between(random, 120, 150);
    recipe.params.window = windows[(size_t)trial->index % COUNT_OF(windows)];

    struct conv_case conv;
    conv_build(trial, &recipe, &conv);
    draw_border(trial, conv.step.inputs[CONV_INPUT], trial->index % 2);
    if (trial->index == 0)
        conv_fill_input(&conv, 0);
    trial->machine.threads = 1;
    trial->machine.l2_bytes = 2 << 20;
    return conv_verify(trial, &conv, false);
}
