/* Reads a recurrent cell off the ops of one step. Each gate is a function of a sum of terms, which
 * are linear in the input and the states however they are split, joined and ordered. */
#include "importers/tensorflow/loop.h"

enum { DEEPEST_TERM = 12, MOST_GATES = 4 };

struct match {
    struct graph *graph;
    const struct tf_step *step;
    int64_t features, units;
    float *weights, *recurrent_weights, *bias, *recurrent_bias, *peepholes; /* By gate. */
    const struct value *peeped; /* By the gate in hand. */
    bool has_peepholes;
    /* Only while a GRU's candidate is read: the gate that scales its hidden term, and how. */
    bool resetting;
    const struct value *reset;
    enum cell_kind reset_kind;
};

/* The `units` columns of a matrix that start at `first`. */
struct columns {
    const struct value *value;
    int64_t first;
};

/* Operand `side` of an x that `function` made; or NULL. */
static const struct value *operand(const struct value *x, enum binary_function function, int side) {
    const struct node *node = qrt_made_by(x, &qrt_op_binary);
    return node && qrt_binary_function(node) == function ? node->inputs[side] : NULL;
}

/* The other factor of a product with `factor`; or NULL. */
static const struct value *cofactor(const struct value *x, const struct value *factor) {
    for (int side = 0; side < 2; side++)
        if (factor && operand(x, BINARY_MULTIPLY, side) == factor)
            return operand(x, BINARY_MULTIPLY, !side);
    return NULL;
}

static struct columns before_slices(const struct match *match, struct columns columns) {
    for (const struct node *node; (node = qrt_made_by(columns.value, &qrt_op_slice));) {
        const struct slice_attributes *slice = node->attributes;
        int64_t start = qrt_dim_value(match->graph->dims, slice->start[1]);
        if (columns.value->shape.rank != 2 || slice->size[0] != node->inputs[0]->shape.dims[0] ||
            slice->step[1] != 1 || start < 0 ||
            columns.first + match->units > qrt_value_dim(match->graph, columns.value, 1))
            break;
        columns = (struct columns){node->inputs[0], columns.first + start};
    }
    return columns;
}

/* Takes off the function that made `columns`. Where there is none, that is the identity. */
static struct unary_params take_function(const struct match *match, struct columns *columns) {
    *columns = before_slices(match, *columns);
    const struct node *unary = qrt_made_by(columns->value, &qrt_op_unary);
    const struct node *clamp = qrt_made_by(columns->value, &qrt_op_clamp);
    const struct clamp *ends = clamp ? clamp->attributes : NULL;
    if (!unary && !(ends && ends->low == 0 && ends->high == INFINITY))
        return (struct unary_params){UNARY_LEAKY_RELU, 1, 0};
    columns->value = (unary ? unary : clamp)->inputs[0];
    return unary ? *(const struct unary_params *)unary->attributes
                 : (struct unary_params){UNARY_LEAKY_RELU, 0, 0};
}

static bool same_function(struct unary_params a, struct unary_params b) {
    return a.function == b.function && a.alpha == b.alpha && a.beta == b.beta;
}

/* Terms. `scaled` says that they lie within the product with a GRU's reset gate. */

static bool add_constant(const struct match *match, struct columns term, float *sums) {
    if (!term.value || !term.value->data || term.value->type != QRT_F32)
        return false;
    struct array array = qrt_value_array(match->graph, term.value);
    int64_t count = qrt_array_elements(&array);
    if (count != 1 &&
        (count != array.shape.dims[array.shape.rank - 1] || term.first + match->units > count))
        return false;
    for (int64_t i = 0; i < match->units; i++)
        sums[i] += ((const float *)array.data)[count == 1 ? 0 : term.first + i];
    return true;
}

static bool note_reset(struct match *match, const struct value *gate, enum cell_kind kind) {
    if (!match->resetting || match->reset || !gate)
        return false;
    match->reset = gate;
    match->reset_kind = kind;
    return true;
}

