#include "runtime/turns.h"

#include "runtime/arena.h"
#include "runtime/memory.h"

enum {
    CALL_BYTES = 8 << 10,  /* What starting a step costs, as bytes from beyond L2. */
    DERIVED_EXPANSION = 8, /* Of Winograd's weights. */
    MAX_BATCH = 1 << 16,   /* Bounds the search for a share that divides it. */
};

/* The symbol that is the first axis of the first input, or -1. */
static int64_t batch_symbol(const qrt_plan *plan) {
    if (plan->input_count == 0 || plan->inputs[0].port.min.rank == 0)
        return -1;
    const struct dim_entry *entry = &plan->dims[plan->inputs[0].dims[0]];
    return entry->op == DIM_SYMBOL ? (int64_t)entry->symbol : -1;
}

/* Of the buffers of a step's constant operands, or of its others. */
static double operand_bytes(const struct binding *binding, size_t step, bool constant) {
    const qrt_plan *plan = binding->plan;
    double bytes = 0;
    for (int slot = 0; slot < STEP_OPERANDS; slot++) {
        uint32_t view = plan->steps[step].operands[slot];
        if (view != PLAN_NONE && binding->tensors[view].constant == constant)
            bytes += (double)binding->buffer_bytes[plan->views[view].buffer];
    }
    return bytes;
}

static double cache_bytes(const struct binding *binding) {
    return (double)(binding->machine.l2_bytes * binding->machine.threads);
}

/* The traffic that turns spare a step: that of its activations where they spill, less that of
 * reading its weights again. */
static double saved_bytes(const struct binding *whole, size_t step, int64_t count) {
    const struct bound_step *bound = &whole->steps[step];
    double activations = operand_bytes(whole, step, false);
    double spilled = fmin(fmax(activations / cache_bytes(whole) - 0.5, 0), 1);
    double weights = bound->code == STEP_GATHER ? 0 : operand_bytes(whole, step, true);
    if (bound->step.prepared)
        weights *= DERIVED_EXPANSION;
    return activations * spilled - (weights + CALL_BYTES) * (double)(count - 1);
}

/* The most samples whose activations stay in the cache through every step. */
static int64_t samples_that_fit(const struct binding *whole, int64_t batch) {
    double largest = 1;
    for (size_t step = 0; step < whole->plan->step_count; step++)
        largest = fmax(largest, operand_bytes(whole, step, false));
    return (int64_t)fmin(fmax(0.75 * cache_bytes(whole) / largest * (double)batch, 1),
                         (double)batch);
}

static bool start(struct turns *turns, const struct binding *whole, qrt_error *error) {
    const qrt_plan *plan = whole->plan;
    if (turns->shared)
        return true;
    if (qrt_binding_init(&turns->binding, plan, turns->features, whole->machine, NULL) &&
        ALLOCATE(turns->symbols, plan->symbol_count) &&
        ALLOCATE(turns->offsets, plan->buffer_count) && ALLOCATE(turns->room, plan->buffer_count) &&
        ALLOCATE(turns->shared, plan->buffer_count))
        return true;
    qrt_turns_release(turns);
    return qrt_fail(error, "out of memory for a part of the batch");
}

static bool has_room(const struct turns *turns) {
    for (size_t i = 0; i < turns->binding.plan->buffer_count; i++)
        if (turns->binding.buffer_bytes[i] > turns->room[i])
            return false;
    return true;
}

/* To the largest even share of the batch, of at most `samples`, that can be had. */
static bool bind_share(struct turns *turns, const struct binding *whole, int64_t samples,
                       bool keep_layout) {
    const qrt_plan *plan = whole->plan;
    const int64_t symbol = batch_symbol(plan), batch = whole->symbols[symbol];
    memcpy(turns->symbols, whole->symbols, plan->symbol_count * sizeof *turns->symbols);
    for (; samples >= max_i64(plan->symbols[symbol].min, 1); samples--) {
        turns->symbols[symbol] = samples;
        turns->count = batch / samples;
        if (batch % samples == 0 && qrt_binding_measure(&turns->binding, turns->symbols, NULL) &&
            (!keep_layout || has_room(turns)))
            return qrt_binding_bind(&turns->binding, NULL);
    }
    return false;
}

static size_t steps_that_gain(const struct turns *turns, const struct binding *whole) {
    size_t best = 0;
    double saved = 0, most = 0;
    for (size_t step = 0; step < whole->plan->step_count &&
                          qrt_step_separates(whole, &turns->binding, step, turns->count);
         step++) {
        saved += saved_bytes(whole, step, turns->count);
        if (saved > most) {
            most = saved;
            best = step + 1;
        }
    }
    return best;
}

static void mark_shared(struct turns *turns, const qrt_plan *plan) {
    for (size_t i = 0; i < plan->buffer_count; i++)
        turns->shared[i] = plan->buffers[i].kind != BUFFER_TEMPORARY;
    for (size_t step = turns->steps; step < plan->step_count; step++)
        for (int slot = 0; slot < STEP_OPERANDS; slot++)
            if (plan->steps[step].operands[slot] != PLAN_NONE)
                turns->shared[plan->views[plan->steps[step].operands[slot]].buffer] = true;
}

bool qrt_turns_choose(struct turns *turns, const struct binding *whole, bool keep_layout,
                      qrt_error *error) {
    const qrt_plan *plan = whole->plan;
    const int64_t symbol = batch_symbol(plan), batch = symbol < 0 ? 1 : whole->symbols[symbol];
    turns->steps = 0;
    if (!keep_layout)
        turns->arena_bytes = 0;
    if (batch <= 1 || batch > MAX_BATCH || (keep_layout && turns->arena_bytes == 0))
        return true;
    int64_t samples = samples_that_fit(whole, batch);
    if (samples == batch)
        return true;
    if (!start(turns, whole, error))
        return false;
    if (!bind_share(turns, whole, samples, keep_layout))
        return true;
    turns->steps = steps_that_gain(turns, whole);
    mark_shared(turns, plan);
    if (keep_layout || turns->steps == 0)
        return true;
    memcpy(turns->room, turns->binding.buffer_bytes, plan->buffer_count * sizeof *turns->room);
    return qrt_arena_lay_out(plan, turns->room, turns->offsets, &turns->arena_bytes, error);
}

void qrt_turns_release(struct turns *turns) {
    qrt_binding_release(&turns->binding);
    qrt_release_small(turns->symbols);
    qrt_release_small(turns->offsets);
    qrt_release_small(turns->room);
    qrt_release_small(turns->shared);
    *turns = (struct turns){.features = turns->features};
}
