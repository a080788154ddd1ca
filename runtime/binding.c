#include "runtime/binding.h"

#include "runtime/bands.h"
#include "runtime/cpu.h"
#include "runtime/float_mode.h"
#include "runtime/memory.h"

#include <inttypes.h>

static size_t state_stride(const struct plan_step *step) {
    return (size_t)round_up((int64_t)qrt_step_kind(step->code)->state_bytes, CACHE_LINE);
}

static void init_step(struct binding *binding, size_t index, void *state, bool prepared) {
    const qrt_plan *plan = binding->plan;
    const struct plan_step *stored = &plan->steps[index];
    struct bound_step *bound = &binding->steps[index];
    *bound = (struct bound_step){
        .name = plan_string(plan, stored->name),
        .code = stored->code,
        .kind = qrt_step_kind(stored->code),
        .step = {.params = plan_params(plan, stored),
                 .machine = &binding->machine,
                 .dims = binding->dims,
                 .dim_count = (uint32_t)plan->dim_count,
                 .prepared = prepared ? plan->notes[index].prepared : NULL,
                 .state = state},
    };
    for (int slot = 0; slot < STEP_OPERANDS; slot++) {
        uint32_t view = stored->operands[slot];
        if (view != PLAN_NONE && slot < STEP_MAX_INPUTS)
            bound->step.inputs[slot] = &binding->tensors[view];
        else if (view != PLAN_NONE)
            bound->step.outputs[slot - STEP_MAX_INPUTS] = &binding->tensors[view];
    }
}

static bool follow_choices(struct binding *binding, qrt_error *error) {
    const qrt_plan *plan = binding->plan;
    if (!ALLOCATE(binding->tuned, plan->step_count))
        return qrt_fail(error, "out of memory for the kernels of %zu steps", plan->step_count);
    for (size_t i = 0; i < plan->step_count; i++) {
        struct bound_step *bound = &binding->steps[i];
        binding->tuned[i] = binding->machine;
        binding->tuned[i].kernels = qrt_kernels_select(plan->choices[i].features);
        bound->step.machine = &binding->tuned[i];
        bound->direct = plan->choices[i].direct;
    }
    return true;
}

bool qrt_binding_init(struct binding *binding, const qrt_plan *plan, unsigned features,
                      struct machine machine, qrt_error *error) {
    *binding = (struct binding){.plan = plan, .machine = machine};
    size_t state_bytes = 0;
    for (size_t i = 0; i < plan->step_count; i++)
        state_bytes += state_stride(&plan->steps[i]);
    if (!ALLOCATE(binding->symbols, plan->symbol_count) ||
        !ALLOCATE(binding->symbol_ranges, plan->symbol_count) ||
        !ALLOCATE(binding->dims, plan->dim_count) ||
        !ALLOCATE(binding->dim_ranges, plan->dim_count) ||
        !ALLOCATE(binding->buffer_bytes, plan->buffer_count) ||
        !ALLOCATE(binding->tensors, plan->view_count) ||
        !ALLOCATE(binding->view_starts, plan->view_count) ||
        !ALLOCATE(binding->steps, plan->step_count) || !ALLOCATE(binding->states, state_bytes))
        return qrt_fail(error, "out of memory for %zu steps", plan->step_count);
    char *state = binding->states;
    for (size_t i = 0; i < plan->step_count; i++) {
        init_step(binding, i, state, features == plan->prepared_features);
        state += state_stride(&plan->steps[i]);
    }
    return !plan->choices || features != qrt_cpu_features() || follow_choices(binding, error);
}

void qrt_binding_release(struct binding *binding) {
    qrt_release_small(binding->tuned);
    qrt_release_small(binding->symbols);
    qrt_release_small(binding->symbol_ranges);
    qrt_release_small(binding->dims);
    qrt_release_small(binding->dim_ranges);
    qrt_release_small(binding->buffer_bytes);
    qrt_release_small(binding->tensors);
    qrt_release_small(binding->view_starts);
    qrt_release_small(binding->steps);
    qrt_release_small(binding->states);
}

static bool evaluate_dims(struct binding *binding, qrt_error *error) {
    const qrt_plan *plan = binding->plan;
    binding->generation++;
    binding->checked_bytes = 0;
    return qrt_dims_evaluate(plan->dims, (uint32_t)plan->dim_count, binding->symbols,
                             binding->dims) ||
           qrt_fail(error, "a dimension overflows or divides by a number below 1");
}

bool qrt_binding_measure(struct binding *binding, const int64_t *symbols, qrt_error *error) {
    const qrt_plan *plan = binding->plan;
    for (size_t i = 0; i < plan->symbol_count; i++) {
        struct dim_range range = {plan->symbols[i].min, plan->symbols[i].max};
        if (!plan->set_by_step[i])
            range.min = range.max = symbols ? symbols[i] : range.min;
        binding->symbol_ranges[i] = range;
        binding->symbols[i] = range.max;
    }
    qrt_dims_limit(plan->dims, (uint32_t)plan->dim_count, binding->symbol_ranges,
                   binding->dim_ranges);
    for (size_t i = 0; i < plan->input_count; i++) {
        qrt_port port = qrt_port_within(&plan->inputs[i], binding->dim_ranges);
        if (memcmp(port.min.dims, port.max.dims, sizeof port.min.dims) != 0)
            return qrt_fail(error, "the shape of input '%s' depends on the data", port.name);
    }
    return evaluate_dims(binding, error) &&
           qrt_measure_buffers(plan, binding->dim_ranges, binding->buffer_bytes, error);
}

