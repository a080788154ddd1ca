/* What STEP_CONV's checks, its direct driver and its Winograd driver share. */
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
    int64_t block_units;     /* The most row units in one call of a kernel. */
    int64_t row_sums_offset; /* In the scratch. */
    bool winograd;
};

/* Of one group. */
struct gemm_shape qrt_conv_shape(const struct step *step);

bool qrt_conv_check_operands(const struct step *step, qrt_error *error);
bool qrt_conv_check_constants(const struct step *step, qrt_error *error);

/* These three serve every step with int8 weights. */
bool qrt_expect_bound(uint32_t bound, qrt_error *error);
bool qrt_expect_channel_blocks(const struct tensor *constants, int64_t count, qrt_error *error);

/* Checks that packed weights honour their bound, and all else that the kernels assume of them. */
bool qrt_expect_packed(const struct step *step, struct gemm_shape shape, const int8_t *weights,
                       int bound, qrt_error *error);

/* Of two things that go on at once, the slower hides most of the faster. */
static inline double overlapped(double cycles, double other) {
    return cycles > other ? cycles + other / 4 : other + cycles / 4;
}

double qrt_conv_direct_cycles(const struct step *step);

/* What a task of `rows` loses where its neighbours write to the same cache lines. */
double qrt_conv_sharing_cycles(struct conv_cut cut, int64_t rows, int64_t unit_columns);

/* Takes the work as one task, and returns the cut that finishes soonest. `task_cycles` estimates
 * the largest task of a candidate. */
struct conv_cut qrt_conv_cut(const struct step *step, struct conv_cut cut,
                             double (*task_cycles)(const struct step *, struct conv_cut));

/* The state's gemm, with the pointers of one group. */
struct gemm qrt_conv_group(const struct step *step, int64_t group);

void qrt_conv_apply_table(const struct step *step, const struct gemm *gemm,
                          const struct gemm_block *block);

/* The Winograd driver. Its row units are tiles, and its column units strips. */
struct derived_weights qrt_winograd_offer(const struct step *step);
void qrt_winograd_prepare(const struct step *step, void *memory);
bool qrt_winograd_pays(const struct step *step);
void qrt_winograd_bind(struct step *step);
void qrt_winograd_run(const struct step *step, struct range tiles, struct range strips,
                      void *scratch);

#endif
