/* `qbench tune`: every candidate runs the whole plan, so each step is timed with the caches as it
 * really finds them. */
#include "bench/qbench/commands.h"
#include "bench/qbench/host.h"
#include "bench/qbench/profile.h"
#include "bench/qbench/result.h"
#include "runtime/context.h"

#include <string.h>

enum { ROUNDS = 5, DEFAULT_RUNS = 50, RACE_MILLISECONDS = 500 };

static const double least_gain = 1.03; /* Less than this may be noise. */

struct candidate {
    struct step_choice choice;
    const char *isa;
    struct instance *instance;
    double *milliseconds; /* For each step: the best of the rounds' medians. */
};

struct tuner {
    struct job *job;
    struct subject subject;
    struct setup setup;
    struct array *inputs;
    struct candidate *candidates; /* The first is what runs without tuning. */
    size_t count;
};

static bool add_candidate(struct tuner *tuner, const char *isa, bool direct, qrt_error *error) {
    struct region *region = tuner->job->region;
    struct setup setup = tuner->setup;
    setup.isa = isa;
    qrt_plan *plan = qrt_subject_plan(region, &tuner->subject, error);
    if (!plan || (!direct && !qrt_subject_prepare(&tuner->subject, plan, setup, error)))
        return false;
    struct candidate candidate = {{qrt_host_features(isa), direct},
                                  isa,
                                  qrt_instance_create(region, plan, setup, tuner->inputs, error),
                                  NEW(region, double, plan->step_count)};
    APPEND(region, tuner->candidates, tuner->count, candidate);
    return candidate.instance &&
           (plan->prepared_bytes == 0 || add_candidate(tuner, isa, true, error));
}

static bool time_candidates(const struct tuner *tuner, qrt_error *error) {
    int64_t runs = bench_options_of(tuner->job)->runs, turns = ROUNDS * (int64_t)tuner->count;
    runs = divide_up(runs ? runs : DEFAULT_RUNS, ROUNDS);
    for (int64_t turn = 0; turn < turns; turn++) {
        const struct candidate *candidate = &tuner->candidates[(size_t)turn % tuner->count];
        if (!qrt_progress(tuner->job->reporter, "tuning", turn, turns, error))
            return false;
        const struct times *times =
            qrt_time_steps(tuner->job->region, candidate->instance, runs, error);
        if (!times)
            return false;
        for (size_t i = 0; i < tuner->subject.plan->step_count; i++)
            if (turn < (int64_t)tuner->count || times[i].p50 < candidate->milliseconds[i])
                candidate->milliseconds[i] = times[i].p50;
    }
    return true;
}

/* Whether two candidates run a step by the very same code, and so differ by noise alone. */
static bool run_alike(const struct candidate *a, const struct candidate *b, size_t step) {
    return a->choice.features == b->choice.features &&
           a->instance->context->binding.steps[step].step.variant ==
               b->instance->context->binding.steps[step].step.variant;
}

static struct step_choice choose(const struct tuner *tuner, size_t step, json_t *changes) {
    const struct candidate *usual = tuner->candidates, *best = usual;
    for (const struct candidate *other = usual + 1; other < usual + tuner->count; other++)
        if (!run_alike(usual, other, step) &&
            other->milliseconds[step] * least_gain < best->milliseconds[step])
            best = other;
    if (best == usual)
        return usual->choice;
    const struct bound_step *bound = &best->instance->context->binding.steps[step];
    json_t *row = add_row(changes);
    put_integer(row, "step", (int64_t)step);
    put_text(row, "name", bound->name);
    put_text(row, "isa", best->isa);
    put_text(row, "variant", bound->step.variant ? bound->step.variant : bound->kind->name);
    put_number(row, "untuned_us", 1e3 * usual->milliseconds[step]);
    put_number(row, "tuned_us", 1e3 * best->milliseconds[step]);
    return best->choice;
}

