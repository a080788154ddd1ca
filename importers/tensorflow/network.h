/* A TensorFlow graph with its functions inlined and its edges as pointers.
 *
 * Rewrites remove no node. They make an output stand for another edge, which qrt_tf_input follows.
 * Both generations of control flow become two ops, whose bodies read outer nodes directly:
 *
 *     If      inputs: the predicate, then what the bodies read. Bodies: else, then.
 *     Case    the same, with an index and any number of bodies.
 *     While   inputs: each variable's first value, then what the bodies read. Bodies: the
 *             condition, and each variable's next value. They see a variable as a Parameter. */
#ifndef QRT_IMPORTERS_TENSORFLOW_NETWORK_H
#define QRT_IMPORTERS_TENSORFLOW_NETWORK_H

#include "calib/graph/name_map.h"
#include "calib/reporter.h"
#include "importers/tensorflow/tensor.h"

struct tf_edge {
    struct tf_node *node;
    int index;
};

struct tf_edges {
    struct tf_edge *items;
    int count;
};

struct tf_nodes {
    struct tf_node **items;
    size_t count;
};

enum { TF_CONDITION, TF_STEP }; /* A While's bodies. */

struct tf_node {
    const char *name, *op;
    const tf_definition *definition; /* For its attributes. */
    struct tf_edges inputs;
    struct tf_nodes controls; /* Those that it waits for. */
    struct tf_edges forwards; /* What each output stands for, where the edge has a node. */
    int consumers;            /* In the file, by data or by control. */
    bool inlined, in_body;    /* It comes from a function; and that is an If's or a While's. */

    struct tf_edges *bodies; /* The results of each. */
    int body_count;
    struct tf_nodes parameters; /* Of a While. */
    struct tf_edge variable;    /* Of a Parameter: its While's output. */
    const char *key;            /* Of a variable, in the checkpoint. */
    struct tf_edge assigned;    /* A variable's latest value, if the signature changes it. */
    int64_t dilation[2];        /* Of a convolution that took over a SpaceToBatchND, or zeros. */
    uint32_t visit;             /* The number of the last walk that came by. */

    bool needed, *needed_outputs; /* The latter for a node with bodies. */
    int uses;                     /* By needed nodes. */
    bool waiting;                 /* For its inputs to be translated. */
    struct value **outputs;       /* NULL until it is translated. */
    int output_count;
    bool unwritten; /* Its output is a list with no elements yet, and stands for the length. */
};

struct tf_network {
    struct region *region;
    struct reporter *reporter; /* Never NULL. */
    qrt_error *error;
    struct tf_nodes nodes; /* In the file's order, with a function's nodes in place of its call. */
    struct name_map *by_name, *functions;
    uint32_t walks;
};

/* flatten.c */

/* Adds the nodes that lie outside functions. */
bool qrt_tf_link(struct tf_network *network, const tf_graph *graph);

/* Inlines their functions. A call is left out if nothing consumes it, unless `every_call`. */
bool qrt_tf_inline(struct tf_network *network, bool every_call);

/* network.c */

/* Whether `word` is among the space-separated `words`. */
bool qrt_tf_among(const char *word, const char *words);

static inline bool tf_is(const struct tf_node *node, const char *ops) {
    return node && qrt_tf_among(node->op, ops);
}

static inline bool tf_same_edge(struct tf_edge a, struct tf_edge b) {
    return a.node == b.node && a.index == b.index;
}

/* A node that is not in the network's list yet. `definition` may be NULL. */
struct tf_node *qrt_tf_node(const struct tf_network *network, const char *op, const char *name,
                            const tf_definition *definition);
void qrt_tf_add_edge(const struct tf_network *network, struct tf_edges *edges, struct tf_edge edge);

/* Makes `output` stand for `target`, unless that would close a circle. */
void qrt_tf_forward(const struct tf_network *network, struct tf_edge output, struct tf_edge target);

/* What an edge stands for. An input that the node lacks has no node. */
struct tf_edge qrt_tf_resolve(struct tf_edge edge);
struct tf_edge qrt_tf_input(const struct tf_node *node, int index);

/* "node" or "node:1". It has no node if there is no such tensor. */
struct tf_edge qrt_tf_find(const struct tf_network *network, const char *tensor);

/* An attribute with no member set, if the node has none of this name. */
const tf_attribute *qrt_tf_find_attribute(const struct tf_node *node, const char *name);

/* Whether `edge` is a Const of `count` integers or bools, which it then writes. */
bool qrt_tf_literal(const struct tf_network *network, struct tf_edge edge, int64_t *items,
                    int count);
bool qrt_tf_is_literal(const struct tf_network *network, struct tf_edge edge, int64_t number);

#endif
