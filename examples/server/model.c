#include "model.h"

#include "failure.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

/* A plan runs correctly without its tuning, so a stale file is no reason to refuse it. */
static void adopt_tuning(qrt_plan *plan, const char *plan_path) {
    char path[PATH_MAX];
    qrt_error error;
    (void)snprintf(path, sizeof path, "%s.tuning", plan_path);
    if (access(path, F_OK) == 0 && !qrt_plan_load_tuning(plan, path, &error))
        (void)fprintf(stderr, "qrt-server: running untuned: %s\n", error.message);
}

static bool count_contexts(struct model *model, const qrt_plan *plan, qrt_error *error) {
    if (model->contexts > 0)
        return true;
    qrt_context *widest = qrt_context_create(plan, 0, error);
    if (!widest)
        return false;
    size_t cores = qrt_context_threads(widest);
    model->contexts = cores > model->threads ? cores / model->threads : 1;
    if (model->threads == 1)
        model->contexts *= 2; /* Or a core idles while a context passes to the next request. */
    qrt_context_destroy(widest);
    return true;
}

static bool is_abandoned(void *model) {
    return ((struct model *)model)->abandoned;
}

static struct edition *create_edition(struct model *model, qrt_plan *plan, qrt_error *error) {
    struct edition *edition = calloc(1, sizeof *edition + model->contexts * sizeof(qrt_context *));
    if (!edition) {
        qrt_plan_close(plan);
        (void)out_of_memory(error);
        return NULL;
    }
    edition->plan = plan;
    edition->holders = 1;
    pthread_mutex_init(&edition->lock, NULL);
    pthread_cond_init(&edition->returned, NULL);
    while (edition->idle_count < model->contexts) {
        qrt_context *context = qrt_context_create(plan, model->threads, error);
        if (!context) {
            edition_drop(edition);
            return NULL;
        }
        qrt_context_cancel_when(context, is_abandoned, model);
        edition->idle[edition->idle_count++] = context;
    }
    return edition;
}

static void replace_edition(struct model *model, struct edition *edition) {
    pthread_mutex_lock(&model->lock);
    struct edition *old = model->current;
    model->current = edition;
    pthread_mutex_unlock(&model->lock);
    if (old)
        edition_drop(old);
}

bool model_load(struct model *model, qrt_error *error) {
    qrt_plan *plan = qrt_plan_open(model->path, error);
    if (plan)
        adopt_tuning(plan, model->path);
    if (!plan || !qrt_plan_prepare(plan, SIZE_MAX, error) || !count_contexts(model, plan, error)) {
        qrt_plan_close(plan);
        return false;
    }
    struct edition *edition = create_edition(model, plan, error);
    if (edition)
        replace_edition(model, edition);
    return edition != NULL;
}

void model_unload(struct model *model) {
    replace_edition(model, NULL);
}

struct edition *model_hold(struct model *model) {
    pthread_mutex_lock(&model->lock);
    struct edition *edition = model->current;
    edition->holders++;
    pthread_mutex_unlock(&model->lock);
    return edition;
}

void edition_drop(struct edition *edition) {
    if (--edition->holders > 0)
        return;
    for (size_t i = 0; i < edition->idle_count; i++)
        qrt_context_destroy(edition->idle[i]);
    qrt_plan_close(edition->plan);
    pthread_cond_destroy(&edition->returned);
    pthread_mutex_destroy(&edition->lock);
    free(edition);
}

qrt_context *edition_borrow(struct edition *edition) {
    pthread_mutex_lock(&edition->lock);
    while (edition->idle_count == 0)
        pthread_cond_wait(&edition->returned, &edition->lock);
    qrt_context *context = edition->idle[--edition->idle_count];
    pthread_mutex_unlock(&edition->lock);
    return context;
}

void edition_return(struct edition *edition, qrt_context *context) {
    pthread_mutex_lock(&edition->lock);
    edition->idle[edition->idle_count++] = context;
    pthread_cond_signal(&edition->returned);
    pthread_mutex_unlock(&edition->lock);
}
