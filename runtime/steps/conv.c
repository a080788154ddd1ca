/* STEP_CONV: int8 convolution and matmul on the gemm kernels. */
#include "runtime/steps/conv.h"

#include "kernels/lookup/lookup.h"

enum {
    EPILOGUE_DEPTH = 12, /* An output costs about as much as this many multiply-adds. */
    TRADE_SLOWDOWN = 4,  /* Of lines from another core's cache, against a stream from L3. */
    SHARED_LINE_CYCLES = 32,
    MAX_BLOCK_ROWS = 1024,
    LONG_TASK_ROWS = 192, /* Enough to hide the streaming of the weights. */
};

/* Binding */

/* Zeros for an absent operand. */
static struct gemm_strides strides_of(const struct tensor *image) {
    if (!image)
        return (struct gemm_strides){0};
    int64_t bytes = qrt_type_bytes(image->type);
    return (struct gemm_strides){image->strides[0] * bytes, image->strides[1] * bytes,
                                 image->strides[2] * bytes};
}

/* Merges lines into pixels for as long as every operand's rows stay evenly spaced. */
static void collapse_axes(struct gemm *gemm, int64_t images) {
    struct gemm_strides *all[] = {&gemm->input_strides, &gemm->residual_strides,
                                  &gemm->output_strides};
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < COUNT_OF(all); i++)
            if (gemm->height > 1 && gemm->width > 1 && all[i]->line != gemm->width * all[i]->pixel)
                return;
        for (size_t i = 0; i < COUNT_OF(all); i++)
            *all[i] = (struct gemm_strides){
                .line = all[i]->image, .pixel = gemm->width > 1 ? all[i]->pixel : all[i]->line};
        gemm->width *= gemm->height;
        gemm->height = images;
        images = 1;
    }
}

static struct gemm describe(const struct step *step) {
    const struct conv_params *params = step->params;
    const struct window *window = &params->window;
    const struct tensor *output = step->outputs[0];
    struct gemm_strides input = strides_of(step->inputs[CONV_INPUT]);
    struct gemm gemm = {
        .shape = qrt_conv_shape(step),
        .bound = (int)params->weight_bound,
        .height = output->shape[1],
        .width = output->shape[2],
        .window_width = window->size[1],
        .tap_line = input.line * window->dilation[0],
        .tap_pixel = input.pixel * window->dilation[1],
        .input_strides = {input.image, input.line * window->stride[0],
                          input.pixel * window->stride[1]},
        .residual_strides = strides_of(step->inputs[CONV_RESIDUAL]),
        .output_strides = strides_of(output),
        .float_output = output->type == QRT_F32,
        .float_residual =
            step->inputs[CONV_RESIDUAL] && step->inputs[CONV_RESIDUAL]->type == QRT_F32,
        .clamp = params->clamp,
    };
    return gemm;
}

static double product_cycles(const struct step *step, int64_t rows, int64_t columns) {
    const struct gemm *gemm = &((const struct conv_state *)step->state)->gemm;
    int64_t depth = gemm->shape.taps * gemm->shape.depth + EPILOGUE_DEPTH;
    return (double)rows * (double)columns * (double)depth /
           step->machine->kernels.gemm->macs_per_cycle[gemm_bound_index(gemm->bound)];
}

double qrt_conv_direct_cycles(const struct step *step) {
    const struct conv_state *state = step->state;
    const struct conv_params *params = step->params;
    return product_cycles(step, state->rows,
                          params->groups * round_up(state->gemm.shape.columns, CHANNEL_BLOCK));
}

/* A task's weights stream in beside its products. Cut by rows, it finds its inputs and outputs in
 * its own cache; cut by columns, it trades them with other cores. So the cheapest cut is by rows in
 * early layers, and by columns in late ones. */
static double largest_task_cycles(const struct step *step, struct conv_cut cut) {
    const struct conv_state *state = step->state;
    const struct gemm_kernels *kernels = step->machine->kernels.gemm;
    struct gemm_shape shape = state->gemm.shape;
    int64_t rows = divide_up(cut.row_units, cut.row_parts) * kernels->tile_rows;
    int64_t columns = divide_up(cut.column_units, cut.column_parts) * kernels->tile_columns;
    double weights = (double)columns * (double)(shape.taps * shape.depth);
    double traded = cut.column_parts > 1 ? (double)rows * (double)(shape.depth + columns) : 0;
    return overlapped(product_cycles(step, rows, columns), weights / step->machine->memory_rate) +
           traded * TRADE_SLOWDOWN / step->machine->l3_rate +
           qrt_conv_sharing_cycles(cut, rows, kernels->tile_columns);
}

double qrt_conv_sharing_cycles(struct conv_cut cut, int64_t rows, int64_t unit_columns) {
    bool whole_lines = cut.column_units * unit_columns % (cut.column_parts * CACHE_LINE) == 0;
    return cut.column_parts == 1 || whole_lines ? 0 : (double)rows * SHARED_LINE_CYCLES;
}

