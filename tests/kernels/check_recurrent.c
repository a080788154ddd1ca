/* STEP_RECURRENT, against a loop that takes one unit at a time. */
#include "kernels/float_gemm/weights.h"
#include "runtime/steps/recurrent.h"
#include "tests/kernels/elementwise_case.h"

enum { MOST_UNITS = 70 };

struct layer {
    struct recurrent_params params;
    struct gemm_shape shape;
    int64_t batch, length, units;
    const struct tensor *weights; /* [columns][units], before packing. */
    struct step step;
};

/* Small enough that the gates do not all saturate. */
static struct tensor *draw_reals(struct trial *trial, unsigned layout, float size, int rank,
                                 const int64_t *shape) {
    struct tensor *tensor = trial_tensor(trial, QRT_F32, layout, rank, shape);
    for (int64_t i = 0, count = qrt_tensor_elements(tensor); i < count; i++)
        *(float *)element_at(tensor, i) =
            size * (float)random_between(&trial->random, -1000, 1000) / 1000;
    return tensor;
}

static void draw_floats(struct trial *trial, struct layer *layer) {
    struct gemm_shape shape = layer->shape;
    layer->weights = draw_reals(trial, DENSE, 0.3F, SHAPE(shape.columns * shape.depth));
    struct tensor *packed =
        trial_tensor(trial, QRT_F32, CONSTANT, SHAPE(qrt_float_gemm_packed_count(shape)));
    qrt_float_gemm_pack(shape, layer->weights->data, packed->data);
    layer->step.inputs[RECURRENT_WEIGHTS] = packed;
    layer->step.inputs[RECURRENT_CONSTANTS] = draw_reals(trial, CONSTANT, 1, SHAPE(shape.columns));
}

static void draw_integers(struct trial *trial, struct layer *layer) {
    struct gemm_shape shape = layer->shape;
    layer->weights = trial_tensor(trial, QRT_S8, DENSE, SHAPE(shape.columns * shape.depth));
    int8_t *weights = layer->weights->data;
    int64_t divisor = 1 << random_between(&trial->random, 0, 3);
    int64_t panels = shape.columns / CHANNEL_BLOCK;
    struct tensor *constants = trial_tensor(trial, QRT_U8, CONSTANT,
                                            SHAPE(panels * (int64_t)sizeof(struct channel_block)));
    for (int64_t column = 0; column < shape.columns; column++) {
        struct channel_block *block =
            (struct channel_block *)constants->data + column / CHANNEL_BLOCK;
        int64_t n = column % CHANNEL_BLOCK;
        block->initial[n] = 0;
        for (int64_t k = column * shape.depth; k < (column + 1) * shape.depth; k++) {
            weights[k] = (int8_t)(weights[k] / divisor);
            block->initial[n] -= HIDDEN_ZERO_POINT * weights[k];
        }
        block->scale[n] = (float)random_between(&trial->random, 1, 100) * 3e-5F;
        block->offset[n] = (float)random_between(&trial->random, -100, 100) / 100;
    }
    struct tensor *packed = trial_tensor(trial, QRT_S8, CONSTANT, SHAPE(gemm_packed_bytes(shape)));
    qrt_gemm_pack(shape, weights, packed->data);
    layer->params.weight_bound = (uint32_t)qrt_gemm_weight_bound(shape, packed->data);
    layer->step.inputs[RECURRENT_WEIGHTS] = packed;
    layer->step.inputs[RECURRENT_CONSTANTS] = constants;
}

static struct tensor *draw_mask(struct trial *trial, const struct layer *layer) {
    bool lengths = random_one_in(&trial->random, 2), wide = random_one_in(&trial->random, 2);
    struct tensor *mask =
        lengths
            ? trial_tensor(trial, wide ? QRT_I64 : QRT_I32, DENSE, SHAPE(layer->batch))
            : trial_tensor(trial, QRT_BOOL, STRIDED | PERMUTED, SHAPE(layer->batch, layer->length));
    for (int64_t i = 0, count = qrt_tensor_elements(mask); i < count; i++) {
        int64_t length = random_between(&trial->random, -1, layer->length + 1);
        if (!lengths)
            *(uint8_t *)element_at(mask, i) = !random_one_in(&trial->random, 3);
        else if (wide)
            *(int64_t *)element_at(mask, i) = length;
        else
            *(int32_t *)element_at(mask, i) = (int32_t)length;
    }
    return mask;
}

static struct unary_params draw_function(struct random *random, enum unary_function usual) {
    static const struct unary_params others[] = {{UNARY_LEAKY_RELU, 0, 0},
                                                 {UNARY_HARD_SIGMOID, 0.2F, 0.5F}};
    return random_one_in(random, 4) ? others[random_between(random, 0, 1)]
                                    : (struct unary_params){usual, 0, 0};
}

