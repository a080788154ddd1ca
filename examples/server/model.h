/* The model being served. Each load of its file is an edition: a plan and a pool of contexts. A
 * request keeps the edition that it began with, so a reload drops none. */
#ifndef SERVER_MODEL_H
#define SERVER_MODEL_H

#include <qrt/qrt.h>

#include <pthread.h>
#include <stdatomic.h>

struct edition {
    qrt_plan *plan;
    atomic_size_t holders;
    pthread_mutex_t lock;
    pthread_cond_t returned;
    size_t idle_count;
    qrt_context *idle[];
};

struct model {
    const char *name, *path;
    size_t contexts, threads; /* No contexts asks for as many as fill the cores. */
    atomic_bool abandoned;    /* Cancels every run. */
    pthread_mutex_t lock;     /* Guards `current`. */
    struct edition *current;
};

/* Loads the file, for the first time or again. After a failure the last edition stays. */
bool model_load(struct model *model, qrt_error *error);
void model_unload(struct model *model);

struct edition *model_hold(struct model *model);
void edition_drop(struct edition *edition);

/* Waits for a context to be idle. */
qrt_context *edition_borrow(struct edition *edition);
void edition_return(struct edition *edition, qrt_context *context);

#endif
