/* Rewrites of a network, which leave only what translation knows. They run in this order. */
#ifndef QRT_IMPORTERS_TENSORFLOW_REWRITE_H
#define QRT_IMPORTERS_TENSORFLOW_REWRITE_H

#include "importers/tensorflow/network.h"

#define TF_VARIABLES "VarHandleOp VariableV2 Variable"
#define TF_RANDOM_OPS                                                                              \
    "RandomUniform RandomUniformInt RandomStandardNormal TruncatedNormal RandomShuffle "           \
    "Multinomial StatelessRandomUniform StatelessRandomUniformV2 StatelessRandomUniformIntV2 "     \
    "StatelessRandomUniformFullIntV2 StatelessRandomNormal StatelessRandomNormalV2 "               \
    "StatelessTruncatedNormalV2 StatefulUniform StatefulUniformFullInt RngReadAndSkip"

/* Before inlining: a placeholder that says whether the model is being trained becomes false,
 * unless it is among those that are `fed`. */
void qrt_tf_end_training(struct tf_network *network, const char *const *fed, size_t fed_count);

/* TensorFlow 1's Switch and Merge become If and While, and its TensorArrays become lists. */
bool qrt_tf_structure_frames(struct tf_network *network);

/* Gives each variable its key, and makes each read stand for the value that it would get. */
void qrt_tf_resolve_variables(struct tf_network *network);

/* Takes out augmentation and dropout layers that were exported while they were active.
 * It looks only at the nodes that are marked as needed. */
void qrt_tf_remove_random_layers(struct tf_network *network);

/* A convolution between SpaceToBatchND and BatchToSpaceND becomes a dilated one. */
void qrt_tf_restore_dilations(struct tf_network *network);

/* The nodes that a frozen graph was kept for: those that nothing consumes, except for training. */
struct tf_nodes qrt_tf_find_sinks(struct tf_network *network);

/* A Const of i64 that is not in the network's list. `shape` has a rank of 2 at most. */
struct tf_edge qrt_tf_make_literal(const struct tf_network *network, const char *name,
                                   qrt_shape shape, const int64_t *items);

#endif
