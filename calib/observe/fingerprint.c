/* A CRC-32. Attributes enter it one number at a time, so no struct's layout has a part in it. */
#include "calib/observe/fingerprint.h"

#include "calib/ops/recurrent.h"
#include "calib/ops/transformer.h"
#include "runtime/tensor.h"

#include <string.h>
#include <zlib.h>

struct digest {
    const struct graph *graph;
    uLong crc;
};

/* `bytes` may be NULL. */
static void add_bytes(struct digest *digest, const void *bytes, size_t size) {
    if (bytes)
        digest->crc = crc32_z(digest->crc, bytes, size);
}

static void add_text(struct digest *digest, const char *text) {
    add_bytes(digest, text, strlen(text) + 1);
}

static void add_floats(struct digest *digest, const float *floats, int64_t count) {
    add_bytes(digest, floats, (size_t)count * sizeof *floats);
}

#define ADD_NUMBERS(digest, ...)                                                                   \
    add_bytes(digest, (double[]){__VA_ARGS__}, sizeof((double[]){__VA_ARGS__}))

/* All that vary count as one. */
static void add_dims(struct digest *digest, const dim_id *dims, int count) {
    for (int i = 0; i < count; i++)
        ADD_NUMBERS(digest, (double)qrt_dim_value(digest->graph->dims, dims[i]));
}

static void add_window(struct digest *digest, const struct window *window,
                       const struct padding *padding) {
    for (int axis = 0; axis < 2; axis++)
        ADD_NUMBERS(digest, window->size[axis], window->stride[axis], window->dilation[axis]);
    add_dims(digest, padding->before, 2);
    add_dims(digest, padding->after, 2);
}

static void add_unary(struct digest *digest, const struct unary_params *unary) {
    ADD_NUMBERS(digest, unary->function, unary->alpha, unary->beta);
}

static void add_recurrent(struct digest *digest, const struct node *node) {
    const struct recurrent_attributes *recurrent = node->attributes;
    const struct cell_params *cell = &recurrent->cell;
    ADD_NUMBERS(digest, cell->kind, cell->coupled, cell->clip, cell->cell_clip, recurrent->walk,
                recurrent->time_major);
    add_unary(digest, &cell->gate);
    add_unary(digest, &cell->candidate);
    add_unary(digest, &cell->output);
    add_floats(digest, recurrent->peepholes,
               LSTM_PEEPHOLES * qrt_value_dim(digest->graph, node->inputs[WEIGHTED_WEIGHTS], 1));
}

static void add_layer(struct digest *digest, const struct node *node) {
    const struct op *op = node->op;
    if (op == &qrt_op_conv) {
        const struct conv_attributes *conv = node->attributes;
        add_window(digest, &conv->window, &conv->padding);
        ADD_NUMBERS(digest, (double)conv->groups);
    } else if (op == &qrt_op_max_pool || op == &qrt_op_average_pool) {
        const struct pool_attributes *pool = node->attributes;
        add_window(digest, &pool->window, &pool->padding);
        ADD_NUMBERS(digest, pool->ceil_mode, pool->count_padding);
    } else if (op == &qrt_op_resize) {
        const struct resize_attributes *resize = node->attributes;
        ADD_NUMBERS(digest, resize->mode.function, resize->mode.coordinates, resize->mode.rounding);
        add_floats(digest, resize->mode.scale, 2);
        for (int axis = 0; axis < 2; axis++)
            add_dims(digest, &resize->size[axis], resize->mode.scale[axis] == 0);
    } else if (op == &qrt_op_norm) {
        const struct norm_attributes *norm = node->attributes;
        int64_t width = qrt_value_dim(digest->graph, node->outputs[0], -1);
        ADD_NUMBERS(digest, norm->centered, norm->epsilon);
        add_floats(digest, norm->gains, width);
        add_floats(digest, norm->shifts, width);
    } else if (op == &qrt_op_attention) {
        const struct attention_attributes *attention = node->attributes;
        ADD_NUMBERS(digest, (double)attention->heads, (double)attention->groups, attention->scale,
                    attention->causal);
    } else if (op == &qrt_op_recurrent) {
        add_recurrent(digest, node);
    }
}

