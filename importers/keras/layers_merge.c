/* The layers that join several tensors, and their masks. */
#include "calib/ops/transformer.h"
#include "importers/keras/site.h"

/* Keras 2 keeps a step that all masks keep. Keras 3 keeps one that any does, and an input without a
 * mask keeps every step. */
static struct value *join_masks(const struct site *site) {
    struct value *all = NULL;
    bool either = site->model->version == 3;
    for (size_t i = 0; i < site->inputs.count; i++) {
        struct value *mask = site->inputs.items[i].mask;
        if (!mask && either)
            return NULL;
        if (mask && all && mask != all)
            mask = qrt_build_compute(site->graph, qrt_keras_part(site, "mask"),
                                     either ? COMPUTE_OR : COMPUTE_AND, INPUTS(all, mask));
        all = mask ? mask : all;
    }
    return all;
}

static struct value *real_input(const struct site *site, size_t index) {
    return qrt_build_cast(site->graph, qrt_keras_part(site, "real"),
                          site->inputs.items[index].value, QRT_F32);
}

/* Where ranks differ, the new axes follow the batch. In Keras 3 a masked step is 1 to a product. */
static struct value *operand(const struct site *site, size_t index) {
    struct masked x = {real_input(site, index), site->inputs.items[index].mask};
    bool neutral = site->model->version == 3 && site->variant == COMPUTE_MULTIPLY;
    struct value *value = neutral && x.value ? qrt_keras_where(site, x, 1) : x.value;
    for (size_t i = 0; i < site->inputs.count; i++)
        while (value && value->shape.rank < site->inputs.items[i].value->shape.rank)
            value = qrt_keras_unsqueeze(site, value, 1);
    return value;
}

static struct value *translate_merge(struct site *site) {
    bool skips_masked =
        site->model->version == 3 && (site->variant == COMPUTE_MIN || site->variant == COMPUTE_MAX);
    struct value *result = operand(site, 0);
    for (size_t i = 1; i < site->inputs.count; i++) {
        if (skips_masked && site->inputs.items[i].mask != site->inputs.items[0].mask)
            return REFUSE(site, "its inputs should have one mask, or none; " EXPORT_ADVICE);
        result = qrt_keras_compute(site, site->variant, result, operand(site, i));
    }
    site->mask = join_masks(site);
    if (result && site->model->version == 3 && site->variant == COMPUTE_MULTIPLY)
        return qrt_keras_where(site, (struct masked){result, site->mask}, 0);
    return result;
}

static struct value *translate_average(struct site *site) {
    return qrt_build_with_number(site->graph, site->name, COMPUTE_DIVIDE, translate_merge(site),
                                 (double)site->inputs.count);
}

/* An input without a mask keeps all its steps. */
static struct value *concatenate_masks(const struct site *site, int axis) {
    struct graph *graph = site->graph;
    const char *name = qrt_keras_part(site, "mask");
    struct value **masks = NEW(graph->region, struct value *, site->inputs.count);
    bool any = false;
    for (size_t i = 0; i < site->inputs.count; i++) {
        struct masked input = site->inputs.items[i];
        struct shape shape = input.value->shape;
        shape.dims[--shape.rank] = DIM_ZERO;
        masks[i] = input.mask;
        any = any || input.mask;
        if (!input.mask && site->inputs.items[0].value->shape.rank == 3)
            masks[i] = qrt_build_filled(graph, name, QRT_BOOL, 1, shape);
    }
    return any ? qrt_build_concat(graph, name, axis, masks, (int)site->inputs.count) : NULL;
}

static struct value *translate_concatenate(struct site *site) {
    struct value **parts = NEW(site->graph->region, struct value *, site->inputs.count);
    int axis = 0, rank = site->x->shape.rank;
    bool alike = true;
    for (size_t i = 0; i < site->inputs.count; i++)
        alike = alike && site->inputs.items[i].value->type == site->x->type;
    for (size_t i = 0; i < site->inputs.count; i++)
        parts[i] = alike ? site->inputs.items[i].value : real_input(site, i);
    if (!qrt_find_axis(site->graph, qrt_keras_integer(site, "axis", -1), rank, &axis))
        return NULL;
    struct value *result =
        qrt_build_concat(site->graph, site->name, axis, parts, (int)site->inputs.count);
    if (result)
        site->mask = axis == rank - 1 ? join_masks(site) : concatenate_masks(site, axis);
    return result;
}

/* As [batch][the other axis, or 1][the axis that is summed]. */
static struct value *dot_operand(struct site *site, size_t index, struct integers axes) {
    struct value *x = real_input(site, index);
    int axis = 0, rank = x->shape.rank;
    if (!qrt_find_axis(site->graph, axes.items[index ? axes.count - 1 : 0], rank, &axis))
        return NULL;
    if (axis == 0 || rank > 3)
        return REFUSE(site, "it takes vectors and matrices, and cannot sum over the batch");
    x = rank == 2   ? qrt_keras_unsqueeze(site, x, 1)
        : axis == 1 ? qrt_build_flip(site->graph, site->name, x)
                    : x;
    return qrt_keras_flag(site, "normalize")
               ? qrt_keras_to_unit(site, x, (bool[QRT_MAX_RANK]){[2] = true})
               : x;
}

static struct value *translate_dot(struct site *site) {
    struct integers axes = qrt_keras_integers(site, "axes");
    if (site->inputs.count != 2 || axes.count < 1 || axes.count > 2)
        return REFUSE(site, "it should have two inputs, and an axis for each");
    struct value *left = dot_operand(site, 0, axes),
                 *right = left ? dot_operand(site, 1, axes) : NULL;
    if (!right)
        return NULL;
    struct value *product = qrt_build_matmul(site->graph, site->name, left,
                                             qrt_build_flip(site->graph, site->name, right));
    int64_t unit_axis = site->x->shape.rank == 2 ? 1 : 2;
    if (site->x->shape.rank == 3 && site->inputs.items[1].value->shape.rank == 3)
        return product;
    return qrt_build_drop_axis(site->graph, site->name, product, unit_axis);
}

/* Of keras.applications' InceptionResNetV2. */
static struct value *translate_scaled_sum(struct site *site) {
    if (site->inputs.count != 2)
        return REFUSE(site, "it should have two inputs, but has %zu", site->inputs.count);
    struct value *scaled =
        qrt_build_with_number(site->graph, qrt_keras_part(site, "scaled"), COMPUTE_MULTIPLY,
                              real_input(site, 1), qrt_keras_real(site, "scale", 1));
    return qrt_keras_compute(site, COMPUTE_ADD, site->x, scaled);
}

const struct layer_kind qrt_keras_merge_layers[] = {
    {"Add", translate_merge, COMPUTE_ADD, .flags = KEEPS_MASK},
    {"Average", translate_average, COMPUTE_ADD, .flags = KEEPS_MASK},
    {"Concatenate", translate_concatenate, .flags = KEEPS_MASK | ANY_TYPE},
    {"CustomScaleLayer", translate_scaled_sum, .flags = 0},
    {"Dot", translate_dot, .flags = 0},
    {"Maximum", translate_merge, COMPUTE_MAX, .flags = KEEPS_MASK},
    {"Minimum", translate_merge, COMPUTE_MIN, .flags = KEEPS_MASK},
    {"Multiply", translate_merge, COMPUTE_MULTIPLY, .flags = KEEPS_MASK},
    {"Subtract", translate_merge, COMPUTE_SUBTRACT, .flags = KEEPS_MASK},
    {0},
};
