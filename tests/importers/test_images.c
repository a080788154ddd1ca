#include "importers/data/image.h"
#include "tests/importers/data_files.h"

#include <png.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <jpeglib.h>

static qrt_image decode(const struct test *test, struct bytes file) {
    qrt_image image;
    assert_ok(test, qrt_image_decode(test->region, file, &image, test->error));
    return image;
}

static void assert_no_cut_decodes(const struct test *test, struct bytes file) {
    struct region *scratch = qrt_region_child(test->region);
    for (size_t size = 0; size + 2 < file.size; size++) {
        struct bytes cut = {qrt_duplicate(scratch, file.data, size), size};
        assert_false(qrt_image_decode(scratch, cut, &(qrt_image){0}, test->error));
        qrt_region_clear(scratch);
    }
}

struct jpeg_form {
    J_COLOR_SPACE space;
    int channels;
    uint8_t colour[4];
    bool progressive;
    uint8_t orientation;
};

/* 16 high and 24 wide: black, with the colour in the top left block of 8x8. */
static struct bytes make_jpeg(const struct test *test, struct jpeg_form form) {
    struct jpeg_compress_struct jpeg;
    struct jpeg_error_mgr messages;
    jpeg.err = jpeg_std_error(&messages);
    jpeg_create_compress(&jpeg);
    uint8_t *file = NULL;
    unsigned long size = 0;
    jpeg_mem_dest(&jpeg, &file, &size);
    jpeg.image_height = 16;
    jpeg.image_width = 24;
    jpeg.input_components = form.channels;
    jpeg.in_color_space = form.space;
    jpeg_set_defaults(&jpeg);
    jpeg_set_quality(&jpeg, 100, TRUE);
    jpeg.comp_info[0].h_samp_factor = jpeg.comp_info[0].v_samp_factor = 1;
    if (form.progressive)
        jpeg_simple_progression(&jpeg);
    jpeg_start_compress(&jpeg, TRUE);
    uint8_t exif[] = "Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0?\0\0";
    exif[25] = form.orientation;
    jpeg_write_marker(&jpeg, JPEG_APP0 + 1, exif, sizeof exif);
    for (int y = 0; y < 16; y++) {
        uint8_t row[24 * 4] = {0};
        for (int i = 0; y < 8 && i < 8 * form.channels; i++)
            row[i] = form.colour[i % form.channels];
        jpeg_write_scanlines(&jpeg, &(uint8_t *){row}, 1);
    }
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    qrt_region_defer(test->region, free, file);
    return (struct bytes){file, size};
}

static void jpegs_of_every_kind(const struct test *test) {
    static const struct jpeg_form forms[] = {
        {JCS_GRAYSCALE, 1, {100}, false, 0},
        {JCS_RGB, 3, {100, 50, 20}, false, 0},
        {JCS_RGB, 3, {100, 50, 20}, true, 0},
        {JCS_CMYK, 4, {200, 100, 40, 128}, false, 0},
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        struct bytes file = make_jpeg(test, forms[i]);
        qrt_image image = decode(test, file);
        assert_int_equal(image.channels, i == 0 ? 1 : 3);
        for (size_t c = 0; c < image.channels; c++)
            assert_true(abs(image.pixels[c] - forms[1].colour[c]) <= 1);
        assert_no_cut_decodes(test, file);
        assert_mentions(test->error->message, "truncated");
    }
}

static void exif_turns_images_upright(const struct test *test) {
    /* Where the stored top left corner belongs: 0 there, 1 right, 2 at the bottom, 3 both. */
    static const int corners[] = {[1] = 0, 1, 3, 2, 0, 1, 3, 2};
    for (uint8_t orientation = 1; orientation <= 8; orientation++) {
        qrt_image image = decode(
            test, make_jpeg(test, (struct jpeg_form){JCS_GRAYSCALE, 1, {255}, false, orientation}));
        assert_int_equal(image.width, orientation <= 4 ? 24 : 16);
        for (int corner = 0; corner < 4; corner++) {
            size_t at =
                corner / 2 * (image.height - 1) * image.row_bytes + corner % 2 * (image.width - 1);
            assert_int_equal(image.pixels[at] > 128, corner == corners[orientation]);
        }
    }
}

struct png_form {
    int colour_type, depth, interlace;
    uint8_t row[16]; /* Of two pixels. */
    const char *expected;
};

