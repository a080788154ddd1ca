#include "importers/export/targets.h"

#include "importers/onnx/onnx.h"
#include "importers/tensorflow/tensorflow.h"
#include "importers/tflite/tflite.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

static const struct export_format *const formats[] = {
    &qrt_onnx_export,
    &qrt_tflite_export,
    &qrt_saved_model_export,
    NULL,
};

/* NULL for a path that names a folder. */
static const char *suffix_of(const char *path) {
    const char *slash = strrchr(path, '/');
    const char *dot = strrchr(slash ? slash : path, '.');
    return dot && dot[1] ? dot : NULL;
}

static const struct export_format *find_format(const char *suffix) {
    for (const struct export_format *const *format = formats; *format; format++) {
        const char *own = (*format)->suffix;
        if (own && suffix ? strcasecmp(own, suffix) == 0 : own == suffix)
            return *format;
    }
    return NULL;
}

static bool is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static bool lists(const struct export_target *target, const char *path) {
    for (size_t i = 0; i < target->file_count; i++)
        if (strcmp(target->files[i].path, path) == 0)
            return true;
    return false;
}

static void add_file(struct region *region, struct export_target *target, const char *path) {
    APPEND(region, target->files, target->file_count, (struct output_file){.path = path});
}

static void list_folder(struct region *region, struct export_target *target) {
    bool closed = target->path[strlen(target->path) - 1] == '/';
    const char *root = qrt_format(region, "%s%s", target->path, closed ? "" : "/");
    add_file(region, target, root);
    for (const char *const *file = target->format->files; *file; file++) {
        for (const char *end = *file; (end = strchr(end, '/')) && *++end;) {
            const char *folder = qrt_format(region, "%s%.*s", root, (int)(end - *file), *file);
            if (!lists(target, folder))
                add_file(region, target, folder);
        }
    }
    target->first_content = target->file_count;
    for (const char *const *file = target->format->files; *file; file++)
        add_file(region, target, qrt_format(region, "%s%s", root, *file));
}

static void close_folder(void *folder) {
    if (folder)
        closedir(folder);
}

/* An export overwrites its own files and deletes none, so any other would pass for a part of it. */
static bool check_folder(struct region *region, const struct export_target *target,
                         const char *path, qrt_error *error) {
    DIR *folder = opendir(path);
    if (!folder)
        return errno == ENOENT || qrt_fail(error, "cannot write '%s': %s", path, strerror(errno));
    qrt_region_defer(region, close_folder, folder);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        const char *name = entry->d_name, *inner = qrt_format(region, "%s%s", path, name);
        if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0 &&
            !lists(target, is_folder(inner) ? qrt_format(region, "%s/", inner) : inner))
            return qrt_fail(error,
                            "cannot export to '%s': it holds '%s', which is no part of an earlier "
                            "export; name a new or empty folder",
                            target->path, inner);
    }
    return true;
}

bool qrt_export_target(struct region *region, const char *path, struct export_target *target,
                       qrt_error *error) {
    const char *suffix = suffix_of(path);
    *target = (struct export_target){.path = path, .format = find_format(suffix)};
    if (!target->format && is_folder(path))
        target->format = find_format(NULL);
    if (!target->format)
        return qrt_fail_as(error, QRT_BAD_OPTION,
                           "cannot export to '%s': expected a name that ends in .onnx or .tflite, "
                           "or a folder for a SavedModel, as in '%s/'",
                           path, path);
    if (target->format->suffix)
        add_file(region, target, path);
    else
        list_folder(region, target);
    for (size_t i = 0; i < target->file_count; i++)
        if (output_is_folder(&target->files[i]) &&
            !check_folder(region, target, target->files[i].path, error))
            return false;
    return qrt_outputs_check(region, target->files, target->file_count, error);
}

bool qrt_export_fill(const struct export_target *target, struct export_model model,
                     qrt_error *error) {
    struct bytes *contents = NEW(model.reporter->region, struct bytes, target->file_count);
    if (!qrt_export_write(target->format, model, contents + target->first_content, error))
        return qrt_with_context(error, "cannot export to '%s'", target->path);
    for (size_t i = 0; i < target->file_count; i++)
        target->files[i].bytes = contents[i];
    return true;
}
