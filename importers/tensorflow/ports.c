#include "importers/tensorflow/ports.h"

#include "importers/common/inputs.h"
#include "importers/common/names.h"
#include "importers/tensorflow/rewrite.h"

#include <stdlib.h>
#include <string.h>

enum { LISTED_NAMES = 8 };

/* Signatures. */

static int compare_signatures(const void *a, const void *b) {
    return strcmp((*(Qrt__Tf__SignatureEntry *const *)a)->name,
                  (*(Qrt__Tf__SignatureEntry *const *)b)->name);
}

static int compare_ports(const void *a, const void *b) {
    return strcmp(((const struct tf_port *)a)->name, ((const struct tf_port *)b)->name);
}

static bool is_callable(const Qrt__Tf__SignatureEntry *entry) {
    return entry->signature && strncmp(entry->name, "__", 2) != 0; /* Else TensorFlow's own. */
}

static const Qrt__Tf__SignatureEntry *find_signature(struct region *region,
                                                     const tf_meta_graph *meta, const char *name,
                                                     qrt_error *error) {
    struct name_list names = {.limit = LISTED_NAMES};
    const Qrt__Tf__SignatureEntry *last = NULL;
    if (meta->n_signatures > 0)
        qsort(meta->signatures, meta->n_signatures, sizeof(void *), compare_signatures);
    for (size_t i = 0; i < meta->n_signatures; i++) {
        const Qrt__Tf__SignatureEntry *entry = meta->signatures[i];
        if (!is_callable(entry))
            continue;
        last = entry;
        if (strcmp(entry->name, name ? name : "serving_default") == 0)
            return last;
        qrt_name_list_add(region, &names, entry->name);
    }
    if (names.count == 1 && !name)
        return last;
    if (names.count == 0)
        qrt_error_set(error, QRT_FAILED,
                      "the model has no signature; export it with model.export(), or with "
                      "tf.saved_model.save(model, path, signatures=...)");
    else
        qrt_error_set(error, QRT_FAILED,
                      "the model has no signature '%s'; choose one with --signature: %s",
                      name ? name : "serving_default", qrt_name_list_text(region, &names));
    return NULL;
}

const struct saved_signature *qrt_tf_choose_signature(struct region *region,
                                                      const tf_meta_graph *meta, const char *name,
                                                      qrt_error *error) {
    const Qrt__Tf__SignatureEntry *chosen = find_signature(region, meta, name, error);
    if (!chosen)
        return NULL;
    struct name_list others = {.limit = LISTED_NAMES};
    for (size_t i = 0; i < meta->n_signatures; i++)
        if (meta->signatures[i] != chosen && is_callable(meta->signatures[i]))
            qrt_name_list_add(region, &others, meta->signatures[i]->name);
    struct saved_signature saved = {chosen->name, chosen->signature,
                                    others.count ? qrt_name_list_text(region, &others) : NULL};
    return qrt_duplicate(region, &saved, sizeof saved);
}

/* A signature's ports are a map, so they are put in the order of their names. */
static bool read_ports(const struct tf_network *network, tf_port_entry *const *entries,
                       size_t count, struct tf_ports *ports) {
    for (size_t i = 0; i < count; i++) {
        const Qrt__Tf__Port *port = entries[i]->port;
        struct tf_edge edge = port ? qrt_tf_find(network, port->tensor) : (struct tf_edge){0};
        if (!edge.node)
            return qrt_fail(network->error, "the signature's '%s' is no plain tensor of the model",
                            entries[i]->name);
        edge.node->consumers++;
        APPEND(network->region, ports->items, ports->count,
               (struct tf_port){entries[i]->name, edge, port->type, port->shape});
    }
    if (count > 0)
        qsort(ports->items, count, sizeof *ports->items, compare_ports);
    return true;
}

