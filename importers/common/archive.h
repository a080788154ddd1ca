/* Zip archives in memory. */
#ifndef QRT_IMPORTERS_COMMON_ARCHIVE_H
#define QRT_IMPORTERS_COMMON_ARCHIVE_H

#include "importers/file.h"

struct zip;

/* It is open for as long as `region` lives. NULL if it is damaged. */
struct zip *qrt_archive_open(struct region *region, struct bytes bytes);

/* Unpacks a member into a mapped file, and checks its CRC. */
bool qrt_archive_read(struct region *region, struct zip *zip, const char *name, struct bytes *bytes,
                      qrt_error *error);

/* Stores the members as they are. The same ones always give the same bytes. A name that is repeated
 * is stored once. */
bool qrt_archive_write(struct region *region, const char *const *names, const struct bytes *members,
                       size_t count, struct bytes *bytes, qrt_error *error);

#endif
