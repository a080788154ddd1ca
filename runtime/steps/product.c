#include "runtime/steps/product.h"

#include "kernels/copy/copy.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_FLOAT_DEPTH = 1 << 24 }; /* Keeps the sizes of scratch far from overflow. */

bool qrt_expect_rows(const struct tensor *tensor, const char *role, qrt_type type, int rank,
                     qrt_error *error) {
    if (!qrt_expect_tensor(tensor, role, type, rank, error))
        return false;
    if (tensor->shape[rank - 1] > 1 && tensor->strides[rank - 1] != 1)
        return qrt_fail(error, "the %s should have a last stride of 1, but has %" PRId64, role,
                        tensor->strides[rank - 1]);
    return true;
}

bool qrt_expect_depth(int64_t depth, const char *role, qrt_type type, qrt_error *error) {
    int most = type == QRT_U8 ? MAX_BYTE_DEPTH : MAX_FLOAT_DEPTH;
    if (depth < 1 || depth > most)
        return qrt_fail(error, "in %s the %s should be in 1..%d, but is %" PRId64,
                        qrt_type_name(type), role, most, depth);
    return true;
}

bool qrt_expect_zero_point(int32_t zero_point, qrt_error *error) {
    return (zero_point >= 0 && zero_point <= UINT8_MAX) ||
           qrt_fail(error, "%" PRId32 " is no zero point of u8", zero_point);
}

int64_t qrt_count_macs(int64_t outputs, int64_t depth) {
    int64_t macs = 0;
    return __builtin_mul_overflow(outputs, depth, &macs) ? INT64_MAX : macs;
}

int64_t qrt_reserve_scratch(struct step *step, int64_t bytes) {
    int64_t offset = step->scratch_bytes;
    step->scratch_bytes += round_up(bytes, CACHE_LINE) + READ_SLACK;
    return offset;
}

struct matrix qrt_matrix_at(const struct tensor *tensor, int64_t index) {
    int64_t bytes = qrt_type_bytes(tensor->type), offset = 0;
    int rows = tensor->rank - 2, columns = rows + 1;
    for (int axis = rows - 1; axis >= 0; index /= tensor->shape[axis--])
        offset += index % tensor->shape[axis] * tensor->strides[axis];
    /* The stride of an axis of size 1 may be anything. */
    return (struct matrix){(uint8_t *)tensor->data + offset * bytes, tensor->shape[rows],
                           tensor->shape[columns],
                           (tensor->shape[rows] > 1 ? tensor->strides[rows] : 1) * bytes,
                           (tensor->shape[columns] > 1 ? tensor->strides[columns] : 1) * bytes};
}

int64_t qrt_packed_float_bytes(int64_t depth, int64_t columns) {
    return (1 + depth) * round_up(columns, CHANNEL_BLOCK) * (int64_t)sizeof(float);
}

void qrt_pack_floats(const struct step *step, struct matrix right, float *packed) {
    const int64_t size = sizeof(float), padded = round_up(right.columns, CHANNEL_BLOCK);
    memset(packed, 0, (size_t)(padded * size));
    for (int64_t column = 0; column < right.columns && right.rows > 0; column += CHANNEL_BLOCK)
        step->machine->kernels.copy->run(&(struct block){
            .rows = right.rows,
            .width = min_i64(CHANNEL_BLOCK, right.columns - column),
            .output = {(uint8_t *)(packed + padded + column * right.rows), CHANNEL_BLOCK * size,
                       size, size},
            .inputs = {{right.data + column * right.column_stride, right.row_stride,
                        right.column_stride, size}},
        });
}

void qrt_multiply_floats(const struct step *step, struct matrix left, const float *packed,
                         struct matrix output, struct float_row *rows) {
    for (int64_t y = 0; y < output.rows; y++)
        rows[y] = (struct float_row){.input = (const float *)(left.data + y * left.row_stride),
                                     .output = (float *)(output.data + y * output.row_stride)};
    step->machine->kernels.float_gemm->run(&(struct float_gemm_block){
        .rows = rows,
        .row_count = output.rows,
        .end_column = output.columns,
        .taps = (const int64_t[]){0},
        .tap_count = 1,
        .depth = left.columns,
        .weights = packed + round_up(output.columns, CHANNEL_BLOCK),
        .bias = packed,
        .clamp = {-INFINITY, INFINITY},
    });
}

void qrt_pack_matrix(struct matrix right, int8_t *packed) {
    qrt_pack_bytes(&(struct byte_matrix){right.data, right.rows, right.columns, right.row_stride,
                                         right.column_stride},
                   packed);
}

struct gemm qrt_describe_product(struct gemm_shape shape, int64_t rows, int64_t input_stride,
                                 int64_t output_stride, qrt_type output) {
    return (struct gemm){
        .shape = shape,
        .height = 1,
        .width = rows,
        .window_width = 1,
        .input_strides.pixel = input_stride,
        .output_strides.pixel = output_stride,
        .float_output = output == QRT_F32,
        .clamp =
            output == QRT_F32 ? (struct clamp){-INFINITY, INFINITY} : (struct clamp){0, UINT8_MAX},
    };
}

int64_t qrt_product_scratch(const struct step *step, const struct gemm *gemm) {
    const struct gemm_kernels *kernels = step->machine->kernels.gemm;
    return kernels->scratch_bytes ? kernels->scratch_bytes(gemm, gemm->width) : 0;
}
