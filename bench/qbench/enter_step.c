#include "bench/qbench/entrants.h"
#include "bench/qbench/host.h"
#include "bench/qbench/subject.h"
#include "calib/ops/ops.h"
#include "calib/pack/pack.h"

static const struct quantization *grids(struct region *region, const float *scales, int64_t count) {
    struct quantization *quantization = NEW(region, struct quantization, 1);
    *quantization =
        (struct quantization){count, qrt_duplicate(region, scales, (size_t)count * sizeof *scales),
                              NEW(region, int32_t, count), .given = false};
    return quantization;
}

static void store_as_u8(struct region *region, struct value *value) {
    value->type = QRT_U8;
    value->quantization = grids(region, &(float){1}, 1);
}

static struct padding padding_of(struct graph *graph, const struct bench_layer *layer) {
    struct padding padding;
    for (int axis = 0; axis < 2; axis++) {
        padding.before[axis] = qrt_dim(graph->dims, layer->before[axis]);
        padding.after[axis] = qrt_dim(graph->dims, qrt_layer_padding_after(layer, axis));
    }
    return padding;
}

static struct value *add_conv(struct graph *graph, const struct trial_layer *trial,
                              struct value *input) {
    const struct bench_layer *layer = trial->layer;
    const struct layer_data *data = &trial->data;
    struct array stored = data->weights, real = {QRT_F32, stored.shape, stored.data};
    struct array bias = {QRT_F32, {1, {layer->outputs}}, data->bias};
    struct value *weights = qrt_graph_constant(graph, "weights", real);
    struct conv_attributes conv = {layer->window, padding_of(graph, layer), layer->groups};
    struct value *output =
        qrt_graph_add(graph, &qrt_op_conv, "layer", &conv,
                      INPUTS(input, weights, qrt_graph_constant(graph, "bias", bias)));
    if (!output || stored.type == QRT_F32)
        return output;
    weights->type = stored.type;
    weights->quantization = grids(graph->region, data->scales, layer->outputs);
    output->producer->epilogue.has_residual = layer->residual;
    if (layer->residual)
        qrt_node_append_input(graph, output->producer,
                              qrt_graph_input(graph, "residual", QRT_F32, output->shape));
    return output;
}

static struct value *add_layer(struct graph *graph, const struct trial_layer *trial,
                               struct value *input) {
    const struct bench_layer *layer = trial->layer;
    if (layer_has_weights(layer))
        return add_conv(graph, trial, input);
    if (layer->op == LAYER_GLOBAL_POOL) {
        struct reduce_attributes mean = {REDUCE_MEAN, {false, true, true}};
        return qrt_graph_add(graph, &qrt_op_reduce, "layer", &mean, INPUTS(input));
    }
    if (layer->op == LAYER_NEAREST || layer->op == LAYER_BILINEAR) {
        struct resize_attributes resize = {
            {layer->op == LAYER_NEAREST ? RESIZE_NEAREST : RESIZE_LINEAR, RESIZE_HALF_PIXEL,
             .rounding = RESIZE_HALF_UP},
            {qrt_dim(graph->dims, layer->output[0]), qrt_dim(graph->dims, layer->output[1])}};
        return qrt_graph_add(graph, &qrt_op_resize, "layer", &resize, INPUTS(input));
    }
    struct pool_attributes pool = {layer->window, padding_of(graph, layer), .count_padding = true};
    return qrt_graph_add(graph,
                         layer->op == LAYER_MAX_POOL ? &qrt_op_max_pool : &qrt_op_average_pool,
                         "layer", &pool, INPUTS(input));
}

static qrt_plan *plan_layer(const struct trial_layer *trial, qrt_error *error) {
    struct graph *graph = qrt_graph_create(trial->region, error);
    struct value *input = qrt_graph_input(graph, "input", QRT_F32,
                                          qrt_constant_shape(graph, &trial->data.input.shape));
    struct value *output = add_layer(graph, trial, input);
    if (!output)
        return NULL;
    qrt_graph_output(graph, "output", output);
    if (trial->data.input.type == QRT_U8) {
        for (int i = 0; i < graph->input_count; i++)
            store_as_u8(trial->region, graph->inputs[i]);
        store_as_u8(trial->region, output);
    }
    struct plan_bytes plan;
    if (!qrt_pack(graph, &(struct settings){0}, &(struct plan_notes){0}, &plan, error))
        return NULL;
    return qrt_job_load_plan(&(struct job){.region = trial->region},
                             (struct bytes){plan.data, plan.size}, error);
}

/* The copies only bring the caller's buffers into the arena and out again, where in a network the
 * layers around this one would write and read. */
static bool run_steps(void *user, qrt_error *error) {
    (void)error;
    const qrt_context *context = user;
    const struct bound_step *steps = context->binding.steps;
    for (const struct bound_step *bound = steps; bound < steps + context->binding.plan->step_count;
         bound++)
        for (int64_t task = 0; bound->code != STEP_COPY && task < bound->step.task_count; task++)
            bound->kind->run(&bound->step, task,
                             (char *)context->memory.data + context->arena_bytes);
    return true;
}

bool qrt_enter_step(struct trial_layer *trial, const char *isa, qrt_error *error) {
    qrt_plan *plan = plan_layer(trial, error);
    if (!plan || !qrt_plan_prepare_for(plan, qrt_host_features(isa), SIZE_MAX, error))
        return false;
    struct array *inputs = NEW(trial->region, struct array, 2);
    inputs[0] = trial->data.input;
    inputs[1] = trial->data.residual;
    struct instance *instance =
        qrt_instance_create(trial->region, plan, (struct setup){isa, .threads = 1}, inputs, error);
    if (!instance || !qrt_instance_run(instance, error))
        return false;
    size_t bytes = qrt_tensor_bytes(inputs->type, &qrt_plan_output(plan, 0)->max);
    struct entrant entrant = {{.run = run_steps, .user = instance->context},
                              .output = qrt_duplicate(trial->region, instance->outputs[0], bytes),
                              .bound = -1};
    for (size_t i = 0; i < plan->step_count; i++) {
        const struct bound_step *bound = &instance->context->binding.steps[i];
        if (bound->code == STEP_COPY || bound->code == STEP_BORDER)
            continue;
        entrant.name = bound->step.variant;
        entrant.macs = bound->step.macs;
        if (bound->code == STEP_CONV)
            entrant.bound = (int)((const struct conv_params *)bound->step.params)->weight_bound;
    }
    APPEND(trial->region, trial->entrants.items, trial->entrants.count, entrant);
    return true;
}
