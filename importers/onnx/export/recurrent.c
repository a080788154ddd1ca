/* RNN, GRU and LSTM. Their weights stay in 8 bits in the file, but the ops compute in float. */
#include "importers/onnx/export/writer.h"

#include "calib/ops/recurrent.h"
#include "runtime/tensor.h"

#include <string.h>

bool qrt_onnx_joins_recurrent(const struct node *dense) {
    const struct value *output = dense->outputs[0];
    const struct node *next = qrt_sole_consumer(output);
    return dense->op == &qrt_op_dense && next && next->op == &qrt_op_recurrent &&
           output->uses[0].index == RECURRENT_INPUT;
}

static const char *function_name(struct unary_params function) {
    switch (function.function) {
    case UNARY_SIGMOID:
        return "Sigmoid";
    case UNARY_TANH:
        return "Tanh";
    case UNARY_HARD_SIGMOID:
        return "HardSigmoid";
    case UNARY_LEAKY_RELU:
        return function.alpha == 0 ? "Relu" : "LeakyRelu";
    default:
        return NULL;
    }
}

/* In the order of the `activations` attribute. Returns how many. */
static int list_functions(const struct cell_params *cell, struct unary_params functions[3]) {
    functions[0] = cell->kind == CELL_RNN ? cell->candidate : cell->gate;
    functions[1] = cell->candidate;
    functions[2] = cell->output;
    return (int)max_i64(cell_gate_count(cell->kind) - 1, 1);
}

static const struct value *mask_of(const struct node *node) {
    int index = recurrent_mask_index(node->attributes);
    return index < node->input_count ? node->inputs[index] : NULL;
}

static const char *recurrent_obstacle(const struct graph *graph, const struct node *node) {
    (void)graph;
    const struct recurrent_attributes *recurrent = node->attributes;
    if (isfinite(recurrent->cell.cell_clip))
        return "an LSTM that clips its cell state";
    struct unary_params functions[3];
    for (int i = 0, count = list_functions(&recurrent->cell, functions); i < count; i++)
        if (!function_name(functions[i]))
            return "a recurrent layer with an activation such as swish or GELU";
    return NULL;
}

/* ONNX can leave out only a sequence's last steps. So for any other mask, the steps that count move
 * to the front, in the order of the walk, and their outputs move back afterwards. */
struct masked_walk {
    const char *counts;  /* bool [time][batch][1], in the order of the walk; NULL if none move. */
    const char *seen;    /* i64, likewise: how many have counted so far. */
    const char *lengths; /* i64 [1][batch][1] */
};

struct layer {
    struct onnx_writer *writer;
    const struct recurrent_attributes *attributes;
    int64_t units;
    dim_id time, batch;
    struct masked_walk walk;
};

/* A copy of `size` bytes in `gates` equal parts. ONNX has an LSTM's o before its f. */
static void *reorder(const struct layer *layer, const void *data, size_t size, int gates) {
    char *copy = qrt_duplicate(layer->writer->region, data, size);
    size_t part = size / (size_t)gates;
    if (layer->attributes->cell.kind == CELL_LSTM) {
        memcpy(copy + LSTM_FORGET * part, (const char *)data + LSTM_OUTPUT * part, part);
        memcpy(copy + LSTM_OUTPUT * part, (const char *)data + LSTM_FORGET * part, part);
    }
    return copy;
}

/* As [1][gates * units][depth]. Runtimes need a constant here, and do not fold what looks like a
 * dequantization. So the integers go through i32. */
static const char *emit_matrix(const struct layer *layer, struct array matrix,
                               const struct quantization *grids) {
    struct onnx_writer *writer = layer->writer;
    int gates = cell_gate_count(layer->attributes->cell.kind);
    int64_t rows = matrix.shape.dims[0];
    matrix.data = reorder(layer, matrix.data, qrt_tensor_bytes(matrix.type, &matrix.shape), gates);
    matrix.shape = (qrt_shape){3, {1, rows, matrix.shape.dims[1]}};
    const char *x = qrt_onnx_emit_array(writer, "weights", matrix);
    if (!grids)
        return x;
    size_t size = (size_t)rows * sizeof(float);
    float *zero_points = NEW(writer->region, float, rows);
    bool offset = false;
    for (int64_t row = 0; row < rows; row++) {
        zero_points[row] = (float)grids->zero_points[row];
        offset |= grids->zero_points[row] != 0;
    }
    x = qrt_onnx_emit_cast(writer, qrt_onnx_emit_cast(writer, x, QRT_S8, QRT_I32), QRT_I32,
                           QRT_F32);
    if (offset)
        x = OP(writer, "Sub", x,
               qrt_onnx_emit_along(writer, reorder(layer, zero_points, size, gates), rows, 1, 3));
    return OP(writer, "Mul", x,
              qrt_onnx_emit_along(writer, reorder(layer, grids->scales, size, gates), rows, 1, 3));
}

