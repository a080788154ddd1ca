/* A compile's --export options, from choosing their formats to the bytes of their files. */
#ifndef QRT_IMPORTERS_API_EXPORTS_H
#define QRT_IMPORTERS_API_EXPORTS_H

#include "importers/api/job.h"
#include "importers/export/targets.h"

struct exports {
    struct export_target *targets;
    size_t count;
    struct settings asked; /* Before the formats had their say. */
};

/* Checks each target, and plans the request's settings for all their formats. */
bool qrt_exports_open(struct job *job, struct exports *exports, qrt_error *error);

/* A compile job's `check`, whose user is the exports. */
bool qrt_exports_check(const void *exports, const struct graph *graph, qrt_error *error);

/* Fills in the targets' files, and adds `exports` to the result. */
bool qrt_exports_make(const struct job *job, const struct exports *exports, const qrt_plan *plan,
                      const struct diagnosis *diagnosis, qrt_error *error);

#endif
