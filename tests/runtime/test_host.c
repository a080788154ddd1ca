/* What a host may decide: memory, threads, CPUs, cancelling, replicas and kernel choices. */
#include "runtime/cpu.h"
#include "runtime/quota.h"
#include "tests/runtime/draft.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* A plan, and what it gives with nothing set. */
struct subject {
    qrt_plan *plan;
    struct network_run expected;
    float *output;
};

static struct subject subject_of(const struct test *test) {
    struct subject subject = {must_open(test, draft_network(test)), network_buffers(test, 1, 16),
                              network_buffers(test, 1, 16).output};
    qrt_context *context = qrt_context_create(subject.plan, 1, test->error);
    assert_ok(test, context && network_run(context, &subject.expected, test->error));
    qrt_context_destroy(context);
    return subject;
}

static bool repeats(qrt_context *context, const struct subject *subject, qrt_error *error) {
    struct network_run run = subject->expected;
    run.output = memset(subject->output, 0, run.bytes);
    return network_run(context, &run, error) &&
           memcmp(run.output, subject->expected.output, run.bytes) == 0;
}

struct ledger {
    int taken, held, limit;
};

static void *lend(void *user, size_t size) {
    struct ledger *ledger = user;
    if (ledger->taken++ == ledger->limit)
        return NULL;
    ledger->held++;
    void *memory = aligned_alloc(CACHE_LINE, size);
    return memory ? memset(memory, 0xA5, size) : NULL;
}

static void take_back(void *user, void *memory) {
    ((struct ledger *)user)->held--;
    free(memory);
}

static void returns_all_to_an_allocator_that_may_fail(const struct test *test) {
    struct subject subject = subject_of(test);
    bool same = false;
    for (int limit = 0; !same; limit++) {
        struct ledger ledger = {.limit = limit};
        qrt_use_allocator(lend, take_back, &ledger);
        qrt_plan *plan =
            qrt_plan_from_memory(subject.plan->header, subject.plan->size, test->error);
        bool prepared = plan && qrt_plan_prepare(plan, SIZE_MAX, test->error);
        qrt_context *context = prepared ? qrt_context_create(plan, 1, test->error) : NULL;
        same = context && repeats(context, &subject, test->error);
        qrt_context_destroy(context);
        qrt_plan_close(plan);
        qrt_use_allocator(NULL, NULL, NULL);
        assert_int_equal(ledger.held, 0);
        assert_int_equal(same, ledger.taken <= limit);
        if (!same)
            assert_mentions(test->error->message, "out of memory");
    }
}

static void works_within_the_callers_arena(const struct test *test) {
    struct subject subject = subject_of(test);
    qrt_context *context = must_create(test, subject.plan, 2);
    assert_ok(test, qrt_context_bind(context, &subject.expected.shape, test->error));
    size_t size = qrt_context_arena_bytes(context);
    unsigned char *arena = aligned_alloc(CACHE_LINE, size);
    memset(arena, 0xFF, size);
    assert_refused(test, qrt_context_use_arena(context, arena + 8, size, test->error), "of 64");
    assert_refused(test, qrt_context_use_arena(context, arena, size - 1, test->error), "but has");
    assert_ok(test, qrt_context_use_arena(context, arena, size, test->error));
    assert_refused(test, qrt_context_reserve(context, test->error), "caller's arena");
    assert_ok(test, repeats(context, &subject, test->error));
    assert_memory_not_equal(arena, arena + 1, size - 1);
    free(arena);
}

static void last_first(void *user, size_t count, qrt_work *work, void *argument) {
    for (*(size_t *)user = count; count-- > 0;)
        work(argument, count);
}

static void runs_on_a_pool_with_no_thread_to_spare(const struct test *test) {
    struct subject subject = subject_of(test);
    qrt_context *context = must_create(test, subject.plan, 3);
    size_t asked = 0;
    qrt_context_use_pool(context, last_first, &asked);
    assert_ok(test, repeats(context, &subject, test->error));
    assert_int_equal(asked, 3);
}

static bool count_down(void *user) {
    return (*(int *)user)-- == 0;
}

static void can_be_cancelled_at_every_step(const struct test *test) {
    struct subject subject = subject_of(test);
    qrt_context *context = must_create(test, subject.plan, 2);
    int left = 0;
    qrt_context_cancel_when(context, count_down, &left);
    for (size_t step = 0; step < subject.plan->step_count; step++) {
        left = (int)step;
        assert_refused(test, repeats(context, &subject, test->error), "cancelled");
        assert_int_equal(test->error->status, QRT_CANCELLED);
    }
    assert_ok(test, repeats(context, &subject, test->error));
}

static bool note_cpus(void *user) {
    return !qrt_system_get_cpus(user);
}

