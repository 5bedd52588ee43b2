#include "formats/ctf/tsdl_lexer.h"

#include <ctype.h>

static bool starts_with(const struct reader *r, const char *text)
{
    return span_starts_with(span_of(r->next, r->left), span_of_string(text));
}

static void skip_blanks(struct lexer *lexer)
{
    struct reader *r = &lexer->input;

    for (const char *closing = nullptr; r->left;) {
        if (!closing && (starts_with(r, "/*") || starts_with(r, "//"))) {
            closing = read_span(r, 2).bytes[1] == '*' ? "*/" : "\n";
            continue;
        }
        if (!closing && *r->next > ' ')
            return;
        bool closes = closing && starts_with(r, closing);

        lexer->line += *r->next == '\n';
        read_span(r, closes ? strlen(closing) : 1);
        closing = closes ? nullptr : closing;
    }
}

void lexer_advance(struct lexer *lexer)
{
    struct reader *r = &lexer->input;
    size_t size = 1;

    skip_blanks(lexer);
    int first = r->left ? *r->next : 0;

    lexer->kind = !first                           ? TOKEN_END
                  : first == '"'                   ? TOKEN_STRING
                  : isdigit(first)                 ? TOKEN_NUMBER
                  : isalpha(first) || first == '_' ? TOKEN_WORD
                                                   : TOKEN_MARK;
    if (lexer->kind == TOKEN_STRING) {
        while (size < r->left && r->next[size] != '"')
            size += 1 + (r->next[size] == '\\');
        read_u8(r);
        lexer->token = read_span(r, size - 1);
        read_u8(r);
        return;
    }
    while (lexer->kind != TOKEN_MARK && size < r->left &&
           (isalnum(r->next[size]) || r->next[size] == '_'))
        size++;
    lexer->token = read_span(r, starts_with(r, "...") ? 3 : starts_with(r, ":=") ? 2 : size);
}

void lexer_fail(struct lexer *lexer, const char *mistake)
{
    lexer->mistake = lexer->mistake ? lexer->mistake : lexer->kind ? mistake : "it ends early";
    reader_fail(&lexer->input);
    lexer_advance(lexer);
}

bool lexer_is_at(const struct lexer *lexer, const char *text)
{
    return lexer->kind != TOKEN_STRING && span_equal(lexer->token, span_of_string(text));
}

bool lexer_accept(struct lexer *lexer, const char *text)
{
    bool is_there = lexer_is_at(lexer, text);

    if (is_there)
        lexer_advance(lexer);
    return is_there;
}

void lexer_expect(struct lexer *lexer, const char *text)
{
    if (!lexer_accept(lexer, text))
        lexer_fail(lexer, "it is not TSDL");
}

static void put_unescaped(struct buffer *out, struct span text)
{
    for (struct reader r = reader_over(text, ORDER_UNKNOWN); r.left;) {
        uint8_t c = read_u8(&r), escaped = c == '\\' ? read_u8(&r) : 0;

        put_byte(out, escaped == 'n' ? '\n' : escaped == 't' ? '\t' : escaped ? escaped : c);
    }
}

json_t *lexer_value(struct lexer *lexer)
{
    bool is_negative = !lexer_accept(lexer, "+") && lexer_accept(lexer, "-");
    enum token_kind kind = lexer->kind;
    struct buffer text = {};

    if (kind == TOKEN_END || kind == TOKEN_MARK)
        lexer_fail(lexer, "a value is missing");
    do {
        put_string(&text, text.size ? "." : "");
        put_unescaped(&text, lexer->token);
        lexer_advance(lexer);
    } while (kind == TOKEN_WORD && lexer_accept(lexer, "."));
    uint64_t number = strtoull(buffer_string(&text), nullptr, 0);
    json_t *value = kind == TOKEN_NUMBER
                        ? json_integer((json_int_t)(is_negative ? -number : number))
                        : json_text(span_to_nul(buffer_span(&text)));

    buffer_free(&text);
    return value;
}
