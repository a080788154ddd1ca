/* The fp32 engine: runs a graph that is neither quantized nor fused. Convolutions and dense layers
 * run on oneDNN, and every other op on its own plain loop. */
#ifndef QRT_CALIB_OBSERVE_ENGINE_H
#define QRT_CALIB_OBSERVE_ENGINE_H

#include "calib/observe/layer.h"

struct engine;

/* Sees each input, then each value as it is computed. What it writes to `array`, later nodes read.
 */
struct observer {
    void (*on_value)(void *user, const struct value *value, const struct array *array);
    void *user;
};

/* Sets the calling thread's OpenMP team, which oneDNN uses too, until `region` is cleared. 0 asks
 * for one thread on each core. */
void qrt_use_threads(struct region *region, int64_t threads);

/* The engine lives in `region`, and `graph` must not change while it is in use. */
struct engine *qrt_engine_create(struct region *region, const struct graph *graph, int64_t threads);

/* Runs the graph on one array for each of its inputs, whose shapes may differ from run to run.
 * Returns an array for each output, valid until the next run, or NULL. `observer` may be NULL. */
const struct array *qrt_engine_run(struct engine *engine, const struct array *inputs,
                                   const struct observer *observer, qrt_error *error);

const struct graph *qrt_engine_graph(const struct engine *engine);

/* The dimension table's values in the latest run. */
const int64_t *qrt_engine_dims(const struct engine *engine);

/* The rest is for an observer, while it is being shown `value`. */

/* Finishes the run as if `value` held `contents`, and returns the outputs that this gives, valid
 * until the next fork; or NULL. The run itself then goes on undisturbed. Not for a graph
 * with loops, whose variables a fork would change. */
const struct array *qrt_engine_fork(struct engine *engine, const struct value *value,
                                    const float *contents, qrt_error *error);

/* Computes what `value`, the output of a weighted node, would hold with other weights. */
bool qrt_engine_try_weights(struct engine *engine, const struct value *value,
                            struct layer_weights weights, float *contents, qrt_error *error);

#endif
