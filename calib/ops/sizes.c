/* The ops that turn dimensions into data and back: sizes, count and measure. */
#include "calib/ops/sizes.h"

#include "calib/ops/arithmetic.h"
#include "calib/ops/common.h"
#include "calib/pack/lowering.h"

#include <inttypes.h>

enum { MAX_DENOMINATOR = 1 << 12, MAX_LIST = 1 << 16 };

/* Sizes. */

static bool infer_sizes(struct graph *graph, struct node *node, qrt_error *error) {
    (void)error;
    const struct formulas *list = node->attributes;
    node->outputs[0]->type = list->type;
    node->outputs[0]->shape = qrt_constant_shape(graph, &list->shape);
    return true;
}

static void store_ratio(const struct array *array, int64_t index, int64_t numerator,
                        int64_t denominator) {
    if (array->type == QRT_F32)
        ((float *)array->data)[index] = (float)((double)numerator / (double)denominator);
    else
        qrt_store_integer(array->type, array->data, index, numerator);
}

static void evaluate_sizes(const struct evaluation *evaluation) {
    const struct formulas *list = evaluation->node->attributes;
    for (int64_t i = 0; i < list->count; i++)
        store_ratio(evaluation->outputs, i, evaluation->dims[list->items[i].numerator],
                    evaluation->dims[list->items[i].denominator]);
}

static struct view emit_dims(struct lowering *lowering, const struct formulas *list, bool below) {
    struct view whole = qrt_writer_temporary(
        lowering->writer, QRT_I64, (struct shape){1, {qrt_dim(lowering->dims, list->count)}});
    for (int64_t i = 0; i < list->count; i++) {
        struct count_params params = {below ? list->items[i].denominator
                                            : list->items[i].numerator};
        struct view element =
            qrt_view_window(lowering->dims, whole, &(dim_id){qrt_dim(lowering->dims, i)},
                            &(struct shape){1, {DIM_ONE}});
        EMIT(lowering, STEP_COUNT, &params, element, {0});
    }
    return qrt_as_shape(lowering, whole, &lowering->node->outputs[0]->shape);
}

static bool lower_sizes(struct lowering *lowering, const struct node *node, qrt_error *error) {
    (void)error;
    const struct formulas *list = node->attributes;
    struct view numerators = emit_dims(lowering, list, false), denominators = {0};
    struct compute_params params = {.function = COMPUTE_CAST};
    if (list->type == QRT_F32) {
        denominators = emit_dims(lowering, list, true);
        params.function = COMPUTE_DIVIDE;
    }
    EMIT(lowering, STEP_COMPUTE, &params, qrt_write(lowering, node->outputs[0]), numerators,
         denominators);
    return true;
}

const struct op qrt_op_sizes = {
    .name = "sizes",
    .attributes_bytes = sizeof(struct formulas),
    .rule = RULE_FLOAT,
    .infer = infer_sizes,
    .evaluate = evaluate_sizes,
    .lower = lower_sizes,
};

const void *qrt_settle_formulas(struct graph *graph, const struct formulas *list) {
    for (int64_t i = 0; i < list->count; i++)
        if (!qrt_dim_is_constant(graph->dims, list->items[i].numerator) ||
            !qrt_dim_is_constant(graph->dims, list->items[i].denominator))
            return NULL;
    struct array array = qrt_array_create(graph->region, list->type, list->shape);
    for (int64_t i = 0; i < list->count; i++)
        store_ratio(&array, i, qrt_dim_value(graph->dims, list->items[i].numerator),
                    qrt_dim_value(graph->dims, list->items[i].denominator));
    return array.data;
}

static struct value *build_formulas(struct graph *graph, const char *name,
                                    const struct formulas *list) {
    const void *data = qrt_settle_formulas(graph, list);
    if (data)
        return qrt_graph_constant(graph, name,
                                  (struct array){list->type, list->shape, (void *)data});
    return qrt_graph_add(graph, &qrt_op_sizes, name, list, NULL, 0);
}

