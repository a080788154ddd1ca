/* store_plans FOLDER: writes a plan of each family, and its output, for a new format version. */
#include "tests/plans/models.h"
#include "tests/plans/sample.h"
#include "tests/support/networks.h"
#include "tests/support/plan.h"

#include <stdio.h>

static const char *folder;

static void store(const struct test *test, const char *name, const struct graph *graph,
                  struct settings settings) {
    name = qrt_format(test->region, "%s%s", name, settings.fp32 ? "_fp32" : "");
    const struct samples *samples = settings.fp32 ? NULL : random_samples(test, NETWORK_SAMPLE, 32);
    struct plan_bytes plan = compile_clone(test, graph, samples, settings).plan;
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
    const struct settings usual = {0}, fp32 = {.fp32 = true};
    for (enum family family = 0; family < FAMILY_COUNT; family++)
        store(&own, family_names[family], build_network(test, family), usual);
    store(&own, family_names[EFFICIENTNET], build_network(test, EFFICIENTNET), fp32);
    store(&own, family_names[DECODER], build_network(test, DECODER), fp32);

    const struct settings products = {.force = {(const char *[]){"attention", "matmul"}, 2}};
    store(&own, "transformer", build_transformer(test), products);
    store(&own, "transformer", build_transformer(test), fp32);
    store(&own, "recurrent", build_recurrent(test), usual);
    store(&own, "recurrent", build_recurrent(test), fp32);
    store(&own, "general", build_general(test), usual);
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
