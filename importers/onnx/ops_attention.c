/* The Attention op. Operands of rank 3 have their heads side by side, as the graph's op does. */
#include "calib/ops/transformer.h"
#include "importers/onnx/translate.h"

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, KEY_COUNTS, INPUT_COUNT };
enum { SCORES_OUTPUT = 3, HEAD_AXIS = 1, ROW_AXIS = 2 };

static const char *part(const struct site *site, const char *role) {
    return qrt_part_name(site->graph, site->name, role);
}

/* The keys or values, after those of the past. They are also the output of the same number. */
static struct value *with_past(struct site *site, int input, int64_t groups) {
    struct graph *graph = site->graph;
    const char *name = part(site, input == KEY ? "keys" : "values");
    struct value *x = site->inputs[input], *past = site->inputs[input - KEY + PAST_KEY];
    x = x->shape.rank == 3 ? qrt_build_split_heads(graph, name, x, groups) : x;
    x = past ? qrt_build_concat(graph, name, ROW_AXIS, INPUTS(past, x)) : x;
    if (site->node->n_outputs > (size_t)input)
        site->outputs[input] = x;
    return qrt_build_merge_heads(graph, name, x);
}

/* As what is added to the scores. */
static struct value *read_mask(struct site *site) {
    struct graph *graph = site->graph;
    const char *name = part(site, "mask");
    struct value *mask = qrt_build_rank(graph, site->inputs[MASK], 4);
    if (mask->type != QRT_BOOL)
        return mask;
    return qrt_build_compute(
        graph, name, COMPUTE_SELECT,
        INPUTS(mask, qrt_build_scalar(graph, name, 0), qrt_build_scalar(graph, name, -INFINITY)));
}

static bool check_forms(struct site *site) {
    int rank = site->inputs[QUERY]->shape.rank;
    if ((rank != 3 && rank != 4) || site->inputs[KEY]->shape.rank != rank ||
        site->inputs[VALUE]->shape.rank != rank)
        return FAIL(site, "its query, key and value should all have rank 3, or all rank 4");
    if (!site->inputs[PAST_KEY] != !site->inputs[PAST_VALUE])
        return FAIL(site, "it should have past keys and past values, or neither");
    if (site->inputs[KEY_COUNTS])
        return FAIL(site, "nonpad_kv_seqlen is not supported; export a mask in its place");
    if (qrt_onnx_real(site, "softcap", 0) != 0 ||
        (site->node->n_outputs > SCORES_OUTPUT && *site->node->outputs[SCORES_OUTPUT]))
        return FAIL(site, "softcap and qk_matmul_output are not supported; export for an opset "
                          "below 23, which spells attention out");
    return true;
}

static struct value *translate_attention(struct site *site) {
    struct graph *graph = site->graph;
    struct value *query = site->inputs[QUERY], *past = site->inputs[PAST_KEY];
    qrt_onnx_ignore(site, "qk_matmul_output_mode");
    qrt_onnx_require(site, "softmax_precision", ONNX_F32);
    if (!check_forms(site))
        return NULL;
    bool apart = query->shape.rank == 4;
    struct attention_attributes attention = {
        .heads = qrt_onnx_integer(site, "q_num_heads", 0),
        .groups = qrt_onnx_integer(site, "kv_num_heads", 0),
        .causal = qrt_onnx_integer(site, "is_causal", 0),
        .past = past && past->shape.rank == 4 ? past->shape.dims[ROW_AXIS] : DIM_ZERO,
    };
    if (apart) {
        attention.heads = qrt_value_dim(graph, query, HEAD_AXIS);
        attention.groups = qrt_value_dim(graph, site->inputs[KEY], HEAD_AXIS);
    }
    if (attention.heads < 1 || attention.groups < 1 || qrt_value_dim(graph, query, -1) < 1)
        return REFUSE(site, "it needs a fixed number of heads, each of a fixed depth");
    double depth = (double)qrt_value_dim(graph, query, -1) / (double)(apart ? 1 : attention.heads);
    attention.scale = qrt_onnx_real(site, "scale", (float)(1 / sqrt(depth)));

    struct value *inputs[MASK + 1];
    inputs[QUERY] = apart ? qrt_build_merge_heads(graph, part(site, "queries"), query) : query;
    inputs[KEY] = with_past(site, KEY, attention.groups);
    inputs[VALUE] = with_past(site, VALUE, attention.groups);
    inputs[MASK] = site->inputs[MASK] ? read_mask(site) : NULL;
    struct value *y = qrt_build(graph, &qrt_op_attention, site->name, &attention, inputs,
                                MASK + (site->inputs[MASK] != NULL));
    return apart ? qrt_build_split_heads(graph, part(site, "heads"), y, attention.heads) : y;
}

const struct translator qrt_onnx_attention_ops[] = {
    {"Attention", translate_attention, 3, INPUT_COUNT, 0,
     "No `softcap`, `nonpad_kv_seqlen` or `qk_matmul_output`."},
    {0},
};
