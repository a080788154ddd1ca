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
    "Default: one for each core. Several values here or below are a sweep.");
ROW(batches, 0, parse_counts, "Timing", "batch", "N,...",
    "The size of each input's first axis. Default: the smallest.");
ROW(isas, 0, parse_words, "Timing", "isa", "NAME,...",
    "Kernels, as QRT_ISA spells them, or 'all' that this CPU has.");
ROW(runs, 0, qrt_parse_count, "Timing", "runs", "N",
    "Timed runs of each contender. Default: about two seconds' worth.");
ROW(skip_prepare, 0, qrt_parse_switch, "Timing", "no-prepare", NULL,
    "Build no derived weights.");
ROW(profile, 0, qrt_parse_switch, "Timing", "profile", NULL,
    "Time each step, and compare it with this CPU's measured limits.");
ROW(plan, OPTION_READ, qrt_parse_text, "Layers", "plan", "PLAN",
    "Time each distinct layer of this plan, at its own G, instead of the built-in ones.");
ROW(bound, 0, qrt_parse_optional_choice, "Layers", "bound", "8|4|2|0",
    "The weight bound G; 0 is none. Default: 4.");
/* clang-format on */

#define OPTIONS(...)                                                                               \
    { (const struct option_row *const[]){__VA_ARGS__, NULL}, sizeof(struct bench_options) }

const struct extra_options qrt_plan_options =
    OPTIONS(&threads, &batches, &isas, &runs, &skip_prepare, &profile);
const struct extra_options qrt_kernels_options = OPTIONS(&plan, &bound, &isas, &runs);
