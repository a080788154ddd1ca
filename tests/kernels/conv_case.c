#include "tests/kernels/conv_case.h"

struct conv_recipe conv_draw_recipe(struct trial *trial) {
    static const uint32_t bounds[] = {0, 2, 4, 8};
    struct random *random = &trial->random;
    struct conv_recipe recipe = {
        .params = {.window = {{1, 1}, {1, 1}, {1, 1}}, .groups = 1},
    };
    recipe.params.weight_bound = bounds[random_between(random, 0, 3)];
    recipe.batch = random_one_in(random, 3) ? random_between(random, 2, 3) : 1;
    recipe.height = random_between(random, 1, 8);
    recipe.width = random_between(random, 1, random_one_in(random, 6) ? 40 : 9);
    recipe.columns = random_one_in(random, 2) ? 8 * random_between(random, 1, 10)
                                              : random_between(random, 1, 70);
    recipe.depth = random_one_in(random, 3) ? 16 * random_between(random, 1, 9)
                                            : random_between(random, 1, 70);
    recipe.floats = random_one_in(random, 5);
    recipe.residual = random_one_in(random, 3);
    recipe.table = !recipe.floats && random_one_in(random, 5);
    recipe.worst_weights = random_one_in(random, 4);
    return recipe;
}

/* Draws one tap of one column, spending each lane's two budgets. The worst weights have one sign,
 * and spend all of that budget that they can. */
static void draw_tap(struct random *random, const struct conv_recipe *recipe, int8_t *weights) {
    int bound = (int)recipe->params.weight_bound;
    int64_t worst_sign = random_between(random, 0, 1);
    int64_t budgets[2][2] = {{0}};
    for (int64_t k = 0; k < recipe->depth; k++) {
        int64_t *budget = budgets[k % 4 / 2];
        if (bound == 0 || (k % (2 * bound) < 4 && k % 2 == 0))
            budget[0] = budget[1] = GEMM_LANE_LIMIT;
        int64_t negative = recipe->worst_weights ? worst_sign : random_between(random, 0, 1);
        int64_t size = min_i64(budget[negative], INT8_MAX + negative);
        if (!recipe->worst_weights)
            size = random_between(random, 0, size * 2 / max_i64(bound, 2));
        budget[negative] -= size;
        weights[k] = (int8_t)(negative ? -size : size);
    }
}

/* Centres and scales a column's sums so that few outputs are lost to the clamp. */
static void draw_constants(struct random *random, const struct conv_case *conv, int64_t group,
                           int64_t column) {
    int64_t count = conv->shape.taps * conv->shape.depth;
    const int8_t *weights = conv->weights + (group * conv->shape.columns + column) * count;
    int64_t sum = 0, squares = 1;
    for (int64_t i = 0; i < count; i++) {
        sum += weights[i];
        squares += weights[i] * weights[i];
    }
    int64_t panel = group * divide_up(conv->shape.columns, CHANNEL_BLOCK) + column / CHANNEL_BLOCK;
    struct channel_block *block = &conv->constants[panel];
    int64_t n = column % CHANNEL_BLOCK;
    block->initial[n] = (int32_t)(-128 * sum + random_between(random, -500, 500));
    block->scale[n] = random_float(random, -1, 1) / sqrtf((float)squares);
    block->offset[n] = random_float(random, 50, 200);
    block->residual_scale[n] = random_float(random, -0.5F, 0.5F);
    if (random_one_in(random, 64)) { /* Ties to round, or values too large to convert. */
        block->scale[n] = random_one_in(random, 2) ? 0.25F : 1e9F;
        block->offset[n] = 128;
    }
    if (n >= 8 && random_one_in(random, 128)) { /* A NaN must not hide one of those in its lane. */
        int64_t either = n - 8 * random_between(random, 0, 1);
        block->scale[either] = NAN;
        block->scale[either ^ 8] = 1e9F;
    }
}

void conv_pack(const struct conv_case *conv) {
    struct gemm_shape shape = conv->shape;
    int8_t *packed = conv->step.inputs[CONV_WEIGHTS]->data;
    for (int64_t group = 0; group < conv->params.groups; group++)
        qrt_gemm_pack(shape, conv->weights + group * shape.columns * shape.taps * shape.depth,
                      packed + group * gemm_packed_bytes(shape));
}

