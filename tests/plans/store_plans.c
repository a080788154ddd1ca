/* store_plans FOLDER: writes a plan of each family, and its output, for a new format version. */
#include "tests/plans/sample.h"
#include "tests/support/networks.h"
#include "tests/support/plan.h"

#include <stdio.h>

static const char *folder;

static void store(const struct test *test, enum family family, bool fp32) {
    const char *name = qrt_format(test->region, "%s%s", family_names[family], fp32 ? "_fp32" : "");
    const struct samples *samples = fp32 ? NULL : random_samples(test, NETWORK_SAMPLE, 32);
    struct plan_bytes plan =
        compile_clone(test, build_network(test, family), samples, (struct settings){.fp32 = fp32})
            .plan;
    struct array input = qrt_array_create(test->region, QRT_F32, NETWORK_SAMPLE);
    fill_sample(input.data);
    const struct array *output = run_plan(test, open_plan_bytes(test, plan), input, 1);
    write_test_file(test, qrt_format(test->region, "%s.qplan", name), plan.data, plan.size);
    write_test_file(test, qrt_format(test->region, "%s.output", name), output->data,
                    qrt_tensor_bytes(QRT_F32, &output->shape));
}

static void store_all(const struct test *test) {
    struct test own = *test;
    own.folder = folder;
    for (enum family family = 0; family < FAMILY_COUNT; family++)
        store(&own, family, false);
    store(&own, EFFICIENTNET, true);
    store(&own, DECODER, true);
}

int main(int argc, char **argv) {
    if (argc != 2) {
        (void)fputs("usage: store_plans FOLDER\n", stderr);
        return 2;
    }
    folder = argv[1];
    const struct CMUnitTest steps[] = {TEST(store_all)};
    return cmocka_run_group_tests(steps, NULL, NULL);
}
