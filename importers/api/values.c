#include "importers/api/values.h"

#include "kernels/common.h"

#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_THREADS = 1024 };

static bool expected(const struct parsing *parsing, const char *what, qrt_error *error) {
    return qrt_fail(error, "expected %s, found '%s'", what, parsing->text);
}

bool qrt_parse_switch(const struct parsing *parsing, qrt_error *error) {
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcasecmp(parsing->text, words[i]) == 0) {
            *(bool *)parsing->field = i % 2;
            return true;
        }
    return expected(parsing, "true or false", error);
}

bool qrt_parse_text(const struct parsing *parsing, qrt_error *error) {
    *(const char **)parsing->field = parsing->text;
    return *parsing->text || expected(parsing, parsing->form, error);
}

bool qrt_parse_texts(const struct parsing *parsing, qrt_error *error) {
    struct texts *texts = parsing->field;
    APPEND(parsing->region, texts->items, texts->count, parsing->text);
    return *parsing->text || expected(parsing, parsing->form, error);
}

static bool integer_within(const char *text, int64_t min, int64_t max, int64_t *value) {
    return qrt_text_integer(text, value) && *value >= min && *value <= max;
}

static bool parse_integer(const struct parsing *parsing, int64_t min, int64_t max,
                          qrt_error *error) {
    return integer_within(parsing->text, min, max, parsing->field) ||
           qrt_fail(error, "expected a whole number in %" PRId64 "..%" PRId64 ", found '%s'", min,
                    max, parsing->text);
}

bool qrt_parse_count(const struct parsing *parsing, qrt_error *error) {
    return parse_integer(parsing, 1, INT32_MAX, error);
}

bool qrt_parse_threads(const struct parsing *parsing, qrt_error *error) {
    return parse_integer(parsing, 0, MAX_THREADS, error);
}

bool qrt_parse_offset(const struct parsing *parsing, qrt_error *error) {
    return parse_integer(parsing, -INT32_MAX, INT32_MAX, error);
}

bool qrt_parse_seed(const struct parsing *parsing, qrt_error *error) {
    char *end = NULL;
    errno = 0;
    *(uint64_t *)parsing->field = strtoull(parsing->text, &end, 10);
    return (isdigit((uint8_t)*parsing->text) && !*end && errno == 0) ||
           expected(parsing, "a whole number of at most 64 bits", error);
}

/* Whether the text is a number and then `unit`. */
static bool number_with(const struct parsing *parsing, const char *unit, double *number) {
    size_t length = strlen(parsing->text), unit_length = strlen(unit);
    return length >= unit_length && strcasecmp(parsing->text + length - unit_length, unit) == 0 &&
           qrt_text_number(qrt_text_field(parsing->region, parsing->text, length - unit_length),
                           number);
}

bool qrt_parse_share(const struct parsing *parsing, qrt_error *error) {
    double *share = parsing->field;
    bool percent = number_with(parsing, "%", share);
    bool parsed = percent || number_with(parsing, "", share);
    *share /= percent ? 100 : 1;
    return (parsed && *share > 0 && *share < 1) ||
           expected(parsing, "a share such as 80% or 0.8", error);
}

bool qrt_parse_loss(const struct parsing *parsing, qrt_error *error) {
    struct loss *loss = parsing->field;
    loss->kind = number_with(parsing, "%", &loss->amount)    ? LOSS_RELATIVE
                 : number_with(parsing, "dB", &loss->amount) ? LOSS_DECIBELS
                 : number_with(parsing, "", &loss->amount)   ? LOSS_ABSOLUTE
                                                             : LOSS_UNSET;
    bool relative = loss->kind == LOSS_RELATIVE;
    loss->amount /= relative ? 100 : 1;
    return (loss->kind && loss->amount >= 0 && loss->amount < (relative ? 1 : DBL_MAX)) ||
           expected(
               parsing,
               "a relative loss such as 1%, an absolute one such as 0.01, or an SQNR such as 30dB",
               error);
}

