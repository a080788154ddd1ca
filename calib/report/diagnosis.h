/* All that a compile has found out about its plan, for the summary and the report. */
#ifndef QRT_CALIB_REPORT_DIAGNOSIS_H
#define QRT_CALIB_REPORT_DIAGNOSIS_H

#include "calib/report/trace.h"
#include "calib/tune/tune.h"

struct diagnosis {
    const struct statistics *statistics; /* NULL for a plan in fp32. */
    int64_t samples;                     /* Those calibrated on, and those held aside. */
    const struct build *build;
    const char *compared_on; /* For people: "16 samples held aside". */
    struct trace trace;      /* On those. */
    struct tuning tuning;    /* It has no trials unless there was data to score on. */
    const char **untaken;    /* The branches that no sample took, and then NULL. */
};

/* Compares the build with fp32 on `samples`, and warns of what is wrong. */
bool qrt_diagnose(const struct workshop *workshop, const struct samples *samples,
                  struct diagnosis *diagnosis, qrt_error *error);

/* One self-contained HTML page, in the reporter's region. It shows the warnings so far. */
const char *qrt_report_page(const struct diagnosis *diagnosis, const char *model,
                            const struct reporter *reporter);

#endif
