/* A STEP_CONV with random operands, and the plain loop that it is checked against. */
#ifndef QRT_TESTS_KERNELS_CONV_CASE_H
#define QRT_TESTS_KERNELS_CONV_CASE_H

#include "kernels/gemm/weights.h"
#include "tests/kernels/harness.h"

/* What to draw. Columns and depth are one group's. */
struct conv_recipe {
    int64_t batch, height, width; /* Of the output. */
    int64_t columns, depth;
    struct conv_params params; /* But for the clamp. */
    bool floats, residual, table, weight_zeros;
    bool worst_weights;   /* Every lane at its limit. */
    int64_t pixel_stride; /* Of a view with overlapping pixels, or 0. */
};

struct conv_case {
    struct conv_params params;
    struct gemm_shape shape;
    int8_t *weights; /* [groups * columns][taps][depth] */
    struct channel_block *constants;
    struct step step;

    /* For the rows of the output, as in struct gemm_block. */
    const int32_t *row_terms;
    const float *row_scales;
};

/* One group and one tap, with random sizes, bound and epilogue. */
struct conv_recipe conv_draw_recipe(struct trial *trial);

void conv_build(struct trial *trial, const struct conv_recipe *recipe, struct conv_case *conv);

void conv_fill_input(const struct conv_case *conv, uint8_t value);

/* Packs `weights` into the step's operand again, after a change to them. */
void conv_pack(const struct conv_case *conv);

struct tensor *conv_expect(struct trial *trial, const struct conv_case *conv);

/* Runs the step and compares it with the plain loop. */
bool conv_verify(struct trial *trial, struct conv_case *conv, bool prepare);

#endif
