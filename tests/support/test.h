/* cmocka, and what most tests need beside it. */
#ifndef QRT_TESTS_SUPPORT_TEST_H
#define QRT_TESTS_SUPPORT_TEST_H

#include "calib/graph/region.h"
#include "tests/support/random.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

enum { EXIT_SKIPPED = 77 };

/* What a test works with. All of it is freed, and the folder removed, when the test ends. */
struct test {
    struct region *region;
    qrt_error *error;
    struct random *random; /* Seeded alike for every test. */
    const char *folder;    /* New and empty. */
    bool *skipped;
};

typedef void test_body(const struct test *test);

/* A row of a cmocka table, for `static void body(const struct test *test)`. */
#define TEST(body)                                                                                 \
    {                                                                                              \
        .name = #body, .test_func = run_test_body, .initial_state = &(test_body *) {               \
            body                                                                                   \
        }                                                                                          \
    }
void run_test_body(void **state);

/* Skips a TEST. cmocka's own skip() would jump past the freeing of its region. */
#define skip_test(test)                                                                            \
    do {                                                                                           \
        *(test)->skipped = true;                                                                   \
        return;                                                                                    \
    } while (0)

/* Fails with the error's message unless `result` is true, or a pointer. */
#define assert_ok(test, result)                                                                    \
    do {                                                                                           \
        if (!(result)) {                                                                           \
            fail_msg("%s", (test)->error->message);                                                \
            __builtin_unreachable();                                                               \
        }                                                                                          \
    } while (0)

/* Fails unless `result` is false and the error's message holds each of the given texts. */
#define assert_refused(test, result, ...)                                                          \
    do {                                                                                           \
        assert_true(!(result));                                                                    \
        assert_mentions((test)->error->message, __VA_ARGS__);                                      \
    } while (0)

#define assert_mentions(text, ...)                                                                 \
    check_mentions(text, (const char *[]){__VA_ARGS__, NULL}, __FILE__, __LINE__)
void check_mentions(const char *text, const char *const *parts, const char *file, int line);

/* Writes a file in the test's folder, making folders as needed, and returns its path. */
const char *write_test_file(const struct test *test, const char *name, const void *bytes,
                            size_t size);

/* The ratio of `expected`'s power to that of the difference, in dB. */
double sqnr_db(const float *expected, const float *found, int64_t count);

#endif