struct value *qrt_build_sizes(struct graph *graph, const char *name, qrt_type type,
                              const dim_id *sizes, int64_t count) {
    struct formulas list = {type, {1, {count}}, count, NEW(graph->region, struct formula, count)};
    for (int64_t i = 0; i < count; i++)
        list.items[i] = (struct formula){sizes[i], DIM_ONE};
    return build_formulas(graph, name, &list);
}

struct value *qrt_build_size(struct graph *graph, const char *name, qrt_type type, dim_id size) {
    return qrt_build_reshape(graph, name, qrt_build_sizes(graph, name, type, &size, 1),
                             (struct shape){0});
}

/* Reading. */

bool qrt_is_known(const struct value *value) {
    return value->data || qrt_made_by(value, &qrt_op_sizes);
}

bool qrt_formula_of(struct dim_table *dims, float real, struct formula *formula) {
    for (int denominator = 1; denominator <= MAX_DENOMINATOR && fabsf(real) < 0x1p31F;
         denominator++) {
        double numerator = round((double)real * denominator);
        if ((float)(numerator / denominator) == real) {
            *formula =
                (struct formula){qrt_dim(dims, (int64_t)numerator), qrt_dim(dims, denominator)};
            return true;
        }
    }
    return false;
}

bool qrt_value_formulas(struct graph *graph, const struct value *value, const char *role,
                        struct formulas *list) {
    if (!qrt_is_known(value))
        return qrt_fail(graph->error,
                        "its %s, '%s', must be stored in the model or follow from the input sizes, "
                        "not be computed from the data",
                        role, value->name);
    if (!value->data) {
        *list = *(const struct formulas *)value->producer->attributes;
        list->items =
            qrt_duplicate(graph->region, list->items, (size_t)list->count * sizeof *list->items);
        return true;
    }
    struct array array = qrt_value_array(graph, value);
    *list = (struct formulas){array.type, array.shape, qrt_array_elements(&array), NULL};
    if (list->count > MAX_LIST)
        return qrt_fail(graph->error, "its %s has %" PRId64 " elements, too many for sizes", role,
                        list->count);
    list->items = NEW(graph->region, struct formula, list->count);
    const float *reals = array.data;
    for (int64_t i = 0; i < list->count; i++) {
        if (array.type != QRT_F32)
            list->items[i] = (struct formula){
                qrt_dim(graph->dims, qrt_load_integer(array.type, array.data, i)), DIM_ONE};
        else if (!qrt_formula_of(graph->dims, reals[i], &list->items[i]))
            return qrt_fail(graph->error,
                            "its %s holds %g, which is no simple fraction, beside a dynamic size; "
                            "fix the model's input sizes with --shape",
                            role, reals[i]);
    }
    return true;
}

bool qrt_value_dims(struct graph *graph, const struct value *value, const char *role,
                    struct dim_list *list) {
    struct formulas formulas;
    *list = (struct dim_list){0};
    if (value->type == QRT_F32)
        return qrt_fail(graph->error, "its %s must be integers, not f32", role);
    if (!qrt_value_formulas(graph, value, role, &formulas))
        return false;
    dim_id high = qrt_dim(graph->dims, (int64_t)1 << 40);
    dim_id low = qrt_dim_subtract(graph->dims, DIM_ZERO, high);
    for (int64_t i = 0; i < formulas.count; i++)
        APPEND(graph->region, list->items, list->count,
               qrt_dim_clamp(graph->dims, formulas.items[i].numerator, low, high));
    return true;
}

bool qrt_value_dim_list(struct graph *graph, const struct value *value, const char *role,
                        int64_t count, struct dim_list *list) {
    return qrt_value_dims(graph, value, role, list) &&
           (list->count == count ||
            qrt_fail(graph->error, "its %s should have %" PRId64 " elements, but has %" PRId64,
                     role, count, list->count));
}

