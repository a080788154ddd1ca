#include "importers/export/export.h"

#include "calib/ops/ops.h"
#include "importers/export/equalize.h"

#include <string.h>

struct obstacle {
    const char *what, *first_node;
    size_t count;
};

const char *qrt_export_op_name(const struct op *op) {
    return op == &qrt_op_recurrent                       ? "a recurrent layer"
           : op == &qrt_op_suppress                      ? "non-maximum suppression"
           : op == &qrt_op_find || op == &qrt_op_measure ? "a size that the data decides"
           : op->control || op == &qrt_op_merge || op == &qrt_op_read || op == &qrt_op_collect
               ? "a branch or loop"
               : op->name;
}

static const char *list_obstacles(const struct export_format *format, const struct graph *graph) {
    struct obstacle *found = NULL;
    size_t count = 0;
    for (const struct node *node = graph->first; node; node = node->next) {
        const char *what = format->obstacle(graph, node);
        if (!what)
            continue;
        size_t i = 0;
        while (i < count && strcmp(found[i].what, what) != 0)
            i++;
        if (i == count)
            APPEND(graph->region, found, count, (struct obstacle){what, node->name, 0});
        found[i].count++;
    }
    const char *list = "";
    for (size_t i = 0; i < count; i++)
        list = qrt_format(graph->region, "%s%s%s ('%s'%s)", list, i ? ", " : "", found[i].what,
                          found[i].first_node,
                          found[i].count > 1
                              ? qrt_format(graph->region, " and %zu more", found[i].count - 1)
                              : "");
    return list;
}

void qrt_export_plan(const struct export_format *format, struct settings *settings) {
    settings->disabled[PASS_CHANNEL_RESCALING] = true;
    settings->disabled[PASS_ROW_RANGES] = true;
    settings->disabled[PASS_FLOAT_BIAS] = true;
    if (format->plan)
        format->plan(settings);
}

bool qrt_export_check(const struct export_format *format, const struct graph *graph,
                      qrt_error *error) {
    const char *obstacles = list_obstacles(format, graph);
    if (*obstacles)
        return qrt_fail(error,
                        "%s export has no form for %s; --outputs cuts a graph short of a node",
                        format->name, obstacles);
    return !format->check || format->check(graph, error);
}

bool qrt_export_write(const struct export_format *format, struct export_model model,
                      struct bytes *contents, qrt_error *error) {
    const struct build *build = model.diagnosis->build;
    model.graph = qrt_graph_clone(build->unfused->region, build->unfused);
    model.graph->error = error;
    model.unrounded = build->unrounded;
    model.planned_values = build->unfused->value_count;
    qrt_equalize_scales(model.graph);
    return format->write(&model, contents, error);
}
