#include "client/agent/server_clock.h"

#include "testing.h"

static constexpr int64_t OFFSET_NS = 1800000000 * NS_PER_S;

/* A request at a time, with its delays each way, to a server whose clock is `offset_ns` ahead. */
static struct round_trip trip(int64_t at_ns, int64_t up_ns, int64_t down_ns, int64_t offset_ns)
{
    int64_t held_ns = 5 * NS_PER_S, received_ns = at_ns + up_ns + offset_ns;

    return (struct round_trip){at_ns, received_ns, received_ns + held_ns,
                               at_ns + up_ns + held_ns + down_ns};
}

static void true_offset_is_within_the_bound_however_uneven_the_path(void **state)
{
    struct server_clock clock = {};
    uint64_t seed = 1;

    for (int64_t at_ns = 0; at_ns < 3600 * NS_PER_S; at_ns += 6 * NS_PER_S) {
        int64_t drifted_ns = OFFSET_NS + at_ns / 100000;
        struct round_trip next =
            trip(at_ns, (int64_t)(next_random(&seed) % 50000000), 1000, drifted_ns);

        server_clock_measure(&clock, next);
        assert_true(llabs(clock.offset_ns - drifted_ns) <=
                    server_clock_error_ns(&clock, next.returned_ns));
    }
    assert_true(clock.error_ns < 5 * NS_PER_MS);
}

static void slow_trip_is_ignored_unless_it_shows_a_step(void **state)
{
    struct server_clock clock = {};

    server_clock_measure(&clock, trip(0, 1000, 1000, OFFSET_NS));
    server_clock_measure(&clock, trip(6 * NS_PER_S, NS_PER_S, 1000, OFFSET_NS));
    assert_true(llabs(clock.offset_ns - OFFSET_NS) < NS_PER_MS);
    server_clock_measure(&clock, trip(20 * NS_PER_S, NS_PER_MS, NS_PER_MS, OFFSET_NS - NS_PER_S));
    assert_true(llabs(clock.offset_ns - (OFFSET_NS - NS_PER_S)) < NS_PER_MS);
}

static void impossible_times_measure_nothing(void **state)
{
    struct server_clock clock = {};

    server_clock_measure(&clock, (struct round_trip){0, 0, 0, 10});
    server_clock_measure(&clock, (struct round_trip){0, 500, 400, 10});
    server_clock_measure(&clock, (struct round_trip){0, 500, 900, 10});
    server_clock_measure(&clock, (struct round_trip){0, INT64_MAX, INT64_MAX, 10});
    assert_false(clock.is_measured);
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(true_offset_is_within_the_bound_however_uneven_the_path),
        cmocka_unit_test(slow_trip_is_ignored_unless_it_shows_a_step),
        cmocka_unit_test(impossible_times_measure_nothing),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
