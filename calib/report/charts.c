/* Coordinates are whole numbers, which no locale writes with a comma. */
#include "calib/report/charts.h"

enum { WIDTH = 10000, HEIGHT = 2600, LEFT = 760, RIGHT = 9900, TOP = 120, BOTTOM = 2320 };
enum { TICKS = 5, LABELS = 12, BARS = 64, BAR_WIDTH = 4, BAR_HEIGHT = 64 };

/* The least of 1, 2, 5, 10, 20 and so on that is at least `least`. */
static double round_step(double least) {
    double decade = pow(10, floor(log10(least)));
    return decade * (least <= decade ? 1 : least <= 2 * decade ? 2 : least <= 5 * decade ? 5 : 10);
}

struct frame {
    const struct chart *chart;
    double low, high, step;
};

/* fmin and fmax pass over NaN. */
static struct frame frame_of(const struct chart *chart) {
    double low = chart->rule, high = chart->rule;
    for (size_t i = 0; i < chart->count; i++) {
        const struct column *column = &chart->columns[i];
        low = fmin(fmin(low, column->line), fmin(column->dot, isnan(column->bar) ? NAN : 0));
        high = fmax(fmax(high, column->line), fmax(column->dot, column->bar));
    }
    low = isnan(low) ? 0 : fmin(low, chart->ceiling);
    high = isnan(high) ? 0 : fmin(high, chart->ceiling);
    double step = round_step(high > low ? (high - low) / TICKS : fmax(fabs(high) / 100, 1e-3));
    low = floor(low / step) * step;
    return (struct frame){chart, low, fmax(ceil(high / step) * step, low + step), step};
}

static long x_of(const struct frame *frame, double place) {
    return lround(LEFT + (RIGHT - LEFT) * place / (double)frame->chart->count);
}

static long y_of(const struct frame *frame, double value) {
    double share = (fmin(value, frame->high) - frame->low) / (frame->high - frame->low);
    return lround(BOTTOM - (BOTTOM - TOP) * share);
}

static void draw_axes(struct html *html, const struct frame *frame) {
    for (long tick = 0; tick <= lround((frame->high - frame->low) / frame->step); tick++) {
        double value = frame->low + (double)tick * frame->step;
        qrt_html(html, "<path class=grid d='M%d %ldH%d'/><text class=y x=%d y=%ld>%.6g%s</text>\n",
                 LEFT, y_of(frame, value), RIGHT, LEFT - 70, y_of(frame, value) + 40, value,
                 frame->chart->unit);
    }
    size_t step = (size_t)round_step(fmax((double)frame->chart->count / LABELS, 1));
    for (size_t number = step; number <= frame->chart->count; number += step)
        qrt_html(html, "<text class=x x=%ld y=%d>%zu</text>", x_of(frame, (double)number - 0.5),
                 BOTTOM + 200, number);
    if (!isnan(frame->chart->rule))
        qrt_html(html, "<path class=rule d='M%d %ldH%d'/>", LEFT, y_of(frame, frame->chart->rule),
                 RIGHT);
}

static void draw_line(struct html *html, const struct frame *frame) {
    qrt_html(html, "<polyline class=line points='");
    for (size_t i = 0; i < frame->chart->count; i++)
        if (!isnan(frame->chart->columns[i].line))
            qrt_html(html, "%ld,%ld ", x_of(frame, (double)i + 0.5),
                     y_of(frame, frame->chart->columns[i].line));
    qrt_html(html, "'/>\n");
}

static void draw_column(struct html *html, const struct frame *frame, size_t index) {
    const struct column *column = &frame->chart->columns[index];
    const char *colour = column->marked ? "second" : "first";
    long left = x_of(frame, (double)index), width = x_of(frame, (double)index + 1) - left;
    qrt_html(html,
             "<a href='#%s' tabindex=-1><title>%s</title><rect class=hover x=%ld y=%d width=%ld "
             "height=%d />",
             column->link, column->tip, left, TOP, width, BOTTOM - TOP);
    if (!isnan(column->bar))
        qrt_html(html, "<rect class=%s x=%ld y=%ld width=%ld height=%ld />", colour,
                 left + width / 8, y_of(frame, column->bar), width - width / 4,
                 BOTTOM - y_of(frame, column->bar));
    if (!isnan(column->dot))
        qrt_html(html, "<circle class=%s cx=%ld cy=%ld r=%ld />", colour, left + width / 2,
                 y_of(frame, column->dot), (long)max_i64(20, min_i64(width / 3, 45)));
    qrt_html(html, "</a>\n");
}

void qrt_draw_chart(struct html *html, const struct chart *chart) {
    struct frame frame = frame_of(chart);
    qrt_html(html,
             "<div class=scroll><svg class=chart viewBox='0 0 %d %d' role=img aria-label='%s'>\n",
             WIDTH, HEIGHT, chart->title);
    draw_axes(html, &frame);
    draw_line(html, &frame);
    for (size_t i = 0; i < chart->count; i++)
        draw_column(html, &frame, i);
    qrt_html(html, "</svg></div>\n");
}

/* Shares `count` among the bars that from..to covers, in units of bars. */
static void pour(double *bars, double from, double to, double count) {
    from = fmin(fmax(from, 0), BARS - 1e-6);
    to = fmin(fmax(to, from + 1e-7), BARS);
    for (int bar = (int)from; bar < to; bar++)
        bars[bar] += count * (fmin(to, bar + 1) - fmax(from, bar)) / (to - from);
}

void qrt_draw_histogram(struct html *html, const struct tensor_statistics *tensor,
                        struct clamp range) {
    struct clamp seen = qrt_tensor_extremes(tensor);
    double low = fminf(seen.low, range.low), high = fmaxf(seen.high, range.high);
    double scale = BARS / (high - low), bars[BARS] = {0}, tallest = 1;
    for (int bin = 0; bin < FIRST_HUGE_BIN; bin++) {
        const int64_t *counts = &tensor->histogram->counts[bin];
        double near = bin_edge(bin), far = bin_edge(bin + 1);
        if (counts[0])
            pour(bars, (near - low) * scale, (far - low) * scale, (double)counts[0]);
        if (counts[SIDE_BINS])
            pour(bars, (-far - low) * scale, (-near - low) * scale, (double)counts[SIDE_BINS]);
    }
    for (int bar = 0; bar < BARS; bar++)
        tallest = fmax(tallest, bars[bar]);
    qrt_html(html,
             "<svg viewBox='0 0 %d %d' role=img aria-label=histogram><rect class=band x=%ld "
             "width=%ld height=%d />"
             "<path class=first d='M0 %d",
             BARS * BAR_WIDTH, BAR_HEIGHT, lround((range.low - low) * scale * BAR_WIDTH),
             lround(ceil((range.high - range.low) * scale * BAR_WIDTH)), BAR_HEIGHT, BAR_HEIGHT);
    for (int bar = 0; bar < BARS; bar++)
        qrt_html(html, "V%ldh%d",
                 BAR_HEIGHT - lround(ceil((BAR_HEIGHT - 4) * log1p(bars[bar]) / log1p(tallest))),
                 BAR_WIDTH);
    qrt_html(html, "V%dz'/></svg><div class=ends><span>%.4g</span><span>%.4g</span></div>",
             BAR_HEIGHT, low + 0.0, high);
}
