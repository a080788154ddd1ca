/* A recurrent layer, step by step. Each step has its own grids, and all share the weights. */
#include "calib/ops/arithmetic.h"
#include "calib/ops/moves.h"
#include "calib/ops/recurrent.h"
#include "importers/tflite/write/writer.h"

enum { MAX_STEPS = 128 }; /* Each costs about 25 ops, and statistics for as many tensors. */

/* Its tensors keep the time axis, at size 1. */
struct step {
    struct graph *graph;
    const struct node *node;
    const struct recurrent_attributes *layer;
    const char *name;
    int64_t units;
    struct value *input, *hidden, *state;
};

static struct value *combine(const struct step *step, enum binary_function function,
                             struct value *left, struct value *right) {
    return qrt_build_binary(step->graph, step->name, function, left, right);
}

static struct value *part_of(const struct step *step, struct value *gates, int gate) {
    return gates
               ? qrt_build_span(step->graph, step->name, gates, 2, gate * step->units, step->units)
               : NULL;
}

static struct value *weigh(const struct step *step, struct value *hidden) {
    return qrt_build(step->graph, &qrt_op_dense, step->name, NULL,
                     INPUTS(hidden, step->node->inputs[RECURRENT_WEIGHTS],
                            step->node->inputs[RECURRENT_CONSTANTS]));
}

static struct value *clip(const struct step *step, struct value *x, float limit) {
    return isinf(limit)
               ? x
               : qrt_build_clamp(step->graph, step->name, x, (struct clamp){-limit, limit});
}

static struct value *open_gate(const struct step *step, int gate, struct value *sums) {
    const struct cell_params *cell = &step->layer->cell;
    bool candidate = gate == cell_gate_count(cell->kind) - 1;
    struct value *x = combine(step, BINARY_ADD, part_of(step, step->input, gate), sums);
    if (step->layer->peepholes && !candidate) {
        struct array weights = {QRT_F32,
                                {3, {1, 1, step->units}},
                                (float *)step->layer->peepholes + gate * step->units};
        x = combine(step, BINARY_ADD, x,
                    combine(step, BINARY_MULTIPLY, step->state,
                            qrt_graph_constant(step->graph, step->name, weights)));
    }
    return qrt_build_activation(step->graph, step->name, clip(step, x, cell->clip),
                                candidate ? cell->candidate : cell->gate);
}

/* to + share * (from - to) */
static struct value *blend(const struct step *step, struct value *share, struct value *from,
                           struct value *to) {
    return combine(step, BINARY_ADD, to,
                   combine(step, BINARY_MULTIPLY, share, combine(step, BINARY_SUBTRACT, from, to)));
}

static void advance_lstm(struct step *step, struct value *sums) {
    const struct cell_params *cell = &step->layer->cell;
    struct value *input = open_gate(step, LSTM_INPUT, part_of(step, sums, LSTM_INPUT));
    struct value *news = open_gate(step, LSTM_CANDIDATE, part_of(step, sums, LSTM_CANDIDATE));
    if (cell->coupled) {
        step->state = blend(step, input, news, step->state);
    } else {
        struct value *forget = open_gate(step, LSTM_FORGET, part_of(step, sums, LSTM_FORGET));
        struct value *kept = combine(step, BINARY_MULTIPLY, forget, step->state);
        step->state = combine(step, BINARY_ADD, kept, combine(step, BINARY_MULTIPLY, input, news));
    }
    step->state = clip(step, step->state, cell->cell_clip);
    struct value *output = open_gate(step, LSTM_OUTPUT, part_of(step, sums, LSTM_OUTPUT));
    step->hidden =
        combine(step, BINARY_MULTIPLY, output,
                qrt_build_activation(step->graph, step->name, step->state, cell->output));
}

