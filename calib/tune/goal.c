#include "calib/tune/goal.h"

#include "runtime/context.h"

#define CACHE_BUDGET ((size_t)256 << 20)
enum { MOST_TO_SPOT_CHECK = 100 };

static bool settle_goal(struct goal *goal, const struct graph *graph, bool labelled,
                        qrt_error *error) {
    struct metric *metric = &goal->metric;
    struct metric_subject subject = {NEW(graph->region, qrt_port, graph->output_count),
                                     (size_t)graph->output_count, labelled, true};
    for (int i = 0; i < graph->output_count; i++)
        subject.outputs[i] = qrt_value_port(graph, graph->outputs[i].name, graph->outputs[i].value);
    if (goal->loss.kind == LOSS_DECIBELS && !metric->kind)
        metric->kind = METRIC_SQNR;
    if (!qrt_metric_settle(metric, &subject, error))
        return false;
    if (goal->loss.kind == LOSS_DECIBELS && metric->kind != METRIC_SQNR)
        return qrt_fail_as(error, QRT_BAD_OPTION, "a --max-loss in dB is for --metric sqnr");
    if (goal->loss.kind == LOSS_ABSOLUTE && goal->loss.amount >= 1 &&
        metric->kind != METRIC_CALLBACK)
        return qrt_fail_as(error, QRT_BAD_OPTION,
                           "--max-loss %g would allow anything, as the metric is at most 1; write "
                           "1%% for a relative loss, or 0.01 for one point",
                           goal->loss.amount);
    return true;
}

static double target_of(const struct goal *goal, double fp32) {
    struct loss loss = goal->loss;
    if (loss.kind == LOSS_DECIBELS)
        return loss.amount;
    if (goal->metric.kind == METRIC_SQNR)
        return fmin(-10 * log10(loss.amount), SQNR_OF_EQUALS_DB);
    return fp32 - loss.amount * (loss.kind == LOSS_RELATIVE ? fabs(fp32) : 1);
}

struct judge *qrt_judge_create(const struct workshop *workshop, const struct goal *goal,
                               const struct samples *samples, qrt_error *error) {
    struct region *region = workshop->graph->region;
    struct judge *judge = NEW(region, struct judge, 1);
    judge->goal = *goal;
    judge->scoring = (struct scoring){
        .fp32 = qrt_engine_create(region, workshop->graph, workshop->settings->threads),
        .samples = samples,
        .reporter = workshop->reporter,
        .metric = &judge->goal.metric,
        .cache = qrt_output_cache_create(region, samples->count, CACHE_BUDGET),
    };
    if (!settle_goal(&judge->goal, workshop->graph, samples->labelled, error) ||
        !qrt_score(&judge->scoring, &judge->fp32, error))
        return NULL;
    judge->target = target_of(&judge->goal, judge->fp32.metric);
    if (!isnan(judge->fp32.metric))
        return judge;
    qrt_error_set(
        error, QRT_FAILED, "%s",
        judge->goal.metric.kind == METRIC_BOXES
            ? "the fp32 model detects nothing in the data to score; check --scores, and "
              "lower --min-score"
            : "no sample to score has both a label and class scores; choose another --metric");
    return NULL;
}

bool qrt_judge_build(const struct judge *judge, const struct workshop *workshop,
                     const struct build *build, struct score *score, qrt_error *error) {
    struct region *scratch = qrt_region_child(build->graph->region);
    struct scoring scoring = judge->scoring;
    scoring.context = qrt_build_context(scratch, workshop, build, error);
    scoring.plan = scoring.context ? scoring.context->binding.plan : NULL;
    bool done = scoring.plan && qrt_score(&scoring, score, error);
    qrt_region_clear(scratch);
    return done;
}

bool qrt_spot_check(const struct workshop *workshop, const struct samples *samples,
                    struct score *score, qrt_error *error) {
    struct region *scratch = qrt_region_child(workshop->graph->region);
    struct scoring scoring = {
        .fp32 = qrt_engine_create(scratch, workshop->graph, workshop->settings->threads),
        .samples = qrt_samples_spread(scratch, samples, FEWEST_TO_JUDGE),
        .reporter = workshop->reporter,
        .any_label = true,
    };
    bool done = qrt_score(&scoring, score, error);
    if (done && qrt_is_near_chance(score->fp32.top1, score->classes, score->samples)) {
        scoring.samples = qrt_samples_spread(scratch, samples, MOST_TO_SPOT_CHECK);
        done = qrt_score(&scoring, score, error);
    }
    qrt_region_clear(scratch);
    return done;
}
