/* The executor: walks a bound context's steps, on the thread that leads its team. */
#include "runtime/context.h"

#include "runtime/bands.h"

#include <inttypes.h>

struct run {
    qrt_context *context;
    qrt_error *error;
    bool succeeded;
};

static bool run_block(qrt_context *context, size_t begin, size_t end, qrt_error *error);

/* Brings a step up to date with the symbols, and points its operands at their memory. */
static bool ready_step(qrt_context *context, struct binding *binding, size_t index,
                       qrt_error *error) {
    const qrt_plan *plan = binding->plan;
    if (!qrt_binding_refresh(binding, index, error))
        return false;
    for (int slot = 0; slot < STEP_OPERANDS && !binding->steps[index].skipped; slot++) {
        uint32_t view = plan->steps[index].operands[slot];
        if (view == PLAN_NONE || binding->tensors[view].constant)
            continue;
        /* Left alone if it is right, so that the other workers keep their cached copy. */
        char *data = context->addresses[plan->views[view].buffer] + binding->view_starts[view];
        if (binding->tensors[view].data != data)
            binding->tensors[view].data = data;
    }
    return true;
}

static void run_tasks(qrt_context *context, void (*run)(const struct step *, int64_t, void *),
                      const struct step *step) {
    char *scratch = (char *)context->memory.data + context->arena_bytes;
    qrt_team_run(context->team, (struct team_job){run, step, scratch, context->scratch_stride});
}

static bool compute(qrt_context *context, const struct binding *binding, size_t index,
                    qrt_error *error) {
    const struct bound_step *bound = &binding->steps[index];
    const struct step_observer *observer = &context->observer;
    if (bound->skipped)
        return true;
    if (bound->step.scratch_bytes + READ_SLACK > context->scratch_stride) {
        qrt_error_set(error, QRT_FAILED, "it needs more than the %" PRId64 " bytes of scratch",
                      context->scratch_stride);
        return qrt_with_step(error, context->binding.plan, index);
    }
    int64_t start = observer->after_step ? qrt_system_now() : 0;
    if (bound->kind->check_data && !bound->kind->check_data(&bound->step, error))
        return qrt_with_step(error, context->binding.plan, index);
    run_tasks(context, bound->kind->run, &bound->step);
    if (observer->after_step)
        observer->after_step(observer->user, index, qrt_system_now() - start);
    return true;
}

static bool may_go_on(const qrt_context *context, size_t index, qrt_error *error) {
    return !context->cancelled || !context->cancelled(context->cancel_user) ||
           qrt_fail_as(error, QRT_CANCELLED, "the run was cancelled before step %zu", index);
}

static bool is_true(const struct tensor *tensor) {
    return *(const uint8_t *)tensor->data != 0;
}

static int64_t integer(const struct tensor *tensor) {
    return *(const int64_t *)tensor->data;
}

static bool branch(qrt_context *context, size_t index, size_t end, qrt_error *error) {
    const struct step *step = &context->binding.steps[index].step;
    const struct branch_params *params = step->params;
    size_t middle = index + 1 + params->true_steps;
    return is_true(step->inputs[0]) ? run_block(context, index + 1, middle, error)
                                    : run_block(context, middle, end, error);
}

static bool loop(qrt_context *context, size_t index, size_t end, qrt_error *error) {
    const struct step *step = &context->binding.steps[index].step;
    const struct loop_params *params = step->params;
    const struct tensor *condition = step->inputs[LOOP_CONDITION];
    int64_t trips = step->inputs[LOOP_TRIPS] ? integer(step->inputs[LOOP_TRIPS]) : INT64_MAX;
    for (int64_t trip = 0;; trip++) {
        *(int64_t *)step->outputs[0]->data = trip;
        if (trip >= trips || (condition && !is_true(condition)))
            return true;
        if (trip == params->max_trips) {
            qrt_error_set(error, QRT_FAILED,
                          "it did not end within its limit of %" PRId64
                          " trips; compile with a higher --dim trips=1..MAX",
                          trip);
            return qrt_with_step(error, context->binding.plan, index);
        }
        if (!run_block(context, index + 1, end, error) || !may_go_on(context, index, error) ||
            !ready_step(context, &context->binding, index, error))
            return false;
    }
}

static bool set_symbol(qrt_context *context, size_t index, qrt_error *error) {
    struct binding *binding = &context->binding;
    const struct step *step = &binding->steps[index].step;
    const struct set_symbol_params *params = step->params;
    return qrt_binding_set_symbol(binding, params->symbol, integer(step->inputs[0]), error) ||
           qrt_with_step(error, binding->plan, index);
}

/* `end` is the step after those that this one holds. Turns have no control steps. */
static bool run_step(qrt_context *context, const struct binding *binding, size_t index, size_t end,
                     qrt_error *error) {
    switch (binding->steps[index].code) {
    case STEP_BRANCH:
        return branch(context, index, end, error);
    case STEP_LOOP:
        return loop(context, index, end, error);
    case STEP_SET_SYMBOL:
        return set_symbol(context, index, error);
    case STEP_FAIL:
        qrt_error_set(error, QRT_FAILED, QRT_MISSING_BRANCH);
        return qrt_with_step(error, context->binding.plan, index);
    default:
        return compute(context, binding, index, error);
    }
}

