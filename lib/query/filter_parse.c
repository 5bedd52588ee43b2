/* Parsing filters. */
#include "query/filter.h"

#include <ctype.h>

#include "base/clock.h"

enum { MAX_DEPTH = 64, MAX_COMPARISONS = 1000 };

struct parser {
    const char *start, *next;
    struct arena *arena;
    int depth, comparisons;
    struct error *err;
};

static const struct {
    const char *symbol;
    enum test test;
    bool is_negated;
} operators[] = {
    {"==", TEST_EQUAL},      {"!=", TEST_EQUAL, true}, {"<=", TEST_GREATER, true},
    {">=", TEST_LESS, true}, {"<", TEST_LESS},         {">", TEST_GREATER},
    {"~", TEST_GLOB},        {"!~", TEST_GLOB, true},  {"&", TEST_BITS},
};

static void skip_space(struct parser *p)
{
    while (isspace((unsigned char)*p->next))
        p->next++;
}

static bool take(struct parser *p, const char *symbol)
{
    skip_space(p);
    bool found = strncmp(p->next, symbol, strlen(symbol)) == 0;

    p->next += found ? strlen(symbol) : 0;
    return found;
}

static struct filter *expected(struct parser *p, const char *what)
{
    if (*p->next)
        error_set(p->err, E_INVALID, "where: expected %s at character %td, \"%.20s\"", what,
                  p->next - p->start + 1, p->next);
    else
        error_set(p->err, E_INVALID, "where: expected %s at the end", what);
    return nullptr;
}

/* A quoted string, in which a backslash escapes only the quote and itself, or a bare word. */
static bool take_literal(struct parser *p, struct buffer *literal)
{
    skip_space(p);
    char quote = *p->next;

    if (quote != '"' && quote != '\'') {
        size_t length = strcspn(p->next, " \t\r\n()&|=<>\"'");

        put_bytes(literal, p->next, length);
        p->next += length;
        return length || expected(p, "a value");
    }
    for (p->next++; *p->next && *p->next != quote; p->next++) {
        p->next += *p->next == '\\' && (p->next[1] == quote || p->next[1] == '\\');
        put_byte(literal, *p->next);
    }
    if (!*p->next)
        return expected(p, "a closing quote");
    p->next++;
    return true;
}

static bool parse_literal(struct parser *p, struct filter *comparison)
{
    struct buffer literal = {};
    int64_t time;

    skip_space(p);
    if (strncmp(p->next, "\u201c", 3) == 0 || strncmp(p->next, "\u2018", 3) == 0)
        return expected(p, "a straight quote in place of the curly one");
    bool found = take_literal(p, &literal);

    comparison->text = value_of_text(text_new(p->arena, buffer_span(&literal)));
    comparison->number = value_parse(buffer_string(&literal));
    if (comparison->column.source == REFERENCE_TIME)
        comparison->number = parse_rfc3339(buffer_string(&literal), &time)
                                 ? (struct value){VALUE_TIME, false, time}
                                 : (struct value){VALUE_NULL};
    buffer_free(&literal);
    return found;
}

static struct filter *parse_comparison(struct parser *p, bool is_negated)
{
    struct filter *comparison = arena_allocate(p->arena, sizeof *comparison);
    size_t length = reference_length(p->next);

    if (!length)
        return expected(p, "a column's name");
    if (++p->comparisons > MAX_COMPARISONS)
        return expected(p, "no more than 1000 comparisons");
    comparison->column = reference_parse(p->arena, p->next, length);
    p->next += length;
    for (size_t i = 0; i < COUNT_OF(operators); i++) {
        if (take(p, operators[i].symbol)) {
            comparison->test = operators[i].test;
            comparison->is_negated = operators[i].is_negated != is_negated;
            return parse_literal(p, comparison) ? comparison : nullptr;
        }
    }
    return expected(p, "one of == != < <= > >= & ~ !~");
}

static struct filter *parse_list(struct parser *, enum test, bool is_negated);

static struct filter *parse_term(struct parser *p, bool is_negated)
{
    while (take(p, "!"))
        is_negated = !is_negated;
    if (!take(p, "("))
        return parse_comparison(p, is_negated);
    if (++p->depth > MAX_DEPTH)
        return expected(p, "no more than 64 levels of parentheses");
    struct filter *inner = parse_list(p, TEST_ANY, is_negated);

    p->depth--;
    return !inner || take(p, ")") ? inner : expected(p, "&&, || or )");
}

/* Terms joined by && for TEST_ALL; those lists joined by || for TEST_ANY. */
static struct filter *parse_list(struct parser *p, enum test test, bool is_negated)
{
    struct filter *list = arena_allocate(p->arena, sizeof *list), **link = &list->children;

    list->test = (test == TEST_ALL) != is_negated ? TEST_ALL : TEST_ANY;
    do {
        *link = test == TEST_ALL ? parse_term(p, is_negated) : parse_list(p, TEST_ALL, is_negated);
        if (!*link)
            return nullptr;
        link = &(*link)->next;
    } while (take(p, test == TEST_ALL ? "&&" : "||"));
    return list->children->next ? list : list->children;
}

struct filter *filter_parse(const char *text, struct arena *arena, struct error *err)
{
    struct parser p = {text, text, arena, .err = err};
    struct filter *filter = parse_list(&p, TEST_ANY, false);

    return !filter || !*p.next ? filter : expected(&p, "&& or ||");
}
