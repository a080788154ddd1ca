/* The layers of a model or of a body, joined by their edges. */
#ifndef QRT_IMPORTERS_OPENVINO_NETWORK_H
#define QRT_IMPORTERS_OPENVINO_NETWORK_H

#include "importers/common/schedule.h"
#include "importers/openvino/xml.h"

/* An output of a layer. */
struct outlet {
    const struct element *port;
    struct layer *layer;
    const char *name; /* Unique in its network. */
    struct value *value;
};

enum { MAX_BODIES = 2 };

struct layer {
    const struct element *element;
    const char *name, *type;
    int64_t opset;
    struct outlet **inputs, *outputs;
    int input_count, output_count;
    struct network *bodies[MAX_BODIES]; /* A loop's; or a branch's, for false and for true. */
};

struct network {
    struct layer *layers;
    size_t layer_count;
    struct name_map *ids, *names; /* To layers, and to outlets. */
    struct source_graph source;   /* For qrt_schedule. */
};

/* An outlet can go by several names, and takes the one that `request` calls it by. */
struct network *qrt_ir_read_network(struct region *region, const struct element *net,
                                    const struct import_request *request, qrt_error *error);

/* The layer of this type whose id is in an attribute of `element`, or NULL. */
struct layer *qrt_ir_find_layer(const struct network *network, const struct element *element,
                                const char *attribute, const char *type);

bool qrt_ir_is(const struct layer *layer, const char *type);

#endif
