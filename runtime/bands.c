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

static bool bandable(const qrt_plan *plan, size_t step, const size_t *uses) {
    const struct plan_step *conv = &plan->steps[step], *reader = conv + 1;
    if (conv->code != STEP_CONV || (reader->code != STEP_POOL && reader->code != STEP_UNARY) ||
        conv->operands[CONV_RESIDUAL] != PLAN_NONE || conv->operands[CONV_ROW_SCALES] != PLAN_NONE)
        return false;
    for (int slot = 0; slot < STEP_MAX_INPUTS; slot++)
        if (buffer_of(plan, step, slot) == buffer_of(plan, step + 1, STEP_MAX_INPUTS))
            return false;
    uint32_t between = buffer_of(plan, step, STEP_MAX_INPUTS);
    return between == buffer_of(plan, step + 1, 0) && uses[between] == 2 &&
           plan->buffers[between].kind == BUFFER_TEMPORARY;
}

bool qrt_find_bandable(qrt_plan *plan) {
    size_t *uses = NULL;
    if (!ALLOCATE(uses, plan->buffer_count))
        return false;
    for (size_t step = 0; step < plan->step_count; step++)
        for (int slot = 0; slot < STEP_OPERANDS; slot++)
            if (buffer_of(plan, step, slot) != PLAN_NONE)
                uses[buffer_of(plan, step, slot)]++;
    for (size_t step = 0; step + 1 < plan->step_count; step++)
        plan->notes[step].bandable = bandable(plan, step, uses);
    qrt_release_small(uses);
    return true;
}

/* The input rows under some output rows, as if there were no padding. */
static struct range rows_read(const struct window *window, struct range rows) {
    int64_t extent = (int64_t)(window->size[0] - 1) * window->dilation[0] + 1;
    return (struct range){rows.begin * window->stride[0],
                          (rows.end - 1) * window->stride[0] + extent};
}

/* A function reads as a window of one pixel would. */
static const struct window *window_of(const struct bound_step *reader) {
    static const struct window pixel = {{1, 1}, {1, 1}, {1, 1}};
    return reader->code == STEP_POOL ? &((const struct pool_params *)reader->step.params)->window
                                     : &pixel;
}

static int64_t top_padding(const struct bound_step *reader) {
    const struct pool_params *params = reader->step.params;
    return reader->code == STEP_POOL ? reader->step.dims[params->before[0]] : 0;
}

/* The two steps, narrowed to one band of an image. */
struct band {
    struct step conv, reader;
    struct tensor input, between, output;
    int64_t first_input, first_output; /* Rows. */
    struct pool_params params;
    int64_t paddings[4];
    struct machine machine;
    _Alignas(CACHE_LINE) char states[2][STATE_BYTES];
};

/* Gives a band's pooling its own padding at the top. */
static void pad_band(struct band *band, int64_t top) {
    band->params = *(const struct pool_params *)band->reader.params;
    for (dim_id axis = 0; axis < 2; axis++) {
        band->paddings[axis] = band->reader.dims[band->params.before[axis]];
        band->paddings[2 + axis] = band->reader.dims[band->params.after[axis]];
        band->params.before[axis] = axis;
        band->params.after[axis] = 2 + axis;
    }
    band->paddings[0] = top;
    band->reader.params = &band->params;
    band->reader.dims = band->paddings;
    band->reader.dim_count = COUNT_OF(band->paddings);
}

