/* List files: on each line a sample's file, or one for each input, and perhaps a label.
 *
 * A path may hold any delimiter, quoted or not, so a line is cut in each way until one of them
 * leaves a field that is a file. Lines before the first such line are titles and a header. */
#include "importers/data/source.h"
#include "kernels/common.h"

#include <string.h>
#include <sys/stat.h>

static const char delimiters[] = "\t,;| ";

struct row {
    char delimiter;
    struct texts fields;
    const char **files; /* For each field, the file that it names, or NULL. */
    size_t file_count;
    bool found;          /* Whether any of them exists. */
    const char *missing; /* A field whose file does not. */
};

struct list {
    const struct source *source;
    bool of_labels;         /* Its files are only names, of samples that come from elsewhere. */
    struct region *scratch; /* Cleared after each line. */
    struct texts header;
    struct texts files; /* `width` for each sample, in the order of the inputs. */
    size_t width;
    struct texts labels;
    size_t labelled_line, unlabelled_line;
};

static bool is_file(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

/* Looks beside the list and then in the working folder, also with backslashes turned around. */
static bool find_file(const struct list *list, const char *field, const char **path) {
    char *turned = qrt_format(list->scratch, "%s", field);
    for (char *slash = turned; (slash = strchr(slash, '\\'));)
        *slash = '/';
    bool named_so = qrt_format_of_name(field, strlen(field)) != FORMAT_UNKNOWN;
    if (list->of_labels) {
        *path = named_so ? turned + (strncmp(turned, "./", 2) == 0 ? 2 : 0) : NULL;
        return named_so;
    }
    const char *places[] = {qrt_path_beside(list->scratch, list->source->path, turned), turned,
                            qrt_path_beside(list->scratch, list->source->path, field), field};
    for (size_t i = 0; i < (strcmp(turned, field) == 0 ? 2 : COUNT_OF(places)); i++)
        if (is_file(*path = places[i]))
            return true;
    *path = named_so ? places[0] : NULL;
    return false;
}

/* Where blanks are the delimiter, one ends a field only after a file's extension or a quote. With
 * neither in the line, the last one does. */
static struct texts split_at_blanks(struct region *region, const char *line) {
    struct texts fields = {0};
    const char *start = line;
    const char *last = strrchr(line, ' ');
    for (const char *end = line; (end = strchr(end + 1, ' '));) {
        start += strspn(start, " ");
        size_t length = end > start ? (size_t)(end - start) : 0;
        bool ends = *start == '"' ? length > 1 && end[-1] == '"'
                                  : qrt_format_of_name(start, length) != FORMAT_UNKNOWN;
        bool names_file = qrt_format_of_name(end, strlen(end)) != FORMAT_UNKNOWN;
        if (ends || (end == last && fields.count == 0 && !names_file)) {
            APPEND(region, fields.items, fields.count, qrt_text_field(region, start, length));
            start = end;
        }
    }
    APPEND(region, fields.items, fields.count, qrt_text_field(region, start, strlen(start)));
    return fields;
}

static struct row cut_line(const struct list *list, const char *line, char delimiter) {
    struct row row = {.delimiter = delimiter};
    row.fields = delimiter == ' ' ? split_at_blanks(list->scratch, line)
                                  : qrt_text_fields(list->scratch, line, delimiter);
    row.files = NEW(list->scratch, const char *, row.fields.count);
    for (size_t i = 0; i < row.fields.count; i++) {
        if (find_file(list, row.fields.items[i], &row.files[i]))
            row.found = true;
        else if (row.files[i])
            row.missing = row.fields.items[i];
        row.file_count += row.files[i] != NULL;
    }
    return row;
}

static struct row parse_line(const struct list *list, const char *line) {
    struct row likeliest = {0};
    for (size_t i = 0; i < sizeof delimiters; i++) { /* The last is none: the line is one path. */
        if (!strchr(line, delimiters[i]))
            continue;
        struct row row = cut_line(list, line, delimiters[i]);
        if (row.found)
            return row;
        if (likeliest.file_count == 0)
            likeliest = row;
    }
    return likeliest;
}

static bool is_label_heading(const char *heading) {
    static const char *const usual[] = {"label",    "labels",     "class",  "class_id",
                                        "category", "class_name", "target", "y"};
    for (size_t i = 0; i < COUNT_OF(usual); i++)
        if (strcasecmp(heading, usual[i]) == 0)
            return true;
    return false;
}

/* The column that the header gives to the labels, or -1. */
static bool find_label_column(const struct list *list, int *column, qrt_error *error) {
    const struct data_request *request = list->source->request;
    if (request->options.label_feature)
        return qrt_find_label_feature(list->scratch, request, list->header, column, error) ||
               qrt_with_context(error, "its header");
    *column = -1;
    for (size_t i = 0; i < list->header.count && *column < 0; i++)
        if (is_label_heading(list->header.items[i]))
            *column = (int)i;
    return true;
}

static bool find_label(const struct list *list, const struct row *row, const char **label,
                       qrt_error *error) {
    int column = -1;
    if (!find_label_column(list, &column, error))
        return false;
    bool headed = column >= 0 && ((size_t)column >= row->fields.count || !row->files[column]);
    struct texts others = {0};
    for (size_t i = 0; i < row->fields.count; i++)
        if (!row->files[i] && *row->fields.items[i] && (!headed || i == (size_t)column))
            APPEND(list->scratch, others.items, others.count, row->fields.items[i]);
    *label = others.count == 1 ? qrt_format(list->source->region, "%s", others.items[0]) : NULL;
    const struct data_request *request = list->source->request;
    bool needed =
        list->of_labels || (request->purpose == DATA_TO_SCORE && !request->options.labels);
    if (others.count <= 1 || !needed)
        return true;
    return qrt_fail(error,
                    "any of %s may be the label; add a header that calls one column 'label', or "
                    "name the column with --label-feature",
                    qrt_text_list(list->scratch, others));
}

/* Files are in the order of the inputs, unless the header names their columns after them. */
static void add_files(struct list *list, const struct row *row) {
    struct region *region = list->source->region;
    size_t first = list->files.count;
    for (size_t i = 0; i < row->fields.count; i++)
        if (row->files[i])
            APPEND(region, list->files.items, list->files.count,
                   qrt_format(region, "%s", row->files[i]));
    for (size_t input = 0; input < list->width && list->width > 1; input++) {
        int column =
            qrt_text_find(list->header, list->source->request->signature.inputs[input].name);
        if (column >= 0 && (size_t)column < row->fields.count && row->files[column])
            list->files.items[first + input] = qrt_format(region, "%s", row->files[column]);
    }
}

static bool add_row(struct list *list, const struct row *row, size_t number, qrt_error *error) {
    const struct source *source = list->source;
    size_t inputs = source->input == EVERY_INPUT ? source->request->signature.input_count : 1;
    if (list->width == 0)
        list->width = row->file_count == 1 ? 1 : inputs;
    if (row->file_count != list->width)
        return qrt_fail(error, "it names %zu files, where %zu %s expected", row->file_count,
                        list->width, list->width == 1 ? "is" : "are");
    const char *label = NULL;
    if (!find_label(list, row, &label, error))
        return false;
    *(label ? &list->labelled_line : &list->unlabelled_line) = number;
    APPEND(source->region, list->labels.items, list->labels.count, label);
    add_files(list, row);
    return true;
}

static bool check_found(const struct row *row, const char *line, qrt_error *error) {
    const char *missing = row->file_count ? row->missing : line;
    return !missing ||
           qrt_fail(error, "there is no file '%s' beside the list or in the working folder",
                    missing);
}

static bool read_row(const struct source *source, int64_t index, struct filling *filling,
                     qrt_error *error) {
    const struct list *list = source->state;
    struct source column = *source;
    for (size_t i = list->width; i-- > 0;) {
        column.input = list->width == 1 ? source->input : (int)i;
        filling->sample->name = list->files.items[(size_t)index * list->width + i];
        if (!qrt_fill_from_file(&column, filling->sample->name, filling, error))
            return false;
    }
    return true;
}

static bool add_lines(struct list *list, struct lines lines, qrt_error *error) {
    const struct data_request *request = list->source->request;
    const char *title = NULL;
    bool started = false;
    for (size_t i = 0; i < lines.count; i++) {
        struct line line = lines.items[i];
        qrt_region_clear(list->scratch);
        struct row row = parse_line(list, line.text);
        if (!row.found && (line.text[0] == '#' || (!started && row.file_count == 0))) {
            title = line.text + strspn(line.text, "# ");
            continue;
        }
        if (!started && title)
            list->header = qrt_text_fields(list->source->region, title, row.delimiter);
        started = true;
        qrt_error fault;
        if (check_found(&row, line.text, &fault) && add_row(list, &row, line.number, &fault))
            continue;
        if (!request->options.skip_bad)
            return qrt_fail(error, "line %zu: %s", line.number, fault.message);
        qrt_warn(request->reporter, "skipped line %zu of '%s': %s", line.number,
                 list->of_labels ? request->options.labels : list->source->path, fault.message);
    }
    return !list->labelled_line || !list->unlabelled_line ||
           qrt_fail(error, "line %zu has a label, but line %zu has none", list->labelled_line,
                    list->unlabelled_line);
}

bool qrt_source_of_list(struct source *source, char *text, qrt_error *error) {
    struct list *list = NEW(source->region, struct list, 1);
    *list = (struct list){.source = source, .scratch = qrt_region_child(source->region)};
    struct lines lines = qrt_text_lines(source->region, text);
    if (!add_lines(list, lines, error))
        return false;
    if (lines.count == 0)
        return qrt_fail(error, "it is empty");
    if (list->labels.count == 0)
        return qrt_fail(error, "it is read as a list of files, and names none that exists");
    if (list->width == 1 && qrt_format_guess(list->files.items[0]) == FORMAT_TFRECORD)
        return qrt_source_of_files(source, list->files, error);
    source->count = (int64_t)list->labels.count;
    source->read = read_row;
    source->state = list;
    source->files = list->width == 1 ? list->files.items : NULL;
    source->label_texts = list->labelled_line ? list->labels.items : NULL;
    return true;
}

bool qrt_list_labels(const struct source *source, struct lines lines, struct name_map **labels,
                     qrt_error *error) {
    struct list list = {source, .of_labels = true, .scratch = qrt_region_child(source->region),
                        .width = 1};
    if (!add_lines(&list, lines, error))
        return false;
    if (list.unlabelled_line)
        return qrt_fail(error, "it names files, but no labels for them");
    *labels = list.labelled_line ? qrt_name_map_create(source->region) : NULL;
    for (size_t i = 0; i < list.files.count; i++)
        qrt_name_map_set(*labels, list.files.items[i], (void *)list.labels.items[i]);
    return true;
}
