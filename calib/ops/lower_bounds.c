#include "calib/ops/lower_bounds.h"

#include "calib/ops/evaluate.h"
#include "calib/ops/op.h"

#include <inttypes.h>

enum { LARGEST_TRIED = 1 << 14 };

struct search {
    const struct graph *graph;
    int64_t *symbols, *dims;
    int64_t least; /* That a size which varies may be. */
};

static bool node_fits(const struct search *search, const struct node *node) {
    const struct shape *shape = &node->outputs[0]->shape;
    for (int axis = 0; axis < shape->rank; axis++)
        if (search->dims[shape->dims[axis]] < search->least && shape->dims[axis] != DIM_ZERO)
            return false;
    return !node->op->accepts || node->op->accepts(node, search->dims);
}

/* `misfit` stays as it is if the sizes cannot even be computed. */
static bool graph_fits(const struct search *search, const struct node **misfit) {
    const struct graph *graph = search->graph;
    if (!qrt_dims_evaluate(graph->dims->entries, graph->dims->count, search->symbols, search->dims))
        return false;
    for (const struct node *node = graph->first; node; node = node->next)
        if (!qrt_node_is_measured(graph, node) && !node_fits(search, node)) {
            *misfit = node;
            return false;
        }
    return true;
}

/* Raises all symbols together until they fit, and then lowers each as far as it goes. */
static bool find_smallest(const struct search *search) {
    const struct dim_table *table = search->graph->dims;
    const struct node *misfit;
    int64_t size = 0;
    do {
        if (++size > LARGEST_TRIED)
            return false;
        for (uint32_t i = 0; i < table->symbol_count; i++)
            search->symbols[i] =
                min_i64(max_i64(size, table->symbols[i].min), table->symbols[i].max);
    } while (!graph_fits(search, &misfit));
    for (uint32_t i = 0; i < table->symbol_count; i++)
        for (search->symbols[i] = table->symbols[i].min; !graph_fits(search, &misfit);)
            search->symbols[i]++;
    return true;
}

bool qrt_check_lower_bounds(const struct graph *graph, qrt_error *error) {
    const struct dim_table *table = graph->dims;
    struct search search = {graph, NEW(graph->region, int64_t, table->symbol_count),
                            NEW(graph->region, int64_t, table->count), 0};
    for (uint32_t i = 0; i < table->symbol_count; i++)
        search.symbols[i] = table->symbols[i].min;
    const struct node *misfit = NULL;
    if (table->symbol_count == 0 || graph_fits(&search, &misfit))
        return true;

    search.least = 1;
    bool found = find_smallest(&search);
    const char *flags = "";
    for (uint32_t i = 0; found && i < table->symbol_count; i++)
        if (search.symbols[i] > table->symbols[i].min)
            flags = qrt_format(graph->region, "%s --dim %s=%" PRId64 "..%" PRId64, flags,
                               table->symbols[i].name, search.symbols[i], table->symbols[i].max);
    return qrt_fail(error, "%s does not take the smallest inputs that the bounds allow; %s%s",
                    misfit ? qrt_format(graph->region, "node '%s'", misfit->name) : "the model",
                    found ? "add" : "give sizes that it takes with --dim or --shape", flags);
}
