#include "calib/observe/tuned.h"

#include "calib/ops/common.h"
#include "calib/ops/transformer.h"
#include "kernels/attention/attention.h"
#include "kernels/norm/norm.h"
#include "runtime/cpu.h"
#include "runtime/steps/step.h"
#include "runtime/steps/transformer.h"

#include <omp.h>
#include <oneapi/dnnl/dnnl.h>
#include <string.h>

enum { PARALLEL_ELEMENTS = 1 << 15 };

struct job {
    const struct evaluation *evaluation;
    struct kernels kernels;
    struct region *scratch;
};

/* Shares the rows along the last axis among the threads. */
static bool for_rows(const struct job *job,
                     void (*compute)(const struct job *job, const float *input, float *output,
                                     int64_t rows, int64_t length)) {
    const struct evaluation *evaluation = job->evaluation;
    const qrt_shape *shape = &evaluation->outputs->shape;
    struct axis_split split = qrt_split_at(shape, (int)shape->rank - 1);
#pragma omp parallel if (split.outer * split.size >= PARALLEL_ELEMENTS)
    {
        struct range rows = range_part(split.outer, omp_get_num_threads(), omp_get_thread_num());
        compute(job, (const float *)evaluation->inputs->data + rows.begin * split.size,
                (float *)evaluation->outputs->data + rows.begin * split.size, rows.end - rows.begin,
                split.size);
    }
    return true;
}

static void unary_rows(const struct job *job, const float *input, float *output, int64_t rows,
                       int64_t length) {
    struct block block = {.rows = 1, .width = rows * length};
    block.inputs[0].data = (uint8_t *)input;
    block.output.data = (uint8_t *)output;
    job->kernels.unary->run(&block, job->evaluation->node->attributes);
}

static void softmax_rows(const struct job *job, const float *input, float *output, int64_t rows,
                         int64_t length) {
    for (int64_t row = 0; row < rows; row++)
        job->kernels.unary->softmax(input + row * length, output + row * length, length);
}

static void norm_rows(const struct job *job, const float *input, float *output, int64_t rows,
                      int64_t length) {
    const struct norm_attributes *norm = job->evaluation->node->attributes;
    struct norm_block block = {rows,          length,         input,       NULL,
                               length,        length,         norm->gains, norm->shifts,
                               norm->epsilon, norm->centered, true};
    block.output = output;
    job->kernels.norm->run(&block);
}

static bool multiply(const struct job *job) {
    const struct array *inputs = job->evaluation->inputs, *output = job->evaluation->outputs;
    struct axis_split split = qrt_split_at(&output->shape, (int)output->shape.rank - 2);
    int64_t depth = inputs[0].shape.dims[output->shape.rank - 1], columns = split.inner;
    bool done = true;
#pragma omp parallel for if (split.outer > 1) reduction(&& : done)
    for (int64_t product = 0; product < split.outer; product++)
        done &= dnnl_sgemm('N', 'N', split.size, columns, depth, 1,
                           qrt_matrix_for(&inputs[0], &output->shape, product), depth,
                           qrt_matrix_for(&inputs[1], &output->shape, product), columns, 0,
                           (float *)output->data + product * split.size * columns,
                           columns) == dnnl_success;
    return done;
}

/* Turns a head's scores, of which `block` has the room, into weights. */
static void soften(const struct job *job, const struct attention_sizes *sizes, int64_t index,
                   struct score_block *block) {
    const struct evaluation *evaluation = job->evaluation;
    const struct attention_attributes *attention = evaluation->node->attributes;
    int64_t length = round_up(sizes->keys, SCORE_BLOCK);
    if (evaluation->node->input_count > ATTENTION_MASK) {
        const struct array *mask = &evaluation->inputs[ATTENTION_MASK];
        block->mask = qrt_matrix_for(mask, &(qrt_shape){4, {sizes->batch, sizes->heads}}, index);
        block->mask_stride = mask->shape.dims[2] > 1 ? sizes->keys : 0;
    }
    for (int64_t row = 0; row < sizes->rows; row++) {
        int64_t seen = attention->causal ? row + 1 + evaluation->dims[attention->past] : length;
        for (int64_t key = min_i64(seen, sizes->keys); key < length; key++)
            block->scores[row * length + key] = -INFINITY;
    }
    job->kernels.attention->mask(block);
    for (int64_t row = 0; row < sizes->rows; row++) {
        float *scores = block->scores + row * length;
        if (block->largest[row] == -INFINITY && !isnan(*scores))
            memset(scores, 0, (size_t)sizes->keys * sizeof *scores);
        else
            job->kernels.unary->softmax(scores, scores, sizes->keys);
    }
}

