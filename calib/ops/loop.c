/* The ops of a loop. A variable is the one kind of value that changes after it is written, so only
 * the ops here use one. */
#include "calib/graph/blocks.h"
#include "calib/ops/common.h"
#include "calib/ops/control.h"
#include "calib/pack/lowering.h"

#include <inttypes.h>
#include <string.h>

static size_t bytes_of(const struct array *array) {
    return qrt_tensor_bytes(array->type, &array->shape);
}

/* variable and read. */

static bool infer_variable(struct graph *graph, struct node *node, qrt_error *error) {
    (void)graph, (void)error;
    return qrt_infer_output(node, &node->inputs[0]->shape);
}

static void copy_last_input(const struct evaluation *evaluation) {
    if (bytes_of(evaluation->outputs) > 0) /* With no trips, nothing was collected. */
        memcpy(evaluation->outputs->data,
               evaluation->inputs[evaluation->node->input_count - 1].data,
               bytes_of(evaluation->outputs));
}

static bool lower_variable(struct lowering *lowering, const struct node *node, qrt_error *error) {
    (void)error;
    EMIT(lowering, STEP_COPY, NULL, qrt_write(lowering, node->outputs[0]),
         qrt_read(lowering, node->inputs[0]));
    return true;
}

const struct op qrt_op_variable = {
    .name = "variable",
    .infer = infer_variable,
    .evaluate = copy_last_input,
    .lower = lower_variable,
    .control = CHANGES,
};

static bool infer_read(struct graph *graph, struct node *node, qrt_error *error) {
    (void)graph, (void)error;
    node->outputs[0]->type = node->inputs[1]->type;
    node->outputs[0]->shape = *(const struct shape *)node->attributes;
    return true;
}

static bool lower_read(struct lowering *lowering, const struct node *node, qrt_error *error) {
    (void)error;
    struct view view = qrt_read(lowering, node->inputs[1]);
    view.shape = node->outputs[0]->shape;
    qrt_alias(lowering, node->outputs[0], view);
    return true;
}

const struct op qrt_op_read = {
    .name = "read",
    .attributes_bytes = sizeof(struct shape),
    .infer = infer_read,
    .evaluate = copy_last_input,
    .lower = lower_read,
};

/* collect. */

static bool infer_collect(struct graph *graph, struct node *node, qrt_error *error) {
    const struct value *row = node->inputs[1];
    struct value *output = node->outputs[0];
    if (row->shape.rank == QRT_MAX_RANK)
        return qrt_fail(error, "a stack of %s would have more than %d axes",
                        qrt_shape_name(graph, &row->shape), QRT_MAX_RANK);
    output->type = row->type;
    output->shape.rank = row->shape.rank + 1;
    output->shape.dims[0] = ((const struct collect_attributes *)node->attributes)->rows;
    memcpy(output->shape.dims + 1, row->shape.dims, (size_t)row->shape.rank * sizeof(dim_id));
    return true;
}

static void evaluate_collect(const struct evaluation *evaluation) {
    size_t trip = (size_t)(*(const int64_t *)evaluation->inputs[0].data);
    const struct array *row = &evaluation->inputs[1];
    memcpy((char *)evaluation->outputs->data + trip * bytes_of(row), row->data, bytes_of(row));
}

bool qrt_adds_to_output(const struct node *node, const struct array *inputs) {
    return node->op == &qrt_op_collect && *(const int64_t *)inputs[0].data > 0;
}

static bool lower_collect(struct lowering *lowering, const struct node *node, qrt_error *error) {
    (void)error;
    const struct shape *shape = &node->outputs[0]->shape;
    dim_id length = qrt_dim_product(lowering->dims, shape->dims + 1, shape->rank - 1);
    struct view row =
        qrt_as_shape(lowering, qrt_read(lowering, node->inputs[1]), &(struct shape){1, {length}});
    EMIT(lowering, STEP_STORE_ROW, NULL,
         qrt_write_as(lowering, node->outputs[0], &(struct shape){2, {shape->dims[0], length}}),
         qrt_as_rows(lowering, row), qrt_read(lowering, node->inputs[0]));
    return true;
}

const struct op qrt_op_collect = {
    .name = "collect",
    .attributes_bytes = sizeof(struct collect_attributes),
    .infer = infer_collect,
    .evaluate = evaluate_collect,
    .lower = lower_collect,
    .control = CHANGES,
};

/* loop. Its tokens hold nothing. */

static void evaluate_nothing(const struct evaluation *evaluation) {
    (void)evaluation;
}

