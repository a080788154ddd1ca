#include "importers/data/bytes.h"
#include "importers/data/image.h"

#include <setjmp.h>
#include <stdio.h>

#include <jpeglib.h>

#include <jerror.h>

struct reader {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr messages;
    jmp_buf failure;
};

static void give_up(j_common_ptr jpeg) {
    longjmp(((struct reader *)jpeg)->failure, 1);
}

/* libjpeg only warns of missing or garbled pixels, and makes some up. */
static void judge_message(j_common_ptr jpeg, int level) {
    int code = jpeg->err->msg_code;
    if (level < 0 && (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER ||
                      code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC))
        give_up(jpeg);
}

static void destroy(void *jpeg) {
    jpeg_destroy_decompress(jpeg);
}

static struct bytes find_exif(const struct jpeg_decompress_struct *jpeg) {
    static const char magic[] = "Exif\0\0";
    for (jpeg_saved_marker_ptr marker = jpeg->marker_list; marker; marker = marker->next) {
        struct bytes bytes = {marker->data, marker->data_length};
        if (HAS_MAGIC(bytes, magic))
            return bytes_after(bytes, sizeof magic - 1);
    }
    return (struct bytes){0};
}

/* JPEG files hold inks inverted, as Adobe's programs write them: 255 is no ink. */
static void convert_inks(const uint8_t *inks, size_t width, uint8_t *rgb) {
    for (size_t x = 0; x < width; x++)
        for (size_t c = 0; c < 3; c++)
            rgb[3 * x + c] = (uint8_t)((inks[4 * x + c] * inks[4 * x + 3] + 127) / 255);
}

static bool read_pixels(struct jpeg_decompress_struct *jpeg, struct decoding *decoding,
                        qrt_error *error) {
    jpeg_create_decompress(jpeg);
    qrt_region_defer(decoding->region, destroy, jpeg);
    jpeg_mem_src(jpeg, decoding->file.data, decoding->file.size);
    jpeg_save_markers(jpeg, JPEG_APP0 + 1, UINT16_MAX);
    jpeg_read_header(jpeg, TRUE);
    decoding->exif = find_exif(jpeg);
    bool inked = jpeg->out_color_space == JCS_CMYK;
    bool grey = jpeg->out_color_space == JCS_GRAYSCALE;
    if (!inked && !grey)
        jpeg->out_color_space = JCS_RGB;
    size_t width = jpeg->image_width;
    uint8_t *row = qrt_image_allocate(decoding, width, jpeg->image_height, grey ? 1 : 3, error);
    if (!row)
        return false;
    uint8_t *inks = NEW(decoding->region, uint8_t, inked ? 4 * width : 0);
    jpeg_start_decompress(jpeg);
    for (; jpeg->output_scanline < jpeg->output_height; row += decoding->image.row_bytes) {
        jpeg_read_scanlines(jpeg, inked ? &inks : &row, 1);
        if (inked)
            convert_inks(inks, width, row);
    }
    return true;
}

bool qrt_jpeg_decode(struct decoding *decoding, qrt_error *error) {
    struct reader *reader = NEW(decoding->region, struct reader, 1);
    reader->jpeg.err = jpeg_std_error(&reader->messages);
    reader->messages.error_exit = give_up;
    reader->messages.emit_message = judge_message;
    if (setjmp(reader->failure) == 0)
        return read_pixels(&reader->jpeg, decoding, error);
    if (reader->messages.msg_code == JWRN_JPEG_EOF)
        return qrt_fail(error, "the JPEG image is truncated");
    char reason[JMSG_LENGTH_MAX];
    reader->messages.format_message((j_common_ptr)&reader->jpeg, reason);
    return qrt_fail(error, "cannot decode the JPEG image: %s", reason);
}
