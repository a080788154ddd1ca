/* Results as people read them. */
#ifndef QRT_BENCH_QBENCH_VIEW_H
#define QRT_BENCH_QBENCH_VIEW_H

#include <jansson.h>

/* Picks, orders and regroups a result's values, for qrt_cli_print. The caller owns the view. */
json_t *qrt_view_of(json_t *result);

#endif
