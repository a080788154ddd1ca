#include "importers/common/schedule.h"

#include "importers/common/names.h"

#include <string.h>

enum { NAMES_PER_OP = 3, REPORT_BYTES = 1600, LISTED_NAMES = 8 };

enum task_state { UNNEEDED, NEEDED, WAITING, SCHEDULED };

struct task {
    const struct source_node *node;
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

static void mark_needed(struct planner *planner) {
    for (size_t i = 0; i < planner->schedule->output_count; i++)
        need(planner, planner->schedule->outputs[i]);
    while (planner->depth > 0) {
        struct tensor_names inputs = planner->stack[--planner->depth]->node->inputs;
        for (size_t i = 0; i < inputs.count; i++)
            need(planner, inputs.items[i]);
    }
}

/* Unsupported ops. */

struct gap {
    const char *op;
    const struct source_node *nodes[NAMES_PER_OP];
    size_t count;
};

struct gaps {
    struct name_map *by_op;
    struct gap **items;
    size_t count;
    int branch_depth;
    bool certain; /* One lies outside all branches. */
};

static void find_gaps(struct region *region, const struct source_node *node, struct gaps *gaps) {
    const char *op = node->unsupported;
    if (op) {
        struct gap *gap = qrt_name_map_get(gaps->by_op, op);
        if (!gap) {
            gap = qrt_duplicate(region, &(struct gap){.op = op}, sizeof *gap);
            qrt_name_map_set(gaps->by_op, op, gap);
            APPEND(region, gaps->items, gaps->count, gap);
        }
        if (gap->count < NAMES_PER_OP)
            gap->nodes[gap->count] = node;
        gap->count++;
        gaps->certain |= gaps->branch_depth == 0;
    }
    gaps->branch_depth += node->branches;
    for (size_t i = 0; i < node->inner_count; i++)
        find_gaps(region, &node->inner[i], gaps);
    gaps->branch_depth -= node->branches;
}

static const char *list_gaps(struct region *region, const struct gaps *gaps, size_t names_per_op) {
    const char *text = "";
    for (size_t i = 0; i < gaps->count && strlen(text) <= REPORT_BYTES; i++) {
        const struct gap *gap = gaps->items[i];
        struct name_list names = {.limit = names_per_op};
        for (size_t j = 0; j < gap->count; j++)
            qrt_name_list_add(region, &names, j < names_per_op ? gap->nodes[j]->name : NULL);
        text = qrt_format(region, "%s\n  %s, %zu node%s%s%s", text, gap->op, gap->count,
                          gap->count == 1 ? "" : "s", names_per_op ? ": " : "",
                          names_per_op ? qrt_name_list_text(region, &names) : "");
    }
    return text;
}

static void report_gaps(struct region *region, const struct gaps *gaps, qrt_error *error) {
    size_t names_per_op = NAMES_PER_OP; /* Fewer, if that is what it takes to list every op. */
    const char *list = list_gaps(region, gaps, names_per_op);
    while (names_per_op > 0 && strlen(list) > REPORT_BYTES)
        list = list_gaps(region, gaps, --names_per_op);
    qrt_error_set(error, QRT_FAILED,
                  "the model uses %zu op%s that qrt does not support; export it without %s, or "
                  "cut the graph with --inputs or --outputs:%s",
                  gaps->count, gaps->count == 1 ? "" : "s", gaps->count == 1 ? "that" : "them",
                  list);
}

bool qrt_check_supported(struct region *region, const struct source_node *nodes, size_t count,
                         qrt_error *error) {
    struct gaps gaps = {.by_op = qrt_name_map_create(region)};
    for (size_t i = 0; i < count; i++)
        find_gaps(region, &nodes[i], &gaps);
    if (gaps.count > 0)
        report_gaps(region, &gaps, error);
    return gaps.count == 0;
}

/* Ordering. Even where a format asks for sorted nodes, edited models often are not. */

static bool schedule_task(struct planner *planner, struct task *root, qrt_error *error) {
    planner->stack[planner->depth++] = root;
    while (planner->depth > 0) {
        struct task *task = planner->stack[planner->depth - 1];
        task->state = WAITING;
        if (task->next_input == task->node->inputs.count) {
            task->state = SCHEDULED;
            planner->schedule->nodes[planner->schedule->node_count++] = task->node->source;
            planner->depth--;
            continue;
        }
        const char *input = task->node->inputs.items[task->next_input++];
        struct task *producer = qrt_name_map_get(planner->producers, input);
        if (producer && producer->state == WAITING)
            return qrt_fail(error, "the model is damaged: tensor '%s' depends on itself", input);
        if (producer && producer->state == NEEDED)
            planner->stack[planner->depth++] = producer;
    }
    return true;
}

static bool index_producers(struct planner *planner, struct task *task, qrt_error *error) {
    for (size_t i = 0; i < task->node->outputs.count; i++) {
        const char *name = task->node->outputs.items[i];
        if (qrt_name_map_get(planner->producers, name))
            return qrt_fail(error, "the model is damaged: two nodes write tensor '%s'", name);
        if (*name && !qrt_name_map_get(planner->schedule->fed, name))
            qrt_name_map_set(planner->producers, name, task);
    }
    return true;
}

/* Cuts. */

static bool check_exists(struct region *region, const struct source_graph *graph,
                         const char *option, const char *name, qrt_error *error) {
    struct name_list declared = {.limit = LISTED_NAMES}, similar = {.limit = LISTED_NAMES};
    for (size_t i = 0; i < graph->inputs.count; i++)
        if (strcmp(graph->inputs.items[i], name) == 0)
            return true;
    for (const struct source_node *node = graph->nodes;
         node < END_OF(graph->nodes, graph->node_count); node++)
        for (size_t i = 0; i < node->outputs.count; i++) {
            const char *tensor = node->outputs.items[i];
            if (*tensor && strcmp(tensor, name) == 0)
                return true;
            if (strcasestr(tensor, name) || strcmp(node->name, name) == 0)
                qrt_name_list_add(region, &similar, tensor);
        }
    struct tensor_names ports = strcmp(option, "inputs") == 0 ? graph->inputs : graph->outputs;
    for (size_t i = 0; i < ports.count; i++)
        qrt_name_list_add(region, &declared, ports.items[i]);
    return qrt_fail(error, "--%s names '%s', which is no tensor of the model; its %s are %s%s%s",
                    option, name, option, qrt_name_list_text(region, &declared),
                    similar.count ? ", and similar tensors are " : "",
                    similar.count ? qrt_name_list_text(region, &similar) : "");
}

static bool choose_ends(struct region *region, const struct source_graph *graph,
                        const struct import_request *request, struct schedule *schedule,
                        qrt_error *error) {
    for (size_t i = 0; i < request->input_count; i++) {
        if (!check_exists(region, graph, "inputs", request->inputs[i], error))
            return false;
        qrt_name_map_set(schedule->fed, request->inputs[i], schedule);
    }
    struct name_map *seen = qrt_name_map_create(region);
    bool cut = request->output_count > 0;
    for (size_t i = 0; i < (cut ? request->output_count : graph->outputs.count); i++) {
        const char *name = cut ? request->outputs[i] : graph->outputs.items[i];
        if (cut && !check_exists(region, graph, "outputs", name, error))
            return false;
        if (!qrt_name_map_get(seen, name))
            APPEND(region, schedule->outputs, schedule->output_count, name);
        qrt_name_map_set(seen, name, seen);
    }
    return schedule->output_count > 0 ||
           qrt_fail(error, "the model has no outputs; name some with --outputs");
}

bool qrt_schedule(struct region *region, const struct source_graph *graph,
                  const struct import_request *request, struct schedule *schedule,
                  qrt_error *error) {
    *schedule = (struct schedule){.nodes = NEW(region, const void *, graph->node_count),
                                  .needed = qrt_name_map_create(region),
                                  .fed = qrt_name_map_create(region)};
    if (!choose_ends(region, graph, request, schedule, error))
        return false;
    struct planner planner = {.schedule = schedule,
                              .producers = qrt_name_map_create(region),
                              .stack = NEW(region, struct task *, graph->node_count)};
    struct task *tasks = NEW(region, struct task, graph->node_count);
    for (size_t i = 0; i < graph->node_count; i++) {
        tasks[i].node = &graph->nodes[i];
        if (!index_producers(&planner, &tasks[i], error))
            return false;
    }

    mark_needed(&planner);
    for (size_t i = 0; i < request->input_count; i++)
        if (!qrt_name_map_get(schedule->needed, request->inputs[i]))
            return qrt_fail(error, "--inputs names '%s', on which no output depends",
                            request->inputs[i]);

    struct gaps gaps = {.by_op = qrt_name_map_create(region)};
    for (size_t i = 0; i < graph->node_count; i++)
        if (tasks[i].state == NEEDED)
            find_gaps(region, tasks[i].node, &gaps);
    if (gaps.count > 0) {
        report_gaps(region, &gaps, error);
        if (gaps.certain)
            return false;
        schedule->branch_gaps = qrt_format(region, "%s", error->message);
    }

    for (size_t i = 0; i < graph->node_count; i++)
        if (tasks[i].state == NEEDED && !schedule_task(&planner, &tasks[i], error))
            return false;
    return true;
}