static bool bind_band(const struct bands *bands, int64_t index, struct band *band) {
    const struct step *conv = &bands->conv->step, *reader = &bands->reader->step;
    *band = (struct band){.conv = *conv,
                          .reader = *reader,
                          .input = *conv->inputs[CONV_INPUT],
                          .between = *conv->outputs[0],
                          .output = *reader->outputs[0],
                          .first_output = index * bands->rows,
                          .machine = *conv->machine};
    struct range rows = {band->first_output,
                         min_i64(band->first_output + bands->rows, band->output.shape[1])};
    struct range padded = rows_read(window_of(bands->reader), rows);
    int64_t top = top_padding(bands->reader);
    struct range inside = {max_i64(padded.begin - top, 0),
                           min_i64(padded.end - top, band->between.shape[1])};
    struct range read = rows_read(&((const struct conv_params *)conv->params)->window, inside);
    band->first_input = read.begin;
    band->input.shape[0] = band->between.shape[0] = band->output.shape[0] = 1;
    band->input.shape[1] = read.end - read.begin;
    band->between.shape[1] = inside.end - inside.begin;
    band->output.shape[1] = rows.end - rows.begin;

    if (bands->reader->code == STEP_POOL)
        pad_band(band, max_i64(top - padded.begin, 0));

    band->machine.threads = 1;
    band->conv.machine = band->reader.machine = &band->machine;
    band->conv.inputs[CONV_INPUT] = &band->input;
    band->conv.outputs[0] = band->reader.inputs[0] = &band->between;
    band->reader.outputs[0] = &band->output;
    band->conv.state = band->states[0];
    band->reader.state = band->states[1];
    return inside.begin < inside.end && bands->conv->kind->state_bytes <= STATE_BYTES &&
           bands->reader->kind->state_bytes <= STATE_BYTES &&
           bands->conv->kind->bind(&band->conv, NULL) &&
           bands->reader->kind->bind(&band->reader, NULL);
}

static bool same_dense_image(const struct tensor *a, const struct tensor *b) {
    return a->type == b->type && a->rank == b->rank && qrt_tensor_is_dense(a) &&
           qrt_tensor_is_dense(b) && memcmp(a->shape, b->shape, 4 * sizeof *a->shape) == 0;
}

bool qrt_cut_bands(const struct binding *binding, size_t step, struct bands *bands) {
    if (!binding->plan->notes[step].bandable)
        return false;
    const struct bound_step *conv = &binding->steps[step], *reader = conv + 1;
    const struct plan_step *stored = &binding->plan->steps[step];
    const struct tensor *between = conv->step.outputs[0], *output = reader->step.outputs[0];
    /* Winograd's weights are too large to read again for each band. */
    if (conv->skipped || reader->skipped || conv->step.prepared ||
        !same_dense_image(between, reader->step.inputs[0]) ||
        binding->view_starts[stored[0].operands[STEP_MAX_INPUTS]] !=
            binding->view_starts[stored[1].operands[0]])
        return false;
    const struct machine *machine = &binding->machine;
    int64_t row_bytes = between->shape[2] * between->shape[3] * qrt_type_bytes(between->type);
    if (row_bytes * between->shape[1] <= machine->l2_bytes * machine->threads)
        return false;

    /* A band is at least as tall as a window, so only those at the ends meet padding. */
    int64_t extent = rows_read(window_of(reader), (struct range){0, 1}).end;
    int64_t stride = window_of(reader)->stride[0];
    int64_t rows = max_i64(machine->l2_bytes / 4 / row_bytes / stride,
                           extent > stride ? max_i64(LEAST_ROWS, extent) : 1);
    *bands = (struct bands){.step = {.machine = machine, .state = bands},
                            .conv = conv,
                            .reader = reader,
                            .rows = rows,
                            .count = divide_up(output->shape[1], rows)};
    if (bands->count < 2 * machine->threads || top_padding(reader) >= extent)
        return false;
    int64_t most_rows = 0;
    const int64_t unlike[] = {0, 1, bands->count - 2, bands->count - 1};
    for (size_t i = 0; i < COUNT_OF(unlike); i++) {
        struct band band;
        if (!bind_band(bands, unlike[i], &band))
            return false;
        int64_t own = max_i64(band.conv.scratch_bytes, band.reader.scratch_bytes);
        bands->between = max_i64(bands->between, round_up(own, CACHE_LINE));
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
    const struct tensor *output = bands->reader->step.outputs[0];
    struct range units = range_part(output->shape[0] * bands->count, step->task_count, task);
    for (int64_t unit = units.begin; unit < units.end; unit++) {
        struct band band;
        (void)bind_band(bands, unit % bands->count, &band); /* One like it has been bound. */
        band.input.data = image_pixel(input, unit / bands->count, band.first_input, 0);
        band.between.data = (char *)scratch + bands->between;
        band.output.data = image_pixel(output, unit / bands->count, band.first_output, 0);
        run_whole(bands->conv->kind, &band.conv, scratch);
        run_whole(bands->reader->kind, &band.reader, scratch);
    }
}