static void draw_layer(struct trial *trial, struct layer *layer) {
    struct random *random = &trial->random;
    uint32_t kind = (uint32_t)trial->index % CELL_KIND_COUNT;
    struct cell_params *cell = &layer->params.cell;
    *cell = (struct cell_params){.kind = kind, .coupled = random_one_in(random, 4)};
    cell->gate = draw_function(random, UNARY_SIGMOID);
    cell->candidate = draw_function(random, UNARY_TANH);
    cell->output = draw_function(random, UNARY_TANH);
    cell->clip = random_one_in(random, 3) ? 1.5F : INFINITY;
    cell->cell_clip = random_one_in(random, 3) ? 0.5F : INFINITY;
    layer->params.walk = (uint32_t)random_between(random, 0, WALK_FLAGS);
    bool many = random_one_in(random, 8);
    int64_t batch = layer->batch = random_between(random, 1, many ? 40 : 3);
    int64_t units = layer->units = random_between(random, 1, many ? 20 : MOST_UNITS);
    layer->length = random_between(random, 1, 4);
    layer->shape = (struct gemm_shape){cell_gate_count(kind) * cell_pitch(units), 1, units};
    (random_one_in(random, 3) ? draw_floats : draw_integers)(trial, layer);

    const struct tensor **inputs = layer->step.inputs;
    inputs[RECURRENT_INPUT] =
        draw_reals(trial, STRIDED, 2, SHAPE(batch, layer->length, cell_gate_count(kind) * units));
    if (random_one_in(random, 8))
        *(float *)inputs[RECURRENT_INPUT]->data = random_one_in(random, 2) ? -NAN : INFINITY;
    for (int i = 0; i < cell_state_count(kind); i++)
        inputs[RECURRENT_HIDDEN + i] =
            draw_reals(trial, STRIDED, (float)random_between(random, 0, 3), SHAPE(batch, units));
    if (random_one_in(random, 2))
        inputs[RECURRENT_MASK] = draw_mask(trial, layer);
    if (kind == CELL_LSTM && random_one_in(random, 2))
        inputs[RECURRENT_PEEPHOLES] = draw_reals(trial, DENSE, 1, SHAPE(LSTM_PEEPHOLES * units));
    layer->step.params = &layer->params;
    layer->step.outputs[0] = trial_tensor(
        trial, QRT_F32, STRIDED, SHAPE(batch, layer->length + cell_state_count(kind), units));
}

static float product(const struct layer *layer, int gate, int64_t unit, const float *from) {
    int64_t units = layer->units, column = gate * cell_pitch(units) + unit;
    const void *constants = layer->step.inputs[RECURRENT_CONSTANTS]->data;
    if (layer->weights->type == QRT_F32) {
        float t = ((const float *)constants)[column];
        for (int64_t k = 0; k < units; k++)
            t = fmaf(from[k], ((const float *)layer->weights->data)[column * units + k], t);
        return t;
    }
    float peak = 0x1p-100F;
    for (int64_t k = 0; k < units; k++)
        peak = fmaxf(peak, fabsf(from[k]));
    int32_t sum = 0;
    for (int64_t k = 0; k < units; k++)
        sum += (round_to_u8(fmaf(from[k], 127 / peak, 128), (struct clamp){1, 255}) - 128) *
               ((const int8_t *)layer->weights->data)[column * units + k];
    const struct channel_block *block =
        (const struct channel_block *)constants + column / CHANNEL_BLOCK;
    return fmaf((float)sum * (peak / 127), block->scale[column % CHANNEL_BLOCK],
                block->offset[column % CHANNEL_BLOCK]);
}

/* The unary checks hold the portable kernel to the true functions. */
static float apply(const struct unary_params *function, float x) {
    struct plane plane = {.data = (uint8_t *)&x};
    qrt_unary_scalar.run(&(struct block){1, 1, plane, {plane}}, function);
    return x;
}

struct sample {
    const struct layer *layer;
    const float *input;
    float hidden[MOST_UNITS], state[MOST_UNITS];
};

static float open_gate(const struct sample *sample, int gate, int64_t unit, float sum) {
    const struct cell_params *cell = &sample->layer->params.cell;
    const struct tensor *peepholes = sample->layer->step.inputs[RECURRENT_PEEPHOLES];
    bool candidate = gate == cell_gate_count(cell->kind) - 1;
    int64_t at = gate * sample->layer->units + unit;
    float t = sample->input[at] + sum;
    if (peepholes && !candidate)
        t = fmaf(load_value(peepholes, at), sample->state[unit], t);
    return apply(candidate ? &cell->candidate : &cell->gate,
                 clamp_float(t, (struct clamp){-cell->clip, cell->clip}));
}

static float gate_of(const struct sample *sample, int gate, int64_t unit) {
    return open_gate(sample, gate, unit, product(sample->layer, gate, unit, sample->hidden));
}

