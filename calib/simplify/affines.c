/* Arithmetic with a constant becomes an affine, and affines fold into each other and into weights.
 */
#include "calib/ops/quantized.h"
#include "calib/ops/transformer.h"
#include "calib/simplify/passes.h"

#define LARGE_SHIFT 0x1p15F /* Adding it rounds a fraction to 8 bits. */

enum { NEAR_VALUES = 12 };

struct line {
    double scale, shift;
};

static struct line line_at(const struct affine_attributes *affine, int64_t channel) {
    int64_t i = affine->count == 1 ? 0 : channel;
    return (struct line){affine->scales[i], affine->shifts[i]};
}

static bool all_equal(const float *values, int64_t count, float value) {
    for (int64_t i = 0; i < count; i++)
        if (values[i] != value)
            return false;
    return true;
}

/* False unless every line is finite. */
static bool make_affine(struct graph *graph, const struct line *lines,
                        struct affine_attributes *affine) {
    float *scales = NEW(graph->region, float, affine->count);
    float *shifts = NEW(graph->region, float, affine->count);
    for (int64_t i = 0; i < affine->count; i++) {
        scales[i] = (float)lines[i].scale;
        shifts[i] = (float)lines[i].shift;
        if (!isfinite(scales[i]) || !isfinite(shifts[i]))
            return false;
    }
    affine->scales = scales;
    affine->shifts = shifts;
    return true;
}

/* Binaries. */

static struct line line_of(enum binary_function function, double constant, bool constant_first) {
    switch (function) {
    case BINARY_ADD:
        return (struct line){1, constant};
    case BINARY_SUBTRACT:
        return constant_first ? (struct line){-1, constant} : (struct line){1, -constant};
    case BINARY_MULTIPLY:
        return (struct line){constant, 0};
    case BINARY_DIVIDE:
        return (struct line){constant_first || constant == 0 ? NAN : 1 / constant, 0};
    default:
        return (struct line){NAN, 0};
    }
}

static bool rounds_or_compares(const struct node *node) {
    static const enum compute_function functions[] = {COMPUTE_FLOOR,  COMPUTE_CEIL,
                                                      COMPUTE_ROUND,  COMPUTE_FLOOR_DIVIDE,
                                                      COMPUTE_MODULO, COMPUTE_REMAINDER};
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (qrt_computes(node, functions[i]))
            return true;
    return node->op == &qrt_op_compute && node->outputs[0]->type != QRT_F32;
}

/* Whether the last bit of `value` can decide a whole number or a truth in a node near by. */
static bool last_bit_counts(const struct value *value) {
    const struct value *near[NEAR_VALUES] = {value};
    for (int next = 0, count = 1; next < count; next++) {
        for (int i = 0; i < near[next]->use_count && count < NEAR_VALUES; i++) {
            const struct node *user = near[next]->uses[i].node;
            if (user && rounds_or_compares(user))
                return true;
            if (user && user->op->rule != RULE_WEIGHTED)
                near[count++] = user->outputs[0];
        }
    }
    return false;
}

/* 41 * (1 / 41) is just below 1, so floor(index / 41) needs its division. */
static bool must_divide(const struct node *node) {
    return qrt_binary_function(node) == BINARY_DIVIDE && last_bit_counts(node->outputs[0]);
}

/* (x + 1.5 * 2^23) - 1.5 * 2^23 is how some models round. Merged, the two would cancel; and either
 * of them would swamp the bias or the scale that it was folded into. */
static bool is_large_shift(const struct affine_attributes *affine) {
    return affine->count > 0 && fabsf(affine->shifts[0]) >= LARGE_SHIFT &&
           all_equal(affine->shifts, affine->count, affine->shifts[0]);
}

