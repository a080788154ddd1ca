/* RNN, GRU and LSTM. Their weights and states have an axis of directions. */
#include "calib/ops/recurrent.h"
#include "importers/onnx/translate.h"

#include <inttypes.h>
#include <strings.h>

enum input { X, WEIGHTS, RECURRENT, BIAS, LENGTHS, HIDDEN, CELL_STATE, PEEPHOLES };
enum direction { FORWARD, REVERSE, BOTH };

/* Each function takes the next items of the lists of alphas and betas, if it has a use for them. */
static const struct function {
    const char *name;
    struct unary_params params;
    int parameter_count;
} functions[] = {
    {"Sigmoid", {UNARY_SIGMOID, 0, 0}, 0},
    {"Tanh", {UNARY_TANH, 0, 0}, 0},
    {"Relu", {UNARY_LEAKY_RELU, 0, 0}, 0},
    {"LeakyRelu", {UNARY_LEAKY_RELU, 0.01F, 0}, 1},
    {"HardSigmoid", {UNARY_HARD_SIGMOID, 0.2F, 0.5F}, 2},
};

static bool find_function(struct site *site, const char *name, size_t taken[2],
                          struct unary_params *params) {
    const onnx_attribute *lists[] = {qrt_onnx_attribute(site, "activation_alpha", ONNX_REALS),
                                     qrt_onnx_attribute(site, "activation_beta", ONNX_REALS)};
    for (const struct function *row = functions; row < functions + COUNT_OF(functions); row++) {
        if (strcasecmp(row->name, name) != 0)
            continue;
        *params = row->params;
        for (int i = 0; i < 2; i++)
            if (i < row->parameter_count && lists[i] && taken[i] < lists[i]->n_reals)
                *(i ? &params->beta : &params->alpha) = lists[i]->reals[taken[i]++];
        return true;
    }
    return FAIL(site, "its activation '%s' is not Sigmoid, Tanh, Relu, LeakyRelu or HardSigmoid",
                name);
}

static bool read_cells(struct site *site, int directions, struct cell_params cells[2]) {
    enum cell_kind kind = site->variant;
    if (kind == CELL_GRU && !qrt_onnx_integer(site, "linear_before_reset", 0))
        kind = CELL_GRU_RESET_BEFORE;
    cells[0] = qrt_usual_cell(kind);
    cells[0].clip = qrt_onnx_real(site, "clip", INFINITY);
    cells[0].coupled = kind == CELL_LSTM && qrt_onnx_integer(site, "input_forget", 0);
    cells[1] = cells[0];
    qrt_onnx_ignore(site, "activation_alpha");
    qrt_onnx_ignore(site, "activation_beta");
    const onnx_attribute *names = qrt_onnx_attribute(site, "activations", ONNX_TEXTS);
    if (!names)
        return true;
    size_t each = (size_t)max_i64(cell_gate_count(kind) - 1, 1), taken[2] = {0};
    size_t count = each * (size_t)directions;
    /* An RNN's default names two functions, even for one direction. */
    if (names->n_texts != count && !(kind == CELL_RNN && names->n_texts == 2))
        return FAIL(site, "it should name %zu activations, but names %zu", count, names->n_texts);
    for (size_t i = 0; i < count; i++) {
        struct cell_params *cell = &cells[i / each];
        struct unary_params *slots[] = {&cell->gate, &cell->candidate, &cell->output};
        if (!find_function(site, names->texts[i], taken, slots[kind == CELL_RNN ? 1 : i % each]))
            return false;
    }
    return true;
}

static struct value *input_of(const struct site *site, enum input input) {
    return (int)input < site->input_count ? site->inputs[input] : NULL;
}

static int direction_axis(enum input input, bool time_major) {
    return (input == HIDDEN || input == CELL_STATE) && !time_major;
}

static bool check_inputs(struct site *site, int directions, bool time_major) {
    for (enum input input = X; input <= PEEPHOLES; input++) {
        const struct value *value = input_of(site, input);
        int rank = input == LENGTHS ? 1 : input == BIAS || input == PEEPHOLES ? 2 : 3;
        if (value && value->shape.rank != rank)
            return FAIL(site, "'%s' should have rank %d, but is %s", site->node->inputs[input],
                        rank, qrt_shape_name(site->graph, &value->shape));
        if (value && input != X && input != LENGTHS &&
            qrt_value_dim(site->graph, value, direction_axis(input, time_major)) != directions)
            return FAIL(site, "'%s' should hold %d directions, but is %s",
                        site->node->inputs[input], directions,
                        qrt_shape_name(site->graph, &value->shape));
    }
    int64_t units = qrt_value_dim(site->graph, input_of(site, RECURRENT), 2);
    int64_t stated = qrt_onnx_integer(site, "hidden_size", units);
    return stated == units ||
           FAIL(site, "its hidden_size is %" PRId64 ", but its weights are for %" PRId64, stated,
                units);
}

