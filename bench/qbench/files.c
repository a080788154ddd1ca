#include "bench/qbench/files.h"

#include "bench/qbench/options.h"
#include "bench/qbench/result.h"

#include <stdlib.h>
#include <string.h>

/* A spreadsheet would run a text that starts like a formula, unless an apostrophe leads it. */
static void print_cell(FILE *file, const json_t *value) {
    const char *text = json_string_value(value);
    if (json_is_number(value))
        (void)fprintf(file, "%.12g", json_number_value(value));
    if (json_is_boolean(value))
        (void)fputs(json_is_true(value) ? "true" : "false", file);
    if (!text)
        return;
    (void)fputs(*text && strchr("=+-@\t\r", *text) ? "\"'" : "\"", file);
    for (; *text; text++)
        (void)fprintf(file, *text == '"' ? "\"%c" : "%c", *text);
    (void)fputc('"', file);
}

static void add_columns(json_t *columns, json_t *row) {
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(row, key, value) {
        if (!json_is_array(value))
            json_object_set_new(columns, key, json_null());
    }
}

/* A NULL row is the heading. What a row lacks of its origin comes from the whole result. */
static void print_row(FILE *file, json_t *columns, const json_t *row) {
    const char *key = NULL, *comma = "";
    json_t *origin = NULL;
    json_object_foreach(columns, key, origin) {
        (void)fprintf(file, "%s%s", comma, row ? "" : key);
        const json_t *value = json_object_get(row, key);
        if (row)
            print_cell(file, value ? value : origin);
        comma = ",";
    }
    (void)fputs("\r\n", file);
}

static char *csv_text(const struct job *job) {
    static const char *const origins[] = {"file", "cpu",     "compiler", "version",
                                          "isa",  "threads", "synthetic"};
    static const char *const tables[] = {"layers", "checks", "sweep", "steps"};
    json_t *rows = NULL, *columns = qrt_json_keep(job->region, json_object());
    for (size_t i = 0; i < COUNT_OF(tables) && !rows; i++)
        rows = json_object_get(job->result, tables[i]);
    rows = rows ? rows : qrt_json_keep(job->region, json_pack("[O]", job->result));
    for (size_t i = 0; i < COUNT_OF(origins); i++)
        json_object_set(columns, origins[i], json_object_get(job->result, origins[i]));
    json_t *own = qrt_json_keep(job->region, json_object());
    for (size_t i = 0; i < json_array_size(rows); i++)
        add_columns(own, json_array_get(rows, i));
    json_object_update_missing(columns, own);

    char *text = NULL;
    size_t size = 0;
    FILE *file = open_memstream(&text, &size);
    if (!file)
        return NULL;
    print_row(file, columns, NULL);
    for (size_t i = 0; i < json_array_size(rows); i++)
        print_row(file, columns, json_array_get(rows, i));
    if (fclose(file) == 0)
        return text;
    free(text);
    return NULL;
}

/* A typical run: each step's median, end to end. */
static char *trace_text(const struct job *job) {
    json_t *steps = json_object_get(job->result, "steps"), *events = json_array();
    double now = 0;
    for (size_t i = 0; i < json_array_size(steps); i++) {
        json_t *step = json_array_get(steps, i);
        double microseconds = 1e3 * number_at(step, "time_ms");
        json_array_append_new(events,
                              json_pack("{ss ss ss sf sf si si sO}", "name", text_at(step, "name"),
                                        "cat", text_at(step, "kind"), "ph", "X", "ts", now, "dur",
                                        microseconds, "pid", 1, "tid", 1, "args", step));
        now += microseconds;
    }
    json_t *facts = json_copy(job->result);
    static const char *const tables[] = {"steps", "kinds", "limits", "sweep"};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        json_object_del(facts, tables[i]);
    json_t *trace = json_pack("{so so}", "traceEvents", events, "otherData", facts);
    return json_dumps(qrt_json_keep(job->region, trace),
                      JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9));
}

static char *page_text(const struct job *job) {
    return strdup(qrt_bench_page(job->region, job->result));
}

bool qrt_write_results(const struct job *job, qrt_error *error) {
    const struct bench_options *options = bench_options_of(job);
    const struct {
        const char *path;
        char *(*text)(const struct job *job);
    } files[] = {{options->output, qrt_job_result_text},
                 {options->csv, csv_text},
                 {options->trace, trace_text},
                 {options->html, page_text}};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        if (!files[i].path)
            continue;
        char *text = files[i].text(job);
        if (!text)
            return qrt_fail(error, "out of memory for '%s'", files[i].path);
        qrt_region_defer(job->region, free, text);
        if (!qrt_job_write(job, files[i].path, (struct bytes){(uint8_t *)text, strlen(text)},
                           error))
            return false;
    }
    return true;
}
