/* A source is one path of the data, whatever its form. It fills the inputs of samples. */
#ifndef QRT_IMPORTERS_DATA_SOURCE_H
#define QRT_IMPORTERS_DATA_SOURCE_H

#include "calib/graph/name_map.h"
#include "importers/data/data.h"
#include "importers/data/format.h"
#include "importers/data/npz.h"

enum { EVERY_INPUT = -1 };

/* A sample being read. */
struct filling {
    struct region *region;
    const struct data_request *request;
    struct sample *sample;
    bool repeated; /* As in struct data. */
};

struct source {
    /* Given. */
    struct region *region;
    const struct data_request *request;
    const char *path;
    int input; /* The one that it fills, or EVERY_INPUT. */

    int64_t count;
    /* Names the sample first, so that the caller can put that name on an error. May label it. */
    bool (*read)(const struct source *source, int64_t index, struct filling *filling,
                 qrt_error *error);
    const void *state;
    bool outer_axis; /* As in struct data. */

    /* Each has an entry for every sample, or is NULL. */
    const char **files;
    const char **label_texts; /* Numbers or class names. */
    int64_t *labels;
    bool class_folders; /* The texts are the names of folders. */
};

/* Each of these completes a source, which may keep what it is given. */
bool qrt_source_of_folder(struct source *source, qrt_error *error);
bool qrt_source_of_files(struct source *source, struct texts paths, qrt_error *error);
bool qrt_source_of_list(struct source *source, char *text, qrt_error *error);
bool qrt_source_of_arrays(struct source *source, const struct data_file *file, qrt_error *error);
bool qrt_source_of_records(struct source *source, const struct data_file *shards, size_t count,
                           qrt_error *error);

/* Reads a list only for its labels, keyed by file name. Gives NULL if no line names a file. */
bool qrt_list_labels(const struct source *source, struct lines lines, struct name_map **labels,
                     qrt_error *error);

/* Choosing among named arrays or features. */

struct texts qrt_input_names(struct region *region, const struct signature *signature);
bool qrt_source_fills(const struct source *source, int input);

/* The input of a source that holds one thing in each sample. */
bool qrt_sole_input(const struct source *source, struct region *region, int *input,
                    qrt_error *error);

/* The place of the labels in `names`, or -1 if there are none. */
bool qrt_find_label_feature(struct region *region, const struct data_request *request,
                            struct texts names, int *place, qrt_error *error);

/* The place in `names` of what fills `input`. */
bool qrt_find_feature(const struct source *source, struct region *region, struct texts names,
                      int input, int *place, qrt_error *error);

/* Filling inputs. */

/* Reads all of a file as one sample. */
bool qrt_fill_from_file(const struct source *source, const char *path, struct filling *filling,
                        qrt_error *error);
bool qrt_fill_from_image(struct filling *filling, int input, struct bytes file, qrt_error *error);
bool qrt_fill_from_array(struct filling *filling, int input, const struct stored *array,
                         qrt_error *error);

/* How qrt_fill_from_array would take an array of this type and shape. */
enum array_fit { ARRAY_MISFITS, ARRAY_IS_ITEM, ARRAY_IS_BATCH };
enum array_fit qrt_array_fit(const struct signature *signature, int input,
                             const struct stored *array);

/* Fails, naming the shapes of both. */
bool qrt_refuse_array(struct region *region, const struct signature *signature, int input,
                      const struct stored *array, qrt_error *error);

/* Gives shapeless values the input's shape, with an axis in front that counts the samples. */
bool qrt_shape_values(struct region *region, const qrt_port *port, struct element element,
                      struct bytes values, struct stored *array, qrt_error *error);

/* As in "1..64x3x224x224". */
const char *qrt_port_text(struct region *region, const qrt_port *port);

#endif
