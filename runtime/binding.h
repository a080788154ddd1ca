/* A plan's steps, checked against one value of each symbol. A binding holds no tensor's memory, so
 * opening and preparing a plan use one too. */
#ifndef QRT_RUNTIME_BINDING_H
#define QRT_RUNTIME_BINDING_H

#include "runtime/plan.h"

struct bound_step {
    const char *name;
    enum step_code code;
    const struct step_kind *kind;
    struct step step;      /* Operands, params, tasks, macs and variant. */
    bool skipped;          /* Its outputs are empty, so it has no tasks and no state. */
    bool constants_placed; /* And they are the same for every shape. */
    bool direct;           /* Tuning has chosen to go without derived weights. */
    uint64_t generation;   /* The binding's, when it was last bound. */
};

struct binding {
    const qrt_plan *plan;
    struct machine machine;
    struct machine *tuned; /* For each step, where the plan's kernel choices apply. */
    uint64_t generation;   /* Counts the changes to `symbols`. */

    /* Values now, and limits during a run, which differ where a step sets a symbol. */
    int64_t *symbols, *dims;
    struct dim_range *symbol_ranges, *dim_ranges;
    int64_t *buffer_bytes; /* Enough for `dim_ranges`. */

    struct tensor *tensors;   /* For each view. */
    int64_t *view_starts;     /* For each view: its offset in its buffer, in bytes. */
    struct bound_step *steps; /* For each of the plan's step_count. */
    char *states;
    int64_t scratch_bytes, task_count; /* The most of any step. */
    int64_t checked_bytes;             /* Of constants, since the symbols last changed. */
};

/* Starts unbound. `features` is a set of enum cpu_feature. Release it even if this fails. */
bool qrt_binding_init(struct binding *binding, const qrt_plan *plan, unsigned features,
                      struct machine machine, qrt_error *error);
void qrt_binding_release(struct binding *binding);

/* Evaluates the dimensions and sizes the buffers, for a value of each symbol within its bounds.
 * NULL gives each its smallest. A symbol that a step sets starts at its largest instead. */
bool qrt_binding_measure(struct binding *binding, const int64_t *symbols, qrt_error *error);

/* Binds every step to the measured dimensions. */
bool qrt_binding_bind(struct binding *binding, qrt_error *error);

/* Before running: puts each symbol that a step sets back at its largest. */
bool qrt_binding_restart(struct binding *binding, qrt_error *error);

/* While running: changes a symbol that a step sets, and binds a step again if it is out of date. */
bool qrt_binding_set_symbol(struct binding *binding, size_t symbol, int64_t value,
                            qrt_error *error);
bool qrt_binding_refresh(struct binding *binding, size_t step, qrt_error *error);

/* Sets a view's tensor from the dimensions. */
bool qrt_view_evaluate(struct binding *binding, uint32_t view, qrt_error *error);

/* Finds an evaluated view's place in its buffer, and checks that a step may use it so. */
enum view_access { VIEW_READ, VIEW_READ_EXACTLY, VIEW_WRITE };
bool qrt_view_place(struct binding *binding, uint32_t view, enum view_access access,
                    qrt_error *error);

/* Fills `bytes` with each buffer's size when every dimension is at the top of its range. */
bool qrt_measure_buffers(const qrt_plan *plan, const struct dim_range *ranges, int64_t *bytes,
                         qrt_error *error);

#endif
