/* qrt-run, as a user calls it. */
#include "tests/runtime/draft.h"

#include <jansson.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

struct result {
    int status;
    char text[4096];
    size_t size;
};

static struct result shell(const struct test *test, const char *command) {
    struct result result = {0};
    FILE *pipe = popen(qrt_format(test->region, "cd '%s' && %s", test->folder, command), "r");
    assert_non_null(pipe);
    result.size = fread(result.text, 1, sizeof result.text - 1, pipe);
    int status = pclose(pipe);
    assert_true(WIFEXITED(status));
    result.status = WEXITSTATUS(status);
    return result;
}

static struct result qrt_run_with(const struct test *test, const char *arguments) {
    return shell(test, qrt_format(test->region, "'" BIN_FOLDER "/qrt-run' %s 2>&1", arguments));
}

/* Writes plan `p`, which copies a grey image of 2x3 pixels to six scores. */
static void write_plan(const struct test *test) {
    struct draft draft = draft_begin(test);
    dim_id batch = draft_symbol(draft, "batch", 1, 2);
    struct shape image = {4, {batch, DIM_ONE, qrt_dim(draft.dims, 2), qrt_dim(draft.dims, 3)}};
    struct shape row = {2, {batch, qrt_dim(draft.dims, 6)}};
    struct preprocess grey = {.channels = CHANNELS_GRAY,
                              .resize = {2, 3},
                              .size = {2, 3},
                              .scale = 1,
                              .deviation = {1, 1, 1}};
    struct view input = qrt_writer_input(draft.writer, "x", QRT_F32, image, &grey);
    struct view scores = qrt_writer_output(draft.writer, "scores", QRT_F32, row);
    struct view flat = scores;
    flat.buffer = input.buffer;
    draft_copy(draft, flat, scores);
    qrt_writer_class_names(draft.writer, (const char *[]){"a", "b", "c", "d", "e", "\"f\xFF"}, 6);
    struct plan_bytes bytes = draft_finish(draft);
    write_test_file(test, "p", bytes.data, bytes.size);
}

static void write_npy(const struct test *test, const char *name, const char *dictionary,
                      const void *data, size_t size) {
    char bytes[256] = "\x93NUMPY\x01\x00\x76";
    (void)snprintf(bytes + 10, 119, "%-117s\n", dictionary);
    memcpy(bytes + 128, data, size);
    write_test_file(test, name, bytes, 128 + size);
}

#define WRITE_TEXT(test, name, text) write_test_file(test, name, text, sizeof(text) - 1)

static const float ramp[] = {1, 2, 3, 4, 5, 6};

static void reads_each_format(const struct test *test) {
    write_plan(test);
    write_npy(test, "in0", "{'descr': '<f4', 'fortran_order': False, 'shape': (1, 1, 2, 3), }",
              ramp, sizeof ramp);
    write_npy(test, "in1", "{'descr': '<f8', 'fortran_order': True, 'shape': (1, 2, 3), }",
              (double[]){1, 4, 2, 5, 3, 6}, 6 * sizeof(double));
    write_npy(test, "in2", "{'descr': '>f2', 'fortran_order': False, 'shape': (1, 1, 2, 3), }",
              "\x3C\0\x40\0\x42\0\x44\0\x45\0\x46\0", 12);
    WRITE_TEXT(test, "in3", "P5\n# a comment\n3 2\n255\n\1\2\3\4\5\6");
    WRITE_TEXT(test, "in4", "P2 3 2 65535 257 514 771\n1028 1285 1542\n");
    WRITE_TEXT(test, "in5", "P6 3 2 255 \1\1\1\2\2\2\3\3\3\4\4\4\5\5\5\6\6\6");
    write_test_file(test, "in6", ramp, sizeof ramp);
    for (int i = 0; i <= 6; i++) {
        struct result run = qrt_run_with(
            test, qrt_format(test->region, "p --input %sin%d --output out", i % 2 ? "x=" : "", i));
        assert_string_equal(run.text, "");
        struct result output = shell(test, "cat out && rm out");
        assert_int_equal(output.size, sizeof ramp);
        assert_memory_equal(output.text, ramp, sizeof ramp);
    }
}

