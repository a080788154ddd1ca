/* Counters, in Prometheus's text format. */
#ifndef SERVER_METRICS_H
#define SERVER_METRICS_H

#include <stdatomic.h>

struct metrics {
    atomic_ullong inferences, failed_inferences, inference_nanoseconds;
    atomic_ullong reloads, failed_reloads;
    atomic_ullong open_requests;
};

/* From malloc, or NULL. `model` must need no escaping. */
char *metrics_text(const struct metrics *metrics, const char *model);

#endif
