/* If, Loop and Scan. */
#include "calib/ops/control.h"
#include "importers/onnx/translate.h"

#include <inttypes.h>
#include <string.h>

/* The subgraph in an attribute, which must have these many inputs and outputs. */
static const onnx_graph *body_of(struct site *site, const char *name, size_t inputs,
                                 size_t outputs) {
    const onnx_attribute *attribute = qrt_onnx_attribute(site, name, ONNX_GRAPH);
    const onnx_graph *body = attribute ? attribute->graph : NULL;
    if (!body)
        return REFUSE(site, "it has no graph '%s'", name);
    if (body->n_inputs != inputs || body->n_outputs != outputs)
        return REFUSE(site, "its '%s' should have %zu inputs and %zu outputs, but has %zu and %zu",
                      name, inputs, outputs, body->n_inputs, body->n_outputs);
    return body;
}

static struct value **new_values(const struct site *site, size_t count) {
    return NEW(site->graph->region, struct value *, count);
}

/* If. */

struct sides {
    const struct site *site;
    const onnx_graph *bodies[2];
};

static bool build_side(void *user, bool side, struct value **results) {
    const struct sides *sides = user;
    return qrt_onnx_import_body(sides->site, sides->bodies[side], NULL, results);
}

static struct value *translate_if(struct site *site) {
    size_t count = site->node->n_outputs;
    struct sides sides = {
        site, {body_of(site, "else_branch", 0, count), body_of(site, "then_branch", 0, count)}};
    struct branches branches = {site->inputs[0], (int)count, build_side, &sides, site->reporter};
    bool built = sides.bodies[0] && sides.bodies[1] &&
                 qrt_build_if(site->graph, site->name, &branches, site->outputs);
    return built ? site->outputs[0] : NULL;
}

/* What Loop and Scan share: states, which go from trip to trip, and then stacked outputs. */

struct repetition {
    struct site *site;
    const onnx_graph *body;
    struct value **states; /* As they start. */
    int state_count;
    int first_input, first_output; /* The body's, that are states. */
    struct value **inputs, **outputs;
    struct value **sequences; /* For Scan, each with its axis in front. */
    int sequence_count;
};

/* Whether the body gives a state back as it came. Exporters pass weights in that way. */
static bool is_invariant(const struct repetition *repetition, int state) {
    const onnx_graph *body = repetition->body;
    const char *name = body->outputs[repetition->first_output + state]->name;
    for (size_t i = body->n_nodes; i-- > 0;) {
        const onnx_node *node = body->nodes[i];
        if (strcmp(node->op, "Identity") == 0 && node->n_inputs == 1 && node->n_outputs == 1 &&
            strcmp(node->outputs[0], name) == 0)
            name = node->inputs[0];
    }
    return strcmp(name, body->inputs[repetition->first_input + state]->name) == 0;
}

/* Given the body's inputs other than its states. */
static bool import_trip(const struct repetition *repetition, struct trip *trip) {
    struct value **inputs = repetition->inputs + repetition->first_input;
    struct value **outputs = repetition->outputs + repetition->first_output;
    for (int state = 0, carried = 0; state < repetition->state_count; state++)
        inputs[state] =
            is_invariant(repetition, state) ? repetition->states[state] : trip->carried[carried++];
    if (!qrt_onnx_import_body(repetition->site, repetition->body, repetition->inputs,
                              repetition->outputs))
        return false;
    for (int i = 0, carried = 0; i < (int)repetition->site->node->n_outputs; i++)
        if (i >= repetition->state_count)
            trip->scans[i - repetition->state_count] = outputs[i];
        else if (!is_invariant(repetition, i))
            trip->carried[carried++] = outputs[i];
    return true;
}

/* Given the loop's trips, condition and body. Sets the node's outputs. */
static bool repeat(struct repetition *repetition, struct loop loop) {
    struct site *site = repetition->site;
    int output_count = (int)site->node->n_outputs;
    if (output_count < repetition->state_count)
        return FAIL(site, "it has %d states, but only %d outputs", repetition->state_count,
                    output_count);
    struct value **initial = new_values(site, (size_t)output_count);
    struct value **results = new_values(site, (size_t)output_count);
    for (int i = 0; i < repetition->state_count; i++) {
        if (!repetition->states[i])
            return FAIL(site, "state %d has no initial value", i);
        if (!is_invariant(repetition, i))
            initial[loop.carried_count++] = repetition->states[i];
    }
    repetition->inputs = new_values(site, repetition->body->n_inputs);
    repetition->outputs = new_values(site, repetition->body->n_outputs);
    loop.initial = initial;
    loop.scan_count = output_count - repetition->state_count;
    loop.user = repetition;
    if (!qrt_build_loop(site->graph, site->name, &loop, results))
        return false;
    for (int i = 0; i < output_count; i++)
        site->outputs[i] = i < repetition->state_count && is_invariant(repetition, i)
                               ? repetition->states[i]
                               : *results++;
    return true;
}

/* Loop. */

enum { LOOP_STATES = 2 }; /* They follow a count and a condition, in the node and in its body. */

