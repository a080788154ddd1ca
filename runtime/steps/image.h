/* What the steps that walk the pixels of images share. */
#ifndef QRT_RUNTIME_STEPS_IMAGE_H
#define QRT_RUNTIME_STEPS_IMAGE_H

#include "runtime/steps/step.h"

/* In elements. An axis of one element may claim any stride, so it gets 0, which is safe to scale.
 */
static inline int64_t image_stride(const struct tensor *image, int axis) {
    return image->shape[axis] > 1 ? image->strides[axis] : 0;
}

static inline int64_t image_type_bytes(const struct tensor *image) {
    return image->type == QRT_F32 ? (int64_t)sizeof(float) : 1;
}

static inline uint8_t *image_pixel(const struct tensor *image, int64_t batch, int64_t y,
                                   int64_t x) {
    int64_t offset = batch * image->strides[0] + y * image->strides[1] + x * image->strides[2];
    return (uint8_t *)image->data + offset * image_type_bytes(image);
}

/* The type that an operand which may be u8 or f32 is held to. */
static inline qrt_type byte_or_float(const struct tensor *tensor) {
    return tensor->type == QRT_F32 ? QRT_F32 : QRT_U8;
}

/* Checks that the first input and the output are images that differ only in height and width. */
static inline bool expect_like_images(const struct step *step, qrt_error *error) {
    const struct tensor *input = step->inputs[0], *output = step->outputs[0];
    if (!qrt_expect_image(input, "input", byte_or_float(input), error) ||
        !qrt_expect_image(output, "output", input->type, error))
        return false;
    if (input->shape[0] != output->shape[0] || input->shape[3] != output->shape[3])
        return qrt_fail(
            error, "the output should have the batch and channels of the %s input, but is %s",
            qrt_shape_text(4, input->shape).text, qrt_shape_text(4, output->shape).text);
    return true;
}

#endif
