#include "runtime/checksum.h"
#include "runtime/cpu.h"
#include "tests/support/test.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

/* The features, as a process finds them that has not yet looked. */
static unsigned features_of_a_child(const stack_t *signal_stack) {
    pid_t child = fork();
    if (child == 0)
        _exit(signal_stack && sigaltstack(signal_stack, NULL) != 0 ? UINT8_MAX
                                                                   : (int)qrt_cpu_features());
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

/* Comes first, before this process has asked for the tiles. */
static void a_small_signal_stack_costs_only_amx(const struct test *test) {
    static char memory[8192];
    unsigned features = features_of_a_child(NULL);
    if (!(features & CPU_AMX))
        skip_test(test);
    assert_int_equal(features_of_a_child(&(stack_t){.ss_sp = memory, .ss_size = sizeof memory}),
                     features & ~CPU_AMX);
}

static void checksum_gives_the_standard_check_value(const struct test *test) {
    (void)test;
    assert_int_equal(qrt_crc32c("123456789", 9), 0xE3069283);
    assert_int_equal(qrt_crc32c("", 0), 0);
}

static void isa_names_are_checked(const struct test *test) {
    unsigned features = 1;
    assert_ok(test, qrt_isa_features("scalar", qrt_cpu_features(), &features, test->error));
    assert_int_equal(features, 0);
    assert_refused(test, qrt_isa_features("sse9", 0, &features, test->error), "'sse9'",
                   "one of: scalar");
    for (size_t i = 1; i < qrt_kernel_path_count; i++) {
        const struct kernel_path *path = &qrt_kernel_paths[i];
        assert_refused(test, qrt_isa_features(path->isa, 0, &features, test->error), "lacks");
        assert_ok(test, qrt_isa_features(path->isa, ~0U, &features, test->error));
        assert_string_equal(qrt_isa_name(features), path->isa);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_small_signal_stack_costs_only_amx),
        TEST(checksum_gives_the_standard_check_value),
        TEST(isa_names_are_checked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
