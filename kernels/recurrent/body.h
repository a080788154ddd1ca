/* The recurrent cells, for whichever lanes were included before them. Each is a few short passes
 * over rows in L1: one long chain for each vector would leave the CPU waiting on its latency. */
#ifndef QRT_KERNELS_RECURRENT_BODY_H
#define QRT_KERNELS_RECURRENT_BODY_H

#include "kernels/lanes/functions.h"
#include "kernels/recurrent/recurrent.h"

/* For padded rows. */
ALWAYS_INLINE floats get(const float *row, int64_t x) {
    return load_floats(row + x, LANES);
}

ALWAYS_INLINE void put(float *row, int64_t x, floats value) {
    store_floats(row + x, value, LANES);
}

ALWAYS_INLINE floats clip(floats t, float limit) {
    return smaller(splat(limit), larger(splat(-limit), t));
}

ALWAYS_INLINE float *sums_of(const struct cell *cell, int gate) {
    return cell->sums + gate * cell_pitch(cell->units);
}

/* Applies a function to `count` rows that lie end to end. */
static void activate(const struct cell *cell, const struct unary_params *function, void *to,
                     void *from, int count) {
    const struct block block = {.rows = 1,
                                .width = count * cell_pitch(cell->units),
                                .output.data = to,
                                .inputs[0].data = from};
    cell->unary->run(&block, function);
}

/* Turns the sums of some gates, or of the candidate, into their values. */
static void open_gates(const struct cell *cell, const struct unary_params *function, int first,
                       int count) {
    const int64_t units = cell->units;
    const float limit = cell->params->clip, *state = cell->inner;
    for (int gate = first; gate < first + count; gate++) {
        const float *inputs = cell->inputs + gate * units;
        const float *peepholes =
            cell->peepholes && gate < LSTM_PEEPHOLES ? cell->peepholes + gate * units : NULL;
        float *sums = sums_of(cell, gate);
        for (int64_t x = 0; x < units; x += LANES) {
            int64_t lanes = min_i64(LANES, units - x);
            floats t = load_floats(inputs + x, lanes) + get(sums, x);
            if (peepholes)
                t = fused(load_floats(peepholes + x, lanes), get(state, x), t);
            put(sums, x, clip(t, limit));
        }
    }
    activate(cell, function, sums_of(cell, first), sums_of(cell, first), count);
}

static void multiply_rows(float *to, const float *a, const float *b, int64_t units) {
    for (int64_t x = 0; x < units; x += LANES)
        put(to, x, settle_nan(get(a, x) * get(b, x)));
}

static void reset(const struct cell *cell) {
    open_gates(cell, &cell->params->gate, GRU_UPDATE, 2);
    multiply_rows(cell->inner, sums_of(cell, GRU_RESET), cell->hidden, cell->units);
}

static void advance_rnn(const struct cell *cell) {
    open_gates(cell, &cell->params->candidate, 0, 1);
    for (int64_t x = 0; x < cell->units; x += LANES)
        put(cell->hidden, x, get(cell->sums, x));
}

static void advance_gru(const struct cell *cell) {
    const int64_t units = cell->units;
    float *candidate = sums_of(cell, GRU_CANDIDATE), *hidden = cell->hidden;
    const float *update = sums_of(cell, GRU_UPDATE);
    if (cell->params->kind == CELL_GRU) {
        open_gates(cell, &cell->params->gate, GRU_UPDATE, 2);
        multiply_rows(candidate, sums_of(cell, GRU_RESET), candidate, units);
    }
    open_gates(cell, &cell->params->candidate, GRU_CANDIDATE, 1);
    for (int64_t x = 0; x < units; x += LANES) {
        floats n = get(candidate, x);
        put(hidden, x, settle_nan(fused(get(update, x), get(hidden, x) - n, n)));
    }
}

static void advance_lstm(const struct cell *cell) {
    const struct cell_params params = *cell->params;
    const int64_t units = cell->units;
    const float *input = sums_of(cell, LSTM_INPUT), *forget = sums_of(cell, LSTM_FORGET);
    float *candidate = sums_of(cell, LSTM_CANDIDATE), *state = cell->inner;
    open_gates(cell, &params.candidate, LSTM_CANDIDATE, 1);
    open_gates(cell, &params.gate, LSTM_INPUT, cell->peepholes ? 2 : 3);
    for (int64_t x = 0; x < units; x += LANES) {
        floats i = get(input, x), f = params.coupled ? 1.0F - i : get(forget, x);
        floats c = fused(i, get(candidate, x), f * get(state, x));
        put(state, x, settle_nan(clip(c, params.cell_clip)));
    }
    if (cell->peepholes)
        open_gates(cell, &params.gate, LSTM_OUTPUT, 1);
    activate(cell, &params.output, candidate, state, 1);
    multiply_rows(cell->hidden, sums_of(cell, LSTM_OUTPUT), candidate, units);
}

static void advance(const struct cell *cell) {
    if (cell->params->kind == CELL_LSTM)
        advance_lstm(cell);
    else if (cell->params->kind == CELL_RNN)
        advance_rnn(cell);
    else
        advance_gru(cell);
}

static float quantize(const float *row, uint8_t *bytes, int64_t units) {
    floats peaks = splat(0x1p-100F); /* So that a row of zeros has a scale. */
    for (int64_t x = 0; x < units; x += LANES)
        peaks = larger(magnitude(load_floats(row + x, min_i64(LANES, units - x))), peaks);
    float lanes[LANES];
    put(lanes, 0, peaks);
    UNROLL
    for (int half = LANES / 2; half > 0; half /= 2)
        for (int i = 0; i < half; i++)
            lanes[i] = lanes[half + i] > lanes[i] ? lanes[half + i] : lanes[i];
    const floats factor = splat(INT8_MAX / lanes[0]);
    for (int64_t x = 0; x < units; x += LANES)
        store_bytes(bytes + x, fused(get(row, x), factor, splat(HIDDEN_ZERO_POINT)), LANES,
                    (struct clamp){1, UINT8_MAX});
    return lanes[0] / INT8_MAX;
}

#endif