/* Races the tuned plan against the usual one, and checks that their outputs are the same. */
static bool confirm(const struct tuner *tuner, const struct step_choice *choices,
                    qrt_error *error) {
    const struct job *job = tuner->job;
    qrt_plan *plan = qrt_subject_plan(job->region, &tuner->subject, error);
    if (!plan || !qrt_plan_choose(plan, choices, error) ||
        !qrt_subject_prepare(&tuner->subject, plan, tuner->setup, error))
        return false;
    struct instance *usual = tuner->candidates->instance;
    struct instance *tuned =
        qrt_instance_create(job->region, plan, tuner->setup, tuner->inputs, error);
    struct contender both[] = {{qrt_instance_run, .user = usual},
                               {qrt_instance_run, .user = tuned}};
    struct race race = {both, 2, bench_options_of(job)->runs, RACE_MILLISECONDS, job->reporter};
    if (!tuned || !qrt_race(job->region, &race, error))
        return false;
    for (size_t i = 0; i < plan->output_count; i++) {
        const qrt_port *port = qrt_plan_output(plan, i);
        qrt_shape shape = qrt_context_output_shape(usual->context, i);
        if (memcmp(usual->outputs[i], tuned->outputs[i], qrt_tensor_bytes(port->type, &shape)) != 0)
            return qrt_fail(error, "output '%s' changed with the kernels; run 'qbench check'",
                            port->name);
    }
    qrt_warn_of_noise(job->reporter, both[0].times.spread);
    put_integer(job->result, "threads", (int64_t)qrt_context_threads(tuned->context));
    put_number(job->result, "untuned_p50_ms", both[0].times.p50);
    if (number_at(job->result, "changed_steps") == 0)
        return true; /* Any gain would be noise. */
    put_number(job->result, "tuned_p50_ms", both[1].times.p50);
    put_number(job->result, "speedup", both[0].times.p50 / both[1].times.p50);
    return true;
}

static bool choose_and_save(const struct tuner *tuner, const char *path, qrt_error *error) {
    const qrt_plan *plan = tuner->subject.plan;
    size_t size = sizeof(struct choices_header) + plan->step_count * sizeof(struct step_choice);
    struct choices_header *header = qrt_allocate(tuner->job->region, 1, size);
    struct step_choice *choices = (void *)(header + 1);
    json_t *changes = put_list(tuner->job->result, "choices");
    for (size_t i = 0; i < plan->step_count; i++)
        choices[i] = choose(tuner, i, changes);
    put_integer(tuner->job->result, "changed_steps", (int64_t)json_array_size(changes));
    *header = qrt_choices_header(plan, choices);
    return confirm(tuner, choices, error) &&
           qrt_job_write(tuner->job, path, (struct bytes){(void *)header, size}, error);
}

bool qrt_bench_tune(struct job *job, qrt_error *error) {
    const struct bench_options *options = bench_options_of(job);
    if (options->threads.count > 1 || options->batches.count > 1)
        return qrt_fail_as(error, QRT_BAD_OPTION, "tuning is for one --threads and one --batch");
    struct texts isas = qrt_host_tuned_isas(job->region);
    struct tuner tuner = {job,
                          .setup = {.isa = isas.items[isas.count - 1],
                                    .threads = options->threads.count ? *options->threads.items : 0,
                                    .batch = options->batches.count ? *options->batches.items : 0}};
    const char *path = qrt_tuning_path(job);
    put_text(job->result, "file", job->path);
    if (!qrt_job_open_plan(job, error) /* Refuses a model. */ ||
        !qrt_file_check_writable(job->region, path, error) || !qrt_host_describe(job, error) ||
        !qrt_subject_open(job, &tuner.subject, error) ||
        !qrt_subject_takes_batch(&tuner.subject, tuner.setup.batch, error))
        return false;
    put_text(job->result, "isa", tuner.setup.isa);
    put_text(job->result, "tuning", path);
    tuner.inputs = qrt_subject_inputs(job->region, &tuner.subject, tuner.setup.batch);
    for (size_t i = isas.count; i-- > 0;)
        if (!add_candidate(&tuner, isas.items[i], false, error))
            return false;
    return time_candidates(&tuner, error) && choose_and_save(&tuner, path, error);
}
