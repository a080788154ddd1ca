/* Statistics as bytes, so that they can be reused, or gathered in shards and merged.
 *
 *     header   "QRTSTATS", u32 version, u32 fingerprint of the model, u64 size of the body
 *     body     one zlib stream, whose checksum guards it:
 *              i64 samples
 *              for each value, in running order: its name with a NUL, and its arrays
 *              i32 witnesses; for each a u32 hash, and for each input its i64 sizes and contents
 *              i32 unseen samples; for each its inputs, likewise
 *
 * Numbers are little-endian. */
#ifndef QRT_CALIB_OBSERVE_SAVED_H
#define QRT_CALIB_OBSERVE_SAVED_H

#include "calib/observe/statistics.h"

struct saved_statistics {
    const char *name; /* For messages. */
    const void *bytes;
    size_t size;
};

/* The bytes live in the statistics' region. */
bool qrt_statistics_save(const struct statistics *statistics, struct saved_statistics *saved,
                         qrt_error *error);

/* Adds saved statistics, which must be those of the same model. */
bool qrt_statistics_merge(struct statistics *statistics, const struct saved_statistics *saved,
                          qrt_error *error);

#endif
