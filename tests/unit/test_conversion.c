#include "formats/ftrace/conversion.h"

#include <stdio.h>

#include "testing.h"

static struct conversion parsed(const char *format)
{
    struct conversion conversion;

    assert_string_equal(conversion_parse(format, 8, &conversion), "");
    return conversion;
}

static void integers_print_as_printf_does(void **state)
{
    static const char *const formats[] = {"%d",  "%u",   "%5d",   "%-5d", "%05d", "%+d",
                                          "% d", "%.3d", "%8.3d", "%x",   "%#x",  "%#010x",
                                          "%#X", "%o",   "%#o",   "%hhd", "%hu",  "%03o"};
    static const int values[] = {0, 1, -1, 255, 70000, INT32_MIN};
    struct buffer out = {};
    char expected[32];

    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        for (size_t j = 0; j < COUNT_OF(values); j++) {
            struct conversion conversion = parsed(formats[i]);

            snprintf(expected, sizeof expected, formats[i], values[j]);
            conversion_print_value(&conversion, values[j], nullptr, &out);
            assert_wrote(&out, expected);
        }
    }
}

static void pointers_to_objects_print_as_the_kernel_does(void **state)
{
    static const struct {
        const char *format, bytes[29], *expected;
    } cases[] = {
        {"%pI4", "\xc0\0\2\1", "192.0.2.1"},
        {"%pI6c", "\x20\1\x0d\xb8\0\0\0\0\0\0\0\0\0\0\0\1", "2001:db8::1"},
        {"%pISpc", "\0\2\1\xbb\xc0\0\2\1", "192.0.2.1:443"},
        {"%pISpc", "\0\x0a\0\x50\0\0\0\0\x20\1\x0d\xb8", "[2001:db8::]:80"},
        {"%pM", "\2\0\0\xab\xcd\xef", "02:00:00:ab:cd:ef"},
        {"%pUl", "\1\2\3\4\5\6\7\x08\x09\x0a\x0b\x0c\x0d\x0e\x0f\x10",
         "04030201-0605-0807-090a-0b0c0d0e0f10"},
        {"%3ph", "\1\2\3\4", "01 02 03"},
    };
    struct buffer out = {};

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct conversion conversion = parsed(cases[i].format);

        assert_true(conversion_dereferences(&conversion));
        conversion_print_object(&conversion, span_of(cases[i].bytes, 28), ORDER_BIG, &out);
        assert_wrote(&out, cases[i].expected);
    }
}

static void symbols_are_found_but_never_guessed(void **state)
{
    struct symbols symbols = {
        span_of_string("00000000 T hidden\n00003000 t late\t[mod]\n00001000 T first\n"
                       "00001000 T alias\n00001800 A absolute\n00001900 t $x\n")};
    struct conversion with_offset = parsed("%pS");
    struct buffer out = {};

    conversion_print_value(&with_offset, 0x1a00, &symbols, &out);
    assert_wrote(&out, "first+0xa00");
    assert_true(span_equal(symbols_find(&symbols, 0x3000)->module, span_of_string("mod")));
    assert_null(symbols_find(&symbols, 0xfff));
    assert_null(symbols_find(&symbols, 0x40000000));
    symbols_clear(&symbols);
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_print_as_printf_does),
        cmocka_unit_test(pointers_to_objects_print_as_the_kernel_does),
        cmocka_unit_test(symbols_are_found_but_never_guessed),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
