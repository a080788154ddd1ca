/* The report: each section shows what matters most, and folds the rest away. */
#include "calib/report/charts.h"
#include "calib/report/diagnosis.h"

#include <stdlib.h>

enum { SHOWN_LAYERS = 8, SHOWN_HISTOGRAMS = 8 };
#define HIGHEST_DRAWN_DB 80.0

static const char style[] =
    ":root{color-scheme:light dark;--page:#fff;--card:#f5f6f8;--ink:#1b1f27;--soft:#5b6472;"
    "--edge:#dde1e7;--first:#2563c9;--second:#c8590a;--band:#d6e4fa}\n"
    "@media(prefers-color-scheme:dark){:root{--page:#14171c;--card:#1d2128;--ink:#e5e8ee;"
    "--soft:#9aa4b2;--edge:#323945;--first:#6ea8fe;--second:#f5a259;--band:#273852}}\n"
    "body{font:15px/1.5 system-ui,sans-serif;background:var(--page);color:var(--ink);"
    "max-width:1040px;margin:0 auto;padding:24px 20px 64px}\n"
    "h1{font-size:24px;margin:0}h2{font-size:18px;margin:40px 0 2px}\n"
    "h1,li,td:nth-child(2),figcaption{overflow-wrap:anywhere}\n"
    "p{color:var(--soft);margin:0 0 12px}a{color:var(--first)}\n"
    ".cards{display:grid;gap:12px;grid-template-columns:repeat(auto-fill,minmax(230px,1fr));margin:"
    "12px 0}\n"
    ".cards>*{background:var(--card);border-radius:8px;padding:12px 14px;margin:0;"
    "color:var(--soft);font-size:13px}\n"
    ".cards b{display:block;font-size:26px;font-weight:600;color:var(--ink)}\n"
    "figure{display:flex;flex-direction:column}figcaption{color:var(--ink);flex:1;margin-bottom:"
    "6px}\n"
    ".ends{display:flex;justify-content:space-between;font-size:12px}\n"
    "ul{padding:0;list-style:none}li{background:var(--card);border-left:4px solid var(--second);"
    "padding:8px 14px;margin:8px 0}\n"
    ".scroll{overflow-x:auto}.chart{min-width:720px}svg{display:block;width:100%}\n"
    "text{font-size:115px;fill:var(--soft)}.y{text-anchor:end}.x{text-anchor:middle}\n"
    ".grid{stroke:var(--edge);stroke-width:10}\n"
    ".rule{stroke:var(--ink);stroke-width:12;stroke-dasharray:60 50}\n"
    ".line{fill:none;stroke:var(--first);stroke-width:20;stroke-linejoin:round}\n"
    ".first{fill:var(--first);color:var(--first)}.second{fill:var(--second);color:var(--second)}\n"
    ".band{fill:var(--band)}.hover{fill:var(--ink);opacity:0}a:hover .hover{opacity:.1}\n"
    "table{border-collapse:collapse;width:100%;font-size:13px;font-variant-numeric:tabular-nums;"
    "margin-top:8px}\n"
    "th,td{padding:4px 10px;border-bottom:1px solid "
    "var(--edge);text-align:right;white-space:nowrap}\n"
    "th{color:var(--soft);font-weight:500}tr:target,.chosen{background:var(--band)}\n"
    ":is(th,td):nth-child(2),.layers :is(th,td):nth-child(-n+4){text-align:left}\n"
    "td:nth-child(2){white-space:normal;min-width:12em;width:40%}\n"
    "summary{cursor:pointer;color:var(--first);margin-top:8px}\n";

struct page {
    struct html html;
    const struct diagnosis *diagnosis;
    const struct trace *trace;
    double milliseconds; /* Of all layers; NaN if they were not timed. */
};

static const char *number(const struct page *page, double value, int decimals, const char *unit) {
    return isnan(value) ? "&ndash;"
                        : qrt_format(page->html.region, "%.*f%s", decimals, value, unit);
}

static const char *decibels(const struct page *page, double value) {
    return number(page, value, 1, " dB");
}

static const char *percent(const struct page *page, double share) {
    return number(page, 100 * share, 2, "%");
}

static void write_card(struct page *page, const char *value, const char *label) {
    qrt_html(&page->html, "<div><b>%s</b>%s</div>\n", value, label);
}

