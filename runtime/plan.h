/* A loaded plan, for the rest of the runtime and for the tools that look inside one. */
#ifndef QRT_RUNTIME_PLAN_H
#define QRT_RUNTIME_PLAN_H

#include "runtime/choices.h"
#include "runtime/format.h"
#include "runtime/system.h"

struct plan_port {
    qrt_port port;
    uint32_t buffer;
    const dim_id *dims;                  /* Its symbolic shape. */
    const struct preprocess *preprocess; /* NULL unless it is an image input. */
};

struct step_notes {
    bool settled;         /* Its constants were checked on opening, and that holds for any shape. */
    bool bandable;        /* See bands.h. */
    const void *prepared; /* Its derived weights, or NULL. */
};

struct qrt_plan {
    const struct plan_header *header;
    size_t size; /* Of the file. */
    const char *options;

    /* The file's sections, verified: `symbols` and `symbol_count`, and so on. */
#define X(kind, record, array, count)                                                              \
    const record *array;                                                                           \
    size_t count;
    PLAN_SECTIONS(X)
#undef X

    struct plan_port *inputs, *outputs;
    size_t input_count, output_count;
    struct dim_range *dim_ranges; /* While each symbol is within its bounds. */
    bool *set_by_step;            /* For each symbol: whether the data decides it. */
    struct step_notes *notes;     /* For each step. */
    struct step_choice *choices;  /* For each step, or NULL. */

    const char *prepared_start;
    size_t prepared_bytes;
    unsigned prepared_features; /* Only contexts with these use the derived weights. */
    struct mapping prepared, file;
};

static inline const char *plan_string(const qrt_plan *plan, string_id id) {
    return plan->strings + id;
}

static inline const void *plan_params(const qrt_plan *plan, const struct plan_step *step) {
    return plan->params + step->params;
}

static inline bool buffer_is_port(const struct plan_buffer *buffer) {
    return buffer->kind == BUFFER_INPUT || buffer->kind == BUFFER_OUTPUT;
}

/* The smallest and largest that a port can be while its dimensions are within `ranges`. */
qrt_port qrt_port_within(const struct plan_port *port, const struct dim_range *ranges);

/* qrt_plan_prepare, for contexts with these features (enum cpu_feature) whatever QRT_ISA says. */
bool qrt_plan_prepare_for(qrt_plan *plan, unsigned features, size_t budget, qrt_error *error);

/* Checks the header and the checksum, and points `plan` at the sections. */
bool qrt_plan_find_sections(qrt_plan *plan, const void *bytes, size_t size, qrt_error *error);

/* Checks all that does not depend on shapes: every index, the nesting, and what steps write to. */
bool qrt_plan_verify(const qrt_plan *plan, qrt_error *error);

/* As qrt_with_context, with a step's number, kind and name. */
#define qrt_with_step(error, plan, index)                                                          \
    qrt_with_context(error, "step %zu (%s '%s')", index,                                           \
                     qrt_step_kind((plan)->steps[index].code)->name,                               \
                     plan_string(plan, (plan)->steps[index].name))

/* A slot of a step's operands, for a message: "input 2". */
struct operand_name {
    char text[24];
};
struct operand_name qrt_operand_name(int slot);

#endif
