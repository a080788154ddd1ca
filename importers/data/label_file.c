#include "importers/data/label_file.h"

#include "importers/data/labels.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct texts qrt_distinct_texts(struct region *region, struct texts texts) {
    texts.items = qrt_duplicate(region, texts.items, texts.count * sizeof *texts.items);
    qrt_text_sort(texts);
    size_t count = 0;
    for (size_t i = 0; i < texts.count; i++)
        if (count == 0 || strcmp(texts.items[i], texts.items[count - 1]) != 0)
            texts.items[count++] = texts.items[i];
    return (struct texts){texts.items, count};
}

size_t qrt_count_integers(struct texts texts) {
    size_t count = 0;
    for (size_t i = 0; i < texts.count; i++)
        count += qrt_text_integer(texts.items[i], &(int64_t){0});
    return count;
}

/* Whether so many names can be the model's classes, which may include one for the background. */
static bool fits_classes(const struct signature *signature, size_t count) {
    return (int64_t)count == signature->classes || (int64_t)count + 1 == signature->classes;
}

static const char separators[] = " \t,;:|";

static const char *field_from(struct region *region, const char *text) {
    text += strspn(text, separators);
    size_t length = strlen(text);
    while (length > 0 && strchr(",;", text[length - 1]))
        length--;
    return qrt_text_field(region, text, length);
}

/* The longest end of the sample's path that the file lists. */
static bool look_up_files(const struct source *source, const struct name_map *map,
                          struct label_file *file, qrt_error *error) {
    if (!source->files)
        return qrt_fail(error, "it labels files, but the samples of '%s' are none", source->path);
    file->texts = NEW(source->region, const char *, source->count);
    for (int64_t i = 0; i < source->count; i++) {
        const char *end = source->files[i];
        while (!(file->texts[i] = qrt_name_map_get(map, end)) && strchr(end, '/'))
            end = strchr(end, '/') + 1;
        if (!file->texts[i])
            return qrt_fail(error, "it has no line for sample '%s'", source->files[i]);
    }
    return true;
}

/* Lines such as "0 background" or "0: tench" carry their own number, which is no part of them. */
static void drop_numbering(struct region *region, struct texts *texts) {
    size_t header = texts->count > 2 && !isdigit((uint8_t)texts->items[0][0]);
    struct texts rest = {NEW(region, const char *, texts->count), texts->count - header};
    for (size_t i = 0; i < rest.count; i++) {
        char *end = NULL;
        const char *text = texts->items[header + i];
        if (strtoull(text, &end, 10) != i || end == text || !*end || !strchr(separators, *end))
            return;
        rest.items[i] = field_from(region, end);
    }
    *texts = rest;
}

static bool is_heading(const char *text) {
    return strncasecmp(text, "label", 5) == 0 || strncasecmp(text, "class", 5) == 0 ||
           strcasecmp(text, "name") == 0;
}

/* Lines before a column of numbers are titles. So is one line too many that reads like a heading.
 */
static void drop_header(const struct source *source, struct texts *texts) {
    size_t words = texts->count - qrt_count_integers(*texts);
    size_t header = 0;
    if (2 * words < texts->count && qrt_count_integers((struct texts){texts->items, words}) == 0)
        header = (int64_t)texts->count == source->request->signature.classes ? 0 : words;
    else if (is_heading(texts->items[0]))
        header = (int64_t)texts->count - 1 == source->request->signature.classes ||
                 (int64_t)texts->count - 1 == source->count;
    *texts = (struct texts){texts->items + header, texts->count - header};
}

/* The numbers of samples and of classes decide. Where they are equal, repeats do: a list of names
 * has next to none. Numbers that are all different name classes only for data that has labels. */
static bool is_per_sample(const struct source *source, bool labelled, struct texts texts) {
    bool numbers = qrt_count_integers(texts) == texts.count;
    size_t repeats = texts.count - qrt_distinct_texts(source->region, texts).count;
    bool repetitive = numbers ? repeats > 0 : 20 * repeats > texts.count;
    if ((int64_t)texts.count != source->count)
        return repetitive && (numbers || !fits_classes(&source->request->signature, texts.count));
    if (!fits_classes(&source->request->signature, texts.count))
        return true;
    return repetitive || (numbers && !labelled);
}

static bool read_text(const struct source *source, bool labelled, char *text,
                      struct label_file *file, qrt_error *error) {
    struct region *region = source->region;
    struct lines lines = qrt_text_lines(region, text);
    struct name_map *map = NULL;
    if (source->count > 0 && !qrt_list_labels(source, lines, &map, error))
        return false;
    if (map)
        return look_up_files(source, map, file, error);
    struct texts texts = {0};
    for (size_t i = 0; i < lines.count; i++)
        if (strncmp(lines.items[i].text, "# ", 2) != 0)
            APPEND(region, texts.items, texts.count, field_from(region, lines.items[i].text));
    if (texts.count == 0)
        return qrt_fail(error, "it is empty");
    drop_numbering(region, &texts);
    drop_header(source, &texts);
    if (!is_per_sample(source, labelled, texts)) {
        file->class_names = texts;
        return true;
    }
    file->texts = texts.items;
    return (int64_t)texts.count == source->count ||
           qrt_fail(error, "it has %zu labels, but the data has %" PRId64 " samples", texts.count,
                    source->count);
}

static bool read_array(const struct source *source, const struct data_file *file,
                       struct stored *array, qrt_error *error) {
    if (file->format == FORMAT_NPY)
        return qrt_npy_parse(source->region, file->bytes, array, error);
    if (file->format == FORMAT_IDX)
        return qrt_idx_parse(file->bytes, array, error);
    struct npz npz;
    int place = -1;
    if (!qrt_npz_open(source->region, file->bytes, &npz, error) ||
        !qrt_find_label_feature(source->region, source->request, npz.names, &place, error))
        return false;
    if (place < 0 && npz.names.count > 1)
        return qrt_fail(error, "it holds %s; choose one with --label-feature",
                        qrt_text_list(source->region, npz.names));
    return qrt_npz_read(&npz, place < 0 ? 0 : place, array, error);
}

static bool read_content(const struct source *source, bool labelled, const struct data_file *file,
                         struct label_file *labels, qrt_error *error) {
    struct stored array;
    if (file->format == FORMAT_NPY || file->format == FORMAT_NPZ || file->format == FORMAT_IDX)
        return read_array(source, file, &array, error) &&
               qrt_labels_of_array(source->region, source->request, &array, source->count,
                                   &labels->labels, error);
    char *text = qrt_text_decode(source->region, file->bytes);
    if (!text)
        return qrt_fail(error, "it is neither text nor a .npy, .npz or IDX file");
    const char *start = text + strspn(text, " \t\r\n");
    if (*start == '{' || *start == '[')
        return qrt_fail(error, "it looks like JSON; write one class name or label on each line");
    return read_text(source, labelled, text, labels, error);
}

bool qrt_label_file_read(const struct source *source, bool labelled, struct label_file *file,
                         qrt_error *error) {
    const char *path = source->request->options.labels;
    struct data_file opened;
    return qrt_data_file_open(source->region, path, &opened, error) &&
           (read_content(source, labelled, &opened, file, error) ||
            qrt_with_context(error, "labels '%s'", path));
}
