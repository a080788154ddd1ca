/* Reading a model file of any format into a graph. */
#ifndef QRT_IMPORTERS_MODEL_H
#define QRT_IMPORTERS_MODEL_H

#include "calib/graph/graph.h"
#include "calib/reporter.h"
#include "importers/file.h"

enum { DEFAULT_MAX_BATCH = 64 };   /* The bound of a dynamic first axis that the user left open. */
enum { DEFAULT_MAX_TOKENS = 512 }; /* Likewise, of the second axis of a matrix of integers. */

/* One dimension of --shape: a symbol's name, or else a size. */
struct dim_request {
    const char *symbol;
    int64_t size;
};

struct shape_request {
    const char *input; /* NULL means the model's only input. */
    int rank;
    struct dim_request dims[QRT_MAX_RANK];
};

struct import_request {
    const char *path;
    struct shape_request *shapes;
    size_t shape_count;
    struct symbol *bounds;
    size_t bound_count;
    const char **outputs; /* Tensors to cut the graph at; none keeps the model's outputs. */
    size_t output_count;
    const char **inputs; /* Tensors to feed, in place of what computes them. */
    size_t input_count;
    const char *signature; /* Of a SavedModel or TFLite model; NULL is its default. */
    struct reporter *reporter;
};

/* Recognises the format from the content. Lists every unsupported op at once.
 *
 * Each format has a row in model.c, with a function that recognises a file from its first bytes and
 * one that imports it. That one gets the file, mapped for as long as `region` lives, and a request
 * whose path names it; its errors name that path. */
struct graph *qrt_import_model(struct region *region, const struct import_request *request,
                               qrt_error *error);

#endif
