#include "runtime/steps/walk.h"

#include "kernels/copy/copy.h"

enum {
    WIDTH,
    ROWS,
    SHORT_AXIS = 8,      /* A row shorter than this fills no vector. */
    SMALL_BLOCK = 32,    /* Elements. A kernel call costs more than copying these one by one. */
    STAGED_TILE = 4096,  /* Elements: in f32, half of the smallest L1. */
    TILE_ALIGNMENT = 64, /* Elements: whole vectors and cache lines on every path. */
    TILES_PER_TASK = 8,  /* So that tasks come out nearly even. */
    STAGE_BYTES = STAGED_TILE * sizeof(float),
};

static void swap_axes(struct walk *walk, int a, int b) {
    struct walk_axis axis = walk->axes[a];
    walk->axes[a] = walk->axes[b];
    walk->axes[b] = axis;
}

/* Moves an axis to an earlier place, and keeps the order of the others. */
static void promote_axis(struct walk *walk, int from, int to) {
    for (; from > to; from--)
        swap_axes(walk, from, from - 1);
}

/* Gathers the axes longer than 1, in the order of the output's strides. */
static void gather_axes(struct walk *walk, const struct walk_request *request) {
    const struct tensor *output = request->operands[0];
    walk->rank = 0;
    for (int axis = output->rank - 1; axis >= 0; axis--) {
        if (output->shape[axis] == 1)
            continue;
        int place = walk->rank++;
        walk->axes[place].length = output->shape[axis];
        for (int i = 0; i < walk->operand_count; i++)
            walk->axes[place].strides[i] =
                request->operands[i]->strides[axis] * walk->element_bytes[i];
        for (; place > 0 && walk->axes[place].strides[0] < walk->axes[place - 1].strides[0];
             place--)
            swap_axes(walk, place, place - 1);
    }
}

static bool continues(const struct walk *walk, const struct walk_axis *inner,
                      const struct walk_axis *outer) {
    for (int i = 0; i < walk->operand_count; i++)
        if (outer->strides[i] != inner->strides[i] * inner->length)
            return false;
    return true;
}

/* Leaves at least two axes. */
static void merge_axes(struct walk *walk) {
    int kept = 0;
    for (int axis = 0; axis < walk->rank; axis++) {
        if (kept > 0 && continues(walk, &walk->axes[kept - 1], &walk->axes[axis]))
            walk->axes[kept - 1].length *= walk->axes[axis].length;
        else
            walk->axes[kept++] = walk->axes[axis];
    }
    for (; kept <= ROWS; kept++) {
        walk->axes[kept].length = 1;
        for (int i = 0; i < walk->operand_count; i++)
            walk->axes[kept].strides[i] = walk->element_bytes[i];
    }
    walk->rank = kept;
}

static bool is_contiguous(const struct walk *walk, int operand, int axis) {
    return walk->axes[axis].strides[operand] == walk->element_bytes[operand];
}

static bool is_scattered(const struct walk *walk, int operand) {
    return !is_contiguous(walk, operand, WIDTH) && walk->axes[WIDTH].strides[operand] != 0;
}

/* The rows are the axis along which a transposed input is contiguous, if there is one. Returns that
 * input, or 0. */
static int pick_rows(struct walk *walk) {
    for (int i = 1; i < walk->operand_count; i++)
        for (int axis = ROWS; is_scattered(walk, i) && axis < walk->rank; axis++)
            if (is_contiguous(walk, i, axis)) {
                promote_axis(walk, axis, ROWS);
                return i;
            }
    return 0;
}

static void pick_block_axes(struct walk *walk) {
    int transposed = pick_rows(walk);
    if (walk->axes[WIDTH].length * walk->axes[ROWS].length < SMALL_BLOCK)
        for (int axis = ROWS + 1; axis < walk->rank; axis++)
            if (walk->axes[axis].length > walk->axes[ROWS].length)
                promote_axis(walk, axis, ROWS);

    /* A long width comes first, and after that, staging the narrower type. */
    int64_t width = walk->axes[WIDTH].length;
    int64_t rows = walk->axes[ROWS].length;
    bool input_is_wider = walk->element_bytes[transposed] > walk->element_bytes[0];
    if (width < SHORT_AXIS ? rows > width : input_is_wider && rows >= SHORT_AXIS)
        swap_axes(walk, WIDTH, ROWS);
}

