#include "importers/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* A plain file is drafted beside its place and then renamed. A device or a pipe cannot be replaced,
 * so it has no draft. */
struct pending {
    const char *place;
    const char *made; /* A draft or a new folder, which a failure removes. */
    bool special;
};

bool qrt_same_place(struct region *region, const char *path, const char *other) {
    return strcmp(path, other) == 0 || qrt_same_file(path, other) ||
           (*basename(path) && strcmp(basename(path), basename(other)) == 0 &&
            qrt_same_file(qrt_path_beside(region, path, "."), qrt_path_beside(region, other, ".")));
}

/* The functions that take no error leave the reason for a failure in errno. */

static bool refuse(const char *path, qrt_error *error) {
    return qrt_fail(error, "cannot write '%s': %s", path, strerror(errno));
}

static bool write_and_close(int descriptor, struct bytes bytes, bool sync) {
    bool done = qrt_write_all(descriptor, bytes) && (!sync || fsync(descriptor) == 0);
    int reason = errno;
    close(descriptor);
    errno = reason;
    return done;
}

static int open_draft(struct region *region, struct pending *pending) {
    for (int attempt = 0;; attempt++) {
        const char *name = qrt_format(region, ".qrt-%d-%d.tmp", (int)getpid(), attempt);
        const char *draft = qrt_path_beside(region, pending->place, name);
        int descriptor = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        pending->made = descriptor >= 0 ? draft : NULL;
        if (descriptor >= 0 || errno != EEXIST)
            return descriptor;
    }
}

static bool prepare(struct region *region, const struct output_file *file,
                    struct pending *pending) {
    struct stat old;
    bool exists = stat(file->path, &old) == 0;
    if (!exists && (errno != ENOENT || !*file->path))
        return false;
    if (output_is_folder(file)) {
        pending->made = !exists && mkdir(file->path, 0777) == 0 ? file->path : NULL;
        return exists || pending->made;
    }
    if (exists && S_ISDIR(old.st_mode))
        return (errno = EISDIR), false;
    if (exists && access(file->path, W_OK) != 0)
        return false;
    pending->special = exists && !S_ISREG(old.st_mode);
    if (pending->special)
        return true;
    pending->place = exists ? realpath(file->path, NEW(region, char, PATH_MAX)) : file->path;
    int descriptor = pending->place ? open_draft(region, pending) : -1;
    if (descriptor >= 0 && exists)
        (void)fchmod(descriptor, old.st_mode & 0777);
    return descriptor >= 0 && write_and_close(descriptor, file->bytes, file->bytes.size > 0);
}

static bool write_special(const struct output_file *file) {
    int descriptor = open(file->path, O_WRONLY | O_CLOEXEC);
    return descriptor >= 0 && write_and_close(descriptor, file->bytes, false);
}

struct batch {
    const struct output_file *files;
    struct pending *pending;
    size_t count;
};

static void discard(void *resource) {
    struct batch *batch = resource;
    for (; batch->count > 0; batch->count--)
        if (batch->pending[batch->count - 1].made)
            (void)remove(batch->pending[batch->count - 1].made);
}

/* The drafts are also discarded if memory runs out. */
static struct batch *open_batch(struct region *region, const struct output_file *files,
                                size_t count) {
    struct batch *batch = NEW(region, struct batch, 1);
    *batch = (struct batch){files, NEW(region, struct pending, count), count};
    qrt_region_defer(region, discard, batch);
    return batch;
}

static bool prepare_all(struct region *region, struct batch *batch, qrt_error *error) {
    for (size_t i = 0; i < batch->count; i++)
        if (!prepare(region, &batch->files[i], &batch->pending[i]))
            return refuse(batch->files[i].path, error);
    return true;
}

/* Devices come first, as writing to one can still fail for lack of room. */
static bool commit(struct batch *batch, qrt_error *error) {
    for (size_t i = 0; i < batch->count; i++)
        if (batch->pending[i].special && !write_special(&batch->files[i]))
            return refuse(batch->files[i].path, error);
    for (size_t i = 0; i < batch->count; i++) {
        struct pending *pending = &batch->pending[i];
        if (pending->place && rename(pending->made, pending->place) != 0)
            return refuse(batch->files[i].path, error);
        pending->made = NULL;
    }
    return true;
}

bool qrt_outputs_check(struct region *region, const struct output_file *files, size_t count,
                       qrt_error *error) {
    struct batch *batch = open_batch(region, files, count);
    bool done = prepare_all(region, batch, error);
    discard(batch);
    return done;
}

bool qrt_outputs_write(struct region *region, const struct output_file *files, size_t count,
                       qrt_error *error) {
    struct batch *batch = open_batch(region, files, count);
    bool done = prepare_all(region, batch, error) && commit(batch, error);
    discard(batch);
    return done;
}

static bool check_plain(const struct output_file *file, qrt_error *error) {
    return !output_is_folder(file) || ((errno = EISDIR), refuse(file->path, error));
}

bool qrt_file_check_writable(struct region *region, const char *path, qrt_error *error) {
    struct output_file file = {.path = path};
    return check_plain(&file, error) && qrt_outputs_check(region, &file, 1, error);
}

bool qrt_file_write(struct region *region, const char *path, struct bytes bytes, qrt_error *error) {
    struct output_file file = {path, bytes};
    return check_plain(&file, error) && qrt_outputs_write(region, &file, 1, error);
}
