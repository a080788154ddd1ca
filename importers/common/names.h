/* Lists of names. */
#ifndef QRT_IMPORTERS_COMMON_NAMES_H
#define QRT_IMPORTERS_COMMON_NAMES_H

#include "calib/graph/region.h"

/* Starts as {.limit = N}. */
struct name_list {
    size_t limit; /* Names beyond this many are only counted. */
    size_t count;
    const char *text;
};

void qrt_name_list_add(struct region *region, struct name_list *list, const char *name);

/* "'a', 'b' and 3 more", or "none". */
const char *qrt_name_list_text(struct region *region, const struct name_list *list);

/* The values that an attribute may take, ending with NULL. */
#define CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})

#endif
