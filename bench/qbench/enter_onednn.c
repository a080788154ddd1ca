#include "bench/baseline/primitives.h"
#include "bench/qbench/entrants.h"

#include <string.h>

enum { MOST_ARGUMENTS = 5 };

struct call {
    struct onednn *onednn;
    dnnl_primitive_t primitive;
    dnnl_exec_arg_t arguments[MOST_ARGUMENTS]; /* The output is the first. */
    int count;
};

/* The layer's operands as they lie in memory, with their axes in oneDNN's order. */
struct operands {
    int rank, weights_rank;
    dnnl_dims_t input, weights, bias, output;
    dnnl_format_tag_t tag, weights_tag;
    int weight_axes;
};

static struct operands as_images(const struct bench_layer *layer) {
    const uint32_t *size = layer->window.size;
    struct operands operands = {
        .rank = 4,
        .weights_rank = 4,
        .input = {layer->batch, layer->channels, layer->input[0], layer->input[1]},
        .weights = {layer->outputs, layer->channels, size[0], size[1]},
        .bias = {layer->outputs},
        .output = {layer->batch, layer->outputs, layer->output[0], layer->output[1]},
        .tag = dnnl_nhwc,
        .weights_tag = dnnl_ohwi,
        .weight_axes = 1 << 0,
    };
    if (layer->groups == 1)
        return operands;
    dnnl_dims_t grouped = {layer->groups, layer->outputs / layer->groups,
                           layer->channels / layer->groups, size[0], size[1]};
    memcpy(operands.weights, grouped, sizeof grouped);
    operands.weights_rank = 5;
    operands.weights_tag = dnnl_gohwi;
    operands.weight_axes |= 1 << 1;
    return operands;
}

static struct operands as_matrices(const struct bench_layer *layer) {
    return (struct operands){
        .rank = 2,
        .weights_rank = 2,
        .input = {layer->input[1], layer->channels},
        .weights = {layer->channels, layer->outputs},
        .bias = {1, layer->outputs},
        .output = {layer->input[1], layer->outputs},
        .tag = dnnl_ab,
        .weights_tag = dnnl_ba,
        .weight_axes = 1 << 1,
    };
}

static struct onednn_window window_of(const struct bench_layer *layer) {
    struct onednn_window window = {0};
    for (int axis = 0; axis < 2; axis++) {
        window.size[axis] = layer->window.size[axis];
        window.stride[axis] = layer->window.stride[axis];
        window.dilation[axis] = layer->window.dilation[axis] - 1;
        window.before[axis] = layer->before[axis];
        window.after[axis] = qrt_layer_padding_after(layer, axis);
    }
    return window;
}

/* Copies an operand into the layout that the primitive chose for it. */
static void add_operand(struct call *call, int role, const void *data, onednn_layout layout,
                        dnnl_query_t query) {
    onednn_layout chosen = qrt_onednn_chosen(call->onednn, call->primitive, query);
    call->arguments[call->count++] =
        (dnnl_exec_arg_t){role, qrt_onednn_copy(call->onednn, data, layout, chosen)};
}

static bool run(void *user, qrt_error *error) {
    const struct call *call = user;
    qrt_onednn_run(call->onednn, call->primitive, call->arguments, call->count);
    return qrt_onednn_check(call->onednn, error);
}

/* Returns the argument that holds the scales. */
static dnnl_exec_arg_t create_weighted(struct call *call, const struct trial_layer *trial,
                                       const struct operands *operands, onednn_layout bias) {
    struct onednn *onednn = call->onednn;
    const struct bench_layer *layer = trial->layer;
    struct eltwise relu = {.algorithm = layer->op == LAYER_CONV ? dnnl_eltwise_relu : 0};
    dnnl_primitive_attr_t attributes =
        qrt_onednn_post_ops(onednn, layer->residual, relu, (struct eltwise){0});
    dnnl_exec_arg_t scales = qrt_onednn_scale(
        onednn, attributes,
        (struct onednn_scales){trial->data.scales, layer->outputs, operands->weight_axes});
    dnnl_format_tag_t any = dnnl_format_tag_any;
    struct onednn_convolution description = {
        qrt_onednn_typed_layout(onednn, dnnl_u8, operands->rank, operands->input, any),
        qrt_onednn_typed_layout(onednn, dnnl_s8, operands->weights_rank, operands->weights, any),
        bias,
        qrt_onednn_typed_layout(onednn, dnnl_u8, operands->rank, operands->output, any),
        window_of(layer),
        attributes};
    call->primitive = operands->rank == 2 ? qrt_onednn_matmul(onednn, &description)
                                          : qrt_onednn_convolution(onednn, &description);
    return scales;
}

