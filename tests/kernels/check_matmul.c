/* STEP_MATMUL, on the gemm kernels of each path. */
#include "runtime/steps/transformer.h"
#include "tests/kernels/elementwise_case.h"

enum { BATCH = 2 };

/* [BATCH][rows][columns], which sometimes repeats one matrix. */
static struct tensor *draw_matrices(struct trial *trial, qrt_type type, int64_t rows,
                                    int64_t columns, bool transposed) {
    struct tensor *tensor =
        trial_tensor(trial, type, STRIDED | SLACK,
                     SHAPE(BATCH, transposed ? columns : rows, transposed ? rows : columns));
    if (transposed)
        *tensor = (struct tensor){tensor->data,
                                  type,
                                  3,
                                  {BATCH, rows, columns},
                                  {tensor->strides[0], tensor->strides[2], tensor->strides[1]},
                                  false};
    if (random_one_in(&trial->random, 4))
        tensor->strides[0] = 0;
    return tensor;
}

static float product_at(const struct step *step, int64_t position) {
    const struct matmul_params *params = step->params;
    const struct tensor *left = step->inputs[0], *right = step->inputs[1];
    int64_t depth = left->shape[2], columns = right->shape[2], row = position / columns;
    float t = 0;
    int32_t sum = 0;
    for (int64_t k = 0; k < depth; k++) {
        float a = load_value(left, row * depth + k);
        float b =
            load_value(right, (row / left->shape[1] * depth + k) * columns + position % columns);
        if (left->type == QRT_F32)
            t = fmaf(a, b, t);
        else
            sum += ((int32_t)a - params->left_zero) * ((int32_t)b - params->right_zero);
    }
    return left->type == QRT_F32 ? t : fmaf((float)sum, params->scale, params->offset);
}

static bool check_products(struct trial *trial, qrt_type type) {
    struct random *random = &trial->random;
    int64_t sizes[3];
    for (int i = 0; i < 3; i++)
        sizes[i] = random_between(random, 1, trial->index % 4 == i ? 140 : 20);
    struct matmul_params params = {
        (int32_t)random_between(random, 0, UINT8_MAX),
        random_one_in(random, 3) ? 128 : (int32_t)random_between(random, 0, UINT8_MAX),
        0.01F / sqrtf((float)sizes[1]), 120.5F};
    qrt_type output = type == QRT_U8 ? draw_u8_or_f32(trial) : QRT_F32;
    struct step step = {.params = &params};
    step.inputs[0] = draw_matrices(trial, type, sizes[0], sizes[1], false);
    step.outputs[0] = trial_tensor(trial, output, STRIDED, SHAPE(BATCH, sizes[0], sizes[2]));
    step.inputs[1] = trial_tensor(trial, type, SLACK, SHAPE(BATCH, sizes[1] + 1, sizes[2]));
    if (!trial_refuses(trial, STEP_MATMUL, &step, "second input should be"))
        return false;
    step.inputs[1] = draw_matrices(trial, type, sizes[1], sizes[2], random_one_in(random, 2));

    struct clamp whole = {output == QRT_U8 ? 0 : -INFINITY,
                          output == QRT_U8 ? UINT8_MAX : INFINITY};
    struct tensor *expected = trial_copy(trial, step.outputs[0]);
    for (int64_t i = 0, count = qrt_tensor_elements(expected); i < count; i++)
        store_value(expected, i, product_at(&step, i), whole);
    return step_gives(trial, STEP_MATMUL, &step, expected);
}

bool check_matmul(struct trial *trial) {
    return check_products(trial, QRT_U8);
}

bool check_float_matmul(struct trial *trial) {
    return check_products(trial, QRT_F32);
}
