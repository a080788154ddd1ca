/* Recurrent layers, and the wrappers that go along time. */
#include "calib/ops/recurrent.h"
#include "importers/keras/site.h"

/* A keyword of qrt's own, from a Bidirectional: outputs lie where their inputs do. */
#define LINED_UP "lined_up"

static uint32_t read_walk(struct site *site) {
    uint32_t walk = qrt_keras_flag(site, "zero_output_for_mask") ? 0 : WALK_REPEATS;
    if (qrt_keras_flag(site, "go_backwards"))
        walk |= WALK_BACKWARD;
    return qrt_keras_flag(site, LINED_UP) ? walk : walk | WALK_WRITES_IN_TURN;
}

static struct value *flip(const struct site *site, const char *name) {
    struct value *kernel = qrt_keras_weight(site, name);
    if (!qrt_keras_expect_rank(site, kernel, 2))
        return NULL;
    return qrt_build_transpose(site->graph, kernel->name, kernel, (struct permutation){{1, 0}});
}

/* A GRU that resets after its product has a row of biases for each side. */
static bool read_biases(const struct site *site, struct recurrent_layer *layer) {
    struct value *bias = layer->bias = qrt_keras_weight(site, "bias");
    if (!bias || layer->cell.kind != CELL_GRU)
        return true;
    if (!qrt_keras_expect_rank(site, bias, 2))
        return false;
    struct value **sides[] = {&layer->bias, &layer->recurrent_bias};
    for (int i = 0; i < 2; i++)
        *sides[i] = qrt_build_gather(site->graph, bias->name, bias,
                                     qrt_build_number(site->graph, bias->name, QRT_I64, i), 0);
    return layer->bias && layer->recurrent_bias;
}

/* Keras 2 lists them after the input, and Keras 3 under a keyword. */
static struct masked_list initial_states(struct site *site) {
    struct masked_list named = qrt_keras_tensors(site, qrt_keras_setting(site, "initial_state"));
    if (named.count == 0)
        named = qrt_keras_tensors(site, json_array_get(site->arguments, 1));
    return named.count ? named
                       : (struct masked_list){site->inputs.items + 1, site->inputs.count - 1};
}

static struct value *translate_recurrent(struct site *site) {
    enum cell_kind kind = site->variant;
    if (kind == CELL_GRU && !qrt_keras_flag(site, "reset_after"))
        kind = CELL_GRU_RESET_BEFORE;
    struct recurrent_layer layer = {.cell = qrt_usual_cell(kind),
                                    .order = kind == CELL_LSTM ? "ifno" : "zrn",
                                    .input = site->x,
                                    .weights = flip(site, "kernel"),
                                    .recurrent_weights = flip(site, "recurrent"),
                                    .mask = site->mask};
    layer.cell.candidate = layer.cell.output = qrt_keras_cell_function(site, "activation");
    if (kind != CELL_RNN)
        layer.cell.gate = qrt_keras_cell_function(site, "recurrent_activation");
    if (!layer.weights || !layer.recurrent_weights || !read_biases(site, &layer))
        return NULL;
    qrt_keras_expect(site, "units", layer.recurrent_weights, 1);
    if (qrt_keras_flag(site, "stateful"))
        return REFUSE(site, "it is stateful, and a plan keeps nothing between runs; build it with "
                            "initial_state and return_state, and pass the state in and out");

    layer.walk = read_walk(site);
    struct masked_list states = initial_states(site);
    if (states.count != 0 && states.count != (size_t)cell_state_count(kind))
        return REFUSE(site, "it should be given %d states, not %zu", cell_state_count(kind),
                      states.count);
    layer.hidden = states.count > 0 ? states.items[0].value : NULL;
    layer.cell_state = states.count > 1 ? states.items[1].value : NULL;

    struct recurrent_outputs outputs = qrt_build_recurrent(site->graph, site->name, &layer);
    for (int i = 0; qrt_keras_flag(site, "return_state") && i < cell_state_count(kind); i++)
        qrt_keras_add_output(site, i ? outputs.cell_state : outputs.hidden, NULL);
    if (qrt_keras_flag(site, "return_sequences"))
        return outputs.sequence;
    site->mask = NULL;
    if (!layer.mask || !outputs.sequence || (layer.walk & WALK_REPEATS && !layer.hidden))
        return outputs.hidden;
    /* Under a mask, the last output need not be the last state. */
    bool first = (layer.walk & (WALK_BACKWARD | WALK_WRITES_IN_TURN)) == WALK_BACKWARD;
    const char *name = qrt_keras_part(site, "last");
    return qrt_build_gather(site->graph, name, outputs.sequence,
                            qrt_build_number(site->graph, name, QRT_I64, first ? 0 : -1), 1);
}

/* From Keras 3.16 on, the layers after a wrapper do not see its mask. */
static struct value *passed_on(const struct site *site, struct value *mask) {
    return site->model->version == 3 && site->model->minor_version >= 16 ? NULL : mask;
}

