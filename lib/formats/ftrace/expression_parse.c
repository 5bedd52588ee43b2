/*
 * Parses the C of a print format. libtraceevent is not used for this because the text is foreign:
 * on malformed input it crashes and leaks.
 */
#include <ctype.h>

#include "formats/ftrace/conversion.h"
#include "formats/ftrace/expression_parts.h"

enum { MAX_DEPTH = 200 };

/* After a failure every function here gives `zero`, and the text is at its end. */
static const struct expression zero = {NODE_ATOM, .text = "", .is_signed = true};
static const struct expression record = {NODE_ATOM, .text = "REC", .is_signed = true};

/* A symbol comes before any other that it starts with. */
static const struct {
    const char *symbol;
    int precedence;
} operators[] = {
    {"||", 1}, {"&&", 2}, {"==", 6}, {"!=", 6}, {"<<", 8}, {">>", 8},
    {"<=", 7}, {">=", 7}, {"|", 3},  {"^", 4},  {"&", 5},  {"<", 7},
    {">", 7},  {"+", 9},  {"-", 9},  {"*", 10}, {"/", 10}, {"%", 10},
};

/* The kernel's helpers. Those that take no operands take a field's name. */
static const struct helper {
    const char *name;
    enum node node;
    size_t operand_count;
    const char *separator;
} helpers[] = {
    {"__get_str", NODE_FIELD},
    {"__get_rel_str", NODE_FIELD},
    {"__get_dynamic_array", NODE_FIELD},
    {"__get_rel_dynamic_array", NODE_FIELD},
    {"__get_dynamic_array_len", NODE_LENGTH},
    {"__get_rel_dynamic_array_len", NODE_LENGTH},
    {"__get_bitmask", NODE_BITMASK},
    {"__get_rel_bitmask", NODE_BITMASK},
    {"__get_cpumask", NODE_BITMASK},
    {"__get_rel_cpumask", NODE_BITMASK},
    {"__print_flags", NODE_FLAGS, 1},
    {"__print_flags_u64", NODE_FLAGS, 1},
    {"__print_symbolic", NODE_SYMBOL, 1},
    {"__print_symbolic_u64", NODE_SYMBOL, 1},
    {"__print_hex", NODE_HEX, 2, " "},
    {"__print_hex_str", NODE_HEX, 2, ""},
    {"__print_array", NODE_ARRAY, 3},
    {"__builtin_expect", NODE_CAST, 2},
};

static const struct expression *parse_choice(struct print_parser *);

static const struct expression *give_up(struct print_parser *p)
{
    p->failed = true;
    p->next = "";
    return &zero;
}

static char peek(struct print_parser *p)
{
    while (isspace((unsigned char)*p->next))
        p->next++;
    return *p->next;
}

static bool take(struct print_parser *p, const char *symbol)
{
    bool found = peek(p) == *symbol && strncmp(p->next, symbol, strlen(symbol)) == 0;

    p->next += found ? strlen(symbol) : 0;
    return found;
}

static void expect(struct print_parser *p, const char *symbol)
{
    if (!take(p, symbol))
        give_up(p);
}

