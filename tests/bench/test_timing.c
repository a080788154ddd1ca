#include "bench/qbench/timing.h"
#include "tests/support/test.h"

#include <string.h>

static void percentiles_of_known_times(const struct test *test) {
    double *times = NEW(test->region, double, 101);
    for (int i = 0; i <= 100; i++)
        times[i] = 50 + i * 37 % 101;
    struct times found = qrt_times_of(times, 101);
    assert_memory_equal(&found, (&(struct times){50, 100, 140, 149, 0.5, 101}), sizeof found);
    assert_true(qrt_times_of((double[]){4, 1}, 2).p50 == 2.5);
    assert_true(qrt_times_of((double[]){3}, 1).p99 == 3);
}

struct runner {
    char letter;
    char *log;
};

static bool note_run(void *user, qrt_error *error) {
    const struct runner *runner = user;
    runner->log[strlen(runner->log)] = runner->letter;
    return runner->letter != '!' || qrt_fail(error, "it broke");
}

/* Each runs twice to start with. Then each of two turns is a warm-up and four timed runs. */
static void turns_alternate_and_start_warm(const struct test *test) {
    char log[64] = "";
    struct runner a = {'a', log}, b = {'b', log};
    struct contender contenders[] = {{note_run, .user = &a}, {note_run, .user = &b}};
    struct race race = {contenders, 2, .runs = 8};
    assert_ok(test, qrt_race(test->region, &race, test->error));
    assert_string_equal(log, "aabbaaaaabbbbbbbbbbaaaaa");
    assert_int_equal(contenders[1].times.runs, 8);
    b.letter = '!';
    assert_refused(test, qrt_race(test->region, &race, test->error), "it broke");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(percentiles_of_known_times),
        TEST(turns_alternate_and_start_warm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