bool qrt_value_size(struct graph *graph, const struct value *value, const char *role,
                    dim_id *size) {
    struct dim_list list;
    if (!qrt_value_dims(graph, value, role, &list))
        return false;
    if (list.count != 1)
        return qrt_fail(graph->error, "its %s must be one number, not %" PRId64, role, list.count);
    *size = list.items[0];
    return true;
}

bool qrt_value_shape(struct graph *graph, const struct value *value, const char *role,
                     struct shape *shape) {
    struct dim_list list;
    if (!qrt_value_dims(graph, value, role, &list) || !qrt_check_rank(graph, list.count))
        return false;
    *shape = (struct shape){.rank = (int)list.count};
    for (int axis = 0; axis < shape->rank; axis++)
        shape->dims[axis] = list.items[axis];
    return true;
}

/* Count. */

static bool infer_count(struct graph *graph, struct node *node, qrt_error *error) {
    (void)graph, (void)error;
    node->outputs[0]->type = QRT_I64;
    node->outputs[0]->shape = (struct shape){1, {*(const dim_id *)node->attributes}};
    return true;
}

static void evaluate_count(const struct evaluation *evaluation) {
    for (int64_t i = 0; i < evaluation->outputs->shape.dims[0]; i++)
        ((int64_t *)evaluation->outputs->data)[i] = i;
}

static bool lower_count(struct lowering *lowering, const struct node *node, qrt_error *error) {
    (void)error;
    EMIT(lowering, STEP_COUNT, &(struct count_params){DIM_ZERO},
         qrt_write(lowering, node->outputs[0]), {0});
    return true;
}

const struct op qrt_op_count = {
    .name = "count",
    .attributes_bytes = sizeof(dim_id),
    .rule = RULE_FLOAT,
    .infer = infer_count,
    .evaluate = evaluate_count,
    .lower = lower_count,
};

/* Measure. */

static bool infer_measure(struct graph *graph, struct node *node, qrt_error *error) {
    (void)graph, (void)error;
    return qrt_infer_output(node, &node->inputs[0]->shape);
}

static void evaluate_measure(const struct evaluation *evaluation) {
    *(int64_t *)evaluation->outputs->data = *(const int64_t *)evaluation->inputs->data;
}

static bool lower_measure(struct lowering *lowering, const struct node *node, qrt_error *error) {
    (void)error;
    struct view count = qrt_read(lowering, node->inputs[0]);
    EMIT(lowering, STEP_SET_SYMBOL, node->attributes, {0}, count);
    qrt_alias(lowering, node->outputs[0], count);
    return true;
}

const struct op qrt_op_measure = {
    .name = "measure",
    .attributes_bytes = sizeof(struct set_symbol_params),
    .rule = RULE_FLOAT,
    .infer = infer_measure,
    .evaluate = evaluate_measure,
    .lower = lower_measure,
    .sets_symbol = true,
};

bool qrt_build_measure(struct graph *graph, const char *name, struct value *count, dim_id limit,
                       dim_id *size) {
    struct dim_table *dims = graph->dims;
    count = qrt_build_cast(graph, name, qrt_build_reshape(graph, name, count, (struct shape){0}),
                           QRT_I64);
    if (!count)
        return false;
    if (qrt_is_known(count)) {
        struct shape known = {0};
        bool read = qrt_value_shape(graph, count, "size", &known);
        *size = known.dims[0];
        return read;
    }
    struct set_symbol_params params = {dims->symbol_count};
    const struct value *node = qrt_graph_add(graph, &qrt_op_measure, name, &params, INPUTS(count));
    dim_id symbol = qrt_dim_measured_symbol(
        dims, (struct symbol){node->name, 0, max_i64(qrt_dim_bounds(dims, limit).max, 0)});
    *size = qrt_dim_min(dims, symbol, limit);
    return true;
}
