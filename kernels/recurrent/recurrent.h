/* The cells of recurrent layers: what one sample does at one time step, between matrix products.
 *
 * With x the projected input and s the product of the hidden state h with its weights, a gate is
 * gate(clip(x + s)) and the candidate n is candidate(clip(x + s)). They lie in this order:
 *
 *     RNN    n          h = n
 *     GRU    z r n      h = fma(z, h - n, n), where the reset gate r scales n's s, or else the h
 *                       that this s is made from
 *     LSTM   i f o n    c = cell_clip(fma(i, n, f * c)),  h = o * output(c)
 *
 * A peephole adds fma(p, c, .) before the clip: the old c for i and f, and the new one for o. */
#ifndef QRT_KERNELS_RECURRENT_RECURRENT_H
#define QRT_KERNELS_RECURRENT_RECURRENT_H

#include "kernels/requantize.h"
#include "kernels/unary/unary.h"

/* These numbers are on disk: add at the end. */
enum cell_kind { CELL_RNN, CELL_GRU, CELL_GRU_RESET_BEFORE, CELL_LSTM, CELL_KIND_COUNT };

enum { GRU_UPDATE, GRU_RESET, GRU_CANDIDATE };
enum { LSTM_INPUT, LSTM_FORGET, LSTM_OUTPUT, LSTM_CANDIDATE };
enum { LSTM_PEEPHOLES = LSTM_CANDIDATE, HIDDEN_ZERO_POINT = 128 };

struct cell_params {
    uint32_t kind;    /* enum cell_kind */
    uint32_t coupled; /* An LSTM's f is 1 - i. */
    struct unary_params gate, candidate, output;
    float clip, cell_clip; /* Magnitudes; infinity for none. */
};

/* The candidate counts as one. */
static inline int cell_gate_count(uint32_t kind) {
    return kind == CELL_RNN ? 1 : kind == CELL_LSTM ? 4 : 3;
}

/* Hidden, and for an LSTM the cell state. */
static inline int cell_state_count(uint32_t kind) {
    return kind == CELL_LSTM ? 2 : 1;
}

/* Rows of scratch memory are padded to whole panels, and their padding holds anything. */
static inline int64_t cell_pitch(int64_t units) {
    return round_up(units, CHANNEL_BLOCK);
}

struct cell {
    const struct cell_params *params;
    const struct unary_kernels *unary;
    int64_t units;
    const float *peepholes; /* [3][units], or NULL. Read exactly, as `inputs` is. */
    const float *inputs;    /* x: [gates][units] */
    float *sums;            /* s: [gates][pitch], overwritten. */
    float *hidden;          /* [pitch] */
    float *inner;           /* [pitch]: an LSTM's c, or a GRU's r * h. */
};

struct recurrent_kernels {
    /* For CELL_GRU_RESET_BEFORE: turns the sums of z and r into gates, and writes r * h. */
    void (*reset)(const struct cell *cell);

    /* Moves the state on by one step. Every NaN is stored as the same one. */
    void (*advance)(const struct cell *cell);

    /* Rounds a row to 1..255 about HIDDEN_ZERO_POINT, so that its largest magnitude just fits, and
     * returns the scale. Both rows are padded. */
    float (*quantize)(const float *row, uint8_t *bytes, int64_t units);
};

extern const struct recurrent_kernels qrt_recurrent_scalar, qrt_recurrent_avx2,
    qrt_recurrent_avx512, qrt_recurrent_neon;

#endif
