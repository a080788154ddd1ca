/* If, Loop and TensorIterator. A port map ties a body's Parameters and Results to the layer's
 * ports.
 */
#include "calib/ops/control.h"
#include "importers/openvino/translate.h"

#include <string.h>

/* A row of a port map. */
struct tie {
    const struct element *row;
    struct outlet *inner; /* A Parameter's outlet, or the one that a Result reads. */
    const struct layer *layer;
    int outer;   /* Which input or output of the layer; -1 for a row with a purpose. */
    int carried; /* Its place among a loop's carried values, or -1. */
};

struct body {
    struct site *site;
    const struct network *network;
    struct tie *inputs, *outputs;
    int input_count, output_count;
};

static int64_t outer_id(const struct element *row) {
    return qrt_xml_integer(row, "external_port_id", -1);
}

static bool damaged(struct site *site) {
    return FAIL(site, "the model is damaged: its port map does not fit its body");
}

/* Writers number an output's row by its port or by its place. Either way the order is the same. */
static bool read_body(struct site *site, int index, const char *map_tag, struct body *body) {
    struct region *region = site->graph->region;
    const struct element *map = qrt_xml_child(site->layer->element, map_tag);
    *body = (struct body){.site = site, .network = site->layer->bodies[index]};
    if (!body->network)
        return damaged(site);
    FOR_CHILDREN (row, map, "input") {
        struct layer *layer =
            qrt_ir_find_layer(body->network, row, "internal_layer_id", "Parameter");
        if (!layer || outer_id(row) < -1 || outer_id(row) >= site->layer->input_count)
            return damaged(site);
        APPEND(region, body->inputs, body->input_count,
               (struct tie){row, layer->outputs, layer, (int)outer_id(row), -1});
    }
    FOR_CHILDREN (row, map, "output") {
        struct layer *layer = qrt_ir_find_layer(body->network, row, "internal_layer_id", "Result");
        int outer = outer_id(row) < 0 ? -1 : 0;
        FOR_CHILDREN (other, map, "output")
            outer += outer_id(other) >= 0 && outer_id(other) < outer_id(row);
        if (!layer || outer >= site->layer->output_count)
            return damaged(site);
        APPEND(region, body->outputs, body->output_count,
               (struct tie){row, layer->inputs[0], layer, outer, -1});
    }
    return true;
}

static bool add_layers(const struct body *body) {
    struct graph *graph = body->site->graph;
    struct schedule schedule;
    return qrt_schedule(graph->region, &body->network->source, &(struct import_request){0},
                        &schedule, graph->error) &&
           qrt_ir_translate(body->site->model, &schedule);
}

/* Branches. */

static bool build_branch(void *user, bool side, struct value **results) {
    struct site *site = user;
    struct body body;
    if (!read_body(site, side, side ? "then_port_map" : "else_port_map", &body))
        return false;
    for (const struct tie *tie = body.inputs; tie < END_OF(body.inputs, body.input_count); tie++)
        tie->inner->value = tie->outer < 0 ? NULL : site->inputs[tie->outer];
    if (!add_layers(&body))
        return false;
    for (int i = 0; i < site->layer->output_count; i++)
        results[i] = NULL;
    for (const struct tie *tie = body.outputs; tie < END_OF(body.outputs, body.output_count); tie++)
        if (tie->outer >= 0)
            results[tie->outer] = tie->inner->value;
    for (int i = 0; i < site->layer->output_count; i++)
        if (!results[i])
            return damaged(site);
    return true;
}

static struct value *translate_if(struct site *site) {
    struct branches branches = {site->inputs[0], site->layer->output_count, build_branch, site,
                                site->model->request->reporter};
    return qrt_build_if(site->graph, site->name, &branches, site->outputs) ? site->outputs[0]
                                                                           : NULL;
}

/* Loops. */

/* How a row takes an input apart for the trips, or joins an output from them. */
struct slicing {
    int axis; /* -1 if it does neither. */
    dim_id part;
    bool backward;
};

static bool read_slicing(struct site *site, const struct element *row, int rank,
                         struct slicing *slicing) {
    *slicing = (struct slicing){.axis = -1};
    if (!*qrt_xml_text(row, "axis"))
        return true;
    int64_t stride = qrt_xml_integer(row, "stride", 1), part = qrt_xml_integer(row, "part_size", 1);
    slicing->backward = stride < 0;
    if (part < 1 || part > INT32_MAX || (stride != part && stride != -part) ||
        qrt_xml_integer(row, "start", 0) != (slicing->backward ? -1 : 0) ||
        qrt_xml_integer(row, "end", -1) != (slicing->backward ? 0 : -1))
        return FAIL(site, "only slices that cover a whole axis once are supported");
    slicing->part = qrt_dim(site->graph->dims, part);
    return qrt_find_axis(site->graph, qrt_xml_integer(row, "axis", 0), rank, &slicing->axis) &&
           qrt_check_rank(site->graph, rank + 1);
}

static dim_id part_count(struct site *site, const struct value *x, struct slicing slicing) {
    return qrt_dim_divide(site->graph->dims, x->shape.dims[slicing.axis], slicing.part);
}

