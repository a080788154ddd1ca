/* The general steps, which have one portable path. */
#include "tests/kernels/elementwise_case.h"

#include <string.h>

static qrt_type draw_type(struct trial *trial) {
    static const qrt_type types[] = {QRT_U8, QRT_S8, QRT_I32, QRT_I64, QRT_F32};
    return types[trial->index % (int)COUNT_OF(types)];
}

static int64_t draw(struct trial *trial, int64_t low, int64_t high) {
    return random_between(&trial->random, low, high);
}

static double get(const struct tensor *tensor, int64_t position) {
    const void *element = element_at(tensor, position);
    return tensor->type == QRT_F32 ? *(const float *)element
                                   : (double)qrt_load_integer(tensor->type, element, 0);
}

static void set(const struct tensor *tensor, int64_t position, double value) {
    if (tensor->type == QRT_F32)
        *(float *)element_at(tensor, position) = isnan(value) ? NAN : (float)value;
    else
        qrt_store_integer(tensor->type, element_at(tensor, position), 0, (int64_t)value);
}

/* Whole numbers in low..high, in any layout. */
static struct tensor *small_tensor(struct trial *trial, qrt_type type, struct range range, int rank,
                                   const int64_t *shape) {
    struct tensor *tensor = trial_tensor(trial, type, STRIDED | PERMUTED, rank, shape);
    for (int64_t i = 0; i < qrt_tensor_elements(tensor); i++)
        set(tensor, i, (double)draw(trial, range.begin, range.end - 1));
    return tensor;
}

static const struct range digits = {0, 10};

/* Compute. */

static double softplus(double x) {
    return x > 40 ? x : log1p(exp(x));
}

static double mish(double x) {
    return x == -INFINITY ? 0 : x * tanh(softplus(x));
}

static double elu(double x) {
    return x > 0 ? x : expm1(x) / 2;
}

static bool within_one_place(float found, double exact) {
    float expected = (float)exact;
    return found == expected || (isnan(found) && isnan(expected)) ||
           found == nextafterf(expected, found) || fabs(found - exact) < 0x1p-126;
}

/* musl's is finite for some negative numbers. */
static double real_acosh(double x) {
    return x < 1 ? NAN : acosh(x);
}

bool check_elementary(struct trial *trial) {
    static const struct {
        enum compute_function function;
        double (*exact)(double);
    } functions[] = {
        {COMPUTE_LOG, log},           {COMPUTE_SIN, sin},          {COMPUTE_COS, cos},
        {COMPUTE_TAN, tan},           {COMPUTE_ASIN, asin},        {COMPUTE_ACOS, acos},
        {COMPUTE_ATAN, atan},         {COMPUTE_SINH, sinh},        {COMPUTE_COSH, cosh},
        {COMPUTE_ASINH, asinh},       {COMPUTE_ACOSH, real_acosh}, {COMPUTE_ATANH, atanh},
        {COMPUTE_MISH, mish},         {COMPUTE_ELU, elu},          {COMPUTE_ROUND, rint},
        {COMPUTE_SOFTPLUS, softplus}, {COMPUTE_POWER, NULL},
    };
    static const double special[] = {0, -0.0, 1, -1, 2, -3, 0.5, INFINITY, -INFINITY, NAN};
    enum { COUNT = 2000, SPECIAL = COUNT_OF(special) };
    size_t chosen = (size_t)trial->index % COUNT_OF(functions);
    struct tensor *operands[3];
    for (int k = 0; k < 3; k++) {
        operands[k] = trial_tensor(trial, QRT_F32, DENSE, SHAPE(COUNT));
        for (int i = 0; i < COUNT; i++)
            set(operands[k], i,
                i < SPECIAL * SPECIAL
                    ? special[k ? i / SPECIAL : i % SPECIAL]
                    : ldexp((double)draw(trial, -(1 << 24), 1 << 24), (int)draw(trial, -50, 0)));
    }
    struct step step = {.params = &(struct compute_params){functions[chosen].function, 0.5F},
                        .inputs = {operands[0], operands[1]},
                        .outputs = {operands[2]}};
    if (!trial_run(trial, STEP_COMPUTE, &step, false))
        return false;
    for (int i = 0; i < COUNT; i++) {
        double x = get(operands[0], i), y = get(operands[1], i), found = get(operands[2], i);
        double exact = functions[chosen].exact ? functions[chosen].exact(x) : pow(x, y);
        if (!within_one_place((float)found, exact))
            return qrt_fail(&trial->error, "function %zu of %a and %a is %a, not %a", chosen, x, y,
                            found, exact);
    }
    return true;
}

