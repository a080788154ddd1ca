/* The elements of constants: narrow and wide types, and sparse storage. */
#include "importers/common/elements.h"
#include "importers/tflite/schema.h"
#include "runtime/tensor.h"

/* A sparse constant may be far larger than its file, but no layer has this many weights. */
#define MAX_SPARSE_ELEMENTS 0x1p28

static const struct element_type types[] = {
    [TFLITE_F32] = {QRT_F32, 32, AS_IEEE},    [TFLITE_F16] = {QRT_F32, 16, AS_IEEE},
    [TFLITE_I32] = {QRT_I32, 32, AS_SIGNED},  [TFLITE_U8] = {QRT_U8, 8, AS_UNSIGNED},
    [TFLITE_I64] = {QRT_I64, 64, AS_SIGNED},  [TFLITE_BOOL] = {QRT_BOOL, 8, AS_UNSIGNED},
    [TFLITE_I16] = {QRT_I32, 16, AS_SIGNED},  [TFLITE_S8] = {QRT_S8, 8, AS_SIGNED},
    [TFLITE_F64] = {QRT_F32, 64, AS_IEEE},    [TFLITE_I4] = {QRT_S8, 4, AS_SIGNED},
    [TFLITE_BF16] = {QRT_F32, 16, AS_BFLOAT},
};

qrt_type qrt_tflite_type(int type) {
    return type >= 0 && type < (int)COUNT_OF(types) ? types[type].type : 0;
}

bool qrt_tflite_is_quantized(const struct tflite_tensor *tensor) {
    return tensor->grid.count > 0 && (tensor->type == TFLITE_U8 || tensor->type == TFLITE_S8 ||
                                      tensor->type == TFLITE_I16 || tensor->type == TFLITE_I4);
}

static void copy_element(const struct tflite_tensor *tensor, int64_t from, void *data, int64_t to) {
    qrt_decode_element(&types[tensor->type], tensor->data.data, from, data, to);
}

/* Sparse storage is a tree with a level for each axis, and one more for each axis that is cut into
 * blocks. A level has all of its children, or lists those that each node has. */

enum { SPARSITY_ORDER, SPARSITY_BLOCK_MAP, SPARSITY_LEVELS };
enum { LEVEL_FORMAT = 0, LEVEL_SIZE = 1, LEVEL_SEGMENTS = 2, LEVEL_INDICES = 4 };

struct level {
    int64_t size, stride;
    bool listed;
    struct flat_integers segments, indices; /* Node n has indices[segments[n]..segments[n + 1]). */
};

struct sparse {
    const struct tflite_tensor *tensor;
    void *dense;
    struct level levels[2 * QRT_MAX_RANK];
    int level_count;
    int64_t stored_count;
};

/* A union of lists of i32, u16 and u8. */
static struct flat_integers read_index_list(struct flat_table level, int field) {
    int64_t kind = qrt_flat_integer(level, field, 1, 0);
    return qrt_flat_integers(qrt_flat_table(level, field + 1), 0,
                             kind == 3   ? 1
                             : kind == 2 ? 2
                                         : 4);
}

