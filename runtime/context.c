/* Creating a context, and binding it to its inputs' shapes. */
#include "runtime/context.h"

#include "runtime/arena.h"
#include "runtime/cpu.h"
#include "runtime/memory.h"
#include "runtime/topology.h"

#include <inttypes.h>

static size_t memory_bytes(const qrt_context *context, int64_t scratch_stride) {
    return (size_t)(context->arena_bytes + context->binding.machine.threads * scratch_stride);
}

static void replace_memory(qrt_context *context, struct mapping memory) {
    if (!context->borrowed)
        qrt_release_large(&context->memory);
    context->memory = memory;
}

static bool check_arena_size(size_t given, size_t needed, qrt_error *error) {
    return given >= needed ||
           qrt_fail(error, "the caller's arena should have %zu bytes, but has %zu", needed, given);
}

/* Makes room for the arena and for `scratch_bytes` for each worker. Memory only ever grows. */
static bool provide_memory(qrt_context *context, int64_t scratch_bytes, qrt_error *error) {
    int64_t stride =
        max_i64(context->scratch_stride, round_up(scratch_bytes + READ_SLACK, CACHE_LINE));
    size_t size = memory_bytes(context, stride);
    if (context->borrowed && !check_arena_size(context->memory.size, size, error))
        return false;
    if (size > context->memory.size) {
        struct mapping larger;
        if (!qrt_allocate_large(size, &larger, error))
            return false;
        replace_memory(context, larger);
    }
    context->scratch_stride = stride;
    return true;
}

/* For the sizes of buffers that were measured last. */
static bool lay_out_memory(qrt_context *context, int64_t scratch_bytes, qrt_error *error) {
    if (!qrt_arena_lay_out(context->binding.plan, context->binding.buffer_bytes, context->offsets,
                           &context->arena_bytes, error))
        return false;
    context->arena_bytes += context->turns.arena_bytes;
    return provide_memory(context, scratch_bytes, error);
}

/* Steps size their scratch to fit a cache, and not always most at the largest shapes. This leaves
 * room for the shapes that were not tried; pages that are never touched cost nothing. */
static int64_t scratch_for_any_shape(const struct binding *binding) {
    return 2 * max_i64(binding->scratch_bytes, binding->machine.l2_bytes);
}

static bool data_sets_shapes(const qrt_plan *plan) {
    return memchr(plan->set_by_step, true, plan->symbol_count) != NULL;
}

/* Memory that is reserved or the caller's must not grow for the sake of turns. */
static bool bind_steps(qrt_context *context, qrt_error *error) {
    struct binding *binding = &context->binding;
    struct turns *turns = &context->turns;
    bool settled = context->reserved || context->borrowed;
    if (!qrt_binding_bind(binding, error) || !qrt_turns_choose(turns, binding, settled, error))
        return false;
    if (settled && turns->binding.scratch_bytes + READ_SLACK > context->scratch_stride)
        turns->steps = 0;
    if (turns->steps > 0)
        binding->scratch_bytes = max_i64(binding->scratch_bytes, turns->binding.scratch_bytes);
    return true;
}

/* Completes a binding that has been measured. */
static bool bind_measured(qrt_context *context, qrt_error *error) {
    struct binding *binding = &context->binding;
    context->bound = false;
    if (!bind_steps(context, error))
        return false;
    if (context->reserved)
        return context->bound = provide_memory(context, binding->scratch_bytes, error);
    int64_t scratch_bytes =
        data_sets_shapes(binding->plan) ? scratch_for_any_shape(binding) : binding->scratch_bytes;
    return context->bound = lay_out_memory(context, scratch_bytes, error);
}

/* Binds to the symbols that last succeeded. */
static bool rebind(qrt_context *context, qrt_error *error) {
    context->bound = context->has_run = false;
    return qrt_binding_measure(&context->binding, context->symbols, error) &&
           bind_measured(context, error);
}

