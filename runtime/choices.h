/* Kernel choices: for each step, the path and the weights that a tuning run found fastest on one
 * kind of CPU. They never change the output. By custom their file is the plan's name + ".tuning":
 * a choices_header, then a step_choice for each step, all little-endian. */
#ifndef QRT_RUNTIME_CHOICES_H
#define QRT_RUNTIME_CHOICES_H

#include "qrt/qrt.h"

#define CHOICES_MAGIC "\x89QTUNE\r\n"
enum { CHOICES_VERSION = 1 };

struct choices_header {
    char magic[8];
    uint32_t version;
    uint32_t checksum; /* CRC-32C of the choices that follow. */
    uint32_t plan_checksum;
    uint32_t cpu_model, cpu_features; /* As runtime/cpu.h gives them. */
    uint32_t step_count;
};
_Static_assert(sizeof(struct choices_header) == 32, "on disk");

/* A step runs as it would in a context created for `features`, on a plan that was prepared for
 * `features` or, with `direct`, on one that was not prepared. So those are what to time. */
struct step_choice {
    uint32_t features; /* Those of a row of qrt_kernel_paths, or all of this CPU's. */
    uint32_t direct;   /* 1 to go without derived weights, else 0. */
};
_Static_assert(sizeof(struct step_choice) == 8, "on disk");

/* The start of a file of `choices`, one for each step of the plan, for this CPU. */
struct choices_header qrt_choices_header(const qrt_plan *plan, const struct step_choice *choices);

/* Copies a choice for each step into a plan that is not prepared and has no context yet. They apply
 * wherever all of this CPU's features are in use, so a QRT_ISA that narrows them overrides them. */
bool qrt_plan_choose(qrt_plan *plan, const struct step_choice *choices, qrt_error *error);

#endif