/* Whether it has run a step and the next one, which are both ready, in bands. */
static bool run_in_bands(qrt_context *context, const struct binding *binding, size_t index) {
    struct bands bands;
    if (context->observer.after_step || !qrt_cut_bands(binding, index, &bands) ||
        bands.step.scratch_bytes + READ_SLACK > context->scratch_stride)
        return false;
    run_tasks(context, qrt_run_bands, &bands.step);
    return true;
}

static bool run_bound(qrt_context *context, struct binding *binding, size_t begin, size_t end,
                      qrt_error *error) {
    const qrt_plan *plan = binding->plan;
    for (size_t index = begin, next = 0; index < end; index = next) {
        next = index + 1 + plan->steps[index].nested;
        bool paired = plan->notes[index].bandable && next < end;
        if (!may_go_on(context, index, error) || !ready_step(context, binding, index, error) ||
            (paired && !ready_step(context, binding, next, error)))
            return false;
        if (paired && run_in_bands(context, binding, index))
            next++;
        else if (!run_step(context, binding, index, next, error))
            return false;
    }
    return true;
}

static bool run_block(qrt_context *context, size_t begin, size_t end, qrt_error *error) {
    return run_bound(context, &context->binding, begin, end, error);
}

/* Moves each buffer that is cut among the turns on by some pieces. */
static void move_shared(qrt_context *context, int64_t pieces) {
    const struct turns *turns = &context->turns;
    for (size_t i = 0; i < context->binding.plan->buffer_count; i++) {
        int64_t piece = turns->binding.buffer_bytes[i];
        if (turns->shared[i] && context->addresses[i] &&
            context->binding.buffer_bytes[i] / turns->count == piece)
            context->addresses[i] += pieces * piece;
    }
}

static bool take_turns(qrt_context *context, qrt_error *error) {
    struct turns *turns = &context->turns;
    char *arena = (char *)context->memory.data + context->arena_bytes - turns->arena_bytes;
    for (size_t i = 0; i < context->binding.plan->buffer_count; i++)
        if (!turns->shared[i])
            context->addresses[i] = arena + turns->offsets[i];
    for (int64_t turn = 0; turn < turns->count; turn++) {
        if (!run_bound(context, &turns->binding, 0, turns->steps, error))
            return false;
        move_shared(context, 1);
    }
    move_shared(context, -turns->count);
    return true;
}

static void lead(void *argument) {
    struct run *run = argument;
    qrt_context *context = run->context;
    size_t first = context->observer.after_step ? 0 : context->turns.steps;
    run->succeeded = (first == 0 || take_turns(context, run->error)) &&
                     run_block(context, first, context->binding.plan->step_count, run->error);
}

static bool attach_port(qrt_context *context, const struct plan_port *port, const void *data,
                        qrt_error *error) {
    static int64_t nothing; /* Stands in for the NULL of an empty tensor. */
    int64_t bytes = context->binding.buffer_bytes[port->buffer];
    if (!data && bytes > 0)
        return qrt_fail(error, "the buffer for '%s' is NULL, but should hold %" PRId64 " bytes",
                        port->port.name, bytes);
    if ((uintptr_t)data % (uintptr_t)qrt_type_bytes(port->port.type) != 0)
        return qrt_fail(error, "the buffer for '%s' is not aligned for %s", port->port.name,
                        qrt_type_name(port->port.type));
    context->addresses[port->buffer] = data ? (char *)data : (char *)&nothing;
    return true;
}

static bool attach_buffers(qrt_context *context, const void *const *inputs, void *const *outputs,
                           qrt_error *error) {
    const qrt_plan *plan = context->binding.plan;
    for (size_t i = 0; i < plan->buffer_count; i++)
        if (plan->buffers[i].kind == BUFFER_TEMPORARY)
            context->addresses[i] = (char *)context->memory.data + context->offsets[i];
    for (size_t i = 0; i < plan->input_count; i++)
        if (!attach_port(context, &plan->inputs[i], inputs ? inputs[i] : NULL, error))
            return false;
    for (size_t i = 0; i < plan->output_count; i++)
        if (!attach_port(context, &plan->outputs[i], outputs ? outputs[i] : NULL, error))
            return false;
    return true;
}

bool qrt_run(qrt_context *context, const void *const *inputs, void *const *outputs,
             qrt_error *error) {
    struct binding *binding = &context->binding;
    if (!context->bound)
        return qrt_fail(error, "the context lost its binding when memory ran out; bind it again");
    context->has_run = false;
    if (!attach_buffers(context, inputs, outputs, error) || !qrt_binding_restart(binding, error))
        return false;
    struct run run = {context, error, false};
    qrt_team_gather(context->team, &context->staffing, binding->task_count > 1, lead, &run);
    context->has_run = run.succeeded;
    return run.succeeded;
}
