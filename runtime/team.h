/* The dispatcher. A team's workers are started once for a whole run: one thread leads, and
 * hands out each step's tasks while the others wait for them.
 *
 * The leader waits for tasks, never for workers, so a helper may start late or not at all. Hence
 * one protocol serves a single thread, OpenMP and any pool that can call a function. */
#ifndef QRT_RUNTIME_TEAM_H
#define QRT_RUNTIME_TEAM_H

#include "runtime/pool.h"
#include "runtime/steps/step.h"

enum { TEAM_MAX_WORKERS = 1024 };

struct team;

struct team_job {
    void (*run)(const struct step *step, int64_t task, void *scratch);
    const struct step *step;
    char *scratch; /* Worker 0's. */
    int64_t scratch_stride;
};

/* NULL when out of memory. Release it with qrt_release_small. */
struct team *qrt_team_create(size_t workers);

/* Where a team's workers come from, and where they run. */
struct staffing {
    struct pool pool;
    int *cpus; /* For each worker, or NULL to leave them unpinned. */
};

/* Calls `lead` as worker 0, in qrt's floating-point mode. With `helpers`, the other workers stand
 * by until it returns. */
void qrt_team_gather(struct team *team, const struct staffing *staffing, bool helpers,
                     void (*lead)(void *), void *argument);

/* Within `lead`: runs every task of a step, and returns when all have ended. */
void qrt_team_run(struct team *team, struct team_job job);

#endif
