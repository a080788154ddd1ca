/* The checks of STEP_ATTENTION's operands. */
#ifndef QRT_RUNTIME_STEPS_ATTENTION_H
#define QRT_RUNTIME_STEPS_ATTENTION_H

#include "runtime/steps/step.h"

/* `type` is that of the query, keys and values. */
bool qrt_attention_check_operands(const struct step *step, qrt_type type, qrt_error *error);
bool qrt_attention_check_gains(const struct step *step, qrt_error *error);

#endif
