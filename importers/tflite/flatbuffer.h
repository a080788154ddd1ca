/* Reading FlatBuffers and FlexBuffers. No read leaves the file: one that would marks the buffer as
 * damaged and gives what an absent field gives, so a caller checks once, after many reads. */
#ifndef QRT_IMPORTERS_TFLITE_FLATBUFFER_H
#define QRT_IMPORTERS_TFLITE_FLATBUFFER_H

#include "importers/file.h"

struct flat_buffer {
    struct region *region;
    struct bytes file;
    bool damaged;
    /* Many tables may point at one long list. This many more items may be read from lists. */
    int64_t allowance;
};

struct flat_table {
    struct flat_buffer *buffer;
    size_t at; /* 0 if the table is absent, and then so are all its fields. */
};

struct flat_tables {
    struct flat_table *items;
    int count;
};

struct flat_integers {
    int64_t *items;
    int count;
};

struct flat_table qrt_flat_root(struct region *region, struct bytes file);

/* Fields go by their place in the schema, from 0. A union takes two places: its type and its table.
 * Integers of 4 or 8 bytes are signed, and shorter ones are not. */
int64_t qrt_flat_integer(struct flat_table table, int field, size_t bytes, int64_t fallback);
float qrt_flat_real(struct flat_table table, int field);
struct flat_table qrt_flat_table(struct flat_table table, int field);

/* A list where it lies, which need not be aligned. */
struct bytes qrt_flat_bytes(struct flat_table table, int field, size_t item_bytes);

/* Copies of lists. */
const char *qrt_flat_text(struct flat_table table, int field);
struct flat_integers qrt_flat_integers(struct flat_table table, int field, size_t item_bytes);
struct flat_tables qrt_flat_tables(struct flat_table table, int field);

/* The number or truth value under `key` in a FlexBuffers map; `fallback` if there is none. */
double qrt_flex_number(struct bytes map, const char *key, double fallback);

#endif