static struct value *take_part(struct site *site, struct value *x, struct slicing slicing,
                               struct value *index) {
    struct shape split = {.rank = x->shape.rank + 1};
    for (int axis = 0; axis < split.rank; axis++)
        split.dims[axis] = x->shape.dims[axis - (axis > slicing.axis)];
    split.dims[slicing.axis] = part_count(site, x, slicing);
    split.dims[slicing.axis + 1] = slicing.part;
    if (slicing.backward)
        index = qrt_ir_compute(site, COMPUTE_SUBTRACT,
                               qrt_build_number(site->graph, site->name, QRT_I64, -1), index);
    return qrt_build_gather(site->graph, site->name,
                            qrt_build_reshape(site->graph, site->name, x, split), index,
                            slicing.axis);
}

/* From a scan: all its rows along the tie's axis, or else the last. */
static struct value *join_parts(struct site *site, const struct tie *tie, struct value *rows) {
    struct graph *graph = site->graph;
    struct slicing slicing;
    if (!read_slicing(site, tie->row, rows->shape.rank - 1, &slicing))
        return NULL;
    if (slicing.axis < 0)
        return qrt_build_gather(graph, site->name, rows,
                                qrt_build_number(graph, site->name, QRT_I64, -1), 0);
    struct rearrangement move = {.split = rows->shape, .joined.rank = rows->shape.rank - 1};
    for (int axis = 0; axis < rows->shape.rank; axis++)
        move.order.axes[axis] = axis == slicing.axis ? 0 : axis + (axis < slicing.axis);
    for (int axis = 0; axis < move.joined.rank; axis++)
        move.joined.dims[axis] = rows->shape.dims[axis + 1];
    move.joined.dims[slicing.axis] =
        qrt_dim_multiply(graph->dims, rows->shape.dims[0], move.joined.dims[slicing.axis]);
    return qrt_build_rearrange(
        graph, site->name, slicing.backward ? qrt_build_reverse(graph, site->name, rows, 0) : rows,
        &move);
}

struct loop_body {
    struct body body;
    struct outlet **next; /* Of each carried value. */
};

static bool is_scan(const struct tie *output) {
    return output->outer >= 0 && output->carried < 0;
}

static struct value *trip_input(struct site *site, const struct tie *tie, const struct trip *trip) {
    if (tie->carried >= 0)
        return trip->carried[tie->carried];
    if (tie->outer < 0) {
        const struct element *data = qrt_xml_child(tie->layer->element, "data");
        bool narrow = qrt_ir_type_named(qrt_xml_text(data, "element_type")) == QRT_I32;
        struct value *index =
            qrt_build_rank(site->graph, trip->index, !!*qrt_xml_text(data, "shape"));
        return qrt_build_cast(site->graph, site->name, index, narrow ? QRT_I32 : QRT_I64);
    }
    struct value *x = site->inputs[tie->outer];
    struct slicing slicing;
    if (!read_slicing(site, tie->row, x->shape.rank, &slicing))
        return NULL;
    return slicing.axis < 0 ? x : take_part(site, x, slicing, trip->index);
}

static bool build_trip(void *user, struct trip *trip) {
    const struct loop_body *loop = user;
    const struct body *body = &loop->body;
    struct graph *graph = body->site->graph;
    for (const struct tie *tie = body->inputs; tie < END_OF(body->inputs, body->input_count); tie++)
        if (!(tie->inner->value = trip_input(body->site, tie, trip)))
            return false;
    if (!add_layers(body))
        return false;
    for (const struct tie *tie = body->inputs; tie < END_OF(body->inputs, body->input_count); tie++)
        if (tie->carried >= 0 &&
            !(trip->carried[tie->carried] = qrt_ir_value(graph, loop->next[tie->carried])))
            return false;
    struct value **scan = trip->scans;
    for (const struct tie *tie = body->outputs; tie < END_OF(body->outputs, body->output_count);
         tie++) {
        struct value *value = qrt_ir_value(graph, tie->inner);
        if (!value)
            return false;
        if (is_scan(tie))
            *scan++ = value;
        else if (tie->outer < 0)
            trip->condition = value;
    }
    return true;
}

/* A back edge makes its Parameter a carried value, and an output of its Result that value's last.
 */
static bool follow_back_edges(struct loop_body *loop, struct loop *plan) {
    struct body *body = &loop->body;
    struct site *site = body->site;
    struct value **initial = NEW(site->graph->region, struct value *, body->input_count);
    loop->next = NEW(site->graph->region, struct outlet *, body->input_count);
    FOR_CHILDREN (edge, qrt_xml_child(site->layer->element, "back_edges"), "edge") {
        const struct layer *from = qrt_ir_find_layer(body->network, edge, "from-layer", "Result");
        const struct layer *to = qrt_ir_find_layer(body->network, edge, "to-layer", "Parameter");
        struct tie *tie = body->inputs, *end = END_OF(tie, body->input_count);
        while (tie < end && (tie->layer != to || tie->outer < 0))
            tie++;
        if (!from || tie == end || tie->carried >= 0)
            return damaged(site);
        tie->carried = plan->carried_count++;
        initial[tie->carried] = site->inputs[tie->outer];
        loop->next[tie->carried] = from->inputs[0];
        for (int i = 0; i < body->output_count; i++)
            if (body->outputs[i].layer == from && !*qrt_xml_text(body->outputs[i].row, "axis"))
                body->outputs[i].carried = tie->carried;
    }
    plan->initial = initial;
    return true;
}

