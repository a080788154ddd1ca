/* STEP_POOL. A task is some output rows. The windows that lie inside a row go to the kernel
 * together, and those that an edge clips go one by one. */
#include "kernels/pool/pool.h"
#include "runtime/steps/image.h"

#include <inttypes.h>
#include <math.h>

struct pool_axis {
    int64_t size, stride, dilation; /* Of the window. */
    int64_t before, length, after;  /* The input, between its paddings. */
};

struct pool_state {
    struct pool_axis axes[2];
    pool_kernel *kernel;
    int64_t inner_end; /* The first output column whose window crosses the right edge. */
};

/* One window along one axis. */
struct span {
    int64_t first;   /* Where its first tap inside the input is. */
    int64_t taps;    /* Inside the input. */
    int64_t counted; /* Inside the input and its padding. */
};

static int64_t taps_before(const struct pool_axis *axis, int64_t start, int64_t limit) {
    return min_i64(divide_up(max_i64(limit - start, 0), axis->dilation), axis->size);
}

static struct span clip_window(const struct pool_axis *axis, int64_t index) {
    int64_t start = index * axis->stride - axis->before;
    int64_t skipped = taps_before(axis, start, 0);
    int64_t taps = taps_before(axis, start, axis->length) - skipped;
    return (struct span){taps ? start + skipped * axis->dilation : 0, taps,
                         taps_before(axis, start, axis->length + axis->after)};
}

static bool choose_kernel(struct step *step, qrt_error *error) {
    const struct pool_params *params = step->params;
    const struct pool_kernels *kernels = step->machine->kernels.pool;
    struct pool_state *state = step->state;
    bool floats = step->inputs[0]->type == QRT_F32;
    if (params->function == POOL_MAX) {
        state->kernel = floats ? kernels->max_floats : kernels->max_bytes;
        return true;
    }
    if (params->function != POOL_AVERAGE)
        return qrt_fail(error, "%" PRIu32 " is no pooling function", params->function);
    state->kernel = floats ? kernels->average_floats : kernels->average_bytes;
    if (floats)
        return true;
    if ((int64_t)params->window.size[0] * params->window.size[1] > POOL_MAX_BYTE_TAPS)
        return qrt_fail(
            error, "an average of u8 takes at most %d taps, but the window is %" PRIu32 "x%" PRIu32,
            POOL_MAX_BYTE_TAPS, params->window.size[0], params->window.size[1]);
    return qrt_expect_grid(params->input, "input", error) &&
           qrt_expect_grid(params->output, "output", error);
}

static bool bind(struct step *step, qrt_error *error) {
    const struct pool_params *params = step->params;
    const struct window *window = &params->window;
    const struct tensor *input = step->inputs[0], *output = step->outputs[0];
    struct pool_state *state = step->state;
    if (!expect_like_images(step, error) || !qrt_expect_window(window, error) ||
        !choose_kernel(step, error))
        return false;
    for (int i = 0; i < 2; i++) {
        struct pool_axis *axis = &state->axes[i];
        *axis = (struct pool_axis){window->size[i], window->stride[i], window->dilation[i],
                                   .length = input->shape[1 + i]};
        if (!qrt_step_dim(step, params->before[i], &axis->before, error) ||
            !qrt_step_dim(step, params->after[i], &axis->after, error))
            return false;
    }

    const struct pool_axis *across = &state->axes[1];
    int64_t inner_starts = across->before + across->length - (across->size - 1) * across->dilation;
    state->inner_end =
        min_i64(divide_up(max_i64(inner_starts, 0), across->stride), output->shape[2]);
    int64_t vectors = qrt_tensor_elements(output) * image_type_bytes(output) / 32;
    int64_t taps = (int64_t)window->size[0] * window->size[1];
    step->task_count = qrt_step_task_count(step, output->shape[0] * output->shape[1],
                                           min_i64(vectors, INT32_MAX) * taps);
    return true;
}

static void run_row(const struct step *step, int64_t image, int64_t y, struct pool_run *run) {
    const struct pool_params *params = step->params;
    const struct pool_state *state = step->state;
    const struct tensor *input = step->inputs[0], *output = step->outputs[0];
    struct span down = clip_window(&state->axes[0], y);
    for (int64_t x = 0; x < output->shape[2]; x += run->pixels) {
        struct span across = clip_window(&state->axes[1], x);
        run->input = image_pixel(input, image, down.first, across.first);
        run->output = image_pixel(output, image, y, x);
        run->pixels = across.taps == state->axes[1].size ? state->inner_end - x : 1;
        run->rows = down.taps;
        run->columns = across.taps;
        if (params->function == POOL_AVERAGE) {
            int64_t count =
                params->count_padding ? down.counted * across.counted : down.taps * across.taps;
            run->divisor = (float)max_i64(count, 1);
            float factor = params->input.scale / params->output.scale / run->divisor;
            run->factor = factor < POOL_MAX_FACTOR ? factor : POOL_MAX_FACTOR;
        }
        state->kernel(run);
    }
}

static void run(const struct step *step, int64_t task, void *scratch) {
    (void)scratch;
    const struct pool_params *params = step->params;
    const struct tensor *input = step->inputs[0], *output = step->outputs[0];
    struct pool_run shared = {
        .channels = output->shape[3],
        .input_stride = image_stride(input, 2) * params->window.stride[1],
        .output_stride = image_stride(output, 2),
        .row_stride = image_stride(input, 1) * params->window.dilation[0],
        .column_stride = image_stride(input, 2) * params->window.dilation[1],
        .input_zero = params->input.zero_point,
        .output_zero = params->output.zero_point,
    };
    int64_t height = output->shape[1];
    struct range rows = range_part(output->shape[0] * height, step->task_count, task);
    for (int64_t row = rows.begin; row < rows.end; row++)
        run_row(step, row / height, row % height, &shared);
}

const struct step_kind qrt_step_pool = {
    .name = "pool",
    .params_bytes = sizeof(struct pool_params),
    .state_bytes = sizeof(struct pool_state),
    .required_inputs = 1,
    .max_inputs = 1,
    .output_count = 1,
    .bind = bind,
    .run = run,
};
