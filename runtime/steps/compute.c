/* STEP_COMPUTE, STEP_COUNT and STEP_SCAN: arithmetic on any type. */
#include "runtime/steps/elements.h"
#include "runtime/steps/walk.h"

#include <inttypes.h>

struct compute_state {
    struct walk walk;
    bool real; /* Some operand is f32. */
};

static struct strip strip_in(const struct block *block, struct plane plane, qrt_type type,
                             int64_t y, int64_t x) {
    return (struct strip){plane.data + y * plane.stride + x * plane.step, type, plane.step,
                          min_i64(COMPUTE_LANES, block->width - x)};
}

static void compute_block(const struct step *step, const struct block *block) {
    const struct compute_params *params = step->params;
    bool real = ((const struct compute_state *)step->state)->real;
    union lanes operands[COMPUTE_MAX_OPERANDS];
    for (int64_t y = 0; y < block->rows; y++)
        for (int64_t x = 0; x < block->width; x += COMPUTE_LANES) {
            for (int i = 0; i < qrt_compute_signatures[params->function].operands; i++)
                qrt_strip_load(strip_in(block, block->inputs[i], step->inputs[i]->type, y, x), real,
                               &operands[i]);
            struct strip output = strip_in(block, block->output, step->outputs[0]->type, y, x);
            if (real)
                qrt_compute_reals(*params, operands, output.count);
            else
                qrt_compute_integers(params->function, operands, output.count);
            qrt_strip_store(output, real, operands);
        }
}

static bool bind_compute(struct step *step, qrt_error *error) {
    const struct compute_params *params = step->params;
    struct compute_state *state = step->state;
    if (params->function >= COMPUTE_FUNCTION_COUNT)
        return qrt_fail(error, "there is no function %" PRIu32, params->function);
    struct compute_signature signature = qrt_compute_signatures[params->function];
    struct walk_request request = {.compute = compute_block,
                                   .operands = {step->outputs[0]},
                                   .steps = WALK_ANY_STEP,
                                   .cycles_per_element = signature.domain == ON_REALS ? 30 : 4};
    state->real = step->outputs[0]->type == QRT_F32;
    for (int i = 0; i < signature.operands; i++) {
        if (!step->inputs[i])
            return qrt_fail(error, "the function should have %d inputs", signature.operands);
        if (!qrt_expect_same_shape(step->inputs[i], "input", step->outputs[0], error))
            return false;
        state->real |= step->inputs[i]->type == QRT_F32;
        request.operands[1 + i] = step->inputs[i];
    }
    if (signature.domain == (state->real ? ON_INTEGERS : ON_REALS))
        return qrt_fail(error, "the function takes no %s", state->real ? "floats" : "integers");
    qrt_walk_bind(step, &request);
    return true;
}

const struct step_kind qrt_step_compute = {
    .name = "compute",
    .params_bytes = sizeof(struct compute_params),
    .state_bytes = sizeof(struct compute_state),
    .required_inputs = 1,
    .max_inputs = COMPUTE_MAX_OPERANDS,
    .output_count = 1,
    .reads_exactly = true,
    .bind = bind_compute,
    .run = qrt_walk_run,
};

static bool bind_count(struct step *step, qrt_error *error) {
    dim_id start = ((const struct count_params *)step->params)->start;
    if (start >= step->dim_count)
        return qrt_fail(error, "dimension %" PRIu32 " is not in the table", start);
    step->task_count = 1;
    return qrt_expect_tensor(step->outputs[0], "output", QRT_I64, 1, error);
}

static void run_count(const struct step *step, int64_t task, void *scratch) {
    (void)task, (void)scratch;
    const struct tensor *output = step->outputs[0];
    uint64_t next = (uint64_t)step->dims[((const struct count_params *)step->params)->start];
    for (int64_t i = 0; i < output->shape[0]; i++)
        ((uint64_t *)output->data)[i * output->strides[0]] = next++;
}

const struct step_kind qrt_step_count = {
    .name = "count",
    .params_bytes = sizeof(struct count_params),
    .output_count = 1,
    .bind = bind_count,
    .run = run_count,
};

