/* STEP_POOL. */
#include "tests/kernels/image_case.h"

struct pool_case {
    struct pool_params params;
    struct step step;
    int64_t paddings[4]; /* The dimension table: before each axis, then after each. */
};

static void build(struct trial *trial, struct pool_case *pool, struct tensor *input,
                  const int64_t outputs[2]) {
    for (dim_id axis = 0; axis < 2; axis++) {
        pool->params.before[axis] = axis;
        pool->params.after[axis] = 2 + axis;
    }
    pool->step = (struct step){
        .params = &pool->params,
        .inputs = {input},
        .outputs = {trial_tensor(trial, input->type, STRIDED,
                                 SHAPE(input->shape[0], outputs[0], outputs[1], input->shape[3]))},
        .dims = pool->paddings,
        .dim_count = COUNT_OF(pool->paddings),
    };
}

static struct grid draw_grid(struct random *random) {
    int exponent = random_one_in(random, 8) ? (int)random_between(random, -30, 30) : 0;
    return (struct grid){ldexpf(random_float(random, 0.5F, 1), exponent),
                         (int32_t)random_between(random, 0, UINT8_MAX)};
}

static void draw_case(struct trial *trial, struct pool_case *pool) {
    struct random *random = &trial->random;
    *pool = (struct pool_case){.params = {
                                   .function = random_one_in(random, 3) ? POOL_MAX : POOL_AVERAGE,
                                   .count_padding = random_one_in(random, 2),
                                   .input = draw_grid(random),
                               }};
    pool->params.output = random_one_in(random, 2) ? pool->params.input : draw_grid(random);
    struct window *window = &pool->params.window;
    int64_t square =
        random_one_in(random, 8) ? random_between(random, 11, 16) : random_between(random, 2, 3);
    int64_t inputs[2], outputs[2];
    for (int axis = 0; axis < 2; axis++) {
        window->size[axis] =
            (uint32_t)(random_one_in(random, 4) ? random_between(random, 1, 7) : square);
        window->stride[axis] = (uint32_t)random_between(random, 1, 3);
        window->dilation[axis] =
            random_one_in(random, 6) ? (uint32_t)random_between(random, 2, 3) : 1;
        int64_t extent = (window->size[axis] - 1) * window->dilation[axis] + 1;
        int64_t before = pool->paddings[axis] = random_between(random, 0, min_i64(extent, 3));
        int64_t after = pool->paddings[2 + axis] = random_between(random, 0, min_i64(extent, 3));
        inputs[axis] =
            max_i64(extent - before - after, 1) + random_between(random, 0, square > 3 ? 4 : 12);
        int64_t room = before + inputs[axis] + after - extent, stride = window->stride[axis];
        outputs[axis] = 1 + (random_one_in(random, 2) ? divide_up(room, stride) : room / stride);
    }
    qrt_type type = random_one_in(random, 3) ? QRT_F32 : QRT_U8;
    int64_t batch = random_between(random, 1, 2), channels = draw_channels(random);
    struct tensor *input =
        trial_tensor(trial, type, STRIDED | SLACK, SHAPE(batch, inputs[0], inputs[1], channels));
    add_special_floats(random, input);
    build(trial, pool, input, outputs);
}

static float pool_window(const struct pool_case *pool, struct spot output) {
    const struct pool_params *params = &pool->params;
    const struct window *window = &params->window;
    const struct tensor *input = pool->step.inputs[0];
    bool bytes = input->type == QRT_U8;
    float best = -INFINITY, sum = 0;
    int64_t count = 0;
    for (int64_t tap = 0; tap < window->size[0] * window->size[1]; tap++) {
        struct spot spot = output;
        spot.y = output.y * window->stride[0] + tap / window->size[1] * window->dilation[0] -
                 pool->paddings[0];
        spot.x = output.x * window->stride[1] + tap % window->size[1] * window->dilation[1] -
                 pool->paddings[1];
        if (spot.y >= 0 && spot.y < input->shape[1] && spot.x >= 0 && spot.x < input->shape[2]) {
            float value = value_at(input, spot);
            best = value > best ? value : best;
            sum += bytes ? value - (float)params->input.zero_point : value;
            count++;
        } else if (params->count_padding) {
            count += spot.y < input->shape[1] + pool->paddings[2] &&
                     spot.x < input->shape[2] + pool->paddings[3];
        }
    }
    if (params->function == POOL_MAX)
        return best;
    float divisor = (float)max_i64(count, 1);
    if (!bytes)
        return sum / divisor;
    return fmaf(sum, params->input.scale / params->output.scale / divisor,
                (float)params->output.zero_point);
}

bool check_pool(struct trial *trial) {
    struct pool_case pool;
    draw_case(trial, &pool);
    const struct tensor *expected = trial_copy(trial, pool.step.outputs[0]);
    for (int64_t i = 0; i < qrt_tensor_elements(expected); i++)
        store_value(expected, i, pool_window(&pool, spot_of(expected, i)),
                    whole_range(expected->type));
    return step_gives(trial, STEP_POOL, &pool.step, expected);
}

/* With ceil_mode, a last window that reaches past the padding counts only what lies within it. */
bool check_pool_last_window(struct trial *trial) {
    static const float averages[] = {24, 42, 36, 21}; /* 42 times 4/7, 7/7, 6/7 and 3/6. */
    struct pool_case pool = {
        .params = {POOL_AVERAGE, true, {{1, 7}, {1, 3}, {1, 1}}, .input = {1, 0}, .output = {1, 0}},
        .paddings = {0, 3, 0, 3},
    };
    qrt_type type = trial->index % 2 ? QRT_F32 : QRT_U8;
    struct tensor *input = trial_tensor(trial, type, SLACK, SHAPE(1, 1, 9, 1));
    for (int64_t i = 0; i < input->shape[2]; i++)
        store_value(input, i, 42, whole_range(type));
    build(trial, &pool, input, (int64_t[]){1, COUNT_OF(averages)});
    const struct tensor *expected = trial_copy(trial, pool.step.outputs[0]);
    for (int64_t i = 0; i < expected->shape[2]; i++)
        store_value(expected, i, averages[i], whole_range(type));
    return step_gives(trial, STEP_POOL, &pool.step, expected);
}

bool check_pool_refusals(struct trial *trial) {
    struct pool_case pool;
    draw_case(trial, &pool);
    switch (trial->index % 4) {
    case 0:
        pool.params.function = POOL_AVERAGE + 1;
        return trial_refuses(trial, STEP_POOL, &pool.step, "function");
    case 1:
        pool.params.window.stride[0] = 0;
        return trial_refuses(trial, STEP_POOL, &pool.step, "stride");
    case 2:
        pool.paddings[3] = -1;
        return trial_refuses(trial, STEP_POOL, &pool.step, "padding");
    default:
        pool.step.outputs[0] =
            trial_tensor(trial, pool.step.inputs[0]->type, DENSE, SHAPE(3, 1, 1, 1));
        return trial_refuses(trial, STEP_POOL, &pool.step, "batch and channels");
    }
}
