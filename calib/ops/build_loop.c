/* Laying out a loop around the body that an importer builds. */
#include "calib/ops/control.h"
#include "calib/ops/sizes.h"
#include "runtime/format.h"
#include "runtime/tensor.h"

#include <string.h>

/* The limits of loops that nothing bounds. Together they fit the plan's, three deep. */
enum { OUTER_TRIPS = 1 << 20, INNER_TRIPS = 1 << 10 };

static bool is_always_true(const struct value *condition) {
    return condition->data && *(const uint8_t *)condition->data;
}

struct loop_frame {
    struct graph *graph;
    const char *name;
    const struct loop *loop;
    struct value *counter, *going, *trips, *token;
    struct value **variables;
    struct trip trip;
    uint32_t outer_symbols; /* How many there were before the body. */
};

static struct value *add_variable(const struct loop_frame *frame, const char *part,
                                  struct value *initial) {
    return qrt_graph_add(frame->graph, &qrt_op_variable,
                         qrt_part_name(frame->graph, frame->name, part), NULL, INPUTS(initial));
}

static struct value *add_read(const struct loop_frame *frame, const char *name,
                              struct value *variable) {
    return qrt_graph_add(frame->graph, &qrt_op_read, name, &variable->shape,
                         INPUTS(frame->token, variable));
}

static bool begin_loop(struct loop_frame *frame) {
    static const uint8_t yes = 1;
    struct graph *graph = frame->graph;
    const struct loop *loop = frame->loop;
    struct value *always = qrt_graph_constant(graph, qrt_part_name(graph, frame->name, "true"),
                                              (struct array){QRT_BOOL, {0}, (void *)&yes});
    frame->trips = loop->trips ? qrt_build_element(graph, loop->trips, true, "trip count")
                               : qrt_build_size(graph, qrt_part_name(graph, frame->name, "count"),
                                                QRT_I64, qrt_dim(graph->dims, PLAN_MAX_TRIPS + 1));
    frame->going = add_variable(
        frame, "going",
        loop->condition ? qrt_build_element(graph, loop->condition, false, "condition") : always);
    if (!frame->trips || !frame->going)
        return false;
    frame->counter = add_variable(
        frame, "counter",
        qrt_build_size(graph, qrt_part_name(graph, frame->name, "count"), QRT_I64, DIM_ZERO));
    frame->variables = NEW(graph->region, struct value *, loop->carried_count);
    for (int i = 0; i < loop->carried_count; i++)
        frame->variables[i] = add_variable(frame, "variable", loop->initial[i]);
    frame->token = qrt_graph_add(graph, &qrt_op_loop, frame->name, &(struct loop_params){0},
                                 INPUTS(frame->counter, frame->going, frame->trips));
    frame->trip = (struct trip){
        .index = add_read(frame, qrt_part_name(graph, frame->name, "index"), frame->counter),
        .carried = NEW(graph->region, struct value *, loop->carried_count),
        .scans = NEW(graph->region, struct value *, loop->scan_count),
        .condition = always,
    };
    for (int i = 0; i < loop->carried_count; i++)
        frame->trip.carried[i] =
            add_read(frame, qrt_part_name(graph, frame->name, "carried"), frame->variables[i]);
    frame->outer_symbols = graph->dims->symbol_count;
    return true;
}

static bool has_symbol_from(const struct dim_table *dims, dim_id id, uint32_t first) {
    const struct dim_entry *entry = &dims->entries[id];
    if (entry->op == DIM_CONSTANT || entry->op == DIM_SYMBOL)
        return entry->op == DIM_SYMBOL && entry->symbol >= first;
    return has_symbol_from(dims, entry->left, first) || has_symbol_from(dims, entry->right, first);
}

static bool is_sized_in_body(const struct loop_frame *frame, const struct value *value) {
    for (int axis = 0; axis < value->shape.rank; axis++)
        if (has_symbol_from(frame->graph->dims, value->shape.dims[axis], frame->outer_symbols))
            return true;
    return false;
}

/* Sizes that are equal for some inputs only are left for binding to check. */
static bool check_carried(const struct loop_frame *frame, int index) {
    struct graph *graph = frame->graph;
    const struct value *before = frame->variables[index], *after = frame->trip.carried[index];
    bool same = before->type == after->type && before->shape.rank == after->shape.rank &&
                !is_sized_in_body(frame, after);
    for (int axis = 0; same && axis < before->shape.rank; axis++) {
        struct dim_range growth =
            qrt_dim_bounds(graph->dims, qrt_dim_subtract(graph->dims, after->shape.dims[axis],
                                                         before->shape.dims[axis]));
        same = growth.min <= 0 && growth.max >= 0;
    }
    return same ||
           qrt_fail(graph->error,
                    "one trip turns %s %s into '%s', which is %s %s, so its size has no bound; "
                    "carry a tensor of a fixed size, or make it a scan output",
                    qrt_type_name(before->type), qrt_shape_name(graph, &before->shape), after->name,
                    qrt_type_name(after->type), qrt_shape_name(graph, &after->shape));
}

struct trip_bound {
    bool known, exact;
    dim_id most;
};

static struct trip_bound bound_trips(const struct loop_frame *frame) {
    struct graph *graph = frame->graph;
    struct trip_bound bound = {0};
    struct dim_list trips;
    if (qrt_is_known(frame->trips) && qrt_value_dims(graph, frame->trips, "trip count", &trips) &&
        qrt_dim_bounds(graph->dims, trips.items[0]).max < PLAN_MAX_TRIPS)
        bound = (struct trip_bound){true,
                                    is_always_true(frame->going->producer->inputs[0]) &&
                                        is_always_true(frame->trip.condition),
                                    qrt_dim_max(graph->dims, trips.items[0], DIM_ZERO)};
    if (!bound.exact && graph->max_trips > 0) {
        dim_id asked = qrt_dim(graph->dims, graph->max_trips);
        bound.most = bound.known ? qrt_dim_min(graph->dims, bound.most, asked) : asked;
        bound.known = true;
    }
    return bound;
}

