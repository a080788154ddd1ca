#include "cli/common/print.h"

#include <fnmatch.h>
#include <jansson.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
    TEXT_BYTES = 4096,
    MAX_COLUMNS = 12,
    WIDEST_COLUMN = 60,
    KEY_WIDTH = 18,
    LISTED_OBJECTS = 4
};

/* What does not fit is cut off. */
struct text {
    char bytes[TEXT_BYTES];
    size_t length;
};

__attribute__((format(printf, 2, 3))) static void add(struct text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t room = sizeof text->bytes - text->length;
    int length = vsnprintf(text->bytes + text->length, room, format, arguments);
    va_end(arguments);
    text->length += length >= 0 && (size_t)length < room ? (size_t)length : 0;
    text->bytes[text->length] = '\0';
}

/* The length of the character at `name`, or 0 if a terminal might act on it or choke. */
static int harmless_length(const char *name) {
    uint8_t lead = (uint8_t)name[0];
    if (lead < 0x80)
        return lead >= ' ' && lead != 0x7F;
    size_t length = strnlen(name, lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4);
    json_t *valid = json_stringn(name, length);
    json_decref(valid);
    bool control = lead == 0xC2 && (uint8_t)name[1] < 0xA0;
    return valid && !control ? (int)length : 0;
}

static void add_name(struct text *text, const char *name, bool keep_lines) {
    for (int length; *name; name += length ? length : 1) {
        length = keep_lines && *name == '\n' ? 1 : harmless_length(name);
        if (length)
            add(text, "%.*s", length, name);
        else
            add(text, "\\x%02X", (uint8_t)*name);
    }
}

void qrt_cli_message(const char *kind, const char *message) {
    struct text text = {0};
    add_name(&text, message, true);
    (void)fprintf(stderr, "%s: %s\n", kind, text.bytes);
}

void qrt_cli_print_failure(const char *message) {
    struct text text = {0};
    add_name(&text, message, true);
    json_t *failure = json_pack("{ss}", "error", text.bytes);
    if (json_dumpf(failure, stdout, JSON_ENSURE_ASCII) == 0)
        putchar('\n');
    json_decref(failure);
}

static bool key_is(const char *key, const char *pattern) {
    return fnmatch(pattern, key, FNM_EXTMATCH) == 0;
}

static void add_amount(struct text *text, double amount, const char *unit) {
    static const char *const prefixes[] = {"", "k", "M", "G", "T"};
    size_t prefix = 0;
    for (; amount >= 999.5 && prefix + 1 < sizeof prefixes / sizeof *prefixes; prefix++)
        amount /= 1000;
    add(text, "%.3g%s%s%s", amount, prefix || *unit ? " " : "", prefixes[prefix], unit);
}

