#include "importers/api/json.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The length of the character at `text`, or 0 if it is not valid UTF-8. */
static size_t character_length(const char *text) {
    uint8_t lead = (uint8_t)*text;
    size_t length = strnlen(text, lead < 0x80 ? 1 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4);
    json_t *valid = json_stringn(text, length);
    json_decref(valid);
    return valid ? length : 0;
}

json_t *qrt_json_text(const char *text) {
    static const char replacement[] = "\xEF\xBF\xBD";
    json_t *json = json_string(text);
    char *mended = json ? NULL : malloc(strlen(text) * strlen(replacement) + 1);
    if (!mended)
        return json;
    char *end = mended;
    while (*text) {
        size_t length = character_length(text);
        end = length ? mempcpy(end, text, length) : stpcpy(end, replacement);
        text += length ? length : 1;
    }
    json = json_stringn(mended, (size_t)(end - mended));
    free(mended);
    return json;
}

json_t *qrt_json_number(double number) {
    return isfinite(number) ? json_real(number) : json_null();
}

json_t *qrt_json_shape(const qrt_shape *shape) {
    json_t *dims = json_array();
    for (size_t axis = 0; axis < shape->rank; axis++)
        json_array_append_new(dims, json_integer(shape->dims[axis]));
    return dims;
}

static void release(void *json) {
    json_decref(json);
}

json_t *qrt_json_keep(struct region *region, json_t *json) {
    qrt_region_defer(region, release, json);
    return json;
}

const char *qrt_json_whole_text(struct region *region, const json_t *json, size_t flags) {
    char *text = json_dumps(json, flags);
    qrt_region_defer(region, free, text);
    return text && errno != ENOMEM ? text : qrt_allocate(region, SIZE_MAX, 1);
}
