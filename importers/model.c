#include "importers/model.h"

#include "importers/file.h"
#include "importers/onnx/onnx.h"
#include "runtime/format.h"

#include <string.h>
#include <sys/stat.h>

#define MAGIC(text) text, sizeof(text) - 1

/* Files that people take for a model that qrt reads. */
static const struct {
    size_t offset;
    const char *magic;
    size_t size;
    const char *advice;
} strangers[] = {
    {0, MAGIC("version https://git-lfs"),
     "a Git LFS pointer, not the model itself; run 'git lfs pull' in its repository"},
    {8, MAGIC("{\""),
     "a safetensors file, which holds weights but no graph; export the model with "
     "torch.onnx.export"},
    {0, MAGIC("PK\x03\x04"),
     "a zip archive, such as a PyTorch checkpoint or a .keras file; export the model to ONNX, "
     "with torch.onnx.export or model.export(format=\"onnx\")"},
    {0, MAGIC("\x80"),
     "a Python pickle, such as a PyTorch checkpoint; export the model with torch.onnx.export"},
    {4, MAGIC("TFL3"), "a TFLite model; convert it with 'python -m tf2onnx.convert --tflite'"},
    {0, MAGIC("\x89HDF"),
     "an HDF5 file, such as a Keras model; convert it with 'python -m tf2onnx.convert --keras'"},
    {0, MAGIC(PLAN_MAGIC), "a compiled qrt plan; give the ONNX model that it was made from"},
    {0, MAGIC("\x1f\x8b"), "a gzip archive; unpack it and give the .onnx file inside"},
    {0, MAGIC("<"),
     "XML or HTML, such as OpenVINO IR or the web page that links to a model; give the .onnx file"},
};

static bool check_format(const char *path, struct bytes file, qrt_error *error) {
    if (file.size == 0)
        return qrt_fail(error, "'%s' is empty; download or export the model again", path);
    for (size_t i = 0; i < COUNT_OF(strangers); i++)
        if (file.size >= strangers[i].offset + strangers[i].size &&
            memcmp(file.data + strangers[i].offset, strangers[i].magic, strangers[i].size) == 0)
            return qrt_fail(error, "'%s' is no ONNX model: it is %s", path, strangers[i].advice);
    return true;
}

static bool check_not_folder(struct region *region, const char *path, qrt_error *error) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
        return true;
    if (stat(qrt_format(region, "%s/saved_model.pb", path), &status) == 0)
        return qrt_fail(error,
                        "'%s' is a TensorFlow SavedModel; convert it to ONNX with "
                        "'python -m tf2onnx.convert --saved-model'",
                        path);
    return qrt_fail(error, "'%s' is a folder; give the path of an .onnx file", path);
}

struct graph *qrt_import_model(struct region *region, const struct import_request *request,
                               qrt_error *error) {
    struct region *mapping = qrt_region_child(region);
    struct bytes file;
    if (!check_not_folder(region, request->path, error) ||
        !qrt_file_map(mapping, request->path, &file, error) ||
        !check_format(request->path, file, error))
        return NULL;
    const struct onnx_model *model = qrt_onnx_parse(region, request->path, file, error);
    qrt_region_clear(mapping);
    return model ? qrt_onnx_import(region, model, request, error) : NULL;
}