/* A unit of work is one strip of lanes, taken along the whole of the middle axis. */
static int64_t scan_units(const struct tensor *output) {
    return output->shape[0] * divide_up(output->shape[2], COMPUTE_LANES);
}

static bool bind_scan(struct step *step, qrt_error *error) {
    const struct scan_params *params = step->params;
    const struct tensor *input = step->inputs[0], *output = step->outputs[0];
    if (params->mode > SCAN_EXCLUSIVE)
        return qrt_fail(error, "there is no mode %" PRIu32, params->mode);
    int64_t length = params->mode == SCAN_TOTAL ? 1 : input->shape[1];
    if (!qrt_expect_fold(params->function, error) ||
        !qrt_expect_tensor(input, "input", output->type, 3, error) ||
        !qrt_expect_shape(output, "output", input->type,
                          (qrt_shape){3, {input->shape[0], length, input->shape[2]}}, error))
        return false;
    step->task_count =
        qrt_step_task_count(step, scan_units(output), 4 * qrt_tensor_elements(input));
    return true;
}

/* The result for no elements. */
static void start_scan(enum compute_function function, qrt_type type, union lanes *lanes) {
    int64_t top = type == QRT_I64   ? INT64_MAX
                  : type == QRT_I32 ? INT32_MAX
                  : type == QRT_S8  ? INT8_MAX
                                    : UINT8_MAX;
    int64_t integer = function == COMPUTE_MULTIPLY;
    double real = (double)integer;
    if (function == COMPUTE_MIN)
        integer = top, real = INFINITY;
    else if (function == COMPUTE_MAX)
        integer = top == UINT8_MAX ? 0 : -top - 1, real = -INFINITY;
    for (int i = 0; i < COMPUTE_LANES; i++)
        if (type == QRT_F32)
            lanes->reals[i] = real;
        else
            lanes->integers[i] = integer;
}

static void scan_strip(const struct step *step, int64_t outer, int64_t x) {
    const struct scan_params *params = step->params;
    const struct tensor *input = step->inputs[0], *output = step->outputs[0];
    int64_t count = min_i64(COMPUTE_LANES, output->shape[2] - x), length = input->shape[1];
    int64_t source = outer * input->strides[0] + x * input->strides[2];
    int64_t target = outer * output->strides[0] + x * output->strides[2];
    bool real = input->type == QRT_F32;
    union lanes lanes[COMPUTE_MAX_OPERANDS];
    start_scan(params->function, input->type, lanes);
    for (int64_t i = 0; i < length; i++) {
        int64_t at = params->reverse ? length - 1 - i : i;
        struct strip result = strip_of(output, target, 2, count);
        if (params->mode != SCAN_TOTAL)
            result = strip_of(output, target + at * output->strides[1], 2, count);
        qrt_strip_load(strip_of(input, source + at * input->strides[1], 2, count), real, &lanes[1]);
        if (params->mode == SCAN_EXCLUSIVE)
            qrt_strip_store(result, real, lanes);
        qrt_strip_combine(result, params->function, lanes);
        if (params->mode == SCAN_INCLUSIVE)
            qrt_strip_store(result, real, lanes);
    }
    if (params->mode == SCAN_TOTAL)
        qrt_strip_store(strip_of(output, target, 2, count), real, lanes);
}

static void run_scan(const struct step *step, int64_t task, void *scratch) {
    (void)scratch;
    int64_t strips = divide_up(step->outputs[0]->shape[2], COMPUTE_LANES);
    struct range units = range_part(scan_units(step->outputs[0]), step->task_count, task);
    for (int64_t unit = units.begin; unit < units.end; unit++)
        scan_strip(step, unit / strips, unit % strips * COMPUTE_LANES);
}

const struct step_kind qrt_step_scan = {
    .name = "scan",
    .params_bytes = sizeof(struct scan_params),
    .required_inputs = 1,
    .max_inputs = 1,
    .output_count = 1,
    .reads_exactly = true,
    .bind = bind_scan,
    .run = run_scan,
};
