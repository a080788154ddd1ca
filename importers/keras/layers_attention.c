/* MultiHeadAttention, over the one axis between batch and features. */
#include "calib/ops/transformer.h"
#include "importers/keras/site.h"

/* Keras 3 passes tensors by position, and Keras 2 all but the first by name. */
static struct masked argument(struct site *site, size_t position, const char *key) {
    json_t *json = qrt_keras_setting(site, key);
    struct masked_list found =
        qrt_keras_tensors(site, json ? json : json_array_get(site->arguments, position));
    return found.count == 1 ? found.items[0] : (struct masked){0};
}

/* A mask that the call names takes the place of the one that came with the tensor. */
static struct masked sequence(struct site *site, size_t position, const char *key) {
    struct masked tensor = argument(site, position, key);
    struct value *mask =
        argument(site, SIZE_MAX, qrt_format(site->graph->region, "%s_mask", key)).value;
    return (struct masked){tensor.value, mask ? mask : tensor.mask};
}

/* A kernel is [features][heads][depth], or for the output [heads][depth][features]. */
static struct value *project(const struct site *site, const char *role, struct value *x,
                             int input_axes) {
    struct graph *graph = site->graph;
    const char *name = qrt_keras_part(site, role);
    struct value *kernel = qrt_keras_weight(site, role);
    struct value *bias = qrt_keras_weight(site, qrt_format(graph->region, "%s_bias", role));
    if (!qrt_keras_expect_rank(site, x, 3) || !qrt_keras_expect_rank(site, kernel, 3))
        return NULL;
    const dim_id *dims = kernel->shape.dims;
    struct shape matrix = {2,
                           {qrt_dim_product(graph->dims, dims, input_axes),
                            qrt_dim_product(graph->dims, dims + input_axes, 3 - input_axes)}};
    if (bias &&
        !(bias = qrt_build_reshape(graph, bias->name, bias, (struct shape){1, {matrix.dims[1]}})))
        return NULL;
    return qrt_keras_dense(site, name, x, qrt_build_reshape(graph, kernel->name, kernel, matrix),
                           bias);
}

struct masks {
    struct value *parts[5]; /* Each is [batch][heads][rows][keys], or 1 along any of them. */
    int count;
};

static void add_mask(const struct site *site, struct masks *masks, struct value *mask,
                     int64_t new_axis) {
    if (mask && mask->shape.rank == 2)
        mask = qrt_keras_unsqueeze(site, mask, new_axis);
    if (mask && mask->shape.rank == 3)
        mask = qrt_keras_unsqueeze(site, mask, 1);
    if (mask)
        masks->parts[masks->count++] =
            qrt_build_cast(site->graph, qrt_keras_part(site, "mask"), mask, QRT_BOOL);
}

/* What is added to the scores. A row with no key left averages all values, as in Keras, whose large
 * number swallows the scores. With dropout, Keras 3 takes another path, on which it gives 0. */
static struct value *join_masks(struct site *site, const struct masks *masks) {
    struct graph *graph = site->graph;
    const char *name = qrt_keras_part(site, "mask");
    bool zeros = site->model->version == 3 && qrt_keras_flag(site, "dropout");
    struct value *all = masks->parts[0];
    for (int i = 1; i < masks->count; i++)
        all = qrt_build_compute(graph, name, COMPUTE_AND, INPUTS(all, masks->parts[i]));
    return qrt_build_compute(graph, name, COMPUTE_SELECT,
                             INPUTS(all, qrt_build_scalar(graph, name, 0),
                                    qrt_build_scalar(graph, name, zeros ? -INFINITY : -1e9F)));
}

static struct value *causal_mask(const struct site *site, const struct value *query,
                                 const struct value *key) {
    const char *name = qrt_keras_part(site, "causal");
    struct shape shape = {4, {DIM_ONE, DIM_ONE, query->shape.dims[1], key->shape.dims[1]}};
    return qrt_build_compute(site->graph, name, COMPUTE_GREATER_EQUAL,
                             INPUTS(qrt_build_positions(site->graph, name, &shape, 2),
                                    qrt_build_positions(site->graph, name, &shape, 3)));
}

static struct value *translate_attention(struct site *site) {
    struct masked query = sequence(site, 0, "query"), value = sequence(site, 1, "value");
    struct masked key = sequence(site, 2, "key");
    if (!query.value || !value.value)
        return REFUSE(site, "it needs a query and a value");
    struct value *inputs[] = {project(site, "query", query.value, 1),
                              project(site, "key", key.value ? key.value : value.value, 1),
                              project(site, "value", value.value, 1), NULL};
    if (!inputs[0] || !inputs[1] || !inputs[2])
        return NULL;
    const struct value *kernel = qrt_keras_weight(site, "query");
    int64_t heads = qrt_value_dim(site->graph, kernel, 1),
            axis = qrt_keras_integer(site, "attention_axes", 1);
    qrt_keras_expect(site, "num_heads", kernel, 1);
    qrt_keras_expect(site, "key_dim", kernel, 2);
    qrt_keras_expect(site, "value_dim", qrt_keras_weight(site, "value"), 2);
    qrt_keras_expect(site, "output_shape", qrt_keras_weight(site, "output"), 2);
    for (const char *const *known =
             CHOICES("query_shape", "key_shape", "value_shape", "flash_attention");
         *known; known++)
        qrt_keras_setting(site, *known);
    if (axis != 1 && axis != -2)
        site->rejected = "attention_axes";

    struct attention_attributes attention = {
        heads, heads, .scale = 1 / sqrtf((float)qrt_value_dim(site->graph, kernel, 2)),
        .causal = qrt_keras_flag(site, "use_causal_mask")};
    struct masks masks = {0};
    add_mask(site, &masks, query.mask, 2);
    add_mask(site, &masks, value.mask, 1);
    add_mask(site, &masks, key.mask, 1);
    add_mask(site, &masks, argument(site, SIZE_MAX, "attention_mask").value, 0);
    if (masks.count > 0) {
        if (attention.causal)
            add_mask(site, &masks, causal_mask(site, inputs[0], inputs[1]), 0);
        attention.causal = false;
        inputs[3] = join_masks(site, &masks);
    }
    site->mask = query.mask;
    if (site->model->version == 3) { /* It does this to its caller's tensors. */
        qrt_keras_unmask(site, site->arguments);
        qrt_keras_unmask(site, site->keywords);
    }
    return project(site, "output",
                   qrt_build(site->graph, &qrt_op_attention, site->name, &attention, inputs,
                             3 + (masks.count > 0)),
                   2);
}

static const struct variable projections[] = {
    {"query", .folder = "/query_dense"},
    {"query_bias", .condition = "use_bias"},
    {"key", .folder = "/key_dense"},
    {"key_bias", .condition = "use_bias"},
    {"value", .folder = "/value_dense"},
    {"value_bias", .condition = "use_bias"},
    {"output", .folder = "/output_dense"},
    {"output_bias", .condition = "use_bias"},
    {0},
};

const struct layer_kind qrt_keras_attention_layers[] = {
    {"MultiHeadAttention", translate_attention, .flags = KEEPS_MASK | OPERATION,
     .variables = projections},
    {0},
};
