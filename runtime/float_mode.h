/* Whatever mode the host has set, qrt rounds to nearest, traps nothing and keeps denormals.
 * (x86 and Arm would flush different ones.) */
#ifndef QRT_RUNTIME_FLOAT_MODE_H
#define QRT_RUNTIME_FLOAT_MODE_H

#include <fenv.h>

/* Returns the calling thread's mode, for float_mode_leave. */
static inline fenv_t float_mode_enter(void) {
    fenv_t host;
    (void)fegetenv(&host);
    (void)fesetenv(FE_DFL_ENV);
    return host;
}

static inline void float_mode_leave(const fenv_t *host) {
    (void)fesetenv(host);
}

#endif