static bool start_context(qrt_context *context, const qrt_plan *plan, size_t threads,
                          unsigned features, qrt_error *error) {
    if (threads > TEAM_MAX_WORKERS)
        return qrt_fail(error, "a context can have up to %d threads, not %zu", TEAM_MAX_WORKERS,
                        threads);
    struct machine machine =
        threads ? qrt_machine_with_threads(features, (int64_t)threads) : qrt_this_machine(features);
    machine.threads = min_i64(machine.threads, TEAM_MAX_WORKERS);
    context->isa = qrt_isa_name(features);
    context->turns.features = features;
    context->team = qrt_team_create((size_t)machine.threads);
    if (!context->team || !ALLOCATE(context->symbols, plan->symbol_count) ||
        !ALLOCATE(context->candidate, plan->symbol_count) ||
        !ALLOCATE(context->offsets, plan->buffer_count) ||
        !ALLOCATE(context->addresses, plan->buffer_count))
        return qrt_fail(error, "out of memory for a context");
    for (size_t i = 0; i < plan->symbol_count; i++)
        context->symbols[i] = plan->symbols[i].min;
    return qrt_binding_init(&context->binding, plan, features, machine, error) &&
           rebind(context, error) &&
           qrt_pool_start(&context->staffing.pool, (size_t)machine.threads, error);
}

qrt_context *qrt_context_create_for(const qrt_plan *plan, size_t threads, unsigned features,
                                    qrt_error *error) {
    qrt_context *context = NULL;
    if (!ALLOCATE(context, 1))
        qrt_error_set(error, QRT_FAILED, "out of memory for a context");
    else if (start_context(context, plan, threads, features, error))
        return context;
    qrt_context_destroy(context);
    return NULL;
}

qrt_context *qrt_context_create(const qrt_plan *plan, size_t threads, qrt_error *error) {
    unsigned features = 0;
    if (!qrt_chosen_features(&features, error))
        return NULL;
    return qrt_context_create_for(plan, threads, features, error);
}

void qrt_context_destroy(qrt_context *context) {
    if (!context)
        return;
    qrt_binding_release(&context->binding);
    qrt_turns_release(&context->turns);
    replace_memory(context, (struct mapping){0});
    qrt_pool_stop(&context->staffing.pool);
    qrt_release_small(context->staffing.cpus);
    qrt_release_small(context->team);
    qrt_release_small(context->symbols);
    qrt_release_small(context->candidate);
    qrt_release_small(context->offsets);
    qrt_release_small(context->addresses);
    qrt_release_small(context);
}

/* The symbol that an axis is, or NULL for a constant or an expression. */
static const struct plan_symbol *axis_symbol(const qrt_plan *plan, const struct plan_port *input,
                                             size_t axis) {
    const struct dim_entry *entry = &plan->dims[input->dims[axis]];
    return entry->op == DIM_SYMBOL ? &plan->symbols[entry->symbol] : NULL;
}

static bool check_bounds(const qrt_plan *plan, const struct plan_port *input,
                         const qrt_shape *shape, qrt_error *error) {
    const qrt_port *port = &input->port;
    if (shape->rank != port->min.rank)
        return qrt_fail(error, "it should have rank %zu, as in %s, but has rank %zu",
                        port->min.rank, qrt_shape_text((int)port->min.rank, port->min.dims).text,
                        shape->rank);
    for (size_t axis = 0; axis < shape->rank; axis++) {
        int64_t min = port->min.dims[axis];
        int64_t max = port->max.dims[axis];
        const struct plan_symbol *symbol = axis_symbol(plan, input, axis);
        if (shape->dims[axis] >= min && shape->dims[axis] <= max)
            continue;
        if (min == max)
            return qrt_fail(error, "axis %zu should be %" PRId64 ", as in %s", axis, min,
                            qrt_shape_text((int)shape->rank, port->min.dims).text);
        return qrt_fail(error,
                        "axis %zu (%s) should be in %" PRId64 "..%" PRId64
                        "; to allow other sizes, compile with --dim",
                        axis, symbol ? plan_string(plan, symbol->name) : "derived", min, max);
    }
    return true;
}

static bool check_agreement(const struct binding *binding, const struct plan_port *input,
                            const qrt_shape *shape, qrt_error *error) {
    for (size_t axis = 0; axis < shape->rank; axis++) {
        int64_t expected = binding->dims[input->dims[axis]];
        const struct plan_symbol *symbol = axis_symbol(binding->plan, input, axis);
        if (shape->dims[axis] != expected)
            return qrt_fail(error, "axis %zu (%s) should be %" PRId64 ", to agree with other axes",
                            axis, symbol ? plan_string(binding->plan, symbol->name) : "derived",
                            expected);
    }
    return true;
}

static bool blame_input(const struct plan_port *input, const qrt_shape *shape, qrt_error *error) {
    int rank = shape->rank < QRT_MAX_RANK ? (int)shape->rank : QRT_MAX_RANK;
    return qrt_with_context(error, "input '%s' of shape %s", input->port.name,
                            qrt_shape_text(rank, shape->dims).text);
}

