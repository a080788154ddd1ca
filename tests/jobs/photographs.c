#include "tests/jobs/photographs.h"

#include "importers/data/npz.h"

#include <stdio.h>
#include <stdlib.h>

#include <jpeglib.h>

enum { SIDE = 28 };

struct photographs open_photographs(const struct test *test) {
    struct bytes file = read_bytes(test, SOURCE_FOLDER "/examples/fashion/test.npz");
    struct npz npz;
    struct stored images, labels;
    assert_ok(test, qrt_npz_open(test->region, file, &npz, test->error) &&
                        qrt_npz_read(&npz, 0, &images, test->error) &&
                        qrt_npz_read(&npz, 1, &labels, test->error));
    return (struct photographs){(int)labels.shape.dims[0], (const void *)images.data,
                                (const void *)labels.data};
}

struct bytes photograph(const struct test *test, const struct photographs *all, int index,
                        int height, int width) {
    struct jpeg_error_mgr messages;
    struct jpeg_compress_struct jpeg = {.err = jpeg_std_error(&messages)};
    uint8_t *file = NULL, *row = NEW(test->region, uint8_t, width);
    unsigned long size = 0;
    jpeg_create_compress(&jpeg);
    jpeg_mem_dest(&jpeg, &file, &size);
    jpeg.image_height = (unsigned)height;
    jpeg.image_width = (unsigned)width;
    jpeg.input_components = 1;
    jpeg.in_color_space = JCS_GRAYSCALE;
    jpeg_set_defaults(&jpeg);
    jpeg_start_compress(&jpeg, TRUE);
    for (int y = 0; y < height; y++) {
        for (int x = 0; x < width; x++)
            row[x] = (uint8_t)(UINT8_MAX * all->pixels[(index * SIDE + y * SIDE / height) * SIDE +
                                                       x * SIDE / width]);
        jpeg_write_scanlines(&jpeg, &row, 1);
    }
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    qrt_region_defer(test->region, free, file);
    return (struct bytes){file, size};
}
