/* Each command, when memory or the disk runs out: it says so, leaks nothing, and leaves the earlier
 * files as they were. The linker sends qrt's own allocations and writes through this file.
 *
 * It tries a spread of a command's allocations, or with QRT_EVERY_FAULT=1 each of them. */
#include "importers/api/json.h"
#include "tests/importers/data_files.h"
#include "tests/support/fixtures.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MODEL FIXTURE("statistics/model.onnx")
#define SAMPLES FIXTURE("statistics/samples.npy")
#define EARLIER "an earlier file"

enum { SPREAD = 40, MAX_WORDS = 16 };
enum fault { NO_FAULT, OWN_MEMORY, JSON_MEMORY, DISK };

static struct {
    enum fault fault;
    pid_t process; /* Keras files are read by a child, whose end is tested with them. */
    long count, failing;
} injection;

/* A full disk stays full. */
static bool fails(enum fault fault) {
    if (fault != injection.fault || getpid() != injection.process)
        return false;
    bool failing =
        fault == DISK ? injection.count >= injection.failing : injection.count == injection.failing;
    injection.count++;
    if (failing)
        errno = fault == DISK ? ENOSPC : ENOMEM;
    return failing;
}

/* NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses) */
#define WRAP(type, name, parameters, arguments, fault, failure)                                    \
    type __real_##name parameters, __wrap_##name parameters;                                       \
    type __wrap_##name parameters {                                                                \
        return fails(fault) ? failure : __real_##name arguments;                                   \
    }
typedef void *memory;
WRAP(memory, calloc, (size_t count, size_t size), (count, size), OWN_MEMORY, NULL)
WRAP(memory, aligned_alloc, (size_t step, size_t size), (step, size), OWN_MEMORY, NULL)
WRAP(memory, strdup, (const char *text), (text), OWN_MEMORY, NULL)
WRAP(int, fsync, (int file), (file), DISK, -1)
WRAP(int, mkdir, (const char *path, mode_t mode), (path, mode), DISK, -1)
/* Each write takes half, so that the disk also fills in the middle of a file. */
WRAP(ssize_t, write, (int file, const void *bytes, size_t size),
     (file, bytes, size > 512 ? size / 2 : size), DISK, -1)
/* NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses) */

static void *allocate_json(size_t size) {
    return fails(JSON_MEMORY) ? NULL : malloc(size);
}

/* Commands. */

struct command {
    const char *name, *subject;
    const char *options[MAX_WORDS]; /* Names and values. A value in out/ is written. */
};

static bool is_written(const char *value) {
    return strncmp(value, "out/", strlen("out/")) == 0;
}

static bool run_command(const struct command *command, qrt_error *error) {
    qrt_options *options = qrt_options_create(command->name, error);
    bool done = options && (strcmp(command->name, "inspect") == 0 ||
                            qrt_options_set(options, "threads", "1", error));
    for (const char *const *word = command->options; done && *word; word += 2)
        done = qrt_options_set(options, word[0], word[1], error);
    char *result = NULL;
    done = done && (strcmp(command->name, "compile") == 0 ? qrt_compile
                    : strcmp(command->name, "run") == 0   ? qrt_run_files
                    : strcmp(command->name, "eval") == 0
                        ? qrt_evaluate
                        : qrt_inspect)(command->subject, options, &result, error);
    assert_true(done == (result != NULL));
    free(result);
    qrt_options_destroy(options);
    return done;
}

static int count_entries(const char *path) {
    DIR *folder = opendir(path);
    int count = 0;
    while (folder && readdir(folder))
        count++;
    assert_int_equal(folder ? closedir(folder) : -1, 0);
    return count;
}

/* A report holds times, which vary. */
static void check_written(const struct test *test, const char *path, struct bytes whole,
                          bool may_be_old, bool may_be_new) {
    struct bytes found = read_bytes(test, path);
    bool is_old = strcmp((const char *)found.data, EARLIER) == 0;
    bool is_new = strstr(path, ".html")
                      ? strstr((const char *)found.data, "</html>") != NULL
                      : found.size == whole.size && !memcmp(found.data, whole.data, whole.size);
    if (!(may_be_old && is_old) && !(may_be_new && is_new))
        fail_msg("fault %ld left %s %s", injection.failing, path,
                 is_old   ? "unwritten"
                 : is_new ? "replaced"
                          : "wrong");
}

