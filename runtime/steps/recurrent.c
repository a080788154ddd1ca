/* STEP_RECURRENT. Time cannot be cut, so a task walks a few samples from start to end. */
#include "runtime/steps/recurrent.h"

#include "kernels/float_gemm/float_gemm.h"
#include "runtime/steps/conv.h"
#include "runtime/steps/product.h"

#include <inttypes.h>
#include <string.h>

enum {
    MAX_UNITS = 1 << 15, /* No sum of so many products overflows int32. */
    MAX_ROWS = 32,       /* The samples that share one pass over the weights. */
    MACS_PER_CYCLE = 32,
};

struct recurrent_state {
    struct gemm gemm; /* Its shape serves the float product too. */
    int64_t units, pitch, rows;
    int64_t kernel_bytes; /* The gemm kernel's scratch, which comes first. */
};

/* Checking */

static bool expect_rows(const struct tensor *tensor, const char *role, int rank,
                        const int64_t *shape, qrt_error *error) {
    struct tensor like = {.rank = rank};
    memcpy(like.shape, shape, (size_t)rank * sizeof *shape);
    if (!tensor)
        return qrt_fail(error, "the %s is missing", role);
    return qrt_expect_rows(tensor, role, QRT_F32, rank, error) &&
           qrt_expect_same_shape(tensor, role, &like, error);
}

static bool check_cell(const struct recurrent_params *params, qrt_error *error) {
    const struct cell_params *cell = &params->cell;
    if (cell->kind >= CELL_KIND_COUNT || params->walk > WALK_FLAGS ||
        cell->gate.function >= UNARY_FUNCTION_COUNT ||
        cell->candidate.function >= UNARY_FUNCTION_COUNT ||
        cell->output.function >= UNARY_FUNCTION_COUNT || !(cell->clip > 0 && cell->cell_clip > 0))
        return qrt_fail(error, "its cell has an unknown kind, direction, function or clip");
    return true;
}

static bool check_mask(const struct tensor *mask, const struct tensor *input, qrt_error *error) {
    bool lengths = mask->type == QRT_I32 || mask->type == QRT_I64;
    struct tensor like = *input;
    like.rank = lengths ? 1 : 2;
    return (lengths || qrt_expect_tensor(mask, "mask", QRT_BOOL, 2, error)) &&
           qrt_expect_same_shape(mask, "mask", &like, error);
}

static bool check_activations(const struct step *step, qrt_error *error) {
    const struct tensor *const *inputs = step->inputs, *output = step->outputs[0];
    const uint32_t kind = ((const struct recurrent_params *)step->params)->cell.kind;
    if (!qrt_expect_tensor(output, "output", QRT_F32, 3, error))
        return false;
    int64_t batch = output->shape[0], units = output->shape[2];
    const int64_t sequence[] = {batch, output->shape[1] - cell_state_count(kind),
                                cell_gate_count(kind) * units};
    const int64_t state[] = {batch, units};
    if (units > MAX_UNITS)
        return qrt_fail(error, "%" PRId64 " units are too many: the limit is %d", units, MAX_UNITS);
    if (kind != CELL_LSTM && (inputs[RECURRENT_CELL] || inputs[RECURRENT_PEEPHOLES]))
        return qrt_fail(error, "only an LSTM has a cell state or peepholes");
    return expect_rows(output, "output", 3, output->shape, error) &&
           expect_rows(inputs[RECURRENT_INPUT], "input", 3, sequence, error) &&
           expect_rows(inputs[RECURRENT_HIDDEN], "hidden state", 2, state, error) &&
           (kind != CELL_LSTM ||
            expect_rows(inputs[RECURRENT_CELL], "cell state", 2, state, error)) &&
           (!inputs[RECURRENT_MASK] ||
            check_mask(inputs[RECURRENT_MASK], inputs[RECURRENT_INPUT], error)) &&
           (!inputs[RECURRENT_PEEPHOLES] ||
            qrt_expect_vector(inputs[RECURRENT_PEEPHOLES], "peepholes", QRT_F32,
                              LSTM_PEEPHOLES * units, error));
}

static bool is_int8(const struct step *step) {
    return step->inputs[RECURRENT_WEIGHTS]->type == QRT_S8;
}

static bool check_weights(const struct step *step, struct gemm_shape shape, qrt_error *error) {
    const struct tensor *weights = step->inputs[RECURRENT_WEIGHTS];
    const struct tensor *constants = step->inputs[RECURRENT_CONSTANTS];
    uint32_t bound = ((const struct recurrent_params *)step->params)->weight_bound;
    if (!weights->constant || !constants->constant)
        return qrt_fail(error, "the weights and their constants should lie in the plan");
    if (!qrt_expect_bound(bound, error))
        return false;
    if (!is_int8(step))
        return qrt_expect_vector(weights, "weights", QRT_F32, shape.columns * shape.depth, error) &&
               qrt_expect_vector(constants, "biases", QRT_F32, shape.columns, error);
    return qrt_expect_vector(weights, "weights", QRT_S8, gemm_packed_bytes(shape), error) &&
           qrt_expect_channel_blocks(constants, shape.columns / CHANNEL_BLOCK, error);
}

