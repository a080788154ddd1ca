#include "runtime/steps/attention.h"

#include "runtime/steps/product.h"

static bool expect_heads(const struct tensor *tensor, const char *role, qrt_type type,
                         struct tensor like, qrt_error *error) {
    like.rank = 4;
    return qrt_expect_rows(tensor, role, type, 4, error) &&
           qrt_expect_same_shape(tensor, role, &like, error);
}

static bool check_heads(const struct step *step, qrt_type type, qrt_error *error) {
    const struct tensor *const *inputs = step->inputs, *output = step->outputs[0];
    if (!qrt_expect_rows(output, "output", output->type == QRT_U8 ? type : QRT_F32, 4, error) ||
        !qrt_expect_rows(inputs[ATTENTION_KEY], "key", type, 4, error))
        return false;
    const int64_t *o = output->shape, *k = inputs[ATTENTION_KEY]->shape;
    if (k[0] != o[0] || k[1] == 0 || o[1] % k[1] != 0)
        return qrt_fail(error, "a key of %s does not serve the batch and heads of a %s output",
                        qrt_shape_text(4, k).text, qrt_shape_text(4, o).text);
    return qrt_expect_depth(k[2], "number of keys", type, error) &&
           qrt_expect_depth(k[3], "depth of a key", type, error) &&
           qrt_expect_depth(o[3], "depth of a value", type, error) &&
           expect_heads(inputs[ATTENTION_QUERY], "query", type,
                        (struct tensor){.shape = {o[0], o[1], o[2], k[3]}}, error) &&
           expect_heads(inputs[ATTENTION_VALUE], "value", type,
                        (struct tensor){.shape = {o[0], k[1], k[2], o[3]}}, error) &&
           (!inputs[ATTENTION_MASK] ||
            expect_heads(inputs[ATTENTION_MASK], "mask", QRT_F32,
                         (struct tensor){.shape = {o[0], o[1], o[2], k[2]}}, error));
}

static bool check_grids(const struct step *step, qrt_type type, qrt_error *error) {
    const struct attention_params *params = step->params;
    const struct tensor *scales = step->inputs[ATTENTION_SCALES];
    const struct tensor *constants = step->inputs[ATTENTION_CONSTANTS];
    const struct tensor *gains = step->inputs[ATTENTION_GAINS];
    if (!isfinite(params->scale))
        return qrt_fail(error, "the scale should be finite, but is %g", params->scale);
    /* The keys that a row must not see are set to -infinity before they are scaled. */
    if (type == QRT_F32 && params->causal && params->scale <= 0)
        return qrt_fail(error, "a causal limit needs a positive scale, but it is %g",
                        params->scale);
    if (type == QRT_F32)
        return !(scales || constants || gains) ||
               qrt_fail(error, "attention in f32 takes no scales, constants or gains");
    if (!scales || !constants)
        return qrt_fail(error, "attention in u8 needs its scales and constants");
    int64_t heads = step->outputs[0]->shape[1];
    int64_t panels = divide_up(step->outputs[0]->shape[3], CHANNEL_BLOCK);
    int64_t quads = divide_up(step->inputs[ATTENTION_KEY]->shape[3], 4);
    return qrt_expect_zero_point(params->query_zero, error) &&
           qrt_expect_zero_point(params->value_zero, error) &&
           qrt_expect_vector(scales, "scales", QRT_F32, heads, error) &&
           qrt_expect_vector(constants, "constants", QRT_I32,
                             heads * panels * (int64_t)sizeof(struct channel_block) / 4, error) &&
           (!gains || qrt_expect_vector(gains, "gains", QRT_I32, heads * quads * 2, error));
}

bool qrt_attention_check_operands(const struct step *step, qrt_type type, qrt_error *error) {
    return check_heads(step, type, error) && check_grids(step, type, error);
}

bool qrt_attention_check_gains(const struct step *step, qrt_error *error) {
    const struct tensor *gains = step->inputs[ATTENTION_GAINS];
    if (gains && !gains->constant)
        return qrt_fail(error, "the gains should lie in the plan");
    for (int64_t i = 0; gains && i < 2 * gains->shape[0]; i++) {
        int gain = ((const uint16_t *)gains->data)[i];
        if (gain > UNIT_GAIN)
            return qrt_fail(error, "a gain should be in 0..%d, but is %d", UNIT_GAIN, gain);
    }
    return true;
}
