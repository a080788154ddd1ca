/* TFRecord: each record is a length in 64 bits, its checksum, the data, and the data's checksum. */
#ifndef QRT_IMPORTERS_DATA_TFRECORD_H
#define QRT_IMPORTERS_DATA_TFRECORD_H

#include "importers/file.h"

/* Whether `bytes` start with a record's length and its checksum. */
bool qrt_is_tfrecord(struct bytes bytes);

/* A CRC-32C, masked as these files have it. */
uint32_t qrt_tfrecord_checksum(struct bytes bytes);

#endif
