#include "calib/observe/engine.h"

#include "calib/observe/tuned.h"
#include "calib/ops/control.h"
#include "calib/ops/evaluate.h"
#include "runtime/topology.h"

#include <omp.h>
#include <string.h>

/* Where the values of one run lie. */
struct frame {
    struct array *arrays;  /* By value id. */
    struct array *outputs; /* The graph's. */
    int64_t *dims;
    struct region *measured; /* Holds the values whose sizes the data decides, for one run. */
};

struct engine {
    const struct graph *graph;
    struct region *binding; /* Holds all that depends on the inputs' shapes. */
    struct region *scratch;
    bool bound;
    const int64_t *dims; /* As each run starts. */
    struct onednn *onednn;
    struct layer **layers;  /* By the id of a weighted node's output. */
    struct array *operands; /* Room for any node's inputs and outputs. */
    struct frame main;
    struct frame spare; /* The buffers of forks, from the first one on. */
    struct frame fork;  /* Earlier values in `main`, and later ones in `spare`. */
};

static void restore_threads(void *count) {
    omp_set_num_threads(*(int *)count);
}

void qrt_use_threads(struct region *region, int64_t threads) {
    int *before = NEW(region, int, 1);
    *before = omp_get_max_threads();
    qrt_region_defer(region, restore_threads, before);
    omp_set_num_threads(
        (int)(threads > 0 ? threads : min_i64(*before, qrt_this_machine(0).threads)));
}

struct engine *qrt_engine_create(struct region *region, const struct graph *graph,
                                 int64_t threads) {
    qrt_use_threads(region, threads);
    int64_t operands = 0;
    for (const struct node *node = graph->first; node; node = node->next)
        operands = max_i64(operands, node->input_count + node->output_count);
    struct engine *engine = NEW(region, struct engine, 1);
    *engine = (struct engine){
        .graph = graph,
        .binding = qrt_region_child(region),
        .scratch = qrt_region_child(region),
        .operands = NEW(region, struct array, operands),
    };
    return engine;
}

const struct graph *qrt_engine_graph(const struct engine *engine) {
    return engine->graph;
}

const int64_t *qrt_engine_dims(const struct engine *engine) {
    return engine->main.dims;
}

/* Laying out a frame. A buffer is reused once the last reader of its value has run, unless that
 * is in a loop, and may run again. */

struct buffer {
    int64_t bytes;
    int readers; /* Still to come. */
};

struct frame_plan {
    const struct engine *engine;
    struct frame frame;
    struct buffer *buffers;
    size_t buffer_count;
    size_t *buffer_of; /* By value id, counted from 1; 0 for a constant. */
};

/* The smallest buffer that is large enough, or else the largest. */
static bool fits_better(int64_t bytes, const struct buffer *a, const struct buffer *b) {
    return b->bytes < bytes ? a->bytes > b->bytes : a->bytes >= bytes && a->bytes < b->bytes;
}

static void place(struct frame_plan *plan, const struct value *value) {
    struct array *array = &plan->frame.arrays[value->id];
    *array = (struct array){value->type, qrt_shape_evaluate(&value->shape, plan->engine->dims),
                            (void *)value->data};
    if (value->data)
        return;
    bool measured = qrt_shape_is_measured(plan->engine->graph, &value->shape);
    int64_t bytes = measured ? 0 : (int64_t)qrt_tensor_bytes(array->type, &array->shape);
    struct buffer *best = NULL;
    for (struct buffer *buffer = plan->buffers; buffer < END_OF(plan->buffers, plan->buffer_count);
         buffer++)
        if (buffer->readers == 0 && (!best || fits_better(bytes, buffer, best)))
            best = buffer;
    if (!best)
        best = &plan->buffers[plan->buffer_count++];
    /* A graph output counts as a reader that never comes, and so keeps its buffer. */
    *best = (struct buffer){max_i64(best->bytes, bytes), (int)max_i64(value->use_count, 1)};
    plan->buffer_of[value->id] = (size_t)(best - plan->buffers) + 1;
}

static struct frame empty_frame(const struct engine *engine) {
    return (struct frame){NEW(engine->binding, struct array, engine->graph->value_count),
                          NEW(engine->binding, struct array, engine->graph->output_count),
                          NEW(engine->binding, int64_t, engine->graph->dims->count),
                          qrt_region_child(engine->binding)};
}