static void advance_gru(struct step *step, struct value *sums) {
    struct value *update = open_gate(step, GRU_UPDATE, part_of(step, sums, GRU_UPDATE));
    struct value *reset = open_gate(step, GRU_RESET, part_of(step, sums, GRU_RESET));
    if (step->layer->cell.kind == CELL_GRU_RESET_BEFORE)
        sums = part_of(step, weigh(step, combine(step, BINARY_MULTIPLY, reset, step->hidden)),
                       GRU_CANDIDATE);
    else
        sums = combine(step, BINARY_MULTIPLY, reset, part_of(step, sums, GRU_CANDIDATE));
    step->hidden = blend(step, update, step->hidden, open_gate(step, GRU_CANDIDATE, sums));
}

static void advance(struct step *step) {
    struct value *sums = weigh(step, step->hidden);
    if (step->layer->cell.kind == CELL_LSTM)
        advance_lstm(step, sums);
    else if (step->layer->cell.kind == CELL_RNN)
        step->hidden = open_gate(step, 0, sums);
    else
        advance_gru(step, sums);
}

static struct value *first_state(const struct step *step, enum recurrent_operand operand) {
    return qrt_build_add_axis(step->graph, step->node->name, step->node->inputs[operand],
                              !step->layer->time_major);
}

/* A cell state's range is far wider than a hidden state's. So a slice of the node's output gets
 * just its own rows, which then need not share a grid with the others. */
static bool serve_slices(struct graph *graph, const struct node *node, struct value **rows,
                         const int64_t *dims) {
    int time = !((const struct recurrent_attributes *)node->attributes)->time_major;
    struct value *output = node->outputs[0];
    for (int i = output->use_count - 1; i >= 0; i--) {
        struct node *reader = output->uses[i].node;
        if (!reader || reader->op != &qrt_op_slice)
            continue;
        struct slice_attributes slice = *(const struct slice_attributes *)reader->attributes;
        if (slice.step[time] != 1)
            continue;
        struct value *part = qrt_build_concat(
            graph, node->name, time, rows + dims[slice.start[time]], (int)dims[slice.size[time]]);
        if (!part)
            return false;
        slice.start[time] = DIM_ZERO;
        reader->attributes = qrt_duplicate(graph->region, &slice, sizeof slice);
        qrt_node_set_input(graph, reader, 0, part);
    }
    return true;
}

struct value *qrt_lite_unroll(struct graph *graph, struct node *node, const int64_t *dims) {
    const struct recurrent_attributes *layer = node->attributes;
    struct value *input = node->inputs[RECURRENT_INPUT];
    int time = !layer->time_major, states = cell_state_count(layer->cell.kind);
    int length = (int)dims[input->shape.dims[time]];
    struct value **rows = NEW(graph->region, struct value *, length + 2);
    struct step step = {graph, node, layer, .units = qrt_value_dim(graph, node->outputs[0], 2)};
    step.hidden = first_state(&step, RECURRENT_HIDDEN);
    step.state = states > 1 ? first_state(&step, RECURRENT_CELL) : NULL;
    for (int turn = 0; turn < length; turn++) {
        int at = layer->walk & WALK_BACKWARD ? length - 1 - turn : turn;
        step.name = qrt_format(graph->region, "%s/step%d", node->name, at);
        step.input = qrt_build_span(graph, step.name, input, time, at, 1);
        advance(&step);
        if (!step.hidden)
            return NULL;
        rows[layer->walk & WALK_WRITES_IN_TURN ? turn : at] = step.hidden;
    }
    rows[length] = step.hidden;
    rows[length + 1] = step.state;
    return serve_slices(graph, node, rows, dims)
               ? qrt_build_concat(graph, node->name, time, rows, length + states)
               : NULL;
}

const char *qrt_lite_unrolling_obstacle(const struct graph *graph, const struct node *node,
                                        const int64_t *dims) {
    const struct recurrent_attributes *layer = node->attributes;
    if (node->input_count > recurrent_mask_index(layer))
        return "a recurrent layer with a mask or lengths";
    return dims[node->inputs[RECURRENT_INPUT]->shape.dims[!layer->time_major]] > MAX_STEPS
               ? qrt_format(graph->region, "a recurrent layer of more than %d steps", MAX_STEPS)
               : NULL;
}
