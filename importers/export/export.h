/* Writing a calibrated model for another runtime: what a format's writer gets and gives.
 *
 * A format is a descriptor here and a row in targets.c. Its writer lies beside its importer. */
#ifndef QRT_IMPORTERS_EXPORT_EXPORT_H
#define QRT_IMPORTERS_EXPORT_EXPORT_H

#include "calib/report/diagnosis.h"
#include "importers/file.h"

#include <jansson.h>

struct export_model {
    /* The plan's graph before fusion, with the model's own signature. It is the writer's to change.
     * A value is stored as its `quantization` says, and a convert node stands where f32 meets u8.
     * Each activation has one scale, and each int8 layer's bias is whole (calib/quantize/bias.h).
     */
    struct graph *graph;
    const bool *unrounded; /* By value id. Ask export_rounds. */
    uint32_t planned_values;
    const struct settings *settings;
    const struct diagnosis *diagnosis; /* Its findings say why a node is in float. */
    /* The plan's preprocessing and class names, as a JSON object; NULL if it has neither. The
     * writer keeps it as metadata called EXPORT_NOTES_KEY, or else warns that it is left out. */
    const char *notes;
    struct reporter *reporter;
    json_t *summary; /* Its row in the result's `exports`, to which it may add. */
};

#define EXPORT_NOTES_KEY "qrt"

struct export_format {
    const char *name;   /* For messages. */
    const char *suffix; /* Of its one file; NULL for a folder. */
    /* All the files in that folder, and then NULL. A name that ends in '/' is an empty folder. */
    const char *const *files;

    /* Optional: switches off more than qrt_export_plan does for every format. */
    void (*plan)(struct settings *settings);

    /* These two see the simplified float graph, before calibration. The first returns NULL for a
     * node that the format can express, and else what it cannot: "resize with cubic filter". The
     * second is optional, and for the rest, such as the signature. */
    const char *(*obstacle)(const struct graph *graph, const struct node *node);
    bool (*check)(const struct graph *graph, qrt_error *error);

    /* Fills in the contents of each of `files`, or of the one file, in the graph's region. */
    bool (*write)(const struct export_model *model, struct bytes *contents, qrt_error *error);
};

/* Whether the plan rounds a value to its grid. It does not where fusion keeps the value in a
 * register: before a clamp or a residual add, and inside a table. A format that must round there
 * switches that fusion off; before a clamp it need not, as both sides have one grid. */
static inline bool export_rounds(const struct export_model *model, const struct value *value) {
    return value->quantization &&
           !(value->id < model->planned_values && model->unrounded[value->id]);
}

/* The obstacle for an op that a format lacks altogether, in words that its user knows. */
const char *qrt_export_op_name(const struct op *op);

/* Switches off what a format cannot express, so that the plan and the export are the same model. */
void qrt_export_plan(const struct export_format *format, struct settings *settings);

/* Fails with a list of all the obstacles in a graph, each with its count and its first node. */
bool qrt_export_check(const struct export_format *format, const struct graph *graph,
                      qrt_error *error);

/* Calls a format's writer, after filling in the model's first three members from its diagnosis. */
bool qrt_export_write(const struct export_format *format, struct export_model model,
                      struct bytes *contents, qrt_error *error);

#endif
