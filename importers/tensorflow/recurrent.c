/* Finds the loops that are recurrent layers.
 *
 * One trip is translated on stand-ins for the input, the mask and the states, and its result is
 * read. That takes no notice of names or of how the arithmetic is cut into nodes, which differ
 * between versions of Keras. The nodes of that trip are pruned afterwards.
 *
 * With a mask, each state is mask ? new : old, and the output is mask ? new : zeros, or else
 * repeats the one before, which then is a variable too. */
#include "importers/tensorflow/loop.h"

enum { INPUT, MASK, READ_COUNT };

struct probe {
    const struct tf_loop *loop;
    struct tf_node *reads[READ_COUNT]; /* The nodes that take this trip's element from a list. */
    struct value *items[READ_COUNT];   /* Their stand-ins. */
    struct value **now, **next;        /* For each variable; for a list, its element. */
    int hidden, cell_state;            /* The numbers of these variables; the latter may be -1. */
};

static bool find_reads(struct probe *probe) {
    const struct tf_nodes *nodes = &probe->loop->site->translation->network->nodes;
    for (size_t i = 0; i < nodes->count; i++) {
        struct tf_node *node = nodes->items[i];
        if (!node->needed || !tf_is(node, "TensorListGetItem") ||
            !qrt_tf_counts(probe->loop, qrt_tf_input(node, 1)))
            continue;
        const struct tf_node *list = qrt_tf_input(node, 0).node;
        if (!tf_is(list, "TensorListFromTensor") || !list->outputs ||
            list->outputs[0]->shape.dims[0] != probe->loop->trips)
            return false;
        struct tf_node **read = &probe->reads[list->outputs[0]->type == QRT_BOOL ? MASK : INPUT];
        if (*read)
            return false;
        *read = node;
    }
    return probe->reads[INPUT];
}

static struct tf_node *list_of(const struct probe *probe, int read) {
    return qrt_tf_input(probe->reads[read], 0).node;
}

static bool run_probe(struct probe *probe) {
    const struct tf_loop *loop = probe->loop;
    struct tf_site *site = loop->site;
    for (int i = 0; i < READ_COUNT && probe->reads[i]; i++) {
        probe->items[i] = qrt_tf_opaque(site, qrt_build_gather(site->graph, site->name,
                                                               list_of(probe, i)->outputs[0],
                                                               qrt_tf_number(site, QRT_I64, 0), 0));
        if (!probe->items[i])
            return false;
        qrt_tf_bind(site->translation, probe->reads[i], probe->items[i]);
    }
    for (int i = 0; i < loop->count; i++) {
        const struct tf_variable *variable = &loop->variables[i];
        if (variable->role == TF_CARRIED || variable->role == TF_COUNTER)
            qrt_tf_bind(site->translation, variable->parameter,
                        probe->now[i] = qrt_tf_opaque(site, variable->first));
    }
    for (int i = 0; i < loop->count; i++) {
        const struct tf_variable *variable = &loop->variables[i];
        struct tf_edge next =
            variable->role == TF_LATEST ? qrt_tf_input(variable->next.node, 2) : variable->next;
        if (variable->role > TF_COUNTER &&
            !(probe->next[i] = qrt_tf_value(site->translation, next)))
            return false;
    }
    return true;
}

/* For mask ? new : other, returns the first and sets the second. With no mask, returns `x`. */
static const struct value *unmask(const struct probe *probe, const struct value *x,
                                  const struct value **other) {
    const struct node *node = x->producer;
    if (!probe->items[MASK])
        return x;
    if (!qrt_computes(node, COMPUTE_SELECT))
        return NULL;
    const struct value *mask = node->inputs[0];
    if (qrt_made_by(mask, &qrt_op_expand))
        mask = mask->producer->inputs[0];
    *other = node->inputs[2];
    return mask == probe->items[MASK] ? node->inputs[1] : NULL;
}

static const struct value *next_state(const struct probe *probe, int variable) {
    const struct value *old = probe->now[variable],
                       *new = unmask(probe, probe->next[variable], &old);
    return old == probe->now[variable] ? new : NULL;
}

/* Whether `x` is a variable that starts as zeros, and takes `output` where the mask says. */
static bool is_echo(const struct probe *probe, const struct value *x, const struct value *output) {
    const struct tf_loop *loop = probe->loop;
    for (int i = 0; i < loop->count; i++)
        if (probe->now[i] == x && loop->variables[i].role == TF_CARRIED)
            return next_state(probe, i) == output &&
                   qrt_tf_is_filled(loop->site->graph, loop->variables[i].first, 0);
    return false;
}

/* Every other variable must be the layer's output, and all must treat masked steps alike. */
static bool match_outputs(const struct probe *probe, const struct value *output, uint32_t *walk) {
    bool zeros = false, repeats = false;
    for (int i = 0; i < probe->loop->count; i++) {
        const struct value *other = NULL;
        if (!probe->next[i] || i == probe->hidden || i == probe->cell_state)
            continue;
        if (unmask(probe, probe->next[i], &other) != output)
            return false;
        if (other && is_echo(probe, other, output))
            repeats = true;
        else if (other && !qrt_tf_is_filled(probe->loop->site->graph, other, 0))
            return false;
        else
            zeros = true;
    }
    *walk = repeats ? WALK_REPEATS : 0;
    return !(zeros && repeats);
}