/* The length of the fewest even pieces that are no longer than `limit`. */
static int64_t piece_length(int64_t length, int64_t limit) {
    if (limit >= length)
        return length;
    int64_t alignment = limit >= TILE_ALIGNMENT ? TILE_ALIGNMENT : 1;
    int64_t pieces = divide_up(length, limit / alignment * alignment);
    return round_up(divide_up(length, pieces), alignment);
}

/* Tiles of at most `elements`: as wide as can be, or for a transpose as tall as a cache line. */
static void cut_tiles(struct walk *walk, int64_t elements, bool transposes) {
    int64_t rows = walk->axes[ROWS].length;
    int64_t least_rows = transposes ? min_i64(rows, TILE_ALIGNMENT) : 1;
    walk->tile[WIDTH] = piece_length(walk->axes[WIDTH].length, max_i64(elements / least_rows, 1));
    walk->tile[ROWS] = piece_length(rows, elements / walk->tile[WIDTH]);
    walk->tile_count = 1;
    for (int axis = 0; axis < walk->rank; axis++) {
        int64_t length = walk->axes[axis].length;
        walk->tiles_along[axis] = axis <= ROWS ? divide_up(length, walk->tile[axis]) : length;
        walk->tile_count *= walk->tiles_along[axis];
    }
}

void qrt_walk_bind(struct step *step, const struct walk_request *request) {
    struct walk *walk = step->state;
    walk->element_bytes[0] = qrt_type_bytes(request->operands[0]->type);
    int count = 1;
    for (; count < WALK_MAX_OPERANDS && request->operands[count]; count++)
        walk->element_bytes[count] = qrt_type_bytes(request->operands[count]->type);
    walk->operand_count = count;
    walk->compute = request->compute;
    gather_axes(walk, request);
    merge_axes(walk);
    pick_block_axes(walk);

    bool transposes = false;
    step->scratch_bytes = 0;
    for (int i = 0; i < count; i++) {
        bool may_repeat = request->steps == WALK_CONTIGUOUS_OR_REPEATED && i > 0;
        bool accepted = may_repeat ? !is_scattered(walk, i) : is_contiguous(walk, i, WIDTH);
        walk->staged[i] = request->steps != WALK_ANY_STEP && !accepted;
        step->scratch_bytes += walk->staged[i] ? STAGE_BYTES : 0;
        transposes = transposes || is_scattered(walk, i);
    }

    int64_t elements = qrt_tensor_elements(request->operands[0]);
    int64_t cycles = (int64_t)fmin((double)elements * request->cycles_per_element, 0x1p62);
    int64_t tasks = qrt_step_task_count(step, elements, cycles);
    int64_t tile = tasks == 1 ? elements : divide_up(elements, tasks * TILES_PER_TASK);
    if (transposes || step->scratch_bytes)
        tile = min_i64(tile, STAGED_TILE);
    cut_tiles(walk, tile, transposes);
    step->task_count = min_i64(tasks, walk->tile_count);
}

static struct plane *plane_of(struct block *block, int operand) {
    return operand == 0 ? &block->output : &block->inputs[operand - 1];
}

/* `at` counts tiles along each axis. */
static void locate_tile(const struct step *step, const int64_t *at, struct block *block) {
    const struct walk *walk = step->state;
    const struct walk_axis *axes = walk->axes;
    int64_t x = at[WIDTH] * walk->tile[WIDTH];
    int64_t y = at[ROWS] * walk->tile[ROWS];
    block->width = min_i64(walk->tile[WIDTH], axes[WIDTH].length - x);
    block->rows = min_i64(walk->tile[ROWS], axes[ROWS].length - y);
    for (int i = 0; i < walk->operand_count; i++) {
        int64_t offset = x * axes[WIDTH].strides[i] + y * axes[ROWS].strides[i];
        for (int axis = ROWS + 1; axis < walk->rank; axis++)
            offset += at[axis] * axes[axis].strides[i];
        uint8_t *data = i == 0 ? step->outputs[0]->data : step->inputs[i - 1]->data;
        *plane_of(block, i) = (struct plane){data + offset, axes[ROWS].strides[i],
                                             axes[WIDTH].strides[i], walk->element_bytes[i]};
    }
}

