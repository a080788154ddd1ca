/* Work that once grew with the square of a graph's size. tests/fuzz/scale.py times the whole. */
#include "calib/ops/build.h"
#include "calib/quantize/probe.h"
#include "calib/simplify/simplify.h"
#include "tests/calib/calibration.h"
#include "tests/support/plan.h"

/* How many values simplification makes of a chain in which every transpose wants to rise. */
static uint32_t values_after_rising(const struct test *test, int length) {
    struct builder net = start_graph(test);
    struct value *x = add_input(&net, DIMS(1, 2, 2, 2));
    for (int i = 0; i < length; i++)
        x = add_unary(&net, UNARY_TANH,
                      add_node(&net, &qrt_op_transpose, &qrt_to_channels_last, INPUTS(x)));
    add_output(&net, x);
    assert_ok(test, qrt_simplify(net.graph, &(struct settings){0}, test->error));
    return net.graph->value_count;
}

static void transposes_do_not_each_climb_the_whole_graph(const struct test *test) {
    assert_true(values_after_rising(test, 1000) < 15 * values_after_rising(test, 100));
}

static bool note_total(void *user, const char *stage, int64_t done, int64_t total) {
    (void)stage, (void)done;
    *(int64_t *)user = total;
    return true;
}

/* The chain only changes signs, so an error anywhere reaches the output whole. Every other grid is
 * four times as coarse, which is 16 times the noise. */
static void a_huge_graph_runs_some_probes_and_estimates_the_rest(const struct test *test) {
    enum { LENGTH = 4000, PROBED = 600, WIDTH = 256 };
    struct quantization grids[] = {{1, &(float){0.01F}, &(int32_t){128}, false},
                                   {1, &(float){0.04F}, &(int32_t){128}, false}};
    struct builder net = start_graph(test);
    struct probe *probes = NEW(test->region, struct probe, LENGTH + 1);
    struct value *x = add_input(&net, DIMS(1, WIDTH));
    for (int i = 0; i < LENGTH; i++) {
        x = add_scaling(&net, x, -1, 0);
        probes[x->id].grid = i >= LENGTH - PROBED ? &grids[i % 2] : NULL;
    }
    add_output(&net, x);
    struct calibration seen = observe(test, net.graph, random_samples(test, DIMS(1, WIDTH), 1));
    int64_t runs = 0;
    struct reporter reporter = {test->region, .on_progress = note_total, .user = &runs};
    struct prober *prober = qrt_prober_create(
        test->region, seen.statistics, &(struct settings){.threads = 1}, &reporter, test->error);
    const double *noises = prober ? qrt_probe_each(prober, probes, test->error) : NULL;
    assert_ok(test, noises);
    assert_int_equal(runs, PROBED / 2);
    assert_in_range((int)(noises[x->id] / noises[x->id - 1]), 12, 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(transposes_do_not_each_climb_the_whole_graph),
        TEST(a_huge_graph_runs_some_probes_and_estimates_the_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
