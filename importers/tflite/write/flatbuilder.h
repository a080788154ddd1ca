/* Writing FlatBuffers. Offsets only point forwards, so a buffer grows from its end: first the
 * parts, then the table that names them. */
#ifndef QRT_IMPORTERS_TFLITE_WRITE_FLATBUILDER_H
#define QRT_IMPORTERS_TFLITE_WRITE_FLATBUILDER_H

#include "importers/file.h"

/* Starts as {region}. */
struct flat_builder {
    struct region *region;
    uint8_t *end;
    size_t used, capacity;
};

/* A part's distance from the end of the buffer. 0 is no part. */
typedef int64_t flat_part;

/* A table's field: a number of 1, 4 or 8 bytes, or with `bytes` of 0 a part. All zeros is absent.
 */
struct flat_field {
    size_t bytes;
    int64_t value;
};

#define FLAT_PART(part) ((struct flat_field){0, (part)})
#define FLAT_BYTE(number) ((struct flat_field){1, (number)})
#define FLAT_WORD(number) ((struct flat_field){4, (number)})

/* The fields go by their place in the schema: FLAT_TABLE(builder, [NAME] = FLAT_PART(name)). */
flat_part qrt_flat_add_table(struct flat_builder *builder, const struct flat_field *fields,
                             size_t count);
#define FLAT_TABLE(builder, ...)                                                                   \
    qrt_flat_add_table(builder, (struct flat_field[FLAT_MAX_FIELDS]){__VA_ARGS__}, FLAT_MAX_FIELDS)
enum { FLAT_MAX_FIELDS = 8 };

flat_part qrt_flat_add_numbers(struct flat_builder *builder, const void *items, size_t count,
                               size_t item_bytes);
flat_part qrt_flat_add_parts(struct flat_builder *builder, const flat_part *parts, size_t count);
flat_part qrt_flat_add_text(struct flat_builder *builder, const char *text);

/* A list of bytes that is aligned for a runtime's kernels to use in place. */
flat_part qrt_flat_add_data(struct flat_builder *builder, struct bytes data);

/* False if the buffer is beyond the format's 2 GB. */
bool qrt_flat_finish(struct flat_builder *builder, flat_part root, const char identifier[4],
                     struct bytes *file);

#endif
