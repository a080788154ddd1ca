#include "importers/common/protobuf.h"
#include "importers/data/bytes.h"
#include "importers/data/tfrecord.h"
#include "tests/fuzz/fuzz.h"

#define TABLE_MAGIC UINT64_C(0xdb4775248b80fb57)

enum { CHECKSUM = 4, RECORD_LENGTH = 8, TABLE_FOOTER = 48, BLOCK_TRAILER = 1 + CHECKSUM };

static void sign(uint8_t *bytes, size_t size) {
    uint32_t checksum = qrt_tfrecord_checksum((struct bytes){bytes, size});
    memcpy(bytes + size, &checksum, CHECKSUM);
}

static void mend_records(uint8_t *bytes, size_t size) {
    const size_t frame = RECORD_LENGTH + CHECKSUM + CHECKSUM;
    for (size_t at = 0; size - at >= frame;) {
        uint64_t length = load_little(bytes + at, RECORD_LENGTH);
        sign(bytes + at, RECORD_LENGTH);
        if (length > size - at - frame)
            return;
        sign(bytes + at + RECORD_LENGTH + CHECKSUM, length);
        at += frame + length;
    }
}

/* A small index has one block of entries, which ends where the first of the footer's begins. */
static void mend_table(uint8_t *bytes, size_t size) {
    struct bytes footer = {bytes + size - TABLE_FOOTER, TABLE_FOOTER};
    uint64_t handles[4];
    for (size_t i = 0; i < COUNT_OF(handles); i++)
        if (qrt_protobuf_varint(&footer, &handles[i]) != PROTOBUF_SOUND || handles[i] > size)
            return;
    if (handles[0] >= BLOCK_TRAILER)
        sign(bytes, handles[0] - CHECKSUM);
    if (handles[2] + handles[3] + BLOCK_TRAILER <= size)
        sign(bytes + handles[2], handles[3] + 1);
}

void mend_checksums(uint8_t *bytes, size_t size) {
    if (size >= TABLE_FOOTER && load_little(bytes + size - 8, 8) == TABLE_MAGIC)
        mend_table(bytes, size);
    else if (size >= RECORD_LENGTH + CHECKSUM && memcmp(bytes + RECORD_LENGTH, "MEND", 4) == 0)
        mend_records(bytes, size); /* The seeds ask for it in place of their first checksum. */
}
