/* A checkpoint: PREFIX.index, which says where each tensor lies in the PREFIX.data-* files. */
#ifndef QRT_IMPORTERS_TENSORFLOW_BUNDLE_H
#define QRT_IMPORTERS_TENSORFLOW_BUNDLE_H

#include "calib/graph/name_map.h"
#include "importers/tensorflow/tensor.h"

/* Starts as {region, prefix}. No file is opened until a tensor is read from it. */
struct bundle {
    struct region *region;
    const char *prefix;
    struct name_map *entries, *shards; /* Both hold struct bytes. */
    int32_t shard_count;
};

/* Verifies the tensor's checksum. */
bool qrt_tf_bundle_read(struct bundle *bundle, const char *key, struct array *array,
                        qrt_error *error);

#endif