static void write_summary(struct page *page, const char *model, const struct reporter *reporter) {
    struct html *html = &page->html;
    const struct diagnosis *diagnosis = page->diagnosis;
    qrt_html(html, "<h1>%s</h1>\n<p>Compiled by qrt %s", model, qrt_version());
    if (diagnosis->statistics)
        qrt_html(html, " from %lld samples", (long long)diagnosis->samples);
    qrt_html(html, ". Compared with fp32 on %s.</p>\n<div class=cards>\n", diagnosis->compared_on);
    write_card(page, percent(page, diagnosis->build->findings.int8_mac_share),
               "of the multiply-adds are in int8");
    write_card(page, decibels(page, page->trace->sqnr_db), "SQNR of the worst output");
    if (!isnan(page->trace->agreement))
        write_card(page, percent(page, page->trace->agreement),
                   "of the top classes agree with fp32");
    write_card(page, number(page, page->milliseconds, 2, " ms"), "for one run, while compiling");
    qrt_html(html, "</div>\n<h2>Warnings</h2>\n%s<ul>\n",
             reporter->warning_count ? "" : "<p>None.</p>");
    for (size_t i = 0; i < reporter->warning_count; i++)
        qrt_html(html, "<li>%s</li>\n", qrt_html_text(html, reporter->warnings[i]));
    qrt_html(html, "</ul>\n");
}

/* Layers. */

static bool is_float(const struct layer_trace *layer) {
    return layer->finding ? layer->finding->precision != PRECISION_INT8
                          : !(layer->node->input_count && layer->node->inputs[0]->quantization) &&
                                !layer->node->outputs[0]->quantization;
}

static const char *precision_of(const struct page *page, const struct layer_trace *layer) {
    const struct node_finding *finding = layer->finding;
    if (!finding)
        return is_float(layer) ? "float" : "int8";
    if (is_float(layer))
        return qrt_format(page->html.region, "float: %s", qrt_precision_text(finding->precision));
    return finding->bound ? qrt_format(page->html.region, "int8, bound %d", finding->bound)
                          : "int8";
}

static size_t number_of(const struct page *page, const struct layer_trace *layer) {
    return (size_t)(layer - page->trace->layers) + 1;
}

/* `layers` ends with NULL. The rows of the table of all layers are what the charts link to. */
static void write_layers(struct page *page, const struct layer_trace *const *layers, size_t limit) {
    struct html *html = &page->html;
    qrt_html(html, "<div class=scroll><table class=layers><tr><th>#<th>Layer<th>Op<th>Precision"
                   "<th>Own SQNR<th>Accumulated<th>Time<th>Share</tr>\n");
    for (size_t i = 0; i < limit && layers[i]; i++) {
        const struct layer_trace *layer = layers[i];
        qrt_html(html, "<tr%s><td>%zu<td>%s<td>%s<td>%s<td>%s<td>%s<td>%s<td>%s</tr>\n",
                 limit == SIZE_MAX ? qrt_format(html->region, " id=layer%zu", i + 1) : "",
                 number_of(page, layer), qrt_html_text(html, layer->node->name),
                 layer->node->op->name, precision_of(page, layer),
                 decibels(page, layer->own_sqnr_db),
                 decibels(page, qrt_difference_db(&layer->difference)),
                 number(page, layer->milliseconds, 3, " ms"),
                 percent(page, layer->milliseconds / page->milliseconds));
    }
    qrt_html(html, "</table></div>\n");
}

static const struct layer_trace **all_layers(const struct page *page) {
    const struct layer_trace **layers =
        NEW(page->html.region, const struct layer_trace *, page->trace->layer_count + 1);
    for (size_t i = 0; i < page->trace->layer_count; i++)
        layers[i] = &page->trace->layers[i];
    return layers;
}

static void draw_layers(struct page *page, bool times) {
    struct region *region = page->html.region;
    size_t count = page->trace->layer_count;
    struct chart chart = {times ? "Time by layer" : "SQNR by layer",
                          times ? " ms" : " dB",
                          NEW(region, struct column, count),
                          count,
                          NAN,
                          times ? INFINITY : HIGHEST_DRAWN_DB};
    for (size_t i = 0; i < count; i++) {
        const struct layer_trace *layer = &page->trace->layers[i];
        double accumulated = qrt_difference_db(&layer->difference);
        chart.columns[i] = (struct column){
            .tip = qrt_format(region, "%zu. %s\nown %s, accumulated %s, %s", i + 1,
                              qrt_html_text(&page->html, layer->node->name),
                              decibels(page, layer->own_sqnr_db), decibels(page, accumulated),
                              number(page, layer->milliseconds, 3, " ms")),
            .link = qrt_format(region, "layer%zu", i + 1),
            .line = times ? NAN : accumulated,
            .dot = times ? NAN : layer->own_sqnr_db,
            .bar = times ? layer->milliseconds : NAN,
            .marked = !times || is_float(layer),
        };
    }
    qrt_draw_chart(&page->html, &chart);
}

