/* Shapes that random ones seldom have, each as one block: every size of register tile, and every
 * way in which AMX lays out its rows and cuts its depth. */
#include "tests/kernels/conv_case.h"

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

    /* Several bands; weights too deep for L1. */
    {1, 1, 48, 96, 384, 1, 1},
    {1, 1, 32, 48, 1088, 1, 1},

    /* Gathered: strided, in several parts, of a depth that no step divides, and too few rows. */
    {1, 7, 7, 64, 64, 3, 2},
    {1, 12, 13, 64, 21, 3, 2},
    {1, 5, 7, 80, 161, 1, 1},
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
