/* Tensors that keep their data in a file beside the model. */
#include "importers/onnx/tensor.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static const char *find_entry(const onnx_tensor *tensor, const char *key) {
    for (size_t i = 0; i < tensor->n_external_data; i++)
        if (strcmp(tensor->external_data[i]->key, key) == 0)
            return tensor->external_data[i]->value;
    return NULL;
}

static bool read_number(const onnx_tensor *tensor, const char *key, size_t *number,
                        qrt_error *error) {
    const char *text = find_entry(tensor, key);
    if (!text)
        return true;
    errno = 0;
    *number = strtoull(text, NULL, 10);
    return (*text && !text[strspn(text, "0123456789")] && errno == 0) ||
           qrt_fail(error, "the %s of its external data is '%s', not a number", key, text);
}

static const char *folder_of(struct region *region, const char *path) {
    return dirname(qrt_format(region, "%s", path));
}

static bool climbs(const char *location) {
    for (const char *dots = location; (dots = strstr(dots, "..")); dots++)
        if ((dots == location || dots[-1] == '/') && (dots[2] == '/' || dots[2] == '\0'))
            return true;
    return false;
}

static bool lies_in(const char *real_path, const char *folder) {
    char real[PATH_MAX];
    if (!realpath(folder, real))
        return false;
    size_t length = strcmp(real, "/") == 0 ? 0 : strlen(real);
    return strncmp(real_path, real, length) == 0 && real_path[length] == '/';
}

/* A link may also lead to where the model itself really lies, as in the Hugging Face cache. */
static bool stays_with_model(const struct tensor_store *store, const char *real_path) {
    char model[PATH_MAX];
    return lies_in(real_path, folder_of(store->region, store->model_path)) ||
           (realpath(store->model_path, model) && lies_in(real_path, dirname(model)));
}

static bool map_file(const struct tensor_store *store, const char *location, struct bytes *file,
                     qrt_error *error) {
    const char *path =
        qrt_format(store->region, "%s/%s", folder_of(store->region, store->model_path), location);
    char real[PATH_MAX];
    bool leaves = location[0] == '/' || climbs(location);
    if (!leaves && !realpath(path, real))
        return qrt_fail(
            error, "cannot read its external data '%s': %s; copy that file along with the model",
            path, strerror(errno));
    if (leaves || !stays_with_model(store, real))
        return qrt_fail(error,
                        "its external data '%s' lies outside the model's folder; save the model "
                        "with its data beside it",
                        location);
    return qrt_file_map(store->region, real, file, error);
}

bool qrt_onnx_read_external(const struct tensor_store *store, const onnx_tensor *tensor,
                            size_t size, struct bytes *bytes, qrt_error *error) {
    const char *location = find_entry(tensor, "location");
    if (!location || !*location)
        return qrt_fail(error, "its data is external, but no file is named");
    size_t offset = 0, length = size;
    if (!read_number(tensor, "offset", &offset, error) ||
        !read_number(tensor, "length", &length, error))
        return false;
    struct bytes *file = qrt_name_map_get(store->files, location);
    if (!file) {
        file = NEW(store->region, struct bytes, 1);
        if (!map_file(store, location, file, error))
            return false;
        qrt_name_map_set(store->files, location, file);
    }
    if (offset > file->size || length > file->size - offset)
        return qrt_fail(error,
                        "it is %zu bytes at offset %zu of '%s', which has only %zu; that file is "
                        "truncated or belongs to another model",
                        length, offset, location, file->size);
    *bytes = (struct bytes){file->data + offset, length};
    return true;
}
