/* STEP_MATMUL. A unit of work is a block of rows in one strip of columns of one product. The blocks
 * of a strip follow each other, so a task packs each strip once. */
#include "runtime/steps/product.h"

enum { STRIP_COLUMNS = 64, BLOCK_ROWS = 96, FLOAT_MACS_PER_CYCLE = 16 };

struct matmul_state {
    int64_t products, strips, blocks;
    struct gemm gemm;
    /* Offsets in the scratch. */
    int64_t packed, rows, constants, kernel;
};

static bool check_operands(const struct step *step, qrt_error *error) {
    const struct matmul_params *params = step->params;
    const struct tensor *left = step->inputs[0], *right = step->inputs[1];
    const struct tensor *output = step->outputs[0];
    qrt_type type = left->type == QRT_U8 ? QRT_U8 : QRT_F32;
    int rank = (int)max_i64(output->rank, 2), last = rank - 1;
    if (!qrt_expect_rows(output, "output", output->type == QRT_U8 ? type : QRT_F32, rank, error) ||
        !qrt_expect_rows(left, "first input", type, rank, error) ||
        !qrt_expect_tensor(right, "second input", type, rank, error))
        return false;
    struct tensor like_left = *output, like_right = *output;
    int64_t depth = like_left.shape[last] = like_right.shape[last - 1] = left->shape[last];
    if (!qrt_expect_same_shape(left, "first input", &like_left, error) ||
        !qrt_expect_same_shape(right, "second input", &like_right, error))
        return false;
    if (type == QRT_F32)
        return depth == 0 || qrt_expect_depth(depth, "depth", type, error);
    bool dense_columns = depth == 1 || right->strides[last - 1] == 1;
    return qrt_expect_depth(depth, "depth", type, error) &&
           (dense_columns || qrt_expect_rows(right, "second input", type, rank, error)) &&
           qrt_expect_zero_point(params->left_zero, error) &&
           qrt_expect_zero_point(params->right_zero, error);
}

static bool bind(struct step *step, qrt_error *error) {
    if (!check_operands(step, error))
        return false;
    const struct tensor *left = step->inputs[0], *output = step->outputs[0];
    int last = output->rank - 1;
    int64_t rows = output->shape[last - 1], columns = output->shape[last];
    struct gemm_shape strip = {min_i64(columns, STRIP_COLUMNS), 1, left->shape[last]};
    struct matmul_state *state = step->state;
    *state = (struct matmul_state){.products = qrt_tensor_elements(output) / rows / columns,
                                   .strips = divide_up(columns, STRIP_COLUMNS),
                                   .blocks = divide_up(rows, BLOCK_ROWS)};
    step->scratch_bytes = 0;
    state->rows = qrt_reserve_scratch(step, BLOCK_ROWS * sizeof(struct float_row));
    int64_t rate = FLOAT_MACS_PER_CYCLE;
    if (left->type == QRT_F32) {
        state->packed =
            qrt_reserve_scratch(step, qrt_packed_float_bytes(strip.depth, strip.columns));
    } else {
        state->gemm = qrt_describe_product(
            strip, min_i64(rows, BLOCK_ROWS), rows > 1 ? left->strides[last - 1] : 0,
            rows > 1 ? output->strides[last - 1] * qrt_type_bytes(output->type) : 0, output->type);
        state->packed = qrt_reserve_scratch(step, gemm_packed_bytes(strip));
        state->constants =
            qrt_reserve_scratch(step, STRIP_COLUMNS / CHANNEL_BLOCK * sizeof(struct channel_block));
        state->kernel = qrt_reserve_scratch(step, qrt_product_scratch(step, &state->gemm));
        rate = step->machine->kernels.gemm->macs_per_cycle[0];
        step->variant = step->machine->kernels.gemm->name;
    }
    step->macs = qrt_count_macs(qrt_tensor_elements(output), strip.depth);
    step->task_count = qrt_step_task_count(step, state->products * state->strips * state->blocks,
                                           step->macs / rate);
    return true;
}

