#include "runtime/bands.h"

#include "runtime/memory.h"
#include "runtime/steps/image.h"

enum {
    LEAST_ROWS = 4, /* Where windows overlap, each band computes some rows again. */
    STATE_BYTES = 512,
};

static uint32_t buffer_of(const qrt_plan *plan, size_t step, int slot) {
    uint32_t view = plan->steps[step].operands[slot];
    return view == PLAN_NONE ? PLAN_NONE : plan->views[view].buffer;
}

static bool feeds_pool(const qrt_plan *plan, size_t step, const size_t *uses) {
    const struct plan_step *conv = &plan->steps[step], *pool = conv + 1;
    if (conv->code != STEP_CONV || pool->code != STEP_POOL ||
        conv->operands[CONV_RESIDUAL] != PLAN_NONE || conv->operands[CONV_ROW_SCALES] != PLAN_NONE)
        return false;
    for (int slot = 0; slot < STEP_MAX_INPUTS; slot++)
        if (buffer_of(plan, step, slot) == buffer_of(plan, step + 1, STEP_MAX_INPUTS))
            return false;
    uint32_t between = buffer_of(plan, step, STEP_MAX_INPUTS);
    return between == buffer_of(plan, step + 1, 0) && uses[between] == 2 &&
           plan->buffers[between].kind == BUFFER_TEMPORARY;
}

bool qrt_find_pooled(qrt_plan *plan) {
    size_t *uses = NULL;
    if (!ALLOCATE(uses, plan->buffer_count))
        return false;
    for (size_t step = 0; step < plan->step_count; step++)
        for (int slot = 0; slot < STEP_OPERANDS; slot++)
            if (buffer_of(plan, step, slot) != PLAN_NONE)
                uses[buffer_of(plan, step, slot)]++;
    for (size_t step = 0; step + 1 < plan->step_count; step++)
        plan->notes[step].feeds_pool = feeds_pool(plan, step, uses);
    qrt_release_small(uses);
    return true;
}

/* The input rows under some output rows, as if there were no padding. */
static struct range rows_read(const struct window *window, struct range rows) {
    int64_t extent = (int64_t)(window->size[0] - 1) * window->dilation[0] + 1;
    return (struct range){rows.begin * window->stride[0],
                          (rows.end - 1) * window->stride[0] + extent};
}

/* The two steps, narrowed to one band of an image. */
struct band {
    struct step conv, pool;
    struct tensor input, between, output;
    int64_t first_input, first_output; /* Rows. */
    struct pool_params params;
    int64_t paddings[4];
    struct machine machine;
    _Alignas(CACHE_LINE) char states[2][STATE_BYTES];
};

static bool bind_band(const struct bands *bands, int64_t index, struct band *band) {
    const struct step *conv = &bands->conv->step, *pool = &bands->pool->step;
    const struct pool_params *params = pool->params;
    *band = (struct band){.conv = *conv,
                          .pool = *pool,
                          .input = *conv->inputs[CONV_INPUT],
                          .between = *conv->outputs[0],
                          .output = *pool->outputs[0],
                          .first_output = index * bands->rows,
                          .params = *params,
                          .machine = *conv->machine};
    struct range rows = {band->first_output,
                         min_i64(band->first_output + bands->rows, band->output.shape[1])};
    struct range padded = rows_read(&params->window, rows);
    int64_t top = pool->dims[params->before[0]];
    struct range inside = {max_i64(padded.begin - top, 0),
                           min_i64(padded.end - top, band->between.shape[1])};
    struct range read = rows_read(&((const struct conv_params *)conv->params)->window, inside);
    band->first_input = read.begin;
    band->input.shape[0] = band->between.shape[0] = band->output.shape[0] = 1;
    band->input.shape[1] = read.end - read.begin;
    band->between.shape[1] = inside.end - inside.begin;
    band->output.shape[1] = rows.end - rows.begin;

    for (dim_id axis = 0; axis < 2; axis++) {
        band->paddings[axis] = pool->dims[params->before[axis]];
        band->paddings[2 + axis] = pool->dims[params->after[axis]];
        band->params.before[axis] = axis;
        band->params.after[axis] = 2 + axis;
    }
    band->paddings[0] = max_i64(top - padded.begin, 0);
    band->pool.params = &band->params;
    band->pool.dims = band->paddings;
    band->pool.dim_count = COUNT_OF(band->paddings);

    band->machine.threads = 1;
    band->conv.machine = band->pool.machine = &band->machine;
    band->conv.inputs[CONV_INPUT] = &band->input;
    band->conv.outputs[0] = band->pool.inputs[0] = &band->between;
    band->pool.outputs[0] = &band->output;
    band->conv.state = band->states[0];
    band->pool.state = band->states[1];
    return inside.begin < inside.end && bands->conv->kind->state_bytes <= STATE_BYTES &&
           bands->pool->kind->state_bytes <= STATE_BYTES &&
           bands->conv->kind->bind(&band->conv, NULL) && bands->pool->kind->bind(&band->pool, NULL);
}