/* Makes a port's edge stand for a placeholder of its own, whatever would compute it. */
static void feed(const struct tf_network *network, struct tf_port *port) {
    struct tf_edge holder = {qrt_tf_node(network, "Placeholder", port->name, NULL), 0};
    qrt_tf_forward(network, port->edge, holder);
    port->edge = holder;
}

bool qrt_tf_find_ports(struct tf_interface *interface, const tf_signature *signature) {
    struct tf_network *network = interface->network;
    if (!signature) {
        struct tf_nodes sinks = qrt_tf_find_sinks(network);
        for (size_t i = 0; i < sinks.count; i++)
            APPEND(network->region, interface->outputs.items, interface->outputs.count,
                   (struct tf_port){sinks.items[i]->name, .edge = {sinks.items[i], 0}});
        return true;
    }
    if (!read_ports(network, signature->inputs, signature->n_inputs, &interface->inputs) ||
        !read_ports(network, signature->outputs, signature->n_outputs, &interface->outputs))
        return false;
    for (size_t i = 0; i < interface->inputs.count; i++)
        feed(network, &interface->inputs.items[i]);
    return true;
}

/* Cuts. */

static const struct tf_port *find_port(struct tf_ports ports, const char *name) {
    for (size_t i = 0; i < ports.count; i++)
        if (strcmp(ports.items[i].name, name) == 0)
            return &ports.items[i];
    return NULL;
}

/* A tensor's name may leave out scopes at its start, if that leaves no doubt. */
static struct tf_edge find_tensor(const struct tf_interface *interface, const char *option,
                                  const char *name) {
    const struct tf_network *network = interface->network;
    struct tf_edge edge = qrt_tf_find(network, name);
    struct name_list similar = {.limit = LISTED_NAMES};
    int length = (int)strcspn(name, ":"), endings = 0;
    const char *ending = qrt_format(network->region, "/%.*s", length, name), *whole = NULL;
    for (size_t i = 0; !edge.node && i < network->nodes.count; i++) {
        const struct tf_node *node = network->nodes.items[i];
        const char *tail = node->name + max_i64((int64_t)strlen(node->name) - length - 1, 0);
        if (node->in_body || tf_is(node, "Const ReadVariableOp") ||
            !strcasestr(node->name, ending + 1))
            continue;
        qrt_name_list_add(network->region, &similar, node->name);
        if (strcmp(tail, ending) == 0 && endings++ == 0)
            whole = qrt_format(network->region, "%s%s", node->name, name + length);
    }
    if (endings == 1)
        edge = qrt_tf_find(network, whole);
    if (!edge.node)
        qrt_error_set(network->error, QRT_FAILED,
                      "--%s names '%s', which is no tensor of the model; similar ones are %s",
                      option, name, qrt_name_list_text(network->region, &similar));
    return edge;
}

/* No op says the type of its output in one way, and one that has its default may not say it at all.
 */
static int32_t output_type(const struct tf_node *node) {
    static const char *const attributes[] = {"dtype",       "DstT",    "out_type",
                                             "output_type", "Tparams", "T"};
    if (tf_is(node, "Equal NotEqual Less LessEqual Greater GreaterEqual LogicalNot LogicalAnd "
                    "LogicalOr All Any"))
        return TF_BOOL;
    for (size_t i = 0; i < COUNT_OF(attributes); i++)
        if (qrt_tf_find_attribute(node, attributes[i])->has_type &&
            !tf_is(node, "ComplexAbs Angle Real Imag"))
            return qrt_tf_find_attribute(node, attributes[i])->type;
    return tf_is(node, "DecodeJpeg DecodePng DecodeImage DecodeBmp") ? TF_U8 : TF_F32;
}

