#include "formats/ftrace/expression.h"

#include <ctype.h>
#include <event-parse.h>

#include "formats/ftrace/conversion.h"

enum { MAX_DEPTH = 200 };

enum node {
    NODE_ATOM, /* a number or a string: libtraceevent does not say which */
    NODE_FIELD,
    NODE_CAST,
    NODE_OPERATOR,
    NODE_CHOICE,
    NODE_ITEM,
    NODE_LENGTH,
    NODE_FLAGS,
    NODE_SYMBOL,
    NODE_HEX,
    NODE_ARRAY,
    NODE_BITMASK,
};

#define OPERATOR(first, second) ((first) | (second) << 8)

struct value_name {
    uint64_t value;
    const char *name;
};

struct expression {
    enum node node;
    const struct expression *operands[3];
    const struct field *field;
    uint64_t number;  /* an atom's value, or an OPERATOR() */
    const char *text; /* an atom, or a separator */
    struct value_name *names;
    size_t name_count;

    /* The C type of its value, as far as that matters. A constant's size is zero. */
    size_t size;
    bool is_signed;
};

struct compiler {
    const struct fields *fields;
    size_t long_size;
    struct arena *arena;
    int depth;
    bool failed;
};

static const struct expression zero = {.node = NODE_ATOM, .text = "", .is_signed = true};

static const struct expression *compile(struct compiler *, const struct tep_print_arg *);

static const char *keep(struct compiler *c, const char *literal)
{
    return unescape(c->arena, span_of_string(literal ? literal : ""));
}

static void compile_field(struct compiler *c, struct expression *e, enum node node,
                          const char *name)
{
    e->node = node;
    e->field = fields_find(c->fields, name);
    c->failed |= !e->field;
    e->size = e->field ? e->field->item_size : 0;
    e->is_signed = e->field && e->field->is_signed;
}

/* Names whose value the kernel left as an enum's name cannot be matched, and are dropped. */
static void compile_names(struct compiler *c, struct expression *e,
                          const struct tep_print_flag_sym *list)
{
    size_t count = 0;

    for (const struct tep_print_flag_sym *each = list; each; each = each->next)
        count++;
    e->names = arena_allocate(c->arena, count * sizeof *e->names);
    for (; list; list = list->next)
        if (list->value && (isdigit((unsigned char)*list->value) || *list->value == '-'))
            e->names[e->name_count++] =
                (struct value_name){strtoull(list->value, NULL, 0), keep(c, list->str)};
}

/* C's usual arithmetic conversions. */
static void set_common_type(struct expression *e, const struct expression *a,
                            const struct expression *b)
{
    e->size = a->size || b->size ? MAX(MAX(a->size, b->size), 4) : 0;
    e->is_signed = (a->is_signed || a->size < e->size) && (b->is_signed || b->size < e->size);
}

static void compile_operator(struct compiler *c, struct expression *e,
                             const struct tep_print_arg_op *op)
{
    const struct tep_print_arg *right = op->right;

    e->number = OPERATOR((uint8_t)op->op[0], op->op[0] ? (uint8_t)op->op[1] : 0);
    e->operands[0] = compile(c, op->left);
    if (e->number == '?' && right && right->type == TEP_PRINT_OP) {
        e->node = NODE_CHOICE;
        e->operands[1] = compile(c, right->op.left);
        e->operands[2] = compile(c, right->op.right);
        set_common_type(e, e->operands[1], e->operands[2]);
        return;
    }
    e->node = NODE_OPERATOR;
    e->operands[1] = compile(c, right);
    set_common_type(e, e->operands[0], e->operands[1]);
    if (e->number == '[') {
        const struct field *array = expression_field(e->operands[0]);

        compile_field(c, e, NODE_ITEM, array ? array->name : NULL);
    }
}

static void compile_dynamic_array(struct compiler *c, struct expression *e, enum node node,
                                  const struct tep_print_arg_dynarray *array)
{
    compile_field(c, e, node, array->field ? array->field->name : NULL);
    if (node == NODE_FIELD && array->index) {
        e->node = NODE_ITEM;
        e->operands[1] = compile(c, array->index);
    }
}

