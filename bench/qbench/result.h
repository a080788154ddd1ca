/* Building results. */
#ifndef QRT_BENCH_QBENCH_RESULT_H
#define QRT_BENCH_QBENCH_RESULT_H

#include "importers/api/json.h"

#include <math.h>

static inline void put_number(json_t *object, const char *key, double number) {
    json_object_set_new(object, key, qrt_json_number(number));
}

static inline void put_integer(json_t *object, const char *key, int64_t integer) {
    json_object_set_new(object, key, json_integer(integer));
}

/* Null for NaN, where the system does not say. */
static inline void put_bytes(json_t *object, const char *key, double bytes) {
    json_object_set_new(object, key, isnan(bytes) ? json_null() : json_integer((int64_t)bytes));
}

static inline void put_text(json_t *object, const char *key, const char *text) {
    json_object_set_new(object, key, qrt_json_text(text));
}

static inline json_t *put_list(json_t *object, const char *key) {
    json_t *list = json_array();
    json_object_set_new(object, key, list);
    return json_object_get(object, key);
}

static inline json_t *add_row(json_t *list) {
    json_t *row = json_object();
    return json_array_append_new(list, row) == 0 ? row : NULL;
}

/* 0 where there is none. */
static inline double number_at(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

/* "" where there is none. */
static inline const char *text_at(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

#endif