static struct frame create_frame(const struct engine *engine) {
    const struct graph *graph = engine->graph;
    struct region *region = engine->binding;
    struct frame_plan plan = {engine, empty_frame(engine),
                              NEW(region, struct buffer, graph->value_count), 0,
                              NEW(region, size_t, graph->value_count)};
    for (int i = 0; i < graph->input_count; i++)
        place(&plan, graph->inputs[i]);
    int loops = 0;
    for (const struct node *node = graph->first; node; node = node->next) {
        loops += loops_entered(node);
        for (int i = 0; i < node->output_count; i++)
            place(&plan, node->outputs[i]);
        for (int i = 0; i < node->input_count; i++) {
            if (node->inputs[i]->data)
                place(&plan, node->inputs[i]);
            else if (loops == 0)
                plan.buffers[plan.buffer_of[node->inputs[i]->id] - 1].readers--;
        }
    }
    for (int i = 0; i < graph->output_count; i++)
        if (graph->outputs[i].value->data)
            place(&plan, graph->outputs[i].value);

    void **memory = NEW(region, void *, plan.buffer_count);
    for (size_t i = 0; i < plan.buffer_count; i++)
        memory[i] = qrt_allocate(region, 1, (size_t)plan.buffers[i].bytes);
    for (uint32_t id = 0; id < graph->value_count; id++)
        if (plan.buffer_of[id])
            plan.frame.arrays[id].data = memory[plan.buffer_of[id] - 1];
    return plan.frame;
}

/* Binding. */

static bool bind_layer(struct engine *engine, const struct node *node, qrt_error *error) {
    struct layer_geometry geometry = qrt_layer_geometry(node, engine->dims);
    struct layer_weights weights = {node->inputs[WEIGHTED_WEIGHTS]->data,
                                    node->inputs[WEIGHTED_BIAS]->data};
    if (geometry.batch * geometry.output[0] * geometry.output[1] > 0)
        engine->layers[node->outputs[0]->id] = qrt_layer_create(engine->onednn, &geometry, weights);
    return qrt_onednn_check(engine->onednn, error) ||
           qrt_with_context(error, "node '%s'", node->name);
}

static bool bind(struct engine *engine, const struct array *inputs, qrt_error *error) {
    const struct graph *graph = engine->graph;
    size_t bytes = graph->dims->count * sizeof *engine->dims;
    qrt_region_clear(engine->scratch);
    const int64_t *dims = qrt_graph_bind(engine->scratch, graph, inputs, error);
    if (!dims)
        return false;
    if (engine->bound && memcmp(engine->dims, dims, bytes) == 0)
        return true;

    engine->bound = false;
    qrt_region_clear(engine->binding);
    engine->dims = qrt_duplicate(engine->binding, dims, bytes);
    engine->onednn = qrt_onednn_create(engine->binding);
    engine->layers = NEW(engine->binding, struct layer *, graph->value_count);
    for (const struct node *node = graph->first; node; node = node->next)
        if (node->op->rule == RULE_WEIGHTED && !qrt_node_is_measured(graph, node) &&
            !bind_layer(engine, node, error))
            return false;
    engine->main = create_frame(engine);
    engine->spare = (struct frame){0};
    engine->bound = true;
    return true;
}

/* Running. */

/* A layer that is made for one run, on the node's present sizes. */
static bool run_layer_once(const struct engine *engine, const struct node *node,
                           struct layer_weights weights, const struct frame *frame, float *output,
                           qrt_error *error) {
    struct layer_geometry geometry = qrt_layer_geometry(node, frame->dims);
    if (geometry.batch * geometry.output[0] * geometry.output[1] == 0)
        return true;
    struct onednn *onednn = qrt_onednn_create(engine->scratch);
    qrt_layer_run(qrt_layer_create(onednn, &geometry, weights),
                  frame->arrays[node->inputs[WEIGHTED_INPUT]->id].data, output);
    return qrt_onednn_check(onednn, error);
}

static bool run_node(const struct engine *engine, const struct frame *frame,
                     const struct node *node, qrt_error *error) {
    const struct graph *graph = engine->graph;
    struct array *inputs = engine->operands, *outputs = inputs + node->input_count;
    if (!qrt_check_measured(graph, node, frame->dims, error))
        return false;
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = frame->arrays[node->inputs[i]->id];
    for (int i = 0; i < node->output_count; i++) {
        const struct value *value = node->outputs[i];
        if (qrt_shape_is_measured(graph, &value->shape) && !qrt_adds_to_output(node, inputs))
            frame->arrays[value->id] = qrt_array_create(
                frame->measured, value->type, qrt_shape_evaluate(&value->shape, frame->dims));
        outputs[i] = frame->arrays[value->id];
    }
    const struct layer *layer = engine->layers[node->outputs[0]->id];
    if (layer) {
        qrt_layer_run(layer, inputs[WEIGHTED_INPUT].data, outputs[0].data);
        return true;
    }
    qrt_region_clear(engine->scratch);
    if (node->op->rule == RULE_WEIGHTED && qrt_node_is_measured(graph, node))
        return run_layer_once(
            engine, node,
            (struct layer_weights){inputs[WEIGHTED_WEIGHTS].data, inputs[WEIGHTED_BIAS].data},
            frame, outputs[0].data, error);
    return qrt_evaluate_tuned(&(struct evaluation){node, inputs, outputs, frame->dims},
                              engine->scratch, error) &&
           qrt_apply_measure(graph, node, outputs, frame->dims, error);
}

