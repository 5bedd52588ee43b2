#include "client/compare/statistics.h"

#include <math.h>

#include "testing.h"

enum { TRIALS = 1000, MAX_RUNS = 10 };

#define assert_near(value, expected, tolerance)                                                    \
    assert_true(fabs((value) - (expected)) <= (tolerance))
#define VALUES(...) (&(struct values){(double[]){__VA_ARGS__}, COUNT_OF(((double[]){__VA_ARGS__}))})

static const struct change_method relative = {.is_relative = true, .risk = 0.05},
                                  absolute = {.risk = 0.05};

/* One and two degrees of freedom have closed forms, and very many give the normal distribution. */
static void student_quantiles_are_right(void **state)
{
    static const double risks[] = {0.25, 0.05, 0.001};

    for (size_t i = 0; i < COUNT_OF(risks); i++) {
        double p = risks[i];

        assert_near(student_t_beyond(p, 1), 1 / tan(M_PI * p), 1e-4);
        assert_near(student_t_beyond(p, 2), (1 - 2 * p) / sqrt(2 * p * (1 - p)), 1e-4);
        assert_near(erfc(student_t_beyond(p, 400) / M_SQRT2) / 2, p, p / 10);
    }
}

static double next_normal(uint64_t *seed)
{
    double radius = ldexp((double)(next_random(seed) >> 11) + 1, -53);
    double angle = ldexp((double)(next_random(seed) >> 11), -53);

    return sqrt(-2 * log(radius)) * cos(2 * M_PI * angle);
}

/* The share of trials in which a true rise of a fifth lies outside the bounds. */
static double miss_rate(size_t base_runs, size_t new_runs, uint64_t *seed)
{
    double base[MAX_RUNS], newer[MAX_RUNS], misses = 0;

    for (int trial = 0; trial < TRIALS; trial++) {
        for (size_t i = 0; i < MAX_RUNS; i++) {
            base[i] = 100 + 5 * next_normal(seed);
            newer[i] = 120 + 6 * next_normal(seed);
        }
        struct change change = change_between(&(struct values){base, base_runs},
                                              &(struct values){newer, new_runs}, relative);

        misses += change.low > 0.2 || change.high < 0.2;
    }
    return misses / TRIALS;
}

static void bounds_miss_the_truth_about_as_often_as_they_say(void **state)
{
    static const size_t runs[][2] = {{3, 3}, {5, 5}, {10, 3}, {7, 7}, {10, 10}, {10, 1}, {1, 5}};
    uint64_t seed = 1;

    for (size_t i = 0; i < COUNT_OF(runs); i++)
        assert_near(miss_rate(runs[i][0], runs[i][1], &seed), 2 * relative.risk, 0.04);
}

static void one_wild_run_in_seven_does_not_hide_a_change(void **state)
{
    struct change change = change_between(VALUES(100, 101, 99, 900, 100, 102, 98),
                                          VALUES(120, 121, 119, 120, 120, 122, 118), relative);

    assert_true(change.low > 0.15 && change.high < 0.25);
}

static void one_run_on_each_side_gives_no_bounds_unless_it_is_exact(void **state)
{
    assert_true(change_between(VALUES(10), VALUES(20), relative).low == -INFINITY);
    assert_true(
        change_between(VALUES(10), VALUES(20), (struct change_method){true, true, 0.05}).low == 1);
}

static void base_of_zero_is_bounded_from_below(void **state)
{
    assert_true(change_between(VALUES(0, 0, 0), VALUES(10, 11, 12), relative).low == INFINITY);
    assert_true(change_between(VALUES(0, 0, 1), VALUES(10, 11, 12), relative).low > 1);
    assert_true(change_between(VALUES(0, 0, 1), VALUES(0, 1, 0), relative).high == INFINITY);
    assert_true(change_between(VALUES(0, 0), VALUES(0, 0), relative).high == 0);
    assert_near(change_between(VALUES(0, 0), VALUES(10, 12), absolute).high,
                11 + 1 / tan(M_PI * 0.05), 1e-4);
}

static void negative_measure_that_rises_has_a_positive_change(void **state)
{
    struct change change = change_between(VALUES(-100, -101, -99), VALUES(-50, -51, -49), relative);

    assert_true(change.low > 0.45 && change.low < change.amount && change.high < 0.55);
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(student_quantiles_are_right),
        cmocka_unit_test(bounds_miss_the_truth_about_as_often_as_they_say),
        cmocka_unit_test(one_wild_run_in_seven_does_not_hide_a_change),
        cmocka_unit_test(one_run_on_each_side_gives_no_bounds_unless_it_is_exact),
        cmocka_unit_test(base_of_zero_is_bounded_from_below),
        cmocka_unit_test(negative_measure_that_rises_has_a_positive_change),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
