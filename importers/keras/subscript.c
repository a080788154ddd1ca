/* Python's x[...], as a slice, then the axes to drop, then those to add. */
#include "importers/keras/site.h"

#include <string.h>

struct subscript {
    struct slice_range ranges[QRT_MAX_RANK];
    int64_t dropped[QRT_MAX_RANK], added[QRT_MAX_RANK];
    int axis, dropped_count, added_count;
};

static bool read_bound(const json_t *slice, const char *key, int64_t *number) {
    const json_t *bound = json_object_get(slice, key);
    *number = json_is_integer(bound) ? json_integer_value(bound) : *number;
    return (!bound || json_is_null(bound) || json_is_integer(bound)) && *number >= -INT32_MAX &&
           *number <= INT32_MAX;
}

static bool add_index(const struct site *site, const json_t *index, struct subscript *subscript) {
    struct dim_table *dims = site->graph->dims;
    int64_t start = json_integer_value(index), end = start == -1 ? INT32_MAX : start + 1, step = 1;
    if (json_is_null(index) && subscript->added_count < QRT_MAX_RANK) {
        subscript->added[subscript->added_count] =
            subscript->axis - subscript->dropped_count + subscript->added_count;
        return ++subscript->added_count;
    }
    if (subscript->axis >= site->x->shape.rank || start < -INT32_MAX || start >= INT32_MAX)
        return false;
    if (json_is_integer(index)) {
        subscript->dropped[subscript->dropped_count++] = subscript->axis;
    } else {
        if (!json_object_get(index, "step") || !read_bound(index, "step", &step) || step == 0)
            return false;
        start = step > 0 ? 0 : -1;
        end = step > 0 ? INT32_MAX : -INT32_MAX;
        if (!read_bound(index, "start", &start) || !read_bound(index, "stop", &end))
            return false;
    }
    subscript->ranges[subscript->axis++] =
        (struct slice_range){qrt_dim(dims, start), qrt_dim(dims, end), step};
    return true;
}

struct value *qrt_keras_translate_subscript(struct site *site) {
    json_t *key = qrt_keras_setting(site, "slice_spec");
    key = key ? key : json_array_get(site->arguments, 1);
    const json_t *indices =
        json_is_array(key) ? key : qrt_keras_keep(site->model, json_pack("[O?]", key));
    struct subscript subscript = {0};
    int spare = site->x->shape.rank + 1; /* The axes that an ellipsis stands for. */
    for (size_t i = 0; i < json_array_size(indices); i++)
        spare -= !json_is_null(json_array_get(indices, i));
    for (size_t i = 0; i < json_array_size(indices); i++) {
        const json_t *index = json_array_get(indices, i);
        if (strcmp(qrt_json_member_text(index, "class_name"), "__ellipsis__") == 0 && spare >= 0) {
            subscript.axis += spare;
            spare = -1;
        } else if (!add_index(site, index, &subscript)) {
            return REFUSE(site, "its indices should be numbers and slices, for at most %d axes",
                          site->x->shape.rank);
        }
    }
    struct value *x = qrt_build_strided_slice(site->graph, site->name, site->x, subscript.ranges);
    if (subscript.dropped_count)
        x = qrt_build_squeeze(site->graph, site->name, x,
                              (struct integers){subscript.dropped_count, subscript.dropped});
    return qrt_build_unsqueeze(site->graph, site->name, x,
                               (struct integers){subscript.added_count, subscript.added});
}