static void compile_node(struct compiler *c, struct expression *e, const struct tep_print_arg *arg)
{
    switch (arg->type) {
    case TEP_PRINT_ATOM:
        e->text = keep(c, arg->atom.atom);
        e->number = strlen(e->text) == 1 && !isdigit((unsigned char)*e->text)
                        ? (uint8_t)*e->text
                        : strtoull(e->text, NULL, 0);
        e->is_signed = true;
        break;
    case TEP_PRINT_FIELD:
        compile_field(c, e, NODE_FIELD, arg->field.name);
        break;
    case TEP_PRINT_STRING:
        compile_field(c, e, NODE_FIELD, arg->string.string);
        break;
    case TEP_PRINT_BITMASK:
    case TEP_PRINT_CPUMASK:
        compile_field(c, e, NODE_BITMASK, arg->bitmask.bitmask);
        break;
    case TEP_PRINT_DYNAMIC_ARRAY:
        compile_dynamic_array(c, e, NODE_FIELD, &arg->dynarray);
        break;
    case TEP_PRINT_DYNAMIC_ARRAY_LEN:
        compile_dynamic_array(c, e, NODE_LENGTH, &arg->dynarray);
        break;
    case TEP_PRINT_TYPE:
        *e = (struct expression){NODE_CAST,
                                 {compile(c, arg->typecast.item)},
                                 .size = c_type_size(arg->typecast.type, c->long_size),
                                 .is_signed = c_type_is_signed(arg->typecast.type)};
        break;
    case TEP_PRINT_OP:
        compile_operator(c, e, &arg->op);
        break;
    case TEP_PRINT_FLAGS:
        *e = (struct expression){
            NODE_FLAGS, {compile(c, arg->flags.field)}, .text = keep(c, arg->flags.delim)};
        compile_names(c, e, arg->flags.flags);
        break;
    case TEP_PRINT_SYMBOL:
        *e = (struct expression){NODE_SYMBOL, .operands = {compile(c, arg->symbol.field)}};
        compile_names(c, e, arg->symbol.symbols);
        break;
    case TEP_PRINT_HEX:
    case TEP_PRINT_HEX_STR:
        *e = (struct expression){NODE_HEX,
                                 {compile(c, arg->hex.field), compile(c, arg->hex.size)},
                                 .text = arg->type == TEP_PRINT_HEX ? " " : ""};
        break;
    case TEP_PRINT_INT_ARRAY:
        *e = (struct expression){NODE_ARRAY, .operands = {compile(c, arg->int_array.field),
                                                          compile(c, arg->int_array.count),
                                                          compile(c, arg->int_array.el_size)}};
        break;
    default:
        c->failed = true;
    }
}

/* A missing operand, as a unary operator has, counts as zero. */
static const struct expression *compile(struct compiler *c, const struct tep_print_arg *arg)
{
    c->failed |= c->depth == MAX_DEPTH;
    if (!arg || arg->type == TEP_PRINT_NULL || c->failed)
        return &zero;
    struct expression *e = arena_allocate(c->arena, sizeof *e);

    c->depth++;
    compile_node(c, e, arg);
    c->depth--;
    return c->failed ? &zero : e;
}

const struct expression *expression_compile(const struct tep_print_arg *arg,
                                            const struct fields *fields, size_t long_size,
                                            struct arena *arena)
{
    struct compiler c = {.fields = fields, .long_size = long_size, .arena = arena};
    const struct expression *e = compile(&c, arg);

    return c.failed ? NULL : e;
}

const struct field *expression_field(const struct expression *e)
{
    while (e->node == NODE_CAST)
        e = e->operands[0];
    return e->node == NODE_FIELD ? e->field : NULL;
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
    const struct field *input = NULL;

    return find_input(e, &input) ? input : NULL;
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
        return field_item(e->field, bytes_of(e->field, on), expression_number(e->operands[1], on),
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
