/* Making data files in a test's folder, and opening them for a model with one input, "x". */
#ifndef QRT_TESTS_IMPORTERS_DATA_FILES_H
#define QRT_TESTS_IMPORTERS_DATA_FILES_H

#include "importers/data/data.h"
#include "tests/support/graph.h"

#define FLOATS(shape, ...) ((struct array){QRT_F32, shape, (float[]){__VA_ARGS__}})
#define TEXTS(...)                                                                                 \
    ((struct texts){(const char *[]){__VA_ARGS__}, COUNT_OF(((const char *[]){__VA_ARGS__}))})

/* Each of these returns the file's path. */
const char *write_text(const struct test *test, const char *name, const char *text);
const char *write_gzip(const struct test *test, const char *name, struct bytes bytes);
const char *write_array(const struct test *test, const char *name, struct array array);
const char *write_arrays(const struct test *test, const char *name, struct texts names,
                         const struct array *arrays);
const char *write_grey_png(const struct test *test, const char *name, int side, uint8_t level);

struct bytes grey_png(const struct test *test, int side, uint8_t level);
struct bytes read_bytes(const struct test *test, const char *path);
const char *in_folder(const struct test *test, const char *name);
struct bytes concatenate(const struct test *test, struct bytes a, struct bytes b);

/* One record of a TFRecord: `image/encoded`, `image/class/label`, and four floats as `pixels`, of
 * which the first is `pixel`. */
struct bytes image_record(const struct test *test, struct bytes image, float pixel, int64_t label);

/* For scoring a model of three classes, whose input is f32. There is room for a second input. */
struct data_request *request_for(const struct test *test, qrt_shape shape, const char *path);

/* The same for images, which become 1x1x2x2 with their pixels' values. */
struct data_request *image_request(const struct test *test, const char *path);

/* Adds input "z", of i64. */
void add_second_input(struct data_request *request, qrt_shape shape);

struct sample read_good_sample(const struct test *test, const struct samples *samples,
                               int64_t index);

/* Opens the data and lists each sample's first value and label, as in "10:0 20:1"; or else gives
 * the error's message. */
const char *list_samples(const struct test *test, const struct data_request *request);

/* All warnings so far, one a line. */
const char *warnings_of(const struct reporter *reporter);

#endif