static struct cpu_set only(int cpu) {
    struct cpu_set set = {0};
    set.words[cpu / 64] = (uint64_t)1 << cpu % 64;
    return set;
}

static void pins_only_during_a_run(const struct test *test) {
    struct subject subject = subject_of(test);
    qrt_context *context = must_create(test, subject.plan, 1);
    struct cpu_set before;
    struct cpu_set seen;
    assert_true(qrt_system_get_cpus(&before));
    qrt_context_cancel_when(context, note_cpus, &seen);
    assert_ok(test, repeats(context, &subject, test->error));
    assert_memory_equal(&seen, &before, sizeof seen);

    int cpu = sched_getcpu();
    struct cpu_set one = only(cpu);
    assert_ok(test, qrt_context_pin(context, &cpu, test->error));
    assert_refused(test, qrt_context_pin(context, (int[]){-1}, test->error), "CPU -1", "cpuset");
    assert_ok(test, repeats(context, &subject, test->error));
    assert_memory_equal(&seen, &one, sizeof seen);
    assert_true(qrt_system_get_cpus(&seen));
    assert_memory_equal(&seen, &before, sizeof seen);
}

static bool stays_on_one_cpu(const struct subject *subject) {
    int cpu = sched_getcpu();
    struct cpu_set one = only(cpu);
    qrt_context *fitted =
        qrt_system_set_cpus(&one) ? qrt_context_create(subject->plan, 0, NULL) : NULL;
    qrt_context *crowded = qrt_context_create(subject->plan, 4, NULL);
    return fitted && crowded && qrt_context_threads(fitted) == 1 &&
           !qrt_context_pin(fitted, (int[]){cpu ^ 1}, NULL) &&
           qrt_context_pin(fitted, NULL, NULL) && !qrt_context_pin(crowded, NULL, NULL) &&
           repeats(fitted, subject, NULL) && repeats(crowded, subject, NULL);
}

static void several_processes_each_keep_to_a_cpuset_of_one(const struct test *test) {
    enum { PROCESSES = 3 };
    struct subject subject = subject_of(test);
    const char *path = write_test_file(test, "net.qplan", subject.plan->header, subject.plan->size);
    for (int i = 0; i < PROCESSES; i++) {
        if (fork() == 0) {
            alarm(60); /* Turns a hang into a failure. */
            subject.plan = qrt_plan_open(path, NULL);
            _exit(!subject.plan || !stays_on_one_cpu(&subject));
        }
    }
    for (int i = 0, status = -1; i < PROCESSES; i++) {
        assert_true(wait(&status) > 0);
        assert_int_equal(status, 0);
    }
}

static int64_t quota_after(const struct test *test, const char *name, const char *text) {
    write_test_file(test, name, text, strlen(text));
    return qrt_cpu_quota(test->folder);
}

static void reads_the_tightest_cgroup_limit(const struct test *test) {
    const int64_t none = INT64_MAX;
    assert_int_equal(qrt_cpu_quota(test->folder), none);
    assert_int_equal(quota_after(test, "proc/self/cgroup", "0::/pod/app\n"), none);
    assert_int_equal(quota_after(test, "sys/fs/cgroup/pod/app/cpu.max", "max 100000\n"), none);
    assert_int_equal(quota_after(test, "sys/fs/cgroup/pod/app/cpu.max", "650000 100000\n"), 6);
    assert_int_equal(quota_after(test, "sys/fs/cgroup/pod/cpu.max", "150000 50000\n"), 3);
    assert_int_equal(quota_after(test, "sys/fs/cgroup/cpu.max", "20000 100000\n"), 1);

    assert_int_equal(quota_after(test, "proc/self/cgroup", "4:cpuacct,cpu:/docker/1\n"), none);
    assert_int_equal(quota_after(test, "sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"), none);
    assert_int_equal(quota_after(test, "sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n"), none);
    assert_int_equal(quota_after(test, "sys/fs/cgroup/cpu/cpu.cfs_quota_us", "400000\n"), 4);
    assert_int_equal(quota_after(test, "proc/self/cgroup", "5:cpuset:/docker/1\n"), none);
}

static void a_replica_outlives_its_original(const struct test *test) {
    struct subject subject = subject_of(test);
    qrt_plan *plan = qrt_plan_from_memory(subject.plan->header, subject.plan->size, test->error);
    assert_ok(test, plan && qrt_plan_prepare(plan, SIZE_MAX, test->error));
    assert_refused(test, qrt_plan_replicate(plan, 1000, test->error), "NUMA node 1000");
    size_t prepared_bytes = plan->prepared_bytes;
    for (int copies = 0; copies < 2; copies++) {
        qrt_plan *replica = qrt_plan_replicate(plan, QRT_THIS_NODE, test->error);
        assert_ok(test, replica);
        qrt_plan_close(plan);
        plan = replica;
    }
    assert_int_equal(plan->prepared_bytes, prepared_bytes);
    qrt_context *context = qrt_context_create(plan, 1, test->error);
    assert_ok(test, context && repeats(context, &subject, test->error));
    qrt_context_destroy(context);
    qrt_plan_close(plan);
}