static const char *emit_weights_of(const struct layer *layer, const struct node *node) {
    const struct value *weights = node->inputs[WEIGHTED_WEIGHTS];
    return emit_matrix(layer, qrt_value_array(layer->writer->graph, weights),
                       weights->quantization);
}

/* For an input that something other than a dense layer has projected. */
static const char *emit_identity(const struct layer *layer) {
    int64_t size = cell_gate_count(layer->attributes->cell.kind) * layer->units;
    struct array matrix =
        qrt_array_create(layer->writer->region, QRT_F32, (qrt_shape){2, {size, size}});
    for (int64_t i = 0; i < size; i++)
        ((float *)matrix.data)[i * size + i] = 1;
    return emit_matrix(layer, matrix, NULL);
}

/* Either node may be NULL. */
static const char *emit_biases(const struct layer *layer, const struct node *const nodes[2]) {
    int gates = cell_gate_count(layer->attributes->cell.kind);
    int64_t length = gates * layer->units;
    size_t size = (size_t)length * sizeof(float);
    struct array both =
        qrt_array_create(layer->writer->region, QRT_F32, (qrt_shape){2, {1, 2 * length}});
    for (int i = 0; i < 2; i++)
        if (nodes[i])
            memcpy((float *)both.data + i * length,
                   reorder(layer, nodes[i]->inputs[WEIGHTED_BIAS]->data, size, gates), size);
    return qrt_onnx_emit_array(layer->writer, "biases", both);
}

static const char *emit_peepholes(const struct layer *layer) {
    qrt_shape shape = {2, {1, LSTM_PEEPHOLES * layer->units}};
    void *data = reorder(layer, layer->attributes->peepholes, qrt_tensor_bytes(QRT_F32, &shape),
                         LSTM_PEEPHOLES);
    return qrt_onnx_emit_array(layer->writer, "peepholes", (struct array){QRT_F32, shape, data});
}

static void set_functions(struct onnx_writer *writer, const struct cell_params *cell) {
    struct unary_params functions[3];
    onnx_attribute *names = qrt_onnx_set(writer, "activations", ONNX_TEXTS), *lists[2] = {0};
    for (int i = 0, count = list_functions(cell, functions); i < count; i++) {
        struct unary_params f = functions[i];
        APPEND(writer->region, names->texts, names->n_texts, (char *)function_name(f));
        int parameters =
            f.function == UNARY_HARD_SIGMOID ? 2 : f.function == UNARY_LEAKY_RELU && f.alpha != 0;
        for (int k = 0; k < parameters; k++) {
            if (!lists[k])
                lists[k] =
                    qrt_onnx_set(writer, k ? "activation_beta" : "activation_alpha", ONNX_REALS);
            APPEND(writer->region, lists[k]->reals, lists[k]->n_reals, k ? f.beta : f.alpha);
        }
    }
}

static void set_attributes(const struct layer *layer) {
    struct onnx_writer *writer = layer->writer;
    const struct cell_params *cell = &layer->attributes->cell;
    qrt_onnx_set_integer(writer, "hidden_size", layer->units);
    if ((layer->attributes->walk & WALK_BACKWARD) && !layer->walk.counts)
        qrt_onnx_set_text(writer, "direction", "reverse");
    if (isfinite(cell->clip))
        qrt_onnx_set_real(writer, "clip", cell->clip);
    if (cell->coupled)
        qrt_onnx_set_integer(writer, "input_forget", 1);
    if (cell->kind == CELL_GRU)
        qrt_onnx_set_integer(writer, "linear_before_reset", 1);
    set_functions(writer, cell);
}

/* Masks. */