static bool read_levels(struct sparse *sparse, const qrt_shape *shape) {
    struct flat_table table = sparse->tensor->sparsity;
    struct flat_integers order = qrt_flat_integers(table, SPARSITY_ORDER, 4);
    struct flat_integers blocked = qrt_flat_integers(table, SPARSITY_BLOCK_MAP, 4);
    struct flat_tables levels = qrt_flat_tables(table, SPARSITY_LEVELS);
    int rank = (int)shape->rank, count = sparse->level_count = order.count;
    if (blocked.count > rank || count != rank + blocked.count || levels.count != count)
        return false;
    struct level axes[2 * QRT_MAX_RANK] = {{0}};
    for (int64_t axis = rank - 1, stride = 1; axis >= 0; stride *= shape->dims[axis--])
        axes[axis] = (struct level){.size = shape->dims[axis], .stride = stride};
    unsigned seen = 0;
    for (int i = 0; i < count; i++) {
        int64_t axis = order.items[i];
        if (axis < 0 || axis >= count || (seen & 1U << axis))
            return false;
        seen |= 1U << axis;
        if (axis < rank)
            continue;
        int64_t cut = blocked.items[axis - rank];
        int64_t size = qrt_flat_integer(levels.items[i], LEVEL_SIZE, 4, 0);
        if (cut < 0 || cut >= rank || size < 1 || axes[cut].size % size != 0)
            return false;
        axes[axis] = (struct level){.size = size, .stride = axes[cut].stride};
        axes[cut] =
            (struct level){.size = axes[cut].size / size, .stride = axes[cut].stride * size};
    }
    for (int i = 0; i < count; i++) {
        struct level *level = &sparse->levels[i];
        *level = axes[order.items[i]];
        level->listed = qrt_flat_integer(levels.items[i], LEVEL_FORMAT, 1, 0) != 0;
        level->segments = read_index_list(levels.items[i], LEVEL_SEGMENTS);
        level->indices = read_index_list(levels.items[i], LEVEL_INDICES);
    }
    return true;
}

/* Spreads out what lies below node number `node` of a level, from element `place` on. */
static bool expand(const struct sparse *sparse, int depth, int64_t node, int64_t place) {
    if (depth == sparse->level_count) {
        if (node < sparse->stored_count)
            copy_element(sparse->tensor, node, sparse->dense, place);
        return node < sparse->stored_count;
    }
    const struct level *level = &sparse->levels[depth];
    int64_t first = node * level->size, end = first + level->size;
    if (level->listed) {
        if (node + 1 >= level->segments.count)
            return false;
        first = level->segments.items[node];
        end = level->segments.items[node + 1];
        if (first < 0 || end < first || end > level->indices.count || end - first > level->size)
            return false;
    }
    for (int64_t child = first; child < end; child++) {
        int64_t index = level->listed ? level->indices.items[child] : child - first;
        if (index < 0 || index >= level->size ||
            !expand(sparse, depth + 1, child, place + index * level->stride))
            return false;
    }
    return true;
}

bool qrt_tflite_read_constant(struct region *region, const struct tflite_tensor *tensor,
                              struct array *array, qrt_error *error) {
    qrt_type type = qrt_tflite_type(tensor->type);
    if (!type)
        return qrt_fail(error, "its element type, number %d, is not supported", tensor->type);
    if (tensor->has_block_scales)
        return qrt_fail(error,
                        "it has a scale for each block, which is not supported; quantize the "
                        "model per channel, or give the float model");
    if (tensor->shape.count > QRT_MAX_RANK)
        return qrt_fail(error, "it has %d dimensions, and the limit is %d", tensor->shape.count,
                        QRT_MAX_RANK);
    qrt_shape shape = {.rank = (size_t)tensor->shape.count};
    double count = 1, room = 1;
    for (size_t axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = tensor->shape.items[axis];
        count *= (double)shape.dims[axis];
        room *= shape.dims[axis] < 0 ? INFINITY : fmax((double)shape.dims[axis], 1);
    }
    int64_t stored_count = (int64_t)tensor->data.size * 8 / types[tensor->type].bits;
    bool is_sparse = tensor->sparsity.at != 0;
    if (room > fmax(MAX_SPARSE_ELEMENTS, (double)stored_count) ||
        (!is_sparse && ceil(count * types[tensor->type].bits / 8) != (double)tensor->data.size))
        return qrt_fail(error, "the file is damaged: %zu bytes do not make a shape of %s",
                        tensor->data.size, qrt_shape_text((int)shape.rank, shape.dims).text);
    *array = qrt_array_create(region, type, shape);
    if (!is_sparse) {
        for (int64_t i = 0; i < (int64_t)count; i++)
            copy_element(tensor, i, array->data, i);
        return true;
    }
    struct sparse sparse = {tensor, array->data, .stored_count = stored_count};
    return (read_levels(&sparse, &shape) && expand(&sparse, 0, 0, 0)) ||
           qrt_fail(error, "the file is damaged: the indices of this sparse tensor do not fit it");
}