static void build_weights(struct trial *trial, const struct conv_recipe *recipe,
                          struct conv_case *conv) {
    struct gemm_shape shape = conv->shape;
    int64_t groups = conv->params.groups;
    int64_t panels = groups * divide_up(shape.columns, CHANNEL_BLOCK);
    const struct tensor **inputs = conv->step.inputs;
    inputs[CONV_WEIGHTS] =
        trial_tensor(trial, QRT_S8, CONSTANT, SHAPE(groups * gemm_packed_bytes(shape)));
    inputs[CONV_CONSTANTS] = trial_tensor(trial, QRT_U8, CONSTANT,
                                          SHAPE(panels * (int64_t)sizeof(struct channel_block)));
    conv->weights = trial_allocate(trial, groups * shape.columns * shape.taps * shape.depth, 1);
    conv->constants = inputs[CONV_CONSTANTS]->data;

    for (int64_t tap = 0; tap < groups * shape.columns * shape.taps; tap++)
        draw_tap(&trial->random, recipe, conv->weights + tap * shape.depth);
    conv_pack(conv);
    for (int64_t panel = 0; panel < panels; panel++)
        conv->constants[panel] = (struct channel_block){0};
    for (int64_t column = 0; column < groups * shape.columns; column++)
        draw_constants(&trial->random, conv, column / shape.columns, column % shape.columns);

    if (recipe->table)
        inputs[CONV_TABLE] = trial_tensor(trial, QRT_U8, CONSTANT, SHAPE(256));
    if (recipe->weight_zeros) {
        inputs[CONV_WEIGHT_ZEROS] =
            trial_tensor(trial, QRT_I32, CONSTANT, SHAPE(panels * CHANNEL_BLOCK));
        int32_t *zeros = inputs[CONV_WEIGHT_ZEROS]->data;
        for (int64_t n = 0; n < panels * CHANNEL_BLOCK; n++)
            zeros[n] = (int32_t)random_between(&trial->random, -2, 2);
    }
}

static struct tensor *build_input(struct trial *trial, const struct conv_recipe *recipe) {
    const struct window *window = &recipe->params.window;
    int64_t size[2] = {recipe->height, recipe->width};
    for (int axis = 0; axis < 2; axis++)
        size[axis] = (size[axis] - 1) * window->stride[axis] +
                     (window->size[axis] - 1) * window->dilation[axis] + 1 +
                     random_one_in(&trial->random, 4);
    int64_t channels = recipe->params.groups * recipe->depth;
    if (recipe->pixel_stride == 0)
        return trial_tensor(trial, QRT_U8, STRIDED | SLACK,
                            SHAPE(recipe->batch, size[0], size[1], channels));
    int64_t line = (size[1] - 1) * recipe->pixel_stride + channels;
    struct tensor *view =
        trial_tensor(trial, QRT_U8, SLACK, SHAPE(recipe->batch, size[0], 1, line));
    view->shape[2] = size[1];
    view->shape[3] = channels;
    view->strides[2] = recipe->pixel_stride;
    return view;
}

void conv_build(struct trial *trial, const struct conv_recipe *recipe, struct conv_case *conv) {
    const struct window *window = &recipe->params.window;
    qrt_type type = recipe->floats ? QRT_F32 : QRT_U8;
    *conv = (struct conv_case){
        .params = recipe->params,
        .shape = {recipe->columns, window->size[0] * window->size[1], recipe->depth},
        .step.params = &conv->params,
    };
    conv->params.clamp = trial_clamp(trial, type);
    build_weights(trial, recipe, conv);

    const int64_t shape[] = {recipe->batch, recipe->height, recipe->width,
                             recipe->params.groups * recipe->columns};
    conv->step.inputs[CONV_INPUT] = build_input(trial, recipe);
    conv->step.outputs[0] = trial_tensor(trial, type, STRIDED, 4, shape);
    bool adds_floats = conv->shape.taps == 1 && trial->index % 3 > 0;
    if (recipe->residual)
        conv->step.inputs[CONV_RESIDUAL] =
            trial_tensor(trial, adds_floats ? type : QRT_U8, STRIDED | SLACK, 4, shape);
}

