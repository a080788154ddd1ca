#include "runtime/choices.h"

#include "runtime/checksum.h"
#include "runtime/cpu.h"
#include "runtime/memory.h"
#include "runtime/plan.h"

#include <inttypes.h>

struct choices_header qrt_choices_header(const qrt_plan *plan, const struct step_choice *choices) {
    struct choices_header header = {
        .version = CHOICES_VERSION,
        .checksum = qrt_crc32c(choices, plan->step_count * sizeof *choices),
        .plan_checksum = plan->header->checksum,
        .cpu_model = qrt_cpu_model(),
        .cpu_features = qrt_cpu_features(),
        .step_count = (uint32_t)plan->step_count,
    };
    memcpy(header.magic, CHOICES_MAGIC, sizeof header.magic);
    return header;
}

bool qrt_plan_choose(qrt_plan *plan, const struct step_choice *choices, qrt_error *error) {
    if (plan->prepared_bytes > 0)
        return qrt_fail(error, "the plan has already been prepared; load its tuning first");
    for (size_t i = 0; i < plan->step_count; i++) {
        if (choices[i].features & ~qrt_cpu_features()) {
            qrt_error_set(error, QRT_FAILED, "its kernels need features that this CPU lacks");
            return qrt_with_step(error, plan, i);
        }
    }
    if (!plan->choices && !ALLOCATE(plan->choices, plan->step_count))
        return qrt_fail(error, "out of memory for the kernel choices");
    memcpy(plan->choices, choices, plan->step_count * sizeof *choices);
    return true;
}

static bool load(qrt_plan *plan, struct mapping file, qrt_error *error) {
    const struct choices_header *found = file.data;
    if (file.size < sizeof *found || memcmp(found->magic, CHOICES_MAGIC, sizeof found->magic) != 0)
        return qrt_fail(error, "it is not a tuning file");
    if (found->version != CHOICES_VERSION)
        return qrt_fail(error, "it has version %" PRIu32 ", but qrt %s reads version %d",
                        found->version, qrt_version(), CHOICES_VERSION);
    if (found->plan_checksum != plan->header->checksum || found->step_count != plan->step_count)
        return qrt_fail(error, "it is for another plan, of checksum %08" PRIx32 ", not %08" PRIx32,
                        found->plan_checksum, plan->header->checksum);
    const struct step_choice *choices = (const void *)(found + 1);
    size_t size = sizeof *found + plan->step_count * sizeof *choices;
    if (file.size != size)
        return qrt_fail(error, "it should have %zu bytes, but has %zu", size, file.size);
    struct choices_header expected = qrt_choices_header(plan, choices);
    if (found->checksum != expected.checksum)
        return qrt_fail(error, "it is damaged");
    if (found->cpu_model != expected.cpu_model || found->cpu_features != expected.cpu_features)
        return qrt_fail(error, "it was made on another kind of CPU");
    return qrt_plan_choose(plan, choices, error);
}

bool qrt_plan_load_tuning(qrt_plan *plan, const char *path, qrt_error *error) {
    struct mapping file;
    bool loaded = qrt_system_map_file(path, &file, error) && load(plan, file, error);
    qrt_system_unmap(&file);
    return loaded ||
           qrt_with_context(error, "%s (qbench tunes a plan on the CPU that runs it)", path);
}
