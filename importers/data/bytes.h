/* Reading the fields of binary files. */
#ifndef QRT_IMPORTERS_DATA_BYTES_H
#define QRT_IMPORTERS_DATA_BYTES_H

#include "importers/file.h"

#include <string.h>

static inline uint64_t load_unsigned(const uint8_t *data, int size, bool big_endian) {
    uint64_t value = 0;
    for (int i = 0; i < size; i++)
        value = value << 8 | data[big_endian ? i : size - 1 - i];
    return value;
}

static inline uint64_t load_little(const uint8_t *data, int size) {
    return load_unsigned(data, size, false);
}

/* `magic` is a string literal, which may hold zeros. */
#define HAS_MAGIC(bytes, magic)                                                                    \
    ((bytes).size >= sizeof(magic) - 1 && memcmp((bytes).data, magic, sizeof(magic) - 1) == 0)

/* What follows the first `count` bytes, which must be there. */
static inline struct bytes bytes_after(struct bytes bytes, size_t count) {
    return (struct bytes){bytes.data + count, bytes.size - count};
}

#endif