static bool computes_nothing(const struct bound_step *bound) {
    for (int i = 0; i < bound->kind->output_count; i++)
        if (qrt_tensor_elements(bound->step.outputs[i]) > 0)
            return false;
    return bound->kind->run != NULL;
}

static bool bind_operands(struct binding *binding, size_t index, qrt_error *error) {
    const uint32_t *operands = binding->plan->steps[index].operands;
    struct bound_step *bound = &binding->steps[index];
    int slots[STEP_OPERANDS], count = 0;
    for (int slot = 0; slot < STEP_OPERANDS; slot++)
        if (operands[slot] != PLAN_NONE &&
            !(bound->constants_placed && binding->tensors[operands[slot]].constant))
            slots[count++] = slot;
    for (int i = 0; i < count; i++)
        if (!qrt_view_evaluate(binding, operands[slots[i]], error))
            return qrt_with_context(error, "%s", qrt_operand_name(slots[i]).text);
    bound->skipped = computes_nothing(bound);
    if (bound->skipped)
        return true;
    enum view_access reading = bound->kind->reads_exactly ? VIEW_READ_EXACTLY : VIEW_READ;
    for (int i = 0; i < count; i++)
        if (!qrt_view_place(binding, operands[slots[i]],
                            slots[i] < STEP_MAX_INPUTS ? reading : VIEW_WRITE, error))
            return qrt_with_context(error, "%s", qrt_operand_name(slots[i]).text);
    bound->constants_placed = binding->plan->notes[index].settled;
    return true;
}

/* Steps may share weights, and each checks them. The limit keeps that linear in the file's size. */
static bool check_constants(struct binding *binding, const struct bound_step *bound,
                            qrt_error *error) {
    for (int i = 0; i < STEP_MAX_INPUTS; i++) {
        const struct tensor *input = bound->step.inputs[i];
        if (input && input->constant && input->rank == 1)
            binding->checked_bytes += input->shape[0] * qrt_type_bytes(input->type);
    }
    if (binding->checked_bytes > PLAN_MAX_SHARING * (int64_t)binding->plan->size)
        return qrt_fail(error,
                        "the steps so far name weights of more than %d times the plan's size",
                        PLAN_MAX_SHARING);
    return bound->kind->check_constants(&bound->step, error);
}

static bool bind_step(struct binding *binding, size_t index, qrt_error *error) {
    const struct step_kind *kind = binding->steps[index].kind;
    struct step *step = &binding->steps[index].step;
    step->task_count = step->scratch_bytes = step->macs = 0;
    step->variant = NULL;
    memset(step->state, 0, kind->state_bytes);
    if (!bind_operands(binding, index, error))
        return false;
    if (binding->steps[index].skipped)
        return true;
    if (!kind->bind(step, error))
        return false;
    if (step->task_count > INT32_MAX || step->scratch_bytes > PLAN_MAX_BYTES)
        return qrt_fail(error, "%" PRId64 " tasks with %" PRId64 " bytes of scratch are too many",
                        step->task_count, step->scratch_bytes);
    return !kind->check_constants || binding->plan->notes[index].settled ||
           check_constants(binding, &binding->steps[index], error);
}

bool qrt_binding_refresh(struct binding *binding, size_t step, qrt_error *error) {
    struct bound_step *bound = &binding->steps[step];
    if (bound->generation == binding->generation)
        return true;
    if (!bind_step(binding, step, error))
        return qrt_with_step(error, binding->plan, step);
    bound->generation = binding->generation;
    return true;
}

bool qrt_binding_bind(struct binding *binding, qrt_error *error) {
    fenv_t host = float_mode_enter();
    bool bound = true;
    binding->scratch_bytes = binding->task_count = 0;
    for (size_t i = 0; bound && i < binding->plan->step_count; i++) {
        bound = qrt_binding_refresh(binding, i, error);
        const struct step *step = &binding->steps[i].step;
        binding->scratch_bytes = max_i64(binding->scratch_bytes, step->scratch_bytes);
        binding->task_count = max_i64(binding->task_count, step->task_count);
    }
    for (size_t i = 0; bound && i < binding->plan->step_count; i++) {
        struct bands bands;
        if (qrt_cut_bands(binding, i, &bands))
            binding->scratch_bytes = max_i64(binding->scratch_bytes, bands.step.scratch_bytes);
    }
    float_mode_leave(&host);
    return bound;
}

bool qrt_binding_set_symbol(struct binding *binding, size_t symbol, int64_t value,
                            qrt_error *error) {
    const struct plan_symbol *stored = &binding->plan->symbols[symbol];
    if (value < stored->min || value > stored->max)
        return qrt_fail(error, "'%s' should be in %" PRId64 "..%" PRId64 ", but is %" PRId64,
                        plan_string(binding->plan, stored->name), stored->min, stored->max, value);
    if (binding->symbols[symbol] == value)
        return true;
    binding->symbols[symbol] = value;
    return evaluate_dims(binding, error);
}

bool qrt_binding_restart(struct binding *binding, qrt_error *error) {
    bool changed = false;
    for (size_t i = 0; i < binding->plan->symbol_count; i++) {
        changed = changed || binding->symbols[i] != binding->symbol_ranges[i].max;
        binding->symbols[i] = binding->symbol_ranges[i].max;
    }
    return !changed || evaluate_dims(binding, error);
}
