/* From a SavedModel or a frozen graph to a graph: flatten, cut, rewrite, and translate. */
#include "importers/tensorflow/tensorflow.h"

#include "importers/common/protobuf.h"
#include "importers/tensorflow/needs.h"
#include "importers/tensorflow/ports.h"
#include "importers/tensorflow/rewrite.h"
#include "importers/tensorflow/translate.h"

#include <string.h>

enum { LAST_VERSION_OF_OLD_SHAPES = 21 };

/* Its schema's version, which is 1, and then the key of a meta graph. */
static bool is_saved_model(struct bytes file) {
    return qrt_has_magic(file, 0, "\x08\x01\x12", 3);
}

/* A frozen graph starts with a node, which starts with its name. */
bool qrt_is_tensorflow(struct bytes file) {
    size_t end = 1;
    while (end < file.size && end < 5 && file.data[end] >= 0x80)
        end++;
    return is_saved_model(file) ||
           (qrt_has_magic(file, 0, "\n", 1) && qrt_has_magic(file, end + 1, "\n", 1));
}

/* A frozen graph is given a meta graph that holds nothing else. */
static const tf_meta_graph *parse(struct region *region, struct bytes file, qrt_error *error) {
    enum protobuf_fault fault;
    tf_meta_graph *meta = NULL;
    if (is_saved_model(file)) {
        const Qrt__Tf__SavedModel *model =
            qrt_protobuf_unpack(region, &qrt__tf__saved_model__descriptor, file, &fault);
        for (size_t i = 0; model && i < model->n_graphs; i++) {
            const Qrt__Tf__MetaGraph__Notes *notes = model->graphs[i]->notes;
            if (!meta || (notes && notes->n_tags == 1 && strcmp(notes->tags[0], "serve") == 0))
                meta = model->graphs[i];
        }
    } else {
        meta = NEW(region, tf_meta_graph, 1);
        meta->graph = qrt_protobuf_unpack(region, &qrt__tf__graph__descriptor, file, &fault);
    }
    qrt_file_release(file);
    if (meta && meta->graph)
        return meta;
    qrt_error_set(error, QRT_FAILED, "the file is %s; download or export it again",
                  fault == PROTOBUF_TRUNCATED ? "truncated"
                                              : "damaged, or is no SavedModel or frozen graph");
    return NULL;
}

/* Of a SavedModel's calls, only the signature's and the one that restores variables are inlined. */
static bool flatten(struct tf_interface *interface, const tf_meta_graph *meta, bool saved,
                    struct graph *graph) {
    struct tf_network *network = interface->network;
    const struct import_request *request = interface->request;
    if (!saved && request->signature)
        return qrt_fail(network->error, "a frozen graph has no signatures; leave out --signature");
    if (saved && (meta->n_signatures > 0 || request->output_count == 0) &&
        !(graph->signature =
              qrt_tf_choose_signature(network->region, meta, request->signature, network->error)))
        return false;
    const tf_signature *signature = graph->signature ? graph->signature->message : NULL;
    if (!qrt_tf_link(network, meta->graph) || !qrt_tf_find_ports(interface, signature))
        return false;
    struct tf_node *restore =
        meta->saver ? qrt_tf_find(network, meta->saver->restore_node).node : NULL;
    if (restore)
        restore->consumers++;
    qrt_tf_end_training(network, request->inputs, request->input_count);
    return qrt_tf_inline(network, !saved);
}

static void need_outputs(const struct tf_interface *interface, struct tf_nodes *needed) {
    for (size_t i = 0; i < interface->outputs.count; i++)
        qrt_tf_need(interface->network, interface->outputs.items[i].edge, needed);
}

/* A plan holds no state. So a variable that a call reads and changes is an input and an output. */
static void expose_state(struct tf_interface *interface, struct tf_nodes *needed) {
    const struct tf_network *network = interface->network;
    for (size_t i = 0; i < needed->count; i++) {
        const struct tf_node *variable = needed->items[i];
        if (!variable->assigned.node)
            continue;
        struct tf_port next = {qrt_format(network->region, "%s/next", variable->name),
                               .edge = variable->assigned};
        APPEND(network->region, interface->outputs.items, interface->outputs.count, next);
        qrt_tf_need(network, next.edge, needed);
        qrt_warn(network->reporter,
                 "each call changes variable '%s', so it is an input; feed it output '%s' of the "
                 "run before",
                 variable->name, next.name);
    }
}

static bool rewrite(struct tf_interface *interface) {
    struct tf_network *network = interface->network;
    struct tf_nodes needed = {0};
    if (!qrt_tf_cut(interface) || !qrt_tf_structure_frames(network))
        return false;
    qrt_tf_resolve_variables(network);
    need_outputs(interface, &needed);
    qrt_tf_remove_random_layers(network);
    qrt_tf_restore_dilations(network);
    qrt_tf_need_nothing(&needed);
    need_outputs(interface, &needed);
    expose_state(interface, &needed);
    return qrt_tf_check_supported(network, needed);
}

static bool import(struct graph *graph, const struct import_request *request, struct bytes file) {
    struct region *region = graph->region;
    const tf_meta_graph *meta = parse(region, file, graph->error);
    if (!meta)
        return false;
    struct reporter silent = {.region = region};
    struct tf_network network = {region, request->reporter ? request->reporter : &silent,
                                 .error = graph->error};
    const Qrt__Tf__Graph__Versions *versions = meta->graph->versions;
    struct tf_interface interface = {&network, request,
                                     .old_shapes =
                                         versions && versions->has_producer &&
                                         versions->producer <= LAST_VERSION_OF_OLD_SHAPES};
    struct bundle bundle = {
        region, .prefix = qrt_path_beside(region, request->path, "variables/variables")};
    struct tf_translation translation = {&network, graph,
                                         .bundle = is_saved_model(file) ? &bundle : NULL};
    if (!flatten(&interface, meta, translation.bundle, graph) || !rewrite(&interface) ||
        !qrt_tf_add_inputs(&interface, graph))
        return false;
    for (size_t i = 0; i < interface.outputs.count; i++) {
        struct value *value = qrt_tf_value(&translation, interface.outputs.items[i].edge);
        if (!value)
            return false;
        qrt_graph_output(graph, interface.outputs.items[i].name, value);
    }
    return true;
}

struct graph *qrt_import_tensorflow(struct region *region, const struct import_request *request,
                                    struct bytes file, qrt_error *error) {
    struct graph *graph = qrt_graph_create(region, error);
    if (!import(graph, request, file)) {
        qrt_error_prefix(error, "'%s'", request->path);
        return NULL;
    }
    qrt_graph_prune(graph);
    return graph;
}
