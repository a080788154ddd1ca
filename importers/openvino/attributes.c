/* A layer's attributes, which are all text. */
#include "importers/openvino/translate.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>

static const struct xml_attribute *find(struct site *site, const char *name) {
    for (size_t i = 0; site->data && i < site->data->attribute_count; i++) {
        if (strcmp(site->data->attributes[i].name, name) == 0) {
            site->understood[i] = true;
            return &site->data->attributes[i];
        }
    }
    return NULL;
}

void qrt_ir_require(struct site *site, const char *name, bool supported) {
    const struct xml_attribute *attribute = find(site, name);
    if (supported || site->rejected)
        return;
    struct xml_attribute absent = {name, "its default"};
    site->rejected =
        attribute ? attribute : qrt_duplicate(site->graph->region, &absent, sizeof absent);
}

const char *qrt_ir_text(struct site *site, const char *name) {
    const struct xml_attribute *attribute = find(site, name);
    return attribute ? attribute->value : "";
}

/* Whatever the host's locale. glibc and musl both hand out "C" without allocating. */
static double read_number(const char *text, char **end) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    double number = strtod_l(text, end, plain);
    freelocale(plain);
    return number;
}

struct reals qrt_ir_reals(struct site *site, const char *name) {
    double *items = NULL;
    int64_t count = 0;
    for (const char *at = qrt_ir_text(site, name); *at;) {
        char *end;
        double number = read_number(at, &end);
        if (end == at || isnan(number)) {
            qrt_ir_require(site, name, false);
            return (struct reals){0};
        }
        APPEND(site->graph->region, items, count, number);
        at = end + strspn(end, ", ");
    }
    return (struct reals){count, items};
}

struct integers qrt_ir_integers(struct site *site, const char *name) {
    struct reals reals = qrt_ir_reals(site, name);
    int64_t *items = reals.count ? NEW(site->graph->region, int64_t, reals.count) : NULL;
    for (int64_t i = 0; i < reals.count; i++) {
        bool whole = fabs(reals.items[i]) < 0x1p53 && reals.items[i] == floor(reals.items[i]);
        qrt_ir_require(site, name, whole);
        items[i] = whole ? (int64_t)reals.items[i] : 0;
    }
    return (struct integers){reals.count, items};
}

float qrt_ir_real(struct site *site, const char *name, float fallback) {
    struct reals list = qrt_ir_reals(site, name);
    qrt_ir_require(site, name, list.count <= 1);
    return list.count ? (float)list.items[0] : fallback;
}

int64_t qrt_ir_integer(struct site *site, const char *name, int64_t fallback) {
    struct integers list = qrt_ir_integers(site, name);
    qrt_ir_require(site, name, list.count <= 1);
    return list.count ? list.items[0] : fallback;
}

int qrt_ir_choice(struct site *site, const char *name, const char *const *choices) {
    const char *text = qrt_ir_text(site, name);
    for (int i = 0; choices[i]; i++)
        if (!*text || strcasecmp(text, choices[i]) == 0)
            return i;
    qrt_ir_require(site, name, false);
    return 0;
}

bool qrt_ir_flag(struct site *site, const char *name, bool fallback) {
    return *qrt_ir_text(site, name)
               ? qrt_ir_choice(site, name, CHOICES("false", "true", "0", "1")) % 2
               : fallback;
}

qrt_type qrt_ir_type(struct site *site, const char *name, qrt_type fallback) {
    const char *text = qrt_ir_text(site, name);
    qrt_type type = *text ? qrt_ir_type_named(text) : fallback;
    qrt_ir_require(site, name, type != 0);
    return type ? type : QRT_F32;
}
