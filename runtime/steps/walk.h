/* The walker that the elementwise steps share. It takes operands of one shape and any layouts, and
 * hands a kernel rectangular blocks of them.
 *
 * Binding orders the axes as the output lies in memory, merges those that every operand allows,
 * picks the two that blocks span, and cuts those into tiles. An operand that is not contiguous
 * along the blocks' width is staged: the copy kernel moves each of its tiles through scratch. So a
 * change of layout costs no kernel of its own, and no second pass over memory. */
#ifndef QRT_RUNTIME_STEPS_WALK_H
#define QRT_RUNTIME_STEPS_WALK_H

#include "kernels/block.h"
#include "runtime/steps/step.h"

enum { WALK_MAX_OPERANDS = 1 + BLOCK_MAX_INPUTS };

/* The steps along a block's width that a kernel accepts. */
enum walk_steps { WALK_CONTIGUOUS, WALK_CONTIGUOUS_OR_REPEATED, WALK_ANY_STEP };

typedef void block_function(const struct step *step, const struct block *block);

struct walk_request {
    block_function *compute;
    /* The output, then views of the step's first inputs, in order. Of those only the type and the
     * strides count: the shape is the output's, and the data the step's own. */
    const struct tensor *operands[WALK_MAX_OPERANDS];
    enum walk_steps steps;
    double cycles_per_element;
};

struct walk_axis {
    int64_t length;
    int64_t strides[WALK_MAX_OPERANDS]; /* In bytes. */
};

struct walk {
    block_function *compute;
    int operand_count, rank;
    struct walk_axis axes[QRT_MAX_RANK]; /* Fastest first: the width, the rows, then the rest. */
    int64_t tile[2];                     /* Width and rows. */
    int64_t tiles_along[QRT_MAX_RANK], tile_count;
    int64_t element_bytes[WALK_MAX_OPERANDS];
    bool staged[WALK_MAX_OPERANDS];
};

/* The step's state begins with a struct walk. Sets its task count and scratch. */
void qrt_walk_bind(struct step *step, const struct walk_request *request);

/* The same, for a step with the operands of STEP_AFFINE, whose shapes it checks. */
bool qrt_walk_bind_scaled(struct step *step, block_function *compute, double cycles_per_element,
                          qrt_error *error);

/* The `run` of every kind that walks. */
void qrt_walk_run(const struct step *step, int64_t task, void *scratch);

/* Checks that an operand is u8 or f32. */
bool qrt_expect_u8_or_f32(const struct tensor *tensor, const char *role, qrt_error *error);

#endif
