/* Nearest and bilinear resize. */
#include "calib/ops/common.h"
#include "calib/pack/lowering.h"
#include "kernels/resize/coordinates.h"

#include <string.h>

static bool infer(struct graph *graph, struct node *node, qrt_error *error) {
    const struct resize_attributes *resize = node->attributes;
    if (!qrt_infer_inputs(graph, node, 1, 4, error))
        return false;
    const struct shape *input = &node->inputs[0]->shape;
    struct shape shape = {4, {input->dims[0], resize->size[0], resize->size[1], input->dims[3]}};
    for (int axis = 1; axis <= 2; axis++)
        if (input->dims[axis] == DIM_ZERO || shape.dims[axis] == DIM_ZERO)
            return qrt_fail(error, "cannot resize %s to %s", qrt_shape_name(graph, input),
                            qrt_shape_name(graph, &shape));
    return qrt_infer_output(node, &shape);
}

static void evaluate_pixel(const struct evaluation *evaluation, int64_t batch,
                           const int64_t position[2], float *pixel) {
    const struct resize_params *mode =
        &((const struct resize_attributes *)evaluation->node->attributes)->mode;
    const struct array *input = evaluation->inputs;
    int64_t low[2];
    int64_t high[2];
    float share[2]; /* Of the high neighbour. */
    for (int axis = 0; axis < 2; axis++) {
        int64_t size = input->shape.dims[1 + axis];
        float source = resize_source(mode->coordinates, position[axis], size,
                                     evaluation->outputs->shape.dims[1 + axis], mode->scale[axis]);
        struct resize_neighbours around = resize_linear(source, size);
        low[axis] = mode->function == RESIZE_NEAREST ? resize_nearest(mode->rounding, source, size)
                                                     : around.before;
        high[axis] = around.after;
        share[axis] = around.fraction;
    }
    const float *top_left = array_pixel(input, batch, low[0], low[1]);
    if (mode->function == RESIZE_NEAREST) {
        memcpy(pixel, top_left, (size_t)input->shape.dims[3] * sizeof *pixel);
        return;
    }
    const float *top_right = array_pixel(input, batch, low[0], high[1]);
    const float *bottom_left = array_pixel(input, batch, high[0], low[1]);
    const float *bottom_right = array_pixel(input, batch, high[0], high[1]);
    for (int64_t c = 0; c < input->shape.dims[3]; c++) {
        float top = top_left[c] + (top_right[c] - top_left[c]) * share[1];
        float bottom = bottom_left[c] + (bottom_right[c] - bottom_left[c]) * share[1];
        pixel[c] = top + (bottom - top) * share[0];
    }
}

static void evaluate(const struct evaluation *evaluation) {
    qrt_evaluate_pixels(evaluation, evaluate_pixel);
}

static bool lower(struct lowering *lowering, const struct node *node, qrt_error *error) {
    (void)error;
    const struct resize_attributes *resize = node->attributes;
    struct view input = qrt_read_rows(lowering, node->inputs[0]);
    EMIT(lowering, STEP_RESIZE, &resize->mode, qrt_write(lowering, node->outputs[0]), input);
    return true;
}

static bool blends(const struct node *node) {
    return ((const struct resize_attributes *)node->attributes)->mode.function != RESIZE_NEAREST;
}

const struct op qrt_op_resize = {
    .name = "resize",
    .attributes_bytes = sizeof(struct resize_attributes),
    .rule = RULE_KEEPS,
    .infer = infer,
    .evaluate = evaluate,
    .lower = lower,
    .blends = blends,
    .takes_channel_scales = qrt_always,
};