static bool is_word_character(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

/* A name or a number, or "". */
static const char *take_word(struct print_parser *p)
{
    peek(p);
    const char *start = p->next;

    while (is_word_character(*p->next))
        p->next++;
    return arena_copy(p->arena, start, p->next - start);
}

/* Literals that follow one another are one. */
static const char *take_quoted(struct print_parser *p, const char *quote)
{
    struct buffer all = {};

    expect(p, quote);
    do {
        const char *start = p->next;

        while (*p->next && *p->next != *quote)
            p->next += *p->next == '\\' && p->next[1] ? 2 : 1;
        put_string(&all, unescape(p->arena, span_of(start, p->next - start)));
        expect(p, quote);
    } while (take(p, quote));
    const char *text = arena_copy(p->arena, all.bytes, all.size);

    buffer_free(&all);
    return text;
}

/* A chain such as a|b|c is as deep as it is long, and evaluation recurses. */
static const struct expression *make(struct print_parser *p, struct expression content)
{
    content.is_variable |= content.field != nullptr;
    for (size_t i = 0; i < COUNT_OF(content.operands) && content.operands[i]; i++) {
        content.depth = MAX(content.depth, content.operands[i]->depth + 1);
        content.is_variable |= content.operands[i]->is_variable;
    }
    if (p->failed || content.depth > MAX_DEPTH)
        return give_up(p);
    return memcpy(arena_allocate(p->arena, sizeof content), &content, sizeof content);
}

/* `index` is NULL but for NODE_ITEM. */
static const struct expression *make_field(struct print_parser *p, enum node node,
                                           const struct field *field,
                                           const struct expression *index)
{
    if (!field)
        return give_up(p);
    return make(p,
                (struct expression){
                    node, {index}, field, .size = field->item_size, .is_signed = field->is_signed});
}

static const struct expression *make_number(struct print_parser *p, uint64_t number,
                                            const char *text)
{
    return make(p, (struct expression){
                       .node = NODE_ATOM, .number = number, .text = text, .is_signed = true});
}

/* Its type comes from C's usual arithmetic conversions of two of the operands. */
static const struct expression *make_typed(struct print_parser *p, struct expression e,
                                           const struct expression *a, const struct expression *b)
{
    e.size = a->size || b->size ? MAX(MAX(a->size, b->size), 4) : 0;
    e.is_signed = (a->is_signed || a->size < e.size) && (b->is_signed || b->size < e.size);
    return make(p, e);
}

static const struct expression *make_operator(struct print_parser *p, const char *symbol,
                                              const struct expression *a,
                                              const struct expression *b)
{
    return make_typed(
        p, (struct expression){NODE_OPERATOR, {a, b}, .number = OPERATOR(symbol[0], symbol[1])}, a,
        b);
}

/*
 * {VALUE, "NAME"} after each comma. A value that the kernel left as an enum's name cannot be
 * matched, and is dropped, as is an entry that only ends the list.
 */
static void parse_names(struct print_parser *p, struct expression *e)
{
    ARRAY(struct value_name) names = {};

    while (take(p, ",") && take(p, "{")) {
        if (take(p, "}"))
            continue;
        const struct expression *value = parse_choice(p);

        expect(p, ",");
        const struct expression *name = parse_choice(p);

        if (!value->is_variable && name->node == NODE_ATOM && !name->is_variable)
            *array_push(&names) = (struct value_name){
                expression_number(value, &(struct evaluation){.long_size = p->long_size}),
                name->text};
        take(p, ",");
        expect(p, "}");
    }
    e->names = (void *)arena_copy(p->arena, names.items, names.count * sizeof *names.items);
    e->name_count = names.count;
    free(names.items);
}

static const struct expression *parse_arguments(struct print_parser *p, const struct helper *helper)
{
    struct expression e = {.node = helper->node, .text = helper->separator, .is_variable = true};

    if (!helper->operand_count)
        return make_field(p, helper->node, fields_find(p->fields, take_word(p)), nullptr);
    for (size_t i = 0; i < helper->operand_count; i++) {
        if (i)
            expect(p, ",");
        e.operands[i] = parse_choice(p);
    }
    if (e.node == NODE_FLAGS) {
        expect(p, ",");
        e.text = take_quoted(p, "\"");
    }
    if (e.node == NODE_FLAGS || e.node == NODE_SYMBOL)
        parse_names(p, &e);
    return make(p, e);
}

/* Words and stars up to a closing parenthesis, which it does not take; or NULL. */
static const char *take_type(struct print_parser *p)
{
    size_t length = 0;

    if (!is_word_character(peek(p)) || isdigit((unsigned char)*p->next))
        return nullptr;
    while (is_word_character(p->next[length]) || p->next[length] == ' ')
        length++;
    length += strspn(p->next + length, "* ");
    if (p->next[length] != ')')
        return nullptr;
    p->next += length;
    return arena_copy(p->arena, p->next - length, length);
}

static const struct expression *parse_sizeof(struct print_parser *p)
{
    const char *type = take_type(p);
    const struct field *field = type ? nullptr : expression_field(parse_choice(p));
    size_t size = type ? c_type_size(type, p->long_size) : field ? field->size : 0;

    return size ? make_number(p, size, "") : give_up(p);
}

static const struct expression *parse_call(struct print_parser *p, const char *name)
{
    const struct expression *e = strcmp(name, "sizeof") == 0 ? parse_sizeof(p) : nullptr;

    for (size_t i = 0; i < COUNT_OF(helpers); i++)
        if (strcmp(helpers[i].name, name) == 0)
            e = parse_arguments(p, &helpers[i]);
    return e && take(p, ")") ? e : give_up(p);
}

/* A name that the kernel did not resolve counts as zero. */
static const struct expression *parse_primary(struct print_parser *p)
{
    if (take(p, "(")) {
        const struct expression *inner = parse_choice(p);

        return take(p, ")") ? inner : give_up(p);
    }
    if (*p->next == '"' || *p->next == '\'') {
        const char *text = take_quoted(p, *p->next == '"' ? "\"" : "'");

        return make_number(p, (uint8_t)*text, text);
    }
    const char *word = take_word(p);

    if (isdigit((unsigned char)*word))
        return make_number(p, strtoull(word, nullptr, 0), word);
    if (strcmp(word, "REC") == 0)
        return &record;
    if (!*word || take(p, "("))
        return parse_call(p, word);
    return make(p, (struct expression){.node = NODE_ATOM,
                                       .number = strcmp(word, "true") == 0,
                                       word,
                                       .is_signed = true,
                                       .is_variable = true});
}

static const struct expression *parse_postfix(struct print_parser *p)
{
    const struct expression *e = parse_primary(p);

    if (e == &record && take(p, "->"))
        e = make_field(p, NODE_FIELD, fields_find(p->fields, take_word(p)), nullptr);
    if (take(p, "[")) {
        e = make_field(p, NODE_ITEM, expression_field(e), parse_choice(p));
        expect(p, "]");
    }
    return e;
}

/* "(name) - 1" is a cast only if the name is known as a type. */
static const char *take_cast(struct print_parser *p)
{
    const char *start = p->next, *type = take(p, "(") ? take_type(p) : nullptr;

    if (type && take(p, ")") && peek(p) &&
        (is_word_character(*p->next) ||
         strchr(c_type_size(type, p->long_size) ? "(\"'~!-+&" : "(\"'~", *p->next)))
        return type;
    p->next = start;
    return nullptr;
}

static const struct expression *parse_unary(struct print_parser *p)
{
    const struct expression *e;
    const char *type;

    if (p->depth == MAX_DEPTH)
        return give_up(p);
    p->depth++;
    if (peek(p) && strchr("+-~!", *p->next)) {
        const char symbol[2] = {*p->next++};

        e = make_operator(p, symbol, &zero, parse_unary(p));
    } else if (take(p, "&")) { /* of a structure, which like an array stands for its bytes */
        e = parse_unary(p);
        e = e->node == NODE_FIELD && e->field->shape != FIELD_SCALAR ? e : give_up(p);
    } else if ((type = take_cast(p))) {
        e = make(p, (struct expression){NODE_CAST,
                                        {parse_unary(p)},
                                        .size = c_type_size(type, p->long_size),
                                        .is_signed = c_type_is_signed(type)});
    } else {
        e = parse_postfix(p);
    }
    p->depth--;
    return e;
}

static const struct expression *parse_binary(struct print_parser *p, int least_precedence)
{
    const struct expression *left = parse_unary(p);

    for (;;) {
        const char *start = p->next;
        size_t i = 0;

        while (i < COUNT_OF(operators) && !take(p, operators[i].symbol))
            i++;
        if (i == COUNT_OF(operators) || operators[i].precedence < least_precedence) {
            p->next = start;
            return left;
        }
        left = make_operator(p, operators[i].symbol, left,
                             parse_binary(p, operators[i].precedence + 1));
    }
}

static const struct expression *parse_choice(struct print_parser *p)
{
    struct expression e = {NODE_CHOICE, {parse_binary(p, 0)}};

    if (!take(p, "?"))
        return e.operands[0];
    if (p->depth == MAX_DEPTH)
        return give_up(p);
    p->depth++;
    e.operands[1] = parse_choice(p);
    expect(p, ":");
    e.operands[2] = parse_choice(p);
    p->depth--;
    return make_typed(p, e, e.operands[1], e.operands[2]);
}

const char *print_parser_format(struct print_parser *p)
{
    const char *format = take_quoted(p, "\"");

    return p->failed ? nullptr : format;
}

const struct expression *print_parser_argument(struct print_parser *p)
{
    expect(p, ",");
    const struct expression *e = parse_choice(p);

    return p->failed || (peek(p) && *p->next != ',') ? nullptr : e;
}
