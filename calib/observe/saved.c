#include "calib/observe/saved.h"

#include "calib/observe/fingerprint.h"
#include "runtime/tensor.h"

#include <zlib.h>

#define MAGIC "QRTSTATS"
enum { VERSION = 1, MAX_ZLIB_RATIO = 1032 };

struct header {
    char magic[8];
    uint32_t version, fingerprint;
    uint64_t body_bytes;
};
_Static_assert(sizeof(struct header) == 24, "on disk");

/* The body up to the witnesses is a list of fields, each of which merges in its own way. */

enum field_kind { FIELD_NAME, FIELD_LOWS, FIELD_HIGHS, FIELD_FLOATS, FIELD_DOUBLES, FIELD_COUNTS };

struct field {
    enum field_kind kind;
    void *data;
    size_t bytes;
};

struct fields {
    struct region *region;
    struct field *items;
    size_t count;
};

#define ADD_FIELD(fields, kind, array, length)                                                     \
    APPEND((fields)->region, (fields)->items, (fields)->count,                                     \
           (struct field){kind, (void *)(array), (size_t)(length) * sizeof *(array)})

static void list_value(struct fields *fields, const struct statistics *statistics,
                       const struct value *value) {
    const struct tensor_statistics *tensor = statistics->tensors[value->id];
    const struct patch_statistics *layer = statistics->layers[value->id];
    ADD_FIELD(fields, FIELD_NAME, value->name, strlen(value->name) + 1);
    if (tensor) {
        ADD_FIELD(fields, FIELD_COUNTS, tensor->histogram->counts, 2 * SIDE_BINS);
        ADD_FIELD(fields, FIELD_LOWS, tensor->low, tensor->channels);
        ADD_FIELD(fields, FIELD_HIGHS, tensor->high, tensor->channels);
        ADD_FIELD(fields, FIELD_DOUBLES, tensor->sums, tensor->channels);
        ADD_FIELD(fields, FIELD_DOUBLES, tensor->squares, tensor->channels);
        ADD_FIELD(fields, FIELD_COUNTS, tensor->nonzero, tensor->channels);
    }
    if (layer) {
        int64_t groups = layer->groups;
        ADD_FIELD(fields, FIELD_COUNTS, &layer->rows, 1);
        ADD_FIELD(fields, FIELD_DOUBLES, layer->sums, groups * layer->outer * layer->inner);
        ADD_FIELD(fields, FIELD_FLOATS, layer->inner_products,
                  groups * layer->inner * layer->block);
        ADD_FIELD(fields, FIELD_FLOATS, layer->outer_products,
                  groups * layer->outer * layer->outer);
    }
}

static struct fields list_fields(struct region *region, const struct statistics *statistics) {
    const struct graph *graph = statistics->graph;
    struct fields fields = {.region = region};
    ADD_FIELD(&fields, FIELD_COUNTS, &statistics->samples, 1);
    for (int i = 0; i < graph->input_count; i++)
        list_value(&fields, statistics, graph->inputs[i]);
    for (const struct node *node = graph->first; node; node = node->next)
        for (int i = 0; i < node->output_count; i++)
            list_value(&fields, statistics, node->outputs[i]);
    return fields;
}

/* Saving. */

static void list_inputs(struct fields *fields, const struct array *inputs, int count) {
    for (const struct array *input = inputs; input < END_OF(inputs, count); input++) {
        ADD_FIELD(fields, FIELD_COUNTS, input->shape.dims, input->shape.rank);
        ADD_FIELD(fields, FIELD_COUNTS, (const char *)input->data,
                  qrt_tensor_bytes(input->type, &input->shape));
    }
}

