#include "importers/data/image.h"

#include "importers/data/bytes.h"

enum { MAX_PIXELS = 1 << 28 };

typedef bool decoder(struct decoding *decoding, qrt_error *error);

static decoder *find_decoder(struct bytes bytes) {
    if (HAS_MAGIC(bytes, "\xFF\xD8\xFF"))
        return qrt_jpeg_decode;
    if (HAS_MAGIC(bytes, "\x89PNG"))
        return qrt_png_decode;
    return qrt_is_bmp(bytes) ? qrt_bmp_decode : NULL;
}

bool qrt_is_image(struct bytes bytes) {
    return find_decoder(bytes) != NULL;
}

uint8_t *qrt_image_allocate(struct decoding *decoding, size_t width, size_t height, size_t channels,
                            qrt_error *error) {
    if (width == 0 || height == 0 || width > MAX_PIXELS / height) {
        qrt_error_set(error, QRT_FAILED, "the image is %zux%zu; it must have 1..%d pixels", height,
                      width, MAX_PIXELS);
        return NULL;
    }
    uint8_t *pixels = NEW(decoding->region, uint8_t, width * height * channels);
    decoding->image = (qrt_image){pixels, width, height, channels, width * channels};
    return pixels;
}

/* EXIF's 1..8, where 1 is upright. Damaged metadata counts as none. */
static int read_orientation(struct bytes exif) {
    enum { HEADER_BYTES = 8, ENTRY_BYTES = 12, ORIENTATION_TAG = 0x112, TYPE_LONG = 4 };
    if (exif.size < HEADER_BYTES)
        return 1;
    bool big = exif.data[0] == 'M';
    uint64_t directory = load_unsigned(exif.data + 4, 4, big);
    if (directory + 2 > exif.size)
        return 1;
    uint64_t count = load_unsigned(exif.data + directory, 2, big);
    struct bytes entry = bytes_after(exif, directory + 2);
    for (; count > 0 && entry.size >= ENTRY_BYTES; count--, entry = bytes_after(entry, ENTRY_BYTES))
        if (load_unsigned(entry.data, 2, big) == ORIENTATION_TAG) {
            int size = load_unsigned(entry.data + 2, 2, big) == TYPE_LONG ? 4 : 2;
            uint64_t orientation = load_unsigned(entry.data + 8, size, big);
            return orientation >= 1 && orientation <= 8 ? (int)orientation : 1;
        }
    return 1;
}

static qrt_image turn_upright(struct region *region, const qrt_image *stored, int orientation) {
    bool transposed = orientation >= 5;
    bool from_right = orientation == 2 || orientation == 3 || orientation >= 7;
    bool from_bottom = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
    size_t width = transposed ? stored->height : stored->width;
    size_t height = transposed ? stored->width : stored->height;
    size_t channels = stored->channels;
    uint8_t *pixels = NEW(region, uint8_t, width * height * channels);
    for (size_t y = 0; y < stored->height; y++)
        for (size_t x = 0; x < stored->width; x++) {
            size_t across = from_right ? stored->width - 1 - x : x;
            size_t down = from_bottom ? stored->height - 1 - y : y;
            size_t place = transposed ? across * width + down : down * width + across;
            memcpy(pixels + place * channels, stored->pixels + y * stored->row_bytes + x * channels,
                   channels);
        }
    return (qrt_image){pixels, width, height, channels, width * channels};
}

bool qrt_image_decode(struct region *region, struct bytes bytes, qrt_image *image,
                      qrt_error *error) {
    decoder *decode = find_decoder(bytes);
    if (!decode)
        return qrt_fail(error, "it is %s", bytes.size ? "no JPEG, PNG or BMP image" : "empty");
    struct decoding decoding = {.region = region, .file = bytes};
    if (!decode(&decoding, error))
        return false;
    int orientation = read_orientation(decoding.exif);
    *image = orientation == 1 ? decoding.image : turn_upright(region, &decoding.image, orientation);
    return true;
}
