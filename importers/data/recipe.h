/* From what the user says of preprocessing, and the shapes of the inputs, to what a plan stores. */
#ifndef QRT_IMPORTERS_DATA_RECIPE_H
#define QRT_IMPORTERS_DATA_RECIPE_H

#include "importers/data/data.h"

/* A height and a width, or one number. */
struct sides {
    size_t count;
    uint32_t values[2];
};

/* One number for each channel, or one for all. */
struct numbers {
    size_t count;
    float values[3];
};

/* Whatever is zero is left to the preset. */
struct recipe {
    const char *preset;
    struct sides resize, crop;
    bool letterbox;
    int filter, channels, layout; /* Each is 1 more than its value in struct preprocess. */
    struct numbers fill, scale, mean, deviation;
};

struct texts qrt_preset_names(struct region *region);

/* Sets the preprocessing of each input that is shaped like an image. An empty recipe changes only
 * u8 inputs that have none: they take pixels as they are. */
bool qrt_recipe_apply(const struct recipe *recipe, struct signature *signature,
                      struct reporter *reporter, qrt_error *error);

/* For messages: the options that usually suit an image input of this type. */
const char *qrt_preprocess_advice(qrt_type type);

#endif
