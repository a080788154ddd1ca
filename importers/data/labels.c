#include "importers/data/labels.h"

#include "importers/data/label_file.h"
#include "runtime/tensor.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Smoothed rows count too: they sum to 1, and one value is above a half. */
static int64_t hot_index(const float *row, int64_t width) {
    int64_t hot = NO_LABEL;
    double sum = 0;
    for (int64_t i = 0; i < width; i++) {
        sum += fabsf(row[i]);
        hot = row[i] > 0.5F ? i : hot;
    }
    return fabs(sum - 1) < 0.01 ? hot : NO_LABEL;
}

static bool read_one_hot(struct region *region, const struct data_request *request,
                         const struct stored *array, int64_t count, int64_t *labels,
                         qrt_error *error) {
    int64_t width = qrt_stored_elements(array) / count, classes = request->signature.classes;
    if (classes > 0 && width != classes && width + request->options.label_offset != classes)
        return qrt_fail(
            error, "the model's predictions have shape %" PRId64 "x%" PRId64 "%s", count, classes,
            width + 1 == classes ? "; if its class 0 is a background, give --label-offset 1" : "");
    float *row = NEW(region, float, width);
    for (int64_t i = 0; i < count; i++) {
        struct stored item = count == 1 ? *array : qrt_stored_item(array, i);
        if (!qrt_stored_convert(&item, QRT_F32, row, error))
            return false;
        labels[i] = hot_index(row, width);
        if (labels[i] == NO_LABEL)
            return qrt_fail(error, "row %" PRId64 " is not one-hot", i);
    }
    return true;
}

static bool read_labels(struct region *region, const struct data_request *request,
                        const struct stored *array, int64_t count, int64_t *labels,
                        qrt_error *error) {
    int64_t elements = qrt_stored_elements(array);
    bool in_rows = array->shape.rank > 1 && array->shape.dims[0] == count;
    if (elements != count && (in_rows || count == 1))
        return read_one_hot(region, request, array, count, labels, error);
    if (elements != count)
        return qrt_fail(error, "expected %" PRId64 ", %" PRId64 "x1 or %" PRId64 "xCLASSES", count,
                        count, count);
    if (!qrt_stored_convert(array, QRT_I64, labels, error))
        return false;
    for (int64_t i = 0; i < count; i++)
        if (labels[i] < 0 || labels[i] > INT32_MAX)
            return qrt_fail(error, "label %" PRId64 " is %" PRId64 ", which is no class", i,
                            labels[i]);
    return true;
}

bool qrt_labels_of_array(struct region *region, const struct data_request *request,
                         const struct stored *array, int64_t count, int64_t **labels,
                         qrt_error *error) {
    *labels = NEW(region, int64_t, count);
    return read_labels(region, request, array, count, *labels, error) ||
           qrt_with_context(error, "labels of shape %s for %" PRId64 " sample%s",
                            qrt_shape_text((int)array->shape.rank, array->shape.dims).text, count,
                            count == 1 ? "" : "s");
}

bool qrt_label_sample(struct filling *filling, const struct stored *array, qrt_error *error) {
    int64_t *label = NULL;
    if (!qrt_labels_of_array(filling->region, filling->request, array, 1, &label, error))
        return false;
    filling->sample->label = *label;
    return true;
}

/* A name up to the first of `ends`, without case, and with '_' and no-break spaces as blanks. */
static const char *loose_name(struct region *region, const char *name, const char *ends) {
    size_t length = strcspn(name, ends);
    char *loose = NEW(region, char, length + 1);
    for (size_t from = 0, to = 0; from < length; from++, to++) {
        bool no_break = strncmp(name + from, "\xC2\xA0", 2) == 0;
        loose[to] = no_break || name[from] == '_' ? ' ' : (char)tolower((uint8_t)name[from]);
        from += no_break;
    }
    return loose;
}

/* Finds each text among `names`: as it is, or loosely, or as the start of a line such as
 * "n01440764 tench, Tinca tinca". One that is not there gets NO_LABEL. Returns how many are. */
