/* Placement, on hwloc's synthetic topologies. CPUs are numbered in order, two to a core. */
#include "bench/qbench/placement.h"
#include "tests/support/test.h"

/* Two-socket Xeons: 28 cores a socket; and 56, in four sub-NUMA clusters. */
#define XEON "pack:2 [numa] l3:1 l2:28 core:1 pu:2"
#define CLUSTERED_XEON "pack:2 l3:1 group:4 [numa] l2:14 core:1 pu:2"
#define SPLIT_CACHE "pack:1 [numa] l3:4 l2:8 core:1 pu:2"

static void destroy(void *topology) {
    hwloc_topology_destroy(topology);
}

static hwloc_topology_t synthetic(const struct test *test, const char *description) {
    hwloc_topology_t topology = NULL;
    assert_int_equal(hwloc_topology_init(&topology), 0);
    qrt_region_defer(test->region, destroy, topology);
    assert_int_equal(hwloc_topology_set_synthetic(topology, description), 0);
    assert_int_equal(hwloc_topology_load(topology), 0);
    return topology;
}

/* Checks too that no core is used twice, and that each seat lies where it says. */
static struct seating place(const struct test *test, hwloc_topology_t topology, int64_t instances,
                            int64_t cores) {
    struct seating seating = {instances, cores, NULL};
    assert_ok(test, qrt_place(test->region, topology, &seating, test->error));
    bool used[256] = {0};
    for (const struct seat *seat = seating.seats; seat < seating.seats + seating.instances;
         seat++) {
        assert_true(hwloc_bitmap_isset(
            hwloc_get_numanode_obj_by_os_index(topology, seat->node)->cpuset, seat->cpus[0]));
        for (int64_t i = 0; i < seating.cores; i++) {
            assert_true(hwloc_bitmap_isset(seat->within->cpuset, seat->cpus[i]));
            assert_false(used[seat->cpus[i] / 2]);
            used[seat->cpus[i] / 2] = true;
        }
    }
    return seating;
}

/* Of those that lie wholly on it. */
static int64_t seats_on_node(struct seating seating, int node) {
    int64_t count = 0;
    for (const struct seat *seat = seating.seats; seat < seating.seats + seating.instances; seat++)
        count += seat->node == node && hwloc_bitmap_weight(seat->within->nodeset) == 1;
    return count;
}

static void sockets_fill_evenly_and_no_seat_straddles_them(const struct test *test) {
    hwloc_topology_t xeon = synthetic(test, XEON);
    for (int64_t cores = 1; cores <= 28; cores++) {
        for (int64_t instances = 1; instances <= 28 / cores * 2; instances++) {
            struct seating seating = place(test, xeon, instances, cores);
            assert_int_equal(seats_on_node(seating, 0), (instances + 1) / 2);
            assert_int_equal(seats_on_node(seating, 1), instances / 2);
        }
    }
}

static void only_the_spare_cores_straddle(const struct test *test) {
    struct seating seating = place(test, synthetic(test, XEON), 7, 8);
    assert_int_equal(seats_on_node(seating, 0), 3);
    assert_int_equal(seats_on_node(seating, 1), 3);
    assert_int_equal(seating.seats[6].within->type, HWLOC_OBJ_MACHINE);
}

static void sub_numa_clusters_count_as_nodes(const struct test *test) {
    hwloc_topology_t xeon = synthetic(test, CLUSTERED_XEON);
    struct seating sixteen = place(test, xeon, 16, 4), two = place(test, xeon, 2, 14);
    for (int node = 0; node < 8; node++)
        assert_int_equal(seats_on_node(sixteen, node), 2);
    assert_int_equal(two.seats[0].node, 0);
    assert_int_equal(two.seats[1].node, 4);
    assert_int_equal(place(test, xeon, 2, 56).seats[1].within->type, HWLOC_OBJ_L3CACHE);
}

static void instances_get_a_cache_each_before_they_share(const struct test *test) {
    struct seating seating = place(test, synthetic(test, SPLIT_CACHE), 4, 3);
    for (int i = 0; i < 4; i++) {
        assert_int_equal(seating.seats[i].within->type, HWLOC_OBJ_L3CACHE);
        assert_int_equal(seating.seats[i].within->logical_index, i);
    }
}

static void zeros_fill_the_machine(const struct test *test) {
    hwloc_topology_t xeon = synthetic(test, XEON);
    assert_int_equal(place(test, xeon, 0, 0).instances, 56);
    assert_int_equal(place(test, xeon, 0, 4).instances, 14);
    assert_int_equal(place(test, xeon, 2, 0).cores, 28);
    assert_int_equal(place(test, synthetic(test, "pack:2 core:2 pu:2"), 0, 2).instances, 2);
}

static void a_cpuset_is_respected(const struct test *test) {
    hwloc_topology_t xeon = synthetic(test, XEON);
    hwloc_cpuset_t allowed = hwloc_bitmap_alloc();
    hwloc_bitmap_list_sscanf(allowed, "61,63-67");
    assert_int_equal(hwloc_topology_restrict(xeon, allowed, 0), 0);
    hwloc_bitmap_free(allowed);
    struct seating seating = place(test, xeon, 0, 4);
    assert_int_equal(seats_on_node(seating, 1), 1);
    assert_memory_equal(seating.seats->cpus, ((int[]){61, 63, 64, 66}), 4 * sizeof(int));
    assert_refused(test, qrt_place(test->region, xeon, &(struct seating){3, 2, NULL}, test->error),
                   "needs 6 cores", "may use 4");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(sockets_fill_evenly_and_no_seat_straddles_them),
        TEST(only_the_spare_cores_straddle),
        TEST(sub_numa_clusters_count_as_nodes),
        TEST(instances_get_a_cache_each_before_they_share),
        TEST(zeros_fill_the_machine),
        TEST(a_cpuset_is_respected),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