static int64_t most_tasks(const struct step *step, struct conv_cut cut, double cycles) {
    return qrt_step_task_count(step, cut.row_units * cut.column_units,
                               cycles < INT32_MAX ? (int64_t)cycles : INT32_MAX);
}

struct conv_cut qrt_conv_cut(const struct step *step, struct conv_cut cut,
                             double (*task_cycles)(const struct step *, struct conv_cut)) {
    int64_t threads = step->machine->threads;
    int64_t most = most_tasks(step, cut, task_cycles(step, cut));
    struct conv_cut best = cut;
    double least = INFINITY;
    for (cut.column_parts = 1; cut.column_parts <= min_i64(most, cut.column_units);
         cut.column_parts++) {
        int64_t most_row_parts = min_i64(most / cut.column_parts, cut.row_units);
        for (cut.row_parts = 1; cut.row_parts <= most_row_parts; cut.row_parts++) {
            /* Threads never finish quite together: allow for an eighth of a task more. */
            int64_t rounds = divide_up(cut.row_parts * cut.column_parts, threads);
            double span = ((double)rounds + 0.125) * task_cycles(step, cut);
            if (span < least) {
                least = span;
                best = cut;
            }
        }
    }
    return best;
}

/* Halves the tasks further, so that a worker that is held up can be relieved of some. A worker's
 * own tasks stay neighbours, which share their inputs or their weights. */
static struct conv_cut refine(const struct step *step, struct conv_cut cut) {
    const struct gemm_kernels *kernels = step->machine->kernels.gemm;
    int64_t most = most_tasks(step, cut, qrt_conv_direct_cycles(step));
    while (2 * cut.row_parts * cut.column_parts <= most) {
        int64_t rows = cut.row_units / (2 * cut.row_parts) * kernels->tile_rows;
        int64_t columns = cut.column_units / (2 * cut.column_parts) * kernels->tile_columns;
        if (cut.column_parts == 1 && rows >= (columns < CACHE_LINE ? 1 : LONG_TASK_ROWS))
            cut.row_parts *= 2;
        else if (columns >= CACHE_LINE)
            cut.column_parts *= 2;
        else
            break;
    }
    return cut;
}

/* A block's inputs are read again for each panel, so they stay in L2 with its outputs, while the
 * weights stream past. */
static int64_t choose_block_units(const struct step *step) {
    const struct conv_state *state = step->state;
    const struct gemm *gemm = &state->gemm;
    int64_t tile_rows = step->machine->kernels.gemm->tile_rows;
    int64_t input = min_i64(max_i64(gemm->input_strides.pixel, 1), gemm->shape.depth * 4);
    int64_t output = divide_up(gemm->shape.columns, state->cut.column_parts);
    int64_t rows = min_i64(step->machine->l2_bytes / 2 / (input + output), MAX_BLOCK_ROWS);
    return min_i64(max_i64(rows / tile_rows, 1), state->cut.row_units);
}

static void bind_direct(struct step *step) {
    const struct conv_params *params = step->params;
    const struct gemm_kernels *kernels = step->machine->kernels.gemm;
    struct conv_state *state = step->state;
    collapse_axes(&state->gemm, step->outputs[0]->shape[0]);
    struct conv_cut whole = {
        .row_parts = 1,
        .column_parts = 1,
        .row_units = divide_up(state->rows, kernels->tile_rows),
        .column_units =
            params->groups * divide_up(state->gemm.shape.columns, kernels->tile_columns),
    };
    state->cut = refine(step, qrt_conv_cut(step, whole, largest_task_cycles));
    state->block_units = choose_block_units(step);

    /* Scratch: the kernel's, then the sums of a block's rows. */
    int64_t rows = state->block_units * kernels->tile_rows, bytes = 0;
    if (kernels->scratch_bytes)
        bytes = round_up(kernels->scratch_bytes(&state->gemm, rows), CACHE_LINE);
    state->row_sums_offset = bytes;
    if (step->inputs[CONV_WEIGHT_ZEROS])
        bytes += rows * (int64_t)sizeof(int32_t);
    step->scratch_bytes = bytes;
    step->variant = kernels->name;
}

static bool bind(struct step *step, qrt_error *error) {
    if (!qrt_conv_check_operands(step, error))
        return false;
    const struct tensor *output = step->outputs[0];
    struct conv_state *state = step->state;
    *state = (struct conv_state){
        .gemm = describe(step),
        .rows = output->shape[0] * output->shape[1] * output->shape[2],
    };
    if (__builtin_mul_overflow(qrt_tensor_elements(output),
                               state->gemm.shape.taps * state->gemm.shape.depth, &step->macs))
        return qrt_fail(error, "a %s output takes too many multiply-adds",
                        qrt_shape_text(4, output->shape).text);
    state->winograd = qrt_winograd_pays(step);
    if (state->winograd)
        qrt_winograd_bind(step);
    else
        bind_direct(step);
    step->task_count = state->cut.row_parts * state->cut.column_parts;
    return true;
}

/* Running */