static bool check_constants(const struct step *step, qrt_error *error) {
    const struct gemm *gemm = &((const struct recurrent_state *)step->state)->gemm;
    return !is_int8(step) ||
           qrt_expect_packed(step, gemm->shape, gemm->weights, gemm->bound, error);
}

/* Binding */

static bool bind(struct step *step, qrt_error *error) {
    const struct recurrent_params *params = step->params;
    const struct gemm_kernels *kernels = step->machine->kernels.gemm;
    if (!check_cell(params, error) || !check_activations(step, error))
        return false;
    const int64_t *shape = step->inputs[RECURRENT_INPUT]->shape;
    int64_t units = step->outputs[0]->shape[2], pitch = cell_pitch(units);
    int64_t columns = cell_gate_count(params->cell.kind) * pitch;
    step->macs = shape[0] * shape[1] * shape[2] * units;
    step->task_count = qrt_step_task_count(step, min_i64(shape[0], step->machine->threads),
                                           step->macs / MACS_PER_CYCLE);
    int64_t rows = min_i64(divide_up(shape[0], step->task_count), MAX_ROWS);

    struct recurrent_state *state = step->state;
    *state = (struct recurrent_state){.units = units, .pitch = pitch, .rows = rows};
    state->gemm = qrt_describe_product((struct gemm_shape){columns, 1, units}, rows, pitch,
                                       columns * (int64_t)sizeof(float), QRT_F32);
    state->gemm.bound = (int)params->weight_bound;
    state->gemm.weights = step->inputs[RECURRENT_WEIGHTS]->data;
    state->gemm.constants = step->inputs[RECURRENT_CONSTANTS]->data;
    if (!check_weights(step, state->gemm.shape, error))
        return false;
    state->kernel_bytes = round_up(qrt_product_scratch(step, &state->gemm), CACHE_LINE);
    step->scratch_bytes =
        state->kernel_bytes + rows * ((columns + 2 * pitch) * (int64_t)sizeof(float) + pitch);
    step->variant = is_int8(step) ? kernels->name : "float";
    return true;
}

/* Running */

/* Some samples on their way. Each array in scratch has a row for each. */
struct party {
    const struct step *step;
    const struct recurrent_state *state;
    int64_t first, rows;
    void *scratch;
    float *sums, *hidden, *inner;
    uint8_t *bytes;
};

/* The sums of some gates, from the rows of `from`. */
static void multiply(const struct party *party, const float *from, int first_gate, int end_gate) {
    const struct kernels *kernels = &party->step->machine->kernels;
    const struct recurrent_state *state = party->state;
    const int64_t pitch = state->pitch;
    if (is_int8(party->step)) {
        float scales[MAX_ROWS];
        for (int64_t row = 0; row < party->rows; row++)
            scales[row] = kernels->recurrent->quantize(from + row * pitch,
                                                       party->bytes + row * pitch, state->units);
        struct gemm gemm = state->gemm;
        gemm.input = party->bytes;
        gemm.output = party->sums;
        const struct gemm_block block = {.rows = party->rows,
                                         .first_column = first_gate * pitch,
                                         .columns = (end_gate - first_gate) * pitch,
                                         .row_scales = scales};
        kernels->gemm->run(&gemm, &block, party->scratch);
        return;
    }
    struct float_row rows[MAX_ROWS];
    for (int64_t row = 0; row < party->rows; row++)
        rows[row] = (struct float_row){.input = from + row * pitch,
                                       .output = party->sums + row * state->gemm.shape.columns};
    kernels->float_gemm->run(&(struct float_gemm_block){
        .rows = rows,
        .row_count = party->rows,
        .first_column = first_gate * pitch,
        .end_column = end_gate * pitch,
        .taps = &(int64_t){0},
        .tap_count = 1,
        .depth = state->units,
        .weights = party->step->inputs[RECURRENT_WEIGHTS]->data,
        .bias = party->step->inputs[RECURRENT_CONSTANTS]->data,
        .clamp = state->gemm.clamp,
    });
}

static float *row_at(const struct tensor *tensor, int64_t sample, int64_t time) {
    return (float *)tensor->data + sample * tensor->strides[0] + time * tensor->strides[1];
}

static bool is_live(const struct party *party, int64_t row, int64_t time) {
    const struct tensor *mask = party->step->inputs[RECURRENT_MASK];
    if (!mask)
        return true;
    int64_t at = (party->first + row) * mask->strides[0];
    if (mask->type == QRT_BOOL)
        return ((const uint8_t *)mask->data)[at + time * mask->strides[1]];
    return time < qrt_load_integer(mask->type, mask->data, at);
}

