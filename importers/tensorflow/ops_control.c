/* If, Case and While. */
#include "calib/ops/control.h"
#include "importers/tensorflow/loop.h"

enum { DEEPEST_BODY = 12 };

/* Branches. */

/* Chooses between body `index` and those after it. */
struct choice {
    struct tf_site *site;
    struct value *chooser;
    int index;
};

static bool build_choice(struct choice choice, struct value **results);

static bool build_body(struct tf_site *site, int index, struct value **results) {
    const struct tf_edges *body = &site->node->bodies[index];
    size_t outside = site->translation->done.count;
    bool built = true;
    for (int i = 0; built && i < body->count; i++) {
        if (!site->node->needed_outputs[i])
            continue;
        built = (*results++ = qrt_tf_value(site->translation, body->items[i])) != NULL;
        if (built && qrt_tf_resolve(body->items[i]).node->unwritten)
            built = TF_FAIL(site, "a branch gives a list with nothing written to it");
    }
    qrt_tf_forget(site->translation, outside);
    return built;
}

static bool build_side(void *user, bool later, struct value **results) {
    struct choice choice = *(const struct choice *)user;
    choice.index += later;
    return later && choice.index + 1 < choice.site->node->body_count
               ? build_choice(choice, results)
               : build_body(choice.site, choice.index, results);
}

static bool build_choice(struct choice choice, struct value **results) {
    struct tf_site *site = choice.site;
    struct value *chooser = choice.chooser;
    struct branches branches = {
        chooser->type == QRT_BOOL ? chooser : TF_WITH(site, NOT_EQUAL, chooser, choice.index),
        .build = build_side, .user = &choice, .reporter = site->translation->network->reporter};
    for (int i = 0; i < site->output_count; i++)
        branches.result_count += site->node->needed_outputs[i];
    return branches.condition && qrt_build_if(site->graph, site->name, &branches, results);
}

static bool build_branches(struct tf_site *site) {
    struct choice choice = {site, qrt_tf_value(site->translation, site->node->inputs.items[0]), 0};
    struct value **results = NEW(site->graph->region, struct value *, site->output_count);
    if (!choice.chooser || !(site->node->body_count > 1 ? build_choice(choice, results)
                                                        : build_body(site, 0, results)))
        return false;
    for (int i = 0; i < site->output_count; i++)
        site->outputs[i] = site->node->needed_outputs[i] ? *results++ : NULL;
    return true;
}

/* What a loop's variables do. */

bool qrt_tf_counts(const struct tf_loop *loop, struct tf_edge edge) {
    return edge.node && edge.node->variable.node == loop->site->node &&
           loop->variables[edge.node->variable.index].counts;
}

struct value *qrt_tf_opaque(struct tf_site *site, struct value *x) {
    return x ? qrt_graph_add(site->graph, &qrt_op_reshape,
                             qrt_part_name(site->graph, site->name, "probe"), &x->shape, INPUTS(x))
             : NULL;
}

static bool read_variable(struct tf_site *site, int index, struct tf_variable *variable) {
    const struct tf_network *network = site->translation->network;
    struct tf_edge first = qrt_tf_input(site->node, index);
    if (!site->node->needed_outputs[index])
        return true;
    *variable = (struct tf_variable){
        TF_CARRIED, site->node->parameters.items[index], qrt_tf_value(site->translation, first),
        first.node->unwritten, .next = qrt_tf_resolve(site->node->bodies[TF_STEP].items[index])};
    const struct tf_node *step = variable->next.node;
    variable->counts = tf_is(step, "Add AddV2") &&
                       qrt_tf_input(step, 0).node == variable->parameter &&
                       qrt_tf_is_literal(network, qrt_tf_input(step, 1), 1) &&
                       qrt_tf_is_literal(network, first, 0);
    return variable->first;
}

