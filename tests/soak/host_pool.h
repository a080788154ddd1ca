/* A thread pool such as a host would have: a few threads, shared by all its callers. */
#ifndef QRT_TESTS_SOAK_HOST_POOL_H
#define QRT_TESTS_SOAK_HOST_POOL_H

#include <qrt/qrt.h>

bool host_pool_start(void);
void host_pool_stop(void);

/* A qrt_pool_callback. The caller works too. */
void host_pool_for(void *user, size_t count, qrt_work *work, void *argument);

#endif
