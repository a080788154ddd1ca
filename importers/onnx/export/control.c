/* Branches and loops: the nodes between two markers become a subgraph. See calib/ops/control.h. */
#include "importers/onnx/export/writer.h"

#include "calib/graph/blocks.h"
#include "calib/ops/control.h"

#define NOTHING ((struct held){0})

static struct held *held_of(struct onnx_writer *writer, const struct value *value) {
    return &writer->values[value->id];
}

static void open_body(struct onnx_writer *writer) {
    qrt_onnx_open_scope(writer, qrt_onnx_new_name(writer, "body"));
}

static onnx_graph *close_body(struct onnx_writer *writer) {
    onnx_graph *body = writer->scope->graph;
    writer->scope = writer->scope->outer;
    return body;
}

/* A body's output must be made inside it. */
static void give(struct onnx_writer *writer, const char *name, const struct value *like) {
    onnx_graph *body = writer->scope->graph;
    onnx_port *port = qrt_onnx_port(writer, OP(writer, "Identity", name), like->type, &like->shape);
    APPEND(writer->region, body->outputs, body->n_outputs, port);
}

static void give_value(struct onnx_writer *writer, const struct value *value) {
    give(writer, qrt_onnx_read(writer, value, IN_ORDER), value);
}

/* Makes the last node's next output hold `value`. */
static void receive(struct onnx_writer *writer, const struct value *value, size_t index) {
    const char *name = index == 0 ? writer->last->outputs[0] : qrt_onnx_add_output(writer);
    *held_of(writer, value) = (struct held){name, IN_ORDER, NULL};
}

/* If. Its results are the merges that use the token of its end. */

static const char *branch_obstacle(const struct graph *graph, const struct node *node) {
    (void)graph;
    return ((const struct branch_end_attributes *)node->attributes)->fails
               ? "a branch that does not fit the input sizes"
               : NULL;
}

static void give_results(struct onnx_writer *writer, const struct node *end, int side) {
    const struct value *token = end->outputs[0];
    for (int i = 0; i < token->use_count; i++)
        give_value(writer, token->uses[i].node->inputs[side]);
}

static struct held write_if(struct onnx_writer *writer, const struct node *node) {
    struct held condition = qrt_onnx_find(writer, node->inputs[0]);
    open_body(writer);
    return condition;
}

static struct held write_else(struct onnx_writer *writer, const struct node *node) {
    give_results(writer, qrt_block_end(node), MERGE_TRUE);
    onnx_graph *then_branch = close_body(writer);
    open_body(writer);
    writer->scope->then_branch = then_branch;
    return *held_of(writer, node->inputs[0]);
}

static struct held write_end_if(struct onnx_writer *writer, const struct node *node) {
    const struct value *token = node->outputs[0];
    give_results(writer, node, MERGE_FALSE);
    onnx_graph *then_branch = writer->scope->then_branch, *else_branch = close_body(writer);
    OP(writer, "If", held_of(writer, node->inputs[0])->name);
    qrt_onnx_set(writer, "then_branch", ONNX_GRAPH)->graph = then_branch;
    qrt_onnx_set(writer, "else_branch", ONNX_GRAPH)->graph = else_branch;
    for (int i = 0; i < token->use_count; i++)
        receive(writer, token->uses[i].node->outputs[0], (size_t)i);
    return NOTHING;
}

static struct held write_merge(struct onnx_writer *writer, const struct node *node) {
    return *held_of(writer, node->outputs[0]);
}

/* Loop. A variable is held by the body's input, and afterwards by the loop's output. */

struct loop_parts {
    const struct node *start;
    const struct value *counter, *going, *goes_on; /* The last may be NULL. */
    /* A NULL next value is the counter's, which is carried only if it is read afterwards. */
    struct carried {
        const struct value *variable, *next;
    } * carried;
    size_t count;
};

static struct loop_parts parts_of(struct region *region, const struct node *end) {
    const struct node *start = end->inputs[END_LOOP_TOKEN]->producer;
    struct loop_parts loop = {.start = start,
                              .counter = start->inputs[LOOP_INPUT_COUNTER],
                              .going = start->inputs[LOOP_INPUT_CONDITION]};
    for (int i = END_LOOP_PAIRS; i < end->input_count; i += 2)
        if (end->inputs[i] == loop.going)
            loop.goes_on = end->inputs[i + 1];
        else
            APPEND(region, loop.carried, loop.count,
                   (struct carried){end->inputs[i], end->inputs[i + 1]});
    bool counted = false;
    for (int i = 0; i < end->outputs[0]->use_count; i++)
        counted |= end->outputs[0]->uses[i].node->inputs[1] == loop.counter;
    if (counted)
        APPEND(region, loop.carried, loop.count, (struct carried){loop.counter, NULL});
    return loop;
}