static struct tf_port describe(const struct tf_interface *interface, const char *name,
                               struct tf_edge edge) {
    const Qrt__Tf__Attribute__List *noted =
        qrt_tf_find_attribute(edge.node, "_output_shapes")->list;
    const tf_shape *shape = qrt_tf_find_attribute(edge.node, "shape")->shape;
    if (shape && shape->n_dims == 0 && interface->old_shapes && tf_is(edge.node, "Placeholder"))
        shape = NULL;
    if (!shape && noted && (size_t)edge.index < noted->n_shapes)
        shape = noted->shapes[edge.index];
    return (struct tf_port){name, edge, output_type(edge.node), shape};
}

bool qrt_tf_cut(struct tf_interface *interface) {
    const struct tf_network *network = interface->network;
    const struct import_request *request = interface->request;
    struct tf_ports outputs = {0};
    for (size_t i = 0; i < request->output_count; i++) {
        const char *name = request->outputs[i];
        const struct tf_port *own = find_port(interface->outputs, name);
        struct tf_port port = {name,
                               .edge = own ? own->edge : find_tensor(interface, "outputs", name)};
        if (!port.edge.node)
            return false;
        if (!find_port(outputs, name))
            APPEND(network->region, outputs.items, outputs.count, port);
    }
    interface->outputs = outputs.count ? outputs : interface->outputs;
    for (size_t i = 0; i < request->input_count; i++) {
        if (find_port(interface->inputs, request->inputs[i]))
            continue;
        struct tf_edge edge = find_tensor(interface, "inputs", request->inputs[i]);
        if (!edge.node)
            return false;
        struct tf_port port = describe(interface, request->inputs[i], edge);
        feed(network, &port);
        APPEND(network->region, interface->inputs.items, interface->inputs.count, port);
    }
    return interface->outputs.count > 0 ||
           qrt_fail(network->error,
                    "the model has no outputs, so it may be truncated; if it is not, "
                    "name some with --outputs");
}

/* The graph's inputs. */

static bool declare(const struct tf_port *port, struct declared_input *input, qrt_error *error) {
    if (!qrt_tf_type(port->type, &input->type, error))
        return false;
    if (!port->shape || port->shape->unknown_rank)
        return true;
    if (port->shape->n_dims > QRT_MAX_RANK)
        return qrt_fail(error, "it has more than %d dimensions", QRT_MAX_RANK);
    input->rank = (int)port->shape->n_dims;
    for (int axis = 0; axis < input->rank; axis++) {
        const Qrt__Tf__Shape__Dimension *dim = port->shape->dims[axis];
        input->dims[axis].size = dim->size;
        if (dim->size < 0 && dim->name && *dim->name)
            input->dims[axis].symbol = dim->name;
    }
    return true;
}

bool qrt_tf_add_inputs(struct tf_interface *interface, struct graph *graph) {
    const struct tf_network *network = interface->network;
    const struct import_request *request = interface->request;
    struct tf_ports *ports = &interface->inputs;
    for (size_t i = 0; i < network->nodes.count; i++) {
        struct tf_node *node = network->nodes.items[i];
        if (node->needed && (tf_is(node, "Placeholder") || node->assigned.node))
            APPEND(network->region, ports->items, ports->count,
                   describe(interface, node->name, (struct tf_edge){node, 0}));
    }
    struct declared_input *inputs = NEW(network->region, struct declared_input, ports->count);
    bool cut = request->input_count > 0 || request->output_count > 0;
    for (size_t i = 0; i < ports->count; i++) {
        const struct tf_port *port = &ports->items[i];
        inputs[i] = (struct declared_input){port->name, .unused = cut && !port->edge.node->needed,
                                            .rank = -1};
        if (!declare(port, &inputs[i], network->error) && !inputs[i].unused)
            return qrt_with_context(network->error, "input '%s'", port->name);
    }
    if (!qrt_add_inputs(graph, inputs, ports->count, request))
        return false;
    for (size_t i = 0, next = 0; i < ports->count; i++)
        if (!inputs[i].unused) {
            ports->items[i].edge.node->outputs = &graph->inputs[next++];
            ports->items[i].edge.node->output_count = 1;
        }
    return true;
}
