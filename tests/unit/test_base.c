#include "base/clock.h"
#include "base/json.h"
#include "base/pipeline.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>

#include "testing.h"

static void reader_failure_is_sticky(void **state)
{
    struct reader r = reader_over(span_of("\1\2\3\4\5", 5), ORDER_BIG);

    assert_int_equal(read_u16(&r), 0x0102);
    assert_int_equal(read_u32(&r), 0);
    assert_int_equal(read_u8(&r), 0);
    assert_string_equal(read_string(&r), "");
    assert_true(r.overrun);
}

static void numbers_print_as_printf_does(void **state)
{
    struct buffer out = {};
    uint64_t seed = 1;
    char expected[80];

    for (int i = 0; i < 6400; i++) {
        uint64_t value = i ? next_random(&seed) >> i % 64 : UINT64_C(1) << 63;

        snprintf(expected, sizeof expected, "%" PRIu64 "%" PRId64 "%" PRIx64, value,
                 (int64_t)-value, value);
        put_decimal(&out, value);
        put_signed_decimal(&out, (int64_t)-value);
        put_hex(&out, value);
        assert_wrote(&out, expected);
    }
}

static void times_go_to_text_and_back(void **state)
{
    static const char *const bad[] = {"2027-01-02T03:04:05", "2027-02-30T00:00:00Z",
                                      "9999-01-01T00:00:00Z", "2027-01-02"};
    struct buffer out = {};
    int64_t ns;

    put_rfc3339(&out, -1);
    assert_wrote(&out, "1969-12-31T23:59:59.999999999Z");
    assert_true(parse_rfc3339("2027-01-02 04:34:05.25+01:30", &ns));
    put_rfc3339(&out, ns);
    assert_wrote(&out, "2027-01-02T03:04:05.250000000Z");
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(parse_rfc3339(bad[i], &ns));
}

static void durations_need_a_unit(void **state)
{
    static const char *const bad[] = {"5", "s", "1.s", "1.2.3s", "5 s", "-5s", "99999999999w"};
    int64_t ns;

    assert_true(parse_duration("1.5m", &ns));
    assert_int_equal(ns, 90 * NS_PER_S);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(parse_duration(bad[i], &ns));
}

static void any_bytes_make_a_json_string(void **state)
{
    struct text_pool pool = {};
    struct buffer out = {};

    for (int c = 1; c < 256; c++) {
        const struct text *text = text_intern_utf8(&pool, span_of((uint8_t[]){'a', c}, 2));

        put_json_string(&out, text_span(text));
        json_t *parsed = json_loads(buffer_string(&out), JSON_DECODE_ANY, nullptr);

        assert_string_equal(json_string_value(parsed), c < 128 ? text->bytes : "a\uFFFD");
        assert_true(c >= 128 || text->bytes[1] == c);
        json_decref(parsed);
        buffer_free(&out);
    }
    text_pool_clear(&pool);
}

static void double_it(void *item, unsigned thread, void *context)
{
    *(int *)item *= 2;
}

static void pipeline_keeps_the_order(void **state)
{
    struct pipeline *pipeline = pipeline_new(double_it, nullptr);
    int items[5000], submitted = 0;

    for (int taken = 0; taken < (int)COUNT_OF(items); taken++) {
        for (; submitted < (int)COUNT_OF(items) && !pipeline_is_full(pipeline); submitted++) {
            items[submitted] = submitted;
            pipeline_submit(pipeline, &items[submitted]);
        }
        assert_int_equal(*(int *)pipeline_take(pipeline, true), 2 * taken);
    }
    assert_null(pipeline_take(pipeline, true));
    pipeline_free(pipeline);
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reader_failure_is_sticky),
        cmocka_unit_test(numbers_print_as_printf_does),
        cmocka_unit_test(times_go_to_text_and_back),
        cmocka_unit_test(durations_need_a_unit),
        cmocka_unit_test(any_bytes_make_a_json_string),
        cmocka_unit_test(pipeline_keeps_the_order),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
