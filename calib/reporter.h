/* How long work talks to its caller: warnings, progress, and the request to stop. */
#ifndef QRT_CALIB_REPORTER_H
#define QRT_CALIB_REPORTER_H

#include "calib/graph/region.h"

struct reporter {
    struct region *region;
    /* Both optional. `on_progress` returns false to cancel. */
    void (*on_warning)(void *user, const char *message);
    bool (*on_progress)(void *user, const char *stage, int64_t done, int64_t total);
    void *user;
    const char **warnings; /* All so far, each once. */
    size_t warning_count;
};

/* A warning names its culprit and the remedy. */
PRINTF_LIKE(2) void qrt_warn(struct reporter *reporter, const char *format, ...);

/* Fails with QRT_CANCELLED when the caller asks to stop. */
bool qrt_progress(struct reporter *reporter, const char *stage, int64_t done, int64_t total,
                  qrt_error *error);

#endif
