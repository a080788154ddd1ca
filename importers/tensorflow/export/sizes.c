/* The dimension table, as arithmetic on the shapes of the model's inputs. */
#include "calib/ops/sizes.h"
#include "importers/tensorflow/export/writer.h"

/* Each symbol is a size of some input: the ops that measure others are not written. */
static struct tf_output emit_symbol(struct tf_writer *writer, dim_id symbol) {
    struct value *const *input = writer->graph->inputs;
    int axis = 0;
    while (axis == (*input)->shape.rank || (*input)->shape.dims[axis] != symbol)
        if (axis++ == (*input)->shape.rank) {
            input++;
            axis = 0;
        }
    struct tf_output shape = TF_OP(writer, "Shape", qrt_tf_read_value(writer, *input));
    shape.type = TF_I32;
    struct tf_output size =
        TF_OP(writer, "StridedSlice", shape, qrt_tf_emit_integers(writer, TF_LIST(int, axis)),
              qrt_tf_emit_integers(writer, TF_LIST(int, axis + 1)), TF_SIZES(writer, DIM_ONE));
    qrt_tf_set_type(writer, "Index", TF_I32);
    qrt_tf_set_integer(writer, "shrink_axis_mask", 1);
    return size;
}

static struct tf_output emit_entry(struct tf_writer *writer, dim_id size) {
    static const char *const ops[] = {
        [DIM_ADD] = "AddV2",       [DIM_SUBTRACT] = "Sub", [DIM_MULTIPLY] = "Mul",
        [DIM_DIVIDE] = "FloorDiv", [DIM_MIN] = "Minimum",  [DIM_MAX] = "Maximum"};
    struct dim_entry entry = writer->graph->dims->entries[size];
    if (entry.op == DIM_CONSTANT)
        return qrt_tf_emit_integer(writer, entry.value);
    if (entry.op == DIM_SYMBOL)
        return emit_symbol(writer, size);
    return TF_OP(writer, ops[entry.op], qrt_tf_emit_size(writer, entry.left),
                 qrt_tf_emit_size(writer, entry.right));
}

struct tf_output qrt_tf_emit_size(struct tf_writer *writer, dim_id size) {
    if (size >= writer->size_count)
        return emit_entry(writer, size);
    if (!writer->sizes[size].name)
        writer->sizes[size] = emit_entry(writer, size);
    return writer->sizes[size];
}

static struct tf_output emit_pack(struct tf_writer *writer, const struct tf_output *items,
                                  size_t count) {
    struct tf_output vector = qrt_tf_emit(writer, "Pack", items, count);
    qrt_tf_set_integer(writer, "N", (int64_t)count);
    return vector;
}

struct tf_output qrt_tf_emit_sizes(struct tf_writer *writer, const dim_id *sizes, size_t count) {
    int *fixed = NEW(writer->region, int, count);
    bool varies = false;
    for (size_t i = 0; i < count; i++) {
        fixed[i] = (int)qrt_dim_value(writer->graph->dims, sizes[i]);
        varies |= !qrt_dim_is_constant(writer->graph->dims, sizes[i]);
    }
    if (!varies)
        return qrt_tf_emit_integers(writer, fixed, count);
    struct tf_output *items = NEW(writer->region, struct tf_output, count);
    for (size_t i = 0; i < count; i++)
        items[i] = qrt_tf_emit_size(writer, sizes[i]);
    return emit_pack(writer, items, count);
}

struct tf_output qrt_tf_emit_shape(struct tf_writer *writer, const struct shape *shape) {
    return qrt_tf_emit_sizes(writer, shape->dims, (size_t)shape->rank);
}

struct tf_output qrt_tf_emit_positions(struct tf_writer *writer, dim_id count) {
    return TF_BARE(writer, "Range", TF_I32, qrt_tf_emit_size(writer, DIM_ZERO),
                   qrt_tf_emit_size(writer, count), qrt_tf_emit_size(writer, DIM_ONE));
}

struct tf_output qrt_tf_emit_formulas(struct tf_writer *writer, const struct node *sizes) {
    const struct formulas *list = sizes->attributes;
    enum tf_type type = qrt_tf_type_of(list->type);
    struct tf_output *items = NEW(writer->region, struct tf_output, list->count);
    for (int64_t i = 0; i < list->count; i++) {
        struct formula item = list->items[i];
        items[i] = qrt_tf_emit_cast(writer, qrt_tf_emit_size(writer, item.numerator), type);
        if (item.denominator != DIM_ONE)
            items[i] =
                TF_OP(writer, "RealDiv", items[i],
                      qrt_tf_emit_cast(writer, qrt_tf_emit_size(writer, item.denominator), type));
    }
    return TF_OP(writer, "Reshape", emit_pack(writer, items, (size_t)list->count),
                 qrt_tf_emit_shape(writer, &sizes->outputs[0]->shape));
}
