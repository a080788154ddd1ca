/* The report's charts, as inline SVG that the page's style sheet colours. */
#ifndef QRT_CALIB_REPORT_CHARTS_H
#define QRT_CALIB_REPORT_CHARTS_H

#include "calib/observe/statistics.h"
#include "calib/report/html.h"

/* One place along the x axis. A number that is NaN is not drawn. */
struct column {
    const char *tip;  /* Already escaped. */
    const char *link; /* The id of its row in a table. */
    double line, dot, bar;
    bool marked; /* Its dot or bar has the second colour. */
};

struct chart {
    const char *title, *unit;
    struct column *columns;
    size_t count;
    double rule;    /* A level to draw across, or NaN. */
    double ceiling; /* Higher numbers are drawn here. */
};

void qrt_draw_chart(struct html *html, const struct chart *chart);

/* Counts on a logarithmic scale, over a band that shows `range`. */
void qrt_draw_histogram(struct html *html, const struct tensor_statistics *tensor,
                        struct clamp range);

#endif
