#include "table/thrift.h"

#include <assert.h>

enum { LONG_LIST = 15, MAX_DEPTH = 8 };

static void put_field(struct thrift_out *s, int id, enum thrift_type type)
{
    assert(id > s->last_id && id - s->last_id <= 15);
    put_byte(s->out, (id - s->last_id) << 4 | type);
    s->last_id = id;
}

void thrift_put_i32(struct thrift_out *s, int id, int32_t value)
{
    put_field(s, id, THRIFT_I32);
    put_zigzag(s->out, value);
}

void thrift_put_i64(struct thrift_out *s, int id, int64_t value)
{
    put_field(s, id, THRIFT_I64);
    put_zigzag(s->out, value);
}

void thrift_put_bare_binary(struct buffer *out, struct span value)
{
    put_varint(out, value.size);
    put_span(out, value);
}

void thrift_put_binary(struct thrift_out *s, int id, struct span value)
{
    put_field(s, id, THRIFT_BINARY);
    thrift_put_bare_binary(s->out, value);
}

void thrift_put_list(struct thrift_out *s, int id, enum thrift_type type, size_t count)
{
    put_field(s, id, THRIFT_LIST);
    put_byte(s->out, MIN(count, LONG_LIST) << 4 | type);
    if (count >= LONG_LIST)
        put_varint(s->out, count);
}

struct thrift_out thrift_put_struct(struct thrift_out *s, int id)
{
    put_field(s, id, THRIFT_STRUCT);
    return (struct thrift_out){.out = s->out};
}

void thrift_end(struct thrift_out *s)
{
    put_byte(s->out, THRIFT_STOP);
}

bool thrift_next(struct thrift_in *field)
{
    uint8_t header = read_u8(field->r);

    field->id += header >> 4;
    field->type = header & 15;
    return field->type != THRIFT_STOP;
}

struct span thrift_read_binary(struct reader *r)
{
    return read_span(r, read_varint(r));
}

static size_t read_list_of(struct reader *r, enum thrift_type *type)
{
    uint8_t header = read_u8(r);
    uint64_t count = header >> 4 == LONG_LIST ? read_varint(r) : header >> 4;

    *type = header & 15;
    if (count > r->left)
        reader_fail(r);
    return r->overrun ? 0 : count;
}

size_t thrift_read_list(struct reader *r)
{
    enum thrift_type type;

    return read_list_of(r, &type);
}

static void skip_value(struct reader *r, enum thrift_type type, int depth)
{
    if (type == THRIFT_I32 || type == THRIFT_I64) {
        read_varint(r);
    } else if (type == THRIFT_BINARY) {
        thrift_read_binary(r);
    } else if (type == THRIFT_LIST && depth < MAX_DEPTH) {
        for (size_t count = read_list_of(r, &type); count && !r->overrun; count--)
            skip_value(r, type, depth + 1);
    } else if (type == THRIFT_STRUCT && depth < MAX_DEPTH) {
        for (struct thrift_in field = {.r = r}; thrift_next(&field);)
            skip_value(r, field.type, depth + 1);
    } else if (type != THRIFT_TRUE && type != THRIFT_FALSE) {
        reader_fail(r);
    }
}

void thrift_skip(struct thrift_in *field)
{
    skip_value(field->r, field->type, 0);
}