static bool binary_to_affine(struct graph *graph, struct node *node) {
    if (node->op != &qrt_op_binary || must_divide(node))
        return false;
    bool constant_first = node->inputs[0]->data != NULL;
    struct value *x = node->inputs[constant_first];
    const struct value *constant = node->inputs[!constant_first];
    if (!constant->data || !qrt_shapes_equal(&x->shape, &node->outputs[0]->shape))
        return false;
    struct affine_attributes affine = {.axis = (int)max_i64(x->shape.rank - 1, 0), .count = 1};
    for (int axis = 0; axis < x->shape.rank; axis++) {
        if (constant->shape.dims[axis] == DIM_ONE)
            continue;
        if (affine.count != 1)
            return false;
        affine.axis = axis;
        affine.count = qrt_value_dim(graph, constant, axis);
    }
    const struct binary_attributes *binary = node->attributes;
    struct line *lines = NEW(graph->region, struct line, affine.count);
    for (int64_t i = 0; i < affine.count; i++)
        lines[i] = line_of(binary->function, ((const float *)constant->data)[i], constant_first);
    return make_affine(graph, lines, &affine) && !is_large_shift(&affine) &&
           qrt_supersede(graph, node, &qrt_op_affine, &affine, INPUTS(x));
}

/* Affines in a row. */

static bool merge_affines(struct graph *graph, struct node *node) {
    const struct node *earlier =
        node->op == &qrt_op_affine ? qrt_made_by(node->inputs[0], &qrt_op_affine) : NULL;
    if (!earlier || node->inputs[0]->use_count != 1)
        return false;
    const struct affine_attributes *first = earlier->attributes, *second = node->attributes;
    if (first->count != 1 && second->count != 1 && first->axis != second->axis)
        return false;
    struct affine_attributes merged = first->count != 1 ? *first : *second;
    struct line *lines = NEW(graph->region, struct line, merged.count);
    for (int64_t i = 0; i < merged.count; i++) {
        struct line a = line_at(first, i), b = line_at(second, i);
        lines[i] = (struct line){a.scale * b.scale, a.shift * b.scale + b.shift};
    }
    if (!make_affine(graph, lines, &merged))
        return false;
    *(struct affine_attributes *)qrt_edit_attributes(graph, node) = merged;
    qrt_rewire(graph, node, 0, earlier->inputs[0]);
    return true;
}

/* Weighted layers. Each gets constants of its own, since another layer may share the old ones. */

static bool has_float_weights(const struct node *node) {
    return node && node->op->rule == RULE_WEIGHTED && node->inputs[WEIGHTED_WEIGHTS]->data &&
           node->inputs[WEIGHTED_WEIGHTS]->type == QRT_F32;
}

static float *renew(struct graph *graph, struct node *layer, enum weighted_operand operand) {
    const char *part = operand == WEIGHTED_BIAS ? "bias" : "weights";
    struct array array = qrt_array_create(graph->region, QRT_F32,
                                          qrt_value_array(graph, layer->inputs[operand]).shape);
    qrt_node_set_input(graph, layer, (int)operand,
                       qrt_graph_constant(graph, qrt_part_name(graph, layer->name, part), array));
    return array.data;
}

static int64_t weights_per_output(const struct graph *graph, const struct node *layer) {
    struct array weights = qrt_value_array(graph, layer->inputs[WEIGHTED_WEIGHTS]);
    return qrt_array_elements(&weights) / weights.shape.dims[0];
}

static void absorb_after(struct graph *graph, struct node *layer,
                         const struct affine_attributes *affine) {
    int64_t outputs = qrt_value_dim(graph, layer->inputs[WEIGHTED_WEIGHTS], 0);
    const float *old_bias = layer->inputs[WEIGHTED_BIAS]->data;
    float *bias = renew(graph, layer, WEIGHTED_BIAS);
    for (int64_t output = 0; output < outputs; output++) {
        struct line line = line_at(affine, output);
        bias[output] = (float)(old_bias[output] * line.scale + line.shift);
    }
    if (all_equal(affine->scales, affine->count, 1))
        return;
    int64_t length = weights_per_output(graph, layer);
    const struct value *old = layer->inputs[WEIGHTED_WEIGHTS];
    const float *old_weights = old->data;
    float *weights = renew(graph, layer, WEIGHTED_WEIGHTS);
    for (int64_t output = 0; output < outputs; output++) {
        float scale = (float)line_at(affine, output).scale;
        for (int64_t i = output * length; i < (output + 1) * length; i++)
            weights[i] = old_weights[i] * scale;
    }
    qrt_rescale_origin(graph, layer->inputs[WEIGHTED_WEIGHTS], old);
}