bool check_integer_limits(struct trial *trial) {
    static const struct {
        enum compute_function function;
        int64_t left, right, result;
    } cases[] = {
        {COMPUTE_DIVIDE, -7, 2, -3},
        {COMPUTE_DIVIDE, 7, 0, 0},
        {COMPUTE_DIVIDE, INT64_MIN, -1, INT64_MIN},
        {COMPUTE_FLOOR_DIVIDE, -7, 2, -4},
        {COMPUTE_MODULO, -7, 3, 2},
        {COMPUTE_MODULO, 7, -3, -2},
        {COMPUTE_MODULO, 7, 0, 0},
        {COMPUTE_REMAINDER, -7, 3, -1},
        {COMPUTE_REMAINDER, INT64_MIN, -1, 0},
        {COMPUTE_ADD, INT64_MAX, 1, INT64_MIN},
        {COMPUTE_LESS, INT64_MAX - 1, INT64_MAX, 1},
        {COMPUTE_POWER, 3, 39, 4052555153018976267},
        {COMPUTE_POWER, -1, -3, -1},
        {COMPUTE_SHIFT_LEFT, 1, 64, 0},
        {COMPUTE_SHIFT_RIGHT, -8, 100, -1},
        {COMPUTE_ABS, INT64_MIN, 0, INT64_MIN},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t values[] = {cases[i].left, cases[i].right, 1234};
        struct tensor scalars[3];
        for (int k = 0; k < 3; k++)
            scalars[k] = (struct tensor){.data = &values[k], .type = QRT_I64};
        struct step step = {.params = &(struct compute_params){.function = cases[i].function},
                            .inputs = {&scalars[0], &scalars[1]},
                            .outputs = {&scalars[2]}};
        if (!trial_run(trial, STEP_COMPUTE, &step, false) || values[2] != cases[i].result)
            return qrt_fail(&trial->error, "case %zu is wrong", i);
    }
    return true;
}

bool check_select(struct trial *trial) {
    struct shape shape = draw_shape(trial);
    qrt_type type = draw_type(trial);
    const struct tensor *condition = draw_input(trial, QRT_BOOL, &shape);
    const struct tensor *choices[] = {draw_input(trial, type, &shape),
                                      draw_input(trial, type, &shape)};
    const struct tensor *output = draw_output(trial, type, &shape),
                        *expected = trial_copy(trial, output);
    for (int64_t i = 0; i < qrt_tensor_elements(output); i++) {
        const struct tensor *source = choices[get(condition, i) == 0];
        if (type == QRT_F32)
            set(expected, i, get(source, i));
        else
            memcpy(element_at(expected, i), element_at(source, i), (size_t)qrt_type_bytes(type));
    }
    struct step step = {.params = &(struct compute_params){.function = COMPUTE_SELECT},
                        .inputs = {condition, choices[0], choices[1]},
                        .outputs = {output}};
    return step_gives(trial, STEP_COMPUTE, &step, expected);
}

/* Along the middle axis. */

bool check_scan(struct trial *trial) {
    int64_t outer = draw(trial, 1, 4), length = draw(trial, 1, 12), inner = draw(trial, 1, 150);
    struct scan_params params = {COMPUTE_ADD, (uint32_t)draw(trial, 0, 2),
                                 (uint32_t)draw(trial, 0, 1)};
    int64_t kept = params.mode == SCAN_TOTAL ? 1 : length;
    const struct tensor *input =
        small_tensor(trial, draw_type(trial), digits, SHAPE(outer, length, inner));
    const struct tensor *output =
        small_tensor(trial, input->type, digits, SHAPE(outer, kept, inner));
    const struct tensor *expected = trial_copy(trial, output);
    for (int64_t i = 0; i < outer * kept * inner; i++) {
        double sum = 0;
        for (int64_t k = 0; k < length; k++) {
            int64_t behind = (i / inner % kept - k) * (params.reverse ? -1 : 1);
            if (params.mode == SCAN_TOTAL || behind >= (params.mode == SCAN_EXCLUSIVE))
                sum += get(input, (i / inner / kept * length + k) * inner + i % inner);
        }
        set(expected, i, sum);
    }
    return step_gives(trial, STEP_SCAN,
                      &(struct step){.params = &params, .inputs = {input}, .outputs = {output}},
                      expected);
}