static void add_elementwise(struct digest *digest, const struct node *node) {
    const struct op *op = node->op;
    if (op == &qrt_op_affine) {
        const struct affine_attributes *affine = node->attributes;
        ADD_NUMBERS(digest, affine->count > 1 ? affine->axis : 0);
        add_floats(digest, affine->scales, affine->count);
        add_floats(digest, affine->shifts, affine->count);
    } else if (op == &qrt_op_clamp) {
        const struct clamp *clamp = node->attributes;
        ADD_NUMBERS(digest, clamp->low, clamp->high);
    } else if (op == &qrt_op_unary) {
        add_unary(digest, node->attributes);
    } else if (op == &qrt_op_binary) {
        ADD_NUMBERS(digest, qrt_binary_function(node));
    } else if (op == &qrt_op_compute || op == &qrt_op_math) {
        const struct compute_params *compute = node->attributes;
        ADD_NUMBERS(digest, compute->function, compute->alpha, node->outputs[0]->type);
    } else if (op == &qrt_op_fake_quantize || op == &qrt_op_quantize || op == &qrt_op_dequantize) {
        const struct rounding_attributes *rounding = node->attributes;
        ADD_NUMBERS(digest, rounding->grid.scale, rounding->grid.zero_point);
    }
}

static void add_along_axes(struct digest *digest, const struct node *node) {
    const struct op *op = node->op;
    int rank = node->outputs[0]->shape.rank;
    if (op == &qrt_op_softmax || op == &qrt_op_concat) {
        ADD_NUMBERS(digest, ((const struct axis_attributes *)node->attributes)->axis);
    } else if (op == &qrt_op_reduce) {
        const struct reduce_attributes *reduce = node->attributes;
        for (int axis = 0; axis < rank; axis++)
            ADD_NUMBERS(digest, reduce->function, reduce->axes[axis]);
    } else if (op == &qrt_op_transpose) {
        for (int axis = 0; axis < rank; axis++)
            ADD_NUMBERS(digest, ((const struct permutation *)node->attributes)->axes[axis]);
    } else if (op == &qrt_op_slice) {
        const struct slice_attributes *slice = node->attributes;
        for (int axis = 0; axis < rank; axis++) {
            bool whole = slice->size[axis] == node->inputs[0]->shape.dims[axis];
            ADD_NUMBERS(digest, (double)slice->step[axis]);
            add_dims(digest, (dim_id[]){slice->start[axis], whole ? DIM_ZERO : slice->size[axis]},
                     2);
        }
    } else if (op == &qrt_op_pad) {
        const struct pad_attributes *pad = node->attributes;
        ADD_NUMBERS(digest, pad->value);
        add_dims(digest, pad->before, rank);
        add_dims(digest, pad->after, rank);
    } else if (op == &qrt_op_scan) {
        const struct scan_params *scan = node->attributes;
        ADD_NUMBERS(digest, scan->function, scan->mode, scan->reverse);
    } else if (op == &qrt_op_scatter) {
        ADD_NUMBERS(digest, ((const struct scatter_params *)node->attributes)->function);
    } else if (op == &qrt_op_top) {
        const struct top_attributes *top = node->attributes;
        ADD_NUMBERS(digest, top->order.smallest, top->order.last_first);
        add_dims(digest, &top->count, 1);
    } else if (op == &qrt_op_suppress) {
        add_dims(digest, node->attributes, 1);
    }
}

uint32_t qrt_fingerprint(const struct graph *graph) {
    struct digest digest = {graph, 0};
    for (const struct node *node = graph->first; node; node = node->next) {
        add_text(&digest, node->op->name);
        add_text(&digest, node->name);
        for (int i = 0; i < node->input_count; i++) {
            const struct value *input = node->inputs[i];
            add_text(&digest, input->name);
            if (input->data) {
                struct array constant = qrt_value_array(graph, input);
                add_bytes(&digest, constant.data, qrt_tensor_bytes(constant.type, &constant.shape));
            }
        }
        add_layer(&digest, node);
        add_elementwise(&digest, node);
        add_along_axes(&digest, node);
    }
    return (uint32_t)digest.crc;
}
