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

static void add_speed(json_t *row, json_t *result, const char *prefix) {
    pick(row, result, prefix,
         KEYS("top1", "top5", "samples_per_s", "p50_ms", "p90_ms", "p99_ms", "min_ms", "spread"));
}

static void add_costs(json_t *row, json_t *result, const char *prefix) {
    json_object_set(row, "file_bytes",
                    json_object_get(result, *prefix ? "fp32_model_bytes" : "plan_bytes"));
    pick(row, result, prefix,
         KEYS("peak_memory_bytes", "ready_ms", "first_result_ms", "rebind_ms", "prepare_ms",
              "prepared_bytes"));
}

/* A row for the baseline, if there is one, and a row for the plan. */
static void add_contenders(json_t *rows, json_t *result,
                           void (*fill)(json_t *row, json_t *result, const char *prefix)) {
    for (int i = json_object_get(result, "speedup") ? 0 : 1; i < 2; i++) {
        json_t *row = add_row(rows);
        put_text(row, "model",
                 i == 0                                    ? "fp32"
                 : number_at(result, "int8_mac_share") > 0 ? "int8"
                                                           : "plan");
        fill(row, result, i == 0 ? "fp32_" : "");
    }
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

static void add_kernels(json_t *view, json_t *result) {
    pick_table(view, result, "layers",
               KEYS("family", "source", "layer", "isa", "weight_bound", "variant", "p50_us",
                    "gmac_per_s", "peer_p50_us", "speedup", "min_speedup", "peer"));
    pick(view, result, "", KEYS("families"));
    pick_table(view, result, "checks", KEYS("path", "verdict", "summary"));
}

json_t *qrt_view_of(json_t *result) {
    json_t *view = json_object();
    pick(view, result, "",
         KEYS("file", "cpu", "compiler", "version", "onednn", "libxsmm", "isa", "tuning",
              "instances", "threads", "batch"));
    if (json_is_true(json_object_get(result, "synthetic")))
        put_text(view, "input", "synthetic, for timing only");
    add_profile(view, result);
    add_kernels(view, result);
    pick(view, result, "", KEYS("placement", "choices", "comparisons"));
    if (json_object_get(result, "ready_ms"))
        add_contenders(put_list(view, "costs"), result, add_costs);
    if (json_object_get(result, "p99_ms"))
        add_contenders(put_list(view, "results"), result, add_speed);
    pick(view, result, "",
         KEYS("changed_steps", "untuned_p50_ms", "tuned_p50_ms", "speedup", "samples", "agreement",
              "sqnr_db", "metric", "score", "fp32_score"));
    pick_table(view, result, "sweep",
               KEYS("isa", "instances", "threads", "batch", "samples_per_s", "p50_ms", "p90_ms",
                    "p99_ms", "min_ms", "spread", "fp32_p50_ms", "speedup"));
    return view;
}
