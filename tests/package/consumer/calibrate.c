/* calibrate PLAN: compiles the model in the current folder, which is examples/fashion. */
#include <qrt/compile.h>

#include <stdio.h>

int main(int count, char **words) {
    if (count != 2)
        return 2;
    qrt_error error;
    qrt_options *options = qrt_options_create("compile", &error);
    bool done = options && qrt_options_set(options, "data", "calibration.npz", &error) &&
                qrt_options_set(options, "labels", "labels.txt", &error) &&
                qrt_options_set(options, "preprocess", "unit", &error) &&
                qrt_options_set(options, "output", words[1], &error) &&
                qrt_compile("model.onnx", options, NULL, &error);
    qrt_options_destroy(options);
    qrt_plan *plan = done ? qrt_plan_open(words[1], &error) : NULL;
    int status = plan == NULL;
    if (!plan)
        (void)fprintf(stderr, "%s\n", error.message);
    qrt_plan_close(plan);
    return status;
}
