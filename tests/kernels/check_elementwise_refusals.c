/* A plan is untrusted. Each case binds a sound step, breaks one thing, and expects to hear which.
 */
#include "tests/kernels/elementwise_case.h"

#include <string.h>

struct victim {
    enum step_code code;
    union {
        struct affine_params affine;
        struct binary_params binary;
        struct unary_params unary;
        struct border_params border;
        struct conv_params conv;
    } params;
    struct tensor *inputs[CONV_OPERAND_COUNT], *output;
};

static struct tensor *image(struct trial *trial, qrt_type type) {
    return trial_tensor(trial, type, DENSE, SHAPE(1, 2, 2, 4));
}

static struct tensor *vector(struct trial *trial, qrt_type type, int64_t length) {
    return trial_tensor(trial, type, DENSE, SHAPE(length));
}

static struct victim sound_step(struct trial *trial, enum step_code code) {
    const struct clamp clamp = {0, UINT8_MAX};
    bool floats = code == STEP_UNARY || code == STEP_SOFTMAX || code == STEP_FLOAT_CONV;
    struct victim v = {.code = code};
    memset(&v.params, 0, sizeof v.params);
    v.output = image(trial, floats ? QRT_F32 : QRT_U8);
    v.inputs[0] = code == STEP_BORDER ? NULL : image(trial, v.output->type);
    if (code == STEP_AFFINE) {
        v.params.affine.clamp = clamp;
        v.inputs[AFFINE_SCALES] = vector(trial, QRT_F32, 4);
        v.inputs[AFFINE_OFFSETS] = vector(trial, QRT_F32, 1);
    } else if (code == STEP_BINARY) {
        v.params.binary = (struct binary_params){BINARY_ADD, {1, 0}, {1, 0}, {1, 0}, clamp};
        v.inputs[1] = image(trial, QRT_U8);
    } else if (code == STEP_LOOKUP) {
        v.inputs[1] = vector(trial, QRT_U8, 256);
    } else if (code == STEP_FLOAT_CONV) {
        v.params.conv =
            (struct conv_params){.window = {{1, 1}, {1, 1}, {1, 1}}, .groups = 1, .clamp = clamp};
        v.inputs[CONV_WEIGHTS] = vector(trial, QRT_F32, 64);
        v.inputs[CONV_CONSTANTS] = vector(trial, QRT_F32, 16);
        v.inputs[CONV_RESIDUAL] = image(trial, QRT_F32);
    }
    return v;
}

static struct step step_of(const struct victim *v) {
    static const int64_t dims[] = {0, 3};
    struct step step = {
        .params = &v->params, .outputs = {v->output}, .dims = dims, .dim_count = COUNT_OF(dims)};
    for (int i = 0; i < CONV_OPERAND_COUNT; i++)
        step.inputs[i] = v->inputs[i];
    return step;
}

static bool is_refused(struct trial *trial, const struct victim *v, const char *reason) {
    struct step step = step_of(v);
    return trial_refuses(trial, v->code, &step, reason);
}

/* Each input in turn has the wrong type, and then too few elements. */
static bool inputs_are_checked(struct trial *trial, struct victim v) {
    for (int i = 0; v.inputs[i]; i++) {
        struct tensor *input = v.inputs[i];
        const struct tensor sound = *input;
        input->type = QRT_S8;
        if (!is_refused(trial, &v, "s8"))
            return false;
        *input = sound;
        input->shape[input->rank - 1]--;
        if (!is_refused(trial, &v, "should be"))
            return false;
        *input = sound;
    }
    return true;
}

/* Each of these breaks the step, and returns part of the message that it should get. */
static const char *break_binary(struct victim *v, int64_t way) {
    if (way == 0) {
        v->params.binary.function = BINARY_FUNCTION_COUNT;
        return "no binary function";
    }
    v->params.binary.output = way == 1 ? (struct grid){NAN, 0} : (struct grid){1, 256};
    return "output should have a positive scale";
}

static const char *break_border(struct victim *v, int64_t way) {
    if (way == 0) {
        v->params.border.value = 256;
        return "cannot hold 256";
    }
    v->params.border.after[1] = (dim_id)way;
    return way == 1 ? "do not fit in axis 1" : "not among the table's";
}

static const char *break_conv(struct victim *v, int64_t way) {
    if (way == 0) {
        v->params.conv.window.size[0] = 2;
        return "do not fit";
    }
    v->params.conv.groups = way == 1 ? 0 : 3;
    return "groups do not divide";
}

static const char *break_step(struct victim *v, int64_t way) {
    switch (v->code) {
    case STEP_AFFINE:
        v->params.affine.clamp.high = 300;
        return "no range of u8";
    case STEP_BINARY:
        return break_binary(v, way);
    case STEP_UNARY:
        if (way == 1) {
            v->inputs[AFFINE_SCALES] = v->inputs[0];
            return "should come together";
        }
        if (way == 2) {
            v->inputs[AFFINE_SCALES] = v->inputs[AFFINE_OFFSETS] = v->inputs[0];
            return "u8";
        }
        v->params.unary.function = UNARY_FUNCTION_COUNT;
        return "no unary function";
    case STEP_SOFTMAX:
        v->inputs[0]->strides[3] = 0;
        return "stride of 1";
    case STEP_BORDER:
        return break_border(v, way);
    case STEP_FLOAT_CONV:
        return break_conv(v, way);
    default:
        v->output->type = QRT_S8;
        return "s8";
    }
}

bool check_elementwise_refusals(struct trial *trial) {
    static const enum step_code codes[] = {STEP_AFFINE,  STEP_BINARY, STEP_LOOKUP, STEP_UNARY,
                                           STEP_SOFTMAX, STEP_COPY,   STEP_BORDER, STEP_FLOAT_CONV};
    struct victim v = sound_step(trial, codes[trial->index % COUNT_OF(codes)]);
    struct step step = step_of(&v);
    return trial_run(trial, v.code, &step, false) && inputs_are_checked(trial, v) &&
           is_refused(trial, &v, break_step(&v, trial->index / (int)COUNT_OF(codes)));
}
