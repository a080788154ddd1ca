/* Building and rewriting graphs. */
#include "calib/graph/graph.h"

#include "calib/graph/name_map.h"
#include "calib/ops/op.h"

#include <assert.h>
#include <string.h>

struct graph *qrt_graph_create(struct region *region, qrt_error *error) {
    struct graph *graph = NEW(region, struct graph, 1);
    *graph = (struct graph){
        .region = region,
        .dims = qrt_dim_table_create(region),
        .error = error,
        .names = qrt_name_map_create(region),
    };
    return graph;
}

/* The map holds, for each name that is taken, the last suffix that was tried on it. */
static const char *claim_name(struct graph *graph, const char *wanted) {
    int *suffix = qrt_name_map_get(graph->names, wanted);
    const char *name = qrt_format(graph->region, "%s", wanted);
    while (suffix && qrt_name_map_get(graph->names, name))
        name = qrt_format(graph->region, "%s#%d", wanted, ++*suffix);
    qrt_name_map_set(graph->names, name, qrt_duplicate(graph->region, &(int){1}, sizeof(int)));
    return name;
}

static struct value *add_value(struct graph *graph, const char *name) {
    struct value *value = NEW(graph->region, struct value, 1);
    value->name = claim_name(graph, name);
    value->id = graph->value_count++;
    return value;
}

static void add_use(struct graph *graph, struct value *value, struct use use) {
    APPEND(graph->region, value->uses, value->use_count, use);
}

static void remove_use(struct value *value, struct use use) {
    int i = value->use_count - 1;
    while (value->uses[i].node != use.node || value->uses[i].index != use.index)
        i--;
    value->uses[i] = value->uses[--value->use_count];
}

static void link_node(struct graph *graph, struct node *node, struct node *place) {
    node->next = place;
    node->previous = place ? place->previous : graph->last;
    *(node->previous ? &node->previous->next : &graph->first) = node;
    *(place ? &place->previous : &graph->last) = node;
}

static void unlink_node(struct graph *graph, const struct node *node) {
    if (graph->insert_before == node)
        graph->insert_before = node->next;
    *(node->previous ? &node->previous->next : &graph->first) = node->next;
    *(node->next ? &node->next->previous : &graph->last) = node->previous;
}

struct value *qrt_graph_input(struct graph *graph, const char *name, qrt_type type,
                              struct shape shape) {
    struct value *value = add_value(graph, name);
    value->type = type;
    value->shape = shape;
    APPEND(graph->region, graph->inputs, graph->input_count, value);
    return value;
}

void qrt_graph_output(struct graph *graph, const char *name, struct value *value) {
    add_use(graph, value, (struct use){NULL, graph->output_count});
    APPEND(graph->region, graph->outputs, graph->output_count,
           (struct graph_output){qrt_format(graph->region, "%s", name), value});
}

struct value *qrt_graph_constant(struct graph *graph, const char *name, struct array array) {
    assert(array.data);
    struct value *value = add_value(graph, name);
    value->type = array.type;
    value->shape = qrt_constant_shape(graph, &array.shape);
    value->data = array.data;
    return value;
}

struct value *qrt_graph_add(struct graph *graph, const struct op *op, const char *name,
                            const void *attributes, struct value *const *inputs, int input_count) {
    for (int i = 0; i < input_count; i++)
        if (!inputs[i])
            return NULL;
    struct value *output = add_value(graph, name);
    struct node *node = NEW(graph->region, struct node, 1);
    *node = (struct node){
        .op = op,
        .name = output->name,
        .attributes = qrt_duplicate(graph->region, attributes, op->attributes_bytes),
        .outputs = qrt_duplicate(graph->region, &output, sizeof output),
        .output_count = 1,
        .epilogue.clamp = {-INFINITY, INFINITY},
    };
    output->producer = node;
    for (int i = 0; i < input_count; i++)
        APPEND(graph->region, node->inputs, node->input_count, inputs[i]);
    if (!op->infer(graph, node, graph->error) ||
        !qrt_shape_check(graph, &output->shape, graph->error))
        return NULL;
    for (int i = 0; i < input_count; i++)
        add_use(graph, inputs[i], (struct use){node, i});
    link_node(graph, node, graph->insert_before);
    return output;
}

