#include "metrics.h"

#include <stdio.h>
#include <stdlib.h>

char *metrics_text(const struct metrics *metrics, const char *model) {
    const struct {
        const char *name, *type, *help;
        double value;
    } rows[] = {
        {"inferences_total", "counter", "Inference requests that were answered.",
         (double)metrics->inferences},
        {"inference_failures_total", "counter", "Inference requests that were refused or failed.",
         (double)metrics->failed_inferences},
        {"inference_seconds_total", "counter",
         "Time from the whole request to its answer, with the wait for a context.",
         (double)metrics->inference_nanoseconds / 1e9},
        {"reloads_total", "counter", "Reloads that took effect.", (double)metrics->reloads},
        {"reload_failures_total", "counter", "Reloads that left the last plan in place.",
         (double)metrics->failed_reloads},
        {"open_requests", "gauge", "Requests under way, this one included.",
         (double)metrics->open_requests},
    };
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return NULL;
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
        (void)fprintf(stream, "# HELP qrt_%s %s\n# TYPE qrt_%s %s\nqrt_%s{model=\"%s\"} %.15g\n",
                      rows[i].name, rows[i].help, rows[i].name, rows[i].type, rows[i].name, model,
                      rows[i].value);
    if (fclose(stream) == 0)
        return text;
    free(text);
    return NULL;
}