/* One direction of each input, with the bias in its two halves. */
static bool take_direction(struct site *site, const char *name, int direction,
                           struct recurrent_layer *layer) {
    struct graph *graph = site->graph;
    struct value *parts[PEEPHOLES + 1] = {0};
    for (enum input input = WEIGHTS; input <= PEEPHOLES; input++) {
        struct value *value = input_of(site, input);
        if (!value || input == LENGTHS)
            continue;
        int axis = direction_axis(input, layer->time_major);
        const char *part = qrt_part_name(graph, name, site->node->inputs[input]);
        parts[input] = qrt_build_drop_axis(
            graph, part, qrt_build_span(graph, part, value, axis, direction, 1), axis);
        if (!parts[input])
            return false;
    }
    layer->weights = parts[WEIGHTS];
    layer->recurrent_weights = parts[RECURRENT];
    layer->hidden = parts[HIDDEN];
    layer->cell_state = parts[CELL_STATE];
    layer->peepholes = parts[PEEPHOLES];
    if (!parts[BIAS])
        return true;
    dim_id all = parts[BIAS]->shape.dims[0];
    dim_id half = qrt_dim_divide(graph->dims, all, qrt_dim(graph->dims, 2));
    const struct span halves[] = {{DIM_ZERO, half},
                                  {half, qrt_dim_subtract(graph->dims, all, half)}};
    layer->bias = qrt_build_spans(graph, parts[BIAS]->name, parts[BIAS], 0, &halves[0], 1);
    layer->recurrent_bias =
        qrt_build_spans(graph, parts[BIAS]->name, parts[BIAS], 0, &halves[1], 1);
    return layer->bias && layer->recurrent_bias;
}

/* Joins the directions along a new axis. */
static struct value *stack(struct site *site, const char *role, struct value **parts, int count,
                           int axis) {
    return qrt_build_stack(site->graph, qrt_part_name(site->graph, site->name, role), axis, parts,
                           count);
}

static struct value *translate_recurrent(struct site *site) {
    enum direction direction =
        qrt_onnx_choice(site, "direction", CHOICES("forward", "reverse", "bidirectional"));
    int directions = direction == BOTH ? 2 : 1;
    bool time_major = !qrt_onnx_integer(site, "layout", 0);
    struct cell_params cells[2];
    if (!read_cells(site, directions, cells) || !check_inputs(site, directions, time_major))
        return NULL;
    struct value *sequences[2], *states[2][2];
    for (int i = 0; i < directions; i++) {
        const char *name = i ? qrt_part_name(site->graph, site->name, "backward") : site->name;
        struct recurrent_layer layer = {.cell = cells[i],
                                        .walk = i || direction == REVERSE ? WALK_BACKWARD : 0,
                                        .time_major = time_major,
                                        .order = site->variant == CELL_LSTM ? "iofn" : "zrn",
                                        .input = input_of(site, X),
                                        .mask = input_of(site, LENGTHS)};
        if (!take_direction(site, name, i, &layer))
            return NULL;
        struct recurrent_outputs outputs = qrt_build_recurrent(site->graph, name, &layer);
        if (!outputs.sequence)
            return NULL;
        sequences[i] = outputs.sequence;
        states[0][i] = outputs.hidden;
        states[1][i] = outputs.cell_state;
    }
    for (int i = 0; i < cell_state_count(cells->kind) && i + 1 < (int)site->node->n_outputs; i++)
        site->outputs[i + 1] = stack(site, i ? "Y_c" : "Y_h", states[i], directions, !time_major);
    return stack(site, "Y", sequences, directions, time_major ? 1 : 2);
}

static const char limits[] =
    "Stored weights. Their activations are Sigmoid, Tanh, Relu, LeakyRelu or HardSigmoid.";

const struct translator qrt_onnx_recurrent_ops[] = {
    {"GRU", translate_recurrent, 3, 6, CELL_GRU, limits},
    {"LSTM", translate_recurrent, 3, 8, CELL_LSTM, limits},
    {"RNN", translate_recurrent, 3, 6, CELL_RNN, limits},
    {0},
};