/* Lowers the loop's `trips` by each `counter < size` in a conjunction. False if it holds more. */
static bool read_limits(struct tf_loop *loop, const struct tf_node *condition, int depth) {
    struct graph *graph = loop->site->graph;
    if (tf_is(condition, "LogicalAnd") && depth < 4) {
        bool left = read_limits(loop, qrt_tf_input(condition, 0).node, depth + 1);
        return read_limits(loop, qrt_tf_input(condition, 1).node, depth + 1) && left;
    }
    struct tf_edge edge = qrt_tf_input(condition, 1);
    if (!tf_is(condition, "Less") || !qrt_tf_counts(loop, qrt_tf_input(condition, 0)) ||
        !edge.node || !(edge.node->outputs || tf_is(edge.node, "Const")))
        return false;
    const struct value *limit = qrt_tf_value(loop->site->translation, edge);
    struct dim_list size;
    if (!limit || !qrt_value_dims(graph, limit, "limit", &size) || size.count != 1)
        return false;
    loop->trips =
        qrt_dim_min(graph->dims, loop->trips, qrt_dim_max(graph->dims, size.items[0], DIM_ZERO));
    return true;
}

static enum tf_role find_role(const struct tf_loop *loop, const struct tf_variable *variable) {
    const struct tf_node *write = variable->next.node;
    struct dim_list length;
    if (variable->counts && loop->counted)
        return TF_COUNTER;
    if (!variable->unwritten || !tf_is(write, "TensorListSetItem") || write->inputs.count < 3 ||
        qrt_tf_input(write, 0).node != variable->parameter || variable->parameter->uses > 1 ||
        write->uses > 1 || !qrt_value_dims(loop->site->graph, variable->first, "length", &length) ||
        length.count != 1)
        return variable->role;
    struct tf_edge place = qrt_tf_input(write, 1);
    bool filled = loop->counted && length.items[0] == loop->trips,
         grows = length.items[0] == DIM_ZERO;
    if (qrt_tf_counts(loop, place) && (filled || grows))
        return TF_COLLECTED;
    bool single =
        length.items[0] == DIM_ONE && qrt_tf_is_literal(loop->site->translation->network, place, 0);
    return single ? TF_LATEST : TF_CARRIED;
}

static bool read_loop(struct tf_site *site, struct tf_loop *loop) {
    *loop = (struct tf_loop){site, NEW(site->graph->region, struct tf_variable, site->output_count),
                             site->output_count, .trips = qrt_dim(site->graph->dims, TF_BEYOND)};
    for (int i = 0; i < loop->count; i++)
        if (!read_variable(site, i, &loop->variables[i]))
            return false;
    loop->counted =
        read_limits(loop, qrt_tf_resolve(site->node->bodies[TF_CONDITION].items[0]).node, 0);
    for (struct tf_variable *each = loop->variables; each < END_OF(loop->variables, loop->count);
         each++) {
        each->role = find_role(loop, each);
        if (each->role == TF_COLLECTED)
            each->next = qrt_tf_input(each->next.node, 2);
    }
    return true;
}

/* Loops in general. */

static bool is_carried(const struct tf_variable *variable) {
    return variable->role == TF_CARRIED || variable->role == TF_LATEST;
}

/* A list's elements get their shape from what the body writes, so that is translated once ahead. */
static bool shape_list(const struct tf_loop *loop, struct tf_variable *list) {
    struct tf_site *site = loop->site;
    size_t outside = site->translation->done.count;
    for (struct tf_variable *each = loop->variables; each < END_OF(loop->variables, loop->count);
         each++) {
        if (each->role == TF_UNUSED)
            continue;
        qrt_tf_bind(site->translation, each->parameter,
                    each->unwritten ? each->first : qrt_tf_opaque(site, each->first));
        each->parameter->unwritten = each->unwritten;
    }
    const struct value *written = qrt_tf_value(site->translation, list->next);
    qrt_tf_forget(site->translation, outside);
    list->unwritten = false;
    list->first = written ? qrt_build_expand(site->graph, site->name,
                                             qrt_tf_number(site, written->type, 0), written->shape)
                          : NULL;
    return list->first;
}

static void bind_carried(const struct tf_loop *loop, struct value *const *carried) {
    for (int i = 0; i < loop->count; i++)
        if (is_carried(&loop->variables[i]))
            qrt_tf_bind(loop->site->translation, loop->variables[i].parameter, *carried++);
}

