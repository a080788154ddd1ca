#include "tests/cli/script.h"

#include "tests/importers/data_files.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

struct outcome script(const struct test *test, const char *text) {
    assert_int_equal(setenv("QRT", BIN_FOLDER "/qrt", 1), 0);
    assert_int_equal(setenv("QBENCH", BIN_FOLDER "/qbench", 1), 0);
    assert_int_equal(setenv("FOLDER", test->folder, 1), 0);
    if (access(in_folder(test, "fashion"), F_OK) != 0)
        assert_int_equal(symlink(SOURCE_FOLDER "/examples/fashion", in_folder(test, "fashion")), 0);
    int status = system(
        qrt_format(test->region,
                   "cd \"$FOLDER\" && F=fashion && qrt() { \"$QRT\" \"$@\" "
                   "--threads 1; } && qbench() { \"$QBENCH\" \"$@\"; } && { %s\n} >out 2>err",
                   text));
    assert_true(WIFEXITED(status));
    return (struct outcome){WEXITSTATUS(status),
                            (const char *)read_bytes(test, in_folder(test, "out")).data,
                            (const char *)read_bytes(test, in_folder(test, "err")).data};
}

const char *succeed(const struct test *test, const char *text) {
    struct outcome outcome = script(test, text);
    if (outcome.status != 0)
        fail_msg("%s: status %d: %s", text, outcome.status, outcome.errors);
    return outcome.output;
}

json_t *json_of(const struct test *test, const char *text) {
    json_t *json = json_loads(succeed(test, qrt_format(test->region, "%s --json", text)), 0, NULL);
    assert_true(json_is_object(json));
    return qrt_json_keep(test->region, json);
}

double number(const json_t *object, const char *key) {
    assert_true(json_is_number(json_object_get(object, key)));
    return json_number_value(json_object_get(object, key));
}
