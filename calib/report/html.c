#include "calib/report/html.h"

#include <jansson.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void qrt_html(struct html *html, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int needed = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    size_t length = needed > 0 ? (size_t)needed : 0;
    if (html->length + length >= html->capacity) {
        html->capacity = 2 * (html->length + length + 1);
        char *larger = NEW(html->region, char, html->capacity);
        html->bytes = html->length ? memcpy(larger, html->bytes, html->length) : larger;
    }
    va_start(arguments, format);
    (void)vsnprintf(html->bytes + html->length, length + 1, format, arguments);
    va_end(arguments);
    html->length += length;
}

const char *qrt_html_text(const struct html *html, const char *text) {
    enum { LONGEST_ESCAPE = sizeof "&#39;" };
    json_t *utf8 = json_string(text);
    uint8_t highest = utf8 ? UINT8_MAX : 0x7F;
    json_decref(utf8);
    char *escaped = NEW(html->region, char, strlen(text) * LONGEST_ESCAPE + 1), *end = escaped;
    for (const uint8_t *byte = (const uint8_t *)text; *byte; byte++) {
        if (*byte < ' ' || *byte == 0x7F || *byte > highest)
            end += snprintf(end, LONGEST_ESCAPE, "\\x%02X", *byte);
        else if (strchr("&<>\"'", *byte))
            end += snprintf(end, LONGEST_ESCAPE, "&#%d;", *byte & 0x3F);
        else
            *end++ = (char)*byte;
    }
    return escaped;
}