static struct value *build_condition(const struct tf_loop *loop, struct value *const *carried) {
    struct tf_translation *translation = loop->site->translation;
    size_t outside = translation->done.count;
    bind_carried(loop, carried);
    struct value *condition =
        qrt_tf_value(translation, loop->site->node->bodies[TF_CONDITION].items[0]);
    qrt_tf_forget(translation, outside);
    return condition;
}

static bool build_trip(void *user, struct trip *trip) {
    const struct tf_loop *loop = user;
    struct tf_translation *translation = loop->site->translation;
    const struct tf_variable *first = loop->variables, *end = END_OF(first, loop->count);
    size_t outside = translation->done.count;
    bind_carried(loop, trip->carried);
    for (const struct tf_variable *each = first; each < end; each++)
        if (each->role == TF_COUNTER)
            qrt_tf_bind(translation, each->parameter,
                        qrt_tf_cast(loop->site, trip->index, each->first->type));
    struct value **carried = trip->carried, **scans = trip->scans;
    bool built = true;
    for (const struct tf_variable *each = first; built && each < end; each++)
        if (is_carried(each) || each->role == TF_COLLECTED)
            built = (*(is_carried(each) ? carried++ : scans++) =
                         qrt_tf_value(translation, each->next)) != NULL;
    qrt_tf_forget(translation, outside);
    return built && (loop->counted || (trip->condition = build_condition(loop, trip->carried)));
}

static bool build_general_loop(struct tf_loop *loop) {
    struct tf_site *site = loop->site;
    struct value **initial = NEW(site->graph->region, struct value *, loop->count);
    struct value **results = NEW(site->graph->region, struct value *, loop->count);
    struct loop general = {.initial = initial, .build = build_trip, .user = loop};
    for (struct tf_variable *each = loop->variables; each < END_OF(loop->variables, loop->count);
         each++) {
        if (is_carried(each) && each->unwritten && !shape_list(loop, each))
            return false;
        if (is_carried(each))
            initial[general.carried_count++] = each->first;
        general.scan_count += each->role == TF_COLLECTED;
    }
    if (loop->trips != qrt_dim(site->graph->dims, TF_BEYOND))
        general.trips = qrt_build_size(site->graph, site->name, QRT_I64, loop->trips);
    if ((!loop->counted && !(general.condition = build_condition(loop, initial))) ||
        !qrt_build_loop(site->graph, site->name, &general, results))
        return false;
    struct value **scans = results + general.carried_count;
    for (int i = 0; i < loop->count; i++)
        if (is_carried(&loop->variables[i]) || loop->variables[i].role == TF_COLLECTED)
            site->outputs[i] = is_carried(&loop->variables[i]) ? *results++ : *scans++;
    return true;
}

static bool build_loop(struct tf_site *site) {
    struct tf_loop loop;
    bool recurrent = false;
    if (!read_loop(site, &loop) || !qrt_tf_try_recurrent(&loop, &recurrent) ||
        (!recurrent && !build_general_loop(&loop)))
        return false;
    for (int i = 0; i < loop.count; i++)
        if (loop.variables[i].role == TF_COUNTER)
            site->outputs[i] =
                qrt_build_size(site->graph, site->name, loop.variables[i].first->type, loop.trips);
    return true;
}

/* The variant says that it is a loop. Only the outputs that are needed are made. */
static struct value *translate_control(struct tf_site *site) {
    const struct tf_node *node = site->node;
    if (node->body_count == 0)
        return TF_REFUSE(site, "the model is damaged: it has no body");
    if (site->translation->depth == DEEPEST_BODY)
        return TF_REFUSE(site, "it lies within more than %d others", DEEPEST_BODY);
    site->translation->depth++;
    bool built = qrt_tf_outputs(site, node->bodies[node->body_count - 1].count) &&
                 (site->variant ? build_loop(site) : build_branches(site));
    site->translation->depth--;
    for (int i = 0; built && i < site->output_count; i++)
        if (site->outputs[i])
            return site->outputs[i];
    return built ? TF_REFUSE(site, "the model is damaged: it lacks the output that is used") : NULL;
}

const struct tf_translator qrt_tf_control_ops[] = {
    {"If Case", translate_control, 1, false},
    {"While", translate_control, 1, true},
    {0},
};
