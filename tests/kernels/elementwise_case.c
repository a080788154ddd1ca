#include "tests/kernels/elementwise_case.h"

#include <float.h>

static int64_t draw_length(struct random *random) {
    switch (random_between(random, 0, 4)) {
    case 0:
    case 1:
        return random_between(random, 1, 4);
    case 2:
        return 8 * random_between(random, 1, 12);
    case 3:
        return random_between(random, 5, 40);
    default:
        return random_between(random, 1, 300);
    }
}

struct shape draw_shape(struct trial *trial) {
    struct random *random = &trial->random;
    struct shape shape = {0};
    shape.rank = (int)(random_one_in(random, 8) ? random_between(random, 0, QRT_MAX_RANK)
                                                : random_between(random, 2, 4));
    int64_t room = random_one_in(random, 40) ? 100000 : 3000;
    int first = (int)random_between(random, 0, QRT_MAX_RANK);
    for (int i = 0; i < shape.rank; i++) {
        int64_t length = draw_length(random);
        if (room > 10000 && i == shape.rank - 1) /* Enough for several tiles and tasks. */
            length = room;
        shape.dims[(first + i) % shape.rank] = length = min_i64(length, room);
        room /= length;
    }
    return shape;
}

qrt_type draw_u8_or_f32(struct trial *trial) {
    return random_one_in(&trial->random, 2) ? QRT_U8 : QRT_F32;
}

struct tensor *draw_output(struct trial *trial, qrt_type type, const struct shape *shape) {
    static const unsigned layouts[] = {DENSE, STRIDED, PERMUTED, STRIDED | PERMUTED};
    unsigned layout = layouts[random_between(&trial->random, 0, COUNT_OF(layouts) - 1)];
    return trial_tensor(trial, type, layout, shape->rank, shape->dims);
}

struct tensor *draw_input(struct trial *trial, qrt_type type, const struct shape *shape) {
    static const float specials[] = {0,       -0.0F,    INFINITY, -INFINITY, NAN,  -NAN,
                                     FLT_MAX, -FLT_MAX, 0.5F,     1.5F,      2.5F, 3e9F};
    struct random *random = &trial->random;
    struct shape stored = *shape;
    bool broadcast = random_one_in(random, 4);
    for (int axis = 0; broadcast && axis < shape->rank; axis++)
        if (random_one_in(random, 2))
            stored.dims[axis] = 1;
    struct tensor *input = draw_output(trial, type, &stored);
    int64_t elements = qrt_tensor_elements(input);
    for (int64_t i = 0; type == QRT_F32 && i < (elements + trial->index % 16) / 16; i++) {
        float *place = element_at(input, random_between(random, 0, elements - 1));
        *place = specials[random_between(random, 0, COUNT_OF(specials) - 1)];
    }
    for (int axis = 0; axis < shape->rank; axis++) {
        input->strides[axis] *= stored.dims[axis] == shape->dims[axis];
        input->shape[axis] = shape->dims[axis];
    }
    return input;
}

float load_value(const struct tensor *tensor, int64_t position) {
    const void *place = element_at(tensor, position);
    return tensor->type == QRT_U8 ? (float)*(const uint8_t *)place : *(const float *)place;
}

void store_value(const struct tensor *tensor, int64_t position, float value, struct clamp clamp) {
    void *place = element_at(tensor, position);
    if (tensor->type == QRT_U8)
        *(uint8_t *)place =
            (uint8_t)(isnan(value) ? clamp.low : nearbyintf(clamp_float(value, clamp)));
    else
        *(float *)place = isnan(value) ? NAN : clamp_float(value, clamp);
}

float ramp_value(const struct soft_ramp *ramp, float x) {
    float a = fminf(fabsf(x), ramp->reach), p = 0;
    for (int i = 0; i < RAMP_TERMS; i++)
        p = fmaf(p, a, ramp->series[i]);
    p *= p;
    p *= p;
    return fmaf(-a, p * p, x < 0 ? 0 : x);
}

bool step_gives(struct trial *trial, enum step_code code, struct step *step,
                const struct tensor *expected) {
    return trial_run(trial, code, step, false) && trial_compare(trial, expected, step->outputs[0]);
}
