/* A model's inputs and outputs: those of its signature or its own ends, as options amend them. */
#ifndef QRT_IMPORTERS_TENSORFLOW_PORTS_H
#define QRT_IMPORTERS_TENSORFLOW_PORTS_H

#include "importers/model.h"
#include "importers/tensorflow/network.h"

struct tf_port {
    const char *name;
    struct tf_edge edge;
    int32_t type;          /* Of an input. */
    const tf_shape *shape; /* Of an input; NULL if the file does not say. */
};

struct tf_ports {
    struct tf_port *items;
    size_t count;
};

struct tf_interface {
    struct tf_network *network;
    const struct import_request *request;
    struct tf_ports inputs, outputs;
    bool old_shapes; /* A placeholder's empty shape means any, as it did before TensorFlow 1.1. */
};

/* What an export restores of the SavedModel that a graph came from. */
struct saved_signature {
    const char *name;
    const tf_signature *message;
    const char *others; /* The names of the model's other signatures, or NULL. */
};

/* The one that --signature names, or the default. */
const struct saved_signature *qrt_tf_choose_signature(struct region *region,
                                                      const tf_meta_graph *meta, const char *name,
                                                      qrt_error *error);

/* Before inlining. With no signature, the outputs are the graph's sinks. */
bool qrt_tf_find_ports(struct tf_interface *interface, const tf_signature *signature);

/* After inlining: applies --inputs and --outputs. */
bool qrt_tf_cut(struct tf_interface *interface);

/* Adds the inputs to the graph, with any other placeholder that is `needed`. Each gets its value.
 */
bool qrt_tf_add_inputs(struct tf_interface *interface, struct graph *graph);

#endif
