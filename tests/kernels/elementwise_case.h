/* What the checks of the elementwise steps share. */
#ifndef QRT_TESTS_KERNELS_ELEMENTWISE_CASE_H
#define QRT_TESTS_KERNELS_ELEMENTWISE_CASE_H

#include "kernels/soft_ramp.h"
#include "tests/kernels/harness.h"

struct shape {
    int rank;
    int64_t dims[QRT_MAX_RANK];
};

/* Any rank, with lengths on both sides of every vector's and tile's. */
struct shape draw_shape(struct trial *trial);

qrt_type draw_u8_or_f32(struct trial *trial);

/* In any layout, and with no slack. */
struct tensor *draw_output(struct trial *trial, qrt_type type, const struct shape *shape);

/* The same, and sometimes broadcast. Some f32 values are zeros, infinities, NaNs and ties. */
struct tensor *draw_input(struct trial *trial, qrt_type type, const struct shape *shape);

/* For u8 and f32. `store_value` rounds and clamps as every step does. */
float load_value(const struct tensor *tensor, int64_t position);
void store_value(const struct tensor *tensor, int64_t position, float value, struct clamp clamp);

float ramp_value(const struct soft_ramp *ramp, float x);

/* Runs the step, and compares its output with `expected`. */
bool step_gives(struct trial *trial, enum step_code code, struct step *step,
                const struct tensor *expected);

#endif
