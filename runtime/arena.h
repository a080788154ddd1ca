/* The arena: temporaries that are never needed at the same time share its bytes. */
#ifndef QRT_RUNTIME_ARENA_H
#define QRT_RUNTIME_ARENA_H

#include "runtime/plan.h"

/* Given each buffer's size in `bytes`, sets each temporary's place in `offsets`: 64-byte aligned,
 * and with READ_SLACK of its own. */
bool qrt_arena_lay_out(const qrt_plan *plan, const int64_t *bytes, int64_t *offsets,
                       int64_t *arena_bytes, qrt_error *error);

#endif
