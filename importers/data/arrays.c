/* Files of arrays: as one sample, or with the samples stacked along a first axis. */
#include "importers/data/labels.h"
#include "importers/data/source.h"
#include "runtime/tensor.h"

#include <inttypes.h>

/* The arrays of a .npy, .npz, IDX or raw file. */
struct file_arrays {
    struct stored *inputs; /* For each input; one without data is not in the file. */
    struct stored labels;  /* Likewise. */
};

static bool read_npz(const struct source *source, struct region *region, struct bytes bytes,
                     struct file_arrays *arrays, qrt_error *error) {
    struct npz npz;
    int place = -1;
    if (!qrt_npz_open(region, bytes, &npz, error))
        return false;
    for (int input = 0; input < (int)source->request->signature.input_count; input++)
        if (qrt_source_fills(source, input) &&
            !(qrt_find_feature(source, region, npz.names, input, &place, error) &&
              qrt_npz_read(&npz, place, &arrays->inputs[input], error)))
            return false;
    if (source->request->purpose == DATA_TO_RUN)
        return true;
    return qrt_find_label_feature(region, source->request, npz.names, &place, error) &&
           (place < 0 || qrt_npz_read(&npz, place, &arrays->labels, error));
}

static bool read_arrays(const struct source *source, struct region *region,
                        const struct data_file *file, struct file_arrays *arrays,
                        qrt_error *error) {
    const struct data_request *request = source->request;
    *arrays =
        (struct file_arrays){.inputs = NEW(region, struct stored, request->signature.input_count)};
    if (file->format == FORMAT_NPZ)
        return read_npz(source, region, file->bytes, arrays, error);
    int input = 0;
    if (!qrt_sole_input(source, region, &input, error))
        return false;
    struct stored *array = &arrays->inputs[input];
    if (file->format == FORMAT_NPY)
        return qrt_npy_parse(region, file->bytes, array, error);
    if (file->format == FORMAT_IDX)
        return qrt_idx_parse(file->bytes, array, error);
    const qrt_port *port = &request->signature.inputs[input];
    qrt_type type = request->options.raw_type ? (qrt_type)request->options.raw_type : port->type;
    return qrt_shape_values(region, port, qrt_element_of(type), file->bytes, array, error);
}

bool qrt_fill_from_file(const struct source *source, const char *path, struct filling *filling,
                        qrt_error *error) {
    struct data_file file;
    if (!qrt_data_file_open(filling->region, path, &file, error))
        return false;
    if (file.format == FORMAT_UNKNOWN || file.format == FORMAT_TFRECORD)
        return qrt_fail(error, "it is no JPEG, PNG, BMP, .npy, .npz, .bin or .raw file");
    int input = 0;
    if (file.format == FORMAT_IMAGE)
        return qrt_sole_input(source, filling->region, &input, error) &&
               qrt_fill_from_image(filling, input, file.bytes, error);
    struct file_arrays arrays;
    if (!read_arrays(source, filling->region, &file, &arrays, error))
        return false;
    for (; input < (int)source->request->signature.input_count; input++)
        if (arrays.inputs[input].data &&
            !qrt_fill_from_array(filling, input, &arrays.inputs[input], error))
            return false;
    return !arrays.labels.data || qrt_label_sample(filling, &arrays.labels, error);
}

/* How one input's array is cut into samples. */
struct stack {
    struct stored array;
    int64_t count;
    enum { CUT_NOTHING, CUT_ITEMS, CUT_ROWS } cut;
    int64_t rows; /* In each sample, for CUT_ROWS. */
};

static struct stored cut_sample(const struct stack *stack, int64_t index) {
    if (stack->cut == CUT_NOTHING)
        return stack->array;
    index = stack->count == 1 ? 0 : index; /* One value serves every sample. */
    return stack->cut == CUT_ITEMS
               ? qrt_stored_item(&stack->array, index)
               : qrt_stored_rows(&stack->array, index * stack->rows, stack->rows);
}

