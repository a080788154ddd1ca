/* The fused LSTM. The format keeps its state from one call to the next until that is reset. Here a
 * sequence starts from zeros; but a layer that takes one step a call is of use only with its state,
 * so that becomes an input and an output. */
#include "calib/ops/recurrent.h"
#include "importers/tflite/translate.h"

/* Each group has a tensor for each of the gates i, f, n and o; the peepholes have none for n. */
enum {
    GATES = 4,
    WEIGHTS = 1,
    RECURRENT_WEIGHTS_FIRST = 5,
    PEEPHOLES = 9,
    BIASES = 12,
    PROJECTION = 16,
    HIDDEN_STATE = 18,
    CELL_STATE = 19,
    LAYER_NORMS = 20,
    INPUT_COUNT = 24,
};
enum { OPTION_ACTIVATION, OPTION_CELL_CLIP, OPTION_TIME_MAJOR = 3, OPTION_DIAGONAL = 5 };

/* A bias of integers has a scale of its own. */
static struct value *real_input(struct tflite_site *site, int input) {
    struct value *x = site->inputs[input];
    return x && x->type != QRT_F32
               ? qrt_build_dequantize(site->graph, x->name, x, &input_tensor(site, input)->grid)
               : x;
}

/* A missing input gate is 1 - f, which is the sigmoid of the negated sum. */
static struct value *join_gates(struct tflite_site *site, int first, int count) {
    struct value *gates[GATES];
    for (int i = count - 1; i >= 0; i--) {
        if (i > 0 && !site->inputs[first + i])
            return TFLITE_REFUSE(site, "its input number %d is missing", first + i + 1);
        gates[i] = site->inputs[first + i]
                       ? real_input(site, first + i)
                       : qrt_build_compute(site->graph, site->name, COMPUTE_NEGATE, &gates[1], 1);
    }
    return qrt_build_concat(site->graph, part_name(site, "gates"), 0, gates, count);
}

static bool read_cell(struct tflite_site *site, struct cell_params *cell) {
    int activation = byte_option(site, OPTION_ACTIVATION);
    float clip = qrt_flat_real(site->op->options, OPTION_CELL_CLIP);
    const struct tflite_tensor *state = input_tensor(site, CELL_STATE);
    *cell = qrt_usual_cell(CELL_LSTM);
    if (clip > 0)
        cell->cell_clip = clip;
    if (qrt_tflite_is_quantized(state)) /* It saturates. */
        cell->cell_clip = fminf(cell->cell_clip, state->grid.scales[0] * (float)state->grid.high);
    if (activation <= ACTIVATION_RELU)
        cell->candidate = cell->output = (struct unary_params){
            .function = UNARY_LEAKY_RELU, .alpha = activation == ACTIVATION_NONE};
    return activation <= ACTIVATION_RELU || activation == ACTIVATION_TANH ||
           qrt_fail(site->graph->error, "its activation, number %d, is not supported", activation);
}

static struct value *translate_lstm(struct tflite_site *site) {
    struct tflite_importer *importer = site->scope->importer;
    struct graph *graph = site->graph;
    const int64_t *tensors = site->op->inputs.items;
    if (site->input_count <= CELL_STATE || tensors[HIDDEN_STATE] == TFLITE_ABSENT ||
        tensors[CELL_STATE] == TFLITE_ABSENT)
        return TFLITE_REFUSE(site, "it lacks its states");
    if (site->inputs[PROJECTION] || site->inputs[LAYER_NORMS + 1] ||
        byte_option(site, OPTION_DIAGONAL))
        return TFLITE_REFUSE(site, "an LSTM with a projection, layer normalization or diagonal "
                                   "weights is not supported");
    struct recurrent_layer layer = {.time_major = byte_option(site, OPTION_TIME_MAJOR),
                                    .order = "ifno",
                                    .input = site->inputs[0],
                                    .hidden = site->inputs[HIDDEN_STATE],
                                    .cell_state = site->inputs[CELL_STATE]};
    if (!read_cell(site, &layer.cell) || !(layer.weights = join_gates(site, WEIGHTS, GATES)) ||
        !(layer.recurrent_weights = join_gates(site, RECURRENT_WEIGHTS_FIRST, GATES)) ||
        !(layer.bias = join_gates(site, BIASES, GATES)) ||
        (site->inputs[PEEPHOLES + 1] &&
         !(layer.peepholes = join_gates(site, PEEPHOLES, GATES - 1))))
        return NULL;

    bool streams = qrt_value_dim(graph, layer.input, !layer.time_major) == 1 && !layer.hidden &&
                   !layer.cell_state && !importer->conditional;
    struct shape state = {
        2, {layer.input->shape.dims[layer.time_major], layer.recurrent_weights->shape.dims[1]}};
    if (streams) {
        layer.hidden = qrt_tflite_state_input(importer, input_tensor(site, HIDDEN_STATE)->name,
                                              QRT_F32, state);
        layer.cell_state =
            qrt_tflite_state_input(importer, input_tensor(site, CELL_STATE)->name, QRT_F32, state);
    }
    struct recurrent_outputs outputs = qrt_build_recurrent(graph, site->name, &layer);
    if (streams && outputs.sequence) {
        qrt_tflite_state_output(importer, layer.hidden->name, outputs.hidden);
        qrt_tflite_state_output(importer, layer.cell_state->name, outputs.cell_state);
    }
    return outputs.sequence;
}

const struct tflite_translator qrt_tflite_recurrent_ops[] = {
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", translate_lstm, 1, INPUT_COUNT, 0},
    {0},
};
