/* STEP_DEPTHWISE and STEP_FLOAT_DEPTHWISE. */
#include "kernels/depthwise/weights.h"
#include "tests/kernels/image_case.h"

#include <string.h>

struct depthwise_case {
    struct conv_params params;
    struct step step;
    struct depthwise_shape shape;
    const struct tensor *weights; /* Before packing: s8 [channels][taps]. */
};

static struct window draw_window(struct random *random) {
    uint32_t size = random_one_in(random, 2) ? 3 : 5, stride = random_one_in(random, 2) ? 1 : 2;
    struct window window = {{size, size}, {stride, stride}, {1, 1}};
    for (int axis = 0; axis < 2; axis++) {
        if (random_one_in(random, 3)) {
            window.size[axis] = (uint32_t)random_between(random, 1, 8);
            window.stride[axis] = (uint32_t)random_between(random, 1, 5);
        }
        if (random_one_in(random, 8))
            window.dilation[axis] = (uint32_t)random_between(random, 2, 4);
    }
    return window;
}

static void draw_images(struct trial *trial, qrt_type type, struct depthwise_case *conv) {
    struct random *random = &trial->random;
    struct window window = draw_window(random);
    int64_t channels = draw_channels(random);
    int64_t multiplier = channels < 40 && random_one_in(random, 5)
                             ? random_between(random, 2, channels < 4 ? 20 : 4)
                             : 1;
    int64_t outputs[2] = {random_between(random, 1, 14), random_between(random, 1, 16)}, inputs[2];
    if (random_one_in(random, 5)) {
        outputs[0] = random_between(random, 1, 4);
        outputs[1] = random_between(random, 17, 70);
    }
    for (int axis = 0; axis < 2; axis++)
        inputs[axis] = (outputs[axis] - 1) * window.stride[axis] +
                       (window.size[axis] - 1) * window.dilation[axis] + 1 +
                       random_one_in(random, 4);
    int64_t batch = random_one_in(random, 6) ? 2 : 1;
    *conv = (struct depthwise_case){
        .params = {.window = window,
                   .groups = (uint32_t)channels,
                   .clamp = trial_clamp(trial, type)},
        .step.params = &conv->params,
        .shape = {channels * multiplier, window.size[0], window.size[1]},
    };
    conv->step.inputs[CONV_INPUT] =
        trial_tensor(trial, type, STRIDED | SLACK, SHAPE(batch, inputs[0], inputs[1], channels));
    conv->step.outputs[0] = trial_tensor(
        trial, type, STRIDED, SHAPE(batch, outputs[0], outputs[1], conv->shape.channels));
}

/* Mostly such that outputs spread over a byte; sometimes far too large for an int32. */
static struct tensor *draw_constants(struct trial *trial, struct depthwise_shape shape) {
    struct random *random = &trial->random;
    int64_t bytes =
        divide_up(shape.channels, CHANNEL_BLOCK) * (int64_t)sizeof(struct channel_block);
    struct tensor *constants = trial_tensor(trial, QRT_U8, CONSTANT, SHAPE(bytes));
    struct channel_block *blocks = memset(constants->data, 0, (size_t)bytes);
    bool wild = random_one_in(random, 8);
    float scale = 0.01F / sqrtf((float)(shape.height * shape.width));
    for (int64_t channel = 0; channel < shape.channels; channel++) {
        struct channel_block *block = &blocks[channel / CHANNEL_BLOCK];
        int64_t i = channel % CHANNEL_BLOCK;
        block->initial[i] = (int32_t)random_between(random, -20000, 20000);
        block->scale[i] = random_one_in(random, 8) ? 0x1p-9F : random_float(random, -scale, scale);
        block->offset[i] = (float)random_between(random, 0, 510) / 2;
        if (wild && random_one_in(random, 20))
            block->initial[i] = (int32_t)random_between(random, INT32_MIN, INT32_MAX);
        if (wild && random_one_in(random, 20))
            (random_one_in(random, 2) ? block->scale : block->offset)[i] =
                ldexpf(random_float(random, -1, 1), (int)random_between(random, 0, 40));
    }
    return constants;
}

static void draw_byte_case(struct trial *trial, struct depthwise_case *conv) {
    draw_images(trial, QRT_U8, conv);
    struct depthwise_shape shape = conv->shape;
    conv->weights =
        trial_tensor(trial, QRT_S8, DENSE, SHAPE(shape.channels, shape.height * shape.width));
    struct tensor *packed =
        trial_tensor(trial, QRT_S8, CONSTANT, SHAPE(qrt_depthwise_packed_bytes(shape)));
    qrt_depthwise_pack(shape, conv->weights->data, packed->data);
    conv->step.inputs[CONV_WEIGHTS] = packed;
    conv->step.inputs[CONV_CONSTANTS] = draw_constants(trial, shape);
    if (random_one_in(&trial->random, 4))
        conv->step.inputs[CONV_TABLE] = trial_tensor(trial, QRT_U8, CONSTANT, SHAPE(256));
}

