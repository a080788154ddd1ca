/* A context, for the executor and for the tools that look inside one. */
#ifndef QRT_RUNTIME_CONTEXT_H
#define QRT_RUNTIME_CONTEXT_H

#include "runtime/binding.h"
#include "runtime/team.h"
#include "runtime/turns.h"

/* Called on the leading thread after each step that computes, while its operands are intact. A
 * run that is observed takes no turns and no bands. */
struct step_observer {
    void (*after_step)(void *user, size_t step, int64_t nanoseconds);
    void *user;
};

struct qrt_context {
    struct binding binding; /* Has the bound steps, and the thread count in its machine. */
    struct turns turns;
    const char *isa;
    struct step_observer observer; /* Optional: set it between runs. */
    struct team *team;
    struct staffing staffing;
    qrt_cancel_callback *cancelled; /* Optional. */
    void *cancel_user;

    int64_t *symbols;   /* As the inputs' shapes have set them. */
    int64_t *candidate; /* The same, for a binding that may yet fail. */
    bool bound, reserved, has_run;

    struct mapping memory; /* The arena, then each worker's scratch. */
    bool borrowed;         /* That memory is the caller's. */
    int64_t arena_bytes;   /* It ends with that of the turns. */
    int64_t scratch_stride;
    int64_t *offsets; /* For each buffer: a temporary's place in the arena. */
    char **addresses; /* For each buffer, while running. */
};

/* qrt_context_create, with the kernels for `features` (enum cpu_feature) whatever QRT_ISA says. */
qrt_context *qrt_context_create_for(const qrt_plan *plan, size_t threads, unsigned features,
                                    qrt_error *error);

#endif
