#include "importers/model.h"

#include "importers/keras/keras.h"
#include "importers/onnx/onnx.h"
#include "importers/openvino/openvino.h"
#include "importers/tensorflow/tensorflow.h"
#include "importers/tflite/tflite.h"
#include "runtime/format.h"

#include <string.h>
#include <sys/stat.h>

#define MAGIC(text) text, sizeof(text) - 1

/* The first that recognises a file reads it. */
static const struct format {
    bool (*recognises)(struct bytes file);
    struct graph *(*import)(struct region *region, const struct import_request *request,
                            struct bytes file, qrt_error *error);
    const char *member; /* The file that a folder in this format stands for, or NULL. */
    bool has_signatures;
} formats[] = {
    {qrt_is_tensorflow, qrt_import_tensorflow, "saved_model.pb", .has_signatures = true},
    {qrt_is_tflite, qrt_import_tflite, .has_signatures = true},
    {qrt_is_openvino, qrt_import_openvino, .member = NULL},
    {qrt_is_keras, qrt_import_keras, .member = "metadata.json"},
    {qrt_is_onnx, qrt_import_onnx, .member = NULL},
};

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
     "a zip archive, such as a PyTorch checkpoint; unpack it, or export the model with "
     "torch.onnx.export"},
    {0, MAGIC("\x80"),
     "a Python pickle, such as a PyTorch checkpoint; export the model with torch.onnx.export"},
    {0, MAGIC("GGUF"), "a GGUF file, which holds weights but no graph; export the model to ONNX"},
    {0, MAGIC(PLAN_MAGIC), "a compiled qrt plan; give the model that it was made from"},
    {0, MAGIC("\x1f\x8b"), "a gzip archive; unpack it and give the model inside"},
    {0, MAGIC("<"), "XML or HTML, such as the web page that links to a model; download the model"},
    {0, MAGIC("node {"),
     "a TensorFlow graph as text; write it with tf.io.write_graph(..., as_text=False)"},
};

static const char *describe_stranger(struct bytes file) {
    if (file.size == 0)
        return "empty; download or export the model again";
    for (size_t i = 0; i < COUNT_OF(strangers); i++)
        if (qrt_has_magic(file, strangers[i].offset, strangers[i].magic, strangers[i].size))
            return strangers[i].advice;
    return "no ONNX, TensorFlow, Keras, TFLite or OpenVINO model, or is truncated; export the "
           "model to one of these";
}

/* `path` itself, or the file that stands for it if it is a folder. */
static const char *find_file(struct region *region, const char *path, qrt_error *error) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
        return path;
    const char *slash = path[strlen(path) - 1] == '/' ? "" : "/";
    for (const struct format *format = formats; format < formats + COUNT_OF(formats); format++) {
        if (!format->member)
            continue;
        const char *member = qrt_format(region, "%s%s%s", path, slash, format->member);
        if (stat(member, &status) == 0)
            return member;
    }
    qrt_error_set(error, QRT_FAILED,
                  "'%s' is a folder with no saved_model.pb in it; give a SavedModel's own folder, "
                  "or the path of a model file",
                  path);
    return NULL;
}

struct graph *qrt_import_model(struct region *region, const struct import_request *request,
                               qrt_error *error) {
    struct import_request *found = qrt_duplicate(region, request, sizeof *request);
    struct bytes file;
    found->path = find_file(region, request->path, error);
    if (!found->path || !qrt_file_map(region, found->path, &file, error))
        return NULL;
    for (const struct format *format = formats; format < formats + COUNT_OF(formats); format++) {
        if (!format->recognises(file))
            continue;
        if (!request->signature || format->has_signatures)
            return format->import(region, found, file, error);
        qrt_error_set(error, QRT_FAILED,
                      "'%s' is no SavedModel or TFLite model; leave out --signature", found->path);
        return NULL;
    }
    qrt_error_set(error, QRT_FAILED, "'%s' is %s", found->path, describe_stranger(file));
    return NULL;
}