static size_t match_names(struct region *region, struct texts texts, struct texts names,
                          int64_t *labels) {
    static const char *const ends[] = {" ", ",", ""}; /* Later entries win. */
    struct name_map *exact = qrt_name_map_create(region);
    struct name_map *loose = qrt_name_map_create(region);
    for (size_t end = 0; end < COUNT_OF(ends); end++)
        for (size_t i = names.count; i-- > 0;) {
            qrt_name_map_set(exact, names.items[i], &names.items[i]);
            qrt_name_map_set(loose, loose_name(region, names.items[i], ends[end]), &names.items[i]);
        }
    size_t found = 0;
    for (size_t i = 0; i < texts.count; i++) {
        const char **name = qrt_name_map_get(exact, texts.items[i]);
        name = name ? name : qrt_name_map_get(loose, loose_name(region, texts.items[i], ""));
        labels[i] = name ? name - names.items : NO_LABEL;
        found += name != NULL;
    }
    return found;
}

static bool parse_numbers(const struct source *source, struct texts texts, int64_t *labels,
                          qrt_error *error) {
    for (size_t i = 0; i < texts.count; i++)
        if (!qrt_text_integer(texts.items[i], &labels[i]) || labels[i] < 0 || labels[i] > INT32_MAX)
            return qrt_fail(error, "sample '%s' has the label '%s', which is no class number",
                            source->files ? source->files[i]
                                          : qrt_format(source->region, "%s[%zu]", source->path, i),
                            texts.items[i]);
    return true;
}

/* Labels as texts: the names of folders, or the fields of a file. */
struct label_texts {
    struct texts texts, distinct;
    bool folders;
    bool names_bind; /* Each text should be a class name: they are the user's, or some match. */
    int64_t *labels; /* What they come to. */
};

static bool are_all_classes(const struct data_request *request, struct texts distinct) {
    return (int64_t)distinct.count + request->options.label_offset == request->signature.classes;
}

/* Folders with numbers for names are sorted as text like any others, as training tools do; but not
 * where classes are missing, or have other names. */
static bool are_class_numbers(const struct data_request *request, const struct label_texts *given,
                              struct texts names) {
    if (!given->folders)
        return 2 * qrt_count_integers(given->texts) > given->texts.count;
    for (size_t i = 0; i < given->distinct.count; i++) {
        int64_t number = 0;
        if (!qrt_text_integer(given->distinct.items[i], &number) || number < 0 ||
            number + request->options.label_offset >= request->signature.classes)
            return false;
    }
    return names.count > 0 || !are_all_classes(request, given->distinct);
}

static void warn_of_order(const struct source *source, struct texts distinct, bool has_names) {
    const struct data_request *request = source->request;
    const char *doubt = NULL;
    if (!are_all_classes(request, distinct))
        doubt = qrt_format(source->region, "there are %zu classes and the model has %" PRId64,
                           distinct.count, request->signature.classes);
    else if (has_names)
        doubt = "their names are not the plan's";
    else if (distinct.count > 10 && qrt_count_integers(distinct) == distinct.count &&
             strlen(distinct.items[0]) != strlen(distinct.items[2]))
        doubt = "that puts '10' before '2'";
    if (doubt)
        qrt_warn(request->reporter,
                 "the classes of '%s' are numbered in sorted order, but %s; list them in the "
                 "model's order with --labels",
                 source->path, doubt);
}

/* Folders that cannot be the classes still spread the samples, but label none. */
static void number_in_order(const struct source *source, const struct label_texts *given,
                            struct labelling *labelling) {
    (void)match_names(source->region, given->texts, given->distinct, given->labels);
    bool usable = are_all_classes(source->request, given->distinct) ||
                  (source->request->purpose == DATA_TO_SCORE && given->distinct.count > 1);
    if (!usable || given->names_bind) {
        labelling->labels = NULL;
        return;
    }
    warn_of_order(source, given->distinct, labelling->class_names.count > 0);
    if (labelling->class_names.count == 0 && are_all_classes(source->request, given->distinct))
        labelling->class_names = given->distinct;
}

