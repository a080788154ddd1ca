#include "importers/onnx/schedule.h"

#include "importers/names.h"
#include "importers/onnx/translate.h"

#include <string.h>

enum { NAMES_PER_OP = 3, REPORT_BYTES = 1600 };

enum task_state { UNNEEDED, NEEDED, WAITING, SCHEDULED };

struct task {
    const onnx_node *node;
    enum task_state state;
    size_t next_input;
};

struct planner {
    struct schedule *schedule;
    struct name_map *producers; /* struct task */
    struct task **stack;
    size_t depth;
};

/* Marking. */

static void need(struct planner *planner, const char *name) {
    qrt_name_map_set(planner->schedule->needed, name, planner);
    struct task *task = qrt_name_map_get(planner->producers, name);
    if (task && task->state == UNNEEDED) {
        task->state = NEEDED;
        planner->stack[planner->depth++] = task;
    }
}

/* A subgraph reads outer tensors without listing them. */
static void need_inputs(struct planner *planner, const onnx_node *node) {
    for (size_t i = 0; i < node->n_inputs; i++)
        need(planner, node->inputs[i]);
    for (size_t i = 0; i < node->n_attributes; i++) {
        const onnx_graph *body = node->attributes[i]->graph;
        for (size_t j = 0; body && j < body->n_nodes; j++)
            need_inputs(planner, body->nodes[j]);
    }
}

/* Unsupported ops. */

struct gap {
    const char *op;
    const onnx_node *nodes[NAMES_PER_OP];
    size_t count;
};

struct gaps {
    struct name_map *by_op;
    struct gap **items;
    size_t count;
};

static void find_gaps(struct region *region, const onnx_node *node, struct gaps *gaps) {
    if (!qrt_onnx_translator(node)) {
        const char *op = qrt_onnx_is_standard_domain(node->domain)
                             ? node->op
                             : qrt_format(region, "%s.%s", node->domain, node->op);
        struct gap *gap = qrt_name_map_get(gaps->by_op, op);
        if (!gap) {
            gap = qrt_duplicate(region, &(struct gap){.op = op}, sizeof *gap);
            qrt_name_map_set(gaps->by_op, op, gap);
            APPEND(region, gaps->items, gaps->count, gap);
        }
        if (gap->count < NAMES_PER_OP)
            gap->nodes[gap->count] = node;
        gap->count++;
    }
    for (size_t i = 0; i < node->n_attributes; i++) {
        const onnx_graph *body = node->attributes[i]->graph;
        for (size_t j = 0; body && j < body->n_nodes; j++)
            find_gaps(region, body->nodes[j], gaps);
    }
}

static const char *list_gaps(struct region *region, const struct gaps *gaps, size_t names_per_op) {
    const char *text = "";
    for (size_t i = 0; i < gaps->count && strlen(text) <= REPORT_BYTES; i++) {
        const struct gap *gap = gaps->items[i];
        struct name_list names = {.limit = names_per_op};
        for (size_t j = 0; j < gap->count; j++)
            qrt_name_list_add(region, &names,
                              j < names_per_op ? qrt_onnx_node_name(gap->nodes[j]) : NULL);
        text = qrt_format(region, "%s\n  %s, %zu node%s%s%s", text, gap->op, gap->count,
                          gap->count == 1 ? "" : "s", names_per_op ? ": " : "",
                          names_per_op ? qrt_name_list_text(region, &names) : "");
    }
    return text;
}

static bool report_gaps(struct region *region, const struct gaps *gaps, qrt_error *error) {
    size_t names_per_op = NAMES_PER_OP; /* Fewer, if that is what it takes to list every op. */
    const char *list = list_gaps(region, gaps, names_per_op);
    while (names_per_op > 0 && strlen(list) > REPORT_BYTES)
        list = list_gaps(region, gaps, --names_per_op);
    return qrt_fail(error,
                    "the model uses %zu op%s that qrt does not support; export it without %s, or "
                    "cut the graph earlier with --outputs:%s",
                    gaps->count, gaps->count == 1 ? "" : "s", gaps->count == 1 ? "that" : "them",
                    list);
}

/* Ordering. The format asks for sorted nodes, but edited models often are not. */

static bool schedule_task(struct planner *planner, struct task *root, qrt_error *error) {
    planner->stack[planner->depth++] = root;
    while (planner->depth > 0) {
        struct task *task = planner->stack[planner->depth - 1];
        task->state = WAITING;
        if (task->next_input == task->node->n_inputs) {
            task->state = SCHEDULED;
            planner->schedule->nodes[planner->schedule->node_count++] = task->node;
            planner->depth--;
            continue;
        }
        const char *input = task->node->inputs[task->next_input++];
        struct task *producer = qrt_name_map_get(planner->producers, input);
        if (producer && producer->state == WAITING)
            return qrt_fail(error, "the model is damaged: tensor '%s' depends on itself", input);
        if (producer && producer->state == NEEDED)
            planner->stack[planner->depth++] = producer;
    }
    return true;
}

static bool index_producers(struct planner *planner, struct task *task, qrt_error *error) {
    for (size_t i = 0; i < task->node->n_outputs; i++) {
        const char *name = task->node->outputs[i];
        if (qrt_name_map_get(planner->producers, name))
            return qrt_fail(error, "the model is damaged: two nodes write tensor '%s'", name);
        if (*name)
            qrt_name_map_set(planner->producers, name, task);
    }
    return true;
}

bool qrt_onnx_schedule(struct region *region, const onnx_graph *graph, struct schedule *schedule,
                       qrt_error *error) {
    struct planner planner = {.schedule = schedule,
                              .producers = qrt_name_map_create(region),
                              .stack = NEW(region, struct task *, graph->n_nodes)};
    schedule->needed = qrt_name_map_create(region);
    schedule->nodes = NEW(region, const onnx_node *, graph->n_nodes);
    struct task *tasks = NEW(region, struct task, graph->n_nodes);
    for (size_t i = 0; i < graph->n_nodes; i++) {
        tasks[i].node = graph->nodes[i];
        if (!index_producers(&planner, &tasks[i], error))
            return false;
    }

    for (size_t i = 0; i < schedule->output_count; i++)
        need(&planner, schedule->outputs[i]);
    while (planner.depth > 0)
        need_inputs(&planner, planner.stack[--planner.depth]->node);

    struct gaps gaps = {.by_op = qrt_name_map_create(region)};
    for (size_t i = 0; i < graph->n_nodes; i++)
        if (tasks[i].state == NEEDED)
            find_gaps(region, tasks[i].node, &gaps);
    if (gaps.count > 0)
        return report_gaps(region, &gaps, error);

    for (size_t i = 0; i < graph->n_nodes; i++)
        if (tasks[i].state == NEEDED && !schedule_task(&planner, &tasks[i], error))
            return false;
    return true;
}
