/* Labels and class names, from the data itself and from a labels file. */
#ifndef QRT_IMPORTERS_DATA_LABELS_H
#define QRT_IMPORTERS_DATA_LABELS_H

#include "importers/data/source.h"

/* `count` labels from an array of indices, a column, or one-hot rows as long as the model's. */
bool qrt_labels_of_array(struct region *region, const struct data_request *request,
                         const struct stored *array, int64_t count, int64_t **labels,
                         qrt_error *error);

/* Labels one sample: with an index, or a one-hot row. */
bool qrt_label_sample(struct filling *filling, const struct stored *array, qrt_error *error);

struct labelling {
    const int64_t *labels; /* For each sample, before the offset. NULL leaves them to its source. */
    const int64_t *groups;
    struct texts class_names;
};

/* Joins the request's labels file with what `source` knows. `labelled` says whether the source
 * labels samples as it reads them. */
bool qrt_resolve_labels(const struct source *source, bool labelled, struct labelling *labelling,
                        qrt_error *error);

#endif
