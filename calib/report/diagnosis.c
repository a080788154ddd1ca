#include "calib/report/diagnosis.h"

#include "calib/report/coverage.h"
#include "calib/report/warnings.h"

static const char *describe_samples(const struct workshop *workshop,
                                    const struct diagnosis *diagnosis) {
    int64_t count = diagnosis->trace.samples;
    const struct statistics *statistics = workshop->statistics;
    if (count == 0)
        return "nothing, as there is no data";
    const char *kind = diagnosis->tuning.judge    ? " of the evaluation data"
                       : !statistics              ? ""
                       : statistics->unseen_count ? " held aside"
                                                  : " of calibration, too few to hold any aside";
    return qrt_format(workshop->graph->region, "%lld sample%s%s", (long long)count,
                      count == 1 ? "" : "s", kind);
}

bool qrt_diagnose(const struct workshop *workshop, const struct samples *samples,
                  struct diagnosis *diagnosis, qrt_error *error) {
    if (!qrt_trace(workshop, diagnosis->build, samples, &diagnosis->trace, error))
        return false;
    diagnosis->compared_on = describe_samples(workshop, diagnosis);
    diagnosis->untaken = qrt_untaken_branches(workshop, &diagnosis->build->findings);
    qrt_warn_of_clipping(workshop, &diagnosis->build->findings);
    const struct judge *judge = diagnosis->tuning.judge;
    qrt_warn_of_outputs(workshop, &diagnosis->trace, judge && judge->goal.loss.kind);
    return true;
}
