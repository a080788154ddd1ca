/* STEP_REDUCE. A unit of work yields a group of results: some channels of one image or, where there
 * is a single channel, some images. No sum is ever shared between tasks. */
#include "kernels/reduce/reduce.h"
#include "runtime/steps/image.h"

#include <inttypes.h>
#include <string.h>

static const enum fold folds[] = {
    [REDUCE_SUM] = FOLD_SUM,
    [REDUCE_MEAN] = FOLD_SUM,
    [REDUCE_MAX] = FOLD_MAX,
    [REDUCE_MIN] = FOLD_MIN,
};

static int64_t unit_count(const struct tensor *output) {
    if (output->shape[1] == 1)
        return divide_up(output->shape[0], REDUCE_GROUP);
    return output->shape[0] * divide_up(output->shape[1], REDUCE_GROUP);
}

static bool check_factors(const struct tensor *factors, const char *role, int64_t channels,
                          qrt_error *error) {
    return qrt_expect_vector(factors, role, QRT_F32,
                             qrt_tensor_elements(factors) == 1 ? 1 : channels, error);
}

static bool check_subtrahend(const struct step *step, qrt_error *error) {
    const struct reduce_params *params = step->params;
    const struct tensor *input = step->inputs[AFFINE_INPUT];
    const struct tensor *subtrahend = step->inputs[REDUCE_SUBTRAHEND];
    if (!subtrahend)
        return true;
    if (folds[params->function] != FOLD_SUM || input->type != QRT_F32 || input->shape[3] != 1)
        return qrt_fail(error, "only a sum or mean of one f32 channel takes a subtrahend");
    return qrt_expect_image(subtrahend, "subtrahend", QRT_F32, error) &&
           qrt_expect_same_shape(subtrahend, "subtrahend", input, error);
}

static bool bind(struct step *step, qrt_error *error) {
    const struct reduce_params *params = step->params;
    const struct tensor *input = step->inputs[AFFINE_INPUT], *output = step->outputs[0];
    if (params->function >= COUNT_OF(folds))
        return qrt_fail(error, "%" PRIu32 " is no reduction", params->function);
    if (!qrt_expect_image(input, "input", byte_or_float(input), error) ||
        !qrt_expect_tensor(output, "output", byte_or_float(output), 2, error))
        return false;
    const struct tensor like = {.rank = 2, .shape = {input->shape[0], input->shape[3]}};
    if (!qrt_expect_same_shape(output, "output", &like, error) ||
        !check_factors(step->inputs[AFFINE_SCALES], "scales", input->shape[3], error) ||
        !check_factors(step->inputs[AFFINE_OFFSETS], "offsets", input->shape[3], error) ||
        !qrt_expect_clamp(params->clamp, output->type, error) || !check_subtrahend(step, error))
        return false;
    step->task_count = qrt_step_task_count(
        step, unit_count(output), qrt_tensor_elements(input) / 32 * image_type_bytes(input));
    return true;
}

static const struct reduce_functions *functions_for(const struct step *step, qrt_type type) {
    const struct reduce_kernels *kernels = step->machine->kernels.reduce;
    return type == QRT_F32 ? &kernels->floats : &kernels->bytes;
}

/* Maps `results` to the outputs from (image, channel) on, along the axis that the units cut. */
static void store_results(const struct step *step, int64_t image, int64_t channel,
                          const float *results, int64_t count) {
    const struct reduce_params *params = step->params;
    const struct tensor *input = step->inputs[AFFINE_INPUT], *output = step->outputs[0];
    const struct tensor *scales = step->inputs[AFFINE_SCALES];
    const struct tensor *offsets = step->inputs[AFFINE_OFFSETS];
    int64_t bytes = image_type_bytes(output), stride = output->strides[output->shape[1] > 1];
    uint8_t *first = (uint8_t *)output->data +
                     (image * output->strides[0] + channel * output->strides[1]) * bytes;
    float dense[REDUCE_GROUP];
    struct reduce_map map = {
        .results = results,
        .count = count,
        .divisor = params->function == REDUCE_MEAN ? (float)(input->shape[1] * input->shape[2]) : 1,
        .scales = (const float *)scales->data + channel * image_stride(scales, 0),
        .offsets = (const float *)offsets->data + channel * image_stride(offsets, 0),
        .one_scale = scales->shape[0] == 1,
        .one_offset = offsets->shape[0] == 1,
        .clamp = params->clamp,
        .output = stride == 1 ? first : (uint8_t *)dense,
    };
    functions_for(step, output->type)->map(&map);
    for (int64_t i = 0; stride != 1 && i < count; i++)
        memcpy(first + i * stride * bytes, (uint8_t *)dense + i * bytes, (size_t)bytes);
}

static struct reduce_image image_of(const struct step *step, const struct tensor *input) {
    return (struct reduce_image){
        .fold = folds[((const struct reduce_params *)step->params)->function],
        .height = input->shape[1],
        .width = input->shape[2],
        .row_stride = image_stride(input, 1),
        .pixel_stride = image_stride(input, 2),
    };
}

/* Folds `count` images of one channel, from `first` on. */
static void fold_singles(const struct step *step, int64_t first, int64_t count, float *results) {
    const struct tensor *input = step->inputs[AFFINE_INPUT];
    const struct tensor *subtrahend = step->inputs[REDUCE_SUBTRAHEND];
    struct reduce_image left = image_of(step, input);
    struct reduce_image right = subtrahend ? image_of(step, subtrahend) : left;
    for (int64_t i = 0; i < count; i++) {
        left.input = image_pixel(input, first + i, 0, 0);
        if (subtrahend) {
            right.input = image_pixel(subtrahend, first + i, 0, 0);
            results[i] = step->machine->kernels.reduce->distance(&left, &right);
        } else {
            results[i] = functions_for(step, input->type)->single(&left);
        }
    }
}

static void run(const struct step *step, int64_t task, void *scratch) {
    (void)scratch;
    const struct tensor *input = step->inputs[AFFINE_INPUT];
    const struct reduce_functions *functions = functions_for(step, input->type);
    struct reduce_image image = image_of(step, input);
    float results[REDUCE_GROUP] = {0};
    int64_t channels = input->shape[3], groups = divide_up(channels, REDUCE_GROUP);
    struct range units = range_part(unit_count(step->outputs[0]), step->task_count, task);
    for (int64_t unit = units.begin; unit < units.end; unit++) {
        if (channels == 1) {
            int64_t first = unit * REDUCE_GROUP;
            int64_t count = min_i64(input->shape[0] - first, REDUCE_GROUP);
            fold_singles(step, first, count, results);
            store_results(step, first, 0, results, count);
        } else {
            int64_t first = unit % groups * REDUCE_GROUP;
            int64_t count = min_i64(channels - first, REDUCE_GROUP);
            image.input = image_pixel(input, unit / groups, 0, 0) + first * image_type_bytes(input);
            functions->group(&image, count, results);
            store_results(step, unit / groups, first, results, count);
        }
    }
}

const struct step_kind qrt_step_reduce = {
    .name = "reduce",
    .params_bytes = sizeof(struct reduce_params),
    .required_inputs = AFFINE_OPERAND_COUNT,
    .max_inputs = REDUCE_OPERAND_COUNT,
    .output_count = 1,
    .bind = bind,
    .run = run,
};
