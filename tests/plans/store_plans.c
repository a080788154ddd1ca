/* store_plans FOLDER: writes a plan of each family, and its output, for a new format version. */
#include "tests/plans/models.h"
#include "tests/plans/sample.h"
#include "tests/runtime/draft.h"
#include "tests/support/networks.h"
#include "tests/support/plan.h"

#include <stdio.h>

static const char *folder;

static void store_bytes(const struct test *test, const char *name, struct plan_bytes plan) {
    struct array input = qrt_array_create(test->region, QRT_F32, NETWORK_SAMPLE);
    fill_sample(input.data);
    const struct array *output = run_plan(test, open_plan_bytes(test, plan), input, 1);
    write_test_file(test, qrt_format(test->region, "%s.qplan", name), plan.data, plan.size);
    write_test_file(test, qrt_format(test->region, "%s.output", name), output->data,
                    qrt_tensor_bytes(QRT_F32, &output->shape));
}

static void store(const struct test *test, const char *name, const struct graph *graph,
                  struct settings settings) {
    name = qrt_format(test->region, "%s%s", name, settings.fp32 ? "_fp32" : "");
    const struct samples *samples = settings.fp32 ? NULL : random_samples(test, NETWORK_SAMPLE, 32);
    store_bytes(test, name, compile_clone(test, graph, samples, settings).plan);
}

/* A table, in a branch whose other side was left out. */
static struct plan_bytes half_branch(const struct test *test) {
    struct draft draft = draft_begin(test);
    struct shape shape = {.rank = (int)NETWORK_SAMPLE.rank};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = qrt_dim(draft.dims, NETWORK_SAMPLE.dims[axis]);
    struct view input = qrt_writer_input(draft.writer, "input", QRT_F32, shape, NULL);
    input.shape.dims[1] = input.shape.dims[2] = DIM_ONE;
    struct view yes = qrt_writer_constant(draft.writer, (struct array){QRT_BOOL, {0}, "\1"});
    qrt_writer_step(draft.writer, &(struct step_draft){STEP_BRANCH, "if", .inputs = {yes}});
    struct view output = qrt_writer_output(draft.writer, "output", QRT_F32, input.shape);
    uint8_t *table = NEW(test->region, uint8_t, UINT8_MAX + 1);
    for (int i = 0; i <= UINT8_MAX; i++)
        table[i] = (uint8_t)(i * 7);
    struct view bytes = qrt_writer_temporary(draft.writer, QRT_U8, input.shape);
    struct view half = draft_repeated(draft, 127.5F, draft_row(draft, 1));
    struct affine_params all = {{0, UINT8_MAX}};
    const struct step_draft steps[] = {
        {STEP_AFFINE, "in", &all, {input, half, half}, {bytes}},
        {STEP_LOOKUP,
         "table",
         NULL,
         {bytes, qrt_writer_constant(draft.writer, (struct array){QRT_U8, {1, {256}}, table})},
         {bytes}},
        {STEP_COMPUTE, "out", &(struct compute_params){COMPUTE_CAST, 0}, {bytes}, {output}},
    };
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        qrt_writer_step(draft.writer, &steps[i]);
    qrt_writer_else(draft.writer);
    qrt_writer_step(draft.writer, &(struct step_draft){.code = STEP_FAIL, .name = "else"});
    qrt_writer_end(draft.writer);
    return draft_finish(draft);
}

static void store_all(const struct test *test) {
    struct test own = *test;
    own.folder = folder;
    const struct settings usual = {0}, fp32 = {.fp32 = true};
    for (enum family family = 0; family < FAMILY_COUNT; family++)
        store(&own, family_names[family], build_network(test, family), usual);
    store(&own, family_names[EFFICIENTNET], build_network(test, EFFICIENTNET), fp32);
    store(&own, family_names[DECODER], build_network(test, DECODER), fp32);

    const struct settings functions = {.exclude = {(const char *[]){"unary"}, 1}};
    store(&own, "computed_swish", build_network(test, EFFICIENTNET), functions);

    const struct settings products = {.force = {(const char *[]){"attention", "matmul"}, 2}};
    store(&own, "transformer", build_transformer(test), products);
    store(&own, "transformer", build_transformer(test), fp32);
    store(&own, "recurrent", build_recurrent(test), usual);
    store(&own, "recurrent", build_recurrent(test), fp32);
    store(&own, "general", build_general(test), usual);
    store(&own, "distance", build_distance(test), fp32);
    store_bytes(&own, "half_branch", half_branch(test));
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
