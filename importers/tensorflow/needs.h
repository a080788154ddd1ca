/* Which nodes the outputs depend on. Of an If or While, only the outputs that are used count. */
#ifndef QRT_IMPORTERS_TENSORFLOW_NEEDS_H
#define QRT_IMPORTERS_TENSORFLOW_NEEDS_H

#include "importers/tensorflow/network.h"

/* Marks what `edge` depends on, and adds the nodes that this newly marks to `needed`. */
void qrt_tf_need(const struct tf_network *network, struct tf_edge edge, struct tf_nodes *needed);

/* Takes all marks off. */
void qrt_tf_need_nothing(struct tf_nodes *needed);

/* Fails with a list of all the ops among them that are not supported. */
bool qrt_tf_check_supported(const struct tf_network *network, struct tf_nodes needed);

#endif