static void add_number(struct text *text, const char *key, const json_t *value) {
    double number = json_number_value(value);
    if (key_is(key, "*@(top1|top5|agreement|share|spread|change|noise)"))
        add(text, "%.2f%%", 100 * number);
    else if (key_is(key, "*speedup"))
        add(text, "%.2fx", number);
    else if (key_is(key, "*_us"))
        add(text, "%.1f us", number);
    else if (key_is(key, "*_per_s"))
        add(text, "%.1f", number);
    else if (key_is(key, "*_db"))
        add(text, "%.1f dB", number);
    else if (key_is(key, "*_ms"))
        add(text, "%.*f ms", number < 0.1 ? 4 : 3, number);
    else if (key_is(key, "*@(bytes|macs)"))
        add_amount(text, number, key_is(key, "*bytes") ? "B" : "");
    else if (json_is_integer(value))
        add(text, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else
        add(text, "%.5g", number);
}

static void add_value(struct text *text, const char *key, json_t *value) {
    const char *member = NULL;
    json_t *item = NULL;
    size_t index = 0;
    if (json_is_number(value))
        add_number(text, key, value);
    if (json_is_string(value))
        add_name(text, json_string_value(value), false);
    if (json_is_boolean(value))
        add(text, "%s", json_is_true(value) ? "yes" : "no");
    json_object_foreach(value, member, item) {
        if (json_is_null(item))
            continue;
        add(text, "%s", index++ ? "; " : "");
        add_name(text, member, false);
        add(text, " ");
        add_value(text, key_is(key, "*share") ? key : member, item);
    }
    json_array_foreach(value, index, item) {
        add(text, "%s",
            index == 0                                                      ? ""
            : key_is(key, "*@(shape|resize|crop)") && json_is_integer(item) ? "x"
                                                                            : ",");
        add_value(text, key, item);
    }
}

static struct text text_of(const char *key, json_t *value) {
    struct text text = {0};
    add_value(&text, key, value);
    return text;
}

/* A key as words, without a unit that its value shows. */
static struct text title_of(const char *key) {
    struct text title = {0};
    add_name(&title, key, false);
    for (char *bar = title.bytes; (bar = strchr(bar, '_'));)
        *bar = key_is(bar, "_@(db|ms|us|bytes)") ? '\0' : ' ';
    return title;
}

static int width_of(const char *text) {
    int width = 0;
    for (; *text; text++)
        width += (*text & 0xC0) != 0x80;
    return width;
}

struct table {
    const char *keys[MAX_COLUMNS];
    int widths[MAX_COLUMNS];
    size_t count;
};

/* Objects are too wide for a column, and get a line each below their row. */
static bool holds_objects(const json_t *value) {
    return json_is_object(value) || json_is_object(json_array_get(value, 0));
}

static void print_objects(const char *key, json_t *value) {
    size_t count = json_is_array(value) ? json_array_size(value) : 1;
    for (size_t i = 0; i < count && i < LISTED_OBJECTS; i++)
        printf("    %s: %s\n", title_of(key).bytes,
               text_of(key, json_is_array(value) ? json_array_get(value, i) : value).bytes);
    if (count > LISTED_OBJECTS)
        printf("    %s: %zu more, which --json lists\n", title_of(key).bytes,
               count - LISTED_OBJECTS);
}

static void measure_row(struct table *table, json_t *row) {
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(row, key, value) {
        size_t column = 0;
        while (column < table->count && strcmp(table->keys[column], key) != 0)
            column++;
        if (column == MAX_COLUMNS || json_is_null(value) || holds_objects(value))
            continue;
        if (column == table->count) {
            table->keys[table->count++] = key;
            table->widths[column] = width_of(title_of(key).bytes);
        }
        int width = width_of(text_of(key, value).bytes);
        if (width > table->widths[column] && width <= WIDEST_COLUMN)
            table->widths[column] = width;
    }
}

/* A NULL row is the heading. */
static void print_row(const struct table *table, json_t *row) {
    int owed = 2;
    for (size_t column = 0; column < table->count; column++) {
        const char *key = table->keys[column];
        struct text cell = row ? text_of(key, json_object_get(row, key)) : title_of(key);
        if (cell.length) {
            printf("%*s%s", owed < 2 ? 2 : owed, "", cell.bytes);
            owed = 0;
        }
        owed += table->widths[column] - width_of(cell.bytes) + 2;
    }
    putchar('\n');
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(row, key, value) {
        if (holds_objects(value))
            print_objects(key, value);
    }
}

static void print_table(const char *key, json_t *rows) {
    struct table table = {0};
    for (size_t i = 0; i < json_array_size(rows); i++)
        measure_row(&table, json_array_get(rows, i));
    printf("%s\n", title_of(key).bytes);
    print_row(&table, NULL);
    for (size_t i = 0; i < json_array_size(rows); i++)
        print_row(&table, json_array_get(rows, i));
}

void qrt_cli_print(const char *json) {
    json_t *result = json_loads(json, 0, NULL);
    json_object_del(result, "warnings"); /* They were shown as they came. */
    const char *key = NULL;
    json_t *value = NULL;
    bool first = true;
    bool after_table = false;
    json_object_foreach(result, key, value) {
        bool is_table = json_is_object(json_array_get(value, 0));
        struct text text = is_table ? (struct text){0} : text_of(key, value);
        if (!is_table && text.length == 0)
            continue;
        if (!first && (is_table || after_table))
            putchar('\n');
        if (is_table)
            print_table(key, value);
        else
            printf("%-*s %s\n", KEY_WIDTH, title_of(key).bytes, text.bytes);
        first = false;
        after_table = is_table;
    }
    json_decref(result);
}
