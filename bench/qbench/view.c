#include "bench/qbench/view.h"

#include "bench/qbench/result.h"

#include <stdio.h>

#define KEYS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Copies the values whose keys are `prefix` and one of `keys`, without the prefix. */
static void pick(json_t *view, json_t *from, const char *prefix, const char *const *keys) {
    for (; *keys; keys++) {
        char key[64];
        (void)snprintf(key, sizeof key, "%s%s", prefix, *keys);
        json_t *value = json_object_get(from, key);
        if (value)
            json_object_set(view, *keys, value);
    }
}

static bool has_column(json_t *rows, const char *key) {
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (json_object_get(json_array_get(rows, i), key))
            return true;
    return false;
}

static void pick_table(json_t *view, json_t *from, const char *table, const char *const *keys) {
    json_t *rows = json_object_get(from, table);
    if (!rows)
        return;
    json_t *list = put_list(view, table);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = add_row(list);
        /* The first row sets the order of the columns, so it names each one that any row has. */
        for (const char *const *key = keys; i == 0 && *key; key++)
            if (has_column(rows, *key))
                put_text(row, *key, "");
        pick(row, json_array_get(rows, i), "", keys);
    }
}

static void add_contender(json_t *rows, json_t *result, const char *name, const char *prefix) {
    json_t *row = add_row(rows);
    put_text(row, "model", name);
    pick(row, result, prefix,
         KEYS("top1", "top5", "p50_ms", "p90_ms", "p99_ms", "min_ms", "spread"));
}

static void add_costs(json_t *rows, json_t *result, const char *name, const char *prefix) {
    json_t *row = add_row(rows);
    put_text(row, "model", name);
    json_object_set(row, "file_bytes",
                    json_object_get(result, *prefix ? "fp32_model_bytes" : "plan_bytes"));
    pick(row, result, prefix,
         KEYS("peak_memory_bytes", "ready_ms", "first_result_ms", "prepare_ms", "prepared_bytes"));
}

static void add_profile(json_t *view, json_t *result) {
    pick_table(view, result, "steps",
               KEYS("step", "kind", "output", "window", "variant", "weight_bound", "time_ms",
                    "time_share", "gmac_per_s", "gb_per_s", "limit_share", "name"));
    pick_table(
        view, result, "kinds",
        KEYS("kind", "steps", "time_ms", "time_share", "gmac_per_s", "gb_per_s", "limit_share"));
    pick(view, result, "", KEYS("limits"));
}

static void add_latency(json_t *view, json_t *result) {
    json_t *costs = put_list(view, "costs"), *latency = put_list(view, "latency");
    if (json_object_get(result, "speedup")) {
        add_costs(costs, result, "fp32", "fp32_");
        add_contender(latency, result, "fp32", "fp32_");
    }
    add_costs(costs, result, "qrt", "");
    add_contender(latency, result, "qrt", "");
}

static void add_kernels(json_t *view, json_t *result) {
    pick_table(view, result, "layers",
               KEYS("family", "model", "layer", "isa", "weight_bound", "variant", "p50_us",
                    "gmac_per_s", "peer_p50_us", "speedup", "min_speedup", "peer"));
    pick(view, result, "", KEYS("families"));
}

json_t *qrt_view_of(json_t *result) {
    json_t *view = json_object();
    pick(
        view, result, "",
        KEYS("file", "cpu", "compiler", "version", "onednn", "libxsmm", "isa", "threads", "batch"));
    if (json_is_true(json_object_get(result, "synthetic")))
        put_text(view, "input", "synthetic, for timing only");
    add_profile(view, result);
    add_kernels(view, result);
    if (json_object_get(result, "ready_ms"))
        add_latency(view, result);
    pick(view, result, "", KEYS("speedup", "samples", "agreement", "sqnr_db"));
    pick_table(view, result, "sweep",
               KEYS("isa", "threads", "batch", "p50_ms", "p90_ms", "p99_ms", "min_ms", "spread",
                    "fp32_p50_ms", "speedup"));
    return view;
}
