/* What this CPU can run, and which of the kernel table's paths to use. */
#ifndef QRT_RUNTIME_CPU_H
#define QRT_RUNTIME_CPU_H

#include "kernels/kernels.h"
#include "qrt/qrt.h"

/* The set of enum cpu_feature that both the CPU and the operating system support. */
unsigned qrt_cpu_features(void);

/* A number that differs between designs of CPU, or 0 if there is none to be had. */
uint32_t qrt_cpu_model(void);

/* Whether this is a Zen 5 or later, where one core draws on L3 and memory at twice the usual rate.
 */
bool qrt_cpu_streams_fast(void);

/* Narrows `available` to the features of the path that QRT_ISA would call `isa`. NULL or "" keeps
 * them all. A name that is unknown, or that needs more than is available, is an error. */
bool qrt_isa_features(const char *isa, unsigned available, unsigned *features, qrt_error *error);

/* The features that the environment variable QRT_ISA leaves of this CPU's. */
bool qrt_chosen_features(unsigned *features, qrt_error *error);

/* The best path that `features` allows, as QRT_ISA spells it. */
const char *qrt_isa_name(unsigned features);

#endif
