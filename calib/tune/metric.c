#include "calib/tune/metric.h"

#include "calib/tune/boxes.h"
#include "calib/tune/score.h"
#include "runtime/tensor.h"

static enum metric_kind default_kind(const struct metric *metric,
                                     const struct metric_subject *subject) {
    if (metric->callback)
        return METRIC_CALLBACK;
    if (metric->boxes.output)
        return METRIC_BOXES;
    if (subject->output_count > 1 || qrt_class_count(&subject->outputs[0].max) == 0)
        return METRIC_SQNR;
    return subject->labelled ? METRIC_TOP : METRIC_AGREEMENT;
}

bool qrt_metric_settle(struct metric *metric, const struct metric_subject *subject,
                       qrt_error *error) {
    metric->kind = metric->kind ? metric->kind : default_kind(metric, subject);
    metric->top = max_i64(metric->top, 1);
    const qrt_port *first = &subject->outputs[0];
    bool top = metric->kind == METRIC_TOP;
    if (metric->kind != METRIC_BOXES && metric_names_outputs(metric))
        return qrt_fail_as(error, QRT_BAD_OPTION,
                           "--boxes, --scores and --classes are for --metric boxes");
    if (!top && metric->kind != METRIC_CALLBACK && !subject->has_fp32)
        return qrt_fail_as(error, QRT_BAD_OPTION,
                           "this --metric compares with fp32; give that with --baseline MODEL");
    if (top && !subject->labelled)
        return qrt_fail(error, "top-k needs labels, and the data to score has none; give them "
                               "with --labels, or choose --metric agreement");
    if ((top && qrt_class_count(&first->max) == 0) ||
        (metric->kind == METRIC_AGREEMENT && qrt_row_width(&first->max) < 2))
        return qrt_fail(error,
                        "the metric needs rows of class scores, but output '%s' is %s; choose "
                        "--metric sqnr, cosine or boxes",
                        first->name, qrt_shape_text((int)first->min.rank, first->min.dims).text);
    if (top && metric->top >= qrt_class_count(&first->max))
        return qrt_fail(error, "top%lld cannot miss, as output '%s' has %lld classes; choose top1",
                        (long long)metric->top, first->name,
                        (long long)qrt_class_count(&first->max));
    return metric->kind != METRIC_BOXES || qrt_boxes_settle(&metric->boxes, subject, error);
}

const char *qrt_metric_name(struct region *region, const struct metric *metric) {
    static const char *const names[] = {
        [METRIC_AGREEMENT] = "agreement", [METRIC_SQNR] = "sqnr",
        [METRIC_COSINE] = "cosine",       [METRIC_BOXES] = "boxes",
        [METRIC_CALLBACK] = "callback",
    };
    return metric->kind == METRIC_TOP ? qrt_format(region, "top%lld", (long long)metric->top)
                                      : names[metric->kind];
}

const char *qrt_metric_text(struct region *region, const struct metric *metric, double value) {
    if (metric->kind == METRIC_SQNR)
        return qrt_format(region, "%.2f dB", value);
    if (!metric_is_share(metric->kind))
        return qrt_format(region, "%.6g", value);
    return qrt_format(region, "%.2f%%", 100 * value);
}

static bool is_among_best(const struct answers *answers, int64_t count) {
    int64_t classes = qrt_class_count(&answers->found->shape);
    count = qrt_array_elements(answers->found) ? min_i64(count, classes) : 0;
    int64_t *best = NEW(answers->region, int64_t, count);
    if (count > 0)
        qrt_best_classes(answers->found, 0, classes, best, count);
    for (int64_t i = 0; i < count; i++)
        if (best[i] == answers->sample->label)
            return true;
    return false;
}

/* What fp32 does not get finite is left out, and what only the plan does not counts as 0. */
static double cosine(const struct array *found, const struct array *expected) {
    double product = 0, found_power = 0, expected_power = 0;
    int64_t found_count = qrt_array_elements(found), expected_count = qrt_array_elements(expected);
    for (int64_t i = 0; i < max_i64(found_count, expected_count); i++) {
        double want = i < expected_count ? qrt_array_number(expected, i) : 0;
        double got = i < found_count ? qrt_array_number(found, i) : 0;
        if (!isfinite(want))
            continue;
        got = isfinite(got) ? got : 0;
        product += want * got;
        found_power += got * got;
        expected_power += want * want;
    }
    if (found_power == 0 || expected_power == 0)
        return found_power == expected_power;
    return product / sqrt(found_power * expected_power);
}

static double worst_cosine(const struct answers *answers) {
    double worst = 1;
    for (size_t i = 0; i < answers->output_count; i++)
        worst = fmin(worst, cosine(&answers->found[i], &answers->expected[i]));
    return worst;
}

static const qrt_array *public_arrays(const struct answers *answers, const struct array *arrays) {
    qrt_array *copies = arrays ? NEW(answers->region, qrt_array, answers->output_count) : NULL;
    for (size_t i = 0; copies && i < answers->output_count; i++)
        copies[i] = (qrt_array){arrays[i].type, arrays[i].shape, arrays[i].data};
    return copies;
}

bool qrt_metric_add(const struct metric *metric, const struct answers *answers, struct ratio *ratio,
                    qrt_error *error) {
    const struct sample *sample = answers->sample;
    struct ratio own = {0, 1};
    if (metric->kind == METRIC_TOP)
        own = (struct ratio){is_among_best(answers, metric->top), sample->label != NO_LABEL};
    else if (metric->kind == METRIC_COSINE)
        own.part = worst_cosine(answers);
    else if (metric->kind == METRIC_BOXES)
        own = qrt_boxes_match(&metric->boxes, answers);
    else if (metric->kind == METRIC_CALLBACK)
        own.part = metric->callback(
            metric->user, sample->name, sample->label, public_arrays(answers, answers->found),
            public_arrays(answers, answers->expected), answers->output_count);
    ratio->part += own.part;
    ratio->whole += own.whole;
    return isfinite(own.part) ||
           qrt_fail(error, "expected a finite score from the metric's callback, found %g",
                    own.part);
}
