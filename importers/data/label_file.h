/* A labels file holds either class names or a label for each sample. */
#ifndef QRT_IMPORTERS_DATA_LABEL_FILE_H
#define QRT_IMPORTERS_DATA_LABEL_FILE_H

#include "importers/data/source.h"

/* Just one of these is set. */
struct label_file {
    struct texts class_names;
    const char **texts; /* For each sample, a number or a class name. */
    int64_t *labels;
};

/* `labelled` says whether the source has labels of its own. */
bool qrt_label_file_read(const struct source *source, bool labelled, struct label_file *file,
                         qrt_error *error);

/* The different ones among `texts`, sorted. */
struct texts qrt_distinct_texts(struct region *region, struct texts texts);

/* How many of `texts` are integers. */
size_t qrt_count_integers(struct texts texts);

#endif
