#include "importers/data/bytes.h"
#include "importers/data/image.h"

#include <png.h>

struct reader {
    png_structp png;
    png_infop info;
    struct bytes unread;
};

static void give_up(png_structp png, const char *reason) {
    qrt_error_set(png_get_error_ptr(png), QRT_FAILED, "cannot decode the PNG image: %s", reason);
    png_longjmp(png, 1);
}

/* libpng warns of metadata only. */
static void ignore_warning(png_structp png, const char *warning) {
    (void)png, (void)warning;
}

static void read_bytes(png_structp png, uint8_t *to, size_t size) {
    struct bytes *unread = png_get_io_ptr(png);
    if (size > unread->size)
        png_error(png, "it is truncated");
    memcpy(to, unread->data, size);
    *unread = bytes_after(*unread, size);
}

static void destroy(void *resource) {
    struct reader *reader = resource;
    png_destroy_read_struct(&reader->png, &reader->info, NULL);
}

static bool read_pixels(png_structp png, png_infop info, struct decoding *decoding,
                        qrt_error *error) {
    png_read_info(png, info);
    png_set_expand(png);
    png_set_strip_16(png);
    png_set_strip_alpha(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    uint8_t *pixels =
        qrt_image_allocate(decoding, png_get_image_width(png, info),
                           png_get_image_height(png, info), png_get_channels(png, info), error);
    if (!pixels)
        return false;
    for (int pass = 0; pass < passes; pass++)
        for (size_t y = 0; y < decoding->image.height; y++)
            png_read_row(png, pixels + y * decoding->image.row_bytes, NULL);
    png_read_end(png, info);
    png_uint_32 size = 0;
    uint8_t *exif = NULL;
    if (png_get_eXIf_1(png, info, &size, &exif))
        decoding->exif = (struct bytes){exif, size};
    return true;
}

bool qrt_png_decode(struct decoding *decoding, qrt_error *error) {
    struct reader *reader = NEW(decoding->region, struct reader, 1);
    qrt_region_defer(decoding->region, destroy, reader);
    reader->png = png_create_read_struct(PNG_LIBPNG_VER_STRING, error, give_up, ignore_warning);
    reader->info = png_create_info_struct(reader->png);
    if (!reader->info)
        return qrt_fail(error, "out of memory");
    reader->unread = decoding->file;
    png_set_read_fn(reader->png, &reader->unread, read_bytes);
    if (setjmp(png_jmpbuf(reader->png)))
        return false;
    return read_pixels(reader->png, reader->info, decoding, error);
}
