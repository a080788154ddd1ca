/* The handle of compile.h. */
#ifndef QRT_IMPORTERS_API_OPTIONS_H
#define QRT_IMPORTERS_API_OPTIONS_H

#include "importers/api/request.h"

/* It keeps checked texts, which each command parses into its own region. */
struct qrt_options {
    enum command command;
    struct extra_options extra;
    struct assignments given;
    struct memory_samples memory;
    qrt_warning_callback *on_warning;
    qrt_progress_callback *on_progress;
    qrt_metric_callback *on_metric;
    void *warning_user, *progress_user, *metric_user;
};

/* For a command outside the library: the table's options for `commands`, which may be none, and
 * `extra`. */
qrt_options *qrt_options_create_extended(unsigned commands, struct extra_options extra,
                                         qrt_error *error);

/* Fills `request`, and lists what is in force: the config file's options, but for those that are
 * given directly, and then these. */
bool qrt_options_resolve(struct region *region, const qrt_options *options, struct request *request,
                         struct assignments *in_force, qrt_error *error);

#endif
