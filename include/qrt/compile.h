/* qrt: make a plan, score it and look inside it. These are the commands of `qrt`, as functions.
 *
 *     qrt_error error;
 *     qrt_options *options = qrt_options_create("compile", &error);
 *     qrt_options_set(options, "data", "photos", &error);
 *     qrt_options_set(options, "preprocess", "imagenet", &error);
 *     qrt_options_set(options, "output", "model.qplan", &error);
 *     qrt_compile("model.onnx", options, NULL, &error);
 *     qrt_options_destroy(options);
 *
 * Failures are reported as in qrt.h. Link with libqrt_compile and libqrt. */
#ifndef QRT_COMPILE_H
#define QRT_COMPILE_H

#include "qrt/qrt.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Options. Their names and values are those of the command's flags and of a config file's keys. */

typedef struct qrt_options qrt_options;

/* `command` is "compile", "run", "eval" or "inspect". */
QRT_API qrt_options *qrt_options_create(const char *command, qrt_error *error);
QRT_API void qrt_options_destroy(qrt_options *options);

/* Checks `value` and copies it. A switch takes "true" or "false". An option that holds a list grows
 * with each call; any other keeps its last value. */
QRT_API bool qrt_options_set(qrt_options *options, const char *name, const char *value,
                             qrt_error *error);

/* The library owns it, and later versions may add members at the end. */
typedef struct qrt_option {
    const char *group, *name;
    const char *value; /* The form of its value, such as "N" or "int8|fp32"; NULL for a switch. */
    const char *help;
} qrt_option;

/* Lists the options of the command. Returns NULL after the last. */
QRT_API const qrt_option *qrt_options_describe(const qrt_options *options, size_t index);

/* Callbacks. Each is called on the thread of the command, and gets its `user` back. */

typedef void qrt_warning_callback(void *user, const char *message);
QRT_API void qrt_options_on_warning(qrt_options *options, qrt_warning_callback *callback,
                                    void *user);

/* Returns false to stop: the command then fails with QRT_CANCELLED, and writes no file. */
typedef bool qrt_progress_callback(void *user, const char *stage, int64_t done, int64_t total);
QRT_API void qrt_options_on_progress(qrt_options *options, qrt_progress_callback *callback,
                                     void *user);

typedef struct qrt_array {
    qrt_type type;
    qrt_shape shape;
    const void *data;
} qrt_array;

/* Gives sample number `index`: an array for each of the model's inputs, valid until the next call,
 * and optionally its class. Samples are asked for in any order, and more than once. Returns false
 * for a bad sample. */
typedef bool qrt_sample_callback(void *user, size_t index, qrt_array *inputs, size_t input_count,
                                 int64_t *label);

/* Takes `count` samples from memory, where no "data" or "input" is set. */
QRT_API void qrt_options_on_sample(qrt_options *options, size_t count,
                                   qrt_sample_callback *callback, void *user);

/* Scores the outputs for one sample; higher is better. `label` is -1 if there is none, and
 * `fp32_outputs` is NULL in an "eval" without a baseline. NaN makes the command fail. */
typedef double qrt_metric_callback(void *user, const char *sample, int64_t label,
                                   const qrt_array *outputs, const qrt_array *fp32_outputs,
                                   size_t output_count);

/* Makes the mean of its scores the metric, where no "metric" is set. */
QRT_API void qrt_options_on_metric(qrt_options *options, qrt_metric_callback *callback, void *user);

/* Commands. Unless `result` is NULL it receives a JSON object, to be released with free(). After a
 * failure it receives NULL, except with QRT_GOAL_MISSED. */

QRT_API bool qrt_compile(const char *model, const qrt_options *options, char **result,
                         qrt_error *error);
QRT_API bool qrt_run_files(const char *plan, const qrt_options *options, char **result,
                           qrt_error *error);
QRT_API bool qrt_evaluate(const char *plan, const qrt_options *options, char **result,
                          qrt_error *error);
QRT_API bool qrt_inspect(const char *model_or_plan, const qrt_options *options, char **result,
                         qrt_error *error);

#ifdef __cplusplus
}
#endif

#endif