/* One of the two layers of a Bidirectional, with its half of the states. */
static bool apply_side(struct site *site, size_t side, struct masked_list states,
                       struct masked_list *outputs) {
    const struct layer *layer = site->layer->children[side];
    if (layer->kind->translate != translate_recurrent)
        return FAIL(site, "layer '%s' should wrap an LSTM, GRU or SimpleRNN", site->name);
    struct site inner = {site->model, site->graph, layer,
                         .name = qrt_keras_part(site, side ? "backward" : "forward")};
    APPEND(site->graph->region, inner.inputs.items, inner.inputs.count,
           (struct masked){site->x, site->mask});
    for (size_t i = 0; i < states.count / 2; i++)
        APPEND(site->graph->region, inner.inputs.items, inner.inputs.count,
               states.items[side * states.count / 2 + i]);
    if (qrt_json_is_set(json_object_get(layer->config, "go_backwards")) != (side == 1))
        return FAIL(
            site, "the first direction of layer '%s' should go forwards, and its second backwards",
            site->name);
    inner.keywords = qrt_keras_keep(
        site->model,
        json_pack("{sb sb}", LINED_UP, true, "zero_output_for_mask",
                  qrt_json_is_set(json_object_get(layer->config, "return_sequences"))));
    bool applied = qrt_keras_apply(&inner);
    *outputs = inner.outputs;
    return applied;
}

static struct value *translate_bidirectional(struct site *site) {
    enum { CONCAT, SUM, MEAN, PRODUCT };
    struct masked_list states = initial_states(site), sides[2];
    qrt_keras_setting(site, "layer");
    qrt_keras_setting(site, "backward_layer");
    if (!apply_side(site, 0, states, &sides[0]) || !apply_side(site, 1, states, &sides[1]))
        return NULL;
    struct value *both[] = {sides[0].items[0].value, sides[1].items[0].value};
    site->mask = passed_on(site, sides[0].items[0].mask);
    bool merged = qrt_keras_setting(site, "merge_mode");
    if (!merged)
        qrt_keras_add_output(site, both[1], site->mask);
    for (int side = 0; side < 2; side++)
        for (size_t i = 1; i < sides[side].count; i++)
            qrt_keras_add_output(site, sides[side].items[i].value, NULL);
    int mode = qrt_keras_choice(site, "merge_mode", CHOICES("concat", "sum", "ave", "mul"));
    if (mode == CONCAT)
        return merged ? qrt_build_concat(site->graph, site->name, both[0]->shape.rank - 1, both, 2)
                      : both[0];
    struct value *result =
        qrt_keras_compute(site, mode == PRODUCT ? COMPUTE_MULTIPLY : COMPUTE_ADD, both[0], both[1]);
    return mode == MEAN
               ? qrt_build_with_number(site->graph, site->name, COMPUTE_MULTIPLY, result, 0.5)
               : result;
}

/* The wrapped layer sees each step as a sample. */
static struct value *translate_distributed(struct site *site) {
    struct graph *graph = site->graph;
    const struct shape *outer = &site->x->shape;
    qrt_keras_setting(site, "layer");
    if (outer->rank < 3 || site->inputs.count != 1)
        return REFUSE(site, "layer '%s' should have one input, of rank 3 or more", site->name);
    struct shape shape = {outer->rank - 1, {qrt_dim_product(graph->dims, outer->dims, 2)}};
    for (int axis = 1; axis < shape.rank; axis++)
        shape.dims[axis] = outer->dims[axis + 1];
    struct masked steps = {qrt_build_reshape(graph, qrt_keras_part(site, "steps"), site->x, shape),
                           NULL};
    struct masked_list outputs;
    if (site->mask && site->mask->shape.rank != 2)
        return REFUSE(
            site, "layer '%s' has a mask within its steps, which is not supported; " EXPORT_ADVICE,
            site->name);
    if (!steps.value || !qrt_keras_apply_inner(site, site->layer->children[0],
                                               (struct masked_list){&steps, 1}, &outputs))
        return NULL;
    const struct shape *inner = &outputs.items[0].value->shape;
    if (outputs.count != 1 || inner->rank == QRT_MAX_RANK)
        return REFUSE(site, "layer '%s' should have one output, of at most %d axes", site->name,
                      QRT_MAX_RANK);
    site->mask = passed_on(site, site->mask);
    shape = (struct shape){inner->rank + 1, {outer->dims[0], outer->dims[1]}};
    for (int axis = 1; axis < inner->rank; axis++)
        shape.dims[axis + 1] = inner->dims[axis];
    return qrt_build_reshape(graph, site->name, outputs.items[0].value, shape);
}

static const struct variable cell[] = {
    {"kernel", .folder = "/cell"}, {.name = "recurrent"}, {"bias", .condition = "use_bias"}, {0}};

const struct layer_kind qrt_keras_sequence_layers[] = {
    {"Bidirectional", translate_bidirectional, .flags = KEEPS_MASK,
     .nesting = NESTS_BOTH_DIRECTIONS},
    {"GRU", translate_recurrent, CELL_GRU, KEEPS_MASK, .variables = cell},
    {"LSTM", translate_recurrent, CELL_LSTM, KEEPS_MASK, .variables = cell},
    {"SimpleRNN", translate_recurrent, CELL_RNN, KEEPS_MASK, .variables = cell},
    {"TimeDistributed", translate_distributed, .flags = KEEPS_MASK | ANY_TYPE,
     .nesting = NESTS_LAYER},
    {0},
};
