#include "importers/api/exports.h"

#include "importers/api/json.h"
#include "runtime/plan.h"

#include <errno.h>

static const char *const pass_names[] = {
#define X(pass, name) name,
    PASSES(X)
#undef X
};

bool qrt_exports_open(struct job *job, struct exports *exports, qrt_error *error) {
    struct texts paths = job->request.exports;
    *exports = (struct exports){NEW(job->region, struct export_target, paths.count), paths.count,
                                job->request.settings};
    for (size_t i = 0; i < paths.count; i++) {
        struct export_target *target = &exports->targets[i];
        if (!qrt_export_target(job->region, paths.items[i], target, error))
            return false;
        for (size_t k = 0; k < target->file_count; k++)
            if (!qrt_job_spares_inputs(job, "export", target->files[k].path, error))
                return false;
        qrt_export_plan(target->format, &job->request.settings);
    }
    return true;
}

bool qrt_exports_check(const void *exports, const struct graph *graph, qrt_error *error) {
    const struct exports *all = exports;
    for (const struct export_target *t = all->targets; t < END_OF(all->targets, all->count); t++)
        if (!qrt_export_check(t->format, graph, error))
            return qrt_with_context(error, "cannot export to '%s'", t->path);
    return true;
}

static const char *notes_of(struct region *region, const qrt_plan *plan) {
    errno = 0;
    json_t *notes = qrt_json_keep(region, json_object());
    json_t *images = qrt_json_keep(region, json_object());
    json_t *classes = qrt_json_keep(region, json_array());
    for (size_t i = 0; i < plan->input_count; i++) {
        if (!plan->inputs[i].preprocess)
            continue;
        const json_t *name = qrt_json_keep(region, qrt_json_text(plan->inputs[i].port.name));
        json_object_set_new(images, json_string_value(name),
                            qrt_describe_preprocess(region, plan->inputs[i].preprocess));
    }
    for (size_t i = 0; i < plan->class_count; i++)
        json_array_append_new(classes, qrt_json_text(qrt_plan_class_name(plan, i)));
    if (json_object_size(images) > 0)
        json_object_set(notes, "preprocess", images);
    if (json_array_size(classes) > 0)
        json_object_set(notes, "classes", classes);
    const char *text = qrt_json_whole_text(region, notes, JSON_COMPACT | JSON_REAL_PRECISION(9));
    return json_object_size(notes) > 0 ? text : NULL;
}

/* The passes that a format has switched off. A plan in fp32 has no use for any of them. */
static json_t *switched_off(const struct exports *exports, const struct export_format *format) {
    struct settings planned = exports->asked;
    qrt_export_plan(format, &planned);
    json_t *names = json_array();
    for (int pass = 0; pass < PASS_COUNT && !planned.fp32; pass++)
        if (planned.disabled[pass] && !exports->asked.disabled[pass])
            json_array_append_new(names, json_string(pass_names[pass]));
    return names;
}

bool qrt_exports_make(const struct job *job, const struct exports *exports, const qrt_plan *plan,
                      const struct diagnosis *diagnosis, qrt_error *error) {
    if (exports->count == 0)
        return true;
    struct export_model model = {.settings = &job->request.settings,
                                 .diagnosis = diagnosis,
                                 .notes = notes_of(job->region, plan),
                                 .reporter = job->reporter};
    json_t *rows = qrt_json_keep(job->region, json_array());
    for (const struct export_target *t = exports->targets;
         t < END_OF(exports->targets, exports->count); t++) {
        model.summary =
            json_pack("{so ss sn so}", "path", qrt_json_text(t->path), "format", t->format->name,
                      "bytes", "calibrated_without", switched_off(exports, t->format));
        json_array_append_new(rows, model.summary);
        if (!qrt_export_fill(t, model, error))
            return false;
        json_int_t size = 0;
        for (size_t k = 0; k < t->file_count; k++)
            size += (json_int_t)t->files[k].bytes.size;
        json_object_set_new(model.summary, "bytes", json_integer(size));
    }
    json_object_set(job->result, "exports", rows);
    return true;
}
