/* STEP_RESIZE. A task is some output rows, which it fills a strip of columns at a time.
 *
 * Scratch: two stretched rows of a strip, for a linear resize; then the strip's columns. */
#include "kernels/resize/resize.h"
#include "runtime/steps/image.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

struct resize_state {
    int64_t strip_width;
    int64_t stretched_bytes; /* Of one row, with its slack. */
};

struct strip {
    struct resize_row row;
    int64_t x;
    const struct resize_functions *linear;
    uint8_t *stretched[2];                   /* Of an even and an odd input row. */
    const uint8_t *holds[2];                 /* Which input rows those came from. */
    const uint8_t *last_input, *last_output; /* The row that a nearest resize did last. */
};

static bool check_params(const struct resize_params *params, qrt_error *error) {
    if (params->function > RESIZE_LINEAR ||
        params->coordinates > RESIZE_TF_HALF_PIXEL_FOR_NEAREST || params->rounding > RESIZE_CEIL)
        return qrt_fail(error,
                        "no resize has function %" PRIu32 ", coordinates %" PRIu32
                        " and rounding %" PRIu32,
                        params->function, params->coordinates, params->rounding);
    for (int axis = 0; axis < 2; axis++)
        if (!(params->scale[axis] >= 0) || isinf(params->scale[axis]))
            return qrt_fail(error, "a resize's scale should be finite and not negative, but is %g",
                            params->scale[axis]);
    return true;
}

static bool bind(struct step *step, qrt_error *error) {
    const struct resize_params *params = step->params;
    const struct tensor *output = step->outputs[0];
    struct resize_state *state = step->state;
    if (!check_params(params, error) || !expect_like_images(step, error))
        return false;

    int64_t pixel_bytes = 0; /* When stretched. */
    if (params->function == RESIZE_LINEAR)
        pixel_bytes =
            output->shape[3] * (int64_t)(output->type == QRT_U8 ? sizeof(int16_t) : sizeof(float));
    int64_t column_bytes = 2 * pixel_bytes + (int64_t)sizeof(struct resize_column);
    int64_t widest = max_i64(step->machine->l2_bytes / 4 / column_bytes, 1);
    state->strip_width = divide_up(output->shape[2], divide_up(output->shape[2], widest));
    state->stretched_bytes = round_up(state->strip_width * pixel_bytes + RESIZE_SLACK, CACHE_LINE);
    step->scratch_bytes =
        2 * state->stretched_bytes + state->strip_width * (int64_t)sizeof(struct resize_column);
    step->task_count =
        qrt_step_task_count(step, output->shape[0] * output->shape[1],
                            qrt_tensor_elements(output) / 8 * image_type_bytes(output));
    return true;
}

/* Axis 0 is the height. */
static struct resize_neighbours locate(const struct step *step, int axis, int64_t index) {
    const struct resize_params *params = step->params;
    int64_t length = step->inputs[0]->shape[1 + axis];
    float source = resize_source(params->coordinates, index, length,
                                 step->outputs[0]->shape[1 + axis], params->scale[axis]);
    if (params->function == RESIZE_LINEAR)
        return resize_linear(source, length);
    int64_t nearest = resize_nearest(params->rounding, source, length);
    return (struct resize_neighbours){nearest, nearest, 0};
}

static const void *stretched_row(const struct step *step, struct strip *strip, int64_t image,
                                 int64_t y) {
    const uint8_t *input = image_pixel(step->inputs[0], image, y, 0);
    if (strip->holds[y % 2] != input) {
        strip->linear->stretch(&strip->row, input, strip->stretched[y % 2]);
        strip->holds[y % 2] = input;
    }
    return strip->stretched[y % 2];
}

static void run_nearest_row(const struct step *step, struct strip *strip, const uint8_t *input,
                            uint8_t *output) {
    const struct resize_row *row = &strip->row;
    if (strip->last_input == input && row->output_stride == row->pixel_bytes)
        memmove(output, strip->last_output, (size_t)(row->pixels * row->pixel_bytes));
    else
        step->machine->kernels.resize->nearest(row, input, output);
    strip->last_input = input;
    strip->last_output = output;
}

static void run_row(const struct step *step, struct strip *strip, int64_t image, int64_t y) {
    const struct resize_params *params = step->params;
    struct resize_neighbours rows = locate(step, 0, y);
    uint8_t *output = image_pixel(step->outputs[0], image, y, strip->x);
    if (params->function == RESIZE_NEAREST) {
        run_nearest_row(step, strip, image_pixel(step->inputs[0], image, rows.before, 0), output);
        return;
    }
    struct resize_blend blend = {.fraction = rows.fraction};
    blend.top = stretched_row(step, strip, image, rows.before);
    blend.bottom = stretched_row(step, strip, image, rows.after);
    strip->linear->blend(&strip->row, blend, output);
}

static void run(const struct step *step, int64_t task, void *scratch) {
    const struct resize_state *state = step->state;
    const struct resize_kernels *kernels = step->machine->kernels.resize;
    const struct tensor *input = step->inputs[0], *output = step->outputs[0];
    int64_t bytes = image_type_bytes(input), input_stride = image_stride(input, 2) * bytes;
    int64_t height = output->shape[1], width = output->shape[2];
    struct resize_column *columns = (void *)((uint8_t *)scratch + 2 * state->stretched_bytes);
    struct range rows = range_part(output->shape[0] * height, step->task_count, task);
    for (int64_t x = 0; x < width; x += state->strip_width) {
        struct strip strip = {
            .row = {columns, min_i64(width - x, state->strip_width), output->shape[3] * bytes,
                    image_stride(output, 2) * bytes},
            .x = x,
            .linear = input->type == QRT_F32 ? &kernels->floats : &kernels->bytes,
            .stretched = {scratch, (uint8_t *)scratch + state->stretched_bytes},
        };
        for (int64_t i = 0; i < strip.row.pixels; i++) {
            struct resize_neighbours place = locate(step, 1, x + i);
            columns[i] =
                (struct resize_column){place.before * input_stride, place.after * input_stride,
                                       place.fraction, resize_weight(place.fraction)};
        }
        for (int64_t row = rows.begin; row < rows.end; row++)
            run_row(step, &strip, row / height, row % height);
    }
}

const struct step_kind qrt_step_resize = {
    .name = "resize",
    .params_bytes = sizeof(struct resize_params),
    .state_bytes = sizeof(struct resize_state),
    .required_inputs = 1,
    .max_inputs = 1,
    .output_count = 1,
    .bind = bind,
    .run = run,
};