static void list_samples(struct fields *fields, const struct statistics *statistics) {
    int input_count = statistics->graph->input_count;
    ADD_FIELD(fields, FIELD_COUNTS, &statistics->witness_count, 1);
    for (int w = 0; w < statistics->witness_count; w++) {
        ADD_FIELD(fields, FIELD_COUNTS, &statistics->witnesses[w].hash, 1);
        list_inputs(fields, statistics->witnesses[w].inputs, input_count);
    }
    ADD_FIELD(fields, FIELD_COUNTS, &statistics->unseen_count, 1);
    for (int i = 0; i < statistics->unseen_count; i++)
        list_inputs(fields, statistics->unseen[i].inputs, input_count);
}

bool qrt_statistics_save(const struct statistics *statistics, struct saved_statistics *saved,
                         qrt_error *error) {
    struct region *scratch = qrt_region_child(statistics->region);
    struct fields fields = list_fields(scratch, statistics);
    list_samples(&fields, statistics);
    struct header header = {.version = VERSION, .fingerprint = qrt_fingerprint(statistics->graph)};
    memcpy(header.magic, MAGIC, sizeof header.magic);
    for (size_t i = 0; i < fields.count; i++)
        header.body_bytes += fields.items[i].bytes;
    Bytef *body = NEW(scratch, Bytef, header.body_bytes), *end = body;
    for (size_t i = 0; i < fields.count; i++)
        end = mempcpy(end, fields.items[i].data, fields.items[i].bytes);

    uLongf size = compressBound(header.body_bytes);
    Bytef *bytes = NEW(statistics->region, Bytef, sizeof header + size);
    int status = compress2(mempcpy(bytes, &header, sizeof header), &size, body, header.body_bytes,
                           Z_BEST_SPEED);
    qrt_region_clear(scratch);
    *saved = (struct saved_statistics){"statistics", bytes, sizeof header + size};
    return status == Z_OK || qrt_fail(error, "cannot compress the statistics: %s", zError(status));
}

/* Merging. */

struct reader {
    struct region *region;
    const Bytef *next;
    size_t left;
};

/* An aligned copy of the next bytes, or NULL if there are too few. */
static void *take(struct reader *reader, size_t bytes) {
    if (bytes > reader->left)
        return NULL;
    reader->next += bytes;
    reader->left -= bytes;
    return qrt_duplicate(reader->region, reader->next - bytes, bytes);
}

static bool merge_floats(const struct field *field, const float *from) {
    float *to = field->data;
    for (size_t i = 0; i < field->bytes / sizeof *to; i++) {
        if (!isfinite(from[i]))
            return false;
        to[i] = field->kind == FIELD_LOWS    ? fminf(to[i], from[i])
                : field->kind == FIELD_HIGHS ? fmaxf(to[i], from[i])
                                             : to[i] + from[i];
    }
    return true;
}

static bool merge_doubles(double *to, const double *from, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!isfinite(to[i] += from[i]))
            return false;
    return true;
}

static bool merge_counts(int64_t *to, const int64_t *from, size_t count) {
    const int64_t limit = INT64_MAX / (4 * (int64_t)SIDE_BINS); /* So that a histogram adds up. */
    for (size_t i = 0; i < count; i++)
        if (from[i] < 0 || from[i] > limit || (to[i] += from[i]) > limit)
            return false;
    return true;
}

static bool merge_field(const struct field *field, const void *from) {
    switch (field->kind) {
    case FIELD_NAME:
        return memcmp(field->data, from, field->bytes) == 0;
    case FIELD_DOUBLES:
        return merge_doubles(field->data, from, field->bytes / sizeof(double));
    case FIELD_COUNTS:
        return merge_counts(field->data, from, field->bytes / sizeof(int64_t));
    default:
        return merge_floats(field, from);
    }
}

static bool read_array(struct reader *reader, const struct value *input, struct array *array) {
    *array = (struct array){input->type, {.rank = (size_t)input->shape.rank}, NULL};
    const int64_t *dims = take(reader, array->shape.rank * sizeof *dims);
    size_t bytes = (size_t)qrt_type_bytes(input->type);
    for (size_t axis = 0; dims && axis < array->shape.rank; axis++) {
        array->shape.dims[axis] = dims[axis];
        if (dims[axis] < 0 || __builtin_mul_overflow(bytes, dims[axis], &bytes))
            return false;
    }
    array->data = dims ? take(reader, bytes) : NULL;
    return array->data;
}