static void copy_plane(const struct step *step, const struct block *like, struct plane from,
                       struct plane to) {
    struct block block = {like->rows, like->width, .output = to, .inputs = {from}};
    step->machine->kernels.copy->run(&block);
}

static void compute_staged(const struct step *step, struct block *block, void *scratch) {
    const struct walk *walk = step->state;
    const struct plane output = block->output;
    uint8_t *memory = scratch;
    for (int i = 0; i < walk->operand_count; i++) {
        if (!walk->staged[i])
            continue;
        int64_t size = walk->element_bytes[i];
        struct plane stage = {memory, block->width * size, size, size};
        if (i > 0)
            copy_plane(step, block, *plane_of(block, i), stage);
        *plane_of(block, i) = stage;
        memory += STAGE_BYTES;
    }
    walk->compute(step, block);
    if (walk->staged[0])
        copy_plane(step, block, block->output, output);
}

void qrt_walk_run(const struct step *step, int64_t task, void *scratch) {
    const struct walk *walk = step->state;
    struct range tiles = range_part(walk->tile_count, step->task_count, task);
    int64_t at[QRT_MAX_RANK] = {0};
    for (int64_t axis = 0, rest = tiles.begin; rest > 0; axis++) {
        at[axis] = rest % walk->tiles_along[axis];
        rest /= walk->tiles_along[axis];
    }
    struct block block = {0};
    for (int64_t tile = tiles.begin; tile < tiles.end; tile++) {
        locate_tile(step, at, &block);
        if (step->scratch_bytes)
            compute_staged(step, &block, scratch);
        else
            walk->compute(step, &block);
        for (int axis = 0; axis < walk->rank && ++at[axis] == walk->tiles_along[axis]; axis++)
            at[axis] = 0;
    }
}

bool qrt_expect_u8_or_f32(const struct tensor *tensor, const char *role, qrt_error *error) {
    if (tensor->type != QRT_U8 && tensor->type != QRT_F32)
        return qrt_fail(error, "the %s should be u8 or f32, but is %s", role,
                        qrt_type_name(tensor->type));
    return true;
}

/* Makes `view` the constants, broadcast to the shape of `output`. */
static bool broadcast_constants(const struct tensor *constants, const char *role,
                                const struct tensor *output, struct tensor *view,
                                qrt_error *error) {
    int last = output->rank - 1;
    bool per_channel = last >= 0 && qrt_tensor_elements(constants) != 1;
    if (!qrt_expect_vector(constants, role, QRT_F32, per_channel ? output->shape[last] : 1, error))
        return false;
    *view = (struct tensor){.type = QRT_F32};
    if (per_channel)
        view->strides[last] = 1;
    return true;
}

bool qrt_walk_bind_scaled(struct step *step, block_function *compute, double cycles_per_element,
                          qrt_error *error) {
    const struct tensor *input = step->inputs[AFFINE_INPUT], *output = step->outputs[0];
    struct tensor scales, offsets;
    if (!qrt_expect_same_shape(input, "input", output, error) ||
        !broadcast_constants(step->inputs[AFFINE_SCALES], "scales", output, &scales, error) ||
        !broadcast_constants(step->inputs[AFFINE_OFFSETS], "offsets", output, &offsets, error))
        return false;
    qrt_walk_bind(step, &(struct walk_request){.compute = compute,
                                               .operands = {output, input, &scales, &offsets},
                                               .steps = WALK_CONTIGUOUS_OR_REPEATED,
                                               .cycles_per_element = cycles_per_element});
    return true;
}