static void write_errors(struct page *page) {
    qrt_html(&page->html,
             "<h2>Error by layer</h2>\n<p>SQNR in running order; higher is better. "
             "<span class=first>The line</span> is what the plan really computed, with all earlier "
             "error. <span class=second>A dot</span> is a layer's own rounding, of its weights and "
             "its output. The table has the worst of those.</p>\n");
    draw_layers(page, false);
    write_layers(page, qrt_worst_layers(page->html.region, page->trace), SHOWN_LAYERS);
}

static int slowest_first(const void *left, const void *right) {
    double a = (*(const struct layer_trace *const *)left)->milliseconds;
    double b = (*(const struct layer_trace *const *)right)->milliseconds;
    return (a < b) - (a > b);
}

static void write_times(struct page *page) {
    qrt_html(&page->html, "<h2>Time by layer</h2>\n<p>The least of a few runs, for layers in "
                          "<span class=first>int8</span> and in <span class=second>float</span>. "
                          "The table has the slowest.</p>\n");
    draw_layers(page, true);
    const struct layer_trace **layers = all_layers(page);
    qsort(layers, page->trace->layer_count, sizeof(const struct layer_trace *), slowest_first);
    write_layers(page, layers, SHOWN_LAYERS);
}

/* Ranges. */

static int worst_first(const void *left, const void *right) {
    const struct tensor_finding *a = left, *b = right;
    return (a->sqnr_db > b->sqnr_db) - (a->sqnr_db < b->sqnr_db);
}

static void write_ranges(struct page *page) {
    struct html *html = &page->html;
    const struct findings *findings = &page->diagnosis->build->findings;
    size_t count = findings->tensor_count;
    struct tensor_finding *tensors =
        qrt_duplicate(html->region, findings->tensors, count * sizeof *tensors);
    qsort(tensors, count, sizeof *tensors, worst_first);
    qrt_html(html,
             "<h2>Ranges</h2>\n<p>The values seen in calibration, with counts on a logarithmic "
             "scale. The shaded band is the chosen range; with a scale per channel, the "
             "widest. The worst come first.</p>\n<div class=cards>\n");
    for (size_t i = 0; i < count; i++) {
        const struct tensor_finding *tensor = &tensors[i];
        if (i == SHOWN_HISTOGRAMS)
            qrt_html(html, "</div><details><summary>The other %zu</summary><div class=cards>\n",
                     count - i);
        qrt_html(html, "<figure><figcaption>%s</figcaption>",
                 qrt_html_text(html, tensor->value->name));
        qrt_draw_histogram(html, qrt_statistics_of(page->diagnosis->statistics, tensor->value),
                           tensor->range);
        qrt_html(html, "%.4g to %.4g, %s<br>%s%s, %.2g%% clipped</figure>\n",
                 tensor->range.low + 0.0, tensor->range.high, decibels(page, tensor->sqnr_db),
                 qrt_range_method_name(tensor->method),
                 tensor->row_ranges       ? " per row"
                 : tensor->channel_scales ? " per channel"
                                          : "",
                 100 * tensor->clipped_share);
    }
    qrt_html(html, "</div>%s\n", count > SHOWN_HISTOGRAMS ? "</details>" : "");
}

/* Tuning. */

static void draw_trials(struct page *page) {
    struct region *region = page->html.region;
    const struct tuning *tuning = &page->diagnosis->tuning;
    enum metric_kind kind = tuning->judge->goal.metric.kind;
    bool share = metric_is_share(kind);
    double scale = share ? 100 : 1;
    struct chart chart = {"Score by trial",
                          share                 ? "%"
                          : kind == METRIC_SQNR ? " dB"
                                                : "",
                          NEW(region, struct column, tuning->trial_count),
                          tuning->trial_count,
                          scale * tuning->judge->target,
                          INFINITY};
    for (size_t i = 0; i < chart.count; i++) {
        const struct tuning_trial *trial = &tuning->trials[i];
        double score = scale * trial->score.metric;
        chart.columns[i] = (struct column){qrt_html_text(&page->html, trial->change),
                                           qrt_format(region, "trial%zu", i + 1),
                                           score,
                                           score,
                                           NAN,
                                           !trial->met};
    }
    qrt_draw_chart(&page->html, &chart);
}