static bool same_dense_image(const struct tensor *a, const struct tensor *b) {
    return a->type == b->type && qrt_tensor_is_dense(a) && qrt_tensor_is_dense(b) &&
           memcmp(a->shape, b->shape, 4 * sizeof *a->shape) == 0;
}

bool qrt_cut_bands(const struct binding *binding, size_t step, struct bands *bands) {
    if (!binding->plan->notes[step].feeds_pool)
        return false;
    const struct bound_step *conv = &binding->steps[step], *pool = conv + 1;
    const struct plan_step *stored = &binding->plan->steps[step];
    const struct tensor *between = conv->step.outputs[0], *output = pool->step.outputs[0];
    /* Winograd's weights are too large to read again for each band. */
    if (conv->skipped || pool->skipped || conv->step.prepared ||
        !same_dense_image(between, pool->step.inputs[0]) ||
        binding->view_starts[stored[0].operands[STEP_MAX_INPUTS]] !=
            binding->view_starts[stored[1].operands[0]])
        return false;
    const struct machine *machine = &binding->machine;
    const struct pool_params *params = pool->step.params;
    int64_t row_bytes = between->shape[2] * between->shape[3] * qrt_type_bytes(between->type);
    if (row_bytes * between->shape[1] <= machine->l2_bytes * machine->threads)
        return false;

    /* A band is at least as tall as a window, so only those at the ends meet padding. */
    int64_t extent = rows_read(&params->window, (struct range){0, 1}).end;
    int64_t stride = params->window.stride[0];
    int64_t rows = max_i64(machine->l2_bytes / 4 / row_bytes / stride,
                           extent > stride ? max_i64(LEAST_ROWS, extent) : 1);
    *bands = (struct bands){.step = {.machine = machine, .state = bands},
                            .conv = conv,
                            .pool = pool,
                            .rows = rows,
                            .count = divide_up(output->shape[1], rows)};
    if (bands->count < 2 * machine->threads || pool->step.dims[params->before[0]] >= extent)
        return false;
    int64_t most_rows = 0;
    const int64_t unlike[] = {0, 1, bands->count - 2, bands->count - 1};
    for (size_t i = 0; i < COUNT_OF(unlike); i++) {
        struct band band;
        if (!bind_band(bands, unlike[i], &band))
            return false;
        bands->between = max_i64(bands->between, round_up(band.conv.scratch_bytes, CACHE_LINE));
        most_rows = max_i64(most_rows, band.between.shape[1]);
    }
    bands->step.scratch_bytes = bands->between + most_rows * row_bytes;
    bands->step.task_count =
        qrt_step_task_count(&bands->step, output->shape[0] * bands->count, INT32_MAX);
    return true;
}

static void run_whole(const struct step_kind *kind, const struct step *step, void *scratch) {
    for (int64_t task = 0; task < step->task_count; task++)
        kind->run(step, task, scratch);
}

void qrt_run_bands(const struct step *step, int64_t task, void *scratch) {
    const struct bands *bands = step->state;
    const struct tensor *input = bands->conv->step.inputs[CONV_INPUT];
    const struct tensor *output = bands->pool->step.outputs[0];
    struct range units = range_part(output->shape[0] * bands->count, step->task_count, task);
    for (int64_t unit = units.begin; unit < units.end; unit++) {
        struct band band;
        (void)bind_band(bands, unit % bands->count, &band); /* One like it has been bound. */
        band.input.data = image_pixel(input, unit / bands->count, band.first_input, 0);
        band.between.data = (char *)scratch + bands->between;
        band.output.data = image_pixel(output, unit / bands->count, band.first_output, 0);
        run_whole(bands->conv->kind, &band.conv, scratch);
        run_whole(bands->pool->kind, &band.pool, scratch);
    }
}
