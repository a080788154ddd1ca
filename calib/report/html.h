/* Writing a page. What comes from a model or a user goes through qrt_html_text. */
#ifndef QRT_CALIB_REPORT_HTML_H
#define QRT_CALIB_REPORT_HTML_H

#include "calib/graph/region.h"

struct html {
    struct region *region;
    char *bytes; /* Ends with a NUL. */
    size_t length, capacity;
};

PRINTF_LIKE(2) void qrt_html(struct html *html, const char *format, ...);

/* `text` as it may stand in an element or a quoted attribute. Control characters, and the bytes of
 * a text that is not UTF-8, are shown as \xNN. */
const char *qrt_html_text(const struct html *html, const char *text);

#endif