static const char *describe_unknown(const struct source *source, const struct label_texts *given,
                                    struct texts names) {
    size_t first = 0;
    while (given->labels[first] != NO_LABEL)
        first++;
    const char *unknown = given->texts.items[first];
    const char *nearest = qrt_text_nearest(names, unknown);
    bool planned = names.items == source->request->signature.class_names.items;
    return qrt_format(source->region, "%s '%s' is not among the class names in %s%s",
                      given->folders ? "folder" : "label", unknown,
                      planned ? "the plan, which --labels can replace"
                              : qrt_format(source->region, "'%s'", source->request->options.labels),
                      nearest ? qrt_format(source->region, " (the nearest is '%s')", nearest) : "");
}

static bool number_texts(const struct source *source, struct label_texts given,
                         struct labelling *labelling, qrt_error *error) {
    const struct data_request *request = source->request;
    struct texts texts = given.texts;
    struct texts names = labelling->class_names;
    given.distinct = qrt_distinct_texts(source->region, texts);
    labelling->labels = labelling->groups = given.labels =
        NEW(source->region, int64_t, texts.count);
    if (!given.folders && qrt_count_integers(given.distinct) == given.distinct.count)
        return parse_numbers(source, texts, given.labels, error);
    size_t found = match_names(source->region, texts, names, given.labels);
    if (found == texts.count) {
        /* Among all of the model's names, a name is the class: the offset must not move it. */
        for (size_t i = 0; i < texts.count && (int64_t)names.count == request->signature.classes;
             i++)
            given.labels[i] -= request->options.label_offset;
        return true;
    }
    if (are_class_numbers(request, &given, names))
        return parse_numbers(source, texts, given.labels, error);
    given.names_bind |= found > 0;
    if (given.names_bind && given.distinct.count > 1) {
        const char *fault = describe_unknown(source, &given, names);
        if (request->purpose == DATA_TO_SCORE)
            return qrt_fail(error, "%s", fault);
        qrt_warn(request->reporter, "%s, so the samples go without labels", fault);
    }
    number_in_order(source, &given, labelling);
    return true;
}

/* Names that leave out a background class move up with the labels. */
static struct texts align_names(const struct source *source, struct texts names) {
    const struct data_request *request = source->request;
    int64_t classes = request->signature.classes;
    int64_t offset = request->options.label_offset;
    if (names.count == 0 || classes == 0 || (int64_t)names.count == classes)
        return names;
    if ((int64_t)names.count + offset != classes) {
        qrt_warn(request->reporter,
                 "there are %zu class names for the model's %" PRId64 " classes%s", names.count,
                 classes,
                 (int64_t)names.count + 1 == classes
                     ? "; if its class 0 is a background, add --label-offset 1"
                     : "");
        return names;
    }
    struct texts aligned = {NEW(source->region, const char *, classes), (size_t)classes};
    for (int64_t i = 0; i < classes; i++)
        aligned.items[i] = i < offset ? "background" : names.items[i - offset];
    return aligned;
}

bool qrt_resolve_labels(const struct source *source, bool labelled, struct labelling *labelling,
                        qrt_error *error) {
    struct label_file file = {0};
    labelled |= source->labels || source->label_texts;
    if (source->request->options.labels && !qrt_label_file_read(source, labelled, &file, error))
        return false;
    bool names_stated = file.class_names.count > 0;
    labelling->class_names =
        names_stated ? file.class_names : source->request->signature.class_names;
    labelling->labels = labelling->groups = file.labels ? file.labels : source->labels;
    struct label_texts given = {
        .texts = {file.texts ? file.texts : source->label_texts, (size_t)source->count},
        .folders = !file.texts && source->class_folders,
        .names_bind = names_stated,
    };
    if (!file.labels && given.texts.items && !number_texts(source, given, labelling, error))
        return qrt_with_context(error, "'%s'",
                                file.texts ? source->request->options.labels : source->path);
    labelling->class_names = align_names(source, labelling->class_names);
    return true;
}
