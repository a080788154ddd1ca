#include "tests/soak/host_pool.h"

#include <pthread.h>

enum { POOL_THREADS = 4 };

struct loop {
    qrt_work *work;
    void *argument;
    size_t unstarted, unfinished;
    struct loop *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static struct loop *waiting; /* The loops with calls that have not started. */
static bool stopping;
static pthread_t threads[POOL_THREADS];

/* With the lock held, except while it works. */
static void make_one_call(struct loop *loop) {
    size_t index = --loop->unstarted;
    if (index == 0) {
        struct loop **link = &waiting;
        while (*link != loop)
            link = &(*link)->next;
        *link = loop->next;
    }
    pthread_mutex_unlock(&lock);
    loop->work(loop->argument, index);
    pthread_mutex_lock(&lock);
    loop->unfinished--;
    pthread_cond_broadcast(&changed);
}

static void *attend(void *unused) {
    pthread_mutex_lock(&lock);
    while (!stopping) {
        if (waiting)
            make_one_call(waiting);
        else
            pthread_cond_wait(&changed, &lock);
    }
    pthread_mutex_unlock(&lock);
    return unused;
}

void host_pool_for(void *user, size_t count, qrt_work *work, void *argument) {
    (void)user;
    pthread_mutex_lock(&lock);
    struct loop loop = {work, argument, count, count, waiting};
    waiting = &loop;
    pthread_cond_broadcast(&changed);
    while (loop.unstarted > 0)
        make_one_call(&loop);
    while (loop.unfinished > 0)
        pthread_cond_wait(&changed, &lock);
    pthread_mutex_unlock(&lock);
} // NOLINT(clang-analyzer-core.StackAddressEscape): its last call unlinked the loop.

bool host_pool_start(void) {
    for (size_t i = 0; i < POOL_THREADS; i++)
        if (pthread_create(&threads[i], NULL, attend, NULL) != 0)
            return false;
    return true;
}

void host_pool_stop(void) {
    pthread_mutex_lock(&lock);
    stopping = true;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
    for (size_t i = 0; i < POOL_THREADS; i++)
        pthread_join(threads[i], NULL);
}
