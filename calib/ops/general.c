/* The ops that are one general step each, on any type. The step is also their plain loop. */
#include "calib/ops/common.h"
#include "calib/pack/lowering.h"

static enum step_code code_of(const struct op *op) {
    return op == &qrt_op_scan       ? STEP_SCAN
           : op == &qrt_op_gather   ? STEP_GATHER
           : op == &qrt_op_scatter  ? STEP_SCATTER
           : op == &qrt_op_top      ? STEP_TOP
           : op == &qrt_op_find     ? STEP_FIND
           : op == &qrt_op_suppress ? STEP_SUPPRESS
                                    : STEP_COMPUTE;
}

/* The shape to which an input's axes of size 1 are stretched. */
static struct shape stretched(const struct node *node, int index) {
    enum step_code code = code_of(node->op);
    const struct shape *output = &node->outputs[0]->shape;
    struct shape shape = code == STEP_COMPUTE ? *output : node->inputs[index]->shape;
    if ((code == STEP_GATHER || code == STEP_SCATTER) && index == 1) {
        shape.dims[0] = output->dims[0];
        shape.dims[2] = output->dims[output->rank - 1];
    }
    return shape;
}

/* A scatter's step works in place, on a copy of the node's last input. */
static int step_inputs(const struct node *node) {
    return node->input_count - (node->op == &qrt_op_scatter);
}

static bool run_step(const struct step_kind *kind, struct step *step, struct region *scratch,
                     qrt_error *error) {
    struct machine machine = {.threads = 1};
    step->machine = &machine;
    step->state = qrt_allocate(scratch, 1, kind->state_bytes);
    if (!kind->bind(step, error) || (kind->check_data && !kind->check_data(step, error)))
        return false;
    void *memory = qrt_allocate(scratch, 1, (size_t)step->scratch_bytes);
    for (int64_t task = 0; task < step->task_count; task++)
        kind->run(step, task, memory);
    return true;
}

static bool attempt(const struct evaluation *evaluation, struct region *scratch, qrt_error *error) {
    const struct node *node = evaluation->node;
    struct tensor inputs[STEP_MAX_INPUTS], output = qrt_array_tensor(evaluation->outputs);
    struct step step = {.params = node->attributes, .outputs = {&output}};
    if (qrt_tensor_elements(&output) == 0)
        return true;
    for (int i = 0; i < node->input_count; i++) {
        struct shape shape = stretched(node, i);
        inputs[i] = qrt_array_tensor(&evaluation->inputs[i]);
        for (int axis = 0; axis < shape.rank; axis++)
            if (node->inputs[i]->shape.dims[axis] == DIM_ONE) {
                inputs[i].shape[axis] = evaluation->dims[shape.dims[axis]];
                inputs[i].strides[axis] = 0;
            }
        if (i < step_inputs(node))
            step.inputs[i] = &inputs[i];
        else
            qrt_tensor_copy(&output, &inputs[i]);
    }
    return run_step(qrt_step_kind(code_of(node->op)), &step, scratch, error);
}

static bool lower(struct lowering *lowering, const struct node *node, qrt_error *error) {
    (void)error;
    struct step_draft step = {.code = code_of(node->op),
                              .params = node->attributes,
                              .outputs = {qrt_write(lowering, node->outputs[0])}};
    for (int i = 0; i < node->input_count; i++) {
        struct shape shape = stretched(node, i);
        struct view input = qrt_view_broadcast(qrt_read(lowering, node->inputs[i]), &shape);
        if (i < step_inputs(node))
            step.inputs[i] = input;
        else
            EMIT(lowering, STEP_COPY, NULL, step.outputs[0], input);
    }
    qrt_emit(lowering, step);
    return true;
}

#define GENERAL_OP(id, attributes)                                                                 \
    .name = #id, .attributes_bytes = (attributes), .infer = infer_##id, .attempt = attempt

static bool set_output(struct node *node, qrt_type type, struct shape shape) {
    node->outputs[0]->type = type;
    node->outputs[0]->shape = shape;
    return true;
}

/* Compute and math. */

bool qrt_computes(const struct node *node, enum compute_function function) {
    return node && (node->op == &qrt_op_compute || node->op == &qrt_op_math) &&
           ((const struct compute_params *)node->attributes)->function == function;
}

static bool infer_compute(struct graph *graph, struct node *node, qrt_error *error) {
    const struct compute_attributes *compute = node->attributes;
    struct shape shape = node->inputs[0]->shape;
    for (int i = 1; i < node->input_count; i++)
        if (!qrt_infer_broadcast(graph, &shape, &node->inputs[i]->shape, error))
            return false;
    return set_output(node, compute->type, shape);
}