static struct bytes make_png(const struct test *test, const struct png_form *form) {
    const char *path = in_folder(test, "image.png");
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, NULL);
    png_infop info = png_create_info_struct(png);
    png_init_io(png, file);
    png_set_IHDR(png, info, 2, 1, form->depth, form->colour_type, form->interlace, 0, 0);
    png_set_gAMA(png, info, 1);
    if (form->colour_type == PNG_COLOR_TYPE_PALETTE) {
        png_set_PLTE(png, info, (png_color[]){{4, 5, 6}, {1, 2, 3}}, 2);
        png_set_tRNS(png, info, (uint8_t[]){0}, 1, NULL);
    }
    png_write_info(png, info);
    png_write_image(png, &(uint8_t *){(uint8_t *)form->row});
    png_write_end(png, NULL);
    png_destroy_write_struct(&png, &info);
    assert_int_equal(fclose(file), 0);
    return read_bytes(test, path);
}

static void assert_pixels(qrt_image image, const char *expected) {
    assert_int_equal(image.height * image.row_bytes, strlen(expected));
    assert_memory_equal(image.pixels, expected, strlen(expected));
}

static void pngs_of_every_kind(const struct test *test) {
    static const struct png_form forms[] = {
        {PNG_COLOR_TYPE_GRAY, 2, 0, {0x70}, "\x55\xFF"},
        {PNG_COLOR_TYPE_GRAY, 16, 0, {1, 200, 2, 0}, "\1\2"},
        {PNG_COLOR_TYPE_GRAY_ALPHA, 8, 0, {1, 0, 2, 255}, "\1\2"},
        {PNG_COLOR_TYPE_PALETTE, 4, 0, {0x10}, "\1\2\3\4\5\6"},
        {PNG_COLOR_TYPE_RGB, 8, PNG_INTERLACE_ADAM7, {1, 2, 3, 4, 5, 6}, "\1\2\3\4\5\6"},
        {PNG_COLOR_TYPE_RGBA, 16, 0, {1, 9, 2, 9, 3, 9, 0, 0, 4, 9, 5, 9, 6, 9}, "\1\2\3\4\5\6"},
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        struct bytes file = make_png(test, &forms[i]);
        assert_pixels(decode(test, file), forms[i].expected);
        assert_no_cut_decodes(test, file);
    }
}

struct bmp_form {
    int32_t height, depth, compression;
    uint32_t table[3]; /* The palette, or the masks. */
    uint8_t size, rows[12];
    const char *expected;
};

/* Each is one pixel wide and two high. */
static void bmps_of_every_kind(const struct test *test) {
    static const struct bmp_form forms[] = {
        {2, 24, 0, {0}, 8, {6, 5, 4, 0, 3, 2, 1}, "\1\2\3\4\5\6"},
        {-2, 32, 0, {0}, 8, {3, 2, 1, 0, 6, 5, 4}, "\1\2\3\4\5\6"},
        {2, 1, 0, {0x010203, 0x040506}, 8, {0x80}, "\1\2\3\4\5\6"},
        {2, 8, 1, {0x010203, 0x040506}, 12, {1, 1, 0, 0, 0, 3, 0, 1, 1, 0, 0, 1}, "\1\2\3\4\5\6"},
        {2, 4, 2, {0x010203, 0x040506}, 8, {1, 0x10, 0, 0, 1, 0x01, 0, 1}, "\1\2\3\4\5\6"},
        {2,
         16,
         3,
         {0xF800, 0x07E0, 0x001F},
         8,
         {0xFF, 0xFF, 0, 0, 0x21, 0x08},
         "\x08\x04\x08\xFF\xFF\xFF"},
    };
    for (const struct bmp_form *form = forms; form < forms + COUNT_OF(forms); form++) {
        enum { HEADERS = 54, ROWS_AT = HEADERS + sizeof form->table };
        int32_t header[] = {ROWS_AT, 40, 1, form->height, 1 | form->depth << 16, form->compression};
        uint8_t file[ROWS_AT + sizeof form->rows] = "BM";
        memcpy(file + 10, header, sizeof header);
        memcpy(file + HEADERS, form->table, sizeof form->table);
        memcpy(file + ROWS_AT, form->rows, form->size);
        struct bytes bytes = {file, ROWS_AT + form->size};
        assert_pixels(decode(test, bytes), form->expected);
        assert_no_cut_decodes(test, bytes);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(jpegs_of_every_kind),
        TEST(exif_turns_images_upright),
        TEST(pngs_of_every_kind),
        TEST(bmps_of_every_kind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