static float next_hidden(struct sample *sample, int64_t unit) {
    const struct layer *layer = sample->layer;
    const struct cell_params *cell = &layer->params.cell;
    if (cell->kind == CELL_RNN)
        return gate_of(sample, 0, unit);
    if (cell->kind == CELL_LSTM) {
        float i = gate_of(sample, LSTM_INPUT, unit);
        float f = cell->coupled ? 1 - i : gate_of(sample, LSTM_FORGET, unit);
        float c = fmaf(i, gate_of(sample, LSTM_CANDIDATE, unit), f * sample->state[unit]);
        c = sample->state[unit] = clamp_float(c, (struct clamp){-cell->cell_clip, cell->cell_clip});
        return gate_of(sample, LSTM_OUTPUT, unit) * apply(&cell->output, c);
    }
    float sum = cell->kind == CELL_GRU ? gate_of(sample, GRU_RESET, unit) *
                                             product(layer, GRU_CANDIDATE, unit, sample->hidden)
                                       : product(layer, GRU_CANDIDATE, unit, sample->state);
    float n = open_gate(sample, GRU_CANDIDATE, unit, sum);
    return fmaf(gate_of(sample, GRU_UPDATE, unit), sample->hidden[unit] - n, n);
}

static void advance(struct sample *sample) {
    const struct layer *layer = sample->layer;
    float next[MOST_UNITS];
    if (layer->params.cell.kind == CELL_GRU_RESET_BEFORE)
        for (int64_t unit = 0; unit < layer->units; unit++)
            sample->state[unit] = gate_of(sample, GRU_RESET, unit) * sample->hidden[unit];
    for (int64_t unit = 0; unit < layer->units; unit++)
        next[unit] = next_hidden(sample, unit);
    for (int64_t unit = 0; unit < layer->units; unit++)
        sample->hidden[unit] = next[unit];
}

static bool is_live(const struct layer *layer, int64_t index, int64_t time) {
    const struct tensor *mask = layer->step.inputs[RECURRENT_MASK];
    if (!mask || mask->type == QRT_BOOL)
        return !mask || *(uint8_t *)element_at(mask, index * layer->length + time);
    const void *length = element_at(mask, index);
    return time < (mask->type == QRT_I32 ? *(const int32_t *)length : *(const int64_t *)length);
}

static void store_row(const struct tensor *output, int64_t index, int64_t time, const float *row) {
    for (int64_t unit = 0, units = output->shape[2]; unit < units; unit++)
        store_value(output, (index * output->shape[1] + time) * units + unit, row[unit],
                    (struct clamp){-INFINITY, INFINITY});
}

static void expect_sample(const struct layer *layer, int64_t index, const struct tensor *expected) {
    static const float zeros[MOST_UNITS];
    const struct tensor *const *inputs = layer->step.inputs, *input = inputs[RECURRENT_INPUT];
    struct sample sample = {.layer = layer};
    for (int64_t unit = 0; unit < layer->units; unit++) {
        sample.hidden[unit] = load_value(inputs[RECURRENT_HIDDEN], index * layer->units + unit);
        if (inputs[RECURRENT_CELL])
            sample.state[unit] = load_value(inputs[RECURRENT_CELL], index * layer->units + unit);
    }
    uint32_t walk = layer->params.walk;
    bool started = false;
    for (int64_t turn = 0; turn < layer->length; turn++) {
        int64_t time = walk & WALK_BACKWARD ? layer->length - 1 - turn : turn;
        bool live = is_live(layer, index, time);
        sample.input = element_at(input, (index * layer->length + time) * input->shape[2]);
        if (live)
            advance(&sample);
        started = started || live;
        store_row(expected, index, walk & WALK_WRITES_IN_TURN ? turn : time,
                  live || (started && walk & WALK_REPEATS) ? sample.hidden : zeros);
    }
    store_row(expected, index, layer->length, sample.hidden);
    if (inputs[RECURRENT_CELL])
        store_row(expected, index, layer->length + 1, sample.state);
}

bool check_recurrent(struct trial *trial) {
    struct layer layer = {0};
    draw_layer(trial, &layer);
    struct tensor *expected = trial_copy(trial, layer.step.outputs[0]);
    for (int64_t index = 0; index < layer.batch; index++)
        expect_sample(&layer, index, expected);
    return step_gives(trial, STEP_RECURRENT, &layer.step, expected);
}

/* Each operand in turn is one element short along its first axis. Since the step reads exactly,
 * the executor lets its constants start at any byte. */
bool check_recurrent_refusals(struct trial *trial) {
    struct layer layer = {0};
    draw_layer(trial, &layer);
    for (int i = 0; i < RECURRENT_OPERAND_COUNT; i++) {
        if (!layer.step.inputs[i])
            continue;
        struct step step = layer.step;
        struct tensor shorter = *step.inputs[i];
        shorter.shape[0]--;
        step.inputs[i] = &shorter;
        if (!trial_refuses(trial, STEP_RECURRENT, &step, "should be"))
            return false;
    }
    struct step shifted = layer.step;
    struct tensor constants = *shifted.inputs[RECURRENT_CONSTANTS];
    constants.data = (char *)constants.data + 1;
    shifted.inputs[RECURRENT_CONSTANTS] = &constants;
    if (constants.type == QRT_U8 && !trial_refuses(trial, STEP_RECURRENT, &shifted, "aligned"))
        return false;
    layer.params.cell.candidate.function = UNARY_FUNCTION_COUNT;
    return trial_refuses(trial, STEP_RECURRENT, &layer.step, "unknown");
}
