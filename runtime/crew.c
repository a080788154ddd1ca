#include "runtime/crew.h"

#include "runtime/memory.h"

#include <stdatomic.h>

/* While the gate is open a member may come in, and is counted until it leaves. The leader waits
 * only for those that came, so a member may be late or gone. */
enum { GATE_OPEN = 1, GATE_MEMBER = 2 };

struct member {
    struct crew *crew;
    size_t worker;
    struct thread thread;
};

struct crew {
    atomic_uint round, gate;
    atomic_bool disbanded;
    qrt_work *serve;
    void *argument;
    size_t size;
    struct member members[];
};

static bool come_in(struct crew *crew) {
    for (unsigned gate = atomic_load(&crew->gate); gate & GATE_OPEN;)
        if (atomic_compare_exchange_weak(&crew->gate, &gate, gate + GATE_MEMBER))
            return true;
    return false;
}

static void *attend(void *argument) {
    const struct member *member = argument;
    struct crew *crew = member->crew;
    for (;;) {
        unsigned round = atomic_load(&crew->round);
        if (atomic_load(&crew->disbanded))
            return NULL;
        if (come_in(crew)) {
            crew->serve(crew->argument, member->worker);
            atomic_fetch_sub(&crew->gate, GATE_MEMBER);
        }
        qrt_system_sleep_while(&crew->round, round);
    }
}

static void wake_members(struct crew *crew) {
    atomic_fetch_add(&crew->round, 1);
    qrt_system_wake_all(&crew->round);
}

struct crew *qrt_crew_create(size_t workers) {
    struct crew *crew = qrt_allocate_small(1, sizeof *crew + workers * sizeof(struct member));
    for (; crew && crew->size + 1 < workers; crew->size++) {
        struct member *member = &crew->members[crew->size];
        *member = (struct member){.crew = crew, .worker = crew->size + 1};
        if (!qrt_system_start_thread(&member->thread, attend, member))
            break;
    }
    return crew;
}

void qrt_crew_destroy(struct crew *crew) {
    if (!crew)
        return;
    atomic_store(&crew->disbanded, true);
    wake_members(crew);
    for (size_t i = 0; i < crew->size; i++)
        qrt_system_join_thread(&crew->members[i].thread);
    qrt_release_small(crew);
}

void qrt_crew_run(struct crew *crew, qrt_work *serve, void *argument) {
    crew->serve = serve;
    crew->argument = argument;
    atomic_store(&crew->gate, GATE_OPEN);
    wake_members(crew);
    serve(argument, 0);
    atomic_fetch_sub(&crew->gate, GATE_OPEN);
    while (atomic_load(&crew->gate) != 0)
        qrt_system_yield();
}