static void prints_the_top_classes(const struct test *test) {
    write_plan(test);
    write_test_file(test, "in", ramp, sizeof ramp);
    assert_mentions(qrt_run_with(test, "p --input in").text, "scores: f32 [1x6]", "mean 3.5",
                    "       4            5  e\n");
    json_t *printed = json_loads(qrt_run_with(test, "--json p -i in -t 2").text, 0, NULL);
    int best = 0;
    const char *name = NULL;
    assert_int_equal(json_unpack(printed, "{s:[{s:i,s:s}]}", "top", "class", &best, "name", &name),
                     0);
    assert_int_equal(best, 5);
    assert_string_equal(name, "\"f\xEF\xBF\xBD");
    json_decref(printed);
}

static void writes_arrays_with_their_shapes(const struct test *test) {
    write_plan(test);
    write_test_file(test, "two", (float[12]){[11] = 12}, 12 * sizeof(float));
    assert_int_equal(qrt_run_with(test, "p -i two -o out.npy").status, 0);
    assert_int_equal(qrt_run_with(test, "p -i two -o out.npz").status, 0);
    struct result npy = shell(test, "cat out.npy");
    assert_int_equal(npy.size, 128 + 12 * sizeof(float));
    assert_mentions(npy.text + 10, "'<f4'", "(2,6,)");
    struct result npz = shell(test, "cat out.npz");
    assert_memory_equal(npz.text + 30, "scores.npy", 10);
    assert_memory_equal(npz.text + 40, npy.text, npy.size);
}

static void names_the_cause_and_keeps_earlier_output(const struct test *test) {
    write_plan(test);
    write_test_file(test, "short", ramp, 20);
    write_test_file(test, "three", (float[18]){0}, 18 * sizeof(float));
    write_npy(test, "ints", "{'descr': '<i4', 'shape': (6,)}", ramp, sizeof ramp);
    write_npy(test, "cut", "{'descr': '<f4', 'shape': (1, 1, 2, 3)}", ramp, 8);
    WRITE_TEXT(test, "cut.pgm", "P5 3 2 255 \1");
    WRITE_TEXT(test, "a.jpg", "\xFF\xD8");
    WRITE_TEXT(test, "out", "earlier");
    const struct {
        const char *arguments, *message;
        int status;
    } cases[] = {
        {"", "no plan", 2},
        {"p", "--input x=FILE", 2},
        {"p --fast", "'--fast'", 2},
        {"p -i short --threads -1", "'-1'", 2},
        {"p -i x=short -i x=short", "twice", 2},
        {"absent -i short", "absent: cannot open", 1},
        {"p -i absent", "absent, for input 'x'", 1},
        {"p -i short", "multiple of 24 bytes, but has 20", 1},
        {"p -i three", "axis 0 (batch) should be in 1..2", 1},
        {"p -i ints", "should be '<f4', but are '<i4'", 1},
        {"p -i cut", "truncated", 1},
        {"p -i cut.pgm", "truncated", 1},
        {"p -i a.jpg", "use `qrt run`", 1},
        {"--help", "Usage:", 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct result run =
            qrt_run_with(test, qrt_format(test->region, "-o out %s", cases[i].arguments));
        assert_mentions(run.text, cases[i].message);
        assert_int_equal(run.status, cases[i].status);
    }
    WRITE_TEXT(test, "a.pgm", "P5 3 2 255 abcdef");
    struct result full =
        shell(test, "ulimit -f 0; '" BIN_FOLDER "/qrt-run' p -i a.pgm -o out 2>&1");
    assert_int_equal(full.status, 1);
    assert_mentions(full.text, "out: cannot write it");
    assert_null(strstr(shell(test, "ls").text, ".part"));
    assert_string_equal(shell(test, "cat out").text, "earlier");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(reads_each_format),
        TEST(prints_the_top_classes),
        TEST(writes_arrays_with_their_shapes),
        TEST(names_the_cause_and_keeps_earlier_output),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
