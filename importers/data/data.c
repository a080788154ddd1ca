#include "importers/data/data.h"

#include "importers/data/labels.h"
#include "runtime/tensor.h"

#include <errno.h>
#include <glob.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Sample n of the data joins sample n of each source. */
struct joined {
    const struct data_request *request;
    struct source *sources;
    size_t source_count;
    const int64_t *labels;
};

static bool read_memory(const struct source *source, int64_t index, struct filling *filling,
                        qrt_error *error) {
    const struct memory_samples *memory = &source->request->options.memory;
    size_t count = source->request->signature.input_count;
    qrt_array *arrays = NEW(filling->region, qrt_array, count);
    filling->sample->name = qrt_format(filling->region, "memory[%" PRId64 "]", index);
    if (!memory->read(memory->user, (size_t)index, arrays, count, &filling->sample->label))
        return qrt_fail(error, "the callback could not give it");
    for (size_t i = 0; i < count; i++) {
        if (!arrays[i].data || !qrt_type_bytes(arrays[i].type) ||
            arrays[i].shape.rank > QRT_MAX_RANK)
            return qrt_fail(error, "the callback gave no valid array for input '%s'",
                            source->request->signature.inputs[i].name);
        struct stored array =
            qrt_stored_dense(qrt_element_of(arrays[i].type), arrays[i].shape, arrays[i].data);
        if (!qrt_fill_from_array(filling, (int)i, &array, error))
            return false;
    }
    return true;
}

static bool open_file(struct source *source, const struct data_file *file, qrt_error *error) {
    if (file->format == FORMAT_IMAGE)
        return qrt_source_of_files(source, (struct texts){&source->path, 1}, error);
    if (file->format == FORMAT_TFRECORD)
        return qrt_source_of_records(source, file, 1, error);
    if (file->format != FORMAT_UNKNOWN)
        return qrt_source_of_arrays(source, file, error);
    char *text = qrt_text_decode(source->region, file->bytes);
    if (!text)
        return qrt_fail(error, "it is no list, JPEG, PNG, BMP, .npy, .npz, IDX or TFRecord file; "
                               "if it holds bare values, end its name with .bin or .raw");
    return qrt_source_of_list(source, text, error);
}

static bool open_source(struct source *source, struct texts paths, qrt_error *error) {
    source->path = paths.items[0];
    struct stat status;
    struct data_file *file = NEW(source->region, struct data_file, 1);
    bool opened = false;
    if (paths.count > 1)
        return qrt_source_of_files(source, paths, error);
    if (stat(source->path, &status) == 0 && S_ISDIR(status.st_mode))
        opened = qrt_source_of_folder(source, error);
    else if (qrt_data_file_open(source->region, source->path, file, error))
        opened = open_file(source, file, error);
    else
        return false;
    return opened || qrt_with_context(error, "'%s'", source->path);
}

static void free_matches(void *matches) {
    globfree(matches);
}

/* Adds `path`, or what it matches as a shell pattern. */
static bool expand(struct region *region, const struct signature *signature, const char *path,
                   struct texts *paths, qrt_error *error) {
    if (access(path, F_OK) == 0) {
        APPEND(region, paths->items, paths->count, path);
        return true;
    }
    int reason = errno;
    glob_t *matches = NEW(region, glob_t, 1);
    qrt_region_defer(region, free_matches, matches);
    if (glob(path, GLOB_NOSORT, NULL, matches) == 0) {
        qrt_text_sort((struct texts){(const char **)matches->gl_pathv, matches->gl_pathc});
        for (size_t i = 0; i < matches->gl_pathc; i++)
            APPEND(region, paths->items, paths->count, matches->gl_pathv[i]);
        return true;
    }
    size_t length = strcspn(path, "=");
    if (path[length] && access(path + length + 1, F_OK) == 0)
        return qrt_fail(error, "the model has no input '%.*s', only %s", (int)length, path,
                        qrt_text_list(region, qrt_input_names(region, signature)));
    return qrt_fail(error, "cannot read '%s': %s", path, strerror(reason));
}

static bool add_source(struct region *region, struct joined *joined, int input, qrt_error *error) {
    const struct data_request *request = joined->request;
    struct texts paths = {0};
    for (size_t i = 0; i < request->options.paths.count; i++) {
        int target = EVERY_INPUT;
        const char *path =
            qrt_data_target(&request->signature, request->options.paths.items[i], &target);
        if (target == input && !expand(region, &request->signature, path, &paths, error))
            return false;
    }
    if (paths.count == 0)
        return true;
    struct source *source = &joined->sources[joined->source_count++];
    *source = (struct source){.region = region, .request = request, .input = input};
    return open_source(source, paths, error);
}

