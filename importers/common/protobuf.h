/* Unpacking protocol buffers that may be damaged or hostile. */
#ifndef QRT_IMPORTERS_COMMON_PROTOBUF_H
#define QRT_IMPORTERS_COMMON_PROTOBUF_H

#include "importers/file.h"

#include <protobuf-c/protobuf-c.h>

enum protobuf_fault { PROTOBUF_SOUND, PROTOBUF_TRUNCATED, PROTOBUF_MALFORMED, PROTOBUF_TOO_DEEP };

/* Takes a varint off the front of `rest`. */
enum protobuf_fault qrt_protobuf_varint(struct bytes *rest, uint64_t *value);

/* The message lives in `region` and does not refer to `bytes`. NULL, with `fault` set, on failure.
 */
void *qrt_protobuf_unpack(struct region *region, const ProtobufCMessageDescriptor *type,
                          struct bytes bytes, enum protobuf_fault *fault);

#endif
