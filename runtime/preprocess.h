/* From decoded pixels to one sample of a model's input. Calibration and serving share this code. */
#ifndef QRT_RUNTIME_PREPROCESS_H
#define QRT_RUNTIME_PREPROCESS_H

#include "qrt/qrt.h"

enum image_fit {
    FIT_STRETCH,    /* Resize to resize[], then crop the centre. */
    FIT_SHORT_SIDE, /* Resize the short side to resize[0], then crop the centre. */
    FIT_LETTERBOX,  /* Resize to fit inside size[], centre, and fill the rest. */
    FIT_CROP,       /* Only crop the centre. */
};

enum image_filter {
    FILTER_BILINEAR,    /* As Pillow: widened when shrinking. */
    FILTER_BICUBIC,     /* As Pillow. */
    FILTER_BILINEAR_TF, /* As tf.image.resize: two taps, half-pixel centres. */
};

enum image_channels { CHANNELS_RGB, CHANNELS_BGR, CHANNELS_GRAY };
enum image_layout { LAYOUT_CHW, LAYOUT_HWC };

/* As a plan stores it. Sizes are height, then width.
 * An element is (pixel * scale - mean[c]) / deviation[c], with c in the model's channel order. */
struct preprocess {
    uint32_t fit, filter, channels, layout;
    uint32_t resize[2];
    uint32_t size[2]; /* The sample's. */
    float fill;       /* A letterbox's pixel value. */
    float scale, mean[3], deviation[3];
};
_Static_assert(sizeof(struct preprocess) == 64, "on disk");

/* Checks stored or configured settings. */
bool qrt_preprocess_check(const struct preprocess *preprocess, qrt_error *error);

/* Writes `size` bytes of `type` to `sample`. Allocates nothing. `transform` may be NULL. */
bool qrt_preprocess(const struct preprocess *preprocess, const qrt_image *image, qrt_type type,
                    void *sample, size_t size, qrt_transform *transform, qrt_error *error);

#endif