static float tap_input(const struct depthwise_case *conv, struct spot output, int64_t tap) {
    const struct window *window = &conv->params.window;
    output.y = output.y * window->stride[0] + tap / conv->shape.width * window->dilation[0];
    output.x = output.x * window->stride[1] + tap % conv->shape.width * window->dilation[1];
    output.channel /= conv->shape.channels / conv->params.groups;
    return value_at(conv->step.inputs[CONV_INPUT], output);
}

bool check_depthwise(struct trial *trial) {
    struct depthwise_case conv;
    draw_byte_case(trial, &conv);
    const struct tensor *expected = trial_copy(trial, conv.step.outputs[0]);
    const struct tensor *table = conv.step.inputs[CONV_TABLE];
    const struct channel_block *blocks = conv.step.inputs[CONV_CONSTANTS]->data;
    const int8_t *weights = conv.weights->data;
    int64_t taps = conv.shape.height * conv.shape.width;
    for (int64_t i = 0; i < qrt_tensor_elements(expected); i++) {
        struct spot spot = spot_of(expected, i);
        const struct channel_block *block = &blocks[spot.channel / CHANNEL_BLOCK];
        int64_t lane = spot.channel % CHANNEL_BLOCK, sum = block->initial[lane];
        for (int64_t tap = 0; tap < taps; tap++)
            sum += (int64_t)tap_input(&conv, spot, tap) * weights[spot.channel * taps + tap];
        uint8_t byte = round_to_u8(
            fmaf((float)(int32_t)sum, block->scale[lane], block->offset[lane]), conv.params.clamp);
        *(uint8_t *)element_at(expected, i) = table ? ((const uint8_t *)table->data)[byte] : byte;
    }
    return step_gives(trial, STEP_DEPTHWISE, &conv.step, expected);
}

bool check_float_depthwise(struct trial *trial) {
    struct depthwise_case conv;
    draw_images(trial, QRT_F32, &conv);
    add_special_floats(&trial->random, conv.step.inputs[CONV_INPUT]);
    int64_t channels = conv.shape.channels, taps = conv.shape.height * conv.shape.width;
    conv.step.inputs[CONV_WEIGHTS] = trial_tensor(trial, QRT_F32, CONSTANT, SHAPE(taps * channels));
    conv.step.inputs[CONV_CONSTANTS] = trial_tensor(trial, QRT_F32, CONSTANT, SHAPE(channels));
    const float *weights = conv.step.inputs[CONV_WEIGHTS]->data;
    const float *biases = conv.step.inputs[CONV_CONSTANTS]->data;
    const struct tensor *expected = trial_copy(trial, conv.step.outputs[0]);
    for (int64_t i = 0; i < qrt_tensor_elements(expected); i++) {
        struct spot spot = spot_of(expected, i);
        float sum = biases[spot.channel];
        for (int64_t tap = 0; tap < taps; tap++)
            sum = fmaf(tap_input(&conv, spot, tap), weights[tap * channels + spot.channel], sum);
        store_value(expected, i, sum, conv.params.clamp);
    }
    return step_gives(trial, STEP_FLOAT_DEPTHWISE, &conv.step, expected);
}

bool check_depthwise_refusals(struct trial *trial) {
    struct depthwise_case conv;
    draw_byte_case(trial, &conv);
    struct step *step = &conv.step;
    switch (trial->index % 5) {
    case 0:
        conv.params.groups++;
        return trial_refuses(trial, STEP_DEPTHWISE, step, "groups");
    case 1:
        conv.params.window.size[1] += 2;
        return trial_refuses(trial, STEP_DEPTHWISE, step, "do not fit");
    case 2:
        step->inputs[CONV_WEIGHTS] = trial_tensor(trial, QRT_S8, CONSTANT, SHAPE(15));
        return trial_refuses(trial, STEP_DEPTHWISE, step, "weights");
    case 3:
        step->inputs[CONV_RESIDUAL] = step->outputs[0];
        return trial_refuses(trial, STEP_DEPTHWISE, step, "residual");
    default:
        ((struct channel_block *)step->inputs[CONV_CONSTANTS]->data)->scale[0] = NAN;
        return trial_refuses(trial, STEP_DEPTHWISE, step, "finite");
    }
}