static bool jump_loop(const struct evaluation *evaluation, const struct node **next,
                      qrt_error *error) {
    const struct array *inputs = evaluation->inputs;
    int64_t trip = *(const int64_t *)inputs[LOOP_INPUT_COUNTER].data;
    if (trip >= *(const int64_t *)inputs[LOOP_INPUT_TRIPS].data ||
        !*(const uint8_t *)inputs[LOOP_INPUT_CONDITION].data)
        *next = qrt_block_end(evaluation->node)->next;
    else if (trip == ((const struct loop_params *)evaluation->node->attributes)->max_trips)
        return qrt_fail(error,
                        "loop '%s' did not end within its limit of %" PRId64
                        " trips; raise that with --dim trips=1..MAX",
                        evaluation->node->name, trip);
    return true;
}

static bool lower_loop(struct lowering *lowering, const struct node *node, qrt_error *error) {
    (void)error;
    struct view condition = qrt_read(lowering, node->inputs[LOOP_INPUT_CONDITION]);
    EMIT(lowering, STEP_LOOP, node->attributes,
         qrt_read(lowering, node->inputs[LOOP_INPUT_COUNTER]), [LOOP_CONDITION] = condition,
         [LOOP_TRIPS] = qrt_read(lowering, node->inputs[LOOP_INPUT_TRIPS]));
    qrt_alias(lowering, node->outputs[0], condition);
    return true;
}

const struct op qrt_op_loop = {
    .name = "loop",
    .attributes_bytes = sizeof(struct loop_params),
    .infer = qrt_infer_token,
    .evaluate = evaluate_nothing,
    .lower = lower_loop,
    .control = OPENS_BLOCK | REPEATS,
    .jump = jump_loop,
};

/* end_loop. */

static bool accepts_next_values(const struct node *node, const int64_t *dims) {
    for (int i = END_LOOP_PAIRS; i < node->input_count; i += 2)
        for (int axis = 0; axis < node->inputs[i]->shape.rank; axis++)
            if (dims[node->inputs[i]->shape.dims[axis]] !=
                dims[node->inputs[i + 1]->shape.dims[axis]])
                return false;
    return true;
}

/* A read is a copy here, so no next value is a variable's memory. */
static void evaluate_end_loop(const struct evaluation *evaluation) {
    const struct array *inputs = evaluation->inputs;
    ++*(int64_t *)inputs[END_LOOP_COUNTER].data;
    for (int i = END_LOOP_PAIRS; i < evaluation->node->input_count; i += 2)
        memcpy(inputs[i].data, inputs[i + 1].data, bytes_of(&inputs[i]));
}

static bool jump_end_loop(const struct evaluation *evaluation, const struct node **next,
                          qrt_error *error) {
    (void)error;
    *next = evaluation->node->inputs[END_LOOP_TOKEN]->producer;
    return true;
}

static bool is_in_variable(struct lowering *lowering, const struct node *node, struct view view) {
    for (int i = END_LOOP_PAIRS; i < node->input_count; i += 2)
        if (qrt_read(lowering, node->inputs[i]).buffer == view.buffer)
            return true;
    return false;
}

/* In a plan a read is a view. So a next value that lies in a variable, as when two swap, is set
 * aside before any is overwritten. */
static bool lower_end_loop(struct lowering *lowering, const struct node *node, qrt_error *error) {
    (void)error;
    struct view *next = NEW(lowering->graph->region, struct view, node->input_count);
    for (int i = END_LOOP_PAIRS; i < node->input_count; i += 2) {
        struct view view = next[i] = qrt_read(lowering, node->inputs[i + 1]);
        if (!is_in_variable(lowering, node, view))
            continue;
        next[i] = qrt_writer_temporary(lowering->writer, view.type, view.shape);
        EMIT(lowering, STEP_COPY, NULL, next[i], view);
    }
    for (int i = END_LOOP_PAIRS; i < node->input_count; i += 2)
        EMIT(lowering, STEP_COPY, NULL, qrt_read(lowering, node->inputs[i]), next[i]);
    qrt_writer_end(lowering->writer);
    qrt_alias(lowering, node->outputs[0], qrt_read(lowering, node->inputs[END_LOOP_TOKEN]));
    return true;
}

const struct op qrt_op_end_loop = {
    .name = "end_loop",
    .infer = qrt_infer_token,
    .evaluate = evaluate_end_loop,
    .lower = lower_end_loop,
    .accepts = accepts_next_values,
    .control = CLOSES_BLOCK | REPEATS,
    .jump = jump_end_loop,
};