static bool match_states(const struct probe *probe, struct recurrent_layer *layer) {
    const struct tf_variable *variables = probe->loop->variables;
    struct tf_step step = {probe->items[INPUT], probe->now[probe->hidden], NULL,
                           next_state(probe, probe->hidden), NULL};
    *layer = (struct recurrent_layer){.hidden = variables[probe->hidden].first};
    if (probe->cell_state >= 0) {
        step.cell_state = probe->now[probe->cell_state];
        step.next_cell_state = next_state(probe, probe->cell_state);
        layer->cell_state = variables[probe->cell_state].first;
    }
    return step.next_hidden && (!step.cell_state || step.next_cell_state) &&
           match_outputs(probe, step.next_hidden, &layer->walk) &&
           qrt_tf_match_cell(probe->loop->site, &step, layer);
}

static bool match_layer(struct probe *probe, struct recurrent_layer *layer) {
    const struct tf_loop *loop = probe->loop;
    const struct value *mask = probe->items[MASK];
    if (mask && (mask->shape.rank != 2 || mask->shape.dims[1] != DIM_ONE))
        return false;
    for (probe->hidden = 0; probe->hidden < loop->count; probe->hidden++)
        for (probe->cell_state = -1; probe->cell_state < loop->count; probe->cell_state++)
            if (probe->hidden != probe->cell_state &&
                loop->variables[probe->hidden].role == TF_CARRIED &&
                (probe->cell_state < 0 || loop->variables[probe->cell_state].role == TF_CARRIED) &&
                match_states(probe, layer))
                return true;
    return false;
}

/* Building. */

/* What a list was made from, before it was reversed in time; or NULL if it was not. */
static struct value *unreversed(const struct probe *probe, int read) {
    struct tf_translation *translation = probe->loop->site->translation;
    const struct tf_node *source = qrt_tf_input(list_of(probe, read), 0).node;
    return tf_is(source, "ReverseV2") &&
                   qrt_tf_is_literal(translation->network, qrt_tf_input(source, 1), 0)
               ? qrt_tf_value(translation, qrt_tf_input(source, 0))
               : NULL;
}

/* Models are batch-major, so simplification cancels this against their own transposes. */
static struct value *swap_time(struct tf_site *site, struct value *x) {
    return qrt_build_transpose(site->graph, qrt_part_name(site->graph, site->name, "swapped"), x,
                               (struct permutation){{1, 0, 2}});
}

static bool build_layer(const struct probe *probe, struct recurrent_layer *layer) {
    const struct tf_loop *loop = probe->loop;
    struct tf_site *site = loop->site;
    bool backward = unreversed(probe, INPUT) && (!probe->reads[MASK] || unreversed(probe, MASK));
    layer->walk |= backward ? WALK_BACKWARD | WALK_WRITES_IN_TURN : 0;
    for (int i = 0; i < READ_COUNT && probe->reads[i]; i++)
        *(i == MASK ? &layer->mask : &layer->input) =
            swap_time(site, backward ? unreversed(probe, i) : list_of(probe, i)->outputs[0]);
    if (layer->mask)
        layer->mask = TF_RESHAPE(site, layer->mask, layer->mask->shape.dims[0], loop->trips);
    struct recurrent_outputs outputs = qrt_build_recurrent(site->graph, site->name, layer);
    struct span end = {qrt_dim_subtract(site->graph->dims, loop->trips, DIM_ONE), DIM_ONE};
    struct value *last = qrt_tf_span(site, outputs.sequence, 1, end);
    if (!last)
        return false;
    for (int i = 0; i < loop->count; i++) {
        enum tf_role role = loop->variables[i].role;
        if (i == probe->hidden || i == probe->cell_state)
            site->outputs[i] = i == probe->hidden ? outputs.hidden : outputs.cell_state;
        else if (role == TF_CARRIED)
            site->outputs[i] =
                qrt_build_reshape(site->graph, site->name, last, outputs.hidden->shape);
        else if (role == TF_COLLECTED || role == TF_LATEST)
            site->outputs[i] = swap_time(site, role == TF_LATEST ? last : outputs.sequence);
    }
    return true;
}

bool qrt_tf_try_recurrent(const struct tf_loop *loop, bool *built) {
    struct tf_translation *translation = loop->site->translation;
    struct region *region = translation->graph->region;
    struct probe probe = {loop, .now = NEW(region, struct value *, loop->count),
                          .next = NEW(region, struct value *, loop->count)};
    int carried = 0;
    for (int i = 0; i < loop->count; i++) {
        if (loop->variables[i].role == TF_CARRIED && loop->variables[i].unwritten)
            return true;
        carried += loop->variables[i].role == TF_CARRIED;
    }
    if (!loop->counted || carried == 0 || carried > 3 || !find_reads(&probe))
        return true;
    size_t outside = translation->done.count;
    bool probed = run_probe(&probe);
    qrt_tf_forget(translation, outside);
    struct recurrent_layer layer;
    *built = probed && match_layer(&probe, &layer);
    return probed && (!*built || build_layer(&probe, &layer));
}
