#include "bench/qbench/options.h"

#include "importers/api/values.h"

/* Gives each of the words between commas to `parse_word`. */
static bool parse_each(const struct parsing *parsing, value_parser *parse_word, qrt_error *error) {
    struct texts words = qrt_text_fields(parsing->region, parsing->text, ',');
    struct parsing word = *parsing;
    for (size_t i = 0; i < words.count; i++) {
        word.text = words.items[i];
        if (!parse_word(&word, error))
            return false;
    }
    return true;
}

static bool append_number(const struct parsing *parsing, value_parser *parse, qrt_error *error) {
    struct counts *counts = parsing->field;
    APPEND(parsing->region, counts->items, counts->count, 0);
    struct parsing number = *parsing;
    number.field = &counts->items[counts->count - 1];
    return parse(&number, error);
}

static bool append_count(const struct parsing *parsing, qrt_error *error) {
    return append_number(parsing, qrt_parse_count, error);
}

static bool append_threads(const struct parsing *parsing, qrt_error *error) {
    return append_number(parsing, qrt_parse_threads, error);
}

static bool parse_counts(const struct parsing *parsing, qrt_error *error) {
    return parse_each(parsing, append_count, error);
}

static bool parse_thread_counts(const struct parsing *parsing, qrt_error *error) {
    return parse_each(parsing, append_threads, error);
}

static bool parse_words(const struct parsing *parsing, qrt_error *error) {
    return parse_each(parsing, qrt_parse_texts, error);
}

#define ROW(member, traits, parser, ...)                                                           \
    static const struct option_row member = {                                                      \
        {__VA_ARGS__}, 0, OPTION_EXTRA | (traits), parser, offsetof(struct bench_options, member)}

/* clang-format off */
ROW(threads, 0, parse_thread_counts, "Timing", "threads", "N,...",
    "Of each instance. Default: all cores, shared among the instances.");
ROW(batches, 0, parse_counts, "Timing", "batch", "N,...",
    "The size of each input's first axis. Default: the smallest.");
ROW(isas, 0, parse_words, "Timing", "isa", "NAME,...",
    "Kernels, as QRT_ISA spells them, or 'all' that this CPU has.");
ROW(instances, 0, parse_thread_counts, "Timing", "instances", "N,...",
    "Measure throughput: N contexts at once, each on cores of its own. 0 is as many as fit.");
ROW(runs, 0, qrt_parse_count, "Timing", "runs", "N",
    "Timed runs of each contender. Default: as many as fit a fixed time.");
ROW(skip_prepare, 0, qrt_parse_switch, "Timing", "no-prepare", NULL,
    "Build no derived weights.");
ROW(profile, 0, qrt_parse_switch, "Timing", "profile", NULL,
    "Time each step, and compare it with this CPU's measured limits.");

ROW(plan, OPTION_READ, qrt_parse_text, "Layers", "plan", "PLAN",
    "Time each distinct layer of this plan, at its own G, instead of the built-in ones.");
ROW(bound, 0, qrt_parse_optional_choice, "Layers", "bound", "8|4|2|0",
    "The weight bound G; 0 is none. Default: 4.");
ROW(harness, OPTION_READ, qrt_parse_text, "Layers", "harness", "PROGRAM",
    "Default: the kernel_harness that came with qbench.");

ROW(newer, OPTION_READ, qrt_parse_text, "Comparing", "new", "NEW.json",
    "The second result.");
ROW(tolerance, 0, qrt_parse_share, "Comparing", "tolerance", "5%",
    "The least slowdown that counts, however quiet the runs were.");

ROW(output, OPTION_WRITTEN, qrt_parse_text, "Results", "output", "FILE.json",
    "Write the whole result. Short: -o.");
ROW(csv, OPTION_WRITTEN, qrt_parse_text, "Results", "csv", "FILE.csv",
    "Write a row for each layer, profiled step or point of a sweep.");
ROW(trace, OPTION_WRITTEN, qrt_parse_text, "Results", "trace", "FILE.json",
    "Profile, and write the steps as a Chrome trace.");
ROW(html, OPTION_WRITTEN, qrt_parse_text, "Results", "html", "FILE.html",
    "Profile, and write a page with a roofline plot.");
/* clang-format on */

#define OPTIONS(...)                                                                               \
    { (const struct option_row *const[]){__VA_ARGS__, NULL}, sizeof(struct bench_options) }

const struct extra_options qrt_plan_options =
    OPTIONS(&threads, &batches, &isas, &instances, &runs, &skip_prepare, &profile, &output, &csv,
            &trace, &html);
const struct extra_options qrt_kernels_options =
    OPTIONS(&plan, &bound, &isas, &runs, &output, &csv);
const struct extra_options qrt_check_options =
    OPTIONS(&plan, &bound, &harness, &runs, &output, &csv);
const struct extra_options qrt_tune_options = OPTIONS(&threads, &batches, &runs);
const struct extra_options qrt_compare_options = OPTIONS(&newer, &tolerance);
