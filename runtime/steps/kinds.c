/* The list of step kinds. */
#include "runtime/steps/step.h"

#define STEP_KINDS(X) X(STEP_CONV, qrt_step_conv)

#define X(code, kind) extern const struct step_kind kind;
STEP_KINDS(X)
#undef X

static const struct step_kind *const kinds[STEP_CODE_COUNT] = {
#define X(code, kind) [code] = &(kind),
    STEP_KINDS(X)
#undef X
};

const struct step_kind *qrt_step_kind(uint32_t code) {
    return code < STEP_CODE_COUNT ? kinds[code] : NULL;
}
