#include "importers/tflite/write/flatbuilder.h"

#include <string.h>

enum { WORD = 4, DATA_ALIGNMENT = 16 };

/* Puts `size` bytes in front, and returns where they lie. With NULL they are zeros. */
static flat_part prepend(struct flat_builder *builder, const void *bytes, size_t size) {
    if (size > builder->capacity - builder->used) {
        size_t capacity = 2 * (builder->used + size);
        uint8_t *end = NEW(builder->region, uint8_t, capacity) + capacity;
        if (builder->used > 0)
            memcpy(end - builder->used, builder->end - builder->used, builder->used);
        builder->end = end;
        builder->capacity = capacity;
    }
    builder->used += size;
    if (bytes && size > 0)
        memcpy(builder->end - builder->used, bytes, size);
    return (flat_part)builder->used;
}

/* Pads, so that the next `size` bytes will start at a multiple of `alignment`. */
static void align(struct flat_builder *builder, size_t size, size_t alignment) {
    prepend(builder, NULL, (alignment - (builder->used + size) % alignment) % alignment);
}

/* The host is little-endian, as the format is. */
static flat_part prepend_number(struct flat_builder *builder, int64_t number, size_t bytes) {
    align(builder, bytes, bytes);
    return prepend(builder, &number, bytes);
}

static flat_part prepend_offset(struct flat_builder *builder, flat_part part) {
    align(builder, WORD, WORD);
    return prepend_number(builder, (flat_part)builder->used + WORD - part, WORD);
}

/* A table starts with the distance back to its layout: its own size, the table's, and where each
 * field lies. */
flat_part qrt_flat_add_table(struct flat_builder *builder, const struct flat_field *fields,
                             size_t count) {
    flat_part end = (flat_part)builder->used, places[FLAT_MAX_FIELDS] = {0};
    size_t present = 0;
    for (size_t i = 0; i < count; i++) {
        if (fields[i].bytes > 0)
            places[i] = prepend_number(builder, fields[i].value, fields[i].bytes);
        else if (fields[i].value)
            places[i] = prepend_offset(builder, fields[i].value);
        present = places[i] ? i + 1 : present;
    }
    uint16_t layout[2 + FLAT_MAX_FIELDS] = {(uint16_t)((2 + present) * sizeof *layout)};
    flat_part table = prepend_number(builder, layout[0], WORD);
    layout[1] = (uint16_t)(table - end);
    for (size_t i = 0; i < present; i++)
        layout[2 + i] = places[i] ? (uint16_t)(table - places[i]) : 0;
    prepend(builder, layout, layout[0]);
    return table;
}

static flat_part add_list(struct flat_builder *builder, struct bytes items, size_t count,
                          size_t alignment) {
    align(builder, items.size, alignment);
    prepend(builder, items.data, items.size);
    return prepend_number(builder, (int64_t)count, WORD);
}

flat_part qrt_flat_add_numbers(struct flat_builder *builder, const void *items, size_t count,
                               size_t item_bytes) {
    return add_list(builder, (struct bytes){items, count * item_bytes}, count,
                    item_bytes > WORD ? item_bytes : WORD);
}

flat_part qrt_flat_add_parts(struct flat_builder *builder, const flat_part *parts, size_t count) {
    for (size_t i = count; i > 0; i--)
        prepend_offset(builder, parts[i - 1]);
    return prepend_number(builder, (int64_t)count, WORD);
}

flat_part qrt_flat_add_text(struct flat_builder *builder, const char *text) {
    size_t length = strlen(text);
    return add_list(builder, (struct bytes){(const uint8_t *)text, length + 1}, length, WORD);
}

flat_part qrt_flat_add_data(struct flat_builder *builder, struct bytes data) {
    return add_list(builder, data, data.size, DATA_ALIGNMENT);
}

bool qrt_flat_finish(struct flat_builder *builder, flat_part root, const char identifier[4],
                     struct bytes *file) {
    align(builder, (size_t)2 * WORD, DATA_ALIGNMENT);
    prepend(builder, identifier, WORD);
    prepend_offset(builder, root);
    *file = (struct bytes){builder->end - builder->used, builder->used};
    return builder->used <= INT32_MAX;
}
