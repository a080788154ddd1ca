#include "tests/importers/data_files.h"

#include "importers/data/npz.h"
#include "importers/data/tfrecord.h"

#include "example.pb-c.h"

#include <png.h>
#include <string.h>
#include <zlib.h>

const char *in_folder(const struct test *test, const char *name) {
    return qrt_format(test->region, "%s/%s", test->folder, name);
}

const char *write_text(const struct test *test, const char *name, const char *text) {
    return write_test_file(test, name, text, strlen(text));
}

const char *write_gzip(const struct test *test, const char *name, struct bytes bytes) {
    const char *path = write_text(test, name, "");
    gzFile file = gzopen(path, "wb");
    assert_int_equal(gzwrite(file, bytes.data, (unsigned)bytes.size), bytes.size);
    assert_int_equal(gzclose(file), Z_OK);
    return path;
}

const char *write_array(const struct test *test, const char *name, struct array array) {
    struct bytes bytes = qrt_npy_encode(test->region, &array);
    return write_test_file(test, name, bytes.data, bytes.size);
}

const char *write_arrays(const struct test *test, const char *name, struct texts names,
                         const struct array *arrays) {
    struct bytes bytes;
    assert_ok(test, qrt_npz_encode(test->region, names, arrays, &bytes, test->error));
    return write_test_file(test, name, bytes.data, bytes.size);
}

struct bytes grey_png(const struct test *test, int side, uint8_t level) {
    png_image image = {.version = PNG_IMAGE_VERSION, .width = side, .height = side};
    size_t count = (size_t)side * (size_t)side;
    const void *pixels = memset(NEW(test->region, uint8_t, count), level, count);
    size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
    uint8_t *file = NEW(test->region, uint8_t, size);
    assert_true(png_image_write_to_memory(&image, file, &size, 0, pixels, 0, NULL));
    return (struct bytes){file, size};
}

const char *write_grey_png(const struct test *test, const char *name, int side, uint8_t level) {
    struct bytes bytes = grey_png(test, side, level);
    return write_test_file(test, name, bytes.data, bytes.size);
}

struct bytes read_bytes(const struct test *test, const char *path) {
    struct bytes bytes;
    assert_ok(test, qrt_file_map(test->region, path, &bytes, test->error));
    return (struct bytes){memcpy(NEW(test->region, char, bytes.size + 1), bytes.data, bytes.size),
                          bytes.size};
}

struct bytes concatenate(const struct test *test, struct bytes a, struct bytes b) {
    uint8_t *both = NEW(test->region, uint8_t, a.size + b.size);
    memcpy(mempcpy(both, a.data, a.size), b.data, b.size);
    return (struct bytes){both, a.size + b.size};
}

static struct bytes with_checksum(const struct test *test, struct bytes bytes) {
    uint32_t checksum = qrt_tfrecord_checksum(bytes);
    return concatenate(test, bytes, (struct bytes){(const uint8_t *)&checksum, sizeof checksum});
}

struct bytes image_record(const struct test *test, struct bytes image, float pixel, int64_t label) {
    ProtobufCMessage bytes = PROTOBUF_C_MESSAGE_INIT(&qrt__record__bytes_list__descriptor);
    ProtobufCMessage floats = PROTOBUF_C_MESSAGE_INIT(&qrt__record__float_list__descriptor);
    ProtobufCMessage integers = PROTOBUF_C_MESSAGE_INIT(&qrt__record__int64_list__descriptor);
    Qrt__Record__Feature values[3];
    Qrt__Record__Entry entries[3];
    char *keys[] = {"image/encoded", "pixels", "image/class/label"};
    for (int i = 0; i < 3; i++) {
        qrt__record__feature__init(&values[i]);
        qrt__record__entry__init(&entries[i]);
        entries[i].key = keys[i];
        entries[i].value = &values[i];
    }
    values[0].bytes_list = &(Qrt__Record__BytesList){
        bytes, 1, &(ProtobufCBinaryData){image.size, (uint8_t *)image.data}};
    values[1].float_list = &(Qrt__Record__FloatList){floats, 4, (float[4]){pixel}};
    values[2].int64_list = &(Qrt__Record__Int64List){integers, 1, &label};
    Qrt__Record__Example example = QRT__RECORD__EXAMPLE__INIT;
    example.features =
        &(Qrt__Record__Features){PROTOBUF_C_MESSAGE_INIT(&qrt__record__features__descriptor), 3,
                                 (Qrt__Record__Entry *[]){entries, entries + 1, entries + 2}};
    uint8_t *data = NEW(test->region, uint8_t, qrt__record__example__get_packed_size(&example));
    uint64_t size = qrt__record__example__pack(&example, data);
    return concatenate(test, with_checksum(test, (struct bytes){(const uint8_t *)&size, 8}),
                       with_checksum(test, (struct bytes){data, size}));
}

struct data_request *request_for(const struct test *test, qrt_shape shape, const char *path) {
    qrt_port *inputs = NEW(test->region, qrt_port, 2);
    inputs[0] = (qrt_port){.name = "x", .type = QRT_F32, .min = shape, .max = shape};
    struct data_request *request = NEW(test->region, struct data_request, 1);
    *request = (struct data_request){
        .signature = {inputs, 1, NEW(test->region, const struct preprocess *, 2), .classes = 3},
        .purpose = DATA_TO_SCORE,
        .reporter = NEW(test->region, struct reporter, 1),
    };
    request->reporter->region = test->region;
    APPEND(test->region, request->options.paths.items, request->options.paths.count, path);
    return request;
}

struct data_request *image_request(const struct test *test, const char *path) {
    static const struct preprocess grey = {
        .channels = CHANNELS_GRAY, .resize = {2, 2}, .size = {2, 2}, .scale = 1, .deviation = {1}};
    struct data_request *request = request_for(test, DIMS(1, 1, 2, 2), path);
    request->signature.preprocess[0] = &grey;
    return request;
}

void add_second_input(struct data_request *request, qrt_shape shape) {
    ((qrt_port *)request->signature.inputs)[1] =
        (qrt_port){.name = "z", .type = QRT_I64, .min = shape, .max = shape};
    request->signature.input_count = 2;
}

struct sample read_good_sample(const struct test *test, const struct samples *samples,
                               int64_t index) {
    struct sample sample;
    assert_ok(test, samples->read(samples, index, test->region, &sample, test->error));
    assert_false(sample.skipped);
    return sample;
}

const char *list_samples(const struct test *test, const struct data_request *request) {
    struct data data;
    if (!qrt_data_open(test->region, request, &data, test->error))
        return test->error->message;
    const char *list = "";
    for (int64_t i = 0; i < data.samples.count; i++) {
        struct sample sample;
        if (!data.samples.read(&data.samples, i, test->region, &sample, test->error))
            return test->error->message;
        if (sample.skipped)
            continue;
        assert_int_equal(sample.label != NO_LABEL, data.samples.labelled);
        list = qrt_format(test->region, "%s%s%g", list, *list ? " " : "",
                          *(float *)sample.inputs[0].data);
        if (sample.label != NO_LABEL)
            list = qrt_format(test->region, "%s:%d", list, (int)sample.label);
    }
    return list;
}

const char *warnings_of(const struct reporter *reporter) {
    const char *all = "";
    for (size_t i = 0; i < reporter->warning_count; i++)
        all = qrt_format(reporter->region, "%s%s\n", all, reporter->warnings[i]);
    return all;
}
