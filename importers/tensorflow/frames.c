/* TensorFlow 1's control flow.
 *
 *     cond    Switch(x, predicate) gives x on output 0 to the else branch and on output 1 to the
 *             then branch, and a Merge joins one result of each. A branch's constants wait for it.
 *             A _SwitchN does the same with an index.
 *     loop    Each variable is Merge(Enter(first), NextIteration(next)), and goes through a
 *             Switch(., LoopCond(condition)) to an Exit on output 0 and to the body on output 1. */
#include "importers/tensorflow/rewrite.h"

#include <string.h>

enum { DEEPEST_COND = 64 };

#define SWITCHES "Switch RefSwitch _SwitchN"
#define MERGES "Merge RefMerge"
#define ENTERS "Enter RefEnter"
#define NEXT_ITERATIONS "NextIteration RefNextIteration"

static bool fail_structure(const struct tf_network *network, const struct tf_node *node) {
    return qrt_fail(network->error,
                    "node '%s' (%s) is no part of a tf.cond or tf.while_loop as TensorFlow writes "
                    "them; export the model again, without graph optimisations",
                    node->name, node->op);
}

static bool is_cond_switch(const struct tf_node *node) {
    return tf_is(node, SWITCHES) && node->inputs.count == 2 &&
           !tf_is(qrt_tf_input(node, 1).node, "LoopCond");
}

static bool is_cond_merge(const struct tf_node *node) {
    return tf_is(node, MERGES) && node->inputs.count >= 2 &&
           !tf_is(qrt_tf_input(node, 0).node, NEXT_ITERATIONS) &&
           !tf_is(qrt_tf_input(node, 1).node, NEXT_ITERATIONS);
}

/* Conds. */

/* The Switch outputs that a branch starts from, nearest first. Stops early at a Merge that is still
 * to be made an If, and returns it. */
static struct tf_node *find_switches(struct tf_network *network, struct tf_edge result,
                                     struct tf_edges *switches) {
    struct tf_edges queue = {0};
    uint32_t walk = ++network->walks;
    qrt_tf_add_edge(network, &queue, result);
    *switches = (struct tf_edges){0};
    for (int i = 0; i < queue.count; i++) {
        struct tf_node *node = queue.items[i].node;
        if (node->visit == walk)
            continue;
        node->visit = walk;
        if (is_cond_merge(node))
            return node;
        if (is_cond_switch(node)) {
            qrt_tf_add_edge(network, switches, queue.items[i]);
            continue;
        }
        for (int j = 0; j < node->inputs.count; j++)
            qrt_tf_add_edge(network, &queue, node->inputs.items[j]);
        for (size_t j = 0; j < node->controls.count; j++)
            qrt_tf_add_edge(network, &queue, (struct tf_edge){node->controls.items[j], 0});
    }
    return NULL;
}

static bool make_if(struct tf_network *network, struct tf_node *merge, int depth) {
    int count = merge->inputs.count;
    struct tf_edges *bodies = NEW(network->region, struct tf_edges, count), inputs = {0}, switches;
    for (int i = 0; i < count; i++) {
        struct tf_edge result = merge->inputs.items[i];
        for (struct tf_node *inner; (inner = find_switches(network, result, &switches));) {
            if (depth > DEEPEST_COND)
                return fail_structure(network, merge);
            if (!make_if(network, inner, depth + 1))
                return false;
        }
        struct tf_edge gate = switches.count ? switches.items[0] : (struct tf_edge){NULL, count};
        if (i == 0)
            qrt_tf_add_edge(network, &inputs, qrt_tf_input(gate.node, 1));
        if (gate.index >= count || bodies[gate.index].count > 0 ||
            !tf_same_edge(inputs.items[0], qrt_tf_input(gate.node, 1)))
            return fail_structure(network, merge);
        qrt_tf_add_edge(network, &bodies[gate.index], result);
        for (int j = 0; j < switches.count; j++)
            qrt_tf_add_edge(network, &inputs, switches.items[j].node->inputs.items[0]);
    }
    merge->op = count == 2 ? "If" : "Case";
    merge->inputs = inputs;
    merge->bodies = bodies;
    merge->body_count = count;
    return true;
}

static void bypass_switch(const struct tf_network *network, struct tf_node *node) {
    int64_t count = min_i64(qrt_tf_find_attribute(node, "num_outs")->integer, UINT16_MAX);
    for (int output = 0; output < max_i64(count, 2); output++)
        qrt_tf_forward(network, (struct tf_edge){node, output}, node->inputs.items[0]);
}

/* Loops. */

static const char *frame_of(const struct tf_node *enter) {
    const char *frame = qrt_tf_find_attribute(enter, "frame_name")->text;
    return frame ? frame : "";
}

