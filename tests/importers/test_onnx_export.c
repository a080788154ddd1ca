/* The ONNX writer: round trips, and the form of what it writes. */
#include "importers/common/names.h"
#include "tests/support/export.h"
#include "tests/support/fixtures.h"

/* A tie that is rounded the other way moves an output by one step. */
enum { INT8_DB = 35 };

static void networks_come_back(const struct test *test) {
    check_exported_networks(test, "model.onnx", INT8_DB);
}

static void random_graphs_come_back(const struct test *test) {
    check_exported_random_graphs(test, "model.onnx", 40, INT8_DB);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(networks_come_back),
        TEST(random_graphs_come_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
