#include "runtime/checksum.h"
#include "runtime/cpu.h"
#include "tests/support/test.h"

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
        TEST(checksum_gives_the_standard_check_value),
        TEST(isa_names_are_checked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