static struct held take(struct onnx_writer *writer, const struct value *variable) {
    onnx_graph *body = writer->scope->graph;
    const char *name = qrt_onnx_new_name(writer, "carried");
    APPEND(writer->region, body->inputs, body->n_inputs,
           qrt_onnx_port(writer, name, variable->type, &variable->shape));
    return (struct held){name, IN_ORDER, NULL};
}

static struct held write_loop(struct onnx_writer *writer, const struct node *node) {
    struct loop_parts loop = parts_of(writer->region, qrt_block_end(node));
    open_body(writer);
    *held_of(writer, loop.counter) = take(writer, loop.counter);
    *held_of(writer, loop.going) = take(writer, loop.going);
    for (size_t i = 0; i < loop.count; i++) {
        struct held input = take(writer, loop.carried[i].variable);
        if (loop.carried[i].next)
            *held_of(writer, loop.carried[i].variable) = input;
    }
    return NOTHING;
}

static struct held write_read(struct onnx_writer *writer, const struct node *node) {
    return *held_of(writer, node->inputs[1]);
}

/* The collect of this loop that follows `node`, or NULL. */
static const struct node *next_collect(const struct loop_parts *loop, const struct node *node) {
    for (node = node->next;
         node->op != &qrt_op_end_loop || node->inputs[END_LOOP_COUNTER] != loop->counter;
         node = node->next)
        if (node->op == &qrt_op_collect && node->inputs[0] == loop->counter)
            return node;
    return NULL;
}

static onnx_graph *finish_body(struct onnx_writer *writer, const struct loop_parts *loop) {
    if (loop->goes_on)
        give_value(writer, loop->goes_on);
    else
        give(writer, held_of(writer, loop->going)->name, loop->going);
    for (size_t i = 0; i < loop->count; i++)
        if (loop->carried[i].next)
            give_value(writer, loop->carried[i].next);
        else
            give(writer,
                 OP(writer, "Add", held_of(writer, loop->counter)->name,
                    qrt_onnx_emit_scalar(writer, QRT_I64, 1)),
                 loop->counter);
    for (const struct node *rows = loop->start; (rows = next_collect(loop, rows));)
        give_value(writer, rows->inputs[1]);
    return close_body(writer);
}

static struct held write_end_loop(struct onnx_writer *writer, const struct node *node) {
    struct loop_parts loop = parts_of(writer->region, node);
    onnx_graph *body = finish_body(writer, &loop);
    const char **inputs = NEW(writer->region, const char *, 2 + loop.count);
    inputs[0] = qrt_onnx_read(writer, loop.start->inputs[LOOP_INPUT_TRIPS], IN_ORDER);
    inputs[1] = qrt_onnx_read(writer, loop.going->producer->inputs[0], IN_ORDER);
    for (size_t i = 0; i < loop.count; i++)
        inputs[2 + i] =
            qrt_onnx_read(writer, loop.carried[i].variable->producer->inputs[0], IN_ORDER);
    qrt_onnx_emit(writer, "Loop", inputs, 2 + loop.count);
    qrt_onnx_set(writer, "body", ONNX_GRAPH)->graph = body;
    size_t output = 0;
    for (; output < loop.count; output++)
        receive(writer, loop.carried[output].variable, output);
    for (const struct node *rows = loop.start; (rows = next_collect(&loop, rows));)
        receive(writer, rows->outputs[0], output++);
    return NOTHING;
}

const struct op_writer qrt_onnx_control_writers[] = {
    {&qrt_op_if, write_if, NULL},
    {&qrt_op_else, write_else, branch_obstacle},
    {&qrt_op_end_if, write_end_if, branch_obstacle},
    {&qrt_op_merge, write_merge, NULL},
    {&qrt_op_variable, NULL, NULL},
    {&qrt_op_loop, write_loop, NULL},
    {&qrt_op_read, write_read, NULL},
    {&qrt_op_collect, NULL, NULL},
    {&qrt_op_end_loop, write_end_loop, NULL},
    {0},
};
