#include "runtime/preprocess.h"
#include "tests/support/test.h"

#include <math.h>
#include <zlib.h>

/* Its rows are padded, and a fourth channel is noise. */
static qrt_image pattern(const struct test *test, size_t height, size_t width, size_t channels) {
    size_t row_bytes = width * channels + 5;
    uint8_t *pixels = NEW(test->region, uint8_t, (height - 1) * row_bytes + width * channels);
    for (size_t y = 0; y < height; y++)
        for (size_t x = 0; x < width; x++)
            for (size_t c = 0; c < channels; c++)
                pixels[y * row_bytes + x * channels + c] =
                    (uint8_t)(x * x * 7 + y * y * 3 + x * y + c * 85 + x * c * 11);
    return (qrt_image){pixels, width, height, channels, row_bytes};
}

static struct preprocess stretch(uint32_t height, uint32_t width, enum image_filter filter) {
    return (struct preprocess){.filter = filter,
                               .layout = LAYOUT_HWC,
                               .resize = {height, width},
                               .size = {height, width},
                               .scale = 1,
                               .deviation = {1, 1, 1}};
}

static void *apply(const struct test *test, struct preprocess preprocess, qrt_image image,
                   qrt_type type, qrt_transform *transform) {
    qrt_shape shape = {
        3, {preprocess.size[0], preprocess.size[1], preprocess.channels == CHANNELS_GRAY ? 1 : 3}};
    size_t size = qrt_tensor_bytes(type, &shape);
    void *sample = NEW(test->region, uint8_t, size);
    bool done = qrt_preprocess_check(&preprocess, test->error) &&
                qrt_preprocess(&preprocess, &image, type, sample, size, transform, test->error);
    return done ? sample : NULL;
}

/* The expected values are those of Pillow's Image.resize. */
static void shrinks_as_pillow_does(const struct test *test) {
    static const uint8_t bilinear[] = {37,  133, 158, 120, 131, 131, 138, 125, 117, 153, 138, 150,
                                       86,  156, 134, 139, 128, 125, 128, 130, 136, 117, 121, 122,
                                       156, 118, 111, 132, 138, 127, 125, 136, 125, 133, 148, 120};
    static const uint8_t bicubic[] = {28,  131, 160, 122, 133, 127, 138, 123, 118, 156, 139, 150,
                                      82,  161, 131, 141, 125, 125, 129, 129, 138, 117, 121, 122,
                                      162, 117, 110, 133, 137, 128, 124, 138, 122, 133, 148, 118};
    static const uint8_t grey[] = {107, 128, 128, 144, 133, 131, 130, 120, 129, 134, 131, 140};
    for (size_t channels = 3; channels <= 4; channels++) {
        qrt_image image = pattern(test, 9, 14, channels);
        struct preprocess preprocess = stretch(3, 4, FILTER_BILINEAR);
        assert_memory_equal(apply(test, preprocess, image, QRT_U8, NULL), bilinear,
                            sizeof bilinear);
        preprocess.channels = CHANNELS_GRAY;
        assert_memory_equal(apply(test, preprocess, image, QRT_U8, NULL), grey, sizeof grey);
        preprocess = stretch(3, 4, FILTER_BICUBIC);
        assert_memory_equal(apply(test, preprocess, image, QRT_U8, NULL), bicubic, sizeof bicubic);
    }
}

/* Several strips, more taps than there are cached rows, and enlarging; by the CRC-32 of Pillow's.
 */
static void large_images_match_pillow(const struct test *test) {
    static const struct {
        uint32_t from[2], to[2];
        enum image_filter filter;
        uint32_t checksum;
    } cases[] = {
        {{300, 411}, {70, 150}, FILTER_BILINEAR, 0x760947a8},
        {{400, 3000}, {2, 70}, FILTER_BICUBIC, 0x0e2d0514},
        {{20, 30}, {90, 140}, FILTER_BICUBIC, 0x368bb881},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const uint32_t *to = cases[i].to;
        const uint8_t *sample =
            apply(test, stretch(to[0], to[1], cases[i].filter),
                  pattern(test, cases[i].from[0], cases[i].from[1], 3), QRT_U8, NULL);
        assert_int_equal(crc32(0, sample, to[0] * to[1] * 3), cases[i].checksum);
    }
}

static void tensorflows_filter_has_two_taps_and_does_not_round(const struct test *test) {
    qrt_image row = {(const uint8_t[]){0, 1, 10, 11, 200, 100, 50, 255}, 8, 1, 1, 8};
    struct preprocess preprocess = stretch(1, 2, FILTER_BILINEAR_TF);
    preprocess.channels = CHANNELS_GRAY;
    assert_memory_equal(apply(test, preprocess, row, QRT_F32, NULL), ((float[]){5.5F, 75}), 8);
    row.width = 2;
    preprocess.resize[1] = preprocess.size[1] = 4;
    assert_memory_equal(apply(test, preprocess, row, QRT_F32, NULL),
                        ((float[]){0, 0.25F, 0.75F, 1}), 16);
}