/* A TensorFlow list arrives with sizes of 1, and the body broadcasts it before writing to it. */
static bool is_list(const struct loop_body *loop, const struct tie *tie) {
    const struct layer *writer = tie->carried < 0 ? NULL : loop->next[tie->carried]->layer;
    if (!writer || !qrt_ir_is(writer, "ScatterUpdate") || writer->input_count == 0)
        return false;
    const struct layer *widener = writer->inputs[0]->layer;
    return qrt_ir_is(widener, "Broadcast") && widener->input_count > 0 &&
           widener->inputs[0] == tie->inner;
}

/* A trip before the loop, which nothing reads, tells the lists' full sizes. */
static bool widen_lists(struct loop_body *loop, struct loop *plan) {
    const struct body *body = &loop->body;
    struct graph *graph = body->site->graph;
    const char *name = qrt_part_name(graph, body->site->name, "list");
    size_t bytes = (size_t)plan->carried_count * sizeof(struct value *);
    struct value **initial = NULL;
    struct trip trial = {0};
    for (const struct tie *tie = body->inputs; tie < END_OF(body->inputs, body->input_count);
         tie++) {
        if (!is_list(loop, tie))
            continue;
        if (!initial) {
            trial.index = qrt_build_number(graph, name, QRT_I64, 0);
            trial.carried = qrt_duplicate(graph->region, plan->initial, bytes);
            trial.scans = NEW(graph->region, struct value *, plan->scan_count);
            plan->initial = initial = qrt_duplicate(graph->region, plan->initial, bytes);
            if (!build_trip(loop, &trial))
                return false;
        }
        struct value **list = &initial[tie->carried];
        *list = qrt_build_expand(graph, name, *list, trial.carried[tie->carried]->shape);
        if (!*list)
            return false;
    }
    return true;
}

/* A Loop's count is endless if negative. A TensorIterator's is that of a sliced input's parts. */
static bool count_trips(const struct body *body, struct loop *plan) {
    struct site *site = body->site;
    if (qrt_ir_is(site->layer, "Loop")) {
        struct value *trips = site->inputs[0];
        struct dim_list known;
        plan->condition = site->inputs[1];
        if (qrt_is_known(trips) && qrt_value_dims(site->graph, trips, "trip count", &known)) {
            bool endless =
                known.count == 1 && qrt_dim_bounds(site->graph->dims, *known.items).max < 0;
            plan->trips = endless ? NULL : trips;
            return true;
        }
        plan->trips = qrt_build_compute(
            site->graph, site->name, COMPUTE_SELECT,
            INPUTS(qrt_ir_with_number(site, COMPUTE_LESS, trips, 0),
                   qrt_build_number(site->graph, site->name, trips->type, INT32_MAX), trips));
        return plan->trips;
    }
    for (const struct tie *tie = body->inputs; tie < END_OF(body->inputs, body->input_count);
         tie++) {
        const struct value *x = tie->outer < 0 ? NULL : site->inputs[tie->outer];
        struct slicing slicing;
        if (x && !read_slicing(site, tie->row, x->shape.rank, &slicing))
            return false;
        if (x && slicing.axis >= 0)
            plan->trips =
                qrt_build_size(site->graph, site->name, QRT_I64, part_count(site, x, slicing));
    }
    return plan->trips || FAIL(site, "it slices no input, so its number of trips is not known");
}

static struct value *translate_loop(struct site *site) {
    struct loop_body loop;
    struct loop plan = {.build = build_trip, .user = &loop};
    const struct body *body = &loop.body;
    if (!read_body(site, 0, "port_map", &loop.body) || !follow_back_edges(&loop, &plan) ||
        !count_trips(body, &plan))
        return NULL;
    for (int i = 0; i < body->output_count; i++)
        plan.scan_count += is_scan(&body->outputs[i]);
    struct value **results =
        NEW(site->graph->region, struct value *, plan.carried_count + plan.scan_count);
    if (!widen_lists(&loop, &plan) || !qrt_build_loop(site->graph, site->name, &plan, results))
        return NULL;
    struct value **scan = results + plan.carried_count;
    for (const struct tie *tie = body->outputs; tie < END_OF(body->outputs, body->output_count);
         tie++)
        if (tie->outer >= 0 &&
            !(site->outputs[tie->outer] =
                  is_scan(tie) ? join_parts(site, tie, *scan++) : results[tie->carried]))
            return NULL;
    return site->outputs[0] || damaged(site) ? site->outputs[0] : NULL;
}

const struct translator qrt_ir_control_ops[] = {
    {"If", translate_if, 1, VARIADIC, 0},
    {"Loop", translate_loop, 2, VARIADIC, 0},
    {"TensorIterator", translate_loop, 1, VARIADIC, 0},
    {0},
};
