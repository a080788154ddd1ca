/* A node as an fp32 plan of its own, where qrt's float step is a fairer rival than a plain loop. */
#include "bench/baseline/program.h"
#include "calib/tune/build.h"

#include <omp.h>

bool qrt_program_use_step(struct program *program, struct call *call, qrt_error *error) {
    struct region *region = program->region;
    const struct evaluation *evaluation = &call->evaluation;
    const struct node *node = evaluation->node;
    struct graph *graph = qrt_graph_create(region, error);
    struct value **values = NEW(region, struct value *, node->input_count);
    qrt_shape *shapes = NEW(region, qrt_shape, node->input_count);
    call->inputs = NEW(region, const void *, node->input_count);
    for (int i = 0; i < node->input_count; i++) {
        const struct array *array = &evaluation->inputs[i];
        const char *name = node->inputs[i]->name;
        if (node->inputs[i]->data) {
            values[i] = qrt_graph_constant(graph, name, *array);
            continue;
        }
        shapes[graph->input_count] = array->shape;
        call->inputs[graph->input_count] = array->data;
        values[i] =
            qrt_graph_input(graph, name, array->type, qrt_constant_shape(graph, &array->shape));
    }
    struct value *output =
        qrt_graph_add(graph, node->op, node->name, node->attributes, values, node->input_count);
    if (!output)
        return false;
    qrt_graph_output(graph, node->name, output);

    const struct settings settings = {.fp32 = true, .threads = omp_get_max_threads()};
    const struct workshop workshop = {.graph = graph, .settings = &settings};
    struct build build;
    if (qrt_build_plan(region, &workshop, NULL, &build, error))
        call->context = qrt_build_context(region, &workshop, &build, error);
    return call->context && qrt_context_bind(call->context, shapes, error);
}