static void absorb_before(struct graph *graph, struct node *layer,
                          const struct affine_attributes *affine) {
    struct weight_layout layout = layer->op->weight_layout(graph, layer);
    int64_t length = weights_per_output(graph, layer);
    const struct value *old = layer->inputs[WEIGHTED_WEIGHTS];
    const float *old_weights = old->data;
    const float *old_bias = layer->inputs[WEIGHTED_BIAS]->data;
    float *weights = renew(graph, layer, WEIGHTED_WEIGHTS);
    float *bias = renew(graph, layer, WEIGHTED_BIAS);
    for (int64_t output = 0; output < layout.outputs; output++) {
        int64_t first = output / (layout.outputs / layout.groups) * layout.channels;
        double sum = old_bias[output];
        for (int64_t tap = output * length; tap < (output + 1) * length; tap += layout.channels)
            for (int64_t channel = 0; channel < layout.channels; channel++) {
                struct line line = line_at(affine, first + channel);
                weights[tap + channel] = (float)(old_weights[tap + channel] * line.scale);
                sum += old_weights[tap + channel] * line.shift;
            }
        bias[output] = (float)sum;
    }
    qrt_rescale_origin(graph, layer->inputs[WEIGHTED_WEIGHTS], old);
}

static bool absorb_into_norm(struct graph *graph, struct node *node,
                             const struct affine_attributes *affine) {
    const struct norm_attributes *norm = node->attributes;
    struct affine_attributes map = {.count = qrt_value_dim(graph, node->outputs[0], -1)};
    if (map.count < 1)
        return false;
    struct line *lines = NEW(graph->region, struct line, map.count);
    for (int64_t i = 0; i < map.count; i++) {
        struct line b = line_at(affine, i);
        lines[i] = norm->gains ? (struct line){norm->gains[i] * b.scale,
                                               norm->shifts[i] * b.scale + b.shift}
                               : b;
    }
    if (!make_affine(graph, lines, &map))
        return false;
    struct norm_attributes *edited = qrt_edit_attributes(graph, node);
    edited->gains = map.scales;
    edited->shifts = map.shifts;
    return true;
}

/* Padding stays zero, so it would miss a shift. */
static bool users_can_absorb(const struct value *value, const struct affine_attributes *affine) {
    bool shifts = !all_equal(affine->shifts, affine->count, 0);
    for (int i = 0; i < value->use_count; i++) {
        const struct node *user = value->uses[i].node;
        if (!has_float_weights(user))
            return false;
        const struct conv_attributes *conv = user->attributes;
        if (shifts && user->op == &qrt_op_conv && !qrt_is_unpadded(&conv->padding))
            return false;
    }
    return true;
}

/* An input's normalisation is free in the step that quantizes it, and evens out its channels. */
static bool is_input(const struct value *value) {
    while (qrt_made_by(value, &qrt_op_transpose) || qrt_made_by(value, &qrt_op_reshape) ||
           qrt_made_by(value, &qrt_op_convert))
        value = value->producer->inputs[0];
    return !value->producer;
}

static bool fold_into_weights(struct graph *graph, struct node *node) {
    if (node->op != &qrt_op_affine)
        return false;
    const struct affine_attributes *affine = node->attributes;
    struct value *input = node->inputs[0];
    const struct value *output = node->outputs[0];
    if (all_equal(affine->scales, affine->count, 1) &&
        all_equal(affine->shifts, affine->count, 0)) {
        qrt_bypass(graph, node, input);
        return true;
    }
    if (affine->count != 1 && affine->axis != input->shape.rank - 1)
        return false;
    if (input->use_count == 1 && has_float_weights(input->producer))
        absorb_after(graph, input->producer, affine);
    else if (users_can_absorb(output, affine) && !is_input(input))
        for (int i = 0; i < output->use_count; i++)
            absorb_before(graph, output->uses[i].node, affine);
    else if (input->use_count != 1 || !qrt_made_by(input, &qrt_op_norm) ||
             !absorb_into_norm(graph, input->producer, affine))
        return false;
    qrt_bypass(graph, node, input);
    return true;
}

/* In this order, weights are copied once for a whole chain. */
bool qrt_fold_affines(struct graph *graph) {
    bool changed = qrt_rewrite_each(graph, binary_to_affine);
    changed |= qrt_rewrite_each(graph, merge_affines);
    changed |= qrt_rewrite_each(graph, fold_into_weights);
    return changed;
}
