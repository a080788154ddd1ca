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

static void evaluate_pixel(const struct evaluation *evaluation, int64_t batch,
                           const int64_t position[2], float *pixel) {
    const struct pool_attributes *pool = evaluation->node->attributes;
    const struct array *input = evaluation->inputs;
    bool is_max = evaluation->node->op == &qrt_op_max_pool;
    int64_t channels = input->shape.dims[3];
    int64_t counted = 0;
    for (int64_t c = 0; c < channels; c++)
        pixel[c] = is_max ? -INFINITY : 0;

    for (int64_t tap = 0; tap < (int64_t)pool->window.size[0] * pool->window.size[1]; tap++) {
        const int64_t taps[] = {tap / pool->window.size[1], tap % pool->window.size[1]};
        int64_t at[2];
        bool inside = true;
        bool inside_padding = true;
        for (int axis = 0; axis < 2; axis++) {
            int64_t size = input->shape.dims[1 + axis];
            at[axis] =
                tap_position(&pool->window, axis, evaluation->dims[pool->padding.before[axis]],
                             position[axis], taps[axis]);
            inside = inside && at[axis] >= 0 && at[axis] < size;
            inside_padding =
                inside_padding && at[axis] < size + evaluation->dims[pool->padding.after[axis]];
        }
        counted += pool->count_padding ? inside_padding : inside;
        if (!inside)
            continue;
        const float *values = array_pixel(input, batch, at[0], at[1]);
        for (int64_t c = 0; c < channels; c++)
            pixel[c] = !is_max ? pixel[c] + values[c] : values[c] > pixel[c] ? values[c] : pixel[c];
    }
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
