#include "importers/data/tfrecord.h"

#include "importers/common/protobuf.h"
#include "importers/data/bytes.h"
#include "importers/data/image.h"
#include "importers/data/labels.h"
#include "runtime/checksum.h"

#include "example.pb-c.h"

enum { LENGTH_BYTES = 8, CHECKSUM_BYTES = 4, HEADER_BYTES = LENGTH_BYTES + CHECKSUM_BYTES };
enum { RECORDS_BETWEEN_RELEASES = 256 };

struct record {
    const struct data_file *shard;
    size_t number;     /* In its shard, from 0. */
    struct bytes data; /* Followed by its checksum. */
};

struct records {
    struct record *items;
    size_t count;
};

uint32_t qrt_tfrecord_checksum(struct bytes bytes) {
    uint32_t crc = qrt_crc32c(bytes.data, bytes.size);
    return (crc >> 15 | crc << 17) + 0xA282EAD8U;
}

static bool checksum_follows(struct bytes bytes) {
    return qrt_tfrecord_checksum(bytes) == load_little(bytes.data + bytes.size, CHECKSUM_BYTES);
}

bool qrt_is_tfrecord(struct bytes bytes) {
    return bytes.size >= HEADER_BYTES && checksum_follows((struct bytes){bytes.data, LENGTH_BYTES});
}

static bool index_shard(struct region *region, const struct data_file *shard,
                        struct records *records, qrt_error *error) {
    struct bytes rest = shard->bytes;
    for (size_t number = 0; rest.size > 0; number++) {
        bool framed = rest.size >= HEADER_BYTES + CHECKSUM_BYTES;
        if (framed && !qrt_is_tfrecord(rest))
            return qrt_fail(error, "record %zu is damaged: its length fails its checksum", number);
        if (!framed ||
            load_little(rest.data, LENGTH_BYTES) > rest.size - HEADER_BYTES - CHECKSUM_BYTES)
            return qrt_fail(error, "record %zu is truncated", number);
        struct bytes data = {rest.data + HEADER_BYTES, load_little(rest.data, LENGTH_BYTES)};
        APPEND(region, records->items, records->count, (struct record){shard, number, data});
        rest = bytes_after(rest, HEADER_BYTES + data.size + CHECKSUM_BYTES);
        if (number % RECORDS_BETWEEN_RELEASES == 0 || rest.size == 0)
            qrt_file_release(shard->bytes);
    }
    return true;
}

/* A feature's values: the bytes of its first string, or its numbers. */
struct values {
    struct bytes bytes;
    qrt_type type; /* 0 for a string. */
};

static struct values values_of(const Qrt__Record__Feature *feature) {
    const Qrt__Record__BytesList *strings = feature ? feature->bytes_list : NULL;
    const Qrt__Record__FloatList *floats = feature ? feature->float_list : NULL;
    const Qrt__Record__Int64List *integers = feature ? feature->int64_list : NULL;
    if (floats)
        return (struct values){{(const uint8_t *)floats->value, floats->n_value * sizeof(float)},
                               QRT_F32};
    if (integers)
        return (struct values){
            {(const uint8_t *)integers->value, integers->n_value * sizeof(int64_t)}, QRT_I64};
    if (strings && strings->n_value > 0)
        return (struct values){.bytes = {strings->value[0].data, strings->value[0].len}};
    return (struct values){0};
}

/* A string that is no image holds bare values: one byte for each, if that is its size. */
static qrt_type type_of_string(const struct filling *filling, const qrt_port *port, size_t size) {
    if (filling->request->options.raw_type)
        return (qrt_type)filling->request->options.raw_type;
    bool bytes = port->type == QRT_F32 && size == qrt_tensor_bytes(QRT_U8, &port->min);
    return bytes ? QRT_U8 : port->type;
}

