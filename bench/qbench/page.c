/* The page: the view's values and tables, around a roofline plot. */
#include "bench/qbench/files.h"
#include "bench/qbench/result.h"
#include "bench/qbench/view.h"
#include "calib/report/html.h"

#include <math.h>
#include <string.h>

enum { WIDTH = 900, HEIGHT = 460, LEFT = 60, RIGHT = 190, TOP = 16, BOTTOM = 46 };

static const char style[] =
    "body{font:14px/1.5 system-ui,sans-serif;color:#1c2430;max-width:1180px;margin:2em auto;"
    "padding:0 1em}h1{overflow-wrap:anywhere}h2::first-letter{text-transform:uppercase}"
    "div{overflow-x:auto}table{border-collapse:collapse}"
    "td,th{padding:2px 10px;text-align:left;border-bottom:1px solid #e2e6ea;white-space:nowrap}"
    ".number{text-align:right;font-variant-numeric:tabular-nums}"
    "svg{width:100%;max-width:900px;font-size:12px}.grid{stroke:#e2e6ea}"
    ".roof{stroke:#1c2430;stroke-width:1.5}circle{fill-opacity:.55;stroke:#fff}"
    "circle{fill:#1f6fc5}.depthwise{fill:#d9730d}.fp32{fill:#7a3fb0}";

/* Logarithmic axes: x is MAC/byte and y GMAC/s. Each runs between powers of ten. */
struct plot {
    struct html *html;
    double low[2], high[2];
};

static double plot_x(const struct plot *plot, double value) {
    return LEFT +
           (WIDTH - LEFT - RIGHT) * (log10(value) - plot->low[0]) / (plot->high[0] - plot->low[0]);
}

static double plot_y(const struct plot *plot, double value) {
    return HEIGHT - BOTTOM -
           (HEIGHT - TOP - BOTTOM) * (log10(value) - plot->low[1]) / (plot->high[1] - plot->low[1]);
}

static void include(struct plot *plot, int axis, double value) {
    if (!(value > 0))
        return;
    plot->low[axis] = fmin(plot->low[axis], floor(log10(value)));
    plot->high[axis] = fmax(plot->high[axis], floor(log10(value)) + 1);
}

static double intensity(const json_t *step) {
    return number_at(step, "macs") / number_at(step, "bytes");
}

static void draw_line(const struct plot *plot, const char *class, const double from[2],
                      const double to[2]) {
    qrt_html(plot->html, "<line class=%s x1=%.1f y1=%.1f x2=%.1f y2=%.1f />", class,
             plot_x(plot, from[0]), plot_y(plot, from[1]), plot_x(plot, to[0]),
             plot_y(plot, to[1]));
}

static void draw_axes(const struct plot *plot) {
    double left = pow(10, plot->low[0]), right = pow(10, plot->high[0]);
    double bottom = pow(10, plot->low[1]), top = pow(10, plot->high[1]);
    for (int power = (int)plot->low[0]; power <= (int)plot->high[0]; power++) {
        double x = pow(10, power);
        draw_line(plot, "grid", (double[]){x, bottom}, (double[]){x, top});
        qrt_html(plot->html, "<text x=%.1f y=%d text-anchor=middle>%g</text>", plot_x(plot, x),
                 HEIGHT - BOTTOM + 16, x);
    }
    for (int power = (int)plot->low[1]; power <= (int)plot->high[1]; power++) {
        double y = pow(10, power);
        draw_line(plot, "grid", (double[]){left, y}, (double[]){right, y});
        qrt_html(plot->html, "<text x=%d y=%.1f text-anchor=end>%g</text>", LEFT - 6,
                 plot_y(plot, y) + 4, y);
    }
    qrt_html(plot->html,
             "<text x=%d y=%d text-anchor=middle>multiply-adds per byte of operands</text>"
             "<text transform='translate(14 %d) rotate(-90)' text-anchor=middle>GMAC/s</text>",
             (LEFT + WIDTH - RIGHT) / 2, HEIGHT - 8, (TOP + HEIGHT - BOTTOM) / 2);
}

/* A slope for the fastest and the slowest copy, and a ceiling for each gemm. */
static void draw_roofs(const struct plot *plot, const json_t *limits) {
    double peak = 0, bandwidths[2] = {0, INFINITY};
    for (size_t i = 0; i < json_array_size(limits); i++) {
        double bandwidth = number_at(json_array_get(limits, i), "gb_per_s");
        peak = fmax(peak, number_at(json_array_get(limits, i), "gmac_per_s"));
        bandwidths[0] = fmax(bandwidths[0], bandwidth);
        bandwidths[1] = bandwidth > 0 ? fmin(bandwidths[1], bandwidth) : bandwidths[1];
    }
    for (int i = 0; i < 2; i++) {
        double x = fmax(pow(10, plot->low[0]), pow(10, plot->low[1]) / bandwidths[i]);
        draw_line(plot, "roof", (double[]){x, x * bandwidths[i]},
                  (double[]){peak / bandwidths[i], peak});
        qrt_html(plot->html, "<text x=%.1f y=%.1f>copy, %.0f GB/s</text>", plot_x(plot, x) + 10,
                 plot_y(plot, x * bandwidths[i]) + (i == 0 ? -64 : 8), bandwidths[i]);
    }
    double label_y = INFINITY; /* Labels climb, so that those of close ceilings stay apart. */
    for (double below = 0; below < peak;) {
        const json_t *next = NULL;
        for (size_t i = 0; i < json_array_size(limits); i++) {
            double rate = number_at(json_array_get(limits, i), "gmac_per_s");
            if (rate > below && (!next || rate < number_at(next, "gmac_per_s")))
                next = json_array_get(limits, i);
        }
        below = number_at(next, "gmac_per_s");
        label_y = fmin(label_y - 14, plot_y(plot, below) + 4);
        draw_line(plot, "roof", (double[]){below / bandwidths[0], below},
                  (double[]){pow(10, plot->high[0]), below});
        qrt_html(plot->html, "<text x=%d y=%.1f>%s", WIDTH - RIGHT + 6, label_y,
                 text_at(next, "limit"));
        if (json_object_get(next, "weight_bound"))
            qrt_html(plot->html, ", G = %.0f", number_at(next, "weight_bound"));
        qrt_html(plot->html, ": %.0f</text>", below);
    }
}

