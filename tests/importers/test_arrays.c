#include "importers/data/npz.h"
#include "importers/data/tfrecord.h"
#include "tests/importers/data_files.h"

#include <string.h>
#include <unistd.h>

#define BYTES(literal) ((struct bytes){(const uint8_t *)(literal), sizeof(literal) - 1})

static const char *write_npy(const struct test *test, const char *type, const char *order,
                             struct bytes data) {
    const char *header = qrt_format(
        test->region,
        "\x93NUMPY\1%c\x76%c{'descr': '%s', 'fortran_order': %-5s, 'shape': (2, 2), }%*s\n", 0, 0,
        type, order, 61 - (int)strlen(type), "");
    struct bytes file = concatenate(test, (struct bytes){(const uint8_t *)header, 128}, data);
    return write_test_file(test, "a.npy", file.data, file.size);
}

static const char *list_pairs(const struct test *test, const char *path) {
    return list_samples(test, request_for(test, DIMS(1, 2), path));
}

static void npy_of_any_type_order_and_endianness(const struct test *test) {
    const struct {
        const char *type, *order;
        struct bytes data;
        const char *expected;
    } cases[] = {
        {"|u1", "False", BYTES("\xFF\2\3\4"), "255 3"},
        {"|i1", "True", BYTES("\xFF\2\3\4"), "-1 2"},
        {"|b1", "False", BYTES("\1\0\0\0"), "1 0"},
        {">i2", "False", BYTES("\xFF\xFE\0\0\1\0\0\0"), "-2 256"},
        {"<f2", "True", BYTES("\0\xBE\1\0\0\0\0\0"), "-1.5 5.96046e-08"},
        {">f4", "False", BYTES("\x3F\xC0\0\0....\x40\0\0\0...."), "1.5 2"},
        {"<f8", "False", {(const uint8_t *)(double[]){0.25, 0, -7, 0}, 32}, "0.25 -7"},
        {"<i8", "False", {(const uint8_t *)(int64_t[]){-5, 0, 70000, 0}, 32}, "-5 70000"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(
            list_pairs(test, write_npy(test, cases[i].type, cases[i].order, cases[i].data)),
            cases[i].expected);
    assert_mentions(list_pairs(test, write_npy(test, "|O", "False", BYTES("...."))), "a.npy",
                    "'|O'");
}

static void cut_files_are_refused_by_name(const struct test *test) {
    struct array array = FLOATS(DIMS(2, 2), 1, 2, 3, 4);
    const char *paths[] = {write_array(test, "a.npy", array),
                           write_arrays(test, "a.npz", TEXTS("x"), &array),
                           write_gzip(test, "a.gz", qrt_npy_encode(test->region, &array))};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        assert_string_equal(list_pairs(test, paths[i]), "1 3");
        for (size_t size = read_bytes(test, paths[i]).size; size-- > 0;) {
            assert_int_equal(truncate(paths[i], (off_t)size), 0);
            assert_mentions(list_pairs(test, paths[i]), paths[i]);
        }
    }
}

static void samples_are_stacked_either_way(const struct test *test) {
    assert_string_equal(
        list_pairs(test, write_array(test, "a.npy", FLOATS(DIMS(3, 1, 2), 1, 2, 3, 4, 5, 6))),
        "1 3 5");
    assert_string_equal(
        list_pairs(test, write_array(test, "a.npy", FLOATS(DIMS(3, 2), 1, 2, 3, 4, 5, 6))),
        "1 3 5");
    assert_string_equal(list_pairs(test, write_array(test, "a.npy", FLOATS(DIMS(2), 1, 2))), "1");
    const char *path = write_array(test, "a.npy", FLOATS(DIMS(2, 3), 1, 2, 3, 4, 5, 6));
    assert_mentions(list_pairs(test, path), "a.npy", "2x3", "'x'", "1x2");
    path = write_array(test, "a.npy", random_array(test, DIMS(2, 4, 4, 3), 0, 1));
    assert_mentions(list_samples(test, request_for(test, DIMS(1, 3, 4, 4), path)), "transpose");
}

static void an_axis_of_one_may_be_left_out(const struct test *test) {
    struct data_request *request =
        request_for(test, DIMS(1, 1, 2, 2),
                    write_array(test, "a.npy", FLOATS(DIMS(2, 2, 2), 1, 2, 3, 4, 5, 6, 7, 8)));
    ((qrt_port *)request->signature.inputs)->max.dims[0] = 64;
    assert_string_equal(list_samples(test, request), "1 5");
    write_array(test, "a.npy", FLOATS(DIMS(2, 2), 1, 2, 3, 4));
    assert_string_equal(list_samples(test, request), "1");
    write_array(test, "a.npy", random_array(test, DIMS(1, 3, 2, 2), 0, 1));
    assert_mentions(list_samples(test, request), "1x3x2x2", "1..64x1x2x2");
}

static void a_fixed_batch_takes_a_short_last_one(const struct test *test) {
    const char *path = write_array(test, "a.npy", FLOATS(DIMS(4, 1), 1, 2, 3, 4));
    assert_string_equal(list_samples(test, request_for(test, DIMS(2, 1), path)), "1 3");
    struct data data;
    assert_ok(test,
              qrt_data_open(test->region, request_for(test, DIMS(3, 1), path), &data, test->error));
    assert_true(data.repeated && data.samples.count == 4);
    assert_memory_equal(read_good_sample(test, &data.samples, 3).inputs[0].data,
                        ((float[]){4, 4, 4}), 12);
}

static void samples_may_differ_in_length(const struct test *test) {
    write_array(test, "d/a.npy", FLOATS(DIMS(1, 2), 1, 2));
    write_array(test, "d/b.npy", FLOATS(DIMS(3), 3, 4, 5));
    write_array(test, "d/c.npy", FLOATS(DIMS(1, 4), 3, 4, 5, 6));
    struct data_request *request = request_for(test, DIMS(1, 1), in_folder(test, "d"));
    ((qrt_port *)request->signature.inputs)->max = DIMS(1, 3);
    assert_mentions(list_samples(test, request), "c.npy", "1x4", "1x1..3");
    request->options.skip_bad = true;
    assert_string_equal(list_samples(test, request), "1 3");
}

static const char *list_labelled(const struct test *test, struct array labels) {
    struct array arrays[] = {labels, FLOATS(DIMS(2, 2), 1, 2, 3, 4)};
    return list_pairs(test, write_arrays(test, "a.npz", TEXTS("labels", "pictures"), arrays));
}

static void labels_are_indices_a_column_or_one_hot(const struct test *test) {
    assert_string_equal(list_labelled(test, (struct array){QRT_I64, DIMS(2), (int64_t[]){2, 0}}),
                        "1:2 3:0");
    assert_string_equal(list_labelled(test, FLOATS(DIMS(2, 1), 2, 0)), "1:2 3:0");
    assert_string_equal(list_labelled(test, FLOATS(DIMS(2, 3), 0, 0, 1, 0.9F, 0.05F, 0.05F)),
                        "1:2 3:0");
    assert_mentions(list_labelled(test, FLOATS(DIMS(3), 0, 1, 2)), "shape 3", "2 samples");
    assert_mentions(list_labelled(test, FLOATS(DIMS(2, 3), 0, 1, 0, 1, 1, 0)), "row 1", "one-hot");
    assert_mentions(list_labelled(test, FLOATS(DIMS(2, 2), 0, 1, 1, 0)), "2x2", "2x3",
                    "--label-offset 1");
    assert_mentions(list_labelled(test, FLOATS(DIMS(2), 0, 0.5F)), "0.5");
    assert_mentions(list_labelled(test, FLOATS(DIMS(2), 0, -1)), "-1");
}

static void several_inputs_by_name(const struct test *test) {
    struct array arrays[] = {FLOATS(DIMS(2), 7, 8), FLOATS(DIMS(2, 2), 1, 2, 3, 4)};
    struct data_request *request =
        request_for(test, DIMS(1, 2), write_arrays(test, "a.npz", TEXTS("z", "x"), arrays));
    add_second_input(request, DIMS(1));
    const char *x = qrt_format(test->region, "x=%s", write_array(test, "x.npy", arrays[1]));
    const char *z = qrt_format(test->region, "z=%s", write_array(test, "z.npy", arrays[0]));
    write_array(test, "x1.npy", FLOATS(DIMS(2), 3, 4));
    write_array(test, "z1.npy", FLOATS(DIMS(1), 8));
    const char *list = write_text(test, "list.csv", "z,x\nz1.npy,x1.npy\nz1.npy,x1.npy\n");
    struct texts forms[] = {request->options.paths, TEXTS(z, x), TEXTS(list)};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        struct data data;
        request->options.paths = forms[i];
        assert_ok(test, qrt_data_open(test->region, request, &data, test->error));
        struct sample sample = read_good_sample(test, &data.samples, 1);
        assert_true(*(float *)sample.inputs[0].data == 3 && *(int64_t *)sample.inputs[1].data == 8);
    }
    request->options.paths = TEXTS(x);
    assert_mentions(list_samples(test, request), "'z' has no data");
    request->options.paths = TEXTS(write_arrays(test, "b.npz", TEXTS("w", "x"), arrays));
    assert_mentions(list_samples(test, request), "input 'z'", "'w', 'x'");
    request->options.features = TEXTS("z=w");
    assert_string_equal(list_samples(test, request), "1 3");
}

