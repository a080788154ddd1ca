#include "importers/api/options.h"

#include "kernels/common.h"

#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name;
    enum command command;
} named[] = {
    {"compile", FOR_COMPILE},
    {"run", FOR_RUN},
    {"eval", FOR_EVAL},
    {"inspect", FOR_INSPECT},
};

qrt_options *qrt_options_create_extended(unsigned commands, struct extra_options extra,
                                         qrt_error *error) {
    qrt_options *options = calloc(1, sizeof *options);
    if (options)
        *options = (qrt_options){.command = commands, .extra = extra};
    else
        qrt_error_set(error, QRT_FAILED, "out of memory");
    return options;
}

qrt_options *qrt_options_create(const char *command, qrt_error *error) {
    for (size_t i = 0; command && i < COUNT_OF(named); i++)
        if (strcmp(command, named[i].name) == 0)
            return qrt_options_create_extended(named[i].command, (struct extra_options){0}, error);
    qrt_error_set(error, QRT_BAD_OPTION, "unknown command '%s'", command ? command : "");
    return NULL;
}

void qrt_options_destroy(qrt_options *options) {
    if (!options)
        return;
    for (size_t i = 0; i < options->given.count; i++)
        free((void *)options->given.items[i].text);
    free(options->given.items);
    free(options);
}

struct setting {
    qrt_options *options;
    const char *name, *value;
};

static bool set(struct region *region, void *context, qrt_error *error) {
    const struct setting *setting = context;
    struct assignments *given = &setting->options->given;
    const struct option_row *row = qrt_option_find_extended(
        region, setting->options->command, setting->options->extra, setting->name, error);
    struct request trial = {.extra = qrt_allocate(region, 1, setting->options->extra.bytes)};
    if (!row || !qrt_option_parse(region, row, setting->value, &trial, error))
        return false;
    struct assignment *items = realloc(given->items, (given->count + 1) * sizeof *items);
    given->items = items ? items : given->items;
    char *text = items ? strdup(setting->value) : NULL;
    if (!text)
        return qrt_fail(error, "out of memory");
    size_t place = 0;
    while (place < given->count && (items[place].row != row || (row->traits & OPTION_LIST)))
        place++;
    if (place < given->count)
        free((void *)items[place].text);
    else
        given->count++;
    items[place] = (struct assignment){row, text};
    return true;
}

bool qrt_options_set(qrt_options *options, const char *name, const char *value, qrt_error *error) {
    return qrt_region_run(set, &(struct setting){options, name ? name : "", value ? value : ""},
                          error);
}

static bool is_hidden(const qrt_options *options, const struct option_row *row) {
    for (const struct option_row *const *extra = options->extra.rows; extra && *extra; extra++)
        if (strcmp((*extra)->about.name, row->about.name) == 0)
            return true;
    return false;
}

const qrt_option *qrt_options_describe(const qrt_options *options, size_t index) {
    for (const struct option_row *const *extra = options->extra.rows; extra && *extra; extra++)
        if (index-- == 0)
            return &(*extra)->about;
    const struct option_row *row = NULL;
    for (size_t i = 0; (row = qrt_option_row(i)); i++)
        if ((row->commands & options->command) && !is_hidden(options, row) && index-- == 0)
            return &row->about;
    return NULL;
}

void qrt_options_on_warning(qrt_options *options, qrt_warning_callback *callback, void *user) {
    options->on_warning = callback;
    options->warning_user = user;
}

void qrt_options_on_progress(qrt_options *options, qrt_progress_callback *callback, void *user) {
    options->on_progress = callback;
    options->progress_user = user;
}

void qrt_options_on_metric(qrt_options *options, qrt_metric_callback *callback, void *user) {
    options->on_metric = callback;
    options->metric_user = user;
}

void qrt_options_on_sample(qrt_options *options, size_t count, qrt_sample_callback *callback,
                           void *user) {
    options->memory = (struct memory_samples){callback ? count : 0, callback, user};
}

static const char *find_given(const qrt_options *options, const char *name) {
    for (size_t i = 0; i < options->given.count; i++)
        if (strcmp(options->given.items[i].row->about.name, name) == 0)
            return options->given.items[i].text;
    return NULL;
}

bool qrt_options_resolve(struct region *region, const qrt_options *options, struct request *request,
                         struct assignments *in_force, qrt_error *error) {
    const char *config = find_given(options, "config");
    struct assignments configured = {0};
    request->extra = qrt_allocate(region, 1, options->extra.bytes);
    if (config && !qrt_config_read(region, config, options->command, &configured, error))
        return false;
    for (size_t i = 0; i < configured.count; i++)
        if (!find_given(options, configured.items[i].row->about.name))
            APPEND(region, in_force->items, in_force->count, configured.items[i]);
    for (size_t i = 0; i < options->given.count; i++)
        APPEND(region, in_force->items, in_force->count, options->given.items[i]);
    for (size_t i = 0; i < in_force->count; i++)
        if (!qrt_option_parse(region, in_force->items[i].row, in_force->items[i].text, request,
                              error))
            return false;
    request->data.memory = options->memory;
    request->goal.metric.callback = options->on_metric;
    request->goal.metric.user = options->metric_user;
    request->selection.seed = request->settings.seed;
    return true;
}
