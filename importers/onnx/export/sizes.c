/* Sizes that vary, as arithmetic on the shapes of tensors. Each is an i64 vector of one element. */
#include "importers/onnx/export/writer.h"

#include "calib/ops/sizes.h"

struct size_source {
    const char *tensor;
    int axis;
};

static const char *source_key(const struct onnx_writer *writer, dim_id id) {
    return qrt_format(writer->region, "source of size %u", id);
}

void qrt_onnx_note_sizes(struct onnx_writer *writer, const struct value *value) {
    const struct held *held = &writer->values[value->id];
    for (int axis = 0; axis < value->shape.rank; axis++) {
        dim_id id = value->shape.dims[axis];
        if ((value->producer && !qrt_dim_is_measured(writer->graph->dims, id)) ||
            qrt_onnx_recall(writer, source_key(writer, id)))
            continue;
        struct size_source source = {held->name, qrt_onnx_place(held->order, axis)};
        qrt_onnx_remember(writer->scope, source_key(writer, id),
                          qrt_duplicate(writer->region, &source, sizeof source));
    }
}

static const char *emit_dim(struct onnx_writer *writer, dim_id id);

static const char *work_out(struct onnx_writer *writer, struct dim_entry entry) {
    static const char *const ops[] = {
        [DIM_ADD] = "Add",    [DIM_SUBTRACT] = "Sub", [DIM_MULTIPLY] = "Mul",
        [DIM_DIVIDE] = "Div", [DIM_MIN] = "Min",      [DIM_MAX] = "Max"};
    if (entry.op == DIM_SYMBOL)
        return OP(writer, "Reshape", writer->measured[entry.symbol], INTEGERS(writer, 1));
    const char *left = emit_dim(writer, entry.left), *right = emit_dim(writer, entry.right);
    if (entry.op == DIM_DIVIDE && qrt_dim_bounds(writer->graph->dims, entry.left).min < 0)
        left = OP(writer, "Sub", left, OP(writer, "Mod", left, right)); /* Div truncates. */
    return OP(writer, ops[entry.op], left, right);
}

/* What follows from a measured size is kept for one node only, as the next may have a tensor to
 * read it off. That lets shape inference, and an importer, see that two such sizes are one. */
static const char *emit_dim(struct onnx_writer *writer, dim_id id) {
    const struct dim_table *dims = writer->graph->dims;
    if (qrt_dim_is_constant(dims, id))
        return INTEGERS(writer, dims->entries[id].value);
    const char *key = qrt_format(writer->region, "size %u for %s", id,
                                 qrt_dim_is_measured(dims, id) ? writer->stem : "all");
    const char *size = qrt_onnx_recall(writer, key);
    if (size)
        return size;
    const struct size_source *source = qrt_onnx_recall(writer, source_key(writer, id));
    if (!source)
        return qrt_onnx_remember(writer->scope, key, work_out(writer, dims->entries[id]));
    const char *shape = OP(writer, "Shape", source->tensor);
    return qrt_onnx_remember(writer->scope, key,
                             OP(writer, "Gather", shape, INTEGERS(writer, source->axis)));
}

const char *qrt_onnx_emit_dims(struct onnx_writer *writer, const dim_id *dims, size_t count) {
    const struct dim_table *table = writer->graph->dims;
    int64_t *constants = NEW(writer->region, int64_t, count);
    size_t fixed = 0;
    for (; fixed < count && qrt_dim_is_constant(table, dims[fixed]); fixed++)
        constants[fixed] = table->entries[dims[fixed]].value;
    if (fixed == count)
        return qrt_onnx_emit_integers(writer, constants, count);
    const char **parts = NEW(writer->region, const char *, count);
    for (size_t i = 0; i < count; i++)
        parts[i] = emit_dim(writer, dims[i]);
    if (count == 1)
        return parts[0];
    const char *all = qrt_onnx_emit(writer, "Concat", parts, count);
    qrt_onnx_set_integer(writer, "axis", 0);
    return all;
}

const char *qrt_onnx_emit_positions(struct onnx_writer *writer, dim_id count) {
    const char *limit =
        qrt_onnx_emit_reshape(writer, SIZES(writer, count), NULL, (struct shape){0});
    const char *zero = qrt_onnx_emit_scalar(writer, QRT_I64, 0);
    return OP(writer, "Range", zero, limit, qrt_onnx_emit_scalar(writer, QRT_I64, 1));
}

const char *qrt_onnx_emit_formulas(struct onnx_writer *writer, const struct node *sizes) {
    const struct formulas *list = sizes->attributes;
    size_t count = (size_t)list->count;
    dim_id *above = NEW(writer->region, dim_id, count), *below = NEW(writer->region, dim_id, count);
    bool whole = true;
    for (size_t i = 0; i < count; i++) {
        above[i] = list->items[i].numerator;
        below[i] = list->items[i].denominator;
        whole &= below[i] == DIM_ONE;
    }
    const char *x =
        qrt_onnx_emit_cast(writer, qrt_onnx_emit_dims(writer, above, count), QRT_I64, list->type);
    if (!whole)
        x = OP(writer, "Div", x,
               qrt_onnx_emit_cast(writer, qrt_onnx_emit_dims(writer, below, count), QRT_I64,
                                  list->type));
    return list->shape.rank == 1 ? x
                                 : qrt_onnx_emit_reshape(writer, x, NULL, sizes->outputs[0]->shape);
}

/* A constant target, in which 0 copies a size and -1 takes what is left. False if none will do. */
static bool fixed_target(const struct dim_table *dims, const struct shape *from,
                         const struct shape *to, int64_t *target) {
    int open = 0, varying = 0;
    bool may_be_empty = false;
    for (int axis = 0; axis < to->rank; axis++) {
        dim_id dim = to->dims[axis];
        target[axis] = qrt_dim_value(dims, dim);
        if (target[axis] == 0)
            return false;
        varying += target[axis] < 0;
        may_be_empty |= qrt_dim_bounds(dims, dim).min < 1;
        if (target[axis] < 0 && from && axis < from->rank && from->dims[axis] == dim)
            target[axis] = 0;
        open += target[axis] < 0;
    }
    return open == 0 || varying == 1 || (open == 1 && !may_be_empty);
}

const char *qrt_onnx_emit_reshape(struct onnx_writer *writer, const char *x,
                                  const struct shape *from, struct shape to) {
    int64_t target[QRT_MAX_RANK];
    if (fixed_target(writer->graph->dims, from, &to, target))
        return OP(writer, "Reshape", x, qrt_onnx_emit_integers(writer, target, (size_t)to.rank));
    x = OP(writer, "Reshape", x, qrt_onnx_emit_dims(writer, to.dims, (size_t)to.rank));
    qrt_onnx_set_integer(writer, "allowzero", 1);
    return x;
}
