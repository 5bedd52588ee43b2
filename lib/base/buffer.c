#include "base/buffer.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>

void buffer_grow(struct buffer *buffer, size_t more)
{
    size_t needed = more < SIZE_MAX / 2 ? buffer->size + more + 1 : SIZE_MAX;

    buffer->capacity = MAX(needed, MAX(buffer->capacity + buffer->capacity / 2, 64));
    buffer->bytes = reallocate(buffer->bytes, buffer->capacity, 1);
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct buffer){};
}

void put_varint(struct buffer *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        put_byte(out, value | 0x80);
    put_byte(out, value);
}

void put_zigzag(struct buffer *out, int64_t value)
{
    put_varint(out, (uint64_t)value << 1 ^ (uint64_t)(value >> 63));
}

/* Digits are made from the right and moved with a copy of constant size, which compiles inline. */
enum { DIGITS_ROOM = 24 };

static void put_digits(struct buffer *out, const char *first, const char *end)
{
    memcpy(buffer_reserve(out, DIGITS_ROOM), first, DIGITS_ROOM);
    out->size += end - first;
}

void put_decimal(struct buffer *out, uint64_t value)
{
    static const char pairs[] = "00010203040506070809101112131415161718192021222324"
                                "25262728293031323334353637383940414243444546474849"
                                "50515253545556575859606162636465666768697071727374"
                                "75767778798081828384858687888990919293949596979899";
    char digits[2 * DIGITS_ROOM], *end = digits + DIGITS_ROOM, *first = end;

    if (value < 10) {
        put_byte(out, '0' + value);
        return;
    }
    for (; value >= 10; value /= 100)
        memcpy(first -= 2, pairs + value % 100 * 2, 2);
    if (value)
        *--first = (char)('0' + value);
    put_digits(out, first, end);
}

void put_signed_decimal(struct buffer *out, int64_t value)
{
    if (value < 0)
        put_byte(out, '-');
    put_decimal(out, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

void put_hex(struct buffer *out, uint64_t value)
{
    size_t count = (67 - __builtin_clzll(value | 1)) / 4;

    for (uint8_t *digits = buffer_extend(out, count); count--; value >>= 4)
        digits[count] = "0123456789abcdef"[value & 15];
}

void put_format(struct buffer *out, const char *format, ...)
{
    for (size_t room = 128;;) {
        va_list arguments;

        va_start(arguments, format);
        int size = vsnprintf((char *)buffer_reserve(out, room), room, format, arguments);
        va_end(arguments);
        assert(size >= 0);
        if ((size_t)size < room) {
            out->size += size;
            return;
        }
        room = (size_t)size + 1;
    }
}
