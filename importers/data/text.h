/* Text files as editors and spreadsheets save them. */
#ifndef QRT_IMPORTERS_DATA_TEXT_H
#define QRT_IMPORTERS_DATA_TEXT_H

#include "importers/file.h"

struct texts {
    const char **items;
    size_t count;
};

struct line {
    const char *text;
    size_t number; /* From 1. */
};

struct lines {
    struct line *items;
    size_t count;
};

/* UTF-8 from UTF-8, UTF-16 or Windows-1252, without a byte order mark; NULL for what is no text. */
char *qrt_text_decode(struct region *region, struct bytes bytes);

/* Cuts `text` into trimmed lines, leaving out those that hold only blanks and delimiters. */
struct lines qrt_text_lines(struct region *region, char *text);

/* The trimmed fields of one line, where a field in double quotes may hold the delimiter. */
struct texts qrt_text_fields(struct region *region, const char *line, char delimiter);

/* A trimmed copy of `length` bytes, without the double quotes around it. */
const char *qrt_text_field(struct region *region, const char *text, size_t length);

/* Both take all of `text`, in any locale. An integer may be written as 3, 3.0 or 3e0. */
bool qrt_text_number(const char *text, double *number);
bool qrt_text_integer(const char *text, int64_t *integer);

/* As in "'a', 'b' and 3 more". */
const char *qrt_text_list(struct region *region, struct texts texts);

/* The place of `text`, or -1. */
int qrt_text_find(struct texts texts, const char *text);

/* The candidate that takes the fewest edits to reach, or NULL if none is near. */
const char *qrt_text_nearest(struct texts candidates, const char *text);

/* Sorts by bytes. */
void qrt_text_sort(struct texts texts);

#endif