static void show(const struct observer *observer, const struct frame *frame,
                 const struct value *value) {
    if (observer)
        observer->on_value(observer->user, value, &frame->arrays[value->id]);
}

static const struct array *run_from(const struct engine *engine, const struct frame *frame,
                                    const struct node *first, const struct observer *observer,
                                    qrt_error *error) {
    qrt_region_clear(frame->measured);
    for (const struct node *node = first, *next = NULL; node; node = next) {
        struct evaluation evaluation = {node, engine->operands,
                                        engine->operands + node->input_count, frame->dims};
        next = node->next;
        if (!run_node(engine, frame, node, error) ||
            (node->op->jump && !node->op->jump(&evaluation, &next, error)))
            return NULL;
        for (int i = 0; i < node->output_count && !(node->op->control & CHANGES); i++)
            show(observer, frame, node->outputs[i]);
    }
    for (int i = 0; i < engine->graph->output_count; i++)
        frame->outputs[i] = frame->arrays[engine->graph->outputs[i].value->id];
    return qrt_onednn_check(engine->onednn, error) ? frame->outputs : NULL;
}

const struct array *qrt_engine_run(struct engine *engine, const struct array *inputs,
                                   const struct observer *observer, qrt_error *error) {
    const struct graph *graph = engine->graph;
    if (!bind(engine, inputs, error))
        return NULL;
    memcpy(engine->main.dims, engine->dims, graph->dims->count * sizeof *engine->dims);
    for (int i = 0; i < graph->input_count; i++)
        memcpy(engine->main.arrays[graph->inputs[i]->id].data, inputs[i].data,
               qrt_tensor_bytes(inputs[i].type, &inputs[i].shape));
    for (int i = 0; i < graph->input_count; i++)
        show(observer, &engine->main, graph->inputs[i]);
    return run_from(engine, &engine->main, graph->first, observer, error);
}

const struct array *qrt_engine_fork(struct engine *engine, const struct value *value,
                                    const float *contents, qrt_error *error) {
    if (!engine->spare.arrays) {
        engine->spare = create_frame(engine);
        engine->fork = empty_frame(engine);
    }
    struct array *arrays = engine->fork.arrays;
    memcpy(arrays, engine->main.arrays, engine->graph->value_count * sizeof *arrays);
    memcpy(engine->fork.dims, engine->main.dims, engine->graph->dims->count * sizeof *engine->dims);
    arrays[value->id].data = (void *)contents;
    const struct node *first = value->producer ? value->producer->next : engine->graph->first;
    for (const struct node *node = first; node; node = node->next)
        for (int i = 0; i < node->output_count; i++)
            arrays[node->outputs[i]->id] = engine->spare.arrays[node->outputs[i]->id];
    return run_from(engine, &engine->fork, first, NULL, error);
}

static void try_in_plain_loop(struct engine *engine, const struct node *node,
                              struct layer_weights weights, float *contents) {
    struct array *inputs = engine->operands, output = engine->main.arrays[node->outputs[0]->id];
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = engine->main.arrays[node->inputs[i]->id];
    inputs[WEIGHTED_WEIGHTS].data = (void *)weights.weights;
    inputs[WEIGHTED_BIAS].data = (void *)weights.bias;
    output.data = contents;
    node->op->evaluate(&(struct evaluation){node, inputs, &output, engine->main.dims});
}

bool qrt_engine_try_weights(struct engine *engine, const struct value *value,
                            struct layer_weights weights, float *contents, qrt_error *error) {
    if (!engine->layers[value->id] && !(value->producer->op->rule == RULE_WEIGHTED &&
                                        qrt_node_is_measured(engine->graph, value->producer))) {
        try_in_plain_loop(engine, value->producer, weights, contents);
        return true;
    }
    qrt_region_clear(engine->scratch);
    return run_layer_once(engine, value->producer, weights, &engine->main, contents, error);
}
