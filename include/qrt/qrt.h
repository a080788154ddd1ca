/* qrt: run a compiled plan.
 *
 *     qrt_error error;
 *     qrt_plan *plan = qrt_plan_open("model.qplan", &error);
 *     qrt_context *context = qrt_context_create(plan, 1, &error);
 *     qrt_run(context, (const void *[]){input}, (void *[]){output}, &error);
 *
 * A function that can fail returns false or NULL and fills `error`, which may be NULL.
 * The library never aborts, exits or prints. */
#ifndef QRT_QRT_H
#define QRT_QRT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__GNUC__)
#define QRT_API __attribute__((visibility("default")))
#else
#define QRT_API
#endif

#define QRT_MAX_RANK 8

/* The library's version, as "MAJOR.MINOR.PATCH". */
QRT_API const char *qrt_version(void);

typedef enum qrt_status {
    QRT_FAILED = 1,      /* Bad input, or a failure of the system. */
    QRT_BAD_OPTION = 2,  /* An option that is unknown, malformed or missing. */
    QRT_GOAL_MISSED = 3, /* Tuning ended without meeting its accuracy goal. */
    QRT_CANCELLED = 4,
} qrt_status;

typedef struct qrt_error {
    qrt_status status;
    char message[2044]; /* Names the culprit, what was expected and what was found. */
} qrt_error;

typedef enum qrt_type { QRT_F32 = 1, QRT_U8, QRT_S8, QRT_I32, QRT_I64, QRT_BOOL } qrt_type;

/* A tensor that crosses this API is dense and row-major, in the model's own layout. */
typedef struct qrt_shape {
    size_t rank;
    int64_t dims[QRT_MAX_RANK];
} qrt_shape;

/* An input or output. The library owns it, and later versions may add members at the end. */
typedef struct qrt_port {
    const char *name;
    qrt_type type;
    qrt_shape min, max; /* Equal, unless the plan has dynamic dimensions. */
    qrt_shape image;    /* Of one sample from qrt_plan_preprocess; rank 0 if it takes no images. */
} qrt_port;

/* Takes libqrt's memory from the host from now on, or with NULL from the system again. It holds
 * for the whole process, but not for mapped files and replicas. Call it while no plan is open.
 * `allocate` returns 64-byte aligned memory or NULL; `release` may be NULL. Both are called on the
 * threads that call qrt, and never during a run. */
typedef void *qrt_allocate_callback(void *user, size_t size);
typedef void qrt_release_callback(void *user, void *memory);
QRT_API void qrt_use_allocator(qrt_allocate_callback *allocate, qrt_release_callback *release,
                               void *user);

/* Plans: immutable, and shared between threads. */

typedef struct qrt_plan qrt_plan;

/* Maps the file and verifies it. */
QRT_API qrt_plan *qrt_plan_open(const char *path, qrt_error *error);

/* Uses `bytes` in place: they must be 64-byte aligned, and outlive the plan. */
QRT_API qrt_plan *qrt_plan_from_memory(const void *bytes, size_t size, qrt_error *error);

/* Adopts the kernels that qbench's tuning run chose for this plan on this kind of CPU. The outputs
 * do not change. Call it before the plan is prepared or has any context. After a failure the plan
 * is as it was. */
QRT_API bool qrt_plan_load_tuning(qrt_plan *plan, const char *path, qrt_error *error);

/* Builds derived weights that make some layers faster, using at most `budget` bytes. The outputs
 * do not change. Call it once, before the plan has any context. */
QRT_API bool qrt_plan_prepare(qrt_plan *plan, size_t budget, qrt_error *error);

#define QRT_THIS_NODE (-1) /* The NUMA node of the calling thread. */

/* An independent copy of a plan, with its tuning and derived weights, in a NUMA node's memory. */
QRT_API qrt_plan *qrt_plan_replicate(const qrt_plan *plan, int node, qrt_error *error);

QRT_API void qrt_plan_close(qrt_plan *plan);

QRT_API size_t qrt_plan_input_count(const qrt_plan *plan);
QRT_API size_t qrt_plan_output_count(const qrt_plan *plan);

/* These return NULL for an index out of range. */
QRT_API const qrt_port *qrt_plan_input(const qrt_plan *plan, size_t index);
QRT_API const qrt_port *qrt_plan_output(const qrt_plan *plan, size_t index);
QRT_API const char *qrt_plan_class_name(const qrt_plan *plan, size_t index);

/* Images. */

