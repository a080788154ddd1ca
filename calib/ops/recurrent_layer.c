/* A recurrent layer as a model file has it, in terms of graph ops. */
#include "calib/ops/common.h"
#include "calib/ops/recurrent.h"

#include <assert.h>
#include <inttypes.h>
#include <string.h>

struct cell_params qrt_usual_cell(enum cell_kind kind) {
    return (struct cell_params){.kind = kind,
                                .gate.function = UNARY_SIGMOID,
                                .candidate.function = UNARY_TANH,
                                .output.function = UNARY_TANH,
                                .clip = INFINITY,
                                .cell_clip = INFINITY};
}

struct assembly {
    struct graph *graph;
    const char *name;
    const struct recurrent_layer *layer;
    int64_t units;
};

/* A constant of `rank` with the gates in `wanted`, in that order. NULL is zeros, for a bias. */
static struct value *in_gate_order(const struct assembly *assembly, const char *role,
                                   struct value *constant, int rank, const char *wanted) {
    struct graph *graph = assembly->graph;
    const char *name = qrt_part_name(graph, assembly->name, role);
    int count = (int)strlen(wanted);
    int64_t units = assembly->units;
    if (!constant)
        return rank == 1 ? qrt_build_zeros(graph, name, count * units) : NULL;
    if (!constant->data || constant->type != QRT_F32) {
        qrt_error_set(graph->error, QRT_FAILED, "its %s, '%s', must be floats stored in the model",
                      role, constant->name);
        return NULL;
    }
    if (constant->shape.rank != rank || qrt_value_dim(graph, constant, 0) != count * units) {
        qrt_error_set(graph->error, QRT_FAILED,
                      "its %s should have rank %d and %d gates of %" PRId64 " units, but is %s",
                      role, rank, count, units, qrt_shape_name(graph, &constant->shape));
        return NULL;
    }
    struct span spans[LSTM_CANDIDATE + 1];
    int place = 0;
    for (const char *given = count > 1 ? assembly->layer->order : wanted; *given; given++) {
        const char *found = strchr(wanted, *given);
        if (found)
            spans[found - wanted] =
                (struct span){qrt_dim(graph->dims, place++ * units), qrt_dim(graph->dims, units)};
    }
    assert(place == count);
    return qrt_build_spans(graph, name, constant, 0, spans, count);
}

static struct value *first_state(const struct assembly *assembly, struct value *given) {
    struct graph *graph = assembly->graph;
    const char *name = qrt_part_name(graph, assembly->name, "zeros");
    return given ? given : qrt_build_rank(graph, qrt_build_zeros(graph, name, assembly->units), 2);
}

static struct recurrent_outputs split_outputs(const struct assembly *assembly, struct value *all) {
    struct graph *graph = assembly->graph;
    const struct recurrent_layer *layer = assembly->layer;
    int time_axis = !layer->time_major;
    dim_id length = layer->input->shape.dims[time_axis];
    struct shape shape = {2, {all->shape.dims[!time_axis], all->shape.dims[2]}};
    struct value *states[2] = {0};
    for (int i = 0; i < cell_state_count(layer->cell.kind); i++) {
        const char *name = qrt_part_name(graph, assembly->name, i ? "cell" : "hidden");
        struct span row = {qrt_dim_add(graph->dims, length, qrt_dim(graph->dims, i)), DIM_ONE};
        struct value *state =
            qrt_build_spans(graph, qrt_part_name(graph, name, "row"), all, time_axis, &row, 1);
        states[i] = qrt_build_reshape(graph, name, state, shape);
    }
    const char *name = qrt_part_name(graph, assembly->name, "sequence");
    return (struct recurrent_outputs){
        qrt_build_spans(graph, name, all, time_axis, &(struct span){DIM_ZERO, length}, 1),
        states[0], states[1]};
}

struct recurrent_outputs qrt_build_recurrent(struct graph *graph, const char *name,
                                             const struct recurrent_layer *layer) {
    const struct recurrent_outputs refused = {0};
    if (!layer->input || !layer->weights || !layer->recurrent_weights)
        return refused;
    uint32_t kind = layer->cell.kind;
    const char *gates = kind == CELL_RNN ? "n" : kind == CELL_LSTM ? "ifon" : "zrn";
    const struct assembly assembly = {graph, name, layer,
                                      qrt_value_dim(graph, layer->recurrent_weights, -1)};
    struct value *inputs[RECURRENT_OPERAND_COUNT] = {0};
    inputs[RECURRENT_WEIGHTS] =
        in_gate_order(&assembly, "recurrent_weights", layer->recurrent_weights, 2, gates);
    if (!inputs[RECURRENT_WEIGHTS])
        return refused;
    inputs[RECURRENT_CONSTANTS] =
        in_gate_order(&assembly, "recurrent_bias", layer->recurrent_bias, 1, gates);
    struct value *weights = in_gate_order(&assembly, "weights", layer->weights, 2, gates);
    struct value *bias = in_gate_order(&assembly, "bias", layer->bias, 1, gates);
    inputs[RECURRENT_INPUT] = qrt_build(graph, &qrt_op_dense, qrt_part_name(graph, name, "input"),
                                        NULL, INPUTS(layer->input, weights, bias));
    int count = RECURRENT_HIDDEN;
    inputs[count++] = first_state(&assembly, layer->hidden);
    if (kind == CELL_LSTM)
        inputs[count++] = first_state(&assembly, layer->cell_state);
    if (layer->mask)
        inputs[count++] = layer->mask;

    struct recurrent_attributes attributes = {layer->cell, layer->walk, layer->time_major, NULL};
    if (layer->peepholes && kind == CELL_LSTM) {
        struct value *peepholes = in_gate_order(&assembly, "peepholes", layer->peepholes, 1, "ifo");
        if (!peepholes)
            return refused;
        attributes.peepholes = peepholes->data;
    }
    struct value *all = qrt_build(graph, &qrt_op_recurrent, name, &attributes, inputs, count);
    return all ? split_outputs(&assembly, all) : refused;
}