static bool add_variable(struct tf_network *network, struct tf_node *loop, struct tf_node *gate,
                         const char **frame) {
    struct tf_node *merge = qrt_tf_input(gate, 0).node;
    int back = tf_is(qrt_tf_input(merge, 1).node, NEXT_ITERATIONS);
    struct tf_edge first = qrt_tf_input(merge, !back), next = qrt_tf_input(merge, back);
    if (!tf_is(merge, MERGES) || !tf_is(first.node, ENTERS) || !tf_is(next.node, NEXT_ITERATIONS))
        return fail_structure(network, gate);
    *frame = frame_of(first.node);
    merge->op = "Parameter";
    merge->inputs = (struct tf_edges){0};
    merge->variable = (struct tf_edge){loop, loop->inputs.count};
    APPEND(network->region, loop->parameters.items, loop->parameters.count, merge);
    qrt_tf_add_edge(network, &loop->inputs, first);
    qrt_tf_add_edge(network, &loop->bodies[TF_STEP], next);
    qrt_tf_forward(network, (struct tf_edge){gate, 0}, merge->variable);
    qrt_tf_forward(network, (struct tf_edge){gate, 1}, (struct tf_edge){merge, 0});
    return true;
}

/* The LoopCond itself becomes the While. */
static bool make_while(struct tf_network *network, struct tf_node *loop) {
    if (loop->inputs.count != 1)
        return fail_structure(network, loop);
    loop->op = "While";
    loop->body_count = 2;
    loop->bodies = NEW(network->region, struct tf_edges, 2);
    loop->bodies[TF_CONDITION] = loop->inputs;
    loop->inputs = (struct tf_edges){0};
    const char *frame = "";
    for (size_t i = 0; i < network->nodes.count; i++) {
        struct tf_node *node = network->nodes.items[i];
        if (tf_is(node, SWITCHES) && node->inputs.count == 2 &&
            node->inputs.items[1].node == loop && !add_variable(network, loop, node, &frame))
            return false;
    }
    for (size_t i = 0; i < network->nodes.count; i++) {
        struct tf_node *node = network->nodes.items[i];
        if (tf_is(node, ENTERS) && qrt_tf_find_attribute(node, "is_constant")->flag &&
            strcmp(frame_of(node), frame) == 0)
            qrt_tf_add_edge(network, &loop->inputs, (struct tf_edge){node, 0});
    }
    return true;
}

/* TensorArrays. Each op takes a handle first and a "flow" last, which orders them. The flow of each
 * is made the list as it is at that point. */

static bool counts_from_zero(const struct tf_network *network, const struct tf_node *range) {
    return tf_is(range, "Range") && qrt_tf_is_literal(network, qrt_tf_input(range, 0), 0) &&
           qrt_tf_is_literal(network, qrt_tf_input(range, 2), 1);
}

static void make_list_op(struct tf_network *network, struct tf_node *node) {
    static const struct {
        const char *old, *new, *inputs; /* The last gives the old number of each new input. */
    } forms[] = {
        {"TensorArrayV3", "TensorListReserve", "00"},
        {"TensorArrayReadV3", "TensorListGetItem", "21"},
        {"TensorArrayWriteV3", "TensorListSetItem", "312"},
        {"TensorArrayGatherV3", "TensorListGather", "21"},
        {"TensorArraySizeV3", "TensorListLength", "1"},
        {"TensorArrayScatterV3", "TensorListFromTensor", "2"},
    };
    if (tf_is(node, "TensorArrayScatterV3") &&
        !counts_from_zero(network, qrt_tf_input(node, 1).node))
        return;
    if (tf_is(node, "TensorArrayV3"))
        qrt_tf_forward(network, (struct tf_edge){node, 1}, (struct tf_edge){node, 0});
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        if (!tf_is(node, forms[i].old))
            continue;
        struct tf_edges inputs = {0};
        for (const char *digit = forms[i].inputs; *digit && *digit - '0' < node->inputs.count;
             digit++)
            qrt_tf_add_edge(network, &inputs, node->inputs.items[*digit - '0']);
        node->op = forms[i].new;
        node->inputs = inputs;
    }
}

bool qrt_tf_structure_frames(struct tf_network *network) {
    struct tf_node **first = network->nodes.items, **end = END_OF(first, network->nodes.count);
    for (struct tf_node **node = first; node < end; node++)
        if (is_cond_merge(*node) && !make_if(network, *node, 0))
            return false;
    for (struct tf_node **node = first; node < end; node++)
        if (is_cond_switch(*node))
            bypass_switch(network, *node);
    for (struct tf_node **node = first; node < end; node++)
        if (tf_is(*node, "LoopCond") && !make_while(network, *node))
            return false;
    for (struct tf_node **node = first; node < end; node++)
        if ((*node)->inputs.count == 1 &&
            tf_is(*node, ENTERS " " NEXT_ITERATIONS " " MERGES " Exit RefExit"))
            qrt_tf_forward(network, (struct tf_edge){*node, 0}, (*node)->inputs.items[0]);
    for (struct tf_node **node = first; node < end; node++) {
        int64_t chosen;
        if (tf_is(*node, "If") && (*node)->body_count == 2 && (*node)->bodies[0].count == 1 &&
            qrt_tf_literal(network, qrt_tf_input(*node, 0), &chosen, 1))
            qrt_tf_forward(network, (struct tf_edge){*node, 0},
                           (*node)->bodies[chosen != 0].items[0]);
        make_list_op(network, *node);
    }
    return true;
}
