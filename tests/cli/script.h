/* Running the commands as a user would. */
#ifndef QRT_TESTS_CLI_SCRIPT_H
#define QRT_TESTS_CLI_SCRIPT_H

#include "importers/api/json.h"
#include "tests/support/test.h"

struct outcome {
    int status;
    const char *output, *errors;
};

/* Runs a script in the test's folder, where $F is the example's and `qrt` uses one thread. */
struct outcome script(const struct test *test, const char *text);

/* These fail the test unless the script succeeds. The second adds --json to its last command. */
const char *succeed(const struct test *test, const char *text);
json_t *json_of(const struct test *test, const char *text);

double number(const json_t *object, const char *key);

#endif
