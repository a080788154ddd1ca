#include "importers/tflite/flatbuffer.h"

#include <string.h>

enum { OFFSET_BYTES = 4, SLOT_BYTES = 2, VTABLE_HEADER_SLOTS = 2, ITEMS_PER_FILE_BYTE = 4 };

/* `size` is 1 to 8. */
static uint64_t load(struct flat_buffer *buffer, size_t at, size_t size) {
    uint64_t bits = 0;
    if (at > buffer->file.size || size > buffer->file.size - at)
        buffer->damaged = true;
    else
        memcpy(&bits, buffer->file.data + at, size);
    return bits;
}

static int64_t load_integer(struct flat_buffer *buffer, size_t at, size_t size) {
    uint64_t bits = load(buffer, at, size);
    return size == sizeof(int32_t) ? (int32_t)bits : (int64_t)bits;
}

static size_t follow(struct flat_buffer *buffer, size_t at) {
    return at + load(buffer, at, OFFSET_BYTES);
}

struct flat_table qrt_flat_root(struct region *region, struct bytes file) {
    struct flat_buffer *buffer = NEW(region, struct flat_buffer, 1);
    *buffer = (struct flat_buffer){region, file, false, (int64_t)file.size * ITEMS_PER_FILE_BYTE};
    return (struct flat_table){buffer, follow(buffer, 0)};
}

/* Where a field lies, or 0. */
static size_t find_field(struct flat_table table, int field) {
    if (!table.at)
        return 0;
    size_t vtable = table.at - (size_t)load_integer(table.buffer, table.at, OFFSET_BYTES);
    size_t slot = (size_t)(VTABLE_HEADER_SLOTS + field) * SLOT_BYTES;
    if (slot >= load(table.buffer, vtable, SLOT_BYTES))
        return 0;
    size_t offset = load(table.buffer, vtable + slot, SLOT_BYTES);
    return offset ? table.at + offset : 0;
}

int64_t qrt_flat_integer(struct flat_table table, int field, size_t bytes, int64_t fallback) {
    size_t at = find_field(table, field);
    return at ? load_integer(table.buffer, at, bytes) : fallback;
}

static float float_of(uint64_t bits) {
    float real;
    memcpy(&real, &bits, sizeof real);
    return real;
}

float qrt_flat_real(struct flat_table table, int field) {
    return float_of((uint64_t)qrt_flat_integer(table, field, sizeof(float), 0));
}

struct flat_table qrt_flat_table(struct flat_table table, int field) {
    size_t at = find_field(table, field);
    return (struct flat_table){table.buffer, at ? follow(table.buffer, at) : 0};
}

struct bytes qrt_flat_bytes(struct flat_table table, int field, size_t item_bytes) {
    struct flat_buffer *buffer = table.buffer;
    size_t at = qrt_flat_table(table, field).at;
    size_t size = at ? load(buffer, at, OFFSET_BYTES) * item_bytes : 0;
    buffer->damaged |= size > 0 && size > buffer->file.size - at - OFFSET_BYTES;
    if (size == 0 || buffer->damaged)
        return (struct bytes){buffer->file.data, 0};
    return (struct bytes){buffer->file.data + at + OFFSET_BYTES, size};
}

struct list {
    size_t at;
    int count;
};

static struct list take_list(struct flat_table table, int field, size_t item_bytes) {
    struct flat_buffer *buffer = table.buffer;
    struct bytes bytes = qrt_flat_bytes(table, field, item_bytes);
    int64_t count = (int64_t)(bytes.size / item_bytes);
    buffer->allowance -= count;
    buffer->damaged |= buffer->allowance < 0 || count > INT32_MAX;
    return (struct list){(size_t)(bytes.data - buffer->file.data),
                         buffer->damaged ? 0 : (int)count};
}

const char *qrt_flat_text(struct flat_table table, int field) {
    struct list list = take_list(table, field, 1);
    char *text = NEW(table.buffer->region, char, (size_t)list.count + 1);
    return memcpy(text, table.buffer->file.data + list.at, (size_t)list.count);
}

struct flat_integers qrt_flat_integers(struct flat_table table, int field, size_t item_bytes) {
    struct list list = take_list(table, field, item_bytes);
    int64_t *items = NEW(table.buffer->region, int64_t, list.count);
    for (int i = 0; i < list.count; i++, list.at += item_bytes)
        items[i] = load_integer(table.buffer, list.at, item_bytes);
    return (struct flat_integers){items, list.count};
}

struct flat_tables qrt_flat_tables(struct flat_table table, int field) {
    struct list list = take_list(table, field, OFFSET_BYTES);
    struct flat_table *items = NEW(table.buffer->region, struct flat_table, list.count);
    for (int i = 0; i < list.count; i++, list.at += OFFSET_BYTES)
        items[i] = (struct flat_table){table.buffer, follow(table.buffer, list.at)};
    return (struct flat_tables){items, list.count};
}

/* FlexBuffers. Offsets point backwards. The end holds the root's offset, type and width, and a map
 * is [offset of keys][their width][count] values... types..., each of its own width. */

enum { FLEX_INT = 1, FLEX_UINT = 2, FLEX_FLOAT = 3, FLEX_MAP = 9, FLEX_BOOL = 26 };

static bool is_width(uint64_t bytes) {
    return bytes == 1 || bytes == 2 || bytes == 4 || bytes == 8;
}

static double flex_value(uint64_t bits, size_t width, uint64_t type, double fallback) {
    int unused = 64 - 8 * (int)width;
    double wide;
    memcpy(&wide, &bits, sizeof wide);
    if (type == FLEX_FLOAT)
        return width == sizeof(double) ? wide : float_of(bits);
    if (type == FLEX_INT)
        return (double)((int64_t)(bits << unused) >> unused);
    return type == FLEX_UINT || type == FLEX_BOOL ? (double)bits : fallback;
}

double qrt_flex_number(struct bytes map, const char *key, double fallback) {
    struct flat_buffer *buffer = &(struct flat_buffer){.file = map};
    size_t root_width = load(buffer, map.size - 1, 1), root_type = load(buffer, map.size - 2, 1);
    if (!is_width(root_width) || root_type >> 2 != FLEX_MAP)
        return fallback;
    size_t root = map.size - 2 - root_width, width = (size_t)1 << (root_type & 3);
    size_t values = root - load(buffer, root, root_width);
    size_t count = load(buffer, values - width, width);
    size_t key_width = load(buffer, values - 2 * width, width);
    size_t keys = values - 3 * width - load(buffer, values - 3 * width, width);
    for (size_t i = 0; i < count && is_width(key_width) && !buffer->damaged; i++) {
        size_t name = keys + i * key_width - load(buffer, keys + i * key_width, key_width);
        uint64_t bits = load(buffer, values + i * width, width);
        uint64_t type = load(buffer, values + count * width + i, 1) >> 2;
        if (!buffer->damaged && name < map.size && qrt_has_magic(map, name, key, strlen(key) + 1))
            return flex_value(bits, width, type, fallback);
    }
    return fallback;
}
