/* A step: a driver that checks its operands, cuts its work into tasks and calls kernels.
 *
 * Tasks are independent: they run in any order on any thread, and give the same bytes however the
 * work was cut. A step holds no barrier, lock, allocation or OpenMP call. */
#ifndef QRT_RUNTIME_STEPS_STEP_H
#define QRT_RUNTIME_STEPS_STEP_H

#include "kernels/kernels.h"
#include "runtime/error.h"
#include "runtime/steps/params.h"
#include "runtime/tensor.h"

enum { STEP_MAX_INPUTS = 8, STEP_MAX_OUTPUTS = 4 };

/* What a step may shape its work by. None of it changes the output. */
struct machine {
    struct kernels kernels;
    int64_t threads;
    int64_t l1_bytes, l2_bytes, l3_bytes; /* Data caches: one core's L1 and L2, and its L3. */
    int l3_rate, memory_rate; /* The bytes in a cycle that one core can stream from each. */
};

/* The executor has checked that each operand lies inside its buffer, that required operands are
 * there, and that inputs have READ_SLACK unless the kind reads exactly. All else is untrusted until
 * the step has checked it. A step whose outputs are empty is neither bound nor run. */
struct step {
    const void *params;
    const struct tensor *inputs[STEP_MAX_INPUTS]; /* NULL where absent. */
    const struct tensor *outputs[STEP_MAX_OUTPUTS];
    const struct machine *machine;
    const int64_t *dims; /* The dimension table's values. */
    uint32_t dim_count;
    const void *prepared; /* What `prepare` built, or NULL. */

    /* Filled by `bind`. */
    void *state; /* The kind's state_bytes, owned by the context. */
    int64_t task_count;
    int64_t scratch_bytes; /* For each worker. */
    int64_t macs;          /* Multiply-adds of a convolution or matmul, else 0. */
    const char *variant;   /* Which algorithm it chose, for profiles. May be NULL. */
};

/* For a step with multiply-adds, whose first two operands are its activations and its weights. */
static inline bool step_multiplies_integers(const struct step *step) {
    return step->inputs[0]->type != QRT_F32 || step->inputs[1]->type != QRT_F32;
}

/* What a step would derive from its weights, and what that would gain. */
struct derived_weights {
    int64_t bytes; /* 0 if nothing pays on this machine. */
    double saved_cycles;
};

struct step_kind {
    const char *name;
    size_t params_bytes, state_bytes;
    int required_inputs, max_inputs, output_count;
    bool reads_exactly; /* So its inputs may be the caller's buffers. */

    /* Checks the parameters and the operands' types, shapes and strides, and plans the work.
     * Called at every change of shape, so it reads no weights. */
    bool (*bind)(struct step *step, qrt_error *error);

    /* Optional. Checks the contents of constant operands, on a bound step as a plan opens. Of the
     * other operands it may rely on the last axis alone, and not on a vector's length: where that
     * axis varies, it is called again. */
    bool (*check_constants)(const struct step *step, qrt_error *error);

    /* Optional. Checks the inputs' contents before each run, which must be safe even so. */
    bool (*check_data)(const struct step *step, qrt_error *error);

    /* `scratch` is the worker's own: 64-byte aligned, with READ_SLACK, holding anything. */
    void (*run)(const struct step *step, int64_t task, void *scratch);

    /* Optional, both on a bound step. `memory` is 64-byte aligned and serves every shape. */
    struct derived_weights (*offer)(const struct step *step);
    void (*prepare)(const struct step *step, void *memory);
};

/* NULL for a code that is no kind's. */
const struct step_kind *qrt_step_kind(uint32_t code);

/* Checks that name the operand by its `role`. A rank of -1 accepts any. */
bool qrt_expect_tensor(const struct tensor *tensor, const char *role, qrt_type type, int rank,
                       qrt_error *error);
bool qrt_expect_image(const struct tensor *tensor, const char *role, qrt_type type,
                      qrt_error *error);
bool qrt_expect_vector(const struct tensor *tensor, const char *role, qrt_type type, int64_t length,
                       qrt_error *error);
bool qrt_expect_same_shape(const struct tensor *tensor, const char *role, const struct tensor *like,
                           qrt_error *error);
bool qrt_expect_grid(struct grid grid, const char *role, qrt_error *error);
bool qrt_expect_clamp(struct clamp clamp, qrt_type output, qrt_error *error);
bool qrt_expect_window(const struct window *window, qrt_error *error);

/* Checks that `output` has `input`'s batch, and that each of its windows lies inside `input`. */
bool qrt_expect_windows_inside(const struct window *window, const struct tensor *input,
                               const struct tensor *output, qrt_error *error);

/* Reads a dimension that the parameters name, which must be in 0..INT32_MAX. */
bool qrt_step_dim(const struct step *step, dim_id id, int64_t *value, qrt_error *error);

/* How many tasks to cut `units` pieces of work into, when together they take about `cycles`. */
int64_t qrt_step_task_count(const struct step *step, int64_t units, int64_t cycles);

struct range {
    int64_t begin, end;
};

/* Part `index` of 0..units, cut evenly in `parts`. Rows times blocks of rows can exceed 2^63. */
static inline struct range range_part(int64_t units, int64_t parts, int64_t index) {
    const unsigned __int128 before = (unsigned __int128)units * index;
    return (struct range){(int64_t)(before / parts), (int64_t)((before + units) / parts)};
}

#endif