static bool build_loop_trip(void *user, struct trip *trip) {
    const struct repetition *repetition = user;
    repetition->inputs[0] = trip->index;
    repetition->inputs[1] = trip->condition;
    if (!import_trip(repetition, trip))
        return false;
    trip->condition = repetition->outputs[0];
    return true;
}

static struct value *translate_loop(struct site *site) {
    if (site->input_count < LOOP_STATES)
        return REFUSE(site, "it should have a trip count and a condition, even if they are empty");
    struct repetition repetition = {
        .site = site,
        .body = body_of(site, "body", (size_t)site->input_count, site->node->n_outputs + 1),
        .states = site->inputs + LOOP_STATES,
        .state_count = site->input_count - LOOP_STATES,
        .first_input = LOOP_STATES,
        .first_output = 1,
    };
    struct loop loop = {site->inputs[0], site->inputs[1], .build = build_loop_trip};
    return repetition.body && repeat(&repetition, loop) ? site->outputs[0] : NULL;
}

/* Scan. */

static bool build_scan_trip(void *user, struct trip *trip) {
    const struct repetition *repetition = user;
    struct graph *graph = repetition->site->graph;
    for (int i = 0; i < repetition->sequence_count; i++) {
        int input = repetition->state_count + i;
        repetition->inputs[input] = qrt_build_gather(graph, repetition->body->inputs[input]->name,
                                                     repetition->sequences[i], trip->index, 0);
        if (!repetition->inputs[input])
            return false;
    }
    return import_trip(repetition, trip);
}

/* Turns Scan's inputs into sequences that run forward along their first axis, or its outputs back.
 */
static bool orient(struct site *site, struct value **values, int count, bool outputs) {
    struct integers axes =
        qrt_onnx_integers(site, outputs ? "scan_output_axes" : "scan_input_axes");
    struct integers directions =
        qrt_onnx_integers(site, outputs ? "scan_output_directions" : "scan_input_directions");
    if ((axes.items && axes.count != count) || (directions.items && directions.count != count))
        return FAIL(site, "it should have an axis and a direction for each of %d sequences", count);
    for (int i = 0; i < count; i++) {
        struct value *x = values[i];
        int axis = 0;
        if (!x)
            return FAIL(site, "sequence %d is missing", i);
        if (!qrt_find_axis(site->graph, axes.items ? axes.items[i] : 0, x->shape.rank, &axis))
            return false;
        struct permutation order = {{axis}};
        for (int to = 1; to < x->shape.rank; to++)
            order.axes[to] = to <= axis ? to - 1 : to;
        if (outputs)
            order = qrt_invert_order(&order, x->shape.rank);
        const char *name = qrt_part_name(site->graph, x->name, "oriented");
        if (axis > 0)
            x = qrt_build_transpose(site->graph, name, x, order);
        if (x && directions.items && directions.items[i])
            x = qrt_build_reverse(site->graph, name, x, outputs ? axis : 0);
        values[i] = x;
        if (!x)
            return false;
    }
    return true;
}

static bool find_length(const struct repetition *repetition, dim_id *length) {
    struct site *site = repetition->site;
    *length = repetition->sequences[0]->shape.dims[0];
    for (int i = 1; i < repetition->sequence_count; i++)
        if (repetition->sequences[i]->shape.dims[0] != *length)
            return FAIL(site,
                        "its sequences should have one length, but have %s and %s; if those are "
                        "dynamic, give them one name with --shape",
                        qrt_dim_text(site->graph->dims, *length),
                        qrt_dim_text(site->graph->dims, repetition->sequences[i]->shape.dims[0]));
    return true;
}

static struct value *translate_scan(struct site *site) {
    if (site->opset < 9)
        return REFUSE(site, "its form in opset 8 is not supported; export with a newer opset");
    int64_t sequences = qrt_onnx_integer(site, "num_scan_inputs", 0);
    if (sequences < 1 || sequences > site->input_count)
        return REFUSE(site, "it cannot scan %" PRId64 " of its %d inputs", sequences,
                      site->input_count);
    int states = site->input_count - (int)sequences;
    struct repetition repetition = {
        .site = site,
        .body = body_of(site, "body", (size_t)site->input_count, site->node->n_outputs),
        .states = site->inputs,
        .state_count = states,
        .sequences = site->inputs + states,
        .sequence_count = (int)sequences,
    };
    dim_id length = DIM_ZERO;
    if (!repetition.body || !orient(site, repetition.sequences, repetition.sequence_count, false) ||
        !find_length(&repetition, &length))
        return NULL;
    struct loop loop = {qrt_build_size(site->graph,
                                       qrt_part_name(site->graph, site->name, "length"), QRT_I64,
                                       length),
                        .build = build_scan_trip};
    bool built = repeat(&repetition, loop) &&
                 orient(site, site->outputs + states, (int)site->node->n_outputs - states, true);
    return built ? site->outputs[0] : NULL;
}

const struct translator qrt_onnx_control_ops[] = {
    {"If", translate_if, 1, 1, 0, "Both branches give the same types and ranks."},
    {"Loop", translate_loop, 0, VARIADIC, 0, "Carried values keep their shapes."},
    {"Scan", translate_scan, 0, VARIADIC, 0, "From opset 9."},
    {0},
};