static void idx_images_take_the_preprocessing(const struct test *test) {
    struct bytes images =
        BYTES("\0\0\x08\3\0\0\0\2\0\0\0\3\0\0\0\2\x0A\x0A\x0A\x0A\x0A\x0A\x14\x14\x14\x14\x14\x14");
    struct data_request *request =
        image_request(test, write_gzip(test, "images-idx3-ubyte.gz", images));
    request->options.labels =
        write_test_file(test, "labels-idx1-ubyte", "\0\0\x08\1\0\0\0\2\2\1", 10);
    assert_string_equal(list_samples(test, request), "10:2 20:1");
}

static void raw_files_take_the_inputs_shape(const struct test *test) {
    assert_string_equal(list_pairs(test, write_test_file(test, "a.BIN", (float[]){1, 2, 3, 4}, 16)),
                        "1 3");
    struct data_request *request =
        request_for(test, DIMS(1, 2), write_text(test, "b.raw", "\xFF\1\2\3"));
    assert_mentions(list_samples(test, request), "b.raw", "4 bytes", "takes 8");
    request->options.raw_type = QRT_S8;
    assert_string_equal(list_samples(test, request), "-1 2");
}

/* A flat image of `level`, the same as floats but for a half, and a label. */
static struct bytes make_record(const struct test *test, int side, uint8_t level, int64_t label) {
    return image_record(test, grey_png(test, side, level), (float)level + 0.5F, label);
}

