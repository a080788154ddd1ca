/* A result, in the files that the options ask for. */
#ifndef QRT_BENCH_QBENCH_FILES_H
#define QRT_BENCH_QBENCH_FILES_H

#include "importers/api/job.h"

bool qrt_write_results(const struct job *job, qrt_error *error);

/* A page that needs no other file, for a result with a profile. */
const char *qrt_bench_page(struct region *region, json_t *result);

#endif
