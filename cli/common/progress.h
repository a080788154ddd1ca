/* Progress and warnings on standard error, and stopping at a signal. */
#ifndef QRT_CLI_COMMON_PROGRESS_H
#define QRT_CLI_COMMON_PROGRESS_H

#include "qrt/compile.h"

struct progress {
    bool terminal, bar_shown;
    char stage[64];
    int64_t first_done;       /* When the stage was first seen. */
    double started, shown_at; /* Seconds. */
};

/* Sets the callbacks of `options`. From then on SIGINT, SIGTERM and SIGHUP ask the work to stop. */
void qrt_progress_start(struct progress *progress, qrt_options *options);

/* Takes the bar away. */
void qrt_progress_finish(struct progress *progress);

/* Ends the process by the signal that stopped the work, so that a calling script stops too. */
void qrt_progress_raise(void);

#endif
