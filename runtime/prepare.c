/* Derived weights: the steps' offers are taken in order of gain per byte, while they fit. */
#include "runtime/binding.h"
#include "runtime/cpu.h"
#include "runtime/float_mode.h"
#include "runtime/memory.h"
#include "runtime/topology.h"

struct offer {
    size_t step;
    size_t bytes; /* With slack and alignment. */
    double gain_per_byte;
};

static int best_first(const void *left, const void *right) {
    const struct offer *a = left;
    const struct offer *b = right;
    if (a->gain_per_byte != b->gain_per_byte)
        return a->gain_per_byte > b->gain_per_byte ? -1 : 1;
    return a->step < b->step ? -1 : 1;
}

static size_t gather_offers(const struct binding *binding, struct offer *offers) {
    size_t count = 0;
    for (size_t i = 0; i < binding->plan->step_count; i++) {
        const struct bound_step *bound = &binding->steps[i];
        if (!bound->kind->offer || !binding->plan->notes[i].settled || bound->direct)
            continue;
        struct derived_weights derived = bound->kind->offer(&bound->step);
        if (derived.bytes > 0 && derived.saved_cycles > 0)
            offers[count++] =
                (struct offer){i, (size_t)round_up(derived.bytes + READ_SLACK, CACHE_LINE),
                               derived.saved_cycles / (double)derived.bytes};
    }
    qsort(offers, count, sizeof *offers, best_first);
    return count;
}

static bool take_offers(qrt_plan *plan, const struct binding *binding, struct offer *offers,
                        size_t budget, qrt_error *error) {
    size_t count = gather_offers(binding, offers);
    size_t taken = 0;
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        if (offers[i].bytes <= budget - bytes) {
            bytes += offers[i].bytes;
            offers[taken++] = offers[i];
        }
    }
    if (taken > 0 && !qrt_allocate_large(bytes, &plan->prepared, error))
        return qrt_with_context(error, "preparing derived weights");
    plan->prepared_start = plan->prepared.data;
    for (size_t i = 0; i < taken; i++) {
        const struct bound_step *bound = &binding->steps[offers[i].step];
        char *memory = (char *)plan->prepared.data + plan->prepared_bytes;
        bound->kind->prepare(&bound->step, memset(memory, 0, offers[i].bytes));
        plan->notes[offers[i].step].prepared = memory;
        plan->prepared_bytes += offers[i].bytes;
    }
    return true;
}

bool qrt_plan_prepare_for(qrt_plan *plan, unsigned features, size_t budget, qrt_error *error) {
    if (plan->prepared_bytes > 0)
        return qrt_fail(error, "the plan has already been prepared");
    struct offer *offers = NULL;
    if (!ALLOCATE(offers, plan->step_count))
        return qrt_fail(error, "out of memory while preparing the plan");
    plan->prepared_features = features;
    struct machine machine = qrt_machine_with_threads(features, 1);
    struct binding binding;
    fenv_t host = float_mode_enter();
    bool done = qrt_binding_init(&binding, plan, features, machine, error) &&
                qrt_binding_measure(&binding, NULL, error) && qrt_binding_bind(&binding, error) &&
                take_offers(plan, &binding, offers, budget, error);
    float_mode_leave(&host);
    qrt_binding_release(&binding);
    qrt_release_small(offers);
    return done;
}

bool qrt_plan_prepare(qrt_plan *plan, size_t budget, qrt_error *error) {
    unsigned features = 0;
    return qrt_chosen_features(&features, error) &&
           qrt_plan_prepare_for(plan, features, budget, error);
}
