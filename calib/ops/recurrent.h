/* RNN, GRU and LSTM layers, for importers. kernels/recurrent/recurrent.h defines the cells. */
#ifndef QRT_CALIB_OPS_RECURRENT_H
#define QRT_CALIB_OPS_RECURRENT_H

#include "calib/ops/build.h"
#include "runtime/steps/recurrent.h"

/* recurrent(projected input, constant weights [gates * units][units], constant bias, hidden state,
 *           an LSTM's cell state, optional mask)
 *
 * Its operands and its one output are those of STEP_RECURRENT, except that a state may have one row
 * for all samples. */
struct recurrent_attributes {
    struct cell_params cell;
    uint32_t walk;          /* A set of enum walk_flag. */
    bool time_major;        /* The input's and output's first two axes are exchanged. */
    const float *peepholes; /* [3][units], or NULL. */
};

enum { MAX_RECURRENT_UNITS = 1 << 13 }; /* The plain loop keeps a step's gates on the stack. */

/* The index of the mask among a node's inputs, if it has so many. */
static inline int recurrent_mask_index(const struct recurrent_attributes *recurrent) {
    return RECURRENT_HIDDEN + cell_state_count(recurrent->cell.kind);
}

void qrt_evaluate_recurrent(const struct evaluation *evaluation);

/* Sigmoid gates, tanh elsewhere, and no clip. ReLU is UNARY_LEAKY_RELU with an alpha of 0, and no
 * function at all is that with an alpha of 1. */
struct cell_params qrt_usual_cell(enum cell_kind kind);

/* One direction of a layer. Weights and biases are f32 constants. */
struct recurrent_layer {
    struct cell_params cell;
    uint32_t walk;   /* A set of enum walk_flag. */
    bool time_major; /* Of `input` and of the sequence that it gives. */

    /* The order of the gates in weights and biases, by the letters of recurrent.h: "iofn", "zrn".
     * Peepholes have the same order, without n. An RNN needs none. */
    const char *order;

    struct value *input;             /* [batch][time][features] */
    struct value *weights;           /* [gates * units][features] */
    struct value *recurrent_weights; /* [gates * units][units] */

    /* Each of these may be NULL. */
    struct value *bias, *recurrent_bias; /* [gates * units] */
    struct value *peepholes;             /* [3 * units] */
    struct value *hidden, *cell_state;   /* [batch][units] or [1][units]; zeros if absent. */
    struct value *mask; /* The steps that count: bool [batch][time], or lengths [batch]. */
};

struct recurrent_outputs {
    struct value *sequence;            /* [batch][time][units]; NULL if the layer is refused. */
    struct value *hidden, *cell_state; /* [batch][units], after the walk. */
};

/* A dense layer over all time steps, and the recurrent op. Both directions are two of these. */
struct recurrent_outputs qrt_build_recurrent(struct graph *graph, const char *name,
                                             const struct recurrent_layer *layer);

#endif
