/* From a file to an input tensor. */
#include "qrt-run.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Asks for no size first, so that pipes work too. */
static bool read_stream(FILE *stream, struct file *file, qrt_error *error) {
    for (size_t capacity = 1 << 16;; capacity *= 2) {
        unsigned char *larger = realloc(file->bytes, capacity + 1);
        if (!larger)
            return fail(error, "out of memory after %zu bytes", file->size);
        file->bytes = larger;
        file->size += fread(file->bytes + file->size, 1, capacity - file->size, stream);
        file->bytes[file->size] = '\0';
        if (ferror(stream))
            return fail(error, "cannot read it: %s", strerror(errno));
        if (feof(stream))
            return true;
    }
}

static bool read_file(const char *path, struct file *file, qrt_error *error) {
    FILE *stream = fopen(path, "rb");
    if (!stream)
        return fail(error, "cannot open it: %s", strerror(errno));
    bool done = read_stream(stream, file, error);
    (void)fclose(stream);
    return done;
}

static bool starts_with(struct file file, const char *magic) {
    return file.size >= strlen(magic) && memcmp(file.bytes, magic, strlen(magic)) == 0;
}

static bool read_image(const qrt_plan *plan, size_t input, struct file file, struct tensor *tensor,
                       qrt_error *error) {
    qrt_image image;
    tensor->shape = tensor->port->image;
    return read_netpbm(file, &image, error) && allocate_tensor(tensor, error) &&
           qrt_plan_preprocess(plan, input, &image, tensor->data,
                               qrt_tensor_bytes(tensor->port->type, &tensor->shape), NULL, error);
}

/* A raw file's size can give one dynamic axis, but not two. */
static bool read_raw(struct file file, struct tensor *tensor, qrt_error *error) {
    const qrt_port *port = tensor->port;
    int64_t *dynamic = NULL;
    tensor->shape = port->min;
    for (size_t axis = 0; axis < port->min.rank; axis++) {
        if (port->min.dims[axis] == port->max.dims[axis])
            continue;
        if (dynamic)
            return fail(error, "raw bytes cannot say the size of several dynamic axes; use .npy");
        dynamic = &tensor->shape.dims[axis];
        *dynamic = 1;
    }
    size_t unit = qrt_tensor_bytes(port->type, &tensor->shape);
    if (dynamic && unit > 0)
        *dynamic = (int64_t)(file.size / unit);
    if (file.size != qrt_tensor_bytes(port->type, &tensor->shape))
        return fail(error,
                    "it is not .npy, PPM or PGM, and as raw data it should have %s%zu bytes, but "
                    "has %zu",
                    dynamic ? "a multiple of " : "", unit, file.size);
    if (!allocate_tensor(tensor, error))
        return false;
    memcpy(tensor->data, file.bytes, file.size);
    return true;
}

static bool is_netpbm(struct file file) {
    return file.size > 3 && file.bytes[0] == 'P' && file.bytes[1] && file.bytes[2] &&
           strchr("2356", file.bytes[1]) && strchr(" \t\r\n#", file.bytes[2]);
}

static bool decode(const qrt_plan *plan, size_t input, const char *path, struct file file,
                   struct tensor *tensor, qrt_error *error) {
    if (has_suffix(path, ".raw")) /* Raw bytes may begin like anything. */
        return read_raw(file, tensor, error);
    if (starts_with(file, "\x93NUMPY"))
        return read_npy(file, tensor, error);
    if (is_netpbm(file))
        return read_image(plan, input, file, tensor, error);
    if (has_suffix(path, ".npy") || has_suffix(path, ".ppm") || has_suffix(path, ".pgm"))
        return fail(error, "it does not begin as a %s file should", strrchr(path, '.'));
    if (has_suffix(path, ".jpg") || has_suffix(path, ".jpeg") || has_suffix(path, ".png") ||
        has_suffix(path, ".npz"))
        return fail(error, "qrt-run reads only .npy, PPM, PGM and raw data; use `qrt run`");
    return read_raw(file, tensor, error);
}

bool read_input(const qrt_plan *plan, size_t input, const char *path, struct tensor *tensor,
                qrt_error *error) {
    struct file file = {0};
    bool done = read_file(path, &file, error) && decode(plan, input, path, file, tensor, error);
    free(file.bytes);
    return done || fail(error, "%s, for input '%s': %s", path, tensor->port->name, error->message);
}