const struct op qrt_op_compute = {
    GENERAL_OP(compute, sizeof(struct compute_attributes)),
    .rule = RULE_FLOAT,
    .lower = lower,
    .permute = qrt_permute_nothing,
};

static bool infer_math(struct graph *graph, struct node *node, qrt_error *error) {
    return qrt_infer_elementwise(graph, node, error);
}

static float math_scalar(const struct node *node, float x) {
    union lanes operands[COMPUTE_MAX_OPERANDS];
    operands[0].reals[0] = x;
    qrt_compute_reals(*(const struct compute_params *)node->attributes, operands, 1);
    return (float)operands[0].reals[0];
}

static bool lower_math(struct lowering *lowering, const struct node *node, qrt_error *error) {
    return (node->inputs[0]->quantization ? qrt_op_unary.lower : lower)(lowering, node, error);
}

const struct op qrt_op_math = {
    GENERAL_OP(math, sizeof(struct compute_params)),
    .rule = RULE_RESCALES,
    .lower = lower_math,
    .scalar = math_scalar,
    .permute = qrt_permute_nothing,
};

/* The others. Their builders give them inputs of the right ranks. */

static bool infer_scan(struct graph *graph, struct node *node, qrt_error *error) {
    (void)graph, (void)error;
    struct shape shape = node->inputs[0]->shape;
    if (((const struct scan_params *)node->attributes)->mode == SCAN_TOTAL)
        shape.dims[1] = DIM_ONE;
    return qrt_infer_output(node, &shape);
}

static bool infer_indices(const struct value *indices, qrt_error *error) {
    return indices->type == QRT_I32 || indices->type == QRT_I64 ||
           qrt_fail(error, "its indices should be i32 or i64, but are %s",
                    qrt_type_name(indices->type));
}

static bool infer_gather(struct graph *graph, struct node *node, qrt_error *error) {
    (void)graph;
    const struct shape *table = &node->inputs[0]->shape;
    struct shape list = {
        3, {table->dims[0], node->inputs[1]->shape.dims[1], table->dims[table->rank - 1]}};
    return infer_indices(node->inputs[1], error) && qrt_infer_output(node, &list);
}

static bool infer_scatter(struct graph *graph, struct node *node, qrt_error *error) {
    (void)graph;
    const struct value *list = node->inputs[0], *table = node->inputs[2];
    if (list->type != table->type)
        return qrt_fail(error, "its updates are %s, but its data is %s", qrt_type_name(list->type),
                        qrt_type_name(table->type));
    return infer_indices(node->inputs[1], error) && qrt_infer_output(node, &table->shape);
}

static bool infer_top(struct graph *graph, struct node *node, qrt_error *error) {
    dim_id count = ((const struct top_attributes *)node->attributes)->count;
    struct shape shape = node->inputs[0]->shape;
    if (qrt_dim_bounds(graph->dims, qrt_dim_subtract(graph->dims, shape.dims[1], count)).max < 0)
        return qrt_fail(error, "it cannot pick %s of %s elements", qrt_dim_text(graph->dims, count),
                        qrt_dim_text(graph->dims, shape.dims[1]));
    shape.dims[1] = count;
    return set_output(node, QRT_I64, shape);
}

static bool infer_find(struct graph *graph, struct node *node, qrt_error *error) {
    (void)error;
    dim_id length = qrt_dim_add(graph->dims, node->inputs[0]->shape.dims[0], DIM_ONE);
    return set_output(node, QRT_I64, (struct shape){1, {length}});
}

static bool infer_suppress(struct graph *graph, struct node *node, qrt_error *error) {
    (void)graph;
    struct shape shape = node->inputs[SUPPRESS_SCORES]->shape;
    shape.dims[2] = *(const dim_id *)node->attributes;
    for (int i = 0; i < node->input_count; i++)
        if (!qrt_infer_real(node->inputs[i], error))
            return false;
    return set_output(node, QRT_I64, shape);
}

#define FLOAT_OP(id, attributes)                                                                   \
    const struct op qrt_op_##id = {GENERAL_OP(id, attributes), .rule = RULE_FLOAT, .lower = lower}

FLOAT_OP(scan, sizeof(struct scan_params));
FLOAT_OP(gather, 0);
FLOAT_OP(scatter, sizeof(struct scatter_params));
FLOAT_OP(top, sizeof(struct top_attributes));
FLOAT_OP(find, 0);
FLOAT_OP(suppress, sizeof(dim_id));
