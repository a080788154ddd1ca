/* BMP: a file header of 14 bytes, a header that starts with its own size, masks or a palette, and
 * rows padded to 4 bytes, which run upwards unless the height is negative. */
#include "importers/data/bytes.h"
#include "importers/data/image.h"

#include <stdlib.h>

enum {
    FILE_HEADER = 14,
    CORE_HEADER = 12,
    INFO_HEADER = 40,
    LARGEST_HEADER = 124,
    MASK_BYTES = 12
};
enum compression { PLAIN, RUNS_8, RUNS_4, MASKED, MASKED_WITH_ALPHA = 6 };

struct bitmap {
    size_t width, height;
    bool top_down;
    unsigned depth; /* Bits in a pixel. */
    uint32_t compression;
    uint32_t masks[3];
    uint8_t palette[256][3];
    struct bytes rows;
    uint8_t *pixels;
};

bool qrt_is_bmp(struct bytes bytes) {
    if (!HAS_MAGIC(bytes, "BM") || bytes.size < FILE_HEADER + 4)
        return false;
    uint64_t header = load_little(bytes.data + FILE_HEADER, 4);
    return header == CORE_HEADER || (header >= INFO_HEADER && header <= LARGEST_HEADER);
}

static bool truncated(qrt_error *error) {
    return qrt_fail(error, "the BMP image is truncated");
}

static bool is_supported(const struct bitmap *bitmap) {
    unsigned depth = bitmap->depth;
    switch (bitmap->compression) {
    case PLAIN:
        return depth == 24 || (depth >= 1 && depth <= 32 && (depth & (depth - 1)) == 0);
    case RUNS_8:
        return depth == 8;
    case RUNS_4:
        return depth == 4;
    case MASKED:
    case MASKED_WITH_ALPHA:
        return depth == 16 || depth == 32;
    default:
        return false;
    }
}

static void read_palette(struct bitmap *bitmap, struct bytes palette, size_t entry_bytes) {
    for (size_t i = 0; i < 256 && (i + 1) * entry_bytes <= palette.size; i++)
        for (size_t c = 0; c < 3; c++)
            bitmap->palette[i][c] = palette.data[i * entry_bytes + 2 - c];
}

static bool read_header(struct bytes file, struct bitmap *bitmap, qrt_error *error) {
    const uint8_t *header = file.data + FILE_HEADER;
    size_t header_bytes = load_little(header, 4);
    size_t rows = load_little(file.data + 10, 4);
    if (rows > file.size || FILE_HEADER + header_bytes > rows)
        return truncated(error);
    bool core = header_bytes == CORE_HEADER;
    int64_t height = (int32_t)load_little(header + (core ? 6 : 8), core ? 2 : 4);
    bitmap->width = load_little(header + 4, core ? 2 : 4);
    bitmap->height = (size_t)llabs(height);
    bitmap->top_down = height < 0;
    bitmap->depth = (unsigned)load_little(header + (core ? 10 : 14), 2);
    bitmap->compression = core ? PLAIN : (uint32_t)load_little(header + 16, 4);
    bitmap->rows = bytes_after(file, rows);
    if (!is_supported(bitmap))
        return qrt_fail(error, "cannot decode a BMP image of %u bits with compression %u",
                        bitmap->depth, bitmap->compression);
    bool masked = bitmap->compression >= MASKED;
    if (masked && FILE_HEADER + INFO_HEADER + MASK_BYTES > rows)
        return truncated(error);
    for (size_t c = 0; c < 3; c++) {
        uint32_t usual = bitmap->depth == 16 ? 0x7C00U >> 5 * c : 0xFF0000U >> 8 * c;
        bitmap->masks[c] = masked ? (uint32_t)load_little(header + INFO_HEADER + 4 * c, 4) : usual;
    }
    read_palette(bitmap, bytes_after((struct bytes){file.data, rows}, FILE_HEADER + header_bytes),
                 core ? 3 : 4);
    return true;
}

/* Runs may reach past the edges, so those pixels are dropped. */
static void put(const struct bitmap *bitmap, size_t x, size_t row, uint32_t value) {
    if (x >= bitmap->width || row >= bitmap->height)
        return;
    size_t y = bitmap->top_down ? row : bitmap->height - 1 - row;
    uint8_t *pixel = bitmap->pixels + 3 * (y * bitmap->width + x);
    for (int c = 0; c < 3; c++) {
        uint64_t mask = bitmap->masks[c];
        if (bitmap->depth <= 8)
            pixel[c] = bitmap->palette[value][c];
        else if (mask)
            pixel[c] = (uint8_t)((value & mask) * UINT8_MAX / mask);
    }
}

static uint32_t packed_value(const uint8_t *row, size_t x, unsigned depth) {
    const uint8_t *at = row + x * depth / 8;
    if (depth >= 8)
        return (uint32_t)load_little(at, (int)depth / 8);
    return (*at >> (8 - depth - x * depth % 8)) & ((1U << depth) - 1);
}

static bool read_rows(const struct bitmap *bitmap, qrt_error *error) {
    size_t row_bytes = (bitmap->width * bitmap->depth + 31) / 32 * 4;
    if (bitmap->rows.size < row_bytes * bitmap->height)
        return truncated(error);
    for (size_t row = 0; row < bitmap->height; row++)
        for (size_t x = 0; x < bitmap->width; x++)
            put(bitmap, x, row,
                packed_value(bitmap->rows.data + row * row_bytes, x, bitmap->depth));
    return true;
}

/* Pairs of a count and a value. After a count of 0, the value is one of these codes, or else the
 * number of literal pixels that follow. */
static bool read_runs(const struct bitmap *bitmap, qrt_error *error) {
    enum { END_OF_ROW, END_OF_IMAGE, JUMP };
    unsigned depth = bitmap->depth;
    struct bytes rest = bitmap->rows;
    for (size_t x = 0, row = 0; row < bitmap->height;) {
        if (rest.size < 2)
            return truncated(error);
        const uint8_t *pair = rest.data;
        size_t literals = pair[0] == 0 && pair[1] > JUMP ? pair[1] : 0;
        bool jump = pair[0] == 0 && pair[1] == JUMP;
        size_t size = jump ? 4 : 2 + (literals * depth + 15) / 16 * 2;
        if (rest.size < size)
            return truncated(error);
        rest = bytes_after(rest, size);
        for (size_t i = 0; i < pair[0]; i++)
            put(bitmap, x++, row, packed_value(pair + 1, depth == 4 ? i % 2 : 0, depth));
        for (size_t i = 0; i < literals; i++)
            put(bitmap, x++, row, packed_value(pair + 2, i, depth));
        if (jump) {
            x += pair[2];
            row += pair[3];
        } else if (pair[0] == 0 && !literals) {
            x = 0;
            row = pair[1] == END_OF_IMAGE ? bitmap->height : row + 1;
        }
    }
    return true;
}

bool qrt_bmp_decode(struct decoding *decoding, qrt_error *error) {
    struct bitmap bitmap = {0};
    if (!read_header(decoding->file, &bitmap, error))
        return false;
    bitmap.pixels = qrt_image_allocate(decoding, bitmap.width, bitmap.height, 3, error);
    if (!bitmap.pixels)
        return false;
    bool runs = bitmap.compression == RUNS_8 || bitmap.compression == RUNS_4;
    return runs ? read_runs(&bitmap, error) : read_rows(&bitmap, error);
}