void conv_fill_input(const struct conv_case *conv, uint8_t value) {
    const struct tensor *input = conv->step.inputs[CONV_INPUT];
    for (int64_t i = 0; i < qrt_tensor_elements(input); i++)
        *(uint8_t *)element_at(input, i) = value;
}

/* `at` is an output's image, line, pixel and channel. */
static float expect_value(const struct conv_case *conv, const int64_t at[4], int64_t row) {
    const struct tensor *const *inputs = conv->step.inputs;
    const struct window *window = &conv->params.window;
    struct gemm_shape shape = conv->shape;
    int64_t group = at[3] / shape.columns;
    int64_t padded = group * round_up(shape.columns, CHANNEL_BLOCK) + at[3] % shape.columns;
    const struct channel_block *block = &conv->constants[padded / CHANNEL_BLOCK];
    int64_t n = padded % CHANNEL_BLOCK;

    int64_t sum = block->initial[n], row_sum = 0;
    const int8_t *weights = conv->weights + at[3] * shape.taps * shape.depth;
    for (int64_t tap = 0; tap < shape.taps; tap++, weights += shape.depth) {
        int64_t y = at[1] * window->stride[0] + tap / window->size[1] * window->dilation[0];
        int64_t x = at[2] * window->stride[1] + tap % window->size[1] * window->dilation[1];
        const uint8_t *input = pixel_at(inputs[CONV_INPUT], at[0], y, x, group * shape.depth);
        for (int64_t k = 0; k < shape.depth; k++) {
            sum += input[k] * weights[k];
            row_sum += input[k];
        }
    }
    if (inputs[CONV_WEIGHT_ZEROS])
        sum -= ((const int32_t *)inputs[CONV_WEIGHT_ZEROS]->data)[padded] *
               (conv->row_terms ? conv->row_terms[row] : row_sum);

    float t = (float)sum * (conv->row_scales ? conv->row_scales[row] : 1);
    t = fmaf(t, block->scale[n], block->offset[n]);
    if (inputs[CONV_RESIDUAL] && inputs[CONV_RESIDUAL]->type == QRT_F32)
        t += *(const float *)pixel_at(inputs[CONV_RESIDUAL], at[0], at[1], at[2], at[3]);
    else if (inputs[CONV_RESIDUAL])
        t = fmaf(*(const uint8_t *)pixel_at(inputs[CONV_RESIDUAL], at[0], at[1], at[2], at[3]),
                 block->residual_scale[n], t);
    return clamp_float(t, conv->params.clamp);
}

struct tensor *conv_expect(struct trial *trial, const struct conv_case *conv) {
    struct tensor *expected = trial_copy(trial, conv->step.outputs[0]);
    const struct tensor *table = conv->step.inputs[CONV_TABLE];
    const int64_t *shape = expected->shape;
    for (int64_t row = 0; row < shape[0] * shape[1] * shape[2]; row++) {
        int64_t at[4] = {row / shape[2] / shape[1], row / shape[2] % shape[1], row % shape[2], 0};
        void *pixel = pixel_at(expected, at[0], at[1], at[2], 0);
        for (; at[3] < shape[3]; at[3]++) {
            float t = expect_value(conv, at, row);
            if (expected->type == QRT_F32) {
                ((float *)pixel)[at[3]] = t;
                continue;
            }
            t = isnan(t) ? conv->params.clamp.low : t;
            uint8_t byte = (uint8_t)nearbyintf(t);
            ((uint8_t *)pixel)[at[3]] = table ? ((const uint8_t *)table->data)[byte] : byte;
        }
    }
    return expected;
}

bool conv_verify(struct trial *trial, struct conv_case *conv, bool prepare) {
    const struct tensor *expected = conv_expect(trial, conv);
    return trial_run(trial, STEP_CONV, &conv->step, prepare) &&
           trial_compare(trial, expected, conv->step.outputs[0]);
}
