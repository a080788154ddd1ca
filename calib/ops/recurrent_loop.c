/* The plain loop that defines the recurrent op. */
#include "calib/ops/recurrent.h"

#include <string.h>

struct plain_cell {
    const struct recurrent_attributes *attributes;
    int64_t units;
    const float *weights, *bias, *input;
    float *hidden, *state;
};

/* In partial sums, which the compiler vectorises: calibration spends its time here. */
static float product(const struct plain_cell *cell, int gate, int64_t unit, const float *from) {
    enum { PARTS = 16 };
    int64_t row = gate * cell->units + unit, k = 0;
    const float *weights = cell->weights + row * cell->units;
    float parts[PARTS] = {0}, sum = cell->bias[row];
    for (; k + PARTS <= cell->units; k += PARTS) {
        UNROLL
        for (int i = 0; i < PARTS; i++)
            parts[i] += weights[k + i] * from[k + i];
    }
    for (; k < cell->units; k++)
        sum += weights[k] * from[k];
    for (int i = 0; i < PARTS; i++)
        sum += parts[i];
    return sum;
}

static float clipped(float t, float limit) {
    return clamp_float(t, (struct clamp){-limit, limit});
}

static float open_gate(const struct plain_cell *cell, int gate, int64_t unit, float sum) {
    const struct cell_params *params = &cell->attributes->cell;
    bool candidate = gate == cell_gate_count(params->kind) - 1;
    float t = cell->input[gate * cell->units + unit] + sum;
    if (cell->attributes->peepholes && !candidate)
        t += cell->attributes->peepholes[gate * cell->units + unit] * cell->state[unit];
    return qrt_unary_value(candidate ? &params->candidate : &params->gate,
                           clipped(t, params->clip));
}

static float gate_of(const struct plain_cell *cell, int gate, int64_t unit) {
    return open_gate(cell, gate, unit, product(cell, gate, unit, cell->hidden));
}

static void advance_lstm(const struct plain_cell *cell, float *next) {
    const struct cell_params *params = &cell->attributes->cell;
    for (int64_t unit = 0; unit < cell->units; unit++) {
        float input = gate_of(cell, LSTM_INPUT, unit);
        float forget = params->coupled ? 1 - input : gate_of(cell, LSTM_FORGET, unit);
        float state = forget * cell->state[unit] + input * gate_of(cell, LSTM_CANDIDATE, unit);
        cell->state[unit] = clipped(state, params->cell_clip);
        next[unit] =
            gate_of(cell, LSTM_OUTPUT, unit) * qrt_unary_value(&params->output, cell->state[unit]);
    }
}

static void advance_gru(const struct plain_cell *cell, float *next) {
    bool before = cell->attributes->cell.kind == CELL_GRU_RESET_BEFORE;
    float reset[MAX_RECURRENT_UNITS];
    for (int64_t unit = 0; unit < cell->units; unit++)
        reset[unit] = gate_of(cell, GRU_RESET, unit) * (before ? cell->hidden[unit] : 1);
    for (int64_t unit = 0; unit < cell->units; unit++) {
        float sum = before ? product(cell, GRU_CANDIDATE, unit, reset)
                           : reset[unit] * product(cell, GRU_CANDIDATE, unit, cell->hidden);
        float update = gate_of(cell, GRU_UPDATE, unit);
        next[unit] =
            update * cell->hidden[unit] + (1 - update) * open_gate(cell, GRU_CANDIDATE, unit, sum);
    }
}

static void advance(const struct plain_cell *cell, float *next) {
    if (cell->attributes->cell.kind == CELL_LSTM)
        advance_lstm(cell, next);
    else if (cell->attributes->cell.kind != CELL_RNN)
        advance_gru(cell, next);
    else
        for (int64_t unit = 0; unit < cell->units; unit++)
            next[unit] = gate_of(cell, 0, unit);
    memcpy(cell->hidden, next, (size_t)cell->units * sizeof *next);
}

static bool is_live(const struct evaluation *evaluation, int64_t sample, int64_t time) {
    int index = recurrent_mask_index(evaluation->node->attributes);
    if (evaluation->node->input_count == index)
        return true;
    const struct array *mask = &evaluation->inputs[index];
    if (mask->type == QRT_BOOL)
        return ((const uint8_t *)mask->data)[sample * mask->shape.dims[1] + time];
    return time < (mask->type == QRT_I32 ? ((const int32_t *)mask->data)[sample]
                                         : ((const int64_t *)mask->data)[sample]);
}

static float *row_at(const struct array *array, bool time_major, int64_t sample, int64_t time) {
    const int64_t *dims = array->shape.dims;
    int64_t row = time_major ? time * dims[1] + sample : sample * dims[1] + time;
    return (float *)array->data + row * dims[2];
}

static void evaluate_sample(const struct evaluation *evaluation, int64_t sample) {
    const struct recurrent_attributes *recurrent = evaluation->node->attributes;
    const struct array *inputs = evaluation->inputs, *output = evaluation->outputs;
    const bool time_major = recurrent->time_major;
    const int64_t length = inputs->shape.dims[!time_major], units = output->shape.dims[2];
    const size_t bytes = (size_t)units * sizeof(float);
    struct plain_cell cell = {recurrent, units, inputs[RECURRENT_WEIGHTS].data,
                              .bias = inputs[RECURRENT_CONSTANTS].data,
                              .hidden = row_at(output, time_major, sample, length)};
    for (int i = 0; i < cell_state_count(recurrent->cell.kind); i++) {
        const struct array *first = &inputs[RECURRENT_HIDDEN + i];
        cell.state = row_at(output, time_major, sample, length + i);
        memcpy(cell.state, (float *)first->data + sample % first->shape.dims[0] * units, bytes);
    }
    const float *repeated = NULL;
    for (int64_t turn = 0; turn < length; turn++) {
        int64_t time = recurrent->walk & WALK_BACKWARD ? length - 1 - turn : turn;
        float *next =
            row_at(output, time_major, sample, recurrent->walk & WALK_WRITES_IN_TURN ? turn : time);
        cell.input = row_at(inputs, time_major, sample, time);
        if (is_live(evaluation, sample, time))
            advance(&cell, next);
        else if (repeated)
            memcpy(next, repeated, bytes);
        else
            memset(next, 0, bytes);
        repeated = recurrent->walk & WALK_REPEATS ? next : NULL;
    }
}

void qrt_evaluate_recurrent(const struct evaluation *evaluation) {
    const struct recurrent_attributes *recurrent = evaluation->node->attributes;
    for (int64_t sample = 0; sample < evaluation->inputs->shape.dims[recurrent->time_major];
         sample++)
        evaluate_sample(evaluation, sample);
}
