/* Writes a plan file from buffers, views and steps. It knows the format and nothing of graphs. */
#ifndef QRT_CALIB_PACK_WRITER_H
#define QRT_CALIB_PACK_WRITER_H

#include "calib/graph/graph.h"
#include "runtime/preprocess.h"
#include "runtime/steps/step.h"

typedef uint32_t buffer_id;

/* A strided window on a buffer, in elements. A view whose type is 0 is an absent operand.
 * A step that does not read exactly needs its constants to start on a multiple of 64 bytes, and
 * READ_SLACK after its inputs, which the plan's inputs and outputs do not have. */
struct view {
    qrt_type type;
    buffer_id buffer;
    dim_id offset;
    struct shape shape;
    dim_id strides[QRT_MAX_RANK];
};

struct step_draft {
    enum step_code code;
    const char *name;
    const void *params; /* Copied. */
    struct view inputs[STEP_MAX_INPUTS], outputs[STEP_MAX_OUTPUTS];
};

struct plan_bytes {
    const void *data; /* 64-byte aligned. */
    size_t size;
};

struct writer;

/* `dims` may go on growing. Its ids are the plan's. */
struct writer *qrt_writer_create(struct region *region, struct dim_table *dims);

/* Each of these adds a buffer, and returns a dense view of all of it. */
struct view qrt_writer_temporary(struct writer *writer, qrt_type type, struct shape shape);
struct view qrt_writer_output(struct writer *writer, const char *name, qrt_type type,
                              struct shape shape);
/* `preprocess` may be NULL. */
struct view qrt_writer_input(struct writer *writer, const char *name, qrt_type type,
                             struct shape shape, const struct preprocess *preprocess);
/* Keeps `array.data` until qrt_writer_finish. */
struct view qrt_writer_constant(struct writer *writer, struct array array);

void qrt_writer_step(struct writer *writer, const struct step_draft *step);
uint32_t qrt_writer_step_count(const struct writer *writer);

/* A branch or loop holds the steps that are added after it, up to its qrt_writer_end. A branch
 * needs no params: qrt_writer_else ends its steps for true, and starts those for false. */
void qrt_writer_else(struct writer *writer);
void qrt_writer_end(struct writer *writer);

void qrt_writer_class_names(struct writer *writer, const char *const *names, size_t count);

/* The options that the plan was made with, as a JSON object. */
void qrt_writer_options(struct writer *writer, const char *json);

bool qrt_writer_finish(struct writer *writer, struct plan_bytes *plan, qrt_error *error);

#endif
