#include "tests/support/test.h"

#include <ftw.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void remove_folder(void *folder) {
    (void)nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

struct run {
    test_body *body;
    bool skipped;
};

static bool run_in_region(struct region *region, void *context, qrt_error *error) {
    const char *parent = getenv("TMPDIR");
    char *folder = qrt_format(region, "%s/qrt-test-XXXXXX", parent ? parent : "/tmp");
    assert_non_null(mkdtemp(folder));
    qrt_region_defer(region, remove_folder, folder);
    struct run *run = context;
    run->body(&(struct test){region, error, &(struct random){1}, folder, &run->skipped});
    return true;
}

void run_test_body(void **state) {
    qrt_error error = {0};
    struct run run = {*(test_body **)*state, false};
    if (!qrt_region_run(run_in_region, &run, &error))
        fail_msg("%s", error.message);
    if (run.skipped)
        skip();
}

void check_mentions(const char *text, const char *const *parts, const char *file, int line) {
    for (; *parts; parts++)
        if (!strstr(text, *parts))
            fail_msg("%s:%d: \"%s\" does not mention \"%s\"", file, line, text, *parts);
}

const char *write_test_file(const struct test *test, const char *name, const void *bytes,
                            size_t size) {
    char *path = qrt_format(test->region, "%s/%s", test->folder, name);
    for (char *slash = path + strlen(test->folder); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        (void)mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
    return path;
}

double sqnr_db(const float *expected, const float *found, int64_t count) {
    double signal = 0;
    double noise = 0;
    for (int64_t i = 0; i < count; i++) {
        double difference = (double)expected[i] - found[i];
        signal += (double)expected[i] * expected[i];
        noise += difference * difference;
    }
    return noise == 0 ? INFINITY : 10 * log10(signal / noise);
}
