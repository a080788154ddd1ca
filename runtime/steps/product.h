/* Products of two matrices that are both computed at run time: what STEP_MATMUL and STEP_ATTENTION
 * share. The second matrix is packed into scratch, and the gemm kernels do the rest. */
#ifndef QRT_RUNTIME_STEPS_PRODUCT_H
#define QRT_RUNTIME_STEPS_PRODUCT_H

#include "kernels/attention/attention.h"
#include "kernels/float_gemm/float_gemm.h"
#include "kernels/gemm/gemm.h"
#include "runtime/steps/step.h"
#include "runtime/steps/transformer.h"

/* As qrt_expect_tensor, and that the last stride is 1. */
bool qrt_expect_rows(const struct tensor *tensor, const char *role, qrt_type type, int rank,
                     qrt_error *error);

/* Checks the length of a sum of products of `type`. */
bool qrt_expect_depth(int64_t depth, const char *role, qrt_type type, qrt_error *error);

bool qrt_expect_zero_point(int32_t zero_point, qrt_error *error);

/* The multiply-adds of `outputs` sums, or INT64_MAX. */
int64_t qrt_count_macs(int64_t outputs, int64_t depth);

/* Adds a part, with slack, to the step's scratch. Returns its offset. */
int64_t qrt_reserve_scratch(struct step *step, int64_t bytes);

struct matrix {
    uint8_t *data;
    int64_t rows, columns;
    int64_t row_stride, column_stride; /* In bytes. */
};

/* The last two axes of a tensor, at position `index` of the others. */
struct matrix qrt_matrix_at(const struct tensor *tensor, int64_t index);

static inline struct matrix matrix_rows(struct matrix whole, struct range rows) {
    whole.data += rows.begin * whole.row_stride;
    whole.rows = rows.end - rows.begin;
    return whole;
}

static inline struct matrix matrix_transposed(struct matrix m) {
    return (struct matrix){m.data, m.columns, m.rows, m.column_stride, m.row_stride};
}

/* f32. The packed form is a bias of zeros, and then the weights. */

int64_t qrt_packed_float_bytes(int64_t depth, int64_t columns);
void qrt_pack_floats(const struct step *step, struct matrix right, float *packed);

/* `rows` has room for each of the output's. */
void qrt_multiply_floats(const struct step *step, struct matrix left, const float *packed,
                         struct matrix output, struct float_row *rows);

/* u8. */

void qrt_pack_matrix(struct matrix right, int8_t *packed);

/* A gemm of `rows` evenly spaced rows, without its pointers. The strides are in bytes. */
struct gemm qrt_describe_product(struct gemm_shape shape, int64_t rows, int64_t input_stride,
                                 int64_t output_stride, qrt_type output);

/* What the kernel needs for all of its rows. */
int64_t qrt_product_scratch(const struct step *step, const struct gemm *gemm);

#endif
