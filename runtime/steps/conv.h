/* What STEP_CONV's direct driver shares with its Winograd driver. */
#ifndef QRT_RUNTIME_STEPS_CONV_H
#define QRT_RUNTIME_STEPS_CONV_H

#include "kernels/gemm/gemm.h"
#include "runtime/steps/step.h"

/* The work is a grid of units, and each task one part of its rows by one part of its columns. */
struct conv_cut {
    int64_t row_units, column_units;
    int64_t row_parts, column_parts;
};

struct conv_state {
    struct gemm gemm; /* Of any one group, without its pointers. */
    int64_t rows;
    struct conv_cut cut;
    int64_t block_rows;
    int64_t row_sums_offset; /* In the scratch. */
};

/* Zeros for an absent operand. */
struct gemm_strides qrt_conv_strides(const struct tensor *image);

double qrt_conv_direct_cycles(const struct step *step);

/* Chooses the parts of `cut` that finish soonest. All its work takes about `cycles`, and
 * `task_cycles` estimates the largest task of a candidate. */
struct conv_cut qrt_conv_cut(const struct step *step, struct conv_cut cut, double cycles,
                             double (*task_cycles)(const struct step *, struct conv_cut));

/* The state's gemm, with the pointers of one group. */
struct gemm qrt_conv_group(const struct step *step, int64_t group);

void qrt_conv_apply_table(const struct step *step, const struct gemm *gemm,
                          const struct gemm_block *block);

#endif