struct gemm qrt_conv_group(const struct step *step, int64_t group) {
    const struct tensor *const *inputs = step->inputs;
    struct gemm gemm = ((const struct conv_state *)step->state)->gemm;
    int64_t column = group * gemm.shape.columns;
    int64_t panel = group * divide_up(gemm.shape.columns, CHANNEL_BLOCK);
    gemm.input = (const uint8_t *)inputs[CONV_INPUT]->data + group * gemm.shape.depth;
    gemm.weights =
        (const int8_t *)inputs[CONV_WEIGHTS]->data + panel * gemm_panel_bytes(gemm.shape);
    gemm.constants = (const struct channel_block *)inputs[CONV_CONSTANTS]->data + panel;
    gemm.output =
        (uint8_t *)step->outputs[0]->data + column * (gemm.float_output ? sizeof(float) : 1);
    if (inputs[CONV_RESIDUAL])
        gemm.residual = (const uint8_t *)inputs[CONV_RESIDUAL]->data +
                        column * (gemm.float_residual ? sizeof(float) : 1);
    if (inputs[CONV_WEIGHT_ZEROS])
        gemm.column_terms =
            (const int32_t *)inputs[CONV_WEIGHT_ZEROS]->data + panel * CHANNEL_BLOCK;
    return gemm;
}

void qrt_conv_apply_table(const struct step *step, const struct gemm *gemm,
                          const struct gemm_block *block) {
    struct lookup_block lookup = {
        .table = step->inputs[CONV_TABLE]->data,
        .input_stride = gemm->output_strides.pixel,
        .output_stride = gemm->output_strides.pixel,
    };
    struct gemm_place place = gemm_place_of(gemm, block->first_row);
    for (int64_t left = block->rows; left > 0;) {
        int64_t rows = min_i64(left, gemm->width - place.pixel);
        bool dense = block->columns == gemm->output_strides.pixel;
        lookup.rows = dense ? 1 : rows;
        lookup.width = dense ? rows * block->columns : block->columns;
        lookup.input = lookup.output = (uint8_t *)gemm->output +
                                       gemm_offset(gemm->output_strides, place) +
                                       block->first_column;
        step->machine->kernels.lookup->run(&lookup);
        gemm_advance(gemm, &place, rows);
        left -= rows;
    }
}

/* `units` count tiles of columns through all the groups. */
static void run_direct(const struct step *step, struct range rows, struct range units,
                       uint8_t *scratch) {
    const struct conv_state *state = step->state;
    const struct gemm_kernels *kernels = step->machine->kernels.gemm;
    struct gemm_block block = {.first_row = rows.begin * kernels->tile_rows};
    block.rows = min_i64(rows.end * kernels->tile_rows, state->rows) - block.first_row;
    int64_t columns = state->gemm.shape.columns;
    int64_t group_units = divide_up(columns, kernels->tile_columns);
    for (int64_t group = units.begin / group_units; group * group_units < units.end; group++) {
        struct gemm gemm = qrt_conv_group(step, group);
        int64_t end = (units.end - group * group_units) * kernels->tile_columns;
        block.first_column = max_i64(units.begin - group * group_units, 0) * kernels->tile_columns;
        block.columns = min_i64(end, columns) - block.first_column;
        if (step->inputs[CONV_ROW_SCALES]) {
            block.row_scales = (const float *)step->inputs[CONV_ROW_SCALES]->data + block.first_row;
            block.row_terms = (const int32_t *)step->inputs[CONV_ROW_ZEROS]->data + block.first_row;
        } else if (gemm.column_terms) {
            int32_t *row_sums = (int32_t *)(scratch + state->row_sums_offset);
            qrt_gemm_sum_rows(&gemm, &block, row_sums);
            block.row_terms = row_sums;
        }
        kernels->run(&gemm, &block, scratch);
        if (step->inputs[CONV_TABLE])
            qrt_conv_apply_table(step, &gemm, &block);
    }
}

static void run(const struct step *step, int64_t task, void *scratch) {
    const struct conv_state *state = step->state;
    struct conv_cut cut = state->cut;
    struct range rows = range_part(cut.row_units, cut.row_parts, task / cut.column_parts);
    struct range columns = range_part(cut.column_units, cut.column_parts, task % cut.column_parts);

    int64_t blocks = divide_up(rows.end - rows.begin, state->block_units);
    for (int64_t index = 0; index < blocks; index++) {
        struct range part = range_part(rows.end - rows.begin, blocks, index);
        part = (struct range){rows.begin + part.begin, rows.begin + part.end};
        if (state->winograd)
            qrt_winograd_run(step, part, columns, scratch);
        else
            run_direct(step, part, columns, scratch);
    }
}

const struct step_kind qrt_step_conv = {
    .name = "conv",
    .params_bytes = sizeof(struct conv_params),
    .state_bytes = sizeof(struct conv_state),
    .required_inputs = CONV_RESIDUAL,
    .max_inputs = CONV_OPERAND_COUNT,
    .output_count = 1,
    .bind = bind,
    .check_constants = qrt_conv_check_constants,
    .run = run,
    .offer = qrt_winograd_offer,
    .prepare = qrt_winograd_prepare,
};