static bool fill_from_feature(struct filling *filling, int input, struct values values,
                              qrt_error *error) {
    const qrt_port *port = &filling->request->signature.inputs[input];
    if (!values.type && qrt_is_image(values.bytes))
        return qrt_fill_from_image(filling, input, values.bytes, error);
    struct element element = qrt_element_of(
        values.type ? values.type : type_of_string(filling, port, values.bytes.size));
    int64_t count = (int64_t)values.bytes.size / element.bytes;
    struct stored array = qrt_stored_dense(element, (qrt_shape){2, {1, count}}, values.bytes.data);
    bool is_sequence = count > 0 && (size_t)(count * element.bytes) == values.bytes.size &&
                       qrt_array_fit(&filling->request->signature, input, &array) != ARRAY_MISFITS;
    return (is_sequence ||
            qrt_shape_values(filling->region, port, element, values.bytes, &array, error)) &&
           qrt_fill_from_array(filling, input, &array, error);
}

static bool label_from_feature(struct filling *filling, struct values values, qrt_error *error) {
    if (!values.type || values.bytes.size == 0)
        return qrt_fail(error, "it holds no numbers; choose the labels with --label-feature");
    struct element element = qrt_element_of(values.type);
    qrt_shape shape = {1, {(int64_t)values.bytes.size / element.bytes}};
    struct stored array = qrt_stored_dense(element, shape, values.bytes.data);
    return qrt_label_sample(filling, &array, error);
}

static bool fill_from_features(const struct source *source, const Qrt__Record__Features *features,
                               struct filling *filling, qrt_error *error) {
    struct region *region = filling->region;
    struct texts names = {NEW(region, const char *, features->n_feature), features->n_feature};
    for (size_t i = 0; i < names.count; i++)
        names.items[i] = features->feature[i]->key;
    int place = -1;
    for (int input = 0; input < (int)source->request->signature.input_count; input++) {
        if (!qrt_source_fills(source, input))
            continue;
        if (!qrt_find_feature(source, region, names, input, &place, error))
            return false;
        if (!fill_from_feature(filling, input, values_of(features->feature[place]->value), error))
            return qrt_with_context(error, "feature '%s'", names.items[place]);
    }
    if (!qrt_find_label_feature(region, source->request, names, &place, error))
        return false;
    return place < 0 ||
           label_from_feature(filling, values_of(features->feature[place]->value), error) ||
           qrt_with_context(error, "feature '%s'", names.items[place]);
}

static bool read_record(const struct source *source, int64_t index, struct filling *filling,
                        qrt_error *error) {
    const struct record *record = (const struct record *)source->state + index;
    filling->sample->name =
        qrt_format(filling->region, "%s, record %zu", record->shard->path, record->number);
    if (!checksum_follows(record->data))
        return qrt_fail(error, "it is damaged: its data fails its checksum");
    enum protobuf_fault fault;
    const Qrt__Record__Example *example = qrt_protobuf_unpack(
        filling->region, &qrt__record__example__descriptor, record->data, &fault);
    qrt_file_release(record->shard->bytes);
    if (!example || !example->features)
        return qrt_fail(error, "it is no tf.train.Example");
    return fill_from_features(source, example->features, filling, error);
}

bool qrt_source_of_records(struct source *source, const struct data_file *shards, size_t count,
                           qrt_error *error) {
    const struct data_request *request = source->request;
    struct records records = {0};
    for (size_t i = 0; i < count; i++) {
        qrt_error fault;
        if (!qrt_progress(request->reporter, "finding records", (int64_t)i, (int64_t)count, error))
            return false;
        if (index_shard(source->region, &shards[i], &records, &fault))
            continue;
        if (!request->options.skip_bad)
            return count == 1 ? qrt_fail(error, "%s", fault.message)
                              : qrt_fail(error, "shard '%s': %s", shards[i].path, fault.message);
        qrt_warn(request->reporter, "skipped the rest of '%s': %s", shards[i].path, fault.message);
    }
    source->count = (int64_t)records.count;
    source->state = records.items;
    source->read = read_record;
    return records.count > 0 || qrt_fail(error, "it holds no records");
}