static bool add_product(struct match *match, int gate, const struct node *dense, int64_t first,
                        bool scaled) {
    const struct node *concat = qrt_made_by(dense->inputs[WEIGHTED_INPUT], &qrt_op_concat);
    int64_t depth = qrt_value_dim(match->graph, dense->inputs[WEIGHTED_WEIGHTS], 1);
    const float *from = (const float *)dense->inputs[WEIGHTED_WEIGHTS]->data + first * depth;
    if (concat && ((const struct axis_attributes *)concat->attributes)->axis != 1)
        return false;
    for (int i = 0; i < (concat ? concat->input_count : 1); i++) {
        const struct value *part = (concat ? concat : dense)->inputs[i];
        bool is_input = part == match->step->input, is_hidden = part == match->step->hidden;
        if (is_input ? scaled
            : is_hidden
                ? scaled != match->resetting
                : !note_reset(match, cofactor(part, match->step->hidden), CELL_GRU_RESET_BEFORE))
            return false;
        int64_t width = is_input ? match->features : match->units;
        float *to =
            (is_input ? match->weights : match->recurrent_weights) + gate * match->units * width;
        for (int64_t row = 0; row < match->units; row++)
            for (int64_t column = 0; column < width; column++)
                to[row * width + column] += from[row * depth + column];
        from += width;
    }
    return true;
}

static bool add_terms(struct match *match, int gate, struct columns term, bool scaled, int depth) {
    term = before_slices(match, term);
    const struct value *x = term.value;
    float *bias = (scaled ? match->recurrent_bias : match->bias) + gate * match->units;
    if (x->data)
        return add_constant(match, term, bias);
    if (depth > DEEPEST_TERM || x->shape.rank != 2 ||
        term.first + match->units > qrt_value_dim(match->graph, x, 1))
        return false;
    const struct node *node = x->producer;
    if (operand(x, BINARY_ADD, 0))
        return add_terms(match, gate, (struct columns){node->inputs[0], term.first}, scaled,
                         depth + 1) &&
               add_terms(match, gate, (struct columns){node->inputs[1], term.first}, scaled,
                         depth + 1);
    if (qrt_made_by(x, &qrt_op_dense))
        return add_constant(match, (struct columns){node->inputs[WEIGHTED_BIAS], term.first},
                            bias) &&
               add_product(match, gate, node, term.first, scaled);
    if (cofactor(x, match->peeped)) {
        match->has_peepholes = true;
        return add_constant(match, (struct columns){cofactor(x, match->peeped), term.first},
                            match->peepholes + gate * match->units);
    }
    if (!operand(x, BINARY_MULTIPLY, 0) || term.first != 0)
        return false;
    int side = qrt_made_by(before_slices(match, (struct columns){node->inputs[1], 0}).value,
                           &qrt_op_unary) != NULL;
    return note_reset(match, node->inputs[side], CELL_GRU) &&
           add_terms(match, gate, (struct columns){node->inputs[!side], 0}, true, depth + 1);
}

/* Gates. */

static bool read_gate(struct match *match, int gate, const struct value *x,
                      struct unary_params *function) {
    struct columns sum = {x, 0};
    if (!x || x->shape.rank != 2 || qrt_value_dim(match->graph, x, 1) != match->units)
        return false;
    *function = take_function(match, &sum);
    return add_terms(match, gate, sum, false, 0);
}

static bool read_like_gate(struct match *match, int gate, const struct value *x,
                           struct unary_params expected) {
    struct unary_params function;
    return read_gate(match, gate, x, &function) && same_function(function, expected);
}

/* A sum whose term `kept` is a product with `state`: returns that one's other factor. */
static const struct value *split_update(const struct value *sum, const struct value *state,
                                        const struct value **added) {
    for (int side = 0; side < 2; side++) {
        const struct value *gate = cofactor(operand(sum, BINARY_ADD, side), state);
        *added = operand(sum, BINARY_ADD, !side);
        if (gate)
            return gate;
    }
    return NULL;
}

