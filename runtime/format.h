/* The plan file, as docs/plan-format.md describes it: a header, a directory, and sections that are
 * arrays of the records below. All of it is little-endian, and used in place. */
#ifndef QRT_RUNTIME_FORMAT_H
#define QRT_RUNTIME_FORMAT_H

#include "runtime/preprocess.h"
#include "runtime/steps/step.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "plans are used in place");

#define PLAN_MAGIC "\x89QPLAN\r\n"
#define PLAN_NONE UINT32_MAX /* In place of an index. */

enum {
    PLAN_VERSION = 1,
    PLAN_ALIGNMENT = 64, /* Of the file, its sections and its constants. */
    PARAMS_ALIGNMENT = 8,
};

/* Limits, beyond which a plan is refused. */
enum { PLAN_MAX_RECORDS = 1 << 24, PLAN_MAX_NESTING = 16 };
enum { PLAN_MAX_SHARING = 64 }; /* The weights that all steps name, over the size of the file. */
#define PLAN_MAX_AXIS ((int64_t)INT32_MAX)
#define PLAN_MAX_BYTES ((int64_t)1 << 38)   /* Of a buffer, a view if dense, or the arena. */
#define PLAN_MAX_TRIPS ((int64_t)INT32_MAX) /* Of a loop, times those of the loops around it. */

typedef uint32_t string_id; /* Where a NUL-terminated text starts in SECTION_STRINGS. */

struct plan_header {
    char magic[8];
    uint32_t version;
    uint32_t checksum; /* CRC-32C of the rest of the file. */
    uint64_t size;     /* Of the file. */
    uint32_t section_count;
    string_id options; /* A JSON object. */
    uint8_t reserved[32];
};
_Static_assert(sizeof(struct plan_header) == 64, "on disk");

/* Each section's kind, record, and the names of its array and count. Add at the end: a reader
 * ignores the kinds that it does not know, and takes one that is missing as empty. */
#define PLAN_SECTIONS(X)                                                                           \
    X(SECTION_STRINGS, char, strings, string_bytes)                                                \
    X(SECTION_SYMBOLS, struct plan_symbol, symbols, symbol_count)                                  \
    X(SECTION_DIMS, struct dim_entry, dims, dim_count)                                             \
    X(SECTION_BUFFERS, struct plan_buffer, buffers, buffer_count)                                  \
    X(SECTION_VIEWS, struct plan_view, views, view_count)                                          \
    X(SECTION_STEPS, struct plan_step, steps, step_count)                                          \
    X(SECTION_PARAMS, uint8_t, params, params_bytes)                                               \
    X(SECTION_PREPROCESS, struct preprocess, preprocess, preprocess_count)                         \
    X(SECTION_CLASS_NAMES, string_id, class_names, class_count)                                    \
    X(SECTION_CONSTANTS, uint8_t, constants, constant_bytes)

enum section_kind {
#define X(kind, record, array, count) kind,
    PLAN_SECTIONS(X)
#undef X
        SECTION_KIND_COUNT
};

/* The directory of these follows the header. */
struct plan_section {
    uint32_t kind; /* enum section_kind */
    uint32_t reserved;
    uint64_t offset, bytes;
};
_Static_assert(sizeof(struct plan_section) == 24, "on disk");

struct plan_symbol {
    string_id name;
    uint32_t reserved;
    int64_t min, max;
};
_Static_assert(sizeof(struct plan_symbol) == 24, "on disk");

struct plan_shape {
    uint32_t type; /* qrt_type */
    uint32_t rank;
    dim_id dims[QRT_MAX_RANK];
};

enum buffer_kind { BUFFER_TEMPORARY, BUFFER_CONSTANT, BUFFER_INPUT, BUFFER_OUTPUT };

/* Dense memory. The inputs and outputs, in this table's order, are the plan's ports. */
struct plan_buffer {
    uint32_t kind; /* enum buffer_kind */
    struct plan_shape shape;
    string_id name;      /* A port's. */
    uint32_t preprocess; /* An input's, or PLAN_NONE. */
    uint32_t reserved;
    uint64_t offset; /* A constant's, in SECTION_CONSTANTS. READ_SLACK follows its last byte. */
};
_Static_assert(sizeof(struct plan_buffer) == 64, "on disk");

/* A strided window on a buffer, in elements of its own type. */
struct plan_view {
    uint32_t buffer;
    dim_id offset;
    struct plan_shape shape;
    dim_id strides[QRT_MAX_RANK];
};
_Static_assert(sizeof(struct plan_view) == 80, "on disk");

enum { STEP_OPERANDS = STEP_MAX_INPUTS + STEP_MAX_OUTPUTS };

struct plan_step {
    uint16_t code; /* enum step_code */
    uint16_t params_bytes;
    uint32_t params; /* Their offset in SECTION_PARAMS. */
    string_id name;
    uint32_t nested;                  /* How many of the next steps a branch or loop holds. */
    uint32_t operands[STEP_OPERANDS]; /* Views or PLAN_NONE: the inputs, then the outputs. */
};
_Static_assert(sizeof(struct plan_step) == 64, "on disk");

/* What the header's checksum should be, in a file of `size` bytes that holds at least a header. */
uint32_t qrt_plan_checksum(const void *bytes, size_t size);

#endif
