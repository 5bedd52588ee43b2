/* Evaluates expressions. */
#include "formats/ftrace/conversion.h"
#include "formats/ftrace/expression_parts.h"

const struct field *expression_field(const struct expression *e)
{
    while (e->node == NODE_CAST)
        e = e->operands[0];
    return e->node == NODE_FIELD ? e->field : nullptr;
}

/* Returns false on meeting a second field. */
static bool find_input(const struct expression *e, const struct field **input)
{
    if (e->field && *input && e->field != *input)
        return false;
    *input = e->field ? e->field : *input;
    for (size_t i = 0; i < COUNT_OF(e->operands); i++)
        if (e->operands[i] && !find_input(e->operands[i], input))
            return false;
    return true;
}

const struct field *expression_sole_input(const struct expression *e)
{
    const struct field *input = nullptr;

    return find_input(e, &input) ? input : nullptr;
}

static uint64_t operate(const struct expression *e, uint64_t a, uint64_t b)
{
    uint64_t left = widen(a, e->size, e->is_signed), right = widen(b, e->size, e->is_signed);
    int order = e->is_signed ? COMPARE((int64_t)left, (int64_t)right) : COMPARE(left, right);
    bool divides_signed = e->is_signed && (int64_t)b > 0;

    switch (e->number) {
        // clang-format off
    case '+': return a + b;
    case '-': return a - b;
    case '*': return a * b;
    case '/': return divides_signed ? (uint64_t)((int64_t)a / (int64_t)b) : b ? a / b : 0;
    case '%': return divides_signed ? (uint64_t)((int64_t)a % (int64_t)b) : b ? a % b : 0;
    case '&': return a & b;
    case '|': return a | b;
    case '^': return a ^ b;
    case '~': return ~b;
    case '!': return !b;
    case '<': return order < 0;
    case '>': return order > 0;
    case OPERATOR('<', '='): return order <= 0;
    case OPERATOR('>', '='): return order >= 0;
    case OPERATOR('=', '='): return order == 0;
    case OPERATOR('!', '='): return order != 0;
    case OPERATOR('&', '&'): return a && b;
    case OPERATOR('|', '|'): return a || b;
    case OPERATOR('<', '<'): return a << b % 64;
    case OPERATOR('>', '>'): return e->is_signed ? (uint64_t)((int64_t)a >> b % 64) : a >> b % 64;
    default: return 0;
        // clang-format on
    }
}

static const struct expression *chosen(const struct expression *e, const struct evaluation *on)
{
    return e->operands[expression_number(e->operands[0], on) ? 1 : 2];
}

static struct span bytes_of(const struct field *field, const struct evaluation *on)
{
    return field ? field_bytes(field, on->payload, on->order) : span_of("", 0);
}

uint64_t expression_number(const struct expression *e, const struct evaluation *on)
{
    switch (e->node) {
    case NODE_ATOM:
        return e->number;
    case NODE_FIELD:
        return field_value(e->field, on->payload, on->order);
    case NODE_ITEM:
        return field_item(e->field, bytes_of(e->field, on), expression_number(e->operands[0], on),
                          on->order);
    case NODE_LENGTH:
        return bytes_of(e->field, on).size;
    case NODE_CAST:
        return widen(expression_number(e->operands[0], on), e->size, e->is_signed);
    case NODE_OPERATOR:
        return operate(e, expression_number(e->operands[0], on),
                       expression_number(e->operands[1], on));
    case NODE_CHOICE:
        return expression_number(chosen(e, on), on);
    default:
        return 0;
    }
}

static void print_flags(const struct expression *e, uint64_t flags, struct buffer *out)
{
    size_t start = out->size;

    for (const struct value_name *flag = e->names; flag < e->names + e->name_count; flag++) {
        if (!flag->value || (flags & flag->value) != flag->value)
            continue;
        put_string(out, out->size > start ? e->text : "");
        put_string(out, flag->name);
        flags &= ~flag->value;
    }
    if (flags)
        put_format(out, "%s0x%llx", out->size > start ? e->text : "", (unsigned long long)flags);
}

static void print_symbol(const struct expression *e, uint64_t value, struct buffer *out)
{
    size_t size = e->operands[0]->size;

    for (const struct value_name *symbol = e->names; symbol < e->names + e->name_count; symbol++) {
        if (widen(symbol->value ^ value, size, false) == 0) {
            put_string(out, symbol->name);
            return;
        }
    }
    put_string(out, "0x");
    put_hex(out, widen(value, size, false));
}

static void print_array(const struct expression *e, const struct evaluation *on, struct buffer *out)
{
    struct reader r = reader_over(bytes_of(expression_field(e->operands[0]), on), on->order);
    uint64_t count = expression_number(e->operands[1], on);
    uint64_t size = expression_number(e->operands[2], on);

    put_byte(out, '{');
    for (uint64_t i = 0; i < count && size && size <= MIN(r.left, 8); i++) {
        put_string(out, i ? ",0x" : "0x");
        put_hex(out, read_uint(&r, size));
    }
    put_byte(out, '}');
}

/* An array of longs, shown in groups of 32 bits from the highest. */
static void print_bitmask(struct span mask, const struct evaluation *on, struct buffer *out)
{
    size_t groups_in_long = on->long_size / 4;

    for (size_t group = mask.size / on->long_size * groups_in_long; group--;) {
        uint64_t word = load_uint(mask.bytes + group / groups_in_long * on->long_size,
                                  on->long_size, on->order);

        put_format(out, "%08x%s", (uint32_t)(word >> group % groups_in_long * 32),
                   group ? "," : "");
    }
}

bool expression_print(const struct expression *e, const struct evaluation *on, struct buffer *out)
{
    struct span bytes;

    switch (e->node) {
    case NODE_ATOM:
        put_string(out, e->text);
        return true;
    case NODE_FIELD:
        if (e->field->shape != FIELD_SCALAR)
            put_span(out, span_to_nul(bytes_of(e->field, on)));
        return e->field->shape != FIELD_SCALAR;
    case NODE_CAST:
        return expression_print(e->operands[0], on, out);
    case NODE_CHOICE:
        return expression_print(chosen(e, on), on, out);
    case NODE_FLAGS:
        print_flags(e, widen(expression_number(e->operands[0], on), e->operands[0]->size, false),
                    out);
        return true;
    case NODE_SYMBOL:
        print_symbol(e, expression_number(e->operands[0], on), out);
        return true;
    case NODE_HEX:
        bytes = bytes_of(expression_field(e->operands[0]), on);
        bytes.size = MIN(bytes.size, expression_number(e->operands[1], on));
        print_hex_bytes(bytes, *e->text, out);
        return true;
    case NODE_ARRAY:
        print_array(e, on, out);
        return true;
    case NODE_BITMASK:
        print_bitmask(bytes_of(e->field, on), on, out);
        return true;
    default:
        return false;
    }
}
