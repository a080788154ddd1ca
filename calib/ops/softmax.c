#include "calib/ops/build.h"
#include "calib/ops/common.h"
#include "calib/pack/lowering.h"

static bool infer(struct graph *graph, struct node *node, qrt_error *error) {
    const struct axis_attributes *softmax = node->attributes;
    return qrt_infer_elementwise(graph, node, error) &&
           qrt_infer_axis(node->inputs[0], softmax->axis, error);
}

static void evaluate(const struct evaluation *evaluation) {
    const struct axis_attributes *softmax = evaluation->node->attributes;
    struct axis_split split = qrt_split_at(&evaluation->inputs->shape, softmax->axis);
    int64_t span = split.size * split.inner;
    for (int64_t line = 0; line < split.outer * split.inner; line++) {
        int64_t start = line / split.inner * span + line % split.inner;
        const float *input = (const float *)evaluation->inputs->data + start;
        float *output = (float *)evaluation->outputs->data + start;
        float largest = -INFINITY;
        double sum = 0;
        for (int64_t i = 0; i < span; i += split.inner)
            largest = fmaxf(largest, input[i]);
        for (int64_t i = 0; i < span; i += split.inner)
            sum += output[i] = expf(input[i] - largest);
        for (int64_t i = 0; i < span; i += split.inner)
            output[i] = (float)(output[i] / sum);
    }
}

static bool lower(struct lowering *lowering, const struct node *node, qrt_error *error) {
    (void)error;
    const struct axis_attributes *softmax = node->attributes;
    int rank = node->inputs[0]->shape.rank;
    struct permutation order = qrt_order_with_last(softmax->axis, rank);
    struct view input =
        qrt_as_rows(lowering, qrt_view_transpose(qrt_read(lowering, node->inputs[0]), &order));
    struct view output;
    if (softmax->axis == rank - 1) {
        output = qrt_write(lowering, node->outputs[0]);
    } else {
        struct permutation back = qrt_invert_order(&order, rank);
        output = qrt_writer_temporary(lowering->writer, QRT_F32, input.shape);
        qrt_alias(lowering, node->outputs[0], qrt_view_transpose(output, &back));
    }
    EMIT(lowering, STEP_SOFTMAX, NULL, output, input);
    return true;
}

const struct op qrt_op_softmax = {
    .name = "softmax",
    .attributes_bytes = sizeof(struct axis_attributes),
    .rule = RULE_FLOAT,
    .infer = infer,
    .evaluate = evaluate,
    .lower = lower,
    .permute = qrt_permute_axis,
};