/* A fixed batch takes whole groups of rows, unless each row has to be scored against a label. */
static int64_t rows_in_sample(const struct source *source, int input, int64_t rows, bool labelled) {
    const struct signature *signature = &source->request->signature;
    const qrt_shape *least = &signature->inputs[input].min;
    int64_t batch = least->rank ? max_i64(1, least->dims[0]) : 1;
    bool apart = labelled && least->rank > 1 && (rows != batch || signature->input_count == 1);
    return apart || rows % batch != 0 ? 1 : batch;
}

static bool plan_stack(const struct source *source, int input, bool labelled, struct stack *stack,
                       qrt_error *error) {
    const struct signature *signature = &source->request->signature;
    const struct stored *array = &stack->array;
    size_t rank = signature->inputs[input].min.rank;
    enum array_fit fit = qrt_array_fit(signature, input, array);
    bool lacks_batch = fit == ARRAY_IS_ITEM && array->shape.rank < rank;
    bool runs_whole = fit != ARRAY_MISFITS && source->request->purpose == DATA_TO_RUN &&
                      array->shape.rank <= rank;
    if (array->shape.rank > 0 && !lacks_batch && !runs_whole) {
        stack->cut = array->shape.rank > rank ? CUT_ITEMS : CUT_ROWS;
        stack->rows = stack->cut == CUT_ITEMS
                          ? 1
                          : rows_in_sample(source, input, array->shape.dims[0], labelled);
        stack->count = array->shape.dims[0] / stack->rows;
        struct stored first = cut_sample(stack, 0);
        if (qrt_array_fit(signature, input, &first) != ARRAY_MISFITS)
            return true;
    }
    stack->cut = CUT_NOTHING;
    stack->count = 1;
    return fit != ARRAY_MISFITS || qrt_refuse_array(source->region, signature, input, array, error);
}

static bool read_stacked(const struct source *source, int64_t index, struct filling *filling,
                         qrt_error *error) {
    const struct stack *stacks = source->state;
    filling->sample->name =
        source->count == 1 ? source->path
                           : qrt_format(filling->region, "%s[%" PRId64 "]", source->path, index);
    for (int input = 0; input < (int)source->request->signature.input_count; input++) {
        if (!stacks[input].array.data)
            continue;
        struct stored sample = cut_sample(&stacks[input], index);
        if (!qrt_fill_from_array(filling, input, &sample, error))
            return false;
        qrt_stored_release(&stacks[input].array);
    }
    return true;
}

bool qrt_source_of_arrays(struct source *source, const struct data_file *file, qrt_error *error) {
    const struct signature *signature = &source->request->signature;
    struct file_arrays arrays;
    if (!read_arrays(source, source->region, file, &arrays, error))
        return false;
    struct stack *stacks = NEW(source->region, struct stack, signature->input_count);
    source->state = stacks;
    source->read = read_stacked;
    source->count = 1;
    bool labelled = arrays.labels.data || source->request->options.labels;
    for (int input = 0; input < (int)signature->input_count; input++) {
        struct stack *stack = &stacks[input];
        stack->array = arrays.inputs[input];
        if (!stack->array.data)
            continue;
        if (!plan_stack(source, input, labelled, stack, error))
            return false;
        if (stack->count > 1 && source->count > 1 && stack->count != source->count)
            return qrt_fail(error,
                            "it has %" PRId64 " samples for input '%s', but %" PRId64
                            " for those before it",
                            stack->count, signature->inputs[input].name, source->count);
        source->count = max_i64(source->count, stack->count);
        source->outer_axis |= stack->cut == CUT_ITEMS && signature->inputs[input].min.rank > 0;
    }
    return !arrays.labels.data ||
           qrt_labels_of_array(source->region, source->request, &arrays.labels, source->count,
                               &source->labels, error);
}
