/* The index is a LevelDB table:
 *
 *     file     blocks, then a footer of 48 bytes: two handles, padding and the magic number
 *     handle   a block's offset and size, as varints; the footer's second names the index block,
 *              whose values are the handles of the data blocks
 *     block    entries, u32 restart points, their u32 count; then, outside its size, a byte for its
 *              compression and a masked CRC-32C of all that
 *     entry    three varints: the bytes that its key shares with the one before, the other bytes of
 *              its key, and those of its value; then those bytes */
#include "importers/tensorflow/bundle.h"

#include "importers/common/protobuf.h"
#include "importers/data/bytes.h"
#include "importers/data/tfrecord.h"

#include <inttypes.h>

#define TABLE_MAGIC UINT64_C(0xdb4775248b80fb57)
#define ADVICE "copy the SavedModel's whole folder, or export it again"

enum { FOOTER_BYTES = 48, TRAILER_BYTES = 5, LONGEST_KEY = 1 << 16 };

static bool take(struct bytes *rest, uint64_t size, struct bytes *part) {
    if (size > rest->size)
        return false;
    *part = (struct bytes){rest->data, size};
    *rest = bytes_after(*rest, size);
    return true;
}

static bool take_varints(struct bytes *rest, uint64_t *values, int count) {
    for (int i = 0; i < count; i++)
        if (qrt_protobuf_varint(rest, &values[i]) != PROTOBUF_SOUND)
            return false;
    return true;
}

/* The entries of the block that `handle` starts with. */
static bool find_block(struct bytes file, struct bytes handle, struct bytes *entries) {
    uint64_t place[2];
    struct bytes before, block, trailer;
    if (!take_varints(&handle, place, 2) || !take(&file, place[0], &before) ||
        !take(&file, place[1], &block) || !take(&file, TRAILER_BYTES, &trailer) || block.size < 4)
        return false;
    uint64_t tail = 4 * (load_little(block.data + block.size - 4, 4) + 1);
    return trailer.data[0] == 0 && /* TensorFlow compresses no index. */
           qrt_tfrecord_checksum((struct bytes){block.data, block.size + 1}) ==
               load_little(trailer.data + 1, 4) &&
           tail <= block.size && take(&block, block.size - tail, entries);
}

/* Replaces `key`, which is that of the entry before. */
static bool take_entry(struct region *region, struct bytes *entries, struct bytes *key,
                       struct bytes *value) {
    uint64_t sizes[3];
    struct bytes ending;
    if (!take_varints(entries, sizes, 3) || sizes[0] > key->size ||
        !take(entries, sizes[1], &ending) || !take(entries, sizes[2], value) ||
        sizes[0] + sizes[1] > LONGEST_KEY)
        return false;
    uint8_t *text = NEW(region, uint8_t, sizes[0] + sizes[1] + 1);
    memcpy(text, key->data, sizes[0]);
    memcpy(text + sizes[0], ending.data, ending.size);
    *key = (struct bytes){text, sizes[0] + sizes[1]};
    return true;
}

static bool read_block(const struct bundle *bundle, struct bytes file, struct bytes handle,
                       bool is_index) {
    struct bytes entries, key = {file.data, 0}, value;
    if (!find_block(file, handle, &entries))
        return false;
    while (entries.size > 0) {
        if (!take_entry(bundle->region, &entries, &key, &value) ||
            (is_index && !read_block(bundle, file, value, false)))
            return false;
        /* The key of a partitioned variable's slice starts with a zero. */
        if (!is_index && strlen((const char *)key.data) == key.size)
            qrt_name_map_set(bundle->entries, (const char *)key.data,
                             qrt_duplicate(bundle->region, &value, sizeof value));
    }
    return true;
}

static bool read_table(const struct bundle *bundle, struct bytes file) {
    if (file.size < FOOTER_BYTES || load_little(file.data + file.size - 8, 8) != TABLE_MAGIC)
        return false;
    struct bytes footer = bytes_after(file, file.size - FOOTER_BYTES);
    uint64_t unused[2];
    return take_varints(&footer, unused, 2) && read_block(bundle, file, footer, true);
}

static const void *find_entry(const struct bundle *bundle, const char *key,
                              const ProtobufCMessageDescriptor *type) {
    const struct bytes *value = qrt_name_map_get(bundle->entries, key);
    enum protobuf_fault fault;
    return value ? qrt_protobuf_unpack(bundle->region, type, *value, &fault) : NULL;
}

static bool map_part(struct region *region, const char *path, struct bytes *file,
                     qrt_error *error) {
    qrt_error cause;
    return qrt_file_map(region, path, file, &cause) ||
           qrt_fail(error, "%s; " ADVICE, cause.message);
}

static bool open_index(struct bundle *bundle, qrt_error *error) {
    const char *path = qrt_format(bundle->region, "%s.index", bundle->prefix);
    struct bytes file;
    if (!map_part(bundle->region, path, &file, error))
        return false;
    bundle->entries = qrt_name_map_create(bundle->region);
    bundle->shards = qrt_name_map_create(bundle->region);
    const Qrt__Tf__BundleHeader *header =
        read_table(bundle, file) ? find_entry(bundle, "", &qrt__tf__bundle_header__descriptor)
                                 : NULL;
    if (!header)
        return qrt_fail(error, "'%s' is truncated or damaged; " ADVICE, path);
    bundle->shard_count = header->shard_count;
    return !header->big_endian ||
           qrt_fail(error, "'%s' is big-endian; load the model and save it again on x86 or Arm",
                    path);
}

static bool find_content(const struct bundle *bundle, const Qrt__Tf__BundleEntry *entry,
                         struct bytes *content, qrt_error *error) {
    const char *path = qrt_format(bundle->region, "%s.data-%05" PRId32 "-of-%05" PRId32,
                                  bundle->prefix, entry->shard, bundle->shard_count);
    struct bytes *shard = qrt_name_map_get(bundle->shards, path);
    if (!shard) {
        shard = NEW(bundle->region, struct bytes, 1);
        if (!map_part(bundle->region, path, shard, error))
            return false;
        qrt_name_map_set(bundle->shards, path, shard);
    }
    struct bytes rest = *shard, before;
    if (!take(&rest, entry->offset, &before) || !take(&rest, entry->size, content))
        return qrt_fail(error, "'%s' is truncated; " ADVICE, path);
    return qrt_tfrecord_checksum(*content) == entry->checksum ||
           qrt_fail(error, "'%s' is damaged: a checksum differs; " ADVICE, path);
}

bool qrt_tf_bundle_read(struct bundle *bundle, const char *key, struct array *array,
                        qrt_error *error) {
    if (!bundle->entries && !open_index(bundle, error))
        return false;
    const Qrt__Tf__BundleEntry *entry = find_entry(bundle, key, &qrt__tf__bundle_entry__descriptor);
    if (!entry)
        return qrt_fail(error, "'%s.index' has no '%s', so it is another model's; " ADVICE,
                        bundle->prefix, key);
    if (entry->n_slices > 0)
        return qrt_fail(error,
                        "'%s' is saved in partitions, which is not supported; freeze the "
                        "graph, or save it without a partitioner",
                        key);
    struct bytes content;
    if (!qrt_tf_type(entry->type, &array->type, error) ||
        !find_content(bundle, entry, &content, error) ||
        !qrt_tf_decode(bundle->region, entry->type, entry->shape, content, array, error))
        return false;
    qrt_file_release(content);
    return true;
}
