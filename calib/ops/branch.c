/* The ops of a branch. Each token holds the condition. */
#include "calib/graph/blocks.h"
#include "calib/ops/common.h"
#include "calib/ops/control.h"
#include "calib/pack/lowering.h"

#include <string.h>

static bool is_true(const struct array *condition) {
    return *(const uint8_t *)condition->data != 0;
}

bool qrt_infer_token(struct graph *graph, struct node *node, qrt_error *error) {
    (void)graph, (void)error;
    node->outputs[0]->type = QRT_BOOL;
    return true;
}

static void pass_token(const struct evaluation *evaluation) {
    *(uint8_t *)evaluation->outputs->data = is_true(evaluation->inputs);
}

static struct view lower_token(struct lowering *lowering, const struct node *node) {
    struct view condition = qrt_read(lowering, node->inputs[0]);
    qrt_alias(lowering, node->outputs[0], condition);
    return condition;
}

static bool ends_failure(const struct node *marker) {
    return ((const struct branch_end_attributes *)marker->attributes)->fails;
}

/* Runs the branch that the marker opens if the condition is `side`, or else skips it. */
static bool enter_branch(const struct evaluation *evaluation, bool side, const struct node **next,
                         qrt_error *error) {
    const struct node *end = qrt_block_end(evaluation->node);
    if (is_true(evaluation->inputs) != side)
        *next = end;
    else if (ends_failure(end))
        return qrt_fail(error, "node '%s': %s", evaluation->node->name, QRT_MISSING_BRANCH);
    return true;
}

static bool jump_if(const struct evaluation *evaluation, const struct node **next,
                    qrt_error *error) {
    return enter_branch(evaluation, true, next, error);
}

static bool jump_else(const struct evaluation *evaluation, const struct node **next,
                      qrt_error *error) {
    return enter_branch(evaluation, false, next, error);
}

static bool lower_if(struct lowering *lowering, const struct node *node, qrt_error *error) {
    (void)error;
    EMIT(lowering, STEP_BRANCH, NULL, {0}, lower_token(lowering, node));
    return true;
}

static bool lower_branch_end(struct lowering *lowering, const struct node *node, qrt_error *error) {
    (void)error;
    lower_token(lowering, node);
    if (ends_failure(node))
        qrt_writer_step(
            lowering->writer,
            &(struct step_draft){.code = STEP_FAIL, .name = node->inputs[0]->producer->name});
    if (node->op->control & OPENS_BLOCK)
        qrt_writer_else(lowering->writer);
    else
        qrt_writer_end(lowering->writer);
    return true;
}

const struct op qrt_op_if = {
    .name = "if",
    .infer = qrt_infer_token,
    .evaluate = pass_token,
    .lower = lower_if,
    .control = OPENS_BLOCK,
    .jump = jump_if,
};

const struct op qrt_op_else = {
    .name = "else",
    .attributes_bytes = sizeof(struct branch_end_attributes),
    .infer = qrt_infer_token,
    .evaluate = pass_token,
    .lower = lower_branch_end,
    .control = CLOSES_BLOCK | OPENS_BLOCK,
    .jump = jump_else,
};

const struct op qrt_op_end_if = {
    .name = "end_if",
    .attributes_bytes = sizeof(struct branch_end_attributes),
    .infer = qrt_infer_token,
    .evaluate = pass_token,
    .lower = lower_branch_end,
    .control = CLOSES_BLOCK,
};

static bool infer_merge(struct graph *graph, struct node *node, qrt_error *error) {
    (void)graph, (void)error;
    node->outputs[0]->type = node->inputs[MERGE_TRUE]->type;
    node->outputs[0]->shape = *(const struct shape *)node->attributes;
    return true;
}

static void evaluate_merge(const struct evaluation *evaluation) {
    const struct array *inputs = evaluation->inputs, *output = evaluation->outputs;
    memcpy(output->data, inputs[is_true(&inputs[MERGE_TOKEN]) ? MERGE_TRUE : MERGE_FALSE].data,
           qrt_tensor_bytes(output->type, &output->shape));
}

/* Binding checks both copies, whichever sizes the result has then. So a side whose sizes are its
 * own gets a dense view of its own. */
static void copy_side(struct lowering *lowering, struct view result, const struct value *side) {
    if (!qrt_shapes_equal(&result.shape, &side->shape)) {
        result.shape = side->shape;
        for (int axis = 0, rank = side->shape.rank; axis < rank; axis++)
            result.strides[axis] =
                qrt_dim_product(lowering->dims, side->shape.dims + axis + 1, rank - axis - 1);
    }
    EMIT(lowering, STEP_COPY, NULL, result, qrt_read(lowering, side));
}

static bool lower_merge(struct lowering *lowering, const struct node *node, qrt_error *error) {
    (void)error;
    const struct value *output = node->outputs[0];
    bool alike =
        qrt_shapes_equal(&node->inputs[MERGE_TRUE]->shape, &node->inputs[MERGE_FALSE]->shape);
    struct view result = alike
                             ? qrt_write(lowering, output)
                             : qrt_writer_temporary(lowering->writer, output->type, output->shape);
    if (!alike)
        qrt_alias(lowering, output, result);
    EMIT(lowering, STEP_BRANCH, NULL, {0}, qrt_read(lowering, node->inputs[MERGE_TOKEN]));
    copy_side(lowering, result, node->inputs[MERGE_TRUE]);
    qrt_writer_else(lowering->writer);
    copy_side(lowering, result, node->inputs[MERGE_FALSE]);
    qrt_writer_end(lowering->writer);
    return true;
}

const struct op qrt_op_merge = {
    .name = "merge",
    .attributes_bytes = sizeof(struct shape),
    .infer = infer_merge,
    .evaluate = evaluate_merge,
    .lower = lower_merge,
};