static const char *reverse_time(struct onnx_writer *writer, const char *x) {
    const char *back = INTEGERS(writer, -1), *end = INTEGERS(writer, INT64_MIN);
    return OP(writer, "Slice", x, back, end, INTEGERS(writer, 0), back);
}

/* For each sample, the `count` steps of `x` that `steps` names. */
static const char *pick_steps(const struct layer *layer, const char *x, const char *steps,
                              dim_id count, dim_id width) {
    struct onnx_writer *writer = layer->writer;
    return OP(writer, "GatherElements", x,
              OP(writer, "Expand", steps, SIZES(writer, count, layer->batch, width)));
}

/* The outputs after `seen` steps. */
static const char *pick_latest(const struct layer *layer, const char *y, const char *seen,
                               dim_id count) {
    struct onnx_writer *writer = layer->writer;
    const char *latest = OP(writer, "Sub", seen, INTEGERS(writer, 1));
    latest = OP(writer, "Max", latest, INTEGERS(writer, 0));
    return pick_steps(layer, y, latest, count, qrt_dim(writer->graph->dims, layer->units));
}

static const char *read_mask(const struct layer *layer, const struct value *mask) {
    struct onnx_writer *writer = layer->writer;
    if (mask->type == QRT_BOOL)
        return qrt_onnx_read(writer, mask, (struct permutation){{1, 0}});
    const char *lengths =
        qrt_onnx_emit_cast(writer, qrt_onnx_read(writer, mask, IN_ORDER), mask->type, QRT_I64);
    const char *steps = qrt_onnx_emit_positions(writer, layer->time);
    return OP(writer, "Less", OP(writer, "Unsqueeze", steps, INTEGERS(writer, 1)), lengths);
}

static const char *move_to_front(struct layer *layer, const char *x, dim_id width,
                                 const struct value *mask) {
    struct onnx_writer *writer = layer->writer;
    const char *counts = read_mask(layer, mask);
    counts = OP(writer, "Unsqueeze", counts, INTEGERS(writer, 2));
    if (layer->attributes->walk & WALK_BACKWARD) {
        x = reverse_time(writer, x);
        counts = reverse_time(writer, counts);
    }
    const char *ones = qrt_onnx_emit_cast(writer, counts, QRT_BOOL, QRT_I64);
    layer->walk.counts = counts;
    layer->walk.seen = OP(writer, "CumSum", ones, qrt_onnx_emit_scalar(writer, QRT_I64, 0));
    layer->walk.lengths = OP(writer, "ReduceSum", ones, INTEGERS(writer, 0));
    const char *ranks = OP(writer, "Where", counts, layer->walk.seen, INTEGERS(writer, INT32_MAX));
    OP(writer, "TopK", ranks, SIZES(writer, layer->time));
    qrt_onnx_set_integer(writer, "axis", 0);
    qrt_onnx_set_integer(writer, "largest", 0);
    return pick_steps(layer, x, qrt_onnx_add_output(writer), layer->time, width);
}

static const char *move_back(const struct layer *layer, const char *y) {
    struct onnx_writer *writer = layer->writer;
    const char *seen = layer->walk.seen, *shown = layer->walk.counts;
    if (layer->attributes->walk & WALK_REPEATS)
        shown = qrt_onnx_emit_cast(writer, seen, QRT_I64, QRT_BOOL);
    y = pick_latest(layer, y, seen, layer->time);
    return OP(writer, "Where", shown, y, REAL(writer, 0));
}

/* The op. */

enum input { X, WEIGHTS, RECURRENT, BIASES, LENGTHS, STATES, PEEPHOLES = STATES + 2, INPUT_COUNT };