/* Goes backwards, so that the first axis to name a symbol decides it. */
static void read_symbols(const qrt_plan *plan, const qrt_shape *shapes, int64_t *symbols) {
    for (size_t i = plan->input_count; i-- > 0;) {
        for (size_t axis = shapes[i].rank; axis-- > 0;) {
            const struct plan_symbol *symbol = axis_symbol(plan, &plan->inputs[i], axis);
            if (symbol)
                symbols[symbol - plan->symbols] = shapes[i].dims[axis];
        }
    }
}

static bool check_agreements(const struct binding *binding, const qrt_shape *shapes,
                             qrt_error *error) {
    const qrt_plan *plan = binding->plan;
    for (size_t i = 0; i < plan->input_count; i++)
        if (!check_agreement(binding, &plan->inputs[i], &shapes[i], error))
            return blame_input(&plan->inputs[i], &shapes[i], error);
    return true;
}

bool qrt_context_bind(qrt_context *context, const qrt_shape *shapes, qrt_error *error) {
    struct binding *binding = &context->binding;
    const qrt_plan *plan = binding->plan;
    for (size_t i = 0; i < plan->input_count; i++)
        if (!check_bounds(plan, &plan->inputs[i], &shapes[i], error))
            return blame_input(&plan->inputs[i], &shapes[i], error);
    size_t symbol_bytes = plan->symbol_count * sizeof *context->symbols;
    memcpy(context->candidate, context->symbols, symbol_bytes);
    read_symbols(plan, shapes, context->candidate);
    context->has_run = false;
    if (context->bound && memcmp(context->candidate, context->symbols, symbol_bytes) == 0)
        return check_agreements(binding, shapes, error);

    if (qrt_binding_measure(binding, context->candidate, error) &&
        check_agreements(binding, shapes, error) && bind_measured(context, error)) {
        memcpy(context->symbols, context->candidate, symbol_bytes);
        return true;
    }
    (void)rebind(context, NULL);
    return false;
}

/* Lays the arena out for the upper bounds. That layout then serves every shape. */
static bool reserve_largest(qrt_context *context, qrt_error *error) {
    struct binding *binding = &context->binding;
    const qrt_plan *plan = binding->plan;
    for (size_t i = 0; i < plan->symbol_count; i++)
        context->candidate[i] = plan->symbols[i].max;
    return qrt_binding_measure(binding, context->candidate, error) && bind_steps(context, error) &&
           qrt_measure_buffers(plan, plan->dim_ranges, binding->buffer_bytes, error) &&
           lay_out_memory(context, scratch_for_any_shape(binding), error);
}

bool qrt_context_reserve(qrt_context *context, qrt_error *error) {
    if (context->reserved || context->binding.plan->symbol_count == 0)
        return true;
    context->reserved = reserve_largest(context, error);
    if (context->reserved)
        return rebind(context, error);
    (void)rebind(context, NULL);
    return qrt_with_context(error, "reserving for the largest shapes (--dim can lower them)");
}

size_t qrt_context_arena_bytes(const qrt_context *context) {
    return memory_bytes(context, context->scratch_stride);
}

bool qrt_context_use_arena(qrt_context *context, void *memory, size_t size, qrt_error *error) {
    if (!memory || (uintptr_t)memory % CACHE_LINE != 0)
        return qrt_fail(error, "the caller's arena should be at a multiple of %d, but is at %p",
                        CACHE_LINE, memory);
    if (!check_arena_size(size, qrt_context_arena_bytes(context), error))
        return false;
    replace_memory(context, (struct mapping){memory, size});
    context->borrowed = true;
    return true;
}

size_t qrt_context_output_bytes(const qrt_context *context, size_t index) {
    const struct binding *binding = &context->binding;
    if (index >= binding->plan->output_count)
        return 0;
    qrt_port port = qrt_port_within(&binding->plan->outputs[index], binding->dim_ranges);
    return qrt_tensor_bytes(port.type, &port.max);
}

qrt_shape qrt_context_output_shape(const qrt_context *context, size_t index) {
    const struct binding *binding = &context->binding;
    if (index >= binding->plan->output_count)
        return (qrt_shape){0};
    const struct plan_port *output = &binding->plan->outputs[index];
    qrt_shape shape = qrt_port_within(output, binding->dim_ranges).max;
    for (size_t axis = 0; context->has_run && axis < shape.rank; axis++)
        shape.dims[axis] = max_i64(binding->dims[output->dims[axis]], 0);
    return shape;
}

const char *qrt_context_isa(const qrt_context *context) {
    return context->isa;
}