static void write_tuning(struct page *page) {
    struct html *html = &page->html;
    const struct tuning *tuning = &page->diagnosis->tuning;
    const struct judge *judge = tuning->judge;
    const struct metric *metric = &judge->goal.metric;
    const char *name = qrt_metric_name(html->region, metric);
    bool has_goal = judge->goal.loss.kind;
    qrt_html(html, "<h2>%s</h2>\n<p>The metric is %s, on %lld samples.",
             has_goal ? "Tuning" : "Score", name, (long long)judge->fp32.samples);
    if (metric->kind != METRIC_SQNR)
        qrt_html(html, " fp32 scores %s.",
                 qrt_metric_text(html->region, metric, judge->fp32.metric));
    if (has_goal)
        qrt_html(html, " The goal of %s was %s.",
                 qrt_metric_text(html->region, metric, judge->target),
                 tuning->blocker ? "missed" : "met");
    qrt_html(html, "</p>\n");
    if (tuning->blocker)
        qrt_html(html, "<ul><li>Goal missed: %s.</li></ul>\n",
                 qrt_html_text(html, tuning->blocker));
    if (tuning->trial_count > 1)
        draw_trials(page);
    qrt_html(html,
             "<div class=scroll><table><tr><th>#<th>Trial<th>Score<th>SQNR<th>In int8<th></tr>\n");
    for (size_t i = 0; i < tuning->trial_count; i++) {
        const struct tuning_trial *trial = &tuning->trials[i];
        qrt_html(html, "<tr id=trial%zu%s><td>%zu<td>%s<td>%s<td>%s<td>%s<td>%s%s</tr>\n", i + 1,
                 i == tuning->chosen ? " class=chosen" : "", i + 1,
                 qrt_html_text(html, trial->change),
                 qrt_metric_text(html->region, metric, trial->score.metric),
                 decibels(page, trial->score.sqnr_db), percent(page, trial->int8_mac_share),
                 !has_goal    ? ""
                 : trial->met ? "met"
                              : "missed",
                 has_goal && i == tuning->chosen ? ", chosen" : "");
    }
    qrt_html(html, "</table></div>\n");
}

/* A SavedModel's path may end in a slash. */
static const char *last_name(struct region *region, const char *path) {
    size_t end = strlen(path);
    while (end > 0 && path[end - 1] == '/')
        end--;
    size_t start = end;
    while (start > 0 && path[start - 1] != '/')
        start--;
    return qrt_format(region, "%.*s", (int)(end - start), path + start);
}

const char *qrt_report_page(const struct diagnosis *diagnosis, const char *model,
                            const struct reporter *reporter) {
    const struct trace *trace = &diagnosis->trace;
    struct page page = {
        {.region = reporter->region}, diagnosis, trace, trace->layer_count ? 0 : NAN};
    for (size_t i = 0; i < trace->layer_count; i++)
        page.milliseconds += trace->layers[i].milliseconds;
    model = qrt_html_text(&page.html, last_name(reporter->region, model));
    qrt_html(&page.html,
             "<!DOCTYPE html>\n<html lang=en><meta charset=utf-8>\n"
             "<meta name=viewport content='width=device-width,initial-scale=1'>\n"
             "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src "
             "'unsafe-inline'\">\n<title>qrt: %s</title>\n<style>\n%s</style>\n",
             model, style);
    write_summary(&page, model, reporter);
    if (diagnosis->tuning.trial_count > 0)
        write_tuning(&page);
    if (diagnosis->build->findings.tensor_count > 0) {
        write_errors(&page);
        write_ranges(&page);
    }
    if (!isnan(page.milliseconds))
        write_times(&page);
    qrt_html(&page.html, "<h2>All layers</h2>\n<details><summary>%zu in running order</summary>\n",
             trace->layer_count);
    write_layers(&page, all_layers(&page), SIZE_MAX);
    qrt_html(&page.html, "</details>\n</html>\n");
    return page.html.bytes;
}
