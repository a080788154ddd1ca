/* Which of a file's named arrays or features is which input, and which holds the labels. */
#include "importers/data/source.h"
#include "kernels/common.h"

#include <string.h>

struct texts qrt_input_names(struct region *region, const struct signature *signature) {
    struct texts names = {NEW(region, const char *, signature->input_count),
                          signature->input_count};
    for (size_t i = 0; i < names.count; i++)
        names.items[i] = signature->inputs[i].name;
    return names;
}

const char *qrt_data_target(const struct signature *signature, const char *text, int *input) {
    for (*input = 0; *input < (int)signature->input_count; ++*input) {
        size_t length = strlen(signature->inputs[*input].name);
        if (strncmp(text, signature->inputs[*input].name, length) == 0 && text[length] == '=')
            return text + length + 1;
    }
    *input = EVERY_INPUT;
    return text;
}

bool qrt_source_fills(const struct source *source, int input) {
    return source->input == EVERY_INPUT || source->input == input;
}

static bool fills_one(const struct source *source) {
    return source->input != EVERY_INPUT || source->request->signature.input_count == 1;
}

bool qrt_sole_input(const struct source *source, struct region *region, int *input,
                    qrt_error *error) {
    *input = source->input == EVERY_INPUT ? 0 : source->input;
    return fills_one(source) ||
           qrt_fail(error,
                    "it fills one input, and the model has %s; give each as INPUT=PATH, or use an "
                    ".npz file with an array for each",
                    qrt_text_list(region, qrt_input_names(region, &source->request->signature)));
}

static bool find_named(struct region *region, struct texts names, const char *name, int *place,
                       qrt_error *error) {
    *place = qrt_text_find(names, name);
    return *place >= 0 ||
           qrt_fail(error, "it has no '%s', only %s", name, qrt_text_list(region, names));
}

bool qrt_find_label_feature(struct region *region, const struct data_request *request,
                            struct texts names, int *place, qrt_error *error) {
    static const char *const usual[] = {"labels", "label", "image/class/label", "image_class", "y"};
    if (request->options.label_feature)
        return find_named(region, names, request->options.label_feature, place, error);
    struct texts inputs = qrt_input_names(region, &request->signature);
    *place = -1;
    for (size_t i = 0; i < COUNT_OF(usual) && *place < 0; i++)
        if (qrt_text_find(inputs, usual[i]) < 0)
            *place = qrt_text_find(names, usual[i]);
    return true;
}

static const char *requested_feature(const struct source *source, int input) {
    struct texts features = source->request->options.features;
    for (size_t i = 0; i < features.count; i++) {
        int target = EVERY_INPUT;
        const char *name = qrt_data_target(&source->request->signature, features.items[i], &target);
        if (target == input || (target == EVERY_INPUT && fills_one(source)))
            return name;
    }
    return NULL;
}

bool qrt_find_feature(const struct source *source, struct region *region, struct texts names,
                      int input, int *place, qrt_error *error) {
    static const char *const usual[] = {"image/encoded", "image", "images", "image_raw", "x"};
    const char *requested = requested_feature(source, input);
    if (requested)
        return find_named(region, names, requested, place, error);
    const char *name = source->request->signature.inputs[input].name;
    *place = qrt_text_find(names, name);
    for (size_t i = 0; i < COUNT_OF(usual) && *place < 0 && fills_one(source); i++)
        *place = qrt_text_find(names, usual[i]);
    if (*place >= 0)
        return true;
    int label = -1;
    if (!qrt_find_label_feature(region, source->request, names, &label, error))
        return false;
    *place = label == 0;
    return (fills_one(source) && names.count == (label < 0 ? 1U : 2U)) ||
           qrt_fail(error,
                    "it has nothing named for input '%s', only %s; choose with --feature %s=NAME",
                    name, qrt_text_list(region, names), name);
}