/* `index` counts the heads through the batch. */
static bool attend_head(const struct job *job, const struct attention_sizes *sizes, int64_t index,
                        float *room) {
    const struct array *inputs = job->evaluation->inputs;
    const struct attention_attributes *attention = job->evaluation->node->attributes;
    int64_t sample = index / sizes->heads, head = index % sizes->heads;
    int64_t first_row = sample * sizes->rows * sizes->heads + head;
    int64_t first_key = sample * sizes->keys * sizes->groups + head * sizes->groups / sizes->heads;
    int64_t length = round_up(sizes->keys, SCORE_BLOCK);
    struct score_block block = {
        .rows = sizes->rows, .keys = sizes->keys, .scale = attention->scale};
    block.largest = room;
    block.scores = room + sizes->rows;
    if (dnnl_sgemm('N', 'T', sizes->rows, sizes->keys, sizes->depth, 1,
                   (const float *)inputs[ATTENTION_QUERY].data + first_row * sizes->depth,
                   sizes->heads * sizes->depth,
                   (const float *)inputs[ATTENTION_KEY].data + first_key * sizes->depth,
                   sizes->groups * sizes->depth, 0, block.scores, length) != dnnl_success)
        return false;
    soften(job, sizes, index, &block);
    return dnnl_sgemm('N', 'N', sizes->rows, sizes->columns, sizes->keys, 1, block.scores, length,
                      (const float *)inputs[ATTENTION_VALUE].data + first_key * sizes->columns,
                      sizes->groups * sizes->columns, 0,
                      (float *)job->evaluation->outputs->data + first_row * sizes->columns,
                      sizes->heads * sizes->columns) == dnnl_success;
}

static bool attend(const struct job *job) {
    struct attention_sizes sizes =
        qrt_attention_sizes(job->evaluation->node, job->evaluation->dims);
    int64_t room = sizes.rows * (1 + round_up(sizes.keys, SCORE_BLOCK));
    float *rooms = NEW(job->scratch, float, omp_get_max_threads() * room);
    bool done = true;
#pragma omp parallel for reduction(&& : done)
    for (int64_t index = 0; index < sizes.batch * sizes.heads; index++)
        done &= attend_head(job, &sizes, index, rooms + omp_get_thread_num() * room);
    return done;
}

bool qrt_has_tuned_form(const struct node *node) {
    if (node->op == &qrt_op_softmax)
        return ((const struct axis_attributes *)node->attributes)->axis ==
               node->inputs[0]->shape.rank - 1;
    if (node->op == &qrt_op_attention && node->input_count > ATTENTION_MASK)
        return node->inputs[ATTENTION_MASK]->shape.dims[3] != DIM_ONE;
    return node->op == &qrt_op_attention || node->op == &qrt_op_matmul ||
           node->op == &qrt_op_norm || node->op == &qrt_op_unary;
}

bool qrt_evaluate_tuned(const struct evaluation *evaluation, struct region *scratch,
                        qrt_error *error) {
    const struct node *node = evaluation->node;
    bool tuned = qrt_has_tuned_form(node);
    for (int i = 0; tuned && i < node->input_count; i++)
        tuned = qrt_array_elements(&evaluation->inputs[i]) > 0;
    if (!tuned)
        return qrt_evaluate_node(evaluation, scratch, error);
    struct job job = {evaluation, qrt_kernels_select(qrt_cpu_features()), scratch};
    bool done = node->op == &qrt_op_attention ? attend(&job)
                : node->op == &qrt_op_matmul  ? multiply(&job)
                : node->op == &qrt_op_norm    ? for_rows(&job, norm_rows)
                : node->op == &qrt_op_unary   ? for_rows(&job, unary_rows)
                                              : for_rows(&job, softmax_rows);
    return done || qrt_fail(error, "node '%s': oneDNN failed to multiply", node->name);
}