static void draw_step(const struct plot *plot, const json_t *step) {
    const char *kind = text_at(step, "kind");
    double rate = number_at(step, "gmac_per_s");
    if (rate > 0)
        qrt_html(plot->html,
                 "<circle class=%s cx=%.1f cy=%.1f r=%.1f><title>%s: %.1f GMAC/s, %.0f%% of its "
                 "limit</title></circle>",
                 strstr(kind, "float") ? "fp32" : kind, plot_x(plot, intensity(step)),
                 plot_y(plot, rate), 3 + 24 * sqrt(number_at(step, "time_share")),
                 qrt_html_text(plot->html, text_at(step, "name")), rate,
                 100 * number_at(step, "limit_share"));
}

static void add_roofline(struct html *html, const json_t *result) {
    const json_t *steps = json_object_get(result, "steps");
    const json_t *limits = json_object_get(result, "limits");
    struct plot plot = {html, {-1, 0}, {2, 1}};
    bool multiplies = false;
    for (size_t i = 0; i < json_array_size(steps); i++) {
        const json_t *step = json_array_get(steps, i);
        multiplies = multiplies || number_at(step, "macs") > 0;
        include(&plot, 0, intensity(step));
        include(&plot, 1, number_at(step, "gmac_per_s"));
    }
    for (size_t i = 0; i < json_array_size(limits); i++)
        include(&plot, 1, number_at(json_array_get(limits, i), "gmac_per_s"));
    if (!multiplies)
        return;
    qrt_html(html,
             "<h2>Roofline</h2><p>Each step that multiplies, under this CPU's measured limits: "
             "convolutions in blue, depthwise in orange and fp32 in purple. A larger circle takes "
             "more of the time. Winograd saves multiplications, so it can pass the roof.</p>"
             "<svg viewBox='0 0 %d %d' role=img aria-label='Roofline plot'>",
             WIDTH, HEIGHT);
    draw_axes(&plot);
    draw_roofs(&plot, limits);
    for (size_t i = 0; i < json_array_size(steps); i++)
        draw_step(&plot, json_array_get(steps, i));
    qrt_html(html, "</svg>");
}

static const char *title_of(const struct html *html, const char *key) {
    char *title = qrt_format(html->region, "%s", key);
    for (char *bar = title; (bar = strchr(bar, '_'));)
        *bar = ' ';
    return title;
}

static void add_cell(struct html *html, const char *key, const json_t *value) {
    double number = json_number_value(value);
    const char *text = json_string_value(value);
    if (!json_is_number(value))
        qrt_html(html, "<td>%s", text ? qrt_html_text(html, text) : "");
    else if (strstr(key, "share") || strstr(key, "top") || strstr(key, "spread") ||
             strstr(key, "agreement"))
        qrt_html(html, "<td class=number>%.2f%%", 100 * number);
    else
        qrt_html(html, "<td class=number>%.*f",
                 json_is_integer(value) || number >= 1000 ? 0
                 : number >= 1                            ? 2
                                                          : 4,
                 number);
}

static void add_table(struct html *html, json_t *view, const char *name) {
    json_t *rows = json_object_get(view, name), *value = NULL;
    json_t *columns = qrt_json_keep(html->region, json_object());
    const char *key = NULL;
    for (size_t i = 0; i < json_array_size(rows); i++)
        json_object_update(columns, json_array_get(rows, i));
    if (json_array_size(rows) == 0)
        return;
    qrt_html(html, "<h2>%s</h2><div><table><tr>", name);
    json_object_foreach(columns, key, value) {
        qrt_html(html, "<th%s>%s", json_is_number(value) ? " class=number" : "",
                 title_of(html, key));
    }
    for (size_t i = 0; i < json_array_size(rows); i++) {
        qrt_html(html, "\n<tr>");
        json_object_foreach(columns, key, value) {
            add_cell(html, key, json_object_get(json_array_get(rows, i), key));
        }
    }
    qrt_html(html, "</table></div>\n");
}

const char *qrt_bench_page(struct region *region, json_t *result) {
    struct html page = {.region = region};
    json_t *view = qrt_json_keep(region, qrt_view_of(result)), *value = NULL;
    const char *file = qrt_html_text(&page, text_at(result, "file")), *key = NULL;
    qrt_html(&page,
             "<!doctype html><html lang=en><meta charset=utf-8>"
             "<meta name=viewport content='width=device-width'>"
             "<title>qbench: %s</title><style>%s</style><h1>qbench: %s</h1><div><table>",
             file, style, file);
    json_object_del(view, "file");
    json_object_foreach(view, key, value) {
        if (json_is_array(value))
            continue;
        qrt_html(&page, "<tr><th>%s", title_of(&page, key));
        add_cell(&page, key, value);
    }
    qrt_html(&page, "</table></div>\n");
    add_table(&page, view, "results");
    add_table(&page, view, "sweep");
    add_table(&page, view, "costs");
    add_roofline(&page, result);
    add_table(&page, view, "kinds");
    add_table(&page, view, "steps");
    add_table(&page, view, "limits");
    return page.bytes;
}
