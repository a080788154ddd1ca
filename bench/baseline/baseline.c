#include "bench/baseline/baseline.h"

#include "bench/baseline/program.h"
#include "calib/fuse/fuse.h"
#include "calib/graph/blocks.h"
#include "calib/observe/engine.h"
#include "calib/observe/tuned.h"
#include "calib/ops/evaluate.h"
#include "runtime/system.h"

#include <omp.h>

struct baseline {
    struct program program;
    struct region *scratch;
    struct array *outputs;
    /* A program is a straight line with fixed sizes. Any other graph runs on the engine. */
    struct engine *engine;
    const struct array *inputs;
    int64_t latest_value; /* When the engine showed it. */
    int64_t nanoseconds, untuned_nanoseconds;
};

static onednn_layout plain_layout(struct program *program, const struct value *value) {
    return qrt_program_layout(program, value, dnnl_format_tag_undef);
}

static struct array as_array(const struct program *program, const struct value *value,
                             struct placed placed) {
    return (struct array){value->type, qrt_shape_evaluate(&value->shape, program->dims),
                          placed.buffer->data};
}

static struct array read_array(struct program *program, const struct value *value) {
    return as_array(program, value, qrt_program_read(program, value, plain_layout(program, value)));
}

static void add_plain_loop(struct program *program, const struct node *node) {
    struct array *arrays =
        NEW(program->region, struct array, node->input_count + node->output_count);
    for (int i = 0; i < node->input_count; i++)
        arrays[i] = read_array(program, node->inputs[i]);
    for (int i = 0; i < node->output_count; i++) {
        const struct value *output = node->outputs[i];
        struct array sized = {output->type, qrt_shape_evaluate(&output->shape, program->dims),
                              NULL};
        onednn_layout layout = plain_layout(program, output);
        /* Layouts count f32, so another type gets memory of its own. */
        struct placed placed =
            output->type == QRT_F32
                ? qrt_program_lend(program, layout)
                : qrt_program_borrow(
                      program, qrt_array_create(program->region, sized.type, sized.shape).data,
                      layout);
        qrt_program_put(program, output, placed);
        arrays[node->input_count + i] = as_array(program, output, placed);
    }
    struct call call = {.evaluation = {node, arrays, arrays + node->input_count, program->dims}};
    APPEND(program->region, program->calls, program->call_count, call);
}

static void release_inputs(struct program *program, const struct node *node) {
    for (int i = 0; i < node->input_count; i++) {
        uint32_t id = node->inputs[i]->id;
        if (program->values[id].buffer && --program->reads_left[id] == 0)
            program->values[id].buffer->holders--;
    }
    while (program->lent_count > 0)
        program->lent[--program->lent_count]->holders--;
}

static bool has_measured_sizes(const struct graph *graph) {
    for (const struct node *node = graph->first; node; node = node->next)
        if (node->op->sets_symbol)
            return true;
    return false;
}

struct baseline *qrt_baseline_create(struct region *region, const struct graph *graph,
                                     const struct array *inputs, qrt_error *error) {
    struct baseline *baseline = NEW(region, struct baseline, 1);
    if (qrt_has_control(graph, OPENS_BLOCK) || has_measured_sizes(graph)) {
        baseline->engine = qrt_engine_create(region, graph, omp_get_max_threads());
        baseline->inputs = inputs;
        return qrt_engine_run(baseline->engine, inputs, NULL, error) ? baseline : NULL;
    }
    struct program *program = &baseline->program;
    *program = (struct program){.region = region,
                                .onednn = qrt_onednn_create(region),
                                .graph = qrt_graph_clone(region, graph),
                                .dims = qrt_graph_bind(region, graph, inputs, error),
                                .values = NEW(region, struct placed, graph->value_count),
                                .reads_left = NEW(region, int, graph->value_count)};
    if (!program->dims)
        return NULL;
    baseline->scratch = qrt_region_child(region);
    struct graph *fused = program->graph;
    qrt_fuse(fused, &(struct settings){
                        .disabled = {[PASS_FUSE_CONVERTS] = true, [PASS_FUSE_DISTANCES] = true}});
    for (int i = 0; i < fused->input_count; i++)
        qrt_program_put(
            program, fused->inputs[i],
            qrt_program_borrow(program, inputs[i].data, plain_layout(program, fused->inputs[i])));

    for (const struct node *node = fused->first; node; node = node->next) {
        bool taken_in = program->values[node->outputs[0]->id].buffer != NULL;
        if (!taken_in && !qrt_program_translate(program, node))
            add_plain_loop(program, node);
        if (node->op->rule == RULE_RECURRENT &&
            !qrt_program_use_step(program, &program->calls[program->call_count - 1], error))
            return NULL;
        release_inputs(program, node);
        if (!qrt_onednn_check(program->onednn, error)) {
            qrt_error_prefix(error, "the fp32 baseline of node '%s'", node->name);
            return NULL;
        }
    }
    baseline->outputs = NEW(region, struct array, fused->output_count);
    for (int i = 0; i < fused->output_count; i++)
        baseline->outputs[i] = read_array(program, fused->outputs[i].value);
    return baseline;
}

static bool run_plain_loop(const struct evaluation *evaluation, struct region *scratch,
                           qrt_error *error) {
    struct clamp clamp = evaluation->node->epilogue.clamp;
    qrt_region_clear(scratch);
    if (!qrt_evaluate_tuned(evaluation, scratch, error))
        return false;
    if (clamp.low == -INFINITY && clamp.high == INFINITY)
        return true;
    float *output = evaluation->outputs->data;
    for (int64_t i = 0, count = qrt_array_elements(evaluation->outputs); i < count; i++)
        output[i] = clamp_float(output[i], clamp);
    return true;
}

static void time_value(void *user, const struct value *value, const struct array *array) {
    (void)array;
    struct baseline *baseline = user;
    int64_t now = qrt_system_now();
    baseline->nanoseconds += now - baseline->latest_value;
    if (value->producer && value->producer->op->rule != RULE_WEIGHTED)
        baseline->untuned_nanoseconds += now - baseline->latest_value;
    baseline->latest_value = now;
}

const struct array *qrt_baseline_run(struct baseline *baseline, qrt_error *error) {
    if (baseline->engine) {
        baseline->latest_value = qrt_system_now();
        return qrt_engine_run(baseline->engine, baseline->inputs,
                              &(struct observer){time_value, baseline}, error);
    }
    const struct program *program = &baseline->program;
    int64_t start = qrt_system_now();
    for (const struct call *call = program->calls;
         call < END_OF(program->calls, program->call_count); call++) {
        if (!call->evaluation.node) {
            qrt_onednn_run(program->onednn, call->primitive, call->arguments, call->argument_count);
            continue;
        }
        if (call->context) {
            if (!qrt_run(call->context, call->inputs, &call->evaluation.outputs->data, error))
                return NULL;
            continue;
        }
        int64_t loop_start = qrt_system_now();
        if (!run_plain_loop(&call->evaluation, baseline->scratch, error))
            return NULL;
        if (!qrt_has_tuned_form(call->evaluation.node))
            baseline->untuned_nanoseconds += qrt_system_now() - loop_start;
    }
    baseline->nanoseconds += qrt_system_now() - start;
    return qrt_onednn_check(program->onednn, error) ? baseline->outputs : NULL;
}

double qrt_baseline_untuned_share(const struct baseline *baseline) {
    return (double)baseline->untuned_nanoseconds / (double)max_i64(baseline->nanoseconds, 1);
}
