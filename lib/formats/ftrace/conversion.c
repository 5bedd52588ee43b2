#include "formats/ftrace/conversion.h"

#include <arpa/inet.h>
#include <ctype.h>

enum { AMOUNT_MAX = 4096 };
enum { KERNEL_AF_INET = 2, KERNEL_AF_INET6 = 10 };

static int take_amount(const char **format)
{
    int amount = AMOUNT_NONE;

    if (**format == '*') {
        ++*format;
        return AMOUNT_FROM_ARGUMENT;
    }
    for (; isdigit((unsigned char)**format); ++*format)
        amount = MIN(10 * MAX(amount, 0) + **format - '0', AMOUNT_MAX);
    return amount;
}

static size_t take_size(const char **format, size_t long_size)
{
    const struct {
        const char *modifier;
        size_t size;
    } sizes[] = {{"hh", 1},        {"h", 2},         {"ll", 8},        {"L", 8},
                 {"l", long_size}, {"z", long_size}, {"Z", long_size}, {"t", long_size}};

    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        if (strncmp(*format, sizes[i].modifier, strlen(sizes[i].modifier)) == 0) {
            *format += strlen(sizes[i].modifier);
            return sizes[i].size;
        }
    }
    return 4;
}

const char *conversion_parse(const char *format, size_t long_size, struct conversion *conversion)
{
    const char *next = strchrnul(format, '%');

    *conversion = (struct conversion){span_of(format, next - format), .precision = AMOUNT_NONE};
    if (!*next++)
        return next - 1;
    if (*next == '%') {
        conversion->literal.size++;
        return next + 1;
    }
    size_t flag_count = strspn(next, "-+ #0");

    memcpy(conversion->flags, next, MIN(flag_count, sizeof conversion->flags - 1));
    next += flag_count;
    conversion->width = take_amount(&next);
    if (*next == '.') {
        next++;
        int precision = take_amount(&next);

        conversion->precision = precision == AMOUNT_NONE ? 0 : precision;
    }
    conversion->size = take_size(&next, long_size);
    conversion->letter = *next;
    next += *next != 0;
    if (conversion->letter == 'p' || conversion->letter == 's')
        conversion->size = long_size;
    for (size_t i = 0; conversion->letter == 'p' && isalnum((unsigned char)*next); i++, next++)
        if (i < sizeof conversion->extension - 1)
            conversion->extension[i] = *next;
    return next;
}

void conversion_set_width(struct conversion *conversion, uint64_t argument)
{
    conversion->width = MIN(MAX((int32_t)argument, 0), AMOUNT_MAX);
}

void conversion_set_precision(struct conversion *conversion, uint64_t argument)
{
    conversion->precision = MAX((int32_t)argument, AMOUNT_NONE);
}

bool conversion_names_symbol(const struct conversion *conversion)
{
    return *conversion->extension && strchr("sSfFB", *conversion->extension);
}

bool conversion_dereferences(const struct conversion *conversion)
{
    return *conversion->extension && !strchr("sSfFBxKe", *conversion->extension);
}

static void pad(struct buffer *out, size_t at, size_t count, char filler)
{
    size_t moved = out->size - at;

    buffer_extend(out, count);
    memmove(out->bytes + at + count, out->bytes + at, moved);
    memset(out->bytes + at, filler, count);
}

/* How much the text from `start` falls short of `size`. */
static size_t shortfall(const struct buffer *out, size_t start, int size)
{
    return size > 0 && out->size - start < (size_t)size ? size - (out->size - start) : 0;
}

static void pad_to_width(const struct conversion *conversion, struct buffer *out, size_t start)
{
    size_t count = shortfall(out, start, conversion->width);

    if (count)
        pad(out, strchr(conversion->flags, '-') ? out->size : start, count, ' ');
}

void conversion_fit(const struct conversion *conversion, struct buffer *out, size_t start)
{
    if (conversion->precision >= 0)
        out->size = MIN(out->size, start + conversion->precision);
    pad_to_width(conversion, out, start);
}

static void print_integer(const struct conversion *conversion, uint64_t value, struct buffer *out)
{
    const char *flags = conversion->flags;
    char letter = conversion->letter;
    bool is_signed = letter == 'd' || letter == 'i', is_hex = letter == 'x' || letter == 'X';
    size_t start = out->size;

    value = widen(value, conversion->size, is_signed);
    if (is_signed && (int64_t)value < 0) {
        put_byte(out, '-');
        value = -value;
    } else if (*flags && is_signed && strpbrk(flags, "+ ")) {
        put_byte(out, strchr(flags, '+') ? '+' : ' ');
    } else if (*flags && value && strchr(flags, '#')) {
        put_string(out, is_hex ? "0x" : letter == 'o' ? "0" : "");
    }
    size_t digits = out->size;

    if (is_hex)
        put_hex(out, value);
    else if (letter == 'o')
        put_format(out, "%llo", (unsigned long long)value);
    else
        put_decimal(out, value);
    for (size_t i = start; letter == 'X' && i < out->size; i++)
        out->bytes[i] = toupper(out->bytes[i]);
    if (conversion->precision >= 0)
        pad(out, digits, shortfall(out, digits, MIN(conversion->precision, AMOUNT_MAX)), '0');
    else if (*flags && strchr(flags, '0') && !strchr(flags, '-'))
        pad(out, digits, shortfall(out, start, conversion->width), '0');
}

