#include "tests/kernels/image_case.h"

struct spot spot_of(const struct tensor *image, int64_t position) {
    int64_t pixel = position / image->shape[3], row = pixel / image->shape[2];
    return (struct spot){row / image->shape[1], row % image->shape[1], pixel % image->shape[2],
                         position % image->shape[3]};
}

float value_at(const struct tensor *image, struct spot spot) {
    const void *element = pixel_at(image, spot.batch, spot.y, spot.x, spot.channel);
    return image->type == QRT_F32 ? *(const float *)element : (float)*(const uint8_t *)element;
}

struct clamp whole_range(qrt_type type) {
    return type == QRT_F32 ? (struct clamp){-INFINITY, INFINITY} : (struct clamp){0, UINT8_MAX};
}

int64_t draw_channels(struct random *random) {
    static const int64_t usual[] = {16, 24, 32, 40, 58, 64, 72, 116, 144};
    if (random_one_in(random, 3))
        return usual[random_between(random, 0, COUNT_OF(usual) - 1)];
    return random_between(random, 1, random_one_in(random, 2) ? 4 : 70);
}

void add_special_floats(struct random *random, const struct tensor *tensor) {
    static const float specials[] = {0.0F, -0.0F, NAN, -NAN, INFINITY, -INFINITY};
    if (tensor->type != QRT_F32 || !random_one_in(random, 3))
        return;
    bool zeros = random_one_in(random, 2);
    for (int64_t i = 0; i < qrt_tensor_elements(tensor); i++)
        if (zeros || random_one_in(random, 20))
            *(float *)element_at(tensor, i) =
                specials[random_between(random, 0, zeros ? 1 : COUNT_OF(specials) - 1)];
}