/* c = f * c + i * n,  h = o * output(c) */
static bool match_lstm(struct match *match, struct cell_params *cell) {
    const struct tf_step *step = match->step;
    const struct value *added,
        *forget = split_update(step->next_cell_state, step->cell_state, &added);
    const struct value *output = NULL;
    match->peeped = step->cell_state;
    if (!read_gate(match, LSTM_FORGET, forget, &cell->gate))
        return false;
    struct columns second = {operand(added, BINARY_MULTIPLY, 1), 0};
    int side = second.value && same_function(take_function(match, &second), cell->gate);
    if (!read_like_gate(match, LSTM_INPUT, operand(added, BINARY_MULTIPLY, side), cell->gate))
        return false;
    for (int i = 0; i < 2 && !output; i++) {
        struct columns factor = {operand(step->next_hidden, BINARY_MULTIPLY, i), 0};
        cell->output = take_function(match, &factor);
        output = factor.value == step->next_cell_state
                     ? operand(step->next_hidden, BINARY_MULTIPLY, !i)
                     : NULL;
    }
    match->peeped = step->next_cell_state;
    if (!read_like_gate(match, LSTM_OUTPUT, output, cell->gate))
        return false;
    match->peeped = NULL;
    return read_gate(match, LSTM_CANDIDATE, operand(added, BINARY_MULTIPLY, !side),
                     &cell->candidate);
}

/* h = z * h + (1 - z) * n */
static bool match_gru(struct match *match, const struct value *update, const struct value *added,
                      struct cell_params *cell) {
    const struct value *candidate = NULL;
    for (int side = 0; side < 2; side++) {
        const struct value *rest = operand(added, BINARY_MULTIPLY, side);
        if (operand(rest, BINARY_SUBTRACT, 1) == update &&
            qrt_tf_is_filled(match->graph, operand(rest, BINARY_SUBTRACT, 0), 1))
            candidate = operand(added, BINARY_MULTIPLY, !side);
    }
    match->resetting = true;
    if (!read_gate(match, GRU_CANDIDATE, candidate, &cell->candidate))
        return false;
    match->resetting = false;
    cell->kind = match->reset_kind;
    return read_gate(match, GRU_UPDATE, update, &cell->gate) &&
           read_like_gate(match, GRU_RESET, match->reset, cell->gate);
}

static struct value *make_constant(struct tf_site *site, const char *role, float *data,
                                   qrt_shape shape) {
    return qrt_graph_constant(site->graph, qrt_part_name(site->graph, site->name, role),
                              (struct array){QRT_F32, shape, data});
}

bool qrt_tf_match_cell(struct tf_site *site, const struct tf_step *step,
                       struct recurrent_layer *layer) {
    struct graph *graph = site->graph;
    if (step->input->shape.rank != 2 || step->hidden->shape.rank != 2)
        return false;
    int64_t features = qrt_value_dim(graph, step->input, 1),
            units = qrt_value_dim(graph, step->hidden, 1);
    if (features < 1 || units < 1)
        return false;
    int64_t rows = MOST_GATES * units;
    struct match match = {graph,
                          step,
                          features,
                          units,
                          .weights = NEW(graph->region, float, rows *features),
                          .recurrent_weights = NEW(graph->region, float, rows *units),
                          .bias = NEW(graph->region, float, rows),
                          .recurrent_bias = NEW(graph->region, float, rows),
                          .peepholes = NEW(graph->region, float, rows)};
    const struct value *added, *update = split_update(step->next_hidden, step->hidden, &added);
    layer->cell = qrt_usual_cell(step->cell_state ? CELL_LSTM : CELL_RNN);
    if (!(step->cell_state ? match_lstm(&match, &layer->cell)
          : update         ? match_gru(&match, update, added, &layer->cell)
                           : read_gate(&match, 0, step->next_hidden, &layer->cell.candidate)))
        return false;
    rows = cell_gate_count(layer->cell.kind) * units;
    layer->order = step->cell_state ? "ifon" : "zrn";
    layer->weights = make_constant(site, "kernel", match.weights, (qrt_shape){2, {rows, features}});
    layer->recurrent_weights = make_constant(site, "recurrent_kernel", match.recurrent_weights,
                                             (qrt_shape){2, {rows, units}});
    layer->bias = make_constant(site, "input_bias", match.bias, (qrt_shape){1, {rows}});
    layer->recurrent_bias =
        make_constant(site, "hidden_bias", match.recurrent_bias, (qrt_shape){1, {rows}});
    if (match.has_peepholes)
        layer->peepholes = make_constant(site, "diagonals", match.peepholes,
                                         (qrt_shape){1, {LSTM_PEEPHOLES * units}});
    return true;
}