/* Decoded pixels of any size: grey (1 channel), RGB (3) or RGBA (4), 8 bits each. */
typedef struct qrt_image {
    const uint8_t *pixels;
    size_t width, height, channels;
    size_t row_bytes;
} qrt_image;

/* Where an image landed in the model's input: input_x = image_x * scale_x + shift_x. */
typedef struct qrt_transform {
    double scale_x, scale_y, shift_x, shift_y;
} qrt_transform;

/* Applies the plan's resize, crop or letterbox and normalisation to `image`, and writes one sample
 * of input number `input` to `sample`, which holds `size` bytes. Allocates nothing. `transform` may
 * be NULL. */
QRT_API bool qrt_plan_preprocess(const qrt_plan *plan, size_t input, const qrt_image *image,
                                 void *sample, size_t size, qrt_transform *transform,
                                 qrt_error *error);

/* Contexts: each belongs to one caller at a time. */

typedef struct qrt_context qrt_context;

/* `threads` = 0 asks for one per core that the process may use, within its cgroup's CPU limit.
 * The context starts out bound to each input's smallest shape. The environment variable QRT_ISA
 * selects the kernels; without it, the fastest that the CPU has. */
QRT_API qrt_context *qrt_context_create(const qrt_plan *plan, size_t threads, qrt_error *error);

QRT_API void qrt_context_destroy(qrt_context *context);

/* Binds the context to `shapes`, one for each input. If that fails, it keeps its old shapes. */
QRT_API bool qrt_context_bind(qrt_context *context, const qrt_shape *shapes, qrt_error *error);

/* Reserves memory for the largest shapes, so that binding never allocates again. */
QRT_API bool qrt_context_reserve(qrt_context *context, qrt_error *error);

/* The size of the buffer that a run needs for an output, whatever the data. */
QRT_API size_t qrt_context_output_bytes(const qrt_context *context, size_t index);

/* An output's shape. Where it depends on the data, this is its bound after binding and its true
 * shape after a run: size buffers by the function above. */
QRT_API qrt_shape qrt_context_output_shape(const qrt_context *context, size_t index);

/* The name of the kernels in use, as QRT_ISA spells it. */
QRT_API const char *qrt_context_isa(const qrt_context *context);

/* Runs the plan on the caller's buffers, one for each input and output. No output may overlap
 * another buffer. Allocates nothing. */
QRT_API bool qrt_run(qrt_context *context, const void *const *inputs, void *const *outputs,
                     qrt_error *error);

/* Fitting a context to its host. Each of these is optional, and changes no output. */

/* How many threads a run uses, the caller's included. */
QRT_API size_t qrt_context_threads(const qrt_context *context);

/* The working memory that the context needs: for the largest shapes once it has reserved. */
QRT_API size_t qrt_context_arena_bytes(const qrt_context *context);

/* Works in `memory`, which is 64-byte aligned, and releases the context's own. Binding then fails
 * if it needs more than `size` bytes. The memory holds nothing between runs, so contexts that never
 * run at once may share it. */
QRT_API bool qrt_context_use_arena(qrt_context *context, void *memory, size_t size,
                                   qrt_error *error);

/* Runs on the host's threads, or with NULL on qrt's again. The callback is a parallel for: it calls
 * `work(argument, index)` once for each index below `count`, on any threads and in any order, and
 * returns when all those calls have. A busy pool may make them one after another. */
typedef void qrt_work(void *argument, size_t index);
typedef void qrt_pool_callback(void *user, size_t count, qrt_work *work, void *argument);
QRT_API void qrt_context_use_pool(qrt_context *context, qrt_pool_callback *callback, void *user);

/* Keeps each thread of a run on one CPU until that run ends. `cpus` has a number for each thread,
 * from among the CPUs that the calling thread may use; NULL takes the first of those, core by core.
 */
QRT_API bool qrt_context_pin(qrt_context *context, const int *cpus, qrt_error *error);

/* Asks before each step of a run, on one of its threads. If the callback returns true, the run
 * fails with QRT_CANCELLED, and the context can run again. NULL stops asking. */
typedef bool qrt_cancel_callback(void *user);
QRT_API void qrt_context_cancel_when(qrt_context *context, qrt_cancel_callback *callback,
                                     void *user);

/* The size of a dense tensor; 0 for a shape that no tensor can have. */
QRT_API size_t qrt_tensor_bytes(qrt_type type, const qrt_shape *shape);

#ifdef __cplusplus
}
#endif

#endif
