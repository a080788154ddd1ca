/* Which steps treat the samples of a batch apart. A plan does not say, so that is read from how a
 * step's operands differ between two bindings. */
#include "runtime/steps/transformer.h"
#include "runtime/turns.h"

enum { UNCUT = -1, MIXED = -2 };

struct comparison {
    const struct binding *whole, *part;
    int64_t count;
};

/* The one axis along which the whole's view is the part's `count` times over, in each piece of the
 * buffer or, with a stride of 0, in the same place. */
static int cut_axis(struct comparison c, uint32_t view) {
    const struct tensor *whole = &c.whole->tensors[view], *part = &c.part->tensors[view];
    const uint32_t buffer = c.whole->plan->views[view].buffer;
    int64_t piece = c.part->buffer_bytes[buffer];
    if (c.whole->buffer_bytes[buffer] == piece)
        piece = 0;
    else if (whole->constant || c.whole->buffer_bytes[buffer] / c.count != piece)
        return MIXED;
    if (c.whole->view_starts[view] != c.part->view_starts[view] || qrt_tensor_elements(part) == 0)
        return MIXED;
    int cut = UNCUT;
    for (int axis = 0; axis < whole->rank; axis++) {
        const int64_t size = part->shape[axis], stride = whole->strides[axis];
        if (size > 1 && part->strides[axis] != stride)
            return MIXED;
        if (whole->shape[axis] == size)
            continue;
        if (cut != UNCUT || whole->shape[axis] != size * c.count ||
            size * stride * qrt_type_bytes(whole->type) != piece)
            return MIXED;
        cut = axis;
    }
    return cut == UNCUT && piece != 0 ? MIXED : cut;
}

static bool same_dims(struct comparison c, const dim_id *dims, int count) {
    for (int i = 0; i < count; i++)
        if (c.whole->dims[dims[i]] != c.part->dims[dims[i]])
            return false;
    return true;
}

/* A matmul's rows may lie along any axis of pixels. */
static bool conv_separates(const struct step *step, int axis) {
    const struct tensor *input = step->inputs[CONV_INPUT], *output = step->outputs[0];
    for (int before = 0; before < axis; before++)
        if (output->shape[before] != 1)
            return false;
    /* With no window and no stride along that axis, the input is as long as the output. */
    return axis <= 0 || (axis < 3 && input->shape[axis] == output->shape[axis]);
}

/* `axis` is where the output is cut, and `first` where the first input is. Binding has checked that
 * the other operands' shapes follow from these. */
static bool kind_separates(struct comparison c, const struct bound_step *bound, int axis,
                           int first) {
    const struct step *step = &bound->step;
    switch (bound->code) {
    case STEP_AFFINE:
    case STEP_BINARY:
    case STEP_LOOKUP:
    case STEP_UNARY:
    case STEP_COPY:
    case STEP_COMPUTE:
        return true;
    case STEP_SOFTMAX:
    case STEP_NORM:
    case STEP_QUANTIZE_ROWS:
        return axis < step->outputs[0]->rank - 1;
    case STEP_CONV:
    case STEP_DEPTHWISE:
    case STEP_FLOAT_CONV:
    case STEP_FLOAT_DEPTHWISE:
        return first == axis && conv_separates(step, axis);
    case STEP_REDUCE:
    case STEP_RESIZE:
        return axis <= 0;
    case STEP_MATMUL:
        return axis < step->outputs[0]->rank - 2;
    case STEP_GATHER:
        return axis <= 1 && first == (axis == 0 ? 0 : UNCUT);
    case STEP_COUNT:
        return axis == UNCUT &&
               same_dims(c, &((const struct count_params *)step->params)->start, 1);
    case STEP_ATTENTION:
        return axis <= 0 && !((const struct attention_params *)step->params)->causal;
    case STEP_POOL: {
        const struct pool_params *params = step->params;
        return axis <= 0 && same_dims(c, params->before, 2) && same_dims(c, params->after, 2);
    }
    case STEP_BORDER: {
        const struct border_params *params = step->params;
        const int rank = step->outputs[0]->rank;
        return same_dims(c, params->before, rank) && same_dims(c, params->after, rank) &&
               (axis == UNCUT ||
                step->dims[params->before[axis]] + step->dims[params->after[axis]] == 0);
    }
    default:
        return false;
    }
}

bool qrt_step_separates(const struct binding *whole, const struct binding *part, size_t step,
                        int64_t count) {
    const struct comparison c = {whole, part, count};
    const uint32_t *operands = whole->plan->steps[step].operands;
    if (!whole->steps[step].kind->run || whole->steps[step].skipped || part->steps[step].skipped)
        return false;
    int axes[STEP_OPERANDS];
    for (int slot = 0; slot < STEP_OPERANDS; slot++)
        axes[slot] = operands[slot] == PLAN_NONE ? UNCUT : cut_axis(c, operands[slot]);
    const int axis = axes[STEP_MAX_INPUTS];
    for (int slot = 0; slot < STEP_OPERANDS; slot++)
        if (axes[slot] == MIXED || (axis == UNCUT && axes[slot] != UNCUT))
            return false;
    return kind_separates(c, &whole->steps[step], axis, axes[0]);
}
