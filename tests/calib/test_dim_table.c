#include "calib/graph/dim_table.h"
#include "tests/support/test.h"

enum { SYMBOL_COUNT = 2, EXPRESSION_COUNT = 12 };

/* However the table rewrites an expression, its value is the written one's, within its bounds. */
static void rewrites_keep_values(const struct test *test) {
    static dim_id (*const builders[])(struct dim_table *, dim_id, dim_id) = {
        [DIM_ADD] = qrt_dim_add,           [DIM_SUBTRACT] = qrt_dim_subtract,
        [DIM_MULTIPLY] = qrt_dim_multiply, [DIM_DIVIDE] = qrt_dim_divide,
        [DIM_MIN] = qrt_dim_min,           [DIM_MAX] = qrt_dim_max};
    struct random *random = test->random;
    for (int round = 0; round < 3000; round++) {
        struct dim_table *table = qrt_dim_table_create(test->region);
        dim_id ids[EXPRESSION_COUNT] = {qrt_dim_symbol(table, (struct symbol){"a", 1, 9}),
                                        qrt_dim_symbol(table, (struct symbol){"b", 1, 9})};
        int64_t values[EXPRESSION_COUNT];
        for (int i = 0; i < SYMBOL_COUNT; i++)
            values[i] = random_between(random, 1, 9);
        for (int i = SYMBOL_COUNT; i < EXPRESSION_COUNT; i++) {
            int64_t left = random_between(random, 0, i - 1),
                    right = random_between(random, 0, i - 1);
            enum dim_op op = (enum dim_op)random_between(random, DIM_ADD, DIM_MAX);
            if (!random_one_in(random, 3) &&
                qrt_dim_apply(op, values[left], values[right], &values[i])) {
                ids[i] = builders[op](table, ids[left], ids[right]);
            } else {
                values[i] = random_between(random, -3, 6);
                ids[i] = qrt_dim(table, values[i]);
            }
        }
        const int64_t *found = qrt_dim_values(test->region, table, values);
        assert_non_null(found);
        for (int i = 0; i < EXPRESSION_COUNT; i++) {
            struct dim_range bounds = qrt_dim_bounds(table, ids[i]);
            assert_int_equal(found[ids[i]], values[i]);
            assert_true(bounds.min <= values[i] && values[i] <= bounds.max);
        }
    }
}

static void a_flatten_gets_its_constant_back(const struct test *test) {
    struct dim_table *table = qrt_dim_table_create(test->region);
    dim_id batch = qrt_dim_symbol(table, (struct symbol){"batch", 1, 64});
    dim_id all =
        qrt_dim_product(table, (dim_id[]){qrt_dim(table, 7), batch, qrt_dim(table, 512)}, 3);
    assert_int_equal(qrt_dim_value(table, qrt_dim_divide(table, all, batch)), 7 * 512);
    assert_int_equal(qrt_dim_divide(table, all, qrt_dim(table, 7 * 512)), batch);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(rewrites_keep_values),
                                       TEST(a_flatten_gets_its_constant_back)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
