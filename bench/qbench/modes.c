#include "bench/qbench/modes.h"

#include "bench/qbench/result.h"

static const double most_untuned_share = 0.1;

void qrt_put_times(struct reporter *reporter, json_t *row, const char *prefix, struct times times) {
    struct region *region = reporter->region;
    qrt_warn_of_noise(reporter, times.spread);
    put_number(row, qrt_format(region, "%sp50_ms", prefix), times.p50);
    put_number(row, qrt_format(region, "%sp90_ms", prefix), times.p90);
    put_number(row, qrt_format(region, "%sp99_ms", prefix), times.p99);
    put_number(row, qrt_format(region, "%smin_ms", prefix), times.min);
    put_number(row, qrt_format(region, "%sspread", prefix), times.spread);
    put_integer(row, qrt_format(region, "%sruns", prefix), times.runs);
}

void qrt_put_untuned_share(struct reporter *reporter, json_t *row, double share) {
    put_number(row, "fp32_untuned_share", share);
    if (share > most_untuned_share)
        qrt_warn(reporter,
                 "%.0f%% of the fp32 baseline's time went to ops that oneDNN lacks, which ran as "
                 "plain loops; the speed-up over a tuned runtime would be lower",
                 100 * share);
}

bool qrt_run_baseline(void *baseline, qrt_error *error) {
    return qrt_baseline_run(baseline, error) != NULL;
}
