/* Taking a batch through a plan's first steps in turns, a few samples at a time.
 *
 * Early layers have large activations and few weights, so a whole batch only pushes itself out of
 * the cache. Late ones are the reverse, and share each pass over their weights among the batch.
 *
 * A second binding, to a turn's share of the batch, runs those steps in a small arena of its own.
 * What later steps read, it writes to its place in the whole batch's buffers. */
#ifndef QRT_RUNTIME_TURNS_H
#define QRT_RUNTIME_TURNS_H

#include "runtime/binding.h"

struct turns {
    unsigned features; /* Set this, and zero the rest. */
    int64_t count;
    size_t steps; /* How many run in turns. Often none. */
    struct binding binding;
    int64_t *symbols;

    int64_t arena_bytes;
    int64_t *offsets, *room; /* For each buffer: its place in that arena, and its bytes there. */
    bool *shared;            /* For each buffer: whether it is the whole batch's instead. */
};

/* Chooses the turns for a binding that is bound. With `keep_layout` it allocates nothing, and
 * takes only such turns as fit the arena as it was last laid out. */
bool qrt_turns_choose(struct turns *turns, const struct binding *whole, bool keep_layout,
                      qrt_error *error);

void qrt_turns_release(struct turns *turns);

/* Whether running a step of `part` on each of `count` equal pieces of its buffers gives what the
 * step of `whole` does. A buffer of one size in both is not cut. */
bool qrt_step_separates(const struct binding *whole, const struct binding *part, size_t step,
                        int64_t count);

#endif