static struct array *read_inputs(struct reader *reader, const struct graph *graph) {
    struct array *inputs = NEW(reader->region, struct array, graph->input_count);
    for (int i = 0; i < graph->input_count; i++)
        if (!read_array(reader, graph->inputs[i], &inputs[i]))
            return NULL;
    return inputs;
}

static bool merge_witnesses(struct statistics *statistics, struct reader *reader) {
    const int *count = take(reader, sizeof *count);
    for (int w = 0; count && w < *count; w++) {
        const uint32_t *hash = take(reader, sizeof *hash);
        const struct array *inputs = hash ? read_inputs(reader, statistics->graph) : NULL;
        if (!inputs)
            return false;
        qrt_statistics_offer(statistics, *hash, inputs);
    }
    return count && (statistics->witness_count || !statistics->samples);
}

static bool read_unseen(struct statistics *statistics, struct reader *reader) {
    reader->region = statistics->unseen_region;
    qrt_region_clear(reader->region);
    statistics->unseen = NULL;
    statistics->unseen_count = 0;
    const int *count = take(reader, sizeof *count);
    for (int i = 0; count && i < *count; i++) {
        struct sample sample = {"in saved statistics", read_inputs(reader, statistics->graph),
                                NO_LABEL, false};
        if (!sample.inputs)
            return false;
        APPEND(reader->region, statistics->unseen, statistics->unseen_count, sample);
    }
    return count && reader->left == 0;
}

static bool merge_body(struct statistics *statistics, struct reader *reader, qrt_error *error) {
    struct fields fields = list_fields(reader->region, statistics);
    const char *name = "", *remedy = "gather them again with the same --shape";
    for (const struct field *field = fields.items; field < END_OF(fields.items, fields.count);
         field++) {
        const void *from = take(reader, field->bytes);
        if (!from || !merge_field(field, from))
            return qrt_fail(error, "the statistics do not fit tensor '%s'; %s", name, remedy);
        if (field->kind == FIELD_NAME)
            name = field->data;
    }
    return (merge_witnesses(statistics, reader) && read_unseen(statistics, reader)) ||
           qrt_fail(error, "the statistics do not fit the model's inputs; %s", remedy);
}

static bool merge(struct statistics *statistics, const struct saved_statistics *saved,
                  struct region *scratch, qrt_error *error) {
    struct header header;
    if (saved->size < sizeof header || memcmp(saved->bytes, MAGIC, sizeof header.magic) != 0)
        return qrt_fail(error, "expected statistics that qrt saved, found another kind of file");
    memcpy(&header, saved->bytes, sizeof header);
    if (header.version != VERSION)
        return qrt_fail(error, "expected statistics of version %d, found %u; gather them again",
                        VERSION, header.version);
    if (header.fingerprint != qrt_fingerprint(statistics->graph))
        return qrt_fail(error, "these statistics are of another model, or of this one with other "
                               "shapes, outputs or passes; gather them again");
    uLongf size = header.body_bytes / MAX_ZLIB_RATIO <= saved->size ? header.body_bytes : 0;
    Bytef *body = NEW(scratch, Bytef, size);
    if (uncompress(body, &size, (const Bytef *)saved->bytes + sizeof header,
                   saved->size - sizeof header) != Z_OK ||
        size != header.body_bytes)
        return qrt_fail(error, "the statistics are truncated or damaged; gather them again");
    return merge_body(statistics, &(struct reader){scratch, body, size}, error);
}

bool qrt_statistics_merge(struct statistics *statistics, const struct saved_statistics *saved,
                          qrt_error *error) {
    struct region *scratch = qrt_region_child(statistics->region);
    bool done = merge(statistics, saved, scratch, error);
    qrt_region_clear(scratch);
    return done || qrt_with_context(error, "%s", saved->name);
}