static struct matrix strip_of(const struct tensor *tensor, int64_t product, int64_t strip) {
    struct matrix columns = matrix_transposed(qrt_matrix_at(tensor, product));
    struct range range = {strip * STRIP_COLUMNS,
                          min_i64((strip + 1) * STRIP_COLUMNS, columns.rows)};
    return matrix_transposed(matrix_rows(columns, range));
}

/* With w = right - 128 and z = right_zero - 128:
 *
 *     sum((left - left_zero) (w - z)) = sum(left w) - z sum(left) - left_zero (sum(w) - depth z) */
static void pack_bytes(const struct step *step, struct matrix right, uint8_t *scratch) {
    const struct matmul_params *params = step->params;
    const struct matmul_state *state = step->state;
    int8_t *packed = (int8_t *)(scratch + state->packed);
    qrt_pack_matrix(right, packed);
    step->machine->kernels.attention->settle_columns(&(struct column_job){
        .shape = {right.columns, 1, right.rows},
        .packed = packed,
        .zero_point = params->left_zero,
        .initial = params->left_zero * (int32_t)right.rows * (params->right_zero - PACKED_ZERO),
        .scale = params->scale,
        .offset = params->offset,
        .constants = (struct channel_block *)(scratch + state->constants),
    });
}

static void multiply_bytes(const struct step *step, struct matrix left, struct matrix output,
                           uint8_t *scratch) {
    const struct matmul_params *params = step->params;
    const struct matmul_state *state = step->state;
    struct gemm gemm = state->gemm;
    gemm.input = left.data;
    gemm.weights = (const int8_t *)(scratch + state->packed);
    gemm.constants = (const struct channel_block *)(scratch + state->constants);
    gemm.output = output.data;
    struct gemm_block block = {.rows = output.rows, .columns = output.columns};
    int32_t zeros[STRIP_COLUMNS], *sums = (int32_t *)(scratch + state->rows);
    if (params->right_zero != PACKED_ZERO) {
        for (int column = 0; column < STRIP_COLUMNS; column++)
            zeros[column] = params->right_zero - PACKED_ZERO;
        qrt_gemm_sum_rows(&gemm, &block, sums);
        gemm.column_terms = zeros;
        block.row_terms = sums;
    }
    step->machine->kernels.gemm->run(&gemm, &block, scratch + state->kernel);
}

static void run(const struct step *step, int64_t task, void *memory) {
    const struct matmul_state *state = step->state;
    uint8_t *scratch = memory;
    bool floats = step->inputs[0]->type == QRT_F32;
    struct range units =
        range_part(state->products * state->strips * state->blocks, step->task_count, task);
    for (int64_t unit = units.begin; unit < units.end; unit++) {
        int64_t block = unit % state->blocks, strip = unit / state->blocks % state->strips;
        int64_t product = unit / state->blocks / state->strips;
        if (block == 0 || unit == units.begin) {
            struct matrix right = strip_of(step->inputs[1], product, strip);
            if (floats)
                qrt_pack_floats(step, right, (float *)(scratch + state->packed));
            else
                pack_bytes(step, right, scratch);
        }
        struct matrix left = qrt_matrix_at(step->inputs[0], product);
        struct range rows = {block * BLOCK_ROWS, min_i64((block + 1) * BLOCK_ROWS, left.rows)};
        struct matrix output = matrix_rows(strip_of(step->outputs[0], product, strip), rows);
        if (floats)
            qrt_multiply_floats(step, matrix_rows(left, rows),
                                (const float *)(scratch + state->packed), output,
                                (struct float_row *)(scratch + state->rows));
        else
            multiply_bytes(step, matrix_rows(left, rows), output, scratch);
    }
}

const struct step_kind qrt_step_matmul = {
    .name = "matmul",
    .params_bytes = sizeof(struct matmul_params),
    .state_bytes = sizeof(struct matmul_state),
    .required_inputs = 2,
    .max_inputs = 2,
    .output_count = 1,
    .bind = bind,
    .run = run,
};
