/* Recurrent sequences, and cells, which are sequences of one step.
 *
 *     sequence(x, hidden, [cell state], lengths, weights, recurrent weights, bias)
 *     cell(x, hidden, [cell state], weights, recurrent weights, [bias])
 *
 * A sequence's states have the direction as their second axis, and its weights as their first. */
#include "calib/ops/recurrent.h"
#include "importers/openvino/translate.h"

#include <string.h>

enum direction { FORWARD, REVERSE, BOTH };
enum { WEIGHTS, RECURRENT_WEIGHTS_INPUT, BIAS };

static void read_activations(struct site *site, struct cell_params *cell) {
    struct unary_params *slots[] = {&cell->gate, &cell->candidate, &cell->output};
    const char *at = qrt_ir_text(site, "activations");
    for (size_t i = cell->kind == CELL_RNN; *at && i < COUNT_OF(slots); i++) {
        size_t length = strcspn(at, ", ");
        if (length == 7 && strncasecmp(at, "sigmoid", length) == 0)
            slots[i]->function = UNARY_SIGMOID;
        else if (length == 4 && strncasecmp(at, "tanh", length) == 0)
            slots[i]->function = UNARY_TANH;
        else if (length == 4 && strncasecmp(at, "relu", length) == 0)
            *slots[i] = (struct unary_params){UNARY_LEAKY_RELU, 0, 0};
        else
            qrt_ir_require(site, "activations", false);
        at += length + strspn(at + length, ", ");
    }
    /* None of those three takes a parameter, and the weights give the size. */
    qrt_ir_text(site, "activations_alpha");
    qrt_ir_text(site, "activations_beta");
    qrt_ir_text(site, "hidden_size");
}

/* `stored` are the weights, recurrent weights and bias of one direction. */
static struct recurrent_layer read_layer(struct site *site, struct value *const *stored) {
    enum cell_kind kind = (enum cell_kind)site->variant;
    if (kind == CELL_GRU && !qrt_ir_flag(site, "linear_before_reset", false))
        kind = CELL_GRU_RESET_BEFORE;
    struct recurrent_layer layer = {
        .cell = qrt_usual_cell(kind),
        .order = kind == CELL_LSTM ? "fino" : "zrn",
        .weights = stored[WEIGHTS],
        .recurrent_weights = stored[RECURRENT_WEIGHTS_INPUT],
        .bias = stored[BIAS],
    };
    read_activations(site, &layer.cell);
    float clip = qrt_ir_real(site, "clip", 0);
    layer.cell.clip = clip > 0 ? clip : INFINITY;
    if (kind == CELL_GRU && layer.bias && layer.bias->shape.rank == 1) {
        /* A fourth part is the candidate's recurrent bias. */
        int64_t units = qrt_value_dim(site->graph, layer.bias, 0) / 4;
        layer.recurrent_bias =
            qrt_build_concat(site->graph, site->name, 0,
                             INPUTS(qrt_build_zeros(site->graph, site->name, 2 * units),
                                    qrt_ir_span(site, layer.bias, 0, 3 * units, units)));
        layer.bias = qrt_ir_span(site, layer.bias, 0, 0, 3 * units);
    }
    return layer;
}

static struct value *translate_cell(struct site *site) {
    struct value **in = site->inputs;
    int states = cell_state_count((uint32_t)site->variant);
    struct recurrent_layer layer = read_layer(site, in + 1 + states);
    layer.input = qrt_build_add_axis(site->graph, site->name, in[0], 1);
    layer.hidden = in[1];
    layer.cell_state = states == 2 ? in[2] : NULL;
    struct recurrent_outputs outputs = qrt_build_recurrent(site->graph, site->name, &layer);
    site->outputs[1] = outputs.cell_state;
    return outputs.sequence ? outputs.hidden : NULL;
}

static struct value *pick(struct site *site, struct value *x, int axis, int direction) {
    return qrt_find_axis(site->graph, axis, x->shape.rank, &axis)
               ? qrt_build_gather(site->graph, x->name, x,
                                  qrt_build_number(site->graph, site->name, QRT_I64, direction),
                                  axis)
               : NULL;
}

static struct value *translate_sequence(struct site *site) {
    struct value **in = site->inputs, *parts[MAX_OUTPUTS][2];
    int states = cell_state_count((uint32_t)site->variant);
    int direction =
        qrt_ir_choice(site, "direction", CHOICES("forward", "reverse", "bidirectional"));
    int count = direction == BOTH ? 2 : 1;
    for (int i = 0; i < count; i++) {
        struct value *stored[3], *initial[2] = {NULL, NULL};
        bool found = true;
        for (int j = 0; j < 3; j++)
            found = (stored[j] = pick(site, in[2 + states + j], 0, i)) && found;
        for (int j = 0; j < states; j++)
            found = (initial[j] = pick(site, in[1 + j], 1, i)) && found;
        if (!found)
            return NULL;
        struct recurrent_layer layer = read_layer(site, stored);
        layer.walk = direction == REVERSE || i == 1 ? WALK_BACKWARD : 0;
        layer.input = in[0];
        layer.hidden = initial[0];
        layer.cell_state = initial[1];
        layer.mask = in[1 + states];
        struct recurrent_outputs outputs = qrt_build_recurrent(site->graph, site->name, &layer);
        if (!outputs.sequence)
            return NULL;
        parts[0][i] = outputs.sequence;
        parts[1][i] = outputs.hidden;
        parts[2][i] = outputs.cell_state;
    }
    for (int i = 0; i <= states; i++)
        site->outputs[i] = qrt_build_stack(site->graph, site->name, 1, parts[i], count);
    return site->outputs[0];
}

const struct translator qrt_ir_recurrent_ops[] = {
    {"RNNCell", translate_cell, 4, 5, CELL_RNN},
    {"GRUCell", translate_cell, 4, 5, CELL_GRU},
    {"LSTMCell", translate_cell, 5, 6, CELL_LSTM},
    {"RNNSequence", translate_sequence, 6, 6, CELL_RNN},
    {"GRUSequence", translate_sequence, 6, 6, CELL_GRU},
    {"LSTMSequence", translate_sequence, 7, 7, CELL_LSTM},
    {0},
};