static dnnl_primitive_t create_unweighted(struct onednn *onednn, const struct bench_layer *layer,
                                          onednn_layout input, onednn_layout output) {
    if (layer->op == LAYER_NEAREST || layer->op == LAYER_BILINEAR)
        return qrt_onednn_resampling(
            onednn, layer->op == LAYER_NEAREST ? dnnl_resampling_nearest : dnnl_resampling_linear,
            input, output);
    struct onednn_pooling pooling = {layer->op == LAYER_MAX_POOL ? dnnl_pooling_max
                                                                 : dnnl_pooling_avg_include_padding,
                                     input, output, window_of(layer)};
    return qrt_onednn_pooling(onednn, &pooling);
}

static const char *implementation(const struct call *call) {
    const_dnnl_primitive_desc_t description = NULL;
    const char *name = "";
    dnnl_primitive_get_primitive_desc(call->primitive, &description);
    dnnl_primitive_desc_query(description, dnnl_query_impl_info_str, 0, (void *)&name);
    return qrt_format(call->onednn->region, "oneDNN %s", name);
}

static bool enter(struct trial_layer *trial, struct operands operands, qrt_error *error) {
    const struct bench_layer *layer = trial->layer;
    struct call *call = NEW(trial->region, struct call, 1);
    struct onednn *onednn = call->onednn = qrt_onednn_create(trial->region);
    onednn_layout input =
        qrt_onednn_typed_layout(onednn, dnnl_u8, operands.rank, operands.input, operands.tag);
    onednn_layout output =
        qrt_onednn_typed_layout(onednn, dnnl_u8, operands.rank, operands.output, operands.tag);
    onednn_layout bias = operands.rank == 2 ? qrt_onednn_layout(onednn, 2, operands.bias, dnnl_ab)
                                            : qrt_onednn_layout(onednn, 1, operands.bias, dnnl_a);
    dnnl_exec_arg_t scales = {0};
    if (layer_has_weights(layer))
        scales = create_weighted(call, trial, &operands, bias);
    else
        call->primitive = create_unweighted(onednn, layer, input, output);

    /* A residual is added from where the output goes. */
    size_t bytes = (size_t)(layer->batch * layer->output[0] * layer->output[1] * layer->outputs);
    void *result = NEW(trial->region, char, bytes);
    add_operand(call, DNNL_ARG_DST, layer->residual ? trial->data.residual.data : result, output,
                dnnl_query_dst_md);
    add_operand(call, DNNL_ARG_SRC, trial->data.input.data, input, dnnl_query_src_md);
    if (layer_has_weights(layer)) {
        add_operand(call, DNNL_ARG_WEIGHTS, trial->data.weights.data,
                    qrt_onednn_typed_layout(onednn, dnnl_s8, operands.weights_rank,
                                            operands.weights, operands.weights_tag),
                    dnnl_query_weights_md);
        call->arguments[call->count++] =
            (dnnl_exec_arg_t){DNNL_ARG_BIAS, qrt_onednn_memory(onednn, bias, trial->data.bias)};
    }
    if (scales.memory)
        call->arguments[call->count++] = scales;
    if (!run(call, error))
        return false;

    onednn_layout chosen = qrt_onednn_chosen(onednn, call->primitive, dnnl_query_dst_md);
    dnnl_exec_arg_t back[] = {{DNNL_ARG_FROM, call->arguments[0].memory},
                              {DNNL_ARG_TO, qrt_onednn_memory(onednn, output, result)}};
    qrt_onednn_run(onednn, qrt_onednn_reorder(onednn, chosen, output), back, COUNT_OF(back));
    APPEND(trial->region, trial->entrants.items, trial->entrants.count,
           (struct entrant){{.run = run, .user = call}, implementation(call), .output = result});
    return qrt_onednn_check(onednn, error);
}

bool qrt_enter_onednn(struct trial_layer *trial, qrt_error *error) {
    return enter(trial, as_images(trial->layer), error) &&
           (trial->layer->op != LAYER_MATMUL || enter(trial, as_matrices(trial->layer), error));
}

void qrt_limit_onednn(const char *isa) {
    static const struct {
        const char *isa;
        dnnl_cpu_isa_t limit;
    } limits[] = {{"avx2", dnnl_cpu_isa_avx2},
                  {"avxvnni", dnnl_cpu_isa_avx2_vnni},
                  {"avx512vnni", dnnl_cpu_isa_avx512_core_vnni}};
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        if (strcmp(isa, limits[i].isa) == 0)
            (void)dnnl_set_max_cpu_isa(limits[i].limit); /* Each row names what really ran. */
}