static bool find_word(struct region *region, struct texts words, const char *text, int *place,
                      qrt_error *error) {
    for (*place = 0; *place < (int)words.count; ++*place)
        if (strcasecmp(words.items[*place], text) == 0)
            return true;
    const char *all = words.items[0];
    for (size_t i = 1; i < words.count; i++)
        all =
            qrt_format(region, "%s%s%s", all, i + 1 < words.count ? ", " : " or ", words.items[i]);
    return qrt_fail(error, "expected %s, found '%s'", all, text);
}

static bool choose(const struct parsing *parsing, int *place, qrt_error *error) {
    return find_word(parsing->region, qrt_text_fields(parsing->region, parsing->form, '|'),
                     parsing->text, place, error);
}

bool qrt_parse_metric(const struct parsing *parsing, qrt_error *error) {
    struct metric *metric = parsing->field;
    const char *text = parsing->text;
    int place = 0;
    if (strncasecmp(text, "top", 3) == 0) {
        if (!integer_within(text + 3 + (text[3] == '-'), 1, INT32_MAX, &metric->top))
            return expected(parsing, "top1, top5 or another number of classes", error);
    } else if (!choose(parsing, &place, error)) {
        return false;
    }
    metric->kind = METRIC_TOP + place;
    return true;
}

bool qrt_parse_either(const struct parsing *parsing, qrt_error *error) {
    int place = 0;
    bool chosen = choose(parsing, &place, error);
    *(bool *)parsing->field = place == 1;
    return chosen;
}

bool qrt_parse_choice(const struct parsing *parsing, qrt_error *error) {
    return choose(parsing, parsing->field, error);
}

bool qrt_parse_optional_choice(const struct parsing *parsing, qrt_error *error) {
    bool chosen = choose(parsing, parsing->field, error);
    ++*(int *)parsing->field;
    return chosen;
}

bool qrt_parse_preset(const struct parsing *parsing, qrt_error *error) {
    struct texts names = qrt_preset_names(parsing->region);
    int place = 0;
    if (!find_word(parsing->region, names, parsing->text, &place, error))
        return false;
    *(const char **)parsing->field = names.items[place];
    return true;
}

/* Sizes have 'x' or ',' between them. An 'x' at the end of a name or before '_' is part of it. */
static struct texts split_sizes(struct region *region, const char *text) {
    char *listed = qrt_format(region, "%s", text);
    for (char *x = listed; !strchr(text, ',') && (x = strchr(x, 'x')); x++)
        if (x > listed && x[-1] != ',' && x[1] && x[1] != '_' &&
            (x[1] != 'x' || isdigit((uint8_t)x[-1])))
            *x = ',';
    return qrt_text_fields(region, listed, ',');
}

bool qrt_parse_sides(const struct parsing *parsing, qrt_error *error) {
    struct texts words = split_sizes(parsing->region, parsing->text);
    struct sides sides = {.count = words.count};
    for (size_t i = 0; i < words.count; i++) {
        int64_t side = 0;
        if (i >= COUNT_OF(sides.values) || !integer_within(words.items[i], 1, INT32_MAX, &side))
            return expected(parsing, "a size such as 224 or 480x640", error);
        sides.values[i] = (uint32_t)side;
    }
    *(struct sides *)parsing->field = sides;
    return true;
}

/* A number, or a fraction such as 1/255. */
static bool parse_fraction(struct region *region, const char *text, float *value) {
    struct texts words = qrt_text_fields(region, text, '/');
    double parts[2] = {0, 1};
    for (size_t i = 0; i < words.count; i++)
        if (i >= COUNT_OF(parts) || !qrt_text_number(words.items[i], &parts[i]))
            return false;
    if (parts[1] == 0 || fabs(parts[0] / parts[1]) > FLT_MAX)
        return false;
    *value = (float)(parts[0] / parts[1]);
    return true;
}

bool qrt_parse_number(const struct parsing *parsing, qrt_error *error) {
    struct numbers *numbers = parsing->field;
    numbers->count = 1;
    return parse_fraction(parsing->region, parsing->text, numbers->values) ||
           expected(parsing, "a number such as 0.5 or 1/255", error);
}