static struct value **slot_of(const struct graph *graph, struct use use) {
    return use.node ? &use.node->inputs[use.index] : &graph->outputs[use.index].value;
}

void qrt_node_set_input(struct graph *graph, struct node *node, int index, struct value *value) {
    struct use use = {node, index};
    remove_use(*slot_of(graph, use), use);
    add_use(graph, value, use);
    *slot_of(graph, use) = value;
}

void qrt_node_append_input(struct graph *graph, struct node *node, struct value *value) {
    add_use(graph, value, (struct use){node, node->input_count});
    APPEND(graph->region, node->inputs, node->input_count, value);
}

void qrt_node_drop_inputs(struct node *node) {
    for (int i = 0; i < node->input_count; i++)
        remove_use(node->inputs[i], (struct use){node, i});
    node->inputs = NULL;
    node->input_count = 0;
}

void qrt_node_drop_input(struct node *node) {
    int last = --node->input_count;
    remove_use(node->inputs[last], (struct use){node, last});
}

void qrt_graph_replace(struct graph *graph, struct value *old, struct value *replacement) {
    if (old == replacement)
        return;
    int kept = 0;
    for (int i = 0; i < old->use_count; i++) {
        struct use use = old->uses[i];
        if (use.node && use.node == replacement->producer) {
            old->uses[kept++] = use;
            continue;
        }
        *slot_of(graph, use) = replacement;
        add_use(graph, replacement, use);
    }
    old->use_count = kept;
}

static bool is_used(const struct node *node) {
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i]->use_count > 0)
            return true;
    return false;
}

void qrt_graph_remove(struct graph *graph, struct node *node) {
    assert(!is_used(node));
    for (int i = 0; i < node->input_count; i++)
        remove_use(node->inputs[i], (struct use){node, i});
    unlink_node(graph, node);
}

void qrt_graph_move(struct graph *graph, struct node *node, struct node *place) {
    unlink_node(graph, node);
    link_node(graph, node, place);
}

void qrt_graph_prune(struct graph *graph) {
    int dead_blocks = 0; /* Nothing in one is kept, since its sizes do not leave it. */
    for (struct node *node = graph->last; node; node = node->previous) {
        if (is_used(node) || (node->op->sets_symbol && dead_blocks == 0))
            continue;
        dead_blocks += !!(node->op->control & CLOSES_BLOCK) - !!(node->op->control & OPENS_BLOCK);
        qrt_graph_remove(graph, node);
    }
}

/* `twins` holds the clones so far, by id. */
static struct value *clone_value(struct graph *clone, struct value **twins,
                                 const struct value *value) {
    if (!twins[value->id]) {
        struct value *twin = qrt_duplicate(clone->region, value, sizeof *value);
        twin->name = claim_name(clone, value->name);
        twin->uses = NULL;
        twin->use_count = 0;
        twins[value->id] = twin;
    }
    return twins[value->id];
}

static void clone_node(struct graph *clone, struct value **twins, const struct node *node) {
    struct node *twin = qrt_duplicate(clone->region, node, sizeof *node);
    twin->inputs = NULL;
    twin->input_count = 0;
    for (int i = 0; i < node->input_count; i++)
        qrt_node_append_input(clone, twin, clone_value(clone, twins, node->inputs[i]));
    twin->outputs = NEW(clone->region, struct value *, node->output_count);
    for (int i = 0; i < node->output_count; i++) {
        twin->outputs[i] = clone_value(clone, twins, node->outputs[i]);
        twin->outputs[i]->producer = twin;
    }
    link_node(clone, twin, NULL);
}

struct graph *qrt_graph_clone(struct region *region, const struct graph *graph) {
    struct graph *clone = qrt_graph_create(region, graph->error);
    clone->dims = qrt_dim_table_clone(region, graph->dims);
    clone->value_count = graph->value_count;
    clone->signature = graph->signature;
    struct value **twins = NEW(region, struct value *, graph->value_count);
    for (int i = 0; i < graph->input_count; i++)
        APPEND(region, clone->inputs, clone->input_count,
               clone_value(clone, twins, graph->inputs[i]));
    for (const struct node *node = graph->first; node; node = node->next)
        clone_node(clone, twins, node);
    for (int i = 0; i < graph->output_count; i++)
        qrt_graph_output(clone, graph->outputs[i].name,
                         clone_value(clone, twins, graph->outputs[i].value));
    return clone;
}