/* One source for every input, or else one for each. */
static bool open_sources(struct region *region, struct joined *joined, qrt_error *error) {
    const struct data_request *request = joined->request;
    const struct signature *signature = &request->signature;
    if (!add_source(region, joined, EVERY_INPUT, error))
        return false;
    bool shared = joined->source_count > 0;
    for (int input = 0; input < (int)signature->input_count; input++) {
        size_t before = joined->source_count;
        if (!add_source(region, joined, input, error))
            return false;
        if (shared && joined->source_count > before)
            return qrt_fail(error, "input '%s' is given by name, so '%s' needs a name too",
                            signature->inputs[input].name, joined->sources[0].path);
        if (!shared && joined->source_count == before)
            return qrt_fail(error, "input '%s' has no data; give it as %s=PATH",
                            signature->inputs[input].name, signature->inputs[input].name);
    }
    return true;
}

/* The source with the most samples. Any other has as many, or one that serves them all. */
static const struct source *find_leader(const struct joined *joined, qrt_error *error) {
    const struct source *leader = joined->sources;
    for (size_t i = 1; i < joined->source_count; i++) {
        const struct source *source = &joined->sources[i];
        if (source->count > 1 && leader->count > 1 && source->count != leader->count) {
            qrt_error_set(error, QRT_FAILED, "'%s' has %" PRId64 " samples, but '%s' has %" PRId64,
                          leader->path, leader->count, source->path, source->count);
            return NULL;
        }
        leader = source->count > leader->count ? source : leader;
    }
    return leader;
}

static bool fill_sample(const struct joined *joined, int64_t index, struct filling *filling,
                        qrt_error *error) {
    const struct data_request *request = joined->request;
    struct sample *sample = filling->sample;
    *sample = (struct sample){
        .inputs = NEW(filling->region, struct array, request->signature.input_count),
        .label = NO_LABEL,
    };
    qrt_error fault;
    for (size_t i = joined->source_count; i-- > 0 && !sample->skipped;) {
        const struct source *source = &joined->sources[i];
        sample->skipped = !source->read(source, source->count == 1 ? 0 : index, filling, &fault);
    }
    if (sample->skipped && !request->options.skip_bad)
        return qrt_fail(error, "sample '%s': %s", sample->name, fault.message);
    if (sample->skipped)
        qrt_warn(request->reporter, "skipped sample '%s': %s", sample->name, fault.message);
    return true;
}

static bool read_sample(const struct samples *samples, int64_t index, struct region *region,
                        struct sample *sample, qrt_error *error) {
    const struct joined *joined = samples->source;
    if (!fill_sample(joined, index, &(struct filling){region, joined->request, sample, false},
                     error))
        return false;
    if (sample->skipped || (!joined->labels && sample->label < 0))
        return true;
    int64_t offset = joined->request->options.label_offset;
    sample->label = (joined->labels ? joined->labels[index] : sample->label) + offset;
    return sample->label >= 0 ||
           qrt_fail(error, "sample '%s': --label-offset %" PRId64 " makes its label %" PRId64,
                    sample->name, offset, sample->label);
}

/* Learns from the first good sample what only reading can tell. */
static bool probe(struct region *region, const struct joined *joined, struct data *data,
                  qrt_error *error) {
    struct region *scratch = qrt_region_child(region);
    for (int64_t i = 0; i < data->samples.count; i++) {
        struct sample sample;
        struct filling filling = {scratch, joined->request, &sample, false};
        if (!qrt_progress(joined->request->reporter, "checking data", i, data->samples.count,
                          error) ||
            !fill_sample(joined, i, &filling, error))
            return false;
        qrt_region_clear(scratch);
        data->repeated = filling.repeated;
        data->samples.labelled = sample.label >= 0;
        if (!sample.skipped)
            return true;
    }
    return data->samples.count == 0 ||
           qrt_fail(error, "every sample of '%s' is bad", joined->sources[0].path);
}

bool qrt_data_open(struct region *region, const struct data_request *request, struct data *data,
                   qrt_error *error) {
    struct joined *joined = NEW(region, struct joined, 1);
    joined->request = request;
    joined->sources = NEW(region, struct source, request->signature.input_count + 1);
    if (request->options.paths.count == 0)
        joined->sources[joined->source_count++] = (struct source){
            .region = region,
            .request = request,
            .path = "memory",
            .count = (int64_t)request->options.memory.count,
            .read = read_memory,
        };
    else if (!open_sources(region, joined, error))
        return false;
    const struct source *leader = find_leader(joined, error);
    if (!leader)
        return false;
    *data = (struct data){.samples = {leader->count, false, read_sample, joined},
                          .outer_axis = leader->outer_axis};
    struct labelling labelling = {.class_names = request->signature.class_names};
    if (!probe(region, joined, data, error) ||
        (request->purpose != DATA_TO_RUN &&
         !qrt_resolve_labels(leader, data->samples.labelled, &labelling, error)))
        return false;
    joined->labels = labelling.labels;
    data->samples.labelled |= labelling.labels != NULL;
    data->groups = labelling.groups;
    data->class_names = labelling.class_names;
    return true;
}
