/* The limit that Linux's control groups, of version 1 or 2, put on the process's CPU time. */
#ifndef QRT_RUNTIME_QUOTA_H
#define QRT_RUNTIME_QUOTA_H

#include <stdint.h>

/* In whole CPUs: at least 1, and INT64_MAX where there is no limit. It rounds down, because one
 * throttled thread holds up all the others. /proc and /sys are sought below `root`, normally "". */
int64_t qrt_cpu_quota(const char *root);

#endif