/* The loop's own end has not been added yet, nor those of the loops around it. */
static bool is_nested(const struct loop_frame *frame) {
    int open = 0;
    for (const struct node *node = frame->token->producer->previous; node; node = node->previous)
        open += loops_entered(node);
    return open > 0;
}

static int64_t default_limit(const struct loop_frame *frame) {
    if (is_nested(frame))
        return INNER_TRIPS;
    int64_t inner = 1; /* All the loops in the body, as if each lay in the last. */
    for (const struct node *node = frame->token->producer->next; node; node = node->next)
        if (node->op == &qrt_op_loop)
            inner = min_i64(
                inner * max_i64(((const struct loop_params *)node->attributes)->max_trips, 1),
                PLAN_MAX_TRIPS / INNER_TRIPS);
    return min_i64(OUTER_TRIPS, PLAN_MAX_TRIPS / inner);
}

static bool collect_scans(struct loop_frame *frame, struct trip_bound bound) {
    struct graph *graph = frame->graph;
    for (int i = 0; i < frame->loop->scan_count; i++) {
        struct value *row = frame->trip.scans[i];
        if (!bound.known)
            return qrt_fail(graph->error,
                            "it stacks '%s' over a number of trips that has no bound; give one "
                            "with --dim trips=1..MAX",
                            row->name);
        if (is_sized_in_body(frame, row))
            return qrt_fail(graph->error,
                            "it stacks '%s', whose shape %s can change from trip to trip; pad it "
                            "to a fixed size",
                            row->name, qrt_shape_name(graph, &row->shape));
        frame->trip.scans[i] =
            qrt_graph_add(graph, &qrt_op_collect, qrt_part_name(graph, frame->name, "rows"),
                          &(struct collect_attributes){bound.most}, INPUTS(frame->counter, row));
        if (!frame->trip.scans[i])
            return false;
    }
    return true;
}

static void end_loop(struct loop_frame *frame, struct trip_bound bound) {
    struct graph *graph = frame->graph;
    int64_t limit =
        bound.known ? qrt_dim_bounds(graph->dims, bound.most).max : default_limit(frame);
    frame->token->producer->attributes = qrt_duplicate(
        graph->region, &(struct loop_params){(uint32_t)limit}, sizeof(struct loop_params));
    frame->token = qrt_graph_add(graph, &qrt_op_end_loop, qrt_part_name(graph, frame->name, "end"),
                                 NULL, INPUTS(frame->token, frame->counter));
    struct node *end = frame->token->producer;
    for (int i = 0; i < frame->loop->carried_count; i++) {
        qrt_node_append_input(graph, end, frame->variables[i]);
        qrt_node_append_input(graph, end, frame->trip.carried[i]);
    }
    if (!is_always_true(frame->trip.condition)) {
        qrt_node_append_input(graph, end, frame->going);
        qrt_node_append_input(graph, end, frame->trip.condition);
    }
}

static bool read_results(const struct loop_frame *frame, struct trip_bound bound,
                         struct value **results) {
    struct graph *graph = frame->graph;
    int carried = frame->loop->carried_count;
    for (int i = 0; i < carried; i++)
        results[i] = add_read(frame, qrt_format(graph->region, "%s/%d", frame->name, i),
                              frame->variables[i]);
    dim_id rows = bound.most;
    if (!bound.exact && frame->loop->scan_count > 0) {
        const char *name = qrt_part_name(graph, frame->name, "trips");
        if (!qrt_build_measure(graph, name, add_read(frame, name, frame->counter), bound.most,
                               &rows))
            return false;
    }
    for (int i = 0; i < frame->loop->scan_count; i++) {
        struct shape shape = frame->trip.scans[i]->shape;
        shape.dims[0] = rows;
        results[carried + i] = qrt_graph_add(
            graph, &qrt_op_read, qrt_format(graph->region, "%s/%d", frame->name, carried + i),
            &shape, INPUTS(frame->token, frame->trip.scans[i]));
    }
    return true;
}

/* Whether `value`, which may be NULL, is a constant 0 or false. */
static bool is_zero(const struct graph *graph, const struct value *value) {
    static const int64_t zero = 0;
    if (!value || !value->data)
        return false;
    struct array array = qrt_value_array(graph, value);
    return qrt_array_elements(&array) == 1 &&
           memcmp(array.data, &zero, (size_t)qrt_type_bytes(array.type)) == 0;
}

bool qrt_build_loop(struct graph *graph, const char *name, const struct loop *loop,
                    struct value **results) {
    if (loop->scan_count == 0 && (is_zero(graph, loop->trips) || is_zero(graph, loop->condition))) {
        for (int i = 0; i < loop->carried_count; i++)
            results[i] = loop->initial[i];
        return true;
    }
    struct loop_frame frame = {.graph = graph, .name = name, .loop = loop};
    if (!begin_loop(&frame) || !loop->build(loop->user, &frame.trip))
        return false;
    frame.trip.condition = qrt_build_element(graph, frame.trip.condition, false, "condition");
    if (!frame.trip.condition)
        return false;
    for (int i = 0; i < loop->carried_count; i++)
        if (!check_carried(&frame, i))
            return false;
    struct trip_bound bound = bound_trips(&frame);
    if (!collect_scans(&frame, bound))
        return false;
    end_loop(&frame, bound);
    return read_results(&frame, bound, results);
}
