/* STEP_RECURRENT: an RNN, GRU or LSTM in one direction, on inputs that are already projected.
 *
 * Its output is f32 [batch][time + states][units]: each step's hidden state, then the last hidden
 * state, then an LSTM's last cell state. With s8 weights each sample's hidden state is rounded at
 * every step, on a grid of its own, for the product alone. It reads exactly. */
#ifndef QRT_RUNTIME_STEPS_RECURRENT_H
#define QRT_RUNTIME_STEPS_RECURRENT_H

#include "kernels/recurrent/recurrent.h"

/* The product has a column for each unit of each gate, with each gate padded to whole panels. */
enum recurrent_operand {
    RECURRENT_INPUT,     /* f32 [batch][time][gates * units] */
    RECURRENT_WEIGHTS,   /* s8 as for STEP_CONV, or f32 as for STEP_FLOAT_CONV, */
    RECURRENT_CONSTANTS, /* and the constants that go with them. */
    RECURRENT_HIDDEN,    /* f32 [batch][units]: the state to start from. */
    RECURRENT_CELL,      /* The same, for an LSTM alone. */
    RECURRENT_MASK,      /* Optional: bool [batch][time], or lengths, i32 or i64 [batch]. */
    RECURRENT_PEEPHOLES, /* Optional, for an LSTM: f32 [3 * units]. */
    RECURRENT_OPERAND_COUNT
};

/* A step that the mask leaves out keeps the state, and gives zeros. */
enum walk_flag {
    WALK_BACKWARD = 1 << 0,
    WALK_WRITES_IN_TURN = 1 << 1, /* Outputs are in the order of the walk, not of the inputs. */
    WALK_REPEATS = 1 << 2,        /* A step that is left out repeats the output before it. */
    WALK_FLAGS = (1 << 3) - 1,
};

struct recurrent_params {
    struct cell_params cell;
    uint32_t walk;         /* A set of enum walk_flag. */
    uint32_t weight_bound; /* As for STEP_CONV. */
};

#endif