static void print_address(uint64_t address, struct buffer *out)
{
    put_string(out, "0x");
    put_hex(out, address);
}

static void print_pointer(const struct conversion *conversion, uint64_t address,
                          struct symbols *symbols, struct buffer *out)
{
    const struct symbol *symbol =
        conversion_names_symbol(conversion) ? symbols_find(symbols, address) : nullptr;

    if (!symbol) {
        print_address(address, out);
        return;
    }
    put_span(out, symbol->name);
    if (isupper((unsigned char)*conversion->extension)) {
        put_byte(out, '+');
        print_address(address - symbol->address, out);
    }
}

void conversion_print_value(const struct conversion *conversion, uint64_t value,
                            struct symbols *symbols, struct buffer *out)
{
    uint64_t address = widen(value, conversion->size, false);
    const char *string = conversion->letter == 's' ? symbols_string(symbols, address) : nullptr;
    size_t start = out->size;

    if (string)
        put_string(out, string);
    else if (conversion->letter == 's' || conversion->letter == 'p')
        print_pointer(conversion, address, symbols, out);
    else if (conversion->letter == 'c')
        put_byte(out, value);
    else
        print_integer(conversion, value, out);
    pad_to_width(conversion, out, start);
}

void print_hex_bytes(struct span bytes, char separator, struct buffer *out)
{
    for (size_t i = 0; i < bytes.size; i++) {
        if (i && separator)
            put_byte(out, separator);
        put_hex(out, bytes.bytes[i] >> 4);
        put_hex(out, bytes.bytes[i] & 15);
    }
}

static void print_ip_address(struct span address, struct buffer *out)
{
    char text[INET6_ADDRSTRLEN];

    if (address.size)
        put_string(out, inet_ntop(address.size == 4 ? AF_INET : AF_INET6, address.bytes, text,
                                  sizeof text));
}

static void print_socket_address(struct reader *r, bool with_port, struct buffer *out)
{
    unsigned family = read_u16(r);
    bool is_ipv6 = family == KERNEL_AF_INET6;

    r->order = ORDER_BIG;
    unsigned port = read_u16(r);

    if (!is_ipv6 && family != KERNEL_AF_INET) {
        put_format(out, "(address family %u)", family);
        return;
    }
    read_span(r, is_ipv6 ? 4 : 0); /* the flow label */
    put_string(out, is_ipv6 && with_port ? "[" : "");
    print_ip_address(read_span(r, is_ipv6 ? 16 : 4), out);
    if (with_port)
        put_format(out, "%s:%u", is_ipv6 ? "]" : "", port);
}

static void print_uuid(struct reader *r, bool is_little_endian, struct buffer *out)
{
    r->order = is_little_endian ? ORDER_LITTLE : ORDER_BIG;
    put_format(out, "%08x-", read_u32(r));
    put_format(out, "%04x-", read_u16(r));
    put_format(out, "%04x-", read_u16(r));
    print_hex_bytes(read_span(r, 2), 0, out);
    put_byte(out, '-');
    print_hex_bytes(read_span(r, 6), 0, out);
}

void conversion_print_object(const struct conversion *conversion, struct span object,
                             enum byte_order order, struct buffer *out)
{
    struct reader r = reader_over(object, order);
    int kind = toupper((unsigned char)conversion->extension[0]);
    char variant = conversion->extension[1];

    if (kind == 'I' && variant == 'S')
        print_socket_address(&r, strchr(conversion->extension, 'p'), out);
    else if (kind == 'I')
        print_ip_address(read_span(&r, variant == '4' ? 4 : 16), out);
    else if (kind == 'M')
        print_hex_bytes(read_span(&r, 6), ':', out);
    else if (kind == 'U')
        print_uuid(&r, variant == 'l' || variant == 'L', out);
    else if (kind == 'A' && object.size == conversion->size)
        print_address(read_uint(&r, object.size), out);
    else if (kind == 'H' && conversion->width >= 0)
        print_hex_bytes(read_span(&r, MIN((size_t)conversion->width, r.left)), ' ', out);
    else
        print_hex_bytes(object, ' ', out);
}
