/* Folders and sets of files, where each file is a sample or a shard of TFRecords. */
#include "importers/data/source.h"

#include <errno.h>
#include <fts.h>
#include <string.h>

static bool read_file(const struct source *source, int64_t index, struct filling *filling,
                      qrt_error *error) {
    filling->sample->name = source->files[index];
    return qrt_fill_from_file(source, source->files[index], filling, error);
}

static bool open_shards(struct source *source, struct texts paths, qrt_error *error) {
    struct data_file *shards = NEW(source->region, struct data_file, paths.count);
    for (size_t i = 0; i < paths.count; i++)
        if (!qrt_progress(source->request->reporter, "opening shards", (int64_t)i,
                          (int64_t)paths.count, error) ||
            !qrt_data_file_open(source->region, paths.items[i], &shards[i], error))
            return false;
    return qrt_source_of_records(source, shards, paths.count, error);
}

bool qrt_source_of_files(struct source *source, struct texts paths, qrt_error *error) {
    if (qrt_format_guess(paths.items[0]) == FORMAT_TFRECORD)
        return open_shards(source, paths, error);
    source->files = paths.items;
    source->count = (int64_t)paths.count;
    source->read = read_file;
    return true;
}

struct entry {
    const char *path;
    const char *folder; /* The one at the top that holds it, or NULL. */
    enum data_format format;
};

struct entries {
    struct entry *items;
    size_t count;
};

static int compare_names(const FTSENT **a, const FTSENT **b) {
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static void close_walk(void *walk) {
    fts_close(walk);
}

/* What systems and notebooks leave behind, such as ._cat.jpg and .ipynb_checkpoints. */
static bool is_hidden(const FTSENT *node) {
    return node->fts_level > 0 &&
           (node->fts_name[0] == '.' || strcmp(node->fts_name, "__MACOSX") == 0);
}

static bool walk_folder(const struct source *source, struct entries *entries, qrt_error *error) {
    struct region *region = source->region;
    char *roots[] = {qrt_format(region, "%s", source->path), NULL};
    FTS *walk = fts_open(roots, FTS_LOGICAL | FTS_NOCHDIR, compare_names);
    if (!walk)
        return qrt_fail(error, "%s", strerror(errno));
    qrt_region_defer(region, close_walk, walk);
    const char *folder = NULL;
    for (FTSENT *node; (node = fts_read(walk));) {
        int kind = node->fts_info;
        if (kind == FTS_DNR || kind == FTS_ERR)
            return qrt_fail(error, "cannot read '%s': %s", node->fts_path,
                            strerror(node->fts_errno));
        if (node->fts_level == 1)
            folder = kind == FTS_D ? qrt_format(region, "%s", node->fts_name) : NULL;
        if (kind == FTS_D && is_hidden(node))
            fts_set(walk, node, FTS_SKIP);
        if (kind == FTS_D || kind == FTS_DP || kind == FTS_DC)
            continue;
        struct entry entry = {qrt_format(region, "%s", node->fts_path), folder, FORMAT_UNKNOWN};
        if (kind != FTS_DEFAULT && !is_hidden(node))
            entry.format = qrt_format_guess(entry.path);
        APPEND(region, entries->items, entries->count, entry);
    }
    return true;
}

/* The samples are the files of the most common form. So labels.npy beside images is a stray. */
static enum data_format commonest_format(struct entries entries) {
    size_t counts[FORMAT_RAW + 1] = {0};
    for (size_t i = 0; i < entries.count; i++)
        counts[entries.items[i].format]++;
    enum data_format commonest = FORMAT_IMAGE;
    for (enum data_format format = FORMAT_IMAGE; format <= FORMAT_RAW; format++)
        if (format != FORMAT_IDX && counts[format] > counts[commonest])
            commonest = format;
    return commonest;
}

static void use_class_folders(struct source *source, struct texts folders) {
    size_t loose = 0;
    for (size_t i = 0; i < folders.count; i++)
        loose += !folders.items[i];
    if (loose == 0) {
        source->label_texts = folders.items;
        source->class_folders = true;
    } else if (loose < folders.count && source->request->purpose == DATA_TO_SCORE) {
        qrt_warn(source->request->reporter,
                 "the folders in '%s' give no labels, as %zu of its samples lie outside them",
                 source->path, loose);
    }
}

bool qrt_source_of_folder(struct source *source, qrt_error *error) {
    struct region *region = source->region;
    struct entries entries = {0};
    if (!walk_folder(source, &entries, error))
        return false;
    enum data_format format = commonest_format(entries);
    struct texts paths = {0};
    struct texts folders = {0};
    const char *stray = NULL;
    for (size_t i = 0; i < entries.count; i++) {
        const struct entry *entry = &entries.items[i];
        if (entry->format != format) {
            stray = stray ? stray : entry->path;
            continue;
        }
        APPEND(region, paths.items, paths.count, entry->path);
        APPEND(region, folders.items, folders.count, entry->folder);
    }
    if (entries.count == 0)
        return qrt_fail(error, "the folder is empty, so it holds no samples");
    if (paths.count == 0)
        return qrt_fail(
            error,
            "the folder holds no samples (JPEG, PNG, BMP, .npy, .npz, TFRecord, .bin or "
            ".raw files), only others such as '%s'",
            stray);
    size_t strays = entries.count - paths.count;
    if (strays)
        qrt_warn(source->request->reporter, "skipped %zu stray file%s in '%s', such as '%s'",
                 strays, strays == 1 ? "" : "s", source->path, stray);
    if (format != FORMAT_TFRECORD)
        use_class_folders(source, folders);
    return qrt_source_of_files(source, paths, error);
}
