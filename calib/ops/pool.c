/* Max and average pooling. */
#include "calib/graph/quantization.h"
#include "calib/ops/common.h"
#include "calib/pack/lowering.h"

static bool infer(struct graph *graph, struct node *node, qrt_error *error) {
    const struct pool_attributes *pool = node->attributes;
    if (!qrt_infer_inputs(graph, node, 1, 4, error))
        return false;
    struct shape shape = node->inputs[0]->shape;
    return qrt_infer_windows(graph, &pool->window, &pool->padding, pool->ceil_mode, &shape,
                             error) &&
           qrt_infer_output(node, &shape);
}

/* One window along one axis. It may be vastly larger than the image, so only the taps inside that
 * are visited. */
struct reach {
    int64_t first, end; /* Positions in the image. */
    int64_t counted;    /* Taps. */
};

static struct reach reach_of(const struct evaluation *evaluation, int axis, int64_t position) {
    const struct pool_attributes *pool = evaluation->node->attributes;
    int64_t start = tap_position(&pool->window, axis, evaluation->dims[pool->padding.before[axis]],
                                 position, 0);
    int64_t size = evaluation->inputs->shape.dims[1 + axis], step = pool->window.dilation[axis];
    int64_t limits[] = {0, size, size + evaluation->dims[pool->padding.after[axis]]}, taps[3];
    for (int i = 0; i < 3; i++) /* How many lie before each limit. */
        taps[i] = min_i64(divide_up(max_i64(limits[i] - start, 0), step), pool->window.size[axis]);
    return (struct reach){start + taps[0] * step, start + taps[1] * step,
                          pool->count_padding ? taps[2] : taps[1] - taps[0]};
}

static void evaluate_pixel(const struct evaluation *evaluation, int64_t batch,
                           const int64_t position[2], float *pixel) {
    const struct pool_attributes *pool = evaluation->node->attributes;
    const struct array *input = evaluation->inputs;
    bool is_max = evaluation->node->op == &qrt_op_max_pool;
    int64_t channels = input->shape.dims[3];
    for (int64_t c = 0; c < channels; c++)
        pixel[c] = is_max ? -INFINITY : 0;

    const struct reach down = reach_of(evaluation, 0, position[0]);
    const struct reach across = reach_of(evaluation, 1, position[1]);
    for (int64_t y = down.first; y < down.end; y += pool->window.dilation[0]) {
        for (int64_t x = across.first; x < across.end; x += pool->window.dilation[1]) {
            const float *values = array_pixel(input, batch, y, x);
            for (int64_t c = 0; c < channels; c++)
                pixel[c] = !is_max                ? pixel[c] + values[c]
                           : values[c] > pixel[c] ? values[c]
                                                  : pixel[c];
        }
    }
    int64_t counted = down.counted * across.counted;
    for (int64_t c = 0; !is_max && counted > 0 && c < channels; c++)
        pixel[c] /= (float)counted;
}

static void evaluate(const struct evaluation *evaluation) {
    qrt_evaluate_pixels(evaluation, evaluate_pixel);
}

static bool lower(struct lowering *lowering, const struct node *node, qrt_error *error) {
    (void)error;
    const struct pool_attributes *pool = node->attributes;
    struct grid grid = qrt_channel_grid(node->inputs[0]->quantization, 0);
    struct pool_params params = {
        .function = node->op == &qrt_op_max_pool ? POOL_MAX : POOL_AVERAGE,
        .count_padding = pool->count_padding,
        .window = pool->window,
        .before = {pool->padding.before[0], pool->padding.before[1]},
        .after = {pool->padding.after[0], pool->padding.after[1]},
        .input = grid,
        .output = grid,
    };
    struct view input = qrt_read_rows(lowering, node->inputs[0]);
    EMIT(lowering, STEP_POOL, &params, qrt_write(lowering, node->outputs[0]), input);
    return true;
}

static bool blends(const struct node *node) {
    return node->op == &qrt_op_average_pool;
}

#define POOL_OP(op_name)                                                                           \
    {                                                                                              \
        .name = (op_name), .attributes_bytes = sizeof(struct pool_attributes), .rule = RULE_KEEPS, \
        .infer = infer, .evaluate = evaluate, .lower = lower, .blends = blends,                    \
        .takes_channel_scales = qrt_always                                                         \
    }

const struct op qrt_op_max_pool = POOL_OP("max_pool");
const struct op qrt_op_average_pool = POOL_OP("average_pool");
