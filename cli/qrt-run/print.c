/* What the outputs hold, for a person or as JSON. */
#include "qrt-run.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

enum { TOP_CLASSES = 5 };

static const char *const type_names[] = {
    [QRT_F32] = "f32", [QRT_U8] = "u8",   [QRT_S8] = "s8",
    [QRT_I32] = "i32", [QRT_I64] = "i64", [QRT_BOOL] = "bool",
};

struct summary {
    double min, max, mean;
    size_t top[TOP_CLASSES], top_count; /* None unless the tensor is one row of scores. */
};

static double element(const struct tensor *tensor, size_t index) {
    switch (tensor->port->type) {
    case QRT_F32:
        return ((const float *)tensor->data)[index];
    case QRT_S8:
        return ((const int8_t *)tensor->data)[index];
    case QRT_I32:
        return ((const int32_t *)tensor->data)[index];
    case QRT_I64:
        return (double)((const int64_t *)tensor->data)[index];
    default:
        return ((const uint8_t *)tensor->data)[index];
    }
}

static bool holds_scores(const struct tensor *tensor) {
    qrt_type type = tensor->port->type;
    size_t count = element_count(tensor);
    bool one_row = false;
    for (size_t axis = 0; axis < tensor->shape.rank; axis++)
        one_row = one_row || (size_t)tensor->shape.dims[axis] == count;
    return one_row && count > 1 && (tensor->shape.rank == 1 || tensor->shape.dims[0] == 1) &&
           (type == QRT_F32 || type == QRT_U8 || type == QRT_S8);
}

static void rank_class(const struct tensor *tensor, size_t index, struct summary *summary) {
    size_t place = summary->top_count;
    summary->top_count += summary->top_count < TOP_CLASSES;
    for (; place > 0 && element(tensor, index) > element(tensor, summary->top[place - 1]); place--)
        if (place < TOP_CLASSES)
            summary->top[place] = summary->top[place - 1];
    if (place < TOP_CLASSES)
        summary->top[place] = index;
}

static struct summary summarize(const struct tensor *tensor) {
    size_t count = element_count(tensor);
    bool scores = holds_scores(tensor);
    struct summary summary = {.min = NAN, .max = NAN, .mean = count ? 0 : NAN};
    for (size_t i = 0; i < count; i++) {
        double value = element(tensor, i);
        summary.min = fmin(summary.min, value);
        summary.max = fmax(summary.max, value);
        summary.mean += value / (double)count;
        if (scores && !isnan(value))
            rank_class(tensor, i, &summary);
    }
    return summary;
}

/* Names come from the model, and must not steer the terminal. */
static void print_name(const char *name) {
    for (; name && *name; name++)
        putchar(iscntrl((unsigned char)*name) ? '?' : *name);
}

static void print_shape(const qrt_shape *shape, const char *separator) {
    for (size_t axis = 0; axis < shape->rank; axis++)
        printf("%s%" PRId64, axis ? separator : "", shape->dims[axis]);
}

void print_text(const qrt_plan *plan, const struct tensor *outputs, size_t count) {
    for (const struct tensor *output = outputs; output < outputs + count; output++) {
        struct summary summary = summarize(output);
        print_name(output->port->name);
        printf(": %s [", type_names[output->port->type]);
        print_shape(&output->shape, "x");
        printf("], min %g, max %g, mean %g\n", summary.min, summary.max, summary.mean);
        for (size_t i = 0; i < summary.top_count; i++) {
            printf("%8zu %12.6g  ", summary.top[i], element(output, summary.top[i]));
            print_name(qrt_plan_class_name(plan, summary.top[i]));
            putchar('\n');
        }
    }
}

/* The length of the UTF-8 sequence that `text` starts with, or 0 if it is not a valid one. */
static int sequence_length(const unsigned char *text) {
    static const unsigned smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    if (*text < 0xC0 || *text >= 0xF8)
        return *text < 0x80;
    int length = 2 + (*text >= 0xE0) + (*text >= 0xF0);
    unsigned code = *text & (0x7FU >> length);
    for (int i = 1; i < length; i++) {
        if ((text[i] & 0xC0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3F);
    }
    return code < smallest[length] || code > 0x10FFFF || (code >= 0xD800 && code < 0xE000) ? 0
                                                                                           : length;
}

static void print_json_string(const char *key, const char *text) {
    printf("\"%s\": \"", key);
    while (*text) {
        unsigned char first = (unsigned char)*text;
        int length = sequence_length((const unsigned char *)text);
        if (length == 0 || first < ' ' || first == '"' || first == '\\')
            printf("\\u%04x", length ? first : 0xFFFD);
        else
            printf("%.*s", length, text);
        text += length ? length : 1;
    }
    putchar('"');
}

static void print_json_number(const char *key, double number) {
    if (isfinite(number))
        printf(", \"%s\": %.9g", key, number);
    else
        printf(", \"%s\": null", key);
}

static void print_json_output(const struct tensor *output) {
    struct summary summary = summarize(output);
    print_json_string("name", output->port->name);
    printf(", \"type\": \"%s\", \"shape\": [", type_names[output->port->type]);
    print_shape(&output->shape, ", ");
    putchar(']');
    print_json_number("min", summary.min);
    print_json_number("max", summary.max);
    print_json_number("mean", summary.mean);
}

static void print_json_classes(const qrt_plan *plan, const struct tensor *scores) {
    struct summary summary = summarize(scores);
    printf(", \"top\": [");
    for (size_t i = 0; i < summary.top_count; i++) {
        const char *name = qrt_plan_class_name(plan, summary.top[i]);
        printf("%s{\"sample\": 0, \"class\": %zu", i ? ", " : "", summary.top[i]);
        print_json_number("score", element(scores, summary.top[i]));
        printf(", %s", name ? "" : "\"name\": null");
        if (name)
            print_json_string("name", name);
        putchar('}');
    }
    putchar(']');
}

void print_json(const qrt_plan *plan, const struct tensor *outputs, size_t count) {
    printf("{\"outputs\": [");
    for (size_t i = 0; i < count; i++) {
        printf("%s{", i ? ", " : "");
        print_json_output(&outputs[i]);
        putchar('}');
    }
    putchar(']');
    if (count > 0 && holds_scores(outputs))
        print_json_classes(plan, outputs);
    puts("}");
}

void print_json_error(const char *message) {
    putchar('{');
    print_json_string("error", message);
    puts("}");
}