bool check_top(struct trial *trial) {
    int64_t outer = draw(trial, 1, 4), length = draw(trial, 1, 40), inner = draw(trial, 1, 4);
    int64_t count = draw(trial, 1, length);
    struct top_params params = {(uint32_t)draw(trial, 0, 1), (uint32_t)draw(trial, 0, 1)};
    const struct tensor *input =
        small_tensor(trial, draw_type(trial), (struct range){-5, 5}, SHAPE(outer, length, inner));
    const struct tensor *output = small_tensor(trial, QRT_I64, digits, SHAPE(outer, count, inner));
    const struct tensor *expected = trial_copy(trial, output);
    for (int64_t i = 0; i < outer * length * inner; i++) {
        int64_t at = i / inner % length, place = 0;
        for (int64_t k = 0; k < length; k++) {
            double lead =
                (get(input, i + (k - at) * inner) - get(input, i)) * (params.smallest ? -1 : 1);
            place += lead > 0 || (lead == 0 && (params.last_first ? k > at : k < at));
        }
        if (place < count)
            set(expected, (i / inner / length * count + place) * inner + i % inner, (double)at);
    }
    return step_gives(trial, STEP_TOP,
                      &(struct step){.params = &params, .inputs = {input}, .outputs = {output}},
                      expected);
}

/* Long dense rows of floats, which are taken in groups, must give what a spread-out copy gives. */
bool check_top_of_dense_floats(struct trial *trial) {
    static const float special[] = {NAN, INFINITY, -INFINITY, 0, -0.0F, 0x1p-140F, -0x1p-140F};
    int64_t rows = draw(trial, 1, 3), length = draw(trial, 30, 700), span = draw(trial, 1, 300);
    int64_t count = trial->index % 2 ? 1 : draw(trial, 2, 30), rarity = draw(trial, 20, 3000);
    struct top_params params = {(uint32_t)draw(trial, 0, 1), (uint32_t)draw(trial, 0, 1)};
    const struct tensor *dense = trial_tensor(trial, QRT_F32, DENSE, SHAPE(rows, length, 1));
    struct tensor *spread = trial_tensor(trial, QRT_F32, DENSE, SHAPE(rows, length, 2));
    spread->shape[2] = 1;
    for (int64_t i = 0; i < rows * length; i++) {
        size_t pick = (size_t)draw(trial, 0, rarity);
        set(dense, i, pick < COUNT_OF(special) ? special[pick] : (double)draw(trial, -span, span));
        set(spread, i, get(dense, i));
    }
    const struct tensor *output = small_tensor(trial, QRT_I64, digits, SHAPE(rows, count, 1));
    const struct tensor *expected = trial_copy(trial, output);
    return trial_run(trial, STEP_TOP,
                     &(struct step){.params = &params, .inputs = {spread}, .outputs = {expected}},
                     false) &&
           step_gives(trial, STEP_TOP,
                      &(struct step){.params = &params, .inputs = {dense}, .outputs = {output}},
                      expected);
}