bool qrt_parse_channel_numbers(const struct parsing *parsing, qrt_error *error) {
    struct texts words = qrt_text_fields(parsing->region, parsing->text, ',');
    struct numbers *numbers = parsing->field;
    numbers->count = words.count;
    bool parsed = words.count == 1 || words.count == COUNT_OF(numbers->values);
    for (size_t i = 0; parsed && i < words.count; i++)
        parsed = parse_fraction(parsing->region, words.items[i], &numbers->values[i]);
    return parsed || expected(parsing, "one number, or three such as 0.485,0.456,0.406", error);
}

static bool add_names(const struct parsing *parsing, const char ***items, size_t *count,
                      qrt_error *error) {
    struct texts names = qrt_text_fields(parsing->region, parsing->text, ',');
    for (size_t i = 0; i < names.count; i++) {
        if (!*names.items[i])
            return expected(parsing, parsing->form, error);
        APPEND(parsing->region, *items, *count, names.items[i]);
    }
    return true;
}

bool qrt_parse_patterns(const struct parsing *parsing, qrt_error *error) {
    struct patterns *patterns = parsing->field;
    return add_names(parsing, &patterns->items, &patterns->count, error);
}

bool qrt_parse_inputs(const struct parsing *parsing, qrt_error *error) {
    struct import_request *model = parsing->field;
    return add_names(parsing, &model->inputs, &model->input_count, error);
}

bool qrt_parse_outputs(const struct parsing *parsing, qrt_error *error) {
    struct import_request *model = parsing->field;
    return add_names(parsing, &model->outputs, &model->output_count, error);
}

bool qrt_parse_passes(const struct parsing *parsing, qrt_error *error) {
#define X(pass, name) [pass] = (name),
    const char *names[] = {PASSES(X)};
#undef X
    struct texts words = qrt_text_fields(parsing->region, parsing->text, ',');
    for (size_t i = 0; i < words.count; i++) {
        int pass = 0;
        if (!find_word(parsing->region, (struct texts){names, PASS_COUNT}, words.items[i], &pass,
                       error))
            return false;
        ((bool *)parsing->field)[pass] = true;
    }
    return true;
}

/* Cuts NAME=VALUE at its last '='. Returns the value; the name is NULL where there is none. */
static const char *split_name(const struct parsing *parsing, const char **name) {
    const char *sign = strrchr(parsing->text, '=');
    *name = sign ? qrt_text_field(parsing->region, parsing->text, (size_t)(sign - parsing->text))
                 : NULL;
    return sign ? sign + 1 : parsing->text;
}

bool qrt_parse_shape(const struct parsing *parsing, qrt_error *error) {
    struct shape_request shape = {0};
    struct texts words = split_sizes(parsing->region, split_name(parsing, &shape.input));
    if (words.count > QRT_MAX_RANK)
        return qrt_fail(error, "a shape has at most %d axes, found '%s'", QRT_MAX_RANK,
                        parsing->text);
    for (shape.rank = 0; shape.rank < (int)words.count; shape.rank++) {
        const char *word = words.items[shape.rank];
        struct dim_request *dim = &shape.dims[shape.rank];
        if (isalpha((uint8_t)*word) || *word == '_')
            dim->symbol = word;
        else if (!integer_within(word, 1, INT32_MAX, &dim->size))
            return expected(parsing, "sizes from 1, or names, as in image=1x3x224x224 or ids=1xT",
                            error);
    }
    struct import_request *model = parsing->field;
    APPEND(parsing->region, model->shapes, model->shape_count, shape);
    return true;
}

bool qrt_parse_dim(const struct parsing *parsing, qrt_error *error) {
    struct symbol symbol = {0};
    const char *range = split_name(parsing, &symbol.name);
    const char *dots = strstr(range, "..");
    const char *min =
        qrt_text_field(parsing->region, range, dots ? (size_t)(dots - range) : strlen(range));
    if (!symbol.name || !*symbol.name || !integer_within(min, 0, INT32_MAX, &symbol.min) ||
        !integer_within(dots ? dots + 2 : min, max_i64(symbol.min, 1), INT32_MAX, &symbol.max))
        return expected(parsing, "a name and rising bounds, as in T=1..512", error);
    struct import_request *model = parsing->field;
    APPEND(parsing->region, model->bounds, model->bound_count, symbol);
    return true;
}