static void run_cells(const struct party *party, int64_t time,
                      void (*kernel)(const struct cell *cell)) {
    const struct step *step = party->step;
    const struct recurrent_state *state = party->state;
    const struct tensor *peepholes = step->inputs[RECURRENT_PEEPHOLES];
    for (int64_t row = 0; row < party->rows; row++)
        if (is_live(party, row, time))
            kernel(&(struct cell){
                .params = &((const struct recurrent_params *)step->params)->cell,
                .unary = step->machine->kernels.unary,
                .units = state->units,
                .peepholes = peepholes ? peepholes->data : NULL,
                .inputs = row_at(step->inputs[RECURRENT_INPUT], party->first + row, time),
                .sums = party->sums + row * state->gemm.shape.columns,
                .hidden = party->hidden + row * state->pitch,
                .inner = party->inner + row * state->pitch,
            });
}

static void advance(const struct party *party, int64_t time) {
    const struct recurrent_kernels *kernels = party->step->machine->kernels.recurrent;
    const uint32_t kind = ((const struct recurrent_params *)party->step->params)->cell.kind;
    bool any = false;
    for (int64_t row = 0; row < party->rows; row++)
        any = any || is_live(party, row, time);
    if (!any)
        return;
    if (kind == CELL_GRU_RESET_BEFORE) {
        multiply(party, party->hidden, 0, GRU_CANDIDATE);
        run_cells(party, time, kernels->reset);
        multiply(party, party->inner, GRU_CANDIDATE, GRU_CANDIDATE + 1);
    } else {
        multiply(party, party->hidden, 0, cell_gate_count(kind));
    }
    run_cells(party, time, kernels->advance);
}

static void walk(const struct party *party) {
    const struct step *step = party->step;
    const struct recurrent_params *params = step->params;
    const struct tensor *output = step->outputs[0];
    const int64_t length = step->inputs[RECURRENT_INPUT]->shape[1], pitch = party->state->pitch;
    const size_t bytes = (size_t)party->state->units * sizeof(float);
    const int64_t state_floats = party->inner - party->hidden;
    const int state_count = cell_state_count(params->cell.kind);
    for (int64_t row = 0; row < party->rows; row++)
        for (int i = 0; i < state_count; i++)
            memcpy(party->hidden + i * state_floats + row * pitch,
                   row_at(step->inputs[RECURRENT_HIDDEN + i], party->first + row, 0), bytes);

    bool repeats[MAX_ROWS] = {0};
    for (int64_t turn = 0; turn < length; turn++) {
        int64_t time = params->walk & WALK_BACKWARD ? length - 1 - turn : turn;
        advance(party, time);
        for (int64_t row = 0; row < party->rows; row++) {
            float *to = row_at(output, party->first + row,
                               params->walk & WALK_WRITES_IN_TURN ? turn : time);
            if (repeats[row] || is_live(party, row, time)) {
                memcpy(to, party->hidden + row * pitch, bytes);
                repeats[row] = params->walk & WALK_REPEATS;
            } else {
                memset(to, 0, bytes);
            }
        }
    }
    for (int64_t row = 0; row < party->rows; row++)
        for (int i = 0; i < state_count; i++)
            memcpy(row_at(output, party->first + row, length + i),
                   party->hidden + i * state_floats + row * pitch, bytes);
}

static void run(const struct step *step, int64_t task, void *scratch) {
    const struct recurrent_state *state = step->state;
    struct party party = {step, state, .scratch = scratch};
    party.sums = (float *)((char *)scratch + state->kernel_bytes);
    party.hidden = party.sums + state->rows * state->gemm.shape.columns;
    party.inner = party.hidden + state->rows * state->pitch;
    party.bytes = (uint8_t *)(party.inner + state->rows * state->pitch);
    struct range samples = range_part(step->outputs[0]->shape[0], step->task_count, task);
    for (party.first = samples.begin; party.first < samples.end; party.first += state->rows) {
        party.rows = min_i64(state->rows, samples.end - party.first);
        /* The padding is computed on too, and stray denormals there would be slow. */
        memset(party.hidden, 0, (size_t)(2 * state->rows * state->pitch) * sizeof(float));
        walk(&party);
    }
}

const struct step_kind qrt_step_recurrent = {
    .name = "recurrent",
    .params_bytes = sizeof(struct recurrent_params),
    .state_bytes = sizeof(struct recurrent_state),
    .required_inputs = RECURRENT_CELL,
    .max_inputs = RECURRENT_OPERAND_COUNT,
    .output_count = 1,
    .reads_exactly = true,
    .bind = bind,
    .check_constants = check_constants,
    .run = run,
};
