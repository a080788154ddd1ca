/* The files and folders that --export names. */
#ifndef QRT_IMPORTERS_EXPORT_TARGETS_H
#define QRT_IMPORTERS_EXPORT_TARGETS_H

#include "importers/export/export.h"
#include "importers/output.h"

struct export_target {
    const char *path;
    const struct export_format *format;
    struct output_file *files; /* With a folder before what it holds. */
    size_t file_count;
    size_t first_content; /* The files from here on are the writer's. */
};

/* Chooses the format by the path's suffix. Refuses a folder that holds anything but such an export,
 * and a place that cannot be written. */
bool qrt_export_target(struct region *region, const char *path, struct export_target *target,
                       qrt_error *error);

/* Has the format's writer fill in the target's files. `model` is as for qrt_export_write. */
bool qrt_export_fill(const struct export_target *target, struct export_model model,
                     qrt_error *error);

#endif
