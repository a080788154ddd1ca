/* The outside of a plan file: its header, checksum and directory. */
#include "runtime/plan.h"

#include <inttypes.h>
#include <string.h>

static bool has_mark(const char *bytes, size_t size, size_t offset, const char *mark) {
    return size >= offset + strlen(mark) && memcmp(bytes + offset, mark, strlen(mark)) == 0;
}

/* ONNX and TensorFlow files have no magic number, but start with protobuf field 1. */
static bool looks_like_model(const char *bytes, size_t size) {
    return has_mark(bytes, size, 0, "\x08") || has_mark(bytes, size, 0, "\x0A") ||
           has_mark(bytes, size, 4, "TFL3") || has_mark(bytes, size, 0, "\x89HDF") ||
           has_mark(bytes, size, 0, "PK\x03\x04") || has_mark(bytes, size, 0, "<?xml");
}

static bool check_header(const void *bytes, size_t size, qrt_error *error) {
    const struct plan_header *header = bytes;
    if (size == 0)
        return qrt_fail(error, "it is empty, so it is not a plan");
    if (memcmp(bytes, PLAN_MAGIC, size < sizeof header->magic ? size : sizeof header->magic) != 0)
        return qrt_fail(error, "it is not a plan%s; `qrt compile` makes a plan from a model",
                        looks_like_model(bytes, size) ? ", but looks like a model" : "");
    if (size < sizeof *header)
        return qrt_fail(error, "it is truncated: it has %zu bytes, and the header alone takes %zu",
                        size, sizeof *header);
    if ((uintptr_t)bytes % PLAN_ALIGNMENT != 0)
        return qrt_fail(error, "its address should be a multiple of %d, but is %p", PLAN_ALIGNMENT,
                        bytes);
    if (header->version != PLAN_VERSION)
        return qrt_fail(error,
                        "it has format version %" PRIu32 ", but qrt %s reads version %d; "
                        "%scompile the model again",
                        header->version, qrt_version(), PLAN_VERSION,
                        header->version > PLAN_VERSION ? "use a newer qrt, or " : "");
    if (header->size != size)
        return qrt_fail(error, "it is %s: it should have %" PRIu64 " bytes, but has %zu",
                        size < header->size ? "truncated" : "too long", header->size, size);
    uint32_t checksum = qrt_plan_checksum(bytes, size);
    if (checksum != header->checksum)
        return qrt_fail(error,
                        "it is damaged: its checksum should be %08" PRIx32 ", but is %08" PRIx32
                        "; copy or compile it again",
                        header->checksum, checksum);
    return true;
}

static bool count_records(const struct plan_section *section, size_t record_bytes, size_t *count,
                          qrt_error *error) {
    *count = section->bytes / record_bytes;
    if (section->bytes % record_bytes != 0 || (record_bytes > 1 && *count > PLAN_MAX_RECORDS))
        return qrt_fail(error,
                        "section %" PRIu32 " should hold up to %d records of %zu bytes, but has "
                        "%" PRIu64 " bytes",
                        section->kind, PLAN_MAX_RECORDS, record_bytes, section->bytes);
    return true;
}

static bool use_section(qrt_plan *plan, const char *bytes, const struct plan_section *section,
                        qrt_error *error) {
    if (section->offset % PLAN_ALIGNMENT != 0 || section->offset > plan->size ||
        section->bytes > plan->size - section->offset)
        return qrt_fail(error, "section %" PRIu32 " is misaligned or lies outside the file",
                        section->kind);
    const void *data = bytes + section->offset;
    switch (section->kind) {
#define X(kind, record, array, count)                                                              \
    case kind:                                                                                     \
        plan->array = data;                                                                        \
        return count_records(section, sizeof(record), &plan->count, error);
        PLAN_SECTIONS(X)
#undef X
    default:
        return true;
    }
}

static bool read_directory(qrt_plan *plan, const void *bytes, qrt_error *error) {
    const struct plan_header *header = bytes;
    const struct plan_section *directory = (const void *)(header + 1);
    if (header->section_count > (plan->size - sizeof *header) / sizeof *directory)
        return qrt_fail(error, "%" PRIu32 " sections do not fit in the file",
                        header->section_count);
#define X(kind, record, array, count) plan->array = bytes; /* A missing section is empty. */
    PLAN_SECTIONS(X)
#undef X
    for (uint32_t i = 0; i < header->section_count; i++)
        if (!use_section(plan, bytes, &directory[i], error))
            return false;
    if (header->options >= plan->string_bytes || plan->strings[plan->string_bytes - 1] != '\0')
        return qrt_fail(error, "its strings are cut short");
    plan->options = plan_string(plan, header->options);
    return true;
}

bool qrt_plan_find_sections(qrt_plan *plan, const void *bytes, size_t size, qrt_error *error) {
    plan->header = bytes;
    plan->size = size;
    return check_header(bytes, size, error) &&
           (read_directory(plan, bytes, error) || qrt_with_context(error, "it is not valid"));
}
