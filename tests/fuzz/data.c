/* Data of every form, with its labels and preprocessing. */
#include "tests/fuzz/fuzz.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

enum { MAX_SAMPLES = 8 };

/* A list names files. Those outside the working folder are none of the fuzzer's business. */
static bool stays_inside(struct region *region, struct bytes file) {
    const char *text = qrt_text_decode(region, file);
    for (const char *at = text; at && (at = strpbrk(at, "/\\")); at++)
        if (at == text || !isalnum((unsigned char)at[-1]))
            return false;
    return true;
}

/* The seeds hold images, 1x3x4x4 floats, or rows of integers. */
static struct signature choose_signature(struct trial *trial) {
    static const qrt_port ports[] = {
        {"x", QRT_F32, {4, {1, 3, 4, 4}}, {4, {8, 3, 4, 4}}, {0}},
        {"z", QRT_I64, {2, {1, 1}}, {2, {1, 8}}, {0}},
        {"x", QRT_U8, {4, {2, 4, 4, 3}}, {4, {2, 4, 4, 3}}, {0}},
    };
    const size_t choices[][2] = {{0, 1}, {0, 1}, {0, 1}, {0, 2}, {1, 1}, {2, 1}};
    const size_t *choice = choices[random_between(&trial->random, 0, COUNT_OF(choices) - 1)];
    return (struct signature){&ports[choice[0]], choice[1],
                              NEW(trial->region, const struct preprocess *, 2), .classes = 3};
}

bool fuzz_data(struct trial *trial, qrt_error *error) {
    if (!stays_inside(trial->region, trial->file))
        return qrt_fail(error, "it may name a file elsewhere");
    struct data_request request = {trial->request.data, choose_signature(trial),
                                   random_between(&trial->random, 0, DATA_TO_RUN), trial->reporter};
    request.options.paths = (struct texts){&trial->path, 1};
    request.options.labels = access("labels", F_OK) == 0 ? "labels" : NULL;
    struct data data;
    if (!qrt_recipe_apply(&trial->request.recipe, &request.signature, trial->reporter, error) ||
        !qrt_data_open(trial->region, &request, &data, error))
        return false;
    struct selection selection = trial->request.selection;
    selection.limit = MAX_SAMPLES;
    return qrt_data_to_score(&data, selection, trial->reporter, error) &&
           qrt_data_to_calibrate(&data, selection, trial->reporter, error);
}