static void a_replica_lies_on_the_node_it_was_asked_for(const struct test *test) {
    enum { NODE_OF_ADDRESS = 3 }; /* MPOL_F_NODE | MPOL_F_ADDR */
    qrt_plan *plan = must_open(test, draft_network(test));
    int home = -1;
    if (syscall(SYS_get_mempolicy, &home, NULL, 0L, plan, (long)NODE_OF_ADDRESS) != 0)
        skip_test(test); /* The system has no NUMA, or a container forbids its calls. */
    qrt_plan *replica = qrt_plan_replicate(plan, home, test->error);
    assert_ok(test, replica);
    int node = -1;
    (void)syscall(SYS_get_mempolicy, &node, NULL, 0L, replica->constants, (long)NODE_OF_ADDRESS);
    assert_int_equal(node, home);
    qrt_plan_close(replica);
}

struct tuning {
    struct choices_header header;
    struct step_choice choices[16];
};

/* Every other step is portable, and none has derived weights. */
static struct tuning tuning_of(const qrt_plan *plan) {
    struct tuning tuning;
    assert_true(plan->step_count <= COUNT_OF(tuning.choices));
    for (size_t i = 0; i < COUNT_OF(tuning.choices); i++)
        tuning.choices[i] = (struct step_choice){i % 2 ? 0 : qrt_cpu_features(), true};
    tuning.header = qrt_choices_header(plan, tuning.choices);
    return tuning;
}

static bool load(const struct test *test, qrt_plan *plan, const struct tuning *tuning) {
    size_t size = sizeof tuning->header + plan->step_count * sizeof *tuning->choices;
    return qrt_plan_load_tuning(plan, write_test_file(test, "net.tuning", tuning, size),
                                test->error);
}

static void follows_kernel_choices_to_the_same_bytes(const struct test *test) {
    struct subject subject = subject_of(test);
    struct tuning tuning = tuning_of(subject.plan);
    assert_ok(test, load(test, subject.plan, &tuning));
    assert_ok(test, qrt_plan_prepare_for(subject.plan, qrt_cpu_features(), SIZE_MAX, test->error));
    assert_int_equal(subject.plan->prepared_bytes, 0);
    qrt_context *context = qrt_context_create_for(subject.plan, 2, qrt_cpu_features(), test->error);
    assert_ok(test, context && repeats(context, &subject, test->error));
    for (size_t i = 0; i < subject.plan->step_count; i++)
        assert_ptr_equal(context->binding.steps[i].step.machine->kernels.gemm,
                         qrt_kernels_select(tuning.choices[i].features).gemm);
    qrt_context_destroy(context);
}

static void refuses_choices_that_are_not_its_own(const struct test *test) {
    static const struct {
        size_t offset;
        const char *reason;
    } faults[] = {
        {offsetof(struct tuning, header.magic), "not a tuning file"},
        {offsetof(struct tuning, header.version), "version"},
        {offsetof(struct tuning, header.plan_checksum), "another plan"},
        {offsetof(struct tuning, header.cpu_model), "another kind of CPU"},
        {offsetof(struct tuning, choices), "damaged"},
    };
    qrt_plan *plan = must_open(test, draft_network(test));
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        struct tuning tuning = tuning_of(plan);
        ((unsigned char *)&tuning)[faults[i].offset] ^= 0x40;
        assert_refused(test, load(test, plan, &tuning), "net.tuning", faults[i].reason);
    }
    struct tuning tuning = tuning_of(plan);
    tuning.choices[1].features = CPU_AVX2 | CPU_NEON;
    assert_refused(test, qrt_plan_choose(plan, tuning.choices, test->error), "step 1", "lacks");
    assert_null(plan->choices);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(returns_all_to_an_allocator_that_may_fail),
        TEST(works_within_the_callers_arena),
        TEST(runs_on_a_pool_with_no_thread_to_spare),
        TEST(can_be_cancelled_at_every_step),
        TEST(pins_only_during_a_run),
        TEST(several_processes_each_keep_to_a_cpuset_of_one),
        TEST(reads_the_tightest_cgroup_limit),
        TEST(a_replica_outlives_its_original),
        TEST(a_replica_lies_on_the_node_it_was_asked_for),
        TEST(follows_kernel_choices_to_the_same_bytes),
        TEST(refuses_choices_that_are_not_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