static void normalises_in_the_models_order_and_type(const struct test *test) {
    qrt_image image = {(const uint8_t[]){10, 20, 30, 40, 50, 255}, 2, 1, 3, 6};
    struct preprocess preprocess = {.fit = FIT_CROP,
                                    .channels = CHANNELS_BGR,
                                    .size = {1, 2},
                                    .scale = 0.5F,
                                    .mean = {1, 2, 3},
                                    .deviation = {1, 2, 4}};
    assert_memory_equal(apply(test, preprocess, image, QRT_F32, NULL),
                        ((float[]){14, 126.5F, 4, 11.5F, 0.5F, 4.25F}), 24);
    preprocess = (struct preprocess){
        .fit = FIT_CROP, .size = {1, 2}, .scale = 1, .mean = {128, 200, 0}, .deviation = {1, 1, 1}};
    assert_memory_equal(apply(test, preprocess, image, QRT_S8, NULL),
                        ((int8_t[]){-118, -88, -128, -128, 30, 127}), 6);
    image.channels = 1;
    assert_memory_equal(apply(test, stretch(1, 2, FILTER_BILINEAR), image, QRT_U8, NULL),
                        ((uint8_t[]){10, 10, 10, 20, 20, 20}), 6);
}

/* torchvision resizes 375x500 to 256x341, and crops at round(58.5) = 58. */
static void crops_where_torchvision_does(const struct test *test) {
    qrt_image image = pattern(test, 375, 500, 3);
    const uint8_t *whole = apply(test, stretch(256, 341, FILTER_BILINEAR), image, QRT_U8, NULL);
    struct preprocess preprocess = stretch(224, 224, FILTER_BILINEAR);
    preprocess.fit = FIT_SHORT_SIDE;
    preprocess.resize[0] = 256;
    qrt_transform transform = {0};
    const uint8_t *crop = apply(test, preprocess, image, QRT_U8, &transform);
    for (size_t y = 0; y < 224; y++)
        assert_memory_equal(crop + y * 224 * 3, whole + ((y + 16) * 341 + 58) * 3, 224 * 3);
    assert_true(transform.shift_x == -58 && transform.shift_y == -16);
    assert_true(fabs(transform.scale_x - 341.0 / 500) < 1e-12);
}

static void letterbox_fills_around_the_image(const struct test *test) {
    struct preprocess preprocess = {.fit = FIT_LETTERBOX,
                                    .channels = CHANNELS_GRAY,
                                    .size = {4, 2},
                                    .fill = 114,
                                    .scale = 1,
                                    .deviation = {1}};
    qrt_transform transform = {0};
    const uint8_t *sample =
        apply(test, preprocess, (qrt_image){(const uint8_t[]){7}, 1, 1, 1, 1}, QRT_U8, &transform);
    assert_memory_equal(sample, ((uint8_t[]){114, 114, 7, 7, 7, 7, 114, 114}), 8);
    assert_true(transform.scale_y == 2 && transform.shift_y == 1 && transform.shift_x == 0);
}

static void refuses_what_cannot_work(const struct test *test) {
    qrt_image image = pattern(test, 20, 30, 3);
    struct preprocess preprocess = stretch(24, 24, FILTER_BILINEAR);
    assert_refused(test,
                   qrt_preprocess(&preprocess, &image, QRT_U8, (char[4]){0}, 4, NULL, test->error),
                   "1728 bytes, not 4");
    assert_refused(test, apply(test, preprocess, image, QRT_I32, NULL), "i32");
    assert_refused(test, apply(test, preprocess, pattern(test, 2, 2, 2), QRT_U8, NULL), "channels");
    preprocess.resize[1] = 23;
    assert_refused(test, apply(test, preprocess, image, QRT_U8, NULL), "24x24", "24x23");
    preprocess.fit = FIT_CROP;
    assert_refused(test, apply(test, preprocess, image, QRT_U8, NULL), "24x24", "20x30");
    preprocess.deviation[2] = 0;
    assert_refused(test, apply(test, preprocess, image, QRT_U8, NULL), "channel 2");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(shrinks_as_pillow_does),
        TEST(large_images_match_pillow),
        TEST(tensorflows_filter_has_two_taps_and_does_not_round),
        TEST(normalises_in_the_models_order_and_type),
        TEST(crops_where_torchvision_does),
        TEST(letterbox_fills_around_the_image),
        TEST(refuses_what_cannot_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