static void tfrecords_plain_gzip_and_sharded(const struct test *test) {
    assert_int_equal(qrt_tfrecord_checksum(BYTES("\x73\x0C\0\0\0\0\0\0")),
                     0xF77F4A87); /* TensorFlow's. */
    struct bytes two = concatenate(test, make_record(test, 2, 10, 1), make_record(test, 3, 20, 3));
    write_test_file(test, "d/train-0-of-2", two.data, two.size);
    write_gzip(test, "d/train-1-of-2", make_record(test, 2, 30, 2));
    assert_string_equal(list_samples(test, image_request(test, in_folder(test, "d"))),
                        "10:1 20:3 30:2");
    struct data_request *request = image_request(test, in_folder(test, "d/train-*"));
    request->options.features = TEXTS("pixels");
    request->options.label_offset = -1;
    assert_string_equal(list_samples(test, request), "10.5:0 20.5:2 30.5:1");
    request->options.label_feature = "class";
    assert_mentions(list_samples(test, request), "'class'", "'image/class/label'");
}

static void bad_records_are_named(const struct test *test) {
    struct bytes two = concatenate(test, make_record(test, 2, 10, 1), make_record(test, 1, 20, 2));
    struct data_request *request =
        image_request(test, write_test_file(test, "a", two.data, two.size));
    struct preprocess crop = *request->signature.preprocess[0];
    crop.fit = FIT_CROP;
    request->signature.preprocess[0] = &crop;
    assert_mentions(list_samples(test, request), "record 1", "crop of 2x2", "image of 1x1");
    ((uint8_t *)two.data)[two.size - 9] ^= 1;
    write_test_file(test, "a", two.data, two.size);
    assert_mentions(list_samples(test, request), "record 1", "checksum");
    write_test_file(test, "a", two.data, two.size - 1);
    assert_mentions(list_samples(test, request), "record 1", "truncated");
    request->options.skip_bad = true;
    assert_string_equal(list_samples(test, request), "10:1");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(npy_of_any_type_order_and_endianness),   TEST(cut_files_are_refused_by_name),
        TEST(samples_are_stacked_either_way),         TEST(an_axis_of_one_may_be_left_out),
        TEST(a_fixed_batch_takes_a_short_last_one),   TEST(samples_may_differ_in_length),
        TEST(labels_are_indices_a_column_or_one_hot), TEST(several_inputs_by_name),
        TEST(idx_images_take_the_preprocessing),      TEST(raw_files_take_the_inputs_shape),
        TEST(tfrecords_plain_gzip_and_sharded),       TEST(bad_records_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
