#include "importers/data/labels.h"

#include "calib/graph/name_map.h"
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

static bool read_one_hot(struct region *region, const struct stored *array, int64_t count,
                         int64_t *labels, qrt_error *error) {
    int64_t width = qrt_stored_elements(array) / count;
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

static bool read_labels(struct region *region, const struct stored *array, int64_t count,
                        int64_t *labels, qrt_error *error) {
    int64_t elements = qrt_stored_elements(array);
    bool in_rows = array->shape.rank > 1 && array->shape.dims[0] == count;
    if (elements != count && (in_rows || count == 1))
        return read_one_hot(region, array, count, labels, error);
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

bool qrt_labels_of_array(struct region *region, const struct stored *array, int64_t count,
                         int64_t **labels, qrt_error *error) {
    *labels = NEW(region, int64_t, count);
    return read_labels(region, array, count, *labels, error) ||
           qrt_with_context(error, "labels of shape %s for %" PRId64 " sample%s",
                            qrt_shape_text((int)array->shape.rank, array->shape.dims).text, count,
                            count == 1 ? "" : "s");
}

bool qrt_label_sample(struct filling *filling, const struct stored *array, qrt_error *error) {
    int64_t *label = NULL;
    if (!qrt_labels_of_array(filling->region, array, 1, &label, error))
        return false;
    filling->sample->label = *label;
    return true;
}

/* A name without regard to case, and with '_' as a blank, up to the first of `ends`. */
static const char *loose_name(struct region *region, const char *name, const char *ends) {
    char *loose = qrt_format(region, "%.*s", (int)strcspn(name, ends), name);
    for (char *c = loose; *c; c++)
        *c = *c == '_' ? ' ' : (char)tolower((uint8_t)*c);
    return loose;
}

/* Finds each text among `names`: as it is, or loosely, or as the start of a line such as
 * "n01440764 tench, Tinca tinca". Returns the first that is not there, or NULL. */
static const char *match_names(struct region *region, struct texts texts, struct texts names,
                               int64_t *labels) {
    static const char *const ends[] = {" ", ",", ""}; /* Later entries win. */
    struct name_map *exact = qrt_name_map_create(region);
    struct name_map *loose = qrt_name_map_create(region);
    for (size_t end = 0; end < COUNT_OF(ends); end++)
        for (size_t i = names.count; i-- > 0;) {
            qrt_name_map_set(exact, names.items[i], &names.items[i]);
            qrt_name_map_set(loose, loose_name(region, names.items[i], ends[end]), &names.items[i]);
        }
    for (size_t i = 0; i < texts.count; i++) {
        const char **name = qrt_name_map_get(exact, texts.items[i]);
        name = name ? name : qrt_name_map_get(loose, loose_name(region, texts.items[i], ""));
        if (!name)
            return texts.items[i];
        labels[i] = name - names.items;
    }
    return NULL;
}

static bool parse_numbers(struct texts texts, int64_t *labels, qrt_error *error) {
    for (size_t i = 0; i < texts.count; i++)
        if (!qrt_text_integer(texts.items[i], &labels[i]) || labels[i] < 0 || labels[i] > INT32_MAX)
            return qrt_fail(error, "sample %zu has the label '%s', which is no class number", i + 1,
                            texts.items[i]);
    return true;
}

/* With no list to find them in, names are numbered in sorted order, as training tools do. */
static void number_in_order(const struct source *source, struct texts texts, int64_t *labels,
                            struct labelling *labelling) {
    const struct data_request *request = source->request;
    struct texts names = qrt_distinct_texts(source->region, texts);
    (void)match_names(source->region, texts, names, labels);
    bool plausible =
        (int64_t)names.count + request->options.label_offset == request->signature.classes;
    if (!plausible && request->purpose != DATA_TO_SCORE) {
        labelling->labels = NULL;
        return;
    }
    if (plausible && labelling->class_names.count == 0)
        labelling->class_names = names;
    if (!plausible)
        qrt_warn(request->reporter,
                 "'%s' has %zu classes and the model has %" PRId64
                 ", so their sorted order may not be the model's; list the model's with --labels",
                 source->path, names.count, request->signature.classes);
    else if (names.count > 10 && qrt_count_integers(names) == names.count &&
             strlen(names.items[0]) != strlen(names.items[2]))
        qrt_warn(request->reporter,
                 "the folders in '%s' are numbered in sorted order, where '10' comes before '2'; "
                 "for another order, list their names with --labels",
                 source->path);
}

struct label_texts {
    struct texts texts;
    bool folders;      /* Their names are names, even where they are numbers. */
    bool names_stated; /* The class names are the user's, so every text must be among them. */
};

static bool number_texts(const struct source *source, struct label_texts given,
                         struct labelling *labelling, qrt_error *error) {
    struct texts texts = given.texts;
    int64_t *labels = NEW(source->region, int64_t, texts.count);
    labelling->labels = labelling->groups = labels;
    size_t numbers = qrt_count_integers(texts);
    if (numbers == texts.count && !given.folders)
        return parse_numbers(texts, labels, error);
    struct texts names = labelling->class_names;
    const char *unknown = match_names(source->region, texts, names, labels);
    if (!unknown) {
        /* A name gives the class itself, so the offset that is added later must not move it. */
        for (size_t i = 0;
             i < texts.count && (int64_t)names.count == source->request->signature.classes; i++)
            labels[i] -= source->request->options.label_offset;
        return true;
    }
    if (given.folders ? numbers == texts.count && given.names_stated : 2 * numbers > texts.count)
        return parse_numbers(texts, labels, error);
    bool one_folder = given.folders && source->request->purpose != DATA_TO_SCORE &&
                      qrt_distinct_texts(source->region, texts).count == 1;
    if (!given.names_stated || one_folder) {
        number_in_order(source, texts, labels, labelling);
        return true;
    }
    const char *nearest = qrt_text_nearest(names, unknown);
    return qrt_fail(error, "%s '%s' is not among the class names in '%s'%s",
                    given.folders ? "folder" : "label", unknown, source->request->options.labels,
                    nearest ? qrt_format(source->region, "; the nearest is '%s'", nearest) : "");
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
        .names_stated = names_stated,
    };
    if (!file.labels && given.texts.items && !number_texts(source, given, labelling, error))
        return qrt_with_context(error, "'%s'",
                                file.texts ? source->request->options.labels : source->path);
    labelling->class_names = align_names(source, labelling->class_names);
    return true;
}