/* Returns whether the command failed. */
static bool try_fault(const struct test *test, const struct command *command,
                      const struct bytes *whole, enum fault fault, long nth) {
    for (int i = 1; command->options[i]; i += 2)
        if (is_written(command->options[i]))
            write_text(test, command->options[i], EARLIER);
    int files = count_entries("out"), descriptors = count_entries("/proc/self/fd");
    injection.count = 0;
    injection.failing = nth;
    injection.fault = fault;
    bool done = run_command(command, test->error);
    injection.fault = NO_FAULT;
    if (!done && fault != JSON_MEMORY) /* jansson's parser calls that a syntax error. */
        assert_mentions(test->error->message, fault == DISK ? "No space left" : "out of memory");
    assert_int_equal(count_entries("out"), files);
    assert_int_equal(count_entries("/proc/self/fd"), descriptors);
    for (int i = 1; command->options[i]; i += 2) /* The result's text is made after the files. */
        if (is_written(command->options[i]))
            check_written(test, command->options[i], whole[i], !done, done || fault == JSON_MEMORY);
    return !done;
}

static void try_faults(const struct test *test, const struct command *command) {
    struct bytes whole[MAX_WORDS];
    bool writes = false;
    assert_ok(test, run_command(command, test->error));
    for (int i = 1; command->options[i]; i += 2)
        if (is_written(command->options[i]))
            whole[i] = read_bytes(test, command->options[i]), writes = true;
    struct test inner = *test;
    inner.region = qrt_region_child(test->region);
    for (enum fault fault = OWN_MEMORY; fault <= DISK; fault++) {
        assert_false(try_fault(&inner, command, whole, fault, LONG_MAX));
        long count = injection.count, failures = 0;
        long stride = getenv("QRT_EVERY_FAULT") ? 1 : count / SPREAD + 1;
        for (long nth = count - 1; nth >= 0; nth -= stride) {
            failures += try_fault(&inner, command, whole, fault, nth);
            qrt_region_clear(inner.region);
        }
        assert_true(failures > 0 || (fault == DISK && !writes));
    }
}

static void enter_folder(const struct test *test) {
    write_text(test, "out/bystander", EARLIER);
    assert_int_equal(chdir(test->folder), 0);
}

static void compiling(const struct test *test) {
    enter_folder(test);
    write_text(test, "config.yaml", "samples: 2\npreprocess: unit\n");
    try_faults(test, &(struct command){"compile",
                                       MODEL,
                                       {"data", SAMPLES, "config", "config.yaml", "output",
                                        "out/plan", "report", "out/report.html", "save-statistics",
                                        "out/statistics", "export", "out/model.onnx"}});
}

static void tuning_from_statistics(const struct test *test) {
    enter_folder(test);
    try_faults(test,
               &(struct command){"compile",
                                 MODEL,
                                 {"statistics", FIXTURE("statistics/v1.stats"), "eval", SAMPLES,
                                  "eval-samples", "2", "max-loss", "10dB", "output", "out/plan"}});
}

static void importing_each_format(const struct test *test) {
    static const char *const models[] = {
        FIXTURE("onnx_control/scan.onnx"), FIXTURE("tensorflow/session"),
        FIXTURE("tflite/network_int8.tflite"), FIXTURE("openvino/if_true.xml"),
        FIXTURE("keras/sequential3.keras")};
    enter_folder(test);
    for (size_t i = 0; i < COUNT_OF(models); i++)
        try_faults(test, &(struct command){"inspect", models[i], {0}});
}

static void using_a_plan(const struct test *test) {
    static const struct command commands[] = {
        {"compile", MODEL, {"precision", "fp32", "preprocess", "unit", "output", "plan"}},
        {"inspect", "plan", {0}},
        {"run", "plan", {"input", FIXTURE("data/deflated.npz"), "output", "out/y.npz"}},
        {"run", "plan", {"input", FIXTURE("data/turned.jpg"), "output", "out/y.npy"}},
        {"eval", "plan", {"data", "images", "baseline", MODEL}},
    };
    enter_folder(test);
    write_grey_png(test, "images/0/a.png", 4, 10);
    write_grey_png(test, "images/2/b.png", 4, 20);
    assert_ok(test, run_command(commands, test->error));
    for (size_t i = 1; i < COUNT_OF(commands); i++)
        try_faults(test, &commands[i]);
}

int main(void) {
    injection.process = getpid();
    json_set_alloc_funcs(allocate_json, free);
    const struct CMUnitTest tests[] = {
        TEST(compiling),
        TEST(tuning_from_statistics),
        TEST(importing_each_format),
        TEST(using_a_plan),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