/* Odd cases scatter. Some indices are out of range, and those must touch nothing. */
bool check_indexing(struct trial *trial) {
    int64_t outer = draw(trial, 1, 3), count = draw(trial, 1, 9), inner = draw(trial, 1, 90);
    int64_t rows = draw(trial, 1, 5), columns = draw(trial, 1, 5);
    bool scatters = trial->index % 2, adds = draw(trial, 0, 1);
    const struct tensor *table =
        small_tensor(trial, draw_type(trial), digits, SHAPE(outer, rows, columns, inner));
    const struct tensor *list =
        small_tensor(trial, table->type, digits, SHAPE(outer, count, inner));
    struct tensor *indices = small_tensor(trial, draw(trial, 0, 1) ? QRT_I32 : QRT_I64,
                                          (struct range){-4, 4}, SHAPE(outer, count, inner, 2));
    indices->strides[2] *= draw(trial, 0, 1);
    const struct tensor *expected = trial_copy(trial, scatters ? table : list);
    for (int64_t i = 0; i < outer * count * inner; i++) {
        int64_t y = (int64_t)get(indices, 2 * i), x = (int64_t)get(indices, 2 * i + 1);
        if (y < -rows || y >= rows || x < -columns || x >= columns)
            continue;
        int64_t entry =
            ((i / inner / count * rows + (y + rows) % rows) * columns + (x + columns) % columns) *
                inner +
            i % inner;
        if (scatters)
            set(expected, entry, get(list, i) + (adds ? get(expected, entry) : 0));
        else
            set(expected, i, get(table, entry));
    }
    struct step step = {.params = &(struct scatter_params){adds ? COMPUTE_ADD : COMPUTE_CAST},
                        .inputs = {scatters ? list : table, indices},
                        .outputs = {scatters ? table : list}};
    return step_gives(trial, scatters ? STEP_SCATTER : STEP_GATHER, &step, expected);
}

/* Positions. */

bool check_find(struct trial *trial) {
    int64_t length = draw(trial, 1, 20), count = 0;
    const struct tensor *input = small_tensor(trial, QRT_BOOL, (struct range){0, 2}, SHAPE(length));
    const struct tensor *output = trial_tensor(trial, QRT_I64, DENSE, SHAPE(length + 1));
    const struct tensor *expected = trial_copy(trial, output);
    memset(expected->data, 0, (size_t)(length + 1) * sizeof(int64_t));
    for (int64_t i = 0; i < length; i++)
        if (get(input, i) != 0)
            set(expected, ++count, (double)i);
    set(expected, 0, (double)count);
    return step_gives(trial, STEP_FIND, &(struct step){.inputs = {input}, .outputs = {output}},
                      expected);
}

/* Counts the cells of a grid that lie in both boxes, and in either. */
static bool overlap_by_a_quarter(const struct tensor *boxes, int64_t a, int64_t b) {
    int both = 0, either = 0;
    for (int cell = 0; cell < 100; cell++) {
        bool inside[2] = {true, true};
        for (int k = 0; k < 4; k++) {
            int64_t corner = 4 * (k / 2 ? b : a) + k % 2;
            int at = k % 2 ? cell / 10 : cell % 10;
            inside[k / 2] &= (get(boxes, corner) <= at) != (get(boxes, corner + 2) <= at);
        }
        both += inside[0] && inside[1];
        either += inside[0] || inside[1];
    }
    return 4 * both > either;
}

bool check_suppress(struct trial *trial) {
    int64_t batch = draw(trial, 1, 2), classes = draw(trial, 1, 3), count = draw(trial, 1, 20);
    int64_t limit = draw(trial, 1, count);
    const struct tensor *boxes = small_tensor(trial, QRT_F32, digits, SHAPE(batch, count, 4));
    const struct tensor *scores =
        small_tensor(trial, QRT_F32, digits, SHAPE(batch, classes, count));
    const struct tensor *output =
        small_tensor(trial, QRT_I64, (struct range){-1, 0}, SHAPE(batch, classes, limit));
    const struct tensor *expected = trial_copy(trial, output);
    for (int64_t row = 0; row < batch * classes; row++) {
        int64_t kept = 0, first = row / classes * count;
        for (int score = 9; score > 2; score--)
            for (int64_t i = 0; i < count; i++) {
                bool stays = kept < limit && get(scores, row * count + i) == score;
                for (int64_t k = 0; stays && k < kept; k++)
                    stays = !overlap_by_a_quarter(boxes, first + i,
                                                  first + (int64_t)get(expected, row * limit + k));
                if (stays)
                    set(expected, row * limit + kept++, (double)i);
            }
    }
    struct step step = {.inputs = {boxes, scores,
                                   &(struct tensor){.data = &(float){0.25F}, .type = QRT_F32},
                                   &(struct tensor){.data = &(float){2}, .type = QRT_F32}},
                        .outputs = {output}};
    return step_gives(trial, STEP_SUPPRESS, &step, expected);
}
