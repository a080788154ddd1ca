#include "importers/common/protobuf.h"

enum { MAX_DEPTH = 100 }; /* The limit of Google's own parsers. protobuf-c recurses without one. */

enum protobuf_fault qrt_protobuf_varint(struct bytes *rest, uint64_t *value) {
    *value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        if (rest->size == 0)
            return PROTOBUF_TRUNCATED;
        uint8_t byte = *rest->data++;
        rest->size--;
        *value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return PROTOBUF_SOUND;
    }
    return PROTOBUF_MALFORMED;
}

/* Reads up to the field's payload, which then is the first `*size` bytes of the rest. */
static enum protobuf_fault read_header(struct bytes *rest, uint64_t *key, uint64_t *size) {
    enum protobuf_fault fault = qrt_protobuf_varint(rest, key);
    if (fault)
        return fault;
    if (*key >> 3 == 0 || *key > UINT32_MAX)
        return PROTOBUF_MALFORMED;
    uint64_t ignored = 0;
    switch (*key & 7) {
    case PROTOBUF_C_WIRE_TYPE_VARINT:
        *size = 0;
        return qrt_protobuf_varint(rest, &ignored);
    case PROTOBUF_C_WIRE_TYPE_64BIT:
        *size = 8;
        return PROTOBUF_SOUND;
    case PROTOBUF_C_WIRE_TYPE_32BIT:
        *size = 4;
        return PROTOBUF_SOUND;
    case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED:
        return qrt_protobuf_varint(rest, size);
    default:
        return PROTOBUF_MALFORMED;
    }
}

static enum protobuf_fault check_message(const ProtobufCMessageDescriptor *type, struct bytes rest,
                                         int depth) {
    if (depth > MAX_DEPTH)
        return PROTOBUF_TOO_DEEP;
    while (rest.size > 0) {
        uint64_t key = 0, size = 0;
        enum protobuf_fault fault = read_header(&rest, &key, &size);
        if (!fault && size > rest.size)
            fault = PROTOBUF_TRUNCATED;
        if (fault)
            return fault == PROTOBUF_TRUNCATED && depth > 0 ? PROTOBUF_MALFORMED : fault;
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field(type, (unsigned)(key >> 3));
        if (field && field->type == PROTOBUF_C_TYPE_MESSAGE)
            fault = check_message(field->descriptor, (struct bytes){rest.data, size}, depth + 1);
        if (fault)
            return fault;
        rest = (struct bytes){rest.data + size, rest.size - size};
    }
    return PROTOBUF_SOUND;
}

static void *allocate(void *region, size_t size) {
    return qrt_allocate(region, 1, size);
}

static void leave_to_region(void *region, void *block) {
    (void)region;
    (void)block;
}

void *qrt_protobuf_unpack(struct region *region, const ProtobufCMessageDescriptor *type,
                          struct bytes bytes, enum protobuf_fault *fault) {
    *fault = check_message(type, bytes, 0);
    if (*fault)
        return NULL;
    ProtobufCAllocator allocator = {allocate, leave_to_region, region};
    void *message = protobuf_c_message_unpack(type, &allocator, bytes.size, bytes.data);
    *fault = message ? PROTOBUF_SOUND : PROTOBUF_MALFORMED;
    return message;
}