static void read_inputs(struct layer *layer, const struct node *node, struct permutation order,
                        const char **inputs) {
    struct onnx_writer *writer = layer->writer;
    const struct value *x = node->inputs[RECURRENT_INPUT], *mask = mask_of(node);
    const struct node *dense =
        x->producer && qrt_onnx_joins_recurrent(x->producer) ? x->producer : NULL;
    x = dense ? dense->inputs[WEIGHTED_INPUT] : x;
    inputs[X] = qrt_onnx_read(writer, x, order);
    inputs[WEIGHTS] = dense ? emit_weights_of(layer, dense) : emit_identity(layer);
    inputs[RECURRENT] = emit_weights_of(layer, node);
    inputs[BIASES] = emit_biases(layer, (const struct node *[]){dense, node});
    if (mask && (mask->type == QRT_BOOL || (layer->attributes->walk & ~(uint32_t)WALK_BACKWARD))) {
        inputs[X] = move_to_front(layer, inputs[X], x->shape.dims[2], mask);
        const char *lengths = OP(writer, "Reshape", layer->walk.lengths, INTEGERS(writer, -1));
        inputs[LENGTHS] = qrt_onnx_emit_cast(writer, lengths, QRT_I64, QRT_I32);
    } else if (mask) {
        inputs[LENGTHS] =
            qrt_onnx_emit_cast(writer, qrt_onnx_read(writer, mask, IN_ORDER), mask->type, QRT_I32);
    }
    const char *shape = SIZES(writer, DIM_ONE, layer->batch, node->outputs[0]->shape.dims[2]);
    for (int i = 0; i < cell_state_count(layer->attributes->cell.kind); i++)
        inputs[STATES + i] =
            OP(writer, "Expand",
               qrt_onnx_read(writer, node->inputs[RECURRENT_HIDDEN + i], IN_ORDER), shape);
    if (layer->attributes->peepholes)
        inputs[PEEPHOLES] = emit_peepholes(layer);
}

/* Joins the sequence and the last states, as the graph's op has them. */
static const char *join_outputs(const struct layer *layer, const char *const *inputs) {
    struct onnx_writer *writer = layer->writer;
    uint32_t walk = layer->attributes->walk;
    size_t states = (size_t)cell_state_count(layer->attributes->cell.kind);
    const char *parts[3] = {writer->last->outputs[0]};
    for (size_t i = 0; i < states; i++)
        parts[1 + i] = qrt_onnx_add_output(writer);
    parts[0] = OP(writer, "Squeeze", parts[0], INTEGERS(writer, 1));
    bool moved = layer->walk.counts;
    if (moved) { /* OpenVINO's last state may ignore the lengths. */
        parts[1] = pick_latest(layer, parts[0], layer->walk.lengths, DIM_ONE);
        parts[0] = move_back(layer, parts[0]);
    }
    if ((walk & WALK_BACKWARD) && moved != !!(walk & WALK_WRITES_IN_TURN))
        parts[0] = reverse_time(writer, parts[0]);
    for (size_t i = 0; i < states && inputs[LENGTHS]; i++) { /* With no steps, runtimes give 0. */
        const char *ran = qrt_onnx_emit_cast(writer, inputs[LENGTHS], QRT_I32, QRT_BOOL);
        ran = OP(writer, "Unsqueeze", ran, INTEGERS(writer, 1));
        parts[1 + i] = OP(writer, "Where", ran, parts[1 + i], inputs[STATES + i]);
    }
    const char *all = qrt_onnx_emit(writer, "Concat", parts, 1 + states);
    qrt_onnx_set_integer(writer, "axis", 0);
    return all;
}

static struct held write_recurrent(struct onnx_writer *writer, const struct node *node) {
    const struct recurrent_attributes *recurrent = node->attributes;
    const struct permutation time_first = {{!recurrent->time_major, recurrent->time_major, 2}};
    struct shape shape = qrt_onnx_held_shape(&node->inputs[RECURRENT_INPUT]->shape, time_first);
    struct layer layer = {.writer = writer,
                          .attributes = recurrent,
                          .units = qrt_value_dim(writer->graph, node->outputs[0], 2),
                          .time = shape.dims[0],
                          .batch = shape.dims[1]};
    uint32_t kind = recurrent->cell.kind;
    if (node->inputs[RECURRENT_WEIGHTS]->quantization)
        qrt_warn(
            writer->model->reporter,
            "ONNX has no recurrent op in int8, so the export keeps such layers' weights in 8 bits "
            "but computes them in float, and differs a little from the plan");
    const char *inputs[INPUT_COUNT] = {0};
    read_inputs(&layer, node, time_first, inputs);
    qrt_onnx_emit(writer,
                  kind == CELL_RNN    ? "RNN"
                  : kind == CELL_LSTM ? "LSTM"
                                      : "GRU",
                  inputs, INPUT_COUNT);
    set_attributes(&layer);
    return (struct held){join_outputs(&layer, inputs), time_first, NULL};
}

const struct op_writer qrt_onnx_recurrent_writers[] = {
    {&qrt_op_recurrent, write_recurrent, recurrent_obstacle},
    {0},
};
